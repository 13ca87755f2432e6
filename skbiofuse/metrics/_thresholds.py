"""Thresholds chosen from scores, and the error rates that they reach on those scores."""

import numpy as np
from numpy.typing import ArrayLike

from ._sorted import (
    Side,
    SortedScores,
    check_scores,
    check_weights,
    compute_midpoint,
    find_crossing,
)

_SAMPLE_SIZE = 30_000


def eer(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    convex_hull: bool = False,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the equal error rate: the mean of FAR and FRR at :func:`eer_threshold`.

    Tied scores are accepted or rejected together, so the EER is 0.5 when all scores tie.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. Infinite scores are allowed, NaN is not.
    convex_hull : bool, default=False
        Return the rate at which the ROC's convex hull has FAR = FRR instead, never above 0.5.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The rate, as a fraction.

    Examples
    --------
    >>> eer([0, 0, 1, 1], [1, 3, 2, 4])
    0.5
    >>> eer([0, 0, 1, 1], [1, 3, 2, 4], convex_hull=True)
    0.25
    """
    if convex_hull:
        return SortedScores(y_true, y_score, sample_weight).convex_hull_eer
    genuine, scores = check_scores(y_true, y_score)
    weights = check_weights(sample_weight, len(scores))
    use_window = weights is None and len(scores) > 4 * _SAMPLE_SIZE
    rate = _compute_eer_in_window(genuine, scores) if use_window else None
    return SortedScores(genuine, scores, weights).crossing.eer if rate is None else rate


def _compute_eer_in_window(genuine: np.ndarray, scores: np.ndarray) -> float | None:
    """Compute the exact EER by sorting only the scores near it; None if the window misses it."""
    rows = np.random.default_rng(0).integers(len(scores), size=_SAMPLE_SIZE)
    if not 0 < np.count_nonzero(genuine[rows]) < _SAMPLE_SIZE:
        return None
    sample = SortedScores(genuine[rows], scores[rows])
    # The window extends to where the sample's FRR - FAR is five standard errors from zero.
    counts = np.array([sample.genuine.count, sample.impostor.count])
    margin = 5 * np.sqrt(np.sum((sample.crossing.eer + 1 / counts) / counts))
    edges = np.concatenate([[-np.inf], np.sort(scores[rows]), [np.inf]])
    far, frr = sample.compute_rates(edges)
    first, last = (frr - far).searchsorted([-margin, margin])
    low, high = edges[max(first - 1, 0)], edges[min(last, len(edges) - 1)]

    below, above = scores < low, scores > high
    n_genuine = int(np.count_nonzero(genuine))
    n_impostor = len(scores) - n_genuine
    genuine_below, genuine_above = (np.count_nonzero(genuine & side) for side in (below, above))
    impostor_below = np.count_nonzero(below) - genuine_below
    impostor_above = np.count_nonzero(above) - genuine_above
    crossed_below = genuine_below / n_genuine >= (n_impostor - impostor_below) / n_impostor
    crossed_inside = (n_genuine - genuine_above) / n_genuine >= impostor_above / n_impostor
    if crossed_below or not crossed_inside:
        return None
    inside = np.flatnonzero(below == above)
    genuine, scores = genuine[inside], scores[inside]
    targets, impostors = np.sort(scores.compress(genuine)), np.sort(scores.compress(~genuine))

    def compute_rates(score: float, side: Side) -> tuple[float, float]:
        n_accepted = impostor_above + len(impostors) - impostors.searchsorted(score, side)
        n_rejected = genuine_below + targets.searchsorted(score, side)
        return n_accepted / n_impostor, n_rejected / n_genuine

    return find_crossing(targets, impostors, compute_rates).eer


def eer_threshold(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Compute the threshold at which FAR and FRR are closest, half way between two scores.

    Of two that are equally close it takes the one with fewer errors, then the higher.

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
        The threshold.

    Examples
    --------
    >>> eer_threshold([0, 0, 1, 1], [-5000, 1, 2, 4])
    1.5
    """
    return SortedScores(y_true, y_score, sample_weight).eer_threshold


def far_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    far: float = 0.01,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the lowest threshold with a FAR of at most ``far``, half way between two scores.

    The rate holds on these claims; on new ones it varies as a sample of this size does.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    far : float, default=0.01
        The highest false acceptance rate allowed.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The threshold.

    Examples
    --------
    >>> far_threshold([0, 0, 0, 0, 1], [1, 2, 3, 4, 5], far=0.25)
    3.5
    """
    return SortedScores(y_true, y_score, sample_weight).find_far_threshold(far)


def frr_at_far(
    y_true: ArrayLike,
    y_score: ArrayLike,
    far: float = 0.01,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the false rejection rate at :func:`far_threshold`.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    far : float, default=0.01
        The highest false acceptance rate allowed.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The rate, as a fraction.

    Examples
    --------
    >>> frr_at_far([0, 0, 1, 1], [1, 3, 2, 4], far=0.01)
    0.5
    """
    scores = SortedScores(y_true, y_score, sample_weight)
    return float(scores.compute_rates(scores.find_far_threshold(far))[1])


def success_rate(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Compute the maximum of 1 - FAR - FRR over all thresholds (Sanderson and Paliwal 1999).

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
        The rate, as a fraction.

    Examples
    --------
    >>> success_rate([0, 0, 1, 1], [1, 3, 2, 4])
    0.5
    """
    return SortedScores(y_true, y_score, sample_weight).success_rate


def error_curve(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute FAR, FRR and the thresholds, ascending, for every distinct set of decisions.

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
    far : ndarray of shape (n_thresholds,)
        The false acceptance rates, falling.
    frr : ndarray of shape (n_thresholds,)
        The false rejection rates, rising.
    thresholds : ndarray of shape (n_thresholds,)
        Half way between adjacent scores.

    Examples
    --------
    >>> error_curve([0, 0, 1], [1, 3, 3])
    (array([1. , 0.5, 0. ]), array([0., 0., 1.]), array([0., 2., 3.]))
    """
    scores = SortedScores(y_true, y_score, sample_weight)
    edges = np.unique(np.concatenate([[-np.inf], scores.genuine.scores, scores.impostor.scores]))
    thresholds = compute_midpoint(edges, np.append(edges[1:], np.inf))
    return *scores.compute_rates(thresholds), thresholds


def expected_performance(
    y_dev: ArrayLike,
    score_dev: ArrayLike,
    y_eval: ArrayLike,
    score_eval: ArrayLike,
    weights: ArrayLike,
    *,
    sample_weight_dev: ArrayLike | None = None,
    sample_weight_eval: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute FAR and FRR on evaluation claims at thresholds chosen on development claims.

    For each weight ``w`` the threshold minimises ``w * FAR + (1 - w) * FRR`` on the development
    claims: the points of an expected performance curve.

    Parameters
    ----------
    y_dev : array-like of shape (n_dev,)
        The development claims' labels, 1 for genuine.
    score_dev : array-like of shape (n_dev,)
        Their scores.
    y_eval : array-like of shape (n_eval,)
        The evaluation claims' labels.
    score_eval : array-like of shape (n_eval,)
        Their scores.
    weights : array-like of shape (n_weights,)
        The weights of false acceptances, from 0 to 1.
    sample_weight_dev, sample_weight_eval : array-like, optional
        The weight of each development claim, and of each evaluation claim.

    Returns
    -------
    far : ndarray of shape (n_weights,)
        The false acceptance rates on the evaluation claims.
    frr : ndarray of shape (n_weights,)
        The false rejection rates on them.

    Examples
    --------
    >>> expected_performance([0, 0, 1, 1], [1, 3, 2, 4], [0, 1], [2, 3], weights=[0.1, 0.9])
    (array([1., 0.]), array([0., 1.]))
    """
    dev = SortedScores(y_dev, score_dev, sample_weight_dev)
    far, frr = dev.hull
    far_weight = np.asarray(weights, dtype=float).reshape(-1, 1)
    vertices = (far_weight * far[1:] + (1 - far_weight) * frr[1:]).argmin(axis=1)
    thresholds = [
        dev.find_threshold_below(dev.genuine.scores[n]) if n < dev.genuine.count else np.inf
        for n in dev.hull_rejections[vertices]
    ]
    return SortedScores(y_eval, score_eval, sample_weight_eval).compute_rates(thresholds)
