"""The options that ``metrics`` and ``fuse`` share, and the files that they name."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import click

from ..base import normalize_name
from ._common import (
    EXISTING_FILE,
    OUTPUT_FILE,
    combine_options,
    json_option,
    parse_rate,
    print_note,
)

if TYPE_CHECKING:
    from ..io import ScoreTable

FORMATS = (
    *("table", "bob", "bob4", "bob5", "two-column", "kaldi", "kaldi-eer", "kaldi-labelled"),
    *("voxceleb", "speechbrain", "sasv", "asvspoof-asv", "asvspoof-cm", "utterance", "pyeer"),
)
_POSITIVE = click.FloatRange(0, min_open=True)


def _make_file_option(*names: str, help: str) -> Any:
    return click.option(*names, type=EXISTING_FILE, multiple=True, help=help)


def _make_name_option(*names: str, metavar: str, help: str) -> Any:
    return click.option(*names, metavar=metavar, multiple=True, help=f"{help} Repeatable.")


score_options = combine_options(
    click.argument("files", nargs=-1, required=True, type=EXISTING_FILE),
    _make_file_option(
        "--eval", "eval_files", help="Scores to measure on; once for each of FILES, in order."
    ),
    click.option("--key", type=EXISTING_FILE, help="A key or a table with the labels."),
    click.option("--eval-key", type=EXISTING_FILE, help="The same, for --eval."),
    _make_file_option("--impostors", help="pyeer impostor scores; once for each of FILES."),
    _make_file_option("--eval-impostors", help="The same, for --eval."),
    click.option(
        "--histogram/--no-histogram",
        default=None,
        help="Whether line n of an impostor file, from 0, counts the scores equal to n.",
    ),
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        metavar="FORMAT",
        help=f"Where the contents do not tell: {', '.join(FORMATS)}.",
    ),
    click.option("--label", metavar="COLUMN", help="The label column of a table or of the key."),
    _make_name_option(
        "--genuine", metavar="LABEL", help="A label that means genuine; others mean impostor."
    ),
    click.option("--people", nargs=2, metavar="CLAIMED ACTUAL", help="A table's people columns."),
    _make_name_option(
        "--system", "systems", metavar="COLUMN", help="Use only these columns of a table."
    ),
    _make_name_option(
        "--failed", metavar="[SYSTEM=]SCORE", help="A score that marks a failed capture."
    ),
    _make_name_option(
        "--distance", "distances", metavar="SYSTEM", help="Negate it: lower is more genuine."
    ),
    click.option(
        "--far",
        "--target-far",
        "far",
        type=parse_rate,
        metavar="RATE",
        help="The false acceptance rate to aim for, as 0.01 or 1%. [default: equal errors]",
    ),
    click.option(
        "--prior",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.01,
        show_default=True,
        help="Probability of a genuine claim, for the detection costs.",
    ),
    click.option(
        "--cost-fr",
        "--cost-miss",
        "cost_fr",
        type=_POSITIVE,
        default=1.0,
        show_default=True,
        metavar="COST",
        help="Cost of a false rejection (a miss).",
    ),
    click.option(
        "--cost-fa",
        type=_POSITIVE,
        default=1.0,
        show_default=True,
        metavar="COST",
        help="Cost of a false acceptance (a false alarm).",
    ),
    click.option(
        "--a-dcf-priors",
        nargs=3,
        type=_POSITIVE,
        metavar="GENUINE IMPOSTOR SPOOF",
        help="For tables with spoofs.  [default: 0.9405 0.0095 0.05]",
    ),
    click.option(
        "--a-dcf-costs",
        nargs=3,
        type=_POSITIVE,
        metavar="GENUINE IMPOSTOR SPOOF",
        help="The cost of an error on each.  [default: 1 10 10]",
    ),
    click.option("--intervals", is_flag=True, help="Add 95% intervals and paired comparisons."),
    click.option("--by", metavar="COLUMN", help="Add errors per value of a text or id column."),
    click.option("--report", type=OUTPUT_FILE, help="Write a self-contained HTML page."),
    json_option,
)


def get_cost_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of ``study_scores`` that set the detection costs."""
    a_dcf = {name: value for name in ("priors", "costs") if (value := options[f"a_dcf_{name}"])}
    return {name: options[name] for name in ("prior", "cost_fr", "cost_fa")} | {"a_dcf": a_dcf}


def read_table(options: dict[str, Any], quality: Sequence[str], prefix: str = "") -> ScoreTable:
    """Read FILES, or with the prefix ``eval_`` the evaluation files."""
    from ..io import read_scores

    names = ("format", "label", "genuine", "people", "systems")
    table = read_scores(
        options[f"{prefix}files"],
        key=options[f"{prefix}key"],
        impostors=options[f"{prefix}impostors"],
        histogram=options["histogram"],
        **{name: options[name] or None for name in names},
    )
    columns = {_match_column(name, [*table.scores, *table.trials]): name for name in quality}
    table = table.with_quality(columns)
    return replace(table, scores=table.scores.rename(columns=columns))


def read_tables(
    options: dict[str, Any], quality: Sequence[str] = ()
) -> tuple[ScoreTable, ScoreTable | None]:
    """Read the development scores, and any evaluation scores under the same system names."""
    if not options["eval_files"] and (options["eval_key"] or options["eval_impostors"]):
        raise click.UsageError("--eval-key and --eval-impostors go with --eval")
    dev, evaluation = read_table(options, quality), None
    recoding = parse_failure_sentinels(options["failed"], list(dev.scores)), options["distances"]
    if options["eval_files"]:
        evaluation = read_table(options, quality, "eval_")
        evaluation = rename_systems(evaluation, list(dev.scores), "FILES have", "--eval has")
        evaluation = evaluation.recode(*recoding)
    return dev.recode(*recoding), evaluation


def rename_systems(
    table: ScoreTable, systems: list[str], expected_source: str, actual_source: str
) -> ScoreTable:
    """Rename the columns of ``table`` to the trained ``systems``: by name, or else in order."""
    columns = list(table.scores)
    if set(systems) <= set(columns):
        return table
    names = {_match_column(system, columns): system for system in systems}
    if len(names.keys() & columns) < len(systems):
        names = dict(zip(columns, systems, strict=False))
        if len(systems) != len(columns) or _has_crossed_names(names):
            raise ValueError(
                f"{expected_source} the systems {', '.join(systems)}; {actual_source} "
                f"{', '.join(columns)}. Name them alike"
            )
        if len(names) > 1:
            print_note("Paired in order: " + ", ".join(f"{a} with {b}" for b, a in names.items()))
    return replace(
        table,
        scores=table.scores.rename(columns=names),
        gaps={names.get(name, name): count for name, count in table.gaps.items()},
        own_rows={names.get(name, name): rows for name, rows in table.own_rows.items()},
    )


def _split_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", normalize_name(name).casefold())


def _match_column(name: str, columns: list[str]) -> str:
    """Return the one column that equals ``name`` but for case and punctuation, or else ``name``."""
    matches = [c for c in columns if "".join(_split_words(c)) == "".join(_split_words(name))]
    return matches[0] if len(matches) == 1 else name


def _has_crossed_names(pairs: dict[str, str]) -> bool:
    """Return whether a column shares more words with another system than with its own."""

    def count_shared_words(column: str, system: str) -> int:
        words = product(_split_words(column), _split_words(system))
        return sum(a == b or (min(len(a), len(b)) > 2 and (a in b or b in a)) for a, b in words)

    return any(
        count_shared_words(column, other) > count_shared_words(column, system)
        for column, system in pairs.items()
        for other in pairs.values()
    )


def parse_failure_sentinels(values: tuple[str, ...], systems: list[str]) -> dict[str, float]:
    """Give, from the values of ``--failed``, the score that marks each system's failures."""
    sentinels: dict[str, float] = {}
    for text in values:
        system, _, score = text.rpartition("=")
        try:
            sentinels |= dict.fromkeys([system] if system else systems, float(score))
        except ValueError:
            raise click.BadParameter(f"{score!r} is not a number", param_hint="--failed") from None
    return sentinels


def list_given_parameters() -> list[click.Parameter]:
    """List the running command's parameters that were typed on the command line."""
    context = click.get_current_context()
    source = click.core.ParameterSource.COMMANDLINE
    return [
        p for p in context.command.params if context.get_parameter_source(str(p.name)) is source
    ]


def format_command_line() -> str:
    """Return a command that repeats the current one."""
    context = click.get_current_context()
    words = ["skbiofuse", str(context.info_name)]
    for parameter in list_given_parameters():
        value = context.params.get(str(parameter.name), True)  # --json is not exposed
        for item in value if parameter.multiple else [value]:
            flags = parameter.secondary_opts if item is False else parameter.opts
            values = item if isinstance(item, tuple) else [] if isinstance(item, bool) else [item]
            words += [*[flag for flag in flags if flag.startswith("--")][:1], *map(str, values)]
    return shlex.join(words)
