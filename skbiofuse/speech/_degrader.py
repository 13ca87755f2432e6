"""Randomly degraded copies of recordings, to train on."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import fft
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar

from ..base import (
    InputError,
    RaggedOutput,
    UnusableCaptureError,
    check_captures,
    check_option,
    describe_value,
    is_file,
    is_missing,
    parallel_map,
)
from ..io import MAX_AUDIO_SECONDS, is_pair, load_audio
from ._noise import (
    draw_excerpt,
    make_babble_loop,
    make_coloured_loop,
    make_generator,
    make_syllable_loop,
    mix,
)
from ._recording import check_sample_rate, load_sound
from ._signal import trim_zeros

type Rng = np.random.Generator

_LOOP_SAMPLES = 2**15


class SpeechDegrader(RaggedOutput, BaseEstimator):
    """Make one randomly degraded copy of each recording.

    Training on such copies beside the originals makes a scorer robust to noise, rooms and
    microphones, and lets a fuser learn the reliability of degraded speech. A copy gets
    reverberation, one noise, and then a frequency response. All of them are synthetic.

    The draw depends only on ``random_state`` and on the recording, so use one seed per copy.

    Parameters
    ----------
    snr : (float, float), default=(-10.0, 25.0)
        Range of the signal-to-noise ratio, in dB over the whole clip; drawn uniformly.
    noises : sequence of str, default=("coloured", "modulated", "impulsive", "babble")
        Kinds of noise to draw from, each with a random spectrum: stationary, amplitude-modulated,
        impulsive, and synthetic voices. Empty for none.
    reverberation : float, default=0.5
        Probability of a room with a reverberation time of 0.15 to 0.7 s.
    channel : float, default=0.8
        Probability of a random smooth frequency response.
    telephone : float, default=0.05
        Probability of the band from 300 to 3400 Hz in its place.
    max_duration : float, default=15.0
        Seconds; the copy of a longer recording is a random excerpt of it.
    sample_rate : int, default=16000
        Rate of bare arrays and of the copies, in Hz.
    random_state : int or RandomState, default=0
        Seeds the draw.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Examples
    --------
    >>> tone = np.sin(np.arange(8000) / 5)
    >>> copies = [SpeechDegrader(random_state=seed).fit_transform([tone]) for seed in (0, 1)]
    >>> copies[0].shape, bool(np.allclose(*copies))
    ((1, 8000), False)
    """

    def __init__(
        self,
        snr: tuple[float, float] = (-10.0, 25.0),
        *,
        noises: Sequence[str] = ("coloured", "modulated", "impulsive", "babble"),
        reverberation: float = 0.5,
        channel: float = 0.8,
        telephone: float = 0.05,
        max_duration: float = 15.0,
        sample_rate: int = 16000,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.snr = snr
        self.noises = noises
        self.reverberation = reverberation
        self.channel = channel
        self.telephone = telephone
        self.max_duration = max_duration
        self.sample_rate = sample_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the form of ``X``; no capture is read.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Paths, arrays, ``(samples, rate)`` pairs, or None.
        y : ignored
            Present for scikit-learn's convention.

        Returns
        -------
        self
            The degrader.
        """
        self._check_parameters()
        check_captures(self, X, reset=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Degrade each capture.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Paths, arrays, ``(samples, rate)`` pairs, or None.

        Returns
        -------
        ndarray of n_captures rows
            Input for any speech front end: a bare array for a bare array, else a
            ``(samples, rate)`` pair. Missing and silent captures are passed on as they are.
        """
        self._check_parameters()
        captures = list(enumerate(check_captures(self, X, reset=False)))
        degrade = partial(
            self._degrade_capture, int(make_generator(self.random_state).integers(2**32))
        )
        copies = list(parallel_map(degrade, captures, self.n_jobs, type(self).__name__))
        if all(isinstance(copy, np.ndarray) and copy.shape == copies[0].shape for copy in copies):
            return np.stack(copies)
        return np.fromiter(copies, dtype=object)

    def _check_parameters(self) -> None:
        check_sample_rate(self.sample_rate)
        check_scalar(self.max_duration, "max_duration", Real, min_val=1, max_val=MAX_AUDIO_SECONDS)
        if np.shape(self.snr) != (2,) or not -200 <= self.snr[0] <= self.snr[1] < np.inf:
            raise ValueError(f"snr must be (min, max) in dB; got {self.snr!r}")
        if isinstance(self.noises, str):
            raise ValueError(f"noises must be a sequence, such as ({describe_value(self.noises)},)")
        for noise in self.noises:
            check_option(noise, "each of noises", _NOISE_GENERATORS)
        for name in ("reverberation", "channel", "telephone"):
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=1)

    def _degrade_capture(self, seed: int, job: tuple[int, Any]) -> Any:
        row, cell = job
        if is_missing(cell):
            return None
        try:
            samples = load_audio(cell, self.sample_rate)
            audio = load_sound(samples, self.sample_rate, min_duration=0)
        except UnusableCaptureError:
            return cell
        except InputError as error:
            raise InputError(error.cause, row) from error
        rng = np.random.default_rng([seed, zlib.crc32(np.packbits(audio > 0).tobytes())])
        max_length = int(self.max_duration * self.sample_rate)
        if len(samples) > max_length:
            copy = self._apply_degradations(_draw_loud_excerpt(audio, max_length, rng), rng)
        else:
            copy = samples.copy()
            trim_zeros(copy)[:] = self._apply_degradations(audio, rng)
            copy = copy.astype(np.float32, copy=False)
        return (copy, self.sample_rate) if is_file(cell) or is_pair(cell) else copy

    def _apply_degradations(self, audio: np.ndarray, rng: Rng) -> np.ndarray:
        rate = self.sample_rate
        if rng.random() < self.reverberation:
            audio = _add_reverberation(audio, rate, rng)
        if len(self.noises):
            make_noise = _NOISE_GENERATORS[rng.choice(self.noises)]
            audio = mix(audio, make_noise(len(audio), rate, rng), rng.uniform(*self.snr))
        if rng.random() < self.telephone:
            audio = _apply_gain_curve(audio, rate, [0, 200, 300, 3400, 3900], [-60, -30, 0, 0, -70])
        elif rng.random() < self.channel:
            audio = _apply_random_equalizer(audio, rate, rng, ripple=4, tilt=rng.normal(0, 1.5))
        return audio

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _draw_loud_excerpt(audio: np.ndarray, length: int, rng: Rng) -> np.ndarray:
    """Return the loudest of three random excerpts, so that it is seldom a pause."""
    if len(audio) <= length:
        return audio
    excerpts = [
        audio[start : start + length] for start in rng.integers(len(audio) - length, size=3)
    ]
    return max(excerpts, key=lambda excerpt: excerpt @ excerpt).copy()


def _apply_gain_curve(audio: np.ndarray, rate: int, frequencies: Any, gains_db: Any) -> np.ndarray:
    """Apply a zero-phase filter whose gain passes through the given points."""
    n_fft = fft.next_fast_len(len(audio), real=True)
    gain = np.interp(fft.rfftfreq(n_fft, 1 / rate), frequencies, gains_db).astype(np.float32)
    spectrum = fft.rfft(audio, n_fft)
    spectrum *= np.exp(gain * np.float32(np.log(10) / 20))
    return fft.irfft(spectrum, n_fft)[: len(audio)]


def _apply_random_equalizer(
    audio: np.ndarray, rate: int, rng: Rng, ripple: float, tilt: float
) -> np.ndarray:
    """Apply a random gain curve: ``tilt`` dB per octave, with a deviation of ``ripple`` dB."""
    octaves = np.linspace(-3.5, 3, 12)
    gains_db = tilt * np.maximum(octaves, rng.uniform(-3.5, -0.5)) + rng.normal(0, ripple, 12)
    return _apply_gain_curve(audio, rate, np.append(0, 1000 * 2**octaves), np.append(-20, gains_db))


def _add_reverberation(audio: np.ndarray, rate: int, rng: Rng) -> np.ndarray:
    """Convolve with a direct path and a tail of noise that falls 60 dB in 0.15 to 0.7 s."""
    length = int(rng.uniform(0.15, 0.7) * rate)
    response = draw_excerpt(make_coloured_loop(0, rate), length, rng) * np.geomspace(
        1, 1e-3, length, dtype="f"
    )
    response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-3, 12) / 20)
    n_fft = fft.next_fast_len(len(audio) + length, real=True)
    spectrum = fft.rfft(audio, n_fft) * fft.rfft(response / response[0], n_fft)
    return fft.irfft(spectrum, n_fft)[: len(audio)]


def _draw_coloured_noise(length: int, rate: int, rng: Rng) -> np.ndarray:
    white = draw_excerpt(make_coloured_loop(0, rate), _LOOP_SAMPLES, rng)
    return draw_excerpt(
        _apply_random_equalizer(white, rate, rng, ripple=3, tilt=rng.uniform(-9, 1)), length, rng
    )


def _draw_modulated_noise(length: int, rate: int, rng: Rng) -> np.ndarray:
    segment_length = int(rate / rng.uniform(1, 8))
    levels = rng.lognormal(0, rng.uniform(0.3, 0.8), length // segment_length + 2).astype(
        np.float32
    )
    ramps = np.diff(levels)[:, None] * np.linspace(0, 1, segment_length, dtype=np.float32)
    return _draw_coloured_noise(length, rate, rng) * (levels[:-1, None] + ramps).ravel()[:length]


def _draw_impulsive_noise(length: int, rate: int, rng: Rng) -> np.ndarray:
    """Return decaying impulses over a stationary background."""
    envelope = np.zeros(length, dtype=np.float32)
    decay = np.geomspace(1, 0.01, int(rng.uniform(0.02, 0.25) * rate), dtype=np.float32)
    for start in rng.integers(length, size=1 + int(rng.uniform(1, 8) * length / rate)):
        envelope[start : start + len(decay)] += rng.lognormal(0, 0.7) * decay[: length - start]
    impulses = envelope * _draw_coloured_noise(length, rate, rng)
    return mix(impulses, _draw_coloured_noise(length, rate, rng), rng.uniform(-5, 10))


def _draw_babble(length: int, rate: int, rng: Rng) -> np.ndarray:
    """Return distant voices and one near voice, with a random frequency response."""
    far_voices, near_voice = (
        draw_excerpt(loop, 2 * _LOOP_SAMPLES, rng)
        for loop in (make_babble_loop(rate), make_syllable_loop(rate))
    )
    mixture = _apply_random_equalizer(
        mix(far_voices, near_voice, rng.uniform(0, 15)), rate, rng, 3, rng.uniform(-2, 3)
    )
    return draw_excerpt(mixture, length, rng)


_NOISE_GENERATORS: dict[str, Callable[[int, int, Rng], np.ndarray]] = {
    "coloured": _draw_coloured_noise,
    "modulated": _draw_modulated_noise,
    "impulsive": _draw_impulsive_noise,
    "babble": _draw_babble,
}
