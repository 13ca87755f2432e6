"""dlib's face network, with its makers' weights."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from ..face import FaceCountMixin
from ._base import Embedder
from ._dlib_graph import CHIP_SIZE, build_resnet
from ._faces import PhotoInput
from ._published import DLIB_RESNET, YUNET, Directory
from ._runtime import Providers, load_network
from ._weights import WeightFile
from ._weights_mixin import PublishedWeightsMixin
from ._yunet import FaceSearch
from ._yunet_search import CHIP_TEMPLATE, warp_image


class DlibFaceEmbedder(PublishedWeightsMixin, FaceCountMixin, Embedder):
    """Compute dlib's 128-dimensional embedding of the main face in each image.

    The face is found as by :class:`YuNetDetector`, and aligned on its five landmarks. dlib's ResNet
    (King 2017) embeds that chip and its mirror image, and the two vectors are averaged. Both
    networks run on ONNX Runtime, without the dlib library. Needs the ``pretrained`` extra.

    Parameters
    ----------
    model_dir : path, optional
        A directory with ``yunet_n_dynamic.onnx`` and ``dlib_face_recognition_resnet_model_v1.dat``.
        By default, ``SKBIOFUSE_WEIGHTS``, or else the user's cache, which is filled on first use.
    max_frames : int, default=4
        The most frames of a video to embed. If none of them shows a face, up to 30 are searched.
    providers : sequence, optional
        ONNX Runtime's execution providers, in order of preference. By default, the CPU.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Attributes
    ----------
    weights_ : tuple of (source, sha256)
        The files that ``fit`` found. If they are no longer there, they are looked up again.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skbiofuse import EmbeddingScorer
    >>> expert = make_pipeline(DlibFaceEmbedder(), EmbeddingScorer())
    """

    _file_names: ClassVar = (YUNET, DLIB_RESNET)

    def __init__(
        self,
        model_dir: str | os.PathLike | None = None,
        *,
        max_frames: int = 4,
        providers: Providers = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model_dir = model_dir
        self.max_frames = max_frames
        self.providers = providers
        self.n_jobs = n_jobs

    def _get_directory(self) -> Directory:
        return self.model_dir

    def _get_preprocessing(self) -> PhotoInput:
        return PhotoInput(max_frames=self.max_frames)

    def _make_search(self) -> FaceSearch:
        return FaceSearch.create(self._get_weights()[0], self.max_frames, self.providers)

    def _make_counter(self, captures: Any) -> Callable[[Any], np.ndarray]:
        return self._make_search().count_faces

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        return partial(_embed_faces, self._make_search(), self._get_weights()[1:])


def _embed_faces(search: FaceSearch, weights: tuple[WeightFile, ...], capture: Any) -> np.ndarray:
    network = load_network(build_resnet, weights, search.providers)
    vectors = []
    for pixels, faces in search.find_frames(capture):
        # With complex points, the least-squares similarity transform is a linear fit.
        step, origin = np.polyfit(CHIP_TEMPLATE, faces[0].landmarks, 1)
        chip = warp_image(Image.fromarray(pixels), step, origin, CHIP_SIZE)
        vectors.append(network(np.stack([chip, chip[:, ::-1]])).mean(axis=0))
    return np.array(vectors)
