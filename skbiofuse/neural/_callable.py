"""Any function as an embedder."""

import os
from collections.abc import Sequence
from typing import Self

from ._base import Embedder, Network, Preprocessing
from ._weights import WeightFile


class CallableEmbedder(Embedder):
    """Embed each capture with a user-defined function.

    Parameters
    ----------
    function : callable
        Takes one array and returns one vector, or None for an unusable capture. Clones share it
        rather than copy it. To be saved, it must be defined at the top of a module.
    preprocessing : str, PhotoInput, AlignedFaceInput, WaveformInput or LogMelInput
        What the function takes. With ``"audio"``, mono float32 samples at 16 kHz; with
        ``"face"``, a whole upright RGB image of uint8. OnnxEmbedder's presets work too.
    weights : path or list of paths, optional
        The files that the function loads, so that a fitted verifier notices when they change.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend. Threads call ``function`` at once.

    Attributes
    ----------
    weights_ : tuple of (source, sha256)
        The files that ``fit`` saw. From then on, ``transform`` refuses any other weights.

    Examples
    --------
    >>> import numpy as np
    >>> def mean_colour(image):
    ...     return image.mean(axis=(0, 1))
    >>> image = np.full((2, 2, 3), [10, 20, 30], dtype=np.uint8)
    >>> np.asarray(CallableEmbedder(mean_colour, "face").fit_transform([image])).tolist()
    [[10.0, 20.0, 30.0]]
    """

    def __init__(
        self,
        function: Network,
        preprocessing: str | Preprocessing,
        *,
        weights: str | os.PathLike | Sequence[str | os.PathLike] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.function = function
        self.preprocessing = preprocessing
        self.weights = weights
        self.n_jobs = n_jobs

    def _list_sources(self) -> Sequence[str | os.PathLike]:
        if not callable(self.function):
            raise TypeError(f"function must be callable; got {self.function!r}")
        return [self.weights] if isinstance(self.weights, str | os.PathLike) else self.weights or []

    def _load_network(self, weights: tuple[WeightFile, ...]) -> Network:
        return self.function

    def __sklearn_clone__(self) -> Self:
        # A deep copy of a bound method copies its whole network, or fails on a native handle.
        return type(self)(**self.get_params(deep=False))
