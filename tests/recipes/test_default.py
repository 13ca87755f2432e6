import pickle
from collections import Counter

import numpy as np
import pytest
from sklearn.base import clone

from skbiofuse import InputError, OnnxEmbedder, datasets, load, recipes, save
from skbiofuse.neural import relocate_weights
from tests.neural.networks import spectrum, thumbnail, write_face_model


@pytest.fixture(scope="module")
def people():
    return datasets.make_people(n_people=5, n_samples=4, random_state=0)


def test_callables_are_experts_and_embed_each_capture_once(people):
    calls = Counter()

    def counted(function):
        return lambda array: calls.update([function]) or function(array)

    verifier = recipes.default(["audio", "face"], counted(thumbnail), counted(spectrum), n_copies=2)
    clone(verifier).fit(people.data, people.target)
    assert calls == {thumbnail: 20 * 3, spectrum: 20 * 3}


def test_both_networks_take_part_in_the_decision(people):
    verifier = recipes.default(["audio", "face"], thumbnail, spectrum, n_copies=2)
    verifier.fit(people.data, people.target)
    assert list(verifier.experts_) == ["face", "speech", "speech_network"]
    assert verifier.predict(people.data).tolist() == list(people.target)


def test_the_network_sees_whole_colour_photos_that_the_cropper_cannot_use():
    rng, shapes = np.random.default_rng(0), set()
    tints = np.repeat(rng.uniform(40, 220, (6, 1, 1, 3)), 2, axis=0)
    photos = (tints + rng.normal(0, 3, (12, 140, 160, 3))).astype(np.uint8)

    def tint(image):
        shapes.add(image.shape)
        return image.mean(axis=(0, 1)) - image.mean()

    X, y = [{"face": photo} for photo in photos], np.repeat(np.arange(6), 2)
    verifier = recipes.default("face", tint, n_copies=1, target_far="eer").fit(X, y)
    assert shapes == {(140, 160, 3)}
    assert np.isfinite(verifier.compare(X)).all()
    assert verifier.predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("storage", ["save", "pickle"])
def test_a_stored_verifier_refuses_other_weights_and_follows_its_own(people, tmp_path, storage):
    model, moved = tmp_path / "net.onnx", tmp_path / "moved.onnx"
    write_face_model(model)
    verifier = recipes.default("face", OnnxEmbedder(model, "arcface"), n_copies=1, target_far="eer")
    scores = verifier.fit(people.data, people.target).compare(people.data)
    save(verifier, tmp_path / "door.skbf")
    stored = pickle.dumps(verifier)
    model.rename(moved)
    write_face_model(model, seed=1)

    verifier = load(tmp_path / "door.skbf") if storage == "save" else pickle.loads(stored)
    with pytest.raises(InputError, match=r"net\.onnx: these are not the weights"):
        verifier.compare(people.data)
    with pytest.raises(InputError, match="these are not the weights"):
        verifier.enroll(people.data[:1], ["newcomer"])
    relocate_weights(verifier, moved)
    np.testing.assert_array_equal(verifier.compare(people.data), scores)


def test_an_embedder_of_the_wrong_kind_is_refused():
    with pytest.raises(ValueError, match="face_embedder needs 'face' captures"):
        recipes.default("audio", face_embedder=thumbnail)
    with pytest.raises(ValueError, match="speech_embedder must take audio captures"):
        recipes.default(speech_embedder=OnnxEmbedder("net.onnx", "sface"))
    with pytest.raises(TypeError, match="must be an embedder or a callable"):
        recipes.default(face_embedder="net.onnx")
