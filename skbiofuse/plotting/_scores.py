"""Displays of one system's scores: DET curve, distributions and calibration."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from .. import metrics
from ._common import (
    GENUINE,
    IMPOSTOR,
    NEUTRAL,
    Display,
    add_legend,
    draw_line,
    get_estimator_name,
)


class ScoresDisplay(Display, ABC):
    """Base of the displays that are drawn from labels and scores."""

    @classmethod
    @abstractmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the display from each claim's label and score.

        Parameters
        ----------
        y_true : array-like of shape (n_claims,)
            1 or True for a genuine claim; 0, -1 or False for an impostor claim.
        y_score : array-like of shape (n_claims,)
            Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        ScoresDisplay
            The display, already drawn.
        """

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Score ``X`` with a fitted estimator, and draw the display.

        Parameters
        ----------
        estimator : estimator
            A fitted fuser, Verifier or expert.
        X : array-like or DataFrame
            A fuser's claims; otherwise samples, each of which claims everyone enrolled.
        y : array-like of shape (n_rows,)
            For a fuser, 1 for a genuine claim; otherwise the person in each sample.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **options : dict
            Passed to :meth:`from_predictions`.

        Returns
        -------
        ScoresDisplay
            The display, already drawn.
        """
        claims = metrics.claim_scores(estimator, X, y)
        return cls.from_predictions(
            *claims, name=get_estimator_name(estimator, name), ax=ax, **options
        )


class DETDisplay(ScoresDisplay):
    """Detection error trade-off: FRR against FAR, both on the normal deviate scale.

    The curve is drawn only where both kinds of error occur, since the trials say nothing about
    lower rates. The axes start at half the lowest rate of any curve on them.

    Parameters
    ----------
    far, frr : ndarray of shape (n_points,)
        The rates at each threshold, as fractions.
    name : str, optional
        For the legend.

    Examples
    --------
    >>> display = DETDisplay.from_predictions([0, 0, 1, 1], [1, 3, 2, 4], name="face")
    >>> display.line_.get_label()
    'face (EER 50.00%)'
    """

    _PERCENT_TICKS = (0.0001, 0.01, 0.1, 1, 5, 20, 50)
    _MAX_RATE = 0.6

    def __init__(self, far: np.ndarray, frr: np.ndarray, name: str | None = None) -> None:
        self.far, self.frr, self.name = far, frr, name

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw the curve from each claim's label and score.

        Parameters
        ----------
        y_true : array-like of shape (n_claims,)
            1 or True for a genuine claim; 0, -1 or False for an impostor claim.
        y_score : array-like of shape (n_claims,)
            Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        DETDisplay
            The display, already drawn.
        """
        far, frr, _ = metrics.error_curve(y_true, y_score)
        # Points closer than a thousandth of the axes are indistinguishable, so keep one of them.
        cells = np.round(200 * _compute_probit(np.stack([far, frr])))
        is_new_cell = np.diff(cells).any(axis=0) | np.diff(np.stack([far, frr]) > 0).any(axis=0)
        keep = np.append(True, is_new_cell) | np.append(is_new_cell, True)
        eer = f"EER {metrics.eer(y_true, y_score):.2%}"
        return cls(far[keep], frr[keep], f"{name} ({eer})" if name else eer).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw the curve, as ``line_``. The axes' data are rates, so a point can be added as is.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        DETDisplay
            This display.
        """
        ax = self._prepare_axes(ax, "False acceptance rate (%)", "False rejection rate (%)")
        has_errors = (self.far > 0) & (self.frr > 0)
        self.line_ = draw_line(ax, self.far[has_errors], self.frr[has_errors], self.name, style)
        ticks, labels = np.divide(self._PERCENT_TICKS, 100), list(map(str, self._PERCENT_TICKS))
        limits = []
        for axis, rates in ((ax.xaxis, self.far), (ax.yaxis, self.frr)):
            previous_limit = axis.get_view_interval()[0] if axis.get_scale() == "function" else 1
            limits.append(
                (min(rates[rates > 0].min(initial=0.02) / 2, previous_limit), self._MAX_RATE)
            )
        ax.set_xscale("function", functions=(_compute_probit, ndtr))
        ax.set_yscale("function", functions=(_compute_probit, ndtr))
        ax.set_xticks(ticks, labels)
        ax.set_yticks(ticks, labels)
        ax.set(xlim=limits[0], ylim=limits[1])
        add_legend(ax)
        return self

    def mark(self, far: float, frr: float) -> Self:
        """Mark an operating point in the curve's colour.

        Parameters
        ----------
        far, frr : float
            The rates, as fractions. A rate of 0 is marked by a hollow dot at the axes' edge.

        Returns
        -------
        DETDisplay
            This display.
        """
        lowest = self.ax_.get_xlim()[0], self.ax_.get_ylim()[0]
        self.ax_.plot(
            *np.clip((far, frr), lowest, None),
            "o",
            color=self.line_.get_color(),
            fillstyle="full" if far and frr else "none",
            clip_on=max(far, frr) > self._MAX_RATE,
            in_layout=False,
        )
        return self


def _compute_probit(rate: Any) -> np.ndarray:
    return ndtri(np.clip(rate, 1e-7, 1 - 1e-7))


class ScoreDistributionDisplay(ScoresDisplay):
    """Histograms of genuine and impostor scores, with the threshold between them.

    Parameters
    ----------
    edges : ndarray of shape (n_bins + 1,)
        The bins. Scores beyond them, infinite ones included, count in the outermost bins.
    genuine, impostor : ndarray of shape (n_bins,)
        The fraction of each class in each bin.
    threshold : float, optional
        Drawn as a vertical line.
    name : str, optional
        Of the score, for the horizontal axis.

    Examples
    --------
    >>> display = ScoreDistributionDisplay.from_predictions([0, 0, 1], [0, 1, 4], bins=2)
    >>> display.genuine, display.impostor
    (array([0., 1.]), array([1., 0.]))
    """

    def __init__(
        self,
        edges: np.ndarray,
        genuine: np.ndarray,
        impostor: np.ndarray,
        threshold: float | None = None,
        name: str | None = None,
    ) -> None:
        self.edges, self.genuine, self.impostor = edges, genuine, impostor
        self.threshold, self.name = threshold, name

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        threshold: float | None = None,
        bins: int = 50,
    ) -> Self:
        """Draw the histograms from each claim's label and score.

        Parameters
        ----------
        y_true : array-like of shape (n_claims,)
            1 or True for a genuine claim; 0, -1 or False for an impostor claim.
        y_score : array-like of shape (n_claims,)
            Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        threshold : float, optional
            Drawn as a vertical line.
        bins : int, default=50
            The number of bins.

        Returns
        -------
        ScoreDistributionDisplay
            The display, already drawn.
        """
        is_genuine, scores = metrics.check_scores(y_true, y_score)
        classes = scores[is_genuine], scores[~is_genuine]
        edges = np.histogram_bin_edges([], bins, compute_plot_range(*classes))
        genuine, impostor = (
            np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0] / max(len(values), 1)
            for values in classes
        )
        return cls(edges, genuine, impostor, threshold, name).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the histograms.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        ScoreDistributionDisplay
            This display.
        """
        label = f"Score ({self.name})" if self.name else "Score"
        ax = self._prepare_axes(ax, label, "Fraction of the class (%)")
        for fractions, color, label in (
            (self.impostor, IMPOSTOR, "impostor"),
            (self.genuine, GENUINE, "genuine"),
        ):
            ax.stairs(100 * fractions, self.edges, fill=True, alpha=0.6, color=color, label=label)
        if self.threshold is not None:
            ax.axvline(self.threshold, color=NEUTRAL, linestyle="--", label="threshold")
        add_legend(ax)
        return self


def compute_plot_range(*classes: np.ndarray) -> tuple[float, float]:
    """Return a range that shows every class, without its outliers."""
    extremes = []
    for scores in classes:
        finite = scores[np.isfinite(scores)]
        if len(finite):
            low, high = np.quantile(finite, [0.02, 0.98], method="nearest")
            inliers = finite[(finite >= 2 * low - high) & (finite <= 2 * high - low)]
            extremes += [inliers.min(), inliers.max()]
    return min(extremes, default=0.0), max(extremes, default=1.0)


class BayesErrorDisplay(ScoresDisplay):
    """Calibration: the normalised cost of trusting scores as log-likelihood ratios, by prior.

    The dashed line is the minimum cost that any threshold reaches. Where the solid line leaves it,
    the scores are badly calibrated; above 1 they are worse than deciding from the prior alone.

    Parameters
    ----------
    prior_log_odds, actual, minimum : ndarray of shape (n_points,)
        The priors, and :func:`~skbiofuse.metrics.dcf_curve` at each.
    name : str, optional
        For the legend.

    Examples
    --------
    >>> display = BayesErrorDisplay.from_predictions([0, 0, 1, 1], [-9, -8, 8, 9])
    >>> float(display.actual.max())
    0.0
    """

    def __init__(
        self,
        prior_log_odds: np.ndarray,
        actual: np.ndarray,
        minimum: np.ndarray,
        name: str | None = None,
    ) -> None:
        self.prior_log_odds, self.actual, self.minimum = prior_log_odds, actual, minimum
        self.name = name

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw the costs from each claim's label and natural-log likelihood ratio.

        Parameters
        ----------
        y_true : array-like of shape (n_claims,)
            1 or True for a genuine claim; 0, -1 or False for an impostor claim.
        y_score : array-like of shape (n_claims,)
            Higher for more likely genuine. ``-inf`` is always rejected; NaN is an error.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        BayesErrorDisplay
            The display, already drawn.
        """
        odds = np.linspace(-7, 7, 141)
        return cls(odds, *metrics.dcf_curve(y_true, y_score, odds), name).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw the actual cost, as ``line_``, and the minimum.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        BayesErrorDisplay
            This display.
        """
        ax = self._prepare_axes(ax, "Prior log-odds of a genuine claim", "Normalised cost")
        prefix = f"{self.name}, " if self.name else ""
        self.line_ = draw_line(ax, self.prior_log_odds, self.actual, f"{prefix}actual", style)
        dashed = {"color": self.line_.get_color(), "linestyle": "--"}
        draw_line(ax, self.prior_log_odds, self.minimum, f"{prefix}minimum", dashed)
        ax.axhline(1, color=NEUTRAL, linewidth=0.8)
        ax.set_ylim(0, 1.2)
        add_legend(ax)
        return self
