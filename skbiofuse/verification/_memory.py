"""Cache costly work on disk, keyed by the captures' content."""

import dataclasses
import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.utils.validation import check_memory

from .. import __version__
from ..base import read_open_file
from ._table import Table

type Describer = Callable[..., Any]


def cached[T](memory: Any, inputs: tuple[Any, ...], compute: Callable[[], T]) -> T:
    """Return ``compute()``, or what ``memory`` holds for the same ``inputs``.

    A table among the inputs is identified by the bytes of its files, never by their names alone.
    """
    if memory is None:
        return compute()
    key = joblib.hash([__version__, *describe_inputs(inputs, _hash_file)])
    # Always reading the result back gives every caller an object that hashes the same.
    function = check_memory(memory).cache(_call_function, ignore=["compute"])
    return function.call_and_shelve(key, compute).get()


def describe_inputs(
    inputs: tuple[Any, ...], describe_file: Describer, describe_array: Describer = np.asarray
) -> list[Any]:
    """Return ``inputs`` with each table reduced to `describe_cell` of its distinct cells."""

    def describe_column(cells: list[Any]) -> tuple[np.ndarray, list[Any]]:
        keys = [cell if isinstance(cell, str | Path) else id(cell) for cell in cells]
        distinct = dict(zip(keys, cells, strict=True))
        codes = {key: code for code, key in enumerate(distinct)}
        descriptions = [describe_cell(c, describe_file, describe_array) for c in distinct.values()]
        return np.array([codes[key] for key in keys]), descriptions

    return [
        {name: describe_column(cells) for name, cells in item.columns.items()}
        if isinstance(item, Table)
        else item
        for item in inputs
    ]


def describe_cell(
    cell: Any, describe_file: Describer, describe_array: Describer = np.asarray
) -> Any:
    """Return a value that changes whenever a capture does, also within a directory of frames."""
    if isinstance(cell, str | os.PathLike):
        try:
            status = os.stat(cell)
        except OSError, ValueError:  # not a path, or an absent file, which its reader reports
            return cell
        if stat.S_ISREG(status.st_mode):
            return os.fspath(cell), describe_file(cell, status)
        paths = sorted(Path(cell).iterdir()) if stat.S_ISDIR(status.st_mode) else []
        return [describe_cell(path, describe_file) for path in paths if path.is_file()] or cell
    if isinstance(cell, int | float):
        return cell
    if isinstance(cell, np.ndarray):
        return describe_array(cell)
    if isinstance(cell, list | tuple):
        return [describe_cell(item, describe_file, describe_array) for item in cell]
    if dataclasses.is_dataclass(cell):  # such as a recording with noise that is added lazily
        values = [getattr(cell, name) for name in cell.__dataclass_fields__]
        return type(cell).__qualname__, describe_cell(values, describe_file, describe_array)
    return read_open_file(cell)


def _hash_file(path: Any, status: os.stat_result) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").digest()


def _call_function[T](key: str, compute: Callable[[], T]) -> T:
    return compute()
