"""Quality measures of a recording: noise mismatch, SNR, duration and voicing."""

import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..base import FrameSets, FrontEnd, check_captures, check_option
from ._noise import add_noise
from ._recording import Recording, check_loading, load_recording
from ._signal import Framing, compute_nonsilent_mask, compute_quantiles
from ._spectra import MelBank, make_dct_matrix, make_mel_bank, power_of_two
from ._voicing import estimate_pitch, make_pitch_combs

_FRAME_LENGTH, _FRAME_STEP = 0.032, 0.016  # seconds
_N_BANDS = 20
_SMOOTHED_FRAMES = 4
_NOISE_PERCENTILE_BIAS = 1.1  # a steady noise's mean power over its tenth percentile, once smoothed
_NOISE_FRACTION_RANGE = (1e-4, 0.97)  # so the SNR lies between -15 and 40 dB
_CLEAN_QUALITY = 0.95


class NoiseQualityTransformer(TransformerMixin, BaseEstimator):
    r"""Rate each recording from 0 to 1 by how well its background matches the clean ones'.

    One Gaussian is fitted to the noise frames of the training recordings. With :math:`q` a
    recording's mean log-likelihood under it (eq. 14 of Sanderson and Paliwal 2003), the
    quality is :math:`1 / (1 + e^{-a (q - b)})` (eq. 15). :math:`a` and :math:`b` are fitted, to
    give 0.95 for the median training recording and 0.05 once white noise is added to it.

    A frame's first feature is its log energy relative to the whole recording's, so gain is
    irrelevant, and a background quieter than the training mean counts as a match.

    Parameters
    ----------
    n_frames : int, default=30
        Noise frames of each recording, 16 ms apart.
    frames : {"quietest", "first"}, default="quietest"
        Which frames hold only noise. ``"first"`` is the paper's choice, and needs recordings
        that begin with a pause.
    n_cepstra : int, default=1
        Features per frame: the level, then cepstra from :math:`c_1`. These describe the colour of
        the noise, which differs between microphones about as much as between noises.
    noisy_snr : float, default=8.0
        The SNR in dB of white noise at which the quality should have fallen to 0.05.
    sample_rate : int, default=16000
        Rate of bare arrays, to which all else is resampled, in Hz.
    min_duration : float, default=0.2
        A capture with fewer seconds of sound is unusable.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Attributes
    ----------
    mean_, variance_ : ndarray of shape (n_cepstra,)
        The noise model.
    a_, b_ : float
        Slope and midpoint of the sigmoid.

    Examples
    --------
    >>> bursts = np.sin(np.arange(32000) / 5) * (np.arange(32000) % 8000 < 4000)
    >>> clean, noisy = (add_noise(bursts, snr=snr, random_state=0) for snr in (30, 0))
    >>> NoiseQualityTransformer().fit([clean]).transform([clean, noisy]).round(2).tolist()
    [[0.95], [0.0]]
    """

    def __init__(
        self,
        n_frames: int = 30,
        *,
        frames: str = "quietest",
        n_cepstra: int = 1,
        noisy_snr: float = 8.0,
        sample_rate: int = 16000,
        min_duration: float = 0.2,
        n_jobs: int | None = None,
    ) -> None:
        self.n_frames = n_frames
        self.frames = frames
        self.n_cepstra = n_cepstra
        self.noisy_snr = noisy_snr
        self.sample_rate = sample_rate
        self.min_duration = min_duration
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the noise model and the sigmoid to clean recordings; unusable ones are skipped.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Paths, arrays, ``(samples, rate)`` pairs, or None.
        y : ignored
            Present for scikit-learn's convention.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_loading(self)
        check_scalar(self.n_frames, "n_frames", Integral, min_val=1)
        check_scalar(self.n_cepstra, "n_cepstra", Integral, min_val=1, max_val=_N_BANDS)
        check_scalar(self.noisy_snr, "noisy_snr", Real)
        check_option(self.frames, "frames", ("quietest", "first"))
        captures = check_captures(self, X, reset=True)
        clean_sets = self._extract_noise_frames(captures)
        if not len(clean_sets.frames):
            reason = clean_sets.reasons[0]
            message = f"no usable recording to fit on ({reason}); every quality will be NaN"
            warnings.warn(message, stacklevel=2)
            self.mean_ = self.variance_ = np.full(self.n_cepstra, np.nan)
            self.a_ = self.b_ = np.nan
            return self
        self.mean_ = clean_sets.frames.mean(axis=0, dtype=np.float64)
        # The added variance allows for rooms and microphones that are absent from the training set.
        self.variance_ = clean_sets.frames.var(axis=0, dtype=np.float64) + 1.0
        noisy_sets = self._extract_noise_frames(captures, self.noisy_snr)
        clean_median, noisy_median = (
            np.nanmedian(self._compute_log_likelihood(sets)) for sets in (clean_sets, noisy_sets)
        )
        difference = max(clean_median - noisy_median, 0.1)
        self.a_, self.b_ = (
            float(2 * logit(_CLEAN_QUALITY) / difference),
            float(clean_median - difference / 2),
        )
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Return the mean log-likelihood of each capture's noise frames.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Paths, arrays, ``(samples, rate)`` pairs, or None.

        Returns
        -------
        ndarray of shape (n_captures,)
            :math:`q` of eq. 14, before the sigmoid; NaN for a missing or unusable capture.
        """
        check_is_fitted(self)
        return self._compute_log_likelihood(
            self._extract_noise_frames(check_captures(self, X, reset=False))
        )

    def transform(self, X: Any) -> np.ndarray:
        """Compute the quality of each capture.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Paths, arrays, ``(samples, rate)`` pairs, or None.

        Returns
        -------
        ndarray of shape (n_captures, 1)
            The quality, from 0 to 1; NaN for a missing or unusable capture.
        """
        q = self.score_samples(X)
        return expit(self.a_ * (q - self.b_))[:, None]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's convention.

        Returns
        -------
        ndarray of shape (1,)
            The name ``quality``.
        """
        return np.array(["quality"], dtype=object)

    def _extract_noise_frames(self, captures: Any, snr: float | None = None) -> FrameSets:
        measure = partial(self._compute_noise_cepstra, snr)
        return _MeasureFrontEnd(self, measure, self.n_cepstra).transform(captures)

    def _compute_noise_cepstra(self, snr: float | None, recording: Recording) -> np.ndarray:
        """Return the features of the noise frames, after adding white noise at any ``snr``."""
        if snr is not None:
            recording = Recording(add_noise(recording.samples, "white", snr, self.sample_rate, 0))
        framing, bank = _make_analysis(self.sample_rate)
        energies, _ = recording.compute_power(bank.compute_energies, framing, 0.0, 0)
        power = np.einsum("ij->i", energies)
        nonsilent_mask = compute_nonsilent_mask(power)
        bands = energies[nonsilent_mask] / power[nonsilent_mask].mean()
        power = bands.sum(axis=1)
        order = np.argsort(power) if self.frames == "quietest" else np.arange(len(power))
        noise_indices = order[: self.n_frames]
        transform = make_dct_matrix(_N_BANDS, self.n_cepstra, "float32")
        cepstra = np.log(bands[noise_indices] + 1e-9) @ transform
        cepstra[:, 0] = np.log(power[noise_indices] + _NOISE_FRACTION_RANGE[0])
        return cepstra

    def _compute_log_likelihood(self, sets: FrameSets) -> np.ndarray:
        deviations = sets.frames - self.mean_
        deviations[:, 0] = np.maximum(deviations[:, 0], 0)
        terms = deviations**2 / self.variance_ + np.log(2 * np.pi * self.variance_)
        return sets.means(-0.5 * terms.sum(axis=1))


class SpeechQualityTransformer(TransformerMixin, BaseEstimator):
    r"""Measure each recording's SNR, speech duration and voicing; higher is better.

    - ``snr``: :math:`10 \log_{10}((P - N) / N)`, from -15 to 40 dB, for the mean power :math:`P`
      and a noise power :math:`N` read from the quietest tenth of the recording, wherever that
      lies. Noise that itself rises and falls, such as babble, never reads below about 2 dB.
    - ``duration``: seconds at twice the noise power or more.
    - ``voicing``: how clearly the loud frames show the harmonics of one pitch. It is about 0.2
      for clean speech and 0.05 for noise alone, steady or not, unless that noise is voices.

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
    >>> bursts = np.sin(np.arange(32000) / 5) * (np.arange(32000) % 8000 < 4000)
    >>> noisy = add_noise(bursts, snr=10, random_state=0)
    >>> snr, duration, voicing = SpeechQualityTransformer().transform([noisy])[0]
    >>> round(snr), round(duration)
    (10, 1)
    """

    def __init__(
        self, *, sample_rate: int = 16000, min_duration: float = 0.2, n_jobs: int | None = None
    ) -> None:
        self.sample_rate = sample_rate
        self.min_duration = min_duration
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
            The transformer.
        """
        check_loading(self)
        check_captures(self, X, reset=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Measure each capture.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Paths, arrays, ``(samples, rate)`` pairs, or None.

        Returns
        -------
        ndarray of shape (n_captures, 3)
            ``snr``, ``duration`` and ``voicing``; NaN for a missing or unusable capture.
        """
        return self._measure_captures(X, n_measures=3)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's convention.

        Returns
        -------
        ndarray of shape (3,)
            The names ``snr``, ``duration`` and ``voicing``.
        """
        return np.array(["snr", "duration", "voicing"], dtype=object)

    def _measure_captures(self, X: Any, n_measures: int) -> np.ndarray:
        check_loading(self)
        captures = check_captures(self, X, reset=False)
        return (
            _MeasureFrontEnd(self, self._measure_recording, n_measures).transform(captures).means()
        )

    def _measure_recording(self, recording: Recording) -> np.ndarray:
        """Return the measures, with the shape (1, n_measures)."""
        framing, bank = _make_analysis(self.sample_rate)
        combs = make_pitch_combs(bank.n_fft, self.sample_rate, "float32")
        energies, low_band = recording.compute_power(
            bank.compute_energies, framing, 0.0, len(combs)
        )
        power = np.einsum("ij->i", energies)
        nonsilent_mask = compute_nonsilent_mask(power)
        power = power[nonsilent_mask] / power[nonsilent_mask].mean()
        voicing = estimate_pitch(low_band, combs)[nonsilent_mask, 1]
        (quiet_power,) = compute_quantiles(
            np.convolve(power, np.ones(_SMOOTHED_FRAMES), "valid"), 0.1
        )
        noise_fraction = np.clip(
            _NOISE_PERCENTILE_BIAS * quiet_power / min(_SMOOTHED_FRAMES, len(power)),
            *_NOISE_FRACTION_RANGE,
        )
        duration = _FRAME_STEP * np.count_nonzero(power >= 2 * noise_fraction)
        return np.array(
            [[10 * np.log10(1 / noise_fraction - 1), duration, np.mean(voicing * power)]]
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class _MeasureFrontEnd(FrontEnd):
    """Apply a stage's measure to captures, with a front end's jobs and its handling of failures."""

    def __init__(self, stage: Any, measure: Callable[[Recording], np.ndarray], width: int) -> None:
        self.stage = stage
        self.measure = measure
        self.width = width
        self.n_jobs = stage.n_jobs

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        return self._measure_capture

    def _measure_capture(self, capture: Any) -> np.ndarray:
        stage = self.stage
        return self.measure(load_recording(capture, stage.sample_rate, stage.min_duration))

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, self.width))


@lru_cache(maxsize=8)
def _make_analysis(sample_rate: int) -> tuple[Framing, MelBank]:
    """Return the framing and the filterbank of the quality measures."""
    framing = Framing.from_seconds(sample_rate, _FRAME_LENGTH, _FRAME_STEP)
    n_fft, high_freq = power_of_two(framing.length), min(0.475 * sample_rate, 7600)
    return framing, make_mel_bank(_N_BANDS, n_fft, sample_rate, 60, high_freq, "float32")
