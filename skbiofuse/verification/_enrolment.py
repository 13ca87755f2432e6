"""Add samples to a gallery, having checked that they are usable."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from ..base import InputError, find_people, make_batch_slices, parallel_map
from ..io import decoding_once
from ._background import number_background_people
from ._captures import Captures
from ._clients import Gallery
from ._extraction import ROWS_PER_JOB, Ensemble, Extracted, concatenate_copies, require_usable
from ._table import Table

_JOBS_PER_UPDATE = 16  # their summaries are held at once
_MAX_BACKGROUND_PEOPLE = 50  # half of a cohort, which leaves room for the clients

# Called for each batch with the gallery that holds it, its samples, and their indices in the table.
type Check = Callable[[Gallery, Extracted, np.ndarray], None]


def add_clients(
    gallery: Gallery, table: Table, y: np.ndarray, n_jobs: int | None, check: Check | None = None
) -> Gallery:
    """Return a gallery with these samples added under the names ``y``, which may be new."""
    new_names = np.unique(y[find_people(gallery.names, y, allow_unknown=True) < 0])
    gallery = gallery.add_names(new_names) if len(new_names) else gallery
    return add_samples(gallery, table, gallery.ids[find_people(gallery.names, y)], n_jobs, check)


def add_background(gallery: Gallery, background: Table | None, n_jobs: int | None) -> Gallery:
    """Return a gallery in which background people are an unnamed cohort; skip failed captures."""
    if background is None:
        return gallery
    people = number_background_people(background)
    rows = np.flatnonzero(people < _MAX_BACKGROUND_PEOPLE)
    lowest_id = min(np.min(e.scorer.classes_, initial=0) for e in gallery.ensemble.experts)
    ids = lowest_id - 1 - people[rows]
    gallery = add_samples(gallery, background.take(rows), ids, n_jobs, skip_unusable=True)
    return replace(gallery, background_ids=np.unique(ids)[::-1].copy())


def add_samples(
    gallery: Gallery,
    table: Table,
    ids: np.ndarray,
    n_jobs: int | None,
    check: Check | None = None,
    skip_unusable: bool = False,
) -> Gallery:
    """Add samples to the templates of ``ids``. Workers return summaries, never frames."""
    order, ensemble = np.argsort(ids, kind="stable"), gallery.ensemble
    jobs = [order[batch] for batch in make_batch_slices(len(ids), ROWS_PER_JOB)]
    extract = partial(_extract_enrolment, ensemble)
    results = parallel_map(extract, [table.take(rows) for rows in jobs], n_jobs, "Enrolling")
    faults: dict[tuple[int, Any], str] = {}
    for batch in batched(zip(jobs, results, strict=True), _JOBS_PER_UPDATE, strict=False):
        rows = np.concatenate([rows for rows, _ in batch])
        extracted = Extracted.concatenate([samples for _, (samples, _) in batch])
        faults |= {} if skip_unusable else ensemble.find_faults(extracted.summaries)
        if faults:  # continue reading, so that one error lists them all
            continue
        copies = concatenate_copies([copies for _, (_, copies) in batch])
        gallery = gallery.add_samples(extracted, copies, ids[rows])
        if check:
            check(gallery, extracted, rows)
    require_usable(faults)
    return gallery


def check_samples(
    ensemble: Ensemble, table: Table, allow_missing: bool, n_jobs: int | None
) -> pd.DataFrame:
    """Return ``usable`` and each column's reason for every sample, as `Verifier.check_samples`."""
    jobs = [table.take(batch) for batch in make_batch_slices(len(table), ROWS_PER_JOB)]
    results = parallel_map(partial(_find_reasons, ensemble), jobs, n_jobs, "Checking")
    reasons = pd.concat(list(results), ignore_index=True)
    is_valid = reasons.isin(["", "missing"] if allow_missing else [""]).all(axis=1)
    reasons = reasons.add_suffix("_reason")
    reasons.insert(0, "usable", is_valid & (reasons == "").any(axis=1))
    return reasons


def require_modalities(
    ensemble: Ensemble, table: Table, y: np.ndarray, allow_missing: bool
) -> None:
    """Refuse new people who lack a modality, or with ``allow_missing`` who lack them all."""
    names, people = np.unique(y, return_inverse=True)
    columns = list(dict.fromkeys(expert.column for expert in ensemble.experts))
    has_column = np.zeros((len(names), len(columns)), dtype=bool)
    for index, column in enumerate(columns):
        has_column[people[~table.find_missing(column)], index] = True
    is_complete = has_column.any(axis=1) if allow_missing else has_column.all(axis=1)
    if not is_complete.all():
        person = is_complete.argmin()
        raise InputError(
            f"{names.tolist()[person]!r} has no capture in the column "
            f"{columns[has_column[person].argmin()]!r}; add one"
            + ("" if allow_missing else ", or set allow_missing=True")
        )


@decoding_once()
def _extract_enrolment(ensemble: Ensemble, table: Table) -> tuple[Extracted, list[list[Captures]]]:
    captures = ensemble.select_captures(table)
    return ensemble.extract_captures(captures, is_enrolment=True), ensemble.extract_copies(captures)


@decoding_once()
def _find_reasons(ensemble: Ensemble, table: Table) -> pd.DataFrame:
    """Return the first failure of each capture, or "", with a column for each one read."""
    captures = ensemble.select_captures(table, is_lenient=True)
    reasons: dict[Any, list[str]] = {}
    for expert in ensemble.experts:
        new = ensemble.extract_enrolment_features(expert, captures).reasons
        earlier = reasons.get(expert.column, new)
        reasons[expert.column] = [a or b for a, b in zip(earlier, new, strict=True)]
    return pd.DataFrame(reasons)
