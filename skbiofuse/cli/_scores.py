"""``skbiofuse metrics`` and ``skbiofuse fuse``: from score files to error rates and fusion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._common import EXISTING_FILE, OUTPUT_FILE, Command, print_result
from ._outputs import Writer, Written, check_outputs, write_outputs
from ._scores_fusers import FUSERS, MAPPERS, is_saved_fuser, load_fuser, make_fuser, save_fuser
from ._scores_options import (
    format_command_line,
    get_cost_options,
    list_given_parameters,
    parse_failure_sentinels,
    read_table,
    read_tables,
    rename_systems,
    score_options,
)

if TYPE_CHECKING:
    from ..evaluation import Study
    from ..io import ScoreTable

# The parameters of fuse that affect training, and so cannot go with --apply.
_TRAINING_PARAMETERS = {"names", "mapper", "quality", "noisy", "save", "far", "distances"}
_TRAINING_PARAMETERS |= {"eval_files", "eval_key", "eval_impostors"}


@click.command(cls=Command)
@click.option("--threshold", type=float, help="Accept scores above this, instead of conflicts one.")
@score_options
def metrics(threshold: float | None, **options: Any) -> None:
    """Compute the error rates of the systems in score FILES.

    FILES are tables with a header, or in the formats of Bob, Kaldi, SpeechBrain, VoxCeleb, NIST
    SRE, SASV, ASVspoof or pyeer, gzipped or not; several are joined by trial. Thresholds are
    learned on FILES and applied to --eval.

    \b
      skbiofuse metrics dev.csv --eval eval.csv --far 0.01
      skbiofuse metrics scores.txt --key trials.txt --report scores.html
    """  # noqa: D301 (click needs a real backspace)
    from ..evaluation import study_scores

    check_outputs(options["report"])
    study = study_scores(
        *read_tables(options), far=options["far"], threshold=threshold, **get_cost_options(options)
    )
    _present_study(study, options)


@click.command(cls=Command)
@click.option(
    "--fuser",
    "names",
    type=click.Choice([*FUSERS, "all"]),
    multiple=True,
    default=["likelihood-ratio"],
    show_default=True,
    help="Repeat it, or give all, to compare fusers.",
)
@click.option("--mapper", type=click.Choice(MAPPERS), help="Instead of each fuser's usual one.")
@click.option("--quality", metavar="COLUMN", multiple=True, help="A quality measure, not a system.")
@click.option("--noisy", metavar="SYSTEM", help="For adaptive and piecewise. [default: the last]")
@click.option("-o", "--output", type=OUTPUT_FILE, help="Write fused scores, in the input's format.")
@click.option("--save", type=OUTPUT_FILE, help="Save the best fuser and its threshold.")
@click.option("--apply", type=EXISTING_FILE, help="Fuse FILES with a fuser from --save.")
@score_options
def fuse(
    names: tuple[str, ...],
    mapper: str | None,
    quality: tuple[str, ...],
    noisy: str | None,
    output: Path | None,
    save: Path | None,
    apply: Path | None,
    **options: Any,
) -> None:
    """Fuse or calibrate the systems in score FILES.

    Fusers and thresholds are learned on FILES and applied to --eval. Without --eval, or if it has
    no labels, the error rates are cross-validated on FILES. The formats are those of metrics.

    \b
      skbiofuse fuse scores.csv --fuser all --report fusion.html
      skbiofuse fuse face.dev voice.dev --eval face.eval --eval voice.eval -o fused.eval
      skbiofuse fuse dev.csv --far 1% --save fuser.skb
      skbiofuse fuse new.csv --apply fuser.skb -o fused.csv
    """  # noqa: D301 (click needs a real backspace)
    from ..base import check_option
    from ..evaluation import study_scores

    previous_fusers = [save] if save and save.is_file() and is_saved_fuser(save) else []
    check_outputs(options["report"], output, save, replaceable=previous_fusers)
    if save and save.exists() and not previous_fusers:
        raise ValueError(f"{save} exists and is not a saved fuser; write somewhere else")
    if apply:
        return _apply_fuser(apply, output, options)
    if "adaptive" in names and not quality:
        raise click.UsageError("the adaptive fuser needs --quality, a column from 0 to 1")
    dev, evaluation = read_tables(options, quality)
    _check_fused_output(output, dev if evaluation is None else evaluation, options["report"], save)
    systems = [column for column in dev.scores if column not in quality]
    if noisy is not None:
        check_option(noisy, "--noisy", systems)
    if "all" in names:
        measures = dev.scores.filter(items=quality)
        can_adapt = bool(quality) and not ((measures < 0) | (measures > 1)).any(axis=None)
        names = tuple(name for name in FUSERS if name != "adaptive" or can_adapt)
        names = names if len(systems) > 1 else names[:2]  # one system can only be calibrated
    study = study_scores(
        dev,
        evaluation if evaluation is not None and evaluation.genuine is not None else None,
        {name: make_fuser(name, mapper, quality, noisy) for name in names},
        far=options["far"],
        quality=quality,
        **get_cost_options(options),
    )
    name = next(name for name in study.results.index if study.systems[name].fuser is not None)
    writers: list[Writer] = []
    if output and evaluation is None:
        scores = study.scores[name]
        writers.append(partial(_write_fused, output, dev, scores, name, "cross-validated"))
    elif output and evaluation is not None:
        scores = study.systems[name].score(evaluation.scores)
        writers.append(partial(_write_fused, output, evaluation, scores, name, "evaluation"))
    if save:
        sentinels = parse_failure_sentinels(options["failed"], list(dev.scores))
        writers.append(partial(save_fuser, save, study, name, sentinels, options["distances"]))
    _present_study(study, options, writers)


def _apply_fuser(path: Path, output: Path | None, options: dict[str, Any]) -> None:
    """Fuse FILES with a saved fuser; measure it too if they have labels."""
    from ..evaluation import measure_system

    if conflicts := [p.opts[0] for p in list_given_parameters() if p.name in _TRAINING_PARAMETERS]:
        raise click.UsageError(f"--apply uses the saved settings, so it takes no {conflicts[0]}")
    saved, system = load_fuser(path)
    table = read_table(options, system.quality)
    table = rename_systems(table, system.columns + system.quality, f"{path} fuses", "FILES have")
    sentinels = saved.failed | parse_failure_sentinels(options["failed"], list(table.scores))
    table = table.recode(sentinels, saved.distances)
    _check_fused_output(output, table, options["report"])
    scores = system.score(table.scores)
    writers = [partial(_write_fused, output, table, scores, saved.name, "fused")] if output else []
    # Error rates need both classes; without them there must be something else to do.
    has_classes = table.genuine is not None and 0 < table.genuine.sum() < len(table)
    if has_classes or not output or options["report"] or options["by"] or options["intervals"]:
        costs = get_cost_options(options)
        study = measure_system(table, saved.name, system, saved.threshold, **costs)
        return _present_study(study, options, writers)
    extra = write_outputs(writers)
    n_accepted, missing = int((scores > saved.threshold).sum()), table.missing()
    result = {"threshold": saved.threshold, "n_trials": len(table), "n_accepted": n_accepted}
    text = (
        f"{saved.name}, accepting scores above {saved.threshold:.6g}: {n_accepted:,} of "
        f"{len(table):,} trials accepted. {missing.to_numpy().sum():,} input scores are missing."
    )
    print_result(result | {"missing": missing.to_dict("index"), **extra}, text)


def _check_fused_output(output: Path | None, table: ScoreTable, *others: Path | None) -> None:
    """Check the files that ``-o`` stands for, which depend on the format of the input."""
    from ..io import score_paths

    if output:
        check_outputs(*score_paths(output, table.format), *others, replaceable=filter(None, others))
    if output and table.own_rows:
        raise ValueError("to be fused, the systems must list the same trials in the same order")


def _write_fused(output: Path, table: ScoreTable, scores: Any, name: str, kind: str) -> Written:
    import pandas as pd

    from ..io import write_scores

    paths = write_scores(output, replace(table, scores=pd.DataFrame({"score": scores})))
    message = f"Wrote the {kind} scores of {name} to {' and '.join(map(str, paths))}"
    return message, {"output": {"system": name, "files": paths}}


def _write_report(study: Study, options: dict[str, Any], uncertainty: Any, groups: Any) -> Written:
    from ..report import write_study_report

    rule = "equal errors" if options["far"] is None else f"FAR of {options['far']:g}"
    settings = {
        "command": format_command_line(),
        "thresholds": study.basis if study.basis in ("given", "saved") else rule,
        **{name: value for name, value in get_cost_options(options).items() if value},
        **{
            name: system.fuser for name, system in study.systems.items() if system.fuser is not None
        },
    }
    write_study_report(options["report"], study, settings, uncertainty, groups)
    return f"Wrote {options['report']}", {}


def _present_study(study: Study, options: dict[str, Any], writers: Sequence[Writer] = ()) -> None:
    """Write the report and the outputs of ``writers``, then print the results."""
    from ..report import describe_study

    groups = None if options["by"] is None else _compute_group_errors(study, options["by"])
    uncertainty = study.uncertainty() if options["intervals"] or options["report"] else None
    if options["report"]:
        writers = [partial(_write_report, study, options, uncertainty, groups), *writers]
    extra = write_outputs(writers)
    systems = study.results if uncertainty is None else study.results.join(uncertainty)
    result = {
        "best": study.best,
        "basis": study.basis,
        "systems": systems.rename_axis("system").reset_index(),
        "distances": [name for name, system in study.systems.items() if system.is_distance],
        "weights": {
            name: system.weights().to_dict("index")
            for name, system in study.systems.items()
            if system.fuser is not None
        },
        "missing": study.tested.missing().to_dict("index"),
        **({} if groups is None else {"groups": groups.rename_axis("group").reset_index()}),
        **extra,
    }
    print_result(result, describe_study(study, uncertainty, groups))


def _compute_group_errors(study: Study, column: str) -> Any:
    from ..base import check_option
    from ..evaluation import errors_per_group

    table = study.tested.trials_of(study.best)
    columns = dict(table.trials.rename(columns=table.header).items()) | dict(table.trials.items())
    check_option(column, "--by", columns)
    groups = errors_per_group(table.labels, study.margins(study.best), columns[column])
    return groups.rename_axis(column)
