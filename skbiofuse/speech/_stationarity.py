"""Test whether a spectrum varies over time more than that of stationary Gaussian noise does.

The log energy is measured in cells of 250 Hz by 80 ms, up to 4 kHz. Subtracting each band's mean
removes the colour of the noise and of the microphone, and subtracting each interval's mean removes
changes of gain. For stationary noise the residual has a known variance, and so a chi-squared
distribution of its sum of squares.
"""

from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import chdtri

from ._signal import DIGITAL_SILENCE, Framing
from ._spectra import compute_power_spectra

_FRAME_SECONDS = 0.032  # so the bins are about 31 Hz apart at any sample rate
_FIRST_BIN = 3  # excludes a constant offset and rumble
_BINS_PER_BAND, _FRAMES_PER_CELL = 8, 5
_N_BANDS, _N_LOW_BANDS = 16, 4  # the low bands, to 1.1 kHz, are the last that noise masks
_NOISE_VARIANCE = 0.043  # of a cell's log energy, for stationary Gaussian noise
_FALSE_ALARM_RATE = 1e-3  # of each test; excluding the outliers makes the true rate lower
_LEAKAGE = 1e-6  # of the strongest bin; the power below it is the window's side lobes


def compute_wideband_power(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the spectrogram that `is_nonstationary` takes, for at most 12 s of audio."""
    window = _make_vorbis_window(fft.next_fast_len(int(_FRAME_SECONDS * sample_rate), real=True))
    frames = Framing(len(window), len(window) // 2).frames(samples)[:-1]  # the last is padded
    n_bands = min((len(window) // 2 + 1 - _FIRST_BIN) // _BINS_PER_BAND, _N_BANDS)
    bins = slice(_FIRST_BIN, _FIRST_BIN + n_bands * _BINS_PER_BAND)
    return compute_power_spectra(frames, window, bins)


def is_nonstationary(power: np.ndarray) -> bool:
    """Return whether the low bands of a spectrogram, or all its bands, fail the test."""
    frame_power = np.einsum("tf->t", power)
    if not (nonsilent_mask := frame_power > DIGITAL_SILENCE * frame_power.max()).all():
        power = power[nonsilent_mask]
    if (n_intervals := len(power) // _FRAMES_PER_CELL) < 2:
        return False
    power = power[: n_intervals * _FRAMES_PER_CELL]
    power = power.reshape(n_intervals, _FRAMES_PER_CELL, -1).sum(axis=1)
    power += _LEAKAGE / n_intervals * power.sum(axis=0).max()
    power /= np.sort(power, axis=0)[: n_intervals - n_intervals // 5].sum(axis=0)
    band_power = np.einsum("tbf->tb", power.reshape(n_intervals, -1, _BINS_PER_BAND))
    cells = _subtract_mean(np.log(band_power), axis=1)
    # The two most outlying intervals are excluded, so that one click is not speech.
    n_inliers = n_intervals - min(n_intervals // 5, 2)
    for bands in (cells[:, :_N_LOW_BANDS], cells):
        distances = np.square(_subtract_mean(bands, axis=0)).sum(axis=1)
        inliers = bands[distances.argsort()[:n_inliers]]
        statistic = np.square(_subtract_mean(inliers, axis=0)).sum() / _NOISE_VARIANCE
        if statistic > chdtri((n_inliers - 1) * bands.shape[1], _FALSE_ALARM_RATE):
            return True
    return False


def _subtract_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Subtract the mean along an axis, without the overhead of ``np.mean``."""
    return values - values.sum(axis=axis, keepdims=True) / values.shape[axis]


@lru_cache(maxsize=8)
def _make_vorbis_window(length: int) -> np.ndarray:
    """Return a window whose overlapped squares sum to 1, so that a buzz has constant power."""
    return np.sin(np.pi / 2 * np.hanning(length + 1)[:-1]).astype(np.float32)
