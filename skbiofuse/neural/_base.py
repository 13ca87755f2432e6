"""The base classes of the embedders, and the relocation of their weights."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from sklearn.utils.metaestimators import available_if

from ..base import FrontEnd, InputError, UnusableCaptureError, check_option, name_of
from ._faces import AlignedFaceInput, PhotoInput
from ._runtime import Providers
from ._speech import LogMelInput, WaveformInput
from ._weights import WeightFile, find_relocated
from ._weights_mixin import PublishedWeightsMixin
from ._yunet import YuNetDetector

Preprocessing = PhotoInput | AlignedFaceInput | WaveformInput | LogMelInput
Network = Callable[[np.ndarray], Any]

PRESETS: dict[str, Preprocessing] = {
    "face": PhotoInput(),
    "audio": WaveformInput(),
    # OpenCV, modules/objdetect/src/face_recognize.cpp
    "sface": AlignedFaceInput(mean=0.0, std=1.0, align="yunet"),
    # InsightFace, python-package/insightface/model_zoo/arcface_onnx.py and utils/face_align.py
    "arcface": AlignedFaceInput(mean=127.5, std=127.5, align="yunet"),
    # WeSpeaker, wespeaker/bin/infer_onnx.py, less its random dither
    "wespeaker": LogMelInput(n_mels=80, window="hamming"),
}


class Embedder(FrontEnd):
    """Base of the front ends that run a pretrained network on each capture.

    ``transform`` returns a vector for each video frame or segment of speech, which
    ``EmbeddingScorer`` averages. A subclass implements ``_list_sources`` and ``_load_network``.

    Attributes
    ----------
    weights_ : tuple of (source, sha256)
        The files that ``fit`` saw. From then on, ``transform`` refuses any other weights.
    """

    preprocessing: Any
    providers: Providers = None

    def _list_sources(self) -> Sequence[str | os.PathLike]:
        """Check the parameters, and return the paths or addresses of the weights."""
        raise NotImplementedError

    def _load_network(self, weights: tuple[WeightFile, ...]) -> Network:
        """Return the function from a preprocessed array to its embedding, or None on failure."""
        raise NotImplementedError

    def _get_preprocessing(self) -> Preprocessing:
        if isinstance(self.preprocessing, Preprocessing):
            return self.preprocessing
        check_option(self.preprocessing, "preprocessing, unless it is an ...Input,", PRESETS)
        return PRESETS[self.preprocessing]

    @property
    def modality(self) -> str:
        """Return the kind of capture that the network takes.

        Returns
        -------
        str
            ``"face"`` or ``"audio"``.
        """
        return self._get_preprocessing().modality

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the weights and record their checksums. No capture is read.

        Parameters
        ----------
        X : sequence of captures
            Only its form is checked.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted embedder.

        Raises
        ------
        InputError
            If the weights cannot be found or loaded.
        """
        self.weights_ = self._find_weights()
        return super().fit(X, y)

    def _aligns_with_yunet(self) -> bool:
        return getattr(self._get_preprocessing(), "align", None) == "yunet"

    @available_if(_aligns_with_yunet)
    def count_faces(self, X: Any) -> np.ndarray:
        """Count the faces of comparable size in each capture, if YuNet does the alignment.

        Parameters
        ----------
        X : sequence of captures
            Photos or videos; None for a missing capture.

        Returns
        -------
        ndarray of int, shape (n_captures,)
            As for `YuNetDetector.count_faces`.
        """
        max_frames = cast(AlignedFaceInput, self._get_preprocessing()).max_frames
        return YuNetDetector(max_frames=max_frames, providers=self.providers).count_faces(X)

    def _find_weights(self) -> tuple[WeightFile, ...]:
        """Find the weights that the parameters name, with their present checksums."""
        return tuple(map(WeightFile.record, self._list_sources()))

    def _get_weights(self) -> tuple[WeightFile, ...]:
        """Return the files that ``fit`` recorded or, before ``fit``, those of the parameters."""
        return self.weights_ if hasattr(self, "weights_") else self._find_weights()

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        weights, preprocessing = self._get_weights(), self._get_preprocessing()
        for file in weights:
            file.verify_file()
        # Errors in a model or its weights must not be attributed to the first capture.
        self._load_network(weights)
        make_arrays: Callable[[Any], Iterable[np.ndarray]] = preprocessing.arrays
        if isinstance(preprocessing, AlignedFaceInput) and preprocessing.align == "yunet":
            preprocessing._make_search(self.providers)
            make_arrays = partial(preprocessing.arrays, providers=self.providers)
        return partial(self._embed_capture, make_arrays, weights)

    def _embed_capture(
        self, make_arrays: Callable[[Any], Any], weights: tuple[WeightFile, ...], capture: Any
    ) -> np.ndarray:
        outputs = map(self._load_network(weights), make_arrays(capture))
        try:
            vectors = [vector for vector in map(_flatten_output, outputs) if vector.size]
        except InputError:
            raise
        except Exception as error:  # from a user's function, which cannot know the file
            error.add_note(f"{name_of(capture)}the embedder failed on this capture")
            raise
        if not vectors:
            raise UnusableCaptureError(self._get_preprocessing().failure_reason)
        if not np.isfinite(frames := np.stack(vectors)).all():
            raise UnusableCaptureError("the network returned NaN or inf")
        return frames


def _flatten_output(output: Any) -> np.ndarray:
    array = np.asarray([] if output is None else output, dtype=np.float32)
    if array.size and array.shape.count(array.size) == 0:
        raise InputError(f"the network must return one vector, not an array of shape {array.shape}")
    return array.ravel()


def relocate_weights(estimator: Any, place: str | os.PathLike) -> list[str]:
    """Point a fitted verifier at weights that have moved, having checked that they are the same.

    Parameters
    ----------
    estimator : fitted Verifier, Pipeline or embedder
        It is changed in place, or not at all. Its parameters, which a new ``fit`` would use,
        stay as they were.
    place : path
        A directory that holds the files under their old names, or one file under any name.
        Weights that are not there keep their recorded path, so call once for each directory.

    Returns
    -------
    list of str
        The new paths.

    Raises
    ------
    InputError
        If none of the weights are there, or a file of the right name holds others.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from skbiofuse import CallableEmbedder
    >>> with TemporaryDirectory() as directory:
    ...     old = Path(directory, "old.bin")
    ...     _ = old.write_bytes(b"weights")
    ...     embedder = CallableEmbedder(np.sort, "audio", weights=[old]).fit([None])
    ...     paths = relocate_weights(embedder, old.rename(old.with_name("new.bin")))
    >>> Path(paths[0]).name
    'new.bin'
    """
    embedders = list(fitted_embedders(estimator))
    recorded = dict.fromkeys(file for embedder in embedders for file in embedder.weights_)
    if not recorded:
        raise InputError(f"this {type(estimator).__name__} has recorded no weights")
    relocated = {
        old: new for old in recorded if (new := find_relocated(old, Path(place).expanduser()))
    }
    if not relocated:
        expected = ", ".join(f"{Path(file.source).name} ({file.sha256[:12]})" for file in recorded)
        raise InputError(f"{place}: found none of the weights, by name and checksum: {expected}")
    for embedder in embedders:
        embedder.weights_ = tuple(relocated.get(file, file) for file in embedder.weights_)
    return [file.source for file in relocated.values()]


def fitted_embedders(estimator: Any) -> Iterator[Any]:
    """Find the fitted embedders inside an estimator.

    Parameters
    ----------
    estimator : Verifier, Pipeline or embedder
        A Verifier's fitted parts are searched, and so are a Pipeline's steps.

    Yields
    ------
    Embedder
        Each fitted embedder or detector. Its ``weights_`` lists its files.
    """
    if isinstance(estimator, Embedder | PublishedWeightsMixin) and hasattr(estimator, "weights_"):
        yield estimator
    children = [step for _, step in getattr(estimator, "steps", ())]
    if hasattr(estimator, "experts_"):
        children += [*estimator.experts_.values(), *estimator.quality_.values()]
        children += [detector for _, detector, _ in estimator.countermeasures or ()]
    for child in children:
        yield from fitted_embedders(child)
