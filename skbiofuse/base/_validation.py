"""Validate ``X`` and convert it to captures or frame sets."""

import os
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ._errors import InputError
from ._files import is_file, name_of, read_open_file
from ._frames import FrameSets
from ._text import describe_value

FLOATS = [np.float64, np.float32]


def is_missing(cell: Any) -> bool:
    """Return whether a cell holds no capture.

    Parameters
    ----------
    cell : object
        A cell of a table of samples.

    Returns
    -------
    bool
        True for None, an empty string, NaN and ``pd.NA``.
    """
    if isinstance(cell, str):
        return not cell
    return cell is None or cell is pd.NA or (isinstance(cell, float) and cell != cell)


def contains_files(X: Any) -> bool:
    """Return whether any capture in a column is a file.

    Parameters
    ----------
    X : sequence of captures, or array
        The input of a stage.

    Returns
    -------
    bool
        True if `is_file` holds for any of its cells.
    """
    cells = _get_cells(X)
    return isinstance(cells, list | tuple) and any(map(is_file, cells))


def check_captures(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """Return a sequence with one capture per row of ``X``.

    A list, Series or one-column table holds any captures. A numeric 2-D array holds captures
    of one length, a row each, and fixes that length for later arrays.

    Parameters
    ----------
    estimator : estimator
        The stage that was given ``X``.
    X : sequence of captures, or array of shape (n_captures, length)
        The input of a front end.
    reset : bool
        True in ``fit``, to record the number of features; False to check against it.

    Returns
    -------
    sequence
        The captures, with open files replaced by their content. They are not yet decoded.

    Raises
    ------
    InputError
        If ``X`` is empty, or is one file rather than a sequence.
    """
    if is_file(X):
        example = describe_value(os.fspath(X)) if isinstance(X, str | os.PathLike) else "file"
        raise InputError(f"X must hold one capture per row; for one file, pass [{example}]")
    cells = _get_cells(X)
    if cells is None:
        dtype = [*FLOATS, np.int16, np.int32, np.uint8, np.uint16]  # integers carry their scale
        return validate_data(estimator, X, reset=reset, dtype=dtype)
    if len(cells) == 0:
        raise InputError("X holds no captures")
    if reset:
        for attribute in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(attribute, None)
    return [read_open_file(cell) for cell in cells] if isinstance(cells, list | tuple) else cells


def check_frames(estimator: BaseEstimator, X: Any, *, reset: bool) -> FrameSets:
    """Return ``X`` as FrameSets of finite feature vectors, as wide as those seen in ``fit``.

    Parameters
    ----------
    estimator : estimator
        The stage that was given ``X``.
    X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
        A list holds ``(n_frames, n_features)`` arrays or vectors, and None for a missing capture.
        An array holds one-frame captures.
    reset : bool
        True in ``fit``, to record the number of features; False to check against it.

    Returns
    -------
    FrameSets
        The frames, as floats.

    Raises
    ------
    InputError
        If ``X`` is empty, or holds files, NaN or frames of unequal widths.
    """
    cells = _get_cells(X)
    if cells is None:
        return FrameSets.from_rows(validate_data(estimator, X, reset=reset, dtype=FLOATS))
    if len(cells) == 0:
        raise InputError("X holds no captures")
    sets = cells if isinstance(cells, FrameSets) else _collect_frame_sets(estimator, cells)
    if sets.dtype not in FLOATS:
        sets = sets.with_frames(sets.frames.astype(np.float64))
    if len(sets.frames):
        if not np.isfinite(sets.frames).all():
            row = next(row for row, frames in enumerate(sets) if not np.isfinite(frames).all())
            raise InputError("the features contain NaN or inf", row)
        if sets.frames.ndim != 2:
            raise InputError(f"frames must be feature vectors, not {sets.frames.shape[1:]} arrays")
        validate_data(estimator, sets.frames, reset=reset, skip_check_array=True)
    return sets


def _collect_frame_sets(estimator: BaseEstimator, cells: Any) -> FrameSets:
    sets: list[np.ndarray] = []
    width = None
    for row, cell in enumerate(cells):
        if is_file(cell):
            raise InputError(
                f"{name_of(cell)}{type(estimator).__name__} takes features, not files; "
                "put a front end such as MFCCTransformer before it in a Pipeline",
                row,
            )
        if np.isscalar(cell) and not is_missing(cell):
            raise InputError("expected a vector or a 2-D array of frames. Reshape your data", row)
        frames = np.empty((0, 0)) if is_missing(cell) else np.atleast_2d(cell)
        if frames.size:
            width = width or frames.shape[1]
            if frames.shape[1] != width:
                raise InputError(f"{frames.shape[1]} features, but earlier rows have {width}", row)
        sets.append(frames if frames.size else frames[:0])
    return FrameSets.from_list(sets, ["missing" if is_missing(cell) else "" for cell in cells])


def _get_cells(X: Any) -> Any:
    """Return the cells of a column of captures, or None when ``X`` is a plain numeric matrix."""
    if isinstance(X, FrameSets | list | tuple):
        return X
    if isinstance(X, pd.Series | pd.DataFrame):
        X = X.to_numpy()
    if not isinstance(X, np.ndarray):
        return None
    if X.ndim > 2:
        return X
    if X.dtype.kind in "OU" and X.shape[1:] in ((), (1,)):
        return list(X.ravel())
    return None
