"""The degraded recordings that the default world model's voice expert is trained on."""

import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import signal
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skbiofuse.base import RaggedOutput
from skbiofuse.io import load_audio
from skbiofuse.speech import SpeechDegrader, add_noise

RATE = 16000
_SNR = (-6, 32)  # dB
_MIN_EXCERPT_LENGTH = 3 * RATE  # samples in an excerpt
_MAX_RESPONSE_LENGTH = 12000  # samples of an impulse response that are used
_NARROWBAND, _CLIPPED = 0.12, 0.08  # shares of the copies


class RecordedSpeechDegrader(RaggedOutput, BaseEstimator):
    """Degrade recordings with real and generated rooms and noises, clipping and narrowband lines.

    Parameters
    ----------
    data : path
        The directory that holds ``rooms/``, ``training-noise/`` and ``background-voices/``.
    random_state : int, default=0
        Seeds the draws.
    """

    def __init__(self, data: Any, random_state: int = 0) -> None:
        self.data = data
        self.random_state = random_state

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Do nothing, as nothing is learnt from the captures."""
        return self

    def transform(self, X: Sequence[Any]) -> list[np.ndarray]:
        """Return one degraded copy of each capture.

        Parameters
        ----------
        X : sequence of captures
            Paths, or arrays at 16 kHz.

        Returns
        -------
        list of ndarray
            The copies, at 16 kHz.
        """
        sounds = [load_audio(capture, RATE) for capture in X]
        seeds = [[self.random_state, zlib.crc32(sound.tobytes())] for sound in sounds]
        return list(
            map(self._degrade_sound, sounds, map(np.random.default_rng, seeds), strict=True)
        )

    def _degrade_sound(self, sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        narrowband = rng.random() < _NARROWBAND
        if not narrowband or rng.random() < 0.4:
            sound = self._apply_room_and_noise(sound, rng)
        if rng.random() < _CLIPPED:
            sound = (sound - sound.mean()) / sound.std()
            sound = np.clip(sound, *rng.uniform(0.5, 3) * np.array([-1, 1]))
        return _apply_narrowband_line(sound, rng) if narrowband else sound

    def _apply_room_and_noise(self, sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        length = rng.integers(min(_MIN_EXCERPT_LENGTH, len(sound)), len(sound) + 1)
        sound = sound[rng.integers(len(sound) - length + 1) :][:length]
        rooms = load_recordings(self.data)[0]
        if real_room := rng.random() < 0.3:
            room = rooms[rng.integers(len(rooms))]
            sound = signal.fftconvolve(sound, room)[:length]
        kind = rng.choice(["generated", "recorded", "babble", "white"], p=[0.5, 0.15, 0.2, 0.15])
        if kind != "generated":
            noise = self._draw_noise(kind, length, rng)
            sound = add_noise(sound, noise, rng.uniform(*_SNR), random_state=rng)
        generated = SpeechDegrader(
            _SNR,
            noises=("coloured", "coloured", "modulated", "impulsive") * int(kind == "generated"),
            reverberation=0.3 * (not real_room and kind == "generated"),
            channel=0.7,
            telephone=0.02,
            random_state=int(rng.integers(2**31)),
        )
        return generated.transform([sound])[0]

    def _draw_noise(self, kind: str, length: int, rng: np.random.Generator) -> Any:
        _, noises, speech = load_recordings(self.data)
        if kind == "recorded":
            return noises[rng.integers(len(noises))]
        if kind == "babble":
            starts = rng.integers(len(speech) - length, size=rng.integers(4, 12))
            return sum(speech[start : start + length] for start in starts)
        return "white"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def quantize_mu_law(sound: np.ndarray) -> np.ndarray:
    """Round to the 8 bits of G.711's mu-law, with the peak at half of full scale."""
    compressed = np.round(127 * np.log1p(127.5 * abs(sound) / abs(sound).max()) / np.log(256))
    return np.sign(sound) * (256 ** (compressed / 127) - 1) / 255


def _apply_narrowband_line(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample at 8 or 11 kHz, perhaps with a telephone's band and its 8-bit coding."""
    sound = sound - sound.mean()
    if rng.random() < 0.5:
        band = rng.uniform([100, 3200], [400, 3900])
        sos = signal.butter(rng.integers(2, 7), band, "band", fs=RATE, output="sos")
        sound = signal.sosfilt(sos, sound)
    rate = int(rng.choice([8000, 11025], p=[0.75, 0.25]))
    sound = signal.resample_poly(sound, rate, RATE)
    return load_audio((quantize_mu_law(sound) if rng.random() < 0.4 else sound, rate), RATE)


@cache
def load_recordings(data: Any) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """Read the impulse responses, the noises, and the voices that babble is mixed from."""
    rooms, noises, voices = (
        [load_audio(path, RATE) for path in sorted(Path(data, name).rglob("*.flac"))]
        for name in ("rooms", "training-noise", "background-voices")
    )
    return (
        [room[max(np.abs(room).argmax() - 16, 0) :][:_MAX_RESPONSE_LENGTH] for room in rooms],
        [noise[noise != 0] for noise in noises],  # some are padded with silence
        np.concatenate([voice / voice.std() for voice in voices]),
    )
