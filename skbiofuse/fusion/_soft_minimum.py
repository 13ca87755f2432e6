"""Logistic regression whose log-likelihood ratio (LLR) is a soft minimum of linear functions."""

import numpy as np
from scipy.optimize import minimize


def compute_soft_minimum(llrs: np.ndarray) -> np.ndarray:
    """Combine the LLRs against several kinds of impostor into one against their mixture.

    Parameters
    ----------
    llrs : ndarray of shape (n_kinds, ...)
        The LLR against each kind. Their offsets include the kinds' prior probabilities.

    Returns
    -------
    ndarray
        ``-log(sum(exp(-llrs)))`` over the first axis, which is high only if all of them are.
    """
    if len(llrs) == 1:
        return llrs[0]
    minimum = llrs.min(axis=0)
    return minimum - np.log(np.exp(minimum - llrs).sum(axis=0))


def compute_llr_floor(genuine: np.ndarray) -> float:
    """Return the lowest LLR that the number of genuine training claims can support.

    An outcome that none of n claims shows may still have a rate of 3 / n (the rule of three).
    Adding 30 to n keeps the floor below 0 for very few claims.

    Parameters
    ----------
    genuine : ndarray of bool, shape (n_claims,)
        Which claims are genuine.

    Returns
    -------
    float
        In nats.
    """
    return float(np.log(3 / (genuine.sum() + 30)))


def compress_below(llr: np.ndarray, floor: float) -> np.ndarray:
    """Compress LLRs logarithmically below a floor, which keeps their order.

    Parameters
    ----------
    llr : ndarray
        In nats.
    floor : float
        From `compute_llr_floor`, or ``-inf`` for no compression.

    Returns
    -------
    ndarray
        ``llr`` above the floor, and ``floor - log(1 + floor - llr)`` below it.
    """
    return np.maximum(llr, floor) - np.log1p(np.maximum(floor - llr, 0))


def fit_soft_minimum(
    features: np.ndarray,
    genuine: np.ndarray,
    *,
    start: np.ndarray,
    lower_bounds: np.ndarray,
    prior_mean: np.ndarray,
    prior_precision: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Fit ``compress_below(compute_soft_minimum(coef @ features.T), floor)`` by L-BFGS-B.

    The loss is the cross-entropy with the two classes weighted equally, plus a Gaussian prior on
    each row of coefficients. The prior's weight is one over the size of the rarer class.

    Parameters
    ----------
    features : ndarray of shape (n_claims, n_features)
        Include a column of ones for an intercept.
    genuine : ndarray of bool, shape (n_claims,)
        Which claims are genuine.
    start : ndarray of shape (n_kinds, n_features)
        The first coefficients, a row for each kind of impostor.
    lower_bounds, prior_mean : ndarray of shape (n_features,)
        For each row of coefficients.
    prior_precision : ndarray of shape (n_features, n_features)
        The inverse of the prior's covariance.

    Returns
    -------
    coef : ndarray of shape (n_kinds, n_features)
        The fitted coefficients.
    loss : float
        In nats.
    """
    counts = np.bincount(genuine, minlength=2)
    weights, signs = 0.5 / counts[genuine.astype(int)], np.where(genuine, -1.0, 1.0)
    precision, columns = prior_precision / counts.min(), np.ascontiguousarray(features.T)
    floor = compute_llr_floor(genuine)

    def compute_loss_and_gradient(theta: np.ndarray) -> tuple[float, np.ndarray]:
        coef = theta.reshape(start.shape)
        llrs_by_kind = coef @ columns
        llr = compute_soft_minimum(llrs_by_kind)
        error_log_odds = signs * compress_below(llr, floor)  # the log odds of the wrong class
        odds = np.exp(-np.minimum(np.abs(error_log_odds), 60))
        loss = weights @ (np.maximum(error_log_odds, 0) + np.log1p(odds))
        # The chain rule, through the cross-entropy, the compression and the soft minimum.
        slope = weights * signs * np.where(error_log_odds > 0, 1, odds) / (1 + odds)
        slope /= 1 + np.maximum(floor - llr, 0)
        posteriors = (
            np.exp(np.maximum(llr - llrs_by_kind, -60)) if len(coef) > 1 else np.ones((1, 1))
        )
        prior_gradient = (coef - prior_mean) @ precision
        gradient = (posteriors * slope) @ columns.T + prior_gradient
        return loss + np.sum(prior_gradient * (coef - prior_mean)) / 2, gradient.ravel()

    bounds = [(low, np.inf) for low in np.tile(lower_bounds, len(start))]
    options = {"maxiter": 200, "ftol": 1e-8, "gtol": 1e-6, "maxcor": 20}
    fit = minimize(
        compute_loss_and_gradient, start.ravel(), jac=True, bounds=bounds, options=options
    )
    return fit.x.reshape(start.shape), float(fit.fun)
