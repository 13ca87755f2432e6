"""The people protocol on the shared recordings: 40 virtual people, 19 conditions."""

import numpy as np
import pandas as pd
from PIL import Image

from skbiofuse import datasets, evaluation

from .common import DATA

NOISES = ["white", DATA / "noise" / "operations-room.flac", DATA / "noise" / "coffee-shop.flac"]
ANOTHER_DAY = ["p04", "p05", "p06", "p15", "p17", "p19", "p24", "p25", "p33", "p37"]


def load():
    """Return (X, y) to enrol and (X, y) to probe with."""
    people = datasets.load_people(DATA / "people" / "manifest.csv")
    split = evaluation.strangers_protocol(people.data, people.target)
    return [(people.data.iloc[rows], people.target[rows]) for rows in (split.enrol, split.probe)]


def claims(scores, y, verifier):
    """Return a row per claim of a ``compare`` matrix; accepted where ``score`` is above 0."""
    classes = verifier.classes_
    table = pd.DataFrame(
        {
            "claimed": np.tile(classes, len(y)),
            "actual": np.repeat(y, len(classes)),
            "score": scores.ravel() - verifier.threshold_,
        }
    )
    return table.assign(
        genuine=table["claimed"] == table["actual"], stranger=~table["actual"].isin(classes)
    )


def small_and_noisy(path, width, seed):
    """A face as a distant camera gives it. The degraders that enrolment uses do not do this."""
    image = Image.open(path)
    small = image.resize((width, round(width * image.height / image.width)), Image.Resampling.BOX)
    noisy = np.random.default_rng(seed).normal(np.asarray(small), 5).clip(0, 255).astype(np.uint8)
    return np.asarray(Image.fromarray(noisy).resize(image.size, Image.Resampling.BICUBIC))
