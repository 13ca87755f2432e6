"""Displays of errors across conditions: noise, operating points and ranks."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .. import evaluation, metrics
from ..base import check_option
from ..metrics import claim_scores
from ._common import Display, add_legend, draw_line, escape_label, get_estimator_name

_RATE_NAMES = {
    "total_error": "Total error, FAR + FRR",
    "far": "False acceptance rate",
    "frr": "False rejection rate",
    "stranger_far": "Strangers accepted",
    "failure_to_acquire": "Failure to acquire",
}


class NoiseSweepDisplay(Display):
    """An error rate against signal-to-noise ratio, a line per system and noise.

    Parameters
    ----------
    sweep : DataFrame
        As from :func:`~skbiofuse.evaluation.noise_sweep`: the columns ``system``, ``noise``,
        ``snr`` (infinite when clean) and the rate to draw.

    Examples
    --------
    >>> sweep = pd.DataFrame({"system": "fixed", "noise": ["clean", "white"],
    ...                       "snr": [np.inf, 4], "total_error": [0.02, 0.25]})
    >>> NoiseSweepDisplay.from_sweep(sweep).lines_[0].get_ydata().tolist()
    [2.0, 25.0]
    """

    def __init__(self, sweep: pd.DataFrame) -> None:
        self.sweep = sweep

    @classmethod
    def from_estimator(
        cls, verifier: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None, **options: Any
    ) -> Self:
        """Run :func:`~skbiofuse.evaluation.noise_sweep`, and draw its total error.

        Parameters
        ----------
        verifier : estimator, or dict of them by name
            Fitted Verifiers or classifiers of claims.
        X : DataFrame or list of dicts
            The probes.
        y : array-like of shape (n_probes,)
            The person in each.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **options : dict
            Passed to :func:`~skbiofuse.evaluation.noise_sweep`.

        Returns
        -------
        NoiseSweepDisplay
            The display, already drawn.
        """
        return cls(evaluation.noise_sweep(verifier, X, y, **options)).plot(ax)

    @classmethod
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        *,
        names: Sequence[str] | None = None,
        noise: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the cross-validated total error of each candidate of a search.

        Parameters
        ----------
        cv_results : dict
            The ``cv_results_`` of a search, or the result of ``cross_validate``, whose scorer was
            :func:`~skbiofuse.evaluation.make_noise_scorer` with ``average=False``.
        names : sequence of str, optional
            A name for each candidate; by default its parameters' values.
        noise : str, optional
            The one noise to draw; by default all.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        NoiseSweepDisplay
            The display, already drawn. Its ``sweep`` holds the figures.
        """
        candidates = cv_results.get("params", [{"name": "system"}])
        if names is None:
            names = [", ".join(map(str, params.values())) for params in candidates]
        rows = []
        for key, scores in cv_results.items():
            if match := re.fullmatch(r"(mean_)?test_(?:clean|(.*), (\S+) dB)", key):
                condition = match[2] or "clean", float(match[3] or "inf")
                means = scores if match[1] else [np.mean(scores)]
                rows += [(n, *condition, -2 * s) for n, s in zip(names, means, strict=True)]
        if not rows:
            raise ValueError("cv_results must come from make_noise_scorer(..., average=False)")
        sweep = pd.DataFrame(rows, columns=["system", "noise", "snr", "total_error"])
        return cls(sweep).plot(ax, noise=noise)

    @classmethod
    def from_sweep(
        cls,
        sweep: pd.DataFrame,
        *,
        metric: str = "total_error",
        noise: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a table of results.

        Parameters
        ----------
        sweep : DataFrame
            From :func:`~skbiofuse.evaluation.noise_sweep`.
        metric : str, default="total_error"
            The column to draw.
        noise : str, optional
            The one noise to draw; by default all.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        NoiseSweepDisplay
            The display, already drawn.
        """
        return cls(sweep).plot(ax, metric=metric, noise=noise)

    def plot(
        self, ax: Axes | None = None, *, metric: str = "total_error", noise: str | None = None
    ) -> Self:
        """Draw the column ``metric``, as ``lines_``, for one noise or by default for all.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        metric : str, default="total_error"
            The column to draw.
        noise : str, optional
            The one noise to draw; by default all.

        Returns
        -------
        NoiseSweepDisplay
            This display.
        """
        sweep = self.sweep
        check_option(metric, "metric", sweep.columns.drop(["system", "noise", "snr"]))
        clean = np.isposinf(sweep["snr"])
        noises = list(sweep["noise"][~clean].unique()) or ["clean"]
        if noise is not None:
            check_option(noise, "noise", noises)
            noises = [noise]
        snrs = np.sort(sweep["snr"][sweep["noise"].isin(noises) & ~clean].unique())
        clean_position = snrs[-1] + max(np.ptp(snrs) / 4, 1) if len(snrs) else 0

        label = f"{_RATE_NAMES.get(metric, metric)} (%)"
        ax = self._prepare_axes(ax, "Signal-to-noise ratio (dB)", label)
        systems = sweep["system"].unique()
        self.lines_ = []
        for i, system in enumerate(systems):
            for j, noise_name in enumerate(noises):
                is_selected = (sweep["system"] == system) & (clean | (sweep["noise"] == noise_name))
                rows = sweep[is_selected].sort_values("snr", ascending=False)
                name = f"{system}, {noise_name}" if len(noises) > 1 else system
                style_index = i if len(systems) > 1 else j
                style = {
                    "color": f"C{style_index}",
                    "marker": "os^Dv<>ph*"[style_index % 10],
                    "linestyle": ("-", "--", ":", "-.")[j % 4],
                    "markersize": 4,
                }
                x, y = (
                    rows["snr"].clip(upper=clean_position).to_numpy(),
                    100 * rows[metric].to_numpy(),
                )
                self.lines_.append(draw_line(ax, x, y, name, style))
        ticks = {snr: f"{snr:g}" for snr in snrs} | (
            {clean_position: "clean"} if clean.any() else {}
        )
        ax.set_xticks(list(ticks), list(ticks.values()))
        ax.xaxis.set_inverted(True)  # noise grows to the right
        ax.set_ylim(0, max(1, 1.05 * ax.dataLim.y1))
        if len(noises) == 1 and len(snrs):
            ax.set_title(escape_label(f"{noises[0]} noise"), fontsize="medium")
        add_legend(ax)
        return self


class ExpectedPerformanceDisplay(Display):
    """HTER on evaluation claims, at thresholds chosen on development claims.

    Parameters
    ----------
    weights : ndarray of shape (n_points,)
        Each threshold minimises ``weight * FAR + (1 - weight) * FRR`` on the development claims.
    hter : ndarray of shape (n_points,)
        Its HTER on the evaluation claims.
    name : str, optional
        For the legend.

    Examples
    --------
    >>> display = ExpectedPerformanceDisplay.from_predictions([0, 1], [0, 2], [0, 1], [3, 4])
    >>> float(display.hter[0])
    0.5
    """

    def __init__(self, weights: np.ndarray, hter: np.ndarray, name: str | None = None) -> None:
        self.weights, self.hter, self.name = weights, hter, name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X_dev: Any,
        y_dev: ArrayLike,
        X_eval: Any,
        y_eval: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Score both sets with a fitted fuser, Verifier or expert, and draw the curve.

        Parameters
        ----------
        estimator : estimator
            A fitted fuser, Verifier or expert.
        X_dev : array-like or DataFrame
            The development claims of a fuser, or samples for a Verifier or expert.
        y_dev : array-like of shape (n_dev,)
            Their labels, or their people.
        X_eval : array-like or DataFrame
            The evaluation claims or samples.
        y_eval : array-like of shape (n_eval,)
            Their labels, or their people.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        ExpectedPerformanceDisplay
            The display, already drawn.
        """
        claims = *claim_scores(estimator, X_dev, y_dev), *claim_scores(estimator, X_eval, y_eval)
        return cls.from_predictions(
            *claims, name=get_estimator_name(estimator, name), ax=ax, **style
        )

    @classmethod
    def from_predictions(
        cls,
        y_dev: ArrayLike,
        score_dev: ArrayLike,
        y_eval: ArrayLike,
        score_eval: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw the curve from both sets' labels and scores.

        Parameters
        ----------
        y_dev : array-like of shape (n_dev,)
            The development claims' labels, 1 for genuine.
        score_dev : array-like of shape (n_dev,)
            Their scores.
        y_eval : array-like of shape (n_eval,)
            The evaluation claims' labels.
        score_eval : array-like of shape (n_eval,)
            Their scores.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        ExpectedPerformanceDisplay
            The display, already drawn.
        """
        weights = np.linspace(0.02, 0.98, 49)
        far, frr = metrics.expected_performance(y_dev, score_dev, y_eval, score_eval, weights)
        return cls(weights, (far + frr) / 2, name).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw the curve, as ``line_``.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        ExpectedPerformanceDisplay
            This display.
        """
        ax = self._prepare_axes(ax, "Weight of false acceptances", "HTER on evaluation claims (%)")
        self.line_ = draw_line(ax, self.weights, 100 * self.hter, self.name, style)
        add_legend(ax)
        return self
