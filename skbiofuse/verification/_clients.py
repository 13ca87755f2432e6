"""The gallery: the clients' names, their templates in the experts, and their side information."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..base import find_people, insert_sorted, make_batch_slices
from ._captures import Captures
from ._extraction import Ensemble, Extracted
from ._side_information import SideInformation, compute_side_information

_MAX_COHORT_SIZE = 100  # members who are scored on a template, so that a claim's cost is bounded
_CLIENTS_PER_BATCH = 1024


@dataclass(frozen=True)
class Gallery:
    """The clients. Its methods return changed copies.

    The experts know each client by an id that rises in the order of enrolment. World and
    background people have negative ids and no names. The arrays have a row per client.
    """

    ensemble: Ensemble
    names: np.ndarray  # sorted
    ids: np.ndarray
    is_in_world: np.ndarray  # whether the world model was trained on the client
    # (n_clients, 2, n_measures): the sums of the enrolled samples' quality, and their counts
    quality_totals: np.ndarray
    background_ids: np.ndarray  # unnamed people whom the world model has not seen
    has_cohort: bool = True  # False treats each client as if nobody else were enrolled

    @classmethod
    def from_ensemble(cls, ensemble: Ensemble, **fields: Any) -> Gallery:
        """Return a gallery without clients."""
        empty, totals = np.zeros(0, int), np.zeros((0, 2, len(ensemble.measured_columns)), "f4")
        return cls(ensemble, empty, empty, empty.astype(bool), totals, empty, **fields)

    def add_names(self, names: np.ndarray, ids: np.ndarray | None = None) -> Gallery:
        """Add clients without templates. ``names`` are new and sorted."""
        merged, insertion_indices = insert_sorted(self.names, names)
        ids = self.ids.max(initial=-1) + 1 + np.arange(len(names)) if ids is None else ids
        return replace(
            self,
            names=merged,
            ids=np.insert(self.ids, insertion_indices, ids),
            is_in_world=np.insert(self.is_in_world, insertion_indices, False),
            quality_totals=np.insert(self.quality_totals, insertion_indices, 0, axis=0),
        )

    def add_samples(
        self, extracted: Extracted, copies: list[list[Captures]], ids: np.ndarray
    ) -> Gallery:
        """Add samples, and each expert's degraded copies of them, to the templates of ``ids``."""
        experts = []
        for expert, originals, more in zip(
            self.ensemble.experts, extracted.summaries, copies, strict=True
        ):
            summaries = Captures.concatenate([originals, *more])
            owners = np.tile(ids, 1 + len(more))
            own_scores = expert.compute_own_scores(summaries, owners, len(ids))
            expert = expert.add_templates(summaries, owners)
            experts.append(expert.add_records(originals, ids, own_scores))
        totals, measures = self.quality_totals.copy(), extracted.measures[ids >= 0]
        candidates = np.flatnonzero(np.isin(self.ids, ids))
        candidates = candidates[self.ids[candidates].argsort()]
        clients = candidates[find_people(self.ids[candidates], ids[ids >= 0])]
        np.add.at(totals, clients, np.stack([np.nan_to_num(measures), ~np.isnan(measures)], axis=1))
        return replace(self.set_experts(experts), quality_totals=totals)

    def remove_clients(self, clients: np.ndarray) -> Gallery:
        """Remove the clients at the indices ``clients``."""
        experts = [expert.remove_templates(self.ids[clients]) for expert in self.ensemble.experts]
        fields = ("names", "ids", "is_in_world", "quality_totals")
        arrays = {name: np.delete(getattr(self, name), clients, axis=0) for name in fields}
        return replace(self.set_experts(experts), **arrays)

    def set_experts(self, experts: list[Any]) -> Gallery:
        """Replace the experts."""
        return replace(self, ensemble=replace(self.ensemble, experts=experts))

    def compute_enrolled_quality(self, clients: np.ndarray) -> np.ndarray:
        """Return the mean quality of each client's samples; NaN where none was measured."""
        sums, counts = self.quality_totals[clients].swapaxes(0, 1)
        return sums / np.where(counts > 0, counts, np.nan)

    def get_side_information(self, clients: np.ndarray) -> np.ndarray:
        """Return the `SideInformation` of ``clients``, as (n_clients, n_experts, n_fields).

        It is a pure function of the gallery, which computes each client's on first use.
        """
        values, is_known, _ = self._side_information
        requested = np.unique(clients[~is_known[clients]])
        for is_in_world in (True, False):
            group = requested[self.is_in_world[requested] == is_in_world]
            for batch in make_batch_slices(len(group), _CLIENTS_PER_BATCH):
                values[group[batch]] = self._compute_side_information(group[batch], is_in_world)
        is_known[requested] = True
        return values[clients]

    @cached_property
    def _side_information(self) -> tuple[np.ndarray, np.ndarray, dict[Any, float]]:
        shape = (len(self.ids), len(self.ensemble.experts), len(SideInformation._fields))
        return np.empty(shape), np.zeros(len(self.ids), dtype=bool), {}

    def _compute_side_information(self, clients: np.ndarray, is_in_world: bool) -> np.ndarray:
        # Trained steps score the people whom they were trained on lower than strangers, so those
        # and the later clients form separate cohorts. The earliest enrolled come first.
        members = np.sort(self.ids[self.is_in_world == is_in_world])
        members = members if is_in_world else np.append(members, self.background_ids)
        members = members[: _MAX_COHORT_SIZE * self.has_cohort]
        values, cohesions = [], self._side_information[2]
        for index, expert in enumerate(self.ensemble.experts):
            if (key := (index, is_in_world)) not in cohesions:
                cohesions[key] = expert.compute_cohesion(members)
            trials = expert.score_cohort(members, self.ids[clients])
            counts = expert.count_samples(self.ids[clients])
            values.append(compute_side_information(*trials, counts, cohesions[key]))
        return np.transpose(values, (2, 0, 1))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}
