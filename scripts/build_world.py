"""Rebuild the shipped world models: ``python -m scripts.build_world``.

It reads the directory that SKBIOFUSE_DATA names, and takes about 45 minutes on one core. Every
trained step, coefficient and threshold in skbiofuse/verification/worlds comes from this script.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from skbiofuse import recipes, save
from skbiofuse.verification._cross_validation import Trials
from skbiofuse.verification._expert import Expert, QualityMeasure
from skbiofuse.verification._extraction import Ensemble
from skbiofuse.verification._model import list_claim_columns, make_classifier

from ._calibration import (
    fit_device_coefficients,
    fit_fusion,
    load_claims,
    pair_claims,
    resample_indices,
)
from ._corpora import ROOT
from ._embeddings import embed_domains, train_expert, train_quality

RECIPES = ("default", "pretrained")
_TRIAL_COUNT = 8000


def build_ensemble(recipe: str, columns: list[str]) -> Ensemble:
    """Return a recipe's parts, trained on world/, with scorers that hold no template."""
    experts, qualities = [], []
    for column in columns:
        verifier = getattr(recipes, recipe)([column])
        expert = Expert.from_entry(*verifier.experts[0])
        vector = np.ones((1, next(embed_domains(recipe, column)).vectors.shape[2]), np.float32)
        scorer = expert.scorer.fit(vector, [0]).select_classes(np.array([False]))
        # A fitted network records where its files are, so the fixed steps ship unfitted.
        fixed_steps = [clone(step) for step in expert.fixed_steps]
        steps = _round_to_half(deepcopy(train_expert(recipe, column)[0][len(fixed_steps) :]))
        experts.append(replace(expert, fixed_steps=fixed_steps, trained_steps=steps, scorer=scorer))
        for entry, steps in zip(verifier.quality, train_quality(recipe, column), strict=True):
            quality = QualityMeasure.from_entry(*entry)
            quality = replace(quality, trained_steps=steps[len(quality.fixed_steps) :])
            qualities.append(quality.name_columns(steps[-1].get_feature_names_out()))
    return Ensemble(experts, qualities, {}, [])


def draw_world_trials(recipe: str, ensemble: Ensemble) -> Trials:
    """Return claim rows from the out-of-fold simulations of world/, paired at random."""
    claims = [load_claims(recipe, expert.column) for expert in ensemble.experts]
    tables = [c.labels.query("kind == 'world' and not is_newcomer") for c in claims]
    first = tables[0].iloc[resample_indices(tables[0]["weight"], _TRIAL_COUNT)]
    indices = [first.index.to_numpy(), pair_claims(first, tables[1], np.random.default_rng(0))]
    measures = make_classifier(ensemble, None, True)[0].measures
    rows = np.empty((_TRIAL_COUNT, len(list_claim_columns(ensemble, True))), np.float32)
    conditions = np.zeros(_TRIAL_COUNT, np.uint8)
    for index, (own, selected) in enumerate(zip(claims, indices, strict=True)):
        rows[:, [index, *measures[index]]] = own.rows[selected].astype(np.float16)
        conditions |= own.labels["is_degraded"].to_numpy(np.uint8)[selected] << index
    genuine = claims[0].labels["is_genuine"].to_numpy()[indices[0]]
    pairs, folds = np.arange(_TRIAL_COUNT, dtype=np.uint16), np.arange(_TRIAL_COUNT) % 4
    return Trials(rows, genuine, pairs, conditions, folds.astype(np.uint8))


def build_world(recipe: str) -> dict[str, Any]:
    """Return the content of a recipe's file."""
    subsets = [build_ensemble(recipe, c) for c in (["face", "audio"], ["face"], ["audio"])]
    ensemble = subsets[0]
    return {
        "experts": [vars(expert) for expert in ensemble.experts],
        "qualities": [vars(quality) for quality in ensemble.qualities],
        "columns": list_claim_columns(ensemble, has_side_information=True),
        "trials": vars(draw_world_trials(recipe, ensemble)),
        "classifiers": [fit_fusion(recipe, subset) for subset in subsets],
    }


def write_file(name: str, content: Any) -> None:
    """Save one file of skbiofuse/verification/worlds, readable by everyone."""
    path = ROOT / "skbiofuse" / "verification" / "worlds" / f"{name}.skbf"
    save(content, path)
    path.chmod(0o644)
    path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
    print(f"{path.name}: {path.stat().st_size / 1e6:.2f} MB")


def _round_to_half(value: Any) -> Any:
    """Round the large float32 arrays within ``value`` in place, to be saved as float16."""
    if isinstance(value, np.ndarray) and value.dtype == np.float32 and value.size > 20_000:
        value[...] = value.astype(np.float16)
    for item in (
        value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    ):
        _round_to_half(item)
    return value


if __name__ == "__main__":
    for recipe in RECIPES:
        write_file(recipe, build_world(recipe))
    write_file("devices", fit_device_coefficients(RECIPES))
