"""Prior-weighted logistic fusion and calibration."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit
from sklearn import config_context
from sklearn.utils import check_scalar

from ._opinions import TolerantFuser, compute_balanced_std, compute_weighted_sum, sample_rows

_TOLERANCE = 1e-6  # on the gradient of the loss, with standardised features
_MAX_START_LLR = 30  # beyond it the loss has no curvature in floating point, so Newton steps fail


class LogisticFit(NamedTuple):
    """The log-likelihood ratio ``features @ coef + intercept``, and its penalised loss in nats."""

    coef: np.ndarray
    intercept: float
    loss: float
    n_iter: int  # Newton steps on all the claims


def fit_logistic(
    features: np.ndarray,
    genuine: np.ndarray,
    weights: np.ndarray,
    prior: float = 0.5,
    alpha: float = 0.01,
    start: LogisticFit | None = None,
) -> LogisticFit:
    """Minimise the prior-weighted cross-entropy that :class:`LogisticFuser` states."""
    from sklearn.linear_model import LogisticRegression  # slow to import, and unused in scoring

    sample = sample_rows(genuine)
    sampled = np.asfortranarray(features[sample])
    centre, scale = (
        sampled.mean(axis=0),
        compute_balanced_std(sampled, genuine[sample], weights[sample]),
    )
    standardised = (features - centre) / scale
    penalty = alpha / np.bincount(genuine, weights).min()
    model = LogisticRegression(
        alpha=penalty, solver="newton-cholesky", tol=_TOLERANCE, warm_start=True
    )
    if start is not None and np.abs(sampled @ start.coef + start.intercept).max() < _MAX_START_LLR:
        model.coef_ = (start.coef * scale)[None]
        model.intercept_ = np.array([start.intercept + start.coef @ centre + logit(prior)])
    # With many claims, most Newton steps are taken on a sample of them.
    for rows in [sample] * (len(sample) < len(genuine)) + [slice(None)]:
        y = genuine[rows].view(np.uint8)
        balanced = weights[rows] * ([1 - prior, prior] / np.bincount(y, weights[rows]))[y]
        with config_context(assume_finite=True, skip_parameter_validation=True):
            model.fit(standardised[rows], y, balanced)
    theta, offset = model.coef_[0], model.intercept_[0]
    margins = (2.0 * y - 1) * (standardised @ theta + offset)
    loss = -balanced @ log_expit(margins) + penalty * (theta @ theta) / 2
    coef = theta / scale
    return LogisticFit(coef, offset - coef @ centre - logit(prior), loss, int(model.n_iter_[0]))


def fit_nonnegative_logistic(
    features: np.ndarray, genuine: np.ndarray, weights: np.ndarray, start: LogisticFit | None = None
) -> LogisticFit:
    """Fit with no negative coefficient by an active-set method, warm-started from ``start``."""
    active = np.ones(features.shape[1], dtype=bool) if start is None else start.coef > 0
    may_enter = ~active  # each feature enters at most once, which bounds the iterations
    balanced = weights / np.bincount(genuine, weights)[genuine.view(np.uint8)]
    while True:
        fit = fit_logistic(features * active, genuine, weights, start=start)
        fit = fit._replace(coef=fit.coef * active)
        if (fit.coef < 0).any():
            active[np.argmin(fit.coef * features.std(axis=0))] = False
            start = None  # without that feature, the fit may saturate on the wrong side
            continue
        gradient = balanced * (expit(features @ fit.coef + fit.intercept) - genuine) @ features
        if not (entering := may_enter & (gradient < 0)).any():
            return fit
        active, may_enter = active | entering, may_enter & ~entering


class LogisticFuser(TolerantFuser):
    r"""Fuse opinions linearly into a calibrated log-likelihood ratio, or calibrate one expert.

    The score :math:`\ell = w \cdot o + b` minimises

    .. math::
        \pi \, \mathrm{mean}_{genuine} \log(1 + e^{-\ell - \lambda})
        + (1 - \pi) \, \mathrm{mean}_{impostor} \log(1 + e^{\ell + \lambda})

    with :math:`\lambda = \log(\pi / (1 - \pi))`, so it does not depend on how many claims each
    class has. ``predict`` accepts a ratio above 1; for another prior or other costs, compare
    ``decision_function`` with their Bayes threshold.

    Parameters
    ----------
    prior : float, default=0.5
        :math:`\pi`, the fraction of genuine claims at which the fit is to be most accurate.
    alpha : float, default=0.01
        Ridge penalty on the standardised weights, per claim of the rarer class. It keeps the
        ratios finite when the training claims are separable.
    quality : str, int or list, optional
        Columns that are not opinions, and are ignored.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_experts)
        The weights :math:`w`.
    intercept_ : ndarray of shape (1,)
        The offset :math:`b`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(100_000) % 2
    >>> scores = rng.normal(2 * y)[:, None]  # the true ratio is 2 * score - 2
    >>> LogisticFuser().fit(scores, y).decision_function([[0.0], [2.5]]).round(1)
    array([-2.,  3.])
    """

    def __init__(self, prior: float = 0.5, alpha: float = 0.01, quality: Any = None) -> None:
        self.prior = prior
        self.alpha = alpha
        self.quality = quality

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

    def _fit_finite(
        self,
        opinions: np.ndarray,
        quality: np.ndarray,
        genuine: np.ndarray,
        sample_weight: np.ndarray,
    ) -> None:
        check_scalar(self.prior, "prior", Real, min_val=0, max_val=1, include_boundaries="neither")
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        fit = fit_logistic(opinions, genuine, sample_weight, self.prior, self.alpha)
        self.coef_, self.intercept_ = fit.coef[None], np.array([fit.intercept])
        self.signs_ = np.where(fit.coef < 0, -1.0, 1.0)

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        return compute_weighted_sum(opinions, self.coef_[0]) + self.intercept_[0]
