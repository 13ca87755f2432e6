"""The record of quality columns that a mapper's output carries to the next step."""

from typing import Any

import numpy as np
import pandas as pd

_ATTRIBUTE = "skbiofuse_quality_columns"


class MappedClaims(np.ndarray):
    """An array of claims that records the indices of its quality columns.

    The record survives pickling and the selection of rows. Any other operation discards it,
    because the columns may have changed.
    """

    quality_columns: tuple[int, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        selected = super().__getitem__(key)
        selects_rows = not isinstance(key, tuple) or (len(key) == 2 and _is_full_slice(key[1]))
        if selects_rows and np.ndim(selected) == 2:
            selected.quality_columns = self.quality_columns
        return selected

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        return record_quality_columns, (np.asarray(self), self.quality_columns)


def _is_full_slice(key: Any) -> bool:
    return key is Ellipsis or (isinstance(key, slice) and key == slice(None))


def record_quality_columns(X: Any, columns: Any) -> Any:
    """Return ``X``, an array or a DataFrame, with the indices ``columns`` recorded as quality."""
    if len(columns) and isinstance(X, pd.DataFrame):
        X.attrs[_ATTRIBUTE] = X.columns[columns].tolist()
    elif len(columns) and isinstance(X, np.ndarray):
        X = X.view(MappedClaims)
        X.quality_columns = tuple(map(int, columns))
    return X


def get_recorded_quality_columns(X: Any) -> np.ndarray:
    """Return the indices of the columns of ``X`` that an earlier mapper recorded as quality."""
    if isinstance(X, pd.DataFrame):
        return np.flatnonzero(X.columns.isin(X.attrs.get(_ATTRIBUTE, [])))
    return np.array(X.quality_columns if isinstance(X, MappedClaims) else [], dtype=np.intp)
