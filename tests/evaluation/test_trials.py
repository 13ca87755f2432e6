import copy

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skbiofuse import (
    CohortCosineScorer,
    CohortGMMScorer,
    MFCCTransformer,
    SpeechDegrader,
    Verifier,
    recipes,
)
from skbiofuse.base import InputError
from skbiofuse.datasets import load_people, make_people, write_people
from skbiofuse.evaluation import score_trials
from tests.verification import simulated

OUTPUTS = ["first", "second", "score"]
ENROLMENT = simulated.people(range(100, 110), 2)
PROBES = simulated.people(range(100, 114), 2, seed=1)


@pytest.fixture(scope="module", params=["normalised", "adaptive", "degraded"])
def verifier(request):
    scorer = CohortCosineScorer() if request.param == "adaptive" else None
    degraders = [("jitter", simulated.Jitter(), "a")] if request.param == "degraded" else None
    unfitted = simulated.verifier(scorer, degraders=degraders, n_copies=2)
    return unfitted.fit_world(*simulated.people(range(30), 4))


def test_a_trial_scores_as_if_its_model_were_the_only_client(verifier):
    table = score_trials(verifier, ENROLMENT, PROBES)
    assert len(table) == 280
    assert table["label"].tolist() == (PROBES[1][table["test"]] == table["enrol"]).tolist()
    assert len(verifier.classes_) == 0
    for person in (100, 107):
        alone = copy.copy(verifier).enroll(ENROLMENT[0][ENROLMENT[1] == person], person)
        expected = alone.explain(PROBES[0], person)
        actual = table[table["enrol"] == person]
        np.testing.assert_allclose(actual["score"], expected["score"], atol=1e-4)
        assert actual["accepted"].tolist() == expected["accepted"].tolist()


def test_a_score_depends_on_neither_the_other_trials_nor_the_clients(verifier):
    table = score_trials(verifier, ENROLMENT, PROBES)
    with_clients = copy.copy(verifier).enroll(*simulated.people(range(98, 104), 2, seed=2))
    for size in (1, 9, 400):
        subset = table.sample(size, replace=True, random_state=size)
        repeated = score_trials(
            with_clients, ENROLMENT, PROBES, subset[["enrol", "test"]].astype(str)
        )
        assert repeated.index.equals(subset.index)
        np.testing.assert_allclose(repeated[OUTPUTS], subset[OUTPUTS], atol=1e-4)


def test_pairs_of_one_table_score_as_match_does(verifier):
    X = PROBES[0]
    table = score_trials(verifier, X, X, [(0, 1), (1, 0), (0, 5)])
    expected = verifier.match(X.iloc[[0, 1, 0]], X.iloc[[1, 0, 5]])
    np.testing.assert_allclose(table["score"], expected["score"], atol=1e-4)


def test_a_probe_of_several_samples_gets_their_mean_opinion(verifier):
    X, y = PROBES[0].iloc[[0, 2, 1]], PROBES[1][[0, 2, 1]]
    each = score_trials(verifier, ENROLMENT, X, [(100, 0), (100, 1), (101, 2)])["first"]
    trials = [(101, "b"), (100, "a")]
    table = score_trials(verifier, ENROLMENT, (X.assign(id=list("aba")), y), trials)
    np.testing.assert_allclose(table["first"], [each[2], each[:2].mean()], atol=1e-4)


def test_a_missing_capture_fails_only_its_own_trials(verifier):
    X, y = ENROLMENT[0].copy(), ENROLMENT[1]
    X.loc[[0, 1, 2], "b"] = None
    table = score_trials(verifier, (X, y), PROBES, [(100, 0), (101, 2)])
    assert table["failure"].tolist() == ["enrolment b: missing", ""]
    assert np.isneginf(table["score"]).tolist() == [True, False]
    assert score_trials(verifier, (X, y), PROBES, [(100, 0)])["score"][0] == -np.inf


@pytest.mark.parametrize(
    ("probes", "trials", "cause"),
    [
        (PROBES, [(3, 0)], "'3', but the enrolment samples have no such person"),
        (PROBES, [(100, 28), (100, 29)], "'28' and 1 more"),
        (PROBES, [], "one or more pairs"),
        (PROBES, [(100, None)], "lacks a name"),
        (PROBES, pd.DataFrame({"a": [100], "b": [0]}), "columns enrol and test"),
        (PROBES[0].iloc[[0, 0]], None, "called 0"),
        ((PROBES[0].assign(id="x"), PROBES[1]), None, "more than one person"),
        ((PROBES[0], [1]), None, "28 rows but 1 people"),
        (np.zeros((3, 48)), None, "DataFrame"),
    ],
)
def test_invalid_input_raises(probes, trials, cause):
    with pytest.raises(InputError, match=cause):
        score_trials(simulated.verifier(), ENROLMENT, probes, trials)


@pytest.mark.parametrize("recipe", ["default", "pretrained"])
def test_a_shipped_world_needs_no_fitting(recipe, data_dir, request):
    options = {"weights": request.getfixturevalue("weights_dir")} if recipe == "pretrained" else {}
    verifier, people = getattr(recipes, recipe)(**options), load_people(data_dir / "people")
    X = people.data.assign(person=people.target)
    table = score_trials(verifier, X.iloc[[0, 1, 10, 11, 20]], X.iloc[[2, 12]])
    assert table["score"][table["label"] == 1].min() > table["score"][table["label"] == 0].max()
    assert not hasattr(verifier, "classes_")
    verifier.enroll(X[30:32], "p04").enroll(X[40:42], "p05")
    alone = score_trials(verifier, X[:2], X, [("p01", 12)])
    assert alone["score"][0] == pytest.approx(table["score"][3], abs=1e-3)


def test_own_experts_need_a_world():
    with pytest.raises(NotFittedError, match="fit_world"):
        score_trials(simulated.verifier(), ENROLMENT, PROBES)


@pytest.mark.parametrize("n_copies", [0, 1])
def test_files_are_read_once_and_their_failures_reported(n_copies, tmp_path, monkeypatch):
    people = load_people(write_people(make_people(10, 3, modalities="audio"), tmp_path))
    expert = make_pipeline(MFCCTransformer(), CohortGMMScorer(2))
    degraders = [("noise", SpeechDegrader(), "audio")]
    verifier = Verifier([("speech", expert, "audio")], degraders=degraders, n_copies=n_copies)
    X = people.data
    verifier.fit_world(X[:21], people.target[:21])
    trials = [(21, 22), (22, 21), (24, 22), (21, 25), (27, 21), (27, 25)]
    read, transform = [], MFCCTransformer.transform

    def count_and_transform(self, captures):
        read.extend(capture for capture in captures if isinstance(capture, str))
        return transform(self, captures)

    monkeypatch.setattr(MFCCTransformer, "transform", count_and_transform)
    complete = score_trials(verifier, X, X, trials)
    assert sorted(read) == X["audio"][[21, 22, 24, 25, 27]].tolist()
    alone = score_trials(verifier, X, X, trials[2:3])
    assert alone["score"][0] == pytest.approx(complete["score"][2], abs=1e-3)

    soundfile.write(X["audio"][25], np.zeros(16000), 16000)
    (tmp_path / "p10/01.wav").write_bytes(b"RIFF")
    table = score_trials(verifier, X, X, trials)
    np.testing.assert_allclose(table["score"], [*complete["score"][:3], *[-np.inf] * 3], atol=1e-3)
    assert table["failure"].str.count("p09.02.wav").tolist() == [0, 0, 0, 1, 0, 1]
    assert table["failure"].str.count("p10.01.wav").tolist() == [0, 0, 0, 0, 1, 1]
