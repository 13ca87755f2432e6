"""The page for verifiers under noise: ``skbiofuse demo`` and ``skbiofuse evaluate``."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import evaluation, metrics
from ._formatting import format_percent, format_table
from ._page import DET_CAPTION, Page

Claims = Mapping[str, tuple[ArrayLike, ArrayLike, float]]


def write_sweep_report(
    path: str | os.PathLike,
    sweep: pd.DataFrame,
    claims: Claims,
    settings: Mapping[str, Any],
    title: str = "Evaluation",
    remark: str = "",
    people: tuple[ArrayLike, ArrayLike] | None = None,
) -> None:
    """Write a noise sweep as one HTML page, led by the system with the least mean total error.

    Parameters
    ----------
    path : path
        The file to write.
    sweep : DataFrame
        From :func:`~skbiofuse.evaluation.noise_sweep`.
    claims : dict of system to (labels, scores, threshold)
        Each system's clean claims: flat, or as ``(n_samples, n_people)`` matrices, which also
        give a plot of identification rates.
    settings : dict
        Whatever is needed to repeat the run, listed at the end.
    title, remark : str
        The page's heading, and a caution to show under the answer.
    people : pair of array-like, optional
        Each claim's claimed and actual person, for intervals over people and errors per person.
    """
    rates = sweep.drop(columns=["noise", "snr"]).filter(regex="^(?!n_)")
    means = rates.groupby("system", sort=False).mean().sort_values("total_error", kind="stable")
    best = means.index[0]
    flat = {name: (np.ravel(y), np.ravel(s), t) for name, (y, s, t) in claims.items()}
    clean = pd.DataFrame([metrics.summary(*flat[name]) for name in means.index], means.index)
    genuine, scores, threshold = flat[best]
    claimed, actual = sides = (None, None) if people is None else tuple(map(np.ravel, people))
    intervals = evaluation.confidence_intervals(genuine, scores, claimed, actual, threshold)

    rows = sweep[sweep["system"] == best]
    rows = rows.set_axis(
        pd.Index(map(_format_condition, rows["noise"], rows["snr"], strict=True), name="condition")
    )
    choice = f"Use {best}, accepting" if len(means) > 1 else f"{best}, accepting"
    far, frr = map(format_percent, intervals.loc[["far", "frr"], "estimate"])
    answer = [
        f"{choice} scores above {threshold:.6g}: {far} false acceptances and {frr} false "
        "rejections when clean.",
        f"Measured on {clean.at[best, 'n_genuine']:,} genuine and {clean.at[best, 'n_impostor']:,} "
        "impostor claims, at one threshold for all conditions. Intervals come from resampling "
        + ("claims." if people is None else "people."),
    ]
    if len(means) > 1:
        answer[1] += (
            f" Of the {len(means)} systems it had the least mean total error on these probes."
        )
    page = Page(title, answer, settings, remark)
    page.add_rate("False acceptances, clean", *intervals.loc["far"])
    page.add_rate("False rejections, clean", *intervals.loc["frr"])
    if len(rows) > 1:
        worst = rows["total_error"].idxmax()
        detail = f"worst {format_percent(rows['total_error'].max())}: {worst}"
        page.rates.append(
            ("Mean total error", format_percent(means.at[best, "total_error"]), detail)
        )
        page.tables.append((f"Means over the {len(rows)} conditions", format_table(means)))
        page.tables.append(
            (f"{best} in each condition", format_table(rows, "n_genuine", "n_impostor"))
        )
    selected = ["threshold", "far", "frr", "total_error", "failure_to_acquire", "eer", "min_dcf"]
    page.tables.append(("Clean captures", format_table(clean[selected])))
    page.add_person_errors(best, genuine, scores - threshold, None if people is None else sides)
    _add_plots(page, sweep, claims, flat, best)
    page.write(path)


def _format_condition(noise: str, snr: float) -> str:
    return "clean" if np.isinf(snr) else f"{noise}, {snr:g} dB"


def _add_plots(page: Page, sweep: pd.DataFrame, claims: Claims, flat: Claims, best: str) -> None:
    from .. import plotting  # imports matplotlib, which text output does not need

    for noise in sweep.loc[np.isfinite(sweep["snr"]), "noise"].unique():
        with page.add_plot(
            f"Total error as {noise} noise grows. The thresholds do not move."
        ) as ax:
            plotting.NoiseSweepDisplay.from_sweep(sweep, noise=noise, ax=ax)
    systems = sweep["system"].unique()  # in the order that gave the colours above
    with page.add_plot(f"Errors at every threshold, on clean captures. {DET_CAPTION}") as ax:
        for name in systems:
            display = plotting.DETDisplay.from_predictions(*flat[name][:2], name=name, ax=ax)
            display.mark(metrics.far(*flat[name]), metrics.frr(*flat[name]))
    with page.add_plot(
        f"Clean scores of {best}. Claims right of the threshold are accepted."
    ) as ax:
        genuine, scores, threshold = flat[best]
        plotting.ScoreDistributionDisplay.from_predictions(
            genuine, scores, name=best, threshold=threshold, ax=ax
        )
    if np.ndim(claims[best][0]) == 2:
        _add_identification_plots(page, {name: claims[name] for name in systems})


def _add_identification_plots(page: Page, claims: Claims) -> None:
    from .. import plotting

    searches = {}
    for name, (labels, scores, _) in claims.items():
        classes = np.arange(np.shape(labels)[1])
        people = np.where(np.any(labels, axis=1), np.argmax(labels, axis=1), -1)
        searches[name] = people, np.asarray(scores), classes
    with page.add_plot(
        "Closed-set identification. How often an enrolled person is among the best matches."
    ) as ax:
        for name, (people, scores, classes) in searches.items():
            enrolled = people[people >= 0], scores[people >= 0]
            plotting.CMCDisplay.from_predictions(*enrolled, classes, name=name, ax=ax)
    if all((people < 0).any() for people, _, _ in searches.values()):
        with page.add_plot(
            "Open-set identification. How often an enrolled person is the best match and above "
            "the threshold, against how often a stranger matches anyone."
        ) as ax:
            for name, search in searches.items():
                plotting.DetectionIdentificationDisplay.from_predictions(*search, name=name, ax=ax)
