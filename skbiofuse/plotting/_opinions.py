"""Two experts' opinions, a fuser's boundary between them, and how noise moves them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .. import evaluation, metrics
from ..base import InputError, check_option
from ..fusion import BaseThresholdFuser
from ..verification import OpinionTransformer, split_claim_pipeline
from ._common import GENUINE, IMPOSTOR, NEUTRAL, Display, add_legend
from ._scores import compute_plot_range

_MAX_POINTS = 1500  # of each class; more would overlap
_GRID_SIZE = 150


class OpinionDisplay(Display):
    """A scatter of claims by two experts' opinions (Sanderson and Paliwal 2003, figures 2 and 3).

    With the same claims under noise, the clean ones fade and an arrow shows how each class's
    median moves. Large classes are drawn as a fixed random sample.

    Parameters
    ----------
    opinions : DataFrame of shape (n_claims, 2)
        The horizontal and the vertical expert.
    genuine : ndarray of shape (n_claims,)
        True for genuine claims.
    noisy : DataFrame of shape (n_claims, 2), optional
        The same claims under noise.
    grid : pair of ndarray, optional
        The horizontal and vertical positions at which ``margins`` were computed.
    margins : sequence of ndarray, default=()
        The fuser's score less its threshold on the grid; a second one if noise changes it.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = pd.DataFrame({"face": [0, 1, 3, 4], "speech": [1, 0, 4, 3]}), [0, 0, 1, 1]
    >>> OpinionDisplay.from_estimator(LogisticRegression().fit(X, y), X, y).ax_.get_ylabel()
    'speech opinion'
    """

    def __init__(
        self,
        opinions: pd.DataFrame,
        genuine: np.ndarray,
        noisy: pd.DataFrame | None = None,
        grid: Sequence[np.ndarray] = (),
        margins: Sequence[np.ndarray] = (),
    ) -> None:
        self.opinions, self.genuine, self.noisy = opinions, genuine, noisy
        self.grid, self.margins = grid, margins

    @classmethod
    def from_estimator(
        cls,
        fuser: Any,
        X: Any,
        y: ArrayLike,
        *,
        X_noisy: Any = None,
        columns: Sequence[Any] | None = None,
        threshold: float = 0.0,
        ax: Axes | None = None,
    ) -> Self:
        """Draw claims and the boundary of any fitted binary classifier.

        Parameters
        ----------
        fuser : estimator
            Fitted on rows like ``X``. Or a Verifier: then ``X`` and ``X_noisy`` hold samples,
            ``y`` their people, and the boundary is that of its ``fusion_``. A Pipeline that starts
            with an OpinionTransformer takes samples too, or its own table of claims.
        X : DataFrame or array-like of shape (n_claims, n_columns)
            Opinions, and any quality columns. For the boundary, the columns that are not drawn
            are held at their medians, so a fuser that adapts to quality shows a second, dashed
            boundary for ``X_noisy``.
        y : array-like of shape (n_claims,)
            1 for genuine claims.
        X_noisy : like ``X``, optional
            The same claims under noise.
        columns : pair of column names (positions for an array), optional
            The experts to draw; by default the first two.
        threshold : float, default=0
            On the fuser's ``decision_function``. A Verifier uses its own.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        OpinionDisplay
            The display, already drawn.
        """
        fuser = getattr(fuser, "best_estimator_", fuser)
        score_rows, has_names = partial(metrics.decision_scores, fuser), hasattr(X, "columns")
        is_verifier = hasattr(fuser, "trials")
        if is_verifier or isinstance(getattr(fuser, "steps", [[None]])[0][-1], OpinionTransformer):
            X_noisy = None if X_noisy is None else _compute_claim_rows(fuser, X_noisy, y)[0]
            X, y = _compute_claim_rows(fuser, X, y)
            if is_verifier:
                score_rows, has_names, threshold = partial(_compute_margins, fuser), True, 0
            else:
                classifier = split_claim_pipeline(fuser)[1]
                score_rows = partial(metrics.decision_scores, classifier)
                has_names = hasattr(classifier, "feature_names_in_")
        display = cls._from_rows(y, X, X_noisy, columns)
        display.grid = [np.linspace(*limits, _GRID_SIZE) for limits in display._compute_limits()]
        drawn = dict(zip(display.opinions, map(np.ravel, np.meshgrid(*display.grid)), strict=True))
        margins = []
        for table in (pd.DataFrame(rows) for rows in (X, X_noisy) if rows is not None):
            medians = table.replace([np.inf, -np.inf], np.nan).median().to_dict()
            points = pd.DataFrame(medians | drawn)
            scores = score_rows(points if has_names else points.to_numpy())
            margins.append(np.reshape(scores - threshold, (_GRID_SIZE, _GRID_SIZE)))
        display.margins = margins[:1] if np.array_equal(margins[0], margins[-1]) else margins
        return display.plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        opinions: Any,
        *,
        X_noisy: Any = None,
        columns: Sequence[Any] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw claims without a boundary.

        Parameters
        ----------
        y_true : array-like of shape (n_claims,)
            1 or True for a genuine claim; 0, -1 or False for an impostor claim.
        opinions : DataFrame or array-like of shape (n_claims, n_columns)
            A column per expert.
        X_noisy : DataFrame or array-like, optional
            The same claims under noise.
        columns : pair of column names or positions, optional
            The experts to draw; by default the first two.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        OpinionDisplay
            The display, already drawn.
        """
        return cls._from_rows(y_true, opinions, X_noisy, columns).plot(ax)

    @classmethod
    def _from_rows(cls, y: ArrayLike, X: Any, X_noisy: Any, columns: Sequence[Any] | None) -> Self:
        table = pd.DataFrame(X)
        pair = list(table.columns[:2] if columns is None else columns)
        if len(pair) != 2:
            raise InputError(f"the scatter needs two experts; got {pair}")
        for column in pair:
            check_option(column, "a column", table.columns)
        if X_noisy is not None and np.shape(X_noisy) != table.shape:
            raise InputError(f"X_noisy must hold the same claims as X, in shape {table.shape}")
        genuine = metrics.check_scores(y, np.zeros(len(table)))[0]
        return cls(table[pair], genuine, None if X_noisy is None else pd.DataFrame(X_noisy)[pair])

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the claims, the boundaries and the medians' paths under noise.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        OpinionDisplay
            This display.
        """
        names = [f"Expert {c}" if isinstance(c, int) else c for c in self.opinions.columns]
        ax = self._prepare_axes(ax, f"{names[0]} opinion", f"{names[1]} opinion")
        self._draw_class(ax, ~self.genuine, "impostor", IMPOSTOR, "x")
        self._draw_class(ax, self.genuine, "genuine", GENUINE, "o")
        for margin, dashes, label in zip(
            self.margins, ("solid", "dashed"), ("boundary", "boundary in noise"), strict=False
        ):
            if (margin > 0).any() and (margin <= 0).any():
                ax.contour(*self.grid, np.nan_to_num(margin), [0], colors="k", linestyles=dashes)
                ax.plot([], [], color="k", linestyle=dashes, label=label)
        xlim, ylim = self._compute_limits()
        ax.set(xlim=xlim, ylim=ylim)
        add_legend(ax)
        return self

    def _draw_class(
        self, ax: Axes, members: np.ndarray, name: str, color: str, marker: Any
    ) -> None:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(members))[:_MAX_POINTS]
        style: dict[str, Any] = {"s": 12, "color": color, "marker": marker, "linewidths": 0.7}
        clean = self.opinions.iloc[rows]
        if self.noisy is None:
            ax.scatter(*clean.to_numpy(float).T, alpha=0.6, label=name, **style)
            return
        noisy = self.noisy.iloc[rows]
        ax.scatter(*clean.to_numpy(float).T, alpha=0.12, label=f"{name}, clean", **style)
        ax.scatter(*noisy.to_numpy(float).T, alpha=0.7, label=f"{name}, in noise", **style)
        arrow = {"arrowstyle": "-|>", "color": NEUTRAL, "linewidth": 2}
        ax.annotate("", tuple(noisy.median()), tuple(clean.median()), arrowprops=arrow)

    def _compute_limits(self) -> list[tuple[float, float]]:
        tables = [t.to_numpy(float) for t in (self.opinions, self.noisy) if t is not None]
        groups = [table[members] for table in tables for members in (self.genuine, ~self.genuine)]
        limits = []
        for axis in (0, 1):
            low, high = compute_plot_range(*(group[:, axis] for group in groups))
            padding = 0.04 * (high - low) or 1.0
            limits.append((low - padding, high + padding))
        return limits


def _compute_claim_rows(system: Any, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the named opinions and the labels of a Verifier's or a Pipeline's claims."""
    if hasattr(system, "trials"):
        return system.trials(X, y)
    transformer = system.steps[0][1]
    if transformer.claim not in pd.DataFrame(X):
        X, y = evaluation.make_claim_table(X, y, metrics.get_enrolled_people(system))
        X = X.rename(columns={"claim": transformer.claim})
    rows = np.asarray(transformer.transform(X))
    return pd.DataFrame(rows, columns=transformer.get_feature_names_out()), y


def _compute_margins(verifier: Any, rows: pd.DataFrame) -> np.ndarray:
    """Return a Verifier's scores of claim rows, less its threshold."""
    fusion = verifier.fusion_
    if isinstance(fusion[-1] if hasattr(fusion, "steps") else fusion, BaseThresholdFuser):
        return fusion.decision_function(rows)
    return metrics.decision_scores(fusion, rows, centre=False) - verifier.threshold_
