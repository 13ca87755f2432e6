"""Distance maps of contours, and how far other contours lie from them.

Contours are arrays of complex points ``x + iy``, in nose lengths.
"""

from dataclasses import dataclass

import numpy as np

from ..base import make_batch_slices

_PIXEL_SIZE = 0.03  # side of a map's pixel
_HEIGHT, _WIDTH = 144, 64
_HEIGHT_TOLERANCE = np.array([-_PIXEL_SIZE, _PIXEL_SIZE])[:, None, None]
_POINTS_PER_BATCH = 16_384  # keeps the temporaries of one evaluation in cache


@dataclass
class Reference:
    """An enrolled contour with its distance map, whose first pixel lies at ``corner``.

    Distances are signed, positive inside the head: unlike their absolute values these are smooth
    across the contour, so a coarse map interpolates them to a small part of a pixel.
    """

    contour: np.ndarray
    corner: complex
    distances: np.ndarray

    @classmethod
    def from_contour(cls, contour: np.ndarray) -> Reference:
        """Compute the distance map of a contour whose points are in order and close together."""
        xy = np.c_[contour.real, contour.imag]
        middle = complex(*(xy.min(axis=0) + xy.max(axis=0)) / 2)
        corner = middle - _PIXEL_SIZE * complex(_WIDTH - 1, _HEIGHT - 1) / 2
        y, x = _PIXEL_SIZE * np.indices((_HEIGHT, _WIDTH)).reshape(2, -1)
        pixels, points = x + 1j * y, contour - corner
        # Half the squared distance, less a term that is the same for all of a pixel's candidates.
        terms = np.array([-points.real, -points.imag, np.abs(points) ** 2 / 2], dtype=np.float32)
        rows = np.c_[x, y, np.ones_like(x)].astype(np.float32)
        nearest = np.concatenate(
            [(rows[batch] @ terms).argmin(axis=1) for batch in make_batch_slices(len(rows), 512)]
        )
        # Each point stands for a segment of the contour, up to half way to its neighbours.
        steps = np.diff(points)
        steps[np.abs(steps) > 4 * _PIXEL_SIZE] = 0  # a hidden part
        segments = (np.r_[0, steps] + np.r_[steps, 0]) / 2
        offsets = (pixels - points[nearest]) * np.exp(-1j * np.angle(segments))[nearest]
        past_end = (np.abs(offsets.real) - np.abs(segments)[nearest] / 2).clip(0)
        distances = np.copysign(np.hypot(offsets.imag, past_end), offsets.imag)
        return cls(contour, corner, distances.reshape(_HEIGHT, _WIDTH).astype(np.float32))

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the x of the map's columns and the y of its rows."""
        x, y = self.corner.real, self.corner.imag
        return x + _PIXEL_SIZE * np.arange(_WIDTH), y + _PIXEL_SIZE * np.arange(_HEIGHT)

    def covers_heights(self, points: np.ndarray) -> np.ndarray:
        """Return which of ``(n_contours, n_points)`` are at a height where this one is visible."""
        heights = np.sort(self.contour.imag)
        above, below = heights.searchsorted(points.imag + _HEIGHT_TOLERANCE)
        return below > above


class Pairs:
    """Probe contours, each to be transformed onto the distance map of a reference.

    A move is an x shift, a y shift, a log scale and a rotation, as fractions of their limits.

    Parameters
    ----------
    references : list of Reference
        The contours to match against.
    reference_indices : ndarray of shape (n_pairs,)
        The reference of each pair.
    points : ndarray of shape (n_pairs, n_points), complex
        The probe of each pair.
    weights : ndarray of shape (n_pairs, n_points)
        The weight of each point.
    limits : tuple of float
        The largest shift, log scale, and rotation in radians.
    softness : float
        The distance beyond which a point's cost grows ever more slowly.
    """

    def __init__(
        self,
        references: list[Reference],
        reference_indices: np.ndarray,
        points: np.ndarray,
        weights: np.ndarray,
        limits: tuple[float, float, float],
        softness: float,
    ) -> None:
        self.maps = np.stack([reference.distances for reference in references])
        self.starts = (
            _HEIGHT * _WIDTH * reference_indices[:, None]
        )  # of each pair's map among all the pixels
        self.limits, self.softness = limits, softness
        self.move_limits = np.array([limits[0], *limits], dtype=np.float32)
        self.weights = weights.astype(np.float32)
        # Turning and scaling about the centroid keeps the four parameters nearly independent.
        self.centres = points.mean(axis=1)
        origins = (
            self.centres
            - np.array([reference.corner for reference in references])[reference_indices]
        )
        self.origins = np.column_stack([origins.real, origins.imag])
        centred = points - self.centres[:, None]
        homogeneous = [centred.real, centred.imag, np.ones(points.shape)]
        self.offsets = np.stack(homogeneous, axis=1, dtype=np.float32)

    def compute_transforms(
        self, moves: np.ndarray, pairs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each move as ``a, b``, which take a point ``p`` to ``a * (p - centre) + b``."""
        shift, scale, rotation = self.limits
        x, y, size, angle = moves.T
        factors = np.exp(scale * size) * (np.cos(rotation * angle) + 1j * np.sin(rotation * angle))
        return factors, self.centres[pairs] + shift * (x + 1j * y)

    def compute_residuals(self, moves: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Return the weighted sum of softened distances of each of ``pairs`` after its move.

        Distances are divided by the scale, so that shrinking a probe gains nothing.
        """
        amounts = moves * self.move_limits
        scales, angles = np.exp(amounts[:, 2]), amounts[:, 3]
        cos, sin = scales * np.cos(angles), scales * np.sin(angles)
        matrices = np.empty((len(pairs), 2, 3), dtype=np.float32)  # affine, into the map's pixels
        matrices[:, 0, 0], matrices[:, 0, 1] = cos, -sin
        matrices[:, 1, 0], matrices[:, 1, 1] = sin, cos
        matrices[:, :, 2] = self.origins.take(pairs, axis=0) + amounts[:, :2]
        matrices /= _PIXEL_SIZE
        lengths = np.abs(cos + 1j * sin)
        gains = (1 / (self.softness * lengths)).astype(np.float32, copy=False)
        sums = np.empty(len(pairs), dtype=np.float32)
        for batch in make_batch_slices(len(pairs), _POINTS_PER_BATCH // self.weights.shape[1] + 1):
            pair_indices = pairs[batch]
            pixels = np.empty((2, len(pair_indices), self.weights.shape[1]), dtype=np.float32)
            np.matmul(
                matrices[batch], self.offsets.take(pair_indices, axis=0), out=pixels.swapaxes(0, 1)
            )
            costs = _interpolate_maps(self.maps, self.starts.take(pair_indices, axis=0), pixels)
            np.abs(costs, out=costs)
            costs *= gains[batch, None]
            costs += 1
            np.log(costs, out=costs)
            np.einsum("ij,ij->i", costs, self.weights.take(pair_indices, axis=0), out=sums[batch])
        return self.softness * sums


def _interpolate_maps(maps: np.ndarray, starts: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Read the map at ``starts[i]`` bilinearly at ``pixels[:, i]``, extending it at its edges."""
    # This is the inner loop of matching, so its arithmetic is done in place.
    corners = np.empty_like(pixels)
    for coordinate, corner, size in zip(pixels, corners, (_WIDTH, _HEIGHT), strict=True):
        coordinate.clip(np.float32(0), np.float32(size - 2), out=corner)
    np.floor(corners, out=corners)
    pixels -= corners
    (x, y), (left, top) = pixels, corners
    top *= _WIDTH
    top += left
    cells = top.astype(np.intp)
    cells += starts
    flat = maps.reshape(-1)
    values = np.empty((4, *cells.shape), dtype=np.float32)
    for value, offset in zip(values, (0, _WIDTH, 1, _WIDTH + 1), strict=True):
        flat[offset:].take(cells, mode="clip", out=value)
    at_left, differences = values[:2], values[2:]
    differences -= at_left
    differences *= x
    at_left += differences
    upper, lower = at_left
    lower -= upper
    lower *= y
    upper += lower
    return upper
