"""Load and normalise recordings, sharing the work between stages and between noise levels."""

from collections.abc import Hashable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from ..base import UnusableCaptureError, is_file
from ..io import SAMPLE_RATES, compute_once, load_audio
from ._mixture import Mixture, PowerFunction
from ._signal import trim_zeros


class Recording(NamedTuple):
    """Loaded audio. For a `Mixture`, ``samples`` is that mixture over ``peak``, less its mean."""

    samples: np.ndarray
    mixture: Mixture | None = None
    peak: float = 1.0

    @property
    def nbytes(self) -> int:
        """Memory of the samples, by which a batch is limited."""
        return self.samples.nbytes

    def compute_power(self, function: PowerFunction, *args: Hashable) -> Sequence[np.ndarray]:
        """Return ``function(samples, *args)``: new arrays that are quadratic in the samples."""
        if self.mixture is None:
            return function(self.samples, *args)
        return self.mixture.compute_power(function, args, self.peak)


def check_loading(stage: Any) -> None:
    """Check the parameters that a stage passes to `load_sound`."""
    check_sample_rate(stage.sample_rate)
    check_scalar(stage.min_duration, "min_duration", Real, min_val=0)


def check_sample_rate(sample_rate: int) -> None:
    """Check a stage's ``sample_rate`` parameter.

    Parameters
    ----------
    sample_rate : int
        In Hz.

    Raises
    ------
    TypeError, ValueError
        Unless it is a whole number within `skbiofuse.io.SAMPLE_RATES`.
    """
    min_rate, max_rate = SAMPLE_RATES
    check_scalar(sample_rate, "sample_rate", Integral, min_val=min_rate, max_val=max_rate)


def load_sound(
    cell: Any, sample_rate: int, min_duration: float, dtype: Any = np.float32, clean: bool = True
) -> np.ndarray:
    """Load a recording that must hold some sound.

    Parameters
    ----------
    cell : capture
        Anything that `skbiofuse.io.load_audio` takes.
    sample_rate : int
        Rate of a bare array and of the result, in Hz.
    min_duration : float
        The minimum duration of the nonzero samples, in seconds.
    dtype : dtype, default=np.float32
        Type of the result.
    clean : bool, default=True
        Whether to remove zero padding and a constant offset, and scale the peak to 1.

    Returns
    -------
    ndarray of shape (n_samples,)
        Mono audio.

    Raises
    ------
    UnusableCaptureError
        If the recording is empty, silent, constant or too short.

    See Also
    --------
    check_speech : Also refuses steady noise, tones and music.
    """
    return _load_recording(cell, sample_rate, min_duration, dtype, clean).samples


def load_recording(
    cell: Any, sample_rate: int, min_duration: float, dtype: str = "float32", clean: bool = True
) -> Recording:
    """Apply `load_sound`, once for all stages that load a file. They share the samples."""
    arguments = (sample_rate, min_duration, dtype, clean)
    load = partial(_load_recording, cell, *arguments)
    return compute_once(cell, ("recording", *arguments), load) if is_file(cell) else load()


def normalize_level(samples: np.ndarray, peak: float, dtype: Any) -> np.ndarray:
    """Return a copy that is divided by ``peak`` and has zero mean."""
    normalized = np.divide(samples, peak, out=np.empty(len(samples), dtype=dtype))
    normalized -= np.einsum("i->", normalized) / max(len(normalized), 1)
    return normalized


def _load_recording(
    cell: Any, sample_rate: int, min_duration: float, dtype: Any, clean: bool
) -> Recording:
    samples = load_audio(cell, sample_rate)
    if not len(samples):
        raise UnusableCaptureError("the recording is empty")
    trimmed = trim_zeros(samples)
    max_value, min_value = (trimmed.max(), trimmed.min()) if len(trimmed) else (0, 0)
    if max_value == min_value:
        raise UnusableCaptureError("the recording is silent")
    # The start of a recording is usually long enough, which saves counting the rest.
    min_count = min_duration * sample_rate
    if np.count_nonzero(trimmed[: int(min(2 * min_count, len(trimmed)))] != 0) < min_count:
        duration = np.count_nonzero(trimmed != 0) / sample_rate
        if duration < min_duration:
            raise UnusableCaptureError(
                f"only {duration:.2f} s of sound; {min_duration:g} s is needed"
            )
    if not clean:
        return Recording(samples.astype(dtype, copy=False))
    peak = float(max(max_value, -min_value))
    normalized = normalize_level(trimmed, peak, dtype)
    is_mixture = isinstance(cell, Mixture) and cell[1] == sample_rate
    if is_mixture and len(trimmed) == len(samples) and normalized.dtype == np.float32:
        return Recording(normalized, cell, peak)
    return Recording(normalized)
