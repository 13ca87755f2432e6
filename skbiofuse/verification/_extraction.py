"""All of a Verifier's experts, quality measures and countermeasures, run on batches of samples."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from ..base import (
    InputError,
    UnusableCaptureError,
    group_rows,
    is_missing,
    make_batch_slices,
    parallel_map,
)
from ..io import decoding_once
from ._captures import MISSING, Captures, reseed_steps
from ._expert import Expert, QualityMeasure
from ._table import Table

ROWS_PER_JOB = 16
_PROBES_PER_JOB = 32
_PROBES_PER_LISTED_JOB = 256

type Columns = dict[Any, Captures]


@dataclass(frozen=True)
class Extracted:
    """Samples reduced to what scoring needs."""

    summaries: list[Captures]  # for each expert
    measures: np.ndarray  # (n_samples, n_measures)
    # (n_samples, n_countermeasures): why each countermeasure rejects each sample, or ""
    rejections: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence[Extracted]) -> Extracted:
        """Join several, in order."""
        by_expert = zip(*(part.summaries for part in parts), strict=True)
        return cls(
            [Captures.concatenate(captures) for captures in by_expert],
            np.concatenate([part.measures for part in parts]),
            np.concatenate([part.rejections for part in parts]),
        )

    def take(self, rows: np.ndarray) -> Extracted:
        """Return the samples at the indices ``rows``."""
        summaries = [captures.take(rows) for captures in self.summaries]
        return Extracted(summaries, self.measures[rows], self.rejections[rows])

    @property
    def reasons(self) -> np.ndarray:
        """Why each capture failed, or "", of shape (n_samples, n_experts)."""
        return np.array([captures.reasons for captures in self.summaries], dtype=object).T

    @property
    def is_rejected(self) -> np.ndarray:
        """Mask of the samples that a countermeasure rejects."""
        return (self.rejections != "").any(axis=1)

    def __len__(self) -> int:
        return len(self.measures)


@dataclass(frozen=True)
class Ensemble:
    """Experts, quality measures, degraders and countermeasures.

    The *row* of a claim holds each expert's opinion and then each quality measure, as ``names``
    lists them. A sample that a countermeasure rejects has no opinions.
    """

    experts: list[Expert]
    qualities: list[QualityMeasure]
    degraders: dict[Any, list[Any]]  # steps, by column
    seeds: list[int]  # one per degraded copy
    countermeasures: list[tuple[str, Any, Any]] = field(default_factory=list)

    @property
    def parts(self) -> list[Expert | QualityMeasure]:
        """The experts, then the quality measures."""
        return [*self.experts, *self.qualities]

    @property
    def columns(self) -> list[Any]:
        """The columns of X that are read."""
        screened = [column for _, _, column in self.countermeasures]
        return list(dict.fromkeys([*(part.column for part in self.parts), *screened]))

    @property
    def names(self) -> list[str]:
        """The columns of a claim's row."""
        return [e.name for e in self.experts] + [n for q in self.qualities for n in q.names]

    @property
    def measured_columns(self) -> list[Any]:
        """The column of X that each quality measure describes."""
        return [quality.column for quality in self.qualities for _ in quality.names]

    def require_updatable(self) -> None:
        """Raise an error unless people can be added and removed after ``fit``."""
        for expert in self.experts:
            if not expert.is_updatable:
                raise InputError(
                    f"the scorer of the expert {expert.name!r} has no enroll and forget methods, "
                    "so people cannot be added or removed; fit again instead"
                )

    def read_table(self, X: Any) -> Table:
        """Read samples, of which at least one column must be known."""
        table = Table.from_input(X).expand_videos(self.columns)
        if not any(column in table.columns for column in self.columns):
            raise InputError(
                f"X has none of the columns {self.columns}; it has {list(table.columns)}"
            )
        return table

    def select_captures(self, table: Table, is_lenient: bool = False) -> Columns:
        """Return the columns that are read."""
        return {
            column: Captures.from_cells(table.get_cells(column), table.rows, is_lenient)
            for column in self.columns
        }

    def degrade_captures(self, originals: Columns) -> list[Columns]:
        """Return each degraded copy of the samples; a column without a degrader is unchanged."""
        degraders = self.degraders.items()
        return [
            originals | {c: originals[c].apply_steps(reseed_steps(s, seed)) for c, s in degraders}
            for seed in self.seeds
        ]

    def count_versions(self, expert: Expert) -> int:
        """Count the versions of a capture that an expert trains on: itself and its copies."""
        return 1 + len(self.seeds) * (expert.column in self.degraders)

    def count_enrolled_versions(self, expert: Expert) -> int:
        """Count the versions of a capture that go into a template."""
        return 1 if expert.is_adaptive else self.count_versions(expert)

    def extract_enrolment_features(self, expert: Expert, captures: Columns) -> Captures:
        """Run an expert's fixed steps. A capture with several faces fails, as it is ambiguous."""
        features = captures[expert.column].apply_steps(expert.fixed_steps)
        counts = expert.count_faces(captures[expert.column])
        causes = {
            row: f"{counts[row]} faces of similar size were found; crop it to one"
            for row in np.flatnonzero(counts > 1).tolist()
        }
        return features.fail_rows(causes).subsample_frames()

    @decoding_once()
    def extract_captures(self, captures: Columns, is_enrolment: bool = False) -> Extracted:
        """Run every step that does not depend on who is enrolled."""
        summaries = []
        for expert in self.experts:
            if is_enrolment:
                features = self.extract_enrolment_features(expert, captures)
            else:
                features = captures[expert.column].apply_steps(expert.fixed_steps)
            summarize = partial(expert.summarize_features, features)
            summaries.append(features.compute_once(expert, summarize))
        row_count = len(next(iter(captures.values())).items)
        measures = [np.empty((row_count, 0))]
        for quality in self.qualities:
            features = captures[quality.column].apply_steps(quality.fixed_steps)
            measure = partial(quality.measure_features, features)
            measures.append(features.compute_once(quality, measure))
        rejections = np.full((row_count, len(self.countermeasures)), "", dtype=object)
        for index, (_, detector, column) in enumerate([] if is_enrolment else self.countermeasures):
            screen = partial(_screen_captures, detector, captures[column])
            rejections[:, index] = captures[column].compute_once(detector, screen)
        return Extracted(summaries, np.hstack(measures), rejections)

    def extract_table(self, table: Table, is_lenient: bool = False) -> Extracted:
        """Return `extract_captures` of one batch of probes."""
        return self.extract_captures(self.select_captures(table, is_lenient))

    def extract_distinct(
        self, table: Table, n_jobs: int | None, is_lenient: bool = False
    ) -> Extracted:
        """Extract all samples, reading a capture once however many rows hold it."""
        summaries: dict[str, Captures] = {}
        measures = np.empty((len(table), len(self.measured_columns)))
        rejections = np.empty((len(table), len(self.countermeasures)), dtype=object)
        for column in self.columns:
            keys = pd.Series(map(identify_cell, table.get_cells(column)), dtype=object)
            codes = pd.factorize(keys)[0]
            distinct = table.take(np.unique(codes, return_index=True)[1])
            ensemble = self._select_column(column)
            jobs = list(map(distinct.take, make_batch_slices(len(distinct), ROWS_PER_JOB)))
            extract = partial(ensemble.extract_table, is_lenient=is_lenient)
            parts = parallel_map(extract, jobs, n_jobs, f"Reading {column}")
            extracted = Extracted.concatenate(list(parts)).take(codes)
            summaries |= zip((e.name for e in ensemble.experts), extracted.summaries, strict=True)
            measures[:, [c == column for c in self.measured_columns]] = extracted.measures
            rejections[:, [c == column for *_, c in self.countermeasures]] = extracted.rejections
        return Extracted([summaries[expert.name] for expert in self.experts], measures, rejections)

    @decoding_once()
    def extract_copies(self, captures: Columns) -> list[list[Captures]]:
        """Return each expert's summaries of the degraded copies that it enrols, copy by copy."""
        counts = [self.count_enrolled_versions(expert) - 1 for expert in self.experts]
        versions = self.degrade_captures(captures) if any(counts) else []
        return [
            [
                e.summarize_features(v[e.column].apply_steps(e.fixed_steps).subsample_frames())
                for v in versions[:count]
            ]
            for e, count in zip(self.experts, counts, strict=True)
        ]

    def compute_rows(self, extracted: Extracted, ids: np.ndarray) -> np.ndarray:
        """Return the rows of each sample claiming each person, (n_samples, len(ids), n_columns)."""
        rows = np.empty((len(extracted), len(ids), len(self.names)))
        for index, expert in enumerate(self.experts):
            summaries = extracted.summaries[index]
            compute = partial(expert.compute_opinions, summaries, ids)
            rows[..., index] = summaries.compute_once(expert, compute)
        rows[extracted.is_rejected] = np.nan
        rows[..., len(self.experts) :] = extracted.measures[:, None]
        return rows

    def compute_listed_rows(
        self, extracted: Extracted, samples: np.ndarray, ids: np.ndarray, n_jobs: int | None = None
    ) -> np.ndarray:
        """Return the row of sample ``samples[i]`` claiming to be ``ids[i]``, for each i."""

        def compute_opinions(trials: np.ndarray) -> np.ndarray:
            pairs = zip(self.experts, extracted.summaries, strict=True)
            opinions = [
                e.compute_listed_opinions(s, samples[trials], ids[trials]) for e, s in pairs
            ]
            return np.column_stack(opinions)

        jobs, expert_count = group_rows(samples // _PROBES_PER_LISTED_JOB), len(self.experts)
        rows = np.empty((len(ids), len(self.names)))
        results = parallel_map(compute_opinions, jobs, n_jobs, "Scoring", local=True)
        for trials, opinions in zip(jobs, results, strict=True):
            rows[trials, :expert_count] = opinions
        rows[extracted.is_rejected[samples]] = np.nan
        rows[:, expert_count:] = extracted.measures[samples]
        return rows

    def stream_rows(
        self, table: Table, ids: np.ndarray, n_jobs: int | None
    ) -> Iterator[np.ndarray]:
        """Yield `compute_rows` for one batch of samples after another."""
        jobs = [table.take(batch) for batch in make_batch_slices(len(table), _PROBES_PER_JOB)]
        compute = partial(self._compute_table_rows, ids)
        return parallel_map(compute, jobs, n_jobs, "Scoring", allow_processes=True)

    def compute_claim_rows(
        self, table: Table, ids: np.ndarray, n_jobs: int | None, count_faces: bool = False
    ) -> tuple[np.ndarray, ...]:
        """Return the row of each sample claiming its own entry of ``ids``.

        The `Extracted.reasons` and `Extracted.rejections` follow. With ``count_faces``, the reasons
        also mention a second face. A single batch runs each column in its own thread.
        """
        batches = make_batch_slices(len(table), _PROBES_PER_JOB)
        jobs = [(table.take(batch), ids[batch]) for batch in batches]
        thread_count = effective_n_jobs(n_jobs) if len(jobs) == 1 else 1
        compute = partial(self._compute_own_rows, count_faces, thread_count)
        results = parallel_map(compute, jobs, n_jobs, "Scoring")
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def find_faults(self, summaries: Sequence[Captures]) -> dict[tuple[int, Any], str]:
        """Return the reason for each capture that is present but unusable, by row and column."""
        return {
            (int(row), expert.column): reason
            for expert, captures in zip(self.experts, summaries, strict=False)
            for row, reason in zip(captures.rows, captures.reasons, strict=True)
            if reason not in ("", MISSING)
        }

    def _select_column(self, column: Any) -> Ensemble:
        return replace(
            self,
            experts=[expert for expert in self.experts if expert.column == column],
            qualities=[quality for quality in self.qualities if quality.column == column],
            countermeasures=[entry for entry in self.countermeasures if entry[2] == column],
        )

    @decoding_once()
    def _compute_own_rows(
        self, count_faces: bool, thread_count: int, job: tuple[Table, np.ndarray]
    ) -> tuple[np.ndarray, ...]:
        captures, ids = self.select_captures(job[0]), job[1]
        if thread_count > 1:  # the captures keep each step's result for the pass below
            with ThreadPoolExecutor(thread_count) as pool:
                ensembles = map(self._select_column, self.columns)
                list(pool.map(lambda ensemble: ensemble.extract_captures(captures), ensembles))
        extracted = self.extract_captures(captures)
        reasons = extracted.reasons
        for index, expert in enumerate(self.experts if count_faces else []):
            counts = expert.count_faces(captures[expert.column])
            for row in np.flatnonzero((counts > 1) & (reasons[:, index] == "")):
                reasons[row, index] = f"{counts[row]} faces were found, and only one was compared"
        rows = self.compute_listed_rows(extracted, np.arange(len(ids)), ids)
        return rows, reasons, extracted.rejections

    def _compute_table_rows(self, ids: np.ndarray, table: Table) -> np.ndarray:
        return self.compute_rows(self.extract_table(table), ids)


def concatenate_copies(parts: list[list[list[Captures]]]) -> list[list[Captures]]:
    """Join the results of `Ensemble.extract_copies` on several batches of samples."""
    return [
        [Captures.concatenate(version) for version in zip(*by_batch, strict=True)]
        for by_batch in zip(*parts, strict=True)
    ]


def require_usable(faults: dict[tuple[int, Any], str]) -> None:
    """Raise one error that lists the captures which `Ensemble.find_faults` found."""
    causes = [
        (row, f"the {column} capture cannot be enrolled: {faults[row, column]}")
        for row, column in sorted(faults, key=lambda key: key[0])
    ]
    if len(causes) == 1:
        raise UnusableCaptureError(causes[0][1], causes[0][0])
    if causes:
        lines = [f"row {row}: {cause}" for row, cause in causes]
        raise UnusableCaptureError("\n  ".join([f"{len(causes)} captures are unusable:", *lines]))


def _screen_captures(detector: Any, captures: Captures) -> list[str]:
    """Return why the detector rejects each capture, or "". A missing capture is rejected."""
    if hasattr(detector, "explain"):
        results = captures.map_method(detector.explain)
        outcomes = [(np.nan, "") if item is None else item for item in results.items]
    else:
        results = captures.map_method(detector.decision_function)
        outcomes = [(np.nan if item is None else item, "") for item in results.items]
    return [
        "" if score > 0 else failure or reason or f"the score {score:.2f} suggests an attack"
        for (score, reason), failure in zip(outcomes, results.reasons, strict=True)
    ]


def identify_cell(cell: Any) -> Any:
    """Return a key that is equal for two cells with the same path or the same object."""
    if is_missing(cell):
        return ""
    return os.fspath(cell) if isinstance(cell, str | os.PathLike) else id(cell)
