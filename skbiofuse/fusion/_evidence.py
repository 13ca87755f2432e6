"""Calibration of one expert's opinions into log-likelihood ratios (LLRs), given their quality."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from ._opinions import clip_outliers, compute_inlier_range, learn_signs
from ._soft_minimum import fit_soft_minimum

_MAX_Z = 50.0  # standardised opinions are clipped to this size
_MIN_SLOPE = 0.05  # keeps the spline increasing where there are no training claims
_ALWAYS_RELIABLE = 40.0  # log odds whose sigmoid is 1 in floating point


@dataclass(frozen=True)
class Evidence:
    """The map from one expert's opinion, and its capture's quality, to an LLR.

    The opinion is standardised to ``z``, which has a mean of 0 for impostors at any quality. The
    quality gives a reliability ``r`` between 0 and 1. With an increasing linear spline ``f``::

        LLR = r * f(z) + b1 * r + b2 * r**2

    That is exact for two Gaussians whose means differ in proportion to ``r``. It goes to 0 with
    ``r``, so a useless capture is evidence for neither side.

    Attributes
    ----------
    centre, scale : float
        The impostors' mean opinion, and the within-class standard deviation. The scale is
        negative for a distance.
    quality_range : ndarray of shape (2, n_measures)
        The lowest and highest value of each quality measure in training.
    drift : ndarray of shape (n_measures + 1,)
        The linear regression of impostors' standardised opinions on quality, with its intercept.
    gate : ndarray of shape (n_measures + 1,)
        The log odds of ``r`` as a linear function of quality, with its intercept.
    separation : float
        The mean ``z`` of genuine claims at ``r = 1``, also known as d-prime.
    knots : ndarray of shape (n_knots,)
        The values of ``z`` at which the spline bends.
    coef : ndarray of shape (n_knots + 3,)
        The spline's slopes, then ``b1`` and ``b2``.
    """

    centre: float
    scale: float
    quality_range: np.ndarray
    drift: np.ndarray
    gate: np.ndarray
    separation: float
    knots: np.ndarray
    coef: np.ndarray

    @classmethod
    def from_claims(
        cls, opinion: np.ndarray, quality: np.ndarray, genuine: np.ndarray, n_knots: int
    ) -> Evidence:
        """Fit the standardisation, the reliability and the spline, in that order.

        Parameters
        ----------
        opinion : ndarray of shape (n_claims,)
            The expert's opinions, with no NaN.
        quality : ndarray of shape (n_claims, n_measures)
            The measures that describe its captures.
        genuine : ndarray of bool, shape (n_claims,)
            Which claims are genuine.
        n_knots : int
            The number of bends in the spline.

        Returns
        -------
        Evidence
            The fitted map.
        """
        column = opinion[:, None]
        opinion = clip_outliers(column, compute_inlier_range(column, genuine))[:, 0]
        std = np.sqrt((opinion[genuine].var() + opinion[~genuine].var()) / 2)
        scale = learn_signs(column, genuine)[0] * (max(std, 0.01 * opinion.std()) or 1.0)
        centre = opinion[~genuine].mean()
        z = (opinion - centre) / scale
        known = np.ma.masked_invalid(quality)
        limits = np.array([known.min(axis=0).filled(0), known.max(axis=0).filled(0)])
        measures = make_design_matrix(quality, limits)
        drift = np.linalg.lstsq(measures[~genuine], z[~genuine], rcond=1e-6)[0]
        z = z - measures @ drift

        gate, separation = _fit_reliability(z[genuine], measures[genuine])

        # The knots are quantiles of z with the two classes weighted equally.
        levels = np.linspace(0, 1, 201)
        pooled = np.concatenate([np.quantile(z[mask], levels) for mask in (genuine, ~genuine)])
        knots = np.unique(np.quantile(pooled, np.linspace(0, 1, n_knots + 2)[1:-1]))
        model = cls(centre, scale, limits, drift, gate, separation, knots, np.zeros(0))
        return replace(model, coef=model._fit_spline(z, expit(measures @ gate), genuine))

    def standardise(
        self, opinion: np.ndarray, quality: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardised opinions and their reliabilities.

        Parameters
        ----------
        opinion : ndarray of shape (n_claims,)
            The expert's opinions, NaN where missing.
        quality : ndarray of shape (n_claims, n_measures)
            The measures that describe its captures.

        Returns
        -------
        z, reliability : ndarray of shape (n_claims,)
            Both are 0 where the opinion is missing.
        """
        measures = make_design_matrix(quality, self.quality_range)
        z = np.clip((opinion - self.centre) / self.scale, -_MAX_Z, _MAX_Z) - measures @ self.drift
        present = ~np.isnan(z)
        return np.where(present, z, 0.0), expit(measures @ self.gate) * present

    def compute_llr(self, z: np.ndarray, reliability: np.ndarray) -> np.ndarray:
        """Return the calibrated LLR.

        Parameters
        ----------
        z, reliability : ndarray
            From `standardise`. They are broadcast together.

        Returns
        -------
        ndarray
            In nats.
        """
        spline = self._compute_spline_basis(z) @ self.coef[:-2] + self.coef[-2]
        return reliability * (spline + self.coef[-1] * reliability)

    def compute_linear_llr(self, z: np.ndarray, reliability: np.ndarray) -> np.ndarray:
        """Return the LLR of two Gaussians of equal variance, divided by their separation.

        It is used with several kinds of impostor. There the spline would be flat at high ``z``,
        because some impostors score as well as genuine claims on this expert.

        Parameters
        ----------
        z, reliability : ndarray
            From `standardise`. They are broadcast together.

        Returns
        -------
        ndarray
            Positive where ``z`` is nearer the genuine mean than the impostors'.
        """
        return reliability * (z - reliability * self.separation / 2)

    def _compute_spline_basis(self, z: np.ndarray) -> np.ndarray:
        """Return how far ``z`` extends from 0 into each interval between the knots."""
        edges = np.concatenate([[-np.inf], self.knots, [np.inf]])
        return np.clip(z[..., None], edges[:-1], edges[1:]) - np.clip(0, edges[:-1], edges[1:])

    def _fit_spline(
        self, z: np.ndarray, reliability: np.ndarray, genuine: np.ndarray
    ) -> np.ndarray:
        """Fit ``coef`` by logistic regression, with a penalty on changes of slope."""
        terms = np.column_stack([self._compute_spline_basis(z), np.ones(len(z)), reliability])
        n_slopes = len(self.knots) + 1
        slope_changes = np.diff(np.eye(n_slopes, n_slopes + 2), axis=0)
        coef, _ = fit_soft_minimum(
            reliability[:, None] * terms,
            genuine,
            start=np.array([[*[1.0] * n_slopes, 0.0, 0.0]]),
            lower_bounds=np.array([*[_MIN_SLOPE] * n_slopes, -np.inf, -np.inf]),
            prior_mean=np.zeros(n_slopes + 2),
            prior_precision=2.0 * slope_changes.T @ slope_changes + 0.01 * np.eye(n_slopes + 2),
        )
        return coef[0]


def make_design_matrix(quality: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Scale the measures to [-1, 1] over their training range, with 0 for NaN, and append a 1."""
    half = (limits[1] - limits[0]) / 2
    scaled = (np.clip(quality, *limits) - limits.mean(axis=0)) / np.where(half > 0, half, 1)
    return np.column_stack([np.nan_to_num(scaled), np.ones(len(quality))])


def _fit_reliability(z: np.ndarray, measures: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit ``z = separation * sigmoid(measures @ gate)`` to genuine claims, by least squares.

    Errors on good captures are too rare to fit this from, but the mean of ``z`` still varies.
    """
    if measures.shape[1] == 1:  # only the intercept, as there is no quality measure
        return np.array([_ALWAYS_RELIABLE]), float(z.mean())

    def compute_residuals(theta: np.ndarray) -> np.ndarray:
        separation, gate = theta[0], theta[1:]
        return np.concatenate([separation * expit(measures @ gate) - z, 0.5 * gate])  # with ridge

    start = np.append(1.5 * z.mean(), np.zeros(measures.shape[1]))
    theta = least_squares(compute_residuals, start, method="lm").x
    return theta[1:], float(theta[0])
