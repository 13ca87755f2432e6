"""scikit-image's frontal-face cascade, run on many windows at once and with graded scores.

scikit-image's own runner returns integer boxes and no confidence. Crops are several times
more stable when windows are averaged, weighted by their scores.
"""

from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename

from ..base import make_batch_slices

WINDOW_SIDE = 24
_PATTERNS_PER_BATCH = 2**14  # over all windows of a batch, whose corners then stay in cache
# The bit of a local binary pattern that each of its 3 x 3 cells sets, clockwise from top left.
_BITS = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]], dtype=np.uint8)


class _Stage(NamedTuple):
    rows: np.ndarray  # (4, 1, n_patterns): the edges of each pattern's cells
    columns: np.ndarray  # (1, 4, n_patterns)
    votes: np.ndarray  # (n_patterns, 256)
    threshold: float


def score_windows(
    image: np.ndarray, corners: np.ndarray, slack: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Find which 24 x 24 windows of an image hold a face.

    Parameters
    ----------
    image : ndarray of shape (rows, columns)
        Grey values in [0, 1].
    corners : ndarray of shape (n_windows, 2)
        The top row and left column of each window.
    slack : float
        The largest total deficit below the stages' thresholds that a window may have.

    Returns
    -------
    passed : ndarray
        Indices in ``corners`` of the windows that pass.
    scores : ndarray
        Their votes less the thresholds, summed over the stages.
    """
    # Integers make ties exact, and any wrap-around cancels in the cells' sums.
    integral = np.zeros((image.shape[0] + 1, image.shape[1] + 1), dtype=np.int32)
    integral[1:, 1:] = (image * 1023 + 0.5).astype(np.int32)
    integral = integral.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)
    starts = corners @ [integral.shape[1], 1]
    passed = np.arange(len(corners))
    scores, deficits = np.zeros((2, len(corners)), dtype=np.float32)
    for stage in _load_stages():
        if not len(passed):
            break
        batches = make_batch_slices(len(passed), _PATTERNS_PER_BATCH // len(stage.votes))
        margins = np.concatenate(
            [_compute_margins(stage, integral, starts[passed[batch]]) for batch in batches]
        )
        deficits -= np.minimum(margins, 0)
        is_active = deficits <= slack + 1e-4
        passed, scores, deficits = (
            passed[is_active],
            (scores + margins)[is_active],
            deficits[is_active],
        )
    return passed, scores


def _compute_margins(stage: _Stage, integral: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return a stage's votes less its threshold, for windows that start at these flat indices."""
    corners = (stage.rows * integral.shape[1] + stage.columns)[..., None] + starts
    grid = integral.take(corners, mode="wrap")  # none wraps, but this is the fastest mode
    strips = grid[1:] - grid[:-1]
    cells = strips[:, 1:] - strips[:, :-1]
    bits = (cells >= cells[1, 1]).view(np.uint8) * _BITS[..., None, None]
    patterns = bits.sum(axis=(0, 1), dtype=np.uint8)
    votes = stage.votes.take(patterns + 256 * np.arange(len(patterns))[:, None], mode="wrap")
    return votes.sum(axis=0) - stage.threshold


@cache
def _load_stages() -> list[_Stage]:
    root = ElementTree.parse(lbp_frontal_face_cascade_filename()).getroot()

    def parse_table(node: ElementTree.Element, tag: str, dtype: type) -> np.ndarray:
        return np.array([str(element.text).split() for element in node.iter(tag)], dtype=dtype)

    rectangles = parse_table(root, "rect", np.intp)
    stages = []
    for node in root.findall("cascade/stages/_"):
        trees, leaves = (
            parse_table(node, "internalNodes", np.int64),
            parse_table(node, "leafValues", np.float32),
        )
        left, top, width, height = rectangles[trees[:, 2]].T
        # Eight 32-bit words mark the patterns that take a tree's first leaf.
        takes_first_leaf = (trees[:, 3:, None] >> np.arange(32) & 1).reshape(len(trees), 256)
        edges = np.arange(4)[:, None]
        stages.append(
            _Stage(
                rows=(top + edges * height)[:, None],
                columns=(left + edges * width)[None],
                votes=np.where(takes_first_leaf, leaves[:, :1], leaves[:, 1:]),
                threshold=parse_table(node, "stageThreshold", float).item(),
            )
        )
    return stages
