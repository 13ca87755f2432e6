import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

from skbiofuse import FaceAligner, FaceCropper, FaceDegrader, FaceQualityTransformer, FrameSets
from skbiofuse.datasets import make_people
from skbiofuse.face import find_face
from skbiofuse.face._landmarks import fit_similarity, load_landmark_model
from skbiofuse.face._pixels import resize
from skbiofuse.face._search import find_landmarks
from skbiofuse.io import load_images
from tests.face.test_cropper import correlate_details

FACE_STAGES = pytest.mark.parametrize("face_stage", [FaceAligner(), FaceCropper()], ids=repr)


def align_face(capture):
    (crop,) = FaceAligner().transform([capture])[0]
    return crop


def test_the_landmarks_are_on_the_eyes_nose_and_mouth():
    points = find_landmarks(load_images(data.astronaut()), [None])[0].points
    landmarks = [points[4:6].mean(), points[12:14].mean(), points[16], points[[7, 15]].mean()]
    assert (
        np.abs(np.subtract(landmarks, [203 + 101j, 247 + 104j, 225 + 127j, 223 + 141j])).max() < 4
    )


def test_a_similarity_is_recovered():
    shape = load_landmark_model().mean_shape.astype(complex)
    assert_allclose(fit_similarity(shape, (3 - 2j) * shape + 7j), [3 - 2j, 7j])


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda a: a[37:, 21:600], id="shifted"),
        pytest.param(lambda a: ndimage.zoom(a, 0.45, order=1), id="smaller"),
        pytest.param(lambda a: ndimage.rotate(a, -28, order=1, mode="nearest"), id="tilted"),
        pytest.param(lambda a: ndimage.zoom(a, (1, 0.88), order=1), id="narrowed"),
        pytest.param(lambda a: a * np.linspace(0.05, 0.4, 675), id="dim side light"),
        pytest.param(lambda a: a[130:530, 225:450], id="filling a phone frame"),
        pytest.param(lambda a: np.pad(a, 700, mode="edge"), id="far away"),
        pytest.param(lambda a: FaceCropper().transform([a])[0], id="a close crop"),
    ],
)
def test_the_crop_does_not_depend_on_the_framing(photo, change):
    assert correlate_details(align_face(change(photo)), align_face(photo)) > 0.85


def test_the_larger_of_two_faces_is_taken(photo, data_dir):
    other = load_images(data_dir / "london/003/neutral_front.jpg")[0]
    for main, second in ((photo, other), (other, photo)):
        small = np.pad(resize(second, (475, 475)), [(100, 100), (0, 0)], mode="edge")
        assert correlate_details(align_face(np.hstack([small, main])), align_face(main)) > 0.9


@pytest.mark.parametrize("size", [(112, 92), (32, 32), (100, 64), (200, 200)])
@pytest.mark.parametrize("object_name", ["coffee", "chelsea", "clock", "coins", "page", "logo"])
def test_a_small_picture_of_an_object_is_unusable_everywhere(object_name, size):
    """None of these pictures is among the landmark model's training negatives."""
    image_of_object = resize(load_images(getattr(data, object_name)())[0], size)
    for stage in (FaceAligner(), FaceCropper(), FaceDegrader()):
        assert "no face found" in stage.transform([image_of_object]).reasons[0]
    assert np.isnan(FaceQualityTransformer().transform([image_of_object])).all()
    assert find_face(image_of_object) is None


@FACE_STAGES
def test_a_stack_of_objects_is_not_taken_for_an_earlier_stages_crops(face_stage):
    stack = np.stack([resize(load_images(data.coffee())[0], (112, 92))] * 2)
    assert face_stage.transform([stack]).lengths.tolist() == [0]
    assert face_stage.transform(stack).lengths.tolist() == [0, 0]


@FACE_STAGES
def test_tight_tiny_drawn_and_degraded_faces_are_usable(face_stage, data_dir):
    real = [load_images(path)[0] for path in sorted(data_dir.glob("people/*/03.pgm"))[::2]]
    faces = [
        *real,
        *(resize(face[32:104, 10:82], (64, 64)) for face in real),
        *(resize(face, (28, 23)) for face in real),
        *FaceDegrader().transform(real).frames,
        *make_people(n_people=10, n_samples=2, modalities=["face"]).data["face"],
    ]
    assert face_stage.transform(faces).lengths.tolist() == [1] * 100


def test_an_earlier_stages_crop_is_kept_when_it_cannot_be_aligned(crop):
    degraded = ndimage.gaussian_filter(crop[::-1], 6)
    assert_array_equal(FaceAligner().transform(FrameSets.from_rows(degraded[None]))[0][0], degraded)


@FACE_STAGES
def test_a_clip_whose_sampled_frames_have_no_face_returns_its_other_frames(face_stage, portrait):
    frames = [data.coffee()[:96, :96]] * 30
    frames[8:12] = [portrait] * 4  # the six sampled frames are 2, 7, 12, 17, 22 and 27
    assert face_stage.transform([frames]).lengths.tolist() == [4]


def test_other_sizes_show_the_same_face(portrait):
    (large,) = FaceAligner(size=(224, 184)).transform([portrait])[0]
    assert correlate_details(resize(large, (112, 92)), align_face(portrait)) > 0.97


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (np.zeros((112, 92)), "blank image"),
        (np.random.default_rng(0).random((112, 92)), "noise"),
        (np.linspace(0, 1, 20 * 50_000).reshape(20, -1), "no face found"),
        (np.linspace(0, 1, 12 * 12).reshape(12, 12), "no face found"),
        (np.eye(5), "too small"),
    ],
)
def test_a_capture_without_a_face_fails_only_its_own_row(image, reason, crop):
    crops = FaceAligner().transform([image, crop, None])
    assert crops.lengths.tolist() == [0, 1, 0]
    assert reason in crops.reasons[0]
