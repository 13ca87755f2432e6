"""Fusers whose threshold is set for a false acceptance rate (FAR)."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..metrics import decision_scores, eer_threshold
from ._base import BaseFuser, check_rows
from ._logistic import LogisticFuser
from ._tail import compute_quantiles, compute_upper_bounds

_MAX_OPTIONAL_EXPERTS = 8  # each subset of them gets a threshold
# The rates at which thresholds are stored, ascending. Others are interpolated in the logarithm.
_RATES = np.array([1e-15, 1e-7, *np.outer([1e-5, 1e-4, 1e-3, 0.01, 0.1], [1, 2, 3, 5]).flat, 0.99])


def check_target_far(target_far: Any) -> None:
    """Raise a ValueError unless ``target_far`` is a rate or ``"eer"``.

    Parameters
    ----------
    target_far : object
        The value of the parameter.
    """
    if target_far != "eer" and not (isinstance(target_far, Real) and 0 < float(target_far) < 1):
        raise ValueError(
            f'target_far must be "eer" or a fraction between 0 and 1; got {target_far!r}'
        )


class BaseThresholdFuser(BaseFuser):
    """Base of the fusers that hold ``target_far`` whichever experts are missing.

    A subset of missing experts is numbered by its bit mask, so that 0 is a claim with every
    opinion. Each subset has its own threshold, so withholding a capture gains nothing. A subclass
    has the parameters ``target_far`` and ``allow_missing``, and implements ``_fuse``.

    Attributes
    ----------
    threshold_ : float
        The value that `score_samples` must exceed.
    thresholds_ : ndarray of shape (n_subsets,)
        Each subset's threshold on the fused score, at ``target_far``.
    rates_, threshold_curves_ : ndarray of shape (n_rates,) and (n_subsets, n_rates)
        Some false acceptance rates, and each subset's threshold at those.
    equal_error_thresholds_ : ndarray of shape (n_subsets,)
        The thresholds for ``target_far="eer"``.
    equal_error_rate_ : float
        The false acceptance rate at those, and at least 0.001.
    """

    target_far: Any
    allow_missing: bool

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Return each claim's fused score, before any threshold. NaN is a missing opinion."""
        raise NotImplementedError

    def score_samples(self, X: Any) -> np.ndarray:
        """Compute each claim's score, on the scale of ``threshold_``.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_claims,)
            The fused score, less the excess of its subset's threshold over the first one's. It is
            ``-inf`` for a claim that lacks a required opinion.
        """
        check_is_fitted(self)
        return self._score_claims(*self._split(check_rows(self, X, reset=False)))

    def score_subsets(self, X: Any) -> np.ndarray:
        """Compute each claim's fused score without each allowed subset of the experts.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            Claims with every opinion.

        Returns
        -------
        ndarray of shape (n_claims, n_subsets)
            The input of `fit_thresholds`.
        """
        return self._score_subsets(*self._split(check_rows(self, X, reset=False)))

    def fit_thresholds(
        self,
        scores: np.ndarray,
        y: Any,
        pairs: Any = None,
        conditions: Any = None,
        empirical: bool = False,
    ) -> Self:
        """Replace the thresholds with ones from other trials, such as out-of-fold ones.

        A threshold is the upper prediction bound of the impostors' scores in the worst condition.

        Parameters
        ----------
        scores : ndarray of shape (n_claims, n_subsets)
            As from `score_subsets`.
        y : array-like of shape (n_claims,)
            1 or True for a genuine claim.
        pairs : array-like of shape (n_claims,), optional
            A label for each claim's pair of people. By default the claims are independent.
        conditions : array-like of shape (n_claims,), optional
            A label for each claim's condition, such as a noise level. The rate holds in each.
        empirical : bool, default=False
            Use plain quantiles of all the impostors' scores, as far as these reach.

        Returns
        -------
        self
            The fuser.
        """
        genuine = np.asarray(y, dtype=bool)
        impostors = scores[~genuine]
        pairs = np.arange(len(impostors)) if pairs is None else np.asarray(pairs)[~genuine]
        labels = np.zeros(len(pairs)) if conditions is None else np.asarray(conditions)[~genuine]
        equal_threshold = float(eer_threshold(genuine, scores[:, 0]))
        equal_rate = float(np.clip(np.mean(impostors[:, 0] > equal_threshold), 1e-3, 0.5))
        exact_rates = [self.target_far] * isinstance(self.target_far, Real)
        rates = np.union1d(_RATES, [equal_rate, *exact_rates])
        curves = np.full((scores.shape[1], len(rates)), -np.inf)
        for curve, column in zip(curves, impostors.T, strict=True):
            for rows in pd.Series(labels).groupby(labels).indices.values():
                np.maximum(curve, compute_upper_bounds(column[rows], pairs[rows], rates), out=curve)
            if empirical:
                reached = rates * len(column) >= 1
                curve[reached] = compute_quantiles(column, rates[reached])
        self.rates_, self.threshold_curves_, self.equal_error_rate_ = rates, curves, equal_rate
        self.equal_error_thresholds_ = curves[:, rates.searchsorted(equal_rate)].copy()
        if empirical:
            self.equal_error_thresholds_ = compute_quantiles(impostors, np.array(equal_rate))
        self.equal_error_thresholds_[0] = equal_threshold
        return self.set_target_far(self.target_far)

    def compute_thresholds(self, target_far: float | str) -> np.ndarray:
        """Compute each subset's threshold at a rate.

        Parameters
        ----------
        target_far : float or "eer"
            The false acceptance rate.

        Returns
        -------
        ndarray of shape (n_subsets,)
            The first is for claims with every opinion.
        """
        check_target_far(target_far)
        if isinstance(target_far, str):
            return self.equal_error_thresholds_
        log_rate, log_rates = np.log(target_far), np.log(self.rates_)
        return np.array([np.interp(log_rate, log_rates, c) for c in self.threshold_curves_])

    def set_target_far(self, target_far: float | str) -> Self:
        """Move the thresholds to another rate, without the training claims.

        Parameters
        ----------
        target_far : float or "eer"
            The new value of the parameter.

        Returns
        -------
        self
            The fuser.
        """
        self.thresholds_ = self.compute_thresholds(target_far)
        self.threshold_, self.target_far = float(self.thresholds_[0]), target_far
        return self

    def _score_subsets(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        expert_count = opinions.shape[1]
        if self.allow_missing and expert_count > _MAX_OPTIONAL_EXPERTS:
            raise ValueError(f"allow_missing takes at most {_MAX_OPTIONAL_EXPERTS} experts")
        subsets = range(2**expert_count - 1 if self.allow_missing else 1)
        masks = ([subset >> index & 1 for index in range(expert_count)] for subset in subsets)
        return np.column_stack([self._fuse(np.where(m, np.nan, opinions), quality) for m in masks])

    def _fit_training_thresholds(
        self, opinions: np.ndarray, quality: np.ndarray, genuine: np.ndarray
    ) -> None:
        complete = ~np.isnan(opinions).any(axis=1)
        scores = self._score_subsets(opinions[complete], quality[complete])
        self.fit_thresholds(scores, genuine[complete])

    def _score_claims(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        missing = np.isnan(opinions)
        decidable = ~(missing.all(axis=1) if self.allow_missing else missing.any(axis=1))
        scores = np.full(len(opinions), -np.inf)
        if decidable.any():
            subsets = missing[decidable] @ (1 << np.arange(missing.shape[1]).clip(max=30))
            thresholds = self.thresholds_.take(subsets, mode="clip")
            fused = self._fuse(opinions[decidable], quality[decidable])
            # In this order, a score that ties with its own threshold ties with the first one.
            scores[decidable] = np.fmax(fused - thresholds + self.thresholds_[0], -np.inf)
        return scores

    def _decide(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        return self._score_claims(opinions, quality) - self.threshold_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ThresholdFuser(BaseThresholdFuser):
    """Set the threshold of any binary classifier for a false acceptance rate.

    A Verifier wraps its ``fusion`` in one, unless that ends in an `LLRSumFuser`.

    Parameters
    ----------
    estimator : binary classifier, optional
        It is given every column of ``X``. By default, a `LogisticFuser`.
    quality : str, int or list, optional
        The columns that hold quality measures rather than opinions.
    target_far : float or "eer", default="eer"
        The share of impostors' claims that may be accepted, or ``"eer"`` for equal errors.
    allow_missing : bool, default=False
        Decide a claim that lacks some opinions, at the same rate. Otherwise it is rejected.
    response_method : str, optional
        The estimator's method that scores claims. By default, ``decision_function`` or else
        ``predict_proba``.

    Attributes
    ----------
    estimator_ : binary classifier
        The fitted copy.
    fill_values_ : ndarray of shape (n_columns,)
        What replaces NaN for an estimator that takes none: the impostors' median opinion, or the
        lowest quality.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20_000) % 2
    >>> X = rng.normal(2 * y[:, None], size=(len(y), 2))
    >>> accepted = ThresholdFuser(target_far=0.05).fit(X, y).predict(X)
    >>> float(accepted[y == 0].mean().round(2))
    0.05
    """

    def __init__(
        self,
        estimator: Any = None,
        quality: Any = None,
        *,
        target_far: float | str = "eer",
        allow_missing: bool = False,
        response_method: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.quality = quality
        self.target_far = target_far
        self.allow_missing = allow_missing
        self.response_method = response_method

    def _fit(self, opinions: np.ndarray, quality: np.ndarray, genuine: np.ndarray) -> None:
        check_target_far(self.target_far)
        self.fill_values_ = np.zeros(self.n_features_in_)
        medians = pd.DataFrame(opinions[~genuine]).median()
        self.fill_values_[self.opinion_columns_] = medians.fillna(0)
        self.fill_values_[self.quality_columns_] = pd.DataFrame(quality).min().fillna(0)
        self.estimator_ = clone(LogisticFuser() if self.estimator is None else self.estimator)
        self.estimator_.fit(self._join_columns(opinions, quality), genuine.astype(int))
        self._fit_training_thresholds(opinions, quality, genuine)

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        rows = self._join_columns(opinions, quality)
        if self.response_method is not None:
            return getattr(self.estimator_, self.response_method)(rows)
        return decision_scores(self.estimator_, rows, centre=False).astype(np.float64)

    def _join_columns(self, opinions: np.ndarray, quality: np.ndarray) -> Any:
        """Return the claims as the estimator takes them."""
        rows = np.zeros((len(opinions), self.n_features_in_))
        rows[:, self.opinion_columns_], rows[:, self.quality_columns_] = opinions, quality
        estimator = self.estimator_
        if not isinstance(estimator, BaseFuser) or not get_tags(estimator).input_tags.allow_nan:
            rows = np.where(np.isnan(rows), self.fill_values_, rows)
        names = getattr(self, "feature_names_in_", None)
        return rows if names is None else pd.DataFrame(rows, columns=names, copy=False)
