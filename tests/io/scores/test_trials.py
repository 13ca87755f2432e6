import llreval.quick_eval
import numpy as np
import pandas as pd
import pytest

from skbiofuse import InputError, metrics
from skbiofuse.io import export_scores, read_scores, read_trials

PAIRS = [["007", "NA"], ["007", "#b/1.wav"]]


def read_trial_text(tmp_path, text, **options):
    (tmp_path / "list").write_text(text)
    return read_trials(tmp_path / "list", **options)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("007 NA\n007 #b/1.wav\n", None),
        ("modelid\tsegmentid\tside\n007\tNA\ta\n007\t#b/1.wav\tb\n", None),
        ("007 NA target\n007 #b/1.wav nontarget\n\n", [1, 0]),
        ("007 ,NA \n007, #b/1.wav\n", None),
        ("enrol,test,label\n007 , NA,1\n007,#b/1.wav ,0\n", [1, 0]),
        ("1 007 NA\r\n0 007 #b/1.wav\r\n", [1, 0]),
        ("007 NA bonafide target\n007 #b/1.wav A01 spoof\n", [1, 0]),
        ("test,enrol,label\nNA,007,genuine\n#b/1.wav,007,impostor\n", [1, 0]),
    ],
)
def test_pairs_with_and_without_labels(tmp_path, text, labels):
    trials = read_trial_text(tmp_path, text)
    assert trials[["enrol", "test"]].to_numpy().tolist() == PAIRS
    assert (trials["label"].tolist() if "label" in trials else None) == labels


def test_lfw_lists(tmp_path):
    fold = "Ann_Lee\t2\t10\nAnn_Lee\t1\tBo\t3\n"
    trials = read_trial_text(tmp_path, "2\t1\n" + 2 * fold)
    assert trials.iloc[0, :2].tolist() == ["Ann_Lee/Ann_Lee_0002.jpg", "Ann_Lee/Ann_Lee_0010.jpg"]
    assert trials.iloc[3].tolist() == ["Ann_Lee/Ann_Lee_0001.jpg", "Bo/Bo_0003.jpg", 0, 1]
    assert read_trial_text(tmp_path, "1\n" + fold)["label"].tolist() == [1, 0]
    assert read_trial_text(tmp_path, "10 300\n10 301\n")["test"].tolist() == ["300", "301"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no trials"),
        ("10 300\nAnn 1 2\n", "announces 6000 pairs but holds 1"),
        ("1\nAnn 1 2\nAnn x Bo 1\n", "line 3 is neither"),
        ("a b\na\na c\n", "line 2: a field is missing"),
        ("1 a 0\n0 b 1\n", "can be read as kaldi-key .* or voxceleb-key"),
        ("a b maybe\na c never\n", "no known format"),
        ("enrol,test\na,b\n,c\n", "trial 2 has no enrol"),
    ],
)
def test_bad_lists_are_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=f"list: .*{message}"):
        read_trial_text(tmp_path, text)


def test_exported_scores_agree_in_every_layout_and_with_llreval(tmp_path):
    labels = np.arange(200) % 2
    trials = pd.DataFrame({"enrol": "ann lee", "test": np.arange(200), "label": labels})
    face, fused = np.random.default_rng(0).normal(labels, size=(2, 200))
    face[0] = -np.inf
    export_scores(tmp_path, trials, {"../face": face, "fused": fused})

    bob = np.loadtxt(tmp_path / "fused.bob")
    peer = llreval.quick_eval.tarnon_2_eer(bob[bob[:, 0] == 1, 1], bob[bob[:, 0] == -1, 1])
    assert peer == pytest.approx(metrics.eer(labels, fused, convex_hull=True), abs=1e-6)
    for table in (
        read_scores(tmp_path / "fused.kaldi", key=tmp_path / "trials.key"),
        read_scores(tmp_path / "fused.eer"),
        read_scores(tmp_path / "scores.csv"),
    ):
        np.testing.assert_allclose(table.scores["fused"], fused)
        np.testing.assert_array_equal(table.genuine, labels)
    assert (tmp_path / "_face.kaldi").read_text().startswith("ann%20lee 0 -inf\n")
    assert (tmp_path / "_face.bob").read_text().startswith("-1 nan\n")


def test_exporting_without_labels_and_with_invalid_input(tmp_path):
    trials = pd.DataFrame({"enrol": ["a"], "test": ["b"]}, index=[7])
    written = export_scores(tmp_path / "new", trials, {"fused": [1.5]})
    assert [path.name for path in written] == ["scores.csv", "fused.kaldi"]
    for scores, cause in (({"a b": [1], "a_b": [1]}, "distinct"), ({"a": [1, 2]}, "1 trials")):
        with pytest.raises(InputError, match=cause):
            export_scores(tmp_path, trials, scores)


@pytest.mark.parametrize(
    "text",
    [
        "name,imagenum1,imagenum2,\nAnn,2,10,\nAnn,1,Bo,3\nAnn,2,10,\n",
        "LFW\nName1;n1;Name2;n2\nAnn;2;10\nAnn;1;Bo;3\nAnn;2;10\n",
    ],
)
def test_lfw_lists_with_a_header(tmp_path, text):
    genuine_pair = ["Ann/Ann_0002.jpg", "Ann/Ann_0010.jpg", 1]
    impostor_pair = ["Ann/Ann_0001.jpg", "Bo/Bo_0003.jpg", 0]
    expected = [[*genuine_pair, 0], [*impostor_pair, 0], [*genuine_pair, 1]]
    assert read_trial_text(tmp_path, text).to_numpy().tolist() == expected


@pytest.mark.parametrize("genuine_label", [1, 7], ids=["cplfw", "calfw"])
def test_two_lines_a_trial(tmp_path, genuine_label):
    text = f"a_1.jpg {genuine_label}\na_2.jpg {genuine_label}\na_1.jpg 0\nb_1.jpg 0\n"
    expected = [["a_1.jpg", "a_2.jpg", 1], ["a_1.jpg", "b_1.jpg", 0]]
    assert read_trial_text(tmp_path, text).to_numpy().tolist() == expected


@pytest.mark.parametrize(
    "text", ["a.jpg 1\nb.jpg 0\n", "a.jpg 1\nb.jpg 1\nc.jpg 1\n", "u1 spoof\nu2 bonafide\n"]
)
def test_label_column_is_never_a_probe_id(tmp_path, text):
    with pytest.raises(InputError, match="columns holds labels"):
        read_trial_text(tmp_path, text)
    assert len(read_trial_text(tmp_path, text, format="pairs")) == text.count("\n")


@pytest.mark.parametrize(
    "line",
    [
        "LA_09 {} alaw ita_tx A07 {} notrim eval",
        "LA_09 {} mp3m4a asvspoof A09 {} notrim eval traditional_vocoder - - - -",
        "PA_10 {} R3 M3 d4 r1 m1 s4 c4 {} notrim eval",
    ],
)
def test_asvspoof_2021_keys(tmp_path, line):
    trials = read_trial_text(
        tmp_path, f"{line}\n{line}\n".format("E_1", "spoof", "E_2", "bonafide")
    )
    assert trials[["test", "label"]].to_numpy().tolist() == [["E_1", 0], ["E_2", 1]]
    (tmp_path / "scores").write_text("E_2 2.5\nE_1 -1.5\n")
    table = read_scores(tmp_path / "scores", key=tmp_path / "list")
    assert (table.genuine.tolist(), table.trials["subset"].tolist()) == ([1, 0], ["eval"] * 2)


@pytest.mark.parametrize(
    ("text", "expected_key"),
    [
        (
            "modelid\tsegmentid\tside\ttargettype\nm\tcall\ta\ttarget\nm\tcall\tb\tnontarget\n",
            "m call_a target\nm call_b nontarget\n",
        ),
        (
            "imageid\tsegmentid\ttargettype\ni1\tclip\ttarget\ni2\tclip\tnontarget\n",
            "i1 clip target\ni2 clip nontarget\n",
        ),
        (
            "modelid\timageid\tsegmentid\ttargettype\nm\ti1\tclip\ttarget\nm\ti2\tclip\tnontarget\n",
            "m_i1 clip target\nm_i2 clip nontarget\n",
        ),
    ],
)
def test_exported_key_distinguishes_nist_trials(tmp_path, text, expected_key):
    export_scores(tmp_path, read_trial_text(tmp_path, text), {"fused": [2.5, -1.5]})
    assert (tmp_path / "trials.key").read_text() == expected_key
    table = read_scores(tmp_path / "scores.csv", key=tmp_path / "list")
    assert table.genuine.tolist() == [True, False]


def test_second_export_deletes_only_the_first_ones_files(tmp_path):
    trials = pd.DataFrame({"enrol": "a", "test": ["b", "c"], "label": [1, 0]})
    export_scores(tmp_path, trials, {"face 1": [1, 0], "fused": [1, 0]})
    unrelated_paths = [tmp_path / name for name in ("plda.kaldi", "notes.txt", "label.bob")]
    for path in unrelated_paths:
        path.write_text("mine")
    paths = export_scores(tmp_path, trials.drop(columns="label"), {"fused": [2, 3]})
    assert set(tmp_path.iterdir()) == {*paths, *unrelated_paths}
