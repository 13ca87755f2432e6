import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, permutation_test_score

from skbiofuse import InputError, RuleFuser, evaluation, metrics
from skbiofuse.evaluation import ClaimsSplit, errors_per_group, errors_per_person

# 16 people are enrolled, and 4 more only pose as them.
PEOPLE = np.indices((16, 20, 4)).reshape(3, -1)[:2].T
GENUINE = PEOPLE[:, 0] == PEOPLE[:, 1]
X = np.random.default_rng(0).normal(3 * GENUINE)[:, None]


@pytest.mark.parametrize("n_groups", [3, 5])
def test_nobody_is_on_both_sides_and_every_claim_is_tested_once(n_groups):
    splitter = ClaimsSplit(n_groups)
    splits = list(splitter.split(X, groups=PEOPLE))
    assert len(splits) == splitter.get_n_splits()
    for train, test in splits:
        assert set(PEOPLE[train].ravel()).isdisjoint(PEOPLE[test].ravel())
        assert set(GENUINE[train]) == set(GENUINE[test]) == {True, False}
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(X)))


def test_people_may_be_columns_of_x():
    table = pd.DataFrame(PEOPLE.astype(str), columns=["claimed", "actual"])
    by_name = next(ClaimsSplit(columns=("claimed", "actual")).split(table))
    np.testing.assert_array_equal(by_name[1], next(ClaimsSplit().split(X, groups=PEOPLE))[1])


def test_claims_split_works_with_and_without_metadata_routing():
    model, cv = LogisticRegression(), ClaimsSplit(3)
    scores = cross_val_predict(model, X, GENUINE, groups=PEOPLE, cv=cv, method="decision_function")
    assert metrics.eer(GENUINE, scores) < 0.15
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {"tol": [1e-3]}, cv=cv, scoring=metrics.neg_eer_scorer)
        assert search.fit(X, GENUINE, groups=PEOPLE).best_score_ > -0.15


@pytest.mark.parametrize(
    ("groups", "message"),
    [(None, "claimed and actual"), (PEOPLE[:, 0], "shape"), (PEOPLE % 4, "need 10")],
)
def test_unusable_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        next(ClaimsSplit().split(X, groups=groups))


def test_errors_per_group_counts_every_claim():
    groups = pd.Series(["a", "a", "a", None], index=[9, 8, 7, 6])
    table = errors_per_group([1, 1, 0, 0], [2, -np.inf, 1, 2], groups, threshold=1)
    assert table.loc["a"].tolist()[:7] == [2, 1, 0, 1, 0, 0.5, pytest.approx(1 / 3)]
    assert table["far"].tolist() == [0, 1]


def test_errors_per_person_include_strangers():
    table = errors_per_person(GENUINE, PEOPLE[:, 1] == 19, *PEOPLE.T)
    assert table.loc[19, ["n_genuine", "n_posing", "posing_far"]].tolist() == [0, 64, 1]
    assert table.loc[0, ["far", "frr", "posing_far"]].tolist() == [1 / 19, 1, 0]


@pytest.fixture
def scored_claims():
    rng = np.random.default_rng(0)
    claimed, actual, _ = np.indices((20, 20, 3)).reshape(3, -1)
    genuine = claimed == actual
    return genuine, rng.normal(4 * genuine - 2) + rng.normal(size=20)[actual], claimed, actual


def test_several_grouping_columns_give_a_row_per_combination(scored_claims):
    genuine, scores, claimed, actual = scored_claims
    keys = pd.DataFrame({"site": np.where(claimed < 10, "a", None), "odd": actual % 2 == 1})
    table = evaluation.errors_per_group(genuine, scores, keys.set_axis(keys.index + 5))
    assert table.index.names == ["site", "odd"] and len(table) == 4
    rows = (claimed < 10) & (actual % 2 == 1)
    row = table.loc["a", True]
    assert row["far"] == metrics.far(genuine[rows], scores[rows])
    expected = binomtest(int(row["n_false_accepts"]), int(row["n_impostor"])).proportion_ci()
    assert row[["far_low", "far_high"]].tolist() == pytest.approx(list(expected))
    for other in (keys.to_numpy(), keys.to_dict("list")):
        np.testing.assert_array_equal(evaluation.errors_per_group(genuine, scores, other), table)


def test_group_intervals_over_people_agree_with_confidence_intervals(scored_claims):
    genuine, scores, claimed, actual = scored_claims
    groups, people = np.zeros(len(scores)), {"claimed": claimed, "actual": actual}
    row = evaluation.errors_per_group(genuine, scores, groups, **people).iloc[0]
    expected = evaluation.confidence_intervals(genuine, scores, **people).loc["far"]
    assert row[["far_low", "far_high"]].tolist() == pytest.approx(
        expected[["low", "high"]].tolist()
    )
    independent = evaluation.errors_per_group(genuine, scores, groups).iloc[0]
    assert row["far_low"] < independent["far_low"] < independent["far_high"] < row["far_high"]
    by_class = evaluation.errors_per_group(genuine, scores, genuine, **people)
    assert by_class["far_high"].isna().tolist() == [False, True]


@pytest.mark.parametrize("form", ["people", "people and strata", "routed groups"])
def test_permutation_test_score_keeps_people_apart(scored_claims, form):
    genuine, scores, claimed, actual = scored_claims
    people = np.column_stack([claimed, actual])
    params = {
        "people": {"cv": evaluation.ClaimsSplit(3, people=people)},
        "people and strata": {"cv": evaluation.ClaimsSplit(3, people=people), "groups": claimed},
        "routed groups": {"cv": evaluation.ClaimsSplit(3), "params": {"groups": people}},
    }[form]
    with config_context(enable_metadata_routing=form == "routed groups"):
        score, null_scores, p_value = permutation_test_score(
            RuleFuser(),
            scores[:, None],
            genuine,
            scoring=metrics.neg_eer_scorer,
            n_permutations=9,
            **params,
        )
    assert score > -0.2 and null_scores.max() < -0.35 and p_value == 0.1
