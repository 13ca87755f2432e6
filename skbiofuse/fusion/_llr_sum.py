"""Fusion of calibrated log-likelihood ratios (LLRs)."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_scalar

from ._threshold import BaseThresholdFuser, check_target_far


class LLRSumFuser(BaseThresholdFuser):
    """Add the experts' log-likelihood ratios, and require each expert to pass on its own.

    For independent experts the sum is the claim's LLR, which is the optimal test statistic [1].
    A missing LLR adds nothing. The sum alone would let one strong match outweigh another
    modality's mismatch, so ``max_expert_far`` bounds what an impostor gains from holding one
    modality. A claim that fails it scores below both 0 and the threshold.

    Parameters
    ----------
    quality : str, int or list, optional
        The columns that hold, for each expert in order, the share of impostors with a better
        opinion. ``ScoreCalibrator(output_far=True)`` outputs them. ``max_expert_far`` needs them.
    target_far : float or "eer", optional
        The share of impostors' claims that may be accepted, or ``"eer"`` for equal errors. By
        default the threshold is 0, the Bayes decision for equal priors and costs.
    max_expert_far : float, optional
        The share of impostors who may pass one expert's own threshold. It does not apply with
        ``target_far="eer"``.
    allow_missing : bool, default=True
        Decide a claim that lacks some LLRs, at the same rate. Otherwise it is rejected.

    References
    ----------
    [1] Nandakumar, Chen, Dass and Jain, "Likelihood ratio-based biometric score fusion", IEEE
    Transactions on Pattern Analysis and Machine Intelligence 30(2), 2008.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skbiofuse import ScoreCalibrator
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20_000) % 2
    >>> X = rng.normal(2 * y[:, None], size=(len(y), 2))  # each true LLR is 2 * (X - 1)
    >>> fusion = make_pipeline(ScoreCalibrator(), LLRSumFuser()).fit(X, y)
    >>> fusion.decision_function([[3, 2], [3, np.nan]]).round().tolist()
    [6.0, 4.0]
    """

    def __init__(
        self,
        quality: Any = None,
        *,
        target_far: float | str | None = None,
        max_expert_far: float | None = None,
        allow_missing: bool = True,
    ) -> None:
        self.quality = quality
        self.target_far = target_far
        self.max_expert_far = max_expert_far
        self.allow_missing = allow_missing

    def find_failing_experts(self, X: Any) -> np.ndarray:
        """Find the opinions that do not pass their expert's own threshold.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The columns that were given to ``fit``.

        Returns
        -------
        ndarray of bool, shape (n_claims, n_experts)
            True where the expert rejects the claim.
        """
        return self._compute_excess(*self._split(np.asarray(X, dtype=np.float64))) > 0

    def _fit(self, opinions: np.ndarray, quality: np.ndarray, genuine: np.ndarray) -> None:
        if self.max_expert_far is not None:
            bounds = {"min_val": 0, "max_val": 1, "include_boundaries": "right"}
            check_scalar(self.max_expert_far, "max_expert_far", Real, **bounds)
        if (self.max_expert_far is not None or quality.size) and quality.shape != opinions.shape:
            raise ValueError(
                f"quality must list one column for each of the {opinions.shape[1]} LLRs, as "
                f"ScoreCalibrator(output_far=True) outputs; got quality={self.quality!r}"
            )
        if self.target_far is None:
            self.thresholds_, self.threshold_ = np.zeros(1), 0.0
        else:
            check_target_far(self.target_far)
            self._fit_training_thresholds(opinions, quality, genuine)

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        return np.nansum(opinions, axis=1)

    def _score_claims(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        scores = super()._score_claims(opinions, quality)
        excess = self._compute_excess(opinions, quality).max(axis=1)
        return np.where(excess > 0, np.minimum(scores, min(self.threshold_, 0) - excess), scores)

    def _compute_excess(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Return the log ratio of each expert's FAR to ``max_expert_far``, where it is higher."""
        if self.max_expert_far is None or self.target_far == "eer":
            return np.zeros(opinions.shape)
        return np.log(np.fmax(quality / self.max_expert_far, 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on input that is not a log-likelihood ratio
        return tags
