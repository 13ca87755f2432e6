"""Session compensation and cosine scoring of fixed-length vectors."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

from ..base import group_rows, make_batch_slices, sample_indices

_MAX_RESIDUALS = 2000  # the Gram matrix of this many vectors is decomposed
_MAX_STACKED_VALUES = 2**20


@dataclass(frozen=True)
class Compensation:
    """Centres vectors and damps the directions in which a person's own captures differ most."""

    centre: np.ndarray
    directions: np.ndarray  # (rank, n_features), orthonormal
    damping: np.ndarray  # (rank,), from 0 (kept) to 1 (removed)

    @classmethod
    def from_vectors(
        cls, vectors: np.ndarray, people: np.ndarray, rank: int, max_residuals: int = _MAX_RESIDUALS
    ) -> Compensation:
        """Find the ``rank`` strongest within-person directions; ``people`` is -1 if unknown.

        Each is shrunk to the variance of the next one: a soft nuisance attribute projection.
        """
        centre = vectors.mean(axis=0, dtype=np.float64).astype(vectors.dtype)
        residuals = compute_residuals(vectors, people)
        residuals = residuals[sample_indices(len(residuals), max_residuals)]
        # Half of what the residuals span, so that the next direction is still well measured.
        rank = min(rank, min(len(residuals) // 2, vectors.shape[1]) // 2)
        if rank == 0 or not residuals.any():
            return cls(centre, vectors[:0].copy(), np.zeros(0, vectors.dtype))
        dual = len(residuals) < vectors.shape[1]
        gram = residuals @ residuals.T if dual else residuals.T @ residuals
        top = [len(gram) - rank - 1, len(gram) - 1]
        values, axes = scipy.linalg.eigh(gram, subset_by_index=top, check_finite=False)
        values = np.maximum(values, 1e-4 * values[-1])
        directions = normalize_rows(axes[:, 1:].T @ residuals if dual else axes[:, 1:].T)
        return cls(centre, directions, 1 - np.sqrt(values[0] / values[1:]))

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """Centre and compensate the rows."""
        centred = vectors - self.centre
        centred -= ((centred @ self.directions.T) * self.damping) @ self.directions
        return centred


def compute_residuals(vectors: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Return n - 1 independent contrasts among each person's n vectors, with their covariance."""
    groups = [rows for rows in group_rows(people) if len(rows) > 1 and people[rows[0]] >= 0]
    groups = [rows[sample_indices(len(rows), _MAX_RESIDUALS)] for rows in groups]
    return np.concatenate(
        [
            vectors[:0],
            *(scipy.linalg.helmert(len(g)).astype(vectors.dtype) @ vectors[g] for g in groups),
        ]
    )


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1; a row of zeros stays."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, 1e-20)


@dataclass(frozen=True)
class VectorTemplate:
    """The sum of a person's vectors, held as a unit direction, a length and a count."""

    direction: np.ndarray
    length: float
    count: int


def build_vector_templates(
    vectors: np.ndarray, people: np.ndarray, previous: list[VectorTemplate | None]
) -> list[VectorTemplate]:
    """Add each vector to its person's template; ``people`` indexes ``previous``."""
    counts = np.bincount(people)
    indicator = sparse.csr_array(
        (np.ones(len(people), vectors.dtype), (people, np.arange(len(people))))
    )
    totals = indicator @ vectors
    for index, template in enumerate(previous):
        if template is not None:
            totals[index] += template.direction * template.length
            counts[index] += template.count
    # Each template owns its array, so that forgetting a person frees their vector.
    directions = [direction.copy() for direction in normalize_rows(totals)]
    lengths = np.linalg.norm(totals, axis=1).tolist()
    return list(map(VectorTemplate, directions, lengths, counts.tolist(), strict=True))


def compute_inner_products(vectors: np.ndarray, directions: list[np.ndarray]) -> np.ndarray:
    """Compute the inner product of each row with each direction, stacking them in batches."""
    if len(vectors) == 1:  # stacking would cost more than the products
        return np.array([[vectors[0] @ direction for direction in directions]])
    batches = make_batch_slices(len(directions), max(_MAX_STACKED_VALUES // vectors.shape[1], 128))
    products = [vectors @ np.array(directions[batch]).T for batch in batches]
    return products[0] if len(products) == 1 else np.hstack(products)
