"""Decode audio files with libsndfile, and check that it has read each in full.

libsndfile is the first choice because it is fast and always installed. FFmpeg reads more, but
PyAV's wheels bundle GPL encoders, so it stays optional. Neither reports a truncated WAV.
"""

import os
import re
import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

import numpy as np
import soundfile

from ...base import InputError
from ._channels import join_blocks
from ._limits import check_audio_size

_VALUES_PER_BLOCK = 2**20
_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's sample count for a FLAC that was written to a pipe
_UNKNOWN_SIZE = 0x7FFF0000  # recorders that stream write this or more in a size field
_HEADER_BYTES = 1024  # a SPHERE header has this size, and a WAV header without tags is smaller
_TAG_BYTES = 128  # an ID3v1 tag may follow the audio in an MP3
_MAX_OGG_PAGE_BYTES = 65307

# By file signature: the chunk that states the size in bytes, and that field's struct format.
_SIZE_FIELDS = {
    b"RIFF": (b"data", "<4xI"),
    b"RIFX": (b"data", ">4xI"),
    b"RF64": (b"ds64", "<16xQ"),
    b"riff": (b"data", "<16xQ"),
    b"FORM": (b"SSND", ">4xI"),
    b"caff": (b"data", ">4xq"),
    b".snd": (b".snd", ">8xI"),
    b"dns.": (b"dns.", "<8xI"),
}


class NeedsFFmpegError(Exception):
    """The file is one that libsndfile cannot read, or not in full. The message says why."""


class _SequentialSoundFile(soundfile.SoundFile):
    """A file that soundfile reads without seeking, which fails if the length is unknown."""

    def seekable(self) -> bool:
        return False


def read_sound_file(file: BinaryIO, name: str) -> tuple[np.ndarray, int]:
    """Return a file's mono float32 samples and their rate. ``name`` prefixes each message."""
    try:
        # A descriptor is read without callbacks into Python. Its duplicate shares its position.
        sound = _SequentialSoundFile(file if isinstance(file, BytesIO) else os.dup(file.fileno()))
    except soundfile.LibsndfileError as error:
        raise NeedsFFmpegError(
            "its header is not that of WAV, FLAC, MP3, Ogg or uncompressed SPHERE"
        ) from error
    with sound:
        rate, data_offset = sound.samplerate, file.tell()
        expected_length = 0 if sound.frames == _UNKNOWN_LENGTH else sound.frames
        check_audio_size(expected_length, rate, name)
        try:
            samples = join_blocks(_read_blocks(sound), rate, name, expected_length)
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise InputError(f"{name}the file is damaged or cut off ({cause})") from error
        position, file_size = file.seek(0, os.SEEK_CUR), file.seek(0, os.SEEK_END)
        is_short = len(samples) < 0.9 * expected_length
        # Without a Xing header an MP3's length is an estimate, at which libsndfile stops reading.
        if sound.format == "MP3" and (is_short or position + _TAG_BYTES < 0.995 * file_size):
            raise NeedsFFmpegError("the MP3 is cut off, or its header does not give its length")
        if not len(samples) and file_size > _HEADER_BYTES:
            raise NeedsFFmpegError("its header gives a length of 0")
        if is_short or _is_truncated(file, file_size, data_offset, len(samples)):
            raise InputError(f"{name}the file is cut off after {len(samples) / rate:.2f} s")
    return samples, rate


def _read_blocks(sound: soundfile.SoundFile) -> Iterator[np.ndarray]:
    remaining = sound.frames
    while remaining:
        block = sound.read(min(_VALUES_PER_BLOCK // sound.channels, remaining), dtype="float32")
        if not len(block):
            return
        remaining -= len(block)
        yield block


def _is_truncated(file: BinaryIO, file_size: int, data_offset: int, sample_count: int) -> bool:
    """Return whether the header states more than the file holds.

    libsndfile reduces its sample count to fit such a file, and does not expose the stated one.
    """
    file.seek(0)
    signature = file.read(4)
    if signature == b"OggS":  # no length is stated, but the last page must be complete
        file.seek(max(file_size - _MAX_OGG_PAGE_BYTES, 0))
        page = file.read().rpartition(b"OggS")[2]
        # RFC 3533, section 6: 22 bytes of fields, the segment count, and each segment's size.
        return len(page) < 23 or len(page) < 23 + page[22] + sum(page[23 : 23 + page[22]])
    if signature == b"NIST":
        field = re.search(rb"sample_count -i (\d+)", file.read(_HEADER_BYTES))
        return field is not None and sample_count < int(field[1]) < _UNKNOWN_SIZE // 4
    if signature not in _SIZE_FIELDS:
        return False
    chunk_id, field_format = _SIZE_FIELDS[signature]
    header = signature + file.read(max(data_offset - 4, 0))
    chunk = header[header.rfind(chunk_id) :]
    if len(chunk) < struct.calcsize(field_format):
        return False
    # Some writers include the header in the data size, so it may slightly exceed the file's.
    return file_size + 64 < struct.unpack_from(field_format, chunk)[0] < _UNKNOWN_SIZE
