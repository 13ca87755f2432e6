"""Load images and frames from files, directories, videos and arrays."""

import os
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from ...base import InputError, UnusableCaptureError, is_file, name_of, read_open_file
from ._files import list_files
from ._image_file import read_image_file, read_image_frames, select_evenly
from ._pixels import check_pixels, convert_frame, is_frame_stack
from ._video import VIDEO_SUFFIXES, UnknownFormatError, read_video_frames

_MAX_SEARCHED_FRAMES = 256  # once a sampled frame is dark or empty
_MAX_DARK_LEVEL = 0.1  # of the brightest cell of a dark frame
_MAX_EMPTY_DEVIATION = 0.01  # standard deviation of the cells of an empty frame


def load_images(
    cell: Any, color: bool = False, max_frames: int = 16, min_side: int | None = None
) -> list[np.ndarray]:
    """Load the frames of one capture, as a viewer or a player displays them.

    Parameters
    ----------
    cell : path, bytes, open file, data URL, array, PIL image, or list of these
        An image, animation or video, a directory of frames, or a list or stack of frames. Channels
        may be first or last; alpha is ignored. White is 1, or the maximum of 8, 10, 12, 14 or 16
        bits, whichever fits the values. A flat array is a square image where its length allows.
        Files above 120 megapixels are refused from their header.
    color : bool, default=False
        Return RGB rather than grey.
    max_frames : int, default=16
        A longer capture yields this many frames, evenly spaced among those that are neither
        dark nor empty.
    min_side : int, optional
        Downscale large images by 2, 4 or 8, while their shorter side stays this long.
        A JPEG is then decoded at the small size, which is several times faster.

    Returns
    -------
    list of float32 arrays of shape (rows, columns) or (rows, columns, 3)
        With values in [0, 1].

    Raises
    ------
    InputError
        For a missing, damaged or oversized file, or NaN.
    UnusableCaptureError
        If there are no frames.

    Examples
    --------
    >>> frames = load_images(np.full((40, 8, 6), 255, dtype=np.uint8), max_frames=3)
    >>> len(frames), frames[0].shape, float(frames[0].max())
    (3, (8, 6), 1.0)
    """
    cell = read_open_file(cell)
    images = list(_load_frames(cell, max_frames, color, min_side))
    if not images:
        raise UnusableCaptureError("no frames")
    if len(images) == max_frames and any(map(_is_dark_or_empty, images)):
        candidates = _load_frames(cell, max(_MAX_SEARCHED_FRAMES, max_frames), color, min_side)
        return _sample_stream(filterfalse(_is_dark_or_empty, candidates), max_frames) or images
    return images


def _is_dark_or_empty(image: np.ndarray) -> bool:
    """Test a frame on the means of a 16 by 16 grid of cells, in which sensor noise averages out."""
    stride = 1 + min(image.shape[:2]) // 128
    grey = np.atleast_3d(image)[::stride, ::stride].max(axis=2)
    means = np.asarray(Image.fromarray(grey).resize((16, 16), Image.Resampling.BOX))
    return bool(means.max() < _MAX_DARK_LEVEL or means.std() < _MAX_EMPTY_DEVIATION)


def _sample_stream(images: Iterable[np.ndarray], count: int) -> list[np.ndarray]:
    """Select at most ``count`` images evenly from a stream, holding at most twice as many."""
    selected: list[np.ndarray] = []
    stride = 1
    for index, image in enumerate(images):
        if index % stride == 0:
            selected.append(image)
        if len(selected) > 2 * count:
            selected, stride = selected[::2], 2 * stride
    return list(select_evenly(selected, count))


def _load_frames(cell: Any, count: int, color: bool, min_side: int | None) -> Iterator[np.ndarray]:
    """Yield at most ``count`` evenly spaced frames of a capture."""
    if isinstance(cell, str | os.PathLike) and os.path.isdir(cell):
        cell = [file for file in list_files(cell) if not file.is_dir()]
    if is_file(cell):
        frames = _decode_frames(read_open_file(cell), count, color, min_side)
    elif isinstance(cell, Image.Image):
        frames = read_image_frames(cell, count, "")
    elif isinstance(cell, list | tuple) and (not cell or _is_frame(cell[0])):
        for item in select_evenly(cell, count):
            if is_file(item) or isinstance(item, Image.Image):
                yield from _load_frames(item, 1, color, min_side)
            else:
                yield convert_frame(check_pixels(item), color, min_side)
        return
    else:
        pixels = check_pixels(cell)
        frames = iter(select_evenly(pixels, count) if is_frame_stack(pixels) else [pixels])
    for frame in frames:
        try:
            yield convert_frame(frame, color, min_side)
        except InputError as error:
            raise type(error)(name_of(cell) + error.cause) from error


def _is_frame(item: Any) -> bool:
    return is_file(item) or isinstance(item, Image.Image) or getattr(item, "ndim", 0) > 1


def _decode_frames(
    cell: Any, count: int, color: bool, min_side: int | None
) -> Iterator[np.ndarray]:
    """Yield a file's frames with Pillow, or with FFmpeg if it is a video."""
    if isinstance(cell, str | os.PathLike) and Path(cell).suffix.lower() in VIDEO_SUFFIXES:
        yield from read_video_frames(cell, count)
        return
    message = f"{name_of(cell)}not an image in a supported raster format; use JPEG or PNG"
    try:
        yield from read_image_file(cell, count, color, min_side)
    except UnidentifiedImageError:  # an uploaded video has no suffix
        try:
            yield from read_video_frames(cell, count)
        except UnknownFormatError as error:
            raise InputError(message) from error
        except ImportError as error:
            raise InputError(f"{message}. A video needs the 'video' extra") from error
