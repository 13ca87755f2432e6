import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage import data, feature

from skbiofuse import FaceCropper, FaceDegrader
from skbiofuse.face import Box, _cropper, cut
from skbiofuse.face._cascade import score_windows
from skbiofuse.face._locate import locate_face
from skbiofuse.face._pixels import resize
from skbiofuse.face._screening import is_clear_close_crop
from skbiofuse.io import load_images


def crop_face(capture):
    (crop,) = FaceCropper().transform([capture])[0]
    return crop


def correlate_details(first, second):
    """Correlate the detail of the inner face. A shift of 2 pixels gives about 0.7."""
    details = [ndimage.gaussian_laplace(crop, 2)[35:100, 20:72].ravel() for crop in (first, second)]
    return np.corrcoef(details)[0, 1]


def test_the_cascade_agrees_with_scikit_images():
    image = np.round(resize(load_images(data.astronaut())[0], (116, 116))[:60, 20:80] * 1023) / 1023
    image += np.random.default_rng(0).integers(0, 4, image.shape) / 1023
    corners = np.indices((36, 36)).reshape(2, -1).T
    actual_corners = corners[score_windows(image.astype(np.float32), corners)[0]]
    reference_cascade = feature.Cascade(data.lbp_frontal_face_cascade_filename())
    reference_boxes = reference_cascade.detect_multi_scale(
        image, 1.2, 1, (24, 24), (25, 25), 1, 1.0
    )
    assert len(actual_corners) > 0
    assert sorted(map(tuple, actual_corners)) == sorted(
        (box["r"], box["c"]) for box in reference_boxes
    )


def test_a_windows_score_does_not_depend_on_its_batch():
    image = resize(load_images(data.astronaut())[0], (116, 116))
    corners = np.indices((93, 93)).reshape(2, -1).T  # several blocks in the first stages
    passed, scores = score_windows(image, corners, slack=3)
    by_row = [score_windows(image, row, slack=3) for row in np.split(corners, 93)]
    assert passed.tolist() == [93 * n + i for n, (values, _) in enumerate(by_row) for i in values]
    assert_allclose(scores, np.concatenate([values for _, values in by_row]), atol=1e-4)
    assert len(passed) > 10
    assert len(score_windows(image, corners[:0])[0]) == 0


def test_a_small_face_in_a_busy_photo_is_found():
    box = locate_face(load_images(data.astronaut())[0]).box
    assert_allclose(box[:3], [117, 223, 103], atol=8)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda a: a[37:, 21:600], id="shifted"),
        pytest.param(lambda a: ndimage.zoom(a, 0.45, order=1), id="smaller"),
        pytest.param(lambda a: ndimage.rotate(a, 12, order=1, mode="nearest"), id="leaning"),
        pytest.param(lambda a: ndimage.rotate(a, -28, order=1, mode="nearest"), id="tilted"),
        pytest.param(lambda a: a * np.linspace(0.05, 0.4, 675), id="dim side light"),
        pytest.param(lambda a: a[130:530, 225:450], id="filling a phone frame"),
        pytest.param(lambda a: np.pad(a, 700, mode="edge"), id="far away"),
    ],
)
def test_the_crop_does_not_depend_on_the_framing(photo, change):
    assert correlate_details(crop_face(change(photo)), crop_face(photo)) > 0.85


def test_a_rotated_12_megapixel_jpeg_gives_the_same_crop(photo, tmp_path):
    large = Image.fromarray((photo[:, 84:590] * 255).astype(np.uint8)).resize((3000, 4000))
    exif = Image.Exif()
    exif[0x0112] = 6
    large.rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    assert correlate_details(crop_face(tmp_path / "phone.jpg"), crop_face(photo)) > 0.95


def test_the_larger_of_two_faces_is_taken(photo, data_dir):
    other = load_images(data_dir / "london/003/neutral_front.jpg")[0]
    for main, second in ((photo, other), (other, photo)):
        small = np.pad(resize(second, (475, 475)), [(100, 100), (0, 0)], mode="edge")
        assert correlate_details(crop_face(np.hstack([small, main])), crop_face(main)) > 0.9


@pytest.mark.parametrize(
    ("pattern", "min_rate"), [("london/*/*front*", 1), ("pointing04/*/*tilt*", 0.95)]
)
def test_real_faces_are_found(data_dir, pattern, min_rate):
    paths = sorted(data_dir.glob(pattern))[::5]
    assert FaceCropper().transform(paths).lengths.mean() >= min_rate


def test_close_crops_are_unchanged(data_dir):
    paths = sorted(data_dir.glob("people/*/01.pgm"))
    crops = FaceCropper().transform(paths)
    assert_array_equal(crops.frames, [load_images(path)[0] for path in paths])
    degraded = FaceDegrader(blur=0.08, relight=2, noise=0.15).transform(crops)
    assert_array_equal(FaceCropper().transform(degraded).frames, degraded.frames)
    for crop in crops.frames[:10]:
        assert correlate_details(crop_face(resize(crop, (560, 460))), crop) > 0.99


def test_most_close_crops_need_no_landmark_fit(data_dir, monkeypatch):
    fitted_images = []

    def record_images(images, boxes):
        fitted_images.extend(images)
        return [False] * len(images)

    monkeypatch.setattr(_cropper, "confirm_faces", record_images)
    crops = FaceCropper().transform(sorted(data_dir.glob("people/*/0[12].pgm")))
    assert crops.lengths.sum() == 80 - len(fitted_images) >= 64


@pytest.mark.parametrize("name", ["brick", "chelsea", "clock", "coffee", "coins", "page", "rocket"])
def test_the_crop_classifier_accepts_no_part_of_an_object(name):
    """None of these images is among its training negatives."""
    (image,), rng = load_images(getattr(data, name)()), np.random.default_rng(0)
    centres, sides = rng.uniform(0.2, 0.8, (100, 2)) * image.shape, rng.uniform(30, 200, 100)
    boxes = [Box(*centre, side) for centre, side in zip(centres, sides, strict=True)]
    assert not is_clear_close_crop(np.array([cut(image, box, (112, 92)) for box in boxes])).any()


def test_its_own_output_is_unchanged_at_any_size(portrait):
    cropper = FaceCropper(size=(300, 200))
    crops = cropper.transform([portrait])
    assert_array_equal(cropper.transform(crops).frames, crops.frames)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (np.zeros((112, 92)), "blank image"),
        (np.full((480, 640, 3), 200, dtype=np.uint8), "blank image"),
        (np.random.default_rng(0).random((112, 92)), "noise"),
        (np.random.default_rng(0).normal(0.5, 0.1, (480, 640, 3)), "noise"),
        (ndimage.gaussian_filter(np.random.default_rng(0).random((240, 320)), 2), "no face"),
        (np.linspace(0, 1, 200 * 200).reshape(200, 200), "no face found"),
        (np.linspace(0, 1, 20 * 50_000).reshape(20, -1), "no face found"),
        (data.coffee(), "no face found"),
        (data.brick(), "no face found"),
        (data.page(), "no face found"),
        (np.eye(5), "too small"),
    ],
)
def test_a_capture_without_a_face_fails_only_its_own_row(image, reason, crop):
    crops = FaceCropper().transform([image, crop, None])
    assert crops.lengths.tolist() == [0, 1, 0]
    assert reason in crops.reasons[0]


def test_a_video_gives_a_bounded_number_of_frames_with_a_face(portrait, crop):
    frames = [np.roll(portrait, shift // 5, axis=1) for shift in range(200)]
    frames[:50] = [data.brick()[:256, :256]] * 50
    crops = FaceCropper(max_frames=4).transform([frames])[0]
    assert len(crops) == 3
    assert all(correlate_details(frame_crop, crop) > 0.9 for frame_crop in crops)


@pytest.mark.parametrize("options", [{"size": 64}, {"size": (0, 9)}, {"max_frames": 0}])
def test_bad_parameters_fail_at_fit(options, crop):
    with pytest.raises(ValueError, match=next(iter(options))):
        FaceCropper(**options).fit([crop])
