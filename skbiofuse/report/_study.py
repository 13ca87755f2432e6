"""The page for score files: ``skbiofuse metrics`` and ``skbiofuse fuse``."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import metrics
from ..evaluation import Study
from ._formatting import make_study_tables, summarize_study
from ._page import DET_CAPTION, Page

_MAX_CURVES = 8


def write_study_report(
    path: str | os.PathLike,
    study: Study,
    settings: Mapping[str, Any] | None = None,
    uncertainty: pd.DataFrame | None = None,
    groups: pd.DataFrame | None = None,
) -> None:
    """Write a study of score files as one HTML page.

    Parameters
    ----------
    path : path
        The file to write.
    study : Study
        From :func:`~skbiofuse.evaluation.study_scores`.
    settings : dict, optional
        Whatever is needed to repeat the run, listed at the end.
    uncertainty : DataFrame, optional
        ``study.uncertainty()``, if it has been computed already.
    groups : DataFrame, optional
        The best system's :func:`~skbiofuse.evaluation.errors_per_group`.
    """
    uncertainty = study.uncertainty() if uncertainty is None else uncertainty
    fused = [name for name in study.results.index if study.systems[name].fuser is not None]
    page = Page(
        "Score fusion" if fused else "Score evaluation", summarize_study(study), settings or {}
    )
    best, intervals = study.results.iloc[0], uncertainty.iloc[0]
    for rate, name in (("far", "False acceptances"), ("frr", "False rejections"), ("hter", "HTER")):
        page.add_rate(name, best[rate], intervals[f"{rate}_low"], intervals[f"{rate}_high"])
    _add_plots(page, study, fused)
    page.tables += make_study_tables(study, uncertainty, groups)
    page.add_person_errors(
        study.best, study.labels(study.best), study.margins(study.best), study.tested.people()
    )
    page.write(path)


def _add_plots(page: Page, study: Study, fused: list[str]) -> None:
    from .. import plotting  # imports matplotlib, which text output does not need

    best, thresholds = study.best, study.results["threshold"]
    genuine = study.labels(best)
    single = [name for name in study.results.index if name not in fused]
    selected = (fused[:3] + single)[:_MAX_CURVES]
    with page.add_plot(f"Errors at every threshold. {DET_CAPTION}") as ax:
        for name in selected:
            display = plotting.DETDisplay.from_predictions(
                study.labels(name), study.scores[name], name=name, ax=ax
            )
            display.mark(*study.results.loc[name, ["far", "frr"]])
    with page.add_plot(f"Scores of {best}. Claims right of the threshold are accepted.") as ax:
        plotting.ScoreDistributionDisplay.from_predictions(
            genuine, study.scores[best], name=best, threshold=thresholds[best], ax=ax
        )
    if fused and len(single) > 1:
        system = study.systems[fused[0]]
        footnote = " Other scores are held at their medians." * (study.dev.scores.shape[1] > 2)
        with page.add_plot(
            f"The two best systems, and the boundary of {fused[0]}.{footnote}"
        ) as ax:
            rows = study.tested.scores[system.columns + system.quality]
            plotting.OpinionDisplay.from_estimator(
                system.fuser,
                rows,
                genuine,
                columns=single[:2],
                threshold=thresholds[fused[0]],
                ax=ax,
            )
    if study.basis == "evaluation":
        with page.add_plot(
            "Expected performance. Thresholds come from the development claims."
        ) as ax:
            for name in selected:
                dev = study.dev.trials_of(name)
                plotting.ExpectedPerformanceDisplay.from_predictions(
                    *(dev.labels, study.systems[name].score(dev.scores)),
                    *(study.labels(name), study.scores[name]),
                    name=name,
                    ax=ax,
                )
    # Scores that cost more than always answering 0 are not meant as log-likelihood ratios.
    if metrics.cllr(genuine, np.where(np.isfinite(study.scores[best]), study.scores[best], 0)) < 1:
        with page.add_plot(
            f"Calibration of {best}. Where the lines agree, its scores are log-likelihood ratios."
        ) as ax:
            plotting.BayesErrorDisplay.from_predictions(
                genuine, study.scores[best], name=best, ax=ax
            )
