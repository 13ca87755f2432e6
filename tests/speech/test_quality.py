import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from skbiofuse.speech import NoiseQualityTransformer, SpeechQualityTransformer, add_noise
from tests.conformance import assert_conforms

BURSTS = np.sin(np.arange(64000) / 5) * (np.arange(64000) % 16000 < 8000)  # no lead-in


def add_noise_to_each(recordings, noise, snr):
    return [add_noise(samples, noise, snr, random_state=n) for n, samples in enumerate(recordings)]


@pytest.mark.parametrize("noise", ["white", "operations-room", "coffee-shop", "city"])
def test_quality_falls_with_the_snr_in_unseen_noise(sentences, data_dir, noise):
    source = noise if noise == "white" else next(data_dir.glob(f"noise/{noise}.*"))
    quality, measures = NoiseQualityTransformer().fit(sentences[:10]), SpeechQualityTransformer()
    probes = [
        sentences[10:],
        *(add_noise_to_each(sentences[10:], source, snr) for snr in (12, 4, -8)),
    ]
    mapped = [np.median(quality.transform(recordings)) for recordings in probes]
    assert mapped[0] > 0.9
    assert mapped[-1] < 0.02
    assert (np.diff(mapped) < 0).all()
    medians = np.array([np.median(measures.transform(recordings), axis=0) for recordings in probes])
    assert (np.diff(medians[:, [0, 2]], axis=0) < 0).all()
    np.testing.assert_allclose(medians[1:3, 0], [12, 4], atol=3.5)


def test_q_and_its_mapping_follow_the_formulas():
    tone = np.sin(np.arange(32000) / 5)  # each frame has the mean power: a level of 0
    quality = NoiseQualityTransformer(frames="first").fit(
        add_noise_to_each([BURSTS[8000:]], "white", 20)
    )
    expected = norm.logpdf(0, quality.mean_, np.sqrt(quality.variance_))
    q = quality.score_samples([tone])
    np.testing.assert_allclose(q, expected, rtol=1e-2)
    np.testing.assert_allclose(quality.transform([tone])[0], expit(quality.a_ * (q - quality.b_)))


def test_only_the_first_frames_need_a_lead_in():
    with_lead_in, without_lead_in = add_noise_to_each([BURSTS[8000:], BURSTS], "white", 30)
    quietest, first = (
        NoiseQualityTransformer(frames=frames)
        .fit([with_lead_in])
        .transform([without_lead_in])
        .item()
        for frames in ("quietest", "first")
    )
    assert quietest > 0.9
    assert first < 0.1


def test_a_cleaner_recording_is_no_mismatch():
    quality = NoiseQualityTransformer().fit(add_noise_to_each([BURSTS], "white", 20))
    assert quality.transform(add_noise_to_each([BURSTS], "white", 60)).item() >= 0.95


@pytest.mark.parametrize("snr", [-5, 0, 10, 25])
def test_a_known_snr_is_measured(snr):
    actual, duration, _ = SpeechQualityTransformer().transform(
        add_noise_to_each([BURSTS], "white", snr)
    )[0]
    assert actual == pytest.approx(snr, abs=1)
    assert snr < 0 or duration == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("stage", [NoiseQualityTransformer(), SpeechQualityTransformer()], ids=str)
def test_failed_captures_yield_nan_rows_in_a_named_table(stage):
    captures = [BURSTS, None, np.zeros(16000), BURSTS[:800]]
    table = stage.set_output(transform="pandas").fit_transform(captures)
    assert table.columns.tolist() == stage.get_feature_names_out().tolist()
    assert table.notna().sum(axis=1).tolist() == [table.shape[1], 0, 0, 0]


def test_fitting_on_nothing_usable_warns():
    with pytest.warns(UserWarning, match="no usable recording"):
        quality = NoiseQualityTransformer().fit([np.zeros(16000)])
    assert np.isnan(quality.transform([BURSTS])).all()


@pytest.mark.filterwarnings("ignore:no usable recording")
@pytest.mark.parametrize("stage", [NoiseQualityTransformer, SpeechQualityTransformer])
def test_conforms_when_the_checks_tiny_captures_count(stage):
    assert_conforms(stage(min_duration=0))
