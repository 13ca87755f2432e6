"""The whole system: a world model, a gallery of clients, and the fusion that decides."""

from ..persistence import FORMAT_VERSION, check_savable, load, lock, save
from ._claim_pipeline import split_claim_pipeline
from ._classifier import make_default_fusion
from ._defaults import default_parts
from ._opinion_transformer import OpinionTransformer
from ._pairs import score_numbered_trials
from ._search import explain_identification
from ._verifier import Verifier
from ._versions import compare_versions

__all__ = [
    "FORMAT_VERSION",
    "OpinionTransformer",
    "Verifier",
    "check_savable",
    "compare_versions",
    "default_parts",
    "explain_identification",
    "load",
    "lock",
    "make_default_fusion",
    "save",
    "score_numbered_trials",
    "split_claim_pipeline",
]
