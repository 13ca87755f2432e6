"""Fuse two other systems' score files, and report what to expect from the result.

The scores here are synthetic. Files go to a new temporary directory.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

from skbiofuse import LikelihoodRatioFuser, LogisticFuser, evaluation, io, report

output = Path(mkdtemp())


def write_outside_scores(directory, people, rng):
    """Simulate two systems with different scales and row orders, and some missing trials."""
    trials = [
        (claimed, actual, index) for claimed in people for actual in people for index in range(5)
    ]
    for system, scale, coverage in (("face", 0.1, 1.0), ("voice", 25, 0.98)):
        lines = [
            f"p{claimed} p{actual} take{index} {scale * rng.normal(3 * (claimed == actual)):.4f}\n"
            for claimed, actual, index in rng.permutation(trials)[: int(coverage * len(trials))]
        ]
        directory.mkdir(exist_ok=True)
        Path(directory, f"{system}.txt").write_text("".join(lines))


rng = np.random.default_rng(0)
write_outside_scores(output / "dev", range(30), rng)
write_outside_scores(output / "eval", range(30, 60), rng)

# The files are joined by trial, and a missing trial is kept as NaN.
dev = io.read_scores([output / "dev/face.txt", output / "dev/voice.txt"])
test = io.read_scores([output / "eval/face.txt", output / "eval/voice.txt"])

fusers = {"likelihood ratio": LikelihoodRatioFuser(), "logistic": LogisticFuser()}
study = evaluation.study_scores(dev, test, fusers, far=0.01)
print(report.describe_study(study, study.uncertainty()))

io.write_scores(
    output / "fused.txt", replace(test, scores=pd.DataFrame({"fused": study.scores[study.best]}))
)
report.write_study_report(output / "fusion.html", study, {"script": Path(__file__).name, **fusers})
print("Wrote fused.txt and fusion.html to", output)
