"""Commands that change and describe a saved verifier."""

import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base import printable
from ._common import EXISTING_FILE, EXISTING_PATH, Command, print_result
from ._options import edit_verifier, find_enrolled_names, model_options, open_verifier
from ._recipe import parse_target_far

if TYPE_CHECKING:
    from ..verification import Verifier


@click.command(cls=Command)
@click.argument("model", type=EXISTING_FILE)
@click.argument("name")
@click.option(
    "--force", is_flag=True, help="Even if the last person is then left without a cohort."
)
@model_options
def forget(model: Path, name: str, force: bool, trust: tuple[Any, ...]) -> None:
    """Remove NAME and their templates from MODEL.

    With the default and pretrained recipes, this exactly undoes enrolling them. A paper's recipe
    keeps what it learnt from everyone together; to clear that, enrol the others with --replace.
    """
    with edit_verifier(model, trust) as verifier:
        verifier.forget(*find_enrolled_names(verifier, [name]), force=force)
    result = {"forgotten": name} | describe_verifier(verifier, model)
    print_result(result, f"Forgot {printable(name)}.\n{format_person_count(verifier, model)}")


@click.command("set-target-far", cls=Command)
@click.argument("model", type=EXISTING_FILE)
@click.argument("rate", type=parse_target_far)
@model_options
def set_target_far(model: Path, rate: float | str, trust: tuple[Any, ...]) -> None:
    """Move the threshold of MODEL to another false acceptance rate.

    RATE is the share of strangers' claims that may be accepted, such as 0.001 or 0.1%, or 'eer'
    for equal errors. No recordings are needed.
    """
    with edit_verifier(model, trust) as verifier:
        verifier.set_target_far(rate)
    text = f"The threshold of {model} is now {format_threshold(verifier)}.\n"
    text += format_expected_frr(verifier)
    print_result(describe_verifier(verifier, model), text)


@click.command(cls=Command)
@click.argument("model", type=EXISTING_FILE)
@click.argument("location", type=EXISTING_PATH)
@model_options
def relocate(model: Path, location: Path, trust: tuple[Any, ...]) -> None:
    """Point MODEL at network weights that moved to LOCATION.

    LOCATION is their directory, or one file. They must be the weights used at enrolment.
    """
    from ..neural import relocate_weights

    with edit_verifier(model, trust) as verifier:
        paths = relocate_weights(verifier, location)
    print_result({"relocated": paths}, f"{model} now uses {', '.join(paths)}")


@click.command(cls=Command)
@click.argument("model", type=EXISTING_FILE)
@model_options
def info(model: Path, trust: tuple[Any, ...]) -> None:
    """Show who is enrolled in MODEL, and how it decides."""
    verifier = open_verifier(model, trust)
    description = describe_verifier(verifier, model)
    missing = "the other captures decide" if verifier.allow_missing_ else "rejected"
    rows = {
        "People": ", ".join(map(printable, description["people"])),
        "Captures": f"{', '.join(map(str, description['modalities']))} (one missing: {missing})",
        **{f"Expert {name}": ", ".join(steps) for name, steps in description["experts"].items()},
        **{f"Weights {n}": file["source"] for n, file in enumerate(description["weights"], 1)},
        "Fusion": ", ".join(description["fusion"]),
        "Anti-spoofing": ", ".join(description["countermeasures"]) or "off",
        "Threshold": format_threshold(verifier),
    }
    width = max(map(len, rows)) + 2
    lines = [
        textwrap.fill(text, 100, initial_indent=label.ljust(width), subsequent_indent=" " * width)
        for label, text in rows.items()
    ]
    print_result(
        description,
        "\n".join([format_person_count(verifier, model), *lines, format_expected_frr(verifier)]),
    )


def describe_verifier(verifier: Verifier, model: Path) -> dict[str, Any]:
    """Return the keys that ``--json`` prints for a saved verifier."""
    from ..neural import fitted_embedders

    return {
        "model": model,
        "format": verifier.format_version_,
        "people": verifier.classes_,
        "modalities": verifier.columns_,
        "experts": {name: _list_step_names(expert) for name, expert in verifier.experts_.items()},
        "weights": [
            file._asdict() for part in fitted_embedders(verifier) for file in part.weights_
        ],
        "fusion": _list_step_names(verifier.fusion_),
        "target_far": verifier.target_far_,
        "expected_frr": verifier.expected_frr_,
        "max_expert_far": verifier.max_expert_far,
        "allow_missing": verifier.allow_missing_,
        "countermeasures": [name for name, _, _ in verifier.countermeasures or []],
        "threshold": verifier.threshold_,
    }


def format_threshold(verifier: Verifier) -> str:
    """Return the threshold and the rate that it was set for."""
    rate = verifier.target_far_
    if rate is None:
        return f"{verifier.threshold_:.2f}, set by hand"
    target = "equal errors" if rate == "eer" else f"{100 * float(rate):g}% of strangers' claims"
    return f"{verifier.threshold_:.2f}, set for {target}"


def format_expected_frr(verifier: Verifier) -> str:
    """Return a sentence on the false rejection rate to expect."""
    if math.isnan(frr := verifier.expected_frr_):
        return "Enrol someone to see the false rejection rate to expect."
    share = "under 1%" if frr < 0.01 else f"about {frr:.0%}"
    return f"In quiet, expect {share} of genuine attempts to be rejected."


def _list_step_names(estimator: Any) -> list[str]:
    return [type(step).__name__ for _, step in getattr(estimator, "steps", [("", estimator)])]


def format_person_count(verifier: Verifier, model: Path) -> str:
    """Return a sentence on how many people are enrolled."""
    count = len(verifier.classes_)
    return f"{model} holds {count} {'person' if count == 1 else 'people'}."
