"""Convert image arrays of any layout, type and range to floats from 0 to 1."""

import math
from typing import Any

import numpy as np
from PIL import Image

from ...base import InputError, UnusableCaptureError

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_MAX_CHANNELS = 4
_MIN_DETAIL_CORRELATION = 0.8  # between the colour channels of one image
_MIN_MEAN_DIFFERENCE = 0.01  # between them, relative to the mean


def get_pixels(image: Image.Image) -> np.ndarray:
    """Return grey, RGB or RGBA values; ``convert`` would clip 16-bit and float images to white."""
    is_direct = image.mode in ("L", "RGB", "F") or image.mode.startswith("I")
    return np.asarray(image if is_direct else image.convert("RGBA"))


def check_pixels(cell: Any) -> np.ndarray:
    """Return a cell as a numeric array."""
    try:
        pixels = np.asarray(cell)
    except ValueError as error:
        raise InputError("the rows of an image must have the same length") from error
    if pixels.dtype.kind not in "buif" or pixels.ndim == 0:
        raise InputError(f"expected an image, a path or frames; got {type(cell).__name__}")
    return pixels


def is_frame_stack(pixels: np.ndarray) -> bool:
    """Return whether the first axis indexes frames, rather than rows or channels."""
    if pixels.ndim != 3:
        return pixels.ndim > 3
    return pixels.shape[2] > _MAX_CHANNELS and not _is_channel_first(pixels)


def _is_channel_first(planes: np.ndarray) -> bool:
    """Distinguish an RGB or opaque RGBA image of shape (C, H, W) from a stack of grey frames.

    Colour channels have different means and share their edges. Frames of a static scene have one
    mean, and other frames do not share their edges.
    """
    if len(planes) not in (3, 4) or planes.size == 0:
        return False
    if len(planes) == 4 and planes[3].min() != planes[3].max():
        return False
    rows = planes[:3, :: 1 + planes.shape[1] // 64].astype(np.float64)
    if not np.isfinite(rows).all():
        return False
    gradients = np.diff(rows).reshape(3, -1)
    products, means = gradients @ gradients.T, rows.mean(axis=(1, 2))
    norms = np.sqrt(np.diag(products))
    shares_edges = (products > _MIN_DETAIL_CORRELATION * np.outer(norms, norms)).all()
    return bool(shares_edges and np.ptp(means) > _MIN_MEAN_DIFFERENCE * abs(means.mean()))


def convert_frame(pixels: np.ndarray, color: bool, min_side: int | None) -> np.ndarray:
    """Return one frame as float32 from 0 to 1, downscaled as far as ``min_side`` allows."""
    if pixels.size == 0:
        raise UnusableCaptureError("empty image")
    pixels = _normalize_layout(pixels)
    max_factor = min(pixels.shape[:2]) // min_side if min_side else 1
    factor = next((factor for factor in (8, 4, 2) if factor <= max_factor), 1)

    if pixels.dtype == np.uint8:
        if factor > 1:  # first, so that fewer pixels are converted
            pixels, factor = np.asarray(Image.fromarray(pixels).reduce(factor)), 1
        image = pixels / np.float32(255)
    else:
        image = _scale_to_unit_range(pixels)
    if image.ndim == 3 and not color:
        image = np.minimum(image @ _LUMA_WEIGHTS, 1)
    if factor > 1:
        planes = [Image.fromarray(plane) for plane in np.moveaxis(np.atleast_3d(image), 2, 0)]
        reduced = np.dstack([np.asarray(plane.reduce(factor)) for plane in planes])
        image = reduced if image.ndim == 3 else reduced[..., 0]
    return np.dstack([image] * 3) if color and image.ndim == 2 else image


def _normalize_layout(pixels: np.ndarray) -> np.ndarray:
    """Return one frame with the shape (rows, columns) or (rows, columns, 3)."""
    if pixels.ndim == 1:
        side = math.isqrt(len(pixels))
        return pixels.reshape(side if side**2 == len(pixels) else 1, -1)
    if pixels.ndim == 2:
        return pixels
    if pixels.ndim > 3 or min(len(pixels), pixels.shape[2]) > _MAX_CHANNELS:
        raise InputError(
            "a frame must be grey, RGB or RGBA, with its channels on the first or the last axis; "
            f"got shape {pixels.shape}"
        )
    if pixels.shape[2] > _MAX_CHANNELS:
        pixels = np.ascontiguousarray(np.moveaxis(pixels, 0, 2))
    return pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0]


def _scale_to_unit_range(pixels: np.ndarray) -> np.ndarray:
    """Divide by the white level of the lowest usual bit depth that holds the values.

    For 10 to 14 bits it is a shifted 255, so that shifted 8-bit values load exactly. Values above
    the white level, as arithmetic on images also produces, widen the range and are not clipped.
    """
    low, high = float(pixels.min()), float(pixels.max())
    if not math.isfinite(low + high):
        raise InputError("the image contains NaN or inf")
    if high <= 2 * 255:
        white_level = 1 if high <= 2 else 255
    else:
        white_level = next((255 << shift for shift in (2, 4, 6) if high < 256 << shift), 65535)
    low, high = min(low, 0), max(high, white_level)
    return ((pixels - np.float32(low)) / (high - low)).astype(np.float32, copy=False)
