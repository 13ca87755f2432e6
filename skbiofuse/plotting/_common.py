"""Colours, axes and labels that the displays share."""

from typing import Any

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

GENUINE, IMPOSTOR, NEUTRAL = (
    "#0072b2",
    "#d55e00",
    "#555555",
)  # distinguishable with colour blindness


class Display:
    """Base of the displays.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes of the last ``plot``.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    def _prepare_axes(self, ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
        if ax is None:
            import matplotlib.pyplot as plt  # selects a backend, so only when no axes are given

            ax = plt.subplots(layout="constrained")[1]
        ax.set(xlabel=escape_label(xlabel), ylabel=escape_label(ylabel), axisbelow=True)
        ax.grid(True, alpha=0.25)
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def escape_label(name: object) -> str:
    """Escape a label: matplotlib reads ``$`` as mathematics and hides a leading ``_``."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def add_legend(ax: Axes, loc: Any = "best") -> None:
    """Show a legend if anything has a label."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=loc, fontsize="small")


def draw_line(ax: Axes, x: ArrayLike, y: ArrayLike, name: str | None, style: dict[str, Any]) -> Any:
    """Draw a line that is named in the legend, unless ``style`` gives another label."""
    return ax.plot(x, y, **{"label": None if name is None else escape_label(name), **style})[0]


def get_estimator_name(estimator: Any, name: str | None) -> str:
    """Return ``name``, or else that of the estimator's class (its last step's, for a Pipeline)."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return type(last).__name__ if name is None else name
