"""Read one system's scores or a key: one file, or pyeer's pair of files."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...base import InputError
from .._labels import genuine_labels, normalize_label
from ._cells import (
    MISSING_SCORES,
    NAN_MARKS,
    find_decimal_mark,
    fold_ids,
    is_number,
    normalize_ids,
    parse_numbers,
)
from ._layouts import LAYOUTS
from ._schema import ColumnOptions, Schema, detect_format, infer_schema
from ._table import ScoreTable
from ._text import ScoreText, prefix_errors, scan_text

# The values, in an attack column, of a presentation that is not an attack.
_NO_ATTACK = {"", "-", "none", "nan", "na", "null", "0", "false", "no", "bonafide", "real", "live"}

_MAX_HISTOGRAM_SCORES = 200_000_000


def read_file(
    path: Path, format: str | None, options: ColumnOptions, genuine: Any, is_key: bool = False
) -> ScoreTable:
    """Read one file. A key results in a table without scores."""
    with prefix_errors(path):
        has_header = None if format is None else format not in LAYOUTS
        text = scan_text(path, has_header, options.list_names())
        if text.header:
            schema = infer_schema(text, options, is_key)
        else:
            format = format or detect_format(text, is_key, genuine)
            columns = LAYOUTS[format].columns
            schema = Schema(format, columns, ["score"] * ("score" in columns), {})
        if not (is_key or schema.systems):
            raise InputError(
                f"it is a key ({' '.join(schema.columns)}), with labels but no scores; pass it as "
                "key= (--key). If it does hold scores, add a header that names the columns"
            )
        cells = read_cells(text, schema)
        if text.header:
            for role in cells.filter(["claimed", "actual"]):
                cells[role] = normalize_ids(cells[role])
            check_filled(cells.filter(["claimed", "actual", "label"]).rename(columns=schema.header))
        is_genuine, is_spoof = _label_trials(cells, schema, genuine)
    return ScoreTable(
        cells[[] if is_key else schema.systems],
        is_genuine,
        cells.drop(columns=schema.systems),
        schema.format,
        schema.header,
        spoof=is_spoof if is_genuine is not None and is_spoof.any() else None,
    )


def read_cells(text: ScoreText, schema: Schema) -> pd.DataFrame:
    """Return a row per trial, with the systems' columns as floats and the others as text."""
    if text.width != len(schema.columns):
        raise InputError(
            f"its lines have {text.width} fields, but the format {schema.format!r} has "
            f"{len(schema.columns)}: {' '.join(schema.columns)}"
        )
    head_scores = text.head_cells.set_axis(schema.columns, axis=1)[schema.systems]
    dtypes = {name: "category" if name == "label" else object for name in schema.columns}
    cells = None
    with suppress(ValueError):  # the second pass reads grouped digits, or locates the error
        cells = text.parse_cells(
            schema.columns,
            dtype=dtypes | dict.fromkeys(schema.systems, float),
            na_values=dict.fromkeys(
                schema.systems, MISSING_SCORES if text.is_delimited else [*NAN_MARKS, "-"]
            ),
            decimal=find_decimal_mark(head_scores.to_numpy().ravel()) or ".",
        )
    if cells is None:
        cells = text.parse_cells(schema.columns, dtype=dtypes)
        numbers = parse_numbers(cells[schema.systems].to_numpy().ravel())
        for name in schema.systems:
            is_valid = cells[name].isin(numbers) | cells[name].str.strip().isin(MISSING_SCORES)
            if not is_valid.all():
                cell, index = cells[name][is_valid.idxmin()].strip(), schema.columns.index(name)
                rows = (n for n, row in text.iterate_rows() if row[index : index + 1] == [cell])
                raise InputError(f"line {next(rows, '?')}: {name} is {cell!r}, not a number")
            cells[name] = cells[name].map(numbers).astype(float)
    if text.is_delimited and not text.header:
        check_filled(cells.drop(columns=schema.systems))
    return cells


def check_filled(cells: pd.DataFrame) -> None:
    """Raise an InputError for the first empty cell."""
    for name, column in cells.items():
        if (is_empty := column.isin([""])).any():
            raise InputError(f"trial {is_empty.argmax() + 1} has no {name}")


def _label_trials(
    cells: pd.DataFrame, schema: Schema, genuine: Any
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the masks of the genuine trials, or None without labels, and of the spoofs."""
    is_spoof = np.zeros(len(cells), dtype=bool)
    if schema.format not in LAYOUTS and "attack" in cells:
        codes, attacks = pd.factorize(cells["attack"])
        is_spoof = np.array([normalize_label(name) not in _NO_ATTACK for name in attacks])[codes]
    if "label" in cells:
        codes, labels = pd.factorize(cells["label"], sort=True)
        words, spoof_word = np.array([normalize_label(label) for label in labels]), "spoof"
        if schema.header.get("label") == "sasv_label" and "2" in words:
            genuine, spoof_word = 1 if genuine is None else genuine, "0"  # 2 is another speaker
        is_genuine = genuine_labels(list(labels), genuine).astype(bool)[codes]
        return is_genuine, (is_spoof | (words == spoof_word)[codes]) & ~is_genuine
    if {"claimed", "actual"} <= set(cells):
        return _compare_people(cells["claimed"], cells["actual"]) & ~is_spoof, is_spoof
    return None, is_spoof


def _compare_people(claimed: pd.Series, actual: pd.Series) -> np.ndarray:
    """Return where the ids are equal. In a table, refuse ids that a spreadsheet has respelt."""
    if claimed.dtype == object:
        return claimed.to_numpy() == actual.to_numpy()
    is_same = (claimed == actual.cat.set_categories(claimed.cat.categories)).to_numpy()
    # Two spellings are two people only if each has genuine trials of its own.
    names = claimed.cat.categories.union(actual.cat.categories)
    folded_names = fold_ids(names)
    if (is_suspect := folded_names.duplicated(keep=False) & ~names.isin(claimed[is_same])).any():
        first, second, *_ = names[folded_names == folded_names[is_suspect.argmax()]]
        raise InputError(
            f"the people {first!r} and {second!r} differ only in spelling. Ids are compared as "
            "text: spell them alike, or add a label column"
        )
    return is_same


def read_pyeer(genuine_path: Path, impostor_path: Path, histogram: bool | None) -> ScoreTable:
    """Read one system's two files into a table, with the genuine trials first."""
    genuine, impostor = _read_last_column(genuine_path), _read_last_column(impostor_path)
    with prefix_errors(impostor_path):
        if histogram:
            impostor = _expand_histogram(impostor)
        elif histogram is None and "test" not in impostor:
            _check_not_histogram(impostor_path, genuine["score"], impostor["score"])
    cells = pd.concat([genuine, impostor], ignore_index=True)
    trials = cells.drop(columns="score").fillna("")
    return ScoreTable(cells[["score"]], np.arange(len(cells)) < len(genuine), trials, "pyeer")


def combine_systems(tables: list[ScoreTable]) -> ScoreTable:
    """Concatenate the systems by column if they list the same trials, and otherwise by row."""
    first, *others = tables
    if all(
        np.array_equal(t.labels, first.labels) and t.trials.equals(first.trials) for t in others
    ):
        return replace(first, scores=pd.concat([table.scores for table in tables], axis=1))
    ends = np.cumsum([len(table) for table in tables]).tolist()
    scores = pd.concat([table.scores for table in tables], ignore_index=True)
    return ScoreTable(
        scores,
        np.concatenate([table.labels for table in tables]),
        pd.DataFrame(index=scores.index),
        "pyeer",
        own_rows=dict(zip(scores, map(slice, [0, *ends[:-1]], ends, strict=True), strict=True)),
    )


def _read_last_column(path: Path) -> pd.DataFrame:
    """Return each line's last field as ``score``, and any others together as ``test``."""
    with prefix_errors(path):
        text = scan_text(path, has_header=False)
        widths = set(map(len, text.head.values()))
        if widths == {1}:
            return read_cells(text, Schema("pyeer", ["score"], ["score"], {}))
        rows = dict(text.iterate_rows())
        lines = {n: ("," if text.separator == "," else " ").join(row) for n, row in rows.items()}
        if (1 in widths or text.separator == ",") and all(map(is_number, lines.values())):
            rows = {number: [line] for number, line in lines.items()}  # digits in groups
        scores = parse_numbers(row[-1] for row in rows.values())
        for number, (*_, cell) in rows.items():
            if cell not in scores and cell not in MISSING_SCORES:
                raise InputError(f"line {number}: the last field is {cell!r}, not a number")
        trials = [(" ".join(ids), scores.get(cell, np.nan)) for *ids, cell in rows.values()]
        return pd.DataFrame(trials, columns=["test", "score"])


def _are_counts(values: pd.Series) -> bool:
    return bool(((values >= 0) & (values == values.round()) & np.isfinite(values)).all())


def _expand_histogram(cells: pd.DataFrame) -> pd.DataFrame:
    counts = cells["score"]
    if not _are_counts(counts):
        raise InputError("a histogram holds a whole number of scores, from 0, on each line")
    if counts.sum() > _MAX_HISTOGRAM_SCORES:
        raise InputError(f"the histogram counts more than {_MAX_HISTOGRAM_SCORES:,} scores")
    return pd.DataFrame({"score": np.arange(len(counts), dtype=float).repeat(counts.astype(int))})


def _check_not_histogram(path: Path, genuine: pd.Series, values: pd.Series) -> None:
    """Refuse whole numbers that are implausible as scores, and warn if they could be counts."""
    if not (_are_counts(genuine) and _are_counts(values)):
        return
    readings = (
        f"it can be read as {len(values):,} scores, or as a histogram of {values.sum():,.0f}. "
        "Choose with histogram= (--histogram or --no-histogram)"
    )
    if values.max() > 2 * genuine.max():
        raise InputError(readings)
    if len(values) <= genuine.max() + 1:
        warnings.warn(f"{path} is read as scores, but {readings}", stacklevel=2)
