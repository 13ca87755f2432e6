import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbiofuse.fusion import RobustOpinionMapper, SigmoidOpinionMapper, TanhOpinionMapper


@pytest.fixture
def claims():
    y = np.arange(500) % 5 == 0
    return np.random.default_rng(0).normal(y[:, None] * [4, 30], [1, 10]), y


def test_sigmoid_follows_equations_10_and_11(claims):
    X, y = claims
    mean, deviation = X[y].mean(axis=0), X[y].std(axis=0)
    tau = (X - (mean - 2 * deviation)) / (2 * deviation)
    assert_allclose(SigmoidOpinionMapper().fit_transform(X, y), 1 / (1 + np.exp(-tau)))


def test_tanh_follows_its_formula(claims):
    X, y = claims
    median = np.median(X[y], axis=0)
    deviation = 1.4826 * np.median(abs(X[y] - median), axis=0)
    expected = (np.tanh(0.01 * (X - median) / deviation) + 1) / 2
    assert_allclose(TanhOpinionMapper().fit_transform(X, y), expected)


def test_robust_follows_the_1999_paper(claims):
    X, y = claims
    speech, distance = X[:, 0], 50 - X[:, 1]

    def compute_median_and_rms(values):
        return np.median(values), np.sqrt(np.mean((values - np.median(values)) ** 2))

    median, deviation = compute_median_and_rms(speech)
    median, deviation = compute_median_and_rms(speech[abs(speech - median) <= 2 * deviation])
    below_cap = distance[distance <= 60]
    standard = [
        (speech - median) / deviation,
        (below_cap.mean() - np.minimum(distance, 60)) / below_cap.std(),
    ]
    mapped = RobustOpinionMapper(capped=1, cap=60).fit_transform(np.c_[speech, distance], y)
    assert_allclose(mapped, 0.5 + np.transpose(standard) / 16)


def test_the_default_cap_limits_only_unfavourable_opinions(claims):
    mapper = RobustOpinionMapper(capped=0).fit(*claims)
    mapped = mapper.transform([[-4, -40], [-6, -60], [4, 40], [6, 60]])
    assert mapped[0, 0] == mapped[1, 0] > 0
    assert mapped[0, 1] > mapped[1, 1]
    assert (mapped[3] > mapped[2]).all()


@pytest.mark.parametrize(
    "params, message",
    [({"cap": 1}, "names no column"), ({"capped": 0, "cap": 99}, "every"), ({"span": 0}, "span")],
)
def test_invalid_robust_parameters(params, message, claims):
    with pytest.raises(ValueError, match=message):
        RobustOpinionMapper(**params).fit(*claims)


@pytest.mark.parametrize("kind", [SigmoidOpinionMapper, TanhOpinionMapper, RobustOpinionMapper])
def test_quality_and_nan_pass_through(kind, claims):
    X, y = claims
    table = pd.DataFrame({"face": X[:, 0], "snr": X[:, 1]})
    table.loc[:2, "face"] = [np.nan, np.inf, -np.inf]
    original = table.copy()
    mapped = kind(quality="snr").set_output(transform="pandas").fit_transform(table, y)
    assert_array_equal(mapped["snr"], table["snr"])
    assert_array_equal(mapped["face"][:3], [np.nan, 1, 0])
    assert mapped["face"][3:].between(0, 1).all()
    assert table.equals(original)


def test_an_uninformative_expert_is_not_reversed():
    X = np.random.default_rng(0).normal(size=(200, 40))
    assert (SigmoidOpinionMapper().fit(X, np.arange(200) % 2).signs_ == 1).all()
