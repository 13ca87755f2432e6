"""Properties of every speech stage on real recordings."""

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skbiofuse.base import InputError
from skbiofuse.scoring import CohortGMMScorer
from skbiofuse.speech import (
    LPCCTransformer,
    MFCCTransformer,
    NoiseQualityTransformer,
    SpeechQualityTransformer,
)

FRONT_ENDS = [MFCCTransformer(), MFCCTransformer(pitch=True), LPCCTransformer()]
STAGES = [*FRONT_ENDS, NoiseQualityTransformer(), SpeechQualityTransformer()]
WHITE_NOISE = np.random.default_rng(0).normal(0, 0.1, 16000)


@pytest.mark.parametrize("stage", STAGES, ids=str)
def test_gain_type_padding_and_offset_change_nothing(stage, sentences):
    samples = np.trim_zeros(sentences[0])
    variants = [
        samples,
        samples / 10,
        samples.astype(float) * 1e-30,
        samples * 1e30,
        np.int16(samples * 32768),
        np.pad(samples, (12345, 54321)),
        samples + 0.25,
        np.stack([samples, samples], axis=1),
    ]
    results = np.asarray(stage.fit(sentences).transform(variants))
    assert np.isfinite(results).all()
    np.testing.assert_allclose(results, np.broadcast_to(results[0], results.shape), atol=5e-3)


@pytest.mark.parametrize("front_end", FRONT_ENDS, ids=str)
def test_unusable_captures_fail_individually_with_a_reason(front_end, sentences, tmp_path):
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 16000)
    reasons = [
        (np.zeros(16000), "silent"),
        (np.full(16000, 0.5), "silent"),
        ((np.full(44100, 0.5), 44100), "silent"),
        (WHITE_NOISE, "no speech"),
        (WHITE_NOISE[:800], "only 0.05 s"),
        (np.pad(WHITE_NOISE[:800], 16000), "only 0.05 s"),
        (np.concatenate([WHITE_NOISE[:400], np.zeros(32000), WHITE_NOISE[:400]]), "only 0.05 s"),
        (tmp_path / "empty.wav", "empty.wav: the recording is empty"),
        (None, "missing"),
    ]
    sets = front_end.transform([sentences[0], *(cell for cell, _ in reasons)])
    assert sets.lengths[0] > 0
    assert not sets.lengths[1:].any()
    for actual, (_, expected) in zip(sets.reasons[1:], reasons, strict=True):
        assert expected in actual


@pytest.mark.parametrize("stage", STAGES, ids=str)
def test_an_unreadable_capture_names_its_row(stage):
    with pytest.raises(InputError, match=r"row 1: missing\.wav: No such file"):
        stage.fit([WHITE_NOISE]).transform([WHITE_NOISE, "missing.wav"])


@pytest.mark.parametrize("stage", STAGES, ids=str)
def test_the_result_is_independent_of_n_jobs(stage, sentences):
    with threadpool_limits(1):  # as in each job; BLAS rounds otherwise on more threads
        serial = np.asarray(stage.fit(sentences).transform(sentences))
    threaded = type(stage)(**stage.get_params() | {"n_jobs": 2}).fit_transform(sentences)
    np.testing.assert_array_equal(np.asarray(threaded), serial)


@pytest.mark.parametrize("front_end", FRONT_ENDS, ids=str)
def test_re_encoding_keeps_the_best_match(front_end, data_dir, tmp_path):
    people = ["p01", "p02", "p03", "p07", "p08"]
    paths = [data_dir / "people" / name / f"0{n}.flac" for name in people for n in range(1, 5)]
    expert = make_pipeline(front_end, CohortGMMScorer()).fit(paths, np.repeat(people, 4))
    for name in people:
        samples, _ = soundfile.read(data_dir / "people" / name / "07.flac")
        upsampled = resample_poly(np.pad(samples, 16000), 3, 1)
        soundfile.write(
            tmp_path / "stereo.wav", np.stack([upsampled, upsampled], axis=1), 48000, "PCM_24"
        )
        soundfile.write(tmp_path / "quiet.wav", samples / 10, 16000, "PCM_16")
        soundfile.write(tmp_path / "padded.mp3", np.pad(samples, 16000), 16000)
        assert expert.predict([samples, *tmp_path.iterdir()]).tolist() == [name] * 4
