"""Counting the faces that could be taken for a capture's subject."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import FrontEnd, check_captures
from ._pixels import Box

# Chosen on 855 LFW photos, of which 17% show a second face behind the subject or at the edge of
# the frame. The largest ratio of framed sizes there is 0.67.
MIN_SIZE_RATIO = 0.7
_FRAME_SIDES = 2.3  # the side of the square that a fully framed face needs, in head widths
_BACKGROUND_RATIO = 0.5  # a face narrower than this fraction of the main one never counts


class FaceCountMixin(FrontEnd):
    """Mixin that adds ``count_faces`` to a front end that searches for faces.

    A subclass implements ``_make_counter``, an extractor that returns each frame's count.
    """

    def _make_counter(self, captures: Any) -> Any:
        raise NotImplementedError

    def count_faces(self, X: Any) -> np.ndarray:
        """Count the faces of each capture that are comparable in size to the main face.

        A face counts if its size is at least 0.7 of the main face's. Near the edge of the frame,
        a face's size is capped at 0.87 times its distance from that edge. Within
        `skbiofuse.io.decoding_once`, this reuses the search of ``transform``.

        Parameters
        ----------
        X : sequence of captures
            Photos or videos; None for a missing capture.

        Returns
        -------
        ndarray of int, shape (n_captures,)
            0 where there is no face. For a video, the upper median over the frames with a face.
        """
        captures = check_captures(self, X, reset=False)
        counts = self._extract_all(captures, self._make_counter(captures))
        return np.array([np.sort(c)[len(c) // 2] if len(c) else 0 for c in counts], dtype=int)


def count_comparable_boxes(boxes: Sequence[Box], shape: tuple[int, ...]) -> int:
    """Count the boxes whose framed size is comparable to the main face's.

    Parameters
    ----------
    boxes : sequence of Box
        The main face's first. Each is as wide as a head.
    shape : tuple of int
        The image's rows and columns.

    Returns
    -------
    int
        At least 1.
    """
    sizes = np.array([compute_framed_size(box, shape) for box in boxes])
    is_foreground = [box.side >= _BACKGROUND_RATIO * boxes[0].side for box in boxes]
    return int(np.sum((sizes >= MIN_SIZE_RATIO * sizes[0]) & is_foreground))


def compute_framed_size(box: Box, shape: tuple[int, ...]) -> float:
    """Return a box's side, limited by its centre's distance from the edge of the image."""
    distance = min(box.row, box.column, shape[0] - box.row, shape[1] - box.column)
    return float(np.clip(2 * distance / _FRAME_SIDES, 0, box.side))
