"""The YuNet face detector, and the search of a capture that all face networks share."""

import os
from collections.abc import Callable
from copy import copy
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from PIL import Image
from sklearn.utils import check_scalar

from ..base import UnusableCaptureError, check_captures, is_missing
from ..face import Box, FaceCountMixin, check_size, count_comparable_boxes, cut
from ..io import compute_once
from ._photos import load_photos
from ._published import FILES, YUNET
from ._runtime import Providers, load_network, open_session
from ._weights import WeightFile
from ._weights_mixin import PublishedWeightsMixin
from ._yunet_search import CHIP_TEMPLATE, Face, detect_faces

_RETRY_FRAME_COUNT, _RETRY_MIN_SIDE = 30, 300  # if no sampled frame has a face
_CROP_CENTRE, _CROP_WIDTH = 75 + 51.5j, 143  # of FaceAligner's crop, in CHIP_TEMPLATE's pixels


class Frame(NamedTuple):
    """A frame as RGB uint8, and its faces, the most prominent first."""

    pixels: np.ndarray
    faces: list[Face]


class Detections(NamedTuple):
    """The faces of one image, the most prominent first, in pixels from its top left corner.

    Parameters
    ----------
    boxes : ndarray of shape (n_faces, 4)
        Left, top, right and bottom. A box may extend past the image.
    scores : ndarray of shape (n_faces,)
        Confidences, from 0.8 to 1.
    landmarks : ndarray of shape (n_faces, 5, 2)
        The (x, y) of the eyes, nose tip and mouth corners; each pair left to right in the image.
    """

    boxes: np.ndarray
    scores: np.ndarray
    landmarks: np.ndarray


class YuNetDetector(PublishedWeightsMixin, FaceCountMixin):
    """Detect faces with YuNet [1], and return aligned grey crops of the main face.

    The search runs from a coarse scale to a fine one, until it finds a face. Each candidate is
    detected again in an upright patch and in its mirror image, which confirms it and refines its
    landmarks. The main face is the largest, with a preference for the centre of the image.

    The crops are framed like those of FaceAligner, so FaceQualityTransformer and the classical
    descriptors take them. Needs the ``pretrained`` or the ``neural`` extra.

    Parameters
    ----------
    weights : path, optional
        A directory with ``yunet_n_dynamic.onnx``. By default, ``SKBIOFUSE_WEIGHTS``, or else the
        user's cache, which is filled on first use.
    size : (int, int), default=(112, 92)
        Rows and columns of the crops. A crop is as wide as the head.
    max_frames : int, default=4
        Frames taken from a video. If none of them shows a face, up to 30 are searched.
    providers : sequence, optional
        ONNX Runtime's execution providers, in order of preference. By default, the CPU.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Attributes
    ----------
    weights_ : tuple of (source, sha256)
        The file that ``fit`` found. If it is no longer there, it is looked up again.

    References
    ----------
    [1] Wu, Peng and Yu, "YuNet: a tiny millisecond-level face detector", Machine Intelligence
    Research 20, 2023.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skbiofuse import FaceQualityTransformer
    >>> quality = make_pipeline(YuNetDetector(), FaceQualityTransformer())
    """

    _file_names: ClassVar = (YUNET,)
    _builds_graph: ClassVar = False

    def __init__(
        self,
        weights: str | os.PathLike | None = None,
        *,
        size: tuple[int, int] = (112, 92),
        max_frames: int = 4,
        providers: Providers = None,
        n_jobs: int | None = None,
    ) -> None:
        self.weights = weights
        self.size = size
        self.max_frames = max_frames
        self.providers = providers
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> YuNetDetector:
        """Find the weights and record their checksum. No capture is read.

        Parameters
        ----------
        X : sequence of captures
            Only its form is checked.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted detector.
        """
        self.weights_ = self._find_weights()
        return super().fit(X, y)

    def share_weights(self, embedder: Any) -> YuNetDetector:
        """Return a copy that reads the detector's file where a fitted embedder does.

        Parameters
        ----------
        embedder : DlibFaceEmbedder
            Fitted. If it recorded no such file, the one beside its network is used.

        Returns
        -------
        YuNetDetector
            The fitted copy.
        """
        (name,), recorded = self._file_names, embedder.weights_
        beside = WeightFile(str(Path(recorded[-1].source).with_name(name)), FILES[name].sha256)
        detector = copy(self)
        detector.weights_ = (next((f for f in recorded if f.sha256 == beside.sha256), beside),)
        return detector

    def detect(self, X: Any) -> list[Detections]:
        """Return the boxes, scores and landmarks of the faces in each image.

        Faces far smaller than the main one may be left out, since the search stops early.

        Parameters
        ----------
        X : sequence of captures
            Images; None for a missing one. Of a video, the middle frame is searched.

        Returns
        -------
        list of Detections
            Named tuples ``(boxes, scores, landmarks)``, in the pixels of the upright image at its
            full size. They are empty where there is no face.
        """
        session = load_yunet(self._get_weights()[0], self.providers)
        results = []
        for capture in check_captures(self, X, reset=False):
            try:
                images = [] if is_missing(capture) else load_photos(capture, 1, None)
            except UnusableCaptureError:
                images = []
            faces = detect_faces(session, Image.fromarray(images[0])) if images else []
            results.append(_make_detections(faces))
        return results

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        return partial(_crop_faces, self._make_search(), check_size(self.size))

    def _make_counter(self, captures: Any) -> Callable[[Any], np.ndarray]:
        return self._make_search().count_faces

    def _make_search(self) -> FaceSearch:
        return FaceSearch.create(self._get_weights()[0], self.max_frames, self.providers)

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, *self.size), dtype=np.float32)


class FaceSearch(NamedTuple):
    """The parameters of a search. Equal searches share their result within `decoding_once`."""

    weights: WeightFile
    max_frames: int
    providers: Providers

    @classmethod
    def create(cls, weights: WeightFile, max_frames: int, providers: Providers) -> FaceSearch:
        """Return a search whose parameters are validated."""
        check_scalar(max_frames, "max_frames", Integral, min_val=1)
        return cls(weights, max_frames, providers)

    def find_frames(self, capture: Any) -> list[Frame]:
        """Return the frames of ``capture`` that have a face, or raise UnusableCaptureError."""
        key = (YUNET, self.max_frames, repr(self.providers))
        return compute_once(capture, key, partial(self._search_capture, capture))

    def count_faces(self, capture: Any) -> np.ndarray:
        """Return the number of faces of comparable size in each frame that has a face."""
        counts = []
        for pixels, faces in self.find_frames(capture):
            boxes = [Box(f.centre.imag, f.centre.real, f.side) for f in faces]
            counts.append(count_comparable_boxes(boxes, pixels.shape))
        return np.array(counts)

    def _search_capture(self, capture: Any) -> list[Frame]:
        images = load_photos(capture, self.max_frames)
        frames = self._search_images(images)
        if not frames and len(images) == self.max_frames:
            images = load_photos(capture, _RETRY_FRAME_COUNT, _RETRY_MIN_SIDE)
            frames = self._search_images(images) if len(images) > self.max_frames else []
        if not frames:
            raise UnusableCaptureError("no face found")
        return frames[: self.max_frames]

    def _search_images(self, images: list[np.ndarray]) -> list[Frame]:
        session = load_yunet(self.weights, self.providers)
        frames = (Frame(image, detect_faces(session, Image.fromarray(image))) for image in images)
        return [frame for frame in frames if frame.faces]


def load_yunet(weights: WeightFile, providers: Providers) -> Any:
    """Return the process's ONNX Runtime session of YuNet."""
    return load_network(open_session, (weights,), providers)


def _crop_faces(search: FaceSearch, size: tuple[int, int], capture: Any) -> np.ndarray:
    crops = []
    for pixels, faces in search.find_frames(capture):
        step, centre = np.polyfit(CHIP_TEMPLATE - _CROP_CENTRE, faces[0].landmarks, 1)
        box = Box(centre.imag, centre.real, abs(step) * _CROP_WIDTH, float(np.angle(step)))
        grey = np.asarray(Image.fromarray(pixels).convert("F")) / np.float32(255)
        crops.append(cut(grey, box, size).clip(0, 1))
    return np.array(crops)


def _make_detections(faces: list[Face]) -> Detections:
    corners = [[face.centre - face.extent / 2, face.centre + face.extent / 2] for face in faces]
    landmarks = [face.landmarks for face in faces]
    return Detections(
        np.array(corners, dtype=complex).view(float).reshape(-1, 4),
        np.array([face.score for face in faces], dtype=float),
        np.array(landmarks, dtype=complex).view(float).reshape(-1, 5, 2),
    )
