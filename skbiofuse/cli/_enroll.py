"""Commands that check samples and enrol people."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base import MODALITIES, normalize_name, printable
from ._common import (
    EXISTING_FILE,
    EXISTING_PATH,
    EXIT_REJECTED,
    OUTPUT_FILE,
    Command,
    format_flag,
    print_note,
    print_result,
)
from ._manage import describe_verifier, format_expected_frr, format_person_count, format_threshold
from ._options import (
    convert_names,
    make_capture_options,
    make_samples,
    model_options,
    open_verifier,
    warn_of_unused_captures,
    worker_options,
)
from ._recipe import Recipe, recipe_options, system_options

if TYPE_CHECKING:
    import pandas as pd
    from sklearn.utils import Bunch

    from ..verification import Verifier

_MAX_NAMES_SHOWN = 12
_SESSION_NUMBER = re.compile(r"s?[-_ ]?0*[0-6]", re.IGNORECASE)


@click.command(cls=Command)
@click.argument("model", type=OUTPUT_FILE)
@click.argument("data", type=EXISTING_PATH, required=False)
@click.option("--name", help="The one person whose directory DATA is, or whose captures are given.")
@make_capture_options(multiple=True)
@click.option(
    "--people",
    "are_people",
    is_flag=True,
    help="The subdirectories of DATA are people, even if numbered like sessions.",
)
@click.option(
    "--replace",
    is_flag=True,
    help="Drop everyone in MODEL and enrol DATA, with the same recipe and settings unless "
    "options change them.",
)
@click.option(
    "--renew",
    is_flag=True,
    help="Replace the templates of the people given, instead of adding to them. Everyone else "
    "stays enrolled.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Accept samples that do not match the person named, as after a change of camera or "
    "microphone.",
)
@click.option(
    "--on-unusable",
    type=click.Choice(["raise", "skip"]),
    default="raise",
    show_default=True,
    help="Whether an unusable sample is an error, or is left out and listed.",
)
@recipe_options
@worker_options
@model_options
def enroll(
    model: Path,
    data: Path | None,
    name: str | None,
    are_people: bool,
    replace: bool,
    renew: bool,
    force: bool,
    on_unusable: str,
    n_jobs: int,
    trust: tuple[Any, ...],
    captures: dict[str, Any],
    recipe: Recipe,
) -> None:
    """Enrol the people in DATA into the file MODEL.

    DATA is a CSV manifest, or a directory with a subdirectory of captures per person. Instead of
    DATA, give one person's samples: --name ann --audio 1.wav --face 1.jpg. Repeated options are
    paired in order.

    One person is enough for a new MODEL. An existing one keeps its settings and gains the people
    or their further samples, with no need for the earlier files.
    """
    from ..verification import check_savable, lock, save

    if replace and renew:
        raise click.UsageError("--replace drops everyone and --renew keeps the others; give one")
    people = _load_people(recipe, data, name, captures)
    with lock(model):
        is_new = not model.exists() or (replace and not model.stat().st_size)
        previous = None if is_new else open_verifier(model, trust)
        if previous is None:
            verifier = recipe.build(people.data, n_jobs)
        elif replace:
            verifier = recipe.rebuild(previous, people.data, n_jobs)
        else:
            verifier = previous.set_params(n_jobs=n_jobs)
            _check_settings(recipe, verifier, model)
        kept_people = () if previous is None or replace else previous.classes_
        kept_names = {normalize_name(str(person)) for person in kept_people}
        _refuse_sessions(None if name or are_people else data, set(people.target), kept_names)
        X, y, skipped = people.data, people.target, []
        if on_unusable == "skip":
            report = _check_people(verifier, people)
            if (is_usable := report["usable"].to_numpy()).any():  # otherwise an error lists them
                X, y, skipped = X[is_usable], y[is_usable], report[~is_usable].to_dict("records")
        manual_threshold = _get_manual_threshold(recipe, previous) if replace else None
        if verifier is not previous:
            check_savable(verifier, trust)  # fail before the slow fit
            verifier.enroll(X, y, force=force, background=recipe.load_background())
        elif replace:
            verifier.fit(X, y, background=recipe.load_background())
        else:
            verifier.enroll(X, convert_names(verifier, y), force=force, replace=renew)
        if manual_threshold is not None:
            verifier.threshold_ = manual_threshold
        save(verifier.set_params(n_jobs=None), model, trust)
    warn_of_unused_captures(verifier, X)
    added, updated = sorted(set(y) - kept_names), sorted(set(y) & kept_names)
    changes = {
        "Enrolled": added,
        "Renewed" if renew else "Added samples of": updated,
        "No usable sample of": sorted(set(people.target) - set(y)),
    }
    lines = [f"Skipped {_format_unusable(sample)}" for sample in skipped]
    lines += [f"{change} {_format_names(names)}." for change, names in changes.items() if names]
    lines += [format_person_count(verifier, model), format_expected_frr(verifier)]
    result = {"added": added, "updated": updated, "n_samples": len(y), "skipped": skipped}
    print_result(result | describe_verifier(verifier, model), "\n".join(lines))


@click.command(cls=Command)
@click.argument("data", type=EXISTING_PATH, required=False)
@click.option("--name", help="The one person whose directory DATA is.")
@make_capture_options(multiple=True)
@click.option("--model", type=EXISTING_FILE, help="A saved verifier, instead of a recipe.")
@system_options
@worker_options
@model_options
def check(
    data: Path | None,
    name: str | None,
    model: Path | None,
    n_jobs: int,
    trust: tuple[Any, ...],
    captures: dict[str, Any],
    recipe: Recipe,
) -> None:
    """List the samples in DATA that could not be enrolled, with the reasons.

    DATA, or the captures, are as for enroll. Nothing is changed.

    Exit codes: 0 all are usable, 1 some are not, 2 error.
    """
    people = _load_people(recipe, data, name if data else name or "sample", captures)
    verifier = recipe.open_or_build(model, trust, people.data, n_jobs)
    samples = _check_people(verifier, people).to_dict("records")
    lines = [_format_unusable(sample) for sample in samples if not sample["usable"]]
    usable_count = len(samples) - len(lines)
    result = {"usable": not lines, "n_usable": usable_count, "samples": samples}
    print_result(
        result, "\n".join([*lines, f"{usable_count} of {len(samples)} samples are usable."])
    )
    if lines:
        sys.exit(EXIT_REJECTED)


def _check_people(verifier: Verifier, people: Bunch) -> pd.DataFrame:
    """Return each sample's person and files, with the columns of `Verifier.check_samples`."""
    absent_columns = [name for name in getattr(verifier, "columns_", ()) if name not in people.data]
    X = people.data.assign(**dict.fromkeys(absent_columns))
    return (
        X.assign(person=people.target)
        .filter(["person", *MODALITIES])
        .join(verifier.check_samples(X))
    )


def _format_unusable(sample: dict[Any, Any]) -> str:
    """Return a line with the person, and the file and reason of each unusable capture."""
    causes = []
    for modality in MODALITIES:
        if reason := sample.get(f"{modality}_reason"):
            path = sample[modality]
            names_file = isinstance(path, str | Path) and str(path) not in reason
            causes.append(f"{modality}: {f'{path}: ' if names_file else ''}{reason}")
    return printable(f"{sample['person']}: {'; '.join(causes)}")


def _load_people(
    recipe: Recipe, data: Path | None, name: str | None, captures: dict[str, Any]
) -> Bunch:
    """Return the people in ``data``, or the samples that the capture options name."""
    import numpy as np
    import pandas as pd
    from sklearn.utils import Bunch

    if data and not any(captures.values()):
        return recipe.load(data, name)
    if data or not name:
        raise click.UsageError("give either DATA, or --name with that person's captures")
    samples = pd.DataFrame(make_samples(captures))
    return Bunch(data=samples, target=np.full(len(samples), normalize_name(name), dtype=object))


def _refuse_sessions(data: Path | None, names: set[str], enrolled_names: set[str]) -> None:
    """Raise if the subdirectories of ``data`` may be one person's sessions rather than people."""
    if not (data and data.is_dir()) or (data / "manifest.csv").exists() or names & enrolled_names:
        return
    are_numbered = all(map(_SESSION_NUMBER.fullmatch, names))
    if are_numbered or normalize_name(data.resolve().name) in enrolled_names:
        raise ValueError(
            f"{data}: its subdirectories ({_format_names(sorted(names))}) may be one person's "
            "sessions. If so, give their name with --name; if each is a person, add --people"
        )


def _get_manual_threshold(recipe: Recipe, previous: Verifier | None) -> float | None:
    """Return the threshold that was set by hand on ``previous``, unless an option replaces it."""
    if previous is None or previous.target_far_ is not None or recipe.target_far is not None:
        return None
    if recipe.selects_experts:
        raise ValueError("a threshold set by hand fits no other recipe; give --target-far")
    return previous.threshold_


def _check_settings(recipe: Recipe, verifier: Verifier, model: Path) -> None:
    """Refuse a setting that the existing ``verifier`` does not have; warn of unused options."""
    if recipe.target_far not in (None, verifier.target_far_):
        raise ValueError(
            f"the threshold of {model} is {format_threshold(verifier)}; to change --target-far, "
            "run skbiofuse set-target-far"
        )
    current_settings = {
        "max_expert_far": verifier.max_expert_far or "none",
        "allow_missing": verifier.allow_missing_,
        "anti_spoofing": bool(verifier.countermeasures),
    }
    for name, value in recipe.get_given_options().items():
        flag = format_flag(name)
        if value != current_settings.get(name, value):
            raise ValueError(
                f"{model} has {name}={current_settings[name]}; to change {flag}, enrol everyone "
                "again with --replace"
            )
        if name not in (*current_settings, "target_far", "modalities"):
            print_note(f"Warning: {model} exists and keeps its own settings, so {flag} is not used")


def _format_names(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_NAMES_SHOWN
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + suffix
