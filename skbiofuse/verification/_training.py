"""Train the shared models, on the clients or on world data, and cross-validate them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from ..base import InputError, group_rows, make_batch_slices, parallel_map, progress
from ..io import decoding_once
from ._background import cluster_background_samples, number_background_people
from ._captures import Captures
from ._cross_validation import CrossValidation, Trials
from ._extraction import ROWS_PER_JOB, Ensemble, require_usable
from ._folds import MIN_PEOPLE, MIN_WORLD_PEOPLE, make_client_folds, make_world_folds
from ._table import Table

# The shared models come from a training set of bounded size: people, samples and bytes of
# features. Other clients are enrolled afterwards, so time grows linearly and memory does not.
_CLIENT_LIMITS = (100, 500, 450_000_000)
_WORLD_LIMITS = (1000, 4000, 2_000_000_000)


def train_on_clients(
    ensemble: Ensemble,
    table: Table,
    ids: np.ndarray,
    background: Table | None,
    seed: int,
    n_jobs: int | None,
    cross_validate: bool = True,
) -> tuple[Ensemble, Trials, np.ndarray]:
    """Train on clients numbered from 0; return the ensemble, its trials and the rows enrolled."""
    rng, sessions = np.random.default_rng(seed), table.sessions
    order, n_needed = _order_training_rows(table, ensemble, ids, rng, _CLIENT_LIMITS)
    n_samples, groups = len(ids), ids
    if background is not None:
        # Each background sample is an unnamed person, so cohorts and shared models use it as is.
        order = np.concatenate([n_samples + np.arange(len(background)), order])
        n_needed += len(background)
        table = table.concatenate(background)
        ids = np.concatenate([ids, -1 - np.arange(len(background))])
        groups = np.concatenate([groups, -1 - number_background_people(background)])
        sessions = np.concatenate([sessions, np.zeros(len(background), dtype=int)])
    n_clients = len(np.unique(ids[:n_samples]))
    if (
        cross_validate
        and n_clients < MIN_PEOPLE
        and len(np.unique(groups[n_samples:])) < MIN_PEOPLE
    ):
        raise InputError(
            f"too few people ({n_clients}) to tell how strangers score with these experts, which "
            f"no shipped world model covers: enrol at least {MIN_PEOPLE}, or give samples of at "
            f"least {MIN_PEOPLE} other people as background data, with "
            "fit(..., background=X_others) or --background, or call fit_world first"
        )
    rows, features = _read_features(ensemble, table, order, n_needed, _CLIENT_LIMITS[2], n_jobs)
    clients = np.flatnonzero(ids[rows] >= 0)
    if faults := ensemble.find_faults([captures.take(clients) for captures in features]):
        unread = table.take(np.setdiff1d(np.arange(n_samples), rows))
        for block in _stream_features(
            replace(ensemble, seeds=[]), unread, np.arange(len(unread)), n_jobs
        ):
            faults |= ensemble.find_faults([versions[0] for versions in block])
        require_usable(faults)
    validation = _prepare_cross_validation(ensemble, features, ids[rows], groups[rows])
    if background is not None and n_clients < MIN_PEOPLE and "person" not in background.columns:
        # A stranger with other samples left in the cohort would score too low.
        groups[n_samples:] = -1 - cluster_background_samples(
            validation.compute_background_opinions()
        )
        validation = replace(validation, groups=groups[rows])
    folds = (
        make_client_folds(ids[rows], groups[rows], sessions[rows], rng) if cross_validate else []
    )
    experts, trials = validation.run_folds(folds, n_jobs)
    last = np.concatenate([clients[own[-2:]] for own in group_rows(ids[rows[clients]])])
    # The out-of-fold genuine trials are these clients' own scores.
    typical = pd.DataFrame(trials.select_clean_rows(genuine=True)).mean()
    for index, (expert, captures) in enumerate(zip(experts, features, strict=False)):
        own = dict.fromkeys(ids[rows[last]].tolist(), typical[index])
        experts[index] = expert.add_records(
            expert.summarize_features(captures.take(last)), ids[rows[last]], own
        )
    return replace(validation.ensemble, experts=experts), trials, rows[clients]


def train_on_world(
    ensemble: Ensemble, table: Table, people: np.ndarray, seed: int, n_jobs: int | None
) -> tuple[Ensemble, Trials]:
    """Train on people numbered from 0, who stay only as an unnamed cohort; skip failed captures."""
    ensemble.require_updatable()
    if (n_people := len(np.unique(people))) < MIN_WORLD_PEOPLE:
        raise InputError(
            f"too few people ({n_people}) for a world model: it needs at least "
            f"{MIN_WORLD_PEOPLE}, and works better with a hundred"
        )
    rng, ids = np.random.default_rng(seed), -1 - people
    order, n_needed = _order_training_rows(table, ensemble, ids, rng, _WORLD_LIMITS)
    rows, features = _read_features(ensemble, table, order, n_needed, _WORLD_LIMITS[2], n_jobs)
    validation = _prepare_cross_validation(ensemble, features, ids[rows], ids[rows])
    experts, trials = validation.run_folds(
        make_world_folds(ids[rows], table.sessions[rows], rng), n_jobs
    )
    experts = [expert.freeze_cohort() for expert in experts]
    return replace(validation.ensemble, experts=experts), trials


def _prepare_cross_validation(
    ensemble: Ensemble, features: list[Captures], ids: np.ndarray, groups: np.ndarray
) -> CrossValidation:
    """Fit the quality measures on the samples as recorded, and measure every version."""
    n_experts = len(ensemble.experts)
    pairs = list(zip(ensemble.qualities, features[n_experts:], strict=True))
    qualities = [
        quality.fit_steps(captures.take(np.arange(len(ids))), ids) for quality, captures in pairs
    ]
    measures = [
        q.measure_features(captures) for q, (_, captures) in zip(qualities, pairs, strict=True)
    ]
    ensemble = replace(ensemble, qualities=qualities)
    if len(set(ensemble.names)) < len(ensemble.names):
        raise ValueError(f"experts and quality measures need distinct names; got {ensemble.names}")
    table = np.hstack([np.empty((len(features[0].items), 0)), *measures])
    return CrossValidation(ensemble, features[:n_experts], table, ids, groups)


def _order_training_rows(
    table: Table,
    ensemble: Ensemble,
    ids: np.ndarray,
    rng: np.random.Generator,
    limits: tuple[int, int, int],
) -> tuple[np.ndarray, int]:
    """List the training rows, cycling through people and sessions; count the required ones."""
    if not all(expert.is_updatable for expert in ensemble.experts):
        return np.arange(len(ids)), len(ids)
    missing_count = np.sum([table.find_missing(column) for column in ensemble.columns], axis=0)
    rows = pd.DataFrame({"id": ids, "session": table.sessions, "missing_count": missing_count})
    rows = rows[rows["id"].isin(rng.permutation(np.unique(ids))[: limits[0]])]
    rows["in_session"] = rows.groupby(["id", "session", "missing_count"]).cumcount()
    rows["rank"] = (
        rows.sort_values(["in_session", "missing_count"], kind="stable").groupby("id").cumcount()
    )
    order = rows.sort_values("rank", kind="stable").index.to_numpy()
    return order[: limits[1]], int((rows["rank"] < 2).sum())


def _read_features(
    ensemble: Ensemble,
    table: Table,
    order: np.ndarray,
    n_needed: int,
    max_bytes: int,
    n_jobs: int | None,
) -> tuple[np.ndarray, list[Captures]]:
    """Extract rows in order up to ``max_bytes``; return them, sorted, and each part's features."""
    results: list[list[list[Captures]]] = []
    size = count = 0
    for block in _stream_features(ensemble, table, order, n_jobs):
        results.append(block)
        count += len(block[0][0].items)
        size += sum(version.nbytes for part in block[: len(ensemble.experts)] for version in part)
        if count >= n_needed and size > max_bytes:
            break
    rows, versions = order[:count], np.arange(1 + len(ensemble.seeds))
    positions = (versions[:, None] * count + np.argsort(rows)).ravel()
    return np.sort(rows), [
        Captures.concatenate([block[part][v] for v in versions for block in results]).take(
            positions
        )
        for part in range(len(ensemble.parts))
    ]


def _stream_features(
    ensemble: Ensemble, table: Table, order: np.ndarray, n_jobs: int | None
) -> Iterator[list[list[Captures]]]:
    """Yield `_extract_features` of each batch, a few at a time so that the caller can stop."""
    jobs = [table.take(order[part]) for part in make_batch_slices(len(order), ROWS_PER_JOB)]
    for batch in progress(make_batch_slices(len(jobs), 4 * effective_n_jobs(n_jobs)), "Reading"):
        yield from list(parallel_map(partial(_extract_features, ensemble), jobs[batch], n_jobs))


@decoding_once()
def _extract_features(ensemble: Ensemble, table: Table) -> list[list[Captures]]:
    """Return each part's front output on the samples, then on each degraded copy of them."""
    originals = ensemble.select_captures(table)
    versions = [originals, *ensemble.degrade_captures(originals)]
    features = [
        [v[p.column].apply_steps(p.fixed_steps).subsample_frames() for v in versions]
        for p in ensemble.parts
    ]
    for expert, expert_features in zip(ensemble.experts, features, strict=False):
        expert_features[0] = ensemble.extract_enrolment_features(expert, originals)
    return features
