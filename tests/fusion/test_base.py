"""What every mapper and fuser promises, on the inputs that go wrong in this field."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline

from skbiofuse import InputError, metrics
from skbiofuse.fusion import (
    BaseFuser,
    LogisticFuser,
    NoiseAdaptiveFuser,
    PiecewiseLinearFuser,
    RobustOpinionMapper,
    RuleFuser,
    SigmoidOpinionMapper,
    TanhOpinionMapper,
    WeightedSumFuser,
)

FUSERS = [
    WeightedSumFuser(),
    NoiseAdaptiveFuser(),
    PiecewiseLinearFuser(),
    LogisticFuser(),
    *(RuleFuser(rule) for rule in ("sum", "product", "min", "max")),
]
MAPPERS = [SigmoidOpinionMapper(), TanhOpinionMapper(), RobustOpinionMapper()]
PIPELINES = [make_pipeline(mapper, WeightedSumFuser()) for mapper in MAPPERS]


@pytest.fixture(params=FUSERS + PIPELINES, ids=lambda stage: "".join(repr(stage).split())[:70])
def stage(request):
    return clone(request.param)


@pytest.fixture
def claims():
    y = (np.arange(1200) % 6 == 0).astype(int)
    return np.random.default_rng(0).normal(y[:, None] * [2.7, 2.7]), y


def test_fusion_beats_each_expert_at_equal_errors(stage, claims):
    X, y = claims
    scores = stage.fit(X, y).decision_function(X)
    assert metrics.eer(y, scores) < min(metrics.eer(y, column) for column in X.T)
    assert metrics.far(y, scores) == pytest.approx(metrics.frr(y, scores), abs=0.015)
    assert_array_equal(stage.predict(X), scores > 0)


def test_a_claims_score_does_not_depend_on_its_batch(stage, claims):
    X, y = claims
    alone = [stage.fit(X, y).decision_function(X[:1])[0], stage.decision_function(X[1:4])[2]]
    assert_array_equal(stage.decision_function(X)[[0, 3]], alone)


def test_distances_are_recognised(stage, claims):
    X, y = claims
    distances = np.column_stack([X[:, 0], 1 - X[:, 1]])
    expected = clone(stage).fit(X, y).decision_function(X)
    assert_allclose(stage.fit(distances, y).decision_function(distances), expected, atol=1e-6)


@pytest.mark.parametrize("row", [0, 1], ids=["genuine", "impostor"])
@pytest.mark.parametrize("outlier", [-5000, 5000, -np.inf, np.inf, np.nan])
def test_one_outlier_hardly_moves_the_boundary(stage, claims, row, outlier):
    X, y = claims
    expected = clone(stage).fit(X, y).predict(X)
    corrupted = X.copy()
    corrupted[row, 1] = outlier
    assert np.mean(stage.fit(corrupted, y).predict(X) != expected) <= 0.01


def test_failures_marked_with_an_outlier_do_not_raise_the_eer(stage, claims):
    X, y = claims
    corrupted = X.copy()
    corrupted[::53, 1] = -5000
    assert metrics.eer(y, stage.fit(corrupted, y).decision_function(X)) < 0.06


def test_one_score_of_minus_5000_does_not_move_the_threshold(claims):
    X, y = claims[0][:, :1], claims[1]
    expected = WeightedSumFuser().fit(X, y).threshold_
    X[X.argmin()] = -5000
    assert WeightedSumFuser().fit(X, y).threshold_ == expected


def test_scores_rise_from_minus_to_plus_infinity(stage, claims):
    levels = [-np.inf, -5000, -1, 0, 1, 2, 3, 5000, np.inf]
    grid = np.stack(np.meshgrid(levels, levels), axis=-1).reshape(-1, 2)
    scores = stage.fit(*claims).decision_function(grid).reshape(9, 9)
    assert np.isfinite(scores).all()
    assert (np.diff(scores, axis=0) >= 0).all() and (np.diff(scores, axis=1) >= 0).all()
    assert scores[0, 0] < 0 < scores[-1, -1]


@pytest.mark.parametrize("sign", [1, -1], ids=["score", "distance"])
def test_a_missing_opinion_never_raises_the_score(stage, claims, sign):
    X, y = claims[0] * [1, sign], claims[1]
    withheld = X * [1, np.nan]
    stage.fit(X, y)
    assert (stage.decision_function(withheld) <= stage.decision_function(X) + 1e-12).all()
    assert stage.predict([[np.nan, np.nan]])[0] == 0


def test_tied_scores_give_chance(stage):
    X, y = np.full((20, 2), 0.1), np.arange(20) % 2
    assert metrics.eer(y, stage.fit(X, y).decision_function(X)) == 0.5


@pytest.mark.parametrize("low, high", [(0, 1), (-np.inf, 1), (0, np.inf), (-np.inf, np.inf)])
def test_separated_scores_give_no_errors(stage, low, high):
    y = np.arange(20) % 2
    X = np.where(y, high, low)[:, None] * np.ones(2)
    assert_array_equal(stage.fit(X, y).predict(X), y)


@pytest.mark.parametrize("n_experts", [1, 5])
def test_any_number_of_experts(stage, n_experts):
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(3 * y[:, None], size=(400, n_experts))
    assert stage.fit(X, y).score(X, y) > 0.9


@given(
    X=arrays(float, (12, 2), elements=st.sampled_from([0, 0.5, 1, 7, -5000, np.inf, -np.inf])),
    stage=st.sampled_from(FUSERS + PIPELINES),
)
def test_any_small_table_gives_finite_scores(X, stage):
    assert np.isfinite(clone(stage).fit(X, np.arange(12) % 2).decision_function(X)).all()


@pytest.mark.parametrize("estimator", FUSERS + MAPPERS[:1], ids=repr)
@pytest.mark.parametrize("words", [("impostor", "genuine"), ("Nontarget", "Target")], ids=str)
def test_label_words_name_the_converter(estimator, words, claims):
    with pytest.raises(InputError, match=r"io\.genuine_labels"):
        clone(estimator).fit(claims[0], pd.Series(np.take(words, claims[1])))


@pytest.mark.parametrize("labels", [(-1, 1), (False, True), (0.0, 1.0)], ids=str)
def test_the_greater_label_is_genuine(labels, claims):
    X, y = claims
    assert LogisticFuser().fit(X, np.take(labels, y)).predict([[3, 3]])[0] == labels[1]


@pytest.mark.parametrize(
    "labels, message", [([1, 1, 1], "one class"), ([0, 1, 2], "3 classes"), ([0, 1, None], "NaN")]
)
def test_unusable_labels(labels, message):
    with pytest.raises(InputError, match=message):
        LogisticFuser().fit(np.eye(3), labels)


def test_no_complete_genuine_claim(claims):
    X, y = claims
    X[y == 1, 1] = np.nan
    with pytest.raises(InputError, match="every expert has an opinion"):
        WeightedSumFuser().fit(X, y)
    with pytest.raises(InputError, match="'x1' has no opinion on any genuine claim"):
        SigmoidOpinionMapper().fit(X, y)


@pytest.fixture
def table(claims):
    X, y = claims
    return pd.DataFrame({"q": np.linspace(0, 1, len(y)), "speech": X[:, 1], "face": X[:, 0]}), y


@pytest.mark.parametrize("fuser", [WeightedSumFuser(), LogisticFuser(), RuleFuser()], ids=repr)
def test_quality_columns_are_no_opinions(fuser, table):
    X, y = table
    opinions = X[["speech", "face"]]
    expected = clone(fuser).fit(opinions, y).decision_function(opinions)
    assert_allclose(clone(fuser).set_params(quality="q").fit(X, y).decision_function(X), expected)


def test_names_and_indices_agree(table):
    X, y = table
    named = make_pipeline(
        SigmoidOpinionMapper(quality="q"), NoiseAdaptiveFuser(quality=["q"], noisy="speech")
    )
    numbered = make_pipeline(SigmoidOpinionMapper(0), NoiseAdaptiveFuser(quality=0, noisy=-2))
    with pytest.raises(ValueError, match=r"earlier steps drop the names.*set_output"):
        named.fit(X, y)
    named.set_output(transform="pandas").fit(X, y)
    assert_array_equal(named.decision_function(X), numbered.fit(X, y).decision_function(X))


@pytest.mark.parametrize(
    "roles, message",
    [
        ({"noisy": "voice"}, "the columns are"),
        ({"quality": 3}, "the last column of X is 2"),
        ({"quality": [0, "q"]}, "twice"),
        ({"quality": [0, 1, 2]}, "leaving no opinion"),
        ({"quality": "q", "noisy": 0}, "also a quality column"),
        ({"quality": [True, False, False]}, "names or indices"),
    ],
)
def test_invalid_roles(roles, message, table):
    with pytest.raises((ValueError, TypeError), match=message):
        NoiseAdaptiveFuser(**roles).fit(*table)


def test_model_selection(claims):
    X, y = claims
    search = GridSearchCV(
        make_pipeline(SigmoidOpinionMapper(), WeightedSumFuser()),
        {"weightedsumfuser__weights": [(1, 0), (0.5, 0.5), (0, 1)]},
        scoring=metrics.neg_hter_scorer,
    ).fit(X, y)
    assert search.best_params_ == {"weightedsumfuser__weights": (0.5, 0.5)}
    scores = cross_val_predict(search.best_estimator_, X, y, method="decision_function")
    assert metrics.hter(y, scores) < 0.04


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("cached", [False, True])
def test_a_mappers_quality_column_is_no_expert_of_the_next_step(table, output, cached, tmp_path):
    X, y = table
    X = X.assign(q=y.astype(float))  # as an expert, it would be perfect
    opinions = X[["speech", "face"]]
    steps = TanhOpinionMapper(), SigmoidOpinionMapper(), WeightedSumFuser()
    expected = clone(make_pipeline(*steps)).fit(opinions, y).decision_function(opinions)
    pipeline = make_pipeline(*steps, memory=str(tmp_path) if cached else None)
    pipeline.set_params(tanhopinionmapper__quality="q").set_output(transform=output)
    for _ in range(1 + cached):
        assert_allclose(pipeline.fit(X, y).decision_function(X), expected)
        assert pipeline[-1].quality_columns_.tolist() == [0]


def test_a_fuser_ignores_a_mappers_quality_column_that_it_does_not_declare(table):
    X, y = table
    pipeline = make_pipeline(SigmoidOpinionMapper(["q", "snr"]), NoiseAdaptiveFuser(quality=0))
    fuser = pipeline.fit(X.assign(snr=30.0), y)[-1]
    assert (fuser.quality_columns_.tolist(), fuser.opinion_columns_.tolist()) == ([0], [1, 2])


def test_the_record_of_quality_columns_follows_rows_and_not_columns(table):
    X, y = table
    mapped = SigmoidOpinionMapper("q").fit_transform(X, y)
    assert RuleFuser().fit(mapped[:600], y[:600]).opinion_columns_.tolist() == [1, 2]
    assert RuleFuser().fit(mapped[:, 1:], y).opinion_columns_.tolist() == [0, 1]
    assert isinstance(mapped.mean(), float)


class MeanFuser(BaseFuser):
    def _fit(self, opinions, quality, genuine):
        self.threshold_ = opinions.mean()

    def _decide(self, opinions, quality):
        return opinions.mean(axis=1) - self.threshold_


@pytest.mark.parametrize(
    "estimator",
    [*FUSERS, *MAPPERS, PiecewiseLinearFuser(method="paper"), RobustOpinionMapper(0), MeanFuser()],
    ids=repr,
)
def test_weights_equal_repeated_claims(estimator, claims):
    X, y = claims[0][:300], claims[1][:300]
    X[::50, 0] = 1.0 if isinstance(estimator, MeanFuser) else np.nan
    counts = np.random.default_rng(1).integers(4, size=len(y))
    method = "transform" if hasattr(estimator, "transform") else "decision_function"
    weighted = getattr(clone(estimator).fit(X, y, counts), method)(X)
    repeated = clone(estimator).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted, getattr(repeated, method)(X), atol=1e-7)
    unweighted = getattr(clone(estimator).fit(X, y), method)(X)
    assert not np.allclose(weighted, unweighted, equal_nan=True)
    normalised = clone(estimator).fit(X, y, np.full(len(y), 1 / 1024))
    assert_allclose(getattr(normalised, method)(X), unweighted, atol=1e-7)


def test_fractional_weights_reach_a_fuser_whose_hook_takes_none(claims):
    X, y = claims
    weights = np.random.default_rng(1).exponential(size=len(y)) * (1 + y)
    expected = np.average(X.mean(axis=1), weights=weights)
    assert MeanFuser().fit(X, y, weights).threshold_ == pytest.approx(expected, abs=0.003)
