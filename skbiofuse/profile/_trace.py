"""Trace the profile of a located face to a fraction of a pixel."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..base import UnusableCaptureError
from ._generic import compute_arc_lengths, curve_through
from ._locate import ProfileFits, locate_face
from ._segment import View, sample_plane, segment_person

_MIN_BRIGHTNESS = 0.6

# Lengths are in nose lengths.
_SPACING = 0.025  # between the points of a profile
_OPENING_RADIUS = 0.08  # lashes, hairs and spectacle frames are thinner than twice this
_MIN_PIXEL_SIZE = 1 / 80  # the finest useful resolution
_MAX_DEVIATION = 0.07  # a point further from the fitted face is hair or glasses
_TOP = -2.0  # the height at which the outline starts


@dataclass
class Trace:
    """A traced profile, with the steps that led to it.

    Parameters
    ----------
    view : View
        The part of the photo that holds the person.
    mask : ndarray of bool
        The person, in that view.
    in_photo : ndarray of complex, shape (n_points,)
        The profile in the photo's pixels, as ``x + iy``.
    profile : ndarray of shape (n_points, 2)
        The profile in nose lengths from the tip of the nose, upright and looking right.
    cost : float
        The cost of the generic profile's fit. Lower is more like a side view.
    """

    view: View
    mask: np.ndarray
    in_photo: np.ndarray
    profile: np.ndarray
    cost: float


def trace_photo(photo: np.ndarray) -> Trace:
    """Find the visible part of the profile in an RGB photo, from the forehead down."""
    white_level = float(np.quantile(photo[::8, ::8], 0.99))
    if white_level < _MIN_BRIGHTNESS:  # contrast limits are set for a normal exposure
        photo = photo * (_MIN_BRIGHTNESS / max(white_level, 0.1))
    view, mask = segment_person(photo)
    face, cost = locate_face(view, mask)
    nose = view.step * abs(face.noses[0])
    coarse_outline = view.to_photo(face.to_view(_extract_outline(face, mask))[0])
    close_view = View.from_region(photo, coarse_outline, 0.3 * nose, max(_MIN_PIXEL_SIZE * nose, 1))
    inward = 1j * face.facings[0] * _compute_tangents(coarse_outline)
    edge = _snap_to_edge(close_view, coarse_outline, inward, radius=max(2 * view.step, 0.08 * nose))
    points = face.from_view(view.from_photo(edge))[0]
    (shape,) = face.compute_shapes()
    visible = _find_visible_points(
        points, shape, close_view.sample_colours(edge + 0.08 * nose * inward)
    )
    points -= shape[np.abs(shape).argmin()]  # from the tip of the fitted nose
    for part, inside in [("nose", np.abs(points) < 0.4), ("lower face", points.imag > 0.4)]:
        if np.count_nonzero(visible & inside) <= np.count_nonzero(inside) / 2:
            raise UnusableCaptureError(f"no profile: the {part} is hidden")
    profile = np.column_stack([points.real, points.imag]).astype(np.float32)
    return Trace(view, mask, edge[visible], profile[visible], cost)


def _extract_outline(face: ProfileFits, mask: np.ndarray) -> np.ndarray:
    """Follow the silhouette from the forehead to the chin, in the face's own frame."""
    from skimage.measure import find_contours  # slow to import
    from skimage.morphology import isotropic_opening

    corner = complex(-1.5, _TOP)
    grid = corner + _SPACING * (np.arange(80) + 1j * np.arange(170)[:, None])
    patch = sample_plane(mask.astype(np.float32), face.to_view(grid)) > 0.5
    patch = isotropic_opening(patch, _OPENING_RADIUS / _SPACING)
    smooth = ndimage.gaussian_filter(patch.astype(np.float32), 1)
    lines = [corner + _SPACING * (line @ [1j, 1]) for line in find_contours(smooth, 0.5)]
    if not lines:
        raise UnusableCaptureError("no profile: no face in the outline")
    (shape,) = face.compute_shapes()
    line = min(lines, key=lambda line: np.abs(line - shape[:, None]).min(axis=1).mean())
    line = line[: np.abs(line - shape[-3]).argmin() + 1]
    arc_positions = compute_arc_lengths(line)
    return np.interp(
        np.arange(0, max(arc_positions[-1], 2 * _SPACING), _SPACING), arc_positions, line
    )


def _compute_tangents(line: np.ndarray) -> np.ndarray:
    """Return the unit tangents of a line of complex points."""
    return np.exp(1j * np.angle(ndimage.gaussian_filter1d(np.gradient(line), 1.5)))


def _snap_to_edge(view: View, line: np.ndarray, inward: np.ndarray, radius: float) -> np.ndarray:
    """Move each point along its normal to the middle of the steepest change of colour."""
    offsets = np.linspace(-radius, radius, 25)
    sample_colours = view.sample_colours(line[:, None] + inward[:, None] * offsets)
    # Smoothing over a pixel removes the steps that linear interpolation leaves in the slope.
    pixel = view.step / (offsets[1] - offsets[0])
    smooth = ndimage.gaussian_filter(sample_colours, (0, 0.6, 0.5 * pixel), mode="nearest")
    smooth[1:] /= 2  # cameras record colour less sharply than brightness
    gradient_norm = np.linalg.norm(np.gradient(smooth, axis=2), axis=0)
    weights = (gradient_norm - 0.5 * gradient_norm.max(axis=1, keepdims=True)).clip(0) + 1e-9
    return line + inward * (weights @ offsets) / weights.sum(axis=1)


def _find_visible_points(
    points: np.ndarray, shape: np.ndarray, sample_colours: np.ndarray
) -> np.ndarray:
    """Return a mask of the points on the face, given its fitted shape and the inner colours."""
    gaps = np.abs(points[:, None] - curve_through(shape, 200)).min(axis=1)
    tip = np.abs(points).argmin()
    above = np.arange(len(points)) < tip
    is_above_model = points.imag < shape[0].imag
    hidden = (gaps > np.where(above, _MAX_DEVIATION, 2 * _MAX_DEVIATION)) | is_above_model
    skin = np.median(
        sample_colours[:, max(tip - 25, 0) : tip + 1], axis=1, keepdims=True
    )  # of the nose
    differs_from_skin = np.linalg.norm(sample_colours - skin, axis=0) > 0.45 * (skin[0] + 0.1)
    hidden |= differs_from_skin & (points.imag < -1.25)  # hair that lies flat on the forehead
    visible = ~ndimage.binary_dilation(hidden & ~is_above_model, iterations=4) & ~is_above_model
    return ndimage.binary_opening(visible, iterations=4)
