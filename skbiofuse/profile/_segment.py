"""Separate a person from a plain background."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from ..base import UnusableCaptureError

_THUMBNAIL_SIZE = 128  # pixels on the longer side, for modelling the background
_MASK_SIZE = 320  # the same, for the silhouette
_MAX_BACKGROUND_GRADIENT = (0.01, 0.03)  # per thumbnail pixel: clean, noisy
_MAX_BACKGROUND_DISTANCE = 0.2  # in colour, between regions of one background
_CONTRAST = (0.035, 0.14)  # the bounds of the foreground threshold

# From red, green and blue to brightness and two colour differences.
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-0.5, -0.5, 1]], dtype=np.float32)


@dataclass
class View:
    """A resampled part of a photo, whose pixel ``p = x + iy`` is at ``origin + step * p``."""

    planes: np.ndarray  # (3, height, width): brightness and two colour differences
    origin: complex
    step: float

    @classmethod
    def from_region(cls, photo: np.ndarray, points: np.ndarray, margin: float, step: float) -> View:
        """Resample the box around complex ``points``, clipped to the RGB photo."""
        xy = np.c_[points.real, points.imag]
        low = np.floor(xy.min(axis=0) - margin).clip(0).astype(int)
        high = np.ceil(xy.max(axis=0) + margin + 1).astype(int)
        part = photo[low[1] : high[1], low[0] : high[0]]
        height, width = (int(side / step) for side in part.shape[:2])
        if min(height, width) < 8:
            raise UnusableCaptureError("no profile: the image is too small")
        box = (0, 0, min(width * step, part.shape[1]), min(height * step, part.shape[0]))
        planes = [
            Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR, box)
            for plane in np.moveaxis(part, 2, 0)
        ]
        origin = complex(*(low + (step - 1) / 2))
        return cls(np.tensordot(_OPPONENT, np.array(planes), 1), origin, step)

    def sample_colours(self, points: np.ndarray) -> np.ndarray:
        """Return the three planes' values at complex ``points`` of the photo."""
        return np.stack([sample_plane(plane, self.from_photo(points)) for plane in self.planes])

    def to_photo(self, points: Any) -> Any:
        """Map complex points from this view into the photo."""
        return self.origin + self.step * points

    def from_photo(self, points: Any) -> Any:
        """Map complex points from the photo into this view."""
        return (points - self.origin) / self.step


def sample_plane(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate a 2-D array at complex points."""
    return ndimage.map_coordinates(plane, [points.imag, points.real], order=1, mode="nearest")


def segment_person(photo: np.ndarray) -> tuple[View, np.ndarray]:
    """Return a view of the person in an RGB photo, and their mask in that view."""
    height, width = photo.shape[:2]
    corners = np.array([0, complex(width, height)])
    full_view = View.from_region(photo, corners, 0, max(max(height, width) / _THUMBNAIL_SIZE, 1))
    background_mask = _find_background(full_view.planes)
    # Nearest-neighbour inpainting of the background behind the person tolerates shading.
    nearest = ndimage.distance_transform_edt(
        ~background_mask, return_distances=False, return_indices=True
    )
    background = ndimage.gaussian_filter(full_view.planes[:, *nearest], (0, 1, 1))

    y, x = np.nonzero(_crop_to_shoulders(_threshold_silhouette(full_view.planes - background)))
    extent = full_view.step * (max(np.ptp(x), np.ptp(y)) + 1)
    close_view = View.from_region(
        photo, full_view.to_photo(x + 1j * y), extent / 12, max(extent / _MASK_SIZE, 1)
    )
    corner = full_view.from_photo(close_view.origin)
    rows, columns = (
        _make_interpolation_matrix(
            start + close_view.step / full_view.step * np.arange(n_fine), n_coarse
        )
        for start, n_fine, n_coarse in zip(
            (corner.imag, corner.real),
            close_view.planes.shape[1:],
            background_mask.shape,
            strict=True,
        )
    )
    return close_view, _threshold_silhouette(close_view.planes - rows @ background @ columns.T)


def _crop_to_shoulders(mask: np.ndarray) -> np.ndarray:
    """Clear the mask below the row at which its height exceeds 1.8 times its width."""
    widths = mask.sum(axis=1)
    heights = np.cumsum(widths > 0)
    below = (heights > 1.8 * np.maximum.accumulate(widths)) & (heights > heights[-1] / 4)
    return mask & ~np.logical_or.accumulate(below)[:, None]


def _make_interpolation_matrix(positions: np.ndarray, n_values: int) -> np.ndarray:
    """Return the matrix that interpolates ``n_values`` values linearly at ``positions``."""
    gaps = np.abs(positions.clip(0, n_values - 1)[:, None] - np.arange(n_values))
    return (1 - gaps).clip(0).astype(np.float32)


def _find_background(planes: np.ndarray) -> np.ndarray:
    """Return a mask of the main uniform region at the border, and of others of its colour."""
    smooth = ndimage.gaussian_filter(planes, (0, 0.7, 0.7))
    gradient_norm = np.sqrt(np.square(np.gradient(smooth, axis=(1, 2))).sum(axis=(0, 1)))
    border = _make_border_mask(gradient_norm.shape)
    noise_level = np.quantile(gradient_norm[border], 0.25)
    flat = ndimage.grey_opening(
        gradient_norm < np.clip(2.5 * noise_level, *_MAX_BACKGROUND_GRADIENT), size=3
    )
    regions, count = ndimage.label(flat)
    border_counts = np.bincount(regions[border & flat], minlength=count + 1)
    if border_counts.max() < 0.1 * border.sum():
        raise UnusableCaptureError("no profile: the background is not plain")
    border_labels = np.flatnonzero(border_counts)
    sample_colours = np.array([ndimage.mean(plane, regions, border_labels) for plane in planes]).T
    main_index = (border_counts * np.bincount(regions.ravel()))[border_labels].argmax()
    is_background = (
        np.linalg.norm(sample_colours - sample_colours[main_index], axis=1)
        < _MAX_BACKGROUND_DISTANCE
    )
    return np.isin(regions, border_labels[is_background])


def _threshold_silhouette(difference: np.ndarray) -> np.ndarray:
    """Return a mask of the person, given how each plane differs from the background."""
    mask = np.zeros(difference.shape[1:], dtype=bool)
    border = _make_border_mask(mask.shape)
    # Edges are blurred, those of colour most, so the threshold is a fraction of the local maximum.
    brightness, colour = np.abs(difference[0]), np.hypot(*difference[1:])
    for contrast, window_size, part in [(brightness, 7, 0.35), (colour, 11, 0.6)]:
        min_contrast = max(_CONTRAST[0], 4 * np.quantile(contrast[border], 0.25))
        threshold = np.minimum(part * ndimage.maximum_filter(contrast, window_size), _CONTRAST[1])
        mask |= contrast > np.maximum(threshold, min_contrast)
    return _keep_large_regions(mask)


def _keep_large_regions(mask: np.ndarray) -> np.ndarray:
    """Fill holes, remove strands and specks, and keep the large connected regions."""
    gaps, _ = ndimage.label(~mask)
    filled = mask | ~np.isin(gaps, np.unique(gaps[_make_border_mask(mask.shape)]), kind="table")
    regions, count = ndimage.label(ndimage.grey_opening(filled, size=3))
    if count == 0:
        raise UnusableCaptureError("no profile: nothing stands out from the background")
    areas = np.bincount(regions.ravel())
    areas[0] = 0
    return (areas > areas.max() / 8)[regions]  # a collar may disconnect the head


def _make_border_mask(shape: tuple[int, ...]) -> np.ndarray:
    """Return a mask of the top and side borders; the body crosses the bottom one."""
    width = max(shape) // 24 + 1
    border = np.ones(shape, dtype=bool)
    border[width:, width:-width] = False
    return border
