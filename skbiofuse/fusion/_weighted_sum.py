"""Weighted sums of opinions, with fixed weights or with weights that follow the noise."""

from typing import Any

import numpy as np
from scipy.special import expit

from ..base import InputError, check_option
from ..metrics import eer, eer_threshold
from ._base import find_unaffected_experts
from ._logistic import fit_nonnegative_logistic
from ._opinions import (
    TolerantFuser,
    compute_balanced_std,
    compute_weighted_sum,
    learn_signs,
    sample_rows,
)

_STEPS = (-0.1, -0.03, 0.03, 0.1)  # changes to one weight that the coordinate search tries
_MAX_SWEEPS = 3
_SIGMOID_WIDTH = 0.1  # of the sigmoid that smooths errors, in standard deviations of the score


def search_weights(
    opinions: np.ndarray, genuine: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """Find the weights of a sum that has a low equal error rate.

    Two experts get a grid search. More get a coordinate search that starts from the weights of
    logistic regression. Opinions are standardised first, so that the steps suit any scale.

    Parameters
    ----------
    opinions : ndarray of shape (n_claims, n_experts)
        Finite opinions, higher for genuine claims.
    genuine : ndarray of bool, shape (n_claims,)
        Which claims are genuine.
    sample_weight : ndarray of shape (n_claims,)
        The positive weight of each claim.

    Returns
    -------
    ndarray of shape (n_experts,)
        Non-negative weights that sum to 1.
    """
    rows = sample_rows(genuine)
    opinions, genuine, sample_weight = opinions[rows], genuine[rows], sample_weight[rows]
    scale = compute_balanced_std(opinions, genuine, sample_weight)
    informative = np.ptp(opinions, axis=0) > 0
    if informative.sum() < 2:
        return _normalize_weights(informative.astype(float))
    standard = np.asfortranarray(opinions[:, informative] / scale[informative])
    if standard.shape[1] == 2:
        grid = np.linspace(0, 1, 101)
        mixture = _select_lowest_eer(
            np.column_stack([grid, 1 - grid]), standard, genuine, sample_weight
        )
    else:
        initial = _normalize_weights(
            fit_nonnegative_logistic(standard, genuine, sample_weight).coef
        )
        mixture = _search_coordinates(initial, standard, genuine, sample_weight)
    weights = np.zeros(len(scale))
    weights[informative] = mixture / scale[informative]
    return _normalize_weights(weights)


def _search_coordinates(
    mixture: np.ndarray, opinions: np.ndarray, genuine: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """Lower the EER by changing one weight at a time."""
    for _ in range(_MAX_SWEEPS):
        previous = mixture
        for axis in np.eye(len(mixture)):
            candidates = [
                _normalize_weights(np.maximum(mixture + step * axis, 0)) for step in _STEPS
            ]
            mixture = _select_lowest_eer(
                np.array([mixture, *candidates]), opinions, genuine, sample_weight
            )
        if np.allclose(mixture, previous):
            break
    return mixture


def _select_lowest_eer(
    candidates: np.ndarray, opinions: np.ndarray, genuine: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """Select the weights with the lowest EER and, of those that tie, the widest margin."""
    rates = np.array(
        [eer(genuine, opinions @ weights, sample_weight=sample_weight) for weights in candidates]
    )
    tied = candidates[rates <= rates.min() + 1e-12]
    if len(tied) == 1:
        return tied[0]
    errors = [_compute_smoothed_error(opinions @ w, genuine, sample_weight) for w in tied]
    return tied[np.argmin(errors)]


def _compute_smoothed_error(
    scores: np.ndarray, genuine: np.ndarray, sample_weight: np.ndarray
) -> float:
    """Compute FAR + FRR at the EER threshold, with a sigmoid in place of the step function."""
    margins = scores - eer_threshold(genuine, scores, sample_weight=sample_weight)
    margins /= _SIGMOID_WIDTH * compute_balanced_std(scores, genuine, sample_weight)
    errors = expit(np.where(genuine, -margins, margins))
    return sum(np.average(errors[m], weights=sample_weight[m]) for m in (genuine, ~genuine))


def _normalize_weights(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))


class WeightedSumFuser(TolerantFuser):
    r"""Accept a claim when a weighted sum of its opinions passes a threshold.

    The score is :math:`\sum_i w_i o_i - t` (Sanderson and Paliwal 2003, eq. 12-13), where the
    weights sum to 1 and :math:`t` gives equal error rates on the training claims. An expert
    whose opinions are distances enters as :math:`1 - o_i`.

    Parameters
    ----------
    weights : sequence of float, optional
        One non-negative weight per expert; they are scaled to sum to 1. By default they are
        searched for the lowest EER, on up to 20,000 claims of each class, and of weights that
        tie, those with the widest margin are selected.
    quality : str, int or list, optional
        Columns that are not opinions, and are ignored.

    Attributes
    ----------
    weights_ : ndarray of shape (n_experts,)
        The weights :math:`w`.
    threshold_ : float
        The threshold :math:`t`.

    Examples
    --------
    >>> X, y = [[0.1, 0.3], [0.6, 0.2], [0.5, 0.7], [0.9, 0.8]], [0, 0, 1, 1]
    >>> WeightedSumFuser(weights=(1, 1)).fit(X, y).decision_function(X).round(2)
    array([-0.3 , -0.1 ,  0.1 ,  0.35])
    """

    def __init__(self, weights: Any = None, quality: Any = None) -> None:
        self.weights = weights
        self.quality = quality

    def _fit_finite(
        self,
        opinions: np.ndarray,
        quality: np.ndarray,
        genuine: np.ndarray,
        sample_weight: np.ndarray,
    ) -> None:
        self.signs_ = learn_signs(opinions, genuine, sample_weight)
        opinions = self._orient_opinions(opinions)
        if self.weights is None:
            self.weights_ = search_weights(opinions, genuine, sample_weight)
        else:
            self.weights_ = self._check_weights(opinions.shape[1])
        scores = compute_weighted_sum(opinions, self.weights_)
        self.threshold_ = eer_threshold(genuine, scores, sample_weight=sample_weight)

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        return (
            compute_weighted_sum(self._orient_opinions(opinions), self.weights_) - self.threshold_
        )

    def _check_weights(self, n_experts: int) -> np.ndarray:
        weights = np.asarray(self.weights, dtype=float)
        if weights.shape != (n_experts,):
            raise ValueError(
                f"weights must hold a number for each of the {n_experts} opinion column(s); "
                f"got {self.weights!r}. Declare any other columns with quality="
            )
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise ValueError(
                f"weights must be finite, non-negative and not all 0; got {self.weights!r}. "
                "The sign of a distance is learned"
            )
        return _normalize_weights(weights)


class NoiseAdaptiveFuser(WeightedSumFuser):
    r"""A weighted sum in which one expert loses weight as the quality of its capture falls.

    The noisy expert's weight is its clean weight times the quality :math:`q` (Sanderson and
    Paliwal 2003, eq. 16), and the others share the rest. That makes the score

    .. math:: q \, (w \cdot o - t) + (1 - q) \, (w' \cdot o - t')

    where :math:`w'` leaves the noisy expert out. :math:`w` and :math:`t` are learned as in
    :class:`WeightedSumFuser`, from the training claims with a quality of 0.5 or more.

    Parameters
    ----------
    weights : sequence of float, optional
        The clean weights; searched by default.
    quality : str, int or list, optional
        The column that holds :math:`q`, from 0 (useless) to 1 (clean), as
        :class:`~skbiofuse.speech.NoiseQualityTransformer` gives it. Several are multiplied, and
        NaN counts as 0. Without one the weights never change.
    noisy : str, int or list, optional
        The column of the expert that noise affects. By default the last opinion, as in the
        paper's order of face, speech.
    threshold : {"adaptive", "fixed"}, default="adaptive"
        ``"adaptive"`` sets :math:`t'` for equal error rates without the noisy expert.
        ``"fixed"`` keeps :math:`t' = t`, as the paper does.

    Attributes
    ----------
    weights_, fallback_weights_ : ndarray of shape (n_experts,)
        The weights :math:`w` and :math:`w'`.
    threshold_, fallback_threshold_ : float
        The thresholds :math:`t` and :math:`t'`.

    Examples
    --------
    >>> X = [[0.1, 0.3, 1], [0.4, 0.2, 1], [0.6, 0.7, 1], [0.9, 0.8, 1]]
    >>> fuser = NoiseAdaptiveFuser(weights=(1, 1), noisy=1, quality=2).fit(X, [0, 0, 1, 1])
    >>> fuser.predict([[0.7, 0.1, 1.0], [0.7, 0.1, 0.0]])  # a poor voice counts only when clean
    array([0, 1])
    """

    def __init__(
        self,
        weights: Any = None,
        quality: Any = None,
        noisy: Any = None,
        threshold: str = "adaptive",
    ) -> None:
        super().__init__(weights=weights, quality=quality)
        self.noisy = noisy
        self.threshold = threshold

    def _fit_finite(
        self,
        opinions: np.ndarray,
        quality: np.ndarray,
        genuine: np.ndarray,
        sample_weight: np.ndarray,
    ) -> None:
        check_option(self.threshold, "threshold", ("adaptive", "fixed"))
        unaffected = find_unaffected_experts(self)
        clean = _combine_quality(quality) >= 0.5
        if not (genuine[clean].any() and (~genuine[clean]).any()):
            clean[:] = True
        super()._fit_finite(opinions[clean], quality[clean], genuine[clean], sample_weight[clean])
        self.fallback_weights_ = np.zeros_like(self.weights_)
        self.fallback_weights_[unaffected] = _normalize_weights(self.weights_[unaffected])
        self.fallback_threshold_ = self.threshold_
        if self.threshold == "adaptive":
            fallback = compute_weighted_sum(self._orient_opinions(opinions), self.fallback_weights_)
            self.fallback_threshold_ = eer_threshold(genuine, fallback, sample_weight=sample_weight)

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        q = _combine_quality(quality)
        fallback = compute_weighted_sum(self._orient_opinions(opinions), self.fallback_weights_)
        clean = super()._fuse(opinions, quality)
        return q * clean + (1 - q) * (fallback - self.fallback_threshold_)


def _combine_quality(quality: np.ndarray) -> np.ndarray:
    """Multiply each claim's quality columns, which must lie in the unit interval."""
    if (outside := (quality < -1e-6) | (quality > 1 + 1e-6)).any():
        row, column = np.argwhere(outside)[0]
        raise InputError(
            f"quality must lie from 0 to 1, as NoiseQualityTransformer gives it; "
            f"got {quality[row, column]:g}",
            int(row),
        )
    return np.nan_to_num(quality).clip(0, 1).prod(axis=1)
