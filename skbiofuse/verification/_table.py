"""The table of samples that a Verifier takes as ``X``."""

import mimetypes
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..base import InputError, check_people, is_missing, parse_sessions, read_open_file
from ..io import expand_video


@dataclass(frozen=True)
class Table:
    """Columns of cells, and each row's index in what the user passed."""

    columns: dict[Any, list[Any]]
    rows: np.ndarray

    @classmethod
    def from_input(cls, X: Any) -> Table:
        """Read a pandas or polars DataFrame, or a list of dicts."""
        if isinstance(X, Table):
            return X
        if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
            raise InputError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}")
        if hasattr(X, "columns"):
            columns = {name: X[name].to_list() for name in X.columns}
        elif isinstance(X, list | tuple | np.ndarray) and all(isinstance(r, Mapping) for r in X):
            names = dict.fromkeys(name for row in X for name in row)
            columns = {name: [row.get(name) for row in X] for name in names}
        else:
            raise InputError(
                "X must be a DataFrame or a list of dicts, with a row per sample and a named "
                f"column per modality, such as [{{'audio': 'ann.wav', 'face': 'ann.jpg'}}]; "
                f"got {type(X).__name__}"
            )
        if len(X) == 0:
            raise InputError("X holds no samples")
        columns = {name: _read_open_files(cells) for name, cells in columns.items()}
        return cls(columns, np.arange(len(X)))

    @classmethod
    def from_labelled_input(cls, X: Any, y: Any) -> tuple[Table, np.ndarray]:
        """Read samples, and the person in each."""
        y, table = check_people(y), cls.from_input(X)
        if len(y) != len(table):
            raise InputError(f"there are {len(table)} samples but {len(y)} names")
        return table, y

    def expand_videos(self, declared_columns: Any = ()) -> Table:
        """Return a copy in which each ``video`` cell fills its row's missing audio and face.

        A ``video`` among ``declared_columns`` is read by an expert, and stays as it is.
        """
        if "video" not in self.columns or "video" in declared_columns:
            return self
        samples = []
        for cells in zip(*self.columns.values(), strict=True):
            sample = dict(zip(self.columns, cells, strict=True))
            try:
                samples.append(expand_video(sample))
            except InputError:  # the experts report the cause, with the row
                samples.append(sample | dict.fromkeys(["audio", "face"], sample.pop("video")))
        return Table(Table.from_input(samples).columns, self.rows)

    def get_cells(self, column: Any) -> list[Any]:
        """Return a column's cells; those of an absent column are all missing."""
        return self.columns.get(column, [None] * len(self))

    def find_missing(self, column: Any) -> np.ndarray:
        """Return the mask of the rows without a capture in ``column``."""
        return np.fromiter(map(is_missing, self.get_cells(column)), bool, len(self))

    def has_captures(self, column: Any) -> bool:
        """Return whether a column's first value is a capture rather than metadata."""
        cell = next((cell for cell in self.get_cells(column) if not is_missing(cell)), None)
        if not isinstance(cell, str | os.PathLike):
            return not (cell is None or pd.api.types.is_scalar(cell)) or isinstance(cell, bytes)
        media_type = mimetypes.guess_file_type(cell)[0] or "audio"
        return os.path.isfile(cell) and media_type.startswith(("audio", "image", "video"))

    @property
    def sessions(self) -> np.ndarray:
        """Each row's session as a number, or -1."""
        return parse_sessions(self.get_cells("session"), allow_missing=True)

    def take(self, indices: np.ndarray | slice) -> Table:
        """Return the rows at ``indices``."""
        rows = range(len(self))[indices] if isinstance(indices, slice) else indices
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return Table(columns, self.rows[indices])

    def concatenate(self, other: Table) -> Table:
        """Return these rows followed by those of ``other``."""
        names = self.columns | other.columns
        columns = {name: self.get_cells(name) + other.get_cells(name) for name in names}
        return Table(columns, np.concatenate([self.rows, other.rows]))

    def __len__(self) -> int:
        return len(self.rows)


def _read_open_files(cells: list[Any]) -> list[Any]:
    """Apply `read_open_file` once to each distinct cell, which a table of claims repeats."""
    keys = [cell if type(cell) is str else id(cell) for cell in cells]
    contents = {
        key: read_open_file(cell) for key, cell in dict(zip(keys, cells, strict=True)).items()
    }
    return list(map(contents.get, keys))
