"""How time and memory grow: ``python -m benchmarks.growth [part ...]``."""

import sys
import time
import tracemalloc
from copy import copy
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.base import clone
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from skbiofuse import CohortGMMScorer, MFCCTransformer, Verifier, datasets, evaluation

from . import corpora
from .common import cpu_seconds, peak_megabytes, show
from .people import load


def measure_cost(work):
    """Run once; give the result, the CPU seconds, and the megabytes held beyond the result."""
    tracemalloc.start()
    with threadpool_limits(1):
        start = time.process_time()
        result = work()
        seconds = time.process_time() - start
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return result, {"CPU s": seconds, "working MB": (peak - kept) / 1e6, "result MB": kept / 1e6}


def make_synthetic_people(n_people, n_samples):
    people = datasets.make_people(n_people, n_samples, n_sessions=1, random_state=0)
    return people.data, people.target


def repeat_audio(X, seconds):
    """Loop each recording to this length. Rows that shared a recording still do."""
    clips = {id(clip): np.resize(clip, int(seconds * 16000)) for clip in X["audio"]}
    return X.assign(audio=np.fromiter((clips[id(clip)] for clip in X["audio"]), dtype=object))


def measure_threads():
    """Wall-clock time with two jobs against one. Needs two idle cores."""
    (X, y), (probes, _) = load()
    clips = list(X["audio"]) * 3
    frames, people = MFCCTransformer().transform(clips), np.tile(y, 3)
    scorer, verifier = CohortGMMScorer(32).fit(frames, people), Verifier().fit(X, y)
    works = {
        "MFCCs from files": lambda n: MFCCTransformer(n_jobs=n).transform(clips),
        "CohortGMMScorer.fit": lambda n: clone(scorer).set_params(n_jobs=n).fit(frames, people),
        "CohortGMMScorer.transform": lambda n: scorer.set_params(n_jobs=n).transform(frames),
        "Verifier.fit": lambda n: Verifier(n_jobs=n).fit(X, y),
        "Verifier.compare": lambda n: verifier.set_params(n_jobs=n).compare(
            pd.concat([probes] * 4)
        ),
    }

    def run_in_processes(n_jobs):
        with parallel_config(backend="loky"):
            works["Verifier.compare"](n_jobs)

    works["Verifier.compare, in warm processes"] = run_in_processes
    for name, work in works.items():
        times = {1: [], 2: []}
        for n_jobs in [1, 2] * (2 if name == "Verifier.fit" else 4):
            with threadpool_limits(1):
                start = time.perf_counter()
                work(n_jobs)
                times[n_jobs].append(time.perf_counter() - start)
        one, two = min(times[1]), min(times[2])
        yield {"work": name, "one job, s": one, "two jobs, s": two, "ratio": one / two}


def measure_sizes():
    """The default Verifier at the usual size and at ten times it."""
    X, y = make_synthetic_people(400, 6)
    verifier, figures = measure_cost(lambda: Verifier().fit(X[:240], y[:240]))
    yield {"work": "fit, 40 people x 6"} | figures
    yield {"work": "fit, 400 people x 6"} | measure_cost(lambda: Verifier().fit(X, y))[1]
    for hours in (1, 10):
        long = repeat_audio(X[:240], hours * 15)
        yield {"work": f"fit, {hours} h of audio"} | measure_cost(
            partial(Verifier().fit, long, y[:240])
        )[1]
    for minutes in (6, 60):
        work = partial(verifier.verify, repeat_audio(X[:1], 60 * minutes), y[0])
        yield {"work": f"verify a {minutes}-minute recording"} | measure_cost(work)[1]


def measure_probes():
    """Many probes against 40 people."""
    X, y = make_synthetic_people(40, 6)
    verifier = Verifier().fit(X, y)
    for count in (1_000, 10_000):
        work = partial(verifier.compare, X.iloc[np.arange(count) % len(X)])
        yield {"work": f"compare, {count} probes"} | measure_cost(work)[1]


def measure_population():
    """One claim, and one more enrolment, among 100 people and among 100,000.

    All but the first 100 are random vectors, enrolled without captures.
    """
    X, y = make_synthetic_people(101, 1)
    verifier = Verifier().fit(X[:100], y[:100])
    large = copy(verifier)
    gallery = large._model.gallery.add_names(np.array([f"q{n:06}" for n in range(99_900)]))
    ensemble, rng = gallery.ensemble, np.random.default_rng(0)
    samples = ensemble.extract_table(ensemble.read_table(X[:1])).take(np.zeros(99_900, int))
    for captures in samples.summaries:
        vectors = rng.standard_normal((99_900, captures.items[0].size), np.float32)
        captures.items[:] = normalize(vectors)[:, None]
    gallery = gallery.add_samples(samples, [[], []], gallery.ids[-99_900:])
    large._model = large._model.set_gallery(gallery)
    for fitted in (verifier, large):
        verify = cpu_seconds(partial(fitted.verify, X[:1], y[:1]), repeat=30)
        enroll = cpu_seconds(lambda fitted=fitted: copy(fitted).enroll(X[100:], y[100:]), repeat=30)
        yield {
            "people": len(fitted.classes_),
            "verify, ms": 1000 * verify,
            "enroll, ms": 1000 * enroll,
        }


def measure_cluster():
    """Peak memory of the calling process, without and with two local Dask workers."""
    from distributed import LocalCluster

    world, wild = corpora.load_table("world"), corpora.load_table("wild")
    first, probes = (wild[wild["session"] == n] for n in (1, 2))
    first = first[Verifier(n_jobs=2).check_samples(first)["usable"]]

    def measure_peaks(n_people):
        verifier = Verifier(n_jobs=2, n_copies=2)
        known = world[world["person"].isin(world["person"].unique()[:n_people])]
        works = {
            "fit_world": lambda: verifier.fit_world(known, known["person"]),
            "enroll": lambda: verifier.enroll(first, first["person"], force=True),
            "score_trials": lambda: evaluation.score_trials(verifier, first, probes),
        }
        return {f"{name}, MB": peak_megabytes(work) for name, work in works.items()}

    with (
        LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
        workers.get_client(),
    ):
        for backend, n_people in product(("threading", "dask"), (15, 60)):
            with parallel_config(backend=backend):
                yield {"backend": backend, "world people": n_people} | measure_peaks(n_people)


if __name__ == "__main__":
    parts = {
        "threads": measure_threads,
        "sizes": measure_sizes,
        "probes": measure_probes,
        "population": measure_population,
        "cluster": measure_cluster,
    }
    for name in sys.argv[1:] or parts:
        show(parts[name](), parts[name].__doc__)
