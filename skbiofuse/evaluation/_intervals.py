"""Confidence intervals and paired comparisons, by resampling people rather than claims."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .. import metrics
from ._bootstrap import check_confidence, compute_binomial_interval, resample_counts

RATES = ["far", "frr", "total_error", "hter", "eer"]
_MAX_THRESHOLDS = 256  # at which a resample's error curve is evaluated


def confidence_intervals(
    y_true: ArrayLike,
    y_score: ArrayLike,
    claimed: ArrayLike | None = None,
    actual: ArrayLike | None = None,
    threshold: float = 0.0,
    *,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Compute error rates with percentile bootstrap intervals over people.

    Claims that share a person are not independent. Each resample draws people with replacement
    and counts a claim as often as both of its people were drawn. A bootstrap underestimates the
    variance of rare errors, so no upper end is below the exact binomial bound.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_claims,)
        Labels and scores. To pool conditions, concatenate their claims.
    claimed, actual : array-like of shape (n_claims,), optional
        Who each claim names, and who made it. With only one, that side alone is resampled. With
        neither, claims are resampled, which gives too narrow an interval if people recur.
    threshold : float, default=0
        Fixed beforehand, and held in every resample.
    confidence : float, default=0.95
        The confidence level.
    n_resamples : int, default=1000
        The number of bootstrap resamples.
    random_state : int, RandomState or None, default=0
        Seeds the draws.

    Returns
    -------
    DataFrame
        Rows ``far``, ``frr``, ``total_error``, ``hter`` and ``eer``; columns ``estimate``,
        ``low`` and ``high``.

    Examples
    --------
    >>> claimed, actual = np.indices((20, 20)).reshape(2, -1)
    >>> scores = np.where(claimed == actual, 1.0, -1.0)
    >>> table = confidence_intervals(claimed == actual, scores, claimed, actual)
    >>> table.loc["frr"].round(3).tolist()
    [0.0, 0.0, 0.168]
    """
    tail = check_confidence(confidence)
    result = metrics.summary(y_true, y_score, threshold)
    (draws,) = _resample_rates(
        y_true, [(y_score, threshold)], claimed, actual, n_resamples, random_state
    )
    estimate = np.array([result[rate] for rate in RATES])
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0)

    counts = result["n_impostor"], result["n_genuine"]
    far_margin, frr_margin = (
        _compute_binomial_margin(result[rate], count, tail)
        for rate, count in zip(("far", "frr"), counts, strict=True)
    )
    margin = max(far_margin, frr_margin)
    # The EER is the mean of two rates, so it moves by about half as much as either.
    eer_margin = _compute_binomial_margin(result["eer"], min(counts), tail) / 2
    high = np.maximum(
        high, np.add(estimate, [far_margin, frr_margin, margin, margin / 2, eer_margin])
    )
    table = {"estimate": estimate, "low": np.minimum(low, estimate), "high": high}
    return pd.DataFrame(table, index=RATES)


def compare_systems(
    y_true: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike,
    claimed: ArrayLike | None = None,
    actual: ArrayLike | None = None,
    thresholds: tuple[float, float] = (0.0, 0.0),
    *,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Compare two systems on the same claims, resampling the same people for both.

    This is the bootstrap of :func:`confidence_intervals`, paired. So that one or two claims cannot
    make a difference significant, each resample adds a Gamma(1/2) pseudo-count to each system's
    errors (Jeffreys' prior).

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    score_a : array-like of shape (n_claims,)
        The first system's scores.
    score_b : array-like of shape (n_claims,)
        The second system's scores.
    claimed : array-like of shape (n_claims,), optional
        The person whom each claim names.
    actual : array-like of shape (n_claims,), optional
        The person who made it. With neither, claims are resampled.
    thresholds : pair of float, default=(0, 0)
        Each system's threshold, fixed beforehand.
    confidence : float, default=0.95
        The confidence level.
    n_resamples : int, default=1000
        The number of bootstrap resamples.
    random_state : int, RandomState or None, default=0
        Seeds the draws.

    Returns
    -------
    DataFrame
        A row per rate. Columns ``a`` and ``b``; ``difference`` (a less b, so negative where a is
        better) with its interval ``low`` to ``high``; and the two-sided ``p_value``.

    Examples
    --------
    >>> claimed, actual = np.indices((20, 20)).reshape(2, -1)
    >>> good = np.where(claimed == actual, 1.0, -1.0)
    >>> poor = np.where(claimed < 10, -1.0, good)
    >>> frr = compare_systems(claimed == actual, good, poor, claimed, actual).loc["frr"]
    >>> float(frr["difference"]), bool(frr["high"] < 0)
    (-0.5, True)
    """
    tail = check_confidence(confidence)
    systems = list(zip((score_a, score_b), thresholds, strict=True))
    results = [metrics.summary(y_true, *system) for system in systems]
    a, b = (pd.Series(result)[RATES] for result in results)
    rng = check_random_state(random_state)
    draws = np.subtract(*_resample_rates(y_true, systems, claimed, actual, n_resamples, rng))
    pseudo_counts = np.subtract(*rng.gamma(0.5, size=(2, len(draws), 2)))
    far, frr = (pseudo_counts / [results[0]["n_impostor"], results[0]["n_genuine"]]).T
    draws += _stack_rates(far, frr, (far + frr) / 2)
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0)
    n_opposite_sign = np.minimum((draws <= 0).sum(axis=0), (draws >= 0).sum(axis=0))
    p_value = np.minimum(1, 2 * (n_opposite_sign + 1) / (len(draws) + 1))
    return pd.DataFrame(
        {"a": a, "b": b, "difference": a - b, "low": low, "high": high, "p_value": p_value}
    )


def _compute_binomial_margin(rate: float, n_claims: float, tail: float) -> float:
    """Compute the distance from ``rate`` to its Clopper-Pearson upper bound."""
    return compute_binomial_interval(rate * n_claims, n_claims, tail)[1] - rate


def _resample_rates(
    y_true: ArrayLike,
    systems: Sequence[tuple[ArrayLike, float]],
    claimed: ArrayLike | None,
    actual: ArrayLike | None,
    n_resamples: int,
    random_state: int | np.random.RandomState | None,
) -> list[np.ndarray]:
    """Compute each system's RATES, a row for each resample that has both classes."""
    binnings, threshold_indices = [], []
    for y_score, threshold in systems:
        genuine, scores = metrics.check_scores(y_true, y_score)
        edges = np.union1d(_select_thresholds(genuine, scores), [threshold])
        threshold_indices.append(edges.searchsorted(threshold) + 1)
        n_bins = len(edges) + 1
        binnings.append((edges.searchsorted(scores) + n_bins * genuine, 2 * n_bins))
    counts = resample_counts(binnings, claimed, actual, n_resamples, random_state)
    return list(map(_compute_rates, counts, threshold_indices, strict=True))


def _compute_rates(counts: np.ndarray, threshold_index: int) -> np.ndarray:
    """Compute RATES from each resample's histogram of impostor scores, then of genuine ones."""
    counts = counts.reshape(2, -1, counts.shape[1])
    counts = counts[..., counts.sum(axis=1).all(axis=0)]
    rejected = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    rejected /= rejected[:, -1:].copy()
    far, frr = 1 - rejected[0], rejected[1]
    closest = np.abs(far - frr).argmin(axis=0, keepdims=True)
    eer = np.take_along_axis(far + frr, closest, axis=0)[0] / 2
    return _stack_rates(far[threshold_index], frr[threshold_index], eer)


def _stack_rates(far: np.ndarray, frr: np.ndarray, eer: ArrayLike) -> np.ndarray:
    return np.column_stack([far, frr, far + frr, (far + frr) / 2, eer])


def _select_thresholds(genuine: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return every distinct threshold if they are few, else a grid that is finest at the EER."""
    far, frr, thresholds = metrics.error_curve(genuine, scores)
    if len(thresholds) <= _MAX_THRESHOLDS:
        return thresholds
    steps = np.geomspace(1 / len(scores), 1, _MAX_THRESHOLDS // 4)
    indices = (frr - far).searchsorted(np.concatenate([-steps, [0], steps]))
    return thresholds.take([indices - 1, indices], mode="clip").ravel()
