import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from skbiofuse import EmbeddingScorer, InputError, Verifier, WeightedSumFuser, evaluation, metrics
from skbiofuse.verification import _training
from tests.verification.simulated import Jitter, people, stranger_rate, verifier

X, y = people(range(10), 4)
PROBES, TRUTH = people(range(12), 2, seed=1)


def read_frames(folders):
    return [np.load(Path(folder, "frame.npy")) for folder in folders]


@pytest.fixture
def fitted():
    return verifier().fit(X, y)


def test_the_interfaces_agree(fitted):
    claims = np.roll(TRUTH, 1) % 10
    scores = fitted.compare(PROBES)
    own = scores[np.arange(len(claims)), claims]
    explained = fitted.explain(PROBES, claims)
    np.testing.assert_allclose(explained["score"], own)
    assert fitted.verify(PROBES, claims).tolist() == (own > fitted.threshold_).tolist()
    assert explained["accepted"].tolist() == (own > fitted.threshold_).tolist()
    rows, labels = fitted.trials(PROBES, TRUTH)
    np.testing.assert_allclose(fitted.opinions(PROBES, 3), rows[3::10])
    assert fitted.fusion_.predict(rows).tolist() == (scores > fitted.threshold_).ravel().tolist()
    unnormalized = copy(fitted).set_target_far("eer").trials(PROBES, TRUTH)[0]
    np.testing.assert_allclose(
        fitted.experts_["first"].transform(list(PROBES["a"])).ravel(), unnormalized["first"]
    )
    assert fitted.predict(PROBES)[:20].tolist() == TRUTH[:20].tolist()
    assert fitted.score(PROBES, TRUTH) == 1 - metrics.hter(
        labels, scores.ravel(), fitted.threshold_
    )
    np.testing.assert_array_equal(fitted.compare(PROBES.to_dict("records")), scores)


def test_explain_shows_every_step():
    fitted = verifier(allow_missing=True).fit(X, y).enroll(*people([11], 3))
    probes = pd.concat([PROBES, PROBES.assign(b=None)])
    table = fitted.explain(probes, np.resize([0, 3, 11], len(probes)))
    llrs, fars = table[["first_llr", "second_llr"]], table[["first_far", "second_far"]]
    np.testing.assert_allclose(table["fused"], llrs.sum(axis=1))
    is_vetoed = (fars > 0.2).any(axis=1)
    passed, vetoed = table[~is_vetoed], table[is_vetoed]
    np.testing.assert_allclose(passed["score"], passed["fused"] - passed["margin"])
    assert (table["accepted"] == (table["score"] > table["threshold"])).all()
    assert not vetoed["accepted"].any()
    assert vetoed["rejected_by"].str.contains("a").tolist() == (vetoed["first_far"] > 0.2).tolist()
    weaker = llrs.idxmin(axis=1).map({"first_llr": "a", "second_llr": "b"})[~is_vetoed]
    assert passed["rejected_by"].tolist() == weaker.where(~passed["accepted"], "").tolist()
    assert set(table["rejected_by"]) == {"", "a", "b", "a, b"}


def test_set_target_far_equals_fitting_for_that_rate(fitted):
    fitted.set_params(target_far=0.1)
    assert fitted.target_far_ == 0.01
    fitted.threshold_ = 0
    assert fitted.target_far_ is None
    for rate in (0.001, "eer", 0.05):
        expected = verifier(target_far=rate).fit(X, y)
        assert fitted.set_target_far(rate).threshold_ == expected.threshold_
        assert fitted.target_far == fitted.target_far_ == rate
        np.testing.assert_array_equal(fitted.compare(PROBES), expected.compare(PROBES))
    assert fitted.expected_frr_ < fitted.set_target_far(1e-9).expected_frr_


def test_another_persons_samples_are_refused_unless_forced(fitted):
    mixed = pd.concat([people([3], 2, seed=7)[0], people([11], 1)[0]])
    with pytest.raises(InputError, match=r"rows \[2\] do not match the 3 who is enrolled"):
        fitted.enroll(mixed, 3)
    before = fitted.compare(PROBES)[-1, 3]
    assert fitted.enroll(mixed[:2], 3).enroll(mixed, 3, force=True).compare(PROBES)[-1, 3] > before


@pytest.mark.parametrize("memory", [False, True])
def test_no_answer_outlives_the_files_it_came_from(tmp_path, memory):
    for row, vector in enumerate(X["a"]):
        (tmp_path / str(row)).mkdir()
        np.save(tmp_path / str(row) / "frame.npy", vector)
    files = [{"a": tmp_path / str(row)} for row in range(len(X))]
    expert = make_pipeline(FunctionTransformer(read_frames), EmbeddingScorer())
    parent = clone(
        Verifier([("a", expert, "a")], memory=str(tmp_path / "cache") if memory else None)
    )
    cloned = clone(parent).fit(files, y)
    assert cloned.verify(files[:1], 0)[0]
    assert cloned.score(files[:1], [0]) == 1
    np.save(tmp_path / "0" / "frame.npy", X["a"].iloc[-1])
    assert not cloned.verify(files[:1], 0)[0]
    assert cloned.score(files[:1], [0]) < 0.5


def test_only_enroll_takes_one_name_for_all_rows(fitted):
    with pytest.raises(ValueError, match="1d array"):
        fitted.score(PROBES, "person")
    assert fitted.enroll(PROBES[-2:], 11).classes_[-1] == 11


def test_an_empty_name_is_a_missing_capture(fitted):
    explained = fitted.explain(PROBES[:1].assign(a=""), 0)
    assert explained[["accepted", "reason"]].to_numpy().tolist() == [[False, "a: missing"]]


def test_a_missing_capture_rejects_its_row_only(fitted):
    rows = PROBES[:2].to_dict("records")
    del rows[0]["b"]
    result = fitted.explain(rows, 0)
    assert result["accepted"].tolist() == [False, True]
    assert result["reason"][0] == "b: missing"
    assert fitted.predict(rows).tolist() == [None, 0]


def test_people_may_have_their_modalities_in_different_rows():
    apart = pd.concat([X.assign(a=None), X.assign(b=None)])
    fitted = verifier().fit(apart, np.tile(y, 2))
    assert fitted.score(PROBES, TRUTH) > 0.98
    with pytest.raises(InputError, match="9 has no capture in the column 'a'"):
        verifier().fit(X.assign(a=X["a"].where(y < 9, None)), y)


def test_with_allow_missing_a_person_may_lack_a_modality():
    fitted = verifier(allow_missing=True).fit(X.assign(a=X["a"].where(y < 9, None)), y)
    result = fitted.explain(PROBES[TRUTH == 9], 9)
    assert result["accepted"].all()
    assert "a: none was enrolled" in result["reason"].iloc[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda v: v.verify(PROBES[:1], ["zed"]), "'zed' is not enrolled"),
        (lambda v: v.verify(PROBES[:1], [10]), "10 is not enrolled"),
        (lambda v: v.verify(PROBES, [1, 2]), "24 samples but 2 claims"),
        (lambda v: v.compare(np.ones((2, 2))), "DataFrame or a list of dicts"),
        (lambda v: v.compare([{"voice": 1}]), "none of the columns"),
        (lambda v: v.compare([*PROBES.to_dict("records"), {"a": [np.nan] * 48}]), "row 24: .*NaN"),
        (lambda v: v.enroll(PROBES[:1], ["zed"]), "all names or all numbers"),
        (lambda v: v.enroll([{"a": X["a"][0], "b": [1.0]}], [50]), "features"),
        (lambda v: v.forget([0, 1]), "one person at a time"),
        (lambda v: v.compare([{"a": np.full(48, np.nan)}]), "row 0: .*NaN"),
        (lambda v: v.fit(X, pd.Series([None, *y[1:]], dtype="string")), "row 0: .* missing"),
        (lambda v: v.forget(77), "77 is not enrolled"),
        (lambda v: v.fit(X[:8], y[:8]), "too few"),
        (lambda v: v.fit(X.rename(columns={"a": "c"}), y), "reads the column 'a'"),
        (lambda v: clone(v).set_params(target_far="EER").fit(X, y), "target_far must be"),
        (lambda v: clone(v).set_params(target_far=1).fit(X, y), "target_far must be"),
    ],
)
def test_a_failed_call_says_why_and_changes_nothing(fitted, call, message):
    before = pickle.dumps(fitted)
    with pytest.raises(ValueError, match=message):
        call(fitted)
    assert pickle.dumps(fitted) == before


def test_enrol_and_forget():
    fitted = verifier().fit(X, [f"name-{i}" for i in y])
    newcomer = people([11], 3, seed=5)[0]
    fitted.enroll(newcomer[:1], ["a-longer-name"]).enroll(newcomer[1:], ["a-longer-name"] * 2)
    assert fitted.identify(PROBES[-1:]).tolist() == ["a-longer-name"]
    template = fitted.experts_["first"][-1].scorer_.templates_[3].direction.tobytes()
    assert template in pickle.dumps(fitted)
    fitted.forget("name-3")
    assert template not in pickle.dumps(fitted)
    assert "name-3" not in fitted.classes_
    assert fitted.identify(PROBES[6:10]).tolist() == [None, None, "name-4", "name-4"]


def test_enrolling_leaves_other_peoples_scores_and_a_raised_threshold(fitted):
    before, fitted.threshold_ = fitted.compare(PROBES), 9.0
    fitted.enroll(*people([11], 3))
    np.testing.assert_allclose(fitted.compare(PROBES)[:, :10], before)
    for person in range(10):
        fitted.forget(person, force=True)
    assert 9 <= fitted.enroll(X, y).threshold_ < 15


def test_verifying_goes_on_while_people_come_and_go(fitted):
    def churn():
        for _ in range(10):
            fitted.enroll(people([50], 2)[0], [-1, -1]).forget(-1)

    with ThreadPoolExecutor(3) as pool:
        changing = pool.submit(churn)
        decisions = list(pool.map(lambda _: fitted.verify(PROBES[:20], TRUTH[:20]), range(30)))
    changing.result()
    assert np.all(decisions)


def test_people_beyond_the_training_set_are_enrolled_afterwards(monkeypatch):
    monkeypatch.setattr(_training, "_CLIENT_LIMITS", (30, 90, 10**9))
    fitted = verifier().fit(*people(range(150), 4))
    assert {t.count for t in fitted.experts_["first"][-1].scorer_.templates_} == {4}
    assert fitted.verify(*people(range(150), 1, seed=1)).all()
    assert stranger_rate(fitted) < 0.015


def test_threads_change_nothing():
    degraders = [("jitter", Jitter(), "a")]
    one, two = (verifier(n_jobs=n, degraders=degraders).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.compare(PROBES), two.compare(PROBES))


class Centroids(BaseEstimator):
    def fit(self, X, y):
        self.model_ = NearestCentroid().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def transform(self, X):
        return np.linalg.norm(X[:, None] - self.model_.centroids_, axis=2)


def test_an_expert_of_ones_own_with_a_quality_measure():
    length = FunctionTransformer(np.linalg.norm, kw_args={"axis": 1})
    own = Verifier(
        [("own", make_pipeline(StandardScaler(), Centroids()), "a")], [("length", length, "a")]
    ).fit(X, y)
    assert list(own.opinions(PROBES, 0)) == ["own", "length"]
    assert own.score(PROBES, TRUTH) > 0.97
    with pytest.raises(InputError, match="'own' has no enroll and forget methods"):
        own.forget(0)


class Means(BaseEstimator):
    """A scorer with only the documented public methods."""

    def fit(self, X, y):
        self.sums_ = {}
        return self.enroll(X, y)

    def enroll(self, X, y):
        for vector, person in zip(X, y, strict=True):
            self.sums_[person] = self.sums_.get(person, 0) + vector
        return self

    def forget(self, person):
        del self.sums_[person]
        return self

    @property
    def classes_(self):
        return np.array(sorted(self.sums_))

    def transform(self, X):
        return cosine_similarity(X, [self.sums_[person] for person in self.classes_])


def test_a_scorer_of_ones_own_can_enrol_and_forget():
    own = verifier(Means()).fit(X, y)
    before = own.compare(PROBES)
    assert own.enroll(*people([11], 3)).verify(PROBES[-2:], 11).all()
    assert stranger_rate(own) < 0.015
    np.testing.assert_array_equal(own.forget(11).compare(PROBES), before)


def test_stock_steps_and_plain_columns():
    own = Verifier(
        [("print", make_pipeline(Normalizer(), EmbeddingScorer()), ["a"])],
        [("age", StandardScaler(), "age"), ("unit", Normalizer(), "age")],
    )
    own.fit(X.assign(age=np.arange(40.0)), y.astype(object))
    assert own.score(PROBES.assign(age=3), TRUTH) > 0.97
    for classifier in (NearestCentroid(), LinearDiscriminantAnalysis()):
        with pytest.raises(TypeError, match="must end in a scorer"):
            Verifier([("stock", classifier, "a")]).fit(X, y)


def test_a_call_under_way_keeps_its_gallery():
    def enrol_meanwhile(vectors):
        if len(vectors) == 1 and len(fitted.classes_) == 1:
            fitted.enroll(X[8:], y[8:])
        return vectors

    fitted = verifier(quality=[("hook", FunctionTransformer(enrol_meanwhile), "a")])
    fitted.fit(X[:12], y[:12]).forget(1).forget(2, force=True)
    assert "too few people" in fitted.explain(X[:1], 0)["reason"][0]
    assert fitted.verify(X[:2], 0).all()


def test_tuning_on_probes_equalises_their_errors():
    probes, truth = people(range(12), 20, seed=2)
    probes["a"] = list(np.stack(probes["a"]) + np.random.default_rng(0).normal(0, 3, (240, 48)))
    tuned = Verifier([("a", EmbeddingScorer(), "a")], target_far="eer").fit(X, y)
    trials = tuned.trials_[0]
    labels, scores = tuned.tune(probes, truth).trials(probes, truth)[1], tuned.compare(probes)
    far, frr = (f(labels, scores.ravel(), tuned.threshold_) for f in (metrics.far, metrics.frr))
    assert far == pytest.approx(frr, abs=0.01)
    assert far > 0.03
    pd.testing.assert_frame_equal(tuned.trials_[0], trials)
    assert copy(tuned).set_target_far(1e-6).threshold_ > scores.ravel()[labels == 0].max()
    threshold = tuned.threshold_
    assert tuned.forget(0).forget(1).forget(2).forget(3).threshold_ == threshold


class Counted(EmbeddingScorer):
    fits = probes = 0

    def fit(self, X, y):
        Counted.fits += 1
        return super().fit(X, y)

    def _summarise(self, sets):
        Counted.probes += len(sets)
        return super()._summarise(sets)


def test_a_search_with_memory_trains_and_scores_once_per_fold(tmp_path):
    data = X.assign(session=[1, 1, 2, 2] * 10)
    counts, scores = [], []
    for weights in ([(0.9, 0.1)], [(0.5, 0.5), (0.1, 0.9), (0.9, 0.1)]):
        Counted.fits = Counted.probes = 0
        search = GridSearchCV(
            verifier(
                Counted(), fusion=WeightedSumFuser(), memory=str(tmp_path / str(len(weights)))
            ),
            {"fusion__weights": weights},
            cv=evaluation.SessionSplit(n_strangers=2),
        ).fit(data, y)
        counts.append((Counted.fits, Counted.probes))
        scores.append(search.cv_results_["mean_test_score"][-1])
    assert counts[0] == counts[1]
    assert scores[0] == scores[1]


def test_searches_reach_the_experts_and_run_in_processes():
    grid = {"first__method": ["t", "s"], "second": [EmbeddingScorer()]}
    one, two = (GridSearchCV(verifier(), grid, cv=2, n_jobs=n).fit(X, y) for n in (1, 2))
    assert one.best_estimator_.experts[0][1].method == one.best_params_["first__method"]
    assert isinstance(one.best_estimator_.experts_["second"][-1], EmbeddingScorer)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (one, two)))
    assert cross_val_predict(verifier(), X, y, cv=2).tolist() == y.tolist()


def test_a_newer_pickle_is_refused(fitted):
    fitted.format_version_ += 1
    with pytest.raises(InputError, match="newer skbiofuse"):
        pickle.loads(pickle.dumps(fitted))
