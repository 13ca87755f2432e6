"""Drawn side views of people who do not exist."""

import numpy as np
from PIL import Image, ImageDraw

from ..profile import LANDMARKS, curve_through

_SIZE = 256
_OVERSAMPLING = 3  # drawn larger and reduced, so that edges fall between pixels
_FACE = np.array(list(LANDMARKS.values()))
_NECK = np.array([-1.4 + 1.8j, -1.7 + 2.4j, -1.6 + 9j, -4.6 + 9j, -3.7 + 2.2j, -3.7 + 0.6j])
_SKULL = np.array([-3.7 + 0.6j, -4.4 - 0.9j, -3.9 - 2.4j, -2.4 - 3j, -1.2 - 2.7j, _FACE[0]])
_HAIR_EDGE = np.array([-1.5 - 1.7j, -1.9 - 0.7j, -2.7 - 0.7j, -3.0 + 0.3j])
_SHIRT = np.array([-1.6 + 2.9j, -0.9 + 4j, -0.9 + 9j, -5 + 9j, -4.9 + 3.6j, -3.8 + 2.3j])
_DARK_SKIN, _PALE_SKIN = np.array([85, 55, 42]), np.array([228, 182, 160])


def draw_profile(person_seed: int, session_seed: int, sample_seed: int) -> np.ndarray:
    """Draw a synthetic side view of a head on a plain background.

    Parameters
    ----------
    person_seed : int
        Sets the shape of the face, and the colours of skin and hair.
    session_seed : int
        Sets background, clothes, light, distance, facing and a small change of shape.
    sample_seed : int
        Sets position, tilt, expression and sensor noise.

    Returns
    -------
    ndarray of shape (256, 256, 3), uint8

    Examples
    --------
    >>> draw_profile(0, 0, 0).shape
    (256, 256, 3)
    """
    seeds = [person_seed, session_seed, sample_seed]
    person, session, sample = (np.random.default_rng([n, *seeds[:n]]) for n in (1, 2, 3))
    face = (
        _FACE
        + _draw_offsets(person, 0.035)
        + _draw_offsets(session, 0.008)
        + _draw_offsets(sample, 0.004)
    )
    face += 0.03j * sample.normal() * (_FACE.imag > 0.6)  # the jaw opens and closes
    skin = _DARK_SKIN + person.random() * (_PALE_SKIN - _DARK_SKIN)
    hair = person.uniform(20, 110) * np.array([1, 0.8, 0.6])
    background = session.uniform([120, 190, 210], [190, 235, 250])
    skull = curve_through(_SKULL, 40)

    nose = _SIZE * (0.76 + 0.48j + 0.02 * (sample.normal(size=2).clip(-2, 2) @ [1, 1j]))
    pose = _SIZE * session.uniform(0.125, 0.15) * np.exp(0.06j * sample.normal())
    canvas = Image.new("RGB", (_SIZE * _OVERSAMPLING,) * 2, tuple(background.astype(int)))
    for shape, colour in [
        (np.concatenate([curve_through(face, 150), _NECK, skull[:-1]]), skin),
        (np.concatenate([skull, _HAIR_EDGE]), hair),
        (_SHIRT, session.uniform(20, 140, 3)),
        (np.array([-0.8 - 0.8j, -1.1 - 0.72j, -0.8 - 0.66j]), hair),  # the eye
    ]:
        points = (nose + pose * shape) * _OVERSAMPLING
        ImageDraw.Draw(canvas).polygon(
            [(p.real, p.imag) for p in points], tuple(colour.astype(int))
        )

    light = session.uniform(0.8, 1) + session.uniform(-0.1, 0.1) * np.linspace(-1, 1, _SIZE)
    image = np.asarray(canvas.reduce(_OVERSAMPLING)) * light[:, None]
    image += 2 * sample.standard_normal((_SIZE, _SIZE, 1))
    return image[:, :: session.choice([-1, 1])].clip(0, 255).astype(np.uint8)


def _draw_offsets(rng: np.random.Generator, scale: float) -> np.ndarray:
    """Draw an offset for each landmark, correlated between neighbours."""
    offsets = rng.normal(size=(len(_FACE) + 2, 2)) @ [scale, 1j * scale]
    return np.convolve(offsets, [0.5, 0.7, 0.5], mode="valid")
