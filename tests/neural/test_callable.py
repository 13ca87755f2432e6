import pickle
import threading

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

from skbiofuse import CallableEmbedder, InputError
from skbiofuse.neural import AlignedFaceInput, PhotoInput, WaveformInput, relocate_weights
from tests.conformance import assert_conforms
from tests.media import changing_sound
from tests.neural.networks import spectrum

SOUND = changing_sound(0.5)
PHOTO = np.random.default_rng(0).integers(256, size=(40, 30, 3), dtype=np.uint8)


def compute_quartiles(array):
    return np.quantile(array, [0.25, 0.5, 0.75])


@pytest.mark.parametrize("preprocessing", [WaveformInput(min_duration=0), PhotoInput()])
def test_conforms(preprocessing):
    embedder = CallableEmbedder(compute_quartiles, preprocessing)
    assert embedder.transform(np.array([[0.1, 0.2, 0.4]])).lengths.tolist() == [1]
    assert_conforms(embedder)


def test_the_function_gets_the_captures_own_values():
    assert np.array_equal(
        CallableEmbedder(np.ravel, "face").transform([PHOTO])[0][0], PHOTO.ravel()
    )
    samples = CallableEmbedder(np.ravel, "audio").transform([SOUND])[0][0]
    assert np.array_equal(samples, SOUND.astype(np.float32))


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (None, "no face found"),
        ([], "no face found"),
        ([1, np.nan], "the network returned NaN or inf"),
    ],
)
def test_a_failed_capture_has_a_reason_and_fails_only_its_own_row(output, reason):
    embedder = CallableEmbedder(lambda image: output if len(image) == 20 else [[1, 2]], "face")
    sets = embedder.transform([PHOTO[:20], None, 0 * PHOTO, PHOTO])
    assert sets.reasons.tolist() == [reason, "missing", "blank image", ""]
    assert sets[3].tolist() == [[1, 2]]


def test_several_vectors_are_refused_rather_than_mixed():
    with pytest.raises(InputError, match=r"row 0: .* one vector, not .* \(2, 8\)"):
        CallableEmbedder(lambda image: np.ones((2, 8)), "face").transform([PHOTO])


def test_the_functions_own_error_names_the_file(tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "ann.png")
    with pytest.raises(ZeroDivisionError, match=r"ann\.png"):
        CallableEmbedder(lambda image: 1 / 0, "face").transform([tmp_path / "ann.png"])


def test_clones_share_a_network_that_cannot_be_copied():
    class Network:
        def __init__(self):
            self.handle = threading.Lock()

        def run(self, array):
            return None

    network = Network()
    cloned = clone(CallableEmbedder(network.run, AlignedFaceInput(align=network.run)))
    assert cloned.function.__self__ is network
    assert clone(cloned.preprocessing, safe=False).align.__self__ is network


def test_bad_parameters_are_refused_at_fit():
    with pytest.raises(TypeError, match="must be callable"):
        CallableEmbedder("spectrum", "audio").fit([SOUND])
    with pytest.raises(ValueError, match=r"preprocessing.*'speech'"):
        CallableEmbedder(spectrum, "speech").fit([SOUND])


class TestWeights:
    @pytest.fixture
    def fitted(self, tmp_path):
        (tmp_path / "net.pt").write_bytes(b"abc")
        return CallableEmbedder(spectrum, "audio", weights=tmp_path / "net.pt").fit([SOUND])

    def test_the_checksum_is_sha256(self, fitted):
        assert fitted.weights_[0].sha256.startswith("ba7816bf8f01cfea")  # FIPS 180-2, for "abc"

    def test_others_of_the_same_size_are_refused_until_a_new_fit(self, fitted, tmp_path):
        (tmp_path / "other").write_bytes(b"xyz")
        (tmp_path / "other").replace(tmp_path / "net.pt")
        with pytest.raises(InputError, match=r"net\.pt: these are not the weights.*ba7816bf8f01"):
            pickle.loads(pickle.dumps(fitted)).transform([SOUND])
        assert fitted.fit_transform([SOUND]).lengths.tolist() == [1]

    def test_a_relative_path_survives_a_change_of_folder(self, fitted, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        fitted.set_params(weights="net.pt").fit([SOUND])
        monkeypatch.chdir(tmp_path.parent)
        assert fitted.transform([SOUND]).lengths.tolist() == [1]

    def test_relocation_takes_the_same_weights_only(self, fitted, tmp_path):
        before, directory = fitted.weights_, tmp_path / "new"
        directory.mkdir()
        with pytest.raises(InputError, match=r"found none .* net\.pt"):
            relocate_weights(fitted, directory)
        (directory / "net.pt").write_bytes(b"other")
        with pytest.raises(InputError, match="not the weights"):
            relocate_weights(fitted, directory)
        with pytest.raises(InputError, match="found none"):
            relocate_weights(fitted, directory / "net.pt")
        assert fitted.weights_ == before

        (tmp_path / "net.pt").replace(directory / "net.pt")
        with pytest.raises(InputError, match=r"no longer there.*relocate"):
            fitted.transform([SOUND])
        assert relocate_weights(fitted, directory) == [str(directory / "net.pt")]
        assert fitted.transform([SOUND]).lengths.tolist() == [1]
