"""Closed-set and open-set identification rates, from a score per sample and enrolled person."""

import numpy as np
from numpy.typing import ArrayLike

from ..base import InputError, same_person
from ._sorted import check_weights
from ._thresholds import error_curve, frr_at_far


def cumulative_match(
    y_true: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> np.ndarray:
    """Compute the closed-set identification rate within each rank.

    A tie counts against the true person, and a score of ``-inf`` or NaN never identifies anyone.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The person in each sample. All must be enrolled.
    scores : array-like of shape (n_samples, n_people)
        Each sample's score against each enrolled person.
    classes : array-like of shape (n_people,)
        The people of the columns.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each sample.

    Returns
    -------
    ndarray of shape (n_people,)
        The fraction of samples whose person is the best match, among the best two, and so on.

    Raises
    ------
    InputError
        If a sample is of a stranger, who has no rank.

    Examples
    --------
    >>> cumulative_match(["ann", "bo"], [[2, 1], [4, 3]], ["ann", "bo"])
    array([0.5, 1. ])
    """
    enrolled, mated_scores, ranks, _ = _rank_searches(y_true, scores, classes)
    if not enrolled.all():
        raise InputError(
            "the person is not enrolled; detection_identification_rate counts strangers",
            int(enrolled.argmin()),
        )
    weights = check_weights(sample_weight, len(mated_scores))
    weights = np.ones(len(mated_scores)) if weights is None else weights
    scored = mated_scores > -np.inf
    return (
        np.bincount(ranks[scored] - 1, weights[scored], np.size(classes)).cumsum() / weights.sum()
    )


def detection_identification_curve(
    y_true: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike,
    rank: int = 1,
    *,
    sample_weight: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the open-set detection and identification rate against the false alarm rate.

    An enrolled person is detected and identified if their mated score is above the threshold and
    within ``rank``, ties counting against them. A stranger raises a false alarm if any of their
    scores is above it. ISO/IEC 19795-1 calls the two rates 1 - FNIR and FPIR.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The person in each sample. Those not in ``classes`` are strangers.
    scores : array-like of shape (n_samples, n_people)
        Each sample's score against each enrolled person; ``-inf`` or NaN where there is none.
    classes : array-like of shape (n_people,)
        The people of the columns.
    rank : int, default=1
        The length of the list of candidates.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each sample.

    Returns
    -------
    false_alarm_rates : ndarray of shape (n_thresholds,)
        The fraction of strangers' samples that match anyone.
    rates : ndarray of shape (n_thresholds,)
        The fraction of enrolled people's samples that are detected and identified.
    thresholds : ndarray of shape (n_thresholds,)
        Ascending, one for every distinct set of decisions.

    Raises
    ------
    InputError
        If there is no sample of a stranger, or none of an enrolled person.

    Examples
    --------
    >>> scores = [[5, 1], [4, 3], [2, 0]]
    >>> detection_identification_curve(["ann", "bo", "cy"], scores, ["ann", "bo"])[:2]
    (array([1., 0., 0.]), array([0.5, 0.5, 0. ]))
    """
    claims = _convert_to_claims(y_true, scores, classes, rank)
    false_alarms, misses, thresholds = error_curve(*claims, sample_weight=sample_weight)
    return false_alarms, 1 - misses, thresholds


def detection_identification_rate(
    y_true: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike,
    false_alarm_rate: float = 0.01,
    rank: int = 1,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the point of :func:`detection_identification_curve` at one false alarm rate.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The person in each sample. Those not in ``classes`` are strangers.
    scores : array-like of shape (n_samples, n_people)
        Each sample's score against each enrolled person; ``-inf`` or NaN where there is none.
    classes : array-like of shape (n_people,)
        The people of the columns.
    false_alarm_rate : float, default=0.01
        The threshold is the lowest at which at most this fraction of strangers match anyone.
    rank : int, default=1
        The length of the list of candidates.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each sample.

    Returns
    -------
    float
        The fraction of enrolled people's samples that are detected and identified.

    Examples
    --------
    >>> detection_identification_rate(["ann", "bo", "cy"], [[5, 1], [4, 3], [2, 0]], ["ann", "bo"])
    0.5
    """
    claims = _convert_to_claims(y_true, scores, classes, rank)
    return 1 - frr_at_far(*claims, false_alarm_rate, sample_weight=sample_weight)


def _rank_searches(
    y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike
) -> tuple[np.ndarray, ...]:
    """Return whether each sample is enrolled, its mated score and rank, and its top score."""
    is_mated = same_person(y_true, classes)
    if np.shape(scores) != is_mated.shape:
        raise InputError(f"scores must have shape {is_mated.shape}; got {np.shape(scores)}")
    if not is_mated.any():
        raise InputError("no sample is of an enrolled person")
    matrix = np.fmax(np.asarray(scores, dtype=float), -np.inf)
    mated_scores = matrix.max(axis=1, where=is_mated, initial=-np.inf)
    return (
        is_mated.any(axis=1),
        mated_scores,
        (matrix >= mated_scores[:, None]).sum(axis=1),
        matrix.max(axis=1),
    )


def _convert_to_claims(
    y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the searches as claims: false alarms become false acceptances, misses rejections."""
    if not rank >= 1:
        raise ValueError(f"rank must be at least 1; got {rank!r}")
    enrolled, mated_scores, ranks, top = _rank_searches(y_true, scores, classes)
    if enrolled.all():
        raise InputError("no sample is of a stranger, so there is no false alarm rate")
    return enrolled, np.where(enrolled, np.where(ranks <= rank, mated_scores, -np.inf), top)
