"""Thresholds that hold a false acceptance rate (FAR) on people who were not in the trials.

A pair of people gives many trials that share much of their score, so the effective sample size is
the number of pairs.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

_TAIL_SHARE_RANGE = (0.05, 0.2)  # of the scores that the tail is fitted to: many pairs, few pairs
_MIN_PAIRS_IN_TAIL = 10


def compute_quantiles(scores: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return, for each rate, the lowest score that at most this share of ``scores`` exceeds."""
    return np.quantile(scores, 1 - rates, axis=0, method="higher")


def compute_prediction_factor(rates: np.ndarray, pair_count: int) -> np.ndarray:
    """Return the ratio of the Student-t prediction bound to the normal quantile.

    About half the scores' variance lies between pairs, which gives Student's t four degrees of
    freedom a pair (Satterthwaite).
    """
    levels = np.minimum(rates, 0.25)
    bounds = stdtrit(4 * max(pair_count - 1, 1), levels) * np.sqrt(1 + 0.5 / pair_count)
    return bounds / ndtri(levels)


def compute_upper_bounds(scores: np.ndarray, pairs: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return the upper prediction bound of impostors' scores at each rate, less a standard error.

    The upper tail is extrapolated as an exponential (peaks over threshold). That is heavier than
    a normal tail, so a rate too low to be read off the scores is met conservatively.

    Parameters
    ----------
    scores : ndarray of shape (n_trials,)
        The impostors' scores.
    pairs : ndarray of shape (n_trials,)
        A label for each trial's pair of people.
    rates : ndarray of shape (n_rates,)
        False acceptance rates.

    Returns
    -------
    ndarray of shape (n_rates,)
        The thresholds.
    """
    pair_count = len(np.unique(pairs))
    rates = rates / (1 + np.minimum(1 / np.sqrt(pair_count * rates), 0.5))
    shares = np.maximum(np.clip(_MIN_PAIRS_IN_TAIL / pair_count, *_TAIL_SHARE_RANGE), rates)
    starts = compute_quantiles(scores, shares)
    scales = np.array([np.maximum(scores - start, 0).mean() for start in starts]) / shares
    bounds = np.maximum(starts + scales * np.log(shares / rates), compute_quantiles(scores, rates))
    factors = compute_prediction_factor(rates, pair_count)
    return bounds + np.abs(bounds - np.median(scores)) * (factors - 1)
