import numpy as np
import pytest
from scipy import signal

from skbiofuse import SpeechBandwidthTransformer
from skbiofuse.io import load_audio


def measure_bandwidth(*captures):
    return SpeechBandwidthTransformer().transform(list(captures))[:, 0]


def make_speech_shaped_noise(cutoff):
    frequencies = np.fft.rfftfreq(48000, 1 / 16000)
    gain = np.maximum(frequencies / 500, 1) ** -1.5 * (frequencies < cutoff)
    return np.fft.irfft(np.fft.rfft(np.random.default_rng(0).normal(size=48000)) * gain)


@pytest.mark.parametrize("cutoff", [2000, 3400, 5500, 8000])
def test_bandwidth_is_the_fraction_of_the_mel_scale_that_is_passed(cutoff):
    low, edge, high = np.log(700 + np.array([100, min(cutoff, 7600), 7600]))
    # The bands overlap, so the two that hold the edge may count in full.
    excess = measure_bandwidth(make_speech_shaped_noise(cutoff))[0] - (edge - low) / (high - low)
    assert 0 <= excess <= 2 / 20


def test_gain_offset_and_padding_change_nothing_and_failures_are_nan():
    samples = make_speech_shaped_noise(3400)
    actual = measure_bandwidth(
        samples, 0.01 * samples + 0.2, np.pad(samples, 5000), None, np.zeros(16000)
    )
    np.testing.assert_allclose(actual, [actual[0]] * 3 + [np.nan] * 2, atol=1e-3)


def test_real_speech_at_8_khz_is_distinguished_from_wideband_speech(data_dir):
    recordings = [load_audio(path) for path in sorted(data_dir.glob("people/*/*.flac"))[::10]]
    assert np.quantile(measure_bandwidth(*recordings), 0.1) > 0.93
    assert (
        measure_bandwidth(*((signal.resample_poly(s, 1, 2), 8000) for s in recordings)).max() < 0.87
    )
