"""Fit an average face to an image patch, to learn a face's tilt and how face-like it is.

The average is built on first use from the 100 thumbnails that scikit-image ships (a subset of
Labeled Faces in the Wild). A pose is two complex numbers: the template's point ``z`` lies at
``turn * z + shift`` from the patch's centre.
"""

from functools import cache

import numpy as np
from scipy.ndimage import map_coordinates
from skimage.data import lfw_subset

from ._pixels import blur

TEMPLATE_SIDE = 25
_GRID = np.arange(-12, 13) + 1j * np.arange(-12, 13)[:, None]
# Brows to chin, without the outline, whose look depends on the background.
_MASK = (
    np.clip((10 - np.abs(_GRID.real) - 0.25 * _GRID.imag.clip(min=0)) / 3, 0, 1)
    * np.clip((13 - np.abs(_GRID.imag)) / 3, 0, 1)
).astype(np.float32)
# Small changes of log size, angle, x and y: the units in which a pose moves.
_POSE_STEPS = np.array([[0.07, 0], [0.07j, 0], [0, 0.7], [0, 0.7j]])

Pose = tuple[np.ndarray, np.ndarray]
Model = tuple[np.ndarray, np.ndarray]


def fit_template(patches: np.ndarray, zoom: float, n_steps: int = 6) -> tuple[Pose, np.ndarray]:
    """Return the best pose in each square patch, from an upright start, and its correlation."""
    model = _build_average_face()
    pose = np.full(len(patches), zoom + 0j), np.zeros(len(patches), dtype=complex)
    for _ in range(n_steps):
        pose, correlation = _refine_pose(patches, pose, model)
    return pose, correlation


@cache
def _build_average_face() -> Model:
    """Align the thumbnails to their own mean, which sharpens it (congealing)."""
    faces = lfw_subset()[:100].astype(np.float32)
    pose = np.ones(len(faces), dtype=complex), np.zeros(len(faces), dtype=complex)
    for _ in range(3):
        model = _build_model(faces, pose)
        for _ in range(3):
            (transform, shift), _ = _refine_pose(faces, pose, model)
            pose = transform / np.abs(transform).mean(), shift - 1j * shift.imag.mean()
    return _build_model(faces, pose)


def _build_model(faces: np.ndarray, pose: Pose) -> Model:
    """Return the mean features, and the matrix from their residual to a pose update."""

    def compute_mean_features(pose_step: np.ndarray) -> np.ndarray:
        mean = _compute_features(faces, _update_pose(pose, pose_step)).mean(axis=0)
        return mean.reshape(-1, TEMPLATE_SIDE, TEMPLATE_SIDE)

    def symmetrize(features: np.ndarray, sign: int) -> np.ndarray:
        flipped = features[..., ::-1] * np.array([-1, 1, 1, 1, -1])[:, None, None]
        return (features + sign * flipped).ravel() / 2

    jacobian = [
        symmetrize(compute_mean_features(pose_step) - compute_mean_features(-pose_step), sign) / 2
        for pose_step, sign in zip(_POSE_STEPS, (1, -1, -1, 1), strict=True)
    ]
    return symmetrize(compute_mean_features(np.zeros(2)), 1), np.linalg.pinv(jacobian)


def _refine_pose(patches: np.ndarray, pose: Pose, model: Model) -> tuple[Pose, np.ndarray]:
    """Take one Gauss-Newton step (inverse compositional Lucas-Kanade)."""
    mean, solver = model
    features = _compute_features(patches, pose)
    gain = features @ mean / (mean @ mean)
    errors = (features / gain.clip(min=0.7)[:, None] - mean) @ solver
    return _update_pose(pose, -errors.clip(-1.5, 1.5) @ _POSE_STEPS), gain * np.linalg.norm(mean)


def _update_pose(pose: Pose, change: np.ndarray) -> Pose:
    transform, shift = pose
    return transform * np.exp(change[..., 0]), shift + transform * change[..., 1]


def _compute_features(patches: np.ndarray, pose: Pose) -> np.ndarray:
    """Return illumination-invariant unit vectors of edge directions and local contrast."""
    count, side = patches.shape[:2]
    points = pose[0][:, None, None] * _GRID + pose[1][:, None, None] + (side - 1) / 2 * (1 + 1j)
    rows = points.imag.clip(0, side - 1) + side * np.arange(count)[:, None, None]
    pixels = map_coordinates(
        patches.reshape(-1, side), [rows, points.real.clip(0, side - 1)], order=1
    )
    pixels = np.sqrt(pixels + 0.01)
    gradient_y, gradient_x = np.gradient(pixels, axis=(1, 2))
    gradient_y, gradient_x = np.stack([gradient_y, gradient_x]) / _compute_local_scale(
        np.hypot(gradient_y, gradient_x)
    )
    detail = pixels - blur(pixels, 1.5)
    detail *= 0.3 / _compute_local_scale(np.abs(detail))
    features = np.stack(
        [
            gradient_x,
            gradient_y,
            detail,
            gradient_x**2 - gradient_y**2,
            2 * gradient_x * gradient_y,
        ],
        axis=1,
    )
    features = (features * _MASK).reshape(count, -1)
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-9)


def _compute_local_scale(strength: np.ndarray) -> np.ndarray:
    return strength + 0.5 * blur(strength, 3) + 1e-4
