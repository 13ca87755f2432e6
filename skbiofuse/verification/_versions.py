"""Score many versions of the same samples, in which one column changes."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from ._captures import Captures
from ._table import Table
from ._verifier import Verifier


def compare_versions(
    verifiers: Mapping[str, Verifier], X: Any, column: str, versions: Iterable[list[Any]]
) -> dict[str, list[np.ndarray]]:
    """Compare samples with everyone, and again for each version of one column.

    The other columns are scored once, and front ends that verifiers have in common run once.

    Parameters
    ----------
    verifiers : dict of str to Verifier
        The fitted verifiers, by name.
    X : DataFrame or list of dicts
        The samples.
    column : str
        The column that changes.
    versions : iterable of lists
        Each holds a replacement for every cell of ``column``.

    Returns
    -------
    dict of str to list of ndarray
        Each verifier's ``compare`` on ``X``, then on each version.
    """
    table = Table.from_input(X)
    models = {name: verifier._get_model() for name, verifier in verifiers.items()}
    captures: dict[Any, Captures] = {}
    for model in models.values():
        captures |= model.ensemble.select_captures(model.ensemble.read_table(table))
    rows: dict[str, list[np.ndarray]] = {name: [] for name in models}
    for cells in chain([table.get_cells(column)], versions):
        captures[column] = Captures.from_cells(cells, table.rows)
        for name, model in models.items():
            extracted = model.ensemble.extract_captures(captures)
            rows[name].append(model.ensemble.compute_rows(extracted, model.gallery.ids))
    return {
        name: np.split(models[name].score_matrix(np.vstack(parts)), len(parts))
        for name, parts in rows.items()
    }
