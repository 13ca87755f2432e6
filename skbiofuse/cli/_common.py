"""What the commands share: exit codes, error messages and printing.

Command modules import NumPy, pandas and scikit-learn inside their functions, never at the top,
so that ``--help`` answers at once.
"""

import io
import json
import math
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..base import printable

EXIT_REJECTED = 1
EXIT_ERROR = 2

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)

# Scripts grant access on these commands' exit code 0, which requires a normal return.
DECISIONS = frozenset({"verify", "identify", "match"})

_JSON_KEY = "skbiofuse.json"
_DECISION_KEY = "skbiofuse.decides"

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _store_json_flag(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.meta[_JSON_KEY] = value


def parse_rate(text: str) -> float:
    """Parse a rate below 1, written as a fraction or as a percentage."""
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1:
        raise click.BadParameter(f"{text!r} is not a fraction (0.01) or a percentage (1%)")
    return value


json_option = click.option(
    "--json",
    expose_value=False,
    is_flag=True,
    is_eager=True,
    callback=_store_json_flag,
    help="Print the result as one JSON object.",
)


def format_flag(name: str) -> str:
    """Return the flag of the option whose parameter is ``name``."""
    return "--" + name.replace("_", "-")


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that applies several; ``--help`` lists the options in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def collect_options(name: str, keys: Iterable[str], build: Callable[..., Any]) -> Decorator:
    """Return a decorator that passes ``name=build(**values)`` instead of the options ``keys``."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def invoke(**options: Any) -> Any:
            values = {key: options.pop(key) for key in keys if key in options}
            return command(**options, **{name: build(**values)})

        return invoke

    return decorate


class Command(click.Command):
    """A command that refuses a repeated file or name option, of which click keeps only the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the arguments, then check how often each single-valued option occurs."""
        occurrences = self.make_parser(ctx).parse_args(list(args))[2]
        remaining_args = super().parse_args(ctx, args)
        for option in occurrences:
            is_text = (
                isinstance(option.type, click.Path | click.Tuple) or option.type is click.STRING
            )
            if is_text and not option.multiple and occurrences.count(option) > 1:
                raise click.UsageError(f"{option.opts[-1]} can be given only once", ctx)
        return remaining_args


class CommandGroup(click.Group):
    """A group whose commands end every failure with exit code 2, never the 1 of a rejection."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands in the order they were added, not alphabetically."""
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the options before the command, noting whether the line asks for a decision."""
        is_help_only = len(args) == 2 and not set(args).isdisjoint(ctx.help_option_names)
        ctx.meta[_DECISION_KEY] = not (is_help_only or DECISIONS.isdisjoint(args))
        with _forbid_early_success(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command; print one line for bad input, and a traceback for a bug."""
        try:
            with _forbid_early_success(ctx), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: print_note(f"Warning: {message}")
                return super().invoke(ctx)
        except click.exceptions.Exit, BrokenPipeError:
            raise
        except click.ClickException as error:
            error.show(stream := io.StringIO())
            print_note(stream.getvalue().rstrip())
            message = error.format_message()
        except (ValueError, OSError, ImportError, KeyboardInterrupt) as error:
            message = _describe_error(error)
            print_note(f"Error: {message}")
        except Exception as error:
            print_note(traceback.format_exc().rstrip())
            message = repr(error)
        if is_json_requested():
            print_result({"error": message}, "")
        ctx.exit(EXIT_ERROR)


@contextmanager
def _forbid_early_success(ctx: click.Context) -> Iterator[None]:
    """Turn an exit with 0 into an error, if it comes before a requested decision is made.

    A typed name can be read as an option: ``--help`` exits with 0, and so may a module that
    ``--trust=`` imports.
    """
    try:
        yield
    except (click.exceptions.Exit, SystemExit) as exit_request:
        code = getattr(exit_request, "exit_code", None) or getattr(exit_request, "code", 0)
        if code or not ctx.meta.get(_DECISION_KEY):
            raise
        raise click.UsageError(
            "no attempt was checked. Give --help on its own, and put -- before a name that "
            "starts with a hyphen"
        ) from None


def _describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{printable(error.filename)}: {error.strerror}"
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    # An InputError's row counts samples in memory; where it names a file, that says more.
    cause = getattr(error, "cause", "")
    return cause if ": " in cause else str(error)


def is_json_requested() -> bool:
    """Return whether the running command was given ``--json``."""
    return click.get_current_context().meta.get(_JSON_KEY, False)


def print_note(message: str) -> None:
    """Print a message to standard error, so that ``--json`` output stays valid."""
    click.echo(printable(message, multiline=True), err=True)


def print_result(result: Mapping[str, Any], text: str) -> None:
    """Print ``result`` as strict JSON under ``--json``, and otherwise ``text``.

    A DataFrame becomes a list of records without its index; NaN and infinities become null.
    Characters that standard output cannot encode, as in a Windows pipe, are escaped.
    """
    if is_json_requested():
        text = json.dumps(_to_json_value(result), indent=2, allow_nan=False)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    click.echo(
        printable(text, multiline=True).encode(encoding, "backslashreplace").decode(encoding)
    )


def _to_json_value(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict("records") if hasattr(value, "columns") else value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value
