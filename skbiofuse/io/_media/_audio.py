"""Load audio from files and arrays, as mono samples in [-1, 1]."""

from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...base import InputError, is_file, name_of, read_open_file
from ._cache import compute_once
from ._files import open_file
from ._limits import check_audio_size
from ._samples import convert_to_mono
from ._sound_file import NeedsFFmpegError, read_sound_file
from ._video import read_video_audio

# The filter's length is proportional to the larger term of the ratio of the rates. This bound
# keeps the ratio of any usual rate to 8 or 16 kHz exact, and changes others by at most 0.02%.
_MAX_RESAMPLING_FACTOR = 2560


def load_audio(cell: Any, sample_rate: int = 16000) -> np.ndarray:
    """Load a recording as mono samples at ``sample_rate``.

    Parameters
    ----------
    cell : path, bytes, open file, data URL, array, (array, rate) or (rate, array)
        An audio or video file, or samples. A bare array is at ``sample_rate``. Of two axes the
        shorter holds the channels, which are averaged after negating any inverted one. A list of
        buffers is concatenated. Integers are scaled by their type's range.
    sample_rate : int, default=16000
        Rate of the result, in Hz.

    Returns
    -------
    ndarray of shape (n_samples,)
        The type is float64 for a float64 array, and otherwise float32.

    Raises
    ------
    InputError
        For a missing, damaged or cut-off file, NaN, over two hours of sound, or a rate outside
        4 to 384 kHz.

    Examples
    --------
    >>> load_audio((np.zeros((48000, 2), dtype=np.int16), 48000)).shape
    (16000,)
    """
    check_audio_size(0, sample_rate, "")
    load = partial(_load_resampled, cell, sample_rate)
    return compute_once(cell, ("audio", sample_rate), load).copy() if is_file(cell) else load()


def _load_resampled(cell: Any, sample_rate: int) -> np.ndarray:
    samples, rate = read_audio(cell, sample_rate)
    if rate == sample_rate or not len(samples):
        return samples
    ratio = Fraction(*sorted((rate, int(sample_rate)))).limit_denominator(_MAX_RESAMPLING_FACTOR)
    if ratio == 1:
        return samples
    from scipy.signal import resample_poly  # slow to import, and often not needed

    up, down = (ratio if sample_rate < rate else 1 / ratio).as_integer_ratio()
    offset = samples[0]  # subtracted so that a constant stays constant, with no ripple or edges
    taps = _design_anti_alias_filter(ratio.denominator).astype(samples.dtype)
    return resample_poly(samples - offset, up, down, window=taps) + offset


def read_audio(cell: Any, default_rate: int = 16000) -> tuple[np.ndarray, int]:
    """Read a recording as mono samples at its own rate.

    Parameters
    ----------
    cell : path, bytes, open file, data URL, array, (array, rate) or (rate, array)
        As for `load_audio`.
    default_rate : int, default=16000
        The rate of a bare array, in Hz.

    Returns
    -------
    samples : ndarray of shape (n_samples,)
        The type is float64 for a float64 array, and otherwise float32.
    rate : int
        In Hz.

    Raises
    ------
    InputError
        As for `load_audio`.

    Examples
    --------
    >>> read_audio(np.array([16384, -32768], dtype=np.int16))
    (array([ 0.5, -1. ], dtype=float32), 16000)
    """
    name = name_of(cell)
    if is_file(cell):
        samples, rate = _decode_audio(read_open_file(cell), name)
    elif is_pair(cell):
        samples, rate = cell if np.iterable(cell[0]) else cell[::-1]
    else:
        samples, rate = cell, default_rate
    samples = convert_to_mono(samples)
    check_audio_size(len(samples), rate, name)
    if not np.isfinite(samples).all():
        raise InputError(f"{name}the audio contains NaN or inf")
    return samples, round(rate)


def is_pair(cell: Any) -> bool:
    """Return whether a cell is samples with their rate, rather than two samples or channels.

    Parameters
    ----------
    cell : object
        A recording in any form.

    Returns
    -------
    bool
        True for ``(samples, rate)``, and for SciPy's and Gradio's ``(rate, samples)``.
    """
    has_two_items = isinstance(cell, tuple | list) and len(cell) == 2
    return has_two_items and np.iterable(cell[0]) != np.iterable(cell[1])


def _decode_audio(cell: Any, name: str) -> tuple[np.ndarray, int]:
    """Decode a file with libsndfile, or with FFmpeg where libsndfile cannot read all of it."""
    try:
        with open_file(cell) as file:
            return read_sound_file(file, name)
    except NeedsFFmpegError as error:
        cause = str(error)
    try:
        return read_video_audio(cell)
    except ImportError as error:
        raise InputError(f"{name}{cause}, so {str(error).removeprefix(name)}") from error


@lru_cache(maxsize=4)
def _design_anti_alias_filter(factor: int) -> np.ndarray:
    from scipy.signal import firwin

    return firwin(32 * factor + 1, 1 / factor, window=("kaiser", 6.0))
