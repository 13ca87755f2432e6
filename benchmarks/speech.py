"""The default voice expert with ablations, its quality measures, and the check for speech."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.preprocessing import normalize

from scripts._speech_degrader import RecordedSpeechDegrader
from skbiofuse import datasets, metrics, recipes
from skbiofuse.base import FrameSets
from skbiofuse.io import load_audio
from skbiofuse.speech import NoiseQualityTransformer, SpeechQualityTransformer, add_noise

from .common import DATA, show

((_, EXPERT, _),) = recipes.default(["audio"]).experts
CEPSTRA, VECTORS = EXPERT["features"], EXPERT["embedder"]
N_COPIES = 4
NOISES = ("white", "operations-room", "coffee-shop")


def load_corpus(corpus):
    """Return a corpus's recordings, people and which of them are from the first session."""
    people = datasets.load_people(DATA / corpus / "manifest.csv")
    recordings = np.fromiter(map(load_audio, people.data["audio"]), object)
    return recordings, np.asarray(people.target, str), np.asarray(people.data["session"], int) == 1


def add_noise_to_each(recordings, name, snr):
    noise = name if name in ("white", "pink") else load_audio(DATA / "noise" / f"{name}.flac")
    return [add_noise(samples, noise, snr, random_state=n) for n, samples in enumerate(recordings)]


def fit_variants():
    """Fit the default on the world's voices, and variants that each change one thing."""
    recordings, people, _ = load_corpus("world")
    copies = (RecordedSpeechDegrader(DATA, seed).transform(recordings) for seed in range(N_COPIES))
    parts = [CEPSTRA.transform(recordings), *map(CEPSTRA.transform, copies)]

    def fit(parts, rows=slice(None), **parameters):
        frames = FrameSets.concatenate([frames[rows] for frames in parts])
        return (
            clone(VECTORS).set_params(**parameters).fit(frames, np.tile(people[rows], len(parts)))
        )

    return {
        "default": fit(parts),
        "512 values": fit(parts, n_components=512),
        "no compensation": fit(parts, n_nuisance=0, n_speaker=0),
        "no degraded copies": fit(parts[:1]),
        "12 people": fit(parts, np.isin(people, np.unique(people)[::21])),
    }


def measure_variants(variants):
    """Yield the EER and the impostors' cosines for each corpus, condition and variant."""
    for corpus in ("wild", "people", "studio"):
        recordings, people, enrolment_mask = load_corpus(corpus)
        clients, probes = np.unique(people[enrolment_mask]), recordings[~enrolment_mask]
        genuine = people[~enrolment_mask, None] == clients
        enrolment = CEPSTRA.transform(recordings[enrolment_mask])
        membership = clients[:, None] == people[enrolment_mask]
        templates = {
            name: normalize(membership @ normalize(vectors.transform(enrolment).frames))
            for name, vectors in variants.items()
        }
        for noise, snr in [("white", np.inf), *((n, snr) for snr in (12, -2) for n in NOISES)]:
            frames = CEPSTRA.transform(add_noise_to_each(probes, noise, snr))
            for name, vectors in variants.items():
                scores = np.full(genuine.shape, -1.0)  # a probe with no speech is rejected
                embeddings = normalize(vectors.transform(frames).frames)
                scores[frames.lengths > 0] = embeddings @ templates[name].T
                yield {
                    "expert": name,
                    "corpus": corpus,
                    "snr": snr,
                    "eer": 100 * metrics.eer(genuine.ravel(), scores.ravel()),
                    "mean": scores[~genuine].mean(),
                    "std": scores[~genuine].std(),
                }


def measure_quality():
    recordings, _, enrolment_mask = load_corpus("people")
    stages = [SpeechQualityTransformer(), NoiseQualityTransformer().fit(recordings[enrolment_mask])]
    names = np.concatenate([stage.get_feature_names_out() for stage in stages])
    noises = (*NOISES, "city", "train")
    for name, snr in [("white", np.inf)] + [(n, snr) for n in noises for snr in (12, 4, -8)]:
        probes = add_noise_to_each(recordings[~enrolment_mask], name, snr)
        medians = np.median(np.hstack([stage.transform(probes) for stage in stages]), axis=0)
        yield {"noise": name, "added at": snr} | dict(zip(names, medians, strict=True))


def count_refusals():
    """Count the real probes in which no speech is found."""
    for corpus in ("wild", "people"):
        recordings, _, enrolment_mask = load_corpus(corpus)
        for noise in (*NOISES, "city", "train", "pink"):
            counts = {
                f"{snr} dB": sum(
                    CEPSTRA.transform(
                        add_noise_to_each(recordings[~enrolment_mask], noise, snr)
                    ).lengths
                    == 0
                )
                for snr in (4, -2, -8)
            }
            yield {"corpus": corpus, "probes": sum(~enrolment_mask), "noise": noise} | counts


if __name__ == "__main__":
    results = pd.DataFrame(measure_variants(fit_variants()))
    show(results.pivot_table("eer", "expert", ["corpus", "snr"], sort=False), "EER %")
    clean = results[np.isinf(results["snr"])]
    show(clean.pivot_table(["mean", "std"], "expert", "corpus", sort=False), "Impostors' cosines")
    show(measure_quality(), "Median quality")
    show(count_refusals(), "Probes with no speech found")
