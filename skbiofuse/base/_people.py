"""People's names: checking them, and finding them among the enrolled.

Forms that Unicode calls canonically equivalent, such as NFC and NFD, name one person. Compare
names with the functions here, never with ``==`` or ``np.isin``.
"""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ._errors import InputError
from ._text import describe_value, normalize_name, printable

_SEARCH_COST = 300  # one caseless search costs as much as scanning this many names


def check_people(y: Any) -> np.ndarray:
    """Check that ``y`` names one person for each row, and use one Unicode form for each name.

    A name that is always in NFC, or always in NFD, keeps that form, so that predictions
    compare equal to the labels that were passed. Any other name is converted to NFC.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        All names, or all whole numbers.

    Returns
    -------
    ndarray of shape (n_samples,)
        The people.

    Raises
    ------
    ValueError
        If a name is missing, names and numbers are mixed, or the numbers are not whole.

    See Also
    --------
    check_new_names : The further checks that enrolment needs.
    """
    if y is None:
        raise ValueError("enrolment requires y to be passed, but the target y is None")
    y = column_or_1d(np.asarray(y), warn=True)
    if y.dtype.kind == "O" and len(y):
        if (missing := pd.isna(y)).any():
            raise InputError("the person's name is missing", int(missing.argmax()))
        if len({isinstance(name, str) for name in y}) > 1:
            raise InputError("people must be all names or all numbers")
        y = y if isinstance(y[0], str) else np.array(y.tolist())
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError("y contains NaN or infinity", int(np.argmin(np.isfinite(y))))
    # Distinct values only: one sample a person is usual here, and no sign of a regression target.
    unique_names = np.unique(y)
    target_type = type_of_target(unique_names[:20], input_name="y", raise_unknown=True)
    if target_type not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {target_type}. y must name a person for each row")
    canonical_names: dict[Any, Any] = {}
    for name in unique_names.tolist():
        normalized = normalize_name(name)
        keeps_form = normalized not in canonical_names and name in _list_unicode_forms(normalized)
        canonical_names[normalized] = name if keeps_form else normalized
    return _replace_names(
        y, {name: canonical_names[normalize_name(name)] for name in unique_names.tolist()}
    )


def check_new_names(y: Any, enrolled: Any = ()) -> np.ndarray:
    """Check the names of samples that are about to be enrolled.

    This includes `check_people`. The time to check one name grows with the logarithm of the
    number of enrolled people.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The person in each sample, who may be new or already enrolled.
    enrolled : array-like of shape (n_people,), default=()
        The people enrolled so far, sorted.

    Returns
    -------
    ndarray of shape (n_samples,)
        ``y``, with each enrolled person spelt exactly as in ``enrolled``.

    Raises
    ------
    InputError
        If a new name is blank, holds a control character, or differs only in case or in
        spacing from another new or enrolled name; or if names and numbers are mixed.

    Examples
    --------
    >>> check_new_names(["Bo", "Ann"], enrolled=["Ann"]).tolist()
    ['Bo', 'Ann']
    """
    y, enrolled = check_people(y), np.asarray(enrolled)
    names = list(dict.fromkeys(y.tolist()))
    if names and len(enrolled) and isinstance(names[0], str) != isinstance(enrolled[0], str):
        raise InputError(f"{describe_value(names[0])}: people must be all names or all numbers")
    if not (names and isinstance(names[0], str)):
        return y
    indices = {name: _find_index(enrolled, name) for name in names}
    new_names = [name for name in names if indices[name] < 0]
    if len(new_names) * _SEARCH_COST < len(enrolled):
        candidates = [other for name in new_names for other in _search_caseless(enrolled, name)]
    else:
        candidates = enrolled.tolist()
    names_by_folded_form = {_fold_name(other): other for other in candidates}
    for name in new_names:
        other = names_by_folded_form.setdefault(_fold_name(name), name)
        if not name.strip():
            cause = "is blank"
        elif printable(name) != name:
            cause = "has a control character"
        elif other != name:
            cause = (
                f"differs only in case or spacing from {other!r}; use one spelling for one "
                "person, and clearly different names for two"
            )
        else:
            continue
        raise InputError(f"the name {describe_value(name)} {cause}", y.tolist().index(name))
    return _replace_names(
        y, {name: str(enrolled[index]) if index >= 0 else name for name, index in indices.items()}
    )


def same_person(y: Any, classes: Any) -> np.ndarray:
    """Return the mask of the genuine claims among all claims of some samples on some people.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The person in each sample.
    classes : array-like of shape (n_people,)
        The enrolled people, in any order.

    Returns
    -------
    ndarray of bool, shape (n_samples, n_people)
        True where the sample is of that person. A stranger's row is all false.
    """
    people = np.asarray(classes).tolist()
    columns_by_name = {normalize_name(name): index for index, name in enumerate(people)}
    own_columns = [columns_by_name.get(normalize_name(name), -1) for name in np.asarray(y).tolist()]
    return np.array(own_columns, dtype=np.intp)[:, None] == np.arange(len(people))


def find_people(classes: np.ndarray, names: Any, *, allow_unknown: bool = False) -> np.ndarray:
    """Find people among the enrolled, by binary search.

    Parameters
    ----------
    classes : ndarray of shape (n_people,)
        The enrolled people, sorted.
    names : name or array-like of shape (n_names,)
        The people to find.
    allow_unknown : bool, default=False
        Whether someone who is not enrolled gets the index -1 instead of an error.

    Returns
    -------
    ndarray of int, shape (n_names,)
        Each person's index in ``classes``.

    Raises
    ------
    InputError
        If someone is not enrolled and ``allow_unknown`` is false.
    """
    requested_names = np.atleast_1d(np.asarray(names, dtype=object))
    if requested_names.ndim > 1:
        raise InputError(
            f"expected one name for each row; got an array of shape {requested_names.shape}"
        )
    indices = {name: _find_index(classes, name) for name in dict.fromkeys(requested_names)}
    for name, index in indices.items():
        if index < 0 and not allow_unknown:
            builtin_name = name.item() if isinstance(name, np.generic) else name
            raise InputError(f"{describe_value(builtin_name)} is not enrolled")
    return np.fromiter(map(indices.get, requested_names), dtype=np.intp, count=len(requested_names))


def group_rows(labels: np.ndarray) -> list[np.ndarray]:
    """Group row indices by label.

    Parameters
    ----------
    labels : ndarray of shape (n_rows,)
        A label for each row, such as its person.

    Returns
    -------
    list of ndarray
        The rows of each distinct label, in the labels' sorted order.
    """
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])


def insert_sorted(classes: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add new people to the enrolled, without sorting everyone again.

    Parameters
    ----------
    classes : ndarray of shape (n_people,)
        The enrolled people, sorted.
    names : ndarray of shape (n_new,)
        The new people, sorted.

    Returns
    -------
    merged : ndarray of shape (n_people + n_new,)
        Everyone, sorted.
    insertion_indices : ndarray of int, shape (n_new,)
        For ``np.insert`` into any array that is aligned with ``classes``.
    """
    dtype = np.result_type(classes, names) if len(classes) else names.dtype
    classes = classes.astype(dtype, copy=False)
    insertion_indices = classes.searchsorted(names)
    return np.insert(classes, insertion_indices, names), insertion_indices


def _list_unicode_forms(name: Any) -> list[Any]:
    """List the Unicode forms under which a name can have been stored, its own first."""
    if not isinstance(name, str) or name.isascii():
        return [name]
    return [name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]


def _find_index(classes: np.ndarray, name: Any) -> int:
    """Return a person's index in the sorted ``classes``, or -1."""
    # np.searchsorted would first convert all of classes to the type or the length of the name.
    for form in _list_unicode_forms(name):
        try:
            index = bisect_left(classes, form)
        except TypeError:  # a number among names, or a name among numbers
            return -1
        if index < len(classes) and classes[index] == form:
            return index
    return -1


def _fold_name(name: str) -> str:
    """Return the form that Unicode's canonical caseless matching compares, with single spaces."""
    folded = unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())
    return " ".join(folded.split())


def _search_caseless(classes: np.ndarray, name: str) -> Iterator[str]:
    """Yield the sorted names that fold to what ``name`` does, searching them as a prefix tree."""
    target = _fold_name(name)
    ranges = [(0, len(classes), 1)]  # of names whose prefixes differ only in the last letter
    while ranges:
        start, stop, prefix_length = ranges.pop()
        while start < stop:
            prefix = str(classes[start])[:prefix_length]
            end = bisect_right(classes, prefix, start, stop, key=itemgetter(slice(prefix_length)))
            if len(prefix) < prefix_length:
                yield from [prefix] if _fold_name(prefix) == target else []
            elif target.startswith(_fold_name(prefix)):
                ranges.append((start, end, prefix_length + 1))
            start = end


def _replace_names(y: np.ndarray, names: dict[Any, Any]) -> np.ndarray:
    """Replace each name in ``y``; ``y`` itself is returned when none changes."""
    if all(old == new for old, new in names.items()):
        return y
    return np.array([names[name] for name in y.tolist()], dtype=object if y.dtype == "O" else None)
