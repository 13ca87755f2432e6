"""The score files of the field, and files that can be mistaken for them. All are synthetic."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skbiofuse import InputError
from skbiofuse.io import read_scores, write_scores

pytestmark = pytest.mark.filterwarnings("error")

KINDS = ["target"] * 3 + ["nontarget"] * 3 + ["spoof"] * 2
TRIALS = [
    {
        "e": f"m{n % 3}",
        "t": f"u{n}",
        "who": f"m{n % 3}" if kind != "nontarget" else "other",
        "kind": kind,
        "word": "target" if kind == "target" else "nontarget",
        "cm": "bonafide" if kind == "target" else "spoof",
        "y": int(kind == "target"),
        "attack": "A07" if kind == "spoof" else "bonafide",
        "pai": "print" if kind == "spoof" else "",
        "s": 2.25 - n,
    }
    for n, kind in enumerate(KINDS)
]
BOB = "probe_template_id,probe_subject_id,bio_ref_template_id,bio_ref_subject_id"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_text(text, name="scores"):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return name


def format_lines(template, trials=TRIALS):
    """Fill the last line of a template for each trial; any lines above it are the header."""
    *header, line = template.split("\n")
    return "".join(f"{row}\n" for row in [*header, *map(line.format_map, trials)])


def assert_holds_the_trials(table, has_spoofs=False):
    np.testing.assert_array_equal(table.scores, [[trial["s"]] for trial in TRIALS])
    assert table.genuine.tolist() == [kind == "target" for kind in KINDS]
    if has_spoofs:
        assert table.spoof.tolist() == [kind == "spoof" for kind in KINDS]


@pytest.mark.parametrize("ending", ["", "\n", " \n\t\n"])
@pytest.mark.parametrize(
    ("template", "format"),
    [
        ("{s} {word}", "kaldi-eer"),
        ("{s}\t{y}", "kaldi-eer"),
        ("{y},{s}", "two-column"),
        ("{e} {t} {y} {s}", "speechbrain"),
        ("#{e} {t} {word} {s}", "speechbrain"),
        ("# made by hand\n#{e};{t};{y};{s}", "speechbrain"),
        ("{e} x\t{t}\t{y}\t{s}", "speechbrain"),
        ("{e} {t} {s} {word}", "kaldi-labelled"),
        ("{e} {t} {s} {y}", "kaldi-labelled"),
        ("{e} {t} {attack} {kind} {s}", "sasv"),
        ("{attack} {kind} {s}", "asvspoof-asv"),
        (BOB + ",probe_attack_type,score\n{t},{who},{e},{e},{pai},{s}", "bob"),
        (BOB + ",probe_label,probe_age,x,score\n{t},{word},{e},target,0,3,1.5,{s}", "bob"),
        ("#,label,face\n#{t},{y},{s}", "table"),
        ("# take label face\n1 {y} {s}", "table"),
        ("label,face,age,duration,n_frames,note\n{y},{s},31,2.5,80,", "table"),
    ],
)
def test_labelled_layouts_are_read_and_written_back(template, format, ending):
    table = read_scores(write_text(format_lines(template) + ending))
    has_spoofs = "{kind}" in template or "{pai}" in template
    assert table.format == format
    assert_holds_the_trials(table, has_spoofs)
    if " x" not in template:
        assert_holds_the_trials(read_scores(write_scores("again", table)), has_spoofs)


@pytest.mark.parametrize("ending", ["", "\n", " \n\t\n"])
@pytest.mark.parametrize(
    ("scores", "key"),
    [
        ("{e} {t} {s}", "{e} {t} {attack} {kind}"),
        ("#{e} {t} {s}", "#{e} {t} {kind}"),
        ("{s} {y}0 1{s:.0f}{y}", "{y} {y}0 1{s:.0f}{y}"),
        ("{t} {s}", "{e} {t} - {attack} {cm}"),
        ("{t} - {cm} {s}", "{e} {t} - {attack} {cm}"),
        ("{t} {s}", "filename\tcm-label\n{t}\t{cm}"),
        ("{e} {t} {s}", "modelid segmentid truth\n{e} {t} {word}"),
        (
            "modelid\tsegmentid\tside\tLLR\nm\t{e}\t{kind}\t{s}",
            "modelid\tsegmentid\tside\ttargettype\tnum_enroll_segs\tgender\nm\t{e}\t{kind}\t{word}\t1\tf",
        ),
        (
            "spk\tfilename\tcm-score\tasv-score\tsasv-score\n{e}\t{t}\t-\t-\t{s}",
            "spk\tfilename\tcm-label\tasv-label\n{e}\t{t}\tbonafide\t{kind}",
        ),
        ("enrol,test,image,score\nm,t,{t},{s}", "enrol,test,image,label\nm,t,{t},{y}"),
    ],
)
def test_scores_join_their_key_in_any_order(scores, key, ending):
    key_file = write_text(format_lines(key, TRIALS[::-1]) + ending, "key")
    table = read_scores(write_text(format_lines(scores) + ending), key=key_file)
    assert_holds_the_trials(table, has_spoofs=key.endswith("{kind}"))


def test_the_label_option_reaches_the_key():
    scores = write_text(format_lines("spk filename score\n{e} {t} {s}"))
    key = write_text(format_lines("spk filename a b\n{e} {t} 1 {y}"), "key")
    assert_holds_the_trials(read_scores(scores, key=key, label="b"))
    with pytest.raises(InputError, match="key: it has no column 'c'"):
        read_scores(scores, key=key, label="c")


def test_all_pairs_with_labels_are_not_bobs_columns():
    clips = list(np.ndindex(30, 2))
    pairs = sorted((int(p == q), f"{p}-{m} {q}-{n}") for p, m in clips for q, n in clips)
    text = "".join(f"{ids} {y} 0.5\n" for y, ids in pairs)
    table = read_scores(write_text(text))
    assert (table.format, table.genuine.sum()) == ("speechbrain", 120)
    with pytest.raises(InputError, match=r"bob4 \(.*\) or speechbrain \(.*--format"):
        read_scores(write_text(text + "0-0 0-1 0 0.5\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 57\n3 4 12\n", r"kaldi \(enrol test score\) or voxceleb"),
        ("1 a b 0.5\n0 a c 0.1\n", "no header"),
        ("a a 0.512 0.7\na b 0.137 0.2\n", "no header"),
        ("claimed,actual,face\n1,1.0,2\n1,2.0,1\n", "'1' and '1.0' differ only in spelling"),
        ("claimed,actual,face\nann,Ann,2\nann,bo,1\n", "differ only in spelling"),
        ("claimed,actual,face\nann.,ann,2\nann,bo,1\n", "differ only in spelling"),
        ("0.5 a b\n0.3 a\n0.1 a c\n", "line 2: a field is missing"),
    ],
)
def test_files_without_one_reading_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_scores(write_text(text))


@pytest.mark.parametrize(("score_id", "key_id"), [("ann", "ANN"), ("1", "1.0"), ("007", "7")])
@pytest.mark.parametrize("other", ["", "m u {}\n"])
def test_ids_that_are_spelt_differently_are_named(score_id, key_id, other):
    scores = write_text(f"{score_id} t 0.5\n" + other.format(0.1))
    key = write_text(other.format("nontarget") + f"{key_id} t target\n", "key")
    with pytest.raises(InputError, match=f"'{score_id} t' where key has '{key_id} t'"):
        read_scores(scores, key=key)


def test_columns_that_start_empty_are_judged_by_the_whole_file():
    table = read_scores(
        write_text("label,face,note,voice\n" + "1,2.5,,\n" * 300 + "0,1.5,dark,7\n")
    )
    assert list(table.scores) == ["face", "voice"]


def test_numbers_beside_a_score_column_are_metadata_until_asked_for():
    with pytest.warns(UserWarning, match="taken for metadata: snr"):
        table = read_scores(write_text("label,score,snr\n1,2.5,12.5\n0,1.5,\n"))
    np.testing.assert_array_equal(table.with_quality(["snr"]).scores, [[2.5, 12.5], [1.5, np.nan]])


def test_pyeer_takes_the_last_column_and_any_lengths():
    genuine = [write_text("a b 0.9\nann lee c 0.8\n", "g1"), write_text("7.5\n", "g2")]
    table = read_scores(
        genuine, impostors=[write_text("a d 0.1\n", "i1"), write_text("1\n2\nnan\n", "i2")]
    )
    first, second = map(table.trials_of, table.scores)
    assert (first.scores["g1"].tolist(), first.genuine.tolist()) == ([0.9, 0.8, 0.1], [1, 1, 0])
    assert second.genuine.tolist() == [1, 0, 0, 0]
    assert table.missing().to_numpy().tolist() == [[0, 0], [0, 1]]


def test_pyeer_histograms():
    genuine, counts = write_text("2\n3\n", "g"), write_text("20\n0\n1\n", "i")
    table = read_scores(genuine, impostors=counts, histogram=True)
    assert table.scores["g"].tolist() == [2, 3, *[0] * 20, 2]
    assert len(read_scores(genuine, impostors=counts, histogram=False)) == 5
    with pytest.raises(InputError, match="i: it can be read as 3 scores, or as a histogram of 21"):
        read_scores(genuine, impostors=counts)
    with pytest.warns(UserWarning, match="histogram of 4"):
        read_scores(genuine, impostors=write_text("3\n1\n", "i"))
    for text, cause in (("0.5\n", "whole number"), ("1e12\n", "more than")):
        with pytest.raises(InputError, match=cause):
            read_scores(genuine, impostors=write_text(text, "i"), histogram=True)


IDS = st.sampled_from(
    [*"ab01#-", "#a", "#1", "NA", "nan", "1.0", "007", '"a', 'b"', "'a", "é", "test", "person_1"]
)
SCORES = st.sampled_from(["2.5", "-0.125", "57", "0", "1", "1e-3", "nan", "inf", "NA"])
LABELS = [("1", "0"), ("1", "-1"), ("target", "nontarget"), ("genuine", "impostor")]
COLUMNS = [
    *("label score", "score label", "test score", "enrol test score", "score enrol test"),
    *("claimed actual test score", "claimed enrol actual test score", "enrol test label score"),
    *("enrol test score label", "enrol test attack label score", "test label face voice"),
    *("face", "face voice"),
]


@st.composite
def score_files(draw):
    """Return a file's text and how many trials it holds."""
    columns = draw(st.sampled_from(COLUMNS)).split()
    cells = dict.fromkeys(["score", "face", "voice"], SCORES)
    cells["label"] = st.sampled_from(draw(st.sampled_from(LABELS)))
    trial = st.tuples(*(cells.get(name, IDS) for name in columns))
    trials = draw(st.lists(trial, min_size=1, max_size=6))
    separator = draw(st.sampled_from([" ", "  ", "\t", ",", ";"]))
    rows = list(map(separator.join, [columns] * draw(st.booleans()) + trials))
    for filler in draw(st.lists(st.sampled_from(["", " ", "\t"]), max_size=2)):
        rows.insert(draw(st.integers(0, len(rows))), filler)
    rows = ["# a comment"] * draw(st.booleans()) + rows
    return draw(st.sampled_from(["\n", "\r\n"])).join(rows), len(trials)


@settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(score_files())
def test_no_trial_is_dropped_silently(file):
    text, n_trials = file
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        try:
            table = read_scores(write_text(text))
        except InputError:
            return
    assert len(table) >= n_trials or any(
        "trial" in str(warning.message) for warning in caught_warnings
    )
