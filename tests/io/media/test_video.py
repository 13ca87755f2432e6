import base64
import sys
from fractions import Fraction

import numpy as np
import pytest

from skbiofuse import InputError, UnusableCaptureError
from skbiofuse.io import expand_video, load_audio, load_images
from skbiofuse.io._media import _limits, _video
from skbiofuse.io._media._video import read_video_audio, read_video_frames, video_modalities
from tests.media import write_video

TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(64000) / 16000)
PATTERN = np.random.default_rng(0).integers(0, 80, (32, 48), np.uint8)
FADE = [PATTERN + 4 * index for index in range(40)]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".webm", ".m4a"])
def test_one_file_supplies_voice_and_frames(suffix, tmp_path):
    path = write_video(tmp_path / f"clip{suffix}", FADE if suffix != ".m4a" else (), TONE)
    samples = load_audio(path)
    assert len(samples) == pytest.approx(len(TONE), rel=0.02)
    assert samples.std() == pytest.approx(TONE.std(), rel=0.05)
    assert np.abs(np.fft.rfft(samples, 16000)).argmax() == 440
    if suffix == ".m4a":
        assert video_modalities(path) == ["audio"]
    else:
        assert video_modalities(path) == ["audio", "face"]
        assert [frame.shape for frame in load_images(path)] == [(32, 48)] * 16


@pytest.mark.parametrize("key_frame_interval", [2, 250])
@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_frames_are_evenly_spaced(suffix, key_frame_interval, tmp_path):
    path = write_video(tmp_path / f"clip{suffix}", FADE, key_frame_interval=key_frame_interval)
    frame_means = [frame.mean() for frame in read_video_frames(path, 100)]
    indices = [frame_means.index(frame.mean()) for frame in read_video_frames(path, 4)]
    assert len(frame_means) == 40
    assert indices == pytest.approx([0, 13, 26, 39], abs=1)


@pytest.mark.parametrize("key_frame_interval", [1, 250])
@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_rotated_video_yields_upright_frames(rotation, key_frame_interval, tmp_path):
    upright = np.zeros((48, 32), np.uint8)
    upright[:16, :16] = 200
    path = write_video(tmp_path / "clip.mov", [upright] * 4, None, rotation, key_frame_interval)
    frames = np.array(list(read_video_frames(path, 2)))
    assert frames.shape == (2, 48, 32, 3)
    assert np.abs(frames[..., 0] - upright.astype(int)).mean() < 3


def test_an_absent_track_is_an_unusable_capture(tmp_path):
    with pytest.raises(UnusableCaptureError, match="no sound"):
        load_audio(write_video(tmp_path / "mute.mp4", FADE))
    with pytest.raises(UnusableCaptureError, match="no picture"):
        load_images(write_video(tmp_path / "voice.webm", audio=TONE))


@pytest.mark.parametrize("read", [load_audio, load_images])
@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.webm", {})]
)
def test_a_truncated_file_is_named(read, name, options, tmp_path):
    path = write_video(tmp_path / name, FADE, TONE, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: .*cut off"):
        read(path)


@pytest.mark.parametrize("content", [b"", b"text", b"ffconcat version 1.0\nfile real.mp4\n"])
def test_other_content_is_refused_and_playlists_are_not_followed(content, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "real.mp4", FADE)
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"clip\.mp4: .*not in a known media format"):
        load_images("clip.mp4")


@pytest.mark.parametrize("options", [{}, {"live": "1"}], ids=["header", "no length stated"])
def test_a_video_past_a_limit_is_refused(options, tmp_path, monkeypatch):
    path = write_video(tmp_path / "clip.webm", FADE, TONE, options=options)
    assert len(load_images(path)) == 16
    monkeypatch.setattr(_limits, "MAX_AUDIO_SECONDS", 2)
    with pytest.raises(InputError, match="over the limit of 2 s"):
        read_video_audio(path)
    monkeypatch.setattr(_limits, "MAX_VIDEO_FRAMES", 30)
    with pytest.raises(InputError, match="more than 30 frames"):
        load_images(path)
    monkeypatch.setattr(_limits, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="megapixels"):
        load_images(path)


@pytest.mark.parametrize(("read", "name"), [(load_audio, "memo.m4a"), (load_images, "clip.webm")])
def test_without_pyav_the_file_and_the_remedy_are_named(read, name, tmp_path, monkeypatch):
    path = write_video(tmp_path / name, audio=TONE)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises((InputError, ImportError), match=rf"{name}.*'video' extra"):
        read(path)


def test_a_tag_that_is_not_utf8_is_ignored(tmp_path):
    path = write_video(tmp_path / "a.mov", np.zeros((2, 32, 32), np.uint8), np.zeros(16000))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(
        path.read_bytes().replace(b"Lavf", b"caf\xe9").replace(b"Handler", b"\xe9" * 7)
    )
    assert video_modalities(path) == ["audio", "face"]
    assert len(list(read_video_frames(path))) == 2


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_mirrored_video_is_shown_mirrored(rotation, tmp_path):
    image = np.zeros((48, 32), np.uint8)
    image[:16, :16] = 200
    path = write_video(tmp_path / "a.mp4", [image] * 2, rotation=rotation, mirrored=True)
    assert np.abs(load_images(path)[0] - image[:, ::-1] / 255).mean() < 0.02


@pytest.mark.parametrize(("rotation", "shape"), [(0, (32, 64)), (90, (43, 48))])
def test_pixels_are_made_square(rotation, shape, tmp_path):
    path = write_video(tmp_path / "a.mp4", FADE, rotation=rotation, pixel_aspect=Fraction(4, 3))
    assert load_images(path)[0].shape == shape


def test_an_uploaded_video_supplies_voice_and_frames(tmp_path):
    path = write_video(tmp_path / "a.mp4", FADE, TONE)
    with open(path, "rb") as file:
        np.testing.assert_array_equal(load_images(file), load_images(path))
        np.testing.assert_array_equal(load_audio(file), load_audio(path))


@pytest.mark.parametrize("key_frame_interval", [5, 250])
def test_the_few_lit_frames_of_a_dark_clip_are_found(key_frame_interval, tmp_path):
    scene = np.kron([[40, 200], [200, 40]], np.ones((16, 24))).astype(np.uint8)
    clip = [scene if 21 <= index < 24 else 0 * scene for index in range(100)]
    frames = load_images(
        write_video(tmp_path / "a.mp4", clip, key_frame_interval=key_frame_interval), max_frames=4
    )
    assert len(frames) == 3
    assert np.abs(np.subtract(frames, scene / 255)).mean() < 0.02


def test_a_long_webm_is_refused_before_any_of_it_is_decoded(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.webm", audio=TONE, options={"live": "1"})
    monkeypatch.setattr(_limits, "MAX_AUDIO_SECONDS", 2)
    monkeypatch.setattr(_video, "_decode_audio_blocks", lambda *_: pytest.fail("it was decoded"))
    with pytest.raises(InputError, match="over the limit of 2 s"):
        load_audio(path)


def test_a_video_expands_to_the_modalities_that_are_empty(tmp_path):
    path = write_video(tmp_path / "a.mp4", FADE, TONE)
    assert expand_video({"video": path, "session": 1}) == {
        "audio": path,
        "face": path,
        "session": 1,
    }
    assert expand_video({"video": path, "audio": np.nan, "face": "a.jpg"}) == {
        "audio": path,
        "face": "a.jpg",
    }
    content = path.read_bytes()
    data_url = f"data:video/mp4;codecs=avc1,mp4a;base64,{base64.b64encode(content).decode()}"
    with open(path, "rb") as file:
        for cell in (content, file, data_url, np.frombuffer(content, np.uint8)):
            assert expand_video({"video": cell}) == {"audio": content, "face": content}
    assert list(expand_video({"video": write_video(tmp_path / "mute.mp4", FADE)})) == ["face"]
    with pytest.raises(InputError, match="a video must be a file; got list"):
        expand_video({"video": FADE})
