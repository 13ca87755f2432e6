"""Calibration of each expert's opinion to a log-likelihood ratio (LLR), given side information."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import ndtr
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import ClassifierTags, Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import InputError
from ._base import check_rows, find_measures, fit_claims, select_weighted_claims
from ._opinions import clip_outliers, compute_inlier_range
from ._weights import compute_moments, compute_quantiles

QUANTILE_LEVELS = ndtr(np.linspace(-4, 4, 81))  # at which the impostors' quantiles are stored
_MIN_RESIDUAL = 0.01  # in standard deviations of the opinions; keeps the logarithm finite
_MAX_STANDARD_SCORE = 1e6  # replaces an infinite opinion


class ScoreCalibrator(TransformerMixin, BaseEstimator):
    r"""Convert each expert's opinion to a log-likelihood ratio, by logistic regression.

    This is calibration with quality measure functions [1]. With :math:`o` the opinion, and
    :math:`x` a 1 followed by the expert's side information, both standardised,

    .. math:: z = (o - x^T M x) \, e^{-s^T x}, \qquad \mathrm{LLR} = z \, a^T x + x^T B x.

    Ridge regressions on the impostors give their mean :math:`M` and log scale :math:`s`, and a
    logistic regression gives :math:`a` and :math:`B`, with the classes weighted equally. Without
    side information this is linear logistic calibration [2].
    Side information is clipped to its training range, and a missing value counts as its mean.

    Parameters
    ----------
    quality : str, int or list, optional
        The columns that hold side information, such as quality measures, rather than opinions.
    measures : dict, optional
        For each expert's column, the ``quality`` columns that describe its claims. By default all
        of them describe every expert.
    alpha : float, default=1.0
        The L2 penalty of the regressions, against a loss that is summed over the claims.
    output_far : bool, default=False
        After the LLRs, output for each expert the share of impostors with this side information
        whose opinion is better. `LLRSumFuser` compares it with ``max_expert_far``.

    Attributes
    ----------
    slopes_ : list of ndarray of shape (1 + n_measures,)
        Each expert's :math:`a`.
    offsets_ : list of ndarray of shape (1 + n_measures, 1 + n_measures)
        Each expert's :math:`B`.
    impostor_means_, impostor_log_scales_, impostor_quantiles_ : list of ndarray
        Each expert's :math:`M` and :math:`s`, and the quantiles of its impostors' :math:`z`.

    References
    ----------
    [1] Mandasari, Saeidi, McLaren and van Leeuwen, "Quality measure functions for calibration
    of speaker recognition systems in various duration conditions", IEEE Transactions on
    Audio, Speech, and Language Processing 21(11), 2013.

    [2] Brümmer and du Preez, "Application-independent evaluation of speaker detection",
    Computer Speech and Language 20, 2006.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20_000) % 2
    >>> X = rng.normal(2 * y[:, None], size=(len(y), 1))  # the true LLR is 2 * (X - 1)
    >>> ScoreCalibrator().fit(X, y).transform([[0], [3]]).round().tolist()
    [[-2.0], [4.0]]
    """

    opinion_columns_: np.ndarray
    quality_columns_: np.ndarray

    def __init__(
        self,
        quality: Any = None,
        measures: dict[Any, list[Any]] | None = None,
        *,
        alpha: float = 1.0,
        output_far: bool = False,
    ) -> None:
        self.quality = quality
        self.measures = measures
        self.alpha = alpha
        self.output_far = output_far

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each expert's regressions to the claims on which it has an opinion.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            A column per expert, and any side information. NaN marks a missing value.
        y : array-like of shape (n_claims,)
            1 or True for a genuine claim.
        sample_weight : array-like of shape (n_claims,), optional
            The weight of each claim; 2 equals repeating it.

        Returns
        -------
        self
            The fitted calibrator.
        """
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        rows, _, genuine = fit_claims(self, X, y)
        rows, genuine, weights = select_weighted_claims(rows, genuine, sample_weight)
        opinions = rows[:, self.opinion_columns_]
        rows = np.where(np.isfinite(rows), rows, np.nan)
        rows[:, self.opinion_columns_] = clip_outliers(
            opinions, compute_inlier_range(opinions, genuine, weights)
        )
        rows[:, np.isnan(rows).all(axis=0)] = 0
        self.measure_masks_ = find_measures(self)
        self.limits_ = np.array([np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)])
        self.means_, deviations = compute_moments(rows, weights)
        self.scales_ = np.where(self.limits_[1] > self.limits_[0], deviations, 1)
        models = []
        for index, column in enumerate(self.opinion_columns_):
            known = ~np.isnan(opinions[:, index])
            if genuine[known].all() or not genuine[known].any():
                raise InputError(f"column {column} lacks opinions on genuine or on impostor claims")
            opinion, x = self._standardize_columns(rows[known], index)
            labels, known_weights = genuine[known], weights[known]
            mean, log_scale = _fit_impostors(
                opinion[~labels], x[~labels], known_weights[~labels], self.alpha
            )
            z = _compute_standard_scores(opinion, x, mean, log_scale)
            quantiles = compute_quantiles(z[~labels], known_weights[~labels], QUANTILE_LEVELS)
            models.append(
                (mean, log_scale, quantiles, *_fit_llr(z, x, labels, known_weights, self.alpha))
            )
        *impostor_model, self.slopes_, self.offsets_ = map(list, zip(*models, strict=True))
        self.impostor_means_, self.impostor_log_scales_, self.impostor_quantiles_ = impostor_model
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute each expert's LLR, in nats.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_claims, n_experts) or (n_claims, 2 * n_experts)
            The LLRs, then with ``output_far`` the impostors' shares; NaN for a missing opinion.
        """
        check_is_fitted(self)
        rows = check_rows(self, X, reset=False)
        llrs, shares = [], []
        for index, slope in enumerate(self.slopes_):
            opinion, x = self._standardize_columns(rows, index)
            mean, log_scale = self.impostor_means_[index], self.impostor_log_scales_[index]
            z = _compute_standard_scores(opinion, x, mean, log_scale)
            # The slope at the mean side information is negative for a distance. No side
            # information may reverse it.
            sign = np.copysign(1, slope[0])
            slopes = sign * np.maximum(sign * (x @ slope), 0)
            llrs.append(z * slopes + np.vecdot(x @ self.offsets_[index], x))
            if self.output_far:
                levels = np.interp(z, self.impostor_quantiles_[index], QUANTILE_LEVELS)
                shares.append(1 - levels if sign > 0 else levels)
        return np.column_stack([*llrs, *shares])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input columns; by default those seen in ``fit``.

        Returns
        -------
        ndarray of str objects
            Each expert's name with the suffix ``_llr``, then with ``output_far`` with ``_far``.
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        suffixes = ["llr", "far"] if self.output_far else ["llr"]
        return np.concatenate([names[self.opinion_columns_] + f"_{suffix}" for suffix in suffixes])

    def _standardize_columns(self, rows: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return o and x of the expert at ``index``."""
        opinion, columns = self.opinion_columns_[index], self.quality_columns_
        columns = columns[self.measure_masks_[index]]
        z = (rows[:, opinion] - self.means_[opinion]) / self.scales_[opinion]
        side = np.clip(rows[:, columns], *self.limits_[:, columns]) - self.means_[columns]
        x = np.ones((len(rows), 1 + len(columns)))
        x[:, 1:] = np.where(np.isnan(side), 0, side) / self.scales_[columns]
        return z.clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE), x

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _fit_llr(
    z: np.ndarray, x: np.ndarray, genuine: np.ndarray, weights: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a and B."""
    balanced = weights * weights.sum() / (2 * np.bincount(genuine, weights))[genuine.astype(int)]
    features = np.hstack([z[:, None] * x, _multiply_pairs(x)])
    model = LogisticRegression(alpha=alpha, solver="newton-cholesky", tol=1e-6)
    model.fit(features, genuine, sample_weight=balanced)
    slope, products = np.split(model.coef_[0], [x.shape[1]])
    return slope, _make_quadratic_form(model.intercept_[0], products, x.shape[1])


def _fit_impostors(
    opinions: np.ndarray, x: np.ndarray, weights: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return M and s, by Harvey's (1976) estimator of multiplicative heteroscedasticity."""
    # The constant column keeps the design matrix non-empty without side information.
    model = Ridge(alpha).fit(np.hstack([x[:, :1], _multiply_pairs(x)]), opinions, weights)
    mean = _make_quadratic_form(model.intercept_, model.coef_[1:], x.shape[1])
    residuals = opinions - np.vecdot(x @ mean, x)
    model = Ridge(alpha).fit(x, np.log(np.abs(residuals) + _MIN_RESIDUAL), weights)
    return mean, np.append(model.intercept_, model.coef_[1:])


def _compute_standard_scores(
    opinions: np.ndarray, x: np.ndarray, mean: np.ndarray, log_scale: np.ndarray
) -> np.ndarray:
    return (opinions - np.vecdot(x @ mean, x)) * np.exp(-x @ log_scale)


def _multiply_pairs(x: np.ndarray) -> np.ndarray:
    """Return the products of all pairs of columns, except the leading 1 with itself."""
    first, second = np.triu_indices(x.shape[1])
    return x[:, first[1:]] * x[:, second[1:]]


def _make_quadratic_form(constant: float, products: np.ndarray, size: int) -> np.ndarray:
    """Arrange the coefficients of `_multiply_pairs` as an upper triangular matrix."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size)] = [constant, *products]
    return matrix
