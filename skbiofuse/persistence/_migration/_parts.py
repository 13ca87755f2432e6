"""Conversions that formats 1 and 2 share."""

from typing import Any

import numpy as np
import pandas as pd

from ...fusion import ThresholdFuser


def convert_ensemble(ensemble: Any) -> dict[str, Any]:
    """Return the current stored form of the experts, quality measures and degraders."""
    experts = [
        {
            "name": expert.name,
            "column": expert.column,
            "fixed_steps": expert.front,
            "trained_steps": expert.middle,
            "scorer": expert.scorer,
            "records": {
                person: {"features": r.features, "is_framed": r.framed, "own_score": r.own_score}
                for person, r in getattr(expert, "records", {}).items()
            },
        }
        for expert in ensemble.experts
    ]
    qualities = [
        {
            "name": quality.name,
            "column": quality.column,
            "fixed_steps": quality.front,
            "trained_steps": quality.rest,
            "names": quality.names,
        }
        for quality in ensemble.qualities
    ]
    parts = {"experts": experts, "qualities": qualities}
    return parts | {"degraders": ensemble.degraders, "seeds": ensemble.seeds}


def record_offsets(ensemble: dict[str, Any], offsets: dict[int, np.ndarray]) -> None:
    """Record each expert's offset that format 1 measured for a client's device, by client id."""
    for person, values in offsets.items():
        for expert, offset in zip(ensemble["experts"], values.tolist(), strict=True):
            if offset:
                empty = {"features": [], "is_framed": False, "own_score": np.nan}
                expert["records"][person] = expert["records"].get(person, empty) | {
                    "offset": offset
                }


def wrap_fuser(fusion: Any, expert_count: int, **settings: Any) -> ThresholdFuser:
    """Return a ThresholdFuser around a fitted fuser, as yet without thresholds.

    ``fusion`` has the ``fuser``, the ``names`` of its columns, the ``fill`` values for NaN, and
    whether its scores are ``standardised``.
    """
    columns = np.arange(len(fusion.names))
    method = "standard_score" if fusion.standardised else None
    quality = columns[expert_count:].tolist() or None
    fuser = ThresholdFuser(fusion.fuser, quality, response_method=method, **settings)
    fuser.__dict__.update(
        estimator_=fusion.fuser,
        fill_values_=fusion.fill,
        classes_=np.arange(2),
        n_features_in_=len(columns),
        feature_names_in_=np.array(fusion.names, dtype=object),
        opinion_columns_=columns[:expert_count],
        quality_columns_=columns[expert_count:],
    )
    return fuser


def set_format1_thresholds(
    fuser: ThresholdFuser, trials: Any, thresholds: np.ndarray, size_margins: Any, client_count: int
) -> None:
    """Fit the fuser's threshold curves to the trials, and move them through ``thresholds``.

    ``size_margins`` lists what format 1 added to the thresholds from each number of clients up.
    """
    rows = pd.DataFrame(trials.rows, columns=fuser.feature_names_in_)
    fuser.fit_thresholds(fuser.score_subsets(rows), trials.genuine)
    margins = [margin for size, margin in size_margins if size <= client_count]
    stored = thresholds[:-1] + (margins[-1] if margins else size_margins[0][1])
    shifts = stored - fuser.thresholds_
    is_equal_errors = fuser.target_far == "eer"
    fuser.threshold_curves_ += (np.maximum(shifts, 0) if is_equal_errors else shifts)[:, None]
    fuser.equal_error_thresholds_ = stored if is_equal_errors else fuser.equal_error_thresholds_
    fuser.set_target_far(fuser.target_far)
