"""People as adaptations of one universal background model."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state, check_scalar

from ..base import FrameSets, check_option, make_batch_slices, parallel_map
from . import _gmm
from ._base import BaseScorer
from ._vectors import (
    Compensation,
    VectorTemplate,
    build_vector_templates,
    compute_inner_products,
    normalize_rows,
)


@dataclass(frozen=True)
class AdaptedModel:
    """A person's summed statistics, and the direction that scores a probe's."""

    statistics: np.ndarray
    direction: np.ndarray


class UBMGMMScorer(BaseScorer):
    r"""Score frames by how they shift the means of a universal background model (UBM).

    Under Gaussian :math:`k` of the UBM, a capture has a count :math:`n_k` and a sum
    :math:`f_k` of its frames' deviations, in units of that Gaussian's spread. MAP adaptation
    moves the mean by :math:`m_k = f_k / (n_k + r)` (Reynolds, Quatieri and Dunn 2000). A probe
    costs one pass over the UBM and an inner product per person.

    Parameters
    ----------
    n_components : int, default=256
        Gaussians in the UBM, at most one for every 40 training frames.
    n_views : int, default=1
        With more than one, that many mixtures of ``n_components`` each assign frames by their
        own window of neighbouring features, and their statistics, over all features, are joined.
        Noise that corrupts one view leaves the others usable.
    relevance : float, default=4.0
        The relevance factor :math:`r`: frames that it takes to move a mean half way.
    scoring : {"cosine", "linear"}, default="cosine"
        ``"cosine"`` compares the probe's supervector :math:`[\sqrt{w_k} m_k]` with the mean of
        the person's. ``"linear"`` gives :math:`\sum_k m_k \cdot f_k / \sum_k n_k`, the
        first-order term of the log-likelihood ratio (Glembek et al. 2009).
    n_nuisance : int, default=40
        Directions of session variability to damp, learnt from how each person's captures
        differ (a soft nuisance attribute projection). 0 turns it off.
    max_iter : int, default=10
        EM iterations.
    max_frames : int, default=50000
        Frames drawn to train the UBM.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    random_state : int or RandomState, default=0
        Seeds the draw of frames and starting means.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people.
    ubm_ : Mixture
        ``weights``, ``means`` and ``variances``, over frames scaled by ``standardiser_``.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> frames = [rng.normal(shift, size=(200, 3)) for shift in np.eye(3)]
    >>> scorer = UBMGMMScorer(n_components=2).fit(frames, ["ann", "bob", "cy"])
    >>> scorer.predict([rng.normal([0, 1, 0], size=(100, 3))]).tolist()
    ['bob']
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        n_views: int = 1,
        relevance: float = 4.0,
        scoring: str = "cosine",
        n_nuisance: int = 40,
        max_iter: int = 10,
        max_frames: int = 50_000,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_views = n_views
        self.relevance = relevance
        self.scoring = scoring
        self.n_nuisance = n_nuisance
        self.max_iter = max_iter
        self.max_frames = max_frames
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_shared(self, sets: FrameSets, people: np.ndarray) -> FrameSets:
        for name in ("n_components", "n_views", "max_iter", "max_frames"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.n_nuisance, "n_nuisance", Integral, min_val=0)
        check_scalar(self.relevance, "relevance", Real, min_val=0, include_boundaries="neither")
        check_option(self.scoring, "scoring", ("cosine", "linear"))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        frames = sets.frames
        if len(frames) > self.max_frames:
            frames = frames[np.sort(rng.choice(len(frames), self.max_frames, replace=False))]
        self.standardiser_ = _gmm.Standardiser.from_frames(frames)
        size = int(np.clip(len(frames) // _gmm.FRAMES_PER_GAUSSIAN, 1, self.n_components))
        if self.n_views == 1:
            sums = _gmm.train_mixture(
                frames, self.standardiser_, size, self.max_iter, rng, n_jobs=self.n_jobs
            )
            self.ubm_ = _gmm.Mixture.from_statistics(sums, 1.0, 1.0)
            self.packed_ = self.ubm_.pack_parameters().astype(frames.dtype)
        else:
            self.packed_ = self._train_views(frames, size, rng)
            sums = _gmm.accumulate_statistics(frames, self.standardiser_, self.packed_)
            self.ubm_ = _gmm.Mixture.from_statistics(sums, 1.0, 1.0)
        self.n_iter_ = self.max_iter
        jobs = [sets[batch] for batch in make_batch_slices(len(sets), 32)]
        statistics = np.concatenate(list(parallel_map(self._compute_statistics, jobs, self.n_jobs)))
        vectors = self._compute_supervectors(statistics)
        self.compensation_ = Compensation.from_vectors(vectors, people, self.n_nuisance)
        return self._make_summaries(statistics)

    def _train_views(self, frames: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        """Train packed mixtures, (n_views, K, 2d + 1), each on one window of the features."""
        d = frames.shape[1]
        window = np.arange(-(-2 * d // self.n_views))
        views = [(view * d // self.n_views + window) % d for view in range(self.n_views)]
        train = partial(_gmm.train_view, frames, self.standardiser_)
        return np.stack([train(view, size, self.max_iter, rng, self.n_jobs) for view in views])

    def _compute_statistics(self, sets: FrameSets) -> np.ndarray:
        return _gmm.compute_centred_statistics(sets, self.standardiser_, self.packed_, self.ubm_)

    def _compute_supervectors(self, statistics: np.ndarray) -> np.ndarray:
        weights = np.sqrt(self.ubm_.weights).astype(statistics.dtype)[:, None]
        shifts = statistics[..., :-1] * (weights / (statistics[..., -1:] + self.relevance))
        return shifts.reshape(len(statistics), -1)

    def _make_summaries(self, statistics: np.ndarray) -> FrameSets:
        if self.scoring == "linear":
            return FrameSets.from_rows(statistics)
        vectors = self.compensation_.apply(self._compute_supervectors(statistics))
        return FrameSets.from_rows(normalize_rows(vectors))

    def _summarise(self, sets: FrameSets) -> FrameSets:
        return self._make_summaries(self._compute_statistics(sets))

    def _template(self, summaries: FrameSets, previous: Any) -> VectorTemplate | AdaptedModel:
        if self.scoring == "cosine":
            return build_vector_templates(
                summaries.frames, np.zeros(len(summaries), int), [previous]
            )[0]
        statistics = summaries.frames.sum(axis=0) + (previous.statistics if previous else 0)
        vector = self._compute_supervectors(statistics[None])
        if self.n_nuisance:
            vector = self.compensation_.apply(vector)
        shifts = vector.reshape(len(statistics), -1) / np.sqrt(self.ubm_.weights)[:, None]
        return AdaptedModel(statistics, shifts.ravel().astype(statistics.dtype))

    def _score(self, summaries: FrameSets, people: np.ndarray) -> np.ndarray:
        probes = summaries.frames
        if self.scoring == "linear":
            probes = probes[..., :-1].reshape(len(probes), -1) / probes[..., -1].sum(1)[:, None]
        return compute_inner_products(
            probes, [self.templates_[person].direction for person in people]
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # a single frame says little about mean shifts
        return tags
