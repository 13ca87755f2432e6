"""Gaussian mixtures beside scikit-learn's, on synthetic float32 frames of 37 values."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from skbiofuse import CohortGMMScorer, FrameSets, UBMGMMScorer

from ..common import race, show
from . import _floors


def speakers(n_captures, n_frames, width=37, seed=0):
    rng = np.random.default_rng(seed)
    sounds = np.random.default_rng(0).normal(size=(32, width))
    frames = sounds[rng.integers(32, size=(n_captures, n_frames))]
    frames += rng.normal(size=frames.shape) + 0.3 * rng.normal(size=(n_captures, 1, width))
    return FrameSets.from_list(list(frames.astype(np.float32)))


def stock(frames, n_components, n_iter=10):
    """GaussianMixture at its quickest: diagonal, float32, no k-means."""
    mixture = GaussianMixture(
        n_components,
        covariance_type="diag",
        max_iter=n_iter,
        tol=0,
        reg_covar=1e-3,
        init_params="random_from_data",
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return mixture.fit(frames)


def client_training(n_people, n_frames, size, target):
    sets = speakers(n_people, n_frames)
    return race(
        f"EM, {n_people} people x {n_frames} frames x {size} Gaussians",
        lambda: CohortGMMScorer(size, n_cohort=0).fit(sets, np.arange(n_people)),
        {"GaussianMixture": (lambda: [stock(frames, size) for frames in sets], target)},
        repeat=5,
    )


def background_training(n_frames, size, target):
    sets = speakers(1, n_frames)
    ours = CohortGMMScorer(size, n_cohort=0)
    peer = {"GaussianMixture": (lambda: stock(sets.frames, size), target)}
    return race(f"EM, {n_frames} frames x {size} Gaussians", lambda: ours.fit(sets, [0]), peer, 1)


def scoring(scorer, n_probes, n_people, target, repeat=5):
    size = scorer.n_components
    people, probes = speakers(n_people, 2000), speakers(n_probes, 300, seed=1)
    scorer.fit(people, np.arange(n_people))
    mixtures = [stock(frames, size, n_iter=1) for frames in people]

    def peer():
        return [m.score_samples(probes.frames).reshape(n_probes, -1).mean(1) for m in mixtures]

    peers = {"GaussianMixture": (peer, target)}
    if isinstance(scorer, CohortGMMScorer):  # the other skips most Gaussians
        floor = _floors.make_density_task(len(probes.frames), n_people * size)
        peers["products and exponentials alone"] = (floor, None)
    return race(
        f"{type(scorer).__name__}, {n_probes} probes x {n_people} people, {size} Gaussians",
        lambda: scorer.transform(probes),
        peers,
        repeat,
    )


def measure():
    yield from client_training(43, 2000, 8, 4)
    yield from client_training(7, 30_000, 16, 2)
    yield from background_training(200_000, 256, 5)
    yield from scoring(CohortGMMScorer(), 200, 43, 12)
    yield from scoring(CohortGMMScorer(), 1, 10, 2)
    yield from scoring(CohortGMMScorer(32), 50, 120, 2, repeat=2)
    yield from scoring(UBMGMMScorer(), 200, 43, 20, repeat=2)


if __name__ == "__main__":
    show(measure())
