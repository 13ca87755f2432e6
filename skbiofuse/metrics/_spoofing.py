"""Metrics for spoofs: the architecture-agnostic detection cost, APCER and BPCER."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..base import InputError
from ._sorted import (
    SortedClass,
    check_scores,
    check_threshold,
    check_weights,
    compute_rate,
    require_claims,
)

# The priors and costs of ASVspoof 5, for genuine trials, zero-effort impostors and spoofs.
_PRIORS = (0.9405, 0.0095, 0.05)
_COSTS = (1.0, 10.0, 10.0)


def a_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    spoof: ArrayLike,
    threshold: float = 0.0,
    *,
    priors: Sequence[float] = _PRIORS,
    costs: Sequence[float] = _COSTS,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the architecture-agnostic detection cost (a-DCF; Shim et al. 2024) at a threshold.

    It is the sum of ``prior * cost * error rate`` over genuine trials, zero-effort impostors and
    spoofs, divided by that of accepting or rejecting every trial, whichever is cheaper.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor or a spoof.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine.
    spoof : array-like of bool, shape (n_claims,)
        True for a spoof, as in ``ScoreTable.spoof``.
    threshold : float, default=0
        A claim is accepted where its score is strictly greater.
    priors : three floats, default=(0.9405, 0.0095, 0.05)
        The probabilities of a genuine trial, a zero-effort impostor and a spoof.
    costs : three floats, default=(1, 10, 10)
        The cost of an error on each. Both defaults are those of ASVspoof 5.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The normalised cost: 0 with no errors, and 1 for the better constant decision.

    Examples
    --------
    >>> a_dcf([1, 0, 0], [2, -1, 1], spoof=[0, 0, 1], priors=(0.5, 0.25, 0.25), costs=(1, 1, 1))
    0.5
    """
    classes = _sort_class_scores(y_true, y_score, spoof, sample_weight)
    return float(_compute_cost(classes, np.array([check_threshold(threshold)]), priors, costs)[0])


def min_a_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    spoof: ArrayLike,
    *,
    priors: Sequence[float] = _PRIORS,
    costs: Sequence[float] = _COSTS,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute :func:`a_dcf` at the best threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor or a spoof.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine.
    spoof : array-like of bool, shape (n_claims,)
        True for a spoof, as in ``ScoreTable.spoof``.
    priors : three floats, default=(0.9405, 0.0095, 0.05)
        The probabilities of a genuine trial, a zero-effort impostor and a spoof.
    costs : three floats, default=(1, 10, 10)
        The cost of an error on each. Both defaults are those of ASVspoof 5.
    sample_weight : array-like of shape (n_claims,), optional
        The weight of each claim.

    Returns
    -------
    float
        The least normalised cost, from 0 to 1.

    Examples
    --------
    >>> min_a_dcf([1, 0, 0], [2, -1, 1], spoof=[0, 0, 1])
    0.0
    """
    classes = _sort_class_scores(y_true, y_score, spoof, sample_weight)
    # The cost is least just below a genuine score, or where everything is rejected.
    thresholds = np.append(np.nextafter(classes[0].scores, -np.inf), np.inf)
    return float(_compute_cost(classes, thresholds, priors, costs).min())


def apcer(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float = 0.0,
    *,
    species: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the attack presentation classification error rate (ISO/IEC 30107-3).

    Parameters
    ----------
    y_true : array-like of shape (n_presentations,)
        1 or True for a bona fide presentation; 0, -1 or False for an attack.
    y_score : array-like of shape (n_presentations,)
        Higher for more likely bona fide.
    threshold : float, default=0
        A presentation is classified as bona fide where its score is strictly greater.
    species : array-like of shape (n_presentations,), optional
        Each attack's instrument species, such as ``"print"``; ignored where bona fide. The standard
        defines the rate per species, and the highest is returned. By default all are one species.
    sample_weight : array-like of shape (n_presentations,), optional
        The weight of each presentation.

    Returns
    -------
    float
        The fraction of attacks that are classified as bona fide.

    Examples
    --------
    >>> apcer([1, 0, 0, 0], [2, -1, -1, 1], species=[None, "print", "screen", "screen"])
    0.5
    """
    is_bona_fide, scores = check_scores(y_true, y_score)
    weights = check_weights(sample_weight, len(scores))
    is_attack = ~is_bona_fide if weights is None else ~is_bona_fide & (weights > 0)
    require_claims(np.count_nonzero(is_attack), "attack")
    labels = np.zeros(len(scores)) if species is None else np.asarray(species, dtype=str)
    if labels.shape != scores.shape:
        raise InputError(f"species must hold a label for each of the {len(scores)} presentations")
    is_accepted = scores > check_threshold(threshold)
    masks = (is_attack & (labels == label) for label in np.unique(labels[is_attack]))
    return max(compute_rate(is_accepted & mask, mask, weights, "attack") for mask in masks)


def bpcer(
    y_true: ArrayLike,
    y_score: ArrayLike,
    threshold: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the bona fide presentation classification error rate (ISO/IEC 30107-3).

    Parameters
    ----------
    y_true : array-like of shape (n_presentations,)
        1 or True for a bona fide presentation; 0, -1 or False for an attack.
    y_score : array-like of shape (n_presentations,)
        Higher for more likely bona fide.
    threshold : float, default=0
        A presentation is classified as bona fide where its score is strictly greater.
    sample_weight : array-like of shape (n_presentations,), optional
        The weight of each presentation.

    Returns
    -------
    float
        The fraction of bona fide presentations that are classified as attacks.

    Examples
    --------
    >>> bpcer([1, 1, 0], [2, 0, -1])
    0.5
    """
    is_bona_fide, scores = check_scores(y_true, y_score)
    is_rejected = is_bona_fide & (scores <= check_threshold(threshold))
    return compute_rate(is_rejected, is_bona_fide, sample_weight, "bona fide")


def _sort_class_scores(
    y_true: ArrayLike, y_score: ArrayLike, spoof: ArrayLike, sample_weight: ArrayLike | None
) -> list[SortedClass]:
    genuine, scores = check_scores(y_true, y_score)
    is_spoof = np.asarray(spoof)
    if is_spoof.shape != genuine.shape or not np.isin(is_spoof, (0, 1)).all():
        raise InputError(f"spoof must hold True or False for each of the {len(genuine)} claims")
    is_spoof = is_spoof.astype(bool)
    if (is_conflict := genuine & is_spoof).any():
        raise InputError("the claim is both genuine and a spoof", int(is_conflict.argmax()))
    masks = {"genuine": genuine, "zero-effort impostor": ~genuine & ~is_spoof, "spoof": is_spoof}
    weights = check_weights(sample_weight, len(scores))
    return [SortedClass(scores, mask, weights, kind) for kind, mask in masks.items()]


def _compute_cost(
    classes: list[SortedClass],
    thresholds: np.ndarray,
    priors: Sequence[float],
    costs: Sequence[float],
) -> np.ndarray:
    if len(priors) != 3 or not (min(priors) > 0 and abs(sum(priors) - 1) < 1e-3):
        raise ValueError(f"priors must be three positive numbers that sum to 1; got {priors!r}")
    if len(costs) != 3 or not all(0 < cost < np.inf for cost in costs):
        raise ValueError(f"costs must be three positive numbers; got {costs!r}")
    weights = np.multiply(priors, costs)
    rates = np.array([claims.sum_rejected(thresholds) / claims.total_weight for claims in classes])
    rates[1:] = 1 - rates[1:]
    return weights @ rates / min(weights[0], weights[1:].sum())
