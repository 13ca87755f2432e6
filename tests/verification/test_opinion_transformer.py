import gc
import io
import os
import shutil
import weakref
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbiofuse import (
    CohortGMMScorer,
    EigenfaceTransformer,
    EmbeddingScorer,
    MFCCTransformer,
    NoiseAdaptiveFuser,
    NoiseQualityTransformer,
    OpinionTransformer,
    PiecewiseLinearFuser,
    SigmoidOpinionMapper,
    Verifier,
    WeightedSumFuser,
    evaluation,
    load,
    recipes,
    save,
)
from skbiofuse.base import InputError
from skbiofuse.datasets import load_people, make_people, write_people
from tests.verification import simulated

SPEECH = make_pipeline(MFCCTransformer(), CohortGMMScorer(2))
FACE = make_pipeline(EigenfaceTransformer(), CohortGMMScorer(1))
EXPERTS = [("face", FACE, "face"), ("speech", SPEECH, "audio")]
QUALITY = [("clarity", NoiseQualityTransformer(), "audio")]


def load_claims(data_directory):
    """Return the enrolment, and every claim of the other samples with its label."""
    people = load_people(data_directory)
    X, y = people.data, people.target
    first = np.arange(len(y)) % 6 < 4
    claims = (
        X[~first].assign(actual=y[~first]).merge(pd.Series(np.unique(y), name="claim"), "cross")
    )
    return (X[first], y[first]), claims, (claims["claim"] == claims["actual"]).to_numpy(int)


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return write_people(make_people(6, 6, n_sessions=1), tmp_path_factory.mktemp("people")).parent


@pytest.fixture
def reads(monkeypatch):
    """The recordings that the speech expert has read."""
    read, transform = [], MFCCTransformer.transform

    def count_and_transform(self, X):
        read.extend(X)
        return transform(self, X)

    monkeypatch.setattr(MFCCTransformer, "transform", count_and_transform)
    return read


def make_chain(enrolment, own=None, memory=None):
    transformer = OpinionTransformer(EXPERTS, enrolment=enrolment, memory=own)
    return make_pipeline(transformer, SigmoidOpinionMapper(), WeightedSumFuser(), memory=memory)


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize(
    "fuser",
    [WeightedSumFuser(), NoiseAdaptiveFuser(quality=2, noisy=1), PiecewiseLinearFuser(noisy=1)],
    ids=repr,
)
def test_from_files_to_decisions(data_directory, fuser, output, tmp_path):
    enrolment, claims, genuine = load_claims(data_directory)
    transformer = OpinionTransformer(EXPERTS, QUALITY if fuser.quality else None, enrolment)
    chain = clone(make_pipeline(transformer, SigmoidOpinionMapper(fuser.quality), fuser))
    train = np.arange(len(claims)) // 6 % 2 == 0
    chain.set_output(transform=output).fit(claims[train], genuine[train])
    assert chain.score(claims[~train], genuine[~train]) > 0.9
    if output == "pandas":
        opinions = chain[:-1].transform(claims[~train])
        assert list(opinions)[:2] == ["face", "speech"]
        assert opinions.index.equals(claims.index[~train])

    joblib.dump(chain, tmp_path / "pickle")
    save(chain, tmp_path / "saved")
    scores = chain.decision_function(claims[:6])
    for stored in (joblib.load(tmp_path / "pickle"), load(tmp_path / "saved")):
        np.testing.assert_array_equal(stored.decision_function(claims[:6]), scores)
    nobody = {"audio": np.zeros(16000), "face": None, "claim": "p01"}
    assert chain.predict([nobody]).tolist() == [0]


def test_opinions_are_a_verifiers_and_each_capture_is_read_once(data_directory, reads):
    enrolment, claims, _ = load_claims(data_directory)
    opinions = OpinionTransformer(EXPERTS, QUALITY, enrolment).fit_transform(claims)
    assert sorted(reads) == sorted(map(str, data_directory.rglob("*.wav")))
    verifier = Verifier(EXPERTS, QUALITY, target_far="eer").fit(*enrolment)
    np.testing.assert_allclose(opinions, verifier.opinions(claims, claims["claim"]), 1e-4, 1e-4)


@pytest.mark.parametrize("cached", ["nothing", "own", "memory"])
def test_a_search_runs_the_experts_once_a_setting(data_directory, reads, cached, tmp_path):
    enrolment, claims, genuine = load_claims(data_directory)
    chain = make_chain(enrolment, **({} if cached == "nothing" else {cached: str(tmp_path)}))
    grid = {
        "opiniontransformer__speech__mfcctransformer__n_filters": [17, 24],
        "weightedsumfuser__weights": [(0.1, 0.9), (0.5, 0.5), (0.9, 0.1)],
    }
    search = GridSearchCV(chain, grid, scoring="roc_auc", cv=2, refit=False)
    results = search.fit(claims, genuine).cv_results_
    assert len(reads) == 2 * (24 + 12)  # each capture once for each n_filters
    for index in (2, 3):
        plain = make_chain(enrolment).set_params(**results["params"][index])
        expected = cross_val_score(plain, claims, genuine, scoring="roc_auc", cv=2)
        assert results["mean_test_score"][index] == pytest.approx(expected.mean())
    assert not hasattr(chain[0], "_search_cache")


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_noise_scored_search_embeds_each_noisy_copy_once(data_directory, reads, in_memory):
    enrolment, claims, genuine = load_claims(data_directory)
    if in_memory:
        clips = {path: soundfile.read(path)[0] for path in claims["audio"]}
        claims["audio"] = [clips[path] for path in claims["audio"]]
    chain = make_chain(enrolment).set_params(
        opiniontransformer__quality=QUALITY, sigmoidopinionmapper__quality=2
    )
    grid = {
        "opiniontransformer__speech__cohortgmmscorer__n_components": [1, 2],
        "weightedsumfuser__weights": [(0.1, 0.9), (0.5, 0.5)],
    }
    params = {
        "scoring": evaluation.make_noise_scorer(snrs=[10, -8]),
        "cv": evaluation.ClaimsSplit(3),
    }
    results = GridSearchCV(chain, grid, **params).fit(claims, genuine).cv_results_
    assert len(reads) == 24 + 3 * 12
    expected = cross_val_score(chain.set_params(**results["params"][2]), claims, genuine, **params)
    assert -0.5 <= expected.mean() < 0
    assert results["mean_test_score"][2] == pytest.approx(expected.mean())


def test_best_estimator_keeps_no_other_gallery(data_directory):
    enrolment, claims, genuine = load_claims(data_directory)
    galleries = []

    def record_gallery(estimator, X, y):
        galleries.append(weakref.ref(estimator[0].gallery_))
        return estimator.score(X, y)

    grid = {"opiniontransformer__speech__cohortgmmscorer__n_components": [1, 2]}
    search = GridSearchCV(make_chain(enrolment), grid, scoring=record_gallery, cv=2)
    best = search.fit(claims, genuine).best_estimator_
    gc.collect()
    assert {id(reference()) for reference in galleries} == {id(None), id(best[0].gallery_)}
    best.fit(claims, genuine)
    gc.collect()
    assert not any(reference() for reference in galleries)


def test_world_makes_opinions_independent_of_the_other_clients(data_directory):
    (X, y), claims, _ = load_claims(data_directory)
    claims, world = claims[claims["claim"] == y[0]], make_people(6, 3, random_state=1)
    alone, together = (
        OpinionTransformer(EXPERTS, enrolment=(X[:n], y[:n]), world=world).fit_transform(claims)
        for n in (4, 8)
    )
    np.testing.assert_allclose(alone, together, rtol=1e-4, atol=1e-4)
    assert (alone[:2].min(axis=0) > alone[2:4].max(axis=0)).all()


@pytest.mark.parametrize("cached", ["search", "own"])
def test_a_noisy_copy_follows_a_change_to_its_file(data_directory, cached, tmp_path):
    directory = Path(shutil.copytree(data_directory, tmp_path / "people"))
    enrolment, claims, genuine = load_claims(directory)
    base = clone(make_chain(enrolment, str(tmp_path) if cached == "own" else None))
    chain = clone(base).set_params(weightedsumfuser__weights=(0, 1)).fit(claims, genuine)
    scorer = evaluation.make_noise_scorer(snrs=[60])
    before = scorer(chain, claims, genuine)
    shutil.copy(directory / "p02/05.wav", directory / "p01/05.wav")
    assert scorer(chain, claims, genuine) < before


def test_its_own_memory_serves_a_later_run(data_directory, reads, tmp_path):
    enrolment, claims, genuine = load_claims(data_directory)
    first = make_chain(enrolment, str(tmp_path)).fit(claims, genuine).decision_function(claims)
    reads.clear()
    second = make_chain(enrolment, str(tmp_path)).fit(claims, genuine).decision_function(claims)
    np.testing.assert_array_equal(second, first)
    assert reads == []


@pytest.mark.parametrize("changed", ["p01/01.wav", "p01/06.wav", "frames/1.png", "frames/2.png"])
@pytest.mark.parametrize("cached", ["search", "own", "memory"])
def test_no_cache_outlives_a_change_to_a_file(data_directory, cached, changed, tmp_path):
    copy = Path(shutil.copytree(data_directory, tmp_path / "people"))
    enrolment, claims, genuine = load_claims(copy)
    (copy / "frames").mkdir()
    claims.loc[:5, "face"] = os.path.dirname(shutil.copy(claims["face"][0], copy / "frames/1.png"))
    chain = clone(make_chain(enrolment, **({} if cached == "search" else {cached: str(tmp_path)})))

    def compute_scores(chain):
        return clone(chain).fit(claims, genuine).decision_function(claims)

    before = compute_scores(chain)
    shutil.copy(copy / f"p02/05{Path(changed).suffix}", copy / changed)
    after = compute_scores(chain)
    assert not np.allclose(after, before)
    np.testing.assert_array_equal(after, compute_scores(make_chain(enrolment)))


def test_open_files_are_cached_by_content(data_directory, tmp_path):
    enrolment, claims, _ = load_claims(data_directory)
    transformer = OpinionTransformer(EXPERTS[1:], enrolment=enrolment, memory=str(tmp_path)).fit()
    with open(claims["audio"][0], "rb") as file:
        opinion = transformer.transform([{"audio": file, "claim": "p01"}])
    np.testing.assert_array_equal(opinion, transformer.transform(claims[:1]))
    soundfile.write(silence := io.BytesIO(), np.zeros(16000), 16000, format="WAV")
    assert np.isnan(transformer.transform([{"audio": silence, "claim": "p01"}])).all()


def test_a_frozen_step_is_not_refitted(data_directory, tmp_path):
    enrolment, claims, genuine = load_claims(data_directory)
    eigenfaces = EigenfaceTransformer(7).fit(make_people(4, 3, random_state=1).data["face"])
    expert = make_pipeline(FrozenEstimator(eigenfaces), CohortGMMScorer(1))
    experts = [("face", expert, "face")]
    expected = clone(expert).fit(enrolment[0]["face"], enrolment[1])
    expected = expected[-1].score_claims(eigenfaces.transform(claims["face"]), claims["claim"])
    chain = make_pipeline(OpinionTransformer(experts, enrolment=enrolment), WeightedSumFuser())
    best = GridSearchCV(chain, {}, cv=2).fit(claims, genuine).best_estimator_
    verifier = Verifier(experts, target_far="eer").fit(*enrolment)
    save([best, verifier], tmp_path / "saved")
    best, verifier = load(tmp_path / "saved")
    for opinions in (best[0].transform(claims), verifier.opinions(claims, claims["claim"])):
        np.testing.assert_allclose(np.ravel(opinions), expected, rtol=1e-4, atol=1e-4)


def test_metadata_requests_are_saved(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(2, 12, 4)), np.arange(12) % 2
    with config_context(enable_metadata_routing=True):
        scorer = EmbeddingScorer(center=True).set_fit_request(background=True)
        expert = make_pipeline(scorer).fit(X[0], y, background=X[1])
        save(
            [expert, WeightedSumFuser().set_fit_request(sample_weight="weights")],
            tmp_path / "saved",
        )
        loaded, fuser = load(tmp_path / "saved")
        refitted = clone(loaded).fit(X[0], y, background=X[1])
        assert fuser.get_metadata_routing().fit.requests["sample_weight"] == "weights"
    np.testing.assert_array_equal(refitted.transform(X[1]), expert.transform(X[1]))


def test_side_information_gives_a_ready_recipes_rows(data_directory):
    enrolment, claims, _ = load_claims(data_directory)
    verifier = recipes.default().fit(*enrolment)
    transformer = OpinionTransformer(enrolment=enrolment, side_information=True)
    rows = transformer.set_output(transform="pandas").fit_transform(claims)
    pd.testing.assert_frame_equal(rows, verifier.opinions(claims, claims["claim"]), atol=1e-4)


def test_a_search_tells_lambdas_apart():
    X, y = simulated.people(range(4), 2)
    expert = make_pipeline(FunctionTransformer(), EmbeddingScorer())
    base = clone(OpinionTransformer([("one", expert, "a")], enrolment=(X, y)))
    opinions = [
        clone(base).set_params(one__functiontransformer__func=func).fit_transform(X.assign(claim=0))
        for func in (lambda X: X[:, :8], lambda X: X[:, 8:])
    ]
    assert not np.allclose(*opinions)


def test_invalid_input_raises():
    X, y = simulated.people(range(4), 2)
    transformer = OpinionTransformer([("one", EmbeddingScorer(), "a")])
    with pytest.raises(NotFittedError):
        transformer.transform(X)
    with pytest.raises(ValueError, match="enrolment must be"):
        transformer.fit()
    transformer.set_params(enrolment=(X, y)).fit()
    with pytest.raises(InputError, match="column 'claim'"):
        transformer.transform(X)
    with pytest.raises(InputError, match="9 is not enrolled"):
        transformer.transform(X.assign(claim=9))
