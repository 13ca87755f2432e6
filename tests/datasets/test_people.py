from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from skbiofuse import InputError
from skbiofuse.datasets import load_people, make_people, write_people
from skbiofuse.io import load_audio, load_images
from tests.media import write_video

CLEAN = "person,session,audio,face\n007,2,a/1.wav,a/1.png\nNA,10,b/1.wav,\n"


def create_files(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def list_rows(people, root):
    """Each sample as a list: the person, then its cells, with paths relative to ``root``."""
    return [
        [person, *(Path(c).relative_to(root).as_posix() if str(root) in str(c) else c for c in row)]
        for person, row in zip(people.target, people.data.to_numpy().tolist(), strict=True)
    ]


@pytest.fixture
def manifest(tmp_path):
    return create_files(tmp_path, "a/1.wav a/1.png b/1.wav") / "list.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace(",2,", ",2.0,"),
        CLEAN.replace(",10,", ",1.00E+01,"),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("person,session,audio", '"Person", SESSION,Audio'),
        "Staff, by person\n\n" + CLEAN,
        "Staff;;;\n" + CLEAN.replace(",", ";"),
    ],
    ids=repr,
)
def test_a_manifest_from_a_spreadsheet_reads_as_the_clean_one(text, manifest):
    manifest.write_bytes(text.encode())
    assert list_rows(load_people(manifest), manifest.parent) == [
        ["007", 2, "a/1.wav", "a/1.png"],
        ["NA", 10, "b/1.wav", None],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row"),
        (CLEAN.replace("person", "who").encode(), "no header row with a 'person' column"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"person,audio\n", "lists no samples"),
        (CLEAN.replace("session", "face").encode(), "two columns named 'face'"),
        (CLEAN.replace("face", "Faces").encode(), "'faces'.*'face'"),
        (CLEAN.replace("face", "photo").encode(), "'photo'.*'face'"),
        (CLEAN.replace("audio", "voice").encode(), "'voice'.*'audio'"),
        (CLEAN.replace("NA", "").encode(), "line 3 has no person"),
        (CLEAN.replace("NA", "NA\0").encode(), "line 3: .* has a control character"),
        (CLEAN.replace("10", "").encode(), "line 3 has no session"),
        (CLEAN.replace("10", "#REF!").encode(), "line 3 has no session"),
        (CLEAN.replace("b/1.wav", "").encode(), "line 3 names no file"),
        (CLEAN.replace("b/1", "b/2").encode(), r"line 3: .*2\.wav does not exist"),
        (CLEAN.replace("007", "Bond, J").encode(), "line 2 has more cells"),
    ],
)
def test_a_bad_manifest_names_the_cause(content, cause, manifest):
    manifest.write_bytes(content)
    with pytest.raises(InputError, match=rf"list\.csv: .*{cause}"):
        load_people(manifest)


def test_other_columns_are_kept_and_modalities_selected(manifest):
    manifest.write_text("person,audio,face,group\nann,a/1.wav,a/1.png,=1+1\nbob,b/1.wav,,x\n")
    assert list_rows(load_people(manifest, "face"), manifest.parent) == [["ann", "a/1.png", "=1+1"]]
    with pytest.raises(InputError, match="holds no profile"):
        load_people(manifest, ["face", "profile"])
    with pytest.raises(ValueError, match="'voice'"):
        load_people(manifest, "voice")


def test_unequal_numbers_of_files_are_all_used(tmp_path):
    create_files(
        tmp_path, "ann/a.jpg ann/b.JPG ann/b.WAV ann/c.png ann/memo.mp3 bob/1.wav bob/2.flac"
    )
    create_files(tmp_path, "bob/photos/1.jpg bob/left_profile.jpg")
    create_files(tmp_path, ".DS_Store ann/._b.WAV ann/Thumbs.db __MACOSX/ann/x.jpg")
    assert list_rows(load_people(tmp_path), tmp_path) == [
        ["ann", "ann/b.WAV", "ann/b.JPG", None],
        ["ann", "ann/memo.mp3", "ann/a.jpg", None],
        ["ann", None, "ann/c.png", None],
        ["bob", "bob/1.wav", "bob/photos/1.jpg", None],
        ["bob", "bob/2.flac", None, "bob/left_profile.jpg"],
    ]


def test_subdirectories_are_sessions(tmp_path):
    create_files(tmp_path, "ann/may/audio/1.wav ann/may/1.jpg ann/june/1.wav Zoe\u0308/1.jpg")
    assert list_rows(load_people(tmp_path), tmp_path) == [
        ["Zoë", "", None, "Zoe\u0308/1.jpg"],
        ["ann", "june", "ann/june/1.wav", None],
        ["ann", "may", "ann/may/audio/1.wav", "ann/may/1.jpg"],
    ]


def test_one_persons_directory(tmp_path):
    create_files(tmp_path, "1/a.wav 2/a.jpg")
    expected = [["Ann Lee", 1, "1/a.wav", None], ["Ann Lee", 2, None, "2/a.jpg"]]
    assert list_rows(load_people(tmp_path, person="Ann Lee"), tmp_path) == expected
    with pytest.raises(InputError, match="a name and a directory"):
        load_people(tmp_path / "1/a.wav", person="Ann Lee")


def test_files_without_a_suffix_are_read_and_the_rest_reported(tmp_path):
    create_files(tmp_path, "ann/notes.txt stray.wav")
    (tmp_path / "bob").mkdir()
    Image.new("L", (8, 8)).save(tmp_path / "ann/photo", "PNG")
    soundfile.write(tmp_path / "ann/voice", np.zeros(80), 8000, format="WAV")
    with pytest.warns(UserWarning) as caught:
        assert list_rows(load_people(tmp_path), tmp_path) == [["ann", "ann/voice", "ann/photo"]]
    said = " ".join(str(warning.message) for warning in caught)
    assert all(name in said for name in ("notes.txt", "stray.wav", "bob holds no"))


def test_a_video_supplies_the_tracks_it_has(tmp_path):
    (tmp_path / "ann").mkdir()
    frames, sound = [np.zeros((16, 16), np.uint8)] * 2, np.zeros(3200)
    write_video(tmp_path / "ann/both.mp4", frames, sound)
    write_video(tmp_path / "ann/mute.mov", frames)
    write_video(tmp_path / "ann/voice.webm", audio=sound)
    both = ["ann", "ann/both.mp4", "ann/both.mp4"]
    assert list_rows(load_people(tmp_path), tmp_path) == [
        both,
        ["ann", "ann/voice.webm", "ann/mute.mov"],
    ]
    (tmp_path / "manifest.csv").write_text("person,video\nann,ann/both.mp4\nann,ann/mute.mov")
    assert list_rows(load_people(tmp_path), tmp_path) == [both, ["ann", None, "ann/mute.mov"]]


def test_a_wrong_directory_says_what_was_expected(tmp_path):
    with pytest.raises(InputError, match="expected a directory per person"):
        load_people(create_files(tmp_path, "1.wav 1.jpg"))
    with pytest.raises(InputError, match="typo: no such file"):
        load_people(tmp_path / "typo")


def test_written_people_load_as_they_were(tmp_path):
    made = make_people(2, 3)
    made.data.loc[1, "audio"] = None
    first = load_people(write_people(made, tmp_path / "first"))
    copied = load_people(write_people(first, tmp_path / "second"))
    assert copied.target.tolist() == made.target.tolist()
    pd.testing.assert_frame_equal(copied.data.isna(), made.data.isna())
    np.testing.assert_allclose(load_audio(copied.data.audio[5]), made.data.audio[5], atol=1e-4)
    np.testing.assert_array_equal(load_images(copied.data.face[5]), load_images(made.data.face[5]))
    with pytest.raises(InputError, match="not empty"):
        write_people(made, tmp_path / "first")
    made.target[0] = "../up"
    with pytest.raises(InputError, match="name of a directory"):
        write_people(made, tmp_path / "third")


def test_the_real_directories_and_their_manifest_agree(data_dir, tmp_path):
    for person in ("p01", "p02"):
        (tmp_path / person).symlink_to(data_dir / "people" / person)
    listed = list_rows(load_people(data_dir / "people"), data_dir / "people")[:20]
    assert list_rows(load_people(tmp_path), tmp_path) == [[row[0], *row[2:]] for row in listed]


@pytest.mark.parametrize(
    "directories",
    [
        "session1 session2",
        "Day_1",
        "2026-03-02 2026-04-17",
        "audio photos",
        "march may",
        "home office",
    ],
)
def test_one_persons_sessions_are_not_taken_for_people(directories, tmp_path):
    create_files(tmp_path, " ".join(f"{directory}/a.wav" for directory in directories.split()))
    with pytest.raises(InputError, match=r"looks like a session.*--name"):
        load_people(tmp_path)
    assert set(load_people(tmp_path, person="ann").target) == {"ann"}


@pytest.mark.parametrize(
    "directories", ["April May", "Friday ann", "Day", "s1 s2", "20260302 20269999"]
)
def test_people_may_have_names_like_sessions(directories, tmp_path):
    create_files(tmp_path, " ".join(f"{directory}/a.wav" for directory in directories.split()))
    assert load_people(tmp_path).target.tolist() == directories.split()


def test_a_directory_that_the_manifest_omits_is_named(tmp_path, monkeypatch):
    create_files(tmp_path, "a/1.wav a/1.png b/1.wav notes/readme.txt")
    (tmp_path / "manifest.csv").write_text(CLEAN)
    monkeypatch.chdir(tmp_path / "a")
    assert len(load_people("..").target) == 2
    with pytest.raises(InputError, match="lists nothing from chen"):
        load_people(create_files(tmp_path, "chen/monday/1.wav"))
    assert len(load_people(tmp_path / "manifest.csv").target) == 2


def test_written_text_is_no_formula_and_loads_as_it_was(tmp_path):
    made = make_people(6, 1, modalities="face")
    made.target[:] = made.data["=note"] = ["=1+1", "+x", "-x", "@x", "'=x", "'t Hooft"]
    manifest = write_people(made, tmp_path)
    assert not pd.read_csv(manifest, header=None).stack().str.match("[=+@-]").any()
    loaded = load_people(tmp_path)
    assert loaded.target.tolist() == loaded.data["=note"].tolist() == made.target.tolist()


def test_a_no_break_space_in_a_name_is_a_space(manifest):
    manifest.write_bytes(CLEAN.replace("007", "Ann\xa0Lee").encode())
    assert load_people(manifest).target[0] == "Ann Lee"


def test_failed_write_leaves_no_partial_data_set(tmp_path):
    people = make_people(2, 1, modalities="face")
    people.data.loc[1, "face"] = "absent.png"
    with pytest.raises(FileNotFoundError):
        write_people(people, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["ANN", "ann.", "\uff41nn"])
def test_near_duplicate_names_draw_a_warning(tmp_path, name):
    (tmp_path / "a.wav").touch()
    (tmp_path / "list.csv").write_text(f"person,audio\nann,a.wav\n{name},a.wav", encoding="utf-8")
    with pytest.warns(UserWarning, match="so are two people"):
        assert load_people(tmp_path / "list.csv").target.tolist() == ["ann", name]
