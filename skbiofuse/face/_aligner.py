"""Face crops in which the eyes, nose, mouth and jaw have fixed positions."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..base import BatchExtractor, Results, UnusableCaptureError, make_batch_slices
from ._captures import MAX_FRAMES, Crop, FaceFrontEnd, make_count_extractor, make_crop_extractor
from ._count import FaceCountMixin
from ._landmarks import Landmarks, fit_similarity, load_landmark_model
from ._pixels import CROP_SIZE, Box, check_size, cut, interpolate_bilinear, resize
from ._search import MIN_LOG_ODDS, find_landmarks, fit_until_converged, get_close_crop_box

_CENTRE = -0.07j  # of the crop, in box sides from the nose; it includes more of the hair
_MARGIN = 0.15  # around the crop, in box sides; the warp samples from it
# The warp is a Gaussian process through the landmarks' displacements.
_KERNEL_WIDTH = 0.25  # in box sides
_KERNEL_RIDGE = 0.05
_PIXELS_PER_BATCH = 2**18  # of the crops that are warped together


class FaceAligner(FaceFrontEnd, FaceCountMixin):
    """Find the main face in each image, and warp it so that its landmarks have fixed positions.

    A cascade proposes boxes, a cascaded regression [1] fits 20 landmarks from them, and a
    classifier confirms the face. The face is rotated upright and then warped smoothly onto the
    mean shape, which undoes much of a head rotation and of a change of expression. The crops
    are grey, and framed like those of :class:`FaceCropper`.

    The main face is the largest clear one, with a preference for the middle of the image. Close
    crops are aligned too. Frames that are blank, plain noise or without a face are dropped. A
    capture left with none is unusable, and its reason says why. The crops of an earlier stage, a
    FrameSets, are known to be faces; one that is too degraded to align is kept as it is.

    Parameters
    ----------
    size : (int, int), default=(112, 92)
        Rows and columns of the crops. A crop is as wide as the head.
    max_frames : int, default=6
        Frames taken from a video, folder or list, evenly spread.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    References
    ----------
    [1] Xiong and De la Torre, "Supervised descent method and its applications to face
    alignment", CVPR 2013.

    Examples
    --------
    >>> from skimage import data
    >>> crops = FaceAligner().transform([data.astronaut(), data.rocket()])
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
        size = check_size(self.size)
        align = partial(_align_crops if cropped else _align_photos, size)
        return make_crop_extractor(align, size, self.max_frames)

    def _make_counter(self, captures: Any) -> BatchExtractor:
        size = check_size(self.size)
        align = partial(_align_crops if self._is_cropped(captures) else _align_photos, size)
        return make_count_extractor(align, size, self.max_frames)


def _align_photos(
    size: tuple[int, int], images: list[np.ndarray], hints: list[Box | None]
) -> Results[Crop]:
    faces = find_landmarks(images, hints)
    crops = warp_to_mean_shape(images, faces, size)
    return [
        (crop, face.box) if face else UnusableCaptureError("no face found")
        for crop, face in zip(crops, faces, strict=True)
    ]


def _align_crops(
    size: tuple[int, int], images: list[np.ndarray], hints: list[Box | None]
) -> Results[Crop]:
    fits = fit_until_converged(images, [get_close_crop_box(image.shape) for image in images])
    faces = [fit if fit.log_odds >= MIN_LOG_ODDS else None for fit in fits]
    crops = warp_to_mean_shape(images, faces, size)
    return [
        (resize(image, size) if crop is None else crop, None)
        for crop, image in zip(crops, images, strict=True)
    ]


def warp_to_mean_shape(
    images: list[np.ndarray], faces: list[Landmarks | None], size: tuple[int, int]
) -> list[np.ndarray | None]:
    """Return the crops in which the landmarks lie close to the mean shape's; None for no face."""
    detections = [(image, face) for image, face in zip(images, faces, strict=True) if face]
    batches = make_batch_slices(len(detections), max(_PIXELS_PER_BATCH // (size[0] * size[1]), 1))
    crops = (crop for batch in batches for crop in _warp_batch(detections[batch], size))
    return [next(crops) if face else None for face in faces]


def _warp_batch(
    detections: list[tuple[np.ndarray, Landmarks]], size: tuple[int, int]
) -> np.ndarray:
    rows, columns = size
    margin = round(_MARGIN * columns)
    padded, zoom = (rows + 2 * margin, columns + 2 * margin), (columns + 2 * margin) / columns
    upright = np.array(
        [cut(image, face.box.moved(_CENTRE, zoom), padded) for image, face in detections]
    )
    mean_shape, points = (
        load_landmark_model().mean_shape,
        np.array([face.points for _, face in detections]),
    )
    transforms, centres = fit_similarity(mean_shape, points)
    displacements = columns * ((points - centres[:, None]) / transforms[:, None] - mean_shape)
    fields = np.stack(
        [displacements.imag, displacements.real], axis=1, dtype=np.float32
    ) @ _compute_warp_weights(size)
    coordinates = np.indices(size, dtype=np.float32) + margin + fields.reshape(-1, 2, *size)
    return interpolate_bilinear(upright, *coordinates.swapaxes(0, 1)).clip(0, 1)


@lru_cache(maxsize=4)
def _compute_warp_weights(size: tuple[int, int]) -> np.ndarray:
    """Return each landmark's weight in each pixel's displacement, as (n_landmarks, n_pixels)."""
    mean_shape = load_landmark_model().mean_shape.astype(complex)
    y, x = (np.indices(size).reshape(2, -1).T + 0.5 - np.divide(size, 2)).T / size[1]

    def compute_kernel(points: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * (np.abs(mean_shape[:, None] - points) / _KERNEL_WIDTH) ** 2)

    gram = compute_kernel(mean_shape) + _KERNEL_RIDGE * np.eye(len(mean_shape))
    return np.linalg.solve(gram, compute_kernel(x + 1j * y + _CENTRE)).astype(np.float32)
