import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.pipeline import make_pipeline

from skbiofuse import DlibFaceEmbedder, FaceAligner, FaceQualityTransformer, YuNetDetector
from skbiofuse.io import decoding_once
from skbiofuse.neural import AlignedFaceInput, _yunet
from tests.conformance import assert_conforms

pytestmark = pytest.mark.usefixtures("weights_dir")

PHOTO = data.astronaut()
LANDMARKS = np.array([[203, 102], [247, 104], [225, 127], [201, 140], [246, 141]])  # by dlib


def test_conforms():
    assert_conforms(YuNetDetector())


@pytest.mark.parametrize("scale", [0.25, 1, 3])
def test_detections_are_in_the_pixels_of_the_full_image(scale):
    image = Image.fromarray(PHOTO).resize((round(512 * scale),) * 2)
    ((boxes, scores, landmarks),) = YuNetDetector().detect([image])
    assert boxes.shape == (1, 4)
    assert 0.8 < scores[0] <= 1
    np.testing.assert_allclose(landmarks[0] / scale, LANDMARKS, atol=7)  # the eyes are 44 apart
    assert (boxes[0, :2] < landmarks[0]).all() and (landmarks[0] < boxes[0, 2:]).all()


def test_a_small_face_in_a_large_image_is_found():
    scene = Image.fromarray(data.coffee()).resize((1600, 1200))
    scene.paste(Image.fromarray(PHOTO).reduce(2), (1200, 100))
    (detections,) = YuNetDetector().detect([scene])
    np.testing.assert_allclose(detections.landmarks, [LANDMARKS / 2 + [1200, 100]], atol=4)


def test_captures_without_a_face_have_empty_detections():
    for detections in YuNetDetector().detect([data.coffee(), None, np.zeros((50, 50))]):
        assert [values.shape for values in detections] == [(0, 4), (0,), (0, 5, 2)]


def test_every_grey_close_crop_has_a_face(data_dir):
    assert YuNetDetector().transform(sorted(data_dir.glob("people/*/0[15].pgm"))).lengths.all()


def test_crops_are_framed_like_the_classical_aligners(data_dir):
    paths = sorted(data_dir.glob("world/bg00?/1.jpg"))
    detector = YuNetDetector()
    landmarks = [
        np.mean([actual.landmarks[0] for actual in detector.detect(list(crops.frames))], axis=0)
        for crops in (detector.transform(paths), FaceAligner().transform(paths))
    ]
    np.testing.assert_allclose(*landmarks, atol=2)


def test_the_quality_of_the_crops_falls_with_blur():
    blurred = Image.fromarray(PHOTO).reduce(5).resize((512, 512))
    quality = make_pipeline(YuNetDetector(), FaceQualityTransformer())
    sharp, soft, missing = quality.fit_transform([PHOTO, blurred, data.coffee()])
    assert sharp[0] > soft[0]
    assert np.isnan(missing).all()


def test_stages_share_one_search_of_a_capture(monkeypatch):
    images, detect_faces = [], _yunet.detect_faces

    def record_search(session, image):
        images.append(image)
        return detect_faces(session, image)

    monkeypatch.setattr(_yunet, "detect_faces", record_search)
    captures = [PHOTO, data.coffee()]
    with decoding_once():
        DlibFaceEmbedder().transform(captures)
        assert YuNetDetector().transform(captures).reasons.tolist() == ["", "no face found"]
        assert len(list(AlignedFaceInput(align="yunet").arrays(PHOTO))) == 1
    assert len(images) == 2


@pytest.mark.parametrize("angle", [0, 25])
def test_the_presets_alignment_matches_that_on_dlibs_landmarks(angle):
    rotated = Image.fromarray(PHOTO).rotate(angle, Image.Resampling.BILINEAR, center=(225, 120))
    (aligned,) = AlignedFaceInput(align="yunet").arrays(rotated)
    (expected,) = AlignedFaceInput(align=lambda image: LANDMARKS).arrays(PHOTO)
    assert np.corrcoef(aligned.ravel(), expected.ravel())[0, 1] > 0.9
