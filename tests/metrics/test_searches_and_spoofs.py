import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbiofuse import EmbeddingScorer, InputError, WeightedSumFuser, evaluation, load, metrics, save

SCORERS = ["eer", "min_dcf", "cllr", "min_cllr", "hter", "total_error"]


def test_a_dcf_equals_its_definition_at_every_threshold():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    scores = rng.normal(np.array([3, 0, 1.5])[kinds]).round(1)
    scores[:3] = -np.inf
    claims = kinds == 0, scores, kinds == 2
    costs = []
    for threshold in np.unique(scores):
        miss, impostor, spoof = (
            np.mean((scores[kinds == k] > threshold) == (k > 0)) for k in range(3)
        )
        costs.append((0.9405 * miss + 0.095 * impostor + 0.5 * spoof) / 0.595)
        assert metrics.a_dcf(*claims, threshold) == pytest.approx(costs[-1])
    assert metrics.min_a_dcf(*claims) == pytest.approx(min(costs))


@pytest.mark.parametrize(
    ("spoof", "options", "message"),
    [
        ([0, 0, 0], {}, "no spoof claims"),
        ([1, 0, 1], {}, "both genuine and a spoof"),
        (["no", "no", "yes"], {}, "True or False"),
        ([0, 0, 1], {"priors": (0.5, 0.5, 0.5)}, "sum to 1"),
        ([0, 0, 1], {"costs": (1, 1)}, "three positive"),
    ],
)
def test_a_dcf_refuses_bad_input(spoof, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.min_a_dcf([1, 0, 0], [1, 2, 3], spoof, **options)


@pytest.mark.parametrize("rank", [1, 2])
def test_open_set_rates_equal_their_definition(rank):
    people, classes = np.arange(120) % 8, np.arange(5)
    scores = np.random.default_rng(0).normal(2 * (people[:, None] == classes)).round(1)
    scores[0] = scores[7] = np.nan
    curve = metrics.detection_identification_curve(people, scores, classes, rank)
    for false_alarm_rate, rate, threshold in zip(*curve, strict=True):
        hits = [
            row[person] > threshold and np.sum(row >= row[person]) <= rank
            for row, person in zip(scores, people, strict=True)
            if person in classes
        ]
        alarms = (scores[people >= 5] > threshold).any(axis=1)
        assert (false_alarm_rate, rate) == pytest.approx((alarms.mean(), np.mean(hits)))
    rate_at_10_percent = metrics.detection_identification_rate(people, scores, classes, 0.1, rank)
    assert rate_at_10_percent == pytest.approx(curve[1][curve[0] <= 0.1].max())


def test_strangers_are_needed_for_an_open_set_and_refused_in_a_closed_one():
    with pytest.raises(InputError, match="no sample is of a stranger"):
        metrics.detection_identification_rate(["a"], [[1, 2]], ["a", "b"])
    with pytest.raises(InputError, match="row 1: the person is not enrolled"):
        metrics.cumulative_match(["a", "z"], [[1, 2], [1, 2]], ["a", "b"])


@pytest.mark.parametrize("names", [[0, 1], ["ann", "bo"], ["ann", "bo", "cy", "di"]])
def test_scorers_measure_an_experts_pipeline_on_all_its_claims(names):
    codes = np.arange(48) % len(names)
    X, y = np.random.default_rng(0).normal(np.eye(6)[codes]), np.array(names)[codes]
    expert = make_pipeline(StandardScaler(), EmbeddingScorer())
    scoring = {name: getattr(metrics, f"neg_{name}_scorer") for name in SCORERS}
    split = [(np.arange(24), np.arange(24, 48))]
    result = cross_validate(expert, X, y, scoring=scoring, cv=split, error_score="raise")
    opinions = expert.fit(X[:24], y[:24]).transform(X[24:]).ravel()
    genuine = (y[24:, None] == expert.classes_).ravel()
    for name in SCORERS:
        assert result[f"test_{name}"] == pytest.approx(-getattr(metrics, name)(genuine, opinions))


def test_scorers_work_in_threshold_tuning(tmp_path):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(y[:, None], size=(200, 2))
    fuser = LinearDiscriminantAnalysis().fit(X, y)  # it has a transform, like an expert
    scorer = pickle.loads(pickle.dumps(metrics.neg_eer_scorer))
    assert scorer(fuser, X, y) == -metrics.eer(y, fuser.decision_function(X))
    tuned = TunedThresholdClassifierCV(fuser, scoring=metrics.neg_hter_scorer).fit(X, y)
    assert -0.35 < tuned.best_score_ < -0.15
    search = GridSearchCV(WeightedSumFuser(), {"weights": [None]}, scoring=scorer)
    search.fit(X, y)
    save(search, tmp_path / "search")
    assert load(tmp_path / "search").score(X, y) == search.score(X, y)


@pytest.mark.parametrize("ensemble", [True, False])
def test_a_fuser_is_calibrated_on_other_people(ensemble):
    people = np.indices((20, 20, 3)).reshape(3, -1)[:2].T
    y = (people[:, 0] == people[:, 1]).astype(int)
    X = pd.DataFrame(np.random.default_rng(0).normal(2 * y[:, None], size=(len(y), 2)))
    cv = evaluation.ClaimsSplit(people=people)
    calibrated = CalibratedClassifierCV(WeightedSumFuser(), cv=cv, ensemble=ensemble).fit(X, y)
    probabilities = calibrated.predict_proba(X)[:, 1]
    assert probabilities.mean() == pytest.approx(y.mean(), abs=0.01)
    assert metrics.eer(y, probabilities) < 0.12
