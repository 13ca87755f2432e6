"""scikit-learn's checks use captures too small to hold a face, so these use real ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from skbiofuse import (
    DCTBlockTransformer,
    EigenfaceTransformer,
    EmbeddingScorer,
    FaceAligner,
    FaceCropper,
    FaceDegrader,
    FaceHOGTransformer,
    FaceQualityTransformer,
    RegionWhitener,
    metrics,
)

EMBEDDER = make_pipeline(FaceAligner(), FaceHOGTransformer(), RegionWhitener())
PIPELINES = {
    "vectors": EMBEDDER,
    "blocks": make_pipeline(FaceCropper(), DCTBlockTransformer()),
    "eigenfaces": make_pipeline(FaceCropper(), EigenfaceTransformer(4)),
    "copies": make_pipeline(FaceAligner(), FaceDegrader()),
    "quality": make_pipeline(FaceAligner(), FaceQualityTransformer()),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pickling_refitting_row_order_and_subsets_change_nothing(name, data_dir):
    paths = [data_dir / f"people/p0{person}/0{n}.pgm" for person in (1, 2, 3) for n in (1, 2, 3)]
    paths += [data_dir / "world/bg001/1.jpg", data_dir / "world/bg001/2.jpg"]
    people = [path.parent.name for path in paths]
    pipeline = clone(PIPELINES[name])
    expected = np.asarray(pipeline.fit_transform(paths, people))
    assert np.isfinite(expected).all()
    assert expected.std(axis=0).max() > 0.01

    def assert_rows_match(fitted, rows):
        assert_allclose(fitted.transform([paths[row] for row in rows]), expected[rows], atol=1e-3)

    assert_rows_match(pickle.loads(pickle.dumps(pipeline)), [10, 3, 0, 7])
    assert_rows_match(pipeline, [4])
    assert_rows_match(pipeline.fit(paths[:6], people[:6]).fit(paths, people), [0, 9])


def test_the_expert_verifies_unposed_photos_of_people_it_has_not_seen(data_dir):
    def read_manifest(name):
        table = pd.read_csv(data_dir / name / "manifest.csv")
        return table.assign(face=[data_dir / name / file for file in table["face"]])

    world, wild = read_manifest("world"), read_manifest("wild")
    embedder = clone(EMBEDDER).fit(world["face"], world["person"])
    vectors, people = embedder.transform(wild["face"]), wild["person"].to_numpy()
    assert (vectors.lengths == 0).mean() < 0.01
    enrol, probe = (wild["session"] == 1) & (vectors.lengths > 0), wild["session"] == 2
    scorer = EmbeddingScorer().fit(vectors[enrol.to_numpy()], people[enrol])
    scores = np.nan_to_num(scorer.transform(vectors[probe.to_numpy()]), nan=-1)
    assert metrics.eer((people[probe, None] == scorer.classes_).ravel(), scores.ravel()) <= 0.06


def test_damping_separates_impostors_on_a_noisy_camera_and_preserves_ordinary_photos(data_dir):
    table = pd.read_csv(data_dir / "world/manifest.csv")[:330]
    crops = FaceAligner().transform([data_dir / "world" / file for file in table["face"]])
    hog, strangers = FaceHOGTransformer(), crops[250:].frames
    grain = np.random.default_rng(0).normal(0, 0.05, strangers.shape)
    clean, grainy = (hog.transform(list(x.clip(0, 1))) for x in (strangers, strangers + grain))
    plain, damping = (
        RegionWhitener(damp_cameras=damp).fit(hog.transform(crops[:250]), table["person"][:250])
        for damp in (False, True)
    )

    def compute_cosines(first, second, descriptors):
        a, b = (normalize(w.transform(descriptors).frames) for w in (first, second))
        return a @ b.T

    others = ~np.eye(len(strangers), dtype=bool)
    before, after = (compute_cosines(w, w, grainy)[others].mean() for w in (plain, damping))
    assert before > 0.2
    assert after < before / 3
    assert np.median(compute_cosines(plain, damping, clean).diagonal()) > 0.9999
