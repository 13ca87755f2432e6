"""One session-compensated vector for each capture's frames."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import (
    FrameSets,
    InputError,
    RaggedOutput,
    check_frames,
    check_people,
    make_batch_slices,
    parallel_map,
    sample_indices,
)
from . import _gmm
from ._projections import BilinearProjection, fit_speaker_emphasis
from ._vectors import Compensation

_UBM_FRAMES = 50_000
_EM_ITERATIONS = 10
_CAPTURES_PER_JOB = 32
_COVARIANCE_FRACTION = 0.375  # of the output's values
_SHIFT_FLOOR = 0.3  # a Gaussian with a smaller mean square of f_k holds too few frames to count
_COVARIANCE_RIDGE = 0.2  # in units of the training frames' variance


class SupervectorTransformer(RaggedOutput, BaseEstimator):
    r"""Turn each capture's frames into one vector, to be compared by cosine.

    Fit it on people who will not be enrolled, with several captures of each, and with degraded
    copies under the same names. The vector is made in three steps.

    1. **Statistics.** Several small universal background models (UBMs), the *views*, each
       assign the frames to Gaussians by a few features. Under Gaussian :math:`k`, the frames'
       summed deviation :math:`f_k` over all features is scaled to about unit root mean square.
       The matrix logarithm of the frames' covariance, which no fixed filter changes, is a
       second statistic.
    2. **Reduction.** Two-dimensional linear discriminant analysis (LDA) keeps the
       ``n_components`` values of the two matrices that differ most between people.
    3. **Compensation.** The directions in which a person's own captures differ most are damped
       (a soft nuisance attribute projection), and those in which people differ are stretched.

    Parameters
    ----------
    n_components : int, default=2048
        Length of the vector, at most.
    n_gaussians : int, default=16
        Gaussians in each view, at most one for every 40 training frames.
    n_views : int, default=8
        Number of UBMs. Noise that corrupts one view leaves the others usable.
    view_size : int, default=8
        Features that each view uses, drawn at random from ``view_features``.
    view_features : sequence of int, optional
        The columns that may assign frames; all by default. For speech, choose those that tell
        which sound is spoken: the low cepstra, their deltas and the voicing.
    n_nuisance : int, default=220
        Within-person directions to damp, at most. 0 turns it off.
    n_speaker : int, default=220
        Between-person directions to stretch, at most one for every three people. 0 turns it off.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.
    random_state : int or RandomState, default=0
        Seeds the draw of frames, views and starting means.

    Attributes
    ----------
    ubm_ : Mixture
        ``weights``, ``means`` and ``variances`` of all the views' Gaussians, over frames scaled
        by ``standardiser_``.
    n_components_ : int
        Length of the vector.

    See Also
    --------
    UBMGMMScorer : Fits a UBM on the enrolled people themselves, and scores them.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> people = np.repeat(np.arange(8), 3)
    >>> frames = [rng.normal(mean, size=(200, 6)) for mean in rng.normal(size=(8, 6))[people]]
    >>> SupervectorTransformer(32).fit(frames, people).transform(frames[:2]).shape
    (2, 32)
    """

    def __init__(
        self,
        n_components: int = 2048,
        *,
        n_gaussians: int = 16,
        n_views: int = 8,
        view_size: int = 8,
        view_features: Sequence[int] | None = None,
        n_nuisance: int = 220,
        n_speaker: int = 220,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_gaussians = n_gaussians
        self.n_views = n_views
        self.view_size = view_size
        self.view_features = view_features
        self.n_nuisance = n_nuisance
        self.n_speaker = n_speaker
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the UBMs, the reduction and the compensation; unusable captures are skipped.

        Parameters
        ----------
        X : FrameSets, or sequence of arrays of shape (n_frames, n_features)
            The frames of each capture.
        y : array-like of shape (n_captures,)
            The person in each capture.

        Returns
        -------
        self
            The fitted transformer.

        Raises
        ------
        InputError
            If fewer than two people have a usable capture.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> FrameSets:
        """Fit, and return the training captures' vectors without a second pass over the frames.

        Parameters
        ----------
        X : FrameSets, or sequence of arrays of shape (n_frames, n_features)
            The frames of each capture.
        y : array-like of shape (n_captures,)
            The person in each capture.

        Returns
        -------
        FrameSets of shape (n_captures, n_components)
            As from `transform`.
        """
        return self._fit(X, y)

    def transform(self, X: Any) -> FrameSets:
        """Return each capture's vector.

        Parameters
        ----------
        X : FrameSets, or sequence of arrays of shape (n_frames, n_features)
            The frames of each capture.

        Returns
        -------
        FrameSets of shape (n_captures, n_components)
            One float32 vector for each capture, centred on the training people and not scaled
            to unit length. An unusable capture has none, and keeps its reason.
        """
        check_is_fitted(self)
        sets = check_frames(self, X, reset=False)
        vectors = parallel_map(self._compute_vectors, _make_batches(sets), self.n_jobs)
        empty = np.empty((0, self.n_components_), dtype=np.float32)
        return _make_frame_sets(np.concatenate([empty, *vectors]), sets)

    def _fit(self, X: Any, y: Any) -> FrameSets:
        for name in ("n_components", "n_gaussians", "n_views", "view_size"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("n_nuisance", "n_speaker"):
            check_scalar(getattr(self, name), name, Integral, min_val=0)
        sets = check_frames(self, X, reset=True)
        names = check_people(y)
        check_consistent_length(sets.lengths, names)
        names, people = np.unique(names[sets.lengths > 0], return_inverse=True)
        if len(names) < 2:
            raise InputError(
                f"usable captures of at least two people are needed; got {len(names)} class"
            )
        self._fit_ubms(sets.frames)
        vectors = self._fit_reduction(sets, people)
        self.nuisance_ = Compensation.from_vectors(vectors, people, self.n_nuisance, len(vectors))
        vectors = self.nuisance_.apply(vectors)
        self.emphasis_ = fit_speaker_emphasis(vectors, people, self.n_speaker)
        self.n_components_ = vectors.shape[1]
        return _make_frame_sets(self.emphasis_.apply(vectors), sets)

    def _fit_ubms(self, frames: np.ndarray) -> None:
        candidates = self._check_view_features(frames.shape[1])
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        frames = frames[sample_indices(len(frames), _UBM_FRAMES)].astype(np.float32)
        standardiser = _gmm.Standardiser.from_frames(frames)
        self.standardiser_ = standardiser = _gmm.Standardiser(
            *np.float32([standardiser.centre, standardiser.scale])
        )
        size = int(np.clip(len(frames) // _gmm.FRAMES_PER_GAUSSIAN, 1, self.n_gaussians))
        views = [rng.permutation(candidates)[: self.view_size] for _ in range(self.n_views)]
        self.packed_ = np.stack(
            [
                _gmm.train_view(frames, standardiser, view, size, _EM_ITERATIONS, rng)
                for view in views
            ]
        )
        sums = _gmm.accumulate_statistics(frames, standardiser, self.packed_)
        self.ubm_ = _gmm.Mixture.from_statistics(sums.astype(np.float32), 1.0, 1.0)
        scaled = (frames - standardiser.centre) / standardiser.scale
        values, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        self.whitener_ = (axes / np.sqrt(np.maximum(values, 1e-2))) @ axes.T

    def _check_view_features(self, n_features: int) -> np.ndarray:
        columns = np.arange(n_features)
        if self.view_features is None:
            return columns
        features = np.asarray(self.view_features)
        if (
            features.ndim != 1
            or features.dtype.kind not in "iu"
            or not np.isin(features, columns).all()
        ):
            raise ValueError(
                f"view_features must list columns from 0 to {n_features - 1}; "
                f"got {self.view_features!r}"
            )
        return np.unique(features)

    def _fit_reduction(self, sets: FrameSets, people: np.ndarray) -> np.ndarray:
        d = sets.frames.shape[1]
        shifts = np.empty((len(people), *self.ubm_.means.shape), dtype=np.float32)
        covariances = np.empty((len(people), d, d), dtype=np.float32)
        results = parallel_map(
            self._compute_statistics, _make_batches(sets), self.n_jobs, type(self).__name__
        )
        for batch, statistics in zip(
            make_batch_slices(len(people), _CAPTURES_PER_JOB), results, strict=True
        ):
            shifts[batch], covariances[batch] = statistics
        size = min(int(_COVARIANCE_FRACTION * self.n_components), d * (d + 1) // 2)
        self.mean_lda_ = BilinearProjection.from_matrices(shifts, people, self.n_components - size)
        self.covariance_lda_ = BilinearProjection.from_matrices(
            covariances, people, size, symmetric=True
        )
        return self._reduce_statistics(shifts, covariances)

    def _compute_statistics(self, captures: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the scaled mean shifts, (n, K, d), and the log covariances, (n, d, d)."""
        captures = [frames.astype(np.float32, copy=False) for frames in captures]
        sums = _gmm.compute_centred_statistics(
            captures, self.standardiser_, self.packed_, self.ubm_
        )
        shifts = sums[..., :-1]
        shifts /= np.sqrt(np.square(shifts).mean(axis=-1, keepdims=True) + _SHIFT_FLOOR)
        whitener = self.whitener_ / self.standardiser_.scale[:, None]
        covariances = np.stack([_compute_covariance(frames @ whitener) for frames in captures])
        values, axes = np.linalg.eigh(covariances)
        logarithms = np.log(np.maximum(values, 0) + _COVARIANCE_RIDGE)
        return shifts, (axes * logarithms[:, None]) @ axes.mT

    def _reduce_statistics(self, shifts: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        return np.hstack([self.mean_lda_.apply(shifts), self.covariance_lda_.apply(covariances)])

    def _compute_vectors(self, captures: list[np.ndarray]) -> np.ndarray:
        vectors = self._reduce_statistics(*self._compute_statistics(captures))
        return self.emphasis_.apply(self.nuisance_.apply(vectors))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _make_batches(sets: FrameSets) -> list[list[np.ndarray]]:
    """Split the usable captures into batches."""
    usable = [frames for frames in sets if len(frames)]
    return [usable[batch] for batch in make_batch_slices(len(usable), _CAPTURES_PER_JOB)]


def _make_frame_sets(vectors: np.ndarray, sets: FrameSets) -> FrameSets:
    return FrameSets(vectors, np.append(0, np.cumsum(sets.lengths > 0)), sets.reasons)


def _compute_covariance(frames: np.ndarray) -> np.ndarray:
    centred = frames - frames.mean(axis=0)
    return centred.T @ centred / len(frames)
