"""Mixtures of a recording and noise at several SNRs, which share their spectral analysis.

A power spectrum Q is quadratic in the samples. So for speech s, noise n and any gain g,

    Q(s + g n) = Q(s) + g^2 Q(n) + g (Q(s + n) - Q(s) - Q(n)),

and three analyses serve every SNR. Q(s) also serves every noise.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ._noise import compute_noise_gain, mix

type PowerFunction = Callable[..., Sequence[np.ndarray]]

_MIN_SHARED_SNRS = 3  # with fewer, analysing each mixture is faster


def make_mixtures(
    samples: np.ndarray, noises: Iterable[np.ndarray], snrs: Sequence[float], sample_rate: int
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield `mix` of a recording for each noise and then each SNR, as captures.

    The speech front ends and quality measures compute the spectra of such captures from those of
    the recording and the noise. Their values equal those on plain arrays, to rounding. A
    recording that passes `check_speech` both clean and at the lowest SNR is not checked between.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Floating-point audio.
    noises : iterable of ndarray of shape (n_samples,)
        For example from `draw_noise`.
    snrs : sequence of float
        In dB, over the whole clip.
    sample_rate : int
        Of the audio and the noises, in Hz.

    Yields
    ------
    tuple of (ndarray, int)
        The mixture, which must not be modified, and ``sample_rate``.

    Examples
    --------
    >>> tone, noise = np.sin(np.arange(800) / 5), np.random.default_rng(0).normal(size=800)
    >>> [(mixed.shape, rate) for mixed, rate in make_mixtures(tone, [noise], [10, 0], 8000)]
    [((800,), 8000), ((800,), 8000)]
    """
    speech_cache: dict[Hashable, Any] = {}
    is_shared = len(snrs) >= _MIN_SHARED_SNRS and samples.any()
    for noise in noises:
        sources = _Sources(samples, noise, min(snrs), speech_cache) if is_shared else None
        for snr in snrs:
            pair = (mix(samples, noise, snr), sample_rate)
            yield Mixture(pair, sources, snr) if sources else pair


class _Sources:
    """A recording and a noise of equal power, with zero means, and their stored analyses."""

    def __init__(
        self, samples: np.ndarray, noise: np.ndarray, min_snr: float, speech_cache: dict
    ) -> None:
        self.peak = float(np.abs(samples).max())
        self.speech = ((samples - samples.mean()) / self.peak).astype(np.float32, copy=False)
        scale = compute_noise_gain(samples, noise, 0) / self.peak
        self.noise = ((noise - noise.mean()) * scale).astype(np.float32, copy=False)
        self.max_gain = 10 ** (-min_snr / 20)
        self.speech_cache = speech_cache
        self.cache: dict[Hashable, Any] = {}

    def holds_at_extremes(self, predicate: Callable[..., bool], *args: Hashable) -> bool:
        """Return whether ``predicate(samples, *args)`` holds both clean and at the lowest SNR."""
        key = (predicate, args)
        if key not in self.speech_cache:
            self.speech_cache[key] = predicate(self.speech, *args)
        if key not in self.cache:
            self.cache[key] = predicate(self.speech + self.max_gain * self.noise, *args)
        return self.speech_cache[key] and self.cache[key]

    def compute_terms(self, function: PowerFunction, args: tuple) -> list[np.ndarray]:
        """Return the coefficients of 1, g and g^2, stacked for each of the function's results."""
        key = (function, args)
        if key not in self.speech_cache:
            self.speech_cache[key] = function(self.speech, *args)
        if key not in self.cache:
            totals, noises = function(self.speech + self.noise, *args), function(self.noise, *args)
            self.cache[key] = [
                np.stack([speech, total - speech - noise, noise])
                for speech, total, noise in zip(self.speech_cache[key], totals, noises, strict=True)
            ]
        return self.cache[key]


class Mixture(tuple):
    """A ``(samples, rate)`` pair that references its sources. It pickles as a plain tuple."""

    sources: _Sources
    gain: float

    def __new__(cls, pair: tuple[np.ndarray, int], sources: _Sources, snr: float) -> Mixture:
        mixture = super().__new__(cls, pair)
        mixture.sources, mixture.gain = sources, 10 ** (-snr / 20)
        return mixture

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    def compute_power(self, function: PowerFunction, args: tuple, peak: float) -> list[np.ndarray]:
        """Return ``function(samples / peak, *args)``, for these samples less their mean."""
        weights = np.float32((self.sources.peak / peak) ** 2 * self.gain ** np.arange(3))
        powers = []
        for terms in self.sources.compute_terms(function, args):
            power = (weights @ terms.reshape(3, -1)).reshape(terms.shape[1:])
            powers.append(np.maximum(power, 0, out=power))  # rounding may cross zero
        return powers
