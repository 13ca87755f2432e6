"""Statistics of weighted claims. A weight is a frequency: 2 equals repeating the claim."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..base import InputError

_MIN_RESAMPLED = 20_000  # claims drawn to represent fractional weights
_MAX_RESAMPLED = 1_000_000


def check_sample_weight(sample_weight: Any, genuine: np.ndarray) -> np.ndarray:
    """Return a weight per claim, scaled so that the positive ones average at least 1.

    Penalties and significance tests take the total weight as the number of claims, so weights
    that sum to 1 would otherwise count as one claim.
    """
    if sample_weight is None:
        return np.ones(len(genuine))
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != genuine.shape:
        raise InputError(f"sample_weight has shape {weights.shape}; expected {genuine.shape}")
    if (negative := weights < 0).any():
        raise InputError("sample_weight is negative", int(negative.argmax()))
    if not (weights[genuine].any() and weights[~genuine].any()):
        raise InputError("sample_weight is zero for every claim of a class; both are needed")
    return weights / min(weights[weights > 0].mean(), 1)


def select_by_rank(weights: np.ndarray, ranks: Any) -> np.ndarray:
    """Return the row at each of ``ranks``, counted from 0, once rows are repeated by weight."""
    return weights.cumsum().searchsorted(ranks, "right").clip(max=len(weights) - 1)


def resample_by_weight(weights: np.ndarray) -> np.ndarray:
    """Return row indices in proportion to ``weights``, by systematic resampling.

    Integer weights are reproduced exactly, up to a total of a million.
    """
    total = weights.sum()
    size = total if (weights % 1 == 0).all() else max(total, _MIN_RESAMPLED)
    size = round(min(size, max(_MAX_RESAMPLED, len(weights))))
    return select_by_rank(weights, (np.arange(size) + 0.5) * (total / size))


def compute_quantiles(values: np.ndarray, weights: np.ndarray, levels: Any) -> np.ndarray:
    """Compute `numpy.nanquantile` of a vector whose values are repeated by weight."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, weights = values[order], weights[order]
    fraction, rank = np.modf(np.asarray(levels) * max(weights.sum() - 1, 0))
    low, high = (values[select_by_rank(weights, rank + step)] for step in (0, 1))
    return low + fraction * (high - low)


def compute_medians(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute each column's weighted median, ignoring NaN."""
    return np.array([compute_quantiles(column, weights, 0.5) for column in values.T])


def compute_means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute each column's weighted mean, ignoring NaN."""
    if not (missing := np.isnan(values)).any():
        return weights @ values / weights.sum()
    return weights @ np.where(missing, 0, values) / (weights @ ~missing)


def compute_moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute each column's weighted mean and standard deviation, ignoring NaN."""
    means = compute_means(values, weights)
    return means, np.sqrt(compute_means((values - means) ** 2, weights))
