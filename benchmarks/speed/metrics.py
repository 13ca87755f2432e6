"""Metrics and score files against llreval, score-analysis, bob.measure and pandas.

bob.measure needs NumPy 1.26, so it runs in the Python that SKBIOFUSE_BOB_PYTHON names, if any.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from score_analysis import Scores

from benchmarks.common import cpu_seconds, race, show
from skbiofuse import io, metrics
from skbiofuse.cli import main

N_LINES = 10_000_000
BOB = """
import sys, time, numpy, bob.measure
claims = numpy.load(sys.argv[1])
impostor, genuine = claims["impostor"], claims["genuine"]
def seconds():
    start = time.process_time()
    bob.measure.eer(impostor, genuine)
    return time.process_time() - start
print(min(seconds() for _ in range(3)))  # the first call compiles
"""
# A child's own ru_maxrss starts at its parent's, so a small process must stand in between.
USAGE = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def make_claims(n_claims, share):
    rng = np.random.default_rng(0)
    genuine = rng.random(n_claims) < share
    return genuine, rng.normal(4 * genuine - 2, 2)


def run(python, script, *arguments):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = [python, "-c", script, *map(str, arguments)]
    output = subprocess.check_output(command, text=True, env=os.environ | threads)
    return [float(word) for word in output.split()]


def race_metrics(n_claims, share, folder):
    genuine, scores = make_claims(n_claims, share)
    labels, size = genuine.astype(int), f"{n_claims:,} scores, {share:.0%} genuine"
    targeted = n_claims == N_LINES
    llreval = lambda: scoreslabels_2_eer_cllr_mincllr(scores, labels)  # noqa: E731
    peers = {"llreval": (llreval, 10 if targeted else None)}
    yield from race(f"summary, {size}", lambda: metrics.summary(labels, scores), peers, repeat=2)

    split = scores[genuine], scores[~genuine]  # the peers' form, made outside their time
    peers = {"score-analysis": (lambda: Scores(*split).eer(), 2 if targeted else None)}
    (row,) = race(f"eer, {size}", lambda: metrics.eer(labels, scores), peers)
    yield row
    if python := os.environ.get("SKBIOFUSE_BOB_PYTHON"):
        np.savez(folder / "claims.npz", genuine=split[0], impostor=split[1])
        (seconds,) = run(python, BOB, folder / "claims.npz")
        yield row | {"peer": "bob.measure", "peer_s": seconds, "ratio": seconds / row["ours_s"]}


LINES = {
    "bob4": "p{claimed} p{actual} p{actual}/take{take} {score:.6f}\n",
    "bob": "p{actual}/take{take},p{actual},m{claimed},p{claimed},{score:.6f}\n",
    "two-column": "{label} {score:.6f}\n",
}
BOB_HEADER = "probe_template_id,probe_subject_id,bio_ref_template_id,bio_ref_subject_id,score\n"


def write_file(path, format):
    """Write N_LINES trials among 2,000 people, as twenty copies of a part to save time."""
    n_claims = N_LINES // 20
    genuine, scores = make_claims(n_claims, 0.01)
    rng = np.random.default_rng(1)
    actual = np.sort(rng.integers(2000, size=n_claims))
    claimed = np.where(genuine, actual, (actual + rng.integers(1, 2000, n_claims)) % 2000)
    columns = {"claimed": claimed, "actual": actual, "label": 2 * genuine - 1, "score": scores}
    trials = pd.DataFrame(columns).assign(take=rng.integers(10, size=n_claims)).to_dict("records")
    part = "".join(map(LINES[format].format_map, trials))
    with path.open("w") as file:
        file.writelines([BOB_HEADER] * (format == "bob") + [part] * 20)


def race_command(format, folder):
    path = folder / "scores.txt"
    write_file(path, format)
    options = {} if format == "bob" else {"sep": " ", "header": None}

    def command():
        with contextlib.redirect_stdout(StringIO()):
            main(["metrics", str(path)], standalone_mode=False)

    bare = cpu_seconds(lambda: pd.read_csv(path, **options), 2)
    script = f"import pandas; pandas.read_csv({str(path)!r}, **{options})"
    process = "from skbiofuse.cli import main; main()"
    (seconds, megabytes), (bare_process, _) = (
        min(run(sys.executable, USAGE, "-c", *words) for _ in range(3))
        for words in ([process, "metrics", path], [script])
    )
    timings = {
        "read_scores": (cpu_seconds(lambda: io.read_scores(path), 2), bare),
        "skbiofuse metrics": (cpu_seconds(command, 2), bare),
        "skbiofuse metrics with start-up": (seconds, bare_process),
    }
    for work, (ours, theirs) in timings.items():
        yield {
            "work": f"{work}, {N_LINES:,} {format} lines",
            "peer": "pandas.read_csv",
            "ours_s": ours,
            "peer_s": theirs,
            "ratio": theirs / ours,
            "target": 1 / 1.5,
            "peak_MB": megabytes if "start-up" in work else None,
        }


def measure():
    with tempfile.TemporaryDirectory() as folder:
        for n_claims, share in ((N_LINES, 0.01), (N_LINES, 0.5), (370_000, 0.1), (5_120, 0.03)):
            yield from race_metrics(n_claims, share, Path(folder))
        for format in LINES:
            yield from race_command(format, Path(folder))


if __name__ == "__main__":
    show(measure())
