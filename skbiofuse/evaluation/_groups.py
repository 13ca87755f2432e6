"""Error rates for each group of claims and for each person."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import metrics
from ..base import InputError
from ._bootstrap import check_confidence, compute_binomial_interval, resample_counts


def errors_per_group(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: Any,
    threshold: float = 0.0,
    *,
    claimed: ArrayLike | None = None,
    actual: ArrayLike | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Compute error rates and their intervals for each group of claims, all at one threshold.

    The intervals are exact binomial ones (Clopper-Pearson), which assume independent claims.
    With ``claimed`` or ``actual``, they are widened to those of a bootstrap over people.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_claims,)
        Labels and scores.
    groups : array-like of shape (n_claims,) or (n_claims, n_keys), DataFrame or dict
        Each claim's group, such as a microphone or a demographic. Several columns give a group
        for each combination that occurs. Missing values form a group.
    threshold : float, default=0
        A claim is accepted where its score is greater.
    claimed, actual : array-like of shape (n_claims,), optional
        Who each claim names, and who made it, as for :func:`confidence_intervals`.
    confidence : float, default=0.95
        The confidence level of the intervals.
    n_resamples : int, default=1000
        The number of bootstrap resamples.
    random_state : int, RandomState or None, default=0
        Seeds the bootstrap.

    Returns
    -------
    DataFrame
        A row per group: ``n_genuine``, ``n_impostor``, ``n_false_accepts``, ``n_false_rejects``,
        ``far``, ``frr`` (NaN where the group has no such claims), ``failure_to_acquire``, and
        the intervals' ends ``far_low``, ``far_high``, ``frr_low`` and ``frr_high``.

    Examples
    --------
    >>> locations = ["desk", "desk", "car", "car"]
    >>> errors_per_group([1, 0, 1, 0], [2, 1, -1, -2], locations)[["far", "far_high", "frr"]]
          far  far_high  frr
    car   0.0     0.975  1.0
    desk  1.0     1.000  0.0
    """
    tail = check_confidence(confidence)
    grouped = _group_claims(y_true, y_score, groups, threshold)
    table = _compute_rates(grouped)
    for rate, errors, claims in (
        ("far", "n_false_accepts", "n_impostor"),
        ("frr", "n_false_rejects", "n_genuine"),
    ):
        low, high = compute_binomial_interval(table[errors], table[claims], tail)
        if claimed is not None or actual is not None:
            # Three bins a group: claims of the other class, correct decisions, and errors.
            bins = (3 * grouped.ngroup() + grouped.obj[claims] + grouped.obj[errors]).to_numpy()
            binning = [(bins, 3 * len(table))]
            (counts,) = resample_counts(binning, claimed, actual, n_resamples, random_state)
            rates = pd.DataFrame(counts[2::3]) / (counts[1::3] + counts[2::3])
            ends = rates.quantile([tail, 1 - tail], axis="columns").to_numpy()
            low, high = np.fmin(low, ends[0]), np.fmax(high, ends[1])
        table[f"{rate}_low"], table[f"{rate}_high"] = low, high
    return table


def _group_claims(y_true: ArrayLike, y_score: ArrayLike, groups: Any, threshold: float) -> Any:
    """Return a pandas GroupBy over each claim's class, error and failure flags."""
    genuine, scores = metrics.check_scores(y_true, y_score)
    if isinstance(groups, Mapping) or np.ndim(groups) == 2:
        groups = pd.DataFrame(groups)
        is_named = not isinstance(groups.columns, pd.RangeIndex)
        keys = [
            pd.Index(column).rename(name if is_named else None) for name, column in groups.items()
        ]
    else:
        keys = [pd.Index(pd.Series(groups))]
    if len(keys[0]) != len(scores):
        raise InputError(f"there are {len(scores)} claims but {len(keys[0])} group values")
    false_accepts, false_rejects = metrics.claim_errors(genuine, scores, threshold)
    flags = {
        "n_genuine": genuine,
        "n_impostor": ~genuine,
        "n_false_accepts": false_accepts,
        "n_false_rejects": false_rejects,
        "n_failed": scores == -np.inf,
    }
    return pd.DataFrame(flags).groupby(keys, dropna=False, observed=True)


def _compute_rates(grouped: Any) -> pd.DataFrame:
    table = grouped.sum()
    table["far"] = table["n_false_accepts"] / table["n_impostor"]
    table["frr"] = table["n_false_rejects"] / table["n_genuine"]
    table["failure_to_acquire"] = table.pop("n_failed") / (table["n_genuine"] + table["n_impostor"])
    return table


def errors_per_person(
    y_true: ArrayLike,
    y_score: ArrayLike,
    claimed: ArrayLike,
    actual: ArrayLike,
    threshold: float = 0.0,
) -> pd.DataFrame:
    """Compute each person's error rates, as the claimed identity and as an impostor.

    Parameters
    ----------
    y_true : array-like of shape (n_claims,)
        1 or True for a genuine claim; 0, -1 or False for an impostor claim.
    y_score : array-like of shape (n_claims,)
        Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
    claimed : array-like of shape (n_claims,)
        The person whom each claim names.
    actual : array-like of shape (n_claims,)
        The person who made it.
    threshold : float, default=0
        A claim is accepted where its score is strictly greater.

    Returns
    -------
    DataFrame
        A row per person, with the counts and rates of :func:`errors_per_group` for the claims that
        name them. Then ``n_posing``, the number of impostor claims that they made, and
        ``posing_far``, the fraction of those that were accepted.

    Examples
    --------
    >>> table = errors_per_person([1, 0, 0], [2, 1, -1], ["ann", "ann", "bo"], ["ann", "bo", "ann"])
    >>> table.loc["bo", ["far", "posing_far"]].tolist()
    [0.0, 1.0]
    """
    as_client, as_impostor = (
        _compute_rates(_group_claims(y_true, y_score, people, threshold))
        for people in (claimed, actual)
    )
    as_impostor = as_impostor[["n_impostor", "far"]].set_axis(["n_posing", "posing_far"], axis=1)
    table = as_client.join(as_impostor, how="outer").rename_axis("person")
    counts = [column for column in table if column.startswith("n_")]
    return table.fillna(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))
