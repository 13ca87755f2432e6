"""Distinguish music, sirens and beeps from speech.

The partials of a note stay at one frequency, while the harmonics of a voice move with its pitch,
and its energy rises and falls with each syllable. So music has prominent spectral peaks, few
moving harmonics and little modulation. Speech in noise fails the first condition, and speech over
music the others.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ._signal import Framing, compute_quantiles
from ._spectra import compute_power_spectra
from ._voicing import PITCHES, make_combs

_FRAME_SECONDS, _STEP_SECONDS = 0.064, 0.024  # the frame resolves a low voice's harmonics
_BIN_COUNT = 160  # up to 2.5 kHz
_POWER_FLOOR = 1e-6  # relative to the strongest bin
_PAUSE_POWER = 1e-3  # relative to the loudest frame
_BACKGROUND_WEIGHT = 4  # of each bin's 20th percentile, which is added to mask steady noise
_ENVELOPE_BINS = 19  # 300 Hz
_SUSTAIN_LAGS = (1, 2)  # successive pairwise minima at these lags span 4 frames, or 0.1 s
_MAX_PEAK_HEIGHT = 1.2  # 5 dB, so that a comb counts harmonics instead of weighting them
_MIN_MUSIC_PROMINENCE = 2.0  # steady noise has about 1.4
_TONE_BINS, _MAX_TONE_RESIDUE = 10, 5e-4  # tones have a smaller share outside so many bins
_HIGH_PITCHES = np.geomspace(410, 2000, 32)  # Hz: of sirens and beeps, above any speaking voice


class MusicFeatures(NamedTuple):
    """Statistics of a few seconds of audio, in natural log power."""

    # The height over the spectral envelope of a frame's highest peak: its 70th percentile.
    prominence: float
    # The best match of a frame's moving peaks with a voice's harmonic comb, less half the best
    # match with a higher pitch's comb: its 95th percentile.
    harmonicity: float
    # The standard deviation of the frames' power, without pauses.
    modulation: float

    def is_music(self) -> bool:
        """Apply a linear discriminant, whose errors ``benchmarks.speech_presence`` measures."""
        speech_evidence = self.harmonicity + 0.4 * min(self.modulation, 1.8)
        is_tonal = self.prominence > _MIN_MUSIC_PROMINENCE
        return is_tonal and speech_evidence < 0.42 + 0.12 * self.prominence


def compute_narrowband_power(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the spectrogram that the tests here take, for at most 12 s of audio."""
    window, _, combs = _make_analysis(sample_rate)
    frames = Framing(len(window), int(_STEP_SECONDS * sample_rate)).frames(samples)
    return compute_power_spectra(frames, window, slice(0, len(combs)))


def compute_music_features(power: np.ndarray, sample_rate: int) -> MusicFeatures:
    """Measure a spectrogram from `compute_narrowband_power`."""
    _, detrending, combs = _make_analysis(sample_rate)
    if not (max_power := power.max()):
        return MusicFeatures(0.0, 0.0, 0.0)
    power = power / max_power + _POWER_FLOOR
    background = _BACKGROUND_WEIGHT * compute_quantiles(power, 0.2)[0]
    peaks = np.log(power + background) @ detrending
    np.maximum(peaks, 0, out=peaks)

    heights = (peaks * (power > 2 * background)).max(axis=1)
    frame_power = np.einsum("ij->i", power)
    active_mask = frame_power > _PAUSE_POWER * frame_power.max()
    (prominence,) = compute_quantiles(heights[active_mask], 0.7)
    modulation = np.log(frame_power[active_mask]).std()

    moving_peaks = (peaks - 1.5 * _compute_sustained_heights(peaks)).clip(0, _MAX_PEAK_HEIGHT)
    matches = combs.T @ (moving_peaks[1:] + moving_peaks[:-1]).T / 2
    voice_matches = matches[: len(PITCHES)].max(axis=0) - matches[len(PITCHES) :].max(axis=0) / 2
    (harmonicity,) = compute_quantiles(voice_matches, 0.95)
    return MusicFeatures(float(prominence), float(harmonicity), float(modulation))


def is_pure_tone(power: np.ndarray) -> bool:
    """Return whether most loud frames exceed the background in a few bins only, as sweeps do."""
    (background,) = compute_quantiles(power[::2], 0.2)
    excess = np.maximum(power - background, 0)
    totals = np.einsum("ij->i", excess)
    loud_mask = totals >= totals.sum() / len(totals)
    residues = np.einsum("ij->i", np.sort(excess[loud_mask], axis=1)[:, :-_TONE_BINS])
    return 2 * np.count_nonzero(residues < _MAX_TONE_RESIDUE * totals[loud_mask]) > len(residues)


def _compute_sustained_heights(peaks: np.ndarray) -> np.ndarray:
    """Return the morphological opening over time. ``ndimage.grey_opening`` is much slower."""
    margin = sum(_SUSTAIN_LAGS)
    heights = peaks.take(np.arange(-margin, len(peaks) + margin), axis=0, mode="clip")
    for select in (np.minimum, np.maximum):
        for lag in _SUSTAIN_LAGS:
            heights = select(heights[lag:], heights[:-lag])
    return heights


@lru_cache(maxsize=8)
def _make_analysis(sample_rate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the window, the matrix that subtracts a log spectrum's envelope, and the combs."""
    length = fft.next_fast_len(int(_FRAME_SECONDS * sample_rate), real=True)
    frequencies = fft.rfftfreq(length, 1 / sample_rate)[:_BIN_COUNT]
    identity = np.eye(len(frequencies), dtype=np.float32)
    detrending = identity - uniform_filter1d(identity, _ENVELOPE_BINS)
    combs = make_combs(frequencies, np.concatenate([PITCHES, _HIGH_PITCHES]))
    return np.hanning(length).astype(np.float32), detrending, combs.astype(np.float32)
