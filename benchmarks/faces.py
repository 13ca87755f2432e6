"""Detection rates and error rates of the face experts alone: ``python -m benchmarks.faces``.

Contact sheets of the aligned crops go to benchmarks/out.
"""

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from skimage import data
from sklearn.datasets import load_sample_images
from sklearn.pipeline import make_pipeline

from benchmarks.common import DATA, OUT, show
from skbiofuse import (
    EmbeddingScorer,
    FaceAligner,
    FaceCropper,
    FaceDegrader,
    FaceHOGTransformer,
    FrameSets,
    RegionWhitener,
    metrics,
)
from skbiofuse.io import load_images

# None of these pictures is among the landmark model's training negatives.
OBJECT_NAMES = [
    "brick",
    "chelsea",
    "clock",
    "coffee",
    "coins",
    "colorwheel",
    "horse",
    "logo",
    "page",
    "rocket",
]
DEGRADER = FaceDegrader(shift=0, scale=0, rotation=0, blur=0.025, relight=0.6, noise=0.025)


def read_photos():
    """Return a row per photo: its corpus, person, session and path."""
    tables = []
    for corpus in ("world", "wild", "people"):
        table = pd.read_csv(DATA / corpus / "manifest.csv")
        paths = [DATA / corpus / file for file in table["face"]]
        tables.append(table[["person", "session"]].assign(corpus=corpus, path=paths))
    for corpus, pattern in (("london", "*/*front*"), ("pointing04", "*/*tilt*")):
        paths = sorted((DATA / corpus).glob(pattern))
        sessions = [1 + path.name.startswith(("smiling", "series2")) for path in paths]
        columns = {"person": [path.parent.name for path in paths], "session": sessions}
        tables.append(pd.DataFrame(columns).assign(corpus=corpus, path=paths))
    return pd.concat(tables, ignore_index=True)


def iter_object_images():
    """Yield images of objects and textures, whole and in four parts, at four sizes."""
    for picture in [getattr(data, name)() for name in OBJECT_NAMES] + load_sample_images().images:
        (image,) = load_images(picture)
        rows, columns = (n // 3 for n in image.shape)
        parts = [image[r:, c:][: 2 * rows, : 2 * columns] for r in (0, rows) for c in (0, columns)]
        for part in (image, *parts):
            yield part
            for size in ((92, 112), (48, 48), (160, 160)):
                yield np.asarray(Image.fromarray(part).resize(size, Image.Resampling.BILINEAR))


def count_detections(photos, crops):
    """Count the faces that each front end finds."""
    found = photos.assign(FaceAligner=crops.lengths > 0)
    found["FaceCropper"] = FaceCropper().transform(photos["path"]).lengths > 0
    for corpus, table in found.groupby("corpus", sort=False):
        yield {"photos": corpus, "count": len(table), **table[["FaceAligner", "FaceCropper"]].sum()}
    pictures = list(iter_object_images())
    detection_counts = {
        type(s).__name__: s.transform(pictures).lengths.sum()
        for s in (FaceAligner(), FaceCropper())
    }
    yield {"photos": "objects", "count": len(pictures), **detection_counts}


def save_contact_sheet(crops, path, per_row=24):
    tiles = [face[0, ::2, ::2] if len(face) else np.zeros((56, 46)) for face in crops]
    tiles += [np.zeros((56, 46))] * (-len(tiles) % per_row)
    rows = [tiles[start : start + per_row] for start in range(0, len(tiles), per_row)]
    Image.fromarray((255 * np.block(rows)).astype(np.uint8)).save(path)


def degrade_crops(crops, seed=0):
    """Blur, shift, relight and add noise to the crops, by other code than FaceDegrader's."""
    rng = np.random.default_rng(seed)

    def degrade_crop(face):
        face = ndimage.shift(face, rng.normal(0, 4, 2), order=1, mode="nearest")
        patches = ndimage.gaussian_filter(rng.normal(size=face.shape), 14)
        slope = rng.normal(0, 0.4) * np.linspace(-1, 1, face.shape[1])
        face = 0.7 * face * np.exp(0.3 * patches / patches.std() + slope)
        face = ndimage.gaussian_filter(face, rng.uniform(0.5, 2.5))
        return (face + rng.normal(0, 0.015, face.shape)).clip(0, 1)

    return [degrade_crop(frames[0]) if len(frames) else None for frames in crops]


def fit_world(crops, people):
    """Fit the embedder on aligned crops and one degraded copy of each."""
    both = FrameSets.concatenate([crops, FaceAligner().transform(DEGRADER.transform(crops))])
    return make_pipeline(FaceHOGTransformer(), RegionWhitener()).fit(both, np.tile(people, 2))


def score_trials(table, vectors, probes, n_enrolled):
    """Return the labels and cosines of session 2 against session 1; no face found scores -1."""
    people, first = table["person"].to_numpy(), table["session"].to_numpy() == 1
    enrol = first & (vectors.lengths > 0)
    enrol &= pd.Series(enrol).groupby(people).cumsum().to_numpy() <= n_enrolled
    scorer = EmbeddingScorer().fit(vectors[enrol], people[enrol])
    scores = np.nan_to_num(scorer.transform(probes[~first]), nan=-1)
    return (people[~first, None] == scorer.classes_).ravel(), scores.ravel()


def compute_error_rates(photos, crops):
    world = (photos["corpus"] == "world").to_numpy()
    people = photos["person"].to_numpy()
    is_in_subset = world & np.isin(people, pd.unique(people[world])[:12])
    full_embedder, subset_embedder = (
        fit_world(crops[rows], people[rows]) for rows in (world, is_in_subset)
    )
    for corpus, table in photos[~world].groupby("corpus", sort=False):
        faces = crops[table.index.to_numpy()]
        vectors, subset_vectors = full_embedder.transform(faces), subset_embedder.transform(faces)
        degraded = full_embedder.transform(FaceAligner().transform(degrade_crops(faces)))
        for count in (1,) if corpus == "london" else (3, 1):
            genuine, scores = score_trials(table, vectors, vectors, count)
            impostors = scores[~genuine & (scores > -1)]
            yield {
                "corpus": corpus,
                "enrolled": count,
                "EER": 100 * metrics.eer(genuine, scores),
                "degraded": 100 * metrics.eer(*score_trials(table, vectors, degraded, count)),
                "world of 12": 100
                * metrics.eer(*score_trials(table, subset_vectors, subset_vectors, count)),
                "genuine mean": scores[genuine & (scores > -1)].mean(),
                "impostor mean": impostors.mean(),
                "impostor 98%": np.quantile(impostors, 0.98),
            }


def main():
    OUT.mkdir(exist_ok=True)
    photos = read_photos()
    crops = FaceAligner().transform(photos["path"])
    for corpus, table in photos.groupby("corpus"):
        save_contact_sheet(crops[table.index.to_numpy()], OUT / f"faces-{corpus}.png")
    show(compute_error_rates(photos, crops), "Equal error rates in percent, and cosines")
    show(count_detections(photos, crops), "Faces found")


if __name__ == "__main__":
    main()
