"""The structural type of a scorer whose templates a Verifier manages."""

from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from ..base import FrameSets


@runtime_checkable
class GalleryScorer(Protocol):  # numpydoc ignore=PR01
    """What a Verifier needs of a fitted scorer to summarize each capture only once.

    `BaseScorer` implements it and documents each method. No method modifies the scorer: a copy
    shares its unchanged arrays with the original, so that other threads can go on scoring.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The enrolled people, sorted.
    reference_ : ndarray of bool, shape (n_people,)
        Mask of the people from whom cohorts are drawn.
    requires_cohort : bool
        Whether scores are undefined with fewer than two people enrolled.
    """

    classes_: np.ndarray
    reference_: np.ndarray
    requires_cohort: bool

    def summarize_probes(self, X: Any) -> FrameSets:  # numpydoc ignore=PR01,RT01
        """Return the statistics of each capture, which do not depend on who is enrolled."""

    def score_summaries(
        self, summaries: FrameSets, people: np.ndarray
    ) -> np.ndarray:  # numpydoc ignore=PR01,RT01
        """Return the scores of each summary against ``classes_[people]``."""

    def add_templates(
        self, summaries: FrameSets, y: np.ndarray
    ) -> Self:  # numpydoc ignore=PR01,RT01
        """Return a copy with ``summaries`` enrolled under the labels ``y``."""

    def select_classes(
        self, kept: np.ndarray, refill: bool = True
    ) -> Self:  # numpydoc ignore=PR01,RT01
        """Return a copy with only the templates of ``classes_[kept]``."""

    def freeze_cohort(self) -> Self:  # numpydoc ignore=RT01
        """Return a copy whose number of reference people cannot grow."""
