"""Validation of a scorer's ``background`` argument."""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from ..base import FrameSets, InputError, check_frames, check_people, contains_files


def check_background(scorer: Any, background: Any, X: Any) -> tuple[FrameSets, np.ndarray | None]:
    """Return the usable background features, and their people's indices if they are labelled.

    Files pass through the fitted steps that computed the features ``X`` from files.
    """
    y = None
    if isinstance(background, tuple) and len(background) == 2 and _are_labels(background[1]):
        background, y = background[0], check_people(background[1])
    if contains_files(background):
        if not (steps := getattr(X, "source_steps", ())):
            raise InputError(
                "background may hold files only in a Pipeline of skbiofuse steps that is fitted on "
                'files; otherwise pass features, or use Pipeline(transform_input=["background"])'
            )
        for step in steps:
            background = step.transform(background)
    sets = check_frames(scorer, background, reset=False)
    check_consistent_length(sets.lengths, y)
    if not (usable := sets.lengths > 0).any():
        raise InputError(f"no background capture is usable; the first: {sets.reasons[0]}")
    return sets[usable], None if y is None else np.unique(y[usable], return_inverse=True)[1]


def _are_labels(values: Any) -> bool:
    """Distinguish a vector of labels from one capture's features."""
    values = np.asarray(values)
    return values.ndim == 1 and (values.dtype.kind != "f" or bool((values % 1 == 0).all()))
