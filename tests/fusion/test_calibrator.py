"""ScoreCalibrator and LLRSumFuser, on Gaussian scores whose true ratios are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skbiofuse import LLRSumFuser, ScoreCalibrator


def make_claims(count, seed=0):
    """Return claims in which quality shifts the speech opinion and scales its separation."""
    rng = np.random.default_rng(seed)
    y, quality = np.arange(count) % 2, rng.uniform(0, 1, count)
    separation, shift = 1 + 3 * quality, -2 * quality
    z = rng.normal(separation * y)
    X = pd.DataFrame({"face": rng.normal(4.0 * y), "speech": z + shift, "snr": quality})
    return X, y, separation * z - separation**2 / 2, norm.sf(z)


def make_fusion(**parameters):
    calibrator = ScoreCalibrator("snr", {"speech": ["snr"]}, output_far=True)
    return make_pipeline(calibrator, LLRSumFuser([2, 3], **parameters)).fit(X, y)


X, y, TRUE_LLRS, TRUE_FARS = make_claims(40_000)
FUSION = make_fusion(target_far=0.01, max_expert_far=0.2)


def test_it_recovers_the_true_ratios_and_impostor_shares():
    outputs = pd.DataFrame(FUSION[0].transform(X), columns=FUSION[0].get_feature_names_out())
    assert list(outputs) == ["face_llr", "speech_llr", "face_far", "speech_far"]
    assert np.abs(outputs["speech_llr"] - TRUE_LLRS).mean() < 0.15
    assert np.abs(outputs["face_llr"] - (4 * X["face"] - 8)).mean() < 0.3
    np.testing.assert_allclose(outputs["speech_far"], TRUE_FARS, atol=0.03)


def test_without_side_information_it_is_balanced_logistic_regression():
    rows = np.flatnonzero((y == 0) | (np.arange(len(y)) % 10 == 1))
    opinions, labels = X[["speech"]].iloc[rows], y[rows]
    expected = LogisticRegression(class_weight="balanced").fit(opinions, labels)
    actual = ScoreCalibrator().fit_transform(opinions, labels)
    np.testing.assert_allclose(actual[:, 0], expected.decision_function(opinions), atol=0.01)


@pytest.mark.parametrize("scale", [1000, -0.01])
def test_the_opinions_units_and_sign_do_not_matter(scale):
    rescaled = X.assign(speech=scale * X["speech"] + 7)
    calibrator = ScoreCalibrator("snr", {"speech": ["snr"]}, output_far=True)
    np.testing.assert_allclose(
        calibrator.fit_transform(rescaled, y), FUSION[0].transform(X), atol=1e-3
    )


@given(st.floats(-1e9, 1e9), st.floats(0, 1e3), st.floats(allow_nan=True))
def test_a_better_opinion_never_lowers_the_score_at_any_quality(opinion, gain, quality):
    claims = pd.DataFrame({"face": 3.0, "speech": [opinion, opinion + gain], "snr": quality})
    worse, better = FUSION.decision_function(claims)
    assert better >= worse


def test_the_default_decision_is_the_sign_of_the_summed_ratios():
    llrs = np.array([[2.0, -1], [0.5, np.nan], [-3, 1], [np.nan, np.nan]])
    fuser = LLRSumFuser().fit(llrs, [1, 1, 0, 0])
    assert fuser.decision_function(llrs).tolist() == [1, 0.5, -2, -np.inf]


@pytest.mark.parametrize("quality_range", [(0, 0.2), (0.8, 1)])
def test_holding_one_modality_gains_at_most_max_expert_far(quality_range):
    others, labels, _, _ = make_claims(40_000, seed=1)
    attacks = others[(labels == 0) & others["snr"].between(*quality_range)].assign(face=12.0)
    assert FUSION.predict(attacks).mean() == pytest.approx(0.2, abs=0.03)
    assert make_fusion(target_far=0.01).predict(attacks).mean() > 0.99
    assert make_fusion(target_far="eer", max_expert_far=0.2).predict(attacks).mean() > 0.99


def test_max_expert_far_needs_the_impostor_shares():
    with pytest.raises(ValueError, match="output_far=True"):
        make_pipeline(ScoreCalibrator("snr"), LLRSumFuser(max_expert_far=0.2)).fit(X, y)
