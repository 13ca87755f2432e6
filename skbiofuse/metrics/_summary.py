"""Every metric at once."""

import numpy as np
from numpy.typing import ArrayLike

from ..base import check_option
from . import _costs
from ._sorted import SortedScores, check_threshold


def summary(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float | str = 0.0,
    *,
    far: float = 0.01,
    prior: float = 0.01,
    cost_fr: float = 1.0,
    cost_fa: float = 1.0,
    sample_weight: ArrayLike | None = None,
) -> dict[str, float]:
    """Compute every metric, from one sort and one convex hull.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_claims,)
        As for :func:`eer`.
    threshold : float, "eer" or "far", default=0
        For ``far``, ``frr``, ``total_error``, ``hter`` and the two error counts. The strings select
        ``eer_threshold`` or ``far_threshold`` on these same claims.
    far : float, default=0.01
        For ``frr_at_far`` and ``far_threshold``.
    prior, cost_fr, cost_fa : float
        For ``min_dcf`` and ``actual_dcf``.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim. The four counts are unweighted, but omit claims of weight 0.

    Returns
    -------
    dict
        Each metric under its function's name, with ``convex_hull_eer``, ``threshold`` and the
        counts ``n_genuine``, ``n_impostor``, ``n_false_accepts`` and ``n_false_rejects``.

    Examples
    --------
    >>> result = summary([0, 0, 1, 1], [-1, 3, 2, 4])
    >>> result["convex_hull_eer"], result["far"], result["n_false_accepts"]
    (0.25, 0.5, 1)
    """
    scores = SortedScores(y_true, y_score, sample_weight)
    genuine, impostor = scores.genuine, scores.impostor
    odds = _costs.compute_log_odds(prior, cost_fr, cost_fa)
    far_threshold = scores.find_far_threshold(far)
    if isinstance(threshold, str):
        check_option(threshold, "threshold", ("eer", "far"))
        threshold = scores.eer_threshold if threshold == "eer" else far_threshold
    false_accepts, false_rejects = map(float, scores.compute_rates(check_threshold(threshold)))
    failed_weight = genuine.sum_rejected(-np.inf) + impostor.sum_rejected(-np.inf)
    return {
        "n_genuine": genuine.count,
        "n_impostor": impostor.count,
        "failure_to_acquire": float(failed_weight / (genuine.total_weight + impostor.total_weight)),
        "threshold": float(threshold),
        "n_false_accepts": impostor.count - int(impostor.scores.searchsorted(threshold, "right")),
        "n_false_rejects": int(genuine.scores.searchsorted(threshold, "right")),
        "far": false_accepts,
        "frr": false_rejects,
        "total_error": false_accepts + false_rejects,
        "hter": (false_accepts + false_rejects) / 2,
        "eer": scores.crossing.eer,
        "eer_threshold": scores.eer_threshold,
        "convex_hull_eer": scores.convex_hull_eer,
        "success_rate": scores.success_rate,
        "frr_at_far": float(scores.compute_rates(far_threshold)[1]),
        "far_threshold": far_threshold,
        "min_dcf": float(_costs.compute_min_dcf(scores, odds)),
        "actual_dcf": float(_costs.compute_actual_dcf(scores, odds)),
        "cllr": _costs.compute_cllr(scores),
        "min_cllr": _costs.compute_min_cllr(scores),
    }
