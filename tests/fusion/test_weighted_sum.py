import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbiofuse import InputError, metrics
from skbiofuse.fusion import NoiseAdaptiveFuser, WeightedSumFuser


def make_gaussian_claims(separations, n_claims=4000):
    y = np.arange(n_claims) % 2
    return np.random.default_rng(0).normal(y[:, None] * np.array(separations)), y


def test_given_weights_follow_equation_13():
    X, y = make_gaussian_claims([2, 3])
    total = X @ [0.25, 0.75]
    scores = WeightedSumFuser(weights=(1, 3)).fit(X, y).decision_function(X)
    assert_allclose(scores, total - metrics.eer_threshold(y, total), atol=1e-12)


@pytest.mark.parametrize("separations", [[1, 2], [2, 0, 1], [1, 1, 0, 0, 0.5, 0.5, 2, 0]], ids=str)
def test_search_finds_the_best_weights_at_any_scale(separations):
    X, y = make_gaussian_claims(separations, 60_000)
    scales = 1000.0 ** (np.arange(len(separations)) % 3)
    weights = WeightedSumFuser().fit(X * scales, y).weights_
    assert weights.sum() == pytest.approx(1)
    best = np.divide(separations, sum(separations))  # for equal, independent Gaussians
    assert_allclose(weights * scales / (weights @ scales), best, atol=0.06)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]], ids=str)
def test_ties_go_to_the_widest_margin(order):
    X = np.array([[0.0, 0.45], [0.1, 0.0], [0.9, 1.0], [1.0, 0.55]])  # every weight separates
    weights = WeightedSumFuser().fit(X[:, order], [0, 0, 1, 1]).weights_[order]
    assert weights[0] > 0.7


def test_a_constant_expert_gets_no_weight():
    X, y = make_gaussian_claims([2, 0])
    X[:, 1] = 7
    assert WeightedSumFuser().fit(X, y).weights_.tolist() == [1, 0]


@pytest.mark.parametrize("weights", [(1,), (1, 1, 1), (1, -1), (0, 0), (1, np.nan), 0.5], ids=str)
def test_invalid_weights(weights):
    with pytest.raises(ValueError, match="weights must"):
        WeightedSumFuser(weights=weights).fit(*make_gaussian_claims([2, 3]))


def append_quality(X, quality):
    return np.column_stack([X, np.broadcast_to(quality, len(X))])


def test_adaptive_weights_follow_equation_16():
    X, y = make_gaussian_claims([2, 3])
    fuser = NoiseAdaptiveFuser(weights=(0.4, 0.6), quality=2, threshold="fixed")
    fuser.fit(append_quality(X, 1), y)
    quality = np.linspace(0, 1, len(X))
    speech_weight = 0.6 * quality
    expected = (1 - speech_weight) * X[:, 0] + speech_weight * X[:, 1] - fuser.threshold_
    assert_allclose(fuser.decision_function(append_quality(X, quality)), expected, atol=1e-12)


@pytest.mark.parametrize("quality", [0, np.nan])
def test_a_useless_capture_leaves_the_other_expert_at_its_own_threshold(quality):
    X, y = make_gaussian_claims([2, 6])
    fuser = NoiseAdaptiveFuser(quality=2).fit(append_quality(X, 1), y)
    expected = X[:, 0] - metrics.eer_threshold(y, X[:, 0])
    assert_allclose(fuser.decision_function(append_quality(X * [1, 50], quality)), expected)


def test_clean_weights_come_from_the_clean_claims():
    X, y = make_gaussian_claims([1, 3])
    corrupted = np.column_stack([X[:, 0], X[::-1, 1]])
    both = np.vstack([append_quality(X, 1), append_quality(corrupted, 0.1)])
    fuser = NoiseAdaptiveFuser(quality=2).fit(both, np.tile(y, 2))
    assert_allclose(fuser.weights_, WeightedSumFuser().fit(X, y).weights_)


def test_the_other_experts_share_the_freed_weight():
    X, y = make_gaussian_claims([2, 2, 2])
    fuser = NoiseAdaptiveFuser(weights=(0.6, 0.1, 0.3), quality=3, noisy=0)
    assert_allclose(fuser.fit(append_quality(X, 1), y).fallback_weights_, [0, 0.25, 0.75])


def test_quality_outside_the_unit_interval_raises():
    X, y = make_gaussian_claims([2, 3])
    with pytest.raises(InputError, match=r"row 0: quality must lie from 0 to 1.*got 25"):
        NoiseAdaptiveFuser(quality=2).fit(append_quality(X, 25), y)


def test_search_on_four_real_matchers(data_dir):
    table = pd.read_csv(data_dir / "scores" / "nist-bssr1.csv.gz")
    X, y = table.loc[:, "face_c":], table["genuine"]
    scores = WeightedSumFuser().fit(X, y).decision_function(X)
    assert metrics.hter(y, scores) < min(metrics.eer(y, X[name]) for name in X) / 10
