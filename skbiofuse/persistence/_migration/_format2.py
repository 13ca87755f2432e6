"""Format 2, which had a hand-set calibrator, and a QualityWeightedFuser as the default fusion."""

from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from ...fusion import QualityWeightedFuser
from ._parts import convert_ensemble, record_offsets, set_format1_thresholds, wrap_fuser

# The fusers of the ready recipes, with the max_expert_far that replaces each.
_RECIPE_FUSERS = (
    (None, 0.2),
    (QualityWeightedFuser(), 0.2),
    (QualityWeightedFuser(floor=None), None),
    (QualityWeightedFuser(floor=0.35, clarity=0.8, scatter_penalty=2.0), 0.05),
)


def convert_verifier(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the current attributes of a Verifier."""
    converted = attributes | {"max_expert_far": None, "countermeasures": None}
    for fuser, max_expert_far in _RECIPE_FUSERS:
        if repr(attributes["fusion"]) == repr(fuser):
            converted |= {"fusion": None, "max_expert_far": max_expert_far}
    if (state := converted.pop("state_", None)) is None:
        return converted
    rule, world = state.rule, state.world
    settings = {"target_far": rule.target_far, "allow_missing": rule.allow_missing}
    model = {
        "gallery": convert_gallery(state.gallery),
        "source": world.source,
        "trials": vars(world.trials),
        "classifier": None,
        "settings": settings | {"max_expert_far": converted["max_expert_far"]},
        "is_tuned": False,
        "manual_threshold": None,
    }
    corrections = getattr(state, "corrections", {})  # of format 1, saved again
    record_offsets(model["gallery"]["ensemble"], {i: c[1] for i, c in corrections.items()})
    if converted["fusion"] is None and isinstance(rule.fusion.fuser, QualityWeightedFuser):
        model["trials"] = None if world.source == "shipped" else model["trials"]
        if state.chosen_threshold is not None:
            model["settings"]["target_far"] = _estimate_rate(rule, state.chosen_threshold)
        return converted | {"model_": model}
    fuser = wrap_fuser(rule.fusion, rule.n_experts, **settings)
    if hasattr(rule, "size_margins"):  # format 1, saved again; its trials are not yet scored
        set_format1_thresholds(
            fuser, rule.trials, rule.thresholds, rule.size_margins, len(state.gallery.ids)
        )
    else:
        trials = rule.trials
        fuser.fit_thresholds(
            trials.rows, trials.genuine, trials.pair, trials.condition, rule.empirical
        )
    model |= {"classifier": make_pipeline(fuser), "manual_threshold": state.chosen_threshold}
    return converted | {"model_": model | {"is_tuned": rule.empirical}}


def convert_gallery(gallery: Any) -> dict[str, Any]:
    """Return the current stored form of a gallery."""
    ensemble = gallery.ensemble
    measure_count = sum(len(quality.names) for quality in ensemble.qualities)
    totals = np.zeros((len(gallery.ids), 2, measure_count), np.float32)
    if (enrolled := ensemble.enrolled_quality) is not None:
        is_known = np.isin(gallery.ids, enrolled.ids)
        totals[is_known] = enrolled.totals[enrolled.ids.searchsorted(gallery.ids[is_known])]
    return {
        "ensemble": convert_ensemble(ensemble),
        "names": gallery.names,
        "ids": gallery.ids,
        "is_in_world": gallery.in_world,
        "quality_totals": totals,
        "background_ids": gallery.background,
    }


def _estimate_rate(rule: Any, threshold: float) -> float:
    """Return the false acceptance rate of a threshold on the former scale, from its tail."""
    impostors = rule.trials.rows[~rule.trials.genuine, 0]
    rate = rule.target_far
    rate = max(np.mean(impostors > rule.thresholds[0]), 1e-3) if rate == "eer" else rate
    log_ratio = (rule.thresholds[0] - threshold) / (rule.tail_scale or impostors.std())
    return float(np.exp(np.clip(np.log(rate) + log_ratio, np.log(1e-15), np.log(0.5))))
