import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from skbiofuse import metrics
from skbiofuse.fusion import LogisticFuser


def make_gaussian_claims(n_claims):
    y = np.arange(n_claims) % 10 == 0
    return np.random.default_rng(0).normal(y[:, None] * np.array([1.0, 2.0])), y


@pytest.mark.parametrize("n_claims", [500, 50_000])
@pytest.mark.parametrize("prior", [0.5, 0.01])
def test_minimises_the_stated_loss(n_claims, prior):
    X, y = make_gaussian_claims(n_claims)

    def compute_loss(theta):
        odds = X @ theta[:2] + theta[2] + logit(prior)
        genuine_loss, impostor_loss = np.logaddexp(0, -odds[y]), np.logaddexp(0, odds[~y])
        return prior * genuine_loss.mean() + (1 - prior) * impostor_loss.mean()

    fuser = LogisticFuser(prior=prior, alpha=1e-9).fit(X, y)
    expected = minimize(compute_loss, np.zeros(3), tol=1e-9).x
    assert_allclose([*fuser.coef_[0], *fuser.intercept_], expected, atol=1e-4)


def test_recovers_the_true_likelihood_ratio():
    fuser = LogisticFuser().fit(*make_gaussian_claims(200_000))
    assert_allclose([*fuser.coef_[0], *fuser.intercept_], [1, 2, -2.5], atol=0.05)
    assert_allclose(fuser.predict_proba([[0.5, 2]]), [expit([-2, 2])], atol=0.01)


def test_units_do_not_matter():
    X, y = make_gaussian_claims(500)
    other = X * [1e-6, 1e6] + [5, -1e9]
    expected = LogisticFuser().fit(X, y).decision_function(X)
    assert_allclose(LogisticFuser().fit(other, y).decision_function(other), expected, atol=1e-6)


def test_separable_claims_give_moderate_ratios():
    X, y = make_gaussian_claims(500)
    X[y] += 20
    ratios = LogisticFuser().fit(X, y).decision_function(X)
    assert (np.where(y, ratios, -ratios) > 3).all() and abs(ratios).max() < 15


def test_a_duplicate_expert_does_not_change_scores():
    X, y = make_gaussian_claims(5000)
    duplicated = X[:, [0, 1, 1]]
    expected = LogisticFuser().fit(X, y).decision_function(X)
    assert_allclose(
        LogisticFuser().fit(duplicated, y).decision_function(duplicated), expected, atol=0.01
    )


@pytest.mark.parametrize("params", [{"prior": 0}, {"prior": 1}, {"alpha": 0}], ids=str)
def test_invalid_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        LogisticFuser(**params).fit(*make_gaussian_claims(50))


def test_agrees_with_scikit_learn_on_real_scores(data_dir):
    table = pd.read_csv(data_dir / "scores" / "sasv-dev.csv")
    X, y = table[["asv_score", "cm_score"]], table["sasv_label"] == 1
    peer = LogisticRegression(class_weight="balanced").fit(X, y).decision_function(X)
    actual = LogisticFuser().fit(X, y).decision_function(X)
    assert metrics.cllr(y, peer) - 0.002 < metrics.cllr(y, actual) <= metrics.cllr(y, peer)
