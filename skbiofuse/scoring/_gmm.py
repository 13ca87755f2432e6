"""Diagonal Gaussian mixtures as array functions, in log space.

The log density of a diagonal Gaussian is linear in ``[x^2, x, 1]``. With frames expanded that
way and parameters packed to match, one matrix product gives the log densities of every
Gaussian of every model, and a second gives the sufficient statistics. Frames are centred and
scaled first (``Standardiser``), so float32 loses nothing to cancellation.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from ..base import make_batch_slices, parallel_map, sample_indices

FRAMES_PER_GAUSSIAN = 40  # with fewer training frames, a background model gets fewer Gaussians

_BATCH_VALUES = 2**17  # log densities per batch, which fit in the CPU cache
_MAX_SMALL_PRODUCT = 10**6  # multiplications up to which OpenBLAS has a kernel that copies nothing
_FRAMES_PER_JOB = 2**14
_LOG_2PI = float(np.log(2 * np.pi))
_PADDING_LOG_WEIGHT = (
    -1e30
)  # log weight of a Gaussian that only pads a model to the size of the others
_MIN_LOG_POSTERIOR = -60.0  # log posteriors are clipped here: subnormal numbers slow BLAS down


@dataclass(frozen=True)
class Standardiser:
    """The shift and scale that bring frames to zero mean and unit variance."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def from_frames(cls, frames: np.ndarray) -> Standardiser:
        """Estimate the shift and the scale; a constant feature keeps its scale."""
        sample = frames[sample_indices(len(frames), 4000)].astype(np.float64)
        centre = sample.mean(axis=0).astype(frames.dtype).astype(np.float64)  # exact in either
        return cls(centre, np.where(np.ptp(sample, axis=0), sample.std(axis=0), 1.0))

    def expand(self, frames: np.ndarray) -> np.ndarray:
        """Return ``[x^2, x, 1]`` of the standardised frames, a frame per column, in their type."""
        d = frames.shape[1]
        expanded = np.empty((2 * d + 1, len(frames)), dtype=frames.dtype)
        linear = expanded[d:-1]
        linear[...] = frames.T
        linear -= self.centre.astype(frames.dtype)[:, None]
        linear *= (1 / self.scale).astype(frames.dtype)[:, None]
        np.square(linear, out=expanded[:d])
        expanded[-1] = 1
        return expanded

    @property
    def log_jacobian(self) -> float:
        """The term that converts a log density of standardised frames to the original units."""
        return -float(np.log(self.scale).sum())


@dataclass(frozen=True)
class Mixture:
    """A diagonal Gaussian mixture: weights (K,), means (K, d) and variances (K, d)."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def from_statistics(
        cls, statistics: np.ndarray, prior_variance: np.ndarray | float, prior_frames: float
    ) -> Mixture:
        """Run the M step. Each variance counts ``prior_frames`` frames of ``prior_variance``."""
        d = statistics.shape[1] // 2
        counts = statistics[:, -1:] + 1e-10
        sums = statistics[:, d:-1]
        means = sums / counts
        scatter = np.maximum(statistics[:, :d] - sums * means, 0)
        variances = (scatter + prior_frames * prior_variance) / (counts + prior_frames)
        return cls(counts[:, 0] / counts.sum(), means, np.maximum(variances, 1e-3))

    def pack_parameters(self) -> np.ndarray:
        """Return the (K, 2d + 1) matrix that takes expanded frames to weighted log densities."""
        precisions = 1 / self.variances
        linear = self.means * precisions
        constant = np.log(self.weights) - 0.5 * (
            (linear * self.means + np.log(self.variances)).sum(axis=1) + linear.shape[1] * _LOG_2PI
        )
        return np.concatenate([-0.5 * precisions, linear, constant[:, None]], axis=1)


def stack_models(models: list[np.ndarray]) -> np.ndarray:
    """Stack packed models of any sizes as (K, n_models, 2d + 1)."""
    stacked = np.zeros((max(map(len, models)), len(models), models[0].shape[1]))
    stacked[..., -1] = _PADDING_LOG_WEIGHT
    for index, model in enumerate(models):
        stacked[: len(model), index] = model
    return stacked


def compute_frame_log_likelihoods(
    frames: np.ndarray, standardiser: Standardiser, stacked: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield batches of frames with their log-likelihoods, (n_models, n_frames) (2003, eq. 2)."""
    n_gaussians, n_models, width = stacked.shape
    matrix = stacked.reshape(-1, width).astype(frames.dtype)
    for batch in make_batch_slices(len(frames), _compute_batch_size(len(matrix))):
        densities = (matrix @ standardiser.expand(frames[batch])).reshape(n_gaussians, n_models, -1)
        max_density = densities.max(axis=0)
        densities -= max_density
        total = np.exp(densities, out=densities).sum(axis=0)
        yield batch, np.add(np.log(total, out=total), max_density, out=total)


def compute_mean_log_likelihoods(
    frames: np.ndarray, offsets: np.ndarray, standardiser: Standardiser, stacked: np.ndarray
) -> np.ndarray:
    """Average the log-likelihoods within each non-empty set of frames (2003, eq. 1)."""
    sums = np.zeros((len(offsets) - 1, stacked.shape[1]))
    for batch, values in compute_frame_log_likelihoods(frames, standardiser, stacked):
        first = offsets.searchsorted(batch.start, side="right") - 1
        last = offsets.searchsorted(batch.stop)
        starts = np.maximum(offsets[first:last] - batch.start, 0)
        sums[first:last] += np.add.reduceat(values, starts, axis=1).T
    return sums / np.diff(offsets)[:, None] + standardiser.log_jacobian


def compute_statistics(
    expanded: np.ndarray, packed: np.ndarray, squares: bool = True
) -> np.ndarray:
    """Run the E step: each Gaussian's posterior-weighted sums of ``[x^2, x, 1]``, or ``[x, 1]``.

    Statistics add, so the same step serves batches, threads and clusters. ``packed`` may stack
    several mixtures, (n_mixtures, K, 2d + 1); their Gaussians' sums then follow one another.
    """
    matrix = packed.reshape(-1, len(expanded)).astype(expanded.dtype, copy=False)
    first = 0 if squares else len(expanded) // 2
    sums = np.zeros((len(expanded) - first, len(matrix)))
    small_batch_size = _MAX_SMALL_PRODUCT // matrix.size
    size = (
        small_batch_size if small_batch_size > 1500 else _compute_batch_size(len(matrix))
    )  # shorter batches cost more overhead
    for batch in make_batch_slices(expanded.shape[1], size):
        frame_batch = expanded[:, batch]
        weights = (matrix @ frame_batch).reshape(*packed.shape[:-1], -1)
        weights -= weights.max(axis=-2, keepdims=True)
        floor = np.full(
            frame_batch.shape[1], _MIN_LOG_POSTERIOR, weights.dtype
        )  # a row is faster than a scalar
        np.exp(np.maximum(weights, floor, out=weights), out=weights)
        weights *= 1 / weights.sum(axis=-2, keepdims=True)
        sums += frame_batch[first:] @ weights.reshape(len(matrix), -1).T
    return sums.T


def accumulate_statistics(
    frames: np.ndarray, standardiser: Standardiser, packed: np.ndarray, squares: bool = True
) -> np.ndarray:
    """Return `compute_statistics` of any number of frames, expanding a batch at a time."""
    batches = make_batch_slices(len(frames), 4096)
    return reduce(
        add, (compute_statistics(standardiser.expand(frames[p]), packed, squares) for p in batches)
    )


def train_mixture(
    frames: np.ndarray,
    standardiser: Standardiser,
    n_components: int,
    n_iter: int,
    rng: np.random.Generator,
    prior_variance: np.ndarray | float = 1.0,
    prior_frames: float = 1.0,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Run EM from means drawn among the frames, and return the last E step's statistics."""
    chunks = [
        standardiser.expand(frames[batch])
        for batch in make_batch_slices(len(frames), _FRAMES_PER_JOB)
    ]
    initial_frames = frames[rng.choice(len(frames), n_components, replace=False)]
    means = (initial_frames - standardiser.centre) / standardiser.scale
    mixture = Mixture(np.full(n_components, 1 / n_components), means, np.ones_like(means))
    for _ in range(n_iter - 1 if n_components > 1 else 0):
        mixture = Mixture.from_statistics(
            _run_e_step(chunks, mixture, n_jobs), prior_variance, prior_frames
        )
    return _run_e_step(chunks, mixture, n_jobs)


def train_view(
    frames: np.ndarray,
    standardiser: Standardiser,
    features: np.ndarray,
    n_components: int,
    n_iter: int,
    rng: np.random.Generator,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Train a mixture on some of the features, and pack it to ignore the others: (K, 2d + 1)."""
    d = frames.shape[1]
    sample = frames[rng.permutation(len(frames))[: 200 * n_components]][:, features]
    view_standardiser = Standardiser(standardiser.centre[features], standardiser.scale[features])
    sums = train_mixture(sample, view_standardiser, n_components, n_iter, rng, n_jobs=n_jobs)
    packed = np.zeros((n_components, 2 * d + 1), dtype=frames.dtype)
    packed[:, [*features, *(d + features), -1]] = Mixture.from_statistics(
        sums, 1.0, 1.0
    ).pack_parameters()
    return packed


def compute_centred_statistics(
    captures: Iterable[np.ndarray], standardiser: Standardiser, packed: np.ndarray, ubm: Mixture
) -> np.ndarray:
    """Return the Baum-Welch statistics ``[f_k, n_k]`` of each capture: (n_captures, K, d + 1).

    ``f_k`` sums the frames' deviations from Gaussian ``k``, in its standard deviations.
    """
    sums = np.stack([accumulate_statistics(f, standardiser, packed, False) for f in captures])
    sums[..., :-1] -= sums[..., -1:] * ubm.means
    sums[..., :-1] /= np.sqrt(ubm.variances)
    return sums.astype(packed.dtype, copy=False)


def _run_e_step(chunks: list[np.ndarray], mixture: Mixture, n_jobs: int | None) -> np.ndarray:
    if len(chunks) == 1:
        return compute_statistics(chunks[0], mixture.pack_parameters())
    return reduce(
        add,
        parallel_map(partial(compute_statistics, packed=mixture.pack_parameters()), chunks, n_jobs),
    )


def _compute_batch_size(n_gaussians: int) -> int:
    return max(_BATCH_VALUES // n_gaussians // 32 * 32, 128)  # whole vector registers
