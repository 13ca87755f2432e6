"""Choose a fuser and its parameters by cross-validation, running the experts only once."""

import numpy as np
from sklearn.model_selection import GridSearchCV

from skbiofuse import (
    LogisticFuser,
    PiecewiseLinearFuser,
    WeightedSumFuser,
    datasets,
    evaluation,
    metrics,
    recipes,
)

people = datasets.make_people(n_people=24)  # synthetic
X, y = people.data, people.target
first = (X["session"] == 1).to_numpy()
verifier = recipes.sanderson2003("fixed").fit(X[first], y[first])

# Each sample of the second session claims each person in turn, in moderate noise.
rows, labels = verifier.trials(evaluation.with_noise(X[~first], "pink", snr=15), y[~first])
claimed = np.tile(verifier.classes_, (~first).sum())
actual = np.repeat(y[~first], len(verifier.classes_))

search = GridSearchCV(
    verifier.fusion,
    [
        {"fuser": [WeightedSumFuser()], "fuser__weights": [(1, 0), (0.7, 0.3), (0.3, 0.7)]},
        {"fuser": [PiecewiseLinearFuser(noisy=1)], "fuser__drift": [0, 0.75]},
        {"fuser": [LogisticFuser()]},
    ],
    scoring=metrics.neg_hter_scorer,
    cv=evaluation.ClaimsSplit(4),  # nobody is in both training and test, claimed or claiming
).fit(rows, labels, groups=np.column_stack([claimed, actual]))

results = search.cv_results_
for params, score in zip(results["params"], results["mean_test_score"], strict=True):
    fuser, *settings = params.values()
    print(f"HTER {-score:6.1%}  {type(fuser).__name__}", *settings)
print("Best:", search.best_estimator_["fuser"])
