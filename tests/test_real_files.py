"""The default Verifier on real people's files, as phones and other programs save them."""

import struct

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image
from scipy.signal import butter, resample_poly, sosfilt

from skbiofuse import InputError, load
from skbiofuse.datasets import load_people
from skbiofuse.io import load_audio
from tests.cli.running import run
from tests.media import write_video

N_ENROLLED = 10


@pytest.fixture(scope="module")
def samples(data_dir):
    people = load_people(data_dir / "people")
    return people.data.assign(person=people.target)


@pytest.fixture(scope="module")
def model(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    samples.groupby("person").head(3).head(3 * N_ENROLLED).to_csv(folder / "list.csv", index=False)
    run("enroll", folder / "door", folder / "list.csv", "--jobs", 1)
    return folder / "door"


@pytest.fixture(scope="module")
def verifier(model):
    return load(model)


@pytest.fixture(scope="module")
def probes(samples):
    """A later sample each of four enrolled people and two strangers."""
    last = samples.groupby("person").last()
    return last.loc[["p01", "p02", "p03", "p07", "p39", "p40"], ["audio", "face"]]


@pytest.fixture(scope="module")
def scores(verifier, probes):
    return verifier.compare(probes)


def sound_as(suffix, change=lambda sound: sound, rate=16000, **options):
    def write(source, stem):
        sound = change(resample_poly(load_audio(source), rate, 16000))
        soundfile.write(f"{stem}{suffix}", 0.9 * sound, rate, **options)
        return f"{stem}{suffix}"

    return "audio", write


def image_as(suffix, change=lambda image: image, **options):
    def write(source, stem):
        with Image.open(source) as image:
            change(image).save(f"{stem}{suffix}", **options)
        return f"{stem}{suffix}"

    return "face", write


def turned_by_a_phone():
    exif = Image.Exif()
    exif[0x0112] = 6
    return image_as(
        ".jpg", lambda i: i.rotate(90, expand=True).convert("RGB"), exif=exif, quality=92
    )


ENCODINGS = {
    "48 kHz stereo": sound_as(".WAV", lambda s: np.column_stack([s, s / 2]), 48000),
    "44.1 kHz 24-bit": sound_as(".flac", rate=44100, subtype="PCM_24"),
    "float": sound_as(".wav", subtype="FLOAT"),
    "SPHERE named wav": sound_as(".wav", format="NIST"),
    "MP3": sound_as(".mp3"),
    "Ogg": sound_as(".ogg"),
    "M4A": ("audio", lambda s, stem: write_video(stem.with_suffix(".m4a"), audio=load_audio(s))),
    "20 dB quieter": sound_as(".wav", lambda s: s / 10),
    "padded with zeros": sound_as(".wav", lambda s: np.pad(s, (20011, 48000))),
    "phone JPEG": turned_by_a_phone(),
    "16-bit": image_as(".png", lambda i: Image.fromarray(np.asarray(i, np.uint16) * 257)),
    "float image": image_as(".tif", lambda i: Image.fromarray(np.asarray(i, np.float32) / 255)),
    "palette": image_as(".png", lambda i: i.convert("RGB").quantize()),
    "alpha": image_as(".png", lambda i: i.convert("RGBA")),
    "CMYK": image_as(".jpg", lambda i: i.convert("CMYK"), quality=92),
    "no suffix": image_as("", format="PNG"),
    "five times the size": image_as(".png", lambda i: i.resize((5 * i.width, 5 * i.height))),
}


def reencoded(probes, encoding, folder):
    column, write = encoding
    return probes.assign(**{column: [write(p, folder / str(i)) for i, p in probes[column].items()]})


def test_the_plain_probes_are_decided_rightly(verifier, probes, scores):
    genuine = probes.index.to_numpy()[:, None] == verifier.classes_
    accepted = scores > verifier.threshold_
    assert accepted[genuine].all()
    assert accepted[~genuine].sum() <= 1  # of 56, at a target of 1%


@pytest.mark.parametrize("name", ENCODINGS)
def test_reencoding_keeps_the_decisions(name, verifier, probes, scores, tmp_path):
    again = verifier.compare(reencoded(probes, ENCODINGS[name], tmp_path))
    np.testing.assert_array_equal(again > verifier.threshold_, scores > verifier.threshold_)


@pytest.mark.parametrize(("name", "rotation"), [("a.mp4", 90), ("a.mov", 270), ("a.webm", 0)])
def test_a_video_is_a_whole_attempt(name, rotation, model, probes, tmp_path):
    audio, face = probes.loc["p01"]
    frames = [np.asarray(Image.open(face))] * 3
    video = write_video(tmp_path / name, frames, load_audio(audio), rotation)
    assert run("identify", model, "--video", video) == "p01\n"


def telephone(sound):
    return sosfilt(butter(6, [300, 3400], "bandpass", fs=8000, output="sos"), sound)


def test_telephone_audio_lets_no_more_strangers_in(verifier, samples, tmp_path):
    strangers = samples[~samples["person"].isin(verifier.classes_)].groupby("person").tail(1)
    by_phone = reencoded(strangers, sound_as(".wav", telephone, 8000, subtype="ULAW"), tmp_path)
    wide, narrow = (
        (verifier.compare(X) > verifier.threshold_).mean() for X in (strangers, by_phone)
    )
    assert narrow <= max(wide, 2 * verifier.target_far)  # 300 claims cannot resolve 1%


def test_noise_with_nobody_in_it_is_rejected(verifier):
    rng = np.random.default_rng(0)
    X = [{"audio": rng.normal(0, 0.1, 48000), "face": rng.random((112, 92))} for _ in range(5)]
    assert not (verifier.compare(X) > verifier.threshold_).any()


UNUSABLE = {
    "silence": sound_as(".wav", lambda s: 0 * s),
    "a constant": sound_as(".wav", lambda s: 0 * s + 0.5, 44100),
    "50 ms": sound_as(".wav", lambda s: s[24000:24800]),
    "empty": sound_as(".wav", lambda s: s[:0]),
    "blank": image_as(".png", lambda i: i.point(lambda _: 200)),
    "no face": image_as(".png", lambda _: Image.radial_gradient("L").resize((640, 480))),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_capture_is_rejected_and_cannot_enrol(name, model, verifier, probes, tmp_path):
    bad = reencoded(probes[:1], UNUSABLE[name], tmp_path)
    (path,) = bad[UNUSABLE[name][0]]
    table = verifier.explain(pd.concat([bad, probes[1:2]]), probes.index[:2])
    assert table["accepted"].tolist() == [False, True]
    assert path in table["reason"].iloc[0]
    bad.to_csv(tmp_path / "list.csv")
    assert path in run("enroll", model, tmp_path / "list.csv", code=2)


def wav(rate, n_bytes):
    header = struct.pack(
        "<4sI8sIHHII", b"RIFF", n_bytes + 36, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate
    )
    return header + struct.pack("<HH4sI", 2, 16, b"data", n_bytes) + bytes(32000)


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("--audio", wav(1, 32000), "sample rate of 1 Hz"),
        ("--audio", wav(16000, 10**9), "cut off"),
        ("--audio", b"", "not in a known media format"),
        ("--face", b"P5 100000 100000 255 ", "megapixels"),
        ("--face", b"P5 92 112 255 only the start", "cannot read"),
        ("--video", b"text", "not in a known media format"),
    ],
    ids=range(6),
)
def test_an_unreadable_file_is_an_error_that_names_it(option, content, cause, model, tmp_path):
    (tmp_path / "attempt").write_bytes(content)
    message = run("verify", model, "p01", option, tmp_path / "attempt", "--json", code=2)["error"]
    assert message.startswith(f"{tmp_path / 'attempt'}: ") and cause in message


def test_other_libraries_test_files_are_rejected_or_named(verifier, probes, data_dir):
    files = [path for path in (data_dir / "audio-formats").rglob("*") if path.is_file()]
    decided = 0
    for path in files:
        try:
            assert not verifier.verify([{"audio": path, "face": probes.face["p40"]}], "p01")[0]
            decided += 1
        except InputError as error:
            assert path.name in str(error)
    assert decided > len(files) / 2
