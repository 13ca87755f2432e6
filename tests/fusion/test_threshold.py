"""Thresholds for a false acceptance rate."""

import numpy as np
import pytest

from skbiofuse import LLRSumFuser, ThresholdFuser
from skbiofuse.fusion._tail import compute_prediction_factor, compute_upper_bounds

y = np.arange(40_000) % 2
X = np.random.default_rng(0).normal([2, 3] * y[:, None], [1, 2])
IMPOSTORS = np.random.default_rng(1).normal(0, [1, 2], (50_000, 2))


@pytest.mark.parametrize("fuser_class", [LLRSumFuser, ThresholdFuser])
@pytest.mark.parametrize("rate", [0.1, 0.015, 0.002])
@pytest.mark.parametrize("is_missing", [(False, False), (True, False), (False, True)])
def test_the_rate_holds_whichever_expert_is_missing(fuser_class, rate, is_missing):
    fuser = fuser_class(target_far=0.5, allow_missing=True).fit(X, y).set_target_far(rate)
    assert rate / 4 < fuser.predict(np.where(is_missing, np.nan, IMPOSTORS)).mean() < 1.1 * rate


def test_a_missing_opinion_rejects_unless_allowed():
    assert ThresholdFuser().fit(X, y).score_samples([[9, np.nan]]).tolist() == [-np.inf]


def test_the_worst_condition_sets_the_threshold():
    fuser, conditions = LLRSumFuser(target_far=0.01).fit(X, y), np.arange(len(y)) % 20 == 0
    scores = fuser.score_subsets(X) + 5 * conditions[:, None]
    threshold = fuser.fit_thresholds(scores, y, conditions=conditions).threshold_
    assert 0.003 < np.mean(scores[conditions, 0] > threshold) <= 0.01


def test_rates_beyond_the_data_are_met_conservatively():
    scores, rates = np.random.default_rng(0).normal(size=2000), np.array([0.01, 1e-6])
    usual, extreme = compute_upper_bounds(scores, np.arange(2000), rates)
    assert usual == pytest.approx(2.33, abs=0.15)
    assert extreme > 4.75  # the normal's own quantile
    few, more, many = (compute_prediction_factor(0.01, count) for count in (3, 30, 3000))
    assert few > more > many > 1
