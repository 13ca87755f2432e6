import numpy as np
import pytest
from scipy import ndimage, signal, stats

from benchmarks.speech_presence import MUSIC_GENERATORS
from skbiofuse.base import UnusableCaptureError
from skbiofuse.datasets import make_people
from skbiofuse.io import load_audio
from skbiofuse.speech import LPCCTransformer, MFCCTransformer, add_noise, check_speech, draw_noise
from skbiofuse.speech._music import _compute_sustained_heights
from skbiofuse.speech._stationarity import is_nonstationary

TIME = np.arange(48000) / 16000


def make_sine(frequency):
    return np.sin(2 * np.pi * frequency * TIME)


def apply_band_pass(samples, low, high):
    return signal.sosfilt(signal.butter(6, [low, high], "band", fs=16000, output="sos"), samples)


def contains_speech(samples, rate=16000):
    try:
        check_speech(samples, rate)
    except UnusableCaptureError:
        return False
    return True


def make_non_speech_recordings():
    rng = np.random.default_rng(0)
    white = rng.normal(size=len(TIME))
    pink = draw_noise("pink", len(TIME), 16000, rng)
    return {
        "one-step hiss": rng.integers(-1, 2, len(TIME)).astype(np.int16),
        "sparse hiss": np.round(0.3 * white).astype(np.int16),
        "loud white": white,
        "faint white": 1e-12 * white,
        "pink": pink,
        "random walk": np.cumsum(white),
        "narrow band": apply_band_pass(white, 900, 1000),
        "offset": 0.5 + 1e-3 * white,
        "fading in": white * TIME,
        "one click": pink + 200 * pink.std() * (TIME == 1.5),
        "padded": np.pad(pink, 20000),
        "dropouts": white * (TIME % 1 < 0.8),
        "a minute": rng.normal(size=60 * 16000),
        "hum": make_sine(50),
        "hum and hiss": make_sine(50) + make_sine(150) / 3 + 0.01 * white,
        "buzz": sum(make_sine(60 * n) / n for n in range(1, 20)) + 1e-3 * white,
        "tone": make_sine(440),
        "two tones": make_sine(697) + make_sine(1209),
        "square wave": np.sign(make_sine(220.5)),
        "beeps": make_sine(1000) * (TIME % 0.5 < 0.25) + 1e-3 * white,
        "fast sweeps": np.tile(signal.chirp(TIME[:8000], 200, 0.5, 3000), 6),
        "sweep": signal.chirp(TIME, 200, 3, 3000),
    }


NO_SPEECH = make_non_speech_recordings()


@pytest.mark.parametrize("front_end", [MFCCTransformer(), LPCCTransformer()], ids=str)
def test_steady_noise_hum_and_tones_are_unusable(front_end):
    reasons = dict(zip(NO_SPEECH, front_end.transform([*NO_SPEECH.values()]).reasons, strict=True))
    assert [name for name, reason in reasons.items() if "no speech" not in reason] == []


def is_nonstationary_naive(power):
    cells = power[:60].reshape(12, 5, 128).sum(axis=1)
    cells += 1e-6 * cells.mean(axis=0).max()
    cells /= np.sort(cells, axis=0)[:10].mean(axis=0)
    cells = np.log(cells.reshape(12, 16, 8).sum(axis=2))
    cells -= cells.mean(axis=1, keepdims=True)
    p_values = []
    for bands in (cells[:, :4], cells):
        inliers = bands[np.linalg.norm(bands - bands.mean(axis=0), axis=1).argsort()[:10]]
        p_values.append(stats.chi2.sf(10 * inliers.var(axis=0).sum() / 0.043, 9 * bands.shape[1]))
    return min(p_values) < 1e-3


def test_the_variance_test_follows_the_naive_formula():
    rng = np.random.default_rng(0)
    powers = [rng.lognormal(0, sigma, (61, 128)) for sigma in np.linspace(1, 1.6, 100)]
    expected = [is_nonstationary_naive(power) for power in powers]
    assert 20 < sum(expected) < 80
    assert list(map(is_nonstationary, np.float32(powers))) == expected


def test_silence_contains_no_speech():
    assert not contains_speech(np.zeros(16000))


@pytest.mark.parametrize("seconds", [0.25, 1, 3])
def test_noise_seldom_passes_by_chance(seconds):
    noises = np.random.default_rng(0).normal(size=(200, int(seconds * 16000)))
    assert sum(map(contains_speech, noises)) <= 1


@pytest.mark.parametrize("name", ["white", "operations-room", "coffee-shop", "city", "train"])
def test_speech_at_minus_8_db_passes(sentences, data_dir, name):
    noise = name if name == "white" else load_audio(data_dir / "noise" / f"{name}.flac")
    for samples in sentences:
        assert contains_speech(add_noise(samples - samples.mean(), noise, -8, random_state=0))


def test_telephone_speech_and_speech_over_hum_pass(sentences):
    for samples in sentences:
        assert contains_speech(
            signal.resample_poly(apply_band_pass(samples, 300, 3400), 1, 2), 8000
        )
        assert contains_speech(
            add_noise(samples, make_sine(50) + make_sine(150), -8, random_state=0)
        )


def test_one_sentence_in_a_long_pause_is_found(sentences):
    samples = np.pad(sentences[0], (0, 40 * 16000))
    assert contains_speech(add_noise(samples, "pink", 0, random_state=0))


def test_synthetic_voices_pass():
    voices = make_people(10, 2, modalities=["audio"], random_state=0).data["audio"]
    assert MFCCTransformer().transform(voices).lengths.all()


@pytest.mark.parametrize("rate", [4000, 8000, 22050, 48000])
def test_the_result_is_independent_of_the_sample_rate(sentences, rate):
    assert contains_speech(load_audio((sentences[0], 16000), rate), rate)
    assert not contains_speech(np.random.default_rng(0).normal(size=3 * rate), rate)


@pytest.mark.parametrize("kind", MUSIC_GENERATORS)
def test_music_is_unusable(kind):
    clips = [MUSIC_GENERATORS[kind](np.random.default_rng(seed)) for seed in range(8)]
    reasons = MFCCTransformer().transform(clips).reasons
    assert all("no speech" in reason for reason in reasons)
    assert any("music" in reason for reason in reasons)


@pytest.mark.parametrize("kind", MUSIC_GENERATORS)
def test_speech_over_music_is_still_speech(sentences, kind):
    for seed, samples in enumerate(sentences):
        music = MUSIC_GENERATORS[kind](np.random.default_rng(seed))
        assert contains_speech(add_noise(samples - samples.mean(), music, 5, random_state=0))


def test_half_a_second_of_speech_passes_and_of_a_sweep_does_not(sentences):
    for samples in sentences:
        assert contains_speech(max(np.split(samples[:32000], 4), key=np.var))
    assert not contains_speech(signal.chirp(TIME[:8000], 500, 0.5, 2000))


def test_sustained_heights_are_a_morphological_opening():
    peaks = np.random.default_rng(0).random((40, 7))
    expected = ndimage.grey_opening(peaks, size=(4, 1))
    np.testing.assert_array_equal(_compute_sustained_heights(peaks)[5:-5], expected[5:-5])
