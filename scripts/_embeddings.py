"""Train a recipe's experts on world/, and embed the training corpora with them.

Results are cached in build/cache. Delete it after a change to a front end or a simulated device.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import get_tags

from skbiofuse import FrameSets, PhotoDegrader, recipes
from skbiofuse.base import make_batch_slices
from skbiofuse.io import decoding_once, load_audio

from ._corpora import DATA, ROOT, TRAINING_CORPORA, load_corpus
from ._devices import add_probe_noise, add_sunglasses, make_babble, make_camera, make_microphone
from ._speech_degrader import RecordedSpeechDegrader

MEMORY = joblib.Memory(ROOT / "build" / "cache", verbose=0)
FOLD_COUNT = 4
_DEVICE_COUNTS = {"default": 48, "pretrained": 24}  # simulated devices for each column
_PEOPLE_PER_DEVICE = 28
_BABBLE_COUNT, _BABBLE_LENGTH = 60, 64_000  # recordings for each real device, and their samples


@dataclass(frozen=True)
class Domain:
    """The samples of one corpus on one real or simulated device.

    ``vectors`` and ``measures`` have a first axis of versions: as recorded, then degraded.
    """

    name: str
    group: str  # the corpus that validation leaves out
    people: np.ndarray
    sessions: np.ndarray
    vectors: np.ndarray  # (n_versions, n_samples, n_features); NaN for an unusable capture
    measures: np.ndarray  # (n_versions, n_samples, n_measures)
    has_babble: bool  # whether the last version is babble, in which none of the people speaks


def get_world_folds() -> np.ndarray:
    """Return the fold of each row of world/; people with two sessions are divided evenly."""
    world = load_corpus("world")
    people = world.groupby("person")["session"].nunique().sort_values(kind="stable").index
    return people.get_indexer(world["person"]) % FOLD_COUNT


@MEMORY.cache
def train_expert(recipe: str, column: str) -> list[list[Any]]:
    """Return the steps before the scorer: fitted on all of world/, then without each fold."""
    verifier, world = getattr(recipes, recipe)([column]), load_corpus("world")
    ((_, expert, _),), ((_, degrader, _),) = verifier.experts, verifier.degraders
    if (recipe, column) == ("default", "audio"):
        degrader = RecordedSpeechDegrader(DATA)
    steps = [step for _, step in expert.steps[:-1]]
    front = [step for step in steps if not get_tags(step).requires_fit]
    seeds = np.random.RandomState(0).randint(2**31, size=64)[1 : 1 + verifier.n_copies].tolist()
    parts = []
    for seed in [None, *seeds]:
        for batch in make_batch_slices(len(world), 64):
            captures = world[column].iloc[batch].tolist()
            if seed is not None:
                keys = [key for key in degrader.get_params() if key.endswith("random_state")]
                captures = degrader.set_params(**dict.fromkeys(keys, seed)).transform(captures)
            parts.append(_transform_steps(front, captures))
    features = FrameSets.concatenate(parts)
    people = np.tile(-1 - pd.factorize(world["person"], sort=True)[0], 1 + len(seeds))
    folds, usable = np.tile(get_world_folds(), 1 + len(seeds)), features.lengths > 0
    (embedder,) = steps[len(front) :]
    masks = [usable & (folds != fold) for fold in range(-1, FOLD_COUNT)]
    return [[*front, clone(embedder).fit(features[mask], people[mask])] for mask in masks]


@MEMORY.cache
def train_quality(recipe: str, column: str) -> list[list[Any]]:
    """Return the steps of each quality measure of a column, fitted on world/."""
    verifier, captures = getattr(recipes, recipe)([column]), load_corpus("world")[column].tolist()
    measures = []
    for _, measure, _ in verifier.quality:
        *front, last = [step for _, step in getattr(measure, "steps", [(None, measure)])]
        if get_tags(last).requires_fit:
            last.fit(_transform_steps(front, captures))
        measures.append([*front, last])
    return measures


def embed_captures(
    recipe: str, column: str, captures: list[Any], fold: int = -1
) -> tuple[np.ndarray, np.ndarray]:
    """Return each capture's vector and quality measures; ``fold`` selects the expert."""
    experts, qualities = _load_steps(recipe, column)
    results = []
    for batch in make_batch_slices(len(captures), 16):
        outputs: dict[str, Any] = {}  # of each first step, which the quality measures may share
        with decoding_once():
            for first, *steps in [experts[1 + fold], *qualities]:
                if repr(first) not in outputs:
                    outputs[repr(first)] = first.transform(captures[batch])
                results.append(_transform_steps(steps, outputs[repr(first)]))
    vectors, *measures = (results[i :: 1 + len(qualities)] for i in range(1 + len(qualities)))
    vectors = FrameSets.concatenate(vectors)
    return vectors.means().astype(np.float32), np.hstack([np.vstack(m) for m in measures])


def embed_domains(recipe: str, column: str) -> Iterator[Domain]:
    """Yield every training corpus as recorded, and then some of them on simulated devices."""
    corpora = [name for name in TRAINING_CORPORA[column] if name != "world"]
    sources = [*(("world", fold) for fold in range(FOLD_COUNT)), *((name, -1) for name in corpora)]
    for corpus, fold in sources:
        yield _embed_domain(recipe, column, corpus, fold, None)
    # The two other corpora are the closest to world/ in quality, so that an effect is not doubled.
    clean = ["people", "studio" if column == "audio" else "devices/caltech-1999"]
    sources = [*sources[:FOLD_COUNT], ("people", -1), *sources[:FOLD_COUNT]]
    sources += [(name, -1) for name in clean]
    for seed in range(_DEVICE_COUNTS[recipe]):
        domain = _embed_domain(recipe, column, *sources[seed % len(sources)], seed)
        # A device that leaves most captures unusable has too few people to simulate a gallery.
        if np.isfinite(domain.vectors[0]).any(axis=1).mean() > 0.5:
            yield domain
    for fold in range(FOLD_COUNT if column == "face" else 0):
        yield _embed_domain(recipe, column, "world", fold, "sunglasses")


def embed_world_hosts(recipe: str, column: str) -> Domain:
    """Return some of world/, embedded by the shipped expert, to serve only as a cohort."""
    table = load_corpus("world").query("session == 1").head(3 * _PEOPLE_PER_DEVICE)
    vectors, measures = embed_captures(recipe, column, table[column].tolist())
    people, sessions = pd.factorize(table["person"])[0], table["session"].to_numpy()
    return Domain("world", "world", people, sessions, vectors[None], measures[None], False)


@MEMORY.cache
def _embed_domain(
    recipe: str, column: str, corpus: str, fold: int, device: int | str | None
) -> Domain:
    table = load_corpus(corpus)
    table = table[get_world_folds() == fold] if corpus == "world" else table
    if device is not None:
        session_counts = table.groupby("person")["session"].nunique().sample(frac=1, random_state=0)
        people = session_counts.sort_values(ascending=False, kind="stable").index
        table = table[table["person"].isin(people[:_PEOPLE_PER_DEVICE])]
    people, captures = pd.factorize(table["person"])[0], table[column].tolist()
    if device == "sunglasses":
        captures = list(map(add_sunglasses, captures, 100 * fold + people, strict=True))
    elif device is not None:
        captures = list(
            map((make_camera if column == "face" else make_microphone)(device), captures)
        )
    versions = [captures]
    for version in range(2 if device is None else recipe == "default"):
        seed = int(joblib.hash([corpus, fold, device, version])[:7], 16)
        versions.append(_degrade_probes(column, captures, seed))
    if has_babble := column == "audio" and device is None:
        rng = np.random.default_rng(seed)
        babble = [make_babble(_BABBLE_LENGTH, rng) for _ in range(_BABBLE_COUNT)]
        versions.append(babble + [None] * (len(captures) - _BABBLE_COUNT))
    results = [embed_captures(recipe, column, version, fold) for version in versions]
    vectors, measures = map(np.stack, zip(*results, strict=True))
    name = corpus + f", fold {fold}" * (fold >= 0) + f", device {device}" * (device is not None)
    group, sessions = TRAINING_CORPORA[column][corpus], table["session"].to_numpy()
    return Domain(name, group, people, sessions, vectors, measures, has_babble)


def _degrade_probes(column: str, captures: list[Any], seed: int) -> list[Any]:
    if column == "audio":
        return [add_probe_noise(load_audio(c), seed + i) for i, c in enumerate(captures)]
    copies = PhotoDegrader(random_state=seed).transform(captures)
    return [frames[0] if len(frames) else None for frames in copies]


@cache
def _load_steps(recipe: str, column: str) -> tuple[list[list[Any]], list[list[Any]]]:
    return train_expert(recipe, column), train_quality(recipe, column)


def _transform_steps(steps: list[Any], captures: Any) -> Any:
    for step in steps:
        captures = step.transform(captures)
    return captures
