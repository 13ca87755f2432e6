import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from skbiofuse import EigenfaceTransformer, InputError, UnusableCaptureError
from skbiofuse.face._pixels import resize
from tests.conformance import assert_conforms


def make_decaying_spectrum_frames(n_frames, n_pixels, rank):
    rng = np.random.default_rng(0)
    mixtures = rng.normal(size=(n_frames, rank)) / np.arange(1, rank + 1)
    return 100 + mixtures @ rng.normal(size=(rank, n_pixels))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(60, 300), (300, 60), (1100, 1010)])
def test_it_agrees_with_exact_pca(shape, dtype):
    frames = make_decaying_spectrum_frames(*shape, rank=200)
    exact = PCA(10, svd_solver="arpack", random_state=0).fit(frames)
    eigenface_model = EigenfaceTransformer(10)
    features = eigenface_model.fit_transform(frames.astype(dtype)).frames
    assert features.dtype == dtype
    assert_allclose(eigenface_model.components_, exact.components_, atol=1e-3)
    assert_allclose(eigenface_model.explained_variance_, exact.explained_variance_, rtol=1e-3)
    assert_allclose(features, exact.transform(frames), atol=0.05)


@pytest.mark.parametrize("shape", [(30, 100), (1100, 1010)])
def test_repeated_frames_still_give_orthonormal_axes(shape):
    axes = (
        EigenfaceTransformer(8)
        .fit(make_decaying_spectrum_frames(*shape, rank=2).astype(np.float32))
        .components_
    )
    assert_allclose(axes @ axes.T, np.eye(8), atol=1e-5)


def test_stills_and_videos_of_any_size_mix_and_the_fit_repeats(crop, portrait):
    captures = [crop, resize(crop, (224, 184)), [portrait, crop[::-1]], np.zeros((9, 9)), None]
    features = EigenfaceTransformer().fit_transform(captures)
    assert features.lengths.tolist() == [1, 1, 2, 0, 0]
    assert features.reasons[3:].tolist() == ["blank image", "missing"]
    assert features.frames.shape == (4, 3)
    assert_allclose(features[0], features[1], atol=0.3)
    assert_array_equal(
        EigenfaceTransformer().fit(captures).transform(captures).frames, features.frames
    )


def test_a_stack_gives_what_its_frames_give():
    stack = np.random.default_rng(0).random((5, 30, 20), dtype=np.float32)
    model = EigenfaceTransformer().fit([stack])
    for same in (list(stack), stack * 255):
        assert_allclose(model.transform([same])[0], model.transform([stack])[0], atol=1e-4)


def test_errors_say_what_is_wrong(crop):
    with pytest.raises(UnusableCaptureError, match="row 0: blank image"):
        EigenfaceTransformer().fit([np.zeros((9, 9))])
    with pytest.raises(InputError, match="fitted on 7 pixels"):
        EigenfaceTransformer().fit(np.eye(7)).transform([crop])


def test_conformance():
    assert_conforms(EigenfaceTransformer())


def test_inverse_transform_agrees_with_pca():
    frames = make_decaying_spectrum_frames(60, 300, rank=50)
    eigenfaces, pca = EigenfaceTransformer(5).fit(frames), PCA(5, svd_solver="full").fit(frames)
    reconstructed = eigenfaces.inverse_transform(np.asarray(eigenfaces.transform(frames)))
    assert_allclose(np.asarray(reconstructed), pca.inverse_transform(pca.transform(frames)))
    assert eigenfaces.get_feature_names_out().tolist() == [f"eigenface{i}" for i in range(5)]
    with pytest.raises(InputError, match="expected 5 components; got 4"):
        eigenfaces.inverse_transform(np.ones((1, 4)))


def test_inverse_transform_returns_images_of_captures():
    videos = list(np.random.default_rng(0).random((4, 5, 30, 20)))
    eigenfaces = EigenfaceTransformer(19, size=(30, 20)).fit(videos)
    images = eigenfaces.inverse_transform(eigenfaces.transform([videos[0], None]))
    assert images.lengths.tolist() == [5, 0]
    assert_allclose(images[0], videos[0], atol=1e-4)
