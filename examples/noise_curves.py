"""Draw figures 7 and 8 of Sanderson and Paliwal (2003): fit clean, test in noise on others."""

import os
from tempfile import mkdtemp

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

import skbiofuse as sb

data = os.environ.get("SKBIOFUSE_DATA", "../shared/data")
people = sb.datasets.load_people(f"{data}/people")
X, y = people.data, people.target
split = sb.evaluation.strangers_protocol(X, y)
enrolment = X.iloc[split.enrol], y[split.enrol]
trials, genuine = sb.evaluation.make_claim_table(X.iloc[split.probe], y[split.probe], enrolment[1])

face = make_pipeline(sb.FaceCropper((56, 64)), sb.EigenfaceTransformer(), sb.CohortGMMScorer(1))
speech = make_pipeline(sb.MFCCTransformer(), sb.CohortGMMScorer())
experts = [("face", face, "face"), ("speech", speech, "audio")]
quality = [("clarity", sb.NoiseQualityTransformer(noisy_snr=-8), "audio")]
opinions = sb.OpinionTransformer(experts, quality, enrolment)
chain = Pipeline([("experts", opinions), ("mapper", sb.SigmoidOpinionMapper(2)), ("fuser", None)])
fusers = [sb.WeightedSumFuser(), sb.NoiseAdaptiveFuser(), sb.PiecewiseLinearFuser()]

noises = ["white", f"{data}/noise/operations-room.flac"]
scorer = sb.evaluation.make_noise_scorer(noises, [float("inf"), *sb.evaluation.SNRS], average=False)
folds = sb.evaluation.ClaimsSplit(4)  # no person is in both the training and the test claims
search = GridSearchCV(chain, {"fuser": fusers}, scoring=scorer, cv=folds, refit=False)
scores = search.fit(trials, genuine).cv_results_

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
names = ["fixed", "adaptive", "piecewise"]
display = sb.plotting.NoiseSweepDisplay.from_cv_results(scores, names=names, ax=left, noise="white")
display.plot(right, noise="operations-room")
figure.savefig(path := f"{mkdtemp()}/noise_curves.png")
print(100 * display.sweep.pivot_table("total_error", ["noise", "snr"], "system", sort=False))
print("Total error in %, plotted in", path)
