import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skbiofuse.speech import Framing


@given(st.integers(1, 9000), st.integers(1, 7), st.integers(1, 5), st.sampled_from([0, 0.97]))
def test_frames_and_their_blocks_follow_the_naive_formula(n_samples, length, step, preemphasis):
    samples, framing = np.random.default_rng(0).normal(size=n_samples), Framing(length, step)
    filtered = np.append(samples[0], samples[1:] - preemphasis * samples[:-1])
    padded = np.pad(filtered, (0, length + step))
    starts = np.arange(0, max(n_samples - length, 0) + step, step)
    expected = padded[starts[:, None] + np.arange(length)]
    assert framing.n_frames(samples) == len(expected)
    np.testing.assert_array_equal(framing.frames(samples, preemphasis), expected)
    np.testing.assert_array_equal(np.vstack(list(framing.blocks(samples, preemphasis))), expected)
