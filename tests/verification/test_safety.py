"""The false acceptance rate holds for strangers."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from skbiofuse import (
    CohortGMMScorer,
    EmbeddingScorer,
    InputError,
    LogisticFuser,
    RuleFuser,
    WeightedSumFuser,
)
from tests.verification.simulated import Jitter, people, stranger_rate, verifier

WORLDS = range(4)
SCORERS = pytest.mark.parametrize("scorer", [None, CohortGMMScorer()], ids=["t-norm", "cohort"])


def genuine_rate(fitted, world=0):
    X, y = people(fitted.classes_, 5, seed=1, world=world)
    return fitted.verify(X, y).mean()


@pytest.mark.parametrize(
    ("n_people", "scorer"),
    [(3, None), (5, None), (30, None), (5, CohortGMMScorer()), (30, CohortGMMScorer())],
)
def test_with_few_people_as_with_many(n_people, scorer):
    fitted = [verifier(scorer).fit(*people(range(n_people), 4, world=w)) for w in WORLDS]
    assert np.mean(list(map(stranger_rate, fitted, WORLDS, strict=True))) < 0.015
    assert np.mean(list(map(genuine_rate, fitted, WORLDS, strict=True))) > (
        0.7 if n_people == 3 else 0.95
    )


@pytest.mark.parametrize("target", [0.001, 0.05])
def test_the_rate_follows_the_target(target):
    fitted = verifier(target_far=target).fit(*people(range(40), 3))
    assert target / 10 < stranger_rate(fitted) < 1.6 * target


@pytest.mark.parametrize("fusion", [WeightedSumFuser(), ExtraTreesClassifier(30, random_state=0)])
def test_with_any_classifier_even_one_that_learns_by_heart(fusion):
    fitted = [verifier(fusion=fusion).fit(*people(range(20), 4, world=w)) for w in WORLDS]
    assert np.mean(list(map(stranger_rate, fitted, WORLDS, strict=True))) < 0.015
    assert np.mean(list(map(genuine_rate, fitted, WORLDS, strict=True))) > 0.95


def test_a_rate_that_costs_most_genuine_claims_is_kept_and_said():
    with pytest.warns(UserWarning, match="of genuine claims to be rejected"):
        fitted = verifier(target_far=1e-7).fit(*people(range(4), 4))
    assert stranger_rate(fitted) == 0


@pytest.mark.parametrize("fusion", [None, LogisticFuser()])
@pytest.mark.parametrize("column", ["a", "b"])
def test_withholding_a_capture_does_not_help(fusion, column):
    fitted = verifier(fusion=fusion, allow_missing=True).fit(*people(range(30), 3))
    assert stranger_rate(fitted, **{column: None}) < 0.015
    X, y = people(range(30), 2, seed=1)
    assert fitted.verify(X.drop(columns=column), y).mean() > 0.9


@SCORERS
def test_after_enrolling_and_forgetting(scorer):
    late, shrunk = [], []
    for world in WORLDS:
        fitted = verifier(scorer).fit(*people(range(5), 4, world=world))
        fitted.enroll(*people(range(5, 8), 4, world=world))
        late.append(stranger_rate(fitted, world, among=slice(5, None)))
        fitted = verifier(scorer).fit(*people(range(20), 4, world=world))
        for person in range(17):
            fitted.forget(person)
        shrunk.append(stranger_rate(fitted, world))
        assert genuine_rate(fitted, world) > 0.7
    assert np.mean(late) < 0.015
    assert np.mean(shrunk) < 0.015


def test_identify_holds_the_rate_per_stranger():
    fitted = verifier().fit(*people(range(30), 4))
    strangers = fitted.identify(people(range(1000, 1400), 1)[0])
    assert np.mean([name is not None for name in strangers]) < 0.025
    X, y = people(range(30), 1, seed=1)
    assert fitted.identify(X).tolist() == y.tolist()


def test_one_sample_each_needs_degraders():
    X, y = people(range(20), 1)
    with pytest.raises(InputError, match="nobody has a second sample"):
        verifier().fit(X, y)
    fitted = verifier(degraders=[("ja", Jitter(), "a"), ("jb", Jitter(), "b")]).fit(X, y)
    assert stranger_rate(fitted) < 0.015
    assert genuine_rate(fitted) > 0.95


@pytest.mark.parametrize("n_people", [1, 2])
def test_too_few_people_need_background(n_people):
    X, y = people(range(n_people), 6)
    with pytest.raises(InputError, match=r"too few .* background"):
        verifier().fit(X, y)
    fitted = verifier().fit(X, y, background=people(range(100, 120), 6)[0])
    assert fitted.classes_.tolist() == list(range(n_people))
    assert stranger_rate(fitted) < 0.02
    assert genuine_rate(fitted) > 0.8


@SCORERS
@pytest.mark.parametrize(("n_others", "n_each"), [(3, 20), (20, 6), (10, 1)])
def test_unnamed_background_in_any_order(scorer, n_others, n_each):
    rates = []
    for world in WORLDS:
        others = people(range(100, 100 + n_others), n_each, world=world)[0]
        X, y = people(range(2), 6, world=world)
        fitted = verifier(scorer).fit(X, y, background=others.sample(frac=1, random_state=0))
        rates.append(stranger_rate(fitted, world))
    assert np.mean(rates) < 0.02


def test_the_background_must_be_other_people():
    X, y = people(range(5), 3)
    with pytest.raises(InputError, match="0 is both enrolled and in the background"):
        verifier().fit(X, y, background=X.assign(person=y))
    with pytest.raises(InputError, match="the background has no capture in the column 'b'"):
        verifier().fit(X, y, background=people(range(50, 60), 1)[0][["a"]])


@pytest.mark.parametrize("scorer", [EmbeddingScorer(), EmbeddingScorer("plda")], ids=repr)
def test_scores_that_move_with_the_number_of_samples(scorer):
    def shifted(X):
        return X.map(lambda vector: vector + 3)

    rates = []
    for world in WORLDS:
        X, y = people(range(40), 2, world=world)
        fitted = verifier(scorer).fit(shifted(X), y)
        strangers = shifted(people(range(1000, 1200), 1, world=world)[0])
        before = np.mean(fitted.compare(strangers) > fitted.threshold_)
        X, y = people(range(40), 10, seed=3, world=world)
        fitted.enroll(shifted(X), y)
        rates.append([before, np.mean(fitted.compare(strangers) > fitted.threshold_)])
    assert np.mean(rates, axis=0).max() < 0.015


def test_a_fuser_that_ties_lets_nobody_in_by_rounding():
    for world in WORLDS:
        fitted = verifier(fusion=RuleFuser("min"), allow_missing=True)
        assert stranger_rate(fitted.fit(*people(range(12), 4, world=world)), world, a=None) < 0.02


def test_the_last_client_loses_their_cohort_only_by_force():
    X, y = people(range(3), 4)
    fitted = verifier().fit(X, y).forget(0)
    with pytest.raises(InputError, match="no cohort and would reject 2 too"):
        fitted.forget(1)
    assert fitted.verify(X[-1:], [2]).all()
    result = fitted.forget(1, force=True).explain(X[-1:], [2]).iloc[0]
    assert not result["accepted"]
    assert "too few people" in result["reason"]
