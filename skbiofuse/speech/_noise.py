"""Generated noise, and mixing at an exact signal-to-noise ratio."""

import os
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from scipy import fft
from sklearn.utils import check_random_state

from ..base import InputError, describe_value, name_of, read_open_file
from ..io import load_audio

_SLOPES = {"white": 0, "pink": 1, "brown": 2}  # power falls as 1 / f^slope
NOISES = (*_SLOPES, "babble")
_MIN_FREQUENCY = 50  # Hz; the spectrum is flat below it, or infrasound would take all the power
_LOOP_SECONDS = 16

# Lowest and highest of the first five formants of adult vowels, and their bandwidths, in Hz.
_FORMANTS = np.array([[280, 800], [850, 2300], [2200, 3000], [3200, 3900], [4200, 4900]])
_BANDWIDTHS = np.array([90, 120, 170, 250, 350])


def add_noise(
    samples: Any,
    noise: Any = "white",
    snr: float = 10.0,
    sample_rate: int = 16000,
    random_state: Any = None,
) -> np.ndarray:
    """Add noise so that ``10 log10(signal power / noise power)`` over the whole clip is ``snr``.

    Parameters
    ----------
    samples : path, array or (array, rate)
        The recording, as `skbiofuse.io.load_audio` takes it.
    noise : {"white", "pink", "brown", "babble"}, path, array or (array, rate), default="white"
        Generated noise, or a recording, which is looped from a random point. The babble is
        of synthetic voices.
    snr : float, default=10.0
        Signal-to-noise ratio in dB; ``inf`` adds nothing.
    sample_rate : int, default=16000
        Rate of bare arrays and of the result, in Hz.
    random_state : int, RandomState or Generator, optional
        Seeds the noise or its starting point.

    Returns
    -------
    ndarray of shape (n_samples,)
        The mixture, not clipped to [-1, 1].

    Examples
    --------
    >>> tone = np.sin(np.arange(16000) / 5)
    >>> added = add_noise(tone, "pink", snr=6, random_state=0) - tone
    >>> print(f"{10 * np.log10(np.sum(tone**2) / np.sum(added**2)):.3f}")
    6.000
    """
    check_snr(snr)
    samples = load_audio(samples, sample_rate)
    return mix(samples, draw_noise(noise, len(samples), sample_rate, random_state), snr)


def check_snr(snr: Any) -> None:
    """Check a signal-to-noise ratio.

    Parameters
    ----------
    snr : float
        In dB.

    Raises
    ------
    ValueError
        Unless it is a number from -200 to infinity.
    """
    if not (isinstance(snr, Real) and float(snr) >= -200):
        raise ValueError(f"snr must be a number of dB, -200 or more; got {describe_value(snr)}")


def draw_noise(noise: Any, length: int, sample_rate: int, random_state: Any) -> np.ndarray:
    """Draw a segment of noise, to be mixed in at one or more levels by `mix`.

    Parameters
    ----------
    noise : {"white", "pink", "brown", "babble"}, path, array or (array, rate)
        As for `add_noise`.
    length : int
        Number of samples.
    sample_rate : int
        Rate of a bare array and of the result, in Hz.
    random_state : int, RandomState, Generator or None
        Seeds the noise or its starting point.

    Returns
    -------
    ndarray of shape (length,)
        The noise, at no particular level.

    Raises
    ------
    InputError
        If the noise is unknown, empty or silent.
    """
    rng = make_generator(random_state)
    if isinstance(noise, str) and noise == "white":
        samples = rng.standard_normal(length, dtype=np.float32)
    else:
        samples = draw_excerpt(_load_noise_loop(noise, sample_rate), length, rng)
    if length and not samples.any():
        raise InputError(f"{name_of(noise)}the noise is silent where it was to be added")
    return samples


def make_generator(random_state: Any) -> np.random.Generator:
    """Return a Generator for any of the forms that ``random_state`` takes."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31 - 1)
    return np.random.default_rng(random_state)


def mix(samples: np.ndarray, noise: np.ndarray, snr: float) -> np.ndarray:
    """Scale noise to a signal-to-noise ratio, and add it.

    Parameters
    ----------
    samples, noise : ndarray of shape (n_samples,)
        Floating-point audio at one rate.
    snr : float
        The ratio of their powers over the whole clip, in dB.

    Returns
    -------
    ndarray of shape (n_samples,)
        The mixture, in the type of ``samples``.
    """
    noise = noise.astype(samples.dtype, copy=False)
    mixture = noise * compute_noise_gain(samples, noise, snr)
    mixture += samples
    return mixture


def compute_noise_gain(samples: np.ndarray, noise: np.ndarray, snr: float) -> float:
    """Return the factor that scales ``noise`` to ``snr`` dB below ``samples``."""
    power_ratio = float(samples @ samples) / (float(noise @ noise) or 1.0)
    return float(np.sqrt(power_ratio) * 10 ** (-snr / 20))


def draw_excerpt(loop: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return ``length`` samples of a repeating loop, from a random offset."""
    start = rng.integers(len(loop))
    head = loop[start : start + length]
    if len(head) == length:
        return head
    repeat_count, remainder = divmod(length - len(head), len(loop))
    return np.concatenate([head, *[loop] * repeat_count, loop[:remainder]])


def _load_noise_loop(noise: Any, sample_rate: int) -> np.ndarray:
    if isinstance(noise, str) and noise in NOISES:
        return (
            make_babble_loop(sample_rate)
            if noise == "babble"
            else make_coloured_loop(_SLOPES[noise], sample_rate)
        )
    noise = read_open_file(noise)
    if isinstance(noise, str) and not os.path.exists(noise):
        raise InputError(f"{name_of(noise)}neither a file nor one of {', '.join(NOISES)}")
    loop = load_audio(noise, sample_rate)
    if not len(loop):
        raise InputError(f"{name_of(noise)}the noise is empty")
    return loop


@lru_cache(maxsize=8)
def make_coloured_loop(slope: float, sample_rate: int) -> np.ndarray:
    """Return a loop of Gaussian noise whose power falls as ``1 / f^slope``."""
    length = _LOOP_SECONDS * sample_rate
    spectrum = fft.rfft(np.random.default_rng(0).standard_normal(length, dtype=np.float32))
    spectrum *= np.maximum(fft.rfftfreq(length, 1 / sample_rate), _MIN_FREQUENCY) ** (-slope / 2)
    return fft.irfft(spectrum, length)


@lru_cache(maxsize=4)
def make_babble_loop(sample_rate: int) -> np.ndarray:
    """Return a loop of eight synthetic voices talking at once."""
    rng = np.random.default_rng(0)
    length = _LOOP_SECONDS * sample_rate
    return np.sum(
        [draw_excerpt(make_syllable_loop(sample_rate), length, rng) for _ in range(8)], axis=0
    )


@lru_cache(maxsize=4)
def make_syllable_loop(sample_rate: int) -> np.ndarray:
    """Return a loop of random syllables: a gliding pulse train and noise, through formants."""
    rng = np.random.default_rng(0)
    length = round(0.256 * sample_rate)
    shape = (256, length)
    time = np.linspace(0, 1, length, dtype=np.float32)
    pitch = 85 * 2 ** rng.uniform(0, 1.6, (256, 1)) * (1 + rng.normal(0, 0.12, (256, 1)) * time)
    cycles = np.floor(np.cumsum(pitch / sample_rate, axis=1))
    source = np.diff(cycles, axis=1, prepend=0) + rng.normal(0, 0.02, shape)
    frequencies = fft.rfftfreq(length, 1 / sample_rate)
    response = (frequencies > 70) / (1 + frequencies / 400)
    for (low, high), bandwidth in zip(_FORMANTS, _BANDWIDTHS, strict=True):
        centre = rng.uniform(low, high, (256, 1))
        response = (
            response * centre**2 / (centre**2 - frequencies**2 + 1j * bandwidth * frequencies)
        )
    response += 0.02 * (frequencies > 3000)  # approximates the higher formants
    syllables = fft.irfft(fft.rfft(source) * response, length)
    syllables *= rng.lognormal(0, 0.5, (256, 1)) / syllables.std(axis=1, keepdims=True)
    progress = np.minimum(time / rng.uniform(0.5, 1, (256, 1)), 1)
    return (syllables * np.sin(np.pi * progress)).astype(np.float32).ravel()
