"""Dense histograms of edges and lines on an aligned face."""

import numbers
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils import check_scalar

from ..base import BatchExtractor, FrameSets, FrontEnd, make_batch_slices
from ._captures import MAX_FRAMES
from ._gradients import (
    MIRRORED_CURVATURES,
    MIRRORED_ORIENTATIONS,
    N_ORIENTATIONS,
    compute_cell_weights,
    compute_curvature_planes,
    compute_orientation_planes,
    root_normalize,
)
from ._pixels import CROP_SIZE, blur, load_crops

# From the forehead to the chin and from cheek to cheek: hair and background vary with the session.
_INNER_FACE = np.s_[21:111, 9:83]
_CELL_SIZE = 4  # pixels
_CELLS = (21, 17)  # rows and columns; they give 20 x 16 overlapping blocks of 2 x 2 cells
_REGIONS = (10, 4)  # in half of the face; a region is 2 x 2 blocks
_POWER = 0.7  # below 1, so that the strong edges of shadows and glasses have less weight
_LINE_BLUR = 1.1  # pixels
_CROPS_PER_BATCH = 8
REGION_SIZE: int = 2 * 4 * 4 * N_ORIENTATIONS  # edges and lines, blocks, cells, orientations


class FaceHOGTransformer(FrontEnd):
    """Describe an aligned face by histograms of oriented gradients (HOG) and of curvatures.

    The first and second derivatives of the inner face are pooled by orientation in cells of 4 x 4
    pixels. Each block of 2 x 2 cells is normalised for contrast [1]. The blocks of the face and
    of its mirror image are averaged, which lessens the effects of side light and of a turned head,
    and leaves half a face to describe. An image gives one vector of 40 regions, row by row, with
    256 consecutive values for each: the layout that :class:`RegionWhitener` takes.

    Captures are the crops of :class:`FaceAligner`.

    Parameters
    ----------
    max_frames : int, default=6
        Images taken from a video, folder or list, evenly spread.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    References
    ----------
    [1] Dalal and Triggs, "Histograms of oriented gradients for human detection", CVPR 2005.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((112, 92))
    >>> FaceHOGTransformer().transform([image])[0].shape
    (1, 10240)
    """

    def __init__(self, max_frames: int = MAX_FRAMES, n_jobs: int | None = None) -> None:
        self.max_frames = max_frames
        self.n_jobs = n_jobs

    def _extractor(self) -> BatchExtractor:
        check_scalar(self.max_frames, "max_frames", numbers.Integral, min_val=1)
        load = partial(load_crops, size=CROP_SIZE, max_frames=self.max_frames)
        return BatchExtractor(load, _describe_captures)

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, np.prod(_REGIONS) * REGION_SIZE), dtype=np.float32)


def _describe_captures(captures: list[np.ndarray]) -> FrameSets:
    crops = FrameSets.from_list(captures)
    batches = make_batch_slices(len(crops.frames), _CROPS_PER_BATCH)
    return crops.with_frames(
        np.concatenate([_describe_crops(crops.frames[batch]) for batch in batches])
    )


def _describe_crops(crops: np.ndarray) -> np.ndarray:
    faces = np.ascontiguousarray(crops)[:, *_INNER_FACE]  # the layout would affect rounding
    # The offset scales with the exposure, so that a darker copy gives the same descriptor.
    exposures = faces.mean(axis=(1, 2), keepdims=True) + np.float32(1e-6)
    faces = np.sqrt(faces / exposures + np.float32(0.02))
    edges = _compute_blocks(compute_orientation_planes(faces, _POWER), MIRRORED_ORIENTATIONS)
    lines = _compute_blocks(
        compute_curvature_planes(blur(faces, _LINE_BLUR), _POWER), MIRRORED_CURVATURES
    )
    rows, columns = _REGIONS
    regions = np.concatenate([edges, lines], axis=3).reshape(len(crops), rows, 2, columns, 2, -1)
    return regions.swapaxes(2, 3).reshape(len(crops), -1)


def _compute_blocks(planes: np.ndarray, mirrored: tuple[int, ...]) -> np.ndarray:
    """Average the left half's blocks with the mirror image's: (n_images, rows, columns, values)."""
    row_weights, column_weights = map(_make_pooling_matrix, _CELLS, planes.shape[2:], strict=True)
    cells = (row_weights @ planes @ column_weights.T).reshape(len(planes), -1)
    halves = root_normalize(cells.take(_make_block_indices(mirrored), axis=1), floor=0.1)
    return (halves[:, 0] + halves[:, 1]) / 2


@cache
def _make_block_indices(mirrored: tuple[int, ...]) -> np.ndarray:
    """Return each block value's index into the cells, as (2 halves, rows, columns, values)."""
    cells = np.arange(N_ORIENTATIONS * np.prod(_CELLS)).reshape(N_ORIENTATIONS, *_CELLS)
    halves = np.stack([cells, cells[mirrored, :, ::-1]])[..., : _CELLS[1] // 2 + 1]
    windows = np.moveaxis(sliding_window_view(halves, (2, 2), axis=(2, 3)), 1, 3)
    return windows.reshape(*windows.shape[:3], -1)


@cache
def _make_pooling_matrix(n_cells: int, length: int) -> np.ndarray:
    """Return the weights of cells that lie in the middle of an axis, as (n_cells, length)."""
    centres = length / 2 + _CELL_SIZE * (np.arange(n_cells) - (n_cells - 1) / 2)
    return compute_cell_weights(centres, _CELL_SIZE, length)
