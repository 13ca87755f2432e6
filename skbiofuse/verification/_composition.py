"""Lists of ``(name, estimator, column)`` whose parameters a search can reach by name."""

from collections import Counter
from typing import Any, Self

from ..base import InputError
from ._table import Table

ENTRY_LISTS = ("experts", "quality", "degraders")
_PARAMETER_LISTS = (*ENTRY_LISTS, "countermeasures")
_RESERVED = ("claim", "score", "accepted", "reason", "threshold", "fused", "margin", "memory")


class NamedEntries:
    """Mixin that makes each entry a parameter, as ColumnTransformer does: ``speech__...``."""

    def _list_entries(self) -> list[tuple[str, int, Any]]:
        lists = {key: getattr(self, key, None) for key in _PARAMETER_LISTS}
        return [
            (key, index, entry)
            for key, entries in lists.items()
            if isinstance(entries, list | tuple)
            for index, entry in enumerate(entries)
            if _is_valid_entry(entry)
        ]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Also return each entry's estimator as ``name``, and its parameters as ``name__...``.

        Returns
        -------
        dict
            The parameters by name.
        """
        params = super().get_params(deep=deep)  # type: ignore[misc]
        for _, _, (name, estimator, _) in self._list_entries() if deep else ():
            params[name] = estimator
            params.update({f"{name}__{k}": v for k, v in estimator.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set the estimator's parameters.

        Parameters
        ----------
        **params : dict
            Any of those from `get_params`. An entry's name replaces that entry's estimator.

        Returns
        -------
        self
            The estimator.
        """
        for key in set(_PARAMETER_LISTS) & set(params):
            setattr(self, key, params.pop(key))
        for key, index, (name, _, column) in self._list_entries():
            if name in params:
                entries = list(getattr(self, key))
                entries[index] = (name, params.pop(name), column)
                setattr(self, key, entries)
        return super().set_params(**params)  # type: ignore[misc]


def check_entries(lists: dict[str, Any], table: Table) -> list[list[tuple[str, Any, Any]]]:
    """Return the experts, quality measures and degraders, having checked them against the table."""
    checked = [list(lists[key] or []) for key in ENTRY_LISTS]
    for key, entries in zip(ENTRY_LISTS, checked, strict=True):
        for index, entry in enumerate(entries):
            if not _is_valid_entry(entry):
                raise TypeError(f"{key} must be a list of (name, estimator, column); got {entry!r}")
            name, estimator, column = entry
            if isinstance(column, list):
                if len(column) != 1:
                    raise TypeError(f"{name!r} must read one column; got {column}")
                column = column[0]
                entries[index] = (name, estimator, column)
            if "__" in name or name in (*_RESERVED, *_PARAMETER_LISTS, "fusion"):
                raise ValueError(f"{name!r} cannot name an entry of {key}")
            if column not in table.columns:
                raise InputError(
                    f"{name!r} reads the column {column!r}, but X has {list(table.columns)}"
                )
    experts, _, degraders = checked
    if not experts:
        raise ValueError("experts is empty; give at least one, or None for the default")
    name, count = Counter(entry[0] for entries in checked for entry in entries).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the name {name!r} is used {count} times")
    columns = [column for _, _, column in degraders]
    if len(set(columns)) < len(columns) or not set(columns) <= {entry[2] for entry in experts}:
        raise ValueError("each degrader needs a column of its own, and one that an expert reads")
    return checked


def check_countermeasures(entries: Any) -> list[tuple[str, Any, Any]]:
    """Return the validated value of the parameter ``countermeasures``."""
    for entry in entries or []:
        if not (isinstance(entry, tuple | list) and len(entry) == 3):
            raise TypeError(f"countermeasures must hold (name, detector, column); got {entry!r}")
        if not hasattr(entry[1], "decision_function"):
            raise TypeError(f"the countermeasure {entry[0]!r} has no decision_function method")
    return list(entries or [])


def _is_valid_entry(entry: Any) -> bool:
    return (
        isinstance(entry, tuple | list)
        and len(entry) == 3
        and isinstance(entry[0], str)
        and hasattr(entry[1], "get_params")
    )
