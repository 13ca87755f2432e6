"""The structurally noise resistant piece-wise linear classifier."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.utils import check_scalar

from ..base import check_option
from ..metrics import eer_threshold
from ._base import find_unaffected_experts
from ._logistic import LogisticFit, fit_nonnegative_logistic
from ._opinions import TolerantFuser, compute_weighted_sum, learn_signs, sample_rows
from ._weighted_sum import search_weights
from ._weights import compute_moments, compute_quantiles, select_by_rank

_N_KNEES = 9
_N_SIMULATED = 4000  # claims of each class
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class PiecewiseLinearFuser(TolerantFuser):
    r"""A boundary of two lines, shaped so that noise in one expert moves few claims across it.

    Noise lowers the noisy opinion :math:`o_2` of genuine claims to that of impostors, and
    does not affect the opinion :math:`o_1` (Sanderson and Paliwal 2003, section 6). A steep
    boundary resists that without measuring the noise. One line decides where :math:`o_2` is at
    or above the knee, the other below it.

    The default fit simulates that effect. It adds copies of the training claims whose :math:`o_2`
    is drawn from the impostors' distribution. For each of nine knees it then fits both lines by
    logistic regression with non-negative weights, and keeps the fit with the lowest loss. Each
    fit is convex, so the result does not depend on a starting point. The score is continuous and
    never falls when an opinion rises. Its offset gives equal error rates on the real claims.

    Parameters
    ----------
    noisy : str, int or list, optional
        The column of the expert that noise affects. By default the last opinion, as in the
        paper's order of face, speech. Several experts on either side are first summed as by
        :class:`WeightedSumFuser`.
    method : {"monotone", "paper"}, default="monotone"
        ``"paper"`` runs the downhill simplex on eq. 26 from the impostors' 2-sigma ellipse. It
        expects opinions in [0, 1], depends on ``max_iter``, and may reject better opinions.
    drift : float, default=0.75
        The fraction of claims, below 1, that the default fit expects noise to corrupt. More is
        steeper; 0 fits the training claims alone.
    max_iter : int, default=200
        Simplex iterations of the paper's method; 0 keeps its initial solution.
    quality : str, int or list, optional
        Columns that are not opinions, and are ignored.

    Attributes
    ----------
    projection_ : ndarray of shape (2, n_experts)
        The weights that make :math:`o_1` and :math:`o_2` from the opinions.
    knee_ : float
        The :math:`o_2` at which the lines meet.
    lines_ : ndarray of shape (2, 3)
        For the upper and the lower line, the score's weights on :math:`o_1`, :math:`o_2` and 1.
    n_iter_ : int
        The number of simplex iterations run, or of Newton steps in all the logistic regressions.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(1000) % 2
    >>> X = rng.normal(y[:, None] * [3, 4])  # face, speech
    >>> fuser = PiecewiseLinearFuser(noisy=1).fit(X, y)
    >>> fuser.predict([[3, 0], [1, 4], [1, 0]])  # a good face needs no voice; a fair one does
    array([1, 1, 0])
    """

    def __init__(
        self,
        noisy: Any = None,
        method: str = "monotone",
        drift: float = 0.75,
        max_iter: int = 200,
        quality: Any = None,
    ) -> None:
        self.noisy = noisy
        self.method = method
        self.drift = drift
        self.max_iter = max_iter
        self.quality = quality

    def _fit_finite(
        self,
        opinions: np.ndarray,
        quality: np.ndarray,
        genuine: np.ndarray,
        sample_weight: np.ndarray,
    ) -> None:
        check_option(self.method, "method", ("monotone", "paper"))
        check_scalar(self.drift, "drift", Real, min_val=0, max_val=1, include_boundaries="left")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=0)
        unaffected = find_unaffected_experts(self)
        self.signs_ = learn_signs(opinions, genuine, sample_weight)
        oriented = self._orient_opinions(opinions)
        self.projection_ = np.zeros((2, len(unaffected)))
        for weights, side in zip(self.projection_, (unaffected, ~unaffected), strict=True):
            if side.any():
                weights[side] = search_weights(oriented[:, side], genuine, sample_weight)
        points = self._project(opinions)
        rows = sample_rows(genuine)
        if self.method == "paper":
            fitted = _fit_simplex(points[rows], genuine[rows], sample_weight[rows], self.max_iter)
            self.knee_, self.lines_, self.n_iter_ = fitted
        else:
            fitted = _fit_monotone(points[rows], genuine[rows], sample_weight[rows], self.drift)
            self.knee_, self.lines_, self.n_iter_ = fitted
            scores = _score_lines(points, self.knee_, self.lines_)
            self.lines_[:, 2] -= eer_threshold(genuine, scores, sample_weight=sample_weight)

    def _fuse(self, opinions: np.ndarray, quality: np.ndarray) -> np.ndarray:
        return _score_lines(self._project(opinions), self.knee_, self.lines_)

    def _project(self, opinions: np.ndarray) -> np.ndarray:
        opinions = self._orient_opinions(opinions)
        return np.array([compute_weighted_sum(opinions, weights) for weights in self.projection_]).T


def _score_lines(points: np.ndarray, knee: float, lines: np.ndarray) -> np.ndarray:
    """Eq. 17, negated so that a higher score is more likely genuine."""
    upper, lower = (compute_weighted_sum(points, line[:2]) + line[2] for line in lines)
    return np.where(points[:, 1] >= knee, upper, lower)


def _fit_monotone(
    points: np.ndarray, genuine: np.ndarray, weights: np.ndarray, drift: float
) -> tuple[float, np.ndarray, int]:
    """Fit a hinge in the noisy opinion at each candidate knee, and keep the lowest loss."""
    points, genuine = _simulate_noise(points, genuine, weights, drift)
    unaffected, noisy = points.T
    knees = np.quantile(noisy, (np.arange(_N_KNEES) + 1) / (_N_KNEES + 1))
    fits: list[LogisticFit] = []
    start = None
    for knee, step in zip(knees, np.diff(knees, append=0), strict=True):
        features = np.array([unaffected, np.maximum(noisy - knee, 0), np.minimum(noisy - knee, 0)])
        fit = fit_nonnegative_logistic(features.T, genuine, np.ones(len(genuine)), start)
        fits.append(fit)
        start = fit._replace(intercept=fit.intercept + fit.coef[1] * step)  # the same upper line
    knee, fit = min(zip(knees, fits, strict=True), key=lambda pair: pair[1].loss)
    lines = [[fit.coef[0], slope, fit.intercept - slope * knee] for slope in fit.coef[1:]]
    return float(knee), np.array(lines), sum(each.n_iter for each in fits)


def _simulate_noise(
    points: np.ndarray, genuine: np.ndarray, weights: np.ndarray, drift: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return balanced claims, of which a fraction ``drift`` has an impostor's noisy opinion.

    A low-discrepancy sequence of quantiles replaces random draws, so no seed is needed.
    """
    n_noisy = round(drift * _N_SIMULATED)
    levels = np.arange(1, n_noisy + 1) * _GOLDEN_RATIO % 1
    uninformative = compute_quantiles(points[~genuine, 1], weights[~genuine], levels)
    parts = []
    for mask in (~genuine, genuine):
        rows = np.flatnonzero(mask)[np.lexsort(points[mask].T[::-1])]
        clean, noisy = (
            points[rows[_sample_evenly(weights[rows], size)]]
            for size in (_N_SIMULATED - n_noisy, n_noisy)
        )
        parts += [clean, np.column_stack([noisy[:, 0], uninformative])]
    return np.concatenate(parts), np.repeat([False, True], _N_SIMULATED)


def _sample_evenly(weights: np.ndarray, size: int) -> np.ndarray:
    return select_by_rank(weights, (2 * np.arange(size) + 1) * weights.sum() / max(2 * size, 1))


def _fit_simplex(
    points: np.ndarray, genuine: np.ndarray, weights: np.ndarray, max_iter: int
) -> tuple[float, np.ndarray, int]:
    """Run the paper's procedure on its parameters (m1, c1, m2, c2)."""
    parameters, n_iter = _compute_initial_solution(points[~genuine], weights[~genuine]), 0
    if max_iter:
        claims = (np.asfortranarray(points), genuine, weights)
        options = {"maxiter": max_iter}
        result = minimize(
            _compute_paper_objective, parameters, claims, "Nelder-Mead", options=options
        )
        parameters, n_iter = result.x, result.nit
    return float(_compute_corner(parameters)[1]), _convert_to_lines(parameters), n_iter


def _compute_initial_solution(impostors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Eq. 31-37: two chords of the impostors' 2-sigma ellipse."""
    angles = np.pi * np.array([1 / 2, 1 / 4, 0])
    means, deviations = compute_moments(impostors, weights)
    radii = 2 * np.maximum(deviations, 1e-6)
    x, y = (means + radii * np.column_stack([np.cos(angles), np.sin(angles)])).T
    slopes = np.diff(y) / np.diff(x)
    return np.column_stack([slopes, y[:2] - slopes * x[:2]]).ravel()


def _compute_corner(parameters: np.ndarray) -> np.ndarray:
    """Eq. 24-25: where the lines meet."""
    m1, c1, m2, c2 = parameters
    x = (c1 - c2) / (m2 - m1)
    return np.array([x, m2 * x + c2])


def _convert_to_lines(parameters: np.ndarray) -> np.ndarray:
    """Eq. 18-19 negated and divided by the slope's size, which removes the jump at the knee."""
    return np.array([np.array([-m, 1, -c]) / abs(m) for m, c in parameters.reshape(2, 2)])


def _compute_paper_objective(
    parameters: np.ndarray, points: np.ndarray, genuine: np.ndarray, weights: np.ndarray
) -> float:
    """Eq. 26-30; infinite for flat or parallel lines, where they divide by zero."""
    slopes = parameters[::2]
    if not slopes.all() or slopes[0] == slopes[1]:
        return np.inf
    corner, lines = _compute_corner(parameters), _convert_to_lines(parameters)
    errors = weights * ((_score_lines(points, corner[1], lines) > 0) != genuine)
    far, frr = (errors @ mask / (weights @ mask) for mask in (~genuine, genuine))
    outside = np.abs(corner[(corner < 0) | (corner > 1)]).sum()
    return float(outside + np.abs(1 / slopes).sum() + abs(far - frr))
