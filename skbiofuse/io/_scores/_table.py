"""A table of trials with their scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from ...base import InputError, check_option
from ._layouts import ID_QUALIFIERS


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Trials and each system's scores, as :func:`read_scores` returns them.

    Parameters
    ----------
    scores : DataFrame of shape (n_trials, n_systems)
        A fuser's ``X``. NaN marks a failed capture, or a trial that the system's file lacks.
    genuine : ndarray of bool of shape (n_trials,), optional
        A fuser's ``y``; None if the files have no labels.
    trials : DataFrame of shape (n_trials, n_columns), optional
        The other columns, as text. Whatever a file calls them, ``claimed`` and ``actual`` are
        people, ``enrol`` is the model, ``test`` the probe, ``side`` its channel, ``attack`` the
        kind of attack and ``label`` the label as spelt.
    format : str, default="table"
        The format of the first file.
    header : dict, optional
        The files' own names for those columns.
    gaps : dict, optional
        How many trials each system's file lacks.
    spoof : ndarray of bool of shape (n_trials,), optional
        True for the impostor trials that are presentation attacks; None if there are none.
    own_rows : dict of str to slice, optional
        Each system's rows, where systems were scored on different trials, as pyeer's format
        allows. Such systems can be compared but not fused. Empty otherwise.

    Examples
    --------
    >>> table = ScoreTable(pd.DataFrame({"face": [2.0, np.nan]}), np.array([True, False]))
    >>> table.missing().loc["face"].to_dict()
    {'gaps': 0, 'failed': 1}
    """

    scores: pd.DataFrame
    genuine: np.ndarray | None = None
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    format: str = "table"
    header: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, int] = field(default_factory=dict)
    spoof: np.ndarray | None = None
    own_rows: dict[str, slice] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def labels(self) -> np.ndarray:
        """The array ``genuine``, for uses that cannot do without it.

        Returns
        -------
        ndarray of bool, shape (n_trials,)
            True for a genuine trial.

        Raises
        ------
        InputError
            If there are no labels. The message says how to supply them.
        """
        if self.genuine is None:
            raise InputError(
                f"the scores, read in the format {self.format!r}, have no labels. Give a key file "
                "(--key), pyeer's impostor file (--impostors), or a header and its label column "
                "(--label) or people (--people)"
            )
        return np.asarray(self.genuine, dtype=bool)

    def recode(
        self, failed: Mapping[str, float] | None = None, distances: Collection[str] = ()
    ) -> Self:
        """Return a copy with the marks of failed captures as NaN, and with distances negated.

        Parameters
        ----------
        failed : dict of system to float, optional
            The score by which a system marks a failed capture.
        distances : list of str, default=()
            The systems whose scores are lower for genuine trials.

        Returns
        -------
        ScoreTable
            The recoded copy.
        """
        scores = self.scores.copy(deep=False)
        for system, sentinel in (failed or {}).items():
            check_option(system, "a system with failed captures", scores.columns)
            scores[system] = scores[system].mask(scores[system] == sentinel)
        for system in set(distances):
            check_option(system, "a distance", scores.columns)
            scores[system] = -scores[system]
        return replace(self, scores=scores)

    def with_quality(self, columns: Collection[str]) -> Self:
        """Return a copy whose ``scores`` include columns that were read as metadata.

        Parameters
        ----------
        columns : list of str
            Numeric columns of ``trials``, such as a duration, or columns already in ``scores``.

        Returns
        -------
        ScoreTable
            The copy, in which a fuser can use these columns as quality measures.
        """
        metadata_columns = [column for column in columns if column not in self.scores]
        scores = self.scores.copy(deep=False)
        for column in metadata_columns:
            check_option(column, "a quality column", [*self.scores, *self.trials])
            try:
                scores[column] = self.trials[column].replace("", "nan").astype(float)
            except ValueError as error:
                raise InputError(f"the quality column {column} is not numeric: {error}") from None
        return replace(self, scores=scores, trials=self.trials.drop(columns=metadata_columns))

    def trials_of(self, system: str) -> ScoreTable:
        """Return the part of the table that a system is measured on.

        Parameters
        ----------
        system : str
            The system's name.

        Returns
        -------
        ScoreTable
            The table itself, unless the systems were scored on different trials (``own_rows``).
        """
        if system not in self.own_rows:
            return self
        rows = self.own_rows[system]
        scores = self.scores[[system]].iloc[rows].reset_index(drop=True)
        return ScoreTable(scores, self.labels[rows], format=self.format)

    def missing(self) -> pd.DataFrame:
        """Count the trials for which each system has no score.

        Returns
        -------
        DataFrame of shape (n_systems, 2)
            The ``gaps`` (trials not listed) and the ``failed`` trials (listed without a score).
        """
        gaps = pd.Series(self.gaps, index=self.scores.columns).fillna(0).astype(int)
        trial_counts = [len(self.trials_of(system)) for system in self.scores]
        failed = trial_counts - (self.scores > -np.inf).sum() - gaps
        return pd.DataFrame({"gaps": gaps, "failed": failed})

    def people(self) -> tuple[pd.Series, pd.Series] | None:
        """Return each trial's claimed and actual person.

        Where files name only models and probes, those that genuine trials link are one person,
        who goes by the first of their names.

        Returns
        -------
        pair of Series of shape (n_trials,), or None
            The claimed and the actual people; None if the files do not tell.
        """
        trials = qualify_ids(self.trials)
        if {"claimed", "actual"} <= set(trials):
            return trials["claimed"], trials["actual"]
        if self.genuine is None or not {"enrol", "test"} <= set(trials):
            return None
        claimed, actual = link_people(trials["enrol"], trials["test"], self.labels)
        is_same_person = (claimed == actual).to_numpy()[~self.labels]
        # If most impostors are linked to those whom they claim, the ids do not identify people.
        return None if 2 * is_same_person.sum() > len(is_same_person) else (claimed, actual)


def link_people(
    enrol: pd.Series, test: pd.Series, genuine: np.ndarray
) -> tuple[pd.Series, pd.Series]:
    """Return each trial's two people: the connected components of the graph of genuine trials."""
    from scipy.sparse import coo_matrix, csgraph  # slow to import, and seldom needed

    codes, names = pd.factorize(pd.concat([enrol, test]))
    endpoints = codes.reshape(2, -1)
    graph = coo_matrix((np.ones(genuine.sum()), tuple(endpoints[:, genuine])), (len(names),) * 2)
    components = csgraph.connected_components(graph, directed=False)[1]
    people = names[np.unique(components, return_index=True)[1]]
    claimed, actual = (pd.Categorical.from_codes(components[codes], people) for codes in endpoints)
    return pd.Series(claimed), pd.Series(actual)


def qualify_ids(trials: pd.DataFrame) -> pd.DataFrame:
    """Append ``_side`` to ``test`` and ``_imageid`` to ``enrol``, where those columns vary."""
    return trials.assign(
        **{
            role: trials[role].astype(str) + "_" + trials[qualifier].astype(str)
            for role, qualifier in ID_QUALIFIERS.items()
            if {role, qualifier} <= set(trials) and trials[qualifier].nunique() > 1
        }
    )
