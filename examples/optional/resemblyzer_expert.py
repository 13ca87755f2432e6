"""Add Resemblyzer's speaker network to the default verifier, and compare them in noise.

    pip install torch==2.13.0 librosa webrtcvad-wheels
    pip install --no-deps resemblyzer
    python examples/optional/resemblyzer_expert.py FOLDER_OR_MANIFEST

It takes real recordings: the network knows nothing of synthetic voices.
"""

import sys
from pathlib import Path

import resemblyzer

from skbiofuse import CallableEmbedder, datasets, evaluation, recipes

WEIGHTS = Path(resemblyzer.__file__).with_name("pretrained.pt")
encoder = resemblyzer.VoiceEncoder("cpu", verbose=False, weights_fpath=WEIGHTS)


def embed(samples):
    speech = resemblyzer.preprocess_wav(samples)
    # In loud noise its detector trims everything away. A poor vector is better than none: the
    # fuser discounts it, whereas a missing opinion rejects the claim.
    return encoder.embed_utterance(speech if len(speech) > 8000 else samples)


people = datasets.load_people(sys.argv[1], ["audio"])
X, y = people.data, people.target
split = evaluation.strangers_protocol(X, y)

# A bare function would do; naming its weights makes a saved verifier notice other ones.
network = CallableEmbedder(embed, "audio", weights=WEIGHTS)
systems = {
    "classical": recipes.default("audio"),
    "classical + network": recipes.default("audio", speech_embedder=network),
}
for verifier in systems.values():
    verifier.fit(X.iloc[split.enrol], y[split.enrol])
table = evaluation.noise_sweep(systems, X.iloc[split.probe], y[split.probe], snrs=[12])
print(table[["system", "noise", "snr", "stranger_far", "frr"]].round(3).to_string(index=False))
