import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh

from skbiofuse import RegionWhitener
from skbiofuse.base import InputError

PEOPLE = np.repeat(np.arange(30), 4)


@pytest.fixture
def descriptors():
    """Three synthetic regions of 8 values, with one strong direction of session variability."""
    rng = np.random.default_rng(0)
    session = rng.normal(0, 2, (120, 1)) * rng.normal(size=24)
    return rng.normal(size=(30, 24))[PEOPLE] + session + rng.normal(0, 0.3, (120, 24))


def compute_within_covariance(vectors):
    residuals = vectors - vectors.reshape(30, 4, -1).mean(axis=1)[PEOPLE]
    return residuals.T @ residuals


def test_it_agrees_with_the_textbook_formulas(descriptors):
    parts = []
    for region in np.split(descriptors - descriptors.mean(axis=0), 3, axis=1):
        within = compute_within_covariance(region)
        axes = eigh(region.T @ region, within + 3 * np.trace(within) / 8 * np.eye(8))[1][:, -5:]
        parts.append(region @ axes / np.linalg.norm(region @ axes, axis=1, keepdims=True))
    joined = np.hstack(parts) - np.hstack(parts).mean(axis=0)
    values, axes = eigh(compute_within_covariance(joined))
    values += 0.7 * values.mean()
    expected = joined @ axes * np.sqrt(np.minimum(values[-5] / values, 1))

    actual = (
        RegionWhitener(5, n_nuisance=4, region_size=8).fit_transform(descriptors, PEOPLE).frames
    )
    assert_allclose(actual @ actual.T, expected @ expected.T, atol=0.02)


def test_a_capture_gives_the_mean_of_its_frames_and_a_failed_one_gives_none(descriptors):
    whitener = RegionWhitener(5, region_size=8).fit(descriptors, PEOPLE)
    vectors = whitener.transform([descriptors[:3], None, descriptors[5]])
    single = whitener.transform(descriptors).frames
    assert vectors.lengths.tolist() == [1, 0, 1]
    assert vectors.reasons[1] == "missing"
    assert_allclose(vectors.frames, [single[:3].mean(axis=0), single[5]], atol=1e-5)
    assert whitener.transform([None]).frames.shape == (0, 15)


def test_one_capture_a_person_leaves_nothing_to_damp(descriptors):
    whitener = RegionWhitener(5, region_size=8).fit(descriptors, np.arange(120))
    assert whitener.nuisance_.shape == (0, 15)
    assert np.isfinite(whitener.transform(descriptors).frames).all()


def test_fitting_needs_a_usable_capture():
    with pytest.raises(InputError, match="no capture is usable"):
        RegionWhitener().fit([None, None], ["ann", "bob"])
