"""Search an image for its main face, and return that face's landmarks.

The cascade proposes boxes. The landmark model is fitted from each, the most prominent first,
until its classifier confirms a face. The fits of several images are computed as one batch.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ._count import MIN_SIZE_RATIO, compute_framed_size, count_comparable_boxes
from ._landmarks import Landmarks, fit_landmarks
from ._locate import compute_placement_penalty, propose_boxes, propose_similar_boxes
from ._pixels import Box

# Thresholds on the classifier's log odds.
MIN_LOG_ODDS = 1.0  # the minimum for a face
_CERTAIN_LOG_ODDS = 4.0  # above this, the search stops
_MIN_REFIT_LOG_ODDS = -4.0

_PENALTY_WEIGHT = 1.5  # on an uncertain face that is small, tilted or off centre
_SIZE_TOLERANCE = 0.8  # of a proposed box, relative to the box that the landmarks give
_MAX_FITS = 3
_CONVERGENCE_TOLERANCE = 0.15


def find_landmarks(
    images: Sequence[np.ndarray], hints: Sequence[Box | None]
) -> list[Landmarks | None]:
    """Return the landmarks of each image's main face, or None if there is no face.

    A hint is tried first: where the face was in the frame before.
    """
    starts = list(map(_iter_initial_boxes, images, hints, strict=True))
    fits: list[list[Landmarks]] = [[] for _ in images]
    boxes = {row: next(search) for row, search in enumerate(starts)}
    while boxes:
        new_fits = fit_until_converged([images[row] for row in boxes], list(boxes.values()))
        for row, fit in zip(boxes, new_fits, strict=True):
            fits[row].append(fit)
        uncertain_rows = [row for row in boxes if fits[row][-1].log_odds <= _CERTAIN_LOG_ODDS]
        boxes = {row: box for row in uncertain_rows if (box := next(starts[row], None))}
    return list(map(_select_best_fit, images, fits, strict=True))


def _select_best_fit(image: np.ndarray, fits: list[Landmarks]) -> Landmarks | None:
    best = max(fits, key=lambda fit: fit.log_odds)
    # The best of many uncertain fits is often a false positive, so it needs confirmation.
    return best if best.log_odds > _CERTAIN_LOG_ODDS or _is_confirmed(image, best) else None


def confirm_faces(images: Sequence[np.ndarray], boxes: Sequence[Box | None]) -> list[bool]:
    """Return whether each image shows a face.

    The fit starts from its box, or from the whole image if it has none. The image is searched only
    if that fit is uncertain.
    """
    starts = [
        box or get_close_crop_box(image.shape) for image, box in zip(images, boxes, strict=True)
    ]
    return [
        fit.log_odds > _CERTAIN_LOG_ODDS or find_landmarks([image], [box])[0] is not None
        for image, box, fit in zip(images, boxes, fit_landmarks(images, starts), strict=True)
    ]


def count_faces_around(image: np.ndarray, main_box: Box) -> int:
    """Count the faces that are comparable in size to the main face, which has ``main_box``."""
    min_size = _SIZE_TOLERANCE * MIN_SIZE_RATIO * compute_framed_size(main_box, image.shape)
    boxes = [main_box]
    for box in propose_similar_boxes(image, _SIZE_TOLERANCE * MIN_SIZE_RATIO * main_box.side):
        if compute_framed_size(box, image.shape) >= min_size and _is_separate(box, boxes):
            (fit,) = fit_until_converged([image], [box])
            if fit.log_odds > _CERTAIN_LOG_ODDS and _is_separate(fit.box, boxes):
                boxes.append(fit.box)
    return count_comparable_boxes(boxes, image.shape)


def _is_separate(box: Box, others: list[Box]) -> bool:
    """Return whether the centre of ``box`` lies outside each other box, and theirs outside it."""
    return all(
        np.hypot(box.row - other.row, box.column - other.column) > max(box.side, other.side) / 2
        for other in others
    )


def fit_until_converged(images: Sequence[np.ndarray], boxes: Sequence[Box]) -> list[Landmarks]:
    """Fit each image's landmarks from a box, and refit until the result is near its start.

    A fit from a distant initial box is often on the face, but inexact.
    """
    fits: dict[int, Landmarks] = {}
    starts = dict(enumerate(boxes))
    for _ in range(_MAX_FITS):
        if not starts:
            break
        new_fits = fit_landmarks([images[row] for row in starts], list(starts.values()))
        fits.update(zip(starts, new_fits, strict=True))
        starts = {row: fits[row].box for row, box in starts.items() if _needs_refit(box, fits[row])}
    return list(fits.values())


def _needs_refit(start: Box, fit: Landmarks) -> bool:
    return (
        fit.log_odds >= _MIN_REFIT_LOG_ODDS
        and _compute_box_distance(start, fit.box) >= _CONVERGENCE_TOLERANCE
    )


def _is_confirmed(image: np.ndarray, fit: Landmarks) -> bool:
    """Return whether the mean log odds of ``fit`` and its mirrored refit reach the threshold."""
    row, column, side, angle = fit.box
    mirrored = Box(row, image.shape[1] - column, side, -angle)
    (second,) = fit_landmarks([image[:, ::-1]], [mirrored])
    penalty = _PENALTY_WEIGHT * compute_placement_penalty(fit.box, image.shape)
    return (fit.log_odds + second.log_odds) / 2 - penalty >= MIN_LOG_ODDS


def get_close_crop_box(shape: tuple[int, ...]) -> Box:
    """Return the box in which the face of a close crop usually lies."""
    rows, columns = shape[:2]
    side = float(np.sqrt(rows * columns * 92 / 112))
    return Box(rows / 2 + 0.06 * side, columns / 2, side)


def _iter_initial_boxes(image: np.ndarray, hint: Box | None) -> Iterator[Box]:
    """Yield the boxes to fit from, the cheapest and likeliest first."""
    if hint:
        yield hint
    full_box = get_close_crop_box(image.shape)
    yield full_box
    for boxes in propose_boxes(image, None, step=2):
        yield from sorted(boxes, key=lambda box: -_compute_prominence(box, image.shape))
    yield full_box.moved(-0.1j, 1.4)  # a crop from the brows to the mouth


def _compute_prominence(box: Box, shape: tuple[int, ...]) -> float:
    """Return the log of a box's side, less twice its relative distance from the image's centre."""
    distance = np.hypot(box.row / shape[0] - 0.5, box.column / shape[1] - 0.5)
    return float(np.log(box.side) - 2 * distance)


def _compute_box_distance(first: Box, second: Box) -> float:
    """Return the norm of the change in position (in box sides), in log size and in angle."""
    shift_y, shift_x, _, rotation = np.subtract(second, first)
    log_scale = np.log(second.side / first.side)
    return float(np.linalg.norm([shift_y / first.side, shift_x / first.side, log_scale, rotation]))
