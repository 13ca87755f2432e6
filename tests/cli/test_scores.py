import html
import json
import re
import shlex
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from skbiofuse import Verifier, io, metrics, save
from skbiofuse.cli import main
from skbiofuse.cli._scores_fusers import FUSERS, MAPPERS
from skbiofuse.cli._scores_options import FORMATS


def run(line, exit_code=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == exit_code, result.output
    assert "Traceback" not in result.output
    return result


def run_for_systems(line):
    return pd.DataFrame(json.loads(run(f"{line} --json").stdout)["systems"]).set_index("system")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Write dev.csv and eval.csv, and each system's Kaldi scores in an order of its own."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    claimed, actual, take = np.indices((12, 12, 8)).reshape(3, -1)
    for part in ("dev", "eval"):
        genuine = claimed == actual
        table = pd.DataFrame(
            {
                "enrol": [f"p{person}" for person in claimed],
                "test": [f"p{person}-{n}" for person, n in zip(actual, take, strict=True)],
                "room": np.where(take % 2, "hall", "office"),
                "label": np.where(genuine, "target", "nontarget"),
                "face": rng.normal(2.5 * genuine),
                "voice": 50 + 10 * rng.normal(2.5 * genuine),
                "q": rng.uniform(0.8, 1, len(take)),
            }
        )
        table.to_csv(f"{part}.csv", index=False)
        for column in ("label", "face", "voice"):
            rows = table.sample(frac=1, random_state=rng)[["enrol", "test", column]]
            rows.to_csv(f"{column}-{part}.txt", sep=" ", header=False, index=False)


def test_metrics_applies_the_development_threshold():
    dev, evaluation = io.read_scores("dev.csv"), io.read_scores("eval.csv")
    threshold = metrics.far_threshold(dev.genuine, dev.scores["face"], 0.05)
    expected = metrics.summary(evaluation.genuine, evaluation.scores["face"], threshold, far=0.05)
    result = run_for_systems("metrics dev.csv --eval eval.csv --system face --far 0.05")
    assert result.loc["face"].to_dict() == pytest.approx(expected)


def test_metrics_as_text_with_groups_and_intervals():
    text = run("metrics dev.csv --system face --threshold 1 --by room --intervals").stdout
    assert text.startswith("face, accepting scores above 1: ")
    assert "resampling people" in text
    assert re.search(r"\noffice .* 48 +528 ", text)


def test_failure_marks_and_distances_reach_both_sets():
    Path("d.txt").write_text("1 0.1\n1 0.2\n1 -1\n-1 0.9\n-1 0.8\n-1 0.7\n")
    Path("e.txt").write_text("1 0.1\n1 -1\n-1 -1\n-1 0.9\n")
    assert "d is mostly lower for genuine" in run("metrics d.txt").stderr
    result = run_for_systems("metrics d.txt --eval e.txt --failed -1 --distance d").loc["d"]
    assert result[["far", "frr", "failure_to_acquire"]].tolist() == [0, 0.5, 0.5]


def test_every_fuser_is_compared():
    result = run_for_systems("fuse dev.csv --eval eval.csv --fuser all --quality q --noisy voice")
    assert set(result.index) == {*FUSERS, "face", "voice"}
    assert result.loc[list(FUSERS), "eer"].max() < result.loc[["face", "voice"], "eer"].min()


@pytest.mark.parametrize("mapper", MAPPERS)
def test_every_mapper_takes_missing_and_infinite_scores(mapper):
    table = pd.read_csv("dev.csv")
    table.loc[20:22, "face"] = [np.nan, -np.inf, np.inf]
    table.to_csv("dev.csv", index=False)
    line = f"fuse dev.csv --eval eval.csv --fuser weighted-sum --mapper {mapper} --quality q"
    assert run_for_systems(line).at["weighted-sum", "eer"] < 0.08


def test_fused_scores_come_back_in_the_inputs_format_with_or_without_labels():
    line = (
        "fuse face-dev.txt voice-dev.txt --key label-dev.txt "
        "--eval face-eval.txt --eval voice-eval.txt --fuser logistic"
    )
    result = run_for_systems(f"{line} --eval-key label-eval.txt -o fused.txt").loc["logistic"]
    fused = io.read_scores("fused.txt", key="label-eval.txt")
    assert fused.format == "kaldi"
    assert metrics.hter(fused.genuine, fused.scores, result["threshold"]) == result["hter"] < 0.07
    assert "Cross-validated" in run(f"{line} -o blind.txt").stdout
    assert Path("blind.txt").read_text() == Path("fused.txt").read_text()


def test_one_system_is_calibrated():
    result = run_for_systems("fuse dev.csv --system voice --fuser all")
    assert result["cllr"].drop("voice").max() < 0.5 < result.at["voice", "cllr"]


def test_the_report_gives_a_command_that_repeats_the_run():
    first = run("fuse dev.csv --fuser sum --fuser min --quality q --far .05 --report 'a b.html'")
    command = html.unescape(re.search("<dd>skbiofuse (.*?)</dd>", Path("a b.html").read_text())[1])
    assert run(command).stdout == first.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("metrics face-dev.txt", "--key"),
        ("metrics label-dev.txt", "label-dev.txt: it is a key"),
        ("metrics dev.csv --by shoe", "got 'shoe'"),
        ("metrics dev.csv --failed x", "not a number"),
        ("metrics dev.csv --eval face-eval.txt", "--eval has face-eval"),
        ("metrics dev.csv --eval-key label-eval.txt", "go with --eval"),
        ("metrics dev.csv dev.csv", "given twice"),
        ("metrics dev.csv --report absent/a.html", "no directory"),
        ("fuse dev.csv -o dev.csv", "is an input"),
        ("fuse dev.csv --fuser adaptive", "needs --quality"),
        ("fuse dev.csv --noisy ear", "got 'ear'"),
        ("fuse dev.csv --quality snr", "got 'snr'"),
    ],
)
def test_invalid_input_gets_a_message(line, message):
    assert message in run(line, exit_code=2).stderr


def test_the_commands_offer_every_score_format():
    assert set(FORMATS) == {name for name in io.SCORE_FORMATS if not name.endswith("-key")}


def test_the_real_score_sets(data_dir):
    directory = data_dir / "scores"
    sasv = run_for_systems(f"fuse '{directory}/sasv-dev.csv' --fuser logistic")
    assert sasv.at["logistic", "eer"] == pytest.approx(0.0162, abs=0.001)
    assert sasv.at["logistic", "min_a_dcf"] < sasv.loc[["asv_score", "cm_score"], "min_a_dcf"].min()
    nist = run_for_systems(f"metrics '{directory}/nist-bssr1.csv.gz' --failed face_c=-1")
    assert nist.at["face_c", "failure_to_acquire"] == pytest.approx(1 / 517)


def test_a_rate_may_be_a_percentage_and_outputs_may_not_collide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.txt").write_text("".join(f"{1 if n > 99 else -1} {n}\n" for n in range(110)))
    for option in ("--far 0.05", "--far 5%", "--target-far 5%"):
        result = json.loads(run(f"metrics s.txt {option} --json").stdout)
        assert result["systems"][0]["n_false_accepts"] == 5
    assert "not a fraction" in run("metrics s.txt --far 5", 2).output
    assert "two outputs" in run("fuse s.txt -o x.html --report x.html", 2).output


def test_the_costs_reach_the_detection_cost():
    dev = io.read_scores("dev.csv")
    result = run_for_systems(
        "metrics dev.csv --system face --prior 0.05 --cost-miss 10 --cost-fa 2"
    )
    expected = metrics.min_dcf(dev.genuine, dev.scores["face"], 0.05, 10, 2)
    assert result.at["face", "min_dcf"] == pytest.approx(expected)


def test_a_distance_is_recommended_as_one():
    Path("d.csv").write_text("label,poor,good\n1,1,1\n1,2,2\n1,4.5,3\n0,3,7\n0,4,8\n0,5,9\n")
    assert run("metrics d.csv").stdout.startswith("Use good, accepting distances below 5: 0.00%")
    assert not run("metrics d.csv --threshold 3.5").stdout.startswith("Use")


def test_spoofs_get_their_own_rates_and_the_a_dcf():
    trials = ["- target 3", "- target 1", "- nontarget 0", "A01 spoof 2", "A02 spoof -1"]
    Path("s.txt").write_text("".join(f"m u{n} {line}\n" for n, line in enumerate(trials)))
    options = "--threshold 0.5 --a-dcf-priors .5 .25 .25 --a-dcf-costs 1 1 2"
    result = run_for_systems(f"metrics s.txt {options}").loc["s", "n_spoof":]
    assert result.tolist() == [2, 0, 0.5, 0.5, 0.5]
    assert re.search("2 presentation attacks.*min a-DCF", run("metrics s.txt").stdout, re.DOTALL)


def test_pyeer_systems_are_measured_on_their_own_trials():
    for name, text in {"a": "5.5\n6\n", "i": "1\n2\n3\n", "b": ".1\n.7\n.9\n", "j": ".2\n"}.items():
        Path(name).write_text(text)
    files = "a b --impostors i --impostors j"
    result = run_for_systems(f"metrics {files} --report page.html")
    assert result[["n_genuine", "n_impostor", "n_false_rejects"]].to_numpy().tolist() == [
        [2, 3, 0],
        [3, 1, 1],
    ]
    assert "same trials" in run(f"fuse {files}", 2).stderr


@pytest.mark.parametrize("fuser", ["likelihood-ratio", "adaptive", "sum"])
def test_a_saved_fuser_gives_the_same_scores_and_decisions(fuser):
    line = f"fuse dev.csv --eval eval.csv --fuser {fuser} --quality q --distance voice --far 2%"
    learnt = run_for_systems(f"{line} --save f.skb -o direct.csv").loc[fuser]
    applied = run_for_systems("fuse eval.csv --apply f.skb -o applied.csv").loc[fuser]
    assert Path("applied.csv").read_text() == Path("direct.csv").read_text()
    pd.testing.assert_series_equal(
        applied[:"min_cllr"].drop(["frr_at_far", "far_threshold"]),
        learnt.drop(["frr_at_far", "far_threshold"]),
    )
    assert ("Learnt weights" in run(f"{line} --save f.skb").stdout) == (fuser != "sum")

    pd.read_csv("eval.csv").drop(columns="label").iloc[:, ::-1].to_csv("new.csv", index=False)
    result = json.loads(run("fuse new.csv --apply f.skb -o blind.csv --json").stdout)
    assert result["n_accepted"] == 96 - learnt["n_false_rejects"] + learnt["n_false_accepts"]
    assert "takes no --far" in run("fuse eval.csv --apply f.skb --far 1%", 2).stderr
    assert "FILES have face, q" in run("fuse eval.csv --system face --apply f.skb", 2).stderr


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("protected_file", ["door.skb", "door.joblib", "label-dev.txt"])
def test_outputs_replace_neither_inputs_nor_verifiers(protected_file, link):
    save(Verifier(), "door.skb")
    joblib.dump(Verifier(), "door.joblib")
    before = Path(protected_file).read_bytes()
    link(Path("out.html"), protected_file)
    files = "face-dev.txt --key label-dev.txt"
    for output in ("out.html", protected_file):
        for option in ("metrics {} --report", "fuse {} --report", "fuse {} -o", "fuse {} --save"):
            assert "write somewhere else" in run(f"{option.format(files)} {output}", 2).stderr
    if protected_file.startswith("door"):
        assert "saved verifier" in run("demo --report out.html", 2).stderr
    assert Path(protected_file).read_bytes() == before
    assert "not a fuser" in run("fuse dev.csv --apply door.skb", 2).stderr


def test_pyeer_outputs_do_not_replace_the_files_they_are_named_like():
    Path("genuine-a.txt").write_text("5.5\n" * 5)
    Path("impostor-a.txt").write_text("1.5\n" * 5)
    line = "fuse genuine-a.txt --impostors impostor-a.txt -o a.txt"
    assert "genuine-a.txt is an input" in run(line, 2).stderr


@pytest.mark.parametrize(
    "option", ["eval.csv --apply f.skb", "dev.csv --quality q --eval eval.csv"]
)
def test_systems_are_never_paired_against_their_names(option):
    run("fuse dev.csv --quality q --save f.skb")
    expected = run_for_systems(f"fuse {option}")
    table = pd.read_csv("eval.csv")[["label", "q", "voice", "face"]]
    table.set_axis(["label", "Q", "Voice", "FACE"], axis=1).to_csv("eval.csv", index=False)
    pd.testing.assert_frame_equal(run_for_systems(f"fuse {option}"), expected)
    table = table[["label", "voice", "face", "q"]]
    table.rename(columns={"voice": "voiceLLR", "face": "new_face"}).to_csv("eval.csv", index=False)
    assert "Name them alike" in run(f"fuse {option}", 2).stderr


@pytest.mark.parametrize("option", ["--key dev.csv", "--label label", "--people enrol test"])
def test_repeated_single_option_is_refused(option):
    assert "only once" in run(f"metrics dev.csv {option} {option}", 2).stderr
