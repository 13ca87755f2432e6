"""Fixed-length vectors from any source, compared by cosine or PLDA."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.utils import check_scalar

from ..base import FrameSets, check_option, group_rows, make_batch_slices
from ._base import MAX_BATCH_SCORES, BaseScorer
from ._vectors import (
    Compensation,
    VectorTemplate,
    build_vector_templates,
    compute_inner_products,
    compute_residuals,
    normalize_rows,
)

_MAX_TEMPLATES_PER_BATCH = 8192
_PAIRS_PER_BATCH = 256  # their vectors stay in the CPU cache
_MAX_SCORES_PER_PAIR = 20  # up to this ratio, the full matrix product is the faster


class EmbeddingScorer(BaseScorer):
    r"""Enrol and score embeddings: a vector per capture, or several, which are averaged.

    For a person with :math:`n` enrolled vectors of mean :math:`\bar u`, PLDA scores a probe
    :math:`u` by this log-likelihood ratio, summed over its axes:

    .. math:: \log N\Big(u; \frac{n \psi \bar u}{n \psi + 1}, 1 + \frac{\psi}{n \psi + 1}\Big)
              - \log N(u; 0, 1 + \psi)

    Parameters
    ----------
    metric : {"cosine", "plda"}, default="cosine"
        ``"cosine"`` compares the probe with the mean of the person's unit-length vectors.
        ``"plda"`` gives the log-likelihood ratio of a two-covariance model (Ioffe 2006) with
        shrunk covariances; train it on many people with several captures each, by passing
        ``background=(X_world, y_world)`` to ``fit``.
    center : bool, default=False
        For cosine, subtract the mean of the enrolment and background vectors first.
    n_nuisance : int, default=0
        For cosine, directions of session variability to damp. It implies ``center``.
    use_sample_count : bool, default=True
        For PLDA, condition on all of a person's enrolled vectors, so that their model narrows with
        each one. False counts their mean as one vector, which suits correlated captures.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people.
    mean_, axes_, between_variances_ : ndarray
        For PLDA, ``(x - mean_) @ axes_`` has unit within-person variance and the between-person
        variances :math:`\psi`, for a unit-length vector ``x``.

    See Also
    --------
    ScoreNormalizer : Z, T, S and adaptive S normalisation of these scores.

    Examples
    --------
    >>> scorer = EmbeddingScorer().fit(np.eye(2), ["ann", "bob"])
    >>> scorer.transform([[3.0, 4.0]]).round(2).tolist()
    [[0.6, 0.8]]
    """

    use_sample_count = False  # the value of a pickle that does not store it

    def __init__(
        self,
        metric: str = "cosine",
        *,
        center: bool = False,
        n_nuisance: int = 0,
        use_sample_count: bool = True,
    ) -> None:
        self.metric = metric
        self.center = center
        self.n_nuisance = n_nuisance
        self.use_sample_count = use_sample_count

    @property
    def _batch_size(self) -> int:
        return 1024

    def _fit_shared(self, sets: FrameSets, people: np.ndarray) -> FrameSets:
        check_option(self.metric, "metric", ("cosine", "plda"))
        check_scalar(self.n_nuisance, "n_nuisance", Integral, min_val=0)
        self.compensation_ = None
        if self.metric == "plda":
            self._fit_plda(normalize_rows(sets.means()), people)
        elif self.center or self.n_nuisance:
            vectors = normalize_rows(sets.means())
            self.compensation_ = Compensation.from_vectors(vectors, people, self.n_nuisance)
        return self._summarise(sets)

    def _fit_plda(self, vectors: np.ndarray, people: np.ndarray) -> None:
        """Diagonalise the within-person and the between-person covariance simultaneously."""
        self.mean_ = vectors.mean(axis=0)
        floor = (1e-3 * vectors.var(axis=0).mean() + 1e-12) * np.eye(vectors.shape[1])
        groups = [rows for rows in group_rows(people) if people[rows[0]] >= 0]
        means = [vectors[rows].mean(axis=0) for rows in groups]
        between = (
            _estimate_covariance(np.vstack([*means, vectors[people < 0]]) - self.mean_) + floor
        )
        residuals = compute_residuals(vectors, people)
        # With one capture each, the within-person covariance is unobserved: assume between / 2.
        within = _estimate_covariance(residuals) + floor if len(residuals) else between / 2
        variances, self.axes_ = scipy.linalg.eigh(between, within)
        # The mean of n vectors also has 1 / n of the within-person variance (Ioffe 2006).
        counts = np.append([len(rows) for rows in groups], np.ones(np.count_nonzero(people < 0)))
        self.between_variances_ = np.maximum(variances - np.mean(1 / counts), 0)

    def _summarise(self, sets: FrameSets) -> FrameSets:
        has_one_frame_each = len(sets.frames) == len(sets)
        vectors = normalize_rows(
            sets.frames if has_one_frame_each else sets.means().astype(sets.dtype)
        )
        if self.metric == "plda":
            vectors = (vectors - self.mean_) @ self.axes_
        elif self.compensation_ is not None:
            vectors = normalize_rows(self.compensation_.apply(vectors))
        return FrameSets.from_rows(vectors)

    def _build_templates(
        self, summaries: FrameSets, people: np.ndarray, previous: list[Any]
    ) -> list[VectorTemplate]:
        return build_vector_templates(summaries.frames, people, previous)

    def _score(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        probes = self._expand_probes(summaries.frames)
        batches = make_batch_slices(len(people), _MAX_TEMPLATES_PER_BATCH)
        scores = [
            compute_inner_products(probes, self._compute_weights(people[batch]))
            for batch in batches
        ]
        return scores[0] if len(scores) == 1 else np.hstack(scores)

    def _score_pairs(
        self, summaries: FrameSets, people: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        probes = self._expand_probes(summaries.frames)
        weights = np.asarray(self._compute_weights(people))
        if len(probes) * len(weights) <= _MAX_SCORES_PER_PAIR * len(rows):
            return (probes @ weights.T)[rows, columns]
        batches = make_batch_slices(len(rows), _PAIRS_PER_BATCH)
        return np.concatenate(
            [np.vecdot(probes.take(rows[b], 0), weights.take(columns[b], 0)) for b in batches]
        )

    def _score_in_batches(
        self, summaries: FrameSets, people: np.ndarray, transpose: bool = False
    ) -> Iterator[np.ndarray]:
        factors = self._expand_probes(summaries.frames), np.asarray(self._compute_weights(people))
        left, right = factors[::-1] if transpose else factors
        for batch in make_batch_slices(len(left), MAX_BATCH_SCORES // len(right) + 1):
            yield left[batch] @ right.T

    def _expand_probes(self, vectors: np.ndarray) -> np.ndarray:
        """Return the features in which the score is linear: ``u``, or for PLDA ``[u^2, u, 1]``."""
        if self.metric == "cosine":
            return vectors
        return np.column_stack([vectors**2, vectors, np.ones(len(vectors))])

    def _compute_weights(self, people: np.ndarray) -> Any:
        """Compute each person's weights on the features of `_expand_probes`."""
        templates = self._get_templates(people)
        if self.metric == "cosine":
            return [template.direction for template in templates]
        counts = np.array([[t.count if self.use_sample_count else 1] for t in templates])
        sample_means = np.array([t.direction * (t.length / t.count) for t in templates])
        between = self.between_variances_
        posterior_variances = between / (counts * between + 1)
        means = counts * posterior_variances * sample_means
        same, different = 1 + posterior_variances, 1 + between
        offsets = 0.5 * (np.log(different / same) - means**2 / same).sum(axis=1)
        return np.column_stack([0.5 / different - 0.5 / same, means / same, offsets])


def _estimate_covariance(centred: np.ndarray) -> np.ndarray:
    from sklearn.covariance import oas  # slow to import

    if len(centred) == 1:
        return np.mean(centred**2) * np.eye(centred.shape[1])
    return oas(centred, assume_centered=True)[0]
