"""LikelihoodRatioFuser beside logistic regression on published score tables, five-fold."""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbiofuse import LikelihoodRatioFuser, metrics

from .common import DATA, show

FUSERS = {
    "LikelihoodRatioFuser": LikelihoodRatioFuser(),
    "logistic regression": make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced")
    ),
}


def load_tables():
    sasv = pd.read_csv(DATA / "scores" / "sasv-dev.csv")
    yield "SASV", sasv[["asv_score", "cm_score"]], (sasv["sasv_label"] == 1).astype(int)
    nist = pd.read_csv(DATA / "scores" / "nist-bssr1.csv.gz")
    matchers = ["face_c", "face_g", "finger_left", "finger_right"]
    yield "NIST, all four", nist[matchers], nist["genuine"]
    for pair in combinations(matchers, 2):
        yield "NIST, " + " + ".join(pair), nist[list(pair)], nist["genuine"]


def measure(n_seeds=3):
    for table, X, y in load_tables():
        for name, fuser in FUSERS.items():
            results = []
            for seed in range(n_seeds):
                folds = StratifiedKFold(5, shuffle=True, random_state=seed)
                scores = cross_val_predict(fuser, X, y, cv=folds, method="decision_function")
                results.append([100 * metrics.eer(y, scores), metrics.cllr(y, scores)])
            eer, cllr = np.mean(results, axis=0)
            yield {"table": table, "fuser": name, "EER %": eer, "Cllr": cllr}


if __name__ == "__main__":
    show(measure())
