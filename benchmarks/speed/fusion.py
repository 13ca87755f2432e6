"""Fitting the fusers to many synthetic claims, beside scikit-learn's logistic regression."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.common import race, show
from skbiofuse.fusion import (
    LogisticFuser,
    PiecewiseLinearFuser,
    SigmoidOpinionMapper,
    WeightedSumFuser,
)


def make_scores(n_claims, n_experts, genuine_share):
    rng = np.random.default_rng(0)
    y = (rng.random(n_claims) < genuine_share).astype(int)
    separation = np.linspace(2, 3, n_experts) * np.sqrt(2 / n_experts)
    return rng.normal(size=(n_claims, n_experts)) + y[:, None] * separation, y


def against_logistic_regression(name, fuser, shape, target=None):
    X, y = make_scores(*shape)
    peers = {
        f"LogisticRegression {solver}": (
            partial(LogisticRegression(class_weight="balanced", solver=solver).fit, X, y),
            target,
        )
        for solver in ("lbfgs", "newton-cholesky")
    }
    return race(f"{name}, {shape[0]:,} claims x {shape[1]}", partial(fuser.fit, X, y), peers)


def measure():
    for shape, target in [
        ((1_000_000, 2, 0.01), 2),
        ((1_000_000, 4, 0.5), 2),
        ((300_000, 20, 0.03), None),
        ((5_000, 2, 0.03), None),
    ]:
        yield from against_logistic_regression("Logistic fusion", LogisticFuser(), shape, target)
    for name, fuser, n_experts in [
        ("Weight search", WeightedSumFuser(), 2),
        ("Weight search", WeightedSumFuser(), 20),
        ("Piece-wise linear", make_pipeline(SigmoidOpinionMapper(), PiecewiseLinearFuser()), 2),
    ]:
        yield from against_logistic_regression(name, fuser, (300_000, n_experts, 0.03))


if __name__ == "__main__":
    show(measure())
