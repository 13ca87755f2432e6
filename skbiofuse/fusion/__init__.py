"""Opinion mappers and fusers. Rows are claims, columns are experts, and y is 1 for genuine."""

from ._base import BaseFuser
from ._calibrator import ScoreCalibrator
from ._likelihood_ratio import LikelihoodRatioFuser
from ._llr_sum import LLRSumFuser
from ._logistic import LogisticFuser
from ._mappers import RobustOpinionMapper, SigmoidOpinionMapper, TanhOpinionMapper
from ._piecewise import PiecewiseLinearFuser
from ._quality_weighted import QualityWeightedFuser
from ._rules import RuleFuser
from ._tail import compute_upper_bounds
from ._threshold import BaseThresholdFuser, ThresholdFuser, check_target_far
from ._weighted_sum import NoiseAdaptiveFuser, WeightedSumFuser

__all__ = [
    "BaseFuser",
    "BaseThresholdFuser",
    "LLRSumFuser",
    "LikelihoodRatioFuser",
    "LogisticFuser",
    "NoiseAdaptiveFuser",
    "PiecewiseLinearFuser",
    "QualityWeightedFuser",
    "RobustOpinionMapper",
    "RuleFuser",
    "ScoreCalibrator",
    "SigmoidOpinionMapper",
    "TanhOpinionMapper",
    "ThresholdFuser",
    "WeightedSumFuser",
    "check_target_far",
    "compute_upper_bounds",
]
