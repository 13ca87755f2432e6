"""Operations on stacks of grey images, which the face stages share."""

import cmath
import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..base import UnusableCaptureError
from ..io import load_images

CROP_SIZE = (112, 92)
_BLANK_RANGE = 1e-4  # above rounding error, far below one grey level


class Box(NamedTuple):
    """A square in an image, rotated clockwise by ``angle`` radians.

    Parameters
    ----------
    row, column : float
        Its centre, in pixels from the image's top left corner.
    side : float
        In pixels.
    angle : float, default=0.0
        In radians.
    """

    row: float
    column: float
    side: float
    angle: float = 0.0

    def moved(self, shift: complex, zoom: float) -> Box:
        """Shift the box along its own axes, and resize it.

        Parameters
        ----------
        shift : complex
            Fractions of the side: across (real) and down (imaginary).
        zoom : float
            The factor on the side.

        Returns
        -------
        Box
            The new box, at the same angle.
        """
        offset = shift * self.side * np.exp(1j * self.angle)
        return Box(self.row + offset.imag, self.column + offset.real, self.side * zoom, self.angle)


def check_size(size: Any) -> tuple[int, int]:
    """Validate the size of an image.

    Parameters
    ----------
    size : (int, int)
        Rows and columns.

    Returns
    -------
    tuple of int
        The same, as plain integers.

    Raises
    ------
    ValueError
        Unless ``size`` is two positive integers.
    """
    if np.shape(size) != (2,) or np.asarray(size).dtype.kind not in "iu" or min(size) < 1:
        raise ValueError(f"size must be (rows, columns), both positive integers; got {size!r}")
    return int(size[0]), int(size[1])


def load_crops(capture: Any, size: tuple[int, int], max_frames: int) -> np.ndarray:
    """Return a capture's frames as one stack of the given size, without the blank ones."""
    if _is_loaded(capture) and len(capture) <= max_frames:
        crops = resize(capture, size)
    else:
        images = load_images(capture, max_frames=max_frames, min_side=2 * max(*size, *CROP_SIZE))
        crops = np.stack([resize(image, size) for image in images])
    is_usable = ~is_blank(crops)
    if not is_usable.any():
        raise UnusableCaptureError("blank image")
    return crops if is_usable.all() else crops[is_usable]


def _is_loaded(capture: Any) -> bool:
    """Return whether a capture is a stack of grey frames that loading would only copy."""
    return (
        isinstance(capture, np.ndarray)
        and (capture.ndim, capture.dtype) == (3, np.float32)
        and capture.size > 0
        and capture.shape[2] > 4
        and 0 <= capture.min() <= capture.max() <= 1
    )


def is_blank(images: np.ndarray) -> np.ndarray:
    """Return, for each image of a stack, whether it is constant."""
    return np.ptp(images, axis=(-2, -1)) < _BLANK_RANGE


def resize(images: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize the last two axes, smoothing where they shrink."""
    rows, columns = images.shape[-2:]
    if (rows, columns) == size:
        return images
    return _make_resize_matrix(rows, size[0]) @ images @ _make_resize_matrix(columns, size[1]).T


def blur(images: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth the last two axes with a Gaussian of ``sigma`` pixels."""
    rows, columns = images.shape[-2:]
    return _make_blur_matrix(rows, sigma) @ images @ _make_blur_matrix(columns, sigma).T


def cut(image: np.ndarray, box: Box, size: tuple[int, int]) -> np.ndarray:
    """Resample the area that is as wide as a box and has its centre and angle.

    Parameters
    ----------
    image : ndarray of shape (rows, columns)
        One float32 plane. Its edge is repeated where the area extends past it.
    box : Box
        The area's centre, width and angle.
    size : (int, int)
        Rows and columns of the result, which give the area's proportions.

    Returns
    -------
    ndarray of shape ``size``
        The upright area, smoothed first where it shrinks.
    """
    step = box.side / size[1]
    radius = math.hypot(*size) * step / 2 + 1
    rows = _Span.from_centre(box.row, radius, len(image), step)
    columns = _Span.from_centre(box.column, radius, image.shape[1], step)
    region = resize(image[rows.source, columns.source], (rows.length, columns.length))
    region = region.take(columns.padded, axis=1, mode="clip").take(rows.padded, axis=0, mode="clip")
    transform = cmath.rect(step, box.angle)
    corner = -transform * complex(size[1], size[0]) / 2
    x, y = columns.zoom, rows.zoom
    to_column = (x * transform.real, -x * transform.imag, x * corner.real + columns.centre)
    to_row = (y * transform.imag, y * transform.real, y * corner.imag + rows.centre)
    return _warp_affine(Image.fromarray(region), to_column + to_row, size)


class _Span(NamedTuple):
    """What `cut` takes along one axis of an image."""

    source: slice  # the pixels within the radius that the image has
    length: int  # their number once shrunk
    zoom: float  # the factor of that shrinking
    padded: np.ndarray  # indices of the shrunk pixels, which extend past the image's edges
    centre: float  # of the box, in ``padded``

    @classmethod
    def from_centre(cls, centre: float, radius: float, extent: int, step: float) -> _Span:
        """Cover ``radius`` pixels on each side of ``centre``, to be sampled ``step`` apart."""
        first, last = math.floor(centre - radius), math.ceil(centre + radius)
        start = min(max(first, 0), extent - 1)
        stop = min(max(last, start + 1), extent)
        length = max(round((stop - start) / max(step / 1.5, 1)), 1)
        zoom = length / (stop - start)
        before, after = math.ceil(abs(first - start) * zoom), math.ceil(abs(last - stop) * zoom)
        padded = np.arange(-before, length + after)
        return cls(slice(start, stop), length, zoom, padded, (centre - start) * zoom + before)


def warp_similarity(
    image: Image.Image, step: complex, corner: complex, size: tuple[int, int]
) -> np.ndarray:
    """Resample, without smoothing, so that the point x + iy shows ``corner + step * (x + iy)``."""
    matrix = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
    return _warp_affine(image, matrix, size)


def _warp_affine(
    image: Image.Image, matrix: tuple[float, ...], size: tuple[int, int]
) -> np.ndarray:
    return np.asarray(
        image.transform(size[::-1], Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    )


def interpolate_bilinear(images: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Sample each image of a stack bilinearly at its own fractional indices, repeating its edge.

    It equals SciPy's ``map_coordinates`` with ``order=1``, and is faster.
    """
    count, height, width = images.shape
    rows, columns = rows.clip(0, height - 1), columns.clip(0, width - 1)
    top, left = np.floor(rows), np.floor(columns)
    first = top.astype(np.intp) * width + left.astype(np.intp)
    first.reshape(count, -1)[:] += height * width * np.arange(count)[:, None]
    # A neighbour that lies past the edge has no weight.
    a, b, c, d = (images.take(first + step, mode="clip") for step in (0, 1, width, width + 1))
    fraction_x = columns - left
    upper, lower = a + fraction_x * (b - a), c + fraction_x * (d - c)
    return upper + (rows - top) * (lower - upper)


@lru_cache(maxsize=128)
def _make_resize_matrix(length: int, new_length: int) -> np.ndarray:
    step = length / new_length
    centres = np.arange(0.5, new_length, dtype=np.float32) * np.float32(step)
    distances = np.abs(centres[:, None] - np.arange(0.5, length, dtype=np.float32))
    weights = np.maximum(np.float32(max(step, 1)) - distances, 0)
    return weights / weights.sum(axis=1, keepdims=True)


@lru_cache(maxsize=128)
def _make_blur_matrix(length: int, sigma: float) -> np.ndarray:
    distances = np.subtract.outer(np.arange(length), np.arange(length)) / max(sigma, 1e-3)
    # The far tails are cut: denormal weights would slow the products down.
    weights = np.exp(-0.5 * distances.clip(-5, 5) ** 2) * (np.abs(distances) < 4)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
