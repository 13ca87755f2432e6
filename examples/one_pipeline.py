"""Go from files to decisions in one stock Pipeline, and search it. The people are synthetic."""

from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skbiofuse import (
    CohortGMMScorer,
    EigenfaceTransformer,
    MFCCTransformer,
    OpinionTransformer,
    SigmoidOpinionMapper,
    WeightedSumFuser,
    datasets,
    evaluation,
    metrics,
)

with TemporaryDirectory() as directory:
    people = datasets.load_people(datasets.write_people(datasets.make_people(12, 6), directory))
    X, y = people.data, people.target
    first = X["session"] == 1

    # A row per claim: each later sample claims to be each person.
    names = pd.Series(sorted(set(y)), name="claim")
    claims = X.assign(actual=y)[~first].merge(names, how="cross")
    genuine = claims["claim"] == claims["actual"]

    experts = [
        ("face", make_pipeline(EigenfaceTransformer(), CohortGMMScorer(1)), "face"),
        ("speech", make_pipeline(MFCCTransformer(), CohortGMMScorer(4)), "audio"),
    ]
    chain = make_pipeline(
        OpinionTransformer(experts, enrolment=(X[first], y[first])),
        SigmoidOpinionMapper(),
        WeightedSumFuser(),
    )
    search = GridSearchCV(
        chain,
        {"weightedsumfuser__weights": [(w / 10, 1 - w / 10) for w in range(1, 10)]},
        scoring=metrics.neg_hter_scorer,
        cv=evaluation.ClaimsSplit(3, columns=["claim", "actual"]),
    ).fit(claims, genuine)

    face, speech = search.best_params_["weightedsumfuser__weights"]
    print(f"weights: face {face:.1f}, speech {speech:.1f}")
    print(f"HTER in the folds that chose them: {abs(search.best_score_):.1%}")
    print("the first sample's claims:", search.predict(claims[: len(names)]).astype(int))
