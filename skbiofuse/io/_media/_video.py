"""Decode audio and frames with FFmpeg, through PyAV (the ``video`` extra)."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from ...base import (
    MODALITIES,
    InputError,
    UnusableCaptureError,
    import_extra,
    is_file,
    is_missing,
    name_of,
    read_open_file,
    sample_indices,
)
from ._channels import join_blocks
from ._files import open_file
from ._limits import MAX_PIXELS, check_audio_size, check_frame_count, check_image_size

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".3gp"})

# Containers are listed explicitly, because FFmpeg would also follow playlists to other files.
_CONTAINERS = "mov,matroska,avi,aac,amr,asf,ogg,wav,w64,mp3,flac,caf,nistsphere"
_OPTIONS = {"format_whitelist": _CONTAINERS, "max_pixels": str(MAX_PIXELS)}
_SAMPLES_PER_BLOCK = 2**18


class UnknownFormatError(InputError):
    """FFmpeg cannot open the file as sound or video."""


def expand_video(sample: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return a sample with its ``video`` in each absent or empty modality that the video supplies.

    Parameters
    ----------
    sample : mapping
        A capture per column. ``video`` is optional, and is a path, bytes, open file or data URL.

    Returns
    -------
    dict
        The other columns, and the video as ``audio`` and ``face`` where it has those tracks.

    Raises
    ------
    InputError
        If the video is missing, or not in a known format.

    Examples
    --------
    >>> expand_video({"face": "ann.jpg", "video": None})
    {'face': 'ann.jpg'}
    """
    expanded = dict(sample)
    video = read_open_file(expanded.pop("video", None))
    for modality in [] if is_missing(video) else video_modalities(video):
        if is_missing(expanded.get(modality)):
            expanded[modality] = video
    return expanded


def video_modalities(video: Any) -> list[str]:
    """List the modalities that a video can supply, according to its header.

    Parameters
    ----------
    video : path, bytes or open file
        A video, or sound in a video's container.

    Returns
    -------
    list of str
        ``"audio"`` if it has sound, and ``"face"`` if it has moving pictures.

    Raises
    ------
    InputError
        If the file is missing, or not in a known format.
    """
    with _open_container(video) as container:
        tracks = {"audio": container.streams.audio, "image": _list_video_streams(container)}
        return [
            name for name, kind in MODALITIES.items() if kind.is_default and tracks[kind.medium]
        ]


def read_video_audio(cell: Any) -> tuple[np.ndarray, int]:
    """Return the first audio track of a file, as mono float32 samples and their rate."""
    name = name_of(cell)
    # Packet times give the length at little cost, even where the header states none.
    with _open_container(cell) as container:
        if not container.streams.audio:
            raise UnusableCaptureError("the video has no sound")
        stream = container.streams.audio[0]
        rate = _get_decoder(stream, name).sample_rate
        check_audio_size(_get_stated_duration(container) * rate, rate, name)
        for _, seconds in _read_packets(container, stream, name):
            check_audio_size(seconds * rate, rate, name)
    with _open_container(cell) as container:
        samples = join_blocks(_decode_audio_blocks(container, rate), rate, name)
        if _is_sphere(container) and len(samples) < (container.streams.audio[0].duration or 0):
            raise InputError(f"{name}the file is cut off after {len(samples) / rate:.2f} s")
    return samples, rate


def read_video_frames(cell: Any, n_frames: int = 16) -> Iterator[np.ndarray]:
    """Yield at most ``n_frames`` RGB frames of type uint8, evenly spaced over a video.

    Where a video has that many key frames only those are decoded, so a long one costs little.
    """
    name = name_of(cell)
    with _open_container(cell) as container:
        stream = _check_video_stream(container, name)
        key_frame_flags = []
        for packet, _ in _read_packets(container, stream, name):
            key_frame_flags.append(packet.is_keyframe)
            check_frame_count(len(key_frame_flags), name)
    key_indices = np.flatnonzero(key_frame_flags)
    with _open_container(cell) as container:
        stream = _list_video_streams(container)[0]
        if len(key_indices) >= n_frames:
            indices = set(key_indices[sample_indices(len(key_indices), n_frames)])
            frames = _decode_key_frames(container, stream, indices)
        else:
            indices = set(sample_indices(len(key_frame_flags), n_frames))
            frames = (frame for i, frame in enumerate(container.decode(stream)) if i in indices)
        for frame in frames:
            yield _apply_display_transform(frame, stream.sample_aspect_ratio or 1, name)


def _decode_audio_blocks(container: Any, rate: int) -> Iterator[np.ndarray]:
    """Yield the first audio track in float32 blocks of shape (n_samples, n_channels)."""
    import av

    decoder = container.streams.audio[0].codec_context
    if decoder.name == "alac":  # its last packet is short already, and FFmpeg would trim it again
        decoder.options = {"flags2": "+skip_manual"}
    resampler = av.AudioResampler(format="flt", rate=rate, frame_size=_SAMPLES_PER_BLOCK)
    for frame in chain(container.decode(audio=0), [None]):  # None flushes the last block
        for block in resampler.resample(frame):
            yield block.to_ndarray().reshape(block.samples, -1)


def _decode_key_frames(container: Any, stream: Any, indices: set[int]) -> Iterator[Any]:
    decoder = stream.codec_context
    for index, packet in enumerate(packet for packet in container.demux(stream) if packet.size):
        if index in indices:
            yield from decoder.decode(packet) + decoder.decode(None)
            decoder.flush_buffers()


def _apply_display_transform(frame: Any, pixel_aspect: Any, name: str) -> np.ndarray:
    """Return a frame with square pixels, rotated and mirrored as flagged."""
    width = max(round(frame.width * pixel_aspect), 1)
    check_image_size(width * frame.height, name)
    pixels = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    # The pixel stored at (x, y) is shown at (a x + c y, b x + d y).
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(a) < abs(b):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _list_video_streams(container: Any) -> list[Any]:
    """List the video tracks. A recording's cover art is not one."""
    streams = container.streams.video
    return [s for s in streams if type(s.disposition).attached_pic not in s.disposition]


def _check_video_stream(container: Any, name: str) -> Any:
    if "mif1" in container.metadata.get("compatible_brands", ""):  # FFmpeg returns only its tiles
        raise UnknownFormatError(f"{name}a HEIC photo; convert it to JPEG")
    if not (streams := _list_video_streams(container)):
        raise UnusableCaptureError("the file has sound but no picture")
    decoder = _get_decoder(streams[0], name)
    check_image_size(decoder.width * decoder.height, name)
    check_frame_count(streams[0].frames, name)
    return streams[0]


def _is_sphere(container: Any) -> bool:
    return container.format.name == "nistsphere"


def _get_decoder(stream: Any, name: str) -> Any:
    if stream.codec_context is None:
        remedy = "; convert it with sph2pipe" if _is_sphere(stream.container) else ""
        raise InputError(f"{name}no decoder for its {stream.type} track{remedy}")
    return stream.codec_context


def _read_packets(container: Any, stream: Any, name: str) -> Iterator[tuple[Any, float]]:
    """Yield each packet of a stream with the seconds up to its end, and refuse a truncated file.

    FFmpeg itself ends a truncated file early without an error.
    """
    start, end, is_partial = (container.start_time or 0) / 1e6, 0.0, False
    for packet in container.demux():
        if packet.dts is not None:
            end = max(end, float((packet.dts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream and packet.size:
            is_partial = packet.is_corrupt
            yield packet, end - start
    # Packets of shorten-compressed SPHERE have no timestamps, so its samples are counted instead.
    if end < 0.9 * _get_stated_duration(container) - 0.5 and not _is_sphere(container):
        raise InputError(f"{name}the file is cut off after {end:.2f} s")
    if is_partial and container.format.name == "caf":  # its stated length shrinks to fit the file
        raise InputError(f"{name}the file is cut off, or its header gives no length")


def _get_stated_duration(container: Any) -> float:
    """Return the header's duration in seconds, or 0 where FFmpeg estimates it from the bit rate."""
    # Only a Xing header states an MP3's length, and it also gives a start after 0.
    lacks_xing_header = container.format.name == "mp3" and not container.start_time
    if lacks_xing_header or container.format.name in ("aac", "amr"):
        return 0.0
    return (container.duration or 0) / 1e6


@contextmanager
def _open_container(cell: Any) -> Iterator[Any]:
    name = name_of(cell)
    if not is_file(cell):
        raise InputError(f"a video must be a file; got {type(cell).__name__}")
    with open_file(cell) as file:
        av = import_extra("av", "video", f"{name}reading it with FFmpeg")
        try:
            container = av.open(file, options=_OPTIONS)
        except (av.FFmpegError, OSError, ValueError) as error:
            cause = "the header is damaged, cut off, or not in a known media format"
            raise UnknownFormatError(name + cause) from error
        try:
            with container:
                yield container
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"{name}the file is damaged or cut off") from error
