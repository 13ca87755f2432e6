"""The stored form of a fitted model: public estimators, arrays and plain values.

The keys are the field names of the classes here. A change to them is a new format.
"""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from ._captures import flatten_steps
from ._clients import Gallery
from ._cross_validation import Trials
from ._expert import Expert, QualityMeasure
from ._extraction import Ensemble
from ._fitting import share_network
from ._model import Model, World
from ._shipped import describe_steps, find_shipped_world, list_shipped_qualities, sort_like_shipped


def encode_gallery(gallery: Gallery) -> dict[str, Any]:
    """Return the stored form of a gallery."""
    ensemble = gallery.ensemble
    return _get_fields(gallery) | {
        "ensemble": {
            "experts": list(map(_get_fields, ensemble.experts)),
            "qualities": list(map(_get_fields, ensemble.qualities)),
            "degraders": ensemble.degraders,
            "seeds": ensemble.seeds,
        }
    }


def decode_gallery(stored: dict[str, Any]) -> Gallery:
    """Invert `encode_gallery`."""
    parts = stored["ensemble"] | {
        "experts": [Expert(**values) for values in stored["ensemble"]["experts"]],
        "qualities": [QualityMeasure(**values) for values in stored["ensemble"]["qualities"]],
    }
    return replace(Gallery(**stored), ensemble=Ensemble(**parts))


def encode_model(model: Model) -> dict[str, Any]:
    """Return the stored form of a model.

    The shipped trials and calibration are left out, so that a later release's replace them.
    """
    is_calibration_shipped = model.has_side_information and not model.is_tuned
    settings = ("target_far", "allow_missing", "max_expert_far")
    return {
        "gallery": encode_gallery(model.gallery),
        "source": model.world.source,
        "trials": None if model.has_side_information else _get_fields(model.world.trials),
        "classifier": None if is_calibration_shipped else model.classifier,
        "settings": {name: getattr(model.fuser, name, None) for name in settings},
        "is_tuned": model.is_tuned,
        "manual_threshold": model.threshold if model.is_threshold_manual else None,
    }


def decode_model(stored: dict[str, Any]) -> Model:
    """Invert `encode_model`. Without a stored classifier, the default fusion is used."""
    gallery, has_shipped_trials = decode_gallery(stored["gallery"]), stored["trials"] is None
    if has_shipped_trials:
        gallery = _update_qualities(gallery)
        shipped: Any = find_shipped_world(gallery.ensemble)
    world = World(
        shipped.trials if has_shipped_trials else Trials(**stored["trials"]), stored["source"]
    )
    if stored["classifier"] is None:
        model = Model.from_parameters(world, gallery, None, **stored["settings"])
    else:
        model = Model(world, gallery, stored["classifier"], has_shipped_trials, stored["is_tuned"])
    threshold = stored["manual_threshold"]
    return model if threshold is None else model.set_threshold(threshold)


def update_quality_entries(experts: Any, entries: Any) -> Any:
    """Return today's ``quality`` parameter for a ready recipe of an earlier format.

    It is a ready recipe if every expert is shipped, and so is the last step of every measure.
    """
    parts = [
        Expert(name, column, flatten_steps(e)[:-1], [], None) for name, e, column in experts or []
    ]
    shipped = [list_shipped_qualities(expert) for expert in parts]
    current = {_identify_measure(quality): quality for own in shipped for quality in own}
    names = {_identify_measure(QualityMeasure.from_entry(*e)): e[0] for e in entries or []}
    if not names or not all(shipped) or not names.keys() <= current.keys():
        return entries
    return [
        (
            names.get(key, q.name),
            clone(make_pipeline(*q.steps) if q.steps[1:] else q.steps[0]),
            q.column,
        )
        for key, q in current.items()
    ]


def _update_qualities(gallery: Gallery) -> Gallery:
    """Return a gallery with the quality measures that today's shipped calibration takes.

    A measure that is new, or ends in another step, is unknown for the clients already enrolled.
    """
    ensemble = gallery.ensemble
    experts = sort_like_shipped(replace(ensemble, qualities=[])).experts
    stored_indices = iter(range(len(ensemble.measured_columns)))
    stored = {
        _identify_measure(q): (q, [next(stored_indices) for _ in q.names])
        for q in ensemble.qualities
    }
    qualities, indices = [], []
    for expert in experts:
        for quality in list_shipped_qualities(expert):
            earlier, columns = stored.get(
                _identify_measure(quality), (quality, [-1] * len(quality.names))
            )
            is_current = describe_steps(earlier.steps) == describe_steps(quality.steps)
            qualities.append(share_network(earlier if is_current else quality, [expert]))
            indices += columns
    totals = np.pad(gallery.quality_totals, [(0, 0), (0, 0), (0, 1)])[..., indices]
    return replace(
        gallery,
        ensemble=replace(ensemble, experts=experts, qualities=qualities),
        quality_totals=totals,
    )


def _identify_measure(quality: QualityMeasure) -> tuple[Any, type]:
    return quality.column, type(quality.steps[-1])


def _get_fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}
