"""Preprocessing for speaker networks: waveforms, or Kaldi's log mel filterbank energies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from sklearn.utils import check_scalar

from ..base import check_option
from ..speech import Framing, check_sample_rate, check_speech, load_sound, power_of_two

_WINDOWS = {"hamming": np.hamming, "hann": np.hanning, "povey": lambda n: np.hanning(n) ** 0.85}


@dataclass(frozen=True, kw_only=True)
class _SoundInput:
    sample_rate: int = 16000
    min_duration: float = 0.5
    max_duration: float = 20.0

    modality: ClassVar = "audio"
    failure_reason: ClassVar = "no speech found"
    _max_kept_silence: ClassVar = 0.0  # seconds; a longer run of zeros at either end is padding

    def __post_init__(self) -> None:
        check_sample_rate(self.sample_rate)
        check_scalar(self.min_duration, "min_duration", Real, min_val=0)
        min_segment_duration = max(2 * self.min_duration, 0.1)
        check_scalar(self.max_duration, "max_duration", Real, min_val=min_segment_duration)

    def _split_segments(self, capture: Any) -> list[np.ndarray]:
        """Return a recording without its zero padding, in parts of at most ``max_duration``."""
        samples = load_sound(capture, self.sample_rate, self.min_duration, clean=False)
        check_speech(samples, self.sample_rate)
        is_nonzero, max_kept_samples = samples != 0, self._max_kept_silence * self.sample_rate
        start, end = (
            n if n > max_kept_samples else 0
            for n in (is_nonzero.argmax(), is_nonzero[::-1].argmax())
        )
        samples = samples[start : len(samples) - end]
        count = max(ceil(len(samples) / (self.max_duration * self.sample_rate)), 1)
        return [part for part in np.array_split(samples, count) if np.ptp(part)]


@dataclass(frozen=True, kw_only=True)
class WaveformInput(_SoundInput):  # numpydoc ignore=PR02
    """Mono float32 samples between -1 and 1, without any padding of zeros at the ends.

    Parameters
    ----------
    sample_rate : int, default=16000
        Recordings are resampled to it, and a bare array is taken to have it.
    min_duration : float, default=0.5
        In seconds. A shorter recording is unusable.
    max_duration : float, default=20.0
        A longer one is cut into equal segments, each embedded on its own, to bound memory.
    normalize : {None, "peak", "standard"}, default=None
        Scale to a peak of 1, or to mean 0 and deviation 1 as wav2vec 2.0 does.

    Examples
    --------
    >>> from skbiofuse.datasets import make_people
    >>> voice = make_people(1, 1, random_state=0).data["audio"][0]  # 2.5 s
    >>> [len(part) for part in WaveformInput(max_duration=2).arrays(voice)]
    [20000, 20000]
    """

    normalize: str | None = None

    shape: ClassVar = (None,)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option(self.normalize, "normalize", (None, "peak", "standard"))

    def arrays(self, capture: Any) -> Iterator[np.ndarray]:
        """Convert a recording into the network's inputs.

        Parameters
        ----------
        capture : path, array or (array, rate)
            A recording, as `skbiofuse.io.load_audio` takes it.

        Yields
        ------
        ndarray of shape (n_samples,)
            The samples of each segment.

        Raises
        ------
        UnusableCaptureError
            If the recording is too short, or holds no speech.
        """
        for samples in self._split_segments(capture):
            if self.normalize == "standard":
                yield (samples - samples.mean()) / samples.std()
            else:  # always a copy, so a function that works in place cannot modify the capture
                yield samples / (np.abs(samples).max() if self.normalize else 1)


@dataclass(frozen=True, kw_only=True)
class LogMelInput(_SoundInput):  # numpydoc ignore=PR02
    """Log mel filterbank energies as Kaldi's ``compute-fbank-feats`` computes them, without dither.

    Samples are scaled to the range of int16. Each whole frame loses its mean, is pre-emphasised
    and windowed, and its power spectrum is weighted by triangles on the mel scale.

    Parameters
    ----------
    sample_rate : int, default=16000
        Recordings are resampled to it, and a bare array is taken to have it.
    min_duration : float, default=0.5
        In seconds. A shorter recording is unusable.
    max_duration : float, default=20.0
        A longer one is cut into equal segments, each embedded on its own, to bound memory.
    n_mels : int, default=80
        The number of filters.
    frame_length, frame_step : float, default=0.025 and 0.01
        In seconds.
    window : {"povey", "hamming", "hann"}, default="povey"
        The default is Kaldi's.
    preemphasis : float, default=0.97
        The pre-emphasis coefficient, or 0 for none.
    low_freq, high_freq : float, default=20 and half the sample rate
        The band, in Hz.
    subtract_mean : bool, default=True
        Subtract each filter's mean over time.
    layout : {"TF", "FT"}, default="TF"
        Whether time or the filters come first.

    Examples
    --------
    >>> from skbiofuse.datasets import make_people
    >>> voice = make_people(1, 1, random_state=0).data["audio"][0]  # 2.5 s
    >>> [part.shape for part in LogMelInput(n_mels=40).arrays(voice)]
    [(248, 40)]
    """

    n_mels: int = 80
    frame_length: float = 0.025
    frame_step: float = 0.01
    window: str = "povey"
    preemphasis: float = 0.97
    low_freq: float = 20.0
    high_freq: float | None = None
    subtract_mean: bool = True
    layout: str = "TF"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_scalar(self.n_mels, "n_mels", Integral, min_val=1, max_val=1024)
        check_option(self.window, "window", _WINDOWS)
        check_scalar(self.preemphasis, "preemphasis", Real, min_val=0, max_val=1)
        check_option(self.subtract_mean, "subtract_mean", (True, False))
        check_option(self.layout, "layout", ("TF", "FT"))
        _make_filterbank(self)

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Return the shape of one input.

        Returns
        -------
        tuple
            ``n_mels``, and None for the number of frames, in the order of ``layout``.
        """
        return (None, self.n_mels) if self.layout == "TF" else (self.n_mels, None)

    def arrays(self, capture: Any) -> Iterator[np.ndarray]:
        """Convert a recording into the network's inputs.

        Parameters
        ----------
        capture : path, array or (array, rate)
            A recording, as `skbiofuse.io.load_audio` takes it.

        Yields
        ------
        ndarray of shape (n_frames, n_mels) or (n_mels, n_frames)
            The log energies of each segment.

        Raises
        ------
        UnusableCaptureError
            If the recording is too short, or holds no speech.
        """
        framing, window, filters = _make_filterbank(self)
        for samples in self._split_segments(capture):
            if len(samples) < framing.length:
                continue
            frames = sliding_window_view(self._scale_samples(samples), framing.length)[
                :: framing.step
            ]
            frames = frames - frames.mean(axis=1, keepdims=True)
            frames -= self.preemphasis * np.column_stack([frames[:, 0], frames[:, :-1]])
            power = np.abs(fft.rfft(frames * window, power_of_two(framing.length))) ** 2
            energies = np.log(np.maximum(power @ filters, np.finfo(np.float32).eps))
            if self.subtract_mean:
                energies -= energies.mean(axis=0)
            yield energies if self.layout == "TF" else energies.T

    def _scale_samples(self, samples: np.ndarray) -> np.ndarray:
        return samples * 32768


@lru_cache(maxsize=8)
def _make_filterbank(specification: LogMelInput) -> tuple[Framing, np.ndarray, np.ndarray]:
    """Return the framing, the window, and the filters as columns."""
    rate, low = specification.sample_rate, specification.low_freq
    Framing.from_seconds(rate, specification.frame_length, specification.frame_step)  # checks them
    seconds = specification.frame_length, specification.frame_step
    framing = Framing(*(max(int(rate * part + 1e-6), 1) for part in seconds))  # Kaldi rounds down
    high = rate / 2 if specification.high_freq is None else specification.high_freq
    if not 0 <= low < high <= rate / 2:
        raise ValueError(f"expected 0 <= low_freq < high_freq <= {rate / 2:g}; got {low}, {high}")
    edges, width = np.linspace(
        _hertz_to_mel(low), _hertz_to_mel(high), specification.n_mels + 2, retstep=True
    )
    bins = _hertz_to_mel(fft.rfftfreq(power_of_two(framing.length), 1 / rate))
    filters = np.maximum(1 - np.abs(bins[:, None] - edges[1:-1]) / width, 0)
    if not filters.any(axis=0).all():
        raise ValueError(f"n_mels={specification.n_mels} leaves filters empty; use fewer")
    window = _WINDOWS[specification.window](framing.length)
    return framing, window.astype(np.float32), filters.astype(np.float32)


def _hertz_to_mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)
