"""Write the videos and corpora that tests read."""

from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from PIL import Image
from scipy.signal import resample_poly

from skbiofuse.datasets import make_people

SENTENCES = ["sa1", "sa2", "si1279", "si1909", "si649", "sx109", "sx19", "sx199", "sx289", "sx379"]
CODECS = {
    ".mp4": ("mpeg4", "aac"),
    ".mov": ("mpeg4", "pcm_s16le"),
    ".webm": ("libvpx", "libopus"),
    ".m4a": (None, "aac"),
}


def write_video(
    path,
    frames=(),
    audio=None,
    rotation=0,
    key_frame_interval=250,
    codec=None,
    options=None,
    mirrored=False,
    pixel_aspect=None,
):
    """Write grey frames (10 a second) and 16 kHz audio; ``rotation`` is stored as a phone does."""
    av = pytest.importorskip("av")
    video_codec, audio_codec = CODECS[path.suffix]
    with av.open(str(path), "w", options=options) as container:
        tracks = []
        if len(frames):
            stored_frames = [
                np.ascontiguousarray(np.rot90(frame, -rotation // 90)) for frame in frames
            ]
            stream = container.add_stream(codec or video_codec, rate=10)
            encoder = stream.codec_context
            encoder.height, encoder.width = stored_frames[0].shape
            encoder.bit_rate, encoder.gop_size = 2_000_000, key_frame_interval
            if rotation or mirrored:
                stream.set_display_rotation(rotation, hflip=mirrored)
            if pixel_aspect:
                encoder.sample_aspect_ratio = pixel_aspect
            tracks.append(
                (stream, [av.VideoFrame.from_ndarray(f, format="gray") for f in stored_frames])
            )
        if audio is not None:
            audio_data = av.AudioFrame.from_ndarray(np.float32([audio, audio]), "fltp", "stereo")
            audio_data.rate, audio_data.pts = 16000, 0
            tracks.append((container.add_stream(audio_codec, rate=48000), [audio_data]))
        for stream, items in tracks:
            for item in [*items, None]:
                container.mux(stream.encode(item))
    return path


def write_vidtimit(root, n_people):
    """Write a miniature of VidTIMIT's layout, with synthetic people."""
    people = make_people(n_people, n_samples=10, n_sessions=3)
    for row, person in enumerate(people.target):
        sentence = SENTENCES[row % 10]
        for directory in ("audio", f"video/{sentence}", "video/head"):
            (root / person / directory).mkdir(parents=True, exist_ok=True)
        audio_data = resample_poly(people.data.audio[row], 2, 1)
        soundfile.write(root / person / "audio" / f"{sentence}.wav", audio_data, 32000)
        for frame in (f"{sentence}/001", f"{sentence}/002", "head/001"):
            Image.fromarray(people.data.face[row]).save(root / person / "video" / frame, "JPEG")
    return root


def encode_sound(samples, container, codec, piped=False, **options):
    """Return 16 kHz mono audio as bytes. A piped writer cannot seek back to fill in lengths."""
    av = pytest.importorskip("av")
    file = BytesIO()
    target = SimpleNamespace(write=file.write) if piped else file
    variable_rate = {"flags": "+qscale", "global_quality": "236"} if container == "mp3" else {}
    with av.open(target, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=16000, layout="mono", options=variable_rate)
        audio_data = av.AudioFrame.from_ndarray(np.float32([samples]), "fltp", "mono")
        audio_data.rate, audio_data.pts = 16000, 0
        for item in (audio_data, None):
            output.mux(stream.encode(item))
    return file.getvalue()


def changing_sound(peak):
    """One second of noise whose colour changes five times, so that it counts as speech."""
    white = np.random.default_rng(0).uniform(-peak, peak, 16004)
    echo = np.where(np.arange(16000) % 6400 < 3200, 0.35, -0.35)
    return 0.65 * white[4:] + echo * white[:-4]


def encode_shorten_sphere(samples, coding="pcm"):
    """Return 16 kHz int16 samples as SPHERE with shorten compression (Robinson 1994)."""

    def encode_rice(value, bit_count):
        low_bits = format(value & (2**bit_count - 1) | 2**bit_count, "b")  # a 1, then the bits
        return "0" * (value >> bit_count) + low_bits

    def encode_integer(value):
        return encode_rice(value.bit_length(), 2) + encode_rice(value, value.bit_length())

    # The sample type, channel count, block size, LPC order, mean count and skipped byte count.
    bits = [encode_integer(value) for value in (5, 1, 256, 0, 0, 0)]
    residuals = np.diff(samples.astype(int), prepend=0)
    for start in range(0, len(samples), 256):
        block = residuals[start : start + 256]
        if len(block) < 256:
            bits += [encode_rice(5, 2), encode_integer(len(block))]  # a new block size
        energy = int(np.abs(block).mean()).bit_length()
        bits += [encode_rice(1, 2), encode_rice(energy, 3)]  # first differences
        bits += [encode_rice(2 * r if r >= 0 else -2 * r - 1, energy + 1) for r in block.tolist()]
    stream = "".join(bits) + encode_rice(4, 2)
    stream += "0" * (-len(stream) % 32)
    coding += ",embedded-shorten-v2.00"
    header = (
        f"NIST_1A\n   1024\nsample_count -i {len(samples)}\nsample_n_bytes -i 2\n"
        "channel_count -i 1\nsample_byte_format -s2 01\nsample_rate -i 16000\n"
        f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\2" + int(stream, 2).to_bytes(len(stream) // 8)
