import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbiofuse import metrics
from skbiofuse.fusion import RuleFuser


@pytest.mark.parametrize(
    "rule, combine", [("sum", np.sum), ("product", np.prod), ("min", np.min), ("max", np.max)]
)
def test_rules_follow_their_names(rule, combine):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).beta(2 + 4 * y[:, None], 3, size=(200, 3))
    combined = combine(X, axis=1)
    expected = combined - metrics.eer_threshold(y, combined)
    assert_allclose(RuleFuser(rule).fit(X, y).decision_function(X), expected)


def test_two_bad_opinions_do_not_multiply_to_a_good_one():
    fuser = RuleFuser("product").fit([[-2, -3], [-3, -2], [2, 3], [3, 2]], [0, 0, 1, 1])
    assert fuser.predict([[-9, -9], [2, 2]]).tolist() == [0, 1]


def test_a_misspelt_rule_is_an_error():
    with pytest.raises(ValueError, match="rule must be one of"):
        RuleFuser("mean").fit([[0], [1]], [0, 1])


def test_the_published_sasv_baseline(data_dir):
    table = pd.read_csv(data_dir / "scores" / "sasv-dev.csv")
    X, y = table[["asv_score", "cm_score"]], table["sasv_label"] == 1
    assert round(100 * metrics.eer(y, RuleFuser().fit(X, y).decision_function(X)), 2) == 13.87
