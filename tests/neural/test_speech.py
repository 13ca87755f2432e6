import kaldi_native_fbank
import numpy as np
import pytest

from skbiofuse import UnusableCaptureError
from skbiofuse.io import load_audio
from skbiofuse.neural import LogMelInput, WaveformInput
from tests.media import changing_sound

SOUND = changing_sound(0.25).astype(np.float32)


@pytest.mark.parametrize(
    ("window", "rate", "n_mels"), [("hamming", 16000, 80), ("povey", 22050, 40), ("hann", 8000, 23)]
)
def test_log_mels_agree_with_kaldi_on_real_speech(data_dir, window, rate, n_mels):
    samples = np.trim_zeros(load_audio(data_dir / "people" / "p01" / "01.flac", rate))
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq = 0, rate
    options.frame_opts.window_type = window.replace("hann", "hanning")
    options.mel_opts.num_bins = n_mels
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(rate, (32768 * samples).tolist())
    expected = [kaldi.get_frame(frame) for frame in range(kaldi.num_frames_ready)]
    specification = LogMelInput(
        sample_rate=rate, n_mels=n_mels, window=window, subtract_mean=False, layout="FT"
    )
    (actual,) = specification.arrays(samples)
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual.T, expected, atol=0.01)


@pytest.mark.parametrize(
    "specification",
    [LogMelInput(), WaveformInput(normalize="peak"), WaveformInput(normalize="standard")],
)
def test_gain_and_zero_padding_change_nothing(specification):
    (plain,), (changed,) = (
        specification.arrays(SOUND),
        specification.arrays(np.pad(SOUND / 10, 5000)),
    )
    np.testing.assert_allclose(changed, plain, atol=1e-3)


def test_a_long_recording_is_cut_evenly_and_silent_stretches_are_left_out():
    long = np.concatenate([SOUND, 0 * SOUND, SOUND])
    np.testing.assert_array_equal(list(WaveformInput(max_duration=1.2).arrays(long)), [SOUND] * 2)


def test_a_function_cannot_modify_the_capture():
    assert not np.shares_memory(next(WaveformInput().arrays(SOUND)), SOUND)


@pytest.mark.parametrize(("sound", "reason"), [(0 * SOUND, "silent"), (SOUND[:800], "only 0.05")])
def test_a_recording_without_speech_is_unusable(sound, reason):
    with pytest.raises(UnusableCaptureError, match=reason):
        list(LogMelInput().arrays(sound))


@pytest.mark.parametrize(
    "options",
    [{"n_mels": 300}, {"low_freq": 9000}, {"window": "haming"}, {"max_duration": 0}],
    ids=str,
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        LogMelInput(**options)
