"""Classify and convert the cells of a score file: numbers, labels, ids and header names."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ...base import InputError
from .._labels import GENUINE, IMPOSTOR, normalize_label
from ._layouts import ROLE_PATTERNS

NAN_MARKS = ("nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL")
MISSING_SCORES = (*NAN_MARKS, "", "-")
# A spreadsheet runs a cell that starts like this, unless an apostrophe precedes it.
FORMULA = r"(?:[=@]|[+-](?![\d.]+$))"

# For each decimal mark: a number, whose digits the other mark, spaces or apostrophes may group.
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+\u2212]?(inf(inity)?|nan|(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*"
        rf"[{group}]\d{{3}})([{mark}]\d*)?(e[-+\u2212]?\d+)?)",
        re.IGNORECASE,
    )
    for mark, group in {".": r",\s'\u2019", ",": r".\s'\u2019"}.items()
}
NUMERIC_KINDS = ("fraction", "integer", "flag")
_SAMPLE_SIZE = 2000


def list_decimal_marks(cell: str) -> list[str]:
    """Return the decimal marks under which ``cell`` is a number: both for ``12`` or ``1,234``."""
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(cell.strip())]


def find_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that admits only one, if any does."""
    return next((marks[0] for marks in map(list_decimal_marks, cells) if len(marks) == 1), None)


def parse_numbers(cells: Iterable[str]) -> dict[str, float]:
    """Return the value of each cell that is a number under the cells' common decimal mark."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell.strip() not in MISSING_SCORES]
    with_comma = [cell for cell in distinct if "," in cell]
    mark = find_decimal_mark(distinct)
    if mark is None and 0 < len(with_comma) < len(distinct):
        raise InputError(
            f"the comma in {with_comma[0]!r} may be a decimal mark or a thousands separator; "
            "save the scores without thousands separators and with a decimal point"
        )
    mark = mark or ("," if with_comma else ".")
    grouping = re.compile(rf"[^-+\u2212\w{mark}]")
    return {
        cell: float(grouping.sub("", cell).replace(mark, ".").replace("\u2212", "-"))
        for cell in distinct
        if _NUMBER_PATTERNS[mark].fullmatch(cell.strip())
    }


def is_number(cell: str) -> bool:
    """Return whether ``cell`` is a number under either decimal mark, or stands for NaN."""
    return cell in NAN_MARKS or bool(list_decimal_marks(cell))


def classify_cell(cell: str) -> str:
    """Return ``flag`` (0, 1, -1), ``integer``, ``fraction``, ``word`` (a label) or ``text``."""
    is_label = normalize_label(cell) in GENUINE | IMPOSTOR
    if not is_number(cell):
        return "word" if is_label else "text"
    is_fraction = re.search(r"[.,]0*[1-9]|[eE]-", cell)
    return "flag" if is_label else "fraction" if is_fraction else "integer"


def classify_column(cells: Iterable[str]) -> str:
    """Return the kind of most filled cells, so that a bad cell does not change a column's role.

    Numbers count together, as the most general kind among them. A column without values is
    ``empty``.
    """
    values = [cell for cell in cells if cell not in ("", "-")]
    counts = Counter(values[:: (len(values) // _SAMPLE_SIZE) | 1])
    kinds: Counter[str] = Counter()
    for cell, count in counts.items():
        kinds[classify_cell(cell)] += count
    if 2 * sum(kinds[kind] for kind in NUMERIC_KINDS) >= kinds.total():
        return next((kind for kind in NUMERIC_KINDS if kinds[kind]), "empty")
    return "word" if 2 * kinds["word"] > kinds.total() else "text"


def normalize_header(name: str) -> str:
    """Return a column's name in lower case, with its words joined by underscores."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def is_role_name(name: str, role: str | None = None) -> bool:
    """Return whether ``name`` is a header name of ``role``; by default, of any role."""
    patterns = ROLE_PATTERNS[role] if role else sum(ROLE_PATTERNS.values(), ())
    return bool(re.fullmatch("|".join(patterns), normalize_header(name)))


def normalize_ids(ids: pd.Series) -> pd.Series:
    """Return ``ids`` as categories, in NFC, with single spaces and no formula escape."""
    codes, distinct = pd.factorize(ids)
    normalized = distinct.astype(str).str.normalize("NFC").str.split().str.join(" ")
    normalized = normalized.str.replace(f"^'(?={FORMULA})", "", regex=True)
    return pd.Series(pd.Categorical(normalized).take(codes, allow_fill=True), ids.index)


def fold_ids(ids: Any, strip_zeros: bool = False) -> Any:
    """Return ``ids`` without case, width, a final ``.`` or ``.0``, and optionally leading zeros."""
    pattern = r"^0*(\d+?)(?:[.,]0+)?$" if strip_zeros else r"^(\d+)[.,]0+$"
    folded = ids.str.normalize("NFKC").str.casefold().str.removesuffix(".")
    return folded.str.replace(pattern, r"\1", regex=True)
