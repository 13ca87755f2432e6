import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from skbiofuse import InputError, io, metrics
from skbiofuse.metrics._thresholds import _compute_eer_in_window

INF = np.inf
score = st.sampled_from([-INF, -5000.0, -1.0, 0.0, 0.5, 1.0, np.nextafter(1, 2), 3.0, 1e18, INF])
classes = st.lists(score, min_size=1, max_size=50)


def make_claims(genuine, impostor):
    return np.repeat([1, 0], [len(genuine), len(impostor)]), np.array([*genuine, *impostor], float)


def make_gaussian_claims(n_claims, share=0.3, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_claims) < share).astype(int)
    return y, rng.normal(4 * y - 2, 2)


@settings(max_examples=200)
@given(classes, classes, st.sampled_from([0, 0.1, 0.29, 1]))
def test_metrics_match_trying_every_threshold(genuine, impostor, target):
    y, s = make_claims(genuine, impostor)
    thresholds = np.unique([-INF, *s])
    far = np.array([np.mean(np.greater(impostor, cut)) for cut in thresholds])
    frr = np.array([np.mean(np.less_equal(genuine, cut)) for cut in thresholds])
    result = metrics.summary(y, s, "eer", far=target, prior=0.2, cost_fa=3)

    assert np.allclose(metrics.error_curve(y, s)[:2], [far, frr])
    closest = np.isclose(abs(far - frr), abs(far - frr).min())
    assert result["eer"] == pytest.approx((far + frr)[closest].min() / 2)
    assert result["eer"] == pytest.approx(metrics.hter(y, s, metrics.eer_threshold(y, s)))
    assert result["success_rate"] == pytest.approx((1 - far - frr).max())
    assert result["min_dcf"] == pytest.approx((frr + 12 * far).min())
    assert result["frr_at_far"] == pytest.approx(frr[far <= target].min())
    assert metrics.far(y, s, result["far_threshold"]) == pytest.approx(far[far <= target].max())
    assert result["convex_hull_eer"] <= 0.5 + 1e-12
    assert result["min_cllr"] <= min(result["cllr"], 1) + 1e-12


@pytest.mark.parametrize(
    ("genuine", "impostor", "eer", "threshold"),
    [
        ([2, 2], [2, 2, 2], 0.5, 2),
        ([3, 4], [1, 2], 0, 2.5),
        ([3, 4], [-5000, 2], 0, 2.5),
        ([INF], [-INF], 0, 0),
        ([3, INF], [-INF, 1], 0, 2),
        ([1, 2], [3, 4], 1, 2.5),
    ],
)
def test_ties_separation_and_outliers(genuine, impostor, eer, threshold):
    y, s = make_claims(genuine, impostor)
    assert (metrics.eer(y, s), metrics.eer_threshold(y, s)) == (eer, threshold)


def test_summary_agrees_with_each_function():
    y, s = make_gaussian_claims(2000)
    s[y == 0] = np.where(np.arange((y == 0).sum()) < 20, -INF, s[y == 0])
    result = metrics.summary(y, s)
    functions = (set(result) & set(metrics.__all__)) - {"failure_to_acquire"}
    assert len(functions) == 13
    for name in functions:
        assert result[name] == pytest.approx(getattr(metrics, name)(y, s)), name
    assert result["failure_to_acquire"] == metrics.failure_to_acquire(s) == 0.01
    assert result["convex_hull_eer"] == metrics.eer(y, s, convex_hull=True)


def test_actual_dcf_decides_at_the_bayes_threshold():
    y, s = make_gaussian_claims(2000)
    threshold = np.log(0.9 * 2 / (0.1 * 3))
    cost = 0.3 * metrics.frr(y, s, threshold) + 1.8 * metrics.far(y, s, threshold)
    assert metrics.actual_dcf(y, s, 0.1, cost_fr=3, cost_fa=2) == pytest.approx(cost / 0.3)


def test_expected_performance_on_its_own_claims_is_the_least_weighted_error():
    y, s = make_gaussian_claims(500)
    weights = np.array([0.1, 0.5, 0.97])
    far, frr = metrics.expected_performance(y, s, y, s, weights)
    all_far, all_frr, _ = metrics.error_curve(y, s)
    minimum = (np.outer(weights, all_far) + np.outer(1 - weights, all_frr)).min(axis=1)
    assert weights * far + (1 - weights) * frr == pytest.approx(minimum)


@pytest.mark.parametrize("share", [0.00002, 0.001, 0.5, 0.99])
@pytest.mark.parametrize("shape", ["smooth", "tied", "separated", "equal", "failed", "inverted"])
def test_eer_of_many_scores_is_exactly_that_of_a_full_sort(share, shape):
    y, s = make_gaussian_claims(150_000, share)
    s = {
        "smooth": s,
        "tied": s.round(),
        "separated": s + 100 * y,
        "equal": 0 * s,
        "failed": np.where(np.arange(len(s)) % 3, -INF, s),
        "inverted": -s,
    }[shape]
    assert metrics.eer(y, s) == metrics.summary(y, s)["eer"]


def test_ordinary_scores_take_the_window():
    y, s = make_gaussian_claims(150_000)
    assert _compute_eer_in_window(y == 1, s) == pytest.approx(0.1587, abs=0.005)


@pytest.mark.parametrize("labels", [[True, False], [1.0, 0.0], [1, -1], pd.Series([1, 0], [7, 3])])
def test_label_types(labels):
    assert metrics.hter(labels, [[1], [-1]]) == 0


@pytest.mark.parametrize(
    ("y", "s", "message"),
    [
        (["genuine", "impostor"], [1, 0], "genuine_labels"),
        ([1, 2], [1, 0], "genuine_labels"),
        ([1, 0, -1], [1, 0, 0], "genuine_labels"),
        ([1, 0], [1, np.nan], "row 1: the score is NaN"),
        ([1, 0], [1], "2 claims but y_score has 1"),
        ([1, 0], [[1, 0], [0, 1]], "one value per claim"),
        ([1, 1], [1, 0], "no impostor claims"),
        ([], [], "there are no"),
    ],
)
@pytest.mark.parametrize("metric", [metrics.eer, metrics.hter, metrics.summary])
def test_invalid_claims_are_refused(metric, y, s, message):
    with pytest.raises(InputError, match=message):
        metric(y, s)


@pytest.mark.parametrize(
    "option",
    [{"far": 5}, {"prior": 1}, {"cost_fa": 0}, {"threshold": np.nan}, {"threshold": "err"}],
)
def test_invalid_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))[:4]):
        metrics.summary([0, 1], [0, 1], **option)


def test_scorers_work_in_model_selection():
    y, s = make_gaussian_claims(600)
    X = s[:, None]
    weights = {"class_weight": [{0: 100, 1: 1}, "balanced"]}
    search = GridSearchCV(LogisticRegression(), weights, scoring=metrics.neg_hter_scorer).fit(X, y)
    assert search.best_params_ == {"class_weight": "balanced"}
    assert metrics.neg_eer_scorer(search, X, y) == -metrics.eer(y, s)
    assert metrics.neg_min_cllr_scorer(search, X, y) == pytest.approx(-metrics.min_cllr(y, s))
    assert metrics.neg_min_dcf_scorer(search, X, y) == pytest.approx(-metrics.min_dcf(y, s))
    tree = DecisionTreeClassifier(max_depth=3)
    assert -0.25 < cross_val_score(tree, X, y, scoring=metrics.neg_eer_scorer).mean() < -0.1


def test_the_published_eer_of_the_sasv_sum(data_dir):
    table = io.read_scores(data_dir / "scores" / "sasv-dev.csv")
    assert round(100 * metrics.eer(table.genuine, table.scores.sum(axis=1)), 2) == 13.87


@pytest.mark.parametrize("kind", ["real", "tied"])
def test_agreement_with_llreval_and_scikit_learn(kind, request):
    from benchmarks.metrics import compute_differences, load_real_sets, make_tied_sets

    sets = (
        load_real_sets(request.getfixturevalue("data_dir")) if kind == "real" else make_tied_sets()
    )
    table = pd.DataFrame([compute_differences(y, s) for _, y, s in sets])
    assert len(table) >= 6
    assert (table < 1e-9).all(axis=None)
