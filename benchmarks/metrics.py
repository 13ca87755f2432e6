"""How far the metrics are from llreval's and scikit-learn's, and how often intervals hold.

Needs llreval.
"""

import numpy as np
import pandas as pd
from llreval import cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.special import logit, ndtr
from sklearn.metrics import roc_curve

from benchmarks.common import DATA, show
from skbiofuse import evaluation, io, metrics


def load_real_sets(data_directory=DATA):
    for name in ("nist-bssr1.csv.gz", "sasv-dev.csv"):
        table = io.read_scores(data_directory / "scores" / name)
        for system, scores in table.scores.items():
            yield system, table.genuine, scores.to_numpy()
    yield "asv + cm", table.genuine, table.scores.sum(axis=1).to_numpy()


def make_tied_sets(sizes=(200, 5_000, 300_000)):
    rng = np.random.default_rng(0)
    for n_claims in sizes:
        for step in (2, 0.1):
            genuine = rng.random(n_claims) < 0.2
            scores = step * np.round(rng.normal(4 * genuine - 2, 2) / step)
            yield f"{n_claims:,} generated, step {step}", genuine, scores


def compute_differences(genuine, scores):
    """Return the absolute difference of each metric from its peer's."""
    actual = metrics.summary(genuine, scores)
    pav = PAV(scores, genuine.astype(int))
    hull = ROCCH(pav)
    hull_frr, hull_far = hull.Pmiss_Pfa()
    far, accepted, _ = roc_curve(genuine, scores, drop_intermediate=False)
    expected = {
        "convex_hull_eer": np.interp(0, hull_frr - hull_far, hull_frr),
        "cllr": cllr.cllr(scores[genuine], scores[~genuine]),
        "min_cllr": cllr.min_cllr(pav),
        "min_dcf": hull.Bayes_error_rate(logit(0.01)) / 0.01,
        "eer": (far + 1 - accepted)[np.abs(far + accepted - 1).argmin()] / 2,
    }
    curve = np.array(metrics.error_curve(genuine, scores)[:2])[:, ::-1]
    return {name: abs(actual[name] - value) for name, value in expected.items()} | {
        "roc": np.abs(curve - [far, 1 - accepted]).max(),
        "searched_hull_eer": abs(actual["convex_hull_eer"] - hull.EER()),
    }


def measure_coverage(n_runs=200, n_people=40, n_samples=4):
    """Return how often a 95% interval holds the true rate, when people differ as much as claims."""
    rng = np.random.default_rng(0)
    claimed, actual, _ = np.indices((n_people, n_people, n_samples)).reshape(3, -1)
    genuine, true_rate = claimed == actual, ndtr(-2 / np.sqrt(2))
    is_covered = {"people": [], "claims": []}
    for _ in range(n_runs):
        as_claimed, as_actual = rng.normal(0, np.sqrt(0.5), (2, n_people))
        scores = rng.normal(4 * genuine - 2) + as_claimed[claimed] + as_actual[actual]
        for unit, people in (("people", (claimed, actual)), ("claims", ())):
            intervals = evaluation.confidence_intervals(genuine, scores, *people, n_resamples=300)
            intervals = intervals.drop("total_error")
            is_covered[unit].append(
                (intervals["low"] <= true_rate) & (true_rate <= intervals["high"])
            )
    table = {unit: pd.DataFrame(runs).mean() for unit, runs in is_covered.items()}
    return pd.DataFrame(table).T.rename_axis("resampling")


if __name__ == "__main__":
    rows = [
        {"scores": name, "EER": f"{metrics.eer(y, s):.2%}", **compute_differences(y, s)}
        for name, y, s in (*load_real_sets(), *make_tied_sets())
    ]
    show(rows, "Absolute differences from llreval and scikit-learn")
    show(measure_coverage(), "Share of 95% intervals that hold the true rate, on synthetic scores")
