"""The CAM++ speaker network, with its makers' weights."""

import os
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar

from ..base import UnusableCaptureError
from ..speech import check_speech
from ._base import Embedder, Network
from ._campplus_graph import build_campplus
from ._published import CAMPPLUS
from ._runtime import Providers, load_network
from ._speech import LogMelInput
from ._weights import WeightFile
from ._weights_mixin import PublishedWeightsMixin

_MIN_PEAK = 0.25  # 12 dB below full scale


class CAMPlusPlusEmbedder(PublishedWeightsMixin, Embedder):
    """Compute CAM++'s 192-dimensional speaker embedding of each recording.

    This is 3D-Speaker's network (Wang et al. 2023) for Chinese and English at 16 kHz. It runs
    on ONNX Runtime, without PyTorch, and needs the ``pretrained`` extra.

    A recording of more than 20 seconds is cut into equal segments, and those with speech in
    them give a vector each. A recording with no speech, such as hum or steady noise, is unusable.

    Parameters
    ----------
    weights : path, optional
        A directory with ``campplus_cn_en_common.pt``. By default,
        ``SKBIOFUSE_WEIGHTS``, or else the user's cache, which is filled on first use.
    max_segments : int, default=3
        The most segments of one recording to embed, evenly spread. This bounds the time taken.
    providers : sequence, optional
        ONNX Runtime's execution providers, in order of preference. By default, the CPU.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend. Each runs the network on one core.

    Attributes
    ----------
    weights_ : tuple of (source, sha256)
        The file that ``fit`` found. If it is no longer there, it is looked up again.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skbiofuse import EmbeddingScorer
    >>> expert = make_pipeline(CAMPlusPlusEmbedder(), EmbeddingScorer())
    """

    _file_names: ClassVar = (CAMPPLUS,)

    def __init__(
        self,
        weights: str | os.PathLike | None = None,
        *,
        max_segments: int = 3,
        providers: Providers = None,
        n_jobs: int | None = None,
    ) -> None:
        self.weights = weights
        self.max_segments = max_segments
        self.providers = providers
        self.n_jobs = n_jobs

    def _get_preprocessing(self) -> LogMelInput:
        check_scalar(self.max_segments, "max_segments", Integral, min_val=1)
        return _CAMPlusPlusInput(layout="FT", max_segments=self.max_segments)

    def _load_network(self, weights: tuple[WeightFile, ...]) -> Network:
        return partial(_embed_energies, weights, self.providers)


@dataclass(frozen=True, kw_only=True)
class _CAMPlusPlusInput(LogMelInput):
    """The makers' features, which keep a brief digital silence at either end."""

    max_segments: int

    _max_kept_silence: ClassVar = 0.1

    def _split_segments(self, capture: Any) -> list[np.ndarray]:
        segments = super()._split_segments(capture)
        if len(segments) > 1:
            segments = list(filter(_has_speech, segments))
        count = min(len(segments), self.max_segments)
        return [segments[(2 * n + 1) * len(segments) // (2 * count)] for n in range(count)]

    def _scale_samples(self, samples: np.ndarray) -> np.ndarray:
        """Leave the samples between -1 and 1, as the makers do, but amplify a quiet recording.

        At this scale, the floor under the logarithm would clip the energies of quiet speech.
        """
        return samples * max(_MIN_PEAK / np.abs(samples).max(), 1)


def _has_speech(samples: np.ndarray) -> bool:
    try:
        check_speech(samples)
    except UnusableCaptureError:
        return False
    return True


def _embed_energies(
    weights: tuple[WeightFile, ...], providers: Providers, energies: np.ndarray
) -> np.ndarray:
    return load_network(build_campplus, weights, providers)(energies)
