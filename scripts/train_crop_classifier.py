"""Rebuild skbiofuse/face/crop_classifier.npz: ``python -m scripts.train_crop_classifier DATA``.

The positives are close crops of the world set's faces, located by the landmark model. The
negatives are those of ``train_face_landmarks``. The threshold lies above every one of as many
negatives again, which are not trained on. The file holds weights and no photo. Training takes
about two minutes of one core.
"""

import argparse
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from scripts.train_face_landmarks import (
    Photo,
    degrade_image,
    draw_non_face,
    load_objects,
    train_classifier,
)
from skbiofuse import face
from skbiofuse.datasets import load_people
from skbiofuse.face._landmarks import fit_box, load_landmark_model
from skbiofuse.face._pixels import CROP_SIZE, cut
from skbiofuse.face._screening import compute_crop_margins, describe_thumbnails
from skbiofuse.face._search import confirm_faces, find_landmarks
from skbiofuse.io import load_images

VIEW_COUNT = 30  # of each face
NEGATIVE_COUNT = 30_000
THRESHOLD_MARGIN = 1.0  # in log odds, above the highest held-out negative


def draw_close_crop(photo: Photo, rng: Generator) -> np.ndarray:
    """Return a crop of a face with a random shift, scale, tilt, mirroring and degradation."""
    image, points = photo
    box = fit_box(points, load_landmark_model().mean_shape)
    shift_x, shift_y, log_zoom, angle = rng.normal(0, [0.05, 0.06, 0.1, 0.08])
    box = box.moved(complex(shift_x, shift_y - 0.07), np.exp(log_zoom - 0.05))._replace(angle=angle)
    crop = cut(image, box, CROP_SIZE).clip(0, 1)[:, :: rng.choice([-1, 1])]
    return degrade_image(crop, rng) if rng.random() < 0.5 else crop


def main() -> None:
    """Train the classifier, set its threshold on held-out negatives, and save it."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the directory that holds world/manifest.csv")
    default_path = Path(face.__file__).with_name("crop_classifier.npz")
    parser.add_argument("-o", "--output", default=default_path)
    options = parser.parse_args()

    paths = load_people(options.data / "world" / "manifest.csv").data["face"]
    images = [load_images(path)[0] for path in paths]
    fits = find_landmarks(images, [None] * len(images))
    photos = [(image, fit.points) for image, fit in zip(images, fits, strict=True) if fit]
    rng, objects, mean_shape = (
        np.random.default_rng(0),
        load_objects(),
        load_landmark_model().mean_shape,
    )

    positives = [describe_thumbnails(draw_close_crop(p, rng)[None]) for p in photos * VIEW_COUNT]
    non_faces = (draw_non_face(photos, objects, mean_shape, rng) for _ in count())
    negatives = [describe_thumbnails(image[None]) for image in islice(non_faces, NEGATIVE_COUNT)]
    features = np.concatenate([*positives, *negatives])
    model = train_classifier(features, np.arange(len(features)) < len(positives))
    threshold = 0.0
    for image in islice(non_faces, NEGATIVE_COUNT):
        (log_odds,) = compute_crop_margins(describe_thumbnails(image[None]), model)
        # A piece of a photo's background may show a bystander, whom the landmark model confirms.
        if log_odds > threshold and not confirm_faces([image], [None])[0]:
            threshold = log_odds
    model["output_bias"] -= threshold + THRESHOLD_MARGIN
    np.savez_compressed(options.output, **model)


if __name__ == "__main__":
    main()
