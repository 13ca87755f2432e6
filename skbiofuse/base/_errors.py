"""Errors that a user's input causes."""

import importlib
import re
from collections.abc import Collection
from types import ModuleType
from typing import Any

from ._text import abbreviate_text, describe_value, printable


class InputError(ValueError):
    """A file or value that cannot be read, or that is past a stated limit.

    Parameters
    ----------
    cause : str
        What is wrong, naming the file where there is one.
    row : int, optional
        Index of the capture in the input, counted from 0.
    """

    def __init__(self, cause: str, row: int | None = None) -> None:
        # A message that quotes a path or a name would otherwise hold a capture passed as base64.
        cause = re.sub(r"\S+", lambda word: abbreviate_text(word[0]), str(cause))
        cause = printable(cause, multiline=True)
        super().__init__(cause, row)
        self.cause = cause
        self.row = row

    def __str__(self) -> str:
        return self.cause if self.row is None else f"row {self.row}: {self.cause}"


class UnusableCaptureError(InputError):
    """A readable capture without a voice or face, such as silence or a blank image.

    Parameters
    ----------
    cause : str
        Why the capture cannot be used.
    row : int, optional
        Index of the capture in the input, counted from 0.
    """


def check_option(value: Any, name: str, options: Collection[Any]) -> None:
    """Check that a parameter has one of its allowed values.

    Parameters
    ----------
    value : object
        The parameter's value.
    name : str
        The name of the parameter, for the message.
    options : collection
        The allowed values.

    Raises
    ------
    ValueError
        If ``value`` is not among them.
    """
    if getattr(value, "ndim", 0) or value not in tuple(options):
        allowed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {allowed}; got {describe_value(value)}")


def import_extra(module: str, extra: str, needed_for: str) -> ModuleType:
    """Import an optional dependency.

    Parameters
    ----------
    module : str
        The module to import.
    extra : str
        The extra of this package that installs it.
    needed_for : str
        The requested feature, which starts the message.

    Returns
    -------
    module
        The imported module.

    Raises
    ------
    ImportError
        If it is not installed. The message says how to install it.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{needed_for} needs the '{extra}' extra: "
            f"run pip install '.[{extra}]' in the skbiofuse checkout"
        ) from error
