import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from skbiofuse import CAMPlusPlusEmbedder, EmbeddingScorer
from skbiofuse.io import load_audio
from tests.conformance import assert_conforms


@pytest.fixture(scope="module")
def embedder(weights_dir):
    return CAMPlusPlusEmbedder(weights_dir).fit([None])


@pytest.fixture(scope="module")
def speech(data_dir):
    return load_audio(data_dir / "people" / "p01" / "01.flac")


def compute_unit_vectors(embedder, clips):
    return normalize(np.asarray(embedder.transform(clips)))


def test_conforms(embedder):
    assert_conforms(clone(embedder))


def test_the_vectors_are_the_makers(embedder, data_dir):
    table = pd.read_csv(data_dir / "campplus-vectors.csv")
    clips = [load_audio(data_dir / row.audio)[: row.samples] for row in table.itertuples()]
    expected = table.drop(columns=["audio", "samples"]).to_numpy()
    np.testing.assert_allclose(embedder.transform(clips), expected, atol=1e-3)


def test_copies_threads_and_row_order_give_the_same_vectors(embedder, speech):
    clips = [speech[8000:24000], speech[24000:44000]]
    copy = pickle.loads(pickle.dumps(embedder)).set_params(n_jobs=2)
    np.testing.assert_array_equal(
        np.asarray(copy.transform(clips[::-1]))[::-1], embedder.transform(clips)
    )


def test_gain_and_zero_padding_barely_change_the_vector(embedder, speech):
    vectors = compute_unit_vectors(
        embedder, [speech, speech / 10, speech / 1000, np.pad(speech, 8000)]
    )
    assert (vectors @ vectors[0] > 0.9999).all()


def test_a_long_recording_gives_a_bounded_number_of_segments(embedder, speech):
    bounded = clone(embedder).set_params(max_segments=2)
    vectors = normalize(bounded.transform([np.resize(speech, 300 * 16000)])[0])
    assert vectors.shape == (2, 192)
    assert (vectors @ compute_unit_vectors(embedder, [speech])[0] > 0.9).all()


def test_segments_without_speech_are_skipped(embedder, speech):
    recording = np.random.default_rng(0).normal(0, 1e-3, 100 * 16000)
    recording[: 20 * 16000] += np.resize(speech, 20 * 16000)
    (vector,) = normalize(embedder.transform([recording])[0])
    assert vector @ compute_unit_vectors(embedder, [speech])[0] > 0.8


def test_hiss_hum_and_noise_are_not_voices(embedder):
    rng, seconds = np.random.default_rng(0), np.arange(48000) / 16000
    sounds = [
        rng.integers(-1, 2, 48000) / 32768,
        0.3 * np.sin(2 * np.pi * 50 * seconds),
        rng.normal(0, 0.1, 48000),
    ]
    assert all("no speech found" in reason for reason in embedder.transform(sounds).reasons)


def test_it_discriminates_speakers_in_a_pipeline(embedder, data_dir):
    people = ["wi001", "wi002", "wi003"]
    first, later = ([data_dir / "wild" / name / f"{n}.flac" for name in people] for n in (1, 4))
    expert = make_pipeline(clone(embedder), EmbeddingScorer()).fit(first, people)
    assert expert.predict(later).tolist() == people


def test_fitting_builds_no_network(weights_dir):
    code = """import skbiofuse
skbiofuse.CAMPlusPlusEmbedder().fit([None])
print(skbiofuse.neural._runtime._build_network.cache_info().currsize)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="'pretrained' extra"):
        CAMPlusPlusEmbedder().fit([None])
