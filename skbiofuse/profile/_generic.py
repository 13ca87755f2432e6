"""A generic face profile, which is fitted to a real one to find its position, size and tilt.

Points are complex numbers ``x + iy`` in nose lengths (about 50 mm), with the tip of the nose at
0, the face looking towards positive x, and y pointing down as in an image.
"""

import numpy as np
from scipy.interpolate import Akima1DInterpolator

LANDMARKS = {
    "hairline": -0.72 - 2.10j,
    "upper forehead": -0.56 - 1.78j,
    "forehead": -0.46 - 1.44j,
    "brow": -0.40 - 1.14j,
    "nose root": -0.45 - 0.86j,
    "nose bridge": -0.26 - 0.48j,
    "above tip": -0.06 - 0.18j,
    "nose tip": 0j,
    "below tip": -0.07 + 0.14j,
    "nose base": -0.29 + 0.27j,
    "philtrum": -0.29 + 0.41j,
    "upper lip": -0.24 + 0.56j,
    "mouth": -0.34 + 0.68j,
    "lower lip": -0.29 + 0.82j,
    "chin fold": -0.43 + 1.02j,
    "chin": -0.41 + 1.32j,
    "below chin": -0.53 + 1.54j,
    "jaw": -0.82 + 1.64j,
}


def curve_through(landmarks: np.ndarray, n_points: int) -> np.ndarray:
    """Return evenly spaced points on a smooth curve through complex ``landmarks``.

    Parameters
    ----------
    landmarks : ndarray of complex, shape (n_landmarks,)
        Points ``x + iy``, in order.
    n_points : int
        The number of points to return.

    Returns
    -------
    ndarray of complex, shape (n_points,)
        From the first landmark to the last.
    """
    arc_positions = compute_arc_lengths(landmarks)
    spline = Akima1DInterpolator(
        arc_positions, np.c_[landmarks.real, landmarks.imag], method="makima"
    )
    return spline(np.linspace(0, arc_positions[-1], n_points)) @ np.array([1, 1j])


def compute_arc_lengths(curve: np.ndarray) -> np.ndarray:
    """Return the distance along a curve of complex points from its start to each of them."""
    return np.concatenate([[0], np.abs(np.diff(curve)).cumsum()])


def mirror_points(points: np.ndarray, facing: np.ndarray | int) -> np.ndarray:
    """Negate the x of complex points where ``facing`` is -1."""
    return facing * points.real + 1j * points.imag


GENERIC = curve_through(np.array(list(LANDMARKS.values()))[1:], 56)

# The shape modes: one standard deviation of each point's displacement, by height.
VARIATIONS = np.array(
    [
        np.interp(GENERIC.imag, heights, np.array(shifts))
        for heights, shifts in [
            ([-1.8, -1.1], [0.1, 0]),  # slope of the forehead
            ([-1.1, -0.86, -0.5], [0, 0.04, 0]),  # depth of the nose's root
            ([-0.86, -0.45, 0], [0, 0.04, 0]),  # hump of the nose
            ([-0.86, -0.1, 0.1, 0.27], [0, 0.08, 0.08, 0]),  # protrusion of the nose
            ([0.27, 0.56, 0.82, 1.1], [0, 0.07, 0.07, 0]),  # protrusion of the lips
            ([-0.86, 0, 0.27, 0.56, 0.82, 1.2], [0, -0.08, 0.05, 0.15, 0.15, 0.03]),  # lips or nose
            ([0.3, 0.54, 0.68, 0.84, 1.02], [0, 0.04, -0.02, 0.04, 0]),  # fullness of the lips
            ([0.6, 1.3], [0, 0.1]),  # protrusion of the chin
            ([-0.9, -0.1], [0.1j, 0]),  # length of the nose
            ([0, 0.27], [0, 0.05j]),  # height of its base
            ([0.27, 0.56], [0, 0.06j]),  # height of the mouth
            ([0.56, 0.82], [0, 0.07j]),  # its opening
            ([0.82, 1.5], [0, 0.12j]),  # length of the chin
        ]
    ]
)
