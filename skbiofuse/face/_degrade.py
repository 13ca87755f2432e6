"""Degraded copies of a face, which simulate a worse camera, pose or illumination."""

import numbers
import zlib
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from ..base import BatchExtractor, for_each
from ._captures import MAX_FRAMES, FaceFrontEnd
from ._cropper import make_close_crop_extractor
from ._pixels import CROP_SIZE, Box, blur, check_size, cut


class FaceDegrader(FaceFrontEnd):
    """Return one randomly degraded copy of each face: moved, blurred, relit and noisy.

    The copy is a close crop, as :class:`FaceCropper` returns and keeps unchanged; an ordinary photo
    is cropped first, and a video gives one frame, drawn at random. Each capture draws a
    severity between 0.2 and 1, which scales every parameter below, so that copies range from mild
    to severe. Lengths are fractions of the crop's width. The draw depends on ``random_state`` and
    on the capture's pixels, and not on the other captures.

    Parameters
    ----------
    blur : float, default=0.04
        The largest deviation of the Gaussian blur.
    shift : float, default=0.08
        The largest shift along each axis.
    scale : float, default=0.12
        The largest change of size, as a log ratio.
    rotation : float, default=12.0
        The largest rotation, in degrees.
    relight : float, default=1.0
        Strength of the change in light: a slope, a soft shadow, exposure and gamma. At 1, one
        side of the face can get a tenth of the other's light.
    noise : float, default=0.04
        The largest deviation of the sensor noise, as a fraction of white.
    size : (int, int), default=(112, 92)
        Rows and columns of the copies.
    random_state : int or RandomState, default=0
        Seeds the draws.
    n_jobs : int, optional
        Threads.

    Examples
    --------
    >>> from skbiofuse.datasets import make_people
    >>> faces = make_people(n_people=2, n_samples=2, modalities=["face"]).data["face"]
    >>> FaceDegrader(random_state=1).transform(faces)[0].shape
    (1, 112, 92)
    """

    def __init__(
        self,
        *,
        blur: float = 0.04,
        shift: float = 0.08,
        scale: float = 0.12,
        rotation: float = 12.0,
        relight: float = 1.0,
        noise: float = 0.04,
        size: tuple[int, int] = CROP_SIZE,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.blur = blur
        self.shift = shift
        self.scale = scale
        self.rotation = rotation
        self.relight = relight
        self.noise = noise
        self.size = size
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _extractor(self, cropped: bool = False) -> BatchExtractor:
        for name in ("blur", "shift", "scale", "rotation", "relight", "noise"):
            check_scalar(getattr(self, name), name, numbers.Real, min_val=0)
        seed = check_random_state(self.random_state).randint(2**31)
        size = check_size(self.size)
        degrade = for_each(partial(self._degrade_capture, size, seed))
        return make_close_crop_extractor(size, MAX_FRAMES, cropped, degrade)

    def _degrade_capture(self, size: tuple[int, int], seed: int, crops: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng([seed, zlib.crc32(crops.tobytes())])
        severity = rng.uniform(0.2, 1)
        rows, columns = size

        shift_y, shift_x, log_scale, rotation = severity * rng.uniform(-1, 1, 4)
        box = Box(
            row=rows / 2 + shift_y * self.shift * columns,
            column=columns / 2 + shift_x * self.shift * columns,
            side=columns * np.exp(log_scale * self.scale),
            angle=np.radians(rotation * self.rotation),
        )
        crops = cut(rng.choice(crops), box, size)[None]
        crops = relight(crops, severity * self.relight, rng)
        crops = blur(crops, severity * rng.uniform() * self.blur * columns)
        sensor_noise = rng.standard_normal(crops.shape, dtype=np.float32)
        # In proportion to the contrast, so that a dim face keeps its signal-to-noise ratio.
        deviation = severity * rng.uniform() * self.noise * min(float(crops.std()) / 0.15, 1)
        return (crops + np.float32(deviation) * sensor_noise).clip(0, 1)


def relight(crops: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Multiply by a random slope and a soft-edged shadow, then change exposure and gamma.

    Parameters
    ----------
    crops : ndarray of shape (n_images, rows, columns)
        Values in [0, 1]. All get the same light, so they may be the channels of one image.
    strength : float
        0 changes nothing. At 1, one side can get a tenth of the other's light.
    rng : numpy.random.Generator
        Draws the light.

    Returns
    -------
    ndarray of shape (n_images, rows, columns)
        Values in [0, 1], as float32.
    """
    rows, columns = crops.shape[1:]
    y, x = np.linspace(-1, 1, rows)[:, None], np.linspace(-1, 1, columns)
    slope_x, slope_y, depth, offset, exposure, gamma = rng.uniform(-1, 1, 6)
    azimuth = rng.normal(0, 0.5)  # light from the side leaves a shadow along the nose
    shadow = np.tanh(rng.uniform(2, 8) * (np.cos(azimuth) * x + np.sin(azimuth) * y + offset / 3))
    log_gain = 0.7 * slope_x * x + 0.5 * slope_y * y + 0.45 * depth * shadow + 0.5 * exposure - 0.2
    relit = (crops * np.exp(strength * log_gain)).clip(0, 1) ** np.exp(0.4 * strength * gamma)
    return relit.astype(np.float32)
