import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from skbiofuse import FaceQualityTransformer


def measure_quality(*captures):
    return FaceQualityTransformer().set_output(transform="pandas").transform(list(captures))


@pytest.mark.parametrize(
    ("name", "degrade"),
    [
        ("sharpness", lambda crop, amount: gaussian_filter(crop, amount)),
        ("contrast", lambda crop, amount: crop / (1 + amount)),
        ("evenness", lambda crop, amount: crop * np.exp(amount * np.linspace(0, -1, 92))),
    ],
)
def test_each_measure_falls_with_its_fault(name, degrade, crop):
    values = measure_quality(*(degrade(crop, amount) for amount in (0, 1, 2, 4)))[name]
    assert (np.diff(values) < 0).all()


def test_noise_does_not_raise_sharpness(crop):
    noisy = gaussian_filter(crop, 3) + np.random.default_rng(0).normal(0, 0.05, crop.shape)
    clean, degraded = measure_quality(crop, noisy.clip(0, 1))["sharpness"]
    assert degraded < clean - 0.2


def test_a_photo_is_measured_on_its_crop_and_failures_are_nan(portrait, crop):
    table = measure_quality(portrait, [crop, crop], None, np.zeros((50, 50)))
    assert_allclose(table.iloc[0], table.iloc[1], atol=1e-5)
    assert table.isna().all(axis=1).tolist() == [False, False, True, True]
    assert measure_quality(None).isna().all(axis=None)
