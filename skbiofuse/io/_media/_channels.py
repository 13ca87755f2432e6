"""Mix the channels of a recording down to one."""

from collections.abc import Iterable

import numpy as np

from ._limits import check_audio_size

_INVERTED_CORRELATION = -0.2  # with the loudest channel; only an inverted channel lies below it
_CORRELATION_SAMPLE_COUNT = 2048


def mix_down(samples: np.ndarray) -> np.ndarray:
    """Average ``(n_samples, n_channels)`` over its channels, negating any inverted one.

    A miswired cable inverts a channel, and a plain average would then cancel the speech.
    """
    if samples.ndim == 1 or samples.shape[1] == 1:
        return samples.ravel()
    with np.errstate(invalid="ignore", over="ignore"):  # inf is reported by the caller
        stride = 1 + len(samples) // _CORRELATION_SAMPLE_COUNT
        channels = np.array(samples[::stride].T, np.float64, order="C")
        channels -= channels.mean(axis=1, keepdims=True)
        power = np.einsum("ij,ij->i", channels, channels)
        loudest_index = power.argmax()
        threshold = _INVERTED_CORRELATION * np.sqrt(power * power[loudest_index])
        is_inverted = channels @ channels[loudest_index] < threshold
        weights = np.where(is_inverted == is_inverted[0], 1, -1) / len(power)
        return samples @ weights.astype(samples.dtype)


def join_blocks(
    blocks: Iterable[np.ndarray], rate: int, name: str, expected_length: int = 0
) -> np.ndarray:
    """Mix down and concatenate a decoder's blocks, preallocating ``expected_length`` samples."""
    samples, stop = np.empty(expected_length, dtype=np.float32), 0
    for block in blocks:
        start, stop = stop, stop + len(block)
        check_audio_size(stop, rate, name)
        if stop > len(samples):  # in place, where concatenating would need twice the memory
            samples.resize(stop, refcheck=False)
        samples[start:stop] = mix_down(block)
    return samples[:stop]
