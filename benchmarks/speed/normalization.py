"""AS-norm of a trial list beside a plain NumPy script, on synthetic float32 embeddings."""

from functools import partial

import numpy as np

from skbiofuse import ScoreNormalizer
from skbiofuse.base import make_batch_slices

from ..common import race, show

N_TRIALS, COHORT_SIZE, N_TOP, N_FEATURES = 500_000, 5000, 300, 192


def score_with_numpy(models, probes, cohort, claims, rows):
    """Apply the formula of Matejka et al. (2017), with each vector's statistics computed once."""
    models, probes, cohort = (
        x / np.linalg.norm(x, axis=1, keepdims=True) for x in (models, probes, cohort)
    )
    raw, scores = np.einsum("ij,ij->i", models[claims], probes[rows]), 0
    for vectors, indices in ((models, claims), (probes, rows)):
        top = np.sort(vectors @ cohort.T, axis=1)[:, -N_TOP:]
        scores += (raw - top.mean(axis=1)[indices]) / top.std(axis=1, ddof=1)[indices] / 2
    return scores


def score_with_normalizer(models, probes, cohort, claims, rows):
    normalizer = ScoreNormalizer(method="as", n_top=N_TOP)
    normalizer.fit(models, np.arange(len(models)), background=cohort)
    return normalizer.score_claims(probes, claims, rows=rows)


def compute_cohort_scores(models, probes, cohort):
    for vectors in (models, probes):
        for batch in make_batch_slices(len(vectors), 500):
            vectors[batch] @ cohort.T


def measure():
    rng = np.random.default_rng(0)
    for n_models, n_probes in [(500, 1000), (1000, 10_000), (5000, 5000)]:
        sizes = n_models, n_probes, COHORT_SIZE
        vectors = [rng.standard_normal((size, N_FEATURES), np.float32) for size in sizes]
        trials = np.divmod(rng.choice(n_models * n_probes, N_TRIALS, replace=False), n_probes)
        ours, plain = (
            partial(score, *vectors, *trials) for score in (score_with_normalizer, score_with_numpy)
        )
        np.testing.assert_allclose(ours(), plain(), atol=1e-3)
        name = f"AS-norm, {N_TRIALS:,} trials of {n_models:,} models and {n_probes:,} probes"
        products = partial(compute_cohort_scores, *vectors)
        peers = {"NumPy script": (plain, 2), "its two matrix products alone": (products, None)}
        yield from race(name, ours, peers, repeat=7)


if __name__ == "__main__":
    show(measure())
