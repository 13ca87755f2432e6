"""Format 1, which kept margins for each client in place of side information."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from ._parts import convert_ensemble, record_offsets, set_format1_thresholds, wrap_fuser

_OBSOLETE_ATTRIBUTES = ("drift", "_share", "roster_", "rehearsal_")
_ENROLLED_AFTER_FIT = 2  # in a client's history


def convert_verifier(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the current attributes of a Verifier."""
    converted = {k: v for k, v in attributes.items() if k not in _OBSOLETE_ATTRIBUTES}
    max_expert_far = 0.2 if attributes["fusion"] is None else None
    converted |= {"memory": None, "max_expert_far": max_expert_far, "countermeasures": None}
    if (roster := attributes.get("roster_")) is None:
        return converted
    decision, (rows, genuine) = roster.decision, attributes["rehearsal_"]
    zeros = np.zeros(len(rows), dtype=int)
    trials = {"rows": rows, "genuine": genuine, "pair": np.arange(len(rows))}
    trials |= {"condition": zeros, "fold": zeros}
    allow_missing = (
        len(decision.bars) > 2 if decision.n_experts > 1 else attributes["allow_missing"]
    )
    settings = {"target_far": attributes["target_far"], "allow_missing": bool(allow_missing)}
    fusion = SimpleNamespace(fuser=decision.fusion, **vars(decision))
    fuser = wrap_fuser(fusion, decision.n_experts, **settings)
    thresholds = decision.bars, decision.size_margins, len(roster.ids)
    set_format1_thresholds(fuser, SimpleNamespace(**trials), *thresholds)
    measure_count = len(decision.names) - decision.n_experts
    gallery = {
        "ensemble": convert_ensemble(roster.panel),
        "names": roster.names,
        "ids": roster.ids,
        "is_in_world": roster.history < _ENROLLED_AFTER_FIT,
        "quality_totals": np.zeros((len(roster.ids), 2, measure_count), np.float32),
        "background_ids": np.zeros(0, dtype=int),
    }
    record_offsets(gallery["ensemble"], dict(zip(roster.ids.tolist(), roster.offsets, strict=True)))
    model: dict[str, Any] = {
        "gallery": gallery,
        "source": "clients",
        "trials": trials,
        "settings": settings,
    }
    model |= {"classifier": make_pipeline(fuser), "is_tuned": False}
    return converted | {"model_": model | {"manual_threshold": roster.chosen_threshold}}
