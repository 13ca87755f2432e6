"""Extract the channel of a two-channel call that a trial's ``side`` names."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from ..base import InputError, is_file, name_of, read_open_file
from ..io import MAX_AUDIO_SECONDS, VIDEO_SUFFIXES, is_pair

SIDES = ("a", "b")  # NIST's names of the first and the second channel


def extract_side(capture: Any, side: str, output_directory: Path, allow_mono: bool) -> Any:
    """Return a capture that holds only the channel ``side`` of ``capture``.

    A file's channel is written to ``output_directory``, to keep long lists out of memory.
    A mono recording or a video's soundtrack is side ``a``, or with ``allow_mono`` any side.
    """
    is_path = isinstance(capture, str | os.PathLike)
    if is_path and Path(capture).suffix.lower() in VIDEO_SUFFIXES:
        samples, rate = np.empty(0), None
    elif is_file(capture):
        samples, rate = _read_channels(capture)
    elif is_pair(capture):
        samples, rate = capture if np.iterable(capture[0]) else capture[::-1]
    else:
        samples, rate = capture, None
    samples = np.asarray(samples)
    is_mono = samples.ndim == 1 or min(samples.shape) == 1
    if is_mono and (allow_mono or side == SIDES[0]):
        return capture
    if is_mono or side not in SIDES:
        raise InputError(f"{name_of(capture)}the recording has no side {side!r}")
    channel = samples.take(SIDES.index(side), axis=np.argmin(samples.shape))
    if not is_file(capture):
        return channel if rate is None else (channel, rate)
    output_directory.mkdir()
    path = output_directory / f"{Path(capture).stem if is_path else 'audio'}_{side}.wav"
    soundfile.write(path, channel, rate, "FLOAT")
    return os.fspath(path)


def _read_channels(capture: Any) -> tuple[np.ndarray, int]:
    """Return a file's samples, of shape (n_samples, n_channels), and rate; no samples if mono."""
    source = read_open_file(capture)
    try:
        with soundfile.SoundFile(
            io.BytesIO(source) if isinstance(source, bytes) else source
        ) as file:
            if file.frames > MAX_AUDIO_SECONDS * file.samplerate:
                raise InputError(f"{name_of(capture)}over {MAX_AUDIO_SECONDS} s of audio")
            return file.read(-1 if file.channels > 1 else 0, "float32"), file.samplerate
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{name_of(capture)}cannot read its channels, to select the trial's side: "
            f"{error.error_string} Convert it to WAV"
        ) from error
