"""Discriminant projections that are small enough to learn from a few hundred people."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..base import group_rows, make_batch_slices, sample_indices
from ._vectors import Compensation, normalize_rows

_MAX_RESIDUALS = 2000  # captures that measure the within-person covariance of rows and columns
_MAX_GAIN = 0.5  # with very many people, the strongest direction grows by this share
_HALF_GAIN_PEOPLE = 600  # with this many people, it grows by half as much


@dataclass(frozen=True)
class BilinearProjection:
    """Two-dimensional LDA of matrices: the chosen entries of ``left.T @ (X - centre) @ right``.

    It stores two small matrices where a projection of the flattened input would store
    millions of values, and so it overfits less.
    """

    centre: np.ndarray  # (n_rows, n_columns)
    left: np.ndarray  # (n_rows, n_rows)
    right: np.ndarray  # (n_columns, n_columns)
    weights: np.ndarray  # (n_rows, n_columns); zero for an entry that is dropped

    @classmethod
    def from_matrices(
        cls, matrices: np.ndarray, people: np.ndarray, size: int, symmetric: bool = False
    ) -> BilinearProjection:
        """Keep the ``size`` entries that vary most between people, at unit within-person variance.

        ``people`` numbers the people from 0. Of ``symmetric`` matrices only one triangle is kept.
        """
        means = compute_person_means(matrices, people)
        rows = sample_indices(len(matrices), _MAX_RESIDUALS)
        within = matrices[rows] - means[people[rows]]
        centre = means.mean(axis=0)
        between = means - centre
        right = _fit_discriminant_axes(between, within, shrinkage=1.0)
        between, within = between @ right, within @ right
        left = right if symmetric else _fit_discriminant_axes(between.mT, within.mT, shrinkage=3.0)
        between, within = (np.square(left.T @ batch).mean(axis=0) for batch in (between, within))
        # A person's mean also holds some within-person variance, which is taken off.
        between_variance = between - within * (len(means) / len(matrices))
        candidates = np.flatnonzero(np.tri(*centre.shape) if symmetric else np.ones(centre.shape))
        kept = candidates[np.argsort(-between_variance.flat[candidates], kind="stable")[:size]]
        weights = np.zeros_like(centre)
        weights.flat[kept] = np.sqrt(len(kept) / (within.flat[kept].sum() or 1))
        return cls(centre, left, right, weights)

    def apply(self, matrices: np.ndarray) -> np.ndarray:
        """Return a vector for each matrix."""
        kept = np.flatnonzero(self.weights)
        vectors = np.empty((len(matrices), len(kept)), dtype=matrices.dtype)
        for batch in make_batch_slices(len(matrices), 32):
            rotated = self.left.T @ (matrices[batch] - self.centre) @ self.right
            vectors[batch] = rotated.reshape(len(rotated), -1)[:, kept]
        vectors *= self.weights.flat[kept]
        return vectors


def fit_speaker_emphasis(vectors: np.ndarray, people: np.ndarray, rank: int) -> Compensation:
    """Stretch the ``rank`` directions in which people's means differ most, the strongest most.

    Unlike LDA it keeps the other directions, in which new people still differ. The fewer the
    people, the less their directions say about others, and the smaller the stretch.
    """
    means = compute_person_means(vectors, people)
    centre = means.mean(axis=0)
    means -= centre
    rank = min(rank, min(means.shape) // 3)  # weaker directions are mostly sampling error
    _, singular_values, axes = scipy.linalg.svd(means, full_matrices=False, check_finite=False)
    gain = _MAX_GAIN * len(means) / (len(means) + _HALF_GAIN_PEOPLE)
    gains = gain * (1 - np.square(singular_values[rank] / (singular_values[:rank] + 1e-20)))
    return Compensation(centre, normalize_rows(axes[:rank]), -gains)


def compute_person_means(values: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Average the rows of each person, in the people's sorted order."""
    return np.stack([values[rows].mean(axis=0) for rows in group_rows(people)])


def _fit_discriminant_axes(between: np.ndarray, within: np.ndarray, shrinkage: float) -> np.ndarray:
    """Solve LDA along the last axis, with ``shrinkage`` times the mean variance as a ridge."""
    size = between.shape[-1]
    between, within = (batch.reshape(-1, size) for batch in (between, within))
    scatter = (within.T @ within).astype(np.float64)
    scatter = scatter / (np.trace(scatter) / size or 1) + shrinkage * np.eye(size)
    _, axes = scipy.linalg.eigh((between.T @ between).astype(np.float64), scatter)
    return axes.astype(between.dtype)
