"""Read published lists of trials."""

import math
import os
import re
from itertools import islice
from pathlib import Path

import pandas as pd

from ...base import InputError, check_option
from ._cells import classify_column
from ._file import check_filled, read_cells, read_file
from ._layouts import LAYOUTS
from ._schema import ColumnOptions, Schema
from ._text import open_text, prefix_errors, scan_text

_KEY_FORMATS = [
    name for name, layout in LAYOUTS.items() if name.endswith("-key") and "enrol" in layout.columns
]
_FORMATS = ("pairs", "lfw", "cplfw", "table", *_KEY_FORMATS)
_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,3}")
_LFW_HEADER = re.compile(r"\d+( \d+)?|(name|person)\S*( [^\d ]\S*){2,3}", re.IGNORECASE)
_LFW_PAIR = re.compile(r"(?!\d+ |Total )(\S+) (\d+) (?:(?!\d+ )(\S+) )?(\d+)")


def read_trials(
    path: str | os.PathLike, *, format: str | None = None, label: str | None = None
) -> pd.DataFrame:
    r"""Read a list of trials, gzipped or not.

    ================== =====================================================================
    Format             Lines
    ================== =====================================================================
    ``pairs``          ``enrol test``, as Kaldi and VoxCeleb list trials without labels
    ``kaldi-key``      ``enrol test target`` or ``nontarget``; CN-Celeb's ``1`` or ``0``
    ``voxceleb-key``   ``1`` or ``0``, then ``enrol test``
    ``sasv-key``       ``speaker utterance attack target``, ``nontarget`` or ``spoof``
    ``asvspoof*-key``  The keys of ASVspoof 2019 and 2021, as in ``SCORE_FORMATS``
    ``cplfw``          Two lines of ``file label`` a trial, as in CPLFW and CALFW
    ``lfw``            Counts or a header, then ``name n1 n2`` and ``name1 n1 name2 n2``
    ``table``          A header that names the model and the probe, as in NIST SRE's lists
    ================== =====================================================================

    Parameters
    ----------
    path : path
        The file.
    format : str, optional
        One of the formats above. By default the contents tell.
    label : str, optional
        A table's label column, if it is not called ``label``, ``targettype`` or the like.

    Returns
    -------
    DataFrame of shape (n_trials, n_columns)
        In the file's order: the enrolment id ``enrol`` and the probe id ``test``, as text; then
        ``label``, 1 for genuine and 0 otherwise, if the list has labels; then any other columns.
        LFW's ids are paths in its archive, such as ``Ann_Lee/Ann_Lee_0002.jpg``, and its
        ``fold`` counts from 0.

    Raises
    ------
    InputError
        Naming the file, if it cannot be read or can be read in two ways, or if an LFW list
        holds another number of pairs than it announces.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = Path(directory, "list").write_text("1 a/1.wav a/2.wav\n0 a/1.wav b/1.wav\n")
    ...     read_trials(Path(directory, "list"))
         enrol     test  label
    0  a/1.wav  a/2.wav      1
    1  a/1.wav  b/1.wav      0
    """
    check_option(format, "format", (None, *_FORMATS))
    path, options = Path(path), ColumnOptions(label)
    with prefix_errors(path):
        if format == "lfw" or (format is None and _is_lfw(_read_lfw_lines(path, 20))):
            return _parse_lfw(_read_lfw_lines(path))
        text = scan_text(path, None if format is None else format == "table", options.list_names())
        if format in ("pairs", "cplfw") or not (format or text.header or text.width != 2):
            pairs = _strip_ids(
                read_cells(text, Schema(format or "pairs", ["enrol", "test"], [], {}))
            )
            is_cplfw = format == "cplfw" or (format is None and _has_label_column(pairs))
            return _parse_cplfw(pairs) if is_cplfw else pairs
    table = read_file(path, format, options, None, is_key=True)
    with prefix_errors(path):
        if not {"enrol", "test"} <= set(table.trials):
            raise InputError("it needs a column enrol (or modelid) and test (or segmentid)")
        if label is not None and "label" not in table.trials:
            raise InputError(f"it has no column {label!r}")
        check_filled(trials := _strip_ids(table.trials))
    if table.genuine is not None:
        trials["label"] = table.genuine.astype(int)
    return trials.join(table.trials.drop(columns=["enrol", "test", "label"], errors="ignore"))


def _strip_ids(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the two id columns as text, without the spaces that a spreadsheet may leave."""
    return pd.DataFrame({name: trials[name].astype(str).str.strip() for name in ("enrol", "test")})


def _has_label_column(pairs: pd.DataFrame) -> bool:
    """Return whether a column holds label words, or labels or fold numbers beside file names."""
    has_file_names = any(ids.head(100).str.fullmatch(_FILE_NAME).all() for _, ids in pairs.items())
    kinds = set(map(classify_column, pairs.to_numpy().T))
    has_folds = pairs["test"].isin(list(map(str, range(11)))).all() and "0" in pairs["test"].array
    return "word" in kinds or (has_file_names and ("flag" in kinds or has_folds))


def _parse_cplfw(lines: pd.DataFrame) -> pd.DataFrame:
    """Pair consecutive lines of ``file label``. CALFW's genuine labels are fold numbers from 1."""
    files, labels = lines.to_numpy().T
    if not all(map(str.isdecimal, labels)) or list(labels[::2]) != list(labels[1::2]):
        raise InputError(
            "one of its two columns holds labels, but not as in CPLFW, where a trial is two lines "
            "of 'file label' with the same label. If both columns are ids, use format='pairs' "
            "(--format pairs)"
        )
    is_genuine = labels[::2].astype(int) > 0
    return pd.DataFrame({"enrol": files[::2], "test": files[1::2], "label": is_genuine.astype(int)})


def _read_lfw_lines(path: Path, max_count: int | None = None) -> dict[int, str]:
    """Return the filled lines by number, with single spaces as separators."""
    with open_text(path) as file:
        lines = (re.sub(r'[\s,;"]+', " ", line).strip() for line in islice(file, max_count))
        return {number: line for number, line in enumerate(lines, 1) if line}


def _is_lfw(lines: dict[int, str]) -> bool:
    """Return whether LFW's counts or column names stand directly above the first LFW pair."""
    texts = list(lines.values())
    start = next((index for index, text in enumerate(texts) if _LFW_PAIR.fullmatch(text)), 0)
    return start > 0 and bool(_LFW_HEADER.fullmatch(texts[start - 1]))


def _parse_lfw(lines: dict[int, str]) -> pd.DataFrame:
    """Parse LFW's pairs, below a line of counts (folds, pairs of each class) or a header."""
    trials: list[tuple[str, str, int]] = []
    expected_count = None
    for number, line in lines.items():
        if pair := _LFW_PAIR.fullmatch(line):
            images = [(pair[1], pair[2]), (pair[3] or pair[1], pair[4])]
            enrol, test = (f"{name}/{name}_{int(index):04}.jpg" for name, index in images)
            trials.append((enrol, test, int(pair[3] is None)))
        elif trials:
            raise InputError(f"line {number} is neither 'name n1 n2' nor 'name1 n1 name2 n2'")
        elif re.fullmatch(r"\d+( \d+)?", line):
            expected_count = 2 * math.prod(map(int, line.split()))
    if not trials or expected_count not in (None, len(trials)):
        raise InputError(f"it announces {expected_count or 'no'} pairs but holds {len(trials)}")
    table = pd.DataFrame(trials, columns=["enrol", "test", "label"])
    return table.assign(fold=(table["label"].diff() > 0).cumsum())  # genuine pairs start a fold
