"""Find the face on the outline of a silhouette, by fitting a deformable shape model."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from ..base import UnusableCaptureError
from ._generic import GENERIC, VARIATIONS, mirror_points
from ._segment import View, sample_plane

# The nose is the most discriminative part; fringes and beards occlude the ends.
_WEIGHTS = np.interp(GENERIC.imag, [-1.6, -0.9, 0.3, 0.6], [0.3, 1, 1, 0.6])
_WEIGHTS /= _WEIGHTS.sum()
_MEAN_NOSE_RATIO = 0.47  # a nose's length over the radius of the largest disc in the head
_SIZES = np.geomspace(0.34, 0.58, 4)
_TILTS = np.radians([-30, -20, -10, 0, 10, 20, 30])
_N_FITS = 32
_ROBUST_SCALE = 0.04  # of the Cauchy loss on the distance from the outline, in nose lengths
_SHAPE_PRIOR = 4e-5
_SKULL = np.array([-2 - 2.2j, -3.3 - 0.8j, -2.5 + 1.4j])  # points that any head covers
_MAX_COST = 10.5  # side views mostly score 2 to 8, other outlines 12 or more
_MIN_NOSE_PIXELS = 10


@dataclass
class ProfileFits:
    """Candidate fits of the generic profile in a view, a row each."""

    tips: np.ndarray  # complex
    noses: np.ndarray  # complex: length in pixels, and tilt
    facings: np.ndarray  # 1 looks right, -1 left
    radii: np.ndarray  # of the head behind the tip
    coefficients: np.ndarray  # of VARIATIONS, in standard deviations

    def __getitem__(self, rows: np.ndarray | list[int]) -> ProfileFits:
        return ProfileFits(*(field[rows] for field in vars(self).values()))

    def compute_shapes(self) -> np.ndarray:
        """Return each deformed profile in its own frame."""
        return GENERIC + self.coefficients @ VARIATIONS

    def to_view(self, points: np.ndarray) -> np.ndarray:
        """Map points from each face's own frame into the view."""
        return self.tips[:, None] + self.noses[:, None] * mirror_points(
            points, self.facings[:, None]
        )

    def from_view(self, points: np.ndarray) -> np.ndarray:
        """Map points from the view into each face's own frame."""
        return mirror_points(
            (points - self.tips[:, None]) / self.noses[:, None], self.facings[:, None]
        )


def locate_face(view: View, mask: np.ndarray) -> tuple[ProfileFits, float]:
    """Fit the generic profile at each nose candidate; return the best fit and its cost."""
    inside, outside = (ndimage.distance_transform_edt(side) for side in (mask, ~mask))
    depth = np.where(mask, inside - 0.5, 0.5 - outside).astype(np.float32)
    faces = _make_initial_fits(depth)
    for softness in _ROBUST_SCALE * np.geomspace(3, 1, 12):
        _apply_gauss_newton_step(faces, depth, softness)
    costs = _compute_costs(faces, depth)
    face = faces[[int(costs.argmin())]]

    # An ear or a curl can resemble a nose, but a side view is asymmetric and its cheek is smooth.
    symmetry = _measure_symmetry(face, view.planes[0], depth)
    cost = float(costs.min()) + 9 * max(symmetry - 0.3, 0)
    cost += 250 * np.clip(_measure_cheek_texture(face, view.planes[0]) - 0.016, 0, 0.012)
    if cost > _MAX_COST:
        cause = "the head is not seen from the side" if symmetry > 0.5 else "no face in the outline"
        raise UnusableCaptureError(f"no profile: {cause}")
    if abs(face.noses[0]) < _MIN_NOSE_PIXELS:
        raise UnusableCaptureError("no profile: the head is too small")
    return face, cost


def _make_initial_fits(depth: np.ndarray) -> ProfileFits:
    """Try every size and tilt at every nose candidate; keep the best, each with its best tilt."""
    tips, facings = _find_nose_candidates(depth)
    y, x = 4 * np.argwhere(depth[::4, ::4] > 0).T
    is_near = np.abs(tips[:, None] - (x + 1j * y)) < 1.5 * depth[y, x] + 6
    radii = (is_near * depth[y, x]).max(axis=1, initial=1)
    candidate, size, tilt = np.indices((len(tips), len(_SIZES), len(_TILTS))).reshape(3, -1)
    noses = radii[candidate] * _SIZES[size] * np.exp(1j * _TILTS[tilt])
    coefficients = np.zeros((len(candidate), len(VARIATIONS)))
    faces = ProfileFits(tips[candidate], noses, facings[candidate], radii[candidate], coefficients)
    distances = sample_plane(depth, faces.to_view(GENERIC[::2])) / np.abs(noses)[:, None]
    residuals = (np.minimum(np.abs(distances), 0.2) @ _WEIGHTS[::2]).reshape(-1, len(_TILTS))
    best = residuals.min(axis=1).argsort(kind="stable")[:_N_FITS]
    return faces[best * len(_TILTS) + residuals[best].argmin(axis=1)]


def _find_nose_candidates(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the convex points of the outline that point sideways, and to which side."""
    radius = max(float(depth.max()) / 25, 1)
    coverage = ndimage.gaussian_filter((depth > 0).astype(np.float32), radius, truncate=3)
    on_outline = np.where((depth > 0) & (depth < 1), coverage, 1)
    local_minimum = ndimage.minimum_filter(on_outline, 2 * round(radius) + 1)
    edge_coverage = special.ndtr(0.5 / radius)  # the coverage half a pixel inside a straight edge
    y, x = np.nonzero((on_outline == local_minimum) & (on_outline < edge_coverage))
    outward = -_sample_gradient(coverage, x + 1j * y)
    sideways = np.abs(outward.real) > 0.3 * np.abs(outward.imag)
    if not sideways.any():
        raise UnusableCaptureError("no profile: no face in the outline")
    return (x + 1j * y)[sideways], np.sign(outward.real[sideways])


def _apply_gauss_newton_step(faces: ProfileFits, depth: np.ndarray, softness: float) -> None:
    """Move and deform the profiles towards the outline, by one robust Gauss-Newton step."""
    points = faces.to_view(faces.compute_shapes())
    distances = sample_plane(depth, points) / np.abs(faces.noses)[:, None]
    slopes = _sample_gradient(depth, points) * np.exp(-1j * np.angle(faces.noses))[:, None]
    compute_shapes = mirror_points(faces.compute_shapes()[:, None], faces.facings[:, None, None])
    ones = np.ones_like(compute_shapes)
    variations = mirror_points(VARIATIONS, faces.facings[:, None, None])
    motions = np.concatenate(
        [ones, 1j * ones, compute_shapes, 1j * compute_shapes, variations], axis=1
    )
    jacobian = (motions * slopes[:, None].conj()).real

    weighted = jacobian * (_WEIGHTS / (1 + (distances / softness) ** 2))[:, None]
    gradient = weighted @ distances[..., None]
    gradient[:, 4:, 0] += _SHAPE_PRIOR * faces.coefficients
    damping = np.diag([5e-3] * 4 + [_SHAPE_PRIOR] * len(VARIATIONS))
    step = -np.linalg.solve(weighted @ jacobian.swapaxes(1, 2) + damping, gradient)[..., 0]
    faces.tips += faces.noses * (step[:, 0] + 1j * step[:, 1])
    faces.noses *= np.exp(step[:, 2] + 1j * step[:, 3])
    faces.coefficients += step[:, 4:]


def _compute_costs(faces: ProfileFits, depth: np.ndarray) -> np.ndarray:
    """Return each fit's cost: a sum of penalties, with weights from logistic regression."""
    sizes = np.abs(faces.noses)
    points = faces.to_view(faces.compute_shapes())
    distances = sample_plane(depth, points) / sizes[:, None]
    inward = 1j * faces.facings[:, None] * np.gradient(points, axis=1)
    misalignment = 1 - np.cos(np.angle(_sample_gradient(depth, points) * inward.conj()))
    residuals = 23 * np.log1p((distances / _ROBUST_SCALE) ** 2) + 10 * misalignment
    hidden = (GENERIC.imag < -0.55) & (distances > 0.03)  # behind a fringe or glasses
    skull_depths = sample_plane(depth, faces.to_view(_SKULL)) / sizes[:, None]
    return (
        np.where(hidden, 12, residuals) @ _WEIGHTS
        + 0.2 * np.square(faces.coefficients).sum(axis=1)
        + 18 * np.log(sizes / faces.radii / _MEAN_NOSE_RATIO) ** 2
        + 10 * np.angle(faces.noses) ** 2
        + 14 * (0.3 - skull_depths).clip(0).sum(axis=1)
    )


def _measure_symmetry(face: ProfileFits, grey: np.ndarray, depth: np.ndarray) -> float:
    """Return the best correlation of the head's horizontal edges with their mirror image."""
    radius = face.radii[0]
    edges = ndimage.gaussian_filter(grey, radius / 23, order=(1, 0)) * (depth > radius / 10)
    axes = face.tips - face.facings * radius * np.linspace(0.6, 1.5, 19)[:, None]
    grid = radius * (np.linspace(0.15, 0.7, 6) + 1j * np.linspace(-0.6, 1.2, 28)[:, None]).ravel()
    tilts = np.exp(1j * np.radians([-6, 0, 6]))[:, None, None]
    right, left = (
        sample_plane(edges, axes + tilts * mirror_points(grid, side)) for side in (1, -1)
    )
    return (2 * (left * right).sum(axis=2) / ((left**2 + right**2).sum(axis=2) + 1e-4)).max()


def _measure_cheek_texture(face: ProfileFits, grey: np.ndarray) -> float:
    """Return the median amplitude of fine detail on the cheek, relative to its brightness."""
    grid = np.linspace(-1.7, -0.8, 23) + 1j * np.linspace(-0.4, 0.8, 30)[:, None]
    cheek = sample_plane(grey, face.to_view(grid))
    detail = ndimage.gaussian_filter(cheek, 0.7) - ndimage.gaussian_filter(cheek, 2)
    return float(np.median(np.abs(detail)) / (np.median(cheek) + 0.02))


def _sample_gradient(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the gradient of a 2-D array at complex points, as complex numbers."""
    gradient_x, gradient_y = (
        sample_plane(plane, points + step) - sample_plane(plane, points - step) for step in (1, 1j)
    )
    return (gradient_x + 1j * gradient_y) / 2
