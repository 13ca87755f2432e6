"""The 1999 system, face profiles and LPC speech, on synthetic people."""

from pathlib import Path
from tempfile import mkdtemp

from sklearn.pipeline import make_pipeline

from skbiofuse import ChamferScorer, ProfileTransformer, datasets, evaluation, metrics, recipes
from skbiofuse.plotting import ProfileDisplay

people = datasets.make_people(8, n_samples=4, modalities=["audio", "profile"])
X, y = people.data, people.target
split = evaluation.strangers_protocol(X, y, strangers=0)
X_enrol, y_enrol = X.iloc[split.enrol], y[split.enrol]
X_probe, y_probe = X.iloc[split.probe], y[split.probe]

verifier = recipes.sanderson1999(weight=0.5).fit(X_enrol, y_enrol)
for condition, probes in [("clean", X_probe), ("5 dB", evaluation.with_noise(X_probe, "white", 5))]:
    rows, labels = verifier.trials(probes, y_probe)
    scores = rows.assign(fused=verifier.fusion_.decision_function(rows))
    rates = [f"{name} {metrics.eer(labels, scores[name]):.1%}" for name in scores]
    print(f"Synthetic people, {condition}: EER of", ", ".join(rates))

expert = make_pipeline(ProfileTransformer(), ChamferScorer()).fit(X_enrol["profile"], y_enrol)
display = ProfileDisplay.from_estimator(expert, X_probe["profile"].iloc[0], claim=y_probe[0])
plot_path = Path(mkdtemp(), "profile.png")
display.figure_.savefig(plot_path)
print("Wrote", plot_path)
