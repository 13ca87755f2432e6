"""World models that users fit themselves, on simulated people."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skbiofuse import CohortCosineScorer, CohortGMMScorer, InputError, SessionCompensator
from tests.verification.simulated import people, stranger_rate, verifier

WORLD = people(range(100, 160), 4)
PROBES, TRUTH = people(range(6), 6, seed=1)
ADAPTIVE = make_pipeline(SessionCompensator(), CohortCosineScorer())
SCORERS = {"adaptive": ADAPTIVE, "t-norm": None, "cohort": CohortGMMScorer()}


@pytest.fixture(scope="module", params=SCORERS)
def stored(request):
    return pickle.dumps(verifier(SCORERS[request.param]).fit_world(*WORLD))


def test_one_person_needs_no_background(stored):
    fitted = pickle.loads(stored)
    assert fitted.compare(PROBES).shape == (len(PROBES), 0)
    assert fitted.identify(PROBES[:1]).tolist() == [None]
    fitted.enroll(*people([0], 3))
    assert fitted.classes_.tolist() == [0]
    assert stranger_rate(fitted) < 0.01


def test_the_stated_false_rejection_rate_is_about_right(stored):
    X, y = people(range(30), 3)
    fitted = pickle.loads(stored).enroll(X, y)
    rejected = 1 - fitted.verify(*people(range(30), 10, seed=1)).mean()
    assert rejected == pytest.approx(fitted.expected_frr_, abs=0.1)
    assert rejected < 0.3
    assert stranger_rate(fitted) < 0.01


def test_opinions_do_not_depend_on_who_else_is_enrolled(stored):
    X, y = people(range(6), 3)
    alone, together = pickle.loads(stored).enroll(X[:3], y[:3]), pickle.loads(stored).fit(X, y)
    first, second = (
        fitted.experts_["first"].transform(list(PROBES["a"]))[:, -len(fitted.classes_)]
        for fitted in (alone, together)
    )
    np.testing.assert_allclose(first, second, atol=1e-9)


@settings(max_examples=5)
@given(order=st.permutations(range(5)), visitors=st.sets(st.integers(-3, -1)))
def test_scores_depend_only_on_who_is_enrolled_now(stored, order, visitors):
    X, y = people(range(5), 3)
    expected = pickle.loads(stored).enroll(X, y)
    fitted = pickle.loads(stored).enroll(X[y == order[0]], order[0])
    for visitor in visitors:
        fitted.enroll(people([50 - visitor], 2)[0], visitor)
    for person in order[1:]:
        fitted.enroll(X[y == person], person)
    for visitor in visitors:
        fitted.forget(visitor)
    np.testing.assert_allclose(fitted.compare(PROBES), expected.compare(PROBES), atol=1e-6)


def test_match_holds_the_rate_and_ignores_the_gallery(stored):
    fitted = pickle.loads(stored)
    first, again, others = (
        people(range(n, n + 300), 1, seed)[0] for n, seed in [(200, 0), (200, 1), (600, 0)]
    )
    same = fitted.match(first, again)
    assert list(same) == ["score", "accepted", "reason"]
    assert fitted.match(first, others)["accepted"].mean() < 0.01
    assert same["score"].min() > fitted.match(first, others)["score"].median()
    fitted.enroll(first[:5], range(5))
    pd.testing.assert_frame_equal(fitted.match(first, again), same)
    assert fitted.match(first[:1].assign(a=None), again[:1])["reason"][0] == "a: reference: missing"


def test_mistakes_are_named():
    with pytest.raises(InputError, match=r"too few people \(5\) for a world model"):
        verifier().fit_world(*people(range(5), 3))
    with pytest.raises(NotFittedError, match="call fit_world first"):
        verifier().match(PROBES, PROBES)
    fitted = verifier().fit_world(*WORLD)
    with pytest.raises(InputError, match="A has 1 samples but B has 2"):
        fitted.match(PROBES[:1], PROBES[:2])
    with pytest.raises(ValueError, match="changed since fit_world"):
        fitted.set_params(first__method="s").fit(PROBES, TRUTH)
