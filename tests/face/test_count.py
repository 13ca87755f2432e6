import numpy as np
import pytest
from PIL import Image
from skimage import data

from skbiofuse import CallableEmbedder, DlibFaceEmbedder, FaceAligner, FaceCropper, YuNetDetector
from skbiofuse.face import Box, _captures, count_comparable_boxes
from skbiofuse.io import decoding_once


@pytest.fixture(
    params=[
        FaceAligner(),
        FaceCropper(),
        YuNetDetector(),
        DlibFaceEmbedder(),
        CallableEmbedder(np.ravel, "arcface"),
    ],
    ids=lambda stage: type(stage).__name__,
)
def stage(request):
    if not isinstance(request.param, FaceAligner | FaceCropper):
        request.getfixturevalue("weights_dir")
    return request.param


@pytest.fixture
def make_group(data_dir):
    def make_group(*sides):
        """Return a row of photos of different people, resized to ``sides``."""
        canvas = Image.new("RGB", (750, 250), "grey")
        for index, side in enumerate(sides):
            photo = Image.open(data_dir / "world" / f"bg00{index + 1}" / "1.jpg")
            canvas.paste(photo.resize((side, side)), (250 * index, (250 - side) // 2))
        return np.asarray(canvas)

    return make_group


def test_faces_of_comparable_size_are_counted(stage, make_group):
    groups = [(250,), (250, 110), (210, 250), (250, 210), (250, 250, 250)]
    captures = [*(make_group(*sides) for sides in groups), data.coffee(), None]
    assert stage.count_faces(captures).tolist() == [1, 1, 2, 2, 3, 0, 0]


def test_close_crops_and_bystanders_at_the_edge_count_as_one_face(stage, data_dir):
    names = ["people/p01/01.pgm", "world/bg038/3.jpg"]
    assert stage.count_faces([data_dir / name for name in names]).tolist() == [1, 1]


def test_a_photo_in_which_the_cropper_takes_the_bystander_has_two_faces(data_dir):
    assert FaceCropper().count_faces([data_dir / "world/bg060/3.jpg"]).tolist() == [2]


def test_a_video_has_the_median_count_of_its_frames(stage, make_group):
    one, two = make_group(250), make_group(250, 250)
    assert stage.count_faces([[one, two, one], [two, one, two]]).tolist() == [1, 2]


def test_a_larger_face_at_the_edge_does_not_hide_the_subject():
    bystander, subject, distant = Box(240, 60, 180), Box(240, 320, 100), Box(100, 500, 60)
    assert count_comparable_boxes([bystander, subject, distant], (480, 640)) == 2


@pytest.mark.parametrize("stage", [FaceAligner(), FaceCropper()], ids=repr)
def test_counting_reuses_the_search_for_the_main_face(stage, make_group, monkeypatch):
    captures = [make_group(250, 250), data.coffee()]
    with decoding_once():
        crops = stage.transform(captures)
        monkeypatch.delattr(_captures, "_search_frames")
        assert stage.count_faces(captures).tolist() == [2, 0]
        np.testing.assert_array_equal(stage.transform(captures).frames, crops.frames)


def test_an_embedder_that_does_not_search_has_no_count():
    assert not hasattr(CallableEmbedder(np.ravel, "face"), "count_faces")
