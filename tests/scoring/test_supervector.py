import numpy as np
import pytest
import scipy.linalg
from sklearn.pipeline import make_pipeline

from skbiofuse import MFCCTransformer, SpeechDegrader, SupervectorTransformer, metrics
from skbiofuse.base import FrameSets, InputError
from skbiofuse.scoring._projections import BilinearProjection

N_FEATURES = 8


def simulate_captures(n_people, n_captures, seed):
    """Each person has a mean and each capture a far larger shift of feature 0, the channel."""
    rng = np.random.default_rng(seed)
    people = np.repeat(np.arange(n_people), n_captures)
    means = rng.normal(0, 0.5, (n_people, N_FEATURES))[people]
    means[:, 0] += rng.normal(0, 1.5, len(people))
    return [rng.normal(mean, size=(150, N_FEATURES)) for mean in means], people


def compute_pair_eer(vectors, people):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = np.triu_indices(len(people), 1)
    return metrics.eer((people[:, None] == people)[pairs], (unit @ unit.T)[pairs])


@pytest.fixture(scope="module")
def world():
    return simulate_captures(40, 6, seed=0)


@pytest.fixture(scope="module")
def fitted(world):
    return SupervectorTransformer(96, n_gaussians=4, view_size=3).fit(*world)


def test_compensation_generalises_to_new_people(world, fitted):
    frames, people = simulate_captures(20, 4, seed=1)
    plain = SupervectorTransformer(96, n_gaussians=4, view_size=3, n_nuisance=0).fit(*world)
    actual, uncompensated = (
        compute_pair_eer(t.transform(frames).frames, people) for t in (fitted, plain)
    )
    mean_frames = compute_pair_eer(FrameSets.from_list(frames).means(), people)
    assert actual < uncompensated < 0.5 * mean_frames


def test_vectors_are_centred_float32_and_the_same_from_fit_transform(world, fitted):
    vectors = fitted.transform(world[0]).frames
    assert (vectors.shape, vectors.dtype) == ((240, 96), np.float32)
    np.testing.assert_allclose(vectors.mean(axis=0), 0, atol=1e-4)
    repeated = SupervectorTransformer(**fitted.get_params() | {"n_jobs": 2}).fit_transform(*world)
    np.testing.assert_allclose(repeated.frames, vectors, atol=1e-2)


def test_an_unusable_capture_keeps_its_reason_and_a_single_frame_is_finite(world, fitted):
    frames = world[0][0]
    sets = FrameSets.from_list([frames[:0], frames, frames[:1]], ["too dark", "", ""])
    vectors = fitted.transform(sets)
    assert vectors.lengths.tolist() == [0, 1, 1]
    assert vectors.reasons[0] == "too dark"
    assert np.isfinite(vectors.frames).all()
    np.testing.assert_allclose(vectors[1], fitted.transform([frames])[0], atol=1e-4)
    assert fitted.transform([None]).frames.shape == (0, 96)


def test_the_covariance_statistic_is_the_matrix_logarithm(world, fitted):
    frames = world[0][0]
    white = (frames / fitted.standardiser_.scale) @ fitted.whitener_
    expected = np.cov(white.T, bias=True) + 0.2 * np.eye(N_FEATURES)
    logarithm = fitted._compute_statistics([frames])[1][0]
    np.testing.assert_allclose(scipy.linalg.expm(logarithm), expected, atol=1e-4)


def test_the_projection_finds_the_discriminant_entry():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(50), 8)
    identity = rng.normal(0, 3, 50)[people]
    pattern = np.outer([1, -1, 0, 1], [0, 1, 1]) / np.sqrt(6)
    matrices = rng.normal(size=(400, 4, 3)) + identity[:, None, None] * pattern
    result = BilinearProjection.from_matrices(matrices, people, 1).apply(matrices)[:, 0]
    assert abs(np.corrcoef(result, (matrices * pattern).sum(axis=(1, 2)))[0, 1]) > 0.99


def test_views_use_only_the_listed_features(world):
    packed = SupervectorTransformer(8, view_features=[1, 5]).fit(*world).packed_
    assert np.flatnonzero(packed[..., :N_FEATURES].any(axis=(0, 1))).tolist() == [1, 5]


@pytest.mark.parametrize("features", [[8], [-1], [], [0.5], "low"])
def test_bad_view_features_are_refused(world, features):
    with pytest.raises(ValueError, match="view_features must list columns from 0 to 7"):
        SupervectorTransformer(view_features=features).fit(*world)


def test_one_usable_person_is_refused(world):
    with pytest.raises(InputError, match="at least two people"):
        SupervectorTransformer().fit([*world[0][:2], None], ["ann", "ann", "bob"])


def test_fit_on_one_capture_per_person(world):
    frames, people = (part[::6] for part in world)
    vectors = SupervectorTransformer().fit(frames, people).transform(world[0])
    assert compute_pair_eer(vectors.frames, world[1]) < 0.3


def test_fit_on_twelve_real_voices(data_dir):
    directories = sorted(data_dir.glob("background-voices/b*"))[:12]
    paths = [path for directory in directories for path in sorted(directory.glob("*.flac"))]
    copies = [*paths, *SpeechDegrader((5, 30)).transform(paths)]
    expert = make_pipeline(MFCCTransformer(24), SupervectorTransformer(512))
    expert.fit(copies, 2 * [path.parent.name for path in paths])
    probes = sorted(data_dir.glob("people/*/0[1-3].flac"))
    people = np.array([path.parent.name for path in probes])
    assert compute_pair_eer(expert.transform(probes).frames, people) < 0.2
