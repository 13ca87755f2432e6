"""Write the fixtures of a new format version: ``python -m tests.stored.make``.

Those of earlier versions stay as they are for good. The people are synthetic.
"""

from pathlib import Path

import joblib
import numpy as np

import skbiofuse
from skbiofuse import datasets, recipes
from skbiofuse.verification import FORMAT_VERSION


def make_small_verifiers():
    modalities = ["audio", "face", "profile"]
    default = recipes.default(modalities, target_far=0.2, allow_missing=True, n_copies=2)
    default.set_params(
        face__embedder__n_components=1,
        face__embedder__n_nuisance=2,
        speech__embedder__n_components=8,
        speech__embedder__n_gaussians=2,
        speech__embedder__n_views=2,
        profile__chamferscorer__max_references=1,
    )
    adaptive = recipes.sanderson2003("adaptive").set_params(face__features__n_components=3)
    piecewise = recipes.sanderson2003().set_params(face__features__n_components=3)
    return {
        "default": default,
        "shipped": recipes.default(["face"]),
        "adaptive": adaptive,
        "piecewise": piecewise,
        "1999": recipes.sanderson1999(),
    }


if __name__ == "__main__":
    output_directory = Path(__file__).parent / f"format{FORMAT_VERSION}"
    output_directory.mkdir()
    people = datasets.make_people(4, 4, modalities=("audio", "face", "profile"), random_state=0)
    X, y = people.data, people.target
    probe = {column: X[column][3] for column in ("audio", "face", "profile")}
    probe["audio"] = (probe["audio"][:24000] * 32767).astype(np.int16)
    is_fitted, is_late = (X.index % 4 < 3) & (X.index < 12), X.index >= 12
    scores = {}
    for name, verifier in make_small_verifiers().items():
        verifier.fit(X[is_fitted], y[is_fitted]).enroll(X[is_late], y[is_late], force=True)
        skbiofuse.save(verifier, output_directory / f"{name}.skbf")
        (output_directory / f"{name}.skbf.lock").unlink()
        joblib.dump(verifier, output_directory / f"{name}.joblib", compress=9)
        scores[name] = np.append(verifier.compare([probe]), verifier.threshold_)
    np.savez_compressed(output_directory / "probe.npz", **probe)
    np.savez(output_directory / "scores.npz", **scores)
