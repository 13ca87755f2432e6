"""Short-time spectra and mel filters."""

from functools import lru_cache
from threading import get_ident

import numpy as np
from python_speech_features import get_filterbanks
from scipy import fft

from ..base import make_batch_slices
from ._signal import FRAMES_PER_BLOCK, Framing


def power_of_two(least: int) -> int:
    """Return the usual FFT size for a frame.

    Parameters
    ----------
    least : int
        Samples in the frame.

    Returns
    -------
    int
        The smallest power of two that is at least ``least``.
    """
    return 1 << (least - 1).bit_length()


@lru_cache(maxsize=16)
def make_hamming(length: int, dtype: np.dtype) -> np.ndarray:
    """Return a symmetric Hamming window."""
    return np.hamming(length).astype(dtype)


@lru_cache(maxsize=32)
def _get_frame_buffer(thread_id: int, length: int, n_fft: int, dtype: np.dtype) -> np.ndarray:
    """Return a thread's own buffer of frames, in which everything past ``length`` stays zero."""
    return np.zeros((FRAMES_PER_BLOCK, n_fft), dtype=dtype)


def compute_squared_spectra(frames: np.ndarray, window: np.ndarray, n_fft: int) -> np.ndarray:
    """Return the spectra of at most `FRAMES_PER_BLOCK` windowed frames, as Re^2, Im^2, Re^2, ...

    A matrix product that follows adds the pairs faster than NumPy would.
    """
    block = _get_frame_buffer(get_ident(), len(window), n_fft, window.dtype)[: len(frames)]
    np.einsum("ij,j->ij", frames, window, out=block[:, : len(window)])
    spectra = fft.rfft(block).view(window.dtype)
    return np.square(spectra, out=spectra)


def compute_power_spectra(frames: np.ndarray, window: np.ndarray, bins: slice) -> np.ndarray:
    """Return the power of windowed frames in consecutive bins, without zero padding."""
    spectra = compute_squared_spectra(frames, window, len(window))
    power = np.empty((len(frames), bins.stop - bins.start), dtype=window.dtype)
    _add_squared_pairs(spectra, power, bins.start)
    return power


def _add_squared_pairs(spectra: np.ndarray, out: np.ndarray, first_bin: int = 0) -> None:
    """Write the power in consecutive bins of squared spectra to the contiguous ``out``."""
    # Copying the band to one long row is faster than adding the pairs of many short ones.
    band = spectra[:, 2 * first_bin : 2 * (first_bin + out.shape[1])].ravel()
    np.add(band[::2], band[1::2], out=out.reshape(-1, copy=False))


class MelBank:
    """Mel filterbank analysis of recordings, with python_speech_features' triangular filters."""

    _FILTERS_PER_GROUP = 8

    def __init__(
        self, n_filters: int, n_fft: int, sample_rate: int, low: float, high: float, dtype: str
    ) -> None:
        weights = get_filterbanks(n_filters, n_fft, sample_rate, low, high)
        if n_empty := int((weights.sum(axis=1) == 0).sum()):
            raise ValueError(
                f"n_filters={n_filters} leaves {n_empty} mel filters empty between {low:g} and "
                f"{high:g} Hz with a {n_fft}-point FFT; use fewer filters or longer frames"
            )
        weights = np.repeat(weights.T / n_fft, 2, axis=0).astype(dtype)
        self.n_filters, self.n_fft = n_filters, n_fft
        # Neighbouring filters cover few bins, so a product per group skips most of the zeros.
        self._groups = []
        for filters in make_batch_slices(n_filters, self._FILTERS_PER_GROUP):
            nonzero_bins = np.flatnonzero(weights[:, filters].any(axis=1))
            bins = slice(nonzero_bins[0], nonzero_bins[-1] + 1)
            self._groups.append((bins, filters, weights[bins, filters].copy()))

    def compute_energies(
        self, samples: np.ndarray, framing: Framing, preemphasis: float, n_bins: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each frame's filter energies, and its power in the first ``n_bins`` bins."""
        n_frames, window = framing.n_frames(samples), make_hamming(framing.length, samples.dtype)
        energies = np.empty((n_frames, self.n_filters), samples.dtype)
        low_band = np.empty((n_frames, n_bins), samples.dtype)
        row_slices = make_batch_slices(n_frames, FRAMES_PER_BLOCK)
        for rows, frames in zip(row_slices, framing.blocks(samples, preemphasis), strict=True):
            spectra = compute_squared_spectra(frames, window, self.n_fft)
            for bins, filters, weights in self._groups:
                np.matmul(spectra[:, bins], weights, out=energies[rows, filters])
            if n_bins:
                _add_squared_pairs(spectra, low_band[rows])
        return energies, low_band


make_mel_bank = lru_cache(maxsize=16)(MelBank)


@lru_cache(maxsize=16)
def make_dct_matrix(n_filters: int, n_cepstra: int, dtype: str) -> np.ndarray:
    """Return the matrix from log filter energies to cepstra: the orthonormal DCT-II."""
    return fft.dct(np.eye(n_filters), norm="ortho")[:, :n_cepstra].astype(dtype)
