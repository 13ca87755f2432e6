"""The corpora that the shipped models are trained and measured on."""

import os
from functools import cache
from pathlib import Path

import pandas as pd

from skbiofuse import datasets

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SKBIOFUSE_DATA", ROOT.parent / "shared" / "data"))

# The training corpora of each column. Corpora with the same people or source form one group,
# which validation leaves out as a whole. wild/ and noise/ are test data and are never listed.
TRAINING_CORPORA = {
    "audio": {
        "world": "world",
        "people": "people",
        "background-voices": "people",
        "studio": "studio",
        "devices/an4": "an4",
        "devices/audiomnist": "audiomnist",
    },
    "face": {
        "world": "world",
        "people": "people",
        "studio": "studio",
        "devices/caltech-1999": "caltech",
        "devices/cmu-faces": "cmu",
        "devices/cmu-sunglasses": "cmu",
        "pointing04": "pointing04",
    },
}
_MAX_SAMPLES_PER_SESSION = 3


@cache
def load_corpus(name: str) -> pd.DataFrame:
    """Return the columns person, session and the captures, with three samples a session at most."""
    if name == "pointing04":
        paths = sorted(DATA.glob("pointing04/*/series*_tilt*.jpg"))
        rows = [{"person": p.parent.name, "session": int(p.name[6]), "face": p} for p in paths]
        # Shuffled, so that a person's first samples differ in pose.
        table = pd.DataFrame(rows).sample(frac=1, random_state=0)
    elif name == "background-voices":
        paths = sorted(DATA.glob("background-voices/*/*.flac"))
        table = pd.DataFrame(
            {"person": p.parent.name, "session": 1 + (int(p.stem) > 3), "audio": p} for p in paths
        )
    else:
        people = datasets.load_people(DATA / name / "manifest.csv")
        table = people.data.assign(person=people.target, session=people.data["session"].astype(int))
    table = table.groupby(["person", "session"]).head(_MAX_SAMPLES_PER_SESSION)
    return table.reset_index(drop=True)
