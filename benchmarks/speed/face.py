"""Speed of the face front ends: ``python -m benchmarks.speed.face``."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data, feature
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from benchmarks.common import DATA, race, show
from skbiofuse import (
    EigenfaceTransformer,
    FaceAligner,
    FaceCropper,
    FaceDegrader,
    FaceHOGTransformer,
    RegionWhitener,
)


def make_face_frames(count, size):
    """Degraded copies of the real faces, a row each, so that the spectrum is that of faces."""
    faces = FaceCropper(size).transform(sorted(DATA.glob("people/*/*.pgm")))
    seeds = range(-(-count // len(faces)))
    copies = [FaceDegrader(size=size, random_state=seed).transform(faces).frames for seed in seeds]
    return np.concatenate(copies)[:count].reshape(count, -1)


def time_eigenfaces(count, size, solvers, target=None):
    frames = make_face_frames(count, size)
    videos = np.array_split(frames.reshape(count, *size), max(count // 100, 1))
    transformer = EigenfaceTransformer(size=size)
    references = {solver: PCA(40, svd_solver=solver, random_state=0) for solver in solvers}
    name = f"eigenfaces, {count:,} frames of {size[0]} x {size[1]}"

    def peers(rows):
        return {
            f"PCA {solver}": (lambda pca=pca: pca.fit_transform(rows()), target)
            for solver, pca in references.items()
        }

    yield from race(
        name, lambda: transformer.fit_transform(frames), peers(lambda: frames), repeat=2
    )
    joined = peers(lambda: np.concatenate(videos).reshape(count, -1))
    yield from race(
        f"{name}, as videos", lambda: transformer.fit_transform(videos), joined, repeat=2
    )
    # ARPACK is exact. The least cosine of the principal angles is 1 for the same subspace.
    cosine = np.linalg.svd(transformer.components_ @ references["arpack"].components_.T)[1].min()
    print(f"{name}: least cosine to the exact subspace {cosine:.6f}")


def run_reference_detector(paths):
    """scikit-image's own runner of the same cascade, which gives boxes only, on a thumbnail."""
    cascade = feature.Cascade(data.lbp_frontal_face_cascade_filename())
    for path in paths:
        image = Image.open(path).convert("L")
        image.thumbnail((400, 400))
        cascade.detect_multi_scale(np.asarray(image), 1.15, 1, (40, 40), image.size)


def time_cropping(name, captures, paths):
    peers = {"skimage Cascade": (lambda: run_reference_detector(paths), None)}
    yield from race(name, lambda: FaceCropper().transform(captures), peers, repeat=2)


def time_embedding(name, pattern):
    """From file to vector, beside a stock detector that only gives boxes."""
    paths = sorted(DATA.glob(pattern))[:50]
    embedder = make_pipeline(FaceAligner(), FaceHOGTransformer(), RegionWhitener())
    embedder.fit(paths, [path.parent.name for path in paths])
    peers = {"skimage Cascade": (lambda: run_reference_detector(paths), None)}
    yield from race(f"embed {len(paths)} {name}", lambda: embedder.transform(paths), peers)


def measure():
    yield from time_embedding("close crops of 112 x 92", "people/*/0[12].pgm")
    yield from time_embedding("photos of 250 x 250", "world/*/*.jpg")
    yield from time_eigenfaces(20_000, (56, 64), ("randomized", "arpack"), target=2)
    yield from time_eigenfaces(3_000, (40, 33), ("randomized", "arpack", "covariance_eigh"))
    yield from time_eigenfaces(200, (56, 64), ("randomized", "arpack"))
    photos = sorted(DATA.glob("london/*/neutral_front.jpg"))[:10]
    yield from time_cropping("crop 10 photos of 675 x 675", photos, photos)
    with tempfile.TemporaryDirectory() as temporary_directory:
        phone = [Path(temporary_directory) / "phone.jpg"]
        Image.open(photos[0]).resize((4000, 4000)).crop((500, 0, 3500, 4000)).save(phone[0])
        yield from time_cropping("crop a 12-megapixel JPEG", phone, phone)


if __name__ == "__main__":
    show(measure())
