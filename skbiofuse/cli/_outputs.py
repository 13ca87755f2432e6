"""Write a command's outputs together, and never over its inputs or a saved verifier."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from ..base import group_atomic_writes
from ._common import print_note

_HEAD_BYTES = 4096

type Written = tuple[str, dict[str, Any]]  # a message, and keys for the JSON result
type Writer = Callable[[], Written]


def write_outputs(writers: Iterable[Writer]) -> dict[str, Any]:
    """Run ``writers`` so that all files change or none; print their messages, return their keys."""
    with group_atomic_writes():
        results = [write() for write in writers]
    for message, _ in results:
        print_note(message)
    return {key: value for _, keys in results for key, value in keys.items()}


def check_outputs(
    *outputs: Path | None, inputs: Iterable[object] = (), replaceable: Iterable[Path] = ()
) -> None:
    """Refuse, before the work starts, outputs that would fail or destroy something.

    Commands write text, so an output may replace only a text file that is not an input. That
    protects saved and pickled verifiers, networks and captures alike. Files are compared by
    identity, so symbolic and hard links change nothing.

    ``outputs`` are files or directories; None is an option that was not given. ``inputs`` adds
    to the command's own existing paths, and its other values are skipped. The files in
    ``replaceable`` may be replaced although they are not text.
    """
    output_paths, replaceable = (
        [output for output in outputs if output is not None],
        list(replaceable),
    )
    identities = [_get_file_identity(output) for output in output_paths]
    for output, identity in zip(output_paths, identities, strict=True):
        if identities.count(identity) > 1:
            raise ValueError(f"{output} is named for two outputs")
        if not output.resolve().parent.is_dir():
            raise ValueError(f"{output}: there is no directory {output.resolve().parent}")
    existing_files = [
        file
        for output in output_paths
        for file in (output.glob("[!.]*") if output.is_dir() else [output])
        if file.is_file()
    ]
    if not existing_files:
        return
    paths = [
        Path(item) for item in (*_iterate_command_inputs(), *inputs) if isinstance(item, str | Path)
    ]
    input_identities = {
        _get_file_identity(file) for path in paths for file in _list_input_files(path)
    }
    for file in existing_files:
        if _get_file_identity(file) in input_identities:
            raise ValueError(f"{file} is an input; write somewhere else")
        if file not in replaceable and not _is_text(file):
            raise ValueError(
                f"{file} is not a text file, and may be a saved verifier or a capture; "
                "write somewhere else, or delete it first"
            )


def _get_file_identity(path: Path) -> object:
    """Return a value that is equal for all the names of one file."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino


def _iterate_command_inputs() -> Iterator[object]:
    """Yield the values of the running command's parameters that name existing paths."""
    context = click.get_current_context()
    for parameter in context.command.params:
        if isinstance(parameter.type, click.Path) and parameter.type.exists:
            value = context.params.get(str(parameter.name))
            yield from value if isinstance(value, tuple) else [value]


def _list_input_files(path: Path) -> Iterable[Path]:
    """List a file, or the files in a directory of data other than earlier reports."""
    if not path.is_dir():
        return [path]
    return (file for file in path.rglob("*") if file.suffix.lower() not in (".html", ".htm"))


def _is_text(path: Path) -> bool:
    """Return whether a file starts with UTF-8 text, after decompression if it is named ``.gz``."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(
                file.read(_HEAD_BYTES)
            )
    except UnicodeError, gzip.BadGzipFile, EOFError, zlib.error:
        return False
