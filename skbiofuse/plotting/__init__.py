"""Displays in scikit-learn's style."""

from ._curves import ExpectedPerformanceDisplay, NoiseSweepDisplay
from ._identification import CMCDisplay, DetectionIdentificationDisplay
from ._opinions import OpinionDisplay
from ._profile import ProfileDisplay
from ._scores import BayesErrorDisplay, DETDisplay, ScoreDistributionDisplay

__all__ = [
    "BayesErrorDisplay",
    "CMCDisplay",
    "DETDisplay",
    "DetectionIdentificationDisplay",
    "ExpectedPerformanceDisplay",
    "NoiseSweepDisplay",
    "OpinionDisplay",
    "ProfileDisplay",
    "ScoreDistributionDisplay",
]
