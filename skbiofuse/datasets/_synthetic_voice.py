"""A source-filter voice that utters random syllables."""

import numpy as np
from scipy.signal import fftconvolve, lfilter

SAMPLE_RATE = 16000

# The first five formants, in Hz, of vowels like those in heed, head, hard, hoard and who'd.
_VOWELS = np.array(
    [
        [300, 2250, 2950, 3700, 4600],
        [520, 1850, 2550, 3600, 4550],
        [740, 1150, 2500, 3500, 4500],
        [550, 880, 2450, 3400, 4450],
        [330, 900, 2300, 3350, 4400],
    ]
)
_BANDWIDTHS = np.array([80, 100, 140, 200, 260])
_SECONDS = 2.5
_LEAD_IN_SECONDS = 0.35


def draw_voice(person_seed: int, session_seed: int, sample_seed: int) -> np.ndarray:
    """Return 2.5 s of float32 audio at 16 kHz: a quiet lead-in, then syllables and pauses.

    The person sets pitch, vocal tract and accent; the session shifts them a little and adds a
    room and a microphone's colouring; the sample picks the syllables.
    """
    person, session, sample = map(np.random.default_rng, (person_seed, session_seed, sample_seed))
    pitch = person.uniform(95, 230) * np.exp(session.normal(0, 0.05))
    formants = _VOWELS * np.exp(
        person.normal(0, 0.05)
        + person.normal(0, 0.04, _VOWELS.shape)
        + session.normal(0, 0.015, _VOWELS.shape)
    )
    glottal_pole, aspiration_level = person.uniform(0.8, 0.95), person.uniform(0.01, 0.04)
    fricative_frequency = person.uniform(4500, 6500)

    signal = np.zeros(int(_SECONDS * SAMPLE_RATE))
    start = int(_LEAD_IN_SECONDS * SAMPLE_RATE)
    vowels = iter(np.tile(sample.permutation(len(_VOWELS)), 4))
    while start < len(signal) - 0.35 * SAMPLE_RATE:
        if sample.random() < 0.3:
            consonant = _apply_envelope(
                _apply_resonators(sample.normal(size=800), np.array([fricative_frequency]), 1500),
                0.2,
            )
            signal[start : start + len(consonant)] = consonant
            start += len(consonant)
        length = int(sample.uniform(0.12, 0.22) * SAMPLE_RATE)
        first, last = sample.normal(0, 0.08, 2)
        contour = pitch * np.exp(np.linspace(first, last, length))
        pulses = np.diff(np.floor(np.cumsum(contour) / SAMPLE_RATE), prepend=0)
        source = lfilter([1, -1], np.poly([glottal_pole, 0.97]), pulses)
        source += sample.normal(0, aspiration_level, length)
        target = formants[next(vowels)] * np.exp(sample.normal(0, 0.025, len(_BANDWIDTHS)))
        vowel = _apply_envelope(
            _apply_resonators(source, target, _BANDWIDTHS), sample.uniform(0.6, 1)
        )
        signal[start : start + length] = vowel
        start += length + int(sample.choice([0, 0.02, 0.04, 0.15]) * SAMPLE_RATE)

    impulse_response = session.normal(size=4000) * np.geomspace(1, 1e-3, 4000)
    impulse_response[0] = np.linalg.norm(impulse_response)
    signal = fftconvolve(signal, impulse_response)[: len(signal)]
    signal = np.convolve(signal, [1, *session.normal(0, 0.12, 4)], mode="same")
    signal += sample.normal(0, signal.std() * 10 ** (-session.uniform(32, 42) / 20), len(signal))
    return (signal * session.uniform(0.3, 0.7) / np.abs(signal).max()).astype(np.float32)


def _apply_resonators(
    source: np.ndarray, centres: np.ndarray, bandwidths: np.ndarray | float
) -> np.ndarray:
    poles = np.exp((2j * centres - bandwidths) * np.pi / SAMPLE_RATE)
    return lfilter([1], np.poly([*poles, *poles.conj()]).real, source)


def _apply_envelope(signal: np.ndarray, level: float) -> np.ndarray:
    """Fade a sound in and out, at about the given root mean square."""
    return signal * np.sqrt(np.hanning(len(signal)).clip(0)) * level / signal.std()
