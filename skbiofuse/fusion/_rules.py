"""Fixed combination rules."""

from typing import Any

import numpy as np

from ..base import check_option
from ..metrics import eer_threshold
from ._opinions import TolerantFuser, learn_signs

_RULES = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}


class RuleFuser(TolerantFuser):
    """Accept a claim when the sum, product, minimum or maximum of its opinions exceeds a threshold.

    The opinions must be on a common scale, so put a mapper or a scaler first. An expert whose
    opinions are distances enters as ``1 - o``.

    Parameters
    ----------
    rule : {"sum", "product", "min", "max"}, default="sum"
        How opinions combine. For the product, an expert with negative training opinions is first
        min-max scaled, and whatever is then below 0 counts as 0.
    quality : str, int or list, optional
        Columns that are not opinions, and are ignored.

    Attributes
    ----------
    threshold_ : float
        The combined opinion that gives equal error rates on the training claims.

    Examples
    --------
    >>> X, y = [[0.1, 0.3], [0.6, 0.2], [0.5, 0.7], [0.9, 0.8]], [0, 0, 1, 1]
    >>> RuleFuser("min").fit(X, y).decision_function(X).round(2)
    array([-0.25, -0.15,  0.15,  0.45])
    """

    def __init__(self, rule: str = "sum", quality: Any = None) -> None:
        self.rule = rule
        self.quality = quality

    def _fit_finite(
        self,
        opinions: np.ndarray,
        quality: np.ndarray,
        genuine: np.ndarray,
        sample_weight: np.ndarray,
    ) -> None:
        check_option(self.rule, "rule", _RULES)
        self.signs_ = learn_signs(opinions, genuine, sample_weight)
        self.threshold_ = eer_threshold(
            genuine, self._combine_opinions(opinions), sample_weight=sample_weight
        )

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        return self._combine_opinions(opinions) - self.threshold_

    def _combine_opinions(self, opinions: np.ndarray) -> np.ndarray:
        opinions = self._orient_opinions(opinions)
        if self.rule == "product":  # two negative opinions must not make a positive one
            low, high = np.sort(self._orient_opinions(self.limits_), axis=0)
            scaled = (opinions - low) / np.where(high > low, high - low, 1.0)
            opinions = np.where(low < 0, scaled, opinions).clip(min=0)
        return _RULES[self.rule].reduce(opinions, axis=1)
