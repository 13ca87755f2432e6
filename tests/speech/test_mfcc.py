import numpy as np
import pytest
import python_speech_features as psf
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import idct

from skbiofuse.speech import MFCCTransformer, add_noise
from tests.conformance import assert_conforms

PLAIN_PARAMETERS = {"n_cepstra": 13, "deltas": False, "n_macv": 0, "vad": False}


def compute_reference_mfcc(samples, **parameters):
    parameters = {"winlen": 0.02, "ceplifter": 0, "appendEnergy": False} | parameters
    return psf.mfcc(samples.astype(float), winfunc=np.hamming, **parameters)


def make_harmonic_tone(pitch):
    phases = 2 * np.pi * np.cumsum(pitch * np.ones(16000)) / 16000
    return sum(np.sin(k * phases) / k for k in range(1, 15))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("float64", 1e-8)])
def test_plain_cepstra_match_python_speech_features(sentences, dtype, tolerance):
    sets = MFCCTransformer(**PLAIN_PARAMETERS, dtype=dtype).fit_transform(sentences)
    assert sets.dtype == dtype
    for cepstra, samples in zip(sets, sentences, strict=True):
        np.testing.assert_allclose(cepstra, compute_reference_mfcc(samples), atol=tolerance, rtol=0)


@given(
    st.integers(2, 30000),
    st.sampled_from([(8000, 256), (16000, 400), (22050, 1024), (44100, 2048)]),
    st.sampled_from([0.01, 0.0125, 0.03]),
)
def test_any_length_rate_and_step_match(length, rate_and_fft, step):
    rate, n_fft = rate_and_fft
    samples = np.random.default_rng(length).normal(size=length)
    samples[length // 2 : length // 2 + 2000] = 0
    front_end = MFCCTransformer(
        **PLAIN_PARAMETERS, frame_length=0.025, frame_step=step, min_duration=0
    )
    front_end.set_params(sample_rate=rate, n_fft=n_fft, low_freq=100, dtype="float64")
    if length > 4000:
        expected = compute_reference_mfcc(
            samples, samplerate=rate, winlen=0.025, winstep=step, nfft=n_fft, lowfreq=100
        )
        np.testing.assert_allclose(front_end.transform([samples])[0], expected, atol=1e-6)
    assert np.isfinite(front_end.transform([samples]).frames).all()


def test_deltas_are_taken_before_frames_are_dropped(sentences):
    samples = sentences[0]
    all_frames = MFCCTransformer(vad=False).transform([samples])[0]
    np.testing.assert_allclose(all_frames[:, 16:32], psf.delta(all_frames[:, :16], 2), atol=1e-4)
    strict_frames, lenient_frames = (
        MFCCTransformer(vad_threshold=t).transform([samples])[0] for t in (0.6, 0)
    )
    assert strict_frames.shape[1] == 37
    assert len(strict_frames) < len(lenient_frames)
    assert {tuple(row) for row in strict_frames[:, 16:]} <= {
        tuple(row) for row in lenient_frames[:, 16:]
    }


def test_mean_subtraction_subtracts_the_given_fraction(sentences):
    raw_mean, partial_mean, centred_mean = (
        MFCCTransformer(mean_subtraction=fraction).transform(sentences[:1]).means()[0, :16]
        for fraction in (0, 0.75, "auto")
    )
    np.testing.assert_allclose(centred_mean, 0, atol=1e-4)
    np.testing.assert_allclose(partial_mean, [0, *(0.25 * raw_mean[1:])], atol=1e-4)


@pytest.mark.parametrize("frame_length", [0.02, 0.032])
def test_macv_is_the_peak_autocorrelation_of_each_part(frame_length):
    samples, length = make_harmonic_tone(150), int(frame_length * 16000)
    front_end = MFCCTransformer(vad=False, frame_length=frame_length, preemphasis=0)
    frame = samples[1600 : 1600 + length] * np.hamming(length)
    correlations = np.correlate(frame, frame, "full")[length - 1 :]
    parts = np.array_split(correlations[32:256] / correlations[0], 5)
    expected = [part.max() for part in parts]  # the front end uses every other lag
    np.testing.assert_allclose(front_end.transform([samples])[0][10, 32:], expected, atol=0.05)
    emphasised = front_end.set_params(preemphasis=0.97).transform([samples])[0]
    np.testing.assert_allclose(emphasised[10, 32:], expected, atol=0.1)


@pytest.mark.parametrize("pitch", [100, 140, 220, 330])
def test_a_known_pitch_is_found_in_noise(pitch):
    front_end = MFCCTransformer(n_macv=0, pitch=True, vad=False, frame_length=0.025)
    noisy = add_noise(make_harmonic_tone(pitch), snr=10, random_state=0)
    voiced, unvoiced = front_end.transform([noisy, noisy - make_harmonic_tone(pitch)])
    assert np.exp(np.median(voiced[:, -2])) == pytest.approx(pitch, rel=0.03)
    assert voiced[:, -1].mean() > 1.5 * unvoiced[:, -1].mean()


def test_the_detector_keeps_the_voice_and_drops_the_pauses():
    pitch = 120 + 20 * np.sin(np.arange(16000) / 800)  # a constant pitch would be music
    samples = add_noise(np.pad(make_harmonic_tone(pitch), 16000), "white", 20, random_state=0)
    assert MFCCTransformer().transform([samples]).lengths[0] == pytest.approx(100, abs=3)


def test_n_deltas_keeps_the_slopes_of_the_low_cepstra(sentences):
    all_frames, low = (
        MFCCTransformer(n_deltas=n).transform([sentences[0], None]) for n in (None, 4)
    )
    np.testing.assert_array_equal(low.frames, np.delete(all_frames.frames, np.s_[20:32], axis=1))
    assert MFCCTransformer(n_deltas=4).transform([None]).frames.shape == (0, 25)


def test_dynamic_range_sets_the_floor_of_the_filter_energies(sentences):
    for dynamic_range in (30, 50):
        front_end = MFCCTransformer(
            26,
            deltas=False,
            n_macv=0,
            vad_threshold=0,
            dynamic_range=dynamic_range,
            mean_subtraction=0,
        )
        energies = np.exp(idct(front_end.transform(sentences[:1]).frames, norm="ortho"))
        actual = 10 * np.log10(energies.sum(axis=1).max() / energies.min())
        assert actual == pytest.approx(dynamic_range, abs=1)


@pytest.mark.parametrize("noise", ["white", "babble"])
def test_frames_are_kept_in_loud_noise(sentences, noise):
    # Some of the files have a constant offset, which would count as signal power.
    noisy = [
        add_noise(samples - samples.mean(), noise, -8, random_state=0) for samples in sentences
    ]
    assert MFCCTransformer().transform(noisy).lengths.min() > 100


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_filters": 128}, "filters empty"),
        ({"n_cepstra": 30}, "more than n_filters"),
        ({"low_freq": 4000, "high_freq": 300}, "below high_freq"),
        ({"high_freq": 9000}, "high_freq"),
        ({"n_fft": 256}, "n_fft"),
        ({"frame_length": 0.01}, "n_macv=0"),
        ({"frame_length": 20}, "frame_length"),
        ({"mean_subtraction": "mean"}, "mean_subtraction"),
        ({"vad": "energy"}, "vad"),
        ({"sample_rate": 16}, "sample_rate"),
    ],
)
def test_invalid_parameters_fail_at_fit(parameters, message):
    with pytest.raises(ValueError, match=message):
        MFCCTransformer(**parameters).fit(["unread.wav"])


def test_conforms_with_frames_small_enough_for_the_checks():
    front_end = MFCCTransformer(1, n_filters=1, n_macv=0, frame_length=2.5e-4, frame_step=1e-4)
    front_end.set_params(min_duration=0, mean_subtraction=0)
    assert front_end.fit_transform(np.random.default_rng(0).random((5, 3))).lengths.all()
    assert_conforms(front_end)


def test_each_feature_has_a_name():
    stage = MFCCTransformer(3, n_deltas=2, n_macv=1, pitch=True, vad=False)
    names = stage.get_feature_names_out().tolist()
    assert names == [
        "mfcc0",
        "mfcc1",
        "mfcc2",
        "delta0",
        "delta1",
        "macv0",
        "log_pitch",
        "pitch_salience",
    ]
    assert stage.fit_transform([make_harmonic_tone(120)])[0].shape[1] == len(names)
