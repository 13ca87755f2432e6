import gzip

import numpy as np
import pandas as pd
import pytest

from skbiofuse import InputError
from skbiofuse.io import ScoreTable, read_scores, write_scores

GENUINE, SCORES = [True, False, False], [2.5, -1.0, np.nan]
FILES = {
    "bob": "probe_template_id,probe_subject_id,bio_ref_template_id,bio_ref_subject_id,score\n"
    "t1,007,m1,007,2.5\nt1,007,m2,7,-1.0\nt2,NA,m1,007,nan\n",
    "bob4": "007 007 t1 2.5\n7 007 t1 -1.0\n007 NA t2 nan\n",
    "bob5": "007 m1 007 t1 2.5\n7 m2 007 t1 -1.0\n007 m1 NA t2 nan\n",
    "two-column": "1 2.5\n-1 -1.0\n-1 nan\n",
    "kaldi": "m1 t1 2.5\nm2 t1 -1.0\nm1 t2 nan\n",
    "voxceleb": "2.5 m1 t1\n-1.0 m2 t1\nnan m1 t2\n",
    "table": "trial,Key,face\n1,target,2.5\n2,nontarget,-1.0\n3,nontarget,nan\n",
}
KEYS = {
    "kaldi-key": "m1 t1 target\nm2 t1 nontarget\nm1 t2 nontarget\n",
    "voxceleb-key": "1 m1 t1\n0 m2 t1\n0 m1 t2\n",
}


@pytest.fixture
def write_text(tmp_path):
    def write_text(text, name="scores.txt"):
        path, data = tmp_path / name, text.encode()
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write_text


def assert_is_the_sample(table):
    assert table.genuine.tolist() == GENUINE
    np.testing.assert_array_equal(table.scores, np.transpose([SCORES]))


@pytest.mark.parametrize("suffix", [".txt", ".txt.gz"])
@pytest.mark.parametrize("format", FILES)
def test_each_format_is_recognised_and_written_back(write_text, tmp_path, format, suffix):
    key = write_text(KEYS["kaldi-key"], f"key{suffix}") if format in ("kaldi", "voxceleb") else None
    table = read_scores(write_text(FILES[format], f"face{suffix}"), key=key)
    assert (table.format, list(table.scores)) == (format, ["face"])
    assert_is_the_sample(table)
    (written,) = write_scores(tmp_path / f"out{suffix}", table)
    data = written.read_bytes()
    assert (gzip.decompress(data) if suffix.endswith("gz") else data).decode() == FILES[format]


@pytest.mark.parametrize("format", KEYS)
def test_keys_in_any_row_order(write_text, tmp_path, format):
    key = write_text("".join(reversed(KEYS[format].splitlines(keepends=True))), "key")
    table = read_scores(write_text(FILES["kaldi"]), key=key)
    assert_is_the_sample(table)
    assert write_scores(tmp_path / "out", table, format)[0].read_text() == KEYS[format]
    assert [side.tolist() for side in table.people()] == [["m1", "m2", "m1"], ["m1", "m1", "t2"]]


def test_pyeer_pairs(write_text, tmp_path):
    table = read_scores(
        write_text("2.5\n", "genuine"), impostors=write_text("-1.0\n\nnan\n", "impostor")
    )
    assert_is_the_sample(table)
    written = write_scores(tmp_path / "out.txt", table)
    assert [path.read_text() for path in written] == ["2.5\n", "-1.0\nnan\n"]


@pytest.mark.parametrize("format", ["table", "bob", "bob4", "bob5", "two-column"])
def test_converting_between_formats(write_text, tmp_path, format):
    write_scores(tmp_path / "out", read_scores(write_text(FILES["bob5"])), format)
    assert_is_the_sample(read_scores(tmp_path / "out"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffLabel,Face\r\n1,2.5\r\n0,-1\r\n0,\r\n",
        "1,2.5,\n\u22121,\u22121,\n\u20131,nan,\n",
        "label;face\n1;2,5\n0;-1,0\n0;NA\n",
        "label\tface\ngenuine\t2.5\nimpostor\t-1\nimpostor\tNone\n",
        "label  face\n 1  2.5\n0  -1\n0 nan\n",
        "Door trials,\n,\nlabel , face\n1, 2.5\n\n,\n0, -1\n0,\n,\n",
        '"label","face"\n"TRUE","2.5"\n"FALSE","-1"\n"FALSE",""\n',
        ",label,face\n0,1,2.5\n1,0,-1\n2,0,\n",
        "label,face,\n1,2.5,\n0,-1,\n0,,\n",
        "label,note,face\n1,ok,2.5\n0,,-1\n0,dark,\n",
        "claimed,actual,face\nann ,ann,2.5\nann,bo,-1\nbo,ann,\n",
        "claimed,actual,face\nZo\xeb A,Zoe\u0308\xa0A,2.5\nann,bo,-1\nbo,ann,\n",
        "probe_id,label,face_id\n1,1,2.5\n2,0,-1\n3,0,\n",
        "# comment\na\ta  t1 2.5 \n\nb a t1 -1\na b t2 NaN",
    ],
)
def test_formatting_variants_read_as_the_clean_one(write_text, text):
    assert_is_the_sample(read_scores(write_text(text)))


def test_white_space_that_changes_far_down(write_text):
    table = read_scores(write_text("1 2.5\n" * 300 + "-1\t0.5 \n"))
    assert (table.genuine.sum(), table.scores.iloc[-1, 0]) == (300, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no trials"),
        ("label,face\n", "no trials"),
        ("label,face\n1,2\n\n0,1\n0,o.5\n", "line 5: face is 'o.5', not a number"),
        ("label,face\n1,2\n0,1,3\n", "line 3"),
        ("label,face\n1,2\n,1\n", "trial 2 has no label"),
        ("label,face,face\n1,2,3\n", "names a column twice"),
        ("label,key,face\n1,1,3\n", "label and key could each be the label"),
        ("label,face\n1,2\n2,1\n", "cannot tell"),
        ("label,name\n1,ann\n", "none of its columns holds scores"),
        ("1,2.5,1,2,3,4\n0,1.5,1,2,3,4\n", "no header"),
        ("a a t1 2.5\na b 1\n", "line 2: a field is missing"),
        ("a a t1 2.5\na b c t2 1\n", "line 2"),
    ],
)
def test_bad_files_are_refused_by_name(write_text, text, message):
    with pytest.raises(InputError, match=f"scores.txt: .*{message}"):
        read_scores(write_text(text))


def test_unreadable_files_are_refused_by_name(write_text, tmp_path):
    whole = write_text("1 2.5\n" * 1000, "cut.gz").read_bytes()
    (tmp_path / "cut.gz").write_bytes(whole[:-20])
    (tmp_path / "wide.csv").write_text("label,face\n1,2\n", encoding="utf-16")
    for name, cause in (("cut.gz", "ended before"), ("wide.csv", "UTF-8"), ("absent", "No such")):
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_scores(tmp_path / name)


def test_naming_a_tables_columns(write_text):
    path = write_text("who,by,truth,face,age\n1,1,y,2.5,30\n1,2,n,-1,40\n2,1,n,,30\n")
    assert_is_the_sample(read_scores(path, label="Truth", genuine="y", systems=["face"]))
    assert_is_the_sample(read_scores(path, people=("who", "by"), systems=["face"]))
    with pytest.raises(InputError, match="no column 'voice', only who"):
        read_scores(path, systems=["voice"])


def test_joining_keeps_and_reports_gaps(write_text):
    face = write_text("a m1 a t1 1\na m2 a t1 2\nb m3 a t1 nan\n", "face/dev")
    voice = write_text("b m3 b t2 40\nb m3 a t1 30\na m2 a t1 20\n", "voice/dev")
    table = read_scores([face, voice])
    np.testing.assert_array_equal(table.scores, [[1, np.nan], [2, 20], [np.nan, 30], [np.nan, 40]])
    assert table.genuine.tolist() == [True, True, False, True]
    assert table.trials["test"].tolist() == ["t1", "t1", "t1", "t2"]
    assert table.missing().T.to_dict("list") == {"face": [1, 1], "voice": [1, 0]}


def test_a_key_decides_which_trials_count(write_text):
    with pytest.warns(UserWarning, match="1 scored trials are not in it"):
        table = read_scores(
            write_text("m t1 1\nm t2 2\n"), key=write_text("1 m t2\n0 m t3\n", "key")
        )
    np.testing.assert_array_equal(table.scores, [[2], [np.nan]])
    assert table.gaps == {"scores": 1}


def test_files_that_name_no_trials_join_by_row(write_text):
    table = read_scores([write_text("1 1\n-1 2\n", "a"), write_text("1 3\n-1 4\n", "b")])
    assert table.scores.to_dict("list") == {"a": [1, 2], "b": [3, 4]}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("1 1\n-1 2\n", "-1 2\n1 1\n", "b: trial 1 has the opposite label"),
        ("1 1\n-1 2\n", "1 3\n", "cannot join"),
        ("m t1 1\nm t2 2\n", "m t2 1\nm t2 2\n", r"b: trial 2 \(m t2\) is listed twice"),
        ("m t1 1\n", "t1 m 1\n", "b: it shares no trial"),
    ],
)
def test_joins_that_would_misalign_are_refused(write_text, first, second, message):
    with pytest.raises(InputError, match=message):
        read_scores([write_text(first, "a"), write_text(second, "b")])


def test_formulas_stay_text_and_come_back(tmp_path):
    names = ["=1+1", "@a", "-2+3", "-1", "<b>"]
    trials = pd.DataFrame({"claimed": names, "actual": "=1+1"})
    write_scores(tmp_path / "out.csv", ScoreTable(pd.DataFrame({"+x": [-1.0] * 5}), None, trials))
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[:2] == ["claimed,actual,'+x", "'=1+1,'=1+1,-1.0"]
    assert [line.split(",")[0] for line in lines[2:]] == ["'@a", "'-2+3", "-1", "<b>"]
    table = read_scores(tmp_path / "out.csv")
    assert (table.trials["claimed"].tolist(), list(table.scores)) == (names, ["+x"])


def test_a_format_that_cannot_hold_the_table_is_refused(write_text, tmp_path):
    table = read_scores(write_text("claimed,actual,a,b\nann lee,bo,1,2\n"))
    with pytest.raises(InputError, match="cannot hold the name 'ann lee'"):
        write_scores(tmp_path / "out", table, "bob4")
    with pytest.raises(InputError, match="exactly one system"):
        write_scores(tmp_path / "out", table, "two-column")


def test_recoding_failures_and_distances(write_text):
    table = read_scores(write_text("label,a,b\n1,-1,-1\n0,2,2\n"))
    recoded = table.recode({"a": -1}, ["b"])
    np.testing.assert_array_equal(recoded.scores, [[np.nan, 1], [2, -2]])
    assert table.scores.iloc[0].tolist() == [-1, -1]
    with pytest.raises(ValueError, match="got 'c'"):
        table.recode(distances=["c"])


def test_the_real_score_sets(data_dir):
    nist = read_scores(data_dir / "scores" / "nist-bssr1.csv.gz").recode({"face_c": -1})
    assert list(nist.scores) == ["face_c", "face_g", "finger_left", "finger_right"]
    assert nist.missing()["failed"].tolist() == [517, 0, 0, 0]
    assert (nist.genuine.sum(), nist.people()[0].nunique()) == (517, 517)
    sasv = read_scores(data_dir / "scores" / "sasv-dev.csv")
    assert (list(sasv.scores), sasv.genuine.sum()) == (["asv_score", "cm_score"], 1484)


@pytest.mark.parametrize("line", ["{c} {a} {s} {label}", "{c} {a} {word} {s}"])
def test_labelled_lines_are_not_taken_for_bobs_four_columns(write_text, line):
    lines = [
        line.format(c=c, a=a, s=c / 7 - a, label=int(c == a + 1), word=["imp", "tgt"][c == a + 1])
        for c, a in np.ndindex(5, 5)
    ]
    path = write_text("\n".join(lines))
    assert read_scores(path).genuine.sum() == 4
    if "word" in line:
        assert read_scores(path, format="bob4").genuine.sum() == 5


def test_people_and_takes_numbered_from_zero_are_not_taken_for_labels(tmp_path):
    path = tmp_path / "scores.txt"
    for n_people in (2, 120):
        trials = np.ndindex(n_people, n_people, 2)
        path.write_text("".join(f"{c} {a} {take} {c / 7 - a}\n" for c, a, take in trials))
        assert read_scores(path).genuine.sum() == 2 * n_people


@pytest.mark.parametrize("gap", ["\t", " "])
@pytest.mark.parametrize("order", [["genuine", "face", "voice"], ["face", "voice", "genuine"]])
def test_a_header_that_spells_a_label_is_not_a_key(write_text, gap, order):
    table = pd.DataFrame({"genuine": [1, 0], "face": [2.5, -1], "voice": [3, 1]})
    read = read_scores(write_text(table[order].to_csv(sep=gap, index=False)))
    assert read.genuine.tolist() == [True, False]
    assert read.scores.to_dict("list") == {"face": [2.5, -1], "voice": [3, 1]}


def test_the_header_of_a_key_is_not_a_trial(write_text):
    key = write_text("enrol test target\n" + KEYS["kaldi-key"], "key.txt")
    assert_is_the_sample(read_scores(write_text(FILES["kaldi"]), key=key))


@pytest.mark.parametrize(
    "cells",
    [
        ["-12 345,5", "987,25", "1 000 000"],
        ["\u221212\xa0345,5", "987,25", "1\u202f000\u202f000"],
        ["-12,345.5", "987.25", "1,000,000"],
        ["-12.345,5", "987,25", "1.000.000"],
        ["-12'345.5", "987.25", "1\u2019000\u2019000"],
    ],
)
def test_thousands_separators_are_read(write_text, cells):
    expected = [-12345.5, 987.25, 1e6]
    for row in ("0;{}\n", "0\t{}\n", '0,"{}"\n'):
        table = read_scores(write_text(f"label{row[1]}voice\n" + "".join(map(row.format, cells))))
        assert table.scores["voice"].tolist() == expected
    table = read_scores(
        write_text("\n".join(cells), "genuine"), impostors=write_text("0.5", "impostor")
    )
    assert table.scores["genuine"].tolist()[:3] == expected


def test_ambiguous_or_decorated_numbers_are_reported(write_text):
    with pytest.raises(InputError, match="'1,234' may be a decimal mark or a thousands separator"):
        read_scores(write_text("label;voice\n1;1,234\n0;987\n"))
    with pytest.raises(InputError, match=r"line 3: voice is '0\.5'"):
        read_scores(write_text("label;voice\n1;1,25\n0;0.5\n"))
    with pytest.warns(UserWarning, match="taken for metadata: voice"):
        read_scores(write_text("label,face,voice\n1,2.5,93%\n0,1.5,12%\n"))


def test_systems_may_be_called_by_numbers(write_text):
    for text in ("claimed actual 1 2\na a 7 9\na b 3 4\n", "genuine;1;2\n1;7;9\n0;3;4\n"):
        assert read_scores(write_text(text)).scores.to_dict("list") == {"1": [7, 3], "2": [9, 4]}
