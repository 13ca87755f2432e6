"""Eigenfaces: the face features of the 2003 paper."""

import numbers
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import (
    FrameSets,
    FrontEnd,
    InputError,
    UnusableCaptureError,
    check_captures,
    make_batch_slices,
)
from ._pixels import check_size, load_crops

_MAX_FRAMES = 2000
_MAX_EXACT_SIZE = 1000  # frames or pixels
_FRAMES_PER_BATCH = 256
_INITIAL_FRAME_COUNT = 300
_OVERSAMPLING = 8
_MAX_STEPS = 12
_TOLERANCE = 3e-2  # of each axis's residual; the axes returned are one step better


class EigenfaceTransformer(FrontEnd):
    """Describe each face image by its principal components.

    Each frame is resized to ``size`` and becomes ``x = U.T @ (f - mean)``, where the columns of
    ``U`` are the leading eigenvectors of the training frames' covariance ([1], eq. 7-9).
    Captures are close crops, as stills or frames of any size; put a :class:`FaceCropper`
    before this stage for ordinary photos. The rows of a 2-D array are taken as they are, as
    the vectors ``f``. A capture gives at most 2,000 frames, evenly spread. The fit uses no
    random numbers.

    Parameters
    ----------
    n_components : int, default=40
        Number of eigenfaces; fewer when there are not more frames than that.
    size : (int, int), default=(56, 64)
        Rows and columns that every frame is resized to.
    n_jobs : int, optional
        Threads that read the captures.

    Attributes
    ----------
    mean_ : ndarray of shape (n_pixels,)
        The mean face.
    components_ : ndarray of shape (n_components, n_pixels)
        The eigenfaces, strongest first.
    explained_variance_ : ndarray of shape (n_components,)
        The training frames' variance along each.

    References
    ----------
    [1] Sanderson and Paliwal, "Structurally noise resistant classifier for multi-modal
    person verification", Pattern Recognition Letters 24, 2003.

    Examples
    --------
    >>> videos = list(np.random.default_rng(0).random((4, 5, 30, 20)))
    >>> EigenfaceTransformer(n_components=3).fit_transform(videos)[0].shape
    (5, 3)
    """

    def __init__(
        self, n_components: int = 40, size: tuple[int, int] = (56, 64), n_jobs: int | None = None
    ) -> None:
        self.n_components = n_components
        self.size = size
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean face and the eigenfaces from all frames of all usable captures.

        Parameters
        ----------
        X : sequence of captures
            Close crops, or a 2-D array whose rows are images.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._fit_components(self._load_vectors(X, reset=True))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> FrameSets:
        """Fit and transform, reading each capture once.

        Parameters
        ----------
        X : sequence of captures
            Close crops, or a 2-D array whose rows are images.
        y : None
            Ignored.

        Returns
        -------
        FrameSets
            For each capture, frames of shape (n_frames, n_components); none if it is blank.
        """
        vectors = self._load_vectors(X, reset=True)
        self._fit_components(vectors)
        return self._project_vectors(vectors)

    def transform(self, X: Any) -> FrameSets:
        """Project each frame onto the eigenfaces.

        Parameters
        ----------
        X : sequence of captures
            Close crops, or a 2-D array whose rows are images.

        Returns
        -------
        FrameSets
            For each capture, frames of shape (n_frames, n_components); none if it is blank.
        """
        check_is_fitted(self)
        return self._project_vectors(self._load_vectors(X, reset=False))

    def inverse_transform(self, X: Any) -> FrameSets:
        """Reconstruct each frame from its components, as ``U @ x + mean``.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_components)
            The output of `transform`.

        Returns
        -------
        FrameSets
            Images of shape ``size``, or pixel vectors if ``fit`` was given a 2-D array.
        """
        check_is_fitted(self)
        sets = X if isinstance(X, FrameSets) else FrameSets.from_list(list(map(np.atleast_2d, X)))
        if (n_features := sets.frames.shape[1]) != len(self.components_):
            raise InputError(f"expected {len(self.components_)} components; got {n_features}")
        pixels = sets.frames @ self.components_ + self.mean_
        fitted_on_rows = hasattr(self, "n_features_in_")
        return sets.with_frames(pixels if fitted_on_rows else pixels.reshape(-1, *self.size))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each value in a frame.

        Parameters
        ----------
        input_features : array-like of str, optional
            Ignored.

        Returns
        -------
        ndarray of str objects, shape (n_components,)
            ``eigenface0``, ``eigenface1`` and so on.
        """
        check_is_fitted(self)
        names = [f"eigenface{index}" for index in range(len(self.components_))]
        return np.array(names, dtype=object)

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        check_scalar(self.n_components, "n_components", numbers.Integral, min_val=1)
        return partial(load_crops, size=check_size(self.size), max_frames=_MAX_FRAMES)

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, *self.size), dtype=np.float32)

    def _load_vectors(self, X: Any, reset: bool) -> FrameSets:
        extract = self._extractor()
        captures = check_captures(self, X, reset=reset)
        if isinstance(captures, np.ndarray) and captures.ndim == 2:
            floats = captures.astype(np.result_type(captures, np.float32), copy=False)
            return FrameSets.from_rows(floats)
        crops = self._extract_all(captures, extract)
        return crops.with_frames(crops.frames.reshape(-1, np.prod(self.size)))

    def _fit_components(self, vectors: FrameSets) -> None:
        frames = vectors.frames
        if not len(frames):
            raise UnusableCaptureError(vectors.reasons[0], 0)
        axis_count = max(1, min(self.n_components, len(frames) - 1, frames.shape[1]))
        sums = [
            frames[batch].sum(axis=0) for batch in make_batch_slices(len(frames), _FRAMES_PER_BATCH)
        ]
        self.mean_ = (np.sum(sums, axis=0, dtype=np.float64) / len(frames)).astype(frames.dtype)
        if min(frames.shape) <= max(_MAX_EXACT_SIZE, _MAX_STEPS * (axis_count + _OVERSAMPLING)):
            scatter, axes = _compute_exact_axes(frames - self.mean_, axis_count)
        else:
            scatter, axes = _compute_krylov_axes(frames, self.mean_, axis_count)
        signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axis_count)])
        self.components_ = np.ascontiguousarray((axes * signs).T, dtype=frames.dtype)
        self.explained_variance_ = scatter.clip(min=0) / max(len(frames) - 1, 1)

    def _project_vectors(self, vectors: FrameSets) -> FrameSets:
        frames = vectors.frames
        if frames.shape[1] != len(self.mean_):
            raise InputError(f"fitted on {len(self.mean_)} pixels a frame; got {frames.shape[1]}")
        features = np.empty((len(frames), len(self.components_)), dtype=frames.dtype)
        for batch in make_batch_slices(len(frames), _FRAMES_PER_BATCH):
            features[batch] = (frames[batch] - self.mean_) @ self.components_.T
        return vectors.with_frames(features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        return tags


def _compute_top_eigenpairs(matrix: np.ndarray, axis_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues of a symmetric matrix, descending, and their vectors."""
    index_range = (len(matrix) - axis_count, len(matrix) - 1)
    values, vectors = linalg.eigh(matrix.astype(np.float64), subset_by_index=index_range)
    return values[::-1], vectors[:, ::-1].astype(matrix.dtype)


def _compute_exact_axes(centred: np.ndarray, axis_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Solve eq. 8 through the smaller of the two Gram matrices."""
    if centred.shape[1] <= len(centred):
        return _compute_top_eigenpairs(centred.T @ centred, axis_count)
    scatter, eigenvectors = _compute_top_eigenpairs(centred @ centred.T, axis_count)
    return scatter, linalg.qr(centred.T @ eigenvectors, mode="economic")[0]


def _compute_krylov_axes(
    frames: np.ndarray, mean: np.ndarray, axis_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Solve eq. 8 by block Lanczos, starting from the exact axes of a sample of the frames.

    Each step is one pass over the frames. Unlike the power method it keeps all earlier
    directions, so it needs about a third of the passes.
    """
    block_size = axis_count + _OVERSAMPLING
    sample = np.linspace(0, len(frames) - 1, max(_INITIAL_FRAME_COUNT, block_size), dtype=int)
    basis = _compute_exact_axes(frames[sample] - mean, block_size)[1]
    products = basis[:, :0]  # the scatter matrix times the basis
    for _ in range(_MAX_STEPS):
        last_block = np.ascontiguousarray(basis[:, -block_size:].T)
        product, totals = np.zeros_like(last_block), np.zeros(block_size)
        offsets = (last_block @ mean)[:, None]
        for batch in make_batch_slices(
            len(frames), _FRAMES_PER_BATCH
        ):  # centring is applied to the small factors
            coordinates = (frames[batch] @ last_block.T).T - offsets
            product += coordinates @ frames[batch]
            totals += coordinates.sum(axis=1)
        product -= np.outer(totals, mean)
        products = np.hstack([products, product.T])
        scatter, eigenvectors = _compute_top_eigenpairs(basis.T @ products, axis_count)
        axes, refined_axes = basis @ eigenvectors, products @ eigenvectors
        residuals = linalg.norm(refined_axes - axes * scatter, axis=0)
        if (residuals <= _TOLERANCE * scatter + 1e-6 * scatter[0]).all():
            break
        extended_basis = linalg.qr(np.hstack([basis, product.T]), mode="economic")[0]
        basis = np.hstack([basis, extended_basis[:, -block_size:]])
    return scatter, linalg.qr(refined_axes, mode="economic")[0]
