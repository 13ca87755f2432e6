"""Assign a role to each column: by the header, or else by the layout that fits the cells."""

import re
import warnings
from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...base import InputError
from .._labels import GENUINE, normalize_label
from ._cells import (
    FORMULA,
    MISSING_SCORES,
    NUMERIC_KINDS,
    classify_column,
    is_role_name,
    normalize_header,
)
from ._layouts import BOB_HEADER, LAYOUTS, ROLE_PATTERNS
from ._table import link_people
from ._text import ScoreText

# Patterns for `normalize_header`. Integers under the first two are ids or metadata, and so is
# anything under the third. An unnamed column is a row number.
_PERSON_PATTERN = r"(.*_)?(person|subject)(_.*)?"
_ID_PATTERN = (
    r"(.*_)?(id|idx|index|number|trial|row|session|fold|group|take|sample|channel|camera|device"
    r"|gender|sex|year|date|count|length|size|frames)|(n|num|unnamed)_.*|"
)
_METADATA_PATTERN = r"(.*_)?(age|duration|time|timestamp)(_(s|ms|seconds))?"
_NUMBER_WITH_UNIT = re.compile(r"[-+\u2212($€£\s]*\d[\d\s.,']*([%)$€£]|\s[A-Za-z]{1,3})?")

# The penalty of each kind of column (`classify_column`) in each role; other kinds do not fit.
# The layout with the least total penalty is selected.
_ROLE_PENALTIES = {
    "score": {"fraction": 0, "integer": 0, "empty": 0, "flag": 2},
    "label": {"word": 0, "flag": 0, "custom": 0},
}
_ID_PENALTIES = {"text": 0, "integer": 0, "empty": 0, "flag": 1, "custom": 1, "fraction": 4}
_WRONG_PURPOSE_PENALTY = 3  # of a key where scores are expected, and the reverse
_MAX_LABEL_COUNT = 10


class Schema(NamedTuple):
    """A file's ``format``, a name for each field, the score columns, and the file's own names."""

    format: str
    columns: list[str]
    systems: list[str]
    header: dict[str, str]


class ColumnOptions(NamedTuple):
    """The columns that the caller of `read_scores` named."""

    label: str | None = None
    people: Sequence[str] | None = None
    systems: Sequence[str] | None = None

    def list_names(self) -> list[str]:
        """Return all the named columns."""
        return [*filter(None, [self.label]), *(self.people or ()), *(self.systems or ())]


def infer_schema(text: ScoreText, options: ColumnOptions, is_key: bool) -> Schema:
    """Return the schema of a table, in which each role's column is called after the role."""
    names = [re.sub(f"^'(?={FORMULA})", "", name) for name in text.header or ()]
    columns = [name or f"column {number}" for number, name in enumerate(names, 1)]
    if len(set(columns)) < len(columns):
        raise InputError(f"the header names a column twice: {', '.join(columns)}")
    words = dict(zip(columns, map(normalize_header, names), strict=True))
    is_from_bob = any(word.startswith("bio_ref_") for word in words.values())
    roles = _assign_roles(words, options, is_from_bob)
    if is_key:
        systems = []
        kinds = map(classify_column, text.head_cells.to_numpy().T)
        is_label = [kind in ("word", "flag") for kind in kinds]
        has_labels = "label" in roles.values() or {"claimed", "actual"} <= set(roles.values())
        if not has_labels and sum(is_label) == 1:
            roles[columns[is_label.index(True)]] = "label"
    elif options.systems:
        systems = [find_column(name, columns) for name in options.systems]
    else:
        systems = _find_systems(text, words, roles, is_from_bob)
    # A column that is called like a role but does not have it is renamed, to keep names distinct.
    renamed = {name: f"{name} (column)" if name in ROLE_PATTERNS else name for name in columns}
    renamed |= {name: role for name, role in roles.items() if name not in systems}
    return Schema(
        "bob" if set(BOB_HEADER.values()) <= set(words.values()) else "table",
        list(renamed.values()),
        [renamed[system] for system in systems],
        {new: old for old, new in renamed.items() if new != old},
    )


def find_column(name: str, columns: list[str]) -> str:
    """Return the column called ``name``, in any case, or raise an InputError that lists them."""
    matches = [column for column in columns if column.lower() == name.lower()]
    if not matches:
        raise InputError(f"it has no column {name!r}, only {', '.join(columns)}")
    return name if name in matches else matches[0]


def _assign_roles(
    words: dict[str, str], options: ColumnOptions, is_from_bob: bool
) -> dict[str, str]:
    """Return the role of each column that has one: by ``options``, or else by its name."""

    def match_columns(*patterns: str) -> list[str]:
        matches = ([c for c, word in words.items() if re.fullmatch(p, word)] for p in patterns)
        return next(filter(None, matches), [])

    def has_columns(*names: str) -> bool:  # an option may be meant for another of the files
        return set(map(str.lower, names)) <= set(map(str.lower, words))

    matches = {role: match_columns(*patterns) for role, patterns in ROLE_PATTERNS.items()}
    people = [] if matches["claimed"] or matches["actual"] else match_columns(_PERSON_PATTERN)
    if options.people and has_columns(*options.people):
        people = [find_column(name, list(words)) for name in options.people]
    if len(people) == 2:
        matches["claimed"], matches["actual"] = people[:1], people[1:]
    if options.label and has_columns(options.label):
        matches["label"] = [find_column(options.label, list(words))]
    elif is_from_bob and matches["claimed"] and matches["actual"]:
        matches["label"] = []  # such a column is metadata: Bob's labels follow from the subjects
    if len(matches["label"]) > 1:
        raise InputError(
            f"{' and '.join(matches['label'])} could each be the label; "
            "name one with label= (--label on the command line)"
        )
    return {columns[0]: role for role, columns in reversed(matches.items()) if columns}


def _find_systems(
    text: ScoreText, words: dict[str, str], roles: dict[str, str], is_from_bob: bool
) -> list[str]:
    """Return the score columns: the numeric ones, less those named like ids or metadata."""
    metadata_pattern = r"(probe|bio_ref)_.*" if is_from_bob else _METADATA_PATTERN
    main_columns = [column for column, word in words.items() if word in ("score", "llr")]
    if main_columns and is_from_bob:
        return main_columns
    systems, ignored_columns = [], []
    for index, (column, word) in enumerate(words.items()):
        if roles.get(column) not in (None, "enrol", "test") or re.fullmatch(metadata_pattern, word):
            continue
        is_unscored = text.head_cells[index].isin(MISSING_SCORES).all()
        cells = (text.all_cells if is_unscored else text.head_cells)[index]
        kind = classify_column(cells)
        is_id = re.fullmatch(f"{_ID_PATTERN}|{_PERSON_PATTERN}", word) or is_role_name(word)
        is_numeric = kind == "fraction" if is_id else kind in NUMERIC_KINDS
        has_units = cells[:100].str.fullmatch(_NUMBER_WITH_UNIT).mean() > 0.5
        is_eligible = not main_columns or re.search("score|llr", word)
        if column in main_columns or (is_numeric and is_eligible):
            systems.append(column)
        elif is_numeric or (has_units and not is_id):
            ignored_columns.append(column)
    if not systems:
        raise InputError(f"none of its columns holds scores: {', '.join(words)}")
    if ignored_columns:
        warnings.warn(
            f"{text.path}: beside the column {systems[0]}, these are taken for metadata: "
            f"{', '.join(ignored_columns)}. To choose the systems, use systems= (--system)",
            stacklevel=2,
        )
    return systems


def detect_format(text: ScoreText, is_key: bool, genuine: Any) -> str:
    """Return the one format that fits ``text``, or raise an InputError that lists the readings."""
    penalties = _compute_penalties(text.head_cells, is_key, genuine)
    if len(penalties) != 1:
        penalties = _compute_penalties(text.all_cells, is_key, genuine)
    readings = [name for name in penalties if penalties[name] == min(penalties.values())]
    if {"bob4", "speechbrain"} == set(penalties):
        readings = _resolve_third_field(*text.all_cells.to_numpy().T[:3])
    if len(readings) == 1:
        return readings[0]
    text.check_widths()
    candidates = [
        f"{name} ({layout.fields})"
        for name, layout in LAYOUTS.items()
        if name in readings
        or (not readings and len(layout.columns) == text.width and name.endswith("-key") == is_key)
    ]
    if readings:
        cause = f"it can be read as {' or '.join(candidates)}"
    else:
        cause = f"it has no header, and its {text.width} fields fit no known format"
        cause += f": it is not {' nor '.join(candidates)}" if candidates else ""
    raise InputError(
        f"{cause}. Add a header that names the columns, such as enrol, test, label and score"
        + ("" if is_key else ", or choose with format= (--format)")
    )


def _compute_penalties(cells: pd.DataFrame, is_key: bool, genuine: Any) -> dict[str, float]:
    """Return the total penalty of each layout that fits ``cells``."""
    kinds = [_classify_field(column, genuine) for column in cells.to_numpy().T]
    penalties = {}
    for name, layout in LAYOUTS.items():
        if len(layout.columns) == len(kinds) and _meets_constraints(name, cells, kinds):
            penalties[name] = sum(
                _ROLE_PENALTIES.get(role, _ID_PENALTIES).get(kind, inf)
                for role, kind in zip(layout.columns, kinds, strict=True)
                if role != "attack"
            )
            # A last field of 0 and 1 may be decisions, but a first one is VoxCeleb's label.
            if name.endswith("-key") != is_key and name != "voxceleb-key":
                penalties[name] += _WRONG_PURPOSE_PENALTY
    if penalties.get("asvspoof-cm", inf) < inf:  # the narrower reading of SpeechBrain's columns
        return {"asvspoof-cm": 0}
    return {name: penalty for name, penalty in penalties.items() if penalty < inf}


def _classify_field(cells: np.ndarray, genuine: Any) -> str:
    """Return the kind of a column, or ``custom`` if it holds the labels ``genuine``."""
    kind = classify_column(cells)
    if kind in ("text", "integer") and genuine is not None:
        words = set(map(normalize_label, pd.unique(cells)))
        if len(words) <= _MAX_LABEL_COUNT and words & set(map(normalize_label, np.ravel(genuine))):
            return "custom"
    return kind


def _meets_constraints(format: str, cells: pd.DataFrame, kinds: list[str]) -> bool:
    """Check what the kinds of the single columns do not express."""
    kind_of = dict(zip(LAYOUTS[format].columns, kinds, strict=True))
    if kind_of.get("test") == "fraction":  # a second system's scores
        return False
    if format == "utterance":  # a probe has one score, whereas labels repeat
        return cells[0].is_unique
    if format == "asvspoof-cm":  # a countermeasure's scores, not a model's
        is_bona_fide = (cells[2] == "bonafide") & cells[1].isin(["-", "bonafide"])
        return (is_bona_fide | (cells[2] == "spoof")).all()
    if "claimed" in kind_of:  # any ids fit Bob's layouts, so rule out labels and scores
        people = cells.set_axis(list(kind_of), axis=1)[["claimed", "actual"]]
        is_binary = [kind_of[role] == "flag" and people[role].nunique() == 2 for role in people]
        return is_binary[0] == is_binary[1]
    return "attack" not in kind_of or kind_of["label"] != "flag"


def _resolve_third_field(enrol: np.ndarray, test: np.ndarray, third: np.ndarray) -> list[str]:
    """Return the formats for a third field of 0 and 1: labels, or each person's probe numbers."""
    is_self = enrol == test
    if not is_self.any():  # Bob's reading would have no genuine trial
        return ["speechbrain"]
    codes, labels = pd.factorize(third)
    if len(labels) == 1 or pd.Series(codes[is_self]).groupby(enrol[is_self]).nunique().min() > 1:
        return ["bob4"]
    is_genuine = np.array([normalize_label(label) in GENUINE for label in labels])[codes]
    claimed, actual = link_people(pd.Series(enrol), pd.Series(test), is_genuine)
    is_consistent = np.array_equal(claimed == actual, is_genuine)
    return ["speechbrain"] if is_consistent else ["bob4", "speechbrain"]
