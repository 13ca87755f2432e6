"""One HTML page that needs no other file, no network and no script."""

import base64
import io
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__, evaluation
from ..base import open_atomic, printable
from ._formatting import format_interval, format_percent, format_table

DET_CAPTION = (
    "Lower left is better. A curve ends at its last error. Dots mark the thresholds in use, and "
    "are hollow where one kind of error never occurred."
)
_MAX_PEOPLE = 10


@dataclass
class Page:
    """A report in reading order: the answer, its rates, plots, tables and settings."""

    title: str
    answer: list[str]
    settings: Mapping[str, Any]
    remark: str = ""
    rates: list[tuple[str, str, str]] = field(default_factory=list)
    plots: list[tuple[str, str]] = field(default_factory=list)
    tables: list[tuple[str, pd.DataFrame]] = field(default_factory=list)

    def add_rate(self, name: str, rate: float, low: float, high: float) -> None:
        """Show a rate and its interval under the answer."""
        self.rates.append(
            (name, format_percent(rate), f"95% interval {format_interval(low, high)}")
        )

    @contextmanager
    def add_plot(self, caption: str) -> Iterator[Any]:
        """Yield axes to draw on, and then add them to the page as an image."""
        import matplotlib  # slow to import, and text output does not need it
        from matplotlib.figure import Figure
        from matplotlib.text import Text

        figure = Figure(figsize=(5, 4.5), layout="constrained")
        ax = figure.subplots()
        yield ax
        if (legend := ax.get_legend()) is not None:  # move it off the data
            legend.remove()
            max_label_length = max(len(text.get_text()) for text in legend.get_texts())
            n_columns = max(1, 76 // (max_label_length + 7))
            figure.legend(
                loc="outside lower center", ncols=n_columns, fontsize="small", frameon=False
            )
        for text in figure.findobj(Text):  # control characters are not valid XML
            text.set_text(printable(text.get_text(), multiline=True))
        svg = io.BytesIO()
        # Text stays text, so the browser's fonts draw any script that matplotlib's font lacks.
        style = {"svg.hashsalt": "skbiofuse", "svg.fonttype": "none"}
        with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        self.plots.append((caption, base64.b64encode(svg.getvalue()).decode()))

    def add_person_errors(self, name: str, genuine: Any, margins: np.ndarray, people: Any) -> None:
        """Add a table of the people with the highest error rates, if the people are known."""
        if people is None:
            return
        errors = evaluation.errors_per_person(genuine, margins, people[0], people[1])
        total = errors[["far", "frr", "posing_far"]].sum(axis=1)
        worst = errors.loc[total[total > 0].nlargest(_MAX_PEOPLE).index]
        if len(worst):
            self.tables.append((f"People with the most errors under {name}", format_table(worst)))

    def write(self, path: str | os.PathLike) -> None:
        """Write the page. Markup and control characters in names and settings are escaped."""
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            finalize=partial(printable, multiline=True),
            undefined=jinja2.StrictUndefined,
        )
        versions = [f"skbiofuse {__version__}"]
        versions += [f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "pandas")]
        html = environment.get_template("page.html").render(page=self, versions=", ".join(versions))
        with open_atomic(path) as file:
            file.write(html)
