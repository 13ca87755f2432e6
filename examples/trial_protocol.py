"""A world, development and evaluation protocol on real people. SKBIOFUSE_DATA holds them."""

import os
from pathlib import Path
from tempfile import mkdtemp

from skbiofuse import datasets, evaluation, io, metrics, recipes

data = Path(os.environ.get("SKBIOFUSE_DATA", "../shared/data"))

# World: those who were recorded in two sessions. They are never clients.
world = datasets.load_people(data / "world")
X = world.data.assign(person=world.target)
X = X[X.groupby("person")["session"].transform("nunique") == 2]
verifier = recipes.default(n_copies=1).fit_world(X, X["person"])

# Development and evaluation share nobody. Session 1 enrols, and session 2 probes every model.
wild = datasets.load_people(data / "wild")
X = wild.data.assign(person=wild.target)
in_development = X["person"].isin(X["person"].unique()[::2])
trials, output = {}, Path(mkdtemp())
for name, group in {"dev": X[in_development], "eval": X[~in_development]}.items():
    enrolment, probes = group[group["session"] == 1], group[group["session"] == 2]
    table = trials[name] = evaluation.score_trials(verifier, enrolment, probes)
    scores = table[["face", "speech", "score"]]
    io.export_scores(output / name, table[["enrol", "test", "label"]], scores)
    eer = metrics.eer(table["label"], table["score"], convex_hull=True)  # as llreval defines it
    print(f"{name}: {len(table)} trials, EER {eer:.2%}, scores in {output / name}")

# The threshold comes from development alone. The interval resamples people, not trials.
dev, test = trials["dev"], trials["eval"]
threshold = metrics.eer_threshold(dev["label"], dev["score"])
claims = test["label"], test["score"], test["claimed"], test["actual"]
hter, low, high = evaluation.confidence_intervals(*claims, threshold).loc["hter"]
print(f"eval: HTER {hter:.2%}, 95% interval {low:.2%} to {high:.2%}")
