import numpy as np
import pandas as pd
import pytest
import soundfile

from skbiofuse import Verifier, evaluation, io, metrics, recipes
from skbiofuse.datasets import load_people, make_people, write_people
from tests.cli.running import run
from tests.media import write_vidtimit

PAPER = "--recipe", "sanderson2003", "--fusion", "fixed", "--jobs", 1


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    people = make_people(8, 4, modalities=["audio", "face", "profile"])
    return write_people(people, tmp_path_factory.mktemp("people"))


def test_the_demo_shows_fusion_beating_each_expert():
    # One run has only 48 genuine claims, and one rejection moves its mean by half a point.
    results = [run("demo", "--jobs", 1, "--seed", seed, "--json") for seed in range(5)]
    errors = pd.DataFrame(result["mean_total_error"] for result in results).mean()
    assert errors["default"] < min(errors["face alone"], errors["speech alone"])
    assert "synthetic" in results[0]["cautions"][0]


def test_the_table_is_the_librarys(manifest, tmp_path):
    hum = tmp_path / "hum.wav"
    soundfile.write(hum, 0.5 * np.sin(np.arange(16000) / 9), 16000)
    noises = "--noise", "pink", "--noise", hum, "--snr", -8
    result = run(
        "evaluate",
        manifest,
        *PAPER,
        *noises,
        "--strangers",
        2,
        "--scores",
        tmp_path / "out",
        "--json",
    )

    people = load_people(manifest)
    X, y = people.data, people.target
    split = evaluation.strangers_protocol(X, y, 2)
    verifier = recipes.sanderson2003("fixed").fit(X.iloc[split.enrol], y[split.enrol])
    sweep = evaluation.noise_sweep(
        verifier, X.iloc[split.probe], y[split.probe], ["pink", hum], [-8]
    )
    table = pd.DataFrame(result["results"])
    pd.testing.assert_frame_equal(table.loc[:, "far":], sweep.loc[:, "far":])
    assert table["noise"].tolist() == ["clean", "pink", "hum"]
    assert (result["settings"]["threshold_from"], result["cautions"]) == ("enrolment", [])

    written = io.read_scores(tmp_path / "out" / "scores.csv")
    opinions, labels = verifier.trials(X.iloc[split.probe], y[split.probe])
    np.testing.assert_array_equal(written.genuine, labels)
    experts = ["face", "speech"]
    np.testing.assert_allclose(written.scores[experts], opinions[experts], rtol=1e-5)
    noisy = io.read_scores(tmp_path / "out/fused_hum_-8dB.kaldi", key=tmp_path / "out/trials.key")
    assert metrics.far(noisy.genuine, noisy.scores, verifier.threshold_) == sweep["far"].iloc[2]


def test_outputs_do_not_replace_the_data(manifest, tmp_path):
    (tmp_path / "page.html").symlink_to(manifest)
    for data in (manifest, manifest.parent):
        for output in (["--report", tmp_path / "page.html"], ["--scores", manifest.parent]):
            assert "is an input" in run("evaluate", data, *output, code=2)


def test_tuning_on_probes_is_labelled_everywhere(manifest, tmp_path):
    page = tmp_path / "out.html"
    arguments = (
        "--recipe",
        "sanderson1999",
        "--tune-on-probes",
        "--alone",
        "--snr",
        5,
        "--report",
        page,
    )
    for text in (run("evaluate", manifest, *arguments), page.read_text()):
        assert "tuned on the clean probes" in text
        assert "profile alone" in text and "speech alone" in text


def test_vidtimit_gets_the_papers_protocol(tmp_path):
    root, page = write_vidtimit(tmp_path / "corpus", n_people=5), tmp_path / "out.html"
    result = run("evaluate", root, *PAPER, "--noise", "none", "--report", page, "--json")
    assert result["settings"]["n_enrolment_samples"] == 4 * 6
    (clean,) = result["results"]
    assert (clean["n_genuine"], clean["n_impostor"]) == (4 * 4, 1 * 4 * 4)
    assert "16 genuine and 16 impostor" in page.read_text()


def test_vidtimit_is_tuned_on_the_papers_claims(tmp_path, monkeypatch):
    root, calls, tune = write_vidtimit(tmp_path, n_people=5), [], Verifier.tune

    def record_tune(self, X, y, **options):
        calls.append((len(y), options))
        return tune(self, X, y, **options)

    monkeypatch.setattr(Verifier, "tune", record_tune)
    run("evaluate", root, *PAPER, "--noise", "none", "--tune-on-probes")
    assert calls == [(5 * 4, {"strangers_only": True})]


def test_faces_without_sessions(manifest, tmp_path):
    for person in manifest.parent.glob("p0*"):
        (tmp_path / person.name).symlink_to(person)
    output = run("evaluate", tmp_path, "--modality", "face", "--jobs", 1)
    assert "People with one session" in output and "white" not in output


def test_probes_that_lack_a_capture_are_counted_and_pointed_out(manifest):
    table = pd.read_csv(manifest)
    table.loc[3, "face"] = None
    table.to_csv(manifest.with_name("gap.csv"), index=False)
    result = run("evaluate", manifest.with_name("gap.csv"), *PAPER, "--noise", "none", "--json")
    assert result["results"][0]["failure_to_acquire"] == 1 / 16
    assert result["cautions"][0].startswith("1 probe(s) lack a capture")


def test_a_dask_cluster_gives_the_local_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    manifest = write_people(make_people(10, 4), tmp_path)  # more probes than make one job
    arguments = "evaluate", manifest, *PAPER[:-2], "--snr", 4, "--json"
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        remote = run(*arguments, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert remote["results"] == run(*arguments)["results"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--noise", "whit"], "neither a file nor white"),
        (["--noise", __file__], "test_evaluate.py"),
        (["--modality", "face", "--snr", 4], "noise needs audio"),
        (["--report", "manifest.csv"], "not an .html file"),
        (["--strangers", 8], "leave none"),
        (["--jobs", 0], "--jobs"),
    ],
)
def test_invalid_options_are_named(arguments, cause, manifest):
    assert cause in run("evaluate", manifest, *arguments, code=2)
