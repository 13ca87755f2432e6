import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.metrics import roc_curve
from sklearn.model_selection import GridSearchCV

from skbiofuse import EmbeddingScorer, InputError, LogisticFuser, metrics

SCORES = st.sampled_from([-np.inf, -5000.0, -1.0, 0.0, 0.5, 1.0, 3.0, np.inf])
CLAIMS = st.lists(st.tuples(st.booleans(), SCORES, st.integers(0, 4)), max_size=100)
METRICS = [
    metrics.actual_dcf,
    metrics.apcer,
    metrics.bpcer,
    metrics.cllr,
    metrics.eer,
    metrics.eer_threshold,
    metrics.error_curve,
    metrics.far,
    metrics.far_threshold,
    metrics.frr,
    metrics.frr_at_far,
    metrics.hter,
    metrics.min_cllr,
    metrics.min_dcf,
    metrics.success_rate,
    metrics.total_error,
]


@settings(max_examples=100)
@given(CLAIMS, st.sampled_from([1, 0.1]))
def test_weights_equal_repeated_claims(claims, scale):
    y, scores, counts = map(np.array, zip((True, 1.0, 1), (False, 0.0, 2), *claims, strict=True))
    repeated, weights = (y.repeat(counts), scores.repeat(counts)), scale * counts
    for metric in METRICS:
        assert_allclose(metric(y, scores, sample_weight=weights), metric(*repeated), atol=1e-12)
    assert_allclose(
        metrics.dcf_curve(y, scores, [-1, 2], sample_weight=weights),
        metrics.dcf_curve(*repeated, [-1, 2]),
        atol=1e-12,
    )
    summary = metrics.summary(y, scores, far=0.2, sample_weight=weights)
    for name, expected in metrics.summary(*repeated, far=0.2).items():
        assert name.startswith("n_") or summary[name] == pytest.approx(expected)
    assert summary["n_false_accepts"] == np.count_nonzero(counts[~y & (scores > 0)])
    assert metrics.failure_to_acquire(scores, sample_weight=weights) == pytest.approx(
        summary["failure_to_acquire"]
    )


def test_weighted_curves_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, weights = rng.random(3000) < 0.3, rng.exponential(size=3000)
    scores = rng.normal(2 * y)
    far, tpr, _ = roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    actual = metrics.error_curve(y, scores, sample_weight=weights)
    assert_allclose(actual[:2], [far[::-1], 1 - tpr[::-1]], atol=1e-12)
    assert metrics.min_dcf(y, scores, 0.5, sample_weight=weights) == pytest.approx(
        (far + 1 - tpr).min()
    )
    epc = metrics.expected_performance(
        y, scores, y, scores, [0.5], sample_weight_dev=weights, sample_weight_eval=weights
    )
    assert np.sum(epc) == pytest.approx((far + 1 - tpr).min())


@pytest.mark.parametrize("metric", [metrics.a_dcf, metrics.min_a_dcf])
def test_a_dcf_weights_equal_repeated_claims(metric):
    rng = np.random.default_rng(0)
    kinds, counts = np.arange(90) % 3, rng.integers(4, size=90)
    claims = kinds == 0, rng.normal(2 * (kinds == 0)), kinds == 2
    expected = metric(*(values.repeat(counts) for values in claims))
    assert metric(*claims, sample_weight=counts) == pytest.approx(expected)


def test_identification_weights_equal_repeated_samples():
    rng = np.random.default_rng(0)
    y, scores, counts = np.arange(40) % 5, rng.normal(size=(40, 5)), rng.integers(4, size=40)
    repeated = y.repeat(counts), scores.repeat(counts, axis=0)
    assert_allclose(
        metrics.cumulative_match(y, scores, range(5), sample_weight=counts),
        metrics.cumulative_match(*repeated, range(5)),
    )
    classes = np.arange(2, 7)
    assert_allclose(
        metrics.detection_identification_rate(y, scores, classes, 0.5, sample_weight=counts),
        metrics.detection_identification_rate(*repeated, classes, 0.5),
    )


@pytest.mark.parametrize("estimator", [LogisticFuser(), EmbeddingScorer()], ids=repr)
def test_scorers_apply_weights(estimator):
    rng = np.random.default_rng(0)
    y, counts = np.arange(60) % 2, rng.integers(4, size=60)
    X = rng.normal(y[:, None], size=(60, 3))
    actual = metrics.neg_eer_scorer(estimator.fit(X, y), X, y, sample_weight=counts)
    assert actual == metrics.neg_eer_scorer(estimator, X.repeat(counts, 0), y.repeat(counts))
    assert actual != metrics.neg_eer_scorer(estimator, X, y)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_passes_weights_to_the_fuser_and_the_scorer(routing):
    rng = np.random.default_rng(0)
    y, weights = np.arange(200) % 2, rng.exponential(size=200)
    X, (train, test) = rng.normal(y[:, None], size=(200, 2)), np.split(np.arange(200), 2)
    fitted = LogisticFuser().fit(X[train], y[train], weights[train])
    expected = metrics.cllr(y[test], fitted.decision_function(X[test]), sample_weight=weights[test])
    with config_context(enable_metadata_routing=routing):
        fuser, scorer = LogisticFuser(), metrics.neg_cllr_scorer
        if routing:
            fuser.set_fit_request(sample_weight=True)
            scorer = copy.deepcopy(scorer).set_score_request(sample_weight=True)
        search = GridSearchCV(fuser, {}, scoring=scorer, cv=[(train, test)])
        assert search.fit(X, y, sample_weight=weights).best_score_ == pytest.approx(-expected)


@pytest.mark.parametrize("metric", [metrics.eer, metrics.hter])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], "3 claims but sample_weight has 2"),
        ([1, -1, 1], "row 1.*non-negative"),
        ([1, 1, np.nan], "row 2.*finite"),
        ([0, 0, 0], "is zero"),
        ([1, 1, 0], "no genuine claims"),
    ],
)
def test_invalid_weights_raise(metric, weights, message):
    with pytest.raises(InputError, match=message):
        metric([0, 0, 1], [1, 2, 3], sample_weight=weights)
