import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skbiofuse import CohortGMMScorer, MFCCTransformer, Verifier, load, recipes, save
from skbiofuse.datasets import load_people, make_people, write_people
from skbiofuse.evaluation import score_trials
from tests.cli.running import run

PAIRS = [("p09/01", "p09/02"), ("p09/01", "p10/02"), ("p10/01", "p10/02")]
BOB = "path,subject_id,template_id\n"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Ten people's files, and a verifier of voices whose world is the first eight."""
    root = tmp_path_factory.mktemp("corpus")
    people = load_people(write_people(make_people(10, 3), root))
    expert = make_pipeline(MFCCTransformer(), CohortGMMScorer(2))
    verifier = Verifier([("speech", expert, "audio")])
    save(verifier.fit_world(people.data[:24], people.target[:24]), root / "model")
    return root


@pytest.fixture
def run_score(corpus, tmp_path, monkeypatch):
    """Write some files, run the command beside a copy of the corpus, and return its result."""
    monkeypatch.chdir(shutil.copytree(corpus, tmp_path / "here"))

    def write_and_run(files, *arguments, code=0):
        for name, text in files.items():
            (tmp_path / "here" / name).parent.mkdir(exist_ok=True)
            (tmp_path / "here" / name).write_text(text)
        model = () if "--recipe" in arguments else ("--model", "model")
        return run("score", *arguments, *model, "-o", "out", "--jobs", 1, "--json", code=code)

    return write_and_run


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"t": "1 p09/01.wav p09/02.wav\n0 p09/01.wav p10/02.wav\n1 p10/01.wav p10/02.wav"}, ""),
        ({"t": "01 02\n01 ../p10/02\n../p10/01 ../p10/02"}, "--root p09 --extension .wav"),
        (
            {
                "t": "ann c target\nann d nontarget\nbo d target",
                "e/wav.scp": "a p09/01.wav\nb p10/01.wav",
                "e/utt2spk": "a ann\nb bo",
                "p/wav.scp": "d p10/02.wav\nc p09/02.wav",
            },
            "--enrolment e --probes p/wav.scp",
        ),
        (
            {
                "t": "enroll_template_id,probe_template_id\n007,NA\n007,4\n7,4",
                "e": BOB + "p09/01,9,007\np10/01,10,7",
                "p": "Probes\n\nKey;subject_id;template_id\np09/02;9;NA\n;;\np10/02;10;4",
            },
            "--enrolment e --probes p --extension .wav",
        ),
        (
            {
                "t": "p09 p09/02.wav\np09 p10/02.wav\np10 p10/02.wav",
                "e": "person,audio\np09,p09/01.wav\np10,p10/01.wav",
            },
            "--enrolment e --probes manifest.csv",
        ),
        (
            {
                "t": "a-enroll p09/02.wav 1\na-enroll p10/02.wav 0\nb-enroll p10/02.wav 1",
                "enroll.lst": "a-enroll p09/01.wav\nb-enroll p10/01.wav",
            },
            "--enrolment enroll.lst",
        ),
    ],
    ids=["voxceleb", "pairs", "kaldi", "bob", "manifest", "cnceleb"],
)
def test_every_kind_of_list_gives_the_librarys_scores(run_score, files, arguments):
    result = run_score(files, "t", *arguments.split())
    A, B = ([{"audio": f"{name}.wav"} for name in side] for side in zip(*PAIRS, strict=True))
    written = pd.read_csv("out/scores.csv")
    np.testing.assert_allclose(written["fused"], load("model").match(A, B)["score"], atol=1e-3)
    np.testing.assert_allclose(np.loadtxt("out/speech.kaldi", usecols=2), written["speech"], 1e-5)
    assert (result["n_trials"], result["failures"]) == (3, [])
    assert ("eer" in result) == ("--root" not in arguments)


def test_lfw_pairs_with_a_world_list(run_score, corpus):
    for person in ("p09", "p10"):
        for number in (1, 2):
            shutil.copy(f"{person}/0{number}.png", f"{person}/{person}_000{number}.jpg")
    world = "path,subject_id\n" + "".join(
        f"p0{person}/0{number}.png,{person}\n" for person in range(1, 9) for number in (1, 2, 3)
    )
    files = {"pairs.txt": "1\t1\np09\t1\t2\np09\t1\tp10\t2\n", "world.csv": world}
    result = run_score(files, "pairs.txt", "--recipe", "default", "--world", "world.csv")
    assert result["eer"] == {"face": 0, "fused": 0}
    assert pd.read_csv("out/scores.csv")["fold"].tolist() == [0, 0]


def test_a_papers_recipe_needs_a_world_and_tries_every_pair(run_score, corpus):
    header, *rows = (corpus / "manifest.csv").read_text().splitlines(keepends=True)
    parts = {"w": rows[:24], "e": rows[24:26] + rows[27:29], "p": rows[26::3]}
    files = {name: "".join([header, *lines]) for name, lines in parts.items()}
    arguments = (
        "--enrolment",
        "e",
        "--probes",
        "p",
        "--recipe",
        "sanderson2003",
        "--fusion",
        "fixed",
    )
    assert "give --world" in run_score(files, *arguments, code=2)["error"]
    run_score(files, *arguments, "--world", "w")
    world = load_people("w")
    verifier = recipes.sanderson2003("fixed").fit_world(world.data, world.target)
    written, expected = pd.read_csv("out/scores.csv"), score_trials(verifier, "e", "p")
    np.testing.assert_allclose(written["fused"], expected["score"], atol=1e-4)
    assert written["label"].tolist() == [1, 0, 0, 1]


def test_failures_are_counted_and_written(run_score):
    trials = "1 p09/01.wav p09/02.wav\n0 p09/01.wav p10/02.wav\n1 p10/01.wav cut.wav"
    result = run_score({"t": trials, "cut.wav": "RIFF"}, "t")
    assert (result["n_trials"], result["n_failures_to_acquire"]) == (3, 1)
    assert "cut.wav" in result["failures"][0]
    assert np.isnan(np.loadtxt("out/fused.bob")[:, 1]).tolist() == [False, False, True]
    assert "fused" in run("metrics", "out/scores.csv")


@pytest.mark.parametrize(
    ("files", "arguments", "cause"),
    [
        ({}, "", "give TRIALS"),
        ({"t": "p09/01 p09/02"}, "t", "--extension"),
        ({"t": "t t"}, "t", "no trial could be scored"),
        ({"t": "ann p09/02.wav"}, "t --enrolment manifest.csv", "'ann'"),
        ({"t": "a a", "wav.scp": "a sox a.sph -t wav - |"}, "t --enrolment .", "none is run"),
        ({"t": "a a", "wav.scp": "a p09/01.wav\na p09/02.wav"}, "t --enrolment .", "line 2"),
        ({"t": "a a", "wav.scp": "a p09/01.wav", "segments": ""}, "t --enrolment .", "segments"),
        ({"t": "a a", "e": BOB + "p09/01.wav,,a"}, "t --enrolment e", "sample 1 has no subject_id"),
        ({"out/trials.key": "p09/01.wav p09/02.wav"}, "out/trials.key", "is an input"),
        ({"t": "a a"}, "t --world .", "takes no --world"),
    ],
)
def test_invalid_input_is_named(run_score, files, arguments, cause):
    assert cause in run_score(files, *arguments.split(), code=2)["error"]
