import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from skbiofuse.speech import LPCCTransformer
from tests.conformance import assert_conforms


def compute_filter_cepstra(denominator, count):
    """The cepstrum of an all-pole filter, from its log spectrum."""
    return 2 * np.fft.irfft(-np.log(abs(np.fft.rfft(denominator, 2**15))))[1 : count + 1]


def test_a_known_filter_is_recovered():
    poles = 0.9 * np.exp([0.5j, -0.5j, 1.7j, -1.7j])
    denominator = np.poly(poles).real
    samples = lfilter([1], denominator, np.random.default_rng(0).normal(size=160000))
    front_end = LPCCTransformer(
        8, order=4, vad=False, preemphasis=0, frame_length=0.1, frame_step=0.05
    )
    actual = front_end.fit_transform([samples]).means()[0]
    np.testing.assert_allclose(actual, compute_filter_cepstra(denominator, 8), atol=0.015)


@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 190))
def test_frames_match_the_toeplitz_solver(sentences, order, n_cepstra, index):
    samples = sentences[0][:32000].astype(float)
    frame = lfilter([1, -0.97], 1, samples)[160 * index :][:320] * np.hamming(320)
    lags = np.correlate(frame, frame, "full")[319 : 320 + order]
    expected = compute_filter_cepstra([1, *-solve_toeplitz(lags[:-1], lags[1:])], n_cepstra)
    actual = LPCCTransformer(n_cepstra, order=order, vad=False).transform([samples])[0][index]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_silent_frames_and_pure_tones_stay_finite(sentences):
    tone = np.sin(np.arange(8000) / 3)
    samples = np.concatenate([tone, np.zeros(8000), sentences[0][:48000], tone])
    all_frames, gated = (LPCCTransformer(vad=vad).transform([samples])[0] for vad in (False, True))
    assert np.isfinite(all_frames).all()
    assert not all_frames[60:90].any()
    assert 0 < len(gated) <= len(all_frames) - 48
    assert gated.any(axis=1).all()


def test_the_order_must_fit_a_frame():
    with pytest.raises(ValueError, match="order"):
        LPCCTransformer(order=320).fit(["unread.wav"])


def test_conforms_with_frames_small_enough_for_the_checks():
    front_end = LPCCTransformer(2, frame_length=2e-4, frame_step=1e-4, min_duration=0)
    assert front_end.fit_transform(np.random.default_rng(0).random((5, 3))).lengths.all()
    assert_conforms(front_end)
