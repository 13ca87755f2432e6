"""Score listed trials between samples, without enrolling anyone in the Verifier."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import make_batch_slices, parallel_map
from ._captures import MISSING, Captures
from ._claim_pipeline import PipelineModel, split_claim_pipeline
from ._clients import Gallery
from ._explanation import explain_claims
from ._extraction import ROWS_PER_JOB, Ensemble, Extracted, concatenate_copies
from ._model import Model
from ._table import Table


def select_world_ensemble(model: Model) -> Ensemble:
    """Return the ensemble without the people who are no part of the world model."""
    gallery = model.gallery
    model.ensemble.require_updatable()
    if model.world.source == "clients":
        return model.ensemble
    ids = np.append(gallery.ids, gallery.background_ids)
    return replace(
        model.ensemble, experts=[e.remove_templates(ids) for e in model.ensemble.experts]
    )


def enrol_separately(
    model: Model, samples: Extracted, numbers: np.ndarray, copies: list[list[Captures]]
) -> Model:
    """Return a model whose clients are ``numbers``, each scored as if it were the only one.

    ``numbers`` has each sample's client, from 0 without a gap.
    """
    gallery = Gallery.from_ensemble(select_world_ensemble(model), has_cohort=False)
    gallery = gallery.set_experts([expert.freeze_cohort() for expert in gallery.ensemble.experts])
    ids = model.gallery.ids.max(initial=-1) + 1 + np.arange(numbers.max() + 1)
    return replace(
        model, gallery=gallery.add_names(ids, ids).add_samples(samples, copies, ids[numbers])
    )


def match_samples(model: Model, first: Table, second: Table, n_jobs: int | None) -> pd.DataFrame:
    """Return the score, the decision and the reason for row i of one table against the other's."""
    indices = np.arange(len(first))
    model, references, probes = _prepare_trials(model, first, indices, second, n_jobs)
    rows = model.ensemble.compute_listed_rows(probes, indices, model.gallery.ids, n_jobs)
    is_reference_cause = (probes.reasons == "") & (references.reasons != "")
    causes = np.where(is_reference_cause, "reference: " + references.reasons, probes.reasons)
    table = explain_claims(model, rows, indices, causes, probes.rejections)
    return table[["score", "accepted", "reason"]]


def score_numbered_trials(
    verifier: Any,
    enrolment: tuple[Any, np.ndarray],
    probes: tuple[Any, np.ndarray],
    trials: tuple[np.ndarray, np.ndarray],
) -> pd.DataFrame:
    """Score trials whose models and probes are numbered, for `evaluation.score_trials`.

    Parameters
    ----------
    verifier : Verifier, or a Pipeline as for `split_claim_pipeline`
        Fitted, or covered by a shipped world model. It is not changed.
    enrolment, probes : (X, numbers)
        Samples, and the number of the model or the probe that each belongs to. The numbers run
        from 0 without a gap.
    trials : (ndarray, ndarray)
        Each trial's model and probe, by number.

    Returns
    -------
    DataFrame of n_trials rows
        The opinions and quality measures, ``score``, ``accepted`` and ``failure``.
    """
    if hasattr(verifier := getattr(verifier, "best_estimator_", verifier), "compare"):
        model, n_jobs = verifier._get_world_model(Table.from_input(enrolment[0])), verifier.n_jobs
    else:
        transformer, classifier = split_claim_pipeline(verifier)
        model, n_jobs = PipelineModel.from_steps(transformer, classifier), transformer.n_jobs
    first, second = (model.ensemble.read_table(X) for X, _ in (enrolment, probes))
    model, references, extracted = _prepare_trials(
        model, first, enrolment[1], second, n_jobs, is_lenient=True
    )
    # A probe of several samples is tried once for each, and gets the mean of their rows.
    counts = np.bincount(probes[1])
    trial = np.arange(len(trials[1])).repeat(counts[trials[1]])
    offsets = (counts.cumsum() - counts)[trials[1][trial]] - trial.searchsorted(trial)
    samples = probes[1].argsort(kind="stable")[offsets + np.arange(len(trial))]
    ensemble, ids = model.ensemble, model.gallery.ids[trials[0][trial]]
    rows = ensemble.compute_listed_rows(extracted, samples, ids, n_jobs)
    table = pd.DataFrame(rows, columns=ensemble.names, copy=False)
    table = table.groupby(trial).mean() if counts.max() > 1 else table
    scores = model.score_claims(table.to_numpy(), trials[0])
    references = replace(references, rejections=np.full_like(references.rejections, ""))
    failures = _describe_failures(ensemble, references, enrolment[1], "enrolment")[trials[0]]
    probe_failures = _describe_failures(ensemble, extracted, probes[1], "probe")[trials[1]]
    failures[(failures != "") & (probe_failures != "")] += "; "
    return table.assign(
        score=scores, accepted=scores > model.threshold, failure=failures + probe_failures
    )


def _prepare_trials(
    model: Model,
    enrolment: Table,
    numbers: np.ndarray,
    probes: Table,
    n_jobs: int | None,
    is_lenient: bool = False,
) -> tuple[Model, Extracted, Extracted]:
    """Return `enrol_separately`, and both sides extracted. Each distinct capture is read once."""
    both = enrolment.concatenate(probes)
    both = replace(both, rows=np.arange(len(both))) if is_lenient else both
    extracted = model.ensemble.extract_distinct(both, n_jobs, is_lenient)
    references, queries = map(extracted.take, np.split(np.arange(len(both)), [len(enrolment)]))
    copies = _extract_copies(model.ensemble, enrolment, references, n_jobs)
    return enrol_separately(model, references, numbers, copies), references, queries


def _describe_failures(
    ensemble: Ensemble, extracted: Extracted, numbers: np.ndarray, side: str
) -> np.ndarray:
    """Describe each model's or probe's failed captures; "" if it has none."""
    messages: list[dict[str, None]] = [{} for _ in range(numbers.max() + 1)]
    for expert, captures in zip(ensemble.experts, extracted.summaries, strict=True):
        has_capture = np.bincount(numbers, captures.is_usable) > 0
        for row in np.flatnonzero(~captures.is_usable):
            if captures.reasons[row] != MISSING or not has_capture[numbers[row]]:
                messages[numbers[row]][f"{side} {expert.column}: {captures.reasons[row]}"] = None
    for row, index in np.argwhere(extracted.rejections != ""):
        name = ensemble.countermeasures[index][0]
        messages[numbers[row]][f"{side} {name}: {extracted.rejections[row, index]}"] = None
    return np.array(["; ".join(texts) for texts in messages], dtype=object)


def _extract_copies(
    ensemble: Ensemble, table: Table, extracted: Extracted, n_jobs: int | None
) -> list[list[Captures]]:
    """Return each expert's summaries of the degraded copies of the captures that did not fail."""
    is_usable: dict[object, np.ndarray] = {}
    for expert, summaries in zip(ensemble.experts, extracted.summaries, strict=True):
        is_usable[expert.column] = is_usable.get(expert.column, False) | summaries.is_usable
    columns = {
        column: [c if ok else None for c, ok in zip(table.get_cells(column), mask, strict=True)]
        for column, mask in is_usable.items()
    }
    table, batches = replace(table, columns=columns), make_batch_slices(len(table), ROWS_PER_JOB)
    jobs = [ensemble.select_captures(table.take(batch)) for batch in batches]
    return concatenate_copies(
        list(parallel_map(ensemble.extract_copies, jobs, n_jobs, "Enrolling"))
    )
