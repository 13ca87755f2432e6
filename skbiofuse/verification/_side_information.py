"""What the gallery shows about each client's template: the side information of a claim row."""

from typing import NamedTuple

import numpy as np


class SideInformation(NamedTuple):
    """One expert's statistics of some templates, each of shape (n_clients,); NaN if unknown.

    The cohort is the other enrolled people. Each member is scored on the template while left out
    of the scorer, as a stranger is. Counts are given as standard errors, which are bounded.
    """

    sample_error: np.ndarray  # 1 / sqrt(number of enrolled samples)
    own_score: np.ndarray  # the mean opinion of each enrolled sample on the others
    cohort_error: np.ndarray  # 1 / sqrt(1 + number of cohort members)
    cohort_mean: np.ndarray  # of the members' opinions on the template
    cohort_std: np.ndarray
    cohort_affinity: np.ndarray  # that mean before the scorer adapts to the cohort
    cohort_cohesion: np.ndarray  # the members' mean affinity to one another


def summarize_cohort_scores(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the number of members, and the mean and deviation of their scores on each template.

    ``scores`` has the shape (n_members, n_captures, n_templates), with NaN for an absent trial.
    """
    is_known = np.isfinite(scores)
    trial_counts = is_known.sum(axis=(0, 1))
    trial_counts = np.where(trial_counts > 0, trial_counts, np.nan)
    mean = np.where(is_known, scores, 0).sum(axis=(0, 1)) / trial_counts
    variance = np.where(is_known, (scores - mean) ** 2, 0).sum(axis=(0, 1)) / trial_counts
    member_counts = is_known.any(axis=1).sum(axis=0)
    return member_counts, mean, np.where(member_counts > 1, np.sqrt(variance), np.nan)


def compute_side_information(
    opinions: np.ndarray,
    affinities: np.ndarray,
    own_scores: np.ndarray,
    sample_counts: np.ndarray,
    cohesion: float,
) -> SideInformation:
    """Reduce the cohort's trials on some templates to their side information.

    ``opinions`` and ``affinities`` are those trials with and without adaptation, as from
    `CohortCosineScorer.leave_out_trials`.
    """
    member_counts, mean, std = summarize_cohort_scores(opinions)
    return SideInformation(
        1 / np.sqrt(np.maximum(sample_counts, 1)),
        own_scores,
        1 / np.sqrt(1 + member_counts),
        mean,
        std,
        summarize_cohort_scores(affinities)[1],
        np.where(member_counts > 1, cohesion, np.nan),
    )
