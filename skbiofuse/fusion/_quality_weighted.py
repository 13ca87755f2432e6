"""A weighted sum of standard scores whose weights follow each capture's quality."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import InputError
from ..metrics import eer_threshold
from ._base import BaseFuser, check_rows, find_measures
from ._evidence import make_design_matrix
from ._opinions import compute_inlier_range, learn_signs

_MAX_FLOOR = 2.0  # in impostor standard deviations: nearly all impostors are below it
_MAX_STANDARD_SCORE = 1e6  # replaces an infinite standard score


@dataclass(frozen=True)
class OpinionModel:
    """How one expert's impostor and genuine opinions depend on the quality of the capture.

    The quality measures are reduced to one reliability r in (0, 1), by a logistic curve that is
    fitted to the genuine opinions. The impostors' mean and spread are linear in r.
    """

    quality_range: np.ndarray  # (2, n_measures); measures outside it are clipped
    gate: np.ndarray  # the log odds of r: a weight for each measure, then a constant
    mean: np.ndarray  # slope and intercept in r, as are the next three
    spread: np.ndarray  # negative for a distance
    separation: np.ndarray  # the mean standard score of genuine claims
    scatter: np.ndarray  # and their standard deviation
    clear: float  # the upper quartile of the separation

    @classmethod
    def from_claims(
        cls, opinions: np.ndarray, quality: np.ndarray, genuine: np.ndarray
    ) -> OpinionModel:
        """Fit the model to the claims on which the expert has an opinion."""
        sign = learn_signs(opinions[:, None], genuine)[0]
        opinions = np.clip(opinions, *compute_inlier_range(opinions[:, None], genuine))
        impostors = opinions[~genuine]
        scale = sign * (max(impostors.std(), 0.01 * opinions.std()) or 1.0)
        known = np.ma.masked_invalid(quality)
        limits = np.array([known.min(axis=0).filled(0), known.max(axis=0).filled(0)])
        measures = make_design_matrix(quality, limits)
        gate = _fit_gate((opinions[genuine] - impostors.mean()) / scale, measures[genuine])
        r = expit(measures @ gate)
        mean = _fit_line(r[~genuine], impostors)
        residuals = (opinions - np.polyval(mean, r)) / scale
        # The spread is fitted to the upper half of the impostors, who cause the false acceptances.
        relative = _fit_line(r[~genuine], np.maximum(residuals[~genuine], 0))
        endpoints = np.clip(
            np.polyval(relative, [0, 1]) / (np.polyval(relative, r.mean()) or 1), 0.4, 2
        )
        spread = scale * np.array([endpoints[1] - endpoints[0], endpoints[0]])
        z = residuals * scale / np.polyval(spread, r)
        separation = _fit_line(r[genuine], z[genuine])
        deviations = np.minimum(np.abs(z[genuine] - np.polyval(separation, r[genuine])), 10)
        scatter = _fit_line(r[genuine], np.sqrt(np.pi / 2) * deviations)
        clear = np.polyval(separation, np.quantile(r, 0.75))
        return cls(limits, gate, mean, spread, separation, scatter, float(clear))

    def standardise(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Return the standard scores, separations and scatters; all are 0 for a missing opinion."""
        r = expit(make_design_matrix(quality, self.quality_range) @ self.gate)
        z = (opinions - np.polyval(self.mean, r)) / np.polyval(self.spread, r)
        values = [
            np.clip(z, -_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE),
            np.maximum(np.polyval(self.separation, r), 0.01),
        ]
        return np.where(np.isnan(z), 0.0, [*values, np.polyval(self.scatter, r)])


class QualityWeightedFuser(BaseFuser):
    r"""Sum standard scores, weighted by each capture's quality-dependent separation.

    Opinion :math:`o_e` becomes :math:`z_e = (o_e - \mu_e(q)) / \sigma_e(q)`, with the mean and
    spread of impostors whose captures have the quality :math:`q`. With :math:`d_e(q)` the mean
    of :math:`z_e` over such genuine claims, and :math:`R` the correlation of impostors' scores,
    the fused score is :math:`d^T z / \sqrt{d^T R d}` (Stouffer's weighted method). Impostors
    have mean 0 and spread 1 at any quality and with any experts missing, so degrading or
    withholding a capture gains nothing.

    A clear capture of someone else rejects the claim, whatever the other opinions. A capture
    is clear where :math:`d_e(q)` is at least ``clarity`` times that of a good capture, and it
    contradicts the claim where :math:`z_e < \min(2, \text{floor} \cdot d_e(q))`. An expert with
    no quality measure never contradicts, since its poor captures cannot be told apart.

    Parameters
    ----------
    quality : str, int or list, optional
        The columns that hold quality measures rather than opinions.
    measures : dict, optional
        For each expert's column, the quality columns that describe its capture. By default all
        of them describe every expert.
    floor : float or None, default=0.25
        The fraction of its expected standard score that a clear capture must reach. None lets no
        capture contradict a claim.
    clarity : float, default=0.7
        The fraction of a good capture's separation from which a capture is clear.
    scatter_penalty : float, default=0.0
        Each weight is divided by 1 plus this times the variance of the expert's genuine standard
        scores. 1 gives Fisher's discriminant. Higher values suit experts that rarely err, where
        what remains is to keep an unsteady one from rejecting owners.

    Attributes
    ----------
    correlation_ : ndarray of shape (n_experts, n_experts)
        That of impostors' standard scores. Negative values are taken as 0.
    threshold_ : float
        The fused score that gives equal errors on the training claims.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20_000) % 2
    >>> X = rng.normal([3, 4] * y[:, None], size=(len(y), 2))
    >>> QualityWeightedFuser().fit(X, y).standard_score([[3, 4], [3, np.nan]]).round()
    array([5., 3.])
    """

    def __init__(
        self,
        quality: Any = None,
        measures: dict[Any, list[Any]] | None = None,
        *,
        floor: float | None = 0.25,
        clarity: float = 0.7,
        scatter_penalty: float = 0.0,
    ) -> None:
        self.quality = quality
        self.measures = measures
        self.floor = floor
        self.clarity = clarity
        self.scatter_penalty = scatter_penalty

    def standard_score(self, X: Any, penalty: Any = 0.0) -> np.ndarray:
        """Return the fused score in impostor standard deviations, before any contradiction.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The claims.
        penalty : float or ndarray of shape (n_claims, n_experts), default=0
            What each expert's separation loses, as when a calibrator has lowered its opinion.

        Returns
        -------
        ndarray of shape (n_claims,)
            The sum of `contributions`.
        """
        return self.contributions(X, penalty).sum(axis=1)

    def contributions(self, X: Any, penalty: Any = 0.0) -> np.ndarray:
        """Return each expert's weighted standard score.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The claims.
        penalty : float or ndarray of shape (n_claims, n_experts), default=0
            What each expert's separation loses, as when a calibrator has lowered its opinion.

        Returns
        -------
        ndarray of shape (n_claims, n_experts)
            The terms of the fused score; 0 for a missing opinion.
        """
        return self._compute_contributions(self._standardise(*self._check_claims(X)), penalty)

    def contradictions(self, X: Any) -> np.ndarray:
        """Compute how far each clear capture falls below its minimum standard score.

        Parameters
        ----------
        X : array-like of shape (n_claims, n_columns)
            The claims.

        Returns
        -------
        ndarray of shape (n_claims, n_experts)
            The shortfall in impostor standard deviations; 0 where there is no contradiction.
        """
        return self._compute_contradictions(*self._standardise(*self._check_claims(X))[:2])

    def _check_claims(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        return self._split(check_rows(self, X, reset=False))

    def _fit(self, opinions: np.ndarray, quality: np.ndarray, genuine: np.ndarray) -> None:
        check_scalar(self.floor or 0, "floor", Real, min_val=0, max_val=1)
        check_scalar(self.clarity, "clarity", Real, min_val=0)
        check_scalar(self.scatter_penalty, "scatter_penalty", Real, min_val=0)
        self.measure_masks_ = find_measures(self)
        self.models_ = []
        for column, opinion, mask in zip(
            self.opinion_columns_, opinions.T, self.measure_masks_, strict=True
        ):
            known = ~np.isnan(opinion)
            if genuine[known].all() or not genuine[known].any():
                raise InputError(f"column {column} lacks opinions on genuine or on impostor claims")
            model = OpinionModel.from_claims(
                opinion[known], quality[known][:, mask], genuine[known]
            )
            self.models_.append(model)
        standardised = self._standardise(opinions, quality)
        impostors = np.clip(standardised[0, ~genuine], -5, 5)
        self.correlation_ = np.clip(impostors.T @ impostors / len(impostors), 0, 1)
        np.fill_diagonal(self.correlation_, 1)
        fused = self._compute_contributions(standardised).sum(axis=1)
        self.threshold_ = float(eer_threshold(genuine, fused))

    def _standardise(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        """Stack the output of each expert's model, as (3, n_claims, n_experts)."""
        parts = zip(self.models_, opinions.T, self.measure_masks_, strict=True)
        return np.stack([m.standardise(o, quality[:, mask]) for m, o, mask in parts], axis=2)

    def _compute_contributions(self, standardised: np.ndarray, penalty: Any = 0.0) -> np.ndarray:
        z, separation, scatter = standardised
        weights = np.maximum(separation - penalty, 0.1 * separation) / (
            1 + self.scatter_penalty * scatter**2
        )
        scale = np.sqrt(np.vecdot(weights @ self.correlation_, weights))
        return weights * z / np.maximum(scale, 1e-12)[:, None]

    def _compute_contradictions(self, z: np.ndarray, separation: np.ndarray) -> np.ndarray:
        if self.floor is None:
            return np.zeros_like(z)
        min_separation = self.clarity * np.array([model.clear for model in self.models_])
        clear = (separation >= min_separation) & self.measure_masks_.any(axis=1)
        return clear * np.maximum(np.minimum(self.floor * separation, _MAX_FLOOR) - z, 0)

    def _decide(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        z, separation, _ = standardised = self._standardise(opinions, quality)
        scores = self._compute_contributions(standardised).sum(axis=1) - self.threshold_
        shortfall = self._compute_contradictions(z, separation).max(axis=1)
        scores = np.where(shortfall > 0, np.minimum(scores, -shortfall), scores)
        return np.where(separation.any(axis=1), scores, -_MAX_STANDARD_SCORE)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _fit_gate(z: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """Fit ``c * sigmoid(measures @ gate)`` to genuine standard scores, and return the gate."""
    if measures.shape[1] == 1:
        return np.zeros(1)

    def compute_residuals(theta: np.ndarray) -> np.ndarray:
        return np.concatenate([theta[0] * expit(measures @ theta[1:]) - z, 2 * theta[1:]])

    start = np.append(2 * z.mean(), np.zeros(measures.shape[1]))
    return least_squares(compute_residuals, start, method="lm").x[1:]


def _fit_line(r: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a ridge regression's slope and intercept; the slope is 0 where r hardly varies."""
    centred = r - r.mean()
    slope = centred @ values / (centred @ centred + 0.1)
    return np.array([slope, values.mean() - slope * r.mean()])
