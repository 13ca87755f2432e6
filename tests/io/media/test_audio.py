import os
import struct
import sys
import tracemalloc
from collections import deque
from io import BytesIO

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from skbiofuse.base import InputError
from skbiofuse.io import load_audio, read_audio
from skbiofuse.io._media._channels import mix_down
from tests.media import encode_shorten_sphere, encode_sound


def make_tone(frequency=440, rate=16000, seconds=1):
    return 0.5 * np.sin(2 * np.pi * frequency * np.arange(rate * seconds) / rate)


@pytest.mark.parametrize(
    ("name", "container", "subtype", "tolerance"),
    [
        ("a.wav", "WAV", "PCM_16", 1e-4),
        ("a.WAV", "WAV", "PCM_24", 1e-6),
        ("a.wav", "WAV", "FLOAT", 1e-6),
        ("a.wav", "WAV", "PCM_U8", 1e-2),
        ("sphere.wav", "NIST", "PCM_16", 1e-4),
        ("naïve.flac", "FLAC", "PCM_16", 1e-4),
        ("no-extension", "MP3", None, 0.05),
        ("a.ogg", "OGG", "VORBIS", 0.05),
    ],
)
def test_formats_are_read_by_content(tmp_path, name, container, subtype, tolerance):
    soundfile.write(tmp_path / name, make_tone(), 16000, subtype, format=container)
    np.testing.assert_allclose(
        load_audio(tmp_path / name)[1000:-1000], make_tone()[1000:-1000], atol=tolerance
    )


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_resampling_keeps_a_tone(rate):
    samples = load_audio((make_tone(3000, rate), rate))
    np.testing.assert_allclose(samples[100:-100], make_tone(3000)[100:-100], atol=2e-3)


def test_resampling_does_not_alias_or_ripple():
    assert abs(load_audio((make_tone(10000, 48000), 48000))[100:-100]).max() < 1e-3
    assert np.ptp(load_audio((np.full(44100, 0.3), 44100))) == 0


def test_channels_are_averaged_on_either_axis(tmp_path):
    stereo = np.stack([make_tone(), np.zeros(16000)], axis=1)
    soundfile.write(tmp_path / "a.wav", stereo, 16000, "FLOAT")
    for cell in (stereo, stereo.T, (stereo, 16000), list(stereo.T), tmp_path / "a.wav"):
        np.testing.assert_allclose(load_audio(cell), make_tone() / 2, atol=1e-7)


@pytest.mark.parametrize(
    "samples",
    [np.int16([-32768, 16384]), np.int32([-(2**31), 2**30]), np.uint8([0, 192]), [-32768, 16384]],
)
def test_integers_are_scaled(samples):
    assert load_audio(samples).tolist() == [-1, 0.5]


def test_every_format_file_is_read_in_full(data_dir):
    paths = [path for path in (data_dir / "audio-formats").rglob("*") if path.is_file()]
    assert len(paths) >= 20
    for path in paths:
        expected, rate = soundfile.read(path, always_2d=True)
        samples, actual_rate = read_audio(path)
        assert actual_rate == rate
        mixed = mix_down(expected)
        np.testing.assert_allclose(samples, mixed, atol=1e-6, err_msg=path.name)
        assert len(load_audio(path)) == np.ceil(len(expected) * 16000 / rate)


@pytest.mark.parametrize(
    ("container", "endian"),
    [(name, "FILE") for name in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST")]
    + [("FLAC", "FILE"), ("MP3", "FILE"), ("OGG", "FILE"), ("WAV", "BIG"), ("AU", "LITTLE")],
)
def test_a_truncated_file_is_refused(tmp_path, container, endian):
    path = tmp_path / "half"
    noise = np.random.default_rng(0).normal(0, 0.1, 64000)
    soundfile.write(path, noise, 16000, format=container, endian=endian)
    assert len(load_audio(path)) == len(noise)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=r"half: .*cut off"):
        load_audio(path)
    with pytest.raises(InputError, match="cut off"):
        load_audio(path.read_bytes())


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFFFFF])
def test_a_streamed_wav_of_unknown_length_is_read(tmp_path, size):
    path = tmp_path / "piped.wav"
    soundfile.write(path, make_tone(), 16000)
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = struct.pack("<I", size)
    path.write_bytes(content)
    assert len(load_audio(path)) == 16000


def test_a_streamed_ogg_without_an_end_mark_is_read(tmp_path):
    path = tmp_path / "voice-note.ogg"
    soundfile.write(path, make_tone(seconds=5), 16000, "OPUS")
    os.truncate(path, path.read_bytes().rfind(b"OggS"))
    assert len(load_audio(path)) > 3 * 16000


def test_limits_are_applied_from_the_header(tmp_path):
    path = tmp_path / "long.flac"
    soundfile.write(path, make_tone(), 16000)
    content = bytearray(path.read_bytes())
    content[22:26] = struct.pack(">I", 10 * 3600 * 16000)  # STREAMINFO's count of samples
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"long\.flac: 36000 s .* limit of 7200 s"):
        load_audio(path)
    wavfile.write(tmp_path / "slow.wav", 1, np.int16(1000 * make_tone()))
    with pytest.raises(InputError, match=r"slow\.wav: a sample rate of 1 Hz"):
        load_audio(tmp_path / "slow.wav")


def test_an_hour_is_allowed():
    assert len(read_audio((np.zeros(3600 * 4000, dtype=np.float32), 4000))[0]) == 3600 * 4000


def test_bad_files_are_named_with_the_cause(tmp_path):
    soundfile.write(tmp_path / "nan.wav", [0.1, np.nan], 16000, "FLOAT")
    (tmp_path / "text.wav").write_text("not sound")
    (tmp_path / "bare.raw").write_bytes(bytes(100))
    causes = {"nan.wav": "NaN", "gone.wav": "No such file", "text.wav": "", "bare.raw": "header"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            load_audio(tmp_path / name)


def test_a_missing_decoder_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    (tmp_path / "memo.m4a").write_bytes(b"\0\0\0\x18ftypM4A " + bytes(100))
    with pytest.raises(InputError, match=r"memo\.m4a: .*'video' extra"):
        load_audio(tmp_path / "memo.m4a")


@pytest.mark.parametrize(
    "cell",
    [
        np.zeros((4, 4, 4)),
        {"a": 1},
        3.0,
        make_tone() * 1j,
        (make_tone(), 0),
        (make_tone(), None),
        [np.inf, 0.0],
        [[0.1, 0.2], [0.1]],
        [[[0.1, 0.2], [0.1]], 16000],
    ],
)
def test_what_is_not_audio_is_refused(cell):
    with pytest.raises(InputError):
        load_audio(cell)


NOISE = np.random.default_rng(0).normal(0, 0.1, 64000).astype(np.float32)


def encode_audio(samples=NOISE, container="WAV"):
    soundfile.write(file := BytesIO(), samples, 16000, format=container)
    return file.getvalue()


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.7), (0.7, -1), (1, -1, 1, -1), (0, 1, -1)])
def test_an_inverted_channel_does_not_cancel_the_sound(gains):
    channels = np.outer(NOISE, gains) + 0.01
    for cell in (channels, encode_audio(channels)):
        samples = load_audio(cell)
        assert samples.std() == pytest.approx(np.abs(gains).mean() * NOISE.std(), rel=0.01)


def test_an_inverted_channel_in_a_video_container():
    av = pytest.importorskip("av")
    with av.open(file := BytesIO(), "w", format="matroska") as output:
        stream = output.add_stream("flac", rate=16000)
        sound = av.AudioFrame.from_ndarray(np.stack([NOISE, -NOISE]), "fltp", "stereo")
        sound.rate, sound.pts = 16000, 0
        output.mux(stream.encode(sound) + stream.encode(None))
    np.testing.assert_allclose(load_audio(file), NOISE, atol=1e-4)


@pytest.mark.parametrize("sizes", [(0, 0), (36, 0), (128036, 0), (0, 128000), (128080, 128044)])
def test_a_complete_wav_with_wrong_sizes_is_read_in_full(sizes):
    pytest.importorskip("av")
    content = bytearray(encode_audio())
    content[4:8], content[40:44] = (struct.pack("<I", size) for size in sizes)
    np.testing.assert_allclose(load_audio(content), NOISE, atol=1e-4)


@pytest.mark.parametrize(
    ("container", "codec", "piped"),
    [
        ("flac", "flac", True),
        ("wav", "pcm_s16le", True),
        ("ogg", "flac", True),
        ("caf", "alac", False),
    ],
)
def test_lossless_files_from_ffmpeg_are_read_in_full(container, codec, piped):
    content = encode_sound(NOISE, container, codec, piped)
    np.testing.assert_allclose(load_audio(content), NOISE, atol=1e-4)


@pytest.mark.parametrize("step", [1, -1], ids=["loud start", "quiet start"])
def test_a_variable_rate_mp3_without_a_xing_header_is_never_shortened(step, tmp_path, monkeypatch):
    samples = np.where(np.arange(len(NOISE)) < 8000, NOISE, 0)[::step]
    path = tmp_path / "a.mp3"
    path.write_bytes(encode_sound(samples, "mp3", "libmp3lame", write_xing="0"))
    assert len(NOISE) <= len(load_audio(path)) < 1.05 * len(NOISE)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"a\.mp3: .*header does not give its length.*'video'"):
        load_audio(path)


def test_ordinary_files_need_no_extra(tmp_path, monkeypatch):
    piped_flac = encode_sound(NOISE, "flac", "flac", piped=True)
    monkeypatch.setitem(sys.modules, "av", None)
    tagged_mp3 = encode_audio(container="MP3") + b"TAG" + bytes(125)
    for content in (encode_audio(), tagged_mp3, piped_flac, encode_audio(container="NIST")):
        (tmp_path / "a.raw").write_bytes(content)
        assert len(load_audio(content)) == len(load_audio(tmp_path / "a.raw")) == len(NOISE)


def test_every_form_in_memory_reads_as_the_file_and_more_than_once(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(content := encode_audio(NOISE[:1000]))
    (written_file := BytesIO()).write(content)
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, content)
    os.close(write_descriptor)
    with open(path, "rb") as file, open(read_descriptor, "rb") as pipe:
        for cell in (
            content,
            memoryview(content),
            written_file,
            file,
            pipe,
            wavfile.read(path),
        ) * 2:
            np.testing.assert_array_equal(load_audio(cell), load_audio(path))
    with open(path) as text:
        for cell in (file, text):
            with pytest.raises(
                InputError, match=r"a\.wav: the file must be open, in the mode 'rb'"
            ):
                load_audio(cell)


def test_a_files_name_is_escaped_in_messages(tmp_path):
    with pytest.raises(InputError, match=r"a\\x1b\[2J\\n\.wav: No such file"):
        load_audio(tmp_path / "a\x1b[2J\n.wav")


def test_a_rate_coprime_with_the_target_costs_what_a_usual_one_does():
    samples = make_tone(3000, 383_999).astype(np.float32)
    load_audio((samples[:100], 48000))  # imports scipy.signal
    tracemalloc.start()
    resampled = load_audio((samples, 383_999))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 3 * samples.nbytes
    np.testing.assert_allclose(resampled[100 : 16000 - 100], make_tone(3000)[100:-100], atol=0.03)


@pytest.mark.parametrize("rate", [4001, 15_999, 16_007, 44_101, 191_999])
def test_any_rate_keeps_the_duration(rate):
    assert len(load_audio((np.zeros(2 * rate), rate))) == pytest.approx(32000, abs=8)


def test_shorten_sphere_is_read_in_full_or_refused(monkeypatch):
    pytest.importorskip("av")
    samples = np.int16(NOISE[:20100] * 2**15)
    content = encode_shorten_sphere(samples)
    np.testing.assert_array_equal(load_audio(content), samples / 2**15)
    with pytest.raises(InputError, match="cut off"):
        load_audio(content[:-1000])
    with pytest.raises(InputError, match="sph2pipe"):
        load_audio(encode_shorten_sphere(samples, coding="ulaw"))
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"uncompressed SPHERE.*'video' extra"):
        load_audio(content)


@pytest.mark.parametrize("buffer_length", [160, 1024, 4000, 24000])
@pytest.mark.parametrize("channel_count", [None, 1, 2])
def test_microphone_buffers_are_concatenated(buffer_length, channel_count):
    samples = np.tile(NOISE[:, None], channel_count) if channel_count else NOISE
    buffers = np.split(samples, range(buffer_length, len(NOISE), buffer_length))
    for cell in (buffers, deque(buffers), (buffers, 16000), [b.tolist() for b in buffers]):
        np.testing.assert_array_equal(load_audio(cell), NOISE)
    np.testing.assert_array_equal(load_audio(samples.tolist()), NOISE)


@pytest.mark.parametrize(
    "cell",
    [np.split(NOISE, 4), NOISE.reshape(-1, 1000), [b.tobytes() for b in np.split(NOISE, 100)]],
    ids=["4 vectors", "stacked", "raw bytes"],
)
def test_an_ambiguous_layout_is_named(cell):
    with pytest.raises(InputError, match="buffers"):
        load_audio(cell)


@pytest.mark.parametrize("container", ["WAV", "AIFF", "AU", "NIST", "FLAC", "MP3", "OGG"])
def test_a_file_in_a_byte_array_is_decoded(container):
    content = encode_audio(container=container)
    np.testing.assert_array_equal(load_audio(np.frombuffer(content, np.uint8)), load_audio(content))
