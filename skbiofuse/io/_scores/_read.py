"""Read several systems' score files into one table."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...base import InputError, check_option
from ._file import combine_systems, read_file, read_pyeer
from ._join import join_tables
from ._layouts import SCORE_FORMATS
from ._schema import ColumnOptions, find_column
from ._table import ScoreTable
from ._text import is_gzipped, prefix_errors

Paths = str | os.PathLike | Sequence[str | os.PathLike]


def read_scores(
    paths: Paths,
    *,
    key: str | os.PathLike | None = None,
    impostors: Paths = (),
    histogram: bool | None = None,
    format: str | None = None,
    label: str | None = None,
    genuine: Any = None,
    people: Sequence[str] | None = None,
    systems: Sequence[str] | None = None,
) -> ScoreTable:
    r"""Read score files, gzipped or not, and join them on the full trial key.

    A trial that one file lacks is kept, with NaN for that system. Files that name no trials are
    joined by row, if their labels agree.

    Parameters
    ----------
    paths : path or list of paths
        A system is named after its column, or after its file where that has only ``score``.
    key : path, optional
        A key or a table with the labels. Scored trials that it does not list are left out, with
        a warning.
    impostors : path or list of paths, optional
        For pyeer's format: each system's impostor scores, ``paths`` being the genuine ones.
    histogram : bool, optional
        Whether line ``n`` of ``impostors``, from 0, counts the scores equal to ``n``. By default
        the lines are scores, and whole numbers far above the genuine scores are refused.
    format : str, optional
        One of ``SCORE_FORMATS``, for ``paths``. By default the contents tell.
    label : str, optional
        The label column of the tables or the key, if it is not called ``label``, ``genuine``,
        ``target`` or the like.
    genuine : label or list of labels, optional
        The labels that mean genuine, as for :func:`genuine_labels`.
    people : pair of str, optional
        The columns with the claimed and the actual person.
    systems : list of str, optional
        A table's score columns. By default, the numeric ones not named like ids or metadata.

    Returns
    -------
    ScoreTable
        A row per trial, and a column of ``scores`` per system.

    Raises
    ------
    InputError
        Naming the file, if it cannot be read, can be read in two ways, lists a joined trial
        twice, or labels or spells a trial differently from another file.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     face, voice = Path(directory, "face.txt"), Path(directory, "voice.txt")
    ...     _ = face.write_text("ann ann t1 0.9\nbo ann t1 0.2\n")
    ...     _ = voice.write_text("bo ann t1 -3\n")
    ...     table = read_scores([face, voice])
    >>> table.scores
       face  voice
    0   0.9    NaN
    1   0.2   -3.0
    >>> table.genuine.tolist(), table.gaps
    ([True, False], {'face': 0, 'voice': 1})
    """
    check_option(format, "format", (None, *SCORE_FORMATS))
    if people is not None and (isinstance(people, str) or len(people) != 2):
        raise ValueError(f"people must name the claimed and the actual column; got {people!r}")
    files, impostor_files = _list_paths(paths), _list_paths(impostors)
    if not files:
        raise InputError("no score file was given")
    options = ColumnOptions(label, people, [systems] if isinstance(systems, str) else systems)
    if impostor_files:
        if len(impostor_files) != len(files):
            raise InputError(
                f"{len(files)} genuine files, but {len(impostor_files)} impostor files"
            )
        if key is not None or format not in (None, "pyeer"):
            raise InputError("impostor files are in pyeer's format, and need no key")
        tables = [read_pyeer(*pair, histogram) for pair in zip(files, impostor_files, strict=True)]
        return combine_systems(_name_systems(files, tables))
    if histogram:
        raise InputError("only impostor files can be histograms; give impostors= (--impostors)")
    tables = _name_systems(files, [read_file(path, format, options, genuine) for path in files])
    if key is not None:
        files.append(Path(key))
        tables.append(read_file(Path(key), None, options, genuine, is_key=True))
    # The label and the people need be in only one of the files.
    columns = [table.header.get(name, name) for table in tables for name in table.trials]
    with prefix_errors(files[-1]):
        for name in ColumnOptions(label, people).list_names():
            find_column(name, list(dict.fromkeys([*columns, *tables[0].scores])))
        if key is not None and tables[-1].genuine is None:
            raise InputError("the key has no labels; name their column with label= (--label)")
    return tables[0] if len(tables) == 1 else join_tables(files, tables, has_key=key is not None)


def _list_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


def _name_systems(files: list[Path], tables: list[ScoreTable]) -> list[ScoreTable]:
    """Name each system uniquely, after its column, its file or its directory."""
    stems = [(path.with_suffix("") if is_gzipped(path) else path).stem for path in files]
    candidates = (
        stems,
        [path.absolute().parent.name for path in files],
        [str(path) for path in files],
    )
    sources = next((names for names in candidates if len(set(names)) == len(files)), None)
    if sources is None:
        raise InputError(f"{Counter(files).most_common(1)[0][0]}: the file is given twice")
    name_counts = Counter([*sources, *(column for table in tables for column in table.scores)])
    named_tables = []
    for source, table in zip(sources, tables, strict=True):
        columns = list(table.scores)
        names = [c if name_counts[c] == 1 or len(files) == 1 else f"{source}:{c}" for c in columns]
        if len(columns) == 1 and columns[0].lower() in ("score", "llr"):
            names = [source]
        named_tables.append(replace(table, scores=table.scores.set_axis(names, axis="columns")))
    return named_tables
