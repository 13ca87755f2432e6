"""Mel-frequency cepstra, their deltas, and voicing features."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from ..base import BatchExtractor, FrontEnd, check_option, for_each
from . import _voicing
from ._cepstral import check_analysis, load_speech
from ._recording import Recording
from ._signal import Framing, compute_nonsilent_mask, compute_quantiles, detect_speech
from ._spectra import MelBank, make_dct_matrix, make_mel_bank, power_of_two


class MFCCTransformer(FrontEnd):
    r"""Extract frames of mel-frequency cepstra, with deltas and voicing.

    The cepstra are :math:`c = \mathrm{DCT}(\log(B |\mathrm{FFT}(w x)|^2))` for each
    pre-emphasised frame :math:`x`, a Hamming window :math:`w` and python_speech_features'
    filterbank :math:`B`. The default yields the 37 values of Sanderson and Paliwal (2003):
    16 cepstra less their mean, 16 deltas and 5 maximum autocorrelation values (MACV).

    Parameters
    ----------
    n_cepstra : int, default=16
        Cepstra per frame, from :math:`c_0`.
    deltas : bool, default=True
        Append each cepstrum's slope over five frames, taken before any frame is dropped.
    n_deltas : int, optional
        Append the slopes of only this many cepstra, from :math:`c_0`; of all by default.
    n_macv : int, default=5
        Append the highest normalised autocorrelation, of the band below 2 kHz, in each of this
        many equal parts of the lags from 2 to 16 ms.
    pitch : bool, default=False
        Append the log of the pitch (70 to 400 Hz) and its salience. Both are more robust to
        noise and to a change of microphone than cepstra are.
    vad : bool, default=True
        Keep only the frames of speech, and make the result independent of gain, zero padding
        and a constant offset. A recording with no speech, by `check_speech`, is unusable.
        With False, every frame of any sound is kept and the level shows in :math:`c_0`.
    vad_threshold : float, default=0.3
        The speech threshold, in dB, between the recording's quiet (0) and loud (1) frames.
        Loudness is measured against each filter's noise floor.
    dynamic_range : float, default=60.0
        With ``vad``, each filter's energy has a floor this many dB below the loudest frame.
        What lies under the floor depends more on the recorder than on the voice.
    mean_subtraction : float or "auto", default="auto"
        Fraction of the recording's mean cepstrum to subtract. It holds the microphone's
        response, but also some of the voice. Any value above 0 centres :math:`c_0` fully.
        ``"auto"`` is 1 with ``vad`` and 0 without.
    n_filters : int, default=26
        Mel filters. Too many for the frame length is an error.
    low_freq, high_freq : float, default=0 and half the sample rate
        The band that the filters cover, in Hz.
    preemphasis : float, default=0.97
        Coefficient of the filter ``x[n] - preemphasis x[n - 1]``; 0 for none.
    frame_length, frame_step : float, default=0.02 and 0.01
        In seconds.
    n_fft : int, optional
        FFT size; by default the smallest power of two that holds a frame, and the lags of any
        MACVs. The frame's own length, 320 by default, is faster.
    sample_rate : int, default=16000
        Rate of bare arrays, to which all else is resampled, in Hz.
    min_duration : float, default=0.2
        A capture with fewer seconds of sound is unusable, as is a silent or constant one.
    dtype : {"float32", "float64"}, default="float32"
        Precision of the computation and the result, whatever the type of the samples.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    References
    ----------
    C. Sanderson and K. K. Paliwal, "Structurally noise resistant classifier for multi-modal
    person verification", Pattern Recognition Letters 24, 3089-3099, 2003.

    Examples
    --------
    >>> from skbiofuse.datasets import make_people
    >>> voice = make_people(1, 1, random_state=0).data["audio"][0]
    >>> hiss = np.random.default_rng(0).normal(size=16000)
    >>> sets = MFCCTransformer().fit_transform([voice, hiss])
    >>> sets[0].shape[1], sets.reasons.tolist()
    (37, ['', 'no speech found, only steady noise or tones'])
    >>> MFCCTransformer(13, deltas=False, n_macv=0, vad=False).fit_transform([hiss])[0].shape
    (99, 13)
    """

    # Defaults for pickles that do not store these parameters.
    n_deltas: int | None = None
    dynamic_range = 60.0

    def __init__(
        self,
        n_cepstra: int = 16,
        *,
        deltas: bool = True,
        n_deltas: int | None = None,
        n_macv: int = 5,
        pitch: bool = False,
        vad: bool = True,
        vad_threshold: float = 0.3,
        dynamic_range: float = 60.0,
        mean_subtraction: float | str = "auto",
        n_filters: int = 26,
        low_freq: float = 0.0,
        high_freq: float | None = None,
        preemphasis: float = 0.97,
        frame_length: float = 0.02,
        frame_step: float = 0.01,
        n_fft: int | None = None,
        sample_rate: int = 16000,
        min_duration: float = 0.2,
        dtype: str = "float32",
        n_jobs: int | None = None,
    ) -> None:
        self.n_cepstra = n_cepstra
        self.deltas = deltas
        self.n_deltas = n_deltas
        self.n_macv = n_macv
        self.pitch = pitch
        self.vad = vad
        self.vad_threshold = vad_threshold
        self.dynamic_range = dynamic_range
        self.mean_subtraction = mean_subtraction
        self.n_filters = n_filters
        self.low_freq = low_freq
        self.high_freq = high_freq
        self.preemphasis = preemphasis
        self.frame_length = frame_length
        self.frame_step = frame_step
        self.n_fft = n_fft
        self.sample_rate = sample_rate
        self.min_duration = min_duration
        self.dtype = dtype
        self.n_jobs = n_jobs

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each value in a frame.

        Parameters
        ----------
        input_features : array-like of str, optional
            Ignored.

        Returns
        -------
        ndarray of str objects, shape (n_features,)
            ``mfcc0``, ..., ``delta0``, ..., ``macv0``, ..., ``log_pitch`` and ``pitch_salience``.
        """
        n_deltas = self.deltas * (self.n_deltas or self.n_cepstra)
        counts = {"mfcc": self.n_cepstra, "delta": n_deltas, "macv": self.n_macv}
        names = [f"{prefix}{index}" for prefix, count in counts.items() for index in range(count)]
        return np.array(names + ["log_pitch", "pitch_salience"] * self.pitch, dtype=object)

    def _extractor(self) -> BatchExtractor:
        framing = check_analysis(self)
        check_option(self.deltas, "deltas", (True, False))
        if self.n_deltas is not None:
            check_scalar(self.n_deltas, "n_deltas", Integral, min_val=1, max_val=self.n_cepstra)
        check_option(self.pitch, "pitch", (True, False))
        check_option(self.dtype, "dtype", ("float32", "float64"))
        check_scalar(self.dynamic_range, "dynamic_range", Real, min_val=10, max_val=120)
        check_scalar(self.n_macv, "n_macv", Integral, min_val=0, max_val=_voicing.MAX_MACV)
        if (self.n_macv or self.pitch) and self.frame_length <= _voicing.MAX_PERIOD:
            raise ValueError("MACVs and pitch need a frame_length over 0.016 s; set n_macv=0")
        mean_fraction = (
            float(self.vad) if self.mean_subtraction == "auto" else self.mean_subtraction
        )
        if isinstance(mean_fraction, str) or not 0 <= mean_fraction <= 1:
            raise ValueError(
                f"mean_subtraction must be 'auto' or from 0 to 1; got {mean_fraction!r}"
            )
        bank = self._make_filterbank(framing)
        # Running each step on a whole batch keeps its code and matrices in the CPU's cache.
        return BatchExtractor(
            partial(load_speech, self, self.dtype),
            for_each(partial(self._compute_energies, framing, bank)),
            for_each(partial(self._compute_features, bank, mean_fraction)),
        )

    def _make_filterbank(self, framing: Framing) -> MelBank:
        min_n_fft = framing.length
        if self.n_macv:  # lags are circular; the window's last fifth is negligible
            min_n_fft = max(
                min_n_fft, int(0.8 * min_n_fft + _voicing.MAX_PERIOD * self.sample_rate)
            )
        n_fft = power_of_two(min_n_fft) if self.n_fft is None else self.n_fft
        check_scalar(n_fft, "n_fft", Integral, min_val=min_n_fft, max_val=16 * min_n_fft)
        nyquist = self.sample_rate / 2
        low, high = self.low_freq, nyquist if self.high_freq is None else self.high_freq
        check_scalar(self.n_filters, "n_filters", Integral, min_val=1, max_val=n_fft)
        if self.n_cepstra > self.n_filters:
            raise ValueError(f"n_cepstra={self.n_cepstra} is more than n_filters={self.n_filters}")
        check_scalar(low, "low_freq", Real, min_val=0)
        check_scalar(high, "high_freq", Real, max_val=nyquist)
        if not low < high:
            raise ValueError(f"low_freq={low} must be below high_freq={high}")
        return make_mel_bank(self.n_filters, n_fft, self.sample_rate, low, high, self.dtype)

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, len(self.get_feature_names_out())), dtype=self.dtype)

    def _compute_energies(
        self, framing: Framing, bank: MelBank, recording: Recording
    ) -> Sequence[np.ndarray]:
        macv_bins = self._get_lag_cosines(bank).shape[1] if self.n_macv else 0
        pitch_bins = len(self._get_pitch_combs(bank)) if self.pitch else 0
        n_bins = max(macv_bins, pitch_bins)
        return recording.compute_power(bank.compute_energies, framing, self.preemphasis, n_bins)

    def _compute_features(
        self, bank: MelBank, mean_fraction: float, analysis: Sequence[np.ndarray]
    ) -> np.ndarray:
        energies, low_band = analysis
        speech_mask = np.ones(len(energies), dtype=bool)
        if self.vad:
            power = np.einsum("ij->i", energies)
            nonsilent_mask = compute_nonsilent_mask(power)
            energies += 10 ** (-self.dynamic_range / 10) * power.max()
            (noise_floor,) = compute_quantiles(
                energies.take(np.flatnonzero(nonsilent_mask)[::2], axis=0), 0.2
            )
            speech_mask = detect_speech(
                (energies @ (1 / noise_floor)) * nonsilent_mask, self.vad_threshold
            )
        elif not energies.min():
            energies[energies == 0] = np.finfo(float).eps
        dct_matrix = make_dct_matrix(self.n_filters, self.n_cepstra, self.dtype)
        cepstra = np.log(energies, out=energies) @ dct_matrix
        columns = [cepstra]
        if self.deltas:
            columns.append(_compute_deltas(cepstra)[:, : self.n_deltas])
        if self.n_macv:
            cosines = self._get_lag_cosines(bank)
            columns.append(_voicing.compute_max_autocorrelations(low_band, cosines, self.n_macv))
        if self.pitch:
            columns.append(_voicing.estimate_pitch(low_band, self._get_pitch_combs(bank)))
        if mean_fraction:
            mean = speech_mask @ cepstra / int(np.count_nonzero(speech_mask))
            mean[1:] *= mean_fraction
            cepstra -= mean
        features = np.concatenate(columns, axis=1) if len(columns) > 1 else cepstra
        return features.compress(speech_mask, axis=0) if self.vad else features

    def _get_pitch_combs(self, bank: MelBank) -> np.ndarray:
        return _voicing.make_pitch_combs(bank.n_fft, self.sample_rate, self.dtype)

    def _get_lag_cosines(self, bank: MelBank) -> np.ndarray:
        rate, preemphasis = self.sample_rate, self.preemphasis
        return _voicing.make_lag_cosines(bank.n_fft, rate, preemphasis, self.n_macv, self.dtype)


def _compute_deltas(values: np.ndarray) -> np.ndarray:
    """Return the regression slope over five frames, repeating the first and the last."""
    padded = np.concatenate([values[:1], values[:1], values, values[-1:], values[-1:]])
    return 0.1 * (padded[3:-1] - padded[1:-3]) + 0.2 * (padded[4:] - padded[:-4])
