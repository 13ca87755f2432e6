"""Convert audio arrays of any layout and type to mono floating-point samples."""

from collections import deque
from typing import Any

import numpy as np

from ...base import InputError
from ._channels import mix_down

_MAX_USUAL_CHANNELS = 8
_MAX_BUFFER_LENGTH = 8192  # samples that an audio driver delivers per callback
_LAYOUT_ADVICE = "pass np.concatenate(buffers) or np.stack(channels)"


def convert_to_mono(values: Any) -> np.ndarray:
    """Return mono samples in [-1, 1]: float64 for float64 input, and otherwise float32."""
    if _is_buffer_list(values):
        return np.concatenate([convert_to_mono(buffer) for buffer in values])
    try:
        samples = np.asarray(values)
    except InputError:  # from an object that loads its samples lazily
        raise
    except ValueError:
        raise InputError(f"audio is a ragged sequence; {_LAYOUT_ADVICE}") from None
    if samples.dtype.kind == "S":
        raise InputError(
            "audio is a list of byte buffers; pass b''.join(buffers) for the parts of a file, "
            "and np.frombuffer of that, with its dtype, for raw samples"
        )
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise InputError(
            "audio must be a file, a real array of one or two axes, a list of buffers, or "
            f"(array, rate); got {type(values).__name__} of shape {samples.shape}"
        )
    if samples.dtype.kind != "f":
        # No recorder writes 64-bit integers: they are 16-bit values that passed through Python.
        bit_depth = 16 if samples.itemsize == 8 else 8 * samples.itemsize
        offset = np.float32(samples.dtype.kind == "u")
        samples = samples.astype(np.float32) / np.float32(2 ** (bit_depth - 1)) - offset
    elif samples.dtype != np.float64:
        samples = samples.astype(np.float32, copy=False)
    if samples.ndim == 1 or samples.size == 0:
        return samples.ravel()
    if min(samples.shape) > _MAX_USUAL_CHANNELS and max(samples.shape) <= _MAX_BUFFER_LENGTH:
        raise InputError(
            f"audio of shape {samples.shape} has too many channels for its length; if its rows "
            "are consecutive buffers, pass np.concatenate(buffers)"
        )
    return mix_down(samples.T if len(samples) < samples.shape[1] else samples)


def _is_buffer_list(values: Any) -> bool:
    """Return whether a sequence holds consecutive buffers, rather than channels or samples."""
    if not isinstance(values, list | tuple | deque) or not values:
        return False
    try:
        if np.size(values[0]) <= _MAX_USUAL_CHANNELS:  # one sample of each channel
            return False
        shapes = set(map(np.shape, values))
    except ValueError:  # a ragged item
        return False
    if () in shapes:
        return False
    if len(shapes) > 1 or len(shapes.pop()) > 1 or len(values) > _MAX_USUAL_CHANNELS:
        return True
    if len(values) > 2:
        raise InputError(
            f"audio is a list of {len(values)} vectors of one length, which may be consecutive "
            f"buffers or channels; {_LAYOUT_ADVICE}"
        )
    return False
