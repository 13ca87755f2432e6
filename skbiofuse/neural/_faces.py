"""Preprocessing for face networks: whole photos, or faces aligned to a template."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from PIL import Image
from sklearn.utils import check_scalar

from ..base import InputError, check_option
from ..face import Box, check_size, cut, find_face
from ._photos import load_photos, split_channels
from ._published import YUNET, find_weights
from ._runtime import Providers
from ._yunet import FaceSearch

# Eyes, tip of the nose and corners of the mouth, left to right in the image, as (x, y).
# ArcFace's and SFace's template, in an image of 112 x 112:
_TEMPLATE = (
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
)
# Their mean positions about the centre of FaceCropper's box, in its widths. Measured with dlib's
# 68 landmarks on 120 photos; the eyes' standard deviation is 0.02.
_MEAN_LANDMARKS = np.array([-0.18 - 0.095j, 0.18 - 0.095j, 0.075j, -0.145 + 0.29j, 0.145 + 0.29j])


@dataclass(frozen=True)
class PhotoInput:  # numpydoc ignore=PR02
    """The whole upright image, as RGB uint8 of shape (rows, columns, 3).

    Parameters
    ----------
    max_frames : int, default=4
        Frames of a video to embed, evenly spread. Blank ones are left out.
    min_side : int or None, default=600
        Large images are shrunk by 2, 4 or 8, as far as leaves their shorter side this long.

    Examples
    --------
    >>> [image.shape for image in PhotoInput().arrays(np.eye(1200))]
    [(600, 600, 3)]
    """

    max_frames: int = 4
    min_side: int | None = 600

    modality: ClassVar = "face"
    failure_reason: ClassVar = "no face found"
    shape: ClassVar = (None, None, 3)

    def __post_init__(self) -> None:
        check_scalar(self.max_frames, "max_frames", Integral, min_val=1)
        if self.min_side is not None:
            check_scalar(self.min_side, "min_side", Integral, min_val=1)

    def arrays(self, capture: Any) -> list[np.ndarray]:
        """Convert a capture into the network's inputs.

        Parameters
        ----------
        capture : path, array or list of frames
            An image or a video, as `skbiofuse.io.load_images` takes it.

        Returns
        -------
        list of ndarray of shape (rows, columns, 3)
            An image for each frame.

        Raises
        ------
        UnusableCaptureError
            If every frame is blank.
        """
        return load_photos(capture, self.max_frames, self.min_side)


@dataclass(frozen=True)
class AlignedFaceInput:  # numpydoc ignore=PR02
    """The main face, rotated and scaled onto a template: ``(pixels - mean) / std`` as float32.

    Parameters
    ----------
    size : (int, int), default=(112, 112)
        Rows and columns.
    channels : {"RGB", "BGR"}, default="RGB"
        Their order.
    layout : {"CHW", "HWC"}, default="CHW"
        Whether the channels come first or last.
    mean, std : float or three floats, default=127.5
        For pixels from 0 to 255, in the order of ``channels``.
    align : "yunet", "box", callable or None, default="box"
        ``"yunet"`` uses YuNetDetector's landmarks, and needs its weights. ``"box"`` is coarser and
        needs none: it takes the position, size and tilt from FaceCropper's detector. A callable
        takes the whole RGB image and returns five (x, y) landmarks, or None: the eyes, the nose tip
        and the mouth corners, each pair left to right in the image. None only resizes.
    template : five (x, y) pairs, optional
        The pixels where the landmarks belong. By default ArcFace's, scaled to ``size``.
    max_frames : int, default=4
        Frames of a video to embed.

    Examples
    --------
    >>> declared = AlignedFaceInput((64, 48), channels="BGR", mean=0, std=255, align=None)
    >>> [face.shape for face in declared.arrays(np.eye(100))]
    [(3, 64, 48)]
    """

    size: tuple[int, int] = (112, 112)
    _: KW_ONLY
    channels: str = "RGB"
    layout: str = "CHW"
    mean: float | tuple[float, float, float] = 127.5
    std: float | tuple[float, float, float] = 127.5
    align: str | Callable[[np.ndarray], Any] | None = "box"
    template: tuple[tuple[float, float], ...] | None = None
    max_frames: int = 4

    modality: ClassVar = PhotoInput.modality
    failure_reason: ClassVar = PhotoInput.failure_reason

    def __post_init__(self) -> None:
        check_size(self.size)
        check_option(self.channels, "channels", ("RGB", "BGR"))
        check_option(self.layout, "layout", ("CHW", "HWC"))
        if not {np.shape(self.mean), np.shape(self.std)} <= {(), (3,)} or np.min(self.std) <= 0:
            raise ValueError("mean and std must be one number or three each, and std above 0")
        if not callable(self.align):
            check_option(self.align, "align, unless it is a function,", ("yunet", "box", None))
        self._get_template()
        PhotoInput(self.max_frames)

    def __deepcopy__(self, memo: dict[int, Any]) -> AlignedFaceInput:
        return self  # clones share ``align``, which may hold a network

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of one input.

        Returns
        -------
        tuple of int
            The channels, rows and columns, in the order of ``layout``.
        """
        return (3, *self.size) if self.layout == "CHW" else (*self.size, 3)

    def arrays(self, capture: Any, providers: Providers = None) -> Iterator[np.ndarray]:
        """Convert a capture into the network's inputs.

        Parameters
        ----------
        capture : path, array or list of frames
            An image or a video, as `skbiofuse.io.load_images` takes it.
        providers : sequence, optional
            ONNX Runtime's execution providers, for YuNet.

        Yields
        ------
        ndarray of shape (3, rows, columns) or (rows, columns, 3)
            The aligned face of each frame that has one.
        """
        mean, std = (np.asarray(value).reshape(-1, 1, 1) for value in (self.mean, self.std))
        for planes in self._iter_faces(capture, providers):
            planes = ((planes if self.channels == "RGB" else planes[::-1]) - mean) / std
            yield np.moveaxis(planes, 0, self.layout.index("C")).astype(np.float32, order="C")

    def _make_search(self, providers: Providers) -> FaceSearch:
        return FaceSearch.create(find_weights([YUNET], None)[0], self.max_frames, providers)

    def _iter_faces(self, capture: Any, providers: Providers) -> Iterator[np.ndarray]:
        """Yield the aligned RGB planes of each frame that has a face."""
        if self.align == "yunet":
            for image, faces in self._make_search(providers).find_frames(capture):
                yield self._warp_face(image, faces[0].landmarks)
            return
        for image in load_photos(capture, self.max_frames):
            if self.align is None:
                resized = Image.fromarray(image).resize(self.size[::-1], Image.Resampling.BILINEAR)
                yield np.moveaxis(np.asarray(resized), 2, 0)
            elif (landmarks := self._find_landmarks(image)) is not None:
                yield self._warp_face(image, landmarks)

    def _warp_face(self, image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        rows, columns = self.size
        # With complex points, the least-squares similarity transform is a linear fit.
        step, origin = np.polyfit(self._get_template(), landmarks, 1)
        centre = origin + step * complex(columns, rows) / 2
        box = Box(centre.imag, centre.real, abs(step) * columns, float(np.angle(step)))
        return np.stack([cut(plane, box, (rows, columns)) for plane in split_channels(image)])

    def _find_landmarks(self, image: np.ndarray) -> np.ndarray | None:
        if callable(self.align):
            points = self.align(image)
            return None if points is None else _to_complex_points(points, "the result of align")
        if (box := find_face(image)) is None:
            return None
        return complex(box.column, box.row) + box.side * np.exp(1j * box.angle) * _MEAN_LANDMARKS

    def _get_template(self) -> np.ndarray:
        if self.template is not None:
            return _to_complex_points(self.template, "template")
        middle = complex(*self.size[::-1]) / 2
        return middle + (_to_complex_points(_TEMPLATE, "") - (56 + 56j)) * min(self.size) / 112


def _to_complex_points(points: Any, name: str) -> np.ndarray:
    """Return pixel indices (x, y) as x + iy, measured from the image's outer corner."""
    points = np.asarray(points, dtype=float)
    if points.shape != (5, 2) or not np.isfinite(points).all() or not np.ptp(points, axis=0).any():
        raise InputError(f"{name} must be five distinct (x, y) points; got {points.tolist()}")
    return (points + 0.5) @ [1, 1j]
