"""A cheap test that accepts clear close crops of a face, so that they need no landmark fit.

It is a network with one hidden layer on the gradient histograms of a thumbnail, built by
``scripts/train_crop_classifier.py``. It never rejects: an image that it does not accept goes to
the landmark model.
"""

from functools import cache
from importlib.resources import files

import numpy as np

from ._gradients import compute_cell_weights, compute_orientation_planes, root_normalize
from ._pixels import resize

_THUMBNAIL_SIZE = (40, 32)
_CELL_SIZE = 4  # in thumbnail pixels


def is_clear_close_crop(images: np.ndarray) -> np.ndarray:
    """Return, for each image of a stack, whether it is certainly a close crop of a face."""
    return compute_crop_margins(describe_thumbnails(images), _load_classifier()) > 0


def compute_crop_margins(features: np.ndarray, model: dict[str, np.ndarray]) -> np.ndarray:
    """Return the classifier's output, whose bias includes the acceptance threshold."""
    hidden = np.maximum(np.vecmat(features, model["hidden_weights"]) + model["hidden_biases"], 0)
    return np.vecdot(hidden, model["output_weights"]) + model["output_bias"]


def describe_thumbnails(images: np.ndarray) -> np.ndarray:
    """Return the root-normalised orientation histograms of each image's cells, as one row."""
    planes = compute_orientation_planes(np.sqrt(resize(images, _THUMBNAIL_SIZE) + np.float32(0.01)))
    row_weights, column_weights = (
        compute_cell_weights(np.arange(_CELL_SIZE, length, _CELL_SIZE), _CELL_SIZE, length)
        for length in _THUMBNAIL_SIZE
    )
    histograms = np.moveaxis(row_weights @ planes @ column_weights.T, 1, 3)
    return root_normalize(histograms, floor=0.5).reshape(len(images), -1)


@cache
def _load_classifier() -> dict[str, np.ndarray]:
    with (files(__package__) / "crop_classifier.npz").open("rb") as file, np.load(file) as arrays:
        return {name: array.astype(np.float32) for name, array in arrays.items()}
