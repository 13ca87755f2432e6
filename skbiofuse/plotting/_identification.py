"""Displays of identification: closed-set by rank, and open-set against false alarms."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from .. import metrics
from ..base import InputError
from ._common import Display, add_legend, draw_line, get_estimator_name


class IdentificationDisplay(Display, ABC):
    """Base of the displays that are drawn from a score per sample and enrolled person."""

    @classmethod
    @abstractmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        scores: ArrayLike,
        classes: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the display from each sample's person and scores.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The person in each sample. Those not in ``classes`` are strangers.
        scores : array-like of shape (n_samples, n_people)
            Each sample's score against each enrolled person.
        classes : array-like of shape (n_people,)
            The people of the columns.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        IdentificationDisplay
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
        """Score samples against everyone enrolled, and draw the display.

        Parameters
        ----------
        estimator : estimator
            A fitted Verifier, expert, or Pipeline that starts with an OpinionTransformer.
        X : array-like or DataFrame
            The samples or captures.
        y : array-like of shape (n_samples,)
            The person in each.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **options : dict
            Passed to :meth:`from_predictions`.

        Returns
        -------
        IdentificationDisplay
            The display, already drawn.
        """
        scores, name = metrics.score_matrix(estimator, X), get_estimator_name(estimator, name)
        people = metrics.get_enrolled_people(estimator)
        return cls.from_predictions(y, scores, people, name=name, ax=ax, **options)


class CMCDisplay(IdentificationDisplay):
    """Cumulative match characteristic: how often the true person is among the best matches.

    This is closed-set identification. Strangers have no rank, so their samples are left out,
    with a warning and a note in the legend; :class:`DetectionIdentificationDisplay` counts them.
    A tie counts against the true person, and a score of ``-inf`` never identifies anyone.

    Parameters
    ----------
    rates : ndarray of shape (n_people,)
        The identification rate within rank 1, 2 and so on.
    name : str, optional
        For the legend.
    n_strangers : int, default=0
        The number of strangers' samples that were left out.

    Examples
    --------
    >>> CMCDisplay.from_predictions(["ann", "bo"], [[2, 1], [4, 3]], ["ann", "bo"]).rates
    array([0.5, 1. ])
    """

    def __init__(self, rates: np.ndarray, name: str | None = None, n_strangers: int = 0) -> None:
        self.rates, self.name, self.n_strangers = rates, name, n_strangers

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        scores: ArrayLike,
        classes: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw the curve from each sample's person and scores.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The person in each sample. Those not in ``classes`` are strangers.
        scores : array-like of shape (n_samples, n_people)
            Each sample's score against each enrolled person.
        classes : array-like of shape (n_people,)
            The people of the columns.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        CMCDisplay
            The display, already drawn.
        """
        strangers = metrics.stranger_mask(y_true, classes)
        if np.shape(scores) != (shape := (len(strangers), np.size(classes))):
            raise InputError(f"scores must have shape {shape}; got {np.shape(scores)}")
        enrolled = np.asarray(y_true)[~strangers], np.asarray(scores)[~strangers]
        rates = metrics.cumulative_match(*enrolled, classes)
        if strangers.any():
            warnings.warn(
                f"{strangers.sum()} of {len(strangers)} samples are of people who are not enrolled "
                "and are left out; DetectionIdentificationDisplay counts them",
                stacklevel=2,
            )
        return cls(rates, name, int(strangers.sum())).plot(ax, **style)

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
        CMCDisplay
            This display.
        """
        ax = self._prepare_axes(ax, "Rank", "Identification rate (%)")
        name = self.name
        if self.n_strangers:
            name = f"{name or 'enrolled people'} (without {self.n_strangers} strangers' samples)"
        self.line_ = draw_line(ax, np.arange(1, len(self.rates) + 1), 100 * self.rates, name, style)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        add_legend(ax, "lower right")
        return self


class DetectionIdentificationDisplay(IdentificationDisplay):
    """Open-set identification: the detection and identification rate against false alarms.

    The false alarm axis is logarithmic, and the curve starts at one false alarm.

    Parameters
    ----------
    false_alarm_rates, rates : ndarray of shape (n_points,)
        From :func:`~skbiofuse.metrics.detection_identification_curve`.
    name : str, optional
        For the legend.

    Examples
    --------
    >>> people, scores = ["ann", "bo", "cy"], [[5, 1], [4, 3], [2, 0]]
    >>> DetectionIdentificationDisplay.from_predictions(people, scores, ["ann", "bo"]).rates
    array([0.5, 0.5, 0. ])
    """

    def __init__(
        self, false_alarm_rates: np.ndarray, rates: np.ndarray, name: str | None = None
    ) -> None:
        self.false_alarm_rates, self.rates, self.name = false_alarm_rates, rates, name

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        scores: ArrayLike,
        classes: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        rank: int = 1,
        **style: Any,
    ) -> Self:
        """Draw the curve from each sample's person and scores.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The person in each sample. Those not in ``classes`` are strangers.
        scores : array-like of shape (n_samples, n_people)
            Each sample's score against each enrolled person.
        classes : array-like of shape (n_people,)
            The people of the columns.
        name : str, optional
            The system's name on the plot.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        rank : int, default=1
            The length of the list of candidates.
        **style : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        DetectionIdentificationDisplay
            The display, already drawn.
        """
        curve = metrics.detection_identification_curve(y_true, scores, classes, rank)
        return cls(curve[0], curve[1], name).plot(ax, **style)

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
        DetectionIdentificationDisplay
            This display.
        """
        ax = self._prepare_axes(ax, "False alarm rate (%)", "Detection and identification rate (%)")
        has_alarms = self.false_alarm_rates > 0
        x, y = 100 * self.false_alarm_rates[has_alarms], 100 * self.rates[has_alarms]
        self.line_ = draw_line(ax, x, y, self.name, style)
        ax.set(xscale="log", ylim=(0, 102))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
        add_legend(ax, "lower right")
        return self
