"""Scorers: enrol people from features and give opinions."""

from ._base import BaseScorer
from ._chamfer import Alignment, ChamferScorer
from ._cohort import CohortGMMScorer
from ._cohort_cosine import CohortCosineScorer
from ._compensator import DistinctivenessTransformer, SessionCompensator
from ._embedding import EmbeddingScorer
from ._mismatch import ModelMatchTransformer
from ._normalizer import ScoreNormalizer
from ._protocol import GalleryScorer
from ._supervector import SupervectorTransformer
from ._ubm import UBMGMMScorer

__all__ = [
    "Alignment",
    "BaseScorer",
    "ChamferScorer",
    "CohortCosineScorer",
    "CohortGMMScorer",
    "DistinctivenessTransformer",
    "EmbeddingScorer",
    "GalleryScorer",
    "ModelMatchTransformer",
    "ScoreNormalizer",
    "SessionCompensator",
    "SupervectorTransformer",
    "UBMGMMScorer",
]
