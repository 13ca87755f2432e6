"""Handling of outlying, infinite and missing opinions, and of columns that are distances."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils import Tags

from ..base import InputError
from ._base import BaseFuser
from ._weights import compute_moments, select_by_rank

_SAMPLE_SIZE = 20_000  # claims of each class used for summary statistics and weight searches
_OUTLIER_FACTOR = 5.0  # as in Tukey's fences, in widths of the central range
# Finite values replace infinities, because 0 * inf is NaN. In a sum, the negative one prevails.
_MINUS_INFINITY, _PLUS_INFINITY = -1e30, 1e15


def sample_rows(genuine: np.ndarray, size: int = _SAMPLE_SIZE) -> np.ndarray:
    """Return the indices of at most ``size`` claims of each class, the same ones each time."""
    return np.concatenate([subsample(np.flatnonzero(mask), size) for mask in (~genuine, genuine)])


def subsample(values: np.ndarray, size: int = _SAMPLE_SIZE) -> np.ndarray:
    """Draw at most ``size`` rows with a fixed seed; every n-th row could be the same person's."""
    if len(values) <= size:
        return values
    return values[np.sort(np.random.default_rng(0).integers(len(values), size=size))]


def compute_inlier_range(
    opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Find each expert's lowest and highest opinion that is not an outlier.

    The central range runs from the 10th to the 90th percentile of both classes, each taken on its
    own so that a small class is not mistaken for outliers. An outlier lies more than five times
    the width of that range outside it.

    Parameters
    ----------
    opinions : ndarray of shape (n_claims, n_experts)
        The training opinions.
    genuine : ndarray of bool, shape (n_claims,)
        Which claims are genuine.
    weights : ndarray of shape (n_claims,), optional
        The positive weight of each claim.

    Returns
    -------
    ndarray of shape (2, n_experts)
        The lowest opinions, then the highest.
    """
    limits = []
    for column, classes in zip(opinions.T, _sort_classes(opinions, genuine, weights), strict=True):
        deciles = []
        for values, value_weights in classes:
            finite = np.isfinite(values)
            if total := value_weights[finite].sum():
                n_trimmed = (total + 5) // 10
                ranks = [n_trimmed, total - 1 - n_trimmed]
                deciles.extend(values[finite][select_by_rank(value_weights[finite], ranks)])
        if not deciles:
            limits.append([0.0, 0.0])
            continue
        margin = _OUTLIER_FACTOR * np.ptp(deciles) or np.inf
        inliers = column[(column > min(deciles) - margin) & (column < max(deciles) + margin)]
        limits.append([inliers.min(), inliers.max()])
    return np.transpose(limits)


def _sort_classes(
    opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray | None
) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
    """Yield each column's sorted values and weights, for a sample of each class, without NaN."""
    weights = np.ones(len(genuine)) if weights is None else weights
    samples = [subsample(np.flatnonzero(mask)) for mask in (genuine, ~genuine)]
    for column in opinions.T:
        known = [rows[~np.isnan(column[rows])] for rows in samples]
        ordered = [rows[column[rows].argsort()] for rows in known]
        yield [(column[rows], weights[rows]) for rows in ordered]


def clip_outliers(opinions: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Clip opinions to their limits, so that outliers do not dominate a fit.

    Parameters
    ----------
    opinions : ndarray of shape (n_claims, n_experts)
        The training opinions.
    limits : ndarray of shape (2, n_experts)
        From `compute_inlier_range`.

    Returns
    -------
    ndarray of shape (n_claims, n_experts)
        Opinions within the limits. An infinity is placed a tenth of their range beyond them, so
        that it keeps its rank. NaN stays NaN.
    """
    clipped = np.clip(opinions, *limits)
    if (infinite := np.isinf(opinions)).any():
        offset = np.where(limits[1] > limits[0], 0.1 * (limits[1] - limits[0]), 1.0)
        clipped += np.where(infinite, np.sign(opinions) * offset, 0.0)
    return clipped


def learn_signs(
    opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Find the experts whose opinions are lower for genuine claims, such as distances.

    Parameters
    ----------
    opinions : ndarray of shape (n_claims, n_experts)
        The training opinions.
    genuine : ndarray of bool, shape (n_claims,)
        Which claims are genuine.
    weights : ndarray of shape (n_claims,), optional
        The positive weight of each claim.

    Returns
    -------
    ndarray of shape (n_experts,)
        -1 where the area under the ROC curve is significantly below one half, and otherwise 1.
        Missing opinions are left out.
    """
    classes = _sort_classes(opinions, genuine, weights)
    return np.array([_compute_sign(*targets, *impostors) for targets, impostors in classes])


def _compute_sign(
    targets: np.ndarray,
    target_weights: np.ndarray,
    impostors: np.ndarray,
    impostor_weights: np.ndarray,
) -> float:
    if not (len(targets) and len(impostors)):
        return 1.0
    cumulative = np.append(0, impostor_weights.cumsum())
    ranks = sum(cumulative[impostors.searchsorted(targets, side)] for side in ("left", "right"))
    auc = np.average(ranks, weights=target_weights) / (2 * cumulative[-1])
    # Three standard errors of the AUC of an uninformative expert (Mann-Whitney), so that
    # sampling noise does not reverse one.
    margin = 3 * np.sqrt((1 / target_weights.sum() + 1 / cumulative[-1]) / 12)
    return -1.0 if auc < 0.5 - min(margin, 0.25) else 1.0


def compute_balanced_std(
    opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Compute each column's standard deviation with equal class priors; 1 if it is constant."""
    means, deviations = np.stack(
        [compute_moments(opinions[mask], weights[mask]) for mask in (genuine, ~genuine)], axis=1
    )
    variance = np.square(deviations).mean(axis=0) + means.var(axis=0)
    return np.where(np.ptp(opinions, axis=0) > 0, np.sqrt(variance), 1.0)


class TolerantFuser(BaseFuser):
    """Base of the fusers that take missing, infinite and outlying opinions without modelling them.

    A subclass implements ``_fit_finite`` and ``_fuse``, and both see finite opinions only. Fitting
    leaves out incomplete claims and clips outliers. When deciding, a missing opinion counts as
    the worst one in training, so withholding it gains nothing.

    Attributes
    ----------
    limits_ : ndarray of shape (2, n_experts)
        The lowest and highest training opinions that are not outliers.
    signs_ : ndarray of shape (n_experts,)
        -1 for an expert whose opinions fall for genuine claims, such as a distance; else 1.
    """

    signs_: np.ndarray

    def _fit_finite(
        self,
        opinions: np.ndarray,
        quality: np.ndarray,
        genuine: np.ndarray,
        sample_weight: np.ndarray,
    ) -> None:
        """Check the parameters and learn, ``signs_`` included."""
        raise NotImplementedError

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Return each claim's score, above 0 to accept it."""
        raise NotImplementedError

    def _fit(
        self,
        opinions: np.ndarray,
        quality: np.ndarray,
        genuine: np.ndarray,
        sample_weight: np.ndarray | None = None,
    ) -> None:
        weights = np.ones(len(genuine)) if sample_weight is None else sample_weight
        if (missing := np.isnan(opinions)).any():
            complete = ~missing.any(axis=1)
            opinions, quality, genuine = opinions[complete], quality[complete], genuine[complete]
            weights = weights[complete]
            if genuine.all() or not genuine.any():
                raise InputError(
                    f"{type(self).__name__} needs genuine and impostor claims on which every "
                    "expert has an opinion; LikelihoodRatioFuser learns from incomplete ones"
                )
        self.limits_ = compute_inlier_range(opinions, genuine, weights)
        self._fit_finite(clip_outliers(opinions, self.limits_), quality, genuine, weights)

    def _decide(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        if not np.isfinite(opinions).all():
            least_favourable = np.where(self.signs_ > 0, *self.limits_)
            opinions = np.where(np.isnan(opinions), least_favourable, opinions)
            opinions = self.signs_ * np.nan_to_num(
                self.signs_ * opinions, neginf=_MINUS_INFINITY, posinf=_PLUS_INFINITY
            )
        return self._fuse(opinions, quality)

    def _orient_opinions(self, opinions: np.ndarray) -> np.ndarray:
        """Convert each reversed opinion ``o`` to ``1 - o``, which keeps the unit interval."""
        return opinions * self.signs_ + (self.signs_ < 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def compute_weighted_sum(opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ``opinions @ weights``. Unlike BLAS, it gives equal rows exactly equal sums."""
    total = np.zeros(len(opinions))
    for column, weight in zip(opinions.T, weights, strict=True):
        total += weight * column
    return total
