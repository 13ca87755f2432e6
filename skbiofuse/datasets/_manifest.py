"""Samples listed in a CSV file."""

import csv
import difflib
import io
import os
import re
import warnings
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from ..base import MODALITIES, InputError, normalize_name, open_atomic, printable
from ..io import expand_video
from ._samples import Sample

_FILE_COLUMNS = (*MODALITIES, "video")
_SYNONYMS = {name: modality.words for name, modality in MODALITIES.items()}
# A spreadsheet runs such text, unless an apostrophe precedes it. Negative numbers are harmless.
_FORMULA = re.compile(r"'*\s*(?!-[\d.]+$)[=+\-@]")
# A spreadsheet's missing values and error values.
_NO_VALUE = re.compile(r"nan|n/a|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)


def read_manifest(path: Path) -> list[Sample]:
    """Return a sample for each row below the header, with paths relative to the manifest."""
    try:
        header, rows = _parse_table(path.read_text(encoding="utf-8-sig"))
        directory = path.absolute().parent
        samples = [_parse_sample(header, cells, line, directory) for line, cells in rows]
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save the manifest as CSV UTF-8") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(normalize_name(sample["person"]) for sample in samples):
        other = spellings.setdefault(normalize("NFKC", name).casefold().removesuffix("."), name)
        if other != name:
            message = f"{path}: {other!r} and {name!r} are spelt differently, so are two people"
            warnings.warn(message, stacklevel=3)
    return samples


def write_manifest(table: pd.DataFrame, path: Path) -> None:
    """Write a table so that `read_manifest` returns its text and a spreadsheet runs none."""
    escaped = table.apply(lambda cells: pd.Series(map(_escape_formula, cells), dtype=object))
    with open_atomic(path) as file:
        escaped.rename(columns=_escape_formula).to_csv(file, index=False)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _parse_table(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Return the header's names, and the line number and cells of each filled row below it."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = (
            (reader.line_num, [_unescape_formula(cell.strip()) for cell in cells])
            for cells in reader
        )
        for _, cells in rows:
            header = [cell.lower() for cell in cells]
            if "person" in header and set(header) & set(_FILE_COLUMNS):
                _check_header(header)
                return header, [(line, cells) for line, cells in rows if any(cells)]
    raise InputError(
        f"no header row with a 'person' column and one of {', '.join(map(repr, _FILE_COLUMNS))}, "
        "separated by commas, semicolons or tabs"
    )


def _check_header(header: list[str]) -> None:
    absent_columns = {"session", *_FILE_COLUMNS} - set(header)
    for name in filter(None, header):
        if header.count(name) > 1:
            raise InputError(f"the header has two columns named {name!r}")
        # Other columns are kept but not used, so a misspelt one would silently drop a modality.
        similar = [column for column in absent_columns if name in _SYNONYMS.get(column, ())]
        if similar := similar or difflib.get_close_matches(name, absent_columns, cutoff=0.8):
            raise InputError(f"rename the column {name!r}: it is too like {similar[0]!r}")


def _parse_sample(header: list[str], cells: list[str], line: int, directory: Path) -> Sample:
    if any(cells[len(header) :]):
        raise InputError(f"line {line} has more cells than the header; quote those with commas")
    sample: Sample = {
        name: cell for name, cell in zip(header, cells, strict=False) if name and cell
    }
    for name in ("person", "session"):
        if name in header and name not in sample:
            raise InputError(f"line {line} has no {name}")
    if _NO_VALUE.fullmatch(session := sample.get("session", "")):
        raise InputError(f"line {line} has no session, only {session!r}")
    sample["person"] = sample["person"].replace("\N{NO-BREAK SPACE}", " ")  # nobody can type one
    if printable(sample["person"]) != sample["person"]:
        raise InputError(f"line {line}: the name {sample['person']!r} has a control character")
    files = [name for name in _FILE_COLUMNS if name in sample]
    if not files:
        raise InputError(f"line {line} names no file")
    for name in files:
        sample[name] = os.fspath(directory / sample[name].replace("\\", "/"))
        if not os.path.exists(sample[name]):
            raise InputError(f"line {line}: {sample[name]} does not exist")
    return expand_video(sample)
