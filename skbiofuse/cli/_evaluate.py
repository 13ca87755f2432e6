"""Commands that measure error rates: on the user's people, and on synthetic ones."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import __version__
from ..base import MODALITIES
from ._common import (
    DIRECTORY,
    EXISTING_PATH,
    OUTPUT_FILE,
    Command,
    combine_options,
    is_json_requested,
    json_option,
    print_result,
)
from ._options import worker_options
from ._outputs import Writer, Written, check_outputs, write_outputs
from ._recipe import Recipe, recipe_options
from ._scores_options import format_command_line

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from sklearn.utils import Bunch

    from ..verification import Verifier

_HEADINGS = {
    "far": "false accept",
    "stranger_far": "(strangers)",
    "frr": "false reject",
    "failure_to_acquire": "(unusable)",
    "total_error": "total error",
}


def _check_report_path(
    context: click.Context, _: click.Parameter, path: Path | None
) -> Path | None:
    """Accept only a name that a browser opens as a page."""
    if path and (path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir()):
        raise click.BadParameter(f"{path} is not an .html file in a directory that exists")
    return path


_run_options = combine_options(
    click.option(
        "--seed",
        type=click.IntRange(0, 2**31),
        default=0,
        show_default=True,
        metavar="N",
        help="Seeds everything that is drawn at random.",
    ),
    click.option(
        "--report", type=OUTPUT_FILE, callback=_check_report_path, help="Also write this HTML page."
    ),
    worker_options,
    json_option,
)


@click.command(cls=Command)
@click.argument("data", type=EXISTING_PATH)
@recipe_options
@click.option(
    "--noise",
    "noises",
    multiple=True,
    metavar="NAME|FILE",
    help="white, pink, brown, babble, a recording, or none. Repeatable.  [default: white]",
)
@click.option(
    "--snr",
    "snrs",
    type=click.FloatRange(-100, 100),
    multiple=True,
    metavar="DB",
    help="Signal-to-noise ratio. Repeatable.  [default: 28, 20, 12, 4, -2 and -8]",
)
@click.option(
    "--strangers",
    type=click.IntRange(0),
    metavar="N",
    help="How many people, the last by name, are never enrolled.  [default: a fifth]",
)
@click.option("--alone", is_flag=True, help="Also measure each modality alone.")
@click.option(
    "--tune-on-probes",
    is_flag=True,
    help="Tune fusion and threshold on the clean probes, as the papers do. Rates are optimistic.",
)
@click.option(
    "--scores",
    "scores_directory",
    type=DIRECTORY,
    metavar="DIRECTORY",
    help="Also write each expert's and the fused scores here, for Kaldi and bob.measure.",
)
@_run_options
def evaluate(
    data: Path,
    noises: tuple[str, ...],
    snrs: tuple[float, ...],
    strangers: int | None,
    alone: bool,
    tune_on_probes: bool,
    scores_directory: Path | None,
    seed: int,
    report: Path | None,
    n_jobs: int,
    recipe: Recipe,
) -> None:
    """Measure error rates on the people in DATA, clean and in noise.

    DATA is a CSV manifest, a directory per person, or VidTIMIT. Each person's first
    session is enrolled, and every later sample claims to be every enrolled person. The threshold
    comes from the enrolment data and is the same in every condition.
    """
    from ..datasets import is_vidtimit, vidtimit_impostors
    from ..evaluation import SNRS

    people = recipe.load(data)
    noises = _check_noises(noises, snrs, "audio" in people.data)
    check_outputs(report, scores_directory, inputs=[*noises, *people.data.to_numpy().ravel()])
    evaluation = _Evaluation(
        recipe, people, noises, snrs or SNRS, seed, strangers, alone, tune_on_probes
    )
    evaluation.strangers_only = is_vidtimit(data)
    if evaluation.strangers_only and strangers is None:
        evaluation.strangers = vidtimit_impostors(people.target)
    evaluation.measure_errors(n_jobs)
    evaluation.present_results(report, scores_directory)


@click.command(cls=Command)
@_run_options
def demo(seed: int, report: Path | None, n_jobs: int) -> None:
    """Verify synthetic people in noise, with no download."""
    from ..datasets import make_people

    check_outputs(report)
    people = make_people(n_people=20, n_samples=6, random_state=seed)
    evaluation = _Evaluation(
        Recipe(target_far="eer"), people, ("white",), (20, 4, -8), seed, alone=True
    )
    evaluation.cautions.append(
        "These people are synthetic, so the rates say nothing about real ones."
    )
    evaluation.measure_errors(n_jobs)
    evaluation.present_results(report)
    if not is_json_requested():
        click.echo("\nWith a directory per person of your own: skbiofuse evaluate DATA --alone")


def _check_noises(noises: tuple[str, ...], snrs: tuple[float, ...], audio: bool) -> tuple[str, ...]:
    from ..io import read_audio
    from ..speech import NOISES

    if noises == ("none",) or not (audio or noises or snrs):
        return ()
    if not audio:
        raise click.UsageError("noise needs audio, and none is in use")
    for noise in set(noises) - set(NOISES):
        if not Path(noise).is_file():
            raise click.UsageError(f"--noise {noise} is neither a file nor {', '.join(NOISES)}")
        read_audio(noise)  # a damaged file fails now, not after the enrolment
    return tuple(dict.fromkeys(noises)) or ("white",)


@dataclass
class _Evaluation:
    """One pass through the strangers protocol."""

    recipe: Recipe
    people: Bunch
    noises: tuple[str, ...]
    snrs: tuple[float, ...]
    seed: int
    strangers: int | list[str] | None = None
    alone: bool = False
    tune_on_probes: bool = False
    strangers_only: bool = False  # as on VidTIMIT, where enrolled people make no false claims
    cautions: list[str] = field(default_factory=list)

    def measure_errors(self, n_jobs: int) -> None:
        """Fit the systems, and score the probes in every condition."""
        from ..evaluation import strangers_protocol, sweep_scores, sweep_table

        X, y = self.people.data, self.people.target
        self.split = split = strangers_protocol(X, y, self.strangers)
        self.strangers_only &= len(split.strangers) > 0
        probes, self.actual = X.iloc[split.probe], y[split.probe]
        self.probes = probes
        verifier = self.recipe.build(self.people.data, n_jobs).set_params(random_state=self.seed)
        self.systems = {self.recipe.name: verifier}
        self.systems |= self.recipe.build_single_modality_verifiers(verifier) if self.alone else {}
        background = self.recipe.load_background()
        for system in self.systems.values():
            system.fit(X.iloc[split.enrol], y[split.enrol], background=background)
            if self.tune_on_probes:
                system.tune(probes, self.actual, strangers_only=self.strangers_only)
        self.scores = sweep_scores(self.systems, probes, self.noises, self.snrs, self.seed, n_jobs)
        table = sweep_table(self.systems, self.scores, self.actual)
        if self.strangers_only:
            table = table.assign(far=table["stranger_far"], n_impostor=table["n_stranger"])
            table = table.assign(total_error=table["far"] + table["frr"])
        self.table = table
        self.cautions += self._list_cautions()

    def _list_cautions(self) -> list[str]:
        X, y = self.people.data, self.people.target
        has_single_sessions = (
            (X["session"].groupby(y).nunique() < 2).any() if "session" in X else True
        )
        incomplete_count = (
            X.iloc[self.split.probe].filter(list(MODALITIES)).isna().any(axis=1).sum()
        )
        conditions = {
            f"{incomplete_count} probe(s) lack a capture and count as rejected; see "
            "--allow-missing.": incomplete_count and not self.recipe.allow_missing,
            "Fusion and threshold were tuned on the clean probes, so these rates are optimistic.": (
                self.tune_on_probes
            ),
            "People with one session were enrolled on 60% of it and probed with the rest; "
            "expect more errors on another day.": has_single_sessions,
            "VidTIMIT's protocol: only the strangers make impostor claims.": self.strangers_only,
        }
        return [caution for caution, is_met in conditions.items() if is_met]

    def present_results(self, report: Path | None, scores_directory: Path | None = None) -> None:
        """Print the results, and write the requested outputs."""
        verifier = self.systems[self.recipe.name]
        settings = {
            "command": format_command_line(),
            "version": __version__,
            "recipe": self.recipe.name,
            "target_far": verifier.target_far,
            "allow_missing": verifier.allow_missing,
            "threshold_from": "clean probes" if self.tune_on_probes else "enrolment",
            "seed": self.seed,
            "n_enrolled": len(verifier.classes_),
            "n_strangers": len(self.split.strangers),
            "n_enrolment_samples": len(self.split.enrol),
            "n_probes": len(self.split.probe),
        }
        result = {
            "settings": settings,
            "cautions": self.cautions,
            "mean_total_error": self.table.groupby("system", sort=False)["total_error"].mean(),
            "results": self.table,
        }
        writers: list[Writer] = []
        if report:
            writers.append(partial(self._write_report, report, verifier, settings))
        if scores_directory:  # last, because it also deletes an earlier run's files
            writers.append(partial(self._write_scores, scores_directory, verifier))
        write_outputs(writers)
        print_result(result, "\n".join([*_format_summary(self.table, settings), *self.cautions]))

    def _write_scores(self, directory: Path, verifier: Verifier) -> Written:
        """Write the experts' clean opinions, and each system's scores in every condition."""
        import numpy as np
        import pandas as pd

        from ..io import export_scores

        claimed, actual, genuine, claim_index = self._list_claims(verifier)
        # A probe is named by its person and its position among the samples of DATA, from 1.
        probes = [
            f"{person}-{row + 1}" for person, row in zip(self.actual, self.split.probe, strict=True)
        ]
        test = np.broadcast_to(np.array(probes, dtype=object)[:, None], genuine.shape)
        trials = {"enrol": claimed, "test": test, "claimed": claimed, "actual": actual}
        opinions = verifier.trials(self.probes, self.actual)[0]
        matrices = {
            name: opinions[name].to_numpy().reshape(genuine.shape)
            for name, _, _ in verifier.experts or []
        }
        for (system, noise, snr), matrix in self.scores.items():
            name = "fused" if system == self.recipe.name else system
            matrices[name if noise == "clean" else f"{name} {noise} {snr:g}dB"] = matrix
        table, scores = (
            pd.DataFrame({name: matrix[claim_index].ravel() for name, matrix in columns.items()})
            for columns in (trials | {"label": genuine.astype(int)}, matrices)
        )
        paths = export_scores(directory, table, scores)
        return f"Wrote {len(paths)} score files to {directory}", {}

    def _list_claims(self, verifier: Verifier) -> tuple[np.ndarray, np.ndarray, np.ndarray, Any]:
        """Return the people and the label of every possible claim, and an index of those made."""
        import numpy as np

        from ..base import same_person
        from ..metrics import stranger_mask

        claimed, actual = np.meshgrid(verifier.classes_, self.actual)
        genuine = same_person(self.actual, verifier.classes_)
        strangers = stranger_mask(self.actual, verifier.classes_)[:, None]
        return claimed, actual, genuine, genuine | strangers if self.strangers_only else slice(None)

    def _write_report(self, path: Path, verifier: Verifier, settings: dict[str, Any]) -> Written:
        import numpy as np

        from ..report import write_sweep_report

        claimed, actual, genuine, claim_index = self._list_claims(verifier)
        claims = {
            name: (
                genuine[claim_index],
                self.scores[name, "clean", np.inf][claim_index],
                system.threshold_,
            )
            for name, system in self.systems.items()
        }
        remark, people = " ".join(self.cautions), (claimed[claim_index], actual[claim_index])
        write_sweep_report(path, self.table, claims, settings, remark=remark, people=people)
        return f"Wrote {path}", {}


def _format_summary(table: pd.DataFrame, settings: dict[str, Any]) -> list[str]:
    """Return the first system's error rates by condition, beside the others' total errors."""
    conditions = [
        noise if noise == "clean" else f"{noise} {snr:g} dB"
        for noise, snr in zip(table["noise"], table["snr"], strict=True)
    ]
    (name, first_system), *others = table.set_axis(conditions).groupby("system", sort=False)
    rates = first_system[list(_HEADINGS)].rename(columns=_HEADINGS)
    rates = rates.assign(**{other: rows["total_error"] for other, rows in others})
    if len(rates) > 1:
        rates.loc["mean"] = rates.mean()
    counts, rate = first_system.iloc[0], settings["target_far"]
    target = "equal errors" if rate == "eer" else f"{100 * rate:g}% false acceptance"
    return [
        f"Recipe {name}: {settings['n_enrolled']} people enrolled, {settings['n_strangers']} kept "
        f"as strangers; threshold from {settings['threshold_from']}, for {target}.",
        f"Errors in % of {counts['n_genuine']:,} genuine and {counts['n_impostor']:,} impostor "
        f"claims ({counts['n_stranger']:,} by strangers).",
        "",
        (100 * rates).to_string(float_format="{:.1f}".format, na_rep="-"),
        "",
        "Total error is false accept plus false reject"
        + ("; the columns after it give it for one modality." if others else "."),
    ]
