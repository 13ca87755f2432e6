"""From local descriptors to one session-compensated vector per capture."""

from importlib.resources import files
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..base import (
    FrameSets,
    InputError,
    RaggedOutput,
    check_frames,
    check_option,
    check_people,
    sample_indices,
)
from ._descriptor import REGION_SIZE

# Ridges that are added to the within-person covariance, as multiples of its mean eigenvalue.
_REGION_RIDGE = 3.0
_JOINT_RIDGE = 0.7
_N_CAMERA_DIRECTIONS = 16
# A vector is damped if more of it lies along them than in this fraction of the training vectors.
_UNDAMPED_FRACTION = 0.9


class RegionWhitener(RaggedOutput, BaseEstimator):
    """Project each region of a descriptor, then attenuate the within-person variation.

    Both steps are a regularised within-class covariance normalisation (WCCN):

    1. Each region is centred, whitened by its within-person covariance, reduced to its leading
       principal components and scaled to unit length, so that no region outweighs another.
    2. The regions are joined and centred, and a capture's frames are averaged. The strongest
       within-person directions of the joined vectors are damped. They span regions, as pose,
       light and expression do.

    Compare the results by cosine. Fit on people who are not clients, with several captures each,
    from different days if you can. Where they are few, add copies from :class:`FaceDegrader`.

    Parameters
    ----------
    n_components : int, default=24
        Values kept of each region; at most ``region_size``.
    n_nuisance : int, default=256
        Within-person directions to damp; at most half of those that the captures span.
    region_size : int, default=256
        Consecutive features that make a region, as :class:`FaceHOGTransformer` gives them. A
        shorter last region is padded with zeros.
    damp_cameras : bool, default=True
        Whether to damp the 16 directions in which a poor camera moves every face, as blur, grain
        and compression do. Otherwise strangers on such a camera resemble anyone who enrolled with
        it. A vector is left alone unless it lies unusually far along them. They come from simulated
        cameras and :class:`FaceHOGTransformer`, so descriptors of another length are not damped.

    Attributes
    ----------
    region_means_ : ndarray of shape (n_regions, region_size)
        The mean of each region.
    projections_ : ndarray of shape (n_regions, region_size, n_components)
        The projection of each region.
    mean_ : ndarray of shape (n_regions * n_components,)
        The mean of the joined vectors.
    nuisance_ : ndarray of shape (n_nuisance, n_regions * n_components)
        The damped directions, scaled so that ``x`` becomes ``x - x @ nuisance_.T @ nuisance_``.
    camera_directions_ : ndarray of shape (16, n_regions * n_components) or None
        Orthonormal directions in which cameras move the vectors.
    camera_share_ : float
        The share of a vector's squared length along them, above which that part is damped.

    Examples
    --------
    >>> descriptors = np.random.default_rng(0).random((12, 512))
    >>> RegionWhitener(8).fit_transform(descriptors, list("aaabbbcccddd")).shape
    (12, 16)
    """

    # The values of a whitener that was stored without them.
    damp_cameras = True
    camera_directions_: np.ndarray | None = None

    def __init__(
        self,
        n_components: int = 24,
        *,
        n_nuisance: int = 256,
        region_size: int = REGION_SIZE,
        damp_cameras: bool = True,
    ) -> None:
        self.n_components = n_components
        self.n_nuisance = n_nuisance
        self.region_size = region_size
        self.damp_cameras = damp_cameras

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the projections and the nuisance directions from all frames of all captures.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The descriptors. Unusable captures are skipped.
        y : array-like of shape (n_captures,)
            The person in each capture.

        Returns
        -------
        self
            The fitted transformer.

        Raises
        ------
        InputError
            If no capture is usable.
        """
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.n_nuisance, "n_nuisance", Integral, min_val=0)
        check_scalar(self.region_size, "region_size", Integral, min_val=1)
        check_option(self.damp_cameras, "damp_cameras", (True, False))
        sets, y = check_frames(self, X, reset=True), check_people(y)
        check_consistent_length(sets.lengths, y)
        if not len(sets.frames):
            raise InputError(f"no capture is usable; the first: {sets.reasons[0]}")
        person_indices = np.unique(np.repeat(y, sets.lengths), return_inverse=True)[1]

        regions = _split_regions(sets.frames, min(self.region_size, sets.frames.shape[1]))
        self.region_means_ = regions.mean(axis=1, dtype=np.float64).astype(np.float32)
        self.projections_ = np.array(
            [
                _fit_projection(region - mean, person_indices, self.n_components)
                for region, mean in zip(regions, self.region_means_, strict=True)
            ],
            dtype=np.float32,
        )
        joined = self._project_regions(sets.frames)
        self.mean_ = joined.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.nuisance_ = _fit_nuisance(joined, person_indices, self.n_nuisance).astype(np.float32)
        self.camera_directions_ = self._fit_camera_directions(sets.frames)
        if self.camera_directions_ is not None:
            vectors = self._damp_nuisance(joined - self.mean_)
            energy_ratios = _compute_energy_ratios(vectors @ self.camera_directions_.T, vectors)
            self.camera_share_ = float(np.quantile(energy_ratios, _UNDAMPED_FRACTION))
        return self

    def transform(self, X: Any) -> FrameSets:
        """Return one centred, session-compensated vector for each capture.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The descriptors.

        Returns
        -------
        FrameSets
            One float32 frame of ``n_regions * n_components`` values for each usable capture.
        """
        check_is_fitted(self)
        sets = check_frames(self, X, reset=False)
        usable = sets.lengths > 0
        vectors = np.empty((0, len(self.mean_)), dtype=np.float32)
        if usable.any():
            vectors = (sets.means(self._project_regions(sets.frames))[usable] - self.mean_).astype(
                np.float32
            )
            vectors = self._damp_camera(self._damp_nuisance(vectors))
        return FrameSets(vectors, np.append(0, np.cumsum(usable)), sets.reasons)

    def _project_regions(self, frames: np.ndarray) -> np.ndarray:
        """Return each frame's projected regions, of unit length each, concatenated."""
        regions = _split_regions(frames, self.region_means_.shape[1])
        projected = regions @ self.projections_ - self.region_means_[:, None] @ self.projections_
        projected /= np.linalg.norm(projected, axis=2, keepdims=True) + 1e-3
        return projected.swapaxes(0, 1).reshape(len(frames), -1)

    def _damp_nuisance(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - vectors @ self.nuisance_.T @ self.nuisance_

    def _damp_camera(self, vectors: np.ndarray) -> np.ndarray:
        """Shrink each vector's part along the camera directions, the more the larger it is."""
        if self.camera_directions_ is None:
            return vectors
        coordinates = vectors @ self.camera_directions_.T
        ratios = np.maximum(
            _compute_energy_ratios(coordinates, vectors) / (self.camera_share_ + 1e-12), 1
        )
        return vectors - (coordinates * (1 - ratios**-2)[:, None]) @ self.camera_directions_

    def _fit_camera_directions(self, frames: np.ndarray) -> np.ndarray | None:
        """Return orthonormal rows that span how cameras move the vectors of these frames.

        ``scripts/train_camera_shifts.py`` measures how they move the descriptors.
        """
        if not self.damp_cameras:
            return None
        with (files(__package__) / "cameras.npy").open("rb") as file:
            shifts = np.load(file)
        if frames.shape[1] != shifts.shape[1]:
            return None
        faces = frames[sample_indices(len(frames), 100)]
        displacements = [
            np.mean(self._project_regions(faces + s) - self._project_regions(faces - s), axis=0)
            for s in shifts
        ]
        axes = np.linalg.svd(self._damp_nuisance(np.array(displacements)), full_matrices=False)[2]
        return axes[:_N_CAMERA_DIRECTIONS].astype(np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _compute_energy_ratios(coordinates: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return the squared length of each row of ``coordinates`` over that of its vector."""
    return np.vecdot(coordinates, coordinates) / (np.vecdot(vectors, vectors) + 1e-12)


def _split_regions(frames: np.ndarray, size: int) -> np.ndarray:
    """Return the frames as (n_regions, n_frames, size)."""
    if missing := -frames.shape[1] % size:
        frames = np.pad(frames, [(0, 0), (0, missing)])
    return frames.reshape(len(frames), -1, size).swapaxes(0, 1)


def _decompose_within_scatter(
    vectors: np.ndarray, person_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the within-person scatter's ascending eigenvalues over their mean, and its axes."""
    weights = (1 / np.bincount(person_indices)[person_indices]).astype(vectors.dtype)
    means = csr_array((weights, (person_indices, np.arange(len(person_indices))))) @ vectors
    residuals = vectors - means[person_indices]
    values, axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
    return values.clip(min=0) / max(values.mean(), 1e-20), axes


def _fit_projection(
    centred: np.ndarray, person_indices: np.ndarray, n_components: int
) -> np.ndarray:
    """Return the within-person whitening, followed by the leading principal components."""
    values, axes = _decompose_within_scatter(centred, person_indices)
    whitening = axes * np.sqrt(_REGION_RIDGE / (values + _REGION_RIDGE))
    components = np.linalg.eigh(whitening.T @ (centred.T @ centred) @ whitening)[1]
    return whitening @ components[:, ::-1][:, :n_components]


def _fit_nuisance(vectors: np.ndarray, person_indices: np.ndarray, rank: int) -> np.ndarray:
    """Return the ``rank`` strongest within-person directions, scaled by the root of their damping.

    Each is shrunk to the regularised deviation of the first direction that is not damped.
    """
    values, axes = _decompose_within_scatter(vectors, person_indices)
    rank = min(rank, int((values > 1e-3).sum()) // 2)
    values, axes = values[::-1] + _JOINT_RIDGE, axes[:, ::-1]
    return (axes[:, :rank] * np.sqrt(1 - np.sqrt(values[rank] / values[:rank]))).T
