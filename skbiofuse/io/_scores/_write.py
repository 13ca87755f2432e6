"""Write scores in any readable format, and export them for Kaldi and bob.measure."""

import csv
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from ...base import InputError, check_option, group_atomic_writes, open_atomic
from .._labels import genuine_labels
from ._cells import FORMULA
from ._layouts import BOB_HEADER, LAYOUTS, SCORE_FORMATS
from ._table import ScoreTable, qualify_ids
from ._text import is_gzipped

_SYSTEM_FORMATS = {".kaldi": "kaldi", ".eer": "kaldi-eer", ".bob": "two-column"}


def write_scores(
    path: str | os.PathLike, table: ScoreTable, format: str | None = None
) -> list[Path]:
    """Write a table of scores, gzipped if ``path`` ends in ``.gz``.

    A missing score is written as ``nan``. In a CSV file, a name that a spreadsheet would run as
    a formula gets a leading apostrophe. A failed write leaves an existing file unchanged.

    Parameters
    ----------
    path : path
        The file to write. For ``"pyeer"``, ``out.txt`` stands for ``genuine-out.txt`` and
        ``impostor-out.txt``.
    table : ScoreTable
        With one system, unless the format is ``"table"`` or a key.
    format : str, optional
        One of ``SCORE_FORMATS``; by default the one that the table was read from.

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    InputError
        If the format cannot hold the table's systems, ids or labels.

    Examples
    --------
    >>> import tempfile
    >>> table = ScoreTable(pd.DataFrame({"fused": [2.5, -1.0]}), np.array([True, False]))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     print(write_scores(Path(directory, "out.txt"), table, "two-column")[0].read_text())
    1 2.5
    -1 -1.0
    <BLANKLINE>
    """
    path, format = Path(path), format or table.format
    check_option(format, "format", SCORE_FORMATS)
    if format == "pyeer":
        cells = _select_columns(table, format, ["label", "score"])
        parts = (cells.loc[cells["label"] == label, ["score"]] for label in (1, 0))
        files = dict(zip(score_paths(path, format), parts, strict=True))
    elif format in LAYOUTS:
        files = {path: _select_columns(table, format, LAYOUTS[format].columns)}
    elif format == "bob":
        cells = _select_columns(table, format, [*BOB_HEADER, "score"])
        metadata = table.trials.drop(columns=[*BOB_HEADER, "label"], errors="ignore")
        if table.spoof is not None and "attack" not in metadata:
            metadata["attack"] = np.where(table.spoof, "spoof", "")
        header = table.header | BOB_HEADER | {"attack": "probe_attack_type"}
        files = {
            path: _escape_formulas(pd.concat([cells, metadata], axis=1).rename(columns=header))
        }
    else:
        cells = pd.concat([table.trials, table.scores], axis=1)
        if table.genuine is not None and "label" not in cells:
            labels = _format_labels(table, "table" if table.spoof is None else "sasv")
            cells.insert(table.trials.shape[1], "label", labels)
        files = {path: _escape_formulas(cells.rename(columns=table.header))}
    options: dict[str, Any] = {"index": False, "na_rep": "nan", "lineterminator": "\n"}
    if format in LAYOUTS:
        options |= {"sep": " ", "header": False, "quoting": csv.QUOTE_NONE}
    if is_gzipped(path):
        options["compression"] = {"method": "gzip", "compresslevel": 3, "mtime": 0, "filename": ""}
    with group_atomic_writes():
        for output_path, cells in files.items():
            with open_atomic(output_path, "wb") as file:
                cells.to_csv(file, **options)
    return list(files)


def score_paths(path: str | os.PathLike, format: str) -> list[Path]:
    """List the files that :func:`write_scores` would write.

    Parameters
    ----------
    path : path
        The path that it is given.
    format : str
        One of ``SCORE_FORMATS``.

    Returns
    -------
    list of Path
        The genuine and the impostor file for ``"pyeer"``; otherwise the path itself.
    """
    path = Path(path)
    if format != "pyeer":
        return [path]
    return [path.with_name(f"{kind}-{path.name}") for kind in ("genuine", "impostor")]


def _format_labels(table: ScoreTable, format: str) -> np.ndarray:
    """Return each trial's label, in the spelling of the layout ``format``."""
    classes = (~table.labels).astype(int) + (0 if table.spoof is None else table.spoof)
    return np.array(LAYOUTS[format].labels if format in LAYOUTS else (1, 0, 0))[classes]


def _select_columns(table: ScoreTable, format: str, roles: list[str]) -> pd.DataFrame:
    """Return the columns ``roles``, or raise an InputError for one that ``table`` lacks."""
    trials = qualify_ids(table.trials) if format in LAYOUTS else table.trials
    columns = dict(trials.drop(columns="label", errors="ignore").items())
    if "claimed" in columns and "actual" in columns:
        columns = {"enrol": columns["claimed"], "test": columns["actual"]} | columns
    if table.genuine is not None:
        columns["label"] = _format_labels(table, format)
        if format in ("bob4", "bob5") and table.spoof is not None:
            raise InputError(f"the format {format!r} cannot mark attacks; the format 'bob' can")
    if table.scores.shape[1] == 1:
        columns["score"] = table.scores.iloc[:, 0]
    for role in roles:
        if role not in columns:
            required = "exactly one system" if role == "score" else f"each trial's {role}"
            raise InputError(
                f"the format {format!r} needs {required}; the format 'table' holds all"
            )
        if format in LAYOUTS and role not in ("label", "score"):
            for name in map(str, pd.unique(columns[role])):
                if name.split() != [name]:
                    raise InputError(f"the format {format!r} cannot hold the name {name!r}")
    return pd.DataFrame({role: columns[role] for role in roles})


def _escape_formulas(cells: pd.DataFrame) -> pd.DataFrame:
    """Prefix an apostrophe to each header name and cell that a spreadsheet would run."""
    formula = re.compile(rf"^(?=\s*{FORMULA})")
    for name in cells.select_dtypes(exclude=["number", "bool"]):
        cells[name] = cells[name].astype(str).str.replace(formula, "'", regex=True)
    return cells.rename(columns=lambda name: formula.sub("'", str(name)))


def export_scores(folder: str | os.PathLike, trials: pd.DataFrame, scores: Any) -> list[Path]:
    """Write each system's scores in the layouts that Kaldi and bob.measure read.

    ================== ============================= ===========================================
    File               Columns                       Read by
    ================== ============================= ===========================================
    ``scores.csv``     The trials, then every system ``skbiofuse metrics`` and ``fuse``
    ``NAME.kaldi``     ``enrol test score``          Kaldi's recipes, with ``trials.key``
    ``trials.key``     ``enrol test target``
    ``NAME.eer``       ``score target``              Kaldi's ``compute-eer``
    ``NAME.bob``       ``1`` or ``-1``, the score    ``bob measure``
    ================== ============================= ===========================================

    The last three need labels. A failure to acquire is ``nan``, as Bob has it, except in Kaldi's
    files, where it is ``-inf``. There, white space in an id is percent-encoded, and NIST's
    ``side`` and ``imageid`` are appended to the ids where they vary: ``segment_b``.

    Parameters
    ----------
    folder : path
        The output directory, created if absent. Files of these names are replaced, all or none.
        The other files of an earlier export there are deleted; no other file is touched.
    trials : DataFrame of shape (n_trials, n_columns)
        The ids ``enrol`` and ``test`` and an optional ``label``, as :func:`read_trials` returns
        them. Other columns, such as the people ``claimed`` and ``actual``, go to the CSV file.
    scores : DataFrame of shape (n_trials, n_systems), or dict of arrays
        Each expert's scores and the fused ones, by name, in the order of the trials. NaN or
        ``-inf`` marks a failure to acquire.

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    InputError
        If an id column is absent, the lengths differ, or two systems would share a file.

    Examples
    --------
    >>> import tempfile
    >>> trials = pd.DataFrame({"enrol": ["ann", "bo"], "test": "t1", "label": [1, 0]})
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     [path.name for path in export_scores(directory, trials, {"fused": [2.5, -1.0]})]
    ['scores.csv', 'trials.key', 'fused.kaldi', 'fused.eer', 'fused.bob']
    """
    trials = trials.reset_index(drop=True)
    scores = pd.DataFrame(scores).reset_index(drop=True).astype(float).replace(-np.inf, np.nan)
    if not {"enrol", "test"} <= set(trials):
        raise InputError(f"trials needs the columns enrol and test; it has {list(trials)}")
    if len(trials) != len(scores):
        raise InputError(f"there are {len(trials)} trials but {len(scores)} rows of scores")
    stems = list(map(_make_stem, scores))
    if len(set(map(str.casefold, stems))) < len(stems) or not set(trials).isdisjoint(scores):
        raise InputError(f"the systems {list(scores)} need distinct names, unlike the trials' own")
    genuine = genuine_labels(trials["label"]).astype(bool) if "label" in trials else None
    ids = qualify_ids(trials)[["enrol", "test"]].apply(_encode_spaces)
    directory = Path(folder)
    directory.mkdir(parents=True, exist_ok=True)
    previous_paths = _list_exported_files(directory)
    with group_atomic_writes():
        paths = write_scores(directory / "scores.csv", ScoreTable(scores, genuine, trials))
        if genuine is not None:
            key = ScoreTable(scores, genuine, ids)
            paths += write_scores(directory / "trials.key", key, "kaldi-key")
        for name in scores:
            for path in _list_system_files(directory, name, genuine is not None):
                column = scores[[name]].fillna(np.nan if path.suffix == ".bob" else -np.inf)
                table = ScoreTable(column, genuine, ids)
                paths += write_scores(path, table, _SYSTEM_FORMATS[path.suffix])
    for path in previous_paths:
        if not any(current.exists() and path.samefile(current) for current in paths):
            path.unlink()
    return paths


def _make_stem(system: Any) -> str:
    return re.sub(r"[^\w+-]+", "_", str(system))


def _list_system_files(directory: Path, system: Any, has_labels: bool) -> list[Path]:
    suffixes = list(_SYSTEM_FORMATS) if has_labels else [".kaldi"]
    return [directory / f"{_make_stem(system)}{suffix}" for suffix in suffixes]


def _list_exported_files(directory: Path) -> set[Path]:
    """Return the files of an earlier export, by the header of its ``scores.csv``."""
    try:
        header = pd.read_csv(directory / "scores.csv", nrows=0).columns
    except ValueError, OSError:
        return set()
    has_labels = "label" in header
    groups = (_list_system_files(directory, name.removeprefix("'"), has_labels) for name in header)
    paths = {path for group in groups if all(map(Path.is_file, group)) for path in group}
    if paths and has_labels and (key_path := directory / "trials.key").is_file():
        paths.add(key_path)
    return paths if {"enrol", "test"} <= set(header) else set()


def _encode_spaces(ids: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(ids, use_na_sentinel=False)
    encoded = [re.sub(r"\s", lambda space: quote(space[0]), str(name)) for name in distinct]
    return pd.Series(np.array(encoded, dtype=object)[codes], dtype=object)
