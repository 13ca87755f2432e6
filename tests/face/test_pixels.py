import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import map_coordinates

from skbiofuse.face._pixels import Box, cut, interpolate_bilinear


@pytest.mark.parametrize("shape", [(9, 7), (1, 5), (5, 1), (1, 1)])
def test_interpolation_is_scipys_inside_and_past_the_edges(shape):
    rng = np.random.default_rng(0)
    images = rng.random((3, *shape))
    coordinates = np.hstack([rng.uniform(-3, 12, (2, 500)), np.indices(shape).reshape(2, -1)])
    expected = [map_coordinates(image, coordinates, order=1, mode="nearest") for image in images]
    assert_allclose(
        interpolate_bilinear(images, *np.stack([coordinates] * 3, axis=1)), expected, atol=1e-12
    )


@pytest.mark.parametrize(
    "box", [Box(20, 15, 12), Box(3.3, 27.1, 20, 0.4), Box(-40, 90, 9, -2.0), Box(20, 15, 23, 3.0)]
)
def test_a_cut_samples_the_turned_box_and_repeats_the_edge(box):
    image = np.random.default_rng(0).random((40, 30), dtype=np.float32)
    y, x = np.indices((20, 16)) + 0.5
    offsets = (x - 8 + 1j * (y - 10)) * box.side / 16 * np.exp(1j * box.angle)
    coordinates = box.row + offsets.imag - 0.5, box.column + offsets.real - 0.5
    expected = map_coordinates(image, coordinates, order=1, mode="nearest")
    assert_allclose(cut(image, box, (20, 16)), expected, atol=1e-6)
