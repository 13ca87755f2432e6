"""A Verifier's experts and quality measures, each split where learning starts."""

import copy
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline, make_pipeline

from ..base import group_rows, make_batch_slices
from ..neural import Embedder
from ..scoring import CohortCosineScorer, GalleryScorer
from ._captures import Captures, flatten_steps, split_steps
from ._side_information import summarize_cohort_scores

_NOT_A_SCORER = (
    "the expert {!r} must end in a scorer, whose transform gives a column per person in "
    "classes_; for vectors, use EmbeddingScorer"
)
_RECORDED_CAPTURE_COUNT = 2  # of each client, to score on the other clients' templates
_MAX_RECORDED_BYTES = 40_000  # of each one's features
_MAX_VECTOR_LENGTH = 2048  # a longer one-dimensional array may be a recording
_COHORT_FOLD_COUNT = 4  # members leave the cohort a quarter at a time


@dataclass(frozen=True)
class Expert:
    """An expert that knows people by integer id. Its methods return changed copies."""

    name: str
    column: Any
    fixed_steps: list[Any]  # leading steps that learn nothing, or are already fitted
    trained_steps: list[Any]
    scorer: GalleryScorer | BaseEstimator
    # By id, for a scorer that does not keep them itself: ``features`` of a few captures,
    # ``is_framed``, the ``own_score`` of one capture on a template of the others, and any
    # ``offset`` that an earlier release measured for the client's device.
    records: dict[int, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def from_entry(cls, name: str, estimator: Any, column: Any) -> Expert:
        """Split an unfitted copy of the estimator."""
        *steps, scorer = flatten_steps(clone(estimator))
        if not hasattr(scorer, "transform"):
            raise TypeError(_NOT_A_SCORER.format(name))
        fixed_steps, trained_steps = split_steps(steps)
        for step in fixed_steps:
            if isinstance(step, Embedder):
                step.fit([None])  # reads no capture, but records its weights' checksums
        return cls(name, column, fixed_steps, trained_steps, scorer)

    @property
    def steps(self) -> list[Any]:
        """The steps before the scorer."""
        return [*self.fixed_steps, *self.trained_steps]

    @property
    def pipeline(self) -> Pipeline:
        """The fitted steps and the scorer."""
        return make_pipeline(*self.steps, self.scorer)

    @property
    def is_updatable(self) -> bool:
        """Whether people can be added and removed after ``fit``."""
        return hasattr(self.scorer, "enroll") and hasattr(self.scorer, "forget")

    @property
    def is_adaptive(self) -> bool:
        """Whether the scorer keeps its clients' vectors and adapts to them.

        Such a scorer enrols no degraded copies: the steps before it learn from those.
        """
        return isinstance(self.scorer, CohortCosineScorer)

    @property
    def lacks_cohort(self) -> bool:
        """Whether the scorer has one person, and needs others to normalise their scores."""
        return len(self.scorer.classes_) == 1 and getattr(self.scorer, "requires_cohort", True)

    def fit_steps(self, features: Captures, ids: np.ndarray, is_original: np.ndarray) -> Expert:
        """Train on the fixed steps' output; ``is_original`` is False for degraded copies."""
        steps, scorer = [clone(step) for step in self.trained_steps], clone(self.scorer)
        for step in steps:
            features = features.map_method(step.fit_transform, ids[features.is_usable])
        if self.is_adaptive:
            features, ids = features.take(np.flatnonzero(is_original)), ids[is_original]
        features.call_method(scorer.fit, ids[features.is_usable])
        expert = replace(self, trained_steps=steps, scorer=scorer)
        return expert if self.is_adaptive else expert.freeze_cohort()

    def freeze_cohort(self) -> Expert:
        """Let later clients join the cohort only to replace forgotten ones."""
        if not isinstance(self.scorer, GalleryScorer):
            return self
        return replace(self, scorer=self.scorer.freeze_cohort())

    def count_faces(self, captures: Captures) -> np.ndarray:
        """Return the number of comparable faces in each capture, or 0 if no step counts them."""
        if not (self.fixed_steps and hasattr(self.fixed_steps[0], "count_faces")):
            return np.zeros(len(captures.items), dtype=int)
        return np.array(
            [n or 0 for n in captures.map_method(self.fixed_steps[0].count_faces).items]
        )

    def summarize_features(self, features: Captures) -> Captures:
        """Reduce the fixed steps' output as far as is possible without the gallery."""
        parts = []
        for batch in make_batch_slices(len(features.items), 64):
            part = features.take(np.arange(batch.start, batch.stop)).apply_steps(self.trained_steps)
            if isinstance(self.scorer, GalleryScorer):
                part = part.map_method(self.scorer.summarize_probes)
            parts.append(part)
        return Captures.concatenate(parts)

    def compute_opinions(self, summaries: Captures, ids: np.ndarray) -> np.ndarray:
        """Return opinions of shape (n_captures, len(ids)); NaN without a capture or template."""
        opinions = np.full((len(summaries.items), len(ids)), np.nan)
        (indices, is_known), is_usable = self._find_templates(ids), summaries.is_usable
        if is_usable.any() and is_known.any() and not self.lacks_cohort:
            if isinstance(self.scorer, GalleryScorer):
                scores = summaries.call_method(self.scorer.score_summaries, indices)
            else:
                scores = np.asarray(summaries.call_method(self.scorer.transform))
                if scores.shape[1:] != np.shape(self.scorer.classes_):
                    raise TypeError(_NOT_A_SCORER.format(self.name))
                scores = scores[:, indices]
            opinions[np.ix_(is_usable, is_known)] = scores
        return opinions

    def compute_listed_opinions(
        self, summaries: Captures, rows: np.ndarray, ids: np.ndarray
    ) -> np.ndarray:
        """Return the opinion of capture ``rows[i]`` on person ``ids[i]``, for each i."""
        (probes, row), (claimed, column) = (np.unique(a, return_inverse=True) for a in (rows, ids))
        is_dense = len(probes) * len(claimed) <= 2 * len(ids)
        if is_dense or self.is_adaptive or not isinstance(self.scorer, GalleryScorer):
            return self.compute_opinions(summaries.take(probes), claimed)[row, column]
        opinions = np.empty(len(ids))
        for trials in group_rows(rows):
            probe = summaries.take(rows[trials[:1]])
            opinions[trials] = self.compute_opinions(probe, ids[trials])[0]
        return opinions

    def add_templates(self, summaries: Captures, ids: np.ndarray) -> Expert:
        """Add captures to the templates of ``ids``."""
        if not (is_usable := summaries.is_usable).any():
            return self
        if isinstance(self.scorer, GalleryScorer):
            scorer = summaries.call_method(self.scorer.add_templates, ids[is_usable])
        else:
            scorer = copy.deepcopy(self.scorer)
            summaries.call_method(scorer.enroll, ids[is_usable])
        return replace(self, scorer=scorer)

    def add_records(
        self, summaries: Captures, ids: np.ndarray, own_scores: dict[int, float]
    ) -> Expert:
        """Record the features of each person's last captures, and their own score."""
        usable = np.flatnonzero(summaries.is_usable)
        if self.is_adaptive or not self.is_updatable or not len(usable):
            return self
        records, is_framed = dict(self.records), summaries.is_framed
        for rows in group_rows(ids[usable]):
            person = int(ids[usable[rows[0]]])
            earlier = records.get(person, {"features": [], "own_score": np.nan})
            latest = summaries.take(usable[rows[-_RECORDED_CAPTURE_COUNT:]])
            items = latest.subsample_frames(_MAX_RECORDED_BYTES).items
            # Without a front end, the scorer's input is the capture itself, which is never kept.
            features = [np.array(item) for item in items if _is_feature_array(item, is_framed)]
            records[person] = earlier | {
                "features": [*earlier["features"], *features][-_RECORDED_CAPTURE_COUNT:],
                "is_framed": is_framed,
                "own_score": float(np.fmax(earlier["own_score"], own_scores.get(person, np.nan))),
            }
        return replace(self, records=records)

    def compute_own_scores(
        self, summaries: Captures, ids: np.ndarray, sample_count: int
    ) -> dict[int, float]:
        """Score each person's last sample on a template of their others, before enrolment.

        The first ``sample_count`` summaries are the samples, and any degraded copies follow.
        """
        usable = np.flatnonzero(summaries.is_usable[:sample_count])
        if self.is_adaptive or not len(usable):
            return {}
        last = usable[[rows[-1] for rows in group_rows(ids[usable])]]
        others = np.flatnonzero(~np.isin(np.arange(len(ids)) % sample_count, last))
        expert = self.add_templates(summaries.take(others), ids[others])
        scores = expert.compute_listed_opinions(summaries, last, ids[last])
        return dict(zip(ids[last].tolist(), scores.tolist(), strict=True))

    def remove_templates(self, ids: np.ndarray, refill: bool = True) -> Expert:
        """Remove the templates of ``ids``. With ``refill``, others replace them in the cohort."""
        records = dict(self.records)
        for person in ids.tolist():
            records.pop(person, None)
        is_removed = np.isin(self.scorer.classes_, ids)
        if isinstance(self.scorer, GalleryScorer):
            scorer = self.scorer.select_classes(~is_removed, refill)
        else:
            scorer = copy.deepcopy(self.scorer)
            for person in np.asarray(self.scorer.classes_)[is_removed]:
                scorer.forget(person)
        return replace(self, scorer=scorer, records=records)

    def get_offsets(self, ids: np.ndarray) -> np.ndarray:
        """Return the recorded offset of the opinions on each person, or 0."""
        distinct, inverse = np.unique(ids, return_inverse=True)
        return np.array([self.records.get(i, {}).get("offset", 0.0) for i in distinct.tolist()])[
            inverse
        ]

    def count_samples(self, ids: np.ndarray) -> np.ndarray:
        """Return how many of each person's samples the expert has kept."""
        if not isinstance(self.scorer, CohortCosineScorer):
            return np.array(
                [len(self.records.get(i, {}).get("features", ())) for i in ids.tolist()]
            )
        (indices, is_known), counts = self._find_templates(ids), np.zeros(len(ids))
        counts[is_known] = [len(self.scorer.templates_[index].kept) for index in indices]
        return counts

    def compute_cohesion(self, members: np.ndarray) -> float:
        """Return the members' mean unadapted opinion on one another."""
        if not isinstance(self.scorer, CohortCosineScorer):
            scores = self.score_cohort(members, members)[0]
            return float(summarize_cohort_scores(scores.reshape(-1, 1, 1))[1][0])
        return self.scorer.compute_cohesion(self._find_templates(members)[0])

    def score_cohort(
        self, members: np.ndarray, ids: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Score ``members`` on the templates of ``ids``, each left out of the scorer's cohort.

        The results are those of `CohortCosineScorer.leave_out_trials`.
        """
        if isinstance(self.scorer, CohortCosineScorer):
            indices, is_known = self._find_templates(ids)
            own_scores, trials = np.full(len(ids), np.nan), np.empty((2, 0, 1, len(ids)))
            if is_known.any():
                member_indices = self._find_templates(members)[0]
                *known, own_scores[is_known] = self.scorer.leave_out_trials(member_indices, indices)
                trials = np.full((2, *known[0].shape[:2], len(ids)), np.nan)
                trials[..., is_known] = known
            return trials[0], trials[1], own_scores
        own_scores = np.array(
            [self.records.get(i, {}).get("own_score") for i in ids.tolist()], float
        )
        members = np.array([i for i in members.tolist() if i in self.records], dtype=int)
        trials = np.full((len(members), _RECORDED_CAPTURE_COUNT, len(ids)), np.nan)
        for fold in range(min(len(members), _COHORT_FOLD_COUNT)):
            rows = slice(fold, None, _COHORT_FOLD_COUNT)
            trials[rows] = self._score_records(members[rows], ids).reshape(trials[rows].shape)
        trials = np.where((members[:, None] == ids)[:, None], np.nan, trials)
        return trials, trials, own_scores

    def _score_records(self, members: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Score the recorded features of ``members``, with all of them out of the cohort."""
        records, padding = [self.records[i] for i in members], [None] * _RECORDED_CAPTURE_COUNT
        items = [x for r in records for x in [*r["features"], *padding][:_RECORDED_CAPTURE_COUNT]]
        captures = Captures.from_cells(items, np.arange(len(items)))
        if isinstance(self.scorer, GalleryScorer):
            members = np.intersect1d(members, self.scorer.classes_[self.scorer.reference_])
        expert = self.remove_templates(members, refill=False) if len(members) else self
        return expert.compute_opinions(
            replace(captures, is_framed=any(r["is_framed"] for r in records)), ids
        )

    def _find_templates(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scorer's indices of the people whom it knows, and the mask of those."""
        enrolled = np.asarray(self.scorer.classes_)
        if not len(enrolled):
            return np.zeros(0, dtype=int), np.zeros(len(ids), dtype=bool)
        indices = enrolled.searchsorted(ids).clip(max=len(enrolled) - 1)
        is_known = enrolled[indices] == ids
        return indices[is_known], is_known


def _is_feature_array(item: Any, is_framed: bool) -> bool:
    """Return True for frames of features or a short vector, and False for a raw capture."""
    if not isinstance(item, np.ndarray):
        return False
    return item.ndim == 2 if is_framed else item.ndim == 1 and len(item) <= _MAX_VECTOR_LENGTH


@dataclass(frozen=True)
class QualityMeasure:
    """A quality measure, and the names of its columns once fitted."""

    name: str
    column: Any
    fixed_steps: list[Any]
    trained_steps: list[Any]
    names: tuple[str, ...] = ()

    @classmethod
    def from_entry(cls, name: str, estimator: Any, column: Any) -> QualityMeasure:
        """Split an unfitted copy of the estimator."""
        return cls(name, column, *split_steps(flatten_steps(clone(estimator))))

    @property
    def steps(self) -> list[Any]:
        """All the steps."""
        return [*self.fixed_steps, *self.trained_steps]

    def fit_steps(self, features: Captures, ids: np.ndarray) -> QualityMeasure:
        """Return a copy trained on the usable output of the fixed steps."""
        steps = [clone(step) for step in self.trained_steps]
        for step in steps:
            features = features.map_method(step.fit_transform, ids[features.is_usable])
        width = max((np.size(item) for item in features.items if item is not None), default=1)
        labels = []
        with suppress(AttributeError):  # it has no names, or is stateless and so never fitted
            labels = [*self.fixed_steps, *steps][-1].get_feature_names_out()
        return replace(self, trained_steps=steps).name_columns(
            labels if len(labels) == width else range(width)
        )

    def name_columns(self, labels: Any) -> QualityMeasure:
        """Return a copy with a column for each label; a single one takes the measure's name."""
        names = tuple(f"{self.name}_{label}" for label in labels)
        return replace(self, names=names if len(names) > 1 else (self.name,))

    def measure_features(self, features: Captures) -> np.ndarray:
        """Return a row of measures per capture, from the fixed steps' output; NaN if it failed."""
        values = np.full((len(features.items), len(self.names)), np.nan)
        for row, item in enumerate(features.apply_steps(self.trained_steps).items):
            if item is not None:
                values[row] = np.ravel(item)
        return values
