"""The cost of trial lists, of a search over one Pipeline, and of the commands.

python -m benchmarks.experiments [trials] [search] [commands]
"""

import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skbiofuse import (
    OpinionTransformer,
    PiecewiseLinearFuser,
    SigmoidOpinionMapper,
    Verifier,
    WeightedSumFuser,
    datasets,
    evaluation,
    recipes,
    save,
)
from skbiofuse.verification._extraction import Ensemble

from . import people
from .common import DATA, cpu_seconds, peak_megabytes, show

IMPORT = "import sklearn.pipeline, pandas"  # the minimum that any Pipeline needs


def load_samples(*corpora):
    loaded = [datasets.load_people(DATA / name) for name in corpora]
    return pd.concat([part.data.assign(person=part.target) for part in loaded], ignore_index=True)


def measure_trials():
    """Random pairs of 1,000 samples, each a recording and a photo."""
    X, rng = load_samples("wild", "world")[:1000], np.random.default_rng(0)
    X, extract, embedding = X.drop(columns="person"), Ensemble.extract_distinct, []

    def extract_and_time(*arguments):
        start = time.process_time()
        extracted = extract(*arguments)
        embedding.append(time.process_time() - start)
        return extracted

    for n_trials in (50_000, 500_000):
        pairs = np.column_stack(np.divmod(rng.choice(len(X) ** 2, n_trials, replace=False), len(X)))
        with mock.patch.object(Ensemble, "extract_distinct", extract_and_time):
            total = cpu_seconds(lambda p=pairs: evaluation.score_trials(Verifier(), X, X, p), 1)
        yield {
            "trials": n_trials,
            "embedding_s": embedding[-1],
            "the_rest_s": total - embedding[-1],
            "added_%": 100 * (total / embedding[-1] - 1),
            "peak_MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }


def measure_search():
    """A noise-scored search on the people protocol, with the 2003 experts, in six folds."""
    enrolment, probes = people.load()
    experts = recipes.sanderson2003().experts
    scorer = evaluation.make_noise_scorer(["white"], [12, -2])
    grids = [
        (WeightedSumFuser(), "weights", [(w / 10, 1 - w / 10) for w in range(1, 10)]),
        (PiecewiseLinearFuser(), "drift", np.arange(1, 10) / 10),
    ]

    def run_search(fuser, name, values, n_repeats=1):
        trials, genuine = evaluation.make_claim_table(*probes, enrolment[1])
        rows = np.arange(len(trials)).repeat(n_repeats)
        opinions = OpinionTransformer(experts, enrolment=enrolment)
        chain = make_pipeline(opinions, SigmoidOpinionMapper(), fuser)
        grid = {f"{chain.steps[-1][0]}__{name}": values}
        search = GridSearchCV(chain, grid, scoring=scorer, cv=evaluation.ClaimsSplit(4))
        search.fit(trials.iloc[rows], genuine[rows])

    for fuser, name, values in grids:
        runs = [partial(run_search, fuser, name, v) for v in (values[4:5], values)]
        one, nine = np.min([[cpu_seconds(run, 1) for run in runs] for _ in range(3)], axis=0)
        yield {"fuser": type(fuser).__name__, "one_s": one, "nine_s": nine, "ratio": nine / one}
    for n_repeats in (1, 4):
        megabytes = peak_megabytes(partial(run_search, *grids[0][:2], [None], n_repeats))
        yield {"fuser": f"each claim {n_repeats} times", "peak_MB": megabytes}


def measure_commands():
    """Whole processes. Each is run in turn with the others, and its minimum time counts."""
    X = load_samples("people").query("person <= 'p32'")
    enrolment, probes = X[X["session"] == 1], X[X["session"] == 2]
    verifier, first = Verifier().fit(enrolment, enrolment["person"]), probes.iloc[0]
    with TemporaryDirectory() as directory:
        model, attempts = Path(directory, "model"), Path(directory, "attempts.csv")
        save(verifier, model)
        probes.to_csv(attempts, index=False)
        verify = "-m", "skbiofuse", "verify", model, "--jobs", "1"
        lines = {
            "import sklearn, pandas": ("-c", "import sklearn, pandas"),
            IMPORT: ("-c", IMPORT),
            "verify": (
                *verify,
                first["person"],
                "--audio",
                first["audio"],
                "--face",
                first["face"],
            ),
            "verify --attempts": (*verify, "--attempts", attempts),
        }
        times = [[time_process(arguments) for arguments in lines.values()] for _ in range(15)]
    min_seconds = dict(zip(lines, np.min(times, axis=0), strict=True))
    for work, seconds in min_seconds.items():
        yield {"work": work, "s": seconds, "of_import": seconds / min_seconds[IMPORT]}
    further = (min_seconds["verify --attempts"] - min_seconds["verify"]) / (len(probes) - 1)
    yield {"work": "each further attempt", "s": further}
    warm = cpu_seconds(lambda: verifier.verify(probes, probes["person"]), 2) / len(probes)
    yield {"work": "an attempt in a warm process", "s": warm}


def time_process(arguments):
    def get_child_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = get_child_seconds()
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if result.returncode > 1 or "Traceback" in result.stderr:
        raise RuntimeError(result.stderr)
    return get_child_seconds() - start


if __name__ == "__main__":
    for part in (measure_trials, measure_search, measure_commands):
        if part.__name__.removeprefix("measure_") in sys.argv[1:] or len(sys.argv) == 1:
            show(part(), part.__doc__)
