"""Distinguish a recording that contains speech from steady noise, tones and music."""

import numpy as np

from ..base import UnusableCaptureError
from ._music import compute_music_features, compute_narrowband_power, is_pure_tone
from ._recording import Recording, normalize_level
from ._stationarity import compute_wideband_power, is_nonstationary

_MIN_SECONDS = 0.2
_SEGMENT_SECONDS = 4
_MAX_NOISE_HARMONICITY = 1.1  # above it, the test for steady noise is skipped


def check_speech(samples: np.ndarray, sample_rate: int = 16000) -> None:
    """Raise unless some segment of about 4 s contains speech.

    A segment is steady noise if a chi-squared test finds no more variation in its spectrum than
    stationary noise of any colour has. It is music, a siren or a beep if it has prominent spectral
    peaks, but neither the moving harmonics nor the syllabic modulation of a voice.

    Speech passes at -8 dB of noise, and over background music. Other sounds that vary, such as
    traffic, babble and singing, pass too.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Mono audio at any level. Less than 0.2 s is too short to test, and passes.
    sample_rate : int, default=16000
        Its rate in Hz.

    Raises
    ------
    UnusableCaptureError
        If the recording holds only silence, steady noise, hum, tones or music.

    Examples
    --------
    >>> check_speech(np.random.default_rng(0).normal(size=32000))
    Traceback (most recent call last):
        ...
    skbiofuse.base._errors.UnusableCaptureError: no speech found, only steady noise or tones
    """
    samples = np.asarray(samples)
    peak = max(float(samples.max(initial=0)), -float(samples.min(initial=0)))
    require_speech(Recording(normalize_level(samples, peak or 1.0, np.float32)), sample_rate)


def require_speech(recording: Recording, sample_rate: int) -> None:
    """Apply `check_speech` to a recording.

    A mixture passes untested if its recording passes both clean and at the lowest SNR.
    """
    if recording.mixture and recording.mixture.sources.holds_at_extremes(_has_speech, sample_rate):
        return
    if (label := _classify_recording(recording.samples, sample_rate)) != "speech":
        raise UnusableCaptureError(f"no speech found, only {label} or tones")


def _has_speech(samples: np.ndarray, sample_rate: int) -> bool:
    return _classify_recording(samples, sample_rate) == "speech"


def _classify_recording(samples: np.ndarray, sample_rate: int) -> str:
    """Return ``"speech"`` if any segment is speech, else ``"music"`` or ``"steady noise"``."""
    if len(samples) < _MIN_SECONDS * sample_rate:
        return "speech"
    # The middle second decides most recordings, at a fraction of the cost.
    middle = samples[max(len(samples) - sample_rate, 0) // 2 :][:sample_rate]
    if _classify_segment(middle, sample_rate) == "speech":
        return "speech"
    labels = set()
    n_segments = max(round(len(samples) / (_SEGMENT_SECONDS * sample_rate)), 1)
    for segment in np.array_split(samples, n_segments):
        labels.add(_classify_segment(segment, sample_rate))
        if "speech" in labels:
            return "speech"
    return "music" if "music" in labels else "steady noise"


def _classify_segment(samples: np.ndarray, sample_rate: int) -> str:
    samples = samples.astype(np.float32, copy=False)
    features = compute_music_features(compute_narrowband_power(samples, sample_rate), sample_rate)
    # Below 1 s a single vowel resembles a note, so only pure tones are refused.
    is_music = features.is_music() and len(samples) >= sample_rate
    if features.harmonicity > _MAX_NOISE_HARMONICITY and not is_music:
        return "speech"
    power = compute_wideband_power(samples, sample_rate)
    if not is_nonstationary(power):
        return "steady noise"
    return "music" if is_music or is_pure_tone(power) else "speech"
