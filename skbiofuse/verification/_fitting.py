"""From a Verifier's parameters and data to its world model and gallery."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from ..base import MODALITIES, InputError, run_on_cluster
from ..neural import DlibFaceEmbedder, Embedder, YuNetDetector
from ._captures import flatten_steps
from ._clients import Gallery
from ._composition import ENTRY_LISTS, check_entries
from ._defaults import default_parts
from ._enrolment import add_background, add_clients, add_samples
from ._expert import Expert, QualityMeasure
from ._extraction import Ensemble
from ._folds import MIN_PEOPLE
from ._model import World
from ._shipped import (
    describe_steps,
    find_shipped_world,
    is_default_fusion,
    sort_like_shipped,
    use_shipped_steps,
)
from ._table import Table
from ._training import train_on_clients, train_on_world

_MAX_COPIES = 63


def build_ensemble(estimator: Any, table: Table) -> tuple[Ensemble, Table, int]:
    """Return the unfitted parts that an estimator's parameters name, their table, and a seed."""
    check_scalar(estimator.n_copies, "n_copies", Integral, min_val=0, max_val=_MAX_COPIES)
    random = check_random_state(estimator.random_state)
    seed, *seeds = random.randint(2**31, size=1 + _MAX_COPIES).tolist()
    parts = {key: getattr(estimator, key) for key in ENTRY_LISTS}
    entries = [entry for entry in parts["experts"] or [] if isinstance(entry, tuple | list)]
    table = table.expand_videos([entry[-1] for entry in entries])
    if estimator.experts is None:
        declared = {key: entries for key, entries in parts.items() if entries is not None}
        parts = default_parts(_find_modalities(table)) | declared
    experts, quality, degraders = check_entries(parts, table)
    built = [Expert.from_entry(*entry) for entry in experts]
    ensemble = Ensemble(
        built,
        [share_network(QualityMeasure.from_entry(*entry), built) for entry in quality],
        {column: flatten_steps(step) for _, step, column in degraders if estimator.n_copies},
        seeds[: estimator.n_copies] if degraders else [],
    )
    # Any other fusion may declare its columns by index, so they keep the user's order.
    is_default = hasattr(estimator, "fusion") and is_default_fusion(estimator.fusion)
    return sort_like_shipped(ensemble) if is_default else ensemble, table, seed


def _find_modalities(table: Table) -> list[str]:
    """List the modalities of the default experts. One that X seems to mean is never dropped."""
    modalities = [modality for modality in MODALITIES if modality in table.columns]
    absent = [
        name for name, kind in MODALITIES.items() if kind.is_default and name not in modalities
    ]
    remedy = "remove it, or choose the modalities with recipes.default([...])"
    for column in table.columns:
        if column in modalities and table.find_missing(column).all():
            raise InputError(
                f"the column {column!r} holds no capture, so it would never be checked; fill it, "
                + remedy
            )
        if column not in modalities and absent and table.has_captures(column):
            raise InputError(
                f"the column {column!r} holds captures that would never be checked; rename it to "
                f"{' or '.join(map(repr, absent))}, {remedy}"
            )
    if not modalities:
        raise InputError(
            f"X has captures in none of the columns {', '.join(MODALITIES)}; "
            f"its columns are {list(table.columns)}"
        )
    return modalities


def share_network(quality: QualityMeasure, experts: list[Expert]) -> QualityMeasure:
    """Return a quality measure that starts with an expert's network or its files, if it can."""
    for network in (step for expert in experts for step in expert.fixed_steps[:1]):
        first, others = quality.fixed_steps[:1], quality.fixed_steps[1:]
        if isinstance(network, Embedder) and describe_steps([network]) == describe_steps(first):
            return replace(quality, fixed_steps=[network, *others])
        if isinstance(network, DlibFaceEmbedder) and list(map(type, first)) == [YuNetDetector]:
            return replace(quality, fixed_steps=[first[0].share_weights(network), *others])
    return quality


def select_world(ensemble: Ensemble) -> tuple[Ensemble, World | None]:
    """Use each shipped model that fits a part. Return the world too, if one covers every part."""
    if (shipped := find_shipped_world(ensemble)) is None:
        return use_shipped_steps(ensemble), None
    return shipped.ensemble, World(shipped.trials, "shipped")


def require_same_experts(requested: Ensemble, fitted: Ensemble) -> None:
    """Refuse to use a world model that was fitted for other experts."""

    def describe_experts(ensemble: Ensemble) -> list[Any]:
        return [(e.column, describe_steps([*e.steps, e.scorer])) for e in ensemble.experts]

    if describe_experts(requested) != describe_experts(fitted):
        raise ValueError(
            "the experts or the columns have changed since fit_world; call fit_world again, or "
            "fit a clone to do without that world model"
        )


def fit_gallery(
    ensemble: Ensemble,
    world: World | None,
    table: Table,
    y: np.ndarray,
    background: Table | None,
    seed: int,
    n_jobs: int | None,
    cross_validate: bool = True,
) -> tuple[World, Gallery]:
    """Enrol the first clients. Without a world model, learn one from them by cross-validation."""
    if world is not None:
        gallery = add_clients(Gallery.from_ensemble(ensemble), table, y, n_jobs)
        return world, add_background(gallery, background, n_jobs)
    names, ids = np.unique(y, return_inverse=True)
    train = partial(
        train_on_clients, ensemble, table, ids, background, seed, n_jobs, cross_validate
    )
    ensemble, trials, trained_rows = run_on_cluster(train, n_jobs)
    gallery = Gallery.from_ensemble(ensemble).add_names(names)
    other_rows = np.setdiff1d(np.arange(len(ids)), trained_rows)
    is_trained = np.isin(ids[other_rows], ids[trained_rows])
    # In two calls, since a change to a cohort member's template recomputes every cohort.
    for rows in (other_rows[is_trained], other_rows[~is_trained]):
        gallery = add_samples(gallery, table.take(rows), ids[rows], n_jobs)
    # Fewer clients than that were tried on background people, who do not show their device.
    is_in_world = np.full(len(names), len(names) >= MIN_PEOPLE)
    return World(trials, "clients"), replace(gallery, is_in_world=is_in_world)


def fit_world(
    ensemble: Ensemble, table: Table, y: np.ndarray, seed: int, n_jobs: int | None
) -> tuple[World, Gallery]:
    """Learn a world model from people who are no clients, and return it with an empty gallery."""
    people = np.unique(y, return_inverse=True)[1]
    train = partial(train_on_world, ensemble, table, people, seed, n_jobs)
    ensemble, trials = run_on_cluster(train, n_jobs)
    return World(trials, "given"), Gallery.from_ensemble(ensemble)
