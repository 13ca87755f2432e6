"""The command that scores a list of trials."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base import MODALITIES
from ._common import DIRECTORY, EXISTING_FILE, EXISTING_PATH, Command, print_result
from ._options import model_options, warn_of_unused_captures, worker_options
from ._outputs import check_outputs
from ._recipe import Recipe, system_options

if TYPE_CHECKING:
    import pandas as pd

_MAX_FAILURES_SHOWN = 10


@click.command(cls=Command)
@click.argument("trials", type=EXISTING_FILE, required=False)
@click.option(
    "-o",
    "--output",
    type=DIRECTORY,
    required=True,
    metavar="DIRECTORY",
    help="Where to write each expert's and the fused scores, for Kaldi and bob.measure.",
)
@click.option("--enrolment", type=EXISTING_PATH, metavar="LIST", help="The samples of the models.")
@click.option("--probes", type=EXISTING_PATH, metavar="LIST", help="The samples to try on them.")
@click.option(
    "--world",
    type=EXISTING_PATH,
    metavar="LIST",
    help="Other people, to learn the world model from.  [default: the shipped one]",
)
@click.option(
    "--root",
    type=DIRECTORY,
    default=".",
    metavar="DIRECTORY",
    help="The base of the paths in TRIALS, and in any LIST but a manifest.  [default: .]",
)
@click.option("--extension", default="", metavar="TEXT", help="Added to those paths, such as .wav.")
@click.option(
    "--format",
    "layout",
    metavar="NAME",
    help="The layout of TRIALS, if it can be read in two ways: pairs, kaldi-key, voxceleb-key, "
    "sasv-key, lfw, cplfw or table.",
)
@click.option("--model", type=EXISTING_FILE, help="A saved verifier, instead of a recipe.")
@system_options
@worker_options
@model_options
def score(
    trials: Path | None,
    output: Path,
    enrolment: Path | None,
    probes: Path | None,
    world: Path | None,
    root: Path,
    extension: str,
    layout: str | None,
    model: Path | None,
    n_jobs: int,
    trust: tuple[Any, ...],
    recipe: Recipe,
) -> None:
    """Score a list of TRIALS, and write the scores.

    TRIALS is a list of Kaldi, VoxCeleb, CN-Celeb, LFW or CPLFW, or a table such as NIST's or
    Bob's. It names samples in the lists --enrolment and --probes, or else files.
    Without TRIALS, every probe is tried on every model.

    A LIST is a CSV manifest, a directory per person, one of Bob's CSV lists, a Kaldi data
    directory, or lines of an id and a path, as in CN-Celeb's enroll.lst.
    """
    from sklearn.exceptions import NotFittedError

    from ..evaluation import score_trials
    from ..io import export_scores, read_trials
    from ._lists import SampleListReader

    if not (trials or (enrolment and probes)):
        raise click.UsageError("give TRIALS, or both --enrolment and --probes")
    if model and world:
        raise click.UsageError("--model holds a world model, so it takes no --world")
    reader = SampleListReader(root.absolute(), extension, recipe.used_modalities)
    trial_list: Any = read_trials(trials, format=layout) if trials else None
    models, tests = (
        reader.read(path)
        if path
        else reader.read_files(trial_list.filter(columns).stack().unique(), trials or root)
        for path, columns in ((enrolment, ["enrol", "imageid"]), (probes, ["test"]))
    )
    world_samples = reader.read(world) if world else models[:0]
    if world and "person" not in world_samples:
        raise ValueError(f"{world}: the world's people are needed, in a file utt2spk beside it")
    files = [t[name] for t in (models, tests, world_samples) for name in MODALITIES if name in t]
    check_outputs(output, inputs=(file for column in files for file in column))
    verifier = recipe.open_or_build(model, trust, models.columns, n_jobs)
    if model:
        warn_of_unused_captures(verifier, models.columns)
    if world:
        verifier.fit_world(world_samples, world_samples["person"])
    try:
        table = score_trials(verifier, models, tests, trial_list)
    except NotFittedError as error:
        raise ValueError("no world model ships for this system; give --world") from error
    if (table["score"] == float("-inf")).all():
        raise ValueError(f"no trial could be scored; the first: {table['failure'].iloc[0]}")
    experts = list(verifier.experts_) if model else [entry[0] for entry in verifier.experts or []]
    scores = table[experts].assign(fused=table["score"])
    trial_columns = [
        *(() if trial_list is None else trial_list),
        "enrol",
        "test",
        "side",
        "claimed",
        "actual",
        "label",
    ]
    trial_table = table[[name for name in table if name in trial_columns and name not in scores]]
    paths = export_scores(output, trial_table.assign(failure=table["failure"]), scores)
    result = _summarize_scores(table, scores) | {"files": paths}
    print_result(result, _format_summary(result, output))


def _summarize_scores(table: pd.DataFrame, scores: pd.DataFrame) -> dict[str, Any]:
    """Count the failures, and measure the errors if there are trials of both kinds."""
    import numpy as np

    from ..metrics import eer

    result: dict[str, Any] = {
        "n_trials": len(table),
        "n_failures_to_acquire": int(np.isneginf(table["score"]).sum()),
        "failures": [text for text in table["failure"].unique() if text],
    }
    if "label" in table and table["label"].nunique() == 2:
        genuine, accepted = table["label"] == 1, table["accepted"]
        result["eer"] = {name: eer(genuine, scores[name].fillna(-np.inf)) for name in scores}
        result |= {"far": accepted[~genuine].mean(), "frr": 1 - accepted[genuine].mean()}
    return result


def _format_summary(result: dict[str, Any], output: Path) -> str:
    failures = result["failures"]
    lines = [
        f"Trials: {result['n_trials']}. Failures to acquire, which count as rejections: "
        f"{result['n_failures_to_acquire']}.",
        *(f"  {text}" for text in failures[:_MAX_FAILURES_SHOWN]),
        *["  The rest are in the column failure of scores.csv."]
        * (len(failures) > _MAX_FAILURES_SHOWN),
    ]
    if "eer" in result:
        rates = ", ".join(f"{name} {rate:.2%}" for name, rate in result["eer"].items())
        lines.append(f"EER: {rates}.")
        lines.append(
            f"At the system's threshold: FAR {result['far']:.2%}, FRR {result['frr']:.2%}."
        )
    return "\n".join([*lines, f"Wrote {len(result['files'])} score files to {output}."])
