"""Compare the three decision stages of Sanderson and Paliwal (2003) as the SNR falls.

It runs on synthetic people. Give it a manifest or a folder per person to use your own:

    python examples/sanderson2003.py [DATA]
"""

import sys
from pathlib import Path
from tempfile import mkdtemp

from skbiofuse import datasets, evaluation, plotting, recipes

people = datasets.load_people(sys.argv[1]) if sys.argv[1:] else datasets.make_people(20, 8)
X, y = people.data, people.target

# The first session enrols and sets the thresholds. A fifth of the people are never enrolled.
split = evaluation.strangers_protocol(X, y)
verifiers = {
    fusion: recipes.sanderson2003(fusion).fit(X.iloc[split.enrol], y[split.enrol])
    for fusion in ("fixed", "adaptive", "piecewise")
}
sweep = evaluation.noise_sweep(verifiers, X.iloc[split.probe], y[split.probe], snrs=(20, 4, -8))

print("Total error in white noise, %")
print((100 * sweep.pivot_table("total_error", "snr", "system", sort=False)).round(1))
plot_path = Path(mkdtemp(), "sanderson2003.png")
plotting.NoiseSweepDisplay.from_sweep(sweep).figure_.savefig(plot_path)
print("Wrote", plot_path)
