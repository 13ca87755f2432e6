import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner
from sklearn.naive_bayes import GaussianNB

from skbiofuse import MFCCTransformer, Verifier, load, save
from skbiofuse.cli import main
from skbiofuse.datasets import load_people, make_people, write_people
from tests.cli.running import run


class MyFuser(GaussianNB):
    pass


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Eight people's directories, the first six of them under staff/, and their verifier."""
    root = tmp_path_factory.mktemp("people")
    write_people(make_people(8, 4, n_sessions=1), root).unlink()
    for number in range(1, 7):
        shutil.move(root / f"p0{number}", root / "staff" / f"p0{number}")
    assert "Enrolled p01, p02" in run("enroll", root / "door", root / "staff", "--jobs", 1)
    return root


@pytest.fixture
def model(root, tmp_path):
    return shutil.copy(root / "door", tmp_path)


def make_attempt_options(directory):
    return "--audio", directory / "01.wav", "--face", directory / "01.png"


def make_pair_options(first, second):
    audio, face = ((first / f"01.{kind}", second / f"02.{kind}") for kind in ("wav", "png"))
    return "--audio", *audio, "--face", *face


def test_life_cycle(root, model):
    newcomer = make_attempt_options(root / "p07")
    assert "'Zoë' is not enrolled" in run("verify", model, "Zoë", *newcomer, code=2)
    assert run("identify", model, *newcomer, "--json", code=1)["person"] is None

    result = run("enroll", model, root / "p07", "--name", "Zoe\u0308", "--json")
    assert (result["added"], result["updated"], result["n_samples"]) == (["Zoë"], [], 4)
    assert run("verify", model, "Zoë", *newcomer).startswith("Accepted as Zoë: the score")
    assert run("verify", model, "p01", *newcomer, code=1).startswith("Rejected as p01: ")
    assert run("identify", model, *newcomer) == "Zoë\n"
    assert "Added samples of p01" in run("enroll", model, root / "staff/p01", "--name", "p01")

    assert "holds 6 people" in run("forget", model, "Zoe\u0308")
    assert run("info", model, "--json")["people"] == [f"p0{number}" for number in range(1, 7)]
    assert "Nobody" in run("identify", model, *newcomer, code=1)


def test_the_command_gives_the_librarys_score(root, model):
    sample = {"audio": root / "staff/p02/01.wav", "face": root / "staff/p02/01.png"}
    result = run("verify", model, "p02", *make_attempt_options(root / "staff/p02"), "--json")
    verifier = load(model)
    assert result["score"] == pytest.approx(verifier.compare([sample])[0, 1], abs=1e-3)
    assert result["threshold"] == verifier.threshold_
    (row,) = verifier.explain([sample], "p02").to_dict("records")
    assert list(result["opinions"]) == ["face", "speech"]
    assert [*result["opinions"], *result["quality"]] == list(verifier.opinions([sample], "p02"))
    assert {"face_llr", "speech_llr", "fused"} <= set(result["steps"])
    groups = [result.pop(key) for key in ("opinions", "quality", "steps")]
    assert result | groups[0] | groups[1] | groups[2] == pytest.approx(row)


def test_a_manifest_of_attempts_passes_only_if_all_do(root, model, tmp_path):
    def write_attempts(*claims):
        rows = [f"{name},{root}/{source}/01.wav,{root}/{source}/01.png" for name, source in claims]
        (tmp_path / "list.csv").write_text("\n".join(["person,audio,face", *rows]))
        return "verify", model, "--attempts", tmp_path / "list.csv"

    owners = ("p02", "staff/p02"), ("p01", "staff/p01")
    assert run(*write_attempts(*owners)).endswith("2 of 2 accepted.\n")
    result = run(*write_attempts(*owners, ("p01", "p07")), "--json", code=1)
    assert [row["accepted"] for row in result["attempts"]] == [True, True, False]
    assert (result["accepted"], result["n_accepted"]) == (False, 2)
    alone = run("verify", model, "p01", *make_attempt_options(root / "p07"), "--json", code=1)
    assert result["attempts"][2]["score"] == pytest.approx(alone["score"], abs=1e-3)
    assert "'ann' is not enrolled" in run(*write_attempts(*owners, ("ann", "p07")), code=2)
    assert "lists no samples" in run(*write_attempts(), code=2)
    # A typed name that is read as this option must not replace the attempt.
    assert "takes the place" in run(
        *write_attempts(*owners), *make_attempt_options(root / "p07"), code=2
    )


def test_identify_agrees_with_the_library_and_reads_a_capture_once(root, model, monkeypatch):
    sample = {"audio": root / "staff/p03/01.wav", "face": root / "staff/p03/01.png"}
    read, transform = [], MFCCTransformer.transform

    def record_transform(self, X):
        read.extend(X)
        return transform(self, X)

    monkeypatch.setattr(MFCCTransformer, "transform", record_transform)
    scores = load(model).compare([sample])
    n_reads = len(read)
    result = run("identify", model, *make_attempt_options(root / "staff/p03"), "--json")
    assert result == {"person": "p03", "score": pytest.approx(scores.max()), "reason": ""}
    assert len(read) == 2 * n_reads


def test_an_empty_gallery_identifies_nobody(root, model):
    verifier = load(model)
    for person in verifier.classes_:
        verifier.forget(person)
    save(verifier, model)
    assert "nobody is enrolled" in run(
        "identify", model, *make_attempt_options(root / "p07"), code=1
    )
    assert run("info", model, "--json")["expected_frr"] is None
    assert "holds 0 people" in run("info", model)


def test_the_rate_that_the_threshold_was_set_for(root, model):
    enroll_arguments = "enroll", model, root / "p07", "--name", "p07", "--target-far"
    before = run("info", model, "--json")
    after = run("set-target-far", model, "0.1%", "--json")
    assert after["threshold"] == load(model).threshold_ > before["threshold"]
    assert (after["target_far"], after["expected_frr"]) == (0.001, load(model).expected_frr_)
    assert "to be rejected" in run(*enroll_arguments, "0.001")
    assert "to be rejected" in run("set-target-far", model, "eer")

    save(load(model).set_params(target_far=0.2), model)  # this alone moves no threshold
    assert "set for equal errors" in run("info", model)
    assert "set-target-far" in run(*enroll_arguments, "0.2", code=2)
    verifier = load(model)
    verifier.threshold_ = 7
    save(verifier, model)
    assert run("info", model, "--json")["target_far"] is None
    assert "7.00, set by hand" in run(*enroll_arguments, "eer", code=2)


def test_match_with_a_saved_verifier(root, model):
    before = (root / "door").read_bytes()
    assert run("match", model, *make_pair_options(root / "p07", root / "p07")).startswith(
        "Match: the score"
    )
    result = run("match", model, *make_pair_options(root / "p07", root / "p08"), "--json", code=1)
    A, B = (
        [{"audio": root / f"{source}.wav", "face": root / f"{source}.png"}]
        for source in ("p07/01", "p08/02")
    )
    assert result == pytest.approx(load(model).match(A, B).iloc[0].to_dict())
    assert "face: missing" in run(
        "match", model, *make_pair_options(root / "p07", root / "p07")[:3], code=1
    )
    arguments = "match", model, *make_pair_options(root / "p07", root / "p08")
    assert "takes no --recipe" in run(*arguments, "--recipe", "default", code=2)
    assert run(*arguments, "--target-far", "0.1%", code=1) != run(*arguments, code=1)
    assert Path(model).read_bytes() == before


def test_another_persons_samples_need_force(root, model):
    arguments = "enroll", model, root / "p07", "--name", "p01"
    assert "--force" in run(*arguments, code=2)
    assert "Added samples of p01" in run(*arguments, "--force")


@pytest.mark.parametrize("recipe", ["default", "pretrained"])
def test_one_real_sample_is_enough_to_match_and_to_enrol(recipe, data_dir, tmp_path, request):
    system = ["--recipe", recipe]
    if recipe == "pretrained":
        system += ["--weights", request.getfixturevalue("weights_dir")]
    people = load_people(data_dir / "people")
    first, again, other = (
        people.data[people.target == name].iloc[row]
        for name, row in (("p01", 0), ("p01", 1), ("p02", 0))
    )

    def make_capture_options(*samples):
        return [word for c in ("audio", "face") for word in (f"--{c}", *(s[c] for s in samples))]

    assert run("match", *make_capture_options(first, again), *system, "--json")["accepted"]
    assert run("match", *make_capture_options(first, other), *system, code=1).startswith("No match")
    run("match", *make_capture_options(first, other)[:3], *system, code=1)
    output = run(
        "enroll", tmp_path / "door", "--name", "ann", *make_capture_options(first), *system
    )
    assert "holds 1 person" in output
    assert "to be rejected" in output
    run("verify", tmp_path / "door", "ann", *make_capture_options(again))
    run("verify", tmp_path / "door", "ann", *make_capture_options(other), code=1)
    assert bool(run("info", tmp_path / "door", "--json")["weights"]) == (recipe == "pretrained")


def test_one_error_lists_every_unusable_capture(root, model, tmp_path):
    directory = shutil.copytree(root / "p07", tmp_path / "quiet")
    for name in ("01.wav", "03.wav", "04.wav"):
        soundfile.write(directory / name, np.zeros(16000), 16000)
    output = run("enroll", model, directory, "--name", "ann", code=2)
    assert re.findall(r"\d+\.wav", output) == ["01.wav", "03.wav", "04.wav"]


def test_a_missing_capture_is_rejected_unless_allowed(root, model):
    face = "--face", root / "staff/p01/01.png"
    assert "audio: missing" in run("verify", model, "p01", *face, code=1)
    assert "audio: missing" in run("identify", model, *face, code=1)
    options = "--replace", "--allow-missing", "--target-far", "5%", "--recipe", "sanderson2003"
    run("enroll", model, root / "staff", *options, "--fusion", "fixed")
    assert run("verify", model, "p01", *face).startswith("Accepted")
    assert "5% of strangers' claims" in run("info", model)


def test_two_people_with_background(root, tmp_path):
    for person in ("p07", "p08"):
        shutil.copytree(root / person, tmp_path / "home" / person)
    arguments = "enroll", tmp_path / "door", tmp_path / "home", "--modality", "face"
    assert run(*arguments, "--background", root / "staff", "--json")["people"] == ["p07", "p08"]
    output = run("verify", tmp_path / "door", "p07", *make_attempt_options(root / "p07"))
    assert "no expert for audio" in output


def test_invalid_input_gets_a_message_and_change_nothing(root, model, tmp_path):
    broken = shutil.copytree(root / "p07", tmp_path / "broken")
    (broken / "04.png").write_text("not an image")
    save(GaussianNB(), tmp_path / "other")
    before = (root / "door").read_bytes()
    untrusted = "--face-embedder", "python:tests.cli.running:run"
    for arguments, cause in [
        (("enroll", model, broken, "--name", "ann"), "04.png"),
        (("enroll", model, root / "p07"), "give their name"),
        (("enroll", model, root / "staff", "--target-far", "0.001"), "set-target-far"),
        (("enroll", model, root / "staff", "--allow-missing"), "--replace"),
        (("enroll", model, root / "staff", "--weights", root), "--recipe pretrained"),
        (("enroll", model, *make_attempt_options(root / "p07")), "--name"),
        (
            ("enroll", model, root / "p07", "--name", "ann", *make_attempt_options(root / "p07")),
            "either DATA",
        ),
        (("set-target-far", model, "0"), "rate of 0"),
        (("verify", model, *make_attempt_options(root / "p07")), "NAME"),
        (("match", model), "at least one of --audio"),
        (("enroll", model, root / "staff", "--target-far", "5"), "not a fraction"),
        (("enroll", model, root / "staff", "--fusion", "fixed"), "sanderson2003"),
        (("enroll", tmp_path / "typo" / "door", root / "staff"), "typo"),
        (("enroll", broken / "01.wav", root / "staff"), "not written by skbiofuse"),
        (("enroll", tmp_path / "new", root / "staff", *untrusted), "--trust tests.cli.running:run"),
        (("forget", model, "ann"), "'ann' is not enrolled"),
        (("verify", model, "p01"), "at least one of --audio"),
        (("verify", model, "p01", "--audio", "absent.wav"), "absent.wav"),
        (("verify", model, "p01", "--face", broken / "04.png"), "04.png"),
        (("info", tmp_path / "other"), "not a fitted Verifier"),
        (("info", model, "--trust", "absent:Name"), "cannot import"),
    ]:
        assert cause in run(*arguments, "--json", code=2)["error"]
    assert (tmp_path / "door").read_bytes() == before


def test_a_scripts_verifier_with_numbers_and_its_own_class(root, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    people = load_people(root / "staff", "face")
    verifier = Verifier(fusion=MyFuser(), n_copies=0).fit(
        people.data, pd.factorize(people.target)[0]
    )
    save(verifier, model, trusted=[MyFuser])
    assert "MyFuser is not known to be safe" in run("info", model, code=2)
    run("forget", model, 3, "--trust", "mine:MyFuser")
    np.testing.assert_array_equal(load(model, [MyFuser]).classes_, [0, 1, 2, 4, 5])
    run("enroll", model, root / "p07", "--name", 10, "--trust", "mine:MyFuser")
    np.testing.assert_array_equal(load(model, [MyFuser]).classes_, [0, 1, 2, 4, 5, 10])
    padded = run("enroll", model, root / "p07", "--name", "004", "--trust", "mine:MyFuser", code=2)
    assert "all names or all numbers" in padded


def test_two_enrolments_at_once_lose_nobody(root, model):
    # Each waits until both are ready, then sleeps between loading and saving.
    script = (
        "import sys, time, skbiofuse.verification as v; from skbiofuse.cli import main\n"
        "save = v.save; v.save = lambda *a: (time.sleep(1), save(*a))\n"
        "print(flush=True); input(); main(sys.argv[1:])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    both = [
        subprocess.Popen(
            [sys.executable, "-c", script, "enroll", model, root / p, "--name", p], **pipes
        )
        for p in ("p07", "p08")
    ]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [b"Enrolled" in process.communicate()[0] for process in both] == [True, True]
    assert load(model).classes_.tolist()[-2:] == ["p07", "p08"]


def test_one_persons_sessions_are_not_enrolled_as_people(root, model, tmp_path):
    for directory in ("new/1", "new/2", "p01/kitchen"):
        shutil.copytree(root / ("p08" if directory == "new/2" else "p07"), tmp_path / directory)
    for data in ("new", "p01"):
        assert "--name" in run("enroll", model, tmp_path / data, code=2)
    assert run("enroll", model, tmp_path / "new", "--people", "--json")["added"] == ["1", "2"]


@pytest.mark.parametrize(("name", "cause"), [("P01", "only in case"), ("a\x1b[2J", "control")])
def test_confusing_names_are_refused(root, model, name, cause):
    output = run("enroll", model, root / "p07", "--name", name, code=2)
    assert cause in output
    assert "\x1b" not in output


def test_repeated_captures_are_all_enrolled_and_refused_in_an_attempt(root, model):
    first, second = make_attempt_options(root / "p07"), ("--audio", root / "p07/02.wav")
    second += "--face", root / "p07/02.png"
    assert run("enroll", model, "--name", "ann", *first, *second, "--json")["n_samples"] == 2
    both = make_pair_options(root / "p07", root / "p07")
    for arguments in (("verify", model, "ann", *first, *second), ("match", *both, *both)):
        assert "--audio can be given only once" in run(*arguments, code=2)


def test_replace_keeps_the_recipe_and_the_settings(root, tmp_path):
    arguments = "enroll", tmp_path / "door", root / "staff", "--json"
    paper = "--recipe", "sanderson2003", "--fusion", "fixed"
    run(*arguments, *paper, "--allow-missing")
    expected = run("set-target-far", tmp_path / "door", "0.5%", "--json")
    assert run(*arguments, "--replace").items() >= expected.items()
    result = run(*arguments, "--replace", "--recipe", "default", "--modality", "face")
    assert (result["target_far"], result["allow_missing"]) == (0.005, True)
    assert result["experts"]["face"] != expected["experts"]["face"]
    result = run(*arguments, "--replace", "--no-allow-missing")
    assert (result["modalities"], result["allow_missing"]) == (["face"], False)

    verifier = load(tmp_path / "door")
    verifier.threshold_ = 7
    save(verifier, tmp_path / "door")
    assert run(*arguments, "--replace")["threshold"] == 7
    assert "give --target-far" in run(*arguments, "--replace", *paper, code=2)["error"]


def test_replace_drops_a_modality_only_on_request(root, model, tmp_path):
    (tmp_path / "faces.csv").write_text(f"person,face\nann,{root}/p07/01.png")
    arguments = "enroll", model, tmp_path / "faces.csv", "--replace"
    assert "--modality" in run(*arguments, code=2)
    assert run(*arguments, "--modality", "face", "--json")["modalities"] == ["face"]


def test_replace_overwrites_only_a_verifier(root, tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    save(GaussianNB(), tmp_path / "other")
    for path in (tmp_path / "notes.txt", tmp_path / "other"):
        expected = path.read_bytes()
        run("enroll", path, root / "staff", "--replace", code=2)
        assert path.read_bytes() == expected


def test_name_that_stdout_cannot_encode_is_escaped(root, model):
    run("enroll", model, root / "p07", "--name", "Łukasz")
    arguments = map(str, ("verify", model, "Łukasz", *make_attempt_options(root / "p07")))
    result = CliRunner(charset="cp1252").invoke(main, list(arguments))
    assert (result.exit_code, result.stdout.split(":")[0]) == (0, r"Accepted as \u0141ukasz")


@pytest.fixture
def mixed_data(root, tmp_path):
    """Return a directory in which ann has two unusable samples of four, and bo no usable one."""
    ann = shutil.copytree(root / "p07", tmp_path / "data" / "ann")
    bo = shutil.copytree(root / "p08", tmp_path / "data" / "bo")
    for path in (ann / "01.wav", *bo.glob("*.wav")):
        soundfile.write(path, np.zeros(16000), 16000)
    (ann / "03.png").write_text("not an image")
    return tmp_path / "data"


def test_check_lists_the_unusable_samples(root, model, mixed_data):
    for system in ((), ("--model", model)):
        result = run("check", mixed_data, *system, "--json", code=1)
        assert [sample["usable"] for sample in result["samples"]] == [0, 1, 0, 1, 0, 0, 0, 0]
    lines = run("check", mixed_data, code=1).splitlines()
    assert lines[0].startswith(f"ann: audio: {mixed_data / 'ann' / '01.wav'}: ")
    assert lines[1].startswith("ann: face: ") and lines[1].count("03.png") == 1
    assert lines[-1] == "2 of 8 samples are usable."
    assert run("check", *make_attempt_options(root / "p07")) == "1 of 1 samples are usable.\n"
    assert "audio: missing" in run("check", "--face", root / "p07/01.png", "--model", model, code=1)


@pytest.mark.parametrize("target", ["existing", "new", "replaced"])
def test_unusable_samples_are_skipped_on_request(model, mixed_data, tmp_path, target):
    path = tmp_path / "new" if target == "new" else model
    arguments = "enroll", path, mixed_data, *["--replace"] * (target == "replaced")
    run(*arguments, code=2)
    result = run(*arguments, "--on-unusable", "skip", "--json")
    assert (result["added"], result["n_samples"], len(result["skipped"])) == (["ann"], 2, 6)
    assert len(result["people"]) == (7 if target == "existing" else 1)
    assert "No usable sample of bo." in run(*arguments, "--on-unusable", "skip")
    run("enroll", path, mixed_data / "bo", "--name", "bo", "--on-unusable", "skip", code=2)


def test_renew_replaces_one_template_and_keeps_the_others(root, model):
    arguments = "enroll", model, root / "p07", "--name", "p01", "--renew"
    assert "give one" in run(*arguments, "--replace", code=2)
    assert "Renewed p01.\n" in run(*arguments, "--force")
    run("verify", model, "p01", *make_attempt_options(root / "p07"))
    run("verify", model, "p01", *make_attempt_options(root / "staff/p01"), code=1)
    run("verify", model, "p02", *make_attempt_options(root / "staff/p02"))


def test_max_expert_far_is_stored_and_kept(root, tmp_path):
    arguments = "enroll", tmp_path / "door", root / "p07", "--name", "ann", "--json"
    assert run(*arguments, "--max-expert-far", "2%")["max_expert_far"] == 0.02
    assert run(*arguments, "--replace", "--recipe", "default")["max_expert_far"] == 0.02
    assert "--replace" in run(*arguments, "--max-expert-far", "none", code=2)["error"]
    assert "--replace" in run(*arguments, "--anti-spoofing", code=2)["error"]
    assert run(*arguments, "--max-expert-far", "none", "--replace")["max_expert_far"] is None


def test_anti_spoofing_rejects_a_printed_face(data_dir, weights_dir, tmp_path):
    photo = data_dir / "attacks" / "image_F1.jpg"
    system = "--recipe", "pretrained", "--weights", weights_dir
    arguments = "enroll", tmp_path / "door", "--name", "ann", "--face", photo, "--json"
    assert run(*arguments, *system, "--anti-spoofing")["countermeasures"] == ["face_pad"]
    for options in ((), system):
        run(*arguments, "--replace", *options)
        assert "face_pad" in run("verify", tmp_path / "door", "ann", "--face", photo, code=1)
    run("match", "--face", photo, photo, *system, "--anti-spoofing", code=1)
    run(*arguments, "--replace", "--no-anti-spoofing")
    run("verify", tmp_path / "door", "ann", "--face", photo)


@pytest.mark.parametrize("stored_file", ["shipped.skbf", "pretrained/face.skbf"])
def test_replace_updates_an_earlier_releases_recipe(
    stored_file, data_dir, tmp_path, request, monkeypatch
):
    system = ["--recipe", "default"]
    if "pretrained" in stored_file:
        monkeypatch.setenv("SKBIOFUSE_WEIGHTS", str(request.getfixturevalue("weights_dir")))
        system = ["--recipe", "pretrained"]
    old = shutil.copy(Path(__file__).parents[1] / "stored/format2" / stored_file, tmp_path / "old")
    sample = "--name", "ann", "--face", data_dir / "wild/wi001/1.jpg"
    run("enroll", old, *sample, "--replace")
    run("enroll", tmp_path / "new", *sample, *system)
    probe = [{"face": data_dir / "wild/wi001/2.jpg"}]
    pd.testing.assert_frame_equal(*(load(p).explain(probe, "ann") for p in (old, tmp_path / "new")))


def test_replace_keeps_a_world_model_from_fit_world(root, tmp_path):
    world, sample = load_people(root / "staff", "face"), [{"face": root / "p07/02.png"}]
    verifier = Verifier(n_copies=0).fit_world(world.data, world.target)
    save(verifier, tmp_path / "door")
    run("enroll", tmp_path / "door", "--name", "ann", "--face", root / "p07/01.png", "--replace")
    expected = verifier.enroll([{"face": root / "p07/01.png"}], "ann").compare(sample)
    np.testing.assert_allclose(load(tmp_path / "door").compare(sample), expected, atol=1e-4)
