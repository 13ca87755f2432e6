"""Z-normalisation of opinions, for a fusion that takes no side information.

Such a fusion is fitted on the world's trials, and a client's device or a changed cohort can raise
impostors' opinions above those. docs/calibration.md has the formula.
"""

import numpy as np

from ._side_information import SideInformation


def compute_world_statistics(impostor: np.ndarray, genuine: np.ndarray) -> np.ndarray:
    """Return each expert's impostor mean and deviation and its genuine mean, as (3, n_experts).

    The deviation is negative for an expert that gives distances.
    """
    impostor, genuine = np.ma.masked_invalid(impostor), np.ma.masked_invalid(genuine)
    mean, genuine_mean = impostor.mean(axis=0).filled(0), genuine.mean(axis=0).filled(0)
    deviation = np.fmax(impostor.std(axis=0).filled(0), 0.01 * abs(genuine_mean - mean) + 1e-12)
    return np.array([mean, np.where(genuine_mean < mean, -deviation, deviation), genuine_mean])


def compute_device_features(side: SideInformation, statistics: np.ndarray) -> np.ndarray:
    """Return the predictors of a device's effect, on a last axis.

    Opinions are rescaled so that the world's impostor mean is 0 and its genuine mean is 1. A
    client with one sample has no own score, and is given the midpoint.
    """
    mean, deviation, genuine_mean = statistics
    gap = np.where(genuine_mean == mean, deviation, genuine_mean - mean)
    own_score, cohort_mean = (side.own_score - mean) / gap, (side.cohort_mean - mean) / gap
    cohort_weight = 1 - side.cohort_error
    features = [
        np.nan_to_num(own_score, nan=0.5).clip(0, 2),
        cohort_weight,
        cohort_weight * cohort_mean,
    ]
    return np.nan_to_num(np.stack([np.ones_like(own_score), *features], axis=-1))


def normalize_opinions(
    opinions: np.ndarray, side: SideInformation, statistics: np.ndarray, device_shares: np.ndarray
) -> np.ndarray:
    """Lower and narrow the opinions until impostors' are distributed as in the world's trials.

    The cohort's mean and variance on each template are pooled with the world's, which count as
    one member. The shift is that mean less its standard error, and at least ``device_shares`` of
    the way to the world's genuine mean.
    """
    mean, deviation, genuine_mean = statistics
    cohort_weight = 1 - side.cohort_error**2
    shift = np.fmax(cohort_weight * (side.cohort_mean - mean) / deviation - side.cohort_error, 0)
    # The mean over all templates is more precise. An adaptive scorer removes that much by itself.
    common_mean = side.cohort_cohesion + side.cohort_mean - side.cohort_affinity
    shift = np.fmax(shift, cohort_weight * (common_mean - mean) / deviation)
    shift = np.maximum(shift, device_shares * (genuine_mean - mean) / deviation)
    variance = 1 + cohort_weight * np.fmax((side.cohort_std / deviation) ** 2 - 1, 0)
    return mean + (opinions - mean - shift * deviation) / np.sqrt(variance)
