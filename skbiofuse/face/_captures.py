"""Loading, frame selection and caching for the stages that search for faces."""

from collections.abc import Callable, Hashable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from ..base import (
    BatchExtractor,
    BatchStep,
    FrameSets,
    FrontEnd,
    InputError,
    Results,
    UnusableCaptureError,
    for_each,
    map_stacked,
    result_or_error,
    skip_errors,
)
from ..io import compute_once, load_images
from ._pixels import Box, is_blank, resize
from ._search import count_faces_around

MAX_FRAMES = 6
_RETRY_FRAME_COUNT = 30  # of a clip whose first sample of frames shows no face
_SEARCH_SIDE = 300  # larger images are shrunk, down to this shorter side
_MIN_IMAGE_SIDE = 12

type Crop = tuple[np.ndarray, Box | None]  # a face's crop, and its box in the image
# Takes images, and the box of each one's face in the frame before.
type CropFunction = Callable[[list[np.ndarray], list[Box | None]], Results[Crop]]


class FaceFrontEnd(FrontEnd):
    """Base of the stages that return face crops.

    ``_extractor`` takes the argument ``cropped``. It is true when ``X`` is a FrameSets of images of
    the stage's own size: those come from an earlier stage, which has found a face in each.
    """

    size: tuple[int, int]

    def _extractor(self, cropped: bool = False) -> BatchExtractor:
        raise NotImplementedError

    def _extractor_for(self, captures: Any) -> BatchExtractor:
        return self._extractor(self._is_cropped(captures))

    def _is_cropped(self, captures: Any) -> bool:
        is_frames = isinstance(captures, FrameSets)
        return is_frames and np.array_equal(captures.frames.shape[1:], self.size)

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, *self.size), dtype=np.float32)


class _FaceFrame(NamedTuple):
    """A frame with a face, the face's crop, and its box; None if the frame is a close crop."""

    image: np.ndarray
    crop: np.ndarray
    box: Box | None


class _Clip(NamedTuple):
    """A sample of a capture's frames, which stages share within ``decoding_once``."""

    images: list[np.ndarray]
    load: Callable[..., list[np.ndarray]]  # takes ``max_frames``, and loads another sample
    searches: dict[Hashable, list[_FaceFrame] | InputError]  # by crop function and its arguments

    @property
    def nbytes(self) -> int:
        return sum(image.nbytes for image in self.images)


def make_crop_extractor(
    crop: partial[Results[Crop]], size: tuple[int, int], max_frames: int, *later_steps: BatchStep
) -> BatchExtractor:
    """Return the extractor that crops the frames with a face, and then runs ``later_steps``."""
    return _make_extractor(crop, size, max_frames, for_each(_stack_crops), *later_steps)


def make_count_extractor(
    crop: partial[Results[Crop]], size: tuple[int, int], max_frames: int
) -> BatchExtractor:
    """Return the extractor that counts the comparable faces of each frame with a face."""
    return _make_extractor(crop, size, max_frames, for_each(_count_frame_faces))


def _make_extractor(
    crop: partial[Results[Crop]], size: tuple[int, int], max_frames: int, *steps: BatchStep
) -> BatchExtractor:
    check_scalar(max_frames, "max_frames", Integral, min_val=1)
    load = partial(_load_clip, max(_SEARCH_SIDE, *size), max_frames)
    return BatchExtractor(load, partial(_search_clips_once, crop, max_frames), *steps)


def _stack_crops(frames: list[_FaceFrame]) -> np.ndarray:
    return np.array([frame.crop for frame in frames])


def _count_frame_faces(frames: list[_FaceFrame]) -> np.ndarray:
    return np.array([count_faces_around(image, box) if box else 1 for image, _, box in frames])


def _load_clip(min_side: int, max_frames: int, capture: Any) -> _Clip:
    load = partial(load_images, capture, min_side=min_side)
    key = ("face_clip", min_side, max_frames)
    return compute_once(capture, key, lambda: _Clip(load(max_frames=max_frames), load, {}))


def _search_clips_once(
    crop: partial[Results[Crop]], max_frames: int, clips: list[_Clip]
) -> Results[list[_FaceFrame]]:
    """Return each clip's frames with a face, searching only the clips with no stored result."""
    key = (crop.func, crop.args)
    if pending := [clip for clip in clips if key not in clip.searches]:
        results = _search_frames(crop, max_frames, [clip.images for clip in pending])
        for clip, result in zip(pending, results, strict=True):
            if isinstance(result, InputError) and len(clip.images) == max_frames:
                result = _search_more_frames(crop, clip) or result
            clip.searches[key] = result
    return [clip.searches[key] for clip in clips]


def _search_more_frames(crop: CropFunction, clip: _Clip) -> list[_FaceFrame] | InputError | None:
    """Search a larger sample of a clip's frames; return None if it has no more frames."""
    images = result_or_error(partial(clip.load, max_frames=_RETRY_FRAME_COUNT))
    if isinstance(images, InputError):
        return images
    max_frames = len(clip.images)
    return _search_frames(crop, max_frames, [images])[0] if len(images) > max_frames else None


def _search_frames(
    crop: CropFunction, max_frames: int, clips: list[list[np.ndarray]]
) -> Results[list[_FaceFrame]]:
    """Return up to ``max_frames`` frames with a face for each clip.

    The first frames of all clips are one batch, then the second frames, and so on. Each face's box
    is the hint for the next frame of its clip.
    """
    frames: list[list[_FaceFrame]] = [[] for _ in clips]
    causes: list[list[str]] = [[] for _ in clips]
    for index in range(max(map(len, clips))):
        rows = [
            r for r, clip in enumerate(clips) if index < len(clip) and len(frames[r]) < max_frames
        ]
        images = check_images([clips[row][index] for row in rows])
        hints = [frames[row][-1].box if frames[row] else None for row in rows]
        for row, result in zip(rows, skip_errors(crop, images, hints), strict=True):
            if isinstance(result, InputError):
                causes[row].append(result.cause)
            else:
                frames[row].append(_FaceFrame(clips[row][index], *result))
    return [
        clip_frames or UnusableCaptureError(max(reasons, key=reasons.count))
        for clip_frames, reasons in zip(frames, causes, strict=True)
    ]


def check_images(images: list[np.ndarray]) -> Results[np.ndarray]:
    """Return each image, or an UnusableCaptureError if it is tiny, blank or plain noise."""
    causes = zip(images, map_stacked(_find_failure_reasons, images), strict=True)
    return [UnusableCaptureError(cause) if cause else image for image, cause in causes]


def _find_failure_reasons(images: np.ndarray) -> list[str]:
    image_count, rows, columns = images.shape
    if min(rows, columns) < _MIN_IMAGE_SIDE:
        return [f"the image is too small: {columns} x {rows} pixels"] * image_count
    # In a thumbnail of a face, neighbouring pixels are alike; in one of noise, they are not.
    thumbnails = resize(images, (min(rows, 24), min(columns, 24)))
    steps = [np.square(np.diff(thumbnails, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)]
    is_noise = np.minimum(*steps) >= thumbnails.var(axis=(1, 2))
    causes = np.where(is_noise, "no face found: the image is noise", "")
    return np.where(is_blank(images), "blank image", causes).tolist()
