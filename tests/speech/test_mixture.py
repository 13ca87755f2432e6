import pickle

import numpy as np
import pytest

from skbiofuse.io import decoding_once
from skbiofuse.speech import (
    LPCCTransformer,
    MFCCTransformer,
    NoiseQualityTransformer,
    SpeechBandwidthTransformer,
    SpeechQualityTransformer,
    _recording,
    _spectra,
    draw_noise,
    make_mixtures,
    mix,
)

SNRS = (np.inf, 60, 28, 4, -8)
STAGES = [
    MFCCTransformer(),
    MFCCTransformer(mean_subtraction=0, n_macv=0, frame_length=0.025),
    MFCCTransformer(vad=False),
    MFCCTransformer(sample_rate=8000),
    MFCCTransformer(dtype="float64"),
    LPCCTransformer(),
    NoiseQualityTransformer(),
    SpeechQualityTransformer(),
    SpeechBandwidthTransformer(),
]


@pytest.mark.parametrize("stage", STAGES, ids=str)
def test_mixtures_have_the_features_of_plain_arrays(stage, sentences):
    stage.fit(sentences[:3])
    for samples in (sentences[0], np.pad(50 * sentences[1] + 1, 3000).astype(float)):
        noises = [draw_noise(name, len(samples), 16000, 0) for name in ("white", "babble")]
        noises.append(np.pad(noises[0][100:], (100, 0)))
        expected = stage.transform([(mix(samples, n, snr), 16000) for n in noises for snr in SNRS])
        actual = stage.transform(list(make_mixtures(samples, noises, SNRS, 16000)))
        np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), atol=2e-3)


def test_each_noise_costs_two_analyses_and_the_speech_one(sentences, monkeypatch):
    calls, compute_energies = [], _spectra.MelBank.compute_energies
    monkeypatch.setattr(
        _spectra.MelBank, "compute_energies", lambda *a: calls.append(a) or compute_energies(*a)
    )
    noises = [draw_noise("white", len(sentences[0]), 16000, seed) for seed in range(2)]
    MFCCTransformer().transform(list(make_mixtures(sentences[0], noises, SNRS[1:], 16000)))
    assert len(calls) == 5


def test_silence_stays_unusable():
    mixtures = list(make_mixtures(np.zeros(8000), [np.ones(8000)], SNRS, 16000))
    assert set(MFCCTransformer().transform(mixtures).reasons) == {"the recording is silent"}


def test_a_mixture_is_pickled_without_its_sources():
    samples, noise = np.random.default_rng(0).normal(size=(2, 8000))
    mixture = next(make_mixtures(samples, [noise], SNRS, 16000))
    content = pickle.dumps(mixture)
    assert len(content) < 1.1 * samples.nbytes
    np.testing.assert_array_equal(pickle.loads(content)[0], mixture[0])


def test_a_file_is_normalised_once_for_all_stages(data_dir, monkeypatch):
    paths, stages = [data_dir / "people/p01/07.flac"], [STAGES[0], *STAGES[-2:]]
    expected = [np.asarray(stage.transform(paths)) for stage in stages]
    calls, normalize_level = [], _recording.normalize_level
    monkeypatch.setattr(
        _recording, "normalize_level", lambda *a: calls.append(a) or normalize_level(*a)
    )
    with decoding_once():
        for stage, features in zip(stages, expected, strict=True):
            np.testing.assert_array_equal(np.asarray(stage.transform(paths)), features)
    assert len(calls) == 1


@pytest.mark.parametrize("min_snr", [0, -40])
def test_mixtures_are_refused_as_plain_arrays_are(sentences, min_snr):
    snrs, noise = (20, 5, min_snr), draw_noise("pink", len(sentences[0]), 16000, 0)
    steady_noise = draw_noise("white", len(noise), 16000, 1)
    for samples, refusal_count in ((sentences[0], min_snr < 0), (steady_noise, 3)):
        expected = MFCCTransformer().transform([mix(samples, noise, snr) for snr in snrs])
        actual = MFCCTransformer().transform(list(make_mixtures(samples, [noise], snrs, 16000)))
        assert actual.reasons.tolist() == expected.reasons.tolist()
        assert np.count_nonzero(actual.lengths == 0) == refusal_count
