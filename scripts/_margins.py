"""Margins and thresholds that hold the false acceptance rate (FAR) on corpora left out of training.

A calibrator is overconfident on a new device, most of all for a lone client. Its ratios on each
left-out corpus show by how much, so they set a margin and the threshold.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

TARGET_FAR = 0.01  # at which the margins are fitted
_SIMULATED_COVERAGE = 0.95  # the share of the simulated conditions in which the rate must hold
_SMOOTHING = 0.3  # the width, in nats, of the sigmoid that replaces the step at the threshold
_REAL_PENALTY, _SIMULATED_PENALTY = 0.5, 0.015  # on a condition's squared log excess FAR
_RIDGE_PENALTY = 0.01


@dataclass(frozen=True)
class Conditions:
    """Trials in conditions, each of which has a limit on its FAR."""

    genuine: np.ndarray  # these four have an entry per trial
    weights: np.ndarray
    numbers: np.ndarray
    is_evaluation: np.ndarray  # over ten clients with several samples, on a real device
    limits: np.ndarray  # these two have an entry per condition
    is_simulated: np.ndarray

    @classmethod
    def from_labels(cls, labels: pd.DataFrame) -> Conditions:
        """Set each limit to the target plus one standard error, given the pairs of people."""
        numbers = pd.factorize(labels["condition"])[0]
        groups = labels.assign(is_simulated=labels["kind"] == "simulated").groupby(numbers)
        person_counts = groups["person_count"].median().to_numpy()
        pair_counts = person_counts * (person_counts - 1) / 2
        limits = TARGET_FAR + np.sqrt(TARGET_FAR / pair_counts)
        genuine, weights = labels["is_genuine"].to_numpy(), labels["weight"].to_numpy()
        is_evaluation = (labels["cell"] == labels["cell"].max()) & (labels["kind"] != "simulated")
        is_simulated = groups["is_simulated"].any().to_numpy()
        return cls(genuine, weights, numbers, is_evaluation.to_numpy(), limits, is_simulated)


def find_threshold(scores: np.ndarray, conditions: Conditions) -> float:
    """Return the lowest threshold that holds every real condition's limit, and most others'."""
    impostor = ~conditions.genuine
    groups = pd.Series(scores[impostor]).groupby(conditions.numbers[impostor])
    thresholds = groups.apply(lambda own: own.quantile(1 - conditions.limits[own.name]))
    is_simulated = conditions.is_simulated[thresholds.index]
    return max(
        thresholds[~is_simulated].max(), thresholds[is_simulated].quantile(_SIMULATED_COVERAGE)
    )


def fit_margins(
    scores: np.ndarray, features: list[np.ndarray], conditions: Conditions
) -> list[np.ndarray]:
    """Return each expert's margin, as a quadratic form in its ``features``, whose first is 1.

    They minimise the genuine claims' logistic loss, plus a penalty on each condition's excess FAR.
    Their mean is 0, which leaves the level of the ratios to the threshold.
    """
    pairs = [np.triu_indices(x.shape[1]) for x in features]
    threshold, genuine = find_threshold(scores, conditions), conditions.genuine
    impostor_counts = np.maximum(np.bincount(conditions.numbers, ~genuine), 1)
    kept = np.flatnonzero(genuine | (scores > np.quantile(scores[~genuine], 0.85)))
    design = np.hstack(
        [x[kept][:, i] * x[kept][:, j] for x, (i, j) in zip(features, pairs, strict=True)]
    )
    is_genuine, numbers, excess = genuine[kept], conditions.numbers[kept], scores[kept] - threshold
    genuine_weights = conditions.weights[kept] * is_genuine / conditions.weights[genuine].sum()
    penalties = np.where(conditions.is_simulated, _SIMULATED_PENALTY, _REAL_PENALTY) / len(features)
    ridge = _RIDGE_PENALTY * np.concatenate([j > 0 for _, j in pairs])

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        margins = excess - design @ coefficients
        accepted = expit(margins / _SMOOTHING)
        counts = np.bincount(numbers, accepted * ~is_genuine, len(penalties)) + 1e-9
        violations = np.maximum(np.log(counts / impostor_counts / conditions.limits), 0)
        # The logistic loss is convex. The error rate itself would abandon the hardest galleries.
        loss = genuine_weights @ np.logaddexp(0, -margins) + penalties @ violations**2
        far_slopes = (2 * penalties * violations / counts)[numbers] * accepted * (1 - accepted)
        slopes = np.where(is_genuine, -genuine_weights * expit(-margins), far_slopes / _SMOOTHING)
        return loss + ridge @ coefficients**2, 2 * ridge * coefficients - slopes @ design

    coefficients = minimize(compute_loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    forms = []
    ends = np.cumsum([len(i) for i, _ in pairs])
    for x, pair, own in zip(features, pairs, np.split(coefficients, ends[:-1]), strict=True):
        form = np.zeros((x.shape[1], x.shape[1]))
        form[pair] = own
        form[0, 0] -= np.average(np.vecdot(x @ form, x), weights=conditions.weights)
        forms.append(form)
    return forms
