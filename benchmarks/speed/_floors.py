"""The library calls that a stage requires, on data that is already in their layout.

Each function returns a task whose time bounds the speed that the stage can reach.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from python_speech_features import get_filterbanks
from scipy import fft

from skbiofuse.base import make_batch_slices


def make_fft_task(n_frames):
    """Return a task for the 512-point FFT of frames that are already windowed and padded."""
    frames = np.random.default_rng(0).standard_normal((400, 512), dtype=np.float32)

    def run_task():
        for part in make_batch_slices(n_frames, len(frames)):
            fft.rfft(frames[: part.stop - part.start])

    return run_task


def make_cepstra_task(n_frames, n_cepstra, n_lags=0):
    """Return a task for the window, FFT, square, mel filters, log and DCT of frames of 320 samples.

    With ``n_lags``, one more matrix product computes that many autocorrelations for the MACVs.
    Nothing is loaded, checked or pre-emphasised, and the same 400 frames are used throughout.
    """
    samples = np.random.default_rng(0).standard_normal(160 * 401, dtype=np.float32)
    frames, window = sliding_window_view(samples, 320)[::160], np.hamming(320).astype(np.float32)
    padded, energies = np.zeros((400, 512), np.float32), np.empty((400, 26), np.float32)
    weights = np.repeat(get_filterbanks(26, 512).T, 2, axis=0).astype(np.float32)
    groups = []
    for filters in make_batch_slices(26, 8):  # the fastest way found to skip the filters' zeros
        first, *_, last = np.flatnonzero(weights[:, filters].any(axis=1))
        groups.append((slice(first, last + 1), filters, weights[first : last + 1, filters].copy()))
    transform, cosines = np.ones((26, n_cepstra), np.float32), np.ones((n_lags, 64), np.float32)

    def run_task():
        for _ in range(n_frames // len(frames)):
            np.einsum("ij,j->ij", frames, window, out=padded[:, :320])
            spectra = fft.rfft(padded).view(np.float32)
            np.square(spectra, out=spectra)
            for bins, filters, part in groups:
                np.matmul(spectra[:, bins], part, out=energies[:, filters])
            np.log(energies, out=energies) @ transform
            if n_lags:
                (cosines @ spectra[:, :64].T).max(axis=0)

    return run_task


def make_density_task(n_frames, n_gaussians, n_features=37):
    """Return a task for each Gaussian's density at each frame: a matrix product and exp."""
    rng = np.random.default_rng(0)
    size = max(2**17 // n_gaussians // 32 * 32, 128)  # frames whose densities stay in cache
    models = 0.1 * rng.standard_normal((n_gaussians, 2 * n_features + 1), dtype=np.float32)
    frames = rng.standard_normal((2 * n_features + 1, size), dtype=np.float32)

    def run_task():
        for part in make_batch_slices(n_frames, size):
            log_densities = models @ frames[:, : part.stop - part.start]
            np.exp(log_densities, out=log_densities)

    return run_task
