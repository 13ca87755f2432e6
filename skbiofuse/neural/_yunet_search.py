"""Face detection with YuNet (Wu, Peng and Yu 2023): decoding, search and landmark refinement.

Points are complex numbers x + iy, in pixels from the image's top left corner, so that a
similarity transform is ``origin + step * z``.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

# The median position of YuNet's landmarks (eyes, nose tip, mouth corners) in the 150 x 150 chips
# of dlib's five-point alignment, over 855 LFW photos, made symmetric.
CHIP_TEMPLATE = np.array([47.6 + 45.2j, 102.4 + 45.2j, 75 + 77.4j, 51.3 + 102.6j, 98.7 + 102.6j])

_STRIDES = (8, 16, 32)
_SEARCH_SIDES = (160, 448, 960)  # geometric mean of the image's sides at each scale, in pixels
_SEARCH_MARGIN = 16  # black border, in pixels, for faces that fill the image
_MAX_UPSCALE = 2.0  # of the scales after the first
_MIN_RESOLVED_SIDE = 20  # a smaller main face, in search pixels, calls for the next scale
_MIN_CELL_SCORE = 0.2
_MIN_CANDIDATE_SCORE = 0.5
# After refinement, blurred, dark and tiny LFW faces score at least 0.85; a head on a coin, 0.77.
_MIN_SCORE = 0.8
_MAX_ROTATION_CHANGE = 0.1  # in radians; after a larger one, refinement is repeated
_MAX_CANDIDATES = 64
_MAX_CENTRE_DISTANCE = 0.4  # between two detections of one face, in face sides
_MIN_RELATIVE_SCORE = 0.8  # of the cells that are averaged with a face's best cell
_PATCH_SIDE, _PATCH_ZOOM = 128, 1.6  # of the refinement patch: in pixels, and in face sides
_MIRRORED_ORDER = [1, 0, 2, 4, 3]


class Face(NamedTuple):
    """One detection. ``extent`` is width + i * height, and ``landmarks`` has five points."""

    score: float
    centre: complex
    extent: complex
    landmarks: np.ndarray

    @property
    def side(self) -> float:
        """The geometric mean of the box's width and height."""
        return math.sqrt(self.extent.real * self.extent.imag)

    @property
    def rotation(self) -> complex:
        """The in-plane rotation of the landmarks, as a complex number of modulus 1."""
        return np.exp(1j * np.angle(np.vdot(CHIP_TEMPLATE - CHIP_TEMPLATE.mean(), self.landmarks)))

    def apply_similarity(self, step: complex, origin: complex) -> Face:
        """Return the detection with each point z moved to ``origin + step * z``."""
        centre, landmarks = origin + step * self.centre, origin + step * self.landmarks
        return Face(self.score, centre, abs(step) * self.extent, landmarks)


def detect_faces(session: Any, image: Image.Image) -> list[Face]:
    """Return the faces of an RGB image, the most prominent first.

    The search goes from a coarse scale to a fine one, and stops at the first at which the main
    face is well resolved. Each candidate must be confirmed by `_refine_face`.
    """
    faces: list[Face] = []
    for scale in _iter_scales(*image.size):
        candidates = _find_candidates(session, image, scale)
        refined = [_refine_face(session, image, face) for face in candidates]
        faces = _suppress_duplicates([face for face in refined if face]) or faces
        if any(face.side * scale >= _MIN_RESOLVED_SIDE for face in faces):
            break
    return sorted(faces, key=lambda face: -_compute_prominence(face, *image.size))


def warp_image(image: Image.Image, step: complex, origin: complex, side: int) -> np.ndarray:
    """Return the square whose point z shows ``origin + step * z``; black outside the image."""
    if (factor := int(abs(step) / 1.5)) > 1:  # a box filter against aliasing
        image, step, origin = image.reduce(factor), step / factor, origin / factor
    matrix = (step.real, -step.imag, origin.real, step.imag, step.real, origin.imag)
    return np.asarray(
        image.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    )


def _iter_scales(width: int, height: int) -> Iterator[float]:
    """Yield the factors by which the image is resized, each well above the one before."""
    side = max(math.sqrt(width * height), max(width, height) / 3)
    yield (previous := _SEARCH_SIDES[0] / side)
    for search_side in _SEARCH_SIDES[1:]:
        if (scale := min(search_side / side, _MAX_UPSCALE)) > 1.3 * previous:
            yield (previous := scale)


def _find_candidates(session: Any, image: Image.Image, scale: float) -> list[Face]:
    width, height = (max(round(scale * length), 1) for length in image.size)
    padded_size = [32 * math.ceil((length + 2 * _SEARCH_MARGIN) / 32) for length in (width, height)]
    canvas = Image.new("RGB", padded_size)
    canvas.paste(image.resize((width, height), Image.Resampling.BILINEAR), (_SEARCH_MARGIN,) * 2)
    faces = _run_network(session, np.asarray(canvas), _MIN_CANDIDATE_SCORE)
    return [face.apply_similarity(1 / scale, -_SEARCH_MARGIN * (1 + 1j) / scale) for face in faces]


def _refine_face(session: Any, image: Image.Image, face: Face) -> Face | None:
    """Return a candidate with more exact landmarks, or None if it scores below ``_MIN_SCORE``."""
    refined = _detect_upright(session, image, face)
    if refined and abs(refined.rotation - face.rotation) > _MAX_ROTATION_CHANGE:
        refined = _detect_upright(session, image, refined)
    return refined if refined and refined.score >= _MIN_SCORE else None


def _detect_upright(session: Any, image: Image.Image, face: Face) -> Face | None:
    """Detect a face again in an upright patch and in its mirror image, and average the two."""
    step = face.rotation * face.side * _PATCH_ZOOM / _PATCH_SIDE
    patch_centre = _PATCH_SIDE * (0.5 + 0.5j)
    origin = face.centre - step * patch_centre
    patch = warp_image(image, step, origin, _PATCH_SIDE)
    max_distance = _MAX_CENTRE_DISTANCE * _PATCH_SIDE / _PATCH_ZOOM
    passes = []
    for pixels in (patch, patch[:, ::-1]):
        faces = _run_network(session, pixels, _MIN_CELL_SCORE)
        if not (central := [f for f in faces if abs(f.centre - patch_centre) < max_distance]):
            return None
        passes.append(central[0])
    direct, mirrored = passes
    mean = Face(
        (direct.score + mirrored.score) / 2,
        (direct.centre + _PATCH_SIDE - mirrored.centre.conjugate()) / 2,
        (direct.extent + mirrored.extent) / 2,
        (direct.landmarks + _PATCH_SIDE - mirrored.landmarks[_MIRRORED_ORDER].conj()) / 2,
    )
    return mean.apply_similarity(step, origin)


def _run_network(session: Any, pixels: np.ndarray, min_score: float) -> list[Face]:
    """Return the faces in RGB pixels whose sides are multiples of 32, by decreasing score.

    Non-maximum suppression is by box voting: a face is the score-weighted mean of its best cells.
    """
    batch = np.ascontiguousarray(pixels[..., ::-1].transpose(2, 0, 1)[None], dtype=np.float32)
    outputs = session.run(None, {"input": batch})
    classes, objectness, boxes, points = (
        np.concatenate(outputs[start : start + 3], axis=1)[0] for start in (0, 3, 6, 9)
    )
    scores = np.sqrt(classes * objectness)[:, 0]
    active = scores > _MIN_CELL_SCORE
    cells, strides = (values[active] for values in _make_grid(*pixels.shape[:2]))
    scores, boxes = scores[active].astype(float), boxes[active]
    centres = strides * (cells + boxes[:, :2] @ [1, 1j])
    extents = strides * (np.exp(boxes[:, 2:]) @ [1, 1j])
    landmarks = strides[:, None] * (cells[:, None] + points[active].reshape(-1, 5, 2) @ [1, 1j])

    faces: list[Face] = []
    while scores.max(initial=0) >= min_score and len(faces) < _MAX_CANDIDATES:
        best = scores.argmax()
        side = math.sqrt(extents[best].real * extents[best].imag)
        overlaps = np.abs(centres - centres[best]) <= _MAX_CENTRE_DISTANCE * side
        weights = scores * overlaps * (scores > _MIN_RELATIVE_SCORE * scores[best])
        weights /= weights.sum()
        faces.append(Face(scores[best], weights @ centres, weights @ extents, weights @ landmarks))
        scores[overlaps] = 0
    return faces


@lru_cache(maxsize=16)
def _make_grid(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the cell x + iy and the stride of each row of the network's outputs."""
    grids = [np.arange(width // s) + 1j * np.arange(height // s)[:, None] for s in _STRIDES]
    return np.concatenate(grids, axis=None), np.repeat(_STRIDES, [grid.size for grid in grids])


def _suppress_duplicates(faces: list[Face]) -> list[Face]:
    """Drop each face that refinement has moved onto a face with a higher score."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.score):
        if all(
            abs(face.centre - other.centre) > _MAX_CENTRE_DISTANCE * other.side for other in kept
        ):
            kept.append(face)
    return kept


def _compute_prominence(face: Face, width: int, height: int) -> float:
    """Return a face's side, discounted by its distance from the centre of the image."""
    distance = math.hypot(face.centre.real / width - 0.5, face.centre.imag / height - 0.5)
    return face.side * (1 - distance)
