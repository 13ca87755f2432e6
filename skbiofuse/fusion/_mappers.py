"""Mappers, which bring the experts' opinions to a common scale."""

from collections.abc import Callable
from functools import wraps
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import ClassifierTags, Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import InputError
from ._base import check_rows, find_experts, fit_claims, select_weighted_claims
from ._opinions import clip_outliers, compute_inlier_range, learn_signs
from ._roles import record_quality_columns
from ._weights import compute_means, compute_medians, compute_moments

_MAD_TO_DEVIATION = 1.4826  # for a normal distribution
_Statistics = tuple[np.ndarray, np.ndarray]


class BaseOpinionMapper(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Base of the transformers that standardise each expert's opinions and map them to [0, 1].

    Higher is more likely genuine afterwards, also for distances. NaN stays NaN, infinities reach
    0 and 1. Quality columns pass through, and a mapper or fuser that receives the output treats
    them as quality too.

    Parameters
    ----------
    quality : str, int or list, optional
        Columns that are not opinions, and pass through.

    Attributes
    ----------
    signs_ : ndarray of shape (n_experts,)
        -1 for an expert whose opinions fall for genuine claims, such as a distance; else 1.
    centres_, deviations_ : ndarray of shape (n_experts,)
        The statistics that standardise each expert, in its own units.
    """

    def __init__(self, quality: Any = None) -> None:
        self.quality = quality

    def _compute_statistics(
        self, opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray
    ) -> _Statistics:
        """Check the parameters and give each expert's centre and deviation, skipping NaN."""
        raise NotImplementedError

    def _map_scores(self, standard: np.ndarray) -> np.ndarray:
        """Map standardised opinions, higher for genuine claims, to [0, 1]."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn each expert's sign and statistics.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            Opinions on samples that the experts were not trained on, and any quality columns.
        y : array-like of shape (n_claims,)
            1 or True for a genuine claim.
        sample_weight : array-like of shape (n_claims,), optional
            The weight of each claim; 2 equals repeating it.

        Returns
        -------
        self
            The fitted mapper.
        """
        rows, _, genuine = fit_claims(self, X, y)
        rows, genuine, weights = select_weighted_claims(rows, genuine, sample_weight)
        opinions = rows[:, self.opinion_columns_]
        if (all_missing := np.isnan(opinions[genuine]).all(axis=0)).any():
            column = self.get_feature_names_out()[self.opinion_columns_[all_missing][0]]
            raise InputError(f"column {column!r} has no opinion on any genuine claim")
        opinions = clip_outliers(opinions, compute_inlier_range(opinions, genuine, weights))
        self.signs_ = learn_signs(opinions, genuine, weights)
        self.centres_, deviations = self._compute_statistics(opinions, genuine, weights)
        # A deviation of 0, as when all genuine opinions tie, is replaced by one from all claims.
        overall = compute_means(np.abs(opinions - self.centres_), weights) / 4
        min_deviation = 1e-12 * np.abs(self.centres_)
        self.deviations_ = np.select(
            [deviations > min_deviation, overall > min_deviation], [deviations, overall], 1
        )
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Map the opinions to [0, 1], leaving the quality columns as they are.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_claims, n_columns)
            The mapped opinions and the quality columns, in their original order.
        """
        check_is_fitted(self)
        rows = check_rows(self, X, reset=False).copy(order="F")
        standard = (rows[:, self.opinion_columns_] - self.centres_) / self.deviations_
        rows[:, self.opinion_columns_] = self._map_scores(self.signs_ * standard)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _record_roles(transform: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(transform)
    def transform_and_record(self: BaseOpinionMapper, X: Any) -> Any:
        mapped = transform(self, X)
        others = np.delete(np.arange(self.n_features_in_), self.opinion_columns_)
        return record_quality_columns(mapped, others)

    return transform_and_record


# Applied outside scikit-learn's set_output wrapper, whose DataFrame would lose the record.
BaseOpinionMapper.transform = _record_roles(BaseOpinionMapper.transform)  # type: ignore[method-assign]


class SigmoidOpinionMapper(BaseOpinionMapper):  # numpydoc ignore=PR02
    r"""Map opinions to [0, 1] with a sigmoid centred just below the genuine claims.

    .. math:: o' = \frac{1}{1 + e^{-\tau}}, \quad \tau = \frac{o - (\mu - 2\sigma)}{2\sigma}

    where :math:`\mu` and :math:`\sigma` are the mean and standard deviation of the expert's
    genuine opinions (Sanderson and Paliwal 2003, eq. 10-11).

    Parameters
    ----------
    quality : str, int or list, optional
        Columns that are not opinions, and pass through.

    Attributes
    ----------
    centres_, deviations_ : ndarray of shape (n_experts,)
        :math:`\mu` and :math:`\sigma`.

    Examples
    --------
    >>> mapper = SigmoidOpinionMapper().fit([[0], [2], [9], [11]], [0, 0, 1, 1])
    >>> mapper.transform([[8], [10]]).round(2).tolist()
    [[0.5], [0.73]]
    """

    def _compute_statistics(
        self, opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray
    ) -> _Statistics:
        return compute_moments(opinions[genuine], weights[genuine])

    def _map_scores(self, standard: np.ndarray) -> np.ndarray:
        return expit(standard / 2 + 1)


class TanhOpinionMapper(BaseOpinionMapper):  # numpydoc ignore=PR02
    r"""Map opinions to [0, 1] with the tanh normalisation.

    .. math:: o' = \frac{1}{2} \left(\tanh\left(0.01 \, \frac{o - \mu}{\sigma}\right) + 1\right)

    Here :math:`\mu` is the median of the expert's genuine opinions, and :math:`\sigma` their
    median absolute deviation, scaled to match a normal distribution's standard deviation.

    Parameters
    ----------
    quality : str, int or list, optional
        Columns that are not opinions, and pass through.

    Attributes
    ----------
    centres_, deviations_ : ndarray of shape (n_experts,)
        :math:`\mu` and :math:`\sigma`.

    Examples
    --------
    >>> mapper = TanhOpinionMapper().fit([[0], [2], [9], [11]], [0, 0, 1, 1])
    >>> mapper.transform([[0], [10]]).round(2).tolist()
    [[0.47], [0.5]]
    """

    def _compute_statistics(
        self, opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray
    ) -> _Statistics:
        opinions, weights = opinions[genuine], weights[genuine]
        median = compute_medians(opinions, weights)
        return median, _MAD_TO_DEVIATION * compute_medians(np.abs(opinions - median), weights)

    def _map_scores(self, standard: np.ndarray) -> np.ndarray:
        return (np.tanh(0.01 * standard) + 1) / 2


class RobustOpinionMapper(BaseOpinionMapper):
    r"""Standardise opinions with statistics that leave outliers out, and place them in [0, 1].

    This is the normalisation of Sanderson and Paliwal (1999), over the claims of both classes.
    An expert's centre :math:`m` is its median and :math:`s` the root mean square deviation about
    it, both taken after dropping the opinions more than :math:`2s` from a first such estimate.
    A *capped* expert, the paper's profile distance, instead has its opinions limited to a cap,
    and uses the mean and standard deviation of those that did not reach it.

    The paper does not say how it reaches [0, 1]. Here :math:`z = (o - m) / s` becomes
    :math:`1/2 + z / (2 \, \mathrm{span})`, clipped, so that sums stay linear in between. Higher
    means genuine, where the paper accepts low values.

    Parameters
    ----------
    capped : str, int or list, optional
        The columns of the capped experts.
    cap : float, optional
        The least favourable opinion that a capped expert can give, in its own units. By default
        each is capped 2 deviations from its median.
    span : float, default=8
        How many deviations lie between the centre and either end of the interval.
    quality : str, int or list, optional
        Columns that are not opinions, and pass through.

    Attributes
    ----------
    centres_, deviations_ : ndarray of shape (n_experts,)
        :math:`m` and :math:`s`.
    caps_ : ndarray of shape (n_experts,)
        Each expert's least favourable opinion; infinite where it is not capped.

    Examples
    --------
    >>> distances, y = [[1], [1], [5], [5], [90]], [1, 1, 0, 0, 0]
    >>> mapper = RobustOpinionMapper(capped=0, cap=7, span=4).fit(distances, y)
    >>> mapper.transform([[1], [3], [7], [90]]).ravel().tolist()
    [0.625, 0.5, 0.25, 0.25]
    """

    def __init__(
        self, capped: Any = None, cap: float | None = None, span: float = 8.0, quality: Any = None
    ) -> None:
        super().__init__(quality=quality)
        self.capped = capped
        self.cap = cap
        self.span = span

    def _compute_statistics(
        self, opinions: np.ndarray, genuine: np.ndarray, weights: np.ndarray
    ) -> _Statistics:
        check_scalar(self.span, "span", Real, min_val=0, include_boundaries="neither")
        capped = np.isin(np.arange(opinions.shape[1]), find_experts(self, "capped"))
        median, deviation = _compute_median_and_rms(opinions, weights)
        cap = median - 2 * self.signs_ * deviation
        if self.cap is not None:
            if not capped.any():
                raise ValueError("cap is given, but capped names no column to apply it to")
            cap = check_scalar(self.cap, "cap", Real)
        self.caps_ = np.where(capped, cap, -self.signs_ * np.inf)
        within_cap = self.signs_ * opinions >= self.signs_ * self.caps_
        kept = np.where(capped, within_cap, np.abs(opinions - median) <= 2 * deviation)
        if not kept.any(axis=0).all():
            raise ValueError(f"cap={self.cap!r} cuts off every training opinion of an expert")
        opinions = np.where(kept, opinions, np.nan)
        median, deviation = _compute_median_and_rms(opinions, weights)
        mean, std = compute_moments(opinions, weights)
        return np.where(capped, mean, median), np.where(capped, std, deviation)

    def _map_scores(self, standard: np.ndarray) -> np.ndarray:
        lower_limits = self.signs_ * (self.caps_ - self.centres_) / self.deviations_
        return np.clip(0.5 + np.maximum(standard, lower_limits) / (2 * self.span), 0, 1)


def _compute_median_and_rms(opinions: np.ndarray, weights: np.ndarray) -> _Statistics:
    """Compute each column's median, and its root mean square deviation about that."""
    median = compute_medians(opinions, weights)
    return median, np.sqrt(compute_means((opinions - median) ** 2, weights))
