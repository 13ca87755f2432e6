"""Other people's samples: which of them to use, and which are of one person."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from ..base import InputError, same_person, sample_indices
from ._folds import MIN_PEOPLE
from ._table import Table

_MAX_ROWS = 150


def check_background(background: Any, columns: list[Any], names: np.ndarray) -> Table | None:
    """Return the rows to use of a table, or of a loader's Bunch, of people who are not enrolled."""
    if background is None:
        return None
    if isinstance(background, Bunch):
        background = background.data.assign(person=background.target)
    table = Table.from_input(background).expand_videos(columns)
    if missing_columns := [column for column in columns if table.find_missing(column).all()]:
        raise InputError(
            f"the background has no capture in the column {missing_columns[0]!r}; it needs every "
            f"modality that is enrolled: {', '.join(map(str, columns))}"
        )
    if (both := same_person(table.get_cells("person"), names).any(axis=0)).any():
        raise InputError(
            f"{names[both].tolist()[0]!r} is both enrolled and in the background, which would let "
            "strangers in; the background must be other people, under other names"
        )
    return table.take(sample_indices(len(table), _MAX_ROWS))


def number_background_people(background: Table) -> np.ndarray:
    """Return each sample's person a number from 0; without a ``person`` column, each is new."""
    people = background.columns.get("person", range(len(background)))
    return pd.factorize(pd.Series(people), use_na_sentinel=False)[0]


def cluster_background_samples(opinions: list[np.ndarray]) -> np.ndarray:
    """Split unnamed samples in three by similarity, so that each person falls mostly in one part.

    ``opinions`` has each expert's square matrix of the samples against one another.
    """
    from scipy.cluster.hierarchy import cut_tree, linkage  # slow to import

    n = len(opinions[0])
    similarity = np.zeros((n, n))
    for matrix in opinions:
        others = np.ma.masked_invalid(np.where(np.eye(n, dtype=bool), np.nan, matrix))
        similarity += ((others - others.mean()) / (others.std() or 1)).filled(0)
    pairs = (similarity + similarity.T)[np.triu_indices(n, 1)]
    return cut_tree(linkage(pairs.max() - pairs, "ward"), MIN_PEOPLE).ravel()
