"""Close crops of the face in ordinary photos and videos."""

from functools import partial
from typing import Any

import numpy as np

from ..base import (
    BatchExtractor,
    BatchStep,
    Results,
    UnusableCaptureError,
    map_stacked,
    result_or_error,
    skip_errors,
)
from ..io import load_images
from ._captures import (
    MAX_FRAMES,
    Crop,
    FaceFrontEnd,
    check_images,
    make_count_extractor,
    make_crop_extractor,
)
from ._count import FaceCountMixin
from ._locate import MIN_EVIDENCE, Face, locate_face
from ._pixels import CROP_SIZE, Box, check_size, cut, resize
from ._screening import is_clear_close_crop
from ._search import confirm_faces

_MAX_CERTAIN_CROP_SIDE = 112  # longer side up to which an image is taken as a close crop
_MAX_CROP_SIDE = 256  # and up to which it is one when its face fills it
_CROP_ASPECTS = (0.78, 1.25)  # columns over rows; a camera's 3:4 and 4:3 lie outside


class FaceCropper(FaceFrontEnd, FaceCountMixin):
    """Find the main face in each image and return an upright close crop of it, in grey.

    The largest clear face is taken. It may be as small as a tenth of the shorter side, extend a
    little past the frame, and be tilted by about 30 degrees. The detector is scikit-image's
    local-binary-pattern cascade, run on illumination-normalised copies of the image; an average
    face gives the tilt.

    A close crop is only resized. That is an image of ``size`` or of at most 112 pixels a side;
    or one that its face fills, if it has the proportions of ``size`` or is roughly square and at
    most 256 pixels a side.

    The landmark model of :class:`FaceAligner` confirms each face, unless a classifier of thumbnails
    accepts it as a clear close crop. Frames that are blank, plain noise or without a face are
    dropped. A capture left with none is unusable, and its reason says why. The crops of an earlier
    stage, a FrameSets, are not searched again.

    Parameters
    ----------
    size : (int, int), default=(112, 92)
        Rows and columns of the crops. A crop is as wide as the head.
    max_frames : int, default=6
        Frames taken from a video, folder or list, evenly spread.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Examples
    --------
    >>> from skimage import data
    >>> crops = FaceCropper().transform([data.astronaut(), data.rocket()])
    >>> crops[0].shape, crops.reasons.tolist()
    ((1, 112, 92), ['', 'no face found'])
    """

    def __init__(
        self,
        size: tuple[int, int] = CROP_SIZE,
        max_frames: int = MAX_FRAMES,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.max_frames = max_frames
        self.n_jobs = n_jobs

    def _extractor(self, cropped: bool = False) -> BatchExtractor:
        return make_close_crop_extractor(check_size(self.size), self.max_frames, cropped)

    def _make_counter(self, captures: Any) -> BatchExtractor:
        size = check_size(self.size)
        crop_image = partial(_crop_images, size, self._is_cropped(captures))
        return make_count_extractor(crop_image, size, self.max_frames)


def find_face(image: Any) -> Box | None:
    """Return the box in which :class:`FaceCropper` finds the main face of an image.

    Parameters
    ----------
    image : ndarray of shape (rows, columns) or (rows, columns, 3)
        One grey or RGB image.

    Returns
    -------
    Box or None
        As wide as the head and centred on the nose; None if there is no face. In a close crop,
        it is where the face of a close crop usually is.

    Examples
    --------
    >>> from skimage import data
    >>> round(find_face(data.astronaut()).side, -2), find_face(data.coffee())
    (100.0, None)
    """
    grey = load_images(image)[0]
    (box,) = skip_errors(partial(_find_face_boxes, CROP_SIZE), check_images([grey]), [None])
    if isinstance(box, UnusableCaptureError):
        return None
    rows, columns = grey.shape
    return Box(*map(float, box or (rows / 2 + 0.06 * columns, columns / 2, columns)))


def make_close_crop_extractor(
    size: tuple[int, int], max_frames: int, cropped: bool, *later_steps: BatchStep
) -> BatchExtractor:
    """Return the extractor that stacks each capture's close crops, then runs ``later_steps``."""
    return make_crop_extractor(partial(_crop_images, size, cropped), size, max_frames, *later_steps)


def _crop_images(
    size: tuple[int, int], cropped: bool, images: list[np.ndarray], hints: list[Box | None]
) -> Results[Crop]:
    def crop_image(box: Box | None, image: np.ndarray) -> Crop:
        # The detector's box is centred on the nose; the crop includes more of the hair.
        return cut(image, box.moved(-0.07j, 1), size) if box else resize(image, size), box

    boxes = [None] * len(images) if cropped else _find_face_boxes(size, images, hints)
    return skip_errors(partial(map, crop_image), boxes, images)


def _find_face_boxes(
    size: tuple[int, int], images: list[np.ndarray], hints: list[Box | None]
) -> Results[Box | None]:
    """Return the box of each image's main face, None for a close crop, or an error."""
    boxes = list(map(partial(result_or_error, _detect_box, size), images, hints, strict=True))
    return skip_errors(_confirm_boxes, boxes, images)


def _detect_box(size: tuple[int, int], image: np.ndarray, hint: Box | None) -> Box | None:
    """Return the cascade's box of the main face, or None for an image that is a close crop."""
    rows, columns = image.shape
    if image.shape == size or max(rows, columns) <= _MAX_CERTAIN_CROP_SIDE:
        return None
    face = locate_face(image, hint)
    aspect = columns / rows
    has_crop_shape = abs(aspect * size[0] / size[1] - 1) < 0.02 or (
        max(rows, columns) <= _MAX_CROP_SIDE and _CROP_ASPECTS[0] <= aspect <= _CROP_ASPECTS[1]
    )
    if face and has_crop_shape and _fills_image(face, rows, columns):
        return None
    if face is None or face.evidence < MIN_EVIDENCE:
        raise UnusableCaptureError("no face found")
    return face.box


def _confirm_boxes(boxes: list[Box | None], images: list[np.ndarray]) -> Results[Box | None]:
    """Confirm each face, since the cascade has false detections and cannot judge close crops.

    The thumbnail classifier accepts clear close crops, and the landmark model decides the rest.
    """
    close_rows = [row for row, box in enumerate(boxes) if box is None]
    is_face = np.zeros(len(images), dtype=bool)
    is_face[close_rows] = map_stacked(is_clear_close_crop, [images[row] for row in close_rows])
    if len(rows := np.flatnonzero(~is_face)):
        is_face[rows] = confirm_faces([images[row] for row in rows], [boxes[row] for row in rows])
    return [
        box if is_confirmed else UnusableCaptureError("no face found")
        for box, is_confirmed in zip(boxes, is_face, strict=True)
    ]


def _fills_image(face: Face, rows: int, columns: int) -> bool:
    """Return whether an image is a crop around this face, which then needs less evidence."""
    return (
        face.evidence > MIN_EVIDENCE - 1.5
        and face.box.side > 0.8 * columns
        and abs(face.box.column / columns - 0.5) < 0.15
        and abs(face.box.row / rows - 0.55) < 0.15
    )
