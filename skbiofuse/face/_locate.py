"""Find the main face of a photo: its centre, size and tilt.

The cascade proposes boxes. For each, the template estimates the tilt, and a dense scan of the
upright patch then yields a stable box and the evidence that it is a face.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._cascade import WINDOW_SIDE, score_windows
from ._pixels import Box, blur, cut, resize
from ._template import TEMPLATE_SIDE, fit_template

MIN_EVIDENCE = 3.5  # few photos of objects, text or textures reach it
_CERTAIN_EVIDENCE = 4.9  # evidence that ends the search
_SLACK = 2.0
_SIZE_STEP = 1.15
_N_PROPOSALS = 4
_LIGHT_BLUR = 3.0  # in window pixels
# The views of the dense scan: the mirroring, and the sigma of the illumination estimate.
_VIEWS = ((1, _LIGHT_BLUR), (-1, _LIGHT_BLUR), (1, 20.0))
_ZOOM_STEPS = np.arange(-3, 4)


class Face(NamedTuple):
    """A box that may hold a face, and the evidence: about the log weight of the windows on it."""

    box: Box
    evidence: float


class _Level(NamedTuple):
    """A level of an image pyramid: the image is shrunk until ``side`` is that of the window."""

    image: np.ndarray
    side: float
    light_blur: float = _LIGHT_BLUR


def locate_face(image: np.ndarray, hint: Box | None = None) -> Face | None:
    """Return the largest clear face, else the most face-like box, else None.

    ``hint`` is tried first: where the face was in the frame before.
    """
    faces = []
    for proposals in propose_boxes(image, hint):
        for box in proposals:
            faces.append(_verify_box(image, box))
            if faces[-1].evidence > _CERTAIN_EVIDENCE:
                return faces[-1]
        if any(face.evidence > MIN_EVIDENCE + 0.5 for face in faces):
            break
    # Size is a term of the key, or a nose and mouth can outscore the whole face.
    return max(
        faces,
        key=lambda face: (
            face.evidence > MIN_EVIDENCE,
            face.evidence + 0.7 * np.log(face.box.side),
        ),
        default=None,
    )


def propose_boxes(image: np.ndarray, hint: Box | None, step: int = 1) -> Iterator[list[Box]]:
    """Yield rounds of boxes: the hint, then large faces, small ones and tilted ones.

    ``step`` is the distance between the windows that look for large faces, in window pixels.
    """
    if hint:
        yield [hint]
    extent = min(image.shape)
    sides = 1.4 * extent / _SIZE_STEP ** np.arange(21)
    sides = sides[sides >= max(WINDOW_SIDE, max(image.shape) / 20)]
    large, small = sides[:12], sides[12:]
    yield _search_sides(image, large, step, overhang=5)
    yield _search_sides(image, small, step=2)
    if max(image.shape) > 3 * extent:  # rotating a long strip would need too much memory
        return
    rows, columns = image.shape
    centre = complex(columns, rows) / 2
    for angle in (-0.45, 0.45):
        rotated = cut(image, Box(centre.imag, centre.real, columns, angle), (rows, columns))
        boxes = _search_sides(rotated, large, step, overhang=5)[:2]
        centres = [centre + (complex(b.column, b.row) - centre) * np.exp(1j * angle) for b in boxes]
        yield [Box(z.imag, z.real, b.side, angle) for z, b in zip(centres, boxes, strict=True)]


def propose_similar_boxes(image: np.ndarray, min_side: float) -> list[Box]:
    """Return the most face-like upright boxes whose side is at least ``min_side``."""
    sides = min(image.shape) / _SIZE_STEP ** np.arange(21)
    return _search_sides(image, sides[sides >= max(min_side, WINDOW_SIDE)], step=2)


def _search_sides(image: np.ndarray, sides: np.ndarray, step: int, overhang: int = 0) -> list[Box]:
    """Return the likeliest boxes of about these sides."""
    _, windows, weights = _scan_pyramid([_Level(image, side) for side in sides], step, overhang)
    return _cluster_windows(windows, weights)


def _scan_pyramid(
    levels: list[_Level], step: int = 1, overhang: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the level, the (row, column, side) and the weight of each face-like window."""
    sides = np.array([level.side for level in levels])
    extents = np.reshape([level.image.shape for level in levels], (-1, 2))
    shapes = np.round((WINDOW_SIDE / sides)[:, None] * extents).astype(int)
    # All levels are stacked vertically in one atlas, so that the cascade runs once.
    padded = shapes + 2 * overhang
    tops = np.cumsum([0, *padded[:, 0]])
    atlas = np.zeros((tops[-1], padded[:, 1].max(initial=0)), dtype=np.float32)
    for level, shape, top in zip(levels, shapes.tolist(), tops.tolist(), strict=False):
        pixels = resize(level.image, tuple(shape))
        for axis, length in enumerate(shape if overhang else ()):  # faster than np.pad
            pixels = pixels.take(np.arange(-overhang, length + overhang), axis, mode="clip")
        # Without this, the cascade misses faces that are darker than their background.
        illumination = blur(pixels, level.light_blur) + 0.02
        np.divide(pixels, illumination, out=atlas[top : top + len(pixels), : pixels.shape[1]])
    level_indices, corners = _make_window_grid(padded, step)
    atlas_corners = np.column_stack([corners[:, 0] + tops[level_indices], corners[:, 1]])
    passed, scores = score_windows(np.minimum(0.4 * atlas, 1), atlas_corners, _SLACK)
    level_indices = level_indices[passed]
    centres = (
        (corners[passed] + WINDOW_SIDE / 2 - overhang)
        * extents[level_indices]
        / shapes[level_indices]
    )
    return (
        level_indices,
        np.column_stack([centres, sides[level_indices]]),
        np.exp((scores - 35) / 7) * step**2,
    )


def _make_window_grid(shapes: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """List the windows of images of these shapes: each one's image, and its top left corner."""
    n_rows, n_columns = np.maximum((shapes - WINDOW_SIDE) // step + 1, 0).T
    counts = n_rows * n_columns
    images = np.repeat(np.arange(len(shapes)), counts)
    window_indices = np.arange(len(images)) - (counts.cumsum() - counts)[images]
    return images, step * np.column_stack(np.divmod(window_indices, n_columns[images]))


def _cluster_windows(windows: np.ndarray, weights: np.ndarray) -> list[Box]:
    """Average overlapping windows into a few boxes; sorted by weight and size."""
    best = np.argsort(-weights, kind="stable")[:400]
    windows, weights = windows[best], weights[best].astype(float)
    is_neighbour = np.abs(windows[:, None] - windows).max(axis=2) < 0.25 * windows[:, 2:]
    ranked: list[tuple[float, Box]] = []
    while weights.any() and len(ranked) < 2 * _N_PROPOSALS:
        group = weights * is_neighbour[(is_neighbour @ weights).argmax()]
        box = Box(*np.average(windows, axis=0, weights=group))
        # The weight saturates at 30, so that size ranks the clear faces.
        ranked.append((min(group.sum(), 30) * box.side**3, box))
        is_same_position = np.abs(windows[:, :2] - box[:2]).max(axis=1) < 0.2 * box.side
        is_same_face = is_same_position & (np.abs(np.log(windows[:, 2] / box.side)) < 0.55)
        weights[is_same_face | (group > 0)] = 0
    return [box for _, box in sorted(ranked, reverse=True)[:_N_PROPOSALS]]


def _verify_box(image: np.ndarray, box: Box) -> Face:
    """Estimate the tilt of a proposed box, and refine its position and size."""
    # The template is 0.8 of the cascade's window, and lies 0.04 of it lower.
    patch = cut(image, box.moved(0.04j, 1.6), (4 * TEMPLATE_SIDE, 4 * TEMPLATE_SIDE))
    (transform, _), _ = fit_template(blur(patch[None], 0.7), zoom=2)
    change = float(np.angle(transform[0]))
    # The template fit can fail on an unusual face, so a large rotation must outscore none.
    changes = [change, 0] if abs(change) > 0.12 else [change]
    faces = [_refine_box(image, box._replace(angle=box.angle + offset)) for offset in changes]
    return max(faces, key=lambda face: face.evidence)


def _refine_box(image: np.ndarray, box: Box) -> Face:
    """Move a box to the weighted mean of the windows around it, and sum their evidence."""
    patch = cut(image, box.moved(0, 1.5), (3 * WINDOW_SIDE, 3 * WINDOW_SIDE))
    levels = [
        _Level(patch[:, ::flip], 2 * WINDOW_SIDE * zoom, light_blur)
        for flip, light_blur in _VIEWS
        for zoom in 1.07 ** (_ZOOM_STEPS + flip / 4)
    ]
    level_indices, windows, weights = _scan_pyramid(levels)
    flips = np.repeat([flip for flip, _ in _VIEWS], len(_ZOOM_STEPS))[level_indices]
    shift_y, shift_x, zooms = (windows / (2 * WINDOW_SIDE) - [0.75, 0.75, 0]).T
    weights *= np.hypot(shift_y, shift_x) < 0.15
    if not weights.any():
        return Face(box, -np.inf)
    changes = [flips * shift_x + 1j * shift_y, np.log(zooms)]
    shift, log_zoom = np.average(changes, axis=1, weights=weights)
    evidence = np.log(weights.sum()) - compute_placement_penalty(box, image.shape)
    return Face(box.moved(shift, np.exp(log_zoom.real)), float(evidence))


def compute_placement_penalty(box: Box, shape: tuple[int, ...]) -> float:
    """Return the evidence a box loses for being small, tilted, off centre or cut at the top.

    Such boxes are more often false positives.
    """
    log_size_deficit = np.log(0.6 * min(shape) / box.side)
    distance = np.hypot(box.row / shape[0] - 0.5, box.column / shape[1] - 0.5)
    top_overhang = 0.5 - box.row / box.side
    return (
        0.8 * max(log_size_deficit, 0)
        + abs(box.angle)
        + 2 * (max(distance - 0.12, 0) + max(top_overhang, 0))
    )
