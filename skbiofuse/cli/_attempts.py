"""Commands that decide on attempts."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base import printable
from ._common import EXISTING_FILE, EXIT_REJECTED, Command, print_result
from ._options import (
    find_enrolled_names,
    jobs_option,
    make_capture_options,
    make_sample,
    make_samples,
    model_options,
    open_verifier,
    warn_of_unused_captures,
)
from ._recipe import Recipe, decision_options, weights_option

if TYPE_CHECKING:
    from ..verification import Verifier

_DECISION_COLUMNS = ("claim", "accepted", "reason", "rejected_by", "score", "threshold")


@click.command(cls=Command)
@click.argument("model", type=EXISTING_FILE)
# If NAME is read as an option, stop before acting on that.
@click.argument("name", required=False, is_eager=True)
@make_capture_options()
@click.option(
    "--attempts",
    type=EXISTING_FILE,
    metavar="MANIFEST",
    help="Many attempts, in place of NAME and the captures: a CSV manifest whose person column "
    "holds the claimed names.",
)
@jobs_option
@model_options
def verify(
    model: Path,
    name: str | None,
    attempts: Path | None,
    n_jobs: int,
    trust: tuple[Any, ...],
    captures: dict[str, Any],
) -> None:
    """Check that an attempt is by NAME, and print the reason.

    Exit codes: 0 accepted, 1 rejected, 2 error. With --attempts, 0 means that all are accepted.
    """
    if attempts and (name is not None or any(captures.values())):
        raise click.UsageError("--attempts takes the place of NAME and the captures")
    if attempts:
        from ..datasets import load_people

        manifest = load_people(attempts)
        samples, claims = manifest.data.to_dict("records"), list(manifest.target)
    elif name is None:
        raise click.UsageError("give the NAME that the attempt claims, or --attempts")
    else:
        samples, claims = [make_sample(captures)], [name]
    verifier = open_verifier(model, trust).set_params(n_jobs=n_jobs)
    results = _explain_claims(verifier, _complete_samples(verifier, samples), claims)
    lines = [
        f"{'Accepted' if result['accepted'] else 'Rejected'} as {printable(claim)}: "
        + result["reason"]
        for claim, result in zip(claims, results, strict=True)
    ]
    n_accepted = sum(result["accepted"] for result in results)
    if attempts:
        lines = [f"{number}. {line}" for number, line in enumerate(lines, 1)]
        lines.append(f"{n_accepted} of {len(results)} accepted.")
        summary = {"accepted": n_accepted == len(results), "n_accepted": n_accepted}
        print_result(summary | {"attempts": results}, "\n".join(lines))
    else:
        print_result(results[0], lines[0])
    if n_accepted < len(results):
        sys.exit(EXIT_REJECTED)


@click.command(cls=Command)
@click.argument("model", type=EXISTING_FILE)
@make_capture_options()
@model_options
def identify(model: Path, trust: tuple[Any, ...], captures: dict[str, Any]) -> None:
    """Name the enrolled person who made an attempt, if any.

    Exit codes: 0 someone enrolled, 1 a stranger or an unusable capture, 2 error.
    """
    from ..verification import explain_identification

    sample = make_sample(captures)
    verifier = open_verifier(model, trust)
    (result,) = explain_identification(verifier, _complete_samples(verifier, [sample])).to_dict(
        "records"
    )
    if result["person"] is None:
        print_result(result, f"Nobody: {result['reason']}")
        sys.exit(EXIT_REJECTED)
    print_result(result, printable(result["person"]))


@click.command(cls=Command)
@click.argument("model", type=EXISTING_FILE, required=False)
@make_capture_options(nargs=2, metavar="A B")
@click.option(
    "--recipe",
    type=click.Choice(["default", "pretrained"]),
    help="The system to use without a MODEL.  [default: default]",
)
@weights_option
@decision_options
@model_options
def match(
    model: Path | None, trust: tuple[Any, ...], captures: dict[str, Any], recipe: Recipe
) -> None:
    """Check that two samples are of one person, enrolling nobody.

    Give each kind of capture twice: --audio A.wav B.wav --face A.jpg B.jpg. With a MODEL, its
    experts and threshold are used, and it is not changed.

    Exit codes: 0 the same person, 1 not, or an unusable capture, 2 error.
    """
    samples = make_samples(captures)
    verifier = recipe.open_or_build(model, trust, samples[0] | samples[1], None)
    first, second = _complete_samples(verifier, samples) if model else _align_columns(samples)
    (result,) = verifier.match([first], [second]).to_dict("records")
    print_result(result, f"{'Match' if result['accepted'] else 'No match'}: {result['reason']}")
    if not result["accepted"]:
        sys.exit(EXIT_REJECTED)


def _align_columns(samples: list[dict[str, Any]], columns: Any = ()) -> list[dict[str, Any]]:
    """Return the samples with their combined columns and ``columns``; None fills the gaps."""
    absent = dict.fromkeys([*columns, *(name for sample in samples for name in sample)])
    return [absent | sample for sample in samples]


def _complete_samples(verifier: Verifier, samples: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the samples with every column that the verifier reads, and warn of the others."""
    samples = _align_columns(samples, verifier.columns_)
    warn_of_unused_captures(verifier, samples[0])
    return samples


def _explain_claims(
    verifier: Verifier, samples: list[dict[str, Any]], claims: list[str]
) -> list[dict[str, Any]]:
    """Return each row of ``Verifier.explain``, with its columns grouped for JSON."""
    table = verifier.explain(samples, find_enrolled_names(verifier, claims))
    experts = list(verifier.experts_)
    measures = verifier.trials_[0].columns.drop(experts)
    steps = table.columns.drop([*_DECISION_COLUMNS, *experts, *measures])
    groups = {"opinions": experts, "quality": measures, "steps": steps}
    return [
        {key: row[key] for key in _DECISION_COLUMNS}
        | {group: {key: row[key] for key in keys} for group, keys in groups.items()}
        for row in table.to_dict("records")
    ]
