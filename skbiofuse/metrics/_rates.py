"""Error rates at a threshold fixed beforehand."""

import numpy as np
from numpy.typing import ArrayLike

from ._sorted import check_scores, check_threshold, compute_rate


def claim_errors(
    y_true: ArrayLike, y_score: ArrayLike, threshold: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the claims that a threshold decides wrongly.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    threshold : float, default=0
        A claim is accepted where its score is strictly greater.

    Returns
    -------
    false_accepts : ndarray of bool, shape (n_claims,)
        True for an impostor claim that is accepted.
    false_rejects : ndarray of bool, shape (n_claims,)
        True for a genuine claim that is rejected.

    Examples
    --------
    >>> claim_errors([0, 0, 1], [1, -1, 0])
    (array([ True, False, False]), array([False, False,  True]))
    """
    genuine, scores = check_scores(y_true, y_score)
    accepted = scores > check_threshold(threshold)
    return accepted & ~genuine, genuine & ~accepted


def far(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the false acceptance rate: the fraction of impostor claims above the threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Scores, higher for more likely genuine, or 0/1 decisions. ``-inf`` is always rejected.
    threshold : float, default=0
        A claim is accepted where its score is strictly greater.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The rate, as a fraction.

    Examples
    --------
    >>> far([0, 0, 0, 0, 1], [-2, -1, 0, 1, 2])
    0.25
    """
    genuine, scores = check_scores(y_true, y_score)
    false_accepts = claim_errors(genuine, scores, threshold)[0]
    return compute_rate(false_accepts, ~genuine, sample_weight, "impostor")


def frr(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the false rejection rate: the fraction of genuine claims at or below the threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    threshold : float, default=0
        A claim is accepted where its score is strictly greater.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The rate, as a fraction.

    Examples
    --------
    >>> frr([0, 1, 1], [-2, 0, 1])
    0.5
    """
    genuine, scores = check_scores(y_true, y_score)
    false_rejects = claim_errors(genuine, scores, threshold)[1]
    return compute_rate(false_rejects, genuine, sample_weight, "genuine")


def total_error(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the total error, FAR + FRR (Sanderson and Paliwal 2003).

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    threshold : float, default=0
        A claim is accepted where its score is strictly greater.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The sum of the two rates, from 0 to 2.

    Examples
    --------
    >>> total_error([0, 0, 1, 1], [-1, 1, 2, 3])
    0.5
    """
    return sum(rate(y_true, y_score, threshold, sample_weight=sample_weight) for rate in (far, frr))


def hter(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the half total error rate, (FAR + FRR) / 2.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    threshold : float, default=0
        A claim is accepted where its score is strictly greater.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The rate, as a fraction.

    Examples
    --------
    >>> hter([0, 0, 1, 1], [-1, 1, 2, 3])
    0.25
    """
    return total_error(y_true, y_score, threshold, sample_weight=sample_weight) / 2


def failure_to_acquire(y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Compute the fraction of claims that have no score: ``-inf`` or NaN.

    Parameters
    ----------
    y_score : array-like of shape (n_claims,)
        The scores.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The rate, as a fraction.

    Examples
    --------
    >>> failure_to_acquire([1.5, -float("inf"), float("nan"), -3.0])
    0.5
    """
    failed = ~(np.asarray(y_score, dtype=float).ravel() > -np.inf)
    return compute_rate(failed, np.ones_like(failed), sample_weight, "scored")
