"""Z, T, S and adaptive S normalisation of any scorer's opinions."""

import copy
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, check_scalar, get_tags

from ..base import FrameSets, check_option, sample_indices
from ._base import BaseScorer
from ._chunked import apply_changes
from ._embedding import EmbeddingScorer

_KEPT_CAPTURES = 8  # of each reference person, as the Z-norm cohort of the others


@dataclass(frozen=True)
class ImpostorRecord:
    """Some of a person's summarized captures, and the Z-norm statistics of their model."""

    captures: FrameSets | None  # None with an external cohort
    mean: float = 0.0
    deviation: float = 1.0


class ScoreNormalizer(BaseScorer):
    """Express a scorer's opinions in standard deviations above those of impostors.

    The cohort is the whole ``background`` that is given to ``fit``: a model per capture, or per
    person if it is labelled. Scores then do not depend on who else is enrolled. Without one, the
    cohort is the other enrolled people, at most 100 of them, or ``4 * n_top`` for ``"as"`` if that
    is more. The claimed person is never in it.

    Parameters
    ----------
    scorer : scorer, optional
        Any of this package's scorers, or your own ``BaseScorer``. Default ``EmbeddingScorer()``.
    method : {"t", "z", "s", "as"}, default="t"
        ``"t"`` uses the probe's scores on the cohort's models, which undoes what noise does to
        all of them (Auckenthaler et al. 2000). ``"z"`` uses the scores of the cohort's captures
        on the claimed model. ``"s"`` averages the two, and ``"as"`` does so with only the
        ``n_top`` highest cohort scores on each side (Matejka et al. 2017).
    n_top : int, default=20
        Cohort scores that ``"as"`` keeps. ``fit`` warns if the cohort has no more than that.
    prior_mean : float, optional
        The mean expected of impostors' scores, where it is known: 0 for UBMGMMScorer's.
    prior_deviation : float, default=0.05
        The standard deviation expected of impostors' scores; the default suits cosines.
        It replaces the measured one where the cohort has fewer than two scores.
    prior_weight : float, default=0.0
        The weight of the priors, as a number of cohort scores. It regularises a small cohort.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people.
    scorer_ : scorer
        The fitted copy of ``scorer``.
    cohort_scorer_ : scorer or None
        With a background, a copy of ``scorer_`` that has the cohort's models enrolled.

    Examples
    --------
    >>> vectors = np.random.default_rng(0).normal(size=(30, 64))
    >>> opinions = ScoreNormalizer().fit(vectors, np.arange(30)).transform(vectors[:1])
    >>> bool(opinions[0, 0] > 5), bool(abs(opinions[0, 1:]).max() < 3)
    (True, True)
    """

    # The values of a pickle that does not store these attributes.
    cohort_scorer_: BaseScorer | None = None
    cohort_summaries_: FrameSets | None = None

    def __init__(
        self,
        scorer: BaseScorer | None = None,
        method: str = "t",
        *,
        n_top: int = 20,
        prior_mean: float | None = None,
        prior_deviation: float = 0.05,
        prior_weight: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.scorer = scorer
        self.method = method
        self.n_top = n_top
        self.prior_mean = prior_mean
        self.prior_deviation = prior_deviation
        self.prior_weight = prior_weight
        self.n_jobs = n_jobs

    @property
    def _batch_size(self) -> int:
        return self.scorer_._batch_size

    def _fit_shared(self, sets: FrameSets, people: np.ndarray) -> FrameSets:
        check_option(self.method, "method", ("t", "z", "s", "as"))
        check_scalar(self.n_top, "n_top", Integral, min_val=2)
        check_scalar(self.prior_weight, "prior_weight", Real, min_val=0)
        check_scalar(
            self.prior_deviation, "prior_deviation", Real, min_val=0, include_boundaries="neither"
        )
        if not isinstance(self.scorer, BaseScorer | None):
            raise TypeError(
                f"scorer must be a BaseScorer, not a {type(self.scorer).__name__}; "
                "in a Pipeline, wrap only the last step"
            )
        self.scorer_ = EmbeddingScorer() if self.scorer is None else clone(self.scorer)
        self.scorer_.n_features_in_ = self.n_features_in_
        self.cohort_scorer_ = self.cohort_summaries_ = None
        return self.scorer_._fit_shared(sets, people)

    def _fit_cohort(self, summaries: FrameSets, people: np.ndarray) -> None:
        self.scorer_._fit_cohort(summaries, people)
        self.scorer_._clear(people)
        self.cohort_scorer_ = self.scorer_.add_templates(summaries, people)
        self.cohort_summaries_ = (
            None if self.method == "t" else summaries.with_frames(summaries.frames.copy())
        )

    def _summarise(self, sets: FrameSets) -> FrameSets:
        return self.scorer_._summarise(sets)

    def _clear(self, y: np.ndarray) -> None:
        self.scorer_._clear(y)
        super()._clear(y)
        if self.cohort_scorer_ is not None:
            self.max_reference_, cohort_size = 0, len(self.cohort_scorer_.classes_)
        else:
            self.max_reference_ = max(self.max_reference_, 4 * self.n_top * (self.method == "as"))
            cohort_size = len(np.unique(y)) - 1
        if self.method == "as" and cohort_size <= self.n_top:
            warnings.warn(
                f"n_top={self.n_top} covers the whole cohort of {cohort_size} models, which makes "
                "AS-norm an S-norm; lower n_top, or pass a larger background to fit",
                stacklevel=3,
            )

    def freeze_cohort(self) -> Self:  # numpydoc ignore=PR01,RT01
        """Apply `BaseScorer.freeze_cohort` to this scorer and to ``scorer_``."""
        return BaseScorer.freeze_cohort(self._copy_with_scorer(self.scorer_.freeze_cohort()))

    def add_templates(
        self, summaries: FrameSets, y: np.ndarray
    ) -> Self:  # numpydoc ignore=PR01,RT01
        """Apply `BaseScorer.add_templates` to this scorer and to ``scorer_``."""
        return BaseScorer.add_templates(
            self._copy_with_scorer(self.scorer_.add_templates(summaries, y)), summaries, y
        )

    def select_classes(
        self, kept: np.ndarray, refill: bool = True
    ) -> Self:  # numpydoc ignore=PR01,RT01
        """Apply `BaseScorer.select_classes` to this scorer and to ``scorer_``."""
        return BaseScorer.select_classes(
            self._copy_with_scorer(self.scorer_.select_classes(kept, refill)), kept, refill
        )

    def _copy_with_scorer(self, scorer: BaseScorer) -> Self:
        normalizer = copy.copy(self)
        normalizer.scorer_ = scorer
        return normalizer

    def _build_templates(
        self, summaries: FrameSets, people: np.ndarray, previous: list[Any]
    ) -> Iterable[ImpostorRecord | None]:
        if self.method == "t" or self.cohort_scorer_ is not None:
            return [None] * len(previous)
        return super()._build_templates(summaries, people, previous)

    def _template(self, summaries: FrameSets, previous: Any) -> ImpostorRecord:
        captures = FrameSets.concatenate([summaries, *([previous.captures] if previous else [])])
        return ImpostorRecord(captures[sample_indices(len(captures), _KEPT_CAPTURES)])

    def _refresh(self, stale: np.ndarray) -> None:
        """Compute the Z-norm statistics of the models at the indices ``stale``."""
        if self.method == "t" or len(stale) == 0:
            return
        if self.cohort_summaries_ is not None:
            cohort, owners = self.cohort_summaries_, None
            retained: list[FrameSets | None] = [None] * len(stale)
        else:
            reference = np.flatnonzero(self.reference_)
            captures = [record.captures for record in self._get_templates(reference)]
            cohort = FrameSets.concatenate(captures)
            owners = reference.repeat(list(map(len, captures)))
            # The others retain one capture, in case they become reference people.
            retained = [
                record.captures if self.reference_[person] else copy.deepcopy(record.captures[:1])
                for person, record in zip(stale, self._get_templates(stale), strict=True)
            ]
        moments = np.empty((2, 0))
        for scores in self.scorer_._score_in_batches(cohort, stale, transpose=True):
            if owners is not None:
                people = stale[moments.shape[1] :][: len(scores)]
                scores[owners == people[:, None]] = -np.inf
            moments = np.hstack([moments, self._compute_moments(scores)])
        records = map(ImpostorRecord, retained, *moments.tolist(), strict=True)
        changes = zip(stale.tolist(), records, [True] * len(stale), strict=True)
        self.templates_ = apply_changes(self.templates_, changes)

    def _score(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        if self.method == "z" or self.cohort_scorer_ is not None:
            rows, columns = np.indices((len(summaries), len(people)), sparse=True)
            t_moments = self._compute_external_moments(summaries)[:, rows]
            return self._normalize(
                self.scorer_._score(summaries, people), t_moments, people, columns
            )
        reference = np.flatnonzero(self.reference_)
        scored = np.union1d(people, reference)
        scores = self.scorer_._score(summaries, scored).astype(np.float64, copy=False)
        raw, cohort = (scores[:, scored.searchsorted(indices)] for indices in (people, reference))
        # Everyone outside the reference has the same cohort, so its moments are computed once.
        is_member = self.reference_[people]
        excluded = np.column_stack([np.full(len(raw), -np.inf), raw[:, is_member]])
        moments = self._compute_leave_one_out_moments(cohort, excluded)
        t_moments = moments[..., is_member.cumsum() * is_member]
        return self._normalize(raw, t_moments, people, np.arange(len(people)))

    def _score_pairs(
        self, summaries: FrameSets, people: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        if self.method != "z" and self.cohort_scorer_ is None:
            return super()._score_pairs(summaries, people, rows, columns)
        raw = self.scorer_._score_pairs(summaries, people, rows, columns)
        t_moments = self._compute_external_moments(summaries).take(rows, axis=1)
        return self._normalize(raw, t_moments, people, columns)

    def _normalize(
        self, raw: np.ndarray, t_moments: np.ndarray, people: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Standardize the scores on ``people[columns]`` by the T-norm and Z-norm statistics."""
        scores = (raw - t_moments[0]) / t_moments[1]
        if self.method == "t":
            return scores
        mean, deviation = np.array([(r.mean, r.deviation) for r in self._get_templates(people)]).T
        z_scores = (raw - mean[columns]) / deviation[columns]
        return z_scores if self.method == "z" else (scores + z_scores) / 2

    def _compute_external_moments(self, summaries: FrameSets) -> np.ndarray:
        """Compute each probe's T-norm mean and deviation on the background's models."""
        if self.method == "z" or self.cohort_scorer_ is None:
            return np.ones((2, len(summaries)))  # not used
        models = np.arange(len(self.cohort_scorer_.classes_))
        batches = self.cohort_scorer_._score_in_batches(summaries, models)
        return np.hstack(list(map(self._compute_moments, batches)))

    def _select_top(self, scores: np.ndarray, n_extra: int = 0) -> np.ndarray:
        """Return each row's ``n_top + n_extra`` highest scores for AS-norm; reorders ``scores``."""
        if self.method == "as" and (count := self.n_top + n_extra) < scores.shape[1]:
            scores.partition(-count, axis=1)
            scores = scores[:, -count:]
        return scores.astype(np.float64)

    def _compute_moments(self, scores: np.ndarray) -> np.ndarray:
        """Compute the mean and deviation of each row's cohort scores, omitting ``-inf``."""
        scores = self._select_top(scores)
        omitted = scores == -np.inf
        count = scores.shape[1] - np.count_nonzero(omitted, axis=1)
        scores[omitted] = 0
        mean = scores.sum(axis=1) / np.maximum(count, 1)
        scores -= mean[:, None]
        scores[omitted] = 0
        return self._apply_priors(count, mean, np.vecdot(scores, scores))

    def _compute_leave_one_out_moments(
        self, cohort: np.ndarray, excluded: np.ndarray
    ) -> np.ndarray:
        """Compute each row's moments without each score of ``excluded`` in turn; -inf is none."""
        if self.method == "as" and cohort.shape[1] > self.n_top:
            # Of the n_top + 1 highest scores, the excluded one is removed, or else the lowest.
            cohort = self._select_top(cohort, n_extra=1)
            excluded = np.maximum(excluded, cohort.min(axis=1, keepdims=True))
        is_removed = excluded > -np.inf
        count = cohort.shape[1] - is_removed
        centre = cohort.sum(axis=1, keepdims=True) / max(cohort.shape[1], 1)
        residual = np.where(is_removed, excluded - centre, 0)
        shift = residual / np.maximum(count, 1)
        scatter = np.square(cohort - centre).sum(axis=1, keepdims=True) - residual * (
            residual + shift
        )
        return self._apply_priors(
            count, (centre - shift) * (count > 0), scatter.clip(0) * (count > 1)
        )

    def _apply_priors(self, count: np.ndarray, mean: np.ndarray, scatter: np.ndarray) -> np.ndarray:
        """Return the mean and the deviation, each shrunk by ``prior_weight`` towards its prior."""
        weight = self.prior_weight + 1e-9
        degrees_of_freedom = np.maximum(count - 1, 0) + weight
        variance = (scatter + weight * self.prior_deviation**2) / degrees_of_freedom
        if self.prior_mean is not None:
            mean = (count * mean + weight * self.prior_mean) / (count + weight)
        return np.array([mean, np.sqrt(variance)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.scorer, BaseScorer):
            tags.classifier_tags.poor_score = get_tags(self.scorer).classifier_tags.poor_score
        return tags
