"""Simulated channels that everyone in a corpus speaks through. Each takes audio at 16 kHz."""

from functools import partial

import numpy as np
from scipy import signal

from scripts._speech_degrader import quantize_mu_law
from skbiofuse.io import load_audio
from skbiofuse.speech import add_noise

from .common import DATA


def _filter_sound(order, band, kind, sound):
    return signal.sosfilt(signal.butter(order, band, kind, fs=16000, output="sos"), sound)


def _resample_to_8_khz(sound):
    return signal.resample_poly(sound, 1, 2), 8000


def _simulate_telephone(sound):
    sound, rate = _resample_to_8_khz(_filter_sound(6, [300, 3400], "band", sound))
    return quantize_mu_law(sound), rate


def _add_noise_at_5_db(noise, sound):
    return add_noise(sound - sound.mean(), noise, 5, random_state=len(sound))


def _add_fan_noise(sound):
    """Add a rumble with the whine of a motor."""
    rng = np.random.default_rng(len(sound))
    rumble = _filter_sound(1, 400, "low", rng.normal(size=len(sound)))
    phases = 2 * np.pi * np.arange(len(sound)) / 16000
    whine = sum(np.sin(hertz * phases + rng.uniform(0, 7)) for hertz in (230, 460, 1150, 2300))
    return _add_noise_at_5_db(rumble / rumble.std() + 0.2 * whine, sound)


def _add_stairway_echo(sound):
    room = load_audio(DATA / "rooms" / "binaural-stairway.flac")
    return signal.fftconvolve(sound, room)[: len(sound)]


def _clip_sound(sound):
    return np.clip((sound - sound.mean()) / sound.std(), -1, 1)


CHANNELS = {
    "8 kHz": _resample_to_8_khz,
    "telephone": _simulate_telephone,
    "fan": _add_fan_noise,
    "helicopter": partial(
        _add_noise_at_5_db, DATA / "training-noise" / "helicopter-1-172649-a.flac"
    ),
    "white noise": partial(_add_noise_at_5_db, "white"),
    "operations room": partial(_add_noise_at_5_db, DATA / "noise" / "operations-room.flac"),
    "coffee shop": partial(_add_noise_at_5_db, DATA / "noise" / "coffee-shop.flac"),
    "stairway": _add_stairway_echo,
    "muffled": partial(_filter_sound, 2, 800, "low"),
    "tinny": partial(_filter_sound, 4, 700, "high"),
    "clipped": _clip_sound,
}
