"""Calibrated, monotone, quality-aware fusion."""

from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import expit, ndtri
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import InputError, make_batch_slices
from ._base import BaseFuser, check_rows, find_measures
from ._evidence import Evidence
from ._opinions import sample_rows, subsample
from ._soft_minimum import compress_below, compute_llr_floor, compute_soft_minimum, fit_soft_minimum

_N_IMPOSTORS_KEPT = 2000  # to simulate the impostors' distribution at any quality
_UPPER_QUANTILE = 0.99  # with the median, it gives that distribution's standard deviation
_MIN_STD = 0.3  # nats; it keeps the standard scores of useless captures near 0


class LikelihoodRatioFuser(BaseFuser):
    r"""Fuse any number of opinions into a calibrated log-likelihood ratio.

    Each expert's opinion is first calibrated on its own into a log-likelihood ratio (LLR)
    :math:`\ell_j`. That is an increasing linear spline of the opinion, times a reliability that
    depends on the capture's quality, so a useless or missing capture gives 0. The fused LLR is
    :math:`\sum_j w_j \ell_j + b`, with :math:`w_j \ge 0`.

    The impostors may be of several kinds that different experts detect, such as other speakers
    and spoofs. Where that clearly fits the training claims better, there is one such sum
    :math:`s_k` for each kind, and the LLR against their mixture is
    :math:`-\log \sum_k e^{-s_k}`. Either way the result never falls when an opinion improves.

    Parameters
    ----------
    quality : str, int or list, optional
        The columns that hold quality measures rather than opinions.
    measures : dict, optional
        For each expert's column, the quality columns that describe its capture. By default all
        of them describe every expert.
    n_knots : int, default=4
        Knots of each expert's spline; 0 gives a straight line.
    max_kinds : int, default=3
        The most kinds of impostor to try; 1 keeps the plain sum.

    Attributes
    ----------
    evidence_ : list
        Each expert's calibration.
    coef_ : ndarray of shape (n_kinds, n_experts + 1)
        Each kind's weights and its offset.
    floor_ : float
        LLRs below this are compressed logarithmically. The training claims are too few to
        support lower ones, and one failed matcher should not overrule the others.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20_000) % 2
    >>> X = rng.normal(2 * y[:, None], size=(len(y), 2))  # each true ratio is 2 * opinion - 2
    >>> LikelihoodRatioFuser().fit(X, y).decision_function([[2, 2], [2, np.nan]]).round()
    array([4., 2.])
    """

    def __init__(
        self,
        quality: Any = None,
        measures: dict[Any, list[Any]] | None = None,
        *,
        n_knots: int = 4,
        max_kinds: int = 3,
    ) -> None:
        self.quality = quality
        self.measures = measures
        self.n_knots = n_knots
        self.max_kinds = max_kinds

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return posterior probabilities, with genuine and impostor claims equally likely a priori.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_claims, 2)
            The probability of an impostor, then that of a genuine claim.
        """
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def standard_score(self, X: Any) -> np.ndarray:
        """Standardise each LLR by those of impostors whose captures are equally reliable.

        One threshold on this score gives the same false acceptance rate at any quality and with
        any experts missing, so an impostor gains nothing by degrading a capture. It assumes that
        the variance of impostors' opinions does not depend on quality, as after T-norm.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of shape (n_claims,)
            Standard deviations above the median of the impostors.
        """
        check_is_fitted(self)
        return self._compute_standard_score(check_rows(self, X, reset=False))

    def _compute_standard_score(self, rows: np.ndarray) -> np.ndarray:
        opinions, quality = self._split(rows)
        reliability = self._standardise(opinions, quality)[1].round(2)
        distinct, inverse = np.unique(reliability, axis=1, return_inverse=True)
        # Fuse the stored impostors' opinions as if they had each combination of reliabilities.
        quantiles = np.empty((2, distinct.shape[1]))
        ranks = [int(level * (self.impostors_.shape[1] - 1)) for level in (0.5, _UPPER_QUANTILE)]
        for batch in make_batch_slices(distinct.shape[1], 64):
            llrs = self._compute_fused_llr(
                self.impostors_[:, None], distinct[:, batch, None], -np.inf
            )
            quantiles[:, batch] = np.sort(llrs, axis=1)[:, ranks].T
        median, upper = quantiles[:, inverse.ravel()]
        std = np.hypot((upper - median) / ndtri(_UPPER_QUANTILE), _MIN_STD)
        return (self._decide(opinions, quality, -np.inf) - median) / std

    def _fit(self, opinions: np.ndarray, quality: np.ndarray, genuine: np.ndarray) -> None:
        check_scalar(self.n_knots, "n_knots", Integral, min_val=0)
        check_scalar(self.max_kinds, "max_kinds", Integral, min_val=1)
        self.measure_masks_ = find_measures(self)
        rows = sample_rows(genuine, 40_000)
        opinions, quality, genuine = opinions[rows], quality[rows], genuine[rows]
        self.evidence_ = []
        for column, opinion, mask in zip(
            self.opinion_columns_, opinions.T, self.measure_masks_, strict=True
        ):
            known = ~np.isnan(opinion)
            if genuine[known].all() or not genuine[known].any():
                raise InputError(f"column {column} lacks opinions on genuine or on impostor claims")
            self.evidence_.append(
                Evidence.from_claims(
                    opinion[known], quality[known][:, mask], genuine[known], self.n_knots
                )
            )
        z, reliability = self._standardise(opinions, quality)
        self.floor_ = compute_llr_floor(genuine)
        self.coef_ = self._fit_weights(z, reliability, genuine)
        complete = ~genuine & ~np.isnan(opinions).any(axis=1)
        self.impostors_ = subsample(
            z.T[complete if complete.any() else ~genuine], _N_IMPOSTORS_KEPT
        ).T.copy()

    def _fit_weights(
        self, z: np.ndarray, reliability: np.ndarray, genuine: np.ndarray
    ) -> np.ndarray:
        """Fit one weighted sum, then add kinds of impostor while each lowers the loss enough."""
        n_experts, n_rarer = len(z), np.bincount(genuine).min()
        calibrated, linear = (
            np.clip(
                np.column_stack(self._compute_terms(z, reliability, self.floor_, one_kind)),
                -100,
                100,
            )
            for one_kind in (True, False)
        )
        identity = np.eye(n_experts + 1)
        lower_bounds = np.append(np.zeros(n_experts), -np.inf)  # the offset is free
        fit = partial(fit_soft_minimum, genuine=genuine, lower_bounds=lower_bounds)
        # The LLRs of independent experts add, so the prior is centred on weights of 1.
        plain_sum = np.append(np.ones(n_experts), 0)
        coef, loss = fit(
            calibrated, start=plain_sum[None], prior_mean=plain_sum, prior_precision=10 * identity
        )
        for n_kinds in range(2, min(self.max_kinds, n_experts) + 1):
            # Another kind must save a tenth of the loss, and twice Akaike's penalty for it.
            required_gain = max(0.1 * loss, (n_experts + 1) / n_rarer)
            if required_gain >= loss:
                break
            start = np.zeros((n_kinds, n_experts + 1))  # each kind starts with its own experts
            start[np.arange(n_experts) % n_kinds, np.arange(n_experts)] = 3.0
            new_coef, new_loss = fit(
                linear, start=start, prior_mean=0 * plain_sum, prior_precision=0.01 * identity
            )
            if new_loss > loss - required_gain:
                break
            coef, loss = new_coef, new_loss
        return coef

    def _standardise(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Return standardised opinions and reliabilities, each of shape (n_experts, n_claims)."""
        parts = zip(self.evidence_, opinions.T, self.measure_masks_, strict=True)
        return np.stack([e.standardise(o, quality[:, mask]) for e, o, mask in parts], axis=1)

    def _compute_terms(
        self, z: np.ndarray, reliability: np.ndarray, floor: float, one_kind: bool
    ) -> list[np.ndarray]:
        """Return the terms of the weighted sum: each expert's LLR, and ones for the offset."""
        terms = [
            compress_below(evidence.compute_llr(*values), floor)
            if one_kind
            else evidence.compute_linear_llr(*values)
            for evidence, *values in zip(self.evidence_, z, reliability, strict=True)
        ]
        return [*terms, np.ones_like(terms[0])]

    def _compute_fused_llr(
        self, z: np.ndarray, reliability: np.ndarray, floor: float
    ) -> np.ndarray:
        terms = self._compute_terms(z, reliability, floor, len(self.coef_) == 1)
        llrs_by_kind = reduce(np.add, map(np.multiply.outer, self.coef_.T, terms, strict=True))
        return compress_below(compute_soft_minimum(llrs_by_kind), floor)

    def _decide(
        self, opinions: np.ndarray, quality: np.ndarray, floor: float | None = None
    ) -> np.ndarray:
        ratios = np.empty(len(opinions))
        for batch in make_batch_slices(len(opinions), 2**13):
            z, reliability = self._standardise(opinions[batch], quality[batch])
            ratios[batch] = self._compute_fused_llr(
                z, reliability, self.floor_ if floor is None else floor
            )
        # An infinitely bad opinion rejects the claim whatever the others say.
        vetoed = np.isneginf(opinions * [evidence.scale for evidence in self.evidence_])
        return np.where(vetoed.any(axis=1), -1e30, ratios)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
