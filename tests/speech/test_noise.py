import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from skbiofuse.speech import add_noise

TONE = np.sin(np.arange(48000) / 5)


@given(
    st.sampled_from(["white", "pink", "brown", "babble", np.array([0.5, -1.0, 0.2])]),
    st.floats(-20, 60),
    st.integers(2, 48000),
)
def test_the_snr_is_exact(noise, snr, length):
    added = add_noise(TONE[:length], noise, snr, random_state=length) - TONE[:length]
    assert 10 * np.log10(np.sum(TONE[:length] ** 2) / np.sum(added**2)) == pytest.approx(
        snr, abs=1e-6
    )


@pytest.mark.parametrize(("noise", "slope"), [("white", 0), ("pink", -1), ("brown", -2)])
def test_colours_have_their_slopes(noise, slope):
    frequencies, power = welch(add_noise(TONE, noise, random_state=0) - TONE, 16000, nperseg=512)
    actual = np.polyfit(np.log(frequencies[8:-1]), np.log(power[8:-1]), 1)[0]
    assert actual == pytest.approx(slope, abs=0.1)


def test_a_noise_file_is_resampled_and_looped(tmp_path):
    soundfile.write(tmp_path / "hum.wav", np.sin(np.arange(4000) * 2 * np.pi / 8), 8000)
    added = add_noise(TONE, tmp_path / "hum.wav", random_state=0) - TONE
    assert abs(np.fft.rfft(added)).argmax() / 3 == 1000
    np.testing.assert_allclose(added[8000:], added[:-8000], atol=1e-9)


@pytest.mark.parametrize("noise", ["white", "babble"])
@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_the_seed_determines_the_noise(noise, seed):
    first, repeated, other = (add_noise(TONE, noise, random_state=seed(n)) for n in (1, 1, 2))
    np.testing.assert_array_equal(first, repeated)
    assert not np.allclose(first, other)


def test_nothing_is_added_to_silence_or_at_infinite_snr():
    np.testing.assert_array_equal(add_noise(TONE, snr=np.inf), TONE)
    assert not add_noise(np.zeros(100)).any()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"noise": "whiet"}, "whiet: neither a file nor one of white"),
        ({"noise": np.zeros(100)}, "silent"),
        ({"noise": np.zeros(0)}, "empty"),
        ({"snr": np.nan}, "snr"),
    ],
)
def test_invalid_noise_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        add_noise(TONE, **parameters)
