"""Presentation attack detection for faces: prints and screens."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import log_softmax
from sklearn.utils import check_scalar

from ..base import FrontEnd, UnusableCaptureError
from ._minifasnet_graph import PATCH_SIZE, build_minifasnet
from ._published import MINIFASNET_V1SE, MINIFASNET_V2, YUNET
from ._runtime import Providers, load_network
from ._weights import WeightFile
from ._weights_mixin import PublishedWeightsMixin
from ._yunet import FaceSearch, Frame
from ._yunet_search import Face

_CONTEXT_SCALES = (2.7, 4.0)  # of the face's box, for V2 and for V1SE
_MIN_CONTEXT_SCALE = 1.5
_MIN_CHROMA = 2.0  # the mean range of a face pixel's three channels, in levels of 255
_BONA_FIDE_CLASS = 1
_THRESHOLD_MARGIN = 1e-3  # so that the capture at the quantile is accepted despite rounding


class MiniFASNetDetector(PublishedWeightsMixin, FrontEnd):
    """Detect printed and displayed faces, with Minivision's two MiniFASNet networks.

    The networks see the main face with its surroundings, so captures must be uncropped colour
    frames. The detector fails closed: a missing, faceless, grey or tightly cropped capture gets the
    decision value ``-inf``. Needs the ``pretrained`` extra.

    It works unfitted, at the makers' threshold. ``fit`` adapts the threshold to one camera.
    ``transform`` returns the log odds before the threshold is subtracted.

    Parameters
    ----------
    weights : path, optional
        A directory with the weights of YuNet and of both networks. By default,
        ``SKBIOFUSE_WEIGHTS``, or else the user's cache, which is filled on first use.
    target_bpcer : float, default=0.01
        The share of bona fide captures that ``fit`` sets the threshold to reject.
    max_frames : int, default=4
        Frames taken from a video. More than half of them must pass.
    providers : sequence, optional
        ONNX Runtime's execution providers, in order of preference. By default, the CPU.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Attributes
    ----------
    threshold_ : float
        The log odds above which a capture is bona fide. The makers' threshold is 0.
    weights_ : tuple of (source, sha256)
        The files that ``fit`` found. If they are no longer there, they are looked up again.

    Examples
    --------
    >>> MiniFASNetDetector(target_bpcer=0.05)
    MiniFASNetDetector(target_bpcer=0.05)
    """

    _file_names: ClassVar = (YUNET, MINIFASNET_V2, MINIFASNET_V1SE)

    def __init__(
        self,
        weights: str | os.PathLike | None = None,
        *,
        target_bpcer: float = 0.01,
        max_frames: int = 4,
        providers: Providers = None,
        n_jobs: int | None = None,
    ) -> None:
        self.weights = weights
        self.target_bpcer = target_bpcer
        self.max_frames = max_frames
        self.providers = providers
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Set the threshold at the ``target_bpcer`` quantile of bona fide captures' log odds.

        With fewer than ``1 / target_bpcer`` usable captures, that quantile cannot be estimated.
        The makers' threshold is then only lowered, as far as is needed to accept them all.

        Parameters
        ----------
        X : sequence of captures
            Bona fide captures only, from the camera in use. Unusable ones are skipped.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted detector.
        """
        check_scalar(
            self.target_bpcer, "target_bpcer", Real, min_val=0, max_val=1, include_boundaries="left"
        )
        self.weights_ = self._find_weights()
        sets = super().fit(X).transform(X)
        log_odds = np.sort(sets.frames[:, 0])
        if not len(log_odds):
            message = f"no usable capture, so the makers' threshold is kept: {sets.reasons[0]}"
            warnings.warn(message, stacklevel=2)
        # A new capture falls below the k-th lowest of n with probability k / (n + 1).
        if rank := int(self.target_bpcer * (len(log_odds) + 1)):
            self.threshold_ = float(log_odds[rank - 1] - _THRESHOLD_MARGIN)
        else:
            self.threshold_ = float(np.min(log_odds - _THRESHOLD_MARGIN, initial=0))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each capture's log odds of being bona fide, less the threshold.

        Parameters
        ----------
        X : sequence of captures
            Photos or videos; None for a missing capture.

        Returns
        -------
        ndarray of shape (n_captures,)
            Above 0 is bona fide. ``-inf`` where the capture cannot be checked.
        """
        return self.explain(X)["score"].to_numpy(copy=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return whether each capture is bona fide.

        Parameters
        ----------
        X : sequence of captures
            Photos or videos; None for a missing capture.

        Returns
        -------
        ndarray of bool, shape (n_captures,)
            False for an attack, and for a capture that cannot be checked.
        """
        return self.decision_function(X) > 0

    def explain(self, X: Any) -> pd.DataFrame:
        """Return each capture's decision value, and the reason for a rejection.

        Parameters
        ----------
        X : sequence of captures
            Photos or videos; None for a missing capture.

        Returns
        -------
        DataFrame
            ``score`` is as from `decision_function`; ``reason`` is empty for a bona fide capture.
        """
        sets = self.transform(X)
        is_usable = sets.lengths > 0
        scores = np.full(len(sets), -np.inf)
        scores[is_usable] = sets.frames[:, 0] - getattr(self, "threshold_", 0.0)
        is_attack = is_usable & (scores <= 0)
        reasons = np.where(is_attack, "the face looks like a print or a screen", sets.reasons)
        return pd.DataFrame({"score": scores, "reason": reasons})

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        detector_weights, *weights = self._get_weights()
        search = FaceSearch.create(detector_weights, self.max_frames, self.providers)
        return partial(_score_capture, search, weights)

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, 1))


def _score_capture(search: FaceSearch, weights: list[WeightFile], capture: Any) -> np.ndarray:
    """Return the lower median of the frames' log odds, with shape (1, 1)."""
    frames = search.find_frames(capture)
    reasons = [_find_unusable_reason(frame) for frame in frames]
    networks = [load_network(build_minifasnet, (file,), search.providers) for file in weights]
    log_odds = [
        -np.inf if reason else _compute_log_odds(networks, frame)
        for frame, reason in zip(frames, reasons, strict=True)
    ]
    if (median := sorted(log_odds)[(len(frames) - 1) // 2]) == -np.inf:
        raise UnusableCaptureError(next(filter(None, reasons)))
    return np.array([[median]])


def _find_unusable_reason(frame: Frame) -> str:
    """Return why the networks cannot judge ``frame``, or the empty string."""
    face = frame.faces[0]
    if np.ptp(_extract_patch(frame.pixels, face, 1.0), axis=2).mean() < _MIN_CHROMA:
        return "the face is grey; the spoofing check needs a colour image"
    if min(frame.pixels.shape[:2]) < _MIN_CONTEXT_SCALE * face.side:
        return (
            "the image is cropped too tightly; the spoofing check needs the whole camera frame, "
            f"at least {_MIN_CONTEXT_SCALE} times as wide and as high as the face"
        )
    return ""


def _compute_log_odds(networks: list[Callable[[np.ndarray], np.ndarray]], frame: Frame) -> float:
    """Return the log ratio of the bona fide class to the likelier attack class.

    The probabilities are the mean of the networks' softmaxes, so the result is positive exactly
    where the makers' argmax is bona fide.
    """
    logits = []
    for network, scale in zip(networks, _CONTEXT_SCALES, strict=True):
        patch = _extract_patch(frame.pixels, frame.faces[0], scale)
        logits.append(network(patch[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32))[0])
    log_sums = np.logaddexp.reduce(log_softmax(np.array(logits, dtype=float), axis=1))
    return log_sums[_BONA_FIDE_CLASS] - np.delete(log_sums, _BONA_FIDE_CLASS).max()


def _extract_patch(pixels: np.ndarray, face: Face, scale: float) -> np.ndarray:
    """Resample a square of ``scale`` face sides, or the largest that fits, to 80 x 80.

    It is centred on the face and then shifted into the image. The makers use no anti-aliasing.
    """
    image_size = np.array(pixels.shape[1::-1])
    size = min(scale * face.side, *image_size)
    centre = np.array([face.centre.real, face.centre.imag])
    corner = np.clip(centre - size / 2, 0, image_size - size)
    region = [*corner, *(corner + size)]
    return np.asarray(
        Image.fromarray(pixels).transform(
            (PATCH_SIZE, PATCH_SIZE), Image.Transform.EXTENT, region, Image.Resampling.BILINEAR
        )
    )
