"""Voicing and pitch, each computed from the power spectrum by one matrix product."""

from functools import lru_cache

import numpy as np
from scipy import fft

from ..base import make_batch_slices
from ._signal import FRAMES_PER_BLOCK

MAX_PERIOD = 0.016  # seconds
MAX_MACV = 56
PITCHES = np.geomspace(70, 400, 64)  # Hz

_MIN_PERIOD = 0.002
_LAG_COUNT = 112  # between the two periods: one every 1/8000 s
_MACV_BAND = (50, 2000)  # Hz
_HARMONIC_BAND = 2500


def compute_max_autocorrelations(power: np.ndarray, cosines: np.ndarray, n_macv: int) -> np.ndarray:
    """Return each frame's highest normalised autocorrelation in each part of the pitch range."""
    peaks = np.empty((n_macv, len(power)), dtype=power.dtype)
    for rows in make_batch_slices(len(power), FRAMES_PER_BLOCK):
        correlations = cosines @ power[rows, : cosines.shape[1]].T
        correlations[1:].reshape(n_macv, -1, correlations.shape[1]).max(axis=1, out=peaks[:, rows])
        peaks[:, rows] /= np.maximum(correlations[0], np.finfo(power.dtype).tiny)
    return peaks.T


@lru_cache(maxsize=16)
def make_lag_cosines(
    n_fft: int, sample_rate: int, preemphasis: float, n_macv: int, dtype: str
) -> np.ndarray:
    """Return the matrix from a power spectrum to the autocorrelation at 0 and the pitch lags.

    It is the inverse Fourier transform of the low band alone, with pre-emphasis inverted.
    """
    n_lags = n_macv * round(_LAG_COUNT / n_macv)
    lags = np.append(0, np.linspace(_MIN_PERIOD, MAX_PERIOD, n_lags, endpoint=False))
    frequencies = fft.rfftfreq(n_fft, 1 / sample_rate)
    frequencies = frequencies[frequencies < _MACV_BAND[1]]
    emphasis = np.abs(1 - preemphasis * np.exp(-2j * np.pi * frequencies / sample_rate)) ** 2
    weights = np.divide(
        1, emphasis, out=np.zeros_like(frequencies), where=frequencies > _MACV_BAND[0]
    )
    return (weights * np.cos(2 * np.pi * np.outer(lags, frequencies))).astype(dtype)


def estimate_pitch(power: np.ndarray, combs: np.ndarray) -> np.ndarray:
    """Return the log pitch of highest salience and that salience, smoothed over three frames.

    The salience is the correlation of the spectrum, flattened by a fourth root, with the
    pitch's comb.
    """
    fourth_roots = np.sqrt(power[:, : len(combs)])
    np.sqrt(fourth_roots, out=fourth_roots)
    salience = fourth_roots @ combs
    salience /= np.maximum(np.sqrt(np.einsum("ij,ij->i", fourth_roots, fourth_roots)), 1e-20)[
        :, None
    ]
    del fourth_roots
    smoothed = 2 * salience
    smoothed[1:] += salience[:-1]
    smoothed[:-1] += salience[1:]
    best_indices = smoothed.argmax(axis=1)
    columns = (
        np.log(PITCHES)[best_indices],
        smoothed[np.arange(len(best_indices)), best_indices] / 4,
    )
    return np.stack(columns, axis=1, dtype=salience.dtype)


@lru_cache(maxsize=16)
def make_pitch_combs(n_fft: int, sample_rate: int, dtype: str) -> np.ndarray:
    """Return `make_combs` for ``PITCHES``, on the bins below ``_HARMONIC_BAND``."""
    frequencies = fft.rfftfreq(n_fft, 1 / sample_rate)
    return make_combs(frequencies[frequencies < _HARMONIC_BAND], PITCHES).astype(dtype)


def make_combs(frequencies: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    """Return a unit column per pitch: positive at its harmonics, and negative between them."""
    harmonics = frequencies[:, None] / pitches
    taper = 1.5 - frequencies[:, None] / _HARMONIC_BAND
    combs = np.cos(2 * np.pi * harmonics) * (harmonics > 0.25) * taper
    combs -= combs.mean(axis=0)
    return combs / np.linalg.norm(combs, axis=0)
