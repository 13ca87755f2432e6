import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.fft import dctn
from sklearn.pipeline import make_pipeline

from skbiofuse import (
    DCTBlockTransformer,
    EigenfaceTransformer,
    EmbeddingScorer,
    FaceDegrader,
    UBMGMMScorer,
    metrics,
)
from skbiofuse.face._dct import _compute_edge_planes, _make_dct_basis, _make_fourier_basis
from tests.conformance import assert_conforms


def describe_image(image, **options):
    return DCTBlockTransformer(**options).transform([image])[0]


def test_the_basis_gives_scipys_lowest_coefficients():
    block = np.random.default_rng(0).random((5, 5))
    expected = dctn(block, norm="ortho")[[0, 0, 1, 0, 1, 2], [0, 1, 0, 2, 1, 0]]
    assert_allclose(block.ravel() @ _make_dct_basis(5, 6), expected, atol=1e-6)


@pytest.mark.parametrize("count", [4, 5, 6])
def test_an_edge_is_strongest_in_its_own_direction(count):
    y, x = np.indices((20, 20), dtype=np.float32)
    angles = np.arange(count) * 2 * np.pi / count
    ramps = np.stack([x * np.cos(angle) + y * np.sin(angle) for angle in angles])
    strengths = _compute_edge_planes(ramps, count, 2)[:, :, 5, 5] @ _make_fourier_basis(count)
    assert strengths.argmax(axis=1).tolist() == list(range(count))


def test_exposure_changes_nothing_and_side_light_little(crop):
    plain = describe_image(crop)
    assert plain.dtype == np.float32
    assert_allclose(describe_image(crop / 10), plain, atol=2e-3)
    relit = describe_image(crop * np.linspace(0.3, 1, 92))
    assert np.corrcoef(plain[:, :-2].ravel(), relit[:, :-2].ravel())[0, 1] > 0.97


def test_options_set_the_width_of_real_and_failed_captures(crop):
    classic = DCTBlockTransformer(n_orientations=0, n_coefficients=20, position=False)
    assert classic.transform([crop]).frames.shape == (656, 20)
    assert classic.transform([np.ones((9, 9))]).frames.shape == (0, 20)


def test_a_video_gives_the_frames_of_a_few_images(crop):
    assert_allclose(describe_image([crop] * 50), np.tile(describe_image(crop), (6, 1)), atol=1e-5)


def test_it_outperforms_eigenfaces_on_degraded_real_faces(data_dir):
    enrol, probe = (sorted(data_dir.glob(f"people/p[01]*/0[{n}].pgm")) for n in ("123", "789"))
    people = np.repeat(np.arange(len(enrol) // 3), 3)
    probe, genuine = FaceDegrader().transform(probe), people[:, None] == np.unique(people)

    def compute_eer(*steps):
        scores = make_pipeline(*steps).fit(enrol, people).transform(probe)
        return metrics.eer(genuine.ravel(), scores.ravel())

    local = compute_eer(DCTBlockTransformer(), UBMGMMScorer(64, max_frames=10_000))
    assert local < min(0.08, compute_eer(EigenfaceTransformer(), EmbeddingScorer()) / 2)


@pytest.mark.parametrize(
    "options", [{"block_size": 9}, {"block_size": 60}, {"n_coefficients": 26}, {"step": 0}]
)
def test_bad_parameters_fail_at_fit(options, crop):
    with pytest.raises(ValueError, match=next(iter(options))):
        DCTBlockTransformer(**options).fit([crop])


def test_conformance_with_tiny_frames():
    assert_conforms(DCTBlockTransformer((6, 6), block_size=4, n_coefficients=3))
