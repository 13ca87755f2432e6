"""Locate the header and the trials in a score file, and parse them with pandas."""

import csv
import gzip
import re
import warnings
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product, takewhile, zip_longest
from pathlib import Path
from statistics import mode
from typing import IO, Any

import pandas as pd

from ...base import InputError
from .._labels import IMPOSTOR
from ._cells import NUMERIC_KINDS, classify_cell, classify_column, is_number, is_role_name

_WHITESPACE = r"\s+"
_HEAD_LINE_COUNT = 200
_DECIMAL_COMMA_LINE = re.compile(r"([^,]*\s)?[-+]?\d+,\d+([eE][-+]?\d+)?\s*")
# The kinds of a header's cell and of the column below it.
_HEADER_KIND_PAIRS = {("text", "word"), *product(("text", "word"), NUMERIC_KINDS)}

Rows = dict[int, list[str]]  # each line's cells, by line number


@dataclass(frozen=True)
class ScoreText:
    """A file with its ``separator``, its ``header`` if any, and its first trials in ``head``."""

    path: Path
    separator: str
    header: list[str] | None
    head: Rows

    @cached_property
    def width(self) -> int:
        """The number of fields in a trial."""
        if self.header:
            return len(self.header)
        has_final_separator = not any(row[-1] for row in self.head.values())
        return mode(map(len, self.head.values())) - has_final_separator

    @property
    def is_delimited(self) -> bool:
        """Whether a cell can be empty, as it cannot between spaces."""
        return self.separator != _WHITESPACE

    @cached_property
    def head_cells(self) -> pd.DataFrame:
        """The first trials as text, with numbered columns."""
        rows = [(row + [""] * self.width)[: self.width] for row in self.head.values()]
        return pd.DataFrame(rows, dtype=object)

    @cached_property
    def all_cells(self) -> pd.DataFrame:
        """All trials as text, for when the first ones do not determine the layout."""
        return self.parse_cells(list(range(self.width)), dtype=object)

    def parse_cells(self, columns: list[Any], **options: Any) -> pd.DataFrame:
        """Read the trials with ``pandas.read_csv``, skipping rows of bare separators."""
        is_quoted = self.header is not None or self.separator in ",;"
        # Lines may end in separators, for which pandas needs column names.
        surplus = list(range(self.width, len(self.head[min(self.head)])))
        with open_text(self.path, newline="") as file, warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            for _ in range(min(self.head) - 1):
                file.readline()
            try:
                cells = pd.read_csv(
                    file,
                    sep=self.separator,
                    names=columns + surplus,
                    index_col=False,
                    keep_default_na=False,  # NA is a valid id
                    skipinitialspace=True,
                    quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
                    **options,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
                self.check_widths()
                raise InputError("a quotation mark is unpaired, or hides a separator") from error
        if surplus or (not self.is_delimited and (cells.iloc[:, -1] == "").any()):
            self.check_widths()
        for name, column in cells.loc[:, cells.dtypes == "object"].items() if is_quoted else ():
            if "\n" in "".join(column.to_numpy().tolist()):  # a stray quotation mark merges lines
                message = f"{self.path}: a quoted {name} spans lines, which count as one trial"
                warnings.warn(message, stacklevel=2)
        return _drop_blank_rows(cells[columns]) if self.is_delimited else cells

    def iterate_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each trial's line number and cells. This is slow, and serves to locate errors."""
        with open_text(self.path) as file:
            for number, line in islice(enumerate(file, 1), min(self.head) - 1, None):
                if any(cells := _split_line(line, self.separator)):
                    yield number, cells

    def check_widths(self) -> None:
        """Raise an InputError for the first line that has too many fields, or too few."""
        max_width = max(self.width, len(self.head[min(self.head)]))
        for number, cells in self.iterate_rows():
            if len(cells) > max_width or any(cells[self.width :]):
                raise InputError(f"line {number} has {len(cells)} fields, and others {self.width}")
            if len(cells) < self.width and not (self.header and self.is_delimited):
                raise InputError(f"line {number}: a field is missing")


def _drop_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows of bare separators. Without a text column, they are unscored trials."""
    scores = cells.select_dtypes(float)
    blank_rows = cells[scores.isna().all(axis=1)].drop(columns=scores.columns)
    for name in blank_rows:
        blank_rows = blank_rows[blank_rows[name].astype(str).str.strip() == ""]
    return cells.drop(index=blank_rows.index).reset_index(drop=True) if blank_rows.size else cells


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Convert any error in reading a file to an InputError that starts with ``path``."""
    try:
        yield
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, OSError, EOFError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).split("C error: ")[-1].strip()
        raise InputError(f"{path}: {cause}") from error


def is_gzipped(path: Path) -> bool:
    """Return whether the suffix of ``path`` is ``.gz``."""
    return path.suffix.lower() == ".gz"


def open_text(path: Path, newline: str | None = None) -> IO[str]:
    """Open a UTF-8 file, gzipped or not."""
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, "rt", encoding="utf-8-sig", newline=newline)


def scan_text(path: Path, has_header: bool | None, known_names: Collection[str] = ()) -> ScoreText:
    """Find a file's separator, comments, title and header from its first lines.

    ``has_header`` is None if unknown; a line with one of ``known_names`` is a header.
    """
    with open_text(path) as file:
        filled_lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        lines = dict(islice(filled_lines, _HEAD_LINE_COUNT))
    uncommented = [line for line in lines.values() if line[0] != "#"] or list(lines.values())
    separator = _find_separator(uncommented)
    rows = {n: cells for n, line in lines.items() if any(cells := _split_line(line, separator))}
    if not rows:
        raise InputError("there are no trials in it")
    width = mode(len(_split_line(line, separator)) for line in uncommented)
    last_row = rows[max(rows)]
    comments = list(takewhile(lambda n: _is_comment(lines[n], rows[n], last_row, width), rows))
    for number in comments:
        row, fields = rows.pop(number), lines[number].split()
        has_trial_width = len(row) == width or len(fields) == len(uncommented[-1].split())
        if has_trial_width and any(map(_is_value, row + fields)):
            message = f"{path}: line {number} is taken for a comment, not a trial"
            warnings.warn(message, stacklevel=2)
    header = None
    if rows and has_header is not False:
        # A title above the header fills fewer cells.
        is_full = {n: len(r) >= width and sum(map(bool, r)) > (width > 1) for n, r in rows.items()}
        start = max(is_full, key=is_full.__getitem__)
        names, body = rows[start], {n: row for n, row in rows.items() if n > start}
        is_known = not set(map(str.lower, known_names)).isdisjoint(map(str.lower, names))
        if has_header or is_known or _is_header(names, body, f"{path}: line {start}"):
            header, rows = names, body
        elif comments and width > 2:  # as numpy.savetxt writes a header
            names = _split_line(lines[comments[-1]][1:], separator)
            has_label = any(is_role_name(name, "label") for name in names)
            header = names if has_label and len(names) == width else None
    if not rows:
        raise InputError("there are no trials in it")
    if separator == "\t" and not header and (width < 3 or not all(map(all, rows.values()))):
        separator = _WHITESPACE  # the tabs align columns, or mix with spaces
        rows = {number: _split_line(lines[number], separator) for number in rows}
    return ScoreText(path, separator, header, rows)


def _split_line(line: str, separator: str) -> list[str]:
    if separator == _WHITESPACE:
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"(?!\S)|[^ \t\n]+', line)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _find_separator(lines: list[str]) -> str:
    """Return the first of tab, semicolon and comma that most lines hold, or else white space."""
    has_decimal_commas = all(_DECIMAL_COMMA_LINE.fullmatch(line) for line in lines if "," in line)
    marks = "\t;" if has_decimal_commas else "\t;,"
    is_common = {mark: 2 * sum(mark in line for line in lines) > len(lines) for mark in marks}
    return next(filter(is_common.get, marks), _WHITESPACE)


def _is_value(cell: str) -> bool:
    return classify_cell(cell) != "text"


def _is_comment(line: str, row: list[str], last_row: list[str], width: int) -> bool:
    """Return whether ``line`` is a comment, rather than a trial whose id starts with ``#``."""
    lacks_values = any(map(_is_value, last_row)) and not any(map(_is_value, row))
    return line.startswith("#") and (line[1:2] == " " or len(row) != width or lacks_values)


def _is_header(names: list[str], body: Rows, location: str) -> bool:
    """Return whether ``names`` is a header: it names roles, or has words above values."""
    if any(is_number(name) and not name.isdigit() for name in names):
        return False
    columns = list(zip(names, zip_longest(*body.values(), fillvalue=""), strict=False))
    roles = [name for name in names if is_role_name(name) and not _is_value(name)]
    has_label_name = any(is_role_name(name, "label") for name in roles)
    repeats_id = any(name and name in cells and not _is_value(name) for name, cells in columns)
    if repeats_id or any(name.isalpha() and name.lower() in IMPOSTOR for name in names):
        return has_label_name or len(roles) > 1
    kinds = {name: (classify_cell(name), classify_column(cells)) for name, cells in columns if name}
    mismatches = [name for name, pair in kinds.items() if pair in _HEADER_KIND_PAIRS]
    if any(map(str.isdigit, names)):  # systems may be called 1 and 2, but so may ids and scores
        return "claimed" in names or any(map(is_role_name, mismatches))
    is_described = roles or any("score" in name.lower() for name in names)
    if len(mismatches) == 1 and ("word", "word") in kinds.values() and not is_described:
        # `ann target oops` may be a trial with a bad score.
        warnings.warn(f"{location} is taken for a header, not a trial", stacklevel=2)
    return bool(mismatches) or all(map(is_role_name, names)) or has_label_name
