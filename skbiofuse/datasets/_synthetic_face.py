"""A drawn face, closely cropped."""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

_SIZE = 64
_TEXTURE_SIZE = 24


def draw_face(person_seed: int, session_seed: int, sample_seed: int) -> np.ndarray:
    """Return a 64 by 64 grey face of type uint8.

    The person sets the features and the skin's pattern; the session changes them a little and
    sets the light; the sample moves the head and the mouth.
    """
    person, session, sample = map(np.random.default_rng, (person_seed, session_seed, sample_seed))

    def draw_trait(mean: float, deviation: float) -> float:
        return mean + deviation * (
            person.normal() + 0.35 * session.normal() + 0.25 * sample.normal()
        )

    # x and y run from -1 to 1 across the crop.
    pose = np.exp(sample.normal(0, 0.015) + 1j * sample.normal(0, 0.025))
    axis = np.linspace(-1, 1, _SIZE)
    plane = (axis + 1j * axis[:, None]) * pose + complex(*sample.normal(0, 0.02, 2))
    x, y = plane.real, plane.imag

    def draw_patch(center_x: float, center_y: float, width: float, height: float) -> np.ndarray:
        """Return a Gaussian blob and its mirror image."""
        return np.exp(-(((np.abs(x) - center_x) / width) ** 2) - ((y - center_y) / height) ** 2)

    eye_x, eye_y, nose_y = draw_trait(0.42, 0.025), draw_trait(-0.42, 0.025), draw_trait(0.17, 0.03)
    mouth_y = draw_trait(0.53, 0.03)
    intensity = (
        1
        - draw_trait(0.25, 0.04) * draw_patch(eye_x, eye_y, 0.3, 0.18)
        - draw_trait(0.4, 0.04) * draw_patch(eye_x, eye_y, draw_trait(0.13, 0.012), 0.06)
        - draw_trait(0.35, 0.07)
        * draw_patch(eye_x, eye_y - draw_trait(0.22, 0.02), 0.26, draw_trait(0.06, 0.008))
        + 0.15 * draw_patch(0, nose_y - 0.3, 0.1, 0.35)
        - draw_trait(0.35, 0.05) * draw_patch(draw_trait(0.12, 0.015), nose_y, 0.11, 0.06)
        + draw_trait(0.1, 0.03) * draw_patch(0.48, 0, 0.25, 0.2)
        - draw_trait(0.4, 0.05)
        * draw_patch(0, mouth_y, draw_trait(0.34, 0.03), sample.uniform(0.06, 0.09))
    )
    outline = np.abs(x / draw_trait(1, 0.03)) ** 3 + np.abs((y + 0.2) / draw_trait(1.28, 0.03)) ** 3
    intensity *= 0.35 + 0.325 * (1 - np.tanh(5 * (outline - 1)))

    texture_shape = (_TEXTURE_SIZE, _TEXTURE_SIZE)
    pattern = person.normal(size=texture_shape) + 0.6 * session.normal(size=texture_shape)
    pattern = gaussian_filter(pattern + 0.8 * sample.normal(size=texture_shape), 0.9)
    grid = (np.array([y, x]) + 1) * (_TEXTURE_SIZE - 1) / 2
    intensity *= 1 + 0.18 * map_coordinates(pattern, grid, order=1, mode="nearest")

    light = draw_trait(0.64, 0.035) * (
        1 + session.normal(0, 0.05) * x + session.normal(0, 0.03) * y
    )
    image = intensity * light + sample.normal(0, 0.008, intensity.shape)
    return (255 * image.clip(0, 1)).round().astype(np.uint8)
