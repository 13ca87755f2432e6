"""Detection costs, and how good scores are as log-likelihood ratios."""

import numpy as np
from numpy.typing import ArrayLike

from ..base import make_batch_slices
from ._sorted import BATCH_SIZE, SortedClass, SortedScores


def min_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    prior: float = 0.01,
    cost_fr: float = 1.0,
    cost_fa: float = 1.0,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the normalised detection cost at the best threshold.

    The cost is ``prior * cost_fr * FRR + (1 - prior) * cost_fa * FAR``, divided by that of
    accepting or rejecting every claim, whichever is cheaper.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_claims,)
        As for :func:`eer`.
    prior : float, default=0.01
        The probability that a claim is genuine.
    cost_fr, cost_fa : float, default=1
        The costs of a false rejection and of a false acceptance.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The minimum normalised cost, from 0 to 1.

    Examples
    --------
    >>> min_dcf([0, 0, 1, 1], [1, 3, 2, 4], prior=0.5)
    0.5
    """
    scores = SortedScores(y_true, y_score, sample_weight)
    return float(compute_min_dcf(scores, compute_log_odds(prior, cost_fr, cost_fa)))


def actual_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    prior: float = 0.01,
    cost_fr: float = 1.0,
    cost_fa: float = 1.0,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the cost of :func:`min_dcf` at the Bayes threshold for log-likelihood ratios.

    That threshold is ``log((1 - prior) * cost_fa / (prior * cost_fr))``.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    prior : float, default=0.01
        The probability that a claim is genuine.
    cost_fr : float, default=1
        The cost of a false rejection.
    cost_fa : float, default=1
        The cost of a false acceptance.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The normalised cost; above 1 if the scores do worse than a constant decision.

    Examples
    --------
    >>> actual_dcf([0, 0, 1, 1], [1, 3, 2, 4], prior=0.5)
    1.0
    """
    scores = SortedScores(y_true, y_score, sample_weight)
    return float(compute_actual_dcf(scores, compute_log_odds(prior, cost_fr, cost_fa)))


def dcf_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    prior_log_odds: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute :func:`actual_dcf` and :func:`min_dcf`, with unit costs, at many priors at once.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    prior_log_odds : array-like of shape (n_priors,)
        The log-odds that a claim is genuine.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    actual : ndarray of shape (n_priors,)
        The normalised cost at each Bayes threshold.
    minimum : ndarray of shape (n_priors,)
        The normalised cost at each best threshold.

    Examples
    --------
    >>> dcf_curve([0, 0, 1, 1], [1, 3, 2, 4], prior_log_odds=[0.0])
    (array([1.]), array([0.5]))
    """
    scores = SortedScores(y_true, y_score, sample_weight)
    odds = np.asarray(prior_log_odds, dtype=float)
    return compute_actual_dcf(scores, odds), compute_min_dcf(scores, odds)


def cllr(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Compute the cost of natural-log likelihood ratios, in bits.

    It is the mean of ``log2(1 + exp(-s))`` over genuine claims and of ``log2(1 + exp(s))`` over
    impostor claims, averaged. Always answering 0 costs 1; a genuine claim at ``-inf`` makes it
    infinite.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The cost in bits.

    Examples
    --------
    >>> cllr([0, 1], [0.0, 0.0])
    1.0
    """
    return compute_cllr(SortedScores(y_true, y_score, sample_weight))


def min_cllr(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Compute :func:`cllr` after the best calibration that keeps the scores' order.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The cost in bits, from 0 to 1.

    Examples
    --------
    >>> min_cllr([0, 0, 1, 1], [1, 3, 2, 4])
    0.5
    """
    return compute_min_cllr(SortedScores(y_true, y_score, sample_weight))


def compute_log_odds(prior: float, cost_fr: float, cost_fa: float) -> float:
    """Compute the effective prior log-odds of a prior and two costs."""
    if not 0 < prior < 1:
        raise ValueError(f"prior must lie strictly between 0 and 1; got {prior!r}")
    if not (0 < cost_fr < np.inf and 0 < cost_fa < np.inf):
        raise ValueError(f"costs must be positive; got {cost_fr!r} and {cost_fa!r}")
    return float(np.log(prior * cost_fr / ((1 - prior) * cost_fa)))


def _compute_dcf(far: np.ndarray, frr: np.ndarray, odds: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(odds, 0)) * frr + np.exp(np.maximum(-odds, 0)) * far


def compute_actual_dcf(scores: SortedScores, odds: float | np.ndarray) -> np.ndarray:
    """Compute the normalised cost at the Bayes threshold of each of the prior log-odds."""
    return _compute_dcf(*scores.compute_rates(-odds), np.asarray(odds))


def compute_min_dcf(scores: SortedScores, odds: float | np.ndarray) -> np.ndarray:
    """Compute the normalised cost at the best threshold for each of the prior log-odds."""
    return _compute_dcf(*scores.hull, np.expand_dims(odds, -1)).min(axis=-1)


def compute_cllr(scores: SortedScores) -> float:
    """Compute Cllr."""
    nats = _average_softplus(scores.genuine, -1) + _average_softplus(scores.impostor, 1)
    return float(nats / (2 * np.log(2)))


def _average_softplus(claims: SortedClass, sign: int) -> float:
    """Average ``log(1 + exp(sign * s))`` in cache-sized batches; ``logaddexp`` is far slower."""
    total = 0.0
    for batch in make_batch_slices(claims.count, BATCH_SIZE):
        signed = sign * claims.scores[batch]
        losses = np.maximum(signed, 0) + np.log1p(np.exp(-np.abs(signed)))
        total += losses.sum() if claims.weights is None else losses @ claims.weights[batch]
    return total / claims.total_weight


def compute_min_cllr(scores: SortedScores) -> float:
    """Compute minCllr: the best likelihood ratio along an edge of the hull is its slope."""
    far, frr = scores.hull
    impostor, genuine = -np.diff(far), np.diff(frr)
    bits = _compute_xlogx(genuine + impostor) - _compute_xlogx(genuine) - _compute_xlogx(impostor)
    return float(bits.sum() / 2)


def _compute_xlogx(rates: np.ndarray) -> np.ndarray:
    return rates * np.log2(np.where(rates > 0, rates, 1))
