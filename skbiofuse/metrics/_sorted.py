"""Genuine and impostor scores, sorted once, from which every threshold-free metric follows."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..base import InputError, make_batch_slices

BATCH_SIZE = 1 << 14  # number of scores that fit in the CPU cache
_COARSE_STRIDE = 32  # number of genuine scores between the points of the coarse hull

type Side = Literal["left", "right"]


def check_scores(y_true: ArrayLike, y_score: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Validate claims, and return their genuine mask and float64 scores.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.

    Returns
    -------
    genuine : ndarray of bool, shape (n_claims,)
        True for a genuine claim.
    scores : ndarray of float64, shape (n_claims,)
        The scores.

    Raises
    ------
    InputError
        If the lengths differ, a score is NaN, or a label is not 0/1, -1/1 or a boolean.
    """
    labels = _check_column(y_true, "y_true")
    scores = _check_column(y_score, "y_score").astype(float, copy=False)
    if len(labels) != len(scores):
        raise InputError(f"y_true has {len(labels)} claims but y_score has {len(scores)}")
    if len(scores) and np.isnan(scores.min()):
        raise InputError(
            "the score is NaN; to count claims without a score as rejected, give them -inf",
            int(np.isnan(scores).argmax()),
        )
    if labels.dtype == bool:
        return labels, scores
    genuine = labels == 1
    n_others = len(labels) - np.count_nonzero(genuine)
    if not any(np.count_nonzero(labels == impostor) == n_others for impostor in (0, -1)):
        raise InputError(
            "y_true must be 1 (or True) for genuine claims and 0 or -1 for impostor claims; "
            "skbiofuse.io.genuine_labels converts other spellings"
        )
    return genuine, scores


def _check_column(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must hold one value per claim; got shape {array.shape}")
    return array.reshape(-1)


def check_weights(sample_weight: ArrayLike | None, n_claims: int) -> np.ndarray | None:
    """Return ``sample_weight`` as finite, non-negative floats, or None if all are equal."""
    if sample_weight is None:
        return None
    weights = _check_column(sample_weight, "sample_weight").astype(float, copy=False)
    if len(weights) != n_claims:
        raise InputError(f"there are {n_claims} claims but sample_weight has {len(weights)}")
    if (invalid := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError("sample_weight must be finite and non-negative", int(invalid.argmax()))
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights if np.ptp(weights) else None


def compute_rate(
    events: np.ndarray, mask: np.ndarray, sample_weight: ArrayLike | None, kind: str
) -> float:
    """Compute the weight of ``events`` as a fraction of the weight of the claims in ``mask``."""
    weights = check_weights(sample_weight, len(mask))
    if weights is None:
        return float(np.count_nonzero(events) / require_claims(np.count_nonzero(mask), kind))
    require_claims(np.count_nonzero(weights[mask]), kind)
    return float(weights[events].sum() / weights[mask].sum())


def check_threshold(threshold: float) -> float:
    """Return ``threshold``, or raise if it is NaN, which would hide every error."""
    if np.isnan(threshold):
        raise InputError("the threshold is NaN")
    return threshold


def check_rate(rate: float, name: str) -> float:
    """Return ``rate``, or raise unless it is a fraction."""
    if not 0 <= rate <= 1:
        raise ValueError(f"{name} must be a fraction from 0 to 1 (0.01 for 1%); got {rate!r}")
    return rate


def require_claims(count: int | np.integer, kind: str) -> int:
    """Return ``count``, or raise if there are no claims of this kind."""
    if count == 0:
        raise InputError(f"there are no {kind} claims, so this metric is undefined")
    return int(count)


def compute_midpoint(lower: ArrayLike, upper: ArrayLike) -> np.ndarray:
    """Compute finite thresholds that reject ``lower`` and accept ``upper``."""
    low, high = np.asarray(lower, dtype=float), np.asarray(upper, dtype=float)
    with np.errstate(invalid="ignore", over="ignore"):
        middle = np.select(
            [np.isinf(low) & np.isinf(high), np.isinf(low), np.isinf(high)],
            [0.0, high - 1, low],
            low / 2 + high / 2,
        )
        # The middle of two adjacent floats can round up to the one that must be accepted.
        return np.maximum(low, np.minimum(middle, np.nextafter(high, -np.inf)))


class Crossing(NamedTuple):
    """The score at which FRR overtakes FAR, and the decision on it that brings them closest."""

    score: float
    is_accepted: bool
    eer: float


def find_crossing(
    genuine: np.ndarray, impostor: np.ndarray, compute_rates: Callable[[float, Side], Any]
) -> Crossing:
    """Bisect the sorted scores for the lowest one whose rejection makes FRR at least FAR.

    ``compute_rates(score, side)`` returns FAR and FRR with ``score`` accepted (``"left"``) or
    rejected (``"right"``). The arrays may be a window of a larger set that holds the crossing.
    """

    def has_crossed(score: float) -> bool:
        far, frr = compute_rates(score, "right")
        return frr >= far

    score = min(
        scores[index]
        for scores in (genuine, impostor)
        if (index := bisect_left(scores, True, key=has_crossed)) < len(scores)
    )
    accepted, rejected = compute_rates(score, "left"), compute_rates(score, "right")
    costs = [(round(abs(a - r), 14), round(a + r, 14)) for a, r in (accepted, rejected)]
    is_accepted = bool(costs[0] < costs[1] and score > -np.inf)
    return Crossing(score, is_accepted, float(sum(accepted if is_accepted else rejected) / 2))


def _compress_in_batches(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return ``scores[mask]``; batches are several times faster for an irregular ``mask``."""
    selected, start = np.empty(np.count_nonzero(mask)), 0
    for batch in make_batch_slices(len(scores), BATCH_SIZE):
        values = scores[batch].compress(mask[batch])
        selected[start : start + len(values)] = values
        start += len(values)
    return selected


def _find_upper_hull(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the indices of the upper convex hull's vertices, for increasing ``x``.

    This is a vectorised pool-adjacent-violators pass. SciPy's isotonic regression is equivalent,
    but importing it takes longer than measuring ten million scores.
    """
    vertices = np.arange(len(x))
    while True:
        dx, dy = x[vertices[1:]] - x[vertices[:-1]], y[vertices[1:]] - y[vertices[:-1]]
        is_concave = dy[:-1] * dx[1:] > dy[1:] * dx[:-1]
        if is_concave.all():
            return vertices
        vertices = vertices[np.concatenate([[True], is_concave, [True]])]


class SortedClass:
    """The scores of one class in ascending order, without those of weight zero."""

    def __init__(
        self, scores: np.ndarray, mask: np.ndarray, weights: np.ndarray | None, kind: str
    ) -> None:
        self.weights = self.cumulative_weights = None
        if weights is None:  # sorting values is several times faster than sorting indices
            self.scores = _compress_in_batches(scores, mask)
            self.scores.sort()
        else:
            rows = np.flatnonzero(mask & (weights > 0))
            rows = rows[scores[rows].argsort()]
            self.scores, self.weights = scores[rows], weights[rows]
            self.cumulative_weights = np.append(0.0, self.weights.cumsum())
        self.count = require_claims(len(self.scores), kind)
        self.total_weight = self.sum_lowest(self.count)

    def sum_lowest(self, count: Any) -> Any:
        """Return the total weight of the ``count`` lowest scores."""
        return count if self.cumulative_weights is None else self.cumulative_weights[count]

    def sum_rejected(self, threshold: ArrayLike, side: Side = "right") -> Any:
        """Return the weight of the scores below ``threshold``, and with "right" equal to it."""
        return self.sum_lowest(self.scores.searchsorted(threshold, side))


class SortedScores:
    """The genuine and the impostor scores, each sorted, and the statistics that follow."""

    def __init__(
        self, y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> None:
        is_genuine, scores = check_scores(y_true, y_score)
        weights = check_weights(sample_weight, len(scores))
        self.genuine = SortedClass(scores, is_genuine, weights, "genuine")
        self.impostor = SortedClass(scores, ~is_genuine, weights, "impostor")
        self._class_scores = self.genuine.scores, self.impostor.scores

    def compute_rates(self, threshold: ArrayLike, side: Side = "right") -> tuple[Any, Any]:
        """Compute FAR and FRR at one or many thresholds; ``side="left"`` accepts ties."""
        genuine, impostor = self.genuine, self.impostor
        accepted = impostor.total_weight - impostor.sum_rejected(threshold, side)
        rejected = genuine.sum_rejected(threshold, side)
        return accepted / impostor.total_weight, rejected / genuine.total_weight

    def find_threshold_above(self, score: float) -> float:
        """Return the midpoint of ``score`` and the next higher score."""
        higher = [scores[scores.searchsorted(score, "right") :] for scores in self._class_scores]
        return float(compute_midpoint(score, min((s[0] for s in higher if len(s)), default=np.inf)))

    def find_threshold_below(self, score: float) -> float:
        """Return the midpoint of ``score`` and the next lower score."""
        lower = [scores[: scores.searchsorted(score, "left")] for scores in self._class_scores]
        return float(
            compute_midpoint(max((s[-1] for s in lower if len(s)), default=-np.inf), score)
        )

    def find_far_threshold(self, far: float) -> float:
        """Return the lowest threshold whose FAR is at most ``far``."""
        check_rate(far, "far")
        impostor = self.impostor
        max_accepted = far * impostor.total_weight * (1 + 1e-12)  # 0.29 * 100 < 29
        n_rejected = bisect_left(
            range(impostor.count),
            True,
            key=lambda count: impostor.total_weight - impostor.sum_lowest(count) <= max_accepted,
        )
        if n_rejected == 0:
            return self.find_threshold_below(min(scores[0] for scores in self._class_scores))
        return self.find_threshold_above(impostor.scores[n_rejected - 1])

    @cached_property
    def crossing(self) -> Crossing:
        """The point at which FAR and FRR cross."""
        return find_crossing(*self._class_scores, self.compute_rates)

    @property
    def eer_threshold(self) -> float:
        """The threshold with the closest FAR and FRR; then the fewest errors; then the higher."""
        score, is_accepted, _ = self.crossing
        return self.find_threshold_below(score) if is_accepted else self.find_threshold_above(score)

    @cached_property
    def hull_rejections(self) -> np.ndarray:
        """The number of rejected genuine claims at each vertex of the ROC's convex hull."""
        # A vertex lies just below a genuine score. A coarse hull is found first. Between two of
        # its points the ROC is bounded by the corner (lower FAR, lower FRR), so only the
        # intervals whose corner lies outside the coarse hull are searched in full.
        n_genuine = self.genuine.count
        coarse = np.append(np.arange(0, n_genuine, _COARSE_STRIDE), n_genuine)
        x, y = self._compute_roc_points(coarse)
        vertices = _find_upper_hull(x, y)
        outside = y[1:] > np.interp(x[:-1], x[vertices], y[vertices])
        is_candidate = np.append(outside.repeat(_COARSE_STRIDE)[:n_genuine], True)
        is_candidate[coarse[vertices]] = True
        candidates = np.flatnonzero(is_candidate)
        return candidates[_find_upper_hull(*self._compute_roc_points(candidates))]

    @cached_property
    def hull(self) -> tuple[np.ndarray, np.ndarray]:
        """FAR (decreasing) and FRR (increasing) at the vertices of the ROC's convex hull."""
        genuine, impostor = self._compute_roc_points(self.hull_rejections)
        far = (self.impostor.total_weight - impostor) / self.impostor.total_weight
        return np.append(1.0, far), np.append(0.0, genuine / self.genuine.total_weight)

    def _compute_roc_points(self, n_rejected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the rejected genuine and impostor weight at each count of false rejections."""
        impostor = self.impostor.sum_rejected(self.genuine.scores[n_rejected[:-1]], "left")
        return self.genuine.sum_lowest(n_rejected), np.append(impostor, self.impostor.total_weight)

    @property
    def convex_hull_eer(self) -> float:
        """The rate at which the convex hull has FAR = FRR."""
        far, frr = self.hull
        return float(np.interp(0.0, frr - far, frr))

    @property
    def success_rate(self) -> float:
        """The maximum of 1 - FAR - FRR."""
        far, frr = self.hull
        return float(1 - (far + frr).min())
