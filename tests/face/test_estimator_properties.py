"""The properties of scikit-learn's estimator checks, on captures that have a face.

The checks' own toy arrays have none, so they see only empty output from these stages.
"""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skbiofuse

CLASSICAL_STAGES = [
    "FaceAligner",
    "FaceCropper",
    "FaceDegrader",
    "FaceQualityTransformer",
    "EyeVisibilityTransformer",
]
NETWORK_STAGES = ["YuNetDetector", "DlibFaceEmbedder"]


@pytest.fixture(scope="module")
def paths(data_dir):
    names = ["people/p01/01.pgm", "world/bg001/1.jpg", "people/p02/01.pgm", "world/bg002/1.jpg"]
    return [data_dir / name for name in names]


@pytest.fixture(scope="module", params=CLASSICAL_STAGES + NETWORK_STAGES)
def stage(request):
    if request.param in NETWORK_STAGES:
        request.getfixturevalue("weights_dir")
    return getattr(skbiofuse, request.param)()


@pytest.fixture(scope="module")
def expected(stage, paths):
    output = np.asarray(clone(stage).fit(paths).transform(paths))
    assert np.isfinite(output).all()
    assert len(np.unique(output.reshape(len(paths), -1), axis=0)) == len(paths)
    return output


def assert_matches(actual, expected):
    assert_allclose(actual, expected, atol=1e-5)


def test_fit_transform_a_pipeline_and_a_refit_agree(stage, paths, expected):
    assert_matches(clone(stage).fit_transform(paths), expected)
    assert_matches(make_pipeline(clone(stage)).fit_transform(paths, list("abab")), expected)
    assert_matches(clone(stage).fit(paths[:1]).fit(paths).transform(paths), expected)


def test_a_pickled_copy_agrees(stage, paths, expected):
    restored = pickle.loads(pickle.dumps(clone(stage).fit(paths)))
    assert_matches(restored.transform(paths), expected)


@pytest.mark.parametrize("rows", [[3, 2, 1, 0], [1], [2, 2]], ids=str)
def test_row_order_and_subsets_do_not_matter(stage, paths, expected, rows):
    assert_matches(stage.transform([paths[row] for row in rows]), expected[rows])


def test_a_missing_capture_does_not_affect_the_other_rows(stage, paths, expected):
    output = np.asarray(stage.transform(pd.Series([None, *paths], index=range(9, 4, -1))))
    assert np.isnan(output[0]).all()
    assert_matches(output[1:], expected)


def test_transform_modifies_neither_the_stage_nor_its_input(stage, paths, expected):
    images = [np.array(Image.open(path)) for path in paths]
    fitted = clone(stage).fit(images)
    state, originals = deepcopy(vars(fitted)), deepcopy(images)
    assert_matches(fitted.transform(images), expected)
    assert vars(fitted) == state
    for image, original in zip(images, originals, strict=True):
        assert_array_equal(image, original)
