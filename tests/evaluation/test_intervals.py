import numpy as np
import pytest

from skbiofuse import InputError, metrics
from skbiofuse.evaluation import compare_systems, confidence_intervals
from skbiofuse.evaluation._intervals import RATES, _resample_rates


def make_claims(n_people=30, n_samples=4, seed=0):
    rng = np.random.default_rng(seed)
    claimed, actual, _ = np.indices((n_people, n_people, n_samples)).reshape(3, -1)
    genuine = claimed == actual
    scores = rng.normal(4 * genuine - 2) + rng.normal(size=n_people)[claimed]
    return genuine, scores, claimed, actual


@pytest.mark.parametrize(("digits", "tolerance"), [(1, 1e-12), (9, 0.01)])
def test_a_resample_equals_repeating_the_drawn_peoples_claims(digits, tolerance):
    genuine, scores, claimed, actual = make_claims()
    scores = scores.round(digits)
    times = np.random.RandomState(0).multinomial(30, np.full(30, 1 / 30), size=10)
    (fast,) = _resample_rates(genuine, [(scores, 0.3)], claimed, actual, 10, 0)
    for drawn, rates in zip(times, fast, strict=True):
        repeats = drawn[claimed] * np.where(genuine, 1, drawn[actual])
        naive = metrics.summary(genuine.repeat(repeats), scores.repeat(repeats), 0.3)
        assert rates[:4] == pytest.approx([naive[rate] for rate in RATES[:4]])
        assert rates[4] == pytest.approx(naive["eer"], abs=tolerance)


def test_people_give_wider_intervals_than_claims_and_repeat_exactly():
    genuine, scores, claimed, actual = make_claims()
    people = confidence_intervals(genuine, scores, claimed.astype(str), actual.astype(str))
    alone = confidence_intervals(genuine, scores)
    assert (people["high"] - people["low"])["far"] > 2 * (alone["high"] - alone["low"])["far"]
    assert people.at["far", "estimate"] == metrics.far(genuine, scores)
    assert people.equals(confidence_intervals(genuine, scores, claimed, actual))


def test_no_errors_do_not_give_an_interval_of_no_width():
    genuine, _, claimed, actual = make_claims()
    table = confidence_intervals(genuine, np.where(genuine, 1, -np.inf), claimed, actual)
    assert (table["estimate"] == 0).all()
    assert (table["high"] > 0).all()
    assert table.at["frr", "high"] == pytest.approx(1 - 0.025 ** (1 / 120))


def test_pairing_finds_a_difference_that_separate_intervals_miss():
    genuine, scores, claimed, actual = make_claims()
    a, b = (confidence_intervals(genuine, scores, claimed, actual, t).loc["far"] for t in (0, -0.1))
    assert a["high"] > b["low"]
    paired = compare_systems(genuine, scores, scores, claimed, actual, (0, -0.1))
    assert paired.at["far", "high"] < 0
    assert paired.at["far", "p_value"] < 0.01 < 0.5 < paired.at["eer", "p_value"]


def test_one_genuine_claim_gives_no_significant_difference():
    genuine, _, claimed, actual = make_claims()
    perfect = np.where(genuine, 1.0, -1.0)
    worse = np.where((np.arange(len(genuine)) % 401 == 0), -perfect, perfect)
    paired = compare_systems(genuine, perfect, worse, claimed, actual)
    assert paired.at["frr", "b"] == 1 / 120
    assert paired.at["hter", "p_value"] > 0.05


@pytest.mark.parametrize(
    ("people", "message"),
    [(["a"], "2 claims, 1 claimed"), (["a", None], "row 1"), (["a", "a"], "two people")],
)
def test_invalid_people_are_refused(people, message):
    with pytest.raises(InputError, match=message):
        confidence_intervals([1, 0], [1, 0], people)
