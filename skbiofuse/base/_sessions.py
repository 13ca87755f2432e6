"""Parse and order session labels."""

import re
import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ._errors import InputError
from ._text import normalize_name

# Dates that start with the year are in natural order already.
_DATE_FORMATS = ("%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def parse_sessions(labels: Any, *, allow_missing: bool = False) -> np.ndarray:
    """Rank sessions in their natural order, counting from 0.

    Numbers within text are compared by value, so ``"day2"`` comes before ``"day10"``.
    The labels ``2``, ``2.0``, ``"2"`` and ``"02"`` name one session. Dates written as
    text, such as ``02.03.2026`` or ``2 March 2026``, are in chronological order.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        Each sample's session, as a number, a date or text.
    allow_missing : bool, default=False
        Whether a label may be None or NaN. Such samples get -1.

    Returns
    -------
    ndarray of int, shape (n_samples,)
        The rank of each sample's session.

    Raises
    ------
    InputError
        If a label is missing and ``allow_missing`` is false.

    Examples
    --------
    >>> parse_sessions(["day10", "day2", "day10"]).tolist()
    [1, 0, 1]
    """
    codes, unique_labels = pd.factorize(pd.Series(labels))
    if (codes < 0).any() and not allow_missing:
        raise InputError("the session is missing", int(codes.argmin()))
    keys = [_make_sort_key(label) for label in _parse_dates(unique_labels)]
    ranks = {key: index for index, key in enumerate(sorted(set(keys)))}
    return np.array([*map(ranks.get, keys), -1])[codes]


def _parse_dates(labels: pd.Index) -> pd.Index:
    """Return the labels as dates if all are dates in one format, and otherwise unchanged."""
    if not (len(labels) and all(isinstance(label, str) for label in labels)):
        return labels
    normalized_labels = labels.str.replace(r"[-/., ]+", " ", regex=True)
    candidates = (
        pd.to_datetime(normalized_labels, format=date_format, errors="coerce")
        for date_format in _DATE_FORMATS
    )
    valid_parses = [dates for dates in candidates if dates.notna().all()]
    if "." not in labels[0] and len({tuple(dates.argsort()) for dates in valid_parses}) > 1:
        warnings.warn(
            f"sessions such as {labels[0]!r} are ordered with the day before the month; "
            "write dates as 2026-03-02 to be sure",
            stacklevel=3,
        )
    return valid_parses[0] if valid_parses else labels


def _make_sort_key(label: Any) -> tuple[Any, ...]:
    """Split a label into text and numbers, which alternate and so can always be compared."""
    if isinstance(label, Real):
        return ("", label, "")
    text = re.sub(r"^(\d+)\.0$", r"\1", normalize_name(str(label)))  # a spreadsheet's "2.0"
    parts = re.split(r"(\d+)", text)
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))
