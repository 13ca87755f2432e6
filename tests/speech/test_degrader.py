import numpy as np
import pytest
import soundfile
from scipy.signal import welch
from scipy.stats import kurtosis
from sklearn.pipeline import make_pipeline

from skbiofuse.base import InputError
from skbiofuse.speech import MFCCTransformer, SpeechDegrader
from tests.conformance import assert_conforms

NO_DEGRADATION = {"noises": (), "reverberation": 0, "channel": 0, "telephone": 0}
WHITE_NOISE = np.random.default_rng(0).uniform(-1, 1, 48000)


def degrade_samples(samples, **parameters):
    return SpeechDegrader(**NO_DEGRADATION | parameters).transform([samples])[0]


@pytest.mark.parametrize("noise", SpeechDegrader().noises)
def test_each_noise_has_the_requested_snr(noise):
    added = degrade_samples(WHITE_NOISE, noises=[noise], snr=(-5, -5)) - degrade_samples(
        WHITE_NOISE
    )
    assert 10 * np.log10(np.sum(WHITE_NOISE**2) / np.sum(added**2)) == pytest.approx(-5, abs=0.01)


def test_only_coloured_noise_is_stationary():
    def measure_kurtosis(noise):
        copies = [
            degrade_samples(WHITE_NOISE, noises=[noise], snr=(-60, -60), random_state=n)
            for n in range(9)
        ]
        return np.median(kurtosis(copies, axis=1))

    assert abs(measure_kurtosis("coloured")) < 0.2
    assert min(map(measure_kurtosis, ["modulated", "impulsive", "babble"])) > 0.5


def test_telephone_passes_300_to_3400_hz():
    frequencies, power = welch(
        degrade_samples(WHITE_NOISE, telephone=1), 16000, nperseg=1024, detrend=False
    )
    passband_power = power[(frequencies > 400) & (frequencies < 3300)]
    assert passband_power.min() > 0.2 * passband_power.max()
    assert power[(frequencies < 150) | (frequencies > 3900)].max() < 1e-3 * passband_power.mean()


def test_reverberation_adds_a_decaying_tail():
    burst = np.concatenate([WHITE_NOISE[:800], 1e-6 * WHITE_NOISE[:15200]])
    tail = degrade_samples(burst, reverberation=1)[800:].reshape(-1, 800).std(axis=1)
    assert tail[0] > 0.02
    assert tail[0] > tail[2] > 10 * tail[-1]


def test_a_copy_depends_on_seed_and_content_but_not_on_batch():
    other = WHITE_NOISE[::-1][:30000]
    batch = SpeechDegrader(n_jobs=2).transform([other, WHITE_NOISE])
    np.testing.assert_array_equal(batch[1], SpeechDegrader().transform([WHITE_NOISE])[0])
    assert not np.allclose(batch[1], SpeechDegrader(random_state=1).transform([WHITE_NOISE])[0])
    first, second = (
        degrade_samples(x, noises=["coloured"], snr=(-60, -60))
        for x in (WHITE_NOISE, WHITE_NOISE[::-1])
    )
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.3


def test_front_ends_take_the_copies_and_failures_pass_through(tmp_path):
    soundfile.write(tmp_path / "a.wav", WHITE_NOISE, 48000)
    cells = [
        tmp_path / "a.wav",
        (WHITE_NOISE, 48000),
        None,
        np.zeros(16000),
        np.pad(WHITE_NOISE[:800], 8000),
    ]
    front_end = MFCCTransformer(sample_rate=8000, vad=False)
    pipeline = make_pipeline(SpeechDegrader(), front_end).set_output(transform="pandas")
    sets = pipeline.fit_transform(cells)
    assert sets.lengths.tolist() == [99, 99, 0, 0, 0]
    assert sets.reasons[2:4].tolist() == ["missing", "the recording is silent"]
    with pytest.raises(InputError, match=r"row 1: gone\.wav"):
        SpeechDegrader().transform([WHITE_NOISE, "gone.wav"])


def test_a_copy_is_limited_to_max_duration():
    assert len(degrade_samples(WHITE_NOISE, max_duration=1)) == 16000
    assert len(degrade_samples(np.pad(WHITE_NOISE, 200000))) == len(WHITE_NOISE)


@pytest.mark.parametrize(
    "parameters",
    [{"snr": 5}, {"snr": (9, 0)}, {"noises": "babble"}, {"noises": ["bable"]}, {"channel": 2}],
)
def test_invalid_parameters_fail_at_fit(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        SpeechDegrader(**parameters).fit([WHITE_NOISE])


def test_conforms():
    assert_conforms(SpeechDegrader())
