"""The pretrained recipe beside the plain dlib + CAM++ script.

``python -m benchmarks.pretrained [script] [speed]``
"""

import sys
from copy import copy
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from skbiofuse import evaluation, metrics, recipes

from .common import cpu_seconds, show
from .corpora import CLEAN, CONDITIONS, load_table
from .networks import campplus_vector, dlib_vector, plain_script, read_image

RUNTIME = "torch" if find_spec("torch") else "onnx"


def compute_script_cosines(corpus):
    """Return the script's two cosines for every claim in each condition, and the claims' labels."""
    table = load_table(corpus)
    first, probes = table[table["session"] == 1], table[table["session"] == 2]
    first = first[:-8] if corpus == "studio" else first  # its strangers
    people = np.unique(first["person"])

    def build_templates(vectors):
        return normalize(pd.DataFrame(vectors).groupby(first["person"].to_numpy()).mean())

    faces = [normalize([dlib_vector(read_image(p)) for p in t["face"]]) for t in (first, probes)]
    voices = build_templates(normalize([campplus_vector(path, "onnx") for path in first["audio"]]))
    cosines = {}
    for condition, noisy in CONDITIONS.items():
        clips = (
            [clip for clip, _ in evaluation.with_noise(probes, *noisy)["audio"]]
            if noisy
            else probes["audio"]
        )
        voice = normalize([campplus_vector(clip, "onnx") for clip in clips]) @ voices.T
        cosines[condition] = np.column_stack(
            [(faces[1] @ build_templates(faces[0]).T).ravel(), voice.ravel()]
        )
    return cosines, (probes["person"].to_numpy()[:, None] == people).ravel()


def measure_script():
    """The script's rules, each with its weights and threshold tuned on the clean test claims."""
    rows = {}
    for corpus in ("wild", "studio"):
        cosines, genuine = compute_script_cosines(corpus)
        scale = cosines[CLEAN].std(axis=0)
        logistic = LogisticRegression(class_weight="balanced").fit(cosines[CLEAN] / scale, genuine)
        rules = {"dlib alone": [1, 0], "CAM++ alone": [0, 1], "logistic": logistic.coef_[0] / scale}
        for rule, weights in rules.items():
            threshold = metrics.eer_threshold(genuine, cosines[CLEAN] @ weights)
            totals = [
                metrics.total_error(genuine, c @ weights, threshold) for c in cosines.values()
            ]
            rows[corpus, rule] = {"mean TE": 100 * np.mean(totals), "worst TE": 100 * max(totals)}
    show(pd.DataFrame(rows).T.rename_axis(["corpus", "rule"]), measure_script.__doc__)


def measure_speed():
    """CPU milliseconds for one sample from its files, among ten clients."""
    table = load_table("wild")
    first = table[table["session"] == 1]
    verifier = recipes.pretrained().fit(first[:30], first["person"][:30])
    samples = [first[row : row + 1] for row in range(30, 60, 3)]
    works = {
        "enroll": lambda sample: copy(verifier).enroll(sample, "new"),
        "compare": verifier.compare,
        "verify": partial(verifier.verify, claims=verifier.classes_[0]),
        f"the script, on {RUNTIME}": lambda s: plain_script(
            s["audio"].item(), s["face"].item(), RUNTIME
        ),
    }
    times = {
        name: cpu_seconds(lambda work=work: list(map(work, samples)))
        for name, work in works.items()
    }
    show(
        (1000 * pd.Series(times) / len(samples)).to_frame("ms").rename_axis("work"),
        measure_speed.__doc__,
    )


if __name__ == "__main__":
    parts = {"script": measure_script, "speed": measure_speed}
    for name in sys.argv[1:] or parts:
        parts[name]()
