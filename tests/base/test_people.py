import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skbiofuse import EmbeddingScorer, InputError
from skbiofuse.base import (
    check_new_names,
    check_people,
    find_people,
    parse_sessions,
    printable,
    same_person,
)
from skbiofuse.base._people import _fold_name, _search_caseless

NFC, NFD = (unicodedata.normalize(form, "Zoë Nguyễn") for form in ("NFC", "NFD"))
MIXED = NFC[:4] + NFD[5:]


@pytest.mark.parametrize("dtype", [str, object])
@pytest.mark.parametrize("stored", [NFC, NFD])
@pytest.mark.parametrize("entered", [NFC, NFD, MIXED])
def test_every_unicode_form_is_one_person(stored, entered, dtype):
    classes = np.array(sorted(["Ann", "Zoe", "Zof", stored]), dtype=dtype)
    assert classes[find_people(classes, entered)].tolist() == [stored]
    assert classes[same_person([entered], classes)[0]].tolist() == [stored]
    assert check_new_names([entered, "Bo"], classes).tolist() == [stored, "Bo"]
    assert len(set(check_people([entered, stored]))) == 1


def test_predictions_keep_the_unicode_form_of_the_labels():
    scorer = EmbeddingScorer().fit(np.eye(3), [NFD, "Ann", "Bo"])
    assert scorer.score(np.eye(3), [NFD, "Ann", "Bo"]) == 1
    assert len(scorer.enroll(np.eye(3)[:1], [NFC]).classes_) == 3


@pytest.mark.parametrize("name", ["a\x1b[2J", "a\nb", "a\x9bb", "a\u202eb", "a\udc80", " ", ""])
def test_control_characters_and_blanks_are_refused(name):
    with pytest.raises(InputError, match=r"row 1: .*(control character|blank)") as error:
        check_new_names(["Ann", name])
    assert str(error.value).isprintable()
    assert printable(name).isprintable()


def test_names_of_other_scripts_are_accepted():
    names = ["علی\u200cرلي", "李\u3000明", "O'Neil", "=1+1"]
    assert check_new_names(names).tolist() == names


@pytest.mark.parametrize("n_others", [0, 2000])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Ann", "ann"),
        ("Strauß", "STRAUSS"),
        (NFD, NFC.upper()),
        ("Ann", "Ann "),
        (" Ann", "Ann"),
        ("Ann  B", "Ann B"),
    ],
)
def test_names_that_differ_only_in_case_or_spacing_are_refused(old, new, n_others):
    enrolled = sorted([old, *(f"An{n}" for n in range(n_others))])
    for arguments in (([new], enrolled), ([old, new],)):
        with pytest.raises(InputError, match="differs only in case"):
            check_new_names(*arguments)


def test_people_enrolled_before_these_rules_can_gain_samples():
    enrolled = ["Ann", "a\tb", "ann"]
    assert check_new_names(enrolled, enrolled).tolist() == enrolled


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("sSßeéÉ", min_size=1, max_size=3), min_size=1, max_size=30))
def test_the_caseless_search_equals_a_scan(names):
    classes = np.unique(names)
    expected = {name for name in names if _fold_name(name) == _fold_name(names[0])}
    assert set(_search_caseless(classes, names[0].swapcase())) == expected


def test_finding_a_person_reads_few_names():
    class ReadCountingList(list):
        read_count = 0

        def __getitem__(self, index):
            self.read_count += 1
            return super().__getitem__(index)

    classes = ReadCountingList(f"p{n:06}" for n in range(100_000))
    assert find_people(classes, ["p054321"]).tolist() == [54321]
    assert classes.read_count < 25


@pytest.mark.parametrize("classes", [["1", "ann"], [1, 2]])
def test_unknown_people_get_minus_one_or_an_error(classes):
    unknown = ["anne", "an", None, 1.5, np.nan, pd.NA, 1 if "1" in classes else "1"]
    assert (find_people(np.array(classes), unknown, allow_unknown=True) == -1).all()
    with pytest.raises(InputError, match="'anne' is not enrolled"):
        find_people(np.array(classes), unknown)


def test_sessions_are_ranked_in_natural_order():
    assert parse_sessions([10, "2", 2.0, "02", "2.0", "b", "a10", "a9"]).tolist() == [
        *(1, 0, 0, 0, 0),
        *(4, 3, 2),
    ]
    assert parse_sessions(pd.to_datetime(["2026-10-01", "2026-02-03"])).tolist() == [1, 0]
    assert parse_sessions([None, 3], allow_missing=True).tolist() == [-1, 0]
    with pytest.raises(InputError, match="row 1: the session is missing"):
        parse_sessions([1, None])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"])
def test_sessions_that_are_dates_are_in_chronological_order(form):
    dates = pd.to_datetime(["2026-03-02", "2027-01-01", "2026-01-13"]).strftime(form)
    assert parse_sessions(dates).tolist() == [1, 2, 0]


def test_ambiguous_dates_raise_a_warning():
    with pytest.warns(UserWarning, match="day before the month"):
        assert parse_sessions(["01/02/2026", "02/01/2026"]).tolist() == [1, 0]
