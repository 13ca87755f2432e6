"""Degraded copies of whole photos, for networks that find the face themselves."""

import zlib
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image, ImageFilter
from sklearn.utils import check_random_state, check_scalar

from ..base import FrameSets, FrontEnd
from ..face import find_face, relight
from ._photos import load_photos, split_channels, to_uint8

_DEFAULT_FACE_FRACTION = 0.4  # of the shorter side, where no face is found


class PhotoDegrader(FrontEnd):
    """Return one randomly degraded copy of each photo: skewed, relit, blurred and noisy.

    Unlike FaceDegrader's, the copy is whole and in colour, and needs no face to be found.
    Half the copies are mirrored, and a video gives one frame. Each capture draws a severity
    between 0.2 and 1, which scales every parameter below. The draw depends on ``random_state``
    and on the capture's pixels, and not on the other captures.

    Parameters
    ----------
    blur : float, default=0.035
        The largest deviation of the Gaussian blur, as a fraction of the face's width.
    skew : float, default=0.12
        The largest stretch and shear, which simulate a head rotation.
    relight : float, default=1.0
        Strength of the change in light, as for FaceDegrader.
    noise : float, default=0.03
        The largest deviation of the sensor noise, as a fraction of white.
    random_state : int or RandomState, default=0
        Seeds the draws.
    n_jobs : int, optional
        Threads.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> PhotoDegrader().transform([astronaut()])[0].shape
    (1, 512, 512, 3)
    """

    def __init__(
        self,
        *,
        blur: float = 0.035,
        skew: float = 0.12,
        relight: float = 1.0,
        noise: float = 0.03,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.blur = blur
        self.skew = skew
        self.relight = relight
        self.noise = noise
        self.random_state = random_state
        self.n_jobs = n_jobs

    def transform(self, X: Any) -> FrameSets | list[np.ndarray | None]:  # type: ignore[override]
        """Make a degraded copy of each photo.

        Parameters
        ----------
        X : sequence of captures
            Paths, arrays, or None for a missing capture.

        Returns
        -------
        FrameSets or list
            One RGB frame of shape (1, rows, columns, 3) for each capture. If the sizes differ,
            the result is a list, with None for a missing or unusable capture.
        """
        sets = super().transform(X)
        if len({image.shape for image in sets.frames}) == 1:
            return sets.with_frames(np.stack(list(sets.frames)))
        return [frames[0][None] if len(frames) else None for frames in sets]

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        for name in ("blur", "skew", "relight", "noise"):
            check_scalar(getattr(self, name), name, Real, min_val=0)
        return partial(self._degrade_capture, check_random_state(self.random_state).randint(2**31))

    def _degrade_capture(self, seed: int, capture: Any) -> np.ndarray:
        (pixels,) = load_photos(capture, max_frames=1, min_side=300)
        rng = np.random.default_rng([seed, zlib.crc32(pixels.data)])
        severity = rng.uniform(0.2, 1)
        box = find_face(pixels)
        width = float(box.side) if box else _DEFAULT_FACE_FRACTION * min(pixels.shape[:2])

        image = Image.fromarray(pixels)
        warp = np.eye(2) + severity * self.skew * rng.uniform(-1, 1, (2, 2))
        warp[0] *= rng.choice([-1, 1])
        middle = np.divide(image.size, 2)
        image = image.transform(
            image.size,
            Image.Transform.AFFINE,
            np.column_stack([warp, middle - warp @ middle]).ravel().tolist(),
            Image.Resampling.BILINEAR,
            fillcolor=tuple(np.median(pixels[0], axis=0).astype(int)),
        )
        image = image.filter(ImageFilter.GaussianBlur(severity * rng.uniform() * self.blur * width))
        planes = relight(split_channels(np.asarray(image)) / 255, severity * self.relight, rng)
        sensor_noise = rng.standard_normal(planes.shape[1:], dtype=np.float32)
        planes += np.float32(severity * rng.uniform() * self.noise) * sensor_noise
        # Held as an object, since the frames of a FrameSets must otherwise share one shape.
        return np.fromiter([to_uint8(np.moveaxis(planes.clip(0, 1), 0, 2))], dtype=object)
