import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from skbiofuse import LikelihoodRatioFuser, LogisticFuser, metrics


def make_claims(n=20_000, seed=0):
    """A steady expert, and one whose separation grows from 0 to 4 with quality."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.3).astype(int)
    quality = rng.uniform(-1, 1, n)
    separation = 4 / (1 + np.exp(-8 * quality))
    face, speech = rng.normal(2 * y), rng.normal(separation * y)
    truth = 2 * face - 2 + separation * speech - separation**2 / 2
    return pd.DataFrame({"face": face, "speech": speech, "snr": quality}), y, truth


@pytest.fixture(scope="module")
def fuser():
    X, y, _ = make_claims()
    return LikelihoodRatioFuser("snr", {"speech": ["snr"]}).fit(X, y)


def test_it_recovers_the_true_ratio(fuser):
    X, y, truth = make_claims(seed=1)
    ratios = fuser.decision_function(X)
    assert np.abs(ratios - truth)[np.abs(truth) < 5].mean() < 0.15
    assert metrics.cllr(y, ratios) < 1.02 * metrics.cllr(y, truth)


def test_a_useless_or_missing_capture_adds_nothing(fuser):
    X = pd.DataFrame({"face": 2.0, "speech": [-2, 2, np.nan, np.nan], "snr": [-1, -1, 1, np.nan]})
    np.testing.assert_allclose(fuser.decision_function(X), 2, atol=0.2)


@given(st.lists(st.floats(-30, 30), min_size=3, max_size=3), st.floats(0, 10), st.integers(0, 1))
def test_a_better_opinion_never_lowers_the_score(fuser, row, step, expert):
    X = pd.DataFrame([row, row], columns=["face", "speech", "snr"])
    X.iloc[1, expert] += step
    for method in (fuser.decision_function, fuser.standard_score):
        assert np.diff(method(X))[0] >= -1e-9


@pytest.mark.parametrize("change", [{"snr": -1.0}, {"snr": 1.0}, {"face": np.nan, "snr": 1.0}])
def test_the_standard_score_keeps_one_false_acceptance_rate(fuser, change):
    X, y, _ = make_claims(seed=2)
    assert 0.005 < np.mean(fuser.standard_score(X[y == 0].assign(**change)) > 2.33) < 0.015


def test_distances_outliers_and_duplicates():
    X, y, _ = make_claims()
    face = X[["face"]].to_numpy()
    expected = LikelihoodRatioFuser().fit(face, y).decision_function(face)
    corrupted = face.copy()
    corrupted[:3, 0] = -5000, np.inf, np.nan
    for train, test in [(-face, -face), (corrupted, face), (face[:, [0, 0]],) * 2]:
        ratios = LikelihoodRatioFuser().fit(train, y).decision_function(test)
        assert np.abs(ratios - expected).mean() < 0.05


def test_a_refused_claim_stays_refused(fuser):
    assert fuser.predict(pd.DataFrame({"face": [50], "speech": -np.inf, "snr": -1}))[0] == 0


def test_measures_must_name_quality_columns():
    X, y, _ = make_claims(200)
    with pytest.raises(ValueError, match="measures must map opinions to quality columns"):
        LikelihoodRatioFuser("snr", {"speech": ["face"]}).fit(X, y)


def test_spoofs_and_other_speakers_are_two_kinds_of_impostor(data_dir):
    table = pd.read_csv(data_dir / "scores" / "sasv-dev.csv")
    X, y = table[["asv_score", "cm_score"]], table["sasv_label"] == 1
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    actual, linear = (
        cross_val_predict(fuser, X, y, cv=folds, method="decision_function")
        for fuser in (LikelihoodRatioFuser(), LogisticFuser())
    )
    assert metrics.eer(y, actual) < 0.011 < 0.015 < metrics.eer(y, linear)
    assert metrics.cllr(y, actual) < 0.05
