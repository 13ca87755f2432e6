"""Simulated microphones and cameras with random parameters, for training the calibrator.

A device is a function of one capture. Its parameters are drawn once from ``seed``, so every
capture of a corpus gets the same room, filter or lens, as on a real device.
"""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage, signal

from skbiofuse.io import load_audio
from skbiofuse.speech import add_noise

from ._corpora import DATA, load_corpus
from ._speech_degrader import RATE, load_recordings, quantize_mu_law

type Device = Callable[[Any], np.ndarray]

_MICROPHONE_EFFECTS = ("noise", "narrowband", "room", "filter", "noise", "clipping")
_CAMERA_EFFECTS = ("blur", "jpeg", "dim", "motion", "pattern", "downscale", "light", "blur")
_MAX_PHOTO_SIDE = 250


def make_microphone(seed: int) -> Device:
    """Return a channel with one main effect, and each other effect with a probability of 0.2."""
    rng = np.random.default_rng([seed, 0])
    effects = _draw_effects(_MICROPHONE_EFFECTS, seed, rng)
    rooms, noises, _ = load_recordings(DATA)
    room = rooms[rng.integers(len(rooms))]
    noise, snr = _draw_steady_noise(noises, rng), rng.uniform(0, 15)
    band = np.exp(rng.uniform(np.log([50, 700]), np.log([800, 7000])))
    response = signal.butter(rng.integers(1, 5), [band[0], band[0] + band[1]], "band", fs=RATE)
    clipping_level, line_rate = rng.uniform(0.5, 2), int(rng.choice([8000, 8000, 11025]))

    def record(capture: Any) -> np.ndarray:
        sound = load_audio(capture, RATE)
        sound = sound - sound.mean()
        if "room" in effects:
            sound = signal.fftconvolve(sound, room)[: len(sound)]
        if "noise" in effects:
            sound = add_noise(sound, noise, snr, random_state=len(sound))
        if "filter" in effects:
            sound = signal.lfilter(*response, sound)
        if "clipping" in effects:
            sound = np.clip(sound / sound.std(), -clipping_level, clipping_level)
        if "narrowband" in effects:
            sound = quantize_mu_law(signal.resample_poly(sound, line_rate, RATE))
            sound = load_audio((sound, line_rate), RATE)
        return sound.astype(np.float32)

    return record


def make_camera(seed: int) -> Device:
    """Return a camera with one main effect, and each other effect with a probability of 0.2."""
    rng = np.random.default_rng([seed, 1])
    effects = _draw_effects(_CAMERA_EFFECTS, seed, rng)
    # Lengths are fractions of the photo's shorter side.
    blur, motion, pixel_size = rng.uniform([0.005, 0.02, 0.01], [0.022, 0.06, 0.025]).tolist()
    gain, noise, quality = rng.uniform(0.12, 0.6), rng.uniform(0, 6), int(rng.integers(5, 25))
    left_gain, right_gain = rng.permutation(rng.uniform([0.1, 1], [0.8, 1.8]))
    pattern = ndimage.gaussian_filter(rng.normal(size=(250, 250)), rng.uniform(0.7, 12, size=2))
    pattern = 1 - rng.uniform(0.04, 0.12) * np.clip(pattern / pattern.std(), -1, 3)

    def record(capture: Any) -> np.ndarray:
        image = _open_photo(capture)
        side = min(image.size)
        if "blur" in effects:
            image = image.filter(ImageFilter.GaussianBlur(blur * side))
        if "downscale" in effects:
            size = [round(length / (pixel_size * side)) for length in image.size]
            image = image.resize(size, Image.Resampling.BOX).resize(image.size, seed % 4 // 2 * 3)
        pixels = np.asarray(image, dtype=np.float32)
        if "motion" in effects:
            pixels = ndimage.uniform_filter1d(pixels, max(round(motion * side), 1), axis=1)
        if "light" in effects:
            pixels = pixels * np.linspace(left_gain, right_gain, image.width)[:, None]
        if "pattern" in effects:
            pixels = pixels * pattern[: image.height, : image.width, None]
        if "dim" in effects:
            grain = np.random.default_rng(int(pixels.sum())).normal(size=(*pixels.shape[:2], 1))
            pixels = gain * pixels + noise * grain
        image = Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))
        if "jpeg" in effects:
            image.save(file := BytesIO(), "JPEG", quality=quality)
            image = Image.open(file)
        return np.asarray(image)

    return record


def add_sunglasses(capture: Any, seed: int) -> np.ndarray:
    """Draw sunglasses on a photo of world/, whose eyes are centred.

    ``seed`` is 100 times the device, from 0 to 3, plus the person. On device 0 everyone has their
    own shape and tint. The later devices move towards one large black pair for all.
    """
    rng, image, uniformity = np.random.default_rng(seed), _open_photo(capture), seed // 100 / 3
    own_style = rng.uniform([13, 8, 150, 0], [21, 17, 255, 60])
    width, height, opacity, tint = own_style + uniformity * ([22, 16, 255, 0] - own_style)
    mask = Image.new("L", image.size)
    draw = ImageDraw.Draw(mask)
    for x in (104, 146):
        draw.ellipse((x - width, 114 - height, x + width, 114 + height), round(opacity))
    draw.rectangle((80, 107, 170, 110), round(opacity))
    image.paste((round(tint),) * 3, mask=mask)
    return np.asarray(image)


def add_probe_noise(sound: np.ndarray, seed: int) -> np.ndarray:
    """Add white noise, a recorded noise, coloured noise or babble, at -6 to 20 dB."""
    rng = np.random.default_rng(seed)
    noises, babble = load_recordings(DATA)[1], _mix_background_voices(len(sound), rng)
    choices = ["white", noises[rng.integers(len(noises))], _draw_coloured_noise(rng), babble]
    return add_noise(sound, choices[rng.integers(4)], rng.uniform(-6, 20), random_state=rng)


def make_babble(length: int, rng: np.random.Generator) -> np.ndarray:
    """Return ``length`` samples in which no one voice stands out: many at once, or one in noise."""
    if (kind := rng.integers(4)) == 0:
        return _mix_background_voices(length, rng)
    paths = rng.choice(load_corpus("world")["audio"], 1 if kind == 1 else rng.integers(3, 16))
    clips = [np.resize(load_audio(path, RATE), length) for path in paths]
    mixture = 0.01 * sum(clip / clip.std() for clip in clips)
    if kind == 1:
        noise = _draw_steady_noise(load_recordings(DATA)[1], rng)
        return add_noise(mixture, noise, rng.uniform(-30, -10), random_state=rng)
    return mixture


def _mix_background_voices(length: int, rng: np.random.Generator) -> np.ndarray:
    """Return ``length`` samples of 3 to 15 voices of background-voices/ speaking at once."""
    speech = load_recordings(DATA)[2]
    starts = rng.integers(len(speech) - length, size=rng.integers(3, 16))
    return 0.01 * sum(speech[start : start + length] for start in starts)


def _draw_effects(effects: tuple[str, ...], seed: int, rng: np.random.Generator) -> set[str]:
    others = [effect for effect in sorted(set(effects)) if rng.random() < 0.2]
    return {effects[seed % len(effects)], *others}


def _draw_steady_noise(recordings: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return a recorded noise, or coloured noise with the harmonics of a motor."""
    if rng.random() < 0.4:
        return recordings[rng.integers(len(recordings))]
    noise = _draw_coloured_noise(rng)
    phases = 2 * np.pi * np.arange(len(noise)) / RATE
    tones = sum(np.sin(frequency * phases) for frequency in rng.uniform(100, 3000, 4))
    return noise / noise.std() + rng.uniform(0, 0.3) * tones


def _draw_coloured_noise(rng: np.random.Generator) -> np.ndarray:
    """Return 4 s of Gaussian noise with a random smooth spectrum."""
    spectrum = np.fft.rfft(rng.normal(size=4 * RATE))
    positions = np.sqrt(np.linspace(0, 1, len(spectrum)))
    gains = np.interp(positions, np.linspace(0, 1, 12), rng.normal(-2, 5, 12).cumsum())
    return np.fft.irfft(spectrum * 10 ** (gains / 20))


def _open_photo(capture: Any) -> Image.Image:
    image = Image.open(capture).convert("RGB")
    image.thumbnail((_MAX_PHOTO_SIDE, _MAX_PHOTO_SIDE))
    return image
