"""Simulated people whose captures are vectors, so that thousands of claims take no time."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from skbiofuse import EmbeddingScorer, ScoreNormalizer, Verifier

WIDTH = 48


def people(names, n_each, seed=0, world=0):
    """Samples with the columns ``a`` and ``b``. A name is the same person throughout a world."""
    rng = np.random.default_rng([seed, world])
    y = np.repeat(list(names), n_each)
    traits = {
        name: np.random.default_rng([name, world, 1]).normal(size=(2, WIDTH)) for name in names
    }
    vectors = np.array([traits[name] for name in y]) + rng.normal(0, 0.7, (len(y), 2, WIDTH))
    return pd.DataFrame({"a": list(vectors[:, 0]), "b": list(vectors[:, 1])}), y


def verifier(scorer=None, **options):
    scorer = scorer or ScoreNormalizer(
        EmbeddingScorer(center=True), prior_mean=0, prior_deviation=0.15, prior_weight=4
    )
    return Verifier([("first", scorer, "a"), ("second", scorer, "b")], **options)


def stranger_rate(fitted, world=0, among=slice(None), **changes):
    X, _ = people(range(1000, 1200), 1, world=world)
    return np.mean(fitted.compare(X.assign(**changes))[:, among] > fitted.threshold_)


class Jitter(TransformerMixin, BaseEstimator):
    """A degrader of vectors."""

    def __init__(self, random_state=0):
        self.random_state = random_state

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        seeds = [[self.random_state, int(1e6 * abs(row[0]))] for row in X]
        return X + [np.random.default_rng(seed).normal(size=WIDTH) for seed in seeds]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
