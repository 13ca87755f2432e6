"""Cepstra of linear prediction models."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from ..base import FrontEnd, make_batch_slices
from ._cepstral import check_analysis, load_speech
from ._signal import (
    FRAMES_PER_BLOCK,
    Framing,
    compute_row_products,
    detect_speech,
)
from ._spectra import make_hamming

_WHITE_FLOOR = 1e-9  # added to lag 0, so that a pure tone still has a stable model


class LPCCTransformer(FrontEnd):
    r"""Extract frames of LPC cepstra, the speech features of the 1999 system.

    Each Hamming-windowed frame that passes the energy gate gets an all-pole model
    :math:`1 / (1 + \sum_k a_k z^{-k})` by the autocorrelation method, and then the cepstra

    .. math:: c_n = -a_n - \sum_{k=1}^{n-1} \frac{k}{n} c_k a_{n-k}, \quad n \ge 1.

    They do not depend on the recording's gain.

    Parameters
    ----------
    n_cepstra : int, default=12
        Cepstra per frame.
    order : int, optional
        Order of the predictor; ``n_cepstra`` by default.
    vad : bool, default=True
        Whether to apply the energy gate, and to refuse a recording with no speech, by
        `check_speech`. Without it, a silent frame yields zeros.
    vad_threshold : float, default=0.3
        The gate's threshold, in dB, between the recording's quiet (0) and loud (1) frames.
    preemphasis : float, default=0.97
        Coefficient of the filter ``x[n] - preemphasis x[n - 1]``; 0 for none.
    frame_length, frame_step : float, default=0.02 and 0.01
        In seconds.
    sample_rate : int, default=16000
        Rate of bare arrays, to which all else is resampled, in Hz.
    min_duration : float, default=0.2
        A capture with fewer seconds of sound is unusable.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    References
    ----------
    C. Sanderson and K. K. Paliwal, "Multi-modal person verification system based on face
    profiles and speech", Proc. ISSPA, vol. 2, 947-950, 1999.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> samples = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=32000))
    >>> cepstra = LPCCTransformer(2, vad=False, preemphasis=0).fit_transform([samples])[0]
    >>> [f"{value:.1f}" for value in cepstra.mean(axis=0)]  # 0.8^n / n
    ['0.8', '0.3']
    """

    def __init__(
        self,
        n_cepstra: int = 12,
        *,
        order: int | None = None,
        vad: bool = True,
        vad_threshold: float = 0.3,
        preemphasis: float = 0.97,
        frame_length: float = 0.02,
        frame_step: float = 0.01,
        sample_rate: int = 16000,
        min_duration: float = 0.2,
        n_jobs: int | None = None,
    ) -> None:
        self.n_cepstra = n_cepstra
        self.order = order
        self.vad = vad
        self.vad_threshold = vad_threshold
        self.preemphasis = preemphasis
        self.frame_length = frame_length
        self.frame_step = frame_step
        self.sample_rate = sample_rate
        self.min_duration = min_duration
        self.n_jobs = n_jobs

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        framing = check_analysis(self)
        order = self.n_cepstra if self.order is None else self.order
        check_scalar(order, "order", Integral, min_val=1, max_val=framing.length - 1)
        return partial(self._extract_cepstra, framing, order)

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, self.n_cepstra), dtype=np.float32)

    def _extract_cepstra(self, framing: Framing, order: int, capture: Any) -> np.ndarray:
        # The normal equations of band-limited audio are too ill-conditioned for float32.
        samples = load_speech(self, "float64", capture).samples
        frames = framing.frames(samples, self.preemphasis)
        speech_indices = np.arange(len(frames))
        if self.vad:
            speech_indices = speech_indices[
                detect_speech(compute_row_products(frames, frames), self.vad_threshold)
            ]
        correlations = np.empty((order + 1, len(speech_indices)))
        for batch in make_batch_slices(len(speech_indices), FRAMES_PER_BLOCK):
            windowed = frames[speech_indices[batch]]
            windowed *= make_hamming(framing.length, frames.dtype)
            for lag in range(order + 1):
                correlations[lag, batch] = compute_row_products(
                    windowed[:, lag:], windowed[:, : -lag or None]
                )
        return compute_lpc_cepstra(solve_levinson(correlations), self.n_cepstra).T.astype(
            np.float32, order="C"
        )


def solve_levinson(correlations: np.ndarray) -> np.ndarray:
    """Return ``1, a_1, ..., a_p`` from lags 0 to p by Levinson-Durbin; a column is a frame."""
    predictors = np.zeros_like(correlations)
    predictors[0] = 1
    error = correlations[0] * (1 + _WHITE_FLOOR) + np.finfo(float).tiny
    for n in range(1, len(correlations)):
        residual = np.einsum("kt,kt->t", predictors[:n], correlations[n:0:-1])
        reflection = residual / error
        predictors[1 : n + 1] -= reflection * predictors[n - 1 :: -1]
        error -= reflection * residual
    return predictors


def compute_lpc_cepstra(predictors: np.ndarray, n_cepstra: int) -> np.ndarray:
    """Return ``c_1`` to ``c_n`` of the models from `solve_levinson`; each column is a frame."""
    padded = np.zeros((n_cepstra + 1, predictors.shape[1]))
    padded[: len(predictors)] = predictors[: n_cepstra + 1]
    index = np.arange(n_cepstra + 1.0)[:, None]
    weighted = -index * padded  # becomes n c_n
    for n in range(2, n_cepstra + 1):
        weighted[n] -= np.einsum("kt,kt->t", weighted[1:n], padded[n - 1 : 0 : -1])
    return weighted[1:] / index[1:]
