"""Keep a fitted verifier in a file, two ways, and get the same scores back."""

from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np

import skbiofuse
from skbiofuse import Verifier, datasets

people = datasets.make_people(n_people=10)  # synthetic
X, y = people.data, people.target
first = X["session"] == 1
verifier = Verifier().fit(X[first], y[first])
scores = verifier.compare(X[~first])

with TemporaryDirectory() as directory:
    # A pickle holds anything, but opening one runs whatever code its author chose.
    joblib.dump(verifier, Path(directory, "door.joblib"))
    unpickled = joblib.load(Path(directory, "door.joblib"))

    # skbiofuse's own file runs no code when opened, and is the one that the commands use.
    skbiofuse.save(verifier, Path(directory, "door.skbf"))
    loaded = skbiofuse.load(Path(directory, "door.skbf"))

for name, copy in {"joblib": unpickled, "skbiofuse.save": loaded}.items():
    print(f"{name}: same scores: {np.array_equal(copy.compare(X[~first]), scores)}")
