"""Format results as sentences and tables, for both the terminal and the HTML report."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ..base import printable
from ..evaluation import Study

_BASIS_DESCRIPTIONS = {
    "evaluation": "Measured on the evaluation claims. Thresholds, fusers and the ranking come "
    "from the development claims alone.",
    "people": "Cross-validated: each claim was decided by a fuser and a threshold learned without "
    "either of its people. The threshold shown is learned from all claims.",
    "claims": "Cross-validated over claims, since too few people are named to keep them apart; "
    "the rates are optimistic if people recur. The threshold shown is learned from all claims.",
    "same": "Thresholds were set on these same claims, so the rates are optimistic for new ones.",
    "given": "Measured at the threshold that was given.",
    "saved": "Measured with the saved fuser and threshold; nothing was learned from these claims.",
}


def format_percent(rate: float) -> str:
    """Format a rate as a percentage, with enough digits that a rare error does not read as none."""
    if pd.isna(rate):
        return "-"
    return f"{rate:.3%}" if 0 < abs(rate) < 0.001 else f"{rate:.2%}"


def format_interval(low: float, high: float) -> str:
    """Format an interval of rates."""
    return f"{format_percent(low)} to {format_percent(high)}"


_format_count, _format_cost = "{:,}".format, "{:.3f}".format
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "threshold": ("Threshold", "{:.6g}".format),
    "far": ("FAR", format_percent),
    "frr": ("FRR", format_percent),
    "hter": ("HTER", format_percent),
    "total_error": ("Total error", format_percent),
    "stranger_far": ("Strangers accepted", format_percent),
    "failure_to_acquire": ("No score", format_percent),
    "eer": ("EER", format_percent),
    "min_dcf": ("minDCF", _format_cost),
    "actual_dcf": ("actDCF", _format_cost),
    "cllr": ("Cllr", _format_cost),
    "min_cllr": ("minCllr", _format_cost),
    "zero_effort_far": ("Zero-effort impostors accepted", format_percent),
    "spoof_far": ("Spoofs accepted", format_percent),
    "a_dcf": ("a-DCF", _format_cost),
    "min_a_dcf": ("min a-DCF", _format_cost),
    "n_genuine": ("Genuine", _format_count),
    "n_impostor": ("Impostor", _format_count),
    "n_false_accepts": ("False accepts", _format_count),
    "n_false_rejects": ("False rejects", _format_count),
    "posing_far": ("Accepted as others", format_percent),
    "gaps": ("Not listed", _format_count),
    "failed": ("Failed captures", _format_count),
}
_SPOOF_COLUMNS = ["zero_effort_far", "spoof_far", "a_dcf", "min_a_dcf"]


def format_table(table: pd.DataFrame, *excluded_columns: str) -> pd.DataFrame:
    """Return the columns of ``table`` that ``_COLUMNS`` lists, as text under their headings."""
    return pd.DataFrame(
        {
            heading: table[column].map(formatter)
            for column, (heading, formatter) in _COLUMNS.items()
            if column in table and column not in excluded_columns
        }
    )


def summarize_study(study: Study) -> list[str]:
    """Return sentences on the best system, its threshold, and the basis of its error rates."""
    best = next(study.results.itertuples())
    is_recommended = len(study.results) > 1 and best.hter < 0.5
    rule = f"scores above {best.threshold:.6g}"
    if study.systems[study.best].is_distance:
        rule = f"distances below {-best.threshold:.6g}"
    far, frr = format_percent(best.far), format_percent(best.frr)
    sentences = [
        f"{'Use ' * bool(is_recommended)}{study.best}, accepting {rule}: {far} false acceptances "
        f"({best.n_false_accepts:,} of {best.n_impostor:,}) and {frr} false rejections "
        f"({best.n_false_rejects:,} of {best.n_genuine:,}).",
        _BASIS_DESCRIPTIONS[study.basis],
    ]
    if study.tested.spoof is not None:
        n_spoof = study.tested.spoof.sum()
        sentences.append(f"The impostor claims include {n_spoof:,} presentation attacks (spoofs).")
    if distances := [name for name, system in study.systems.items() if system.is_distance]:
        sentences.append(f"Taken for distances, and negated below: {', '.join(distances)}.")
    return sentences


def collect_weights(study: Study) -> pd.DataFrame:
    """Return the weights of every fuser that has any, best fuser first."""
    tables = []
    for name in study.results.index:
        if len(weights := study.systems[name].weights()):
            tables.append(weights.rename(lambda row, n=name: n if row == "sum" else f"{n}, {row}"))
    return pd.concat(tables) if tables else pd.DataFrame()


def make_study_tables(
    study: Study, uncertainty: pd.DataFrame | None, groups: pd.DataFrame | None
) -> list[tuple[str, pd.DataFrame]]:
    """Return the headed tables that both the terminal and the page show."""
    counts = [column for column in study.results if column.startswith("n_")]
    results = format_table(
        study.results, "total_error", "failure_to_acquire", *counts, *_SPOOF_COLUMNS
    )
    tables = [("Systems, best first", results)]
    if "a_dcf" in study.results:
        tables.append(
            ("Spoofs and zero-effort impostors", format_table(study.results[_SPOOF_COLUMNS]))
        )
    if len(weights := collect_weights(study)):
        heading = "Learnt weights, on each system's scores as the fuser normalises them"
        tables.append((heading, weights.map("{:z.4g}".format)))
    if uncertainty is not None:
        cells = {
            rate.upper(): list(
                map(
                    format_interval,
                    uncertainty[f"{rate}_low"],
                    uncertainty[f"{rate}_high"],
                    strict=True,
                )
            )
            for rate in ("far", "frr", "hter")
        }
        if "p_value" in uncertainty:
            others = uncertainty.iloc[1:]
            differences = map(
                format_interval, others["difference_low"], others["difference_high"], strict=False
            )
            cells[f"HTER difference from {study.best}"] = ["-", *differences]
            cells["p-value"] = ["-", *map(_format_cost, others["p_value"])]
        unit = "claims (no people are named)" if study.tested.people() is None else "people"
        heading = f"95% intervals, from resampling {unit}"
        tables.append((heading, pd.DataFrame(cells, uncertainty.index)))
    if groups is not None:
        tables.append((f"Errors of {study.best} by {groups.index.name}", format_table(groups)))
    parts = {"development claims": study.dev, "evaluation claims": study.tested}
    for part, table in ({"claims": study.dev} if study.tested is study.dev else parts).items():
        if (missing := table.missing()).any(axis=None):
            heading = f"Without a score, of {len(table):,} {part}"
            tables.append((f"{heading} (kept; rejected unless fused)", format_table(missing)))
    return tables


def describe_study(
    study: Study, uncertainty: pd.DataFrame | None = None, groups: pd.DataFrame | None = None
) -> str:
    """Return the answer and the tables of :func:`write_study_report` as plain text.

    Parameters
    ----------
    study : Study
        From :func:`~skbiofuse.evaluation.study_scores`.
    uncertainty : DataFrame, optional
        ``study.uncertainty()``, to add its intervals.
    groups : DataFrame, optional
        The best system's :func:`~skbiofuse.evaluation.errors_per_group`.

    Returns
    -------
    str
        The recommendation on the first line, then the tables.

    Examples
    --------
    >>> from skbiofuse import evaluation, io
    >>> table = io.ScoreTable(pd.DataFrame({"face": [1.0, 2.0]}), [False, True])
    >>> describe_study(evaluation.study_scores(table)).split(":")[0]
    'face, accepting scores above 1.5'
    """
    tables = [
        f"{heading}\n{cells.to_string(index_names=False)}"
        for heading, cells in make_study_tables(study, uncertainty, groups)
    ]
    return printable("\n\n".join(["\n".join(summarize_study(study)), *tables]), multiline=True)
