import pickle
import sys
from pathlib import Path

import dlib
import numpy as np
import pytest
from joblib import parallel_config
from PIL import Image
from skimage import data
from sklearn.base import clone

from skbiofuse import DlibFaceEmbedder, load, recipes, save
from skbiofuse.neural._dlib_graph import build_resnet
from skbiofuse.neural._weights import WeightFile
from tests.conformance import assert_conforms

PHOTO = data.astronaut()

LANDMARKS = "shape_predictor_5_face_landmarks.dat"
RESNET = "dlib_face_recognition_resnet_model_v1.dat"


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="'pretrained' extra"):
        DlibFaceEmbedder(tmp_path).fit([PHOTO])


def test_conforms(weights_dir):
    assert_conforms(DlibFaceEmbedder(weights_dir))


def test_the_graph_computes_dlibs_vectors(weights_dir):
    chips = np.stack([PHOTO[40:190, 150:300], PHOTO[60:210, 140:290]])
    reference = dlib.face_recognition_model_v1(str(weights_dir / RESNET))
    expected = [reference.compute_face_descriptor(chip) for chip in chips]
    np.testing.assert_allclose(build_resnet(weights_dir / RESNET)(chips), expected, atol=2e-6)


def test_vectors_are_close_to_those_of_dlibs_own_alignment(weights_dir, data_dir):
    """Templates that were stored with dlib's detector and landmarks therefore stay valid."""
    detector = dlib.get_frontal_face_detector()
    predictor = dlib.shape_predictor(str(weights_dir / LANDMARKS))
    network = build_resnet(weights_dir / RESNET)
    paths = [*data_dir.glob("world/bg00[1-6]/1.jpg"), *data_dir.glob("people/p0[1-4]/01.pgm")]
    images = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    boxes = [max(detector(image, 1), key=lambda box: box.area()) for image in images]
    chips = [dlib.get_face_chip(i, predictor(i, b)) for i, b in zip(images, boxes, strict=True)]
    vectors = np.asarray(DlibFaceEmbedder(weights_dir).transform(paths))
    # dlib's threshold between two photos of one person is 0.6.
    assert np.linalg.norm(vectors - network(np.stack(chips)), axis=1).max() < 0.3


def test_an_embedder_fitted_with_dlibs_landmark_file_still_works(weights_dir, monkeypatch):
    monkeypatch.delenv("SKBIOFUSE_WEIGHTS")
    stored = DlibFaceEmbedder.__new__(DlibFaceEmbedder)
    recorded = tuple(WeightFile.record(weights_dir / name) for name in (LANDMARKS, RESNET))
    vars(stored).update(
        model_dir=None, upsample="auto", max_frames=4, n_jobs=None, weights_=recorded
    )
    expected = DlibFaceEmbedder(weights_dir).transform([PHOTO])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stored)).transform([PHOTO]), expected)
    assert repr(clone(stored)) == "DlibFaceEmbedder()"


def test_a_format_2_verifier_enrolled_with_dlibs_detector_still_verifies(weights_dir, data_dir):
    """The file is ``recipes.pretrained("face")`` with PHOTO enrolled, saved by version 0.2.0."""
    verifier = load(Path(__file__).parents[1] / "stored" / "format2" / "pretrained" / "face.skbf")
    faces = [PHOTO[:300, ::-1], *sorted(data_dir.glob("world/bg00?/1.jpg"))]
    accepted = verifier.verify([{"face": face} for face in faces], "eileen")
    assert accepted.tolist() == [True] + [False] * 9


def test_small_and_tilted_faces_are_found_and_the_largest_counts(weights_dir, data_dir):
    other = Image.open(data_dir / "pointing04" / "01" / "series1_tilt+0_pan+0.jpg")
    photo = Image.fromarray(PHOTO)
    pair = photo.resize((1024, 1024))
    pair.paste(other, (600, 600))
    images = [photo, photo.reduce(2), photo.crop((100, 0, 356, 256)).rotate(35), pair, other]
    vectors = np.asarray(DlibFaceEmbedder(weights_dir).transform(images))
    same = np.linalg.norm(vectors - vectors[0], axis=1) < 0.6  # dlib's own threshold
    assert same.tolist() == [True, True, True, True, False]


def test_photos_without_a_face_are_unusable(weights_dir):
    noise = np.random.default_rng(0).random((240, 320))
    sets = DlibFaceEmbedder(weights_dir).transform([noise, data.coffee(), data.grass(), 0 * noise])
    assert sets.reasons.tolist() == ["no face found"] * 3 + ["blank image"]


def test_objects_are_not_faces_at_any_size(weights_dir):
    objects = [
        data.coffee(),
        data.rocket(),
        data.chelsea(),
        data.coins(),
        data.clock(),
        data.logo(),
    ]
    sizes = [(32, 32), (64, 64), (92, 112), (150, 150), (320, 240)]
    images = [Image.fromarray(pixels).resize(size) for pixels in objects for size in sizes]
    images.append(Image.fromarray(data.coins()).resize((640, 480), box=(100, 80, 260, 200)))
    assert set(DlibFaceEmbedder(weights_dir).transform(images).reasons) == {"no face found"}


def test_a_face_that_shows_only_briefly_in_a_video_is_found(weights_dir):
    face, background = PHOTO[:200, 130:330], data.coffee()[:200, :200]
    actual, expected = DlibFaceEmbedder(weights_dir).transform([[face, *[background] * 11], face])
    np.testing.assert_array_equal(actual, expected)


def test_hard_faces_are_found(weights_dir, data_dir):
    hard = ["world/bg102/3.jpg", "wild/wi032/2.jpg", "wild/wi042/4.jpg", "people/p33/04.pgm"]
    assert DlibFaceEmbedder(weights_dir).transform([data_dir / p for p in hard]).lengths.all()


@pytest.mark.parametrize("person", ["world/bg038", "world/bg060", "wild/wi028"])
def test_a_bystander_is_not_taken_for_the_subject(weights_dir, data_dir, person):
    photos = sorted((data_dir / person).glob("*.jpg"))  # the third shows two people
    vectors = np.asarray(DlibFaceEmbedder(weights_dir).transform(photos))
    template = np.delete(vectors, 2, axis=0).mean(axis=0)
    assert np.linalg.norm(vectors[2] - template) < 0.6


def test_of_two_equal_faces_the_central_one_counts(weights_dir):
    face = Image.fromarray(PHOTO).crop((125, 20, 325, 220))
    for edge in (0, 400):
        group = Image.new("RGB", (600, 200))
        group.paste(face, (200, 0))
        group.paste(face.convert("L").transpose(Image.Transpose.FLIP_LEFT_RIGHT), (edge, 0))
        actual, centre, side = np.asarray(
            DlibFaceEmbedder(weights_dir).transform(
                [group, face, group.crop((edge, 0, edge + 200, 200))]
            )
        )
        assert np.linalg.norm(actual - centre) < np.linalg.norm(actual - side)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_give_the_same_vectors(weights_dir, data_dir, backend):
    paths = sorted(data_dir.glob("people/p0[12]/*.pgm"))
    with parallel_config(backend=backend):
        actual = DlibFaceEmbedder(weights_dir, n_jobs=2).fit_transform(paths)
    np.testing.assert_array_equal(actual, DlibFaceEmbedder(weights_dir).transform(paths))


def test_one_photo_each_verifies_another_series(weights_dir, data_dir, tmp_path):
    people = [f"{number:02}" for number in range(1, 16)]
    enrolment, probes = (
        [{"face": data_dir / "pointing04" / person / name} for person in people]
        for name in ("series1_tilt+0_pan+0.jpg", "series2_tilt+0_pan+15.jpg")
    )
    verifier = recipes.default("face", DlibFaceEmbedder(weights_dir)).fit(
        enrolment[:10], people[:10]
    )
    save(verifier, tmp_path / "door.skbf")
    accepted = load(tmp_path / "door.skbf").compare(probes) > verifier.threshold_
    assert accepted.diagonal().all()
    assert accepted[10:].mean() <= 0.02
