"""The default Verifier on the people protocol, through its public methods.

``python -m benchmarks.default_verifier [people] [plot]``. Nothing is tuned on probes.
"""

import sys
from copy import copy

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skbiofuse import Verifier, evaluation, recipes
from skbiofuse.plotting import NoiseSweepDisplay

from . import corpora
from .common import OUT, show
from .people import NOISES, load, small_and_noisy


def measure_people():
    """Measure the 19 conditions, with a calibration that was fitted without this corpus."""
    (X, y), (probes, truth) = load()
    verifier = Verifier().fit(X, y)
    left_out = corpora.build_empty_model("default", corpora.BOTH, "people")
    verifier._model = left_out.set_gallery(verifier._model.gallery)
    systems = {"1%": verifier, "eer": copy(verifier).set_target_far("eer")}
    small = (small_and_noisy(path, 24, row) for row, path in probes["face"].items())
    versions = {
        "as recorded": probes,
        "faces 24 pixels wide": probes.assign(face=np.fromiter(small, object)),
    }
    tables = {
        name: evaluation.noise_sweep(systems, P, truth, NOISES) for name, P in versions.items()
    }
    rates = pd.concat(tables, names=["probes", None]).groupby(["probes", "system"], sort=False)
    table = rates.agg(
        mean_te=("total_error", "mean"),
        worst_stranger_far=("stranger_far", "max"),
        clean_frr=("frr", "first"),
        mean_frr=("frr", "mean"),
        mean_unusable=("failure_to_acquire", "mean"),
    )
    show(100 * table, "The people protocol, %")


def draw_plot():
    """Draw the README's picture."""
    wild = corpora.load_table("wild")
    first, second = wild[wild["session"] == 1], wild[wild["session"] == 2]
    systems = {
        "2003 paper, noise-adaptive": recipes.sanderson2003("adaptive"),
        "Default": Verifier(target_far="eer"),
        "Pretrained": recipes.pretrained(target_far="eer"),
    }
    # The same people for all: those whose enrolment photos every system can use.
    usable = Verifier().check_samples(first)["usable"]
    usable &= systems["2003 paper, noise-adaptive"].check_samples(first)["usable"]
    fitted = {name: v.fit(first[usable], first["person"][usable]) for name, v in systems.items()}
    figure, ax = plt.subplots(figsize=(6.4, 3.2), layout="constrained")
    NoiseSweepDisplay.from_estimator(
        fitted, second, second["person"], ax=ax, noises=NOISES[1:2], snrs=(20, 12, 4, -2)
    )
    ax.set_title("73 virtual people on another day, in operations-room noise", fontsize="medium")
    OUT.mkdir(exist_ok=True)
    figure.savefig(OUT / "default.png", dpi=110)


if __name__ == "__main__":
    parts = {"people": measure_people, "plot": draw_plot}
    for name in sys.argv[1:] or parts:
        parts[name]()
