"""Histograms of edges and lines by orientation, for the landmark model and the descriptors."""

import numpy as np

N_ORIENTATIONS = 8
_ANGLES = 2 * np.pi * np.arange(N_ORIENTATIONS) / N_ORIENTATIONS
# The permutation of the planes when the image is mirrored.
MIRRORED_ORIENTATIONS = (4, 3, 2, 1, 0, 7, 6, 5)
MIRRORED_CURVATURES = (0, 1, 3, 2, 4, 5, 7, 6)
# Each row takes a pixel's derivatives, and last their magnitude, to the response of one plane.
# An edge's response ends at the neighbouring orientations, and a line's where it is weak.
_EDGE_FILTERS = np.array([[np.cos(a), np.sin(a), -np.cos(_ANGLES[1])] for a in _ANGLES], np.float32)
_LINE_FILTERS = np.column_stack([np.vstack([np.eye(4), -np.eye(4)]), [-0.2] * 8]).astype(np.float32)


def compute_orientation_planes(images: np.ndarray, power: float = 1.0) -> np.ndarray:
    """Distribute each pixel's gradient magnitude, raised to ``power``, over the nearest bins.

    The result has shape (n_images, N_ORIENTATIONS, rows, columns), and is 0 along the border.
    """
    terms = np.zeros((3, *images.shape), dtype=np.float32)
    np.subtract(images[:, 1:-1, 2:], images[:, 1:-1, :-2], out=terms[0, :, 1:-1, 1:-1])
    np.subtract(images[:, 2:, 1:-1], images[:, :-2, 1:-1], out=terms[1, :, 1:-1, 1:-1])
    np.sqrt(np.einsum("k...,k...->...", terms[:2], terms[:2]), out=terms[2])
    return _apply_rectified_filters(_EDGE_FILTERS, terms, power)


def compute_curvature_planes(images: np.ndarray, power: float) -> np.ndarray:
    """Return the strength of dark lines, then of bright lines, along four directions.

    They are the positive and negative second derivatives across, down and along both diagonals.
    The result has the shape of ``compute_orientation_planes``.
    """
    above, level, below = images[:, :-2], images[:, 1:-1], images[:, 2:]
    middle = 2 * level[..., 1:-1]
    second_x = level[..., 2:] + level[..., :-2] - middle
    second_y = below[..., 1:-1] + above[..., 1:-1] - middle
    mixed = (below[..., 2:] + above[..., :-2] - below[..., :-2] - above[..., 2:]) / 4
    mean = (second_x + second_y) / 2
    terms = np.zeros((5, *images.shape), dtype=np.float32)
    terms[:4, :, 1:-1, 1:-1] = second_x, second_y, mean + mixed, mean - mixed
    np.sqrt(2 * np.einsum("k...,k...->...", terms[:4], terms[:4]), out=terms[4])
    return _apply_rectified_filters(_LINE_FILTERS, terms, power)


def _apply_rectified_filters(filters: np.ndarray, terms: np.ndarray, power: float) -> np.ndarray:
    """Return the positive responses to ``terms``, with the magnitude raised to ``power``."""
    pixels = terms.reshape(*terms.shape[:2], -1)
    pixels[-1] += 1e-6
    if power != 1:
        pixels *= pixels[-1] ** (power - 1)
    planes = filters @ pixels.swapaxes(0, 1)
    np.maximum(planes, np.zeros_like(planes[0, 0]), out=planes)  # a row is faster than a scalar
    return planes.reshape(*planes.shape[:2], *terms.shape[2:])


def compute_cell_weights(centres: np.ndarray, radius: float, length: int) -> np.ndarray:
    """Return a triangular window around each centre, along an axis of ``length`` pixels."""
    distances = centres.astype(np.float32)[..., None] - np.arange(0.5, length, dtype=np.float32)
    return (1 - np.abs(distances) / np.float32(radius)).clip(0, 1)


def root_normalize(histograms: np.ndarray, floor: float) -> np.ndarray:
    """Divide each histogram (the last axis) by its sum and take square roots, as RootSIFT does.

    The first axis counts images. ``floor`` times an image's mean sum is added to each of its sums,
    so that noise in flat areas stays small.
    """
    sums = np.einsum("...i->...", histograms)[..., None]  # faster than sum along a short axis
    totals = sums.sum(axis=tuple(range(1, sums.ndim)), keepdims=True).astype(float)
    sums += (floor * totals / sums[0].size + 1e-9).astype(sums.dtype)
    return np.sqrt(histograms / sums)
