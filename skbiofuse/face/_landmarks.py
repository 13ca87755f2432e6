"""Facial landmarks by cascaded regression: the supervised descent method.

Each stage rotates the face upright by the current landmarks, describes the gradients around each
of them, and corrects them by a linear function of those descriptors (Xiong and De la Torre 2013).
A classifier of the last descriptors then decides whether the landmarks lie on a face.
``scripts/train_face_landmarks.py`` builds the model.

A point is the complex number x + iy, in pixels from the image's top left corner.
The functions fit several faces at once, and each fit is the same as it would be alone.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ._gradients import compute_cell_weights, compute_orientation_planes, root_normalize
from ._pixels import Box, cut, warp_similarity

# The spacing of each stage's 3 x 3 histogram cells, in pixels of the stage's patch.
CELL_SIZES = (8.0, 6.0, 4.0, 4.0)
_CELL_OFFSETS = np.array([-1.0, 0.0, 1.0])
_PATCH_SIDE, _PATCH_SPAN = 60, 1.2  # a stage's patch: in pixels, and in sides of the face's box
_REGION_SIDE, _REGION_SPAN = 108, 1.8  # the same for the region that the patches are cut from


class LandmarkModel(NamedTuple):
    """The arrays of the model. Shapes are measured in box sides, from the box's centre."""

    mean_shape: np.ndarray  # (n_landmarks,), complex
    projections: np.ndarray  # (n_stages, n_features, rank)
    corrections: np.ndarray  # (n_stages, rank, n_landmarks), complex
    offsets: np.ndarray  # (n_stages, n_landmarks), complex
    hidden_weights: np.ndarray  # (n_features, n_hidden)
    hidden_biases: np.ndarray  # (n_hidden,)
    output_weights: np.ndarray  # (n_hidden,)
    output_bias: np.ndarray  # ()


class Landmarks(NamedTuple):
    """Landmarks in an image, the box that fits them, and the log odds that they are on a face."""

    points: np.ndarray
    box: Box
    log_odds: float


@cache
def load_landmark_model() -> LandmarkModel:
    """Load the model that ships with the package."""
    with (files(__package__) / "landmarks.npz").open("rb") as file, np.load(file) as arrays:
        return LandmarkModel(
            **{name: a.astype(np.promote_types(a.dtype, np.float32)) for name, a in arrays.items()}
        )


def fit_landmarks(images: Sequence[np.ndarray], boxes: Sequence[Box]) -> list[Landmarks]:
    """Move the mean shape from each box onto the nearest face, and classify the result."""
    model = load_landmark_model()
    shapes, features = regress_landmarks(images, boxes, model)
    hidden = np.maximum(np.vecmat(features, model.hidden_weights) + model.hidden_biases, 0)
    log_odds = np.vecdot(hidden, model.output_weights) + model.output_bias
    return [
        Landmarks(points, fit_box(points, model.mean_shape), odds)
        for points, odds in zip(shapes, log_odds.tolist(), strict=True)
    ]


def regress_landmarks(
    images: Sequence[np.ndarray], boxes: Sequence[Box], model: LandmarkModel
) -> tuple[np.ndarray, np.ndarray]:
    """Run the stages from a box per image; return the landmarks and the last descriptors."""
    regions, scales, origins = zip(*map(cut_region, images, boxes, strict=True), strict=True)
    points = np.tile(make_initial_shape(model.mean_shape), (len(regions), 1))
    stages = zip(CELL_SIZES, model.projections, model.corrections, model.offsets, strict=True)
    for cell_size, projection, correction, offset in stages:
        features, transforms = describe_landmarks(regions, points, model.mean_shape, cell_size)
        points += transforms[:, None] * (
            (features[:, None] @ projection @ correction)[:, 0] + offset
        )
    return np.array(origins)[:, None] + np.array(scales)[:, None] * points, features


def cut_region(image: np.ndarray, box: Box) -> tuple[Image.Image, complex, complex]:
    """Return the region around a box; its point ``z`` is the image's ``origin + scale * z``."""
    pixels = cut(image, box.moved(0, _REGION_SPAN), (_REGION_SIDE, _REGION_SIDE))
    scale = box.side * _REGION_SPAN / _REGION_SIDE * np.exp(1j * box.angle)
    origin = complex(box.column, box.row) - scale * _REGION_SIDE * (0.5 + 0.5j)
    # The square root equalises the strength of edges in light and in shadow.
    return Image.fromarray(np.sqrt(np.maximum(pixels, 0) + np.float32(0.01))), scale, origin


def make_initial_shape(mean_shape: np.ndarray) -> np.ndarray:
    """Return the mean shape at the centre of a region."""
    return _REGION_SIDE * (mean_shape.astype(complex) / _REGION_SPAN + 0.5 + 0.5j)


def describe_landmarks(
    regions: Sequence[Image.Image], points: np.ndarray, mean_shape: np.ndarray, cell_size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the descriptors of each row of landmarks, and the ``transform`` of its box."""
    n_faces, n_points = points.shape
    transforms, centres = fit_similarity(mean_shape, points)
    steps = transforms * _PATCH_SPAN / _PATCH_SIDE
    corners = centres - steps * _PATCH_SIDE * (0.5 + 0.5j)
    views = zip(regions, steps.tolist(), corners.tolist(), strict=True)
    planes = compute_orientation_planes(
        np.array([warp_similarity(*view, (_PATCH_SIDE,) * 2) for view in views])
    )
    patch_points = (points - corners[:, None]) / steps[:, None]
    cells = np.array([patch_points.real, patch_points.imag])[..., None] + cell_size * _CELL_OFFSETS
    column_weights, row_weights = compute_cell_weights(cells, cell_size, _PATCH_SIDE)
    flat_shape = (n_faces, -1, _PATCH_SIDE)
    strips = column_weights.reshape(flat_shape) @ planes.reshape(flat_shape).mT
    histograms = row_weights @ strips.reshape(n_faces, n_points, -1, _PATCH_SIDE).mT
    # The model takes each landmark's values by row of cells, then orientation, then column.
    histograms = histograms.reshape(n_faces, n_points, 3, 3, -1).mT.reshape(n_faces, n_points, -1)
    return root_normalize(histograms, floor=0.1).reshape(n_faces, -1), transforms


def fit_similarity(source: np.ndarray, target: np.ndarray) -> tuple[Any, Any]:
    """Return the ``transform`` (scale and rotation) and shift that best map source onto target.

    ``target`` is one shape, or has a row per shape.
    """
    centre = source.sum() / len(source)
    centred = source - centre
    transform = np.vecdot(centred, target) / np.vdot(centred, centred)
    return transform, target.sum(axis=-1) / len(source) - transform * centre


def fit_box(points: np.ndarray, mean_shape: np.ndarray) -> Box:
    """Return the box in which the mean shape comes closest to these landmarks."""
    transform, centre = fit_similarity(mean_shape, points)
    return Box(centre.imag, centre.real, abs(transform), float(np.angle(transform)))
