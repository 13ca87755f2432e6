import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbiofuse import FaceHOGTransformer
from skbiofuse.face._gradients import compute_curvature_planes, compute_orientation_planes


def describe_crops(*crops):
    return FaceHOGTransformer().transform(list(crops)).frames


def test_a_ramp_falls_in_the_plane_of_its_direction():
    gradient_y, gradient_x = np.indices((5, 5), dtype=np.float32)
    for plane, angle in enumerate(np.arange(8) * np.pi / 4):
        ramp = np.cos(angle) * gradient_x + np.sin(angle) * gradient_y
        expected = 2 * (1 - np.cos(np.pi / 4)) * np.eye(8)[plane]
        assert_allclose(compute_orientation_planes(ramp[None])[0][:, 2, 2], expected, atol=1e-5)


def test_dark_and_bright_lines_fall_in_their_own_planes():
    gradient_y, gradient_x = np.indices((5, 5), dtype=np.float32) - 2
    valleys = [
        gradient_x**2,
        gradient_y**2,
        (gradient_x + gradient_y) ** 2,
        (gradient_x - gradient_y) ** 2,
    ]
    images = valleys + [-valley for valley in valleys]
    assert [
        compute_curvature_planes(image[None], 1)[0][:, 2, 2].argmax() for image in images
    ] == list(range(8))


def test_mirroring_and_exposure_change_nothing(crop):
    plain, mirrored, dark = describe_crops(crop, crop[:, ::-1], crop / 4)
    assert_allclose(mirrored, plain, atol=2e-3)
    assert_allclose(dark, plain, atol=2e-3)


def test_each_region_is_a_run_of_values_in_reading_order(crop):
    covered = crop.copy()
    covered[100:108, 12:18] = 0  # the bottom left of the inner face
    change = np.linalg.norm(np.subtract(*describe_crops(crop, covered)).reshape(10, 4, 256), axis=2)
    assert np.unravel_index(change.argmax(), change.shape) == (9, 0)
    assert change[:7].max() < 0.1 * change.max()


@pytest.mark.parametrize("power", [1, 0.7])
def test_edge_planes_follow_the_plain_formula(power):
    image = np.random.default_rng(0).random((9, 7), dtype=np.float32)
    gradient_y, gradient_x = (2 * slope[1:-1, 1:-1] for slope in np.gradient(image))
    angle_offsets = np.arctan2(gradient_y, gradient_x) - np.arange(8)[:, None, None] * np.pi / 4
    expected = (
        np.maximum(np.cos(angle_offsets) - np.cos(np.pi / 4), 0)
        * np.hypot(gradient_y, gradient_x) ** power
    )
    bordered = np.pad(expected, [(0, 0), (1, 1), (1, 1)])
    assert_allclose(compute_orientation_planes(image[None], power)[0], bordered, atol=1e-5)


def test_line_planes_follow_the_plain_formula():
    gradient_y, gradient_x = np.indices((5, 5), dtype=np.float32)
    paraboloid = gradient_x**2 - 3 * gradient_y**2 + 4 * gradient_x * gradient_y
    second = np.array([2, -6, 2, -6])  # across, down and along the two diagonals
    magnitude = np.sqrt(2 * second @ second)
    expected = np.maximum(np.append(second, -second) / magnitude - 0.2, 0) * magnitude**0.7
    assert_allclose(
        compute_curvature_planes(paraboloid[None], 0.7)[0][:, 2, 2], expected, atol=1e-5
    )
