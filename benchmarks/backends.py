"""Cosine, PLDA and AS-norm on both networks' embeddings, trained on the world corpus.

``python -m benchmarks.backends [CACHE_DIRECTORY]``
"""

import sys

import joblib
import numpy as np
import pandas as pd

from skbiofuse import (
    CAMPlusPlusEmbedder,
    DlibFaceEmbedder,
    EmbeddingScorer,
    ScoreNormalizer,
    datasets,
    metrics,
)

from .common import DATA, show

NETWORKS = {"face": DlibFaceEmbedder(), "audio": CAMPlusPlusEmbedder()}
CORPORA = {
    "face": ["wild", "devices/caltech-1999", "devices/cmu-faces", "devices/cmu-sunglasses"],
    "audio": ["wild", "devices/an4", "devices/audiomnist"],
}
BACKENDS = {
    "cosine": EmbeddingScorer(),
    "centred cosine": EmbeddingScorer(center=True),
    "PLDA": EmbeddingScorer("plda"),
    "AS-norm": ScoreNormalizer(EmbeddingScorer(center=True), "as", n_top=100),
}


def embed_corpus(corpus, column):
    """Return each capture's embedding, person and session."""
    people = datasets.load_people(DATA / corpus / "manifest.csv")
    embeddings = NETWORKS[column].fit_transform(people.data[column])
    return embeddings, np.asarray(people.target), people.data["session"].astype(int).to_numpy()


def measure_backends(embed):
    """Yield EER and minDCF of all usable session-2 captures on models of session 1."""
    for column, corpora in CORPORA.items():
        world = embed("world", column)[:2]
        for corpus in corpora:
            X, y, sessions = embed(corpus, column)
            enrol, probe = ((sessions == session) & (X.lengths > 0) for session in (1, 2))
            row = {"capture": column, "corpus": corpus, "unusable": np.sum(X.lengths == 0)}
            for name, scorer in BACKENDS.items():
                scorer.fit(X[enrol], y[enrol], background=world)
                result = metrics.summary(*metrics.claim_scores(scorer, X[probe], y[probe]))
                row |= {key: result[key] for key in ("n_genuine", "n_impostor")}
                row[name] = f"{100 * result['eer']:.2f} / {result['min_dcf']:.3f}"
            yield row


if __name__ == "__main__":
    memory = joblib.Memory(sys.argv[1] if sys.argv[1:] else None, verbose=0)
    show(pd.DataFrame(measure_backends(memory.cache(embed_corpus))), "EER in % / minDCF")
