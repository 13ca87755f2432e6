"""Out-of-fold trials: how the experts score strangers, and new samples of their clients.

An enrolled impostor has their own model in the cohort and in the shared models,
which lowers their score; a stranger does not. So in each fold, the impostors are people whom
nothing in that fold was trained on.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..base import InputError, parallel_map
from ._captures import Captures
from ._expert import Expert
from ._extraction import Ensemble
from ._folds import Fold, find_substitute_rows

_MAX_IMPOSTOR_ROWS = 15_000  # of each fold


@dataclass(frozen=True)
class Trials:
    """The rows of labelled claims, with what is known about each."""

    rows: np.ndarray
    genuine: np.ndarray
    pair: np.ndarray  # numbers the unordered pair of people
    condition: np.ndarray  # 0 is as recorded; others tell which columns were degraded
    fold: np.ndarray

    @classmethod
    def concatenate(cls, parts: list[Trials]) -> Trials:
        """Join several."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @classmethod
    def from_rows(cls, rows: np.ndarray, genuine: np.ndarray) -> Trials:
        """Build trials of one condition and one fold, each between its own pair of people."""
        return cls(rows, genuine, np.arange(len(rows)), *np.zeros((2, len(rows)), dtype=int))

    def take(self, rows: np.ndarray) -> Trials:
        """Return these trials."""
        return Trials(*(getattr(self, f.name)[rows] for f in fields(self)))

    def select_complete(self, n_experts: int) -> Trials:
        """Return the trials on which every expert has an opinion."""
        return self.take(~np.isnan(self.rows[:, :n_experts]).any(axis=1))

    def select_clean_rows(self, genuine: bool) -> np.ndarray:
        """Return one class's rows without degradation, or all its rows if there are none."""
        chosen = self.genuine == genuine
        recorded = chosen & (self.condition == 0)
        return self.rows[recorded if recorded.any() else chosen]


@dataclass(frozen=True)
class _Plan:
    """A fold, resolved for each expert's captures."""

    fold: Fold
    available: list[np.ndarray]  # per expert, what may train or enrol: (n_versions, n_samples)
    sources: list[np.ndarray]  # per expert, the row that substitutes for each row
    copies_only: np.ndarray  # mask of the rows whose odd copies alone are genuine probes
    probes: np.ndarray
    claimed: np.ndarray


@dataclass(frozen=True)
class CrossValidation:
    """Training data as features, ready to be split in folds.

    ``features`` has an entry per expert and ``measures`` a row per capture. Both hold all the
    samples as recorded, then all their first degraded copies, and so on.
    """

    ensemble: Ensemble
    features: list[Captures]
    measures: np.ndarray
    ids: np.ndarray
    groups: np.ndarray  # as ids, but joins the background samples of one person

    @property
    def n_versions(self) -> int:
        """The number of versions of each sample: itself and its degraded copies."""
        return 1 + len(self.ensemble.seeds)

    def compute_background_opinions(self) -> list[np.ndarray]:
        """Return each expert's opinions of the background samples on one another."""
        rows = np.flatnonzero(self.ids < 0)
        experts = (self._run_expert((index, None)) for index in range(len(self.features)))
        return [
            expert.compute_opinions(expert.summarize_features(features.take(rows)), self.ids[rows])
            for expert, features in zip(experts, self.features, strict=True)
        ]

    def run_folds(self, folds: list[Fold], n_jobs: int | None) -> tuple[list[Expert], Trials]:
        """Return the experts fitted on everything, and the complete trials of all folds."""
        plans, n_experts = [self._plan_fold(fold) for fold in folds], len(self.features)
        jobs = [(index, plan) for plan in [None, *plans] for index in range(n_experts)]
        results = list(parallel_map(self._run_expert, jobs, n_jobs, "Training", local=True))
        none = Trials.from_rows(np.empty((0, len(self.ensemble.names))), np.empty(0, bool))
        trials = [
            self._build_trials(number, plan, results[(number + 1) * n_experts :][:n_experts])
            for number, plan in enumerate(plans)
        ]
        return results[:n_experts], Trials.concatenate([none, *trials]).select_complete(n_experts)

    def _plan_fold(self, fold: Fold) -> _Plan:
        ids, n = self.ids, len(self.ids)
        present = [features.is_usable[:n] for features in self.features]
        sources = [find_substitute_rows(mask, ids) for mask in present]
        claimed = np.unique(ids[fold.clients])

        def find_remaining(held_out: np.ndarray) -> list[np.ndarray]:
            return [~np.isin(np.arange(n), source[held_out]) for source in sources]

        # Holding out must leave a client something to enrol from, for every expert.
        lone = [
            np.isin(ids, ids[mask]) & ~np.isin(ids, ids[mask & rest])
            for mask, rest in zip(present, find_remaining(fold.held_out), strict=True)
        ]
        alone = np.any(lone, axis=0) & fold.clients
        use_copies = self.n_versions > 2 and 2 * len(np.unique(ids[alone])) > len(claimed)
        held_out = fold.held_out & (use_copies | ~alone)
        # As a last resort, a lone capture enrols with its even copies and the odd ones probe.
        even = np.arange(self.n_versions)[:, None] % 2 == 0
        available = [
            r | (single & even) for r, single in zip(find_remaining(held_out), lone, strict=True)
        ]
        probes = np.flatnonzero(fold.strangers | held_out)
        return _Plan(fold, available, sources, alone & held_out, probes, claimed)

    def _train_expert(self, index: int, kept: np.ndarray) -> Expert:
        """Fit an expert on the captures in a mask of shape (n_versions, n_samples)."""
        expert, n = self.ensemble.experts[index], len(self.ids)
        positions = np.flatnonzero(kept[: self.ensemble.count_versions(expert)])
        features = self.features[index].take(positions)
        if not features.is_usable.any():
            raise InputError(f"too few people have a capture in the column {expert.column!r}")
        return expert.fit_steps(features, self.ids[positions % n], positions < n)

    def _run_expert(self, job: tuple[int, _Plan | None]) -> Any:
        """Return a fold's opinions, (n_versions, n_probes, n_claimed), or else the final expert."""
        index, plan = job
        n, features = len(self.ids), self.features[index]
        if plan is None:
            return self._train_expert(index, np.ones((self.n_versions, n), dtype=bool))
        fold, shape = plan.fold, (len(plan.probes), len(plan.claimed))
        if 0 in shape:
            return np.empty((self.n_versions, *shape))
        expert = self._train_expert(index, plan.available[index] & fold.training)
        unseen = plan.available[index] & fold.clients & ~fold.training
        if len(
            late_rows := np.flatnonzero(unseen[: self.ensemble.count_enrolled_versions(expert)])
        ):
            summaries = expert.summarize_features(features.take(late_rows))
            expert = expert.freeze_cohort().add_templates(summaries, self.ids[late_rows % n])
        versions = np.arange(self.ensemble.count_versions(expert))[:, None]
        probes = features.take((versions * n + plan.sources[index][plan.probes]).ravel())
        opinions = expert.compute_opinions(expert.summarize_features(probes), plan.claimed)
        return np.broadcast_to(opinions.reshape(-1, *shape), (self.n_versions, *shape))

    def _build_trials(self, number: int, plan: _Plan, opinions: list[np.ndarray]) -> Trials:
        """Lay a fold's opinions out as rows, under each mix of degraded columns."""
        ensemble, n, probes = self.ensemble, len(self.ids), plan.probes
        conditions, versions = _list_conditions(
            len(ensemble.seeds), ensemble.columns, list(ensemble.degraders)
        )
        own = self.ids[probes][:, None] == plan.claimed
        impostor_mask = ~own & ~plan.fold.training[probes, None]
        degraded = versions[:, [column in ensemble.degraders for column in ensemble.columns]]
        unseen = (degraded % 2 == 1).all(axis=1)
        genuine = np.argwhere(own & (unseen[:, None] | ~plan.copies_only[probes])[..., None])
        impostor = np.argwhere(np.broadcast_to(impostor_mask, (len(versions), *own.shape)))
        if len(impostor) > _MAX_IMPOSTOR_ROWS:
            order = np.random.default_rng(number).permutation(len(impostor))
            impostor = impostor[order[:_MAX_IMPOSTOR_ROWS]]
        mix, probe, claim = np.concatenate([genuine, impostor]).T
        version = dict(zip(ensemble.columns, versions[mix].T, strict=True))
        source = {
            e.column: s[probes[probe]] for e, s in zip(ensemble.experts, plan.sources, strict=True)
        }
        columns = [
            table[version[expert.column], probe, claim]
            for expert, table in zip(ensemble.experts, opinions, strict=True)
        ]
        for column, values in zip(ensemble.measured_columns, self.measures.T, strict=True):
            columns.append(values[version[column] * n + source.get(column, probes[probe])])
        low, high = np.sort([self.groups[probes[probe]], plan.claimed[claim]], axis=0)
        is_genuine, pair = np.arange(len(mix)) < len(genuine), (low << 32) + high
        fold = np.full(len(mix), number)
        return Trials(np.column_stack(columns), is_genuine, pair, conditions[mix], fold)


def _list_conditions(
    n_copies: int, columns: list[Any], degraded: list[Any]
) -> tuple[np.ndarray, np.ndarray]:
    """List conditions and each column's version: all as recorded, each degraded, all degraded."""
    masks = [[column == one for column in columns] for one in degraded]
    if len(degraded) > 1:
        masks.append([column in degraded for column in columns])
    versions = [np.zeros(len(columns), dtype=int)]
    versions += [np.multiply(mask, copy + 1) for mask in masks for copy in range(n_copies)]
    return np.array([0, *np.repeat(np.arange(len(masks)) + 1, n_copies)], int), np.array(versions)
