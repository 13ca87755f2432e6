"""Rebuild skbiofuse/face/landmarks.npz from the photos of the world set.

Usage: python scripts/train_face_landmarks.py DATA shape_predictor_68_face_landmarks.dat

The landmarks are model-labelled, by dlib's 68-point predictor. The file holds a mean shape and
weights, and no photo. Training takes about five minutes of one core.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from string import ascii_letters

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy.linalg import solve
from skimage import data
from sklearn.neural_network import MLPClassifier

from skbiofuse import FaceDegrader, face
from skbiofuse.base import FrameSets, make_batch_slices
from skbiofuse.datasets import load_people, make_people
from skbiofuse.face._degrade import relight
from skbiofuse.face._landmarks import (
    CELL_SIZES,
    LandmarkModel,
    cut_region,
    describe_landmarks,
    fit_box,
    fit_similarity,
    make_initial_shape,
    regress_landmarks,
)
from skbiofuse.face._locate import propose_boxes
from skbiofuse.face._pixels import Box, blur, cut, resize
from skbiofuse.face._search import get_close_crop_box
from skbiofuse.io import load_images

type Photo = tuple[np.ndarray, np.ndarray]  # a grey image and its landmarks
type Example = tuple[np.ndarray, bool]  # descriptors, and whether they are of a face

# dlib's numbers of the landmarks that are kept: mirror pairs, then those on the midline.
LEFT = [1, 5, 18, 21, 36, 39, 31, 48]
RIGHT = [15, 11, 25, 22, 45, 42, 35, 54]
MIDDLE = [30, 51, 57, 8]
KEPT, MIRRORED = LEFT + RIGHT + MIDDLE, RIGHT + LEFT + MIDDLE
RANK = 20
RIDGE = 1e-3
N_HIDDEN = 40
# scikit-image's pictures that serve as negatives. The tests and benchmarks use its others.
OBJECT_NAMES = [
    "grass",
    "gravel",
    "hubble_deep_field",
    "immunohistochemistry",
    "moon",
    "retina",
    "text",
    "cell",
    "shepp_logan_phantom",
    "checkerboard",
]


def label_photos(paths: Iterable[str], predictor_file: str) -> Iterator[tuple]:
    """Return the photos with a central face, its landmarks, and whether it is the only one."""
    import dlib

    detector, predictor = dlib.get_frontal_face_detector(), dlib.shape_predictor(predictor_file)
    labelled = []
    for path in paths:
        pixels = np.asarray(Image.open(path).convert("RGB"))
        boxes = detector(pixels, 0)
        for box in [b for b in boxes if b.contains(pixels.shape[1] // 2, len(pixels) // 2)][:1]:
            points = [complex(p.x + 0.5, p.y + 0.5) for p in predictor(pixels, box).parts()]
            labelled.append((load_images(path)[0], np.array(points), len(boxes) == 1))
    return zip(*labelled, strict=True)


def add_mirrors(images: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> list[Photo]:
    """Return (image, kept landmarks) for each photo and for its mirror image."""
    faces = []
    for image, points in zip(images, labels, strict=True):
        faces.append((image, points[KEPT]))
        faces.append((image[:, ::-1], image.shape[1] - points[MIRRORED].conj()))
    return faces


def compute_mean_shape(faces: list[Photo]) -> np.ndarray:
    """Average the shapes, with the eyes where they usually are in the cascade's box."""
    shapes = []
    for _, points in faces:
        eyes = np.array([points[4:6].mean(), points[12:14].mean()])
        transform, shift = fit_similarity(eyes, np.array([-0.18 - 0.095j, 0.18 - 0.095j]))
        shapes.append(transform * points + shift)
    return np.mean(shapes, axis=0).astype(np.complex64)


def degrade_image(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Relight, blur and add noise to most images, from mildly to severely."""
    severity = max(rng.uniform(-0.4, 1.2), 0)
    image = relight(image[None], 1.3 * severity, rng)[0]
    image = blur(image, round(severity * rng.uniform() * 4, 1))
    noise = severity * rng.uniform() * 0.25 * image.std()
    return (image + noise * rng.standard_normal(image.shape)).clip(0, 1).astype(np.float32)


def draw_view(
    image: np.ndarray, points: np.ndarray, mean_shape: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray, Box]:
    """Crop a photo loosely or tightly, degrade it, and return a perturbed initial box."""
    box = fit_box(points, mean_shape)
    margins = rng.uniform(0.36, 0.7, 4) if rng.random() < 0.4 else np.full(4, 0.9)
    top, left = np.maximum(box[:2] - box.side * (margins[:2] - [0.05, 0]), 0).astype(int)
    bottom, right = (box[:2] + box.side * np.add(margins[2:], [0.08, 0])).astype(int)
    box = Box(box.row - top, box.column - left, box.side, box.angle)
    jitter = rng.uniform(0.4, 1.5)
    shift_x, shift_y, zoom, angle = jitter * rng.normal(0, [0.075, 0.075, 0.14, 0.17])
    box = box.moved(complex(shift_x, shift_y), np.exp(zoom))._replace(angle=box.angle + angle)
    return degrade_image(image[top:bottom, left:right], rng), points - complex(left, top), box


def train_regressors(
    faces: list[Photo], mean_shape: np.ndarray, rng: Generator, n_views: int = 8
) -> list[np.ndarray]:
    """Fit each stage by reduced-rank ridge regression on the earlier stages' residuals."""
    regions, targets = [], []
    for photo in faces * n_views:
        image, points, box = draw_view(*photo, mean_shape, rng)
        region, scale, origin = cut_region(image, box)
        regions.append(np.asarray(region, dtype=np.float16))
        targets.append((points - origin) / scale)
    targets = np.array(targets)
    shapes = np.tile(make_initial_shape(mean_shape), (len(targets), 1))
    stages = []
    for cell_size in CELL_SIZES:
        described = []
        for batch in make_batch_slices(len(regions), 16):
            views = [Image.fromarray(region.astype(np.float32)) for region in regions[batch]]
            described.append(describe_landmarks(views, shapes[batch], mean_shape, cell_size))
        features, transforms = map(np.concatenate, zip(*described, strict=True))
        errors = (targets - shapes) / transforms[:, None]
        # Views with a large error would otherwise dominate the squared error.
        sizes = np.abs(errors).mean(axis=1, keepdims=True)
        errors = (errors * np.minimum(1, 2.5 * np.median(sizes) / sizes)).view(float)
        centre = features.mean(axis=0)
        centred = features - centre
        gram = centred.T @ centred + RIDGE * len(centred) * np.eye(len(centre))
        weights = solve(gram, centred.T @ errors.astype(np.float32), assume_a="pos")
        axes = np.linalg.eigh(weights.T @ gram @ weights)[1][:, -RANK:].T.copy()
        projection = (weights @ axes.T).astype(np.float16)
        correction = axes.view(complex).astype(np.complex64)
        offset = errors.mean(axis=0).view(complex) - centre @ projection @ correction
        shapes += transforms[:, None] * (
            features @ projection.astype(np.float32) @ correction + offset
        )
        stages.append((projection, correction, offset.astype(np.complex64)))
        print(f"median error before the stage: {np.median(sizes):.4f} box sides", flush=True)
    return [np.array(arrays) for arrays in zip(*stages, strict=True)]


def iter_face_examples(
    faces: list[Photo], model: LandmarkModel, rng: Generator, n_views: int = 5
) -> Iterator[Example]:
    """Yield (descriptors, is a face) for fits to faces; one with a large error is a negative."""
    for photo in faces * n_views:
        image, points, box = draw_view(*photo, model.mean_shape, rng)
        (fitted_points,), (features,) = regress_landmarks([image], [box], model)
        error = np.abs(fitted_points - points).mean() / fit_box(points, model.mean_shape).side
        if not 0.05 < error < 0.1:
            yield features, error <= 0.05
    # The drawn faces of make_people have to pass too.
    drawn = make_people(n_people=100, n_samples=2, modalities=["face"], random_state=12345)
    for cell in drawn.data["face"]:
        crop = resize(load_images(cell)[0], (112, 92))
        copy = FaceDegrader().transform(FrameSets.from_rows(crop[None])).frames[0]
        for image in (load_images(cell)[0], crop, copy):
            yield regress_landmarks([image], [get_close_crop_box(image.shape)], model)[1][0], True


def draw_shapes(rng: Generator) -> np.ndarray:
    """Draw overlapping ellipses, rectangles and lines: a dead leaves image."""
    canvas = Image.new("L", (160, 160), int(rng.integers(256)))
    drawing = ImageDraw.Draw(canvas)
    for _ in range(int(np.exp(rng.uniform(0.7, 5)))):
        centre, radii = rng.uniform(0, 160, 2), np.exp(rng.uniform(1.2, 4) + rng.normal(0, 0.4, 2))
        draw = (drawing.ellipse, drawing.ellipse, drawing.rectangle, drawing.line)[rng.integers(4)]
        draw([*(centre - radii), *(centre + radii)], fill=int(rng.integers(256)))
    return load_images(canvas)[0]


def draw_text(rng: Generator) -> np.ndarray:
    """Print lines of random letters."""
    background_level, text_level = rng.permutation(
        [int(rng.integers(160, 256)), int(rng.integers(100))]
    ).tolist()
    canvas = Image.new("L", (240, 240), background_level)
    lines = ["".join(rng.choice(list(ascii_letters + 10 * " "), 50)) for _ in range(20)]
    size, spacing = int(rng.integers(9, 30)), int(rng.integers(2, 14))
    ImageDraw.Draw(canvas).text(
        (0, 0), "\n".join(lines), text_level, font_size=size, spacing=spacing
    )
    return load_images(canvas)[0]


def load_objects() -> list[np.ndarray]:
    """Return scikit-image's pictures without faces, in grey."""
    objects = [getattr(data, name)() for name in OBJECT_NAMES] + [data.stereo_motorcycle()[0]] * 5
    return [load_images(image_of_object, min_side=300)[0] for image_of_object in objects]


def draw_non_face(
    photos: list[Photo], objects: list[np.ndarray], mean_shape: np.ndarray, rng: Generator
) -> np.ndarray:
    """Return a small image of a photo's background, part of a face, an object, shapes or text."""
    kind = rng.choice(
        ["background", "thing", "shapes", "text", "noise"], p=[0.5, 0.24, 0.13, 0.1, 0.03]
    )
    face_box = None
    if kind == "background":
        image, points = photos[rng.integers(len(photos))]
        face_box = fit_box(points, mean_shape)
    elif kind == "thing":
        image = objects[rng.integers(len(objects))]
    elif kind == "shapes":
        image = draw_shapes(rng)
    elif kind == "text":
        image = draw_text(rng)
        return degrade_image(
            cut(image, Box(120, 120, rng.uniform(60, 190), rng.normal(0, 0.1)), (112, 92)), rng
        )
    else:
        image = blur(rng.random((160, 160), dtype=np.float32), rng.integers(1, 9))
        image = (image - image.min()) / np.ptp(image)
    while True:
        side = min(image.shape) * np.exp(rng.uniform(-1.8, 0))
        centre = rng.uniform(0.4 * side, np.subtract(image.shape, 0.4 * side))
        box = Box(*centre, side, rng.integers(4) * np.pi / 2 + rng.normal(0, 0.2))
        if (
            face_box is None
            or side < 0.45 * face_box.side
            or np.hypot(*(centre - face_box[:2])) > 0.5 * side + 0.2 * face_box.side
        ):
            return degrade_image(cut(image, box, (112, rng.choice([92, 112, 140]))).clip(0, 1), rng)


def iter_non_face_examples(
    photos: list[Photo], model: LandmarkModel, rng: Generator, n_pictures: int = 9000
) -> Iterator[Example]:
    """Yield (descriptors, False) for fits from the boxes that a search of a non-face would try."""
    objects = load_objects()
    for _ in range(n_pictures):
        image = draw_non_face(photos, objects, model.mean_shape, rng)
        proposed = chain.from_iterable(islice(propose_boxes(image, None, step=2), 1))
        for box in [get_close_crop_box(image.shape), *islice(proposed, 2)]:
            (points,), (features,) = regress_landmarks([image], [box], model)
            if rng.random() < 0.3:  # the search fits a second time where the first fit is uncertain
                (features,) = regress_landmarks(
                    [image], [fit_box(points, model.mean_shape)], model
                )[1]
            yield features, False


def train_classifier(features: np.ndarray, is_face: np.ndarray) -> dict[str, np.ndarray]:
    """Fit a network with one hidden layer; return its arrays, for unscaled descriptors."""
    centre, scale = features.mean(axis=0), features.std()
    network = MLPClassifier(
        (N_HIDDEN,),
        alpha=0.3,
        max_iter=40,
        tol=1e-3,
        n_iter_no_change=4,
        learning_rate_init=3e-4,
        random_state=0,
    )
    network.fit((features - centre) / scale, is_face)
    weights = (network.coefs_[0] / scale).astype(np.float16)
    return {
        "hidden_weights": weights,
        "hidden_biases": network.intercepts_[0] - centre @ weights,
        "output_weights": network.coefs_[1][:, 0],
        "output_bias": network.intercepts_[1][0],
    }


def main() -> None:
    """Label the photos, train the regressors and then the classifier, and save them."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the directory that holds world/manifest.csv")
    parser.add_argument("predictor", help="dlib's shape_predictor_68_face_landmarks.dat")
    parser.add_argument("-o", "--output", default=Path(face.__file__).with_name("landmarks.npz"))
    options = parser.parse_args()

    paths = load_people(options.data / "world" / "manifest.csv").data["face"]
    images, labels, has_one_face = label_photos(paths, options.predictor)
    faces = add_mirrors(images, labels)
    mean_shape = compute_mean_shape(faces)
    projections, *rest = train_regressors(faces, mean_shape, np.random.default_rng(0))
    model = LandmarkModel(mean_shape, projections.astype(np.float32), *rest, *[None] * 4)

    rng = np.random.default_rng(1)
    single_face_photos = [
        photo for photo, keep in zip(faces, np.repeat(has_one_face, 2), strict=True) if keep
    ]
    examples = [
        *iter_face_examples(faces, model, rng),
        *iter_non_face_examples(single_face_photos, model, rng),
    ]
    features, is_face = map(np.array, zip(*examples, strict=True))
    model = model._replace(projections=projections, **train_classifier(features, is_face))
    np.savez_compressed(options.output, **model._asdict())


if __name__ == "__main__":
    main()
