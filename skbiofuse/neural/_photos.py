"""Photos as RGB uint8, the form that the face networks take."""

from typing import Any

import numpy as np

from ..base import UnusableCaptureError
from ..io import load_images


def load_photos(capture: Any, max_frames: int, min_side: int | None = 600) -> list[np.ndarray]:
    """Return the frames of a capture that are not blank, as RGB uint8.

    Parameters
    ----------
    capture : path, array or list of frames
        An image or a video, as `skbiofuse.io.load_images` takes it.
    max_frames : int
        The most frames to load.
    min_side : int or None, default=600
        Large images are shrunk by 2, 4 or 8, as far as leaves their shorter side this long.

    Returns
    -------
    list of ndarray of shape (rows, columns, 3)
        At least one frame.

    Raises
    ------
    UnusableCaptureError
        If every frame is blank.
    """
    images = load_images(capture, True, max_frames, min_side)
    if not (photos := [to_uint8(image) for image in images if image.min() < image.max()]):
        raise UnusableCaptureError("blank image")
    return photos


def to_uint8(image: np.ndarray) -> np.ndarray:
    """Round an image to uint8.

    Parameters
    ----------
    image : ndarray
        Values from 0 to 1.

    Returns
    -------
    ndarray
        Values from 0 to 255, in the same shape.
    """
    scaled = image * 255
    return np.rint(scaled, out=scaled).astype(np.uint8, order="C")


def split_channels(image: np.ndarray) -> np.ndarray:
    """Put the channels of an image first.

    Parameters
    ----------
    image : ndarray of shape (rows, columns, 3)
        RGB, as uint8.

    Returns
    -------
    ndarray of shape (3, rows, columns)
        The same values, as float32.
    """
    return np.moveaxis(image, 2, 0).astype(np.float32, order="C")
