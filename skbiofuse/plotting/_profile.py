"""The steps from a side-view photo to an opinion."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from ..profile import Trace, trace_capture
from ..scoring import Alignment, ChamferScorer
from ._common import GENUINE, IMPOSTOR, escape_label


class ProfileDisplay:
    """Segmentation, profile, distance map and alignment (Sanderson and Paliwal 1999, figures 1, 2).

    Parameters
    ----------
    photo : ndarray of shape (height, width, 3)
        The side view.
    trace : Trace
        The head's mask and the profile found in it.
    alignment : Alignment
        From ``ChamferScorer.align``.
    name : str, optional
        Whose reference the profile was aligned with.

    Attributes
    ----------
    axes_ : ndarray of 4 matplotlib.axes.Axes
        The panels of the last ``plot``.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skbiofuse.datasets import make_people
    >>> photos = make_people(2, 2, modalities=["profile"]).data["profile"]
    >>> [ax.get_title() for ax in ProfileDisplay.from_photos(photos[1], photos[0]).axes_[:2]]
    ['Segmentation', 'Profile']
    """

    def __init__(
        self, photo: np.ndarray, trace: Trace, alignment: Alignment, name: Any = "reference"
    ) -> None:
        self.photo, self.trace, self.alignment, self.name = photo, trace, alignment, name

    @classmethod
    def from_estimator(
        cls, estimator: Any, photo: Any, claim: Any = None, *, axes: Sequence[Axes] | None = None
    ) -> Self:
        """Show how a photo matches an enrolled person.

        Parameters
        ----------
        estimator : ChamferScorer, or Pipeline that ends in one
            A fitted profile expert.
        photo : path or array
            A side view. One without a profile raises UnusableCaptureError, with the reason.
        claim : str or int, optional
            One of the expert's ``classes_``; by default the best match.
        axes : sequence of 4 Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        ProfileDisplay
            The display, already drawn.
        """
        scorer = estimator[-1] if hasattr(estimator, "steps") else estimator
        if not isinstance(scorer, ChamferScorer):
            raise TypeError(f"expected a ChamferScorer, got {type(scorer).__name__}")
        image, trace = trace_capture(photo)
        claim = scorer.predict([trace.profile])[0] if claim is None else claim
        return cls(image, trace, scorer.align(trace.profile, claim), claim).plot(axes)

    @classmethod
    def from_photos(cls, photo: Any, reference: Any, *, axes: Sequence[Axes] | None = None) -> Self:
        """Show how one side view matches another, under a default ChamferScorer.

        Parameters
        ----------
        photo : path or array
            A side view.
        reference : path or array
            The side view to match it against.
        axes : sequence of 4 Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        ProfileDisplay
            The display, already drawn.
        """
        scorer = ChamferScorer().fit([trace_capture(reference)[1].profile], ["reference"])
        return cls.from_estimator(scorer, photo, "reference", axes=axes)

    def plot(self, axes: Sequence[Axes] | None = None) -> Self:
        """Draw the four panels, in ``axes`` or in a new figure.

        Parameters
        ----------
        axes : sequence of 4 Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        ProfileDisplay
            This display.
        """
        if axes is None:
            import matplotlib.pyplot as plt  # selects a backend, so only when no axes are given

            figure = plt.figure(figsize=(11, 4.2), layout="constrained")
            axes = figure.subplots(1, 4, width_ratios=[2, 1, 1, 1])
        self.axes_ = np.array(axes, dtype=object)
        head, profile, distances, aligned = self.axes_
        self.figure_ = head.figure
        self._draw_photo(head, profile)
        self._draw_match(distances, aligned)
        return self

    def _draw_photo(self, head: Axes, profile: Axes) -> None:
        for ax, title in [(head, "Segmentation"), (profile, "Profile")]:
            ax.imshow(self.photo)
            ax.set(title=title, xticks=[], yticks=[])
        y, x = np.indices(self.trace.mask.shape)
        pixels = self.trace.view.to_photo(x + 1j * y)
        head.contourf(
            pixels.real, pixels.imag, self.trace.mask, [0.5, 1], colors=GENUINE, alpha=0.4
        )
        points = self.trace.in_photo
        profile.plot(points.real, points.imag, ".", color=IMPOSTOR, markersize=2)
        middle, height = points.mean(), np.ptp(points.imag)
        profile.set_xlim(middle.real + height * np.array([-0.28, 0.28]))
        profile.set_ylim(middle.imag + height * np.array([0.65, -0.65]))

    def _draw_match(self, distances: Axes, aligned: Axes) -> None:
        reference, points = self.alignment.reference, self.alignment.points
        x, y = reference.grid()
        distances.contourf(x, y, np.abs(reference.distances), 24, cmap="gray")
        distances.set(title=f"Distance map: {escape_label(self.name)}", ylabel="nose lengths")
        for line, color, label in [
            (reference.contour, GENUINE, self.name),
            (points, IMPOSTOR, "probe"),
        ]:
            aligned.plot(
                line.real, line.imag, ".", color=color, markersize=2, label=escape_label(label)
            )
        aligned.set_title(f"Alignment: {self.alignment.opinion:.4f}")
        aligned.legend(loc="upper right", fontsize="small", markerscale=4, handletextpad=0)
        for ax in (distances, aligned):
            ax.set(xlim=(x[0], x[-1]), ylim=(y[-1], y[0]), aspect="equal")
