"""Join several systems' tables, and a key, on the full trial key."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...base import InputError
from ._cells import fold_ids, normalize_ids
from ._layouts import ID_COLUMNS, ID_QUALIFIERS
from ._table import ScoreTable


def join_tables(files: list[Path], tables: list[ScoreTable], has_key: bool) -> ScoreTable:
    """Return one table of all trials, or of those in the last table if ``has_key``."""
    indices = _align_rows(files, tables)
    trial_count = max(index.max() for index in indices) + 1
    kept_rows = np.sort(indices[-1]) if has_key else np.arange(trial_count)
    if dropped_count := trial_count - len(kept_rows):
        message = f"{files[-1]}: {dropped_count} scored trials are not in it and are left out"
        warnings.warn(message, stacklevel=3)
    labels, is_spoof = np.full(trial_count, -1), np.zeros(trial_count, dtype=bool)
    scores, trials = [], pd.DataFrame(index=kept_rows)
    gaps: dict[str, int] = {}
    for path, table, index in zip(files, tables, indices, strict=True):
        if table.genuine is not None:
            if (is_conflict := labels[index] == ~table.genuine).any():
                trial = _describe_trial(table, is_conflict.argmax())
                raise InputError(f"{path}: {trial} has the opposite label elsewhere")
            labels[index] = table.genuine
        is_spoof[index] |= False if table.spoof is None else table.spoof
        scores.append(table.scores.set_axis(index).reindex(kept_rows))
        gaps |= dict.fromkeys(table.scores, int(np.isin(kept_rows, index, invert=True).sum()))
        for name, column in table.trials.astype(object).set_axis(index).reindex(kept_rows).items():
            trials[name] = trials[name].fillna(column) if name in trials else column
    labels, is_spoof = labels[kept_rows], is_spoof[kept_rows]
    if labels.min() < 0 <= labels.max():
        raise InputError(f"{np.sum(labels < 0)} trials are only in files that have no labels")
    return ScoreTable(
        pd.concat(scores, axis=1).reset_index(drop=True),
        labels == 1 if labels.min() >= 0 else None,
        trials.reset_index(drop=True),
        tables[0].format,
        {role: name for table in tables[::-1] for role, name in table.header.items()},
        gaps,
        is_spoof if is_spoof.any() else None,
    )


def _align_rows(files: list[Path], tables: list[ScoreTable]) -> list[np.ndarray]:
    """Return, for each table, the index of each of its rows in the joined table."""
    shared = [c for c in tables[0].trials if c != "label" and all(c in t.trials for t in tables)]
    row_indices = [np.arange(len(table)) for table in tables]
    if not set(shared) - {"attack"}:
        has_ids = any(set(table.trials) - {"label", "attack"} for table in tables[:-1])
        if has_ids or len(set(map(len, tables))) > 1:
            sizes = ", ".join(f"{p} ({len(t)} rows)" for p, t in zip(files, tables, strict=True))
            hint = ". Pass pyeer's impostor file as impostors= (--impostors)"
            raise InputError(
                f"cannot join {sizes}: no column that names trials is in them all"
                + hint * (tables[-1].format == "pyeer")
            )
        return row_indices

    # Once model and probe are named, other columns describe the trial and may differ between
    # files. They join the key only if they are needed to distinguish two trials.
    id_columns = [column for column in shared if column in (*ID_COLUMNS, *ID_QUALIFIERS.values())]
    if not {"enrol", "test"} <= set(id_columns):
        id_columns = [column for column in shared if column != "attack"]
    for columns in (id_columns, shared):
        keys = pd.concat([table.trials[columns] for table in tables], ignore_index=True)
        keys = keys.apply(normalize_ids)
        indices = np.split(_factorize_rows(keys), np.cumsum(list(map(len, tables)))[:-1])
        if columns == shared or all(pd.Index(index).is_unique for index in indices):
            break
    if all(np.array_equal(index, indices[0]) for index in indices):  # duplicates are then harmless
        return row_indices
    _check_spelling(files, keys, indices)
    for path, table, index in zip(files, tables, indices, strict=True):
        if (is_duplicate := pd.Index(index).duplicated()).any():
            raise InputError(
                f"{path}: {_describe_trial(table, is_duplicate.argmax())} is listed twice, so it "
                f"cannot be joined by {', '.join(columns)}. It was read in the format "
                f"{table.format!r}"
            )
        if not np.isin(index, indices[0]).any():
            raise InputError(
                f"{path}: it shares no trial with {files[0]}. By {', '.join(columns)}, it starts "
                f"with {_describe_trial(table, 0)} and the other with "
                f"{_describe_trial(tables[0], 0)}. Files are joined as systems; evaluation scores "
                "are read apart (--eval)"
            )
    return indices


def _factorize_rows(keys: pd.DataFrame) -> np.ndarray:
    return keys.groupby(list(keys), sort=False, observed=True).ngroup().to_numpy()


def _check_spelling(files: list[Path], keys: pd.DataFrame, indices: list[np.ndarray]) -> None:
    """Refuse trials that fail to join only because the files spell an id differently."""
    codes = np.concatenate(indices)
    rows = pd.DataFrame(
        {"file": np.repeat(range(len(files)), list(map(len, indices))), "code": codes}
    )
    rows = rows[np.bincount(codes)[codes] < len(files)]
    if rows.empty:
        return
    folded_keys = keys.loc[rows.index].astype(str).apply(fold_ids, strip_zeros=True)
    groups = rows.groupby(_factorize_rows(folded_keys))
    if (is_respelt := (groups.nunique() > 1).all(axis=1)).any():
        group = groups.get_group(is_respelt.idxmax()).drop_duplicates("code")
        first, second = (" ".join(keys.loc[row]) for row in group.index[[0, -1]])
        raise InputError(
            f"{files[group['file'].iloc[0]]} has the trial {first!r} where "
            f"{files[group['file'].iloc[-1]]} has {second!r}. They differ only in letter case or "
            "in how a number is written, but ids are compared as text: spell them alike"
        )


def _describe_trial(table: ScoreTable, row: Any) -> str:
    ids = " ".join(map(str, table.trials.iloc[row].drop("label", errors="ignore")))
    return f"trial {row + 1}" + (f" ({ids})" if ids else "")
