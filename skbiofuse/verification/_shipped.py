"""The world models that ship with the package, and how they are matched to a Verifier's parts.

A shipped model serves an expert or a quality measure whose steps have the same classes and
parameters as its own, whatever the entry and its column are called. scripts/build_world.py
writes the files.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import as_file, files
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..persistence import load
from ._captures import flatten_steps
from ._classifier import make_default_fusion
from ._cross_validation import Trials
from ._expert import Expert, QualityMeasure
from ._extraction import Ensemble
from ._side_information import SideInformation

_RECIPES = ("default", "pretrained")
# Parameters that do not change what a step computes.
_IGNORED_PARAMETERS = ("n_jobs", "weights", "model_dir", "providers")


@dataclass(frozen=True)
class ShippedWorld:
    """The part of a shipped world model that covers an ensemble."""

    ensemble: Ensemble  # with the shipped trained steps, and scorers without templates
    trials: Trials
    classifier: Pipeline | None  # None unless the ensemble has all its measures, in their order

    def get_classifier(self, fusion: Any, names: list[str]) -> Pipeline | None:
        """Return the fitted form of ``fusion`` for the columns ``names``, if it is shipped."""
        if self.classifier is None or not is_default_fusion(fusion):
            return None
        fusion = make_default_fusion() if fusion is None else fusion
        calibrator = copy(self.classifier[0])
        calibrator.feature_names_in_ = np.array(names, dtype=object)
        return Pipeline([*zip(fusion.named_steps, [calibrator, self.classifier[1]], strict=True)])


def is_default_fusion(fusion: Any) -> bool:
    """Return whether the parameter ``fusion`` is None, or equal to what None stands for."""
    default = describe_steps(flatten_steps(make_default_fusion()))
    return fusion is None or describe_steps(flatten_steps(fusion)) == default


def sort_like_shipped(ensemble: Ensemble) -> Ensemble:
    """Return the ensemble in the order of the shipped calibrators' columns, if one covers it."""
    for experts, qualities in map(_load_parts, _RECIPES):
        keys: Any = {id(e): _find_part(experts, e) for e in ensemble.experts}
        keys |= {id(q): _find_part(qualities, q) for q in ensemble.qualities}
        if None not in keys.values():
            return replace(
                ensemble,
                experts=sorted(ensemble.experts, key=lambda part: keys[id(part)]),
                qualities=sorted(ensemble.qualities, key=lambda part: keys[id(part)]),
            )
    return ensemble


def find_shipped_world(ensemble: Ensemble) -> ShippedWorld | None:
    """Return the shipped world model that covers every part of the ensemble, if there is one."""
    for recipe in _RECIPES:
        experts, qualities = _load_parts(recipe)
        expert_indices: Any = [_find_part(experts, expert) for expert in ensemble.experts]
        quality_indices: Any = [_find_part(qualities, quality) for quality in ensemble.qualities]
        if None not in [*expert_indices, *quality_indices] and all(
            describe_steps([expert.scorer]) == describe_steps([experts[index].scorer])
            for expert, index in zip(ensemble.experts, expert_indices, strict=True)
        ):
            return _select_parts(recipe, ensemble, expert_indices, quality_indices)
    return None


def use_shipped_steps(ensemble: Ensemble) -> Ensemble:
    """Use the shipped trained steps of each expert that has them, as they beat local ones."""
    shipped = [expert for recipe in _RECIPES for expert in _load_parts(recipe)[0]]
    experts = list(ensemble.experts)
    for position, expert in enumerate(experts):
        if (index := _find_part(shipped, expert)) is not None:
            steps = [*expert.fixed_steps, *shipped[index].trained_steps]
            experts[position] = replace(expert, fixed_steps=steps, trained_steps=[])
    return replace(ensemble, experts=experts)


def list_shipped_qualities(expert: Expert) -> list[QualityMeasure]:
    """Return the fitted quality measures that the shipped calibrator of an expert takes."""
    for experts, qualities in map(_load_parts, _RECIPES):
        if (index := _find_part(experts, expert)) is not None:
            own = [quality for quality in qualities if quality.column == experts[index].column]
            return [_attach_quality(quality, expert) for quality in own]
    return []


def _attach_quality(quality: QualityMeasure, expert: Expert) -> QualityMeasure:
    """Return a copy that reads the expert's column, and finds its weights where the expert does."""
    first, *others = quality.fixed_steps
    if "weights" in first.get_params():
        values = expert.fixed_steps[0].get_params()
        weights = values.get("weights", values.get("model_dir"))
        first = clone(first).set_params(weights=weights, providers=values["providers"])
    return replace(quality, column=expert.column, fixed_steps=[first, *others])


def describe_steps(steps: list[Any]) -> list[Any]:
    """Describe what steps compute: their classes and parameters."""
    parameters = (step.get_params(deep=False).items() for step in steps)
    return [
        (type(step), {key: repr(value) for key, value in items if key not in _IGNORED_PARAMETERS})
        for step, items in zip(steps, parameters, strict=True)
    ]


def load_device_coefficients() -> np.ndarray:
    """Return the coefficients of `compute_device_features`."""
    return _load_file("devices")


@cache
def _load_file(name: str) -> Any:
    with as_file(files(__package__) / "worlds" / f"{name}.skbf") as path:
        return load(path)


@cache
def _load_parts(recipe: str) -> tuple[list[Expert], list[QualityMeasure]]:
    world = _load_file(recipe)
    experts = [Expert(**fields) for fields in world["experts"]]
    return experts, [QualityMeasure(**fields) for fields in world["qualities"]]


def _find_part(shipped: list[Any], part: Expert | QualityMeasure) -> int | None:
    description = describe_steps(part.steps)
    return next((i for i, p in enumerate(shipped) if describe_steps(p.steps) == description), None)


def _select_parts(
    recipe: str, ensemble: Ensemble, expert_indices: list[int], quality_indices: list[int]
) -> ShippedWorld:
    """Fit every part from the shipped one at its index, and select their columns of the trials."""
    world, (all_experts, all_qualities) = _load_file(recipe), _load_parts(recipe)
    experts = [all_experts[index] for index in expert_indices]
    qualities = [all_qualities[index] for index in quality_indices]
    fitted = replace(
        ensemble,
        experts=[
            replace(expert, trained_steps=source.trained_steps, scorer=source.scorer)
            for expert, source in zip(ensemble.experts, experts, strict=True)
        ],
        qualities=[
            replace(quality, trained_steps=source.trained_steps).name_columns(
                [name.removeprefix(f"{source.name}_") for name in source.names]
            )
            for quality, source in zip(ensemble.qualities, qualities, strict=True)
        ],
    )
    measures = [name for quality in qualities for name in quality.names]
    names = [*(e.name for e in experts), *measures, *(f"{name}_enrolled" for name in measures)]
    names += [f"{e.name}_{field}" for e in experts for field in SideInformation._fields]
    trials = Trials(**world["trials"])
    rows = trials.rows[:, [world["columns"].index(name) for name in names]].astype(np.float64)
    classifier = next(
        (c for c in world["classifiers"] if c.feature_names_in_.tolist() == names), None
    )
    return ShippedWorld(fitted, replace(trials, rows=rows), classifier)
