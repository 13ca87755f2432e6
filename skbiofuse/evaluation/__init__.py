"""Protocols, splitters, noise sweeps and confidence intervals."""

from ._intervals import compare_systems, confidence_intervals
from ._noise import noise_sweep, sweep_scores, sweep_table, with_noise
from ._people import ClaimsSplit, errors_per_group, errors_per_person
from ._protocol import SessionSplit, make_claims, strangers_protocol
from ._study import Study, System, decision_scores, study_scores

__all__ = [
    "ClaimsSplit",
    "SessionSplit",
    "Study",
    "System",
    "compare_systems",
    "confidence_intervals",
    "decision_scores",
    "errors_per_group",
    "errors_per_person",
    "make_claims",
    "noise_sweep",
    "strangers_protocol",
    "study_scores",
    "sweep_scores",
    "sweep_table",
    "with_noise",
]
