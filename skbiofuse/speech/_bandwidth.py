"""The fraction of the speech spectrum that a recording's channel passes."""

from functools import lru_cache
from typing import Any

import numpy as np
from python_speech_features import get_filterbanks
from scipy import fft

from ..base import sample_indices
from ._quality import SpeechQualityTransformer
from ._recording import Recording
from ._signal import Framing, compute_nonsilent_mask, compute_quantiles
from ._spectra import compute_squared_spectra, power_of_two

_N_BANDS, _FREQUENCY_RANGE = 20, (100, 7600)  # mel bands, and their range in Hz
_FRAME_LENGTH, _MAX_FRAMES = 0.032, 256
_CORNER_FREQUENCY, _SLOPE = (
    500,
    -9,
)  # the long-term spectrum of speech: flat to 500 Hz, then dB/octave
_LEVEL_RANGE = (-28, -13)  # dB, over which a band's weight rises from 0 to 1


class SpeechBandwidthTransformer(SpeechQualityTransformer):
    """Measure the fraction of the speech spectrum that each recording holds.

    The 90th percentile of the energy in each of 20 mel bands, from 100 to 7,600 Hz, is divided by
    the spectrum of average speech. A band counts fully unless it then lies 13 dB below the strong
    bands, and not at all from 28 dB. Wideband speech gives about 1, and speech that was sampled at
    8 kHz about 0.8. A narrow channel makes all voices on it alike, which a Verifier allows for.

    Parameters
    ----------
    sample_rate : int, default=16000
        Rate of bare arrays, to which all else is resampled, in Hz.
    min_duration : float, default=0.2
        A capture with fewer seconds of sound is unusable.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=32000).cumsum()
    >>> SpeechBandwidthTransformer().transform([noise, (noise, 8000)]).round(1).tolist()
    [[1.0], [0.8]]
    """

    def transform(self, X: Any) -> np.ndarray:
        """Measure each capture.

        Parameters
        ----------
        X : sequence of captures
            Paths, arrays, ``(samples, rate)`` pairs, or None for a missing capture.

        Returns
        -------
        ndarray of shape (n_captures, 1)
            The fraction, from 0 to 1; NaN for a missing or unusable capture.
        """
        return self._measure_captures(X, n_measures=1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's convention.

        Returns
        -------
        ndarray of shape (1,)
            The name ``bandwidth``.
        """
        return np.array(["bandwidth"], dtype=object)

    def _measure_recording(self, recording: Recording) -> np.ndarray:
        (energies,) = recording.compute_power(_compute_band_energies, self.sample_rate)
        # A quantile, because one click would raise the mean of an empty band.
        (loud_energies,) = compute_quantiles(
            energies[compute_nonsilent_mask(np.einsum("ij->i", energies))], 0.9
        )
        levels = 10 * np.log10(loud_energies + 1e-20)
        levels -= compute_quantiles(levels, 0.8)
        return np.interp(levels, _LEVEL_RANGE, [0, 1]).mean().reshape(1, 1)


def _compute_band_energies(samples: np.ndarray, sample_rate: int) -> tuple[np.ndarray]:
    window, weights = _make_analysis(sample_rate)
    frames = Framing(len(window), step=len(window)).frames(samples)
    if len(frames) > _MAX_FRAMES:
        frames = frames[sample_indices(len(frames), _MAX_FRAMES)]
    return (compute_squared_spectra(frames, window, len(window)) @ weights,)


@lru_cache(maxsize=8)
def _make_analysis(sample_rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a window, and the matrix from squared spectra to band levels relative to speech.

    A Hamming window's side lobes would fill the empty bands, so this is a Hann window.
    """
    n_fft = power_of_two(int(_FRAME_LENGTH * sample_rate))
    bank = get_filterbanks(
        _N_BANDS, n_fft, sample_rate, _FREQUENCY_RANGE[0], min(_FREQUENCY_RANGE[1], sample_rate / 2)
    )
    octaves = np.log2(np.maximum(fft.rfftfreq(n_fft, 1 / sample_rate) / _CORNER_FREQUENCY, 1))
    speech_levels = bank @ 10 ** (_SLOPE * octaves / 10)
    weights = np.repeat(bank.T / np.maximum(speech_levels, 1e-20), 2, axis=0)
    return np.hanning(n_fft).astype(np.float32), weights.astype(np.float32)
