import numpy as np
import pytest
from PIL import Image
from skimage import data, transform

from skbiofuse.neural import AlignedFaceInput, PhotoInput
from skbiofuse.neural._faces import _TEMPLATE

PHOTO = data.astronaut()[:256, 100:356]
LANDMARKS = np.array([[103, 102], [147, 104], [125, 127], [101, 140], [146, 141]])  # by dlib


def align_pixels(align, image=PHOTO, **options):
    (face,) = AlignedFaceInput(mean=0, std=1, layout="HWC", align=align, **options).arrays(image)
    return face


def test_a_photo_keeps_every_value_and_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "phone.png", exif=exif)
    (image,) = PhotoInput().arrays(tmp_path / "phone.png")
    assert image.dtype == np.uint8 and image.flags.c_contiguous
    np.testing.assert_array_equal(image, PHOTO)


def test_the_users_array_is_left_alone():
    photo = (PHOTO / 255).astype(np.float32)
    before = photo.copy()
    np.testing.assert_array_equal(PhotoInput().arrays(photo), [PHOTO])
    np.testing.assert_array_equal(photo, before)


def test_channel_order_and_scaling_are_as_declared():
    specification = AlignedFaceInput((256, 256), channels="BGR", mean=(1, 2, 3), std=2, align=None)
    (face,) = specification.arrays(PHOTO)
    np.testing.assert_allclose(face, np.moveaxis((PHOTO[..., ::-1] - [1, 2, 3]) / 2, 2, 0))


@pytest.mark.parametrize("angle", [0, 25])
def test_landmarks_land_on_the_template(angle):
    """On a ramp, a pixel's colour tells where it came from."""
    ramp = np.dstack([*np.indices((256, 256))[::-1], np.zeros((256, 256))]).astype(np.uint8)
    similarity = transform.SimilarityTransform(
        scale=1.3, rotation=np.radians(angle), translation=(70, 20)
    )
    face = align_pixels(lambda image: similarity(_TEMPLATE), ramp)
    expected = similarity(np.indices((112, 112))[::-1].reshape(2, -1).T).reshape(112, 112, 2)
    np.testing.assert_allclose(face[..., :2], expected, atol=0.15)


@pytest.mark.parametrize("angle", [0, 15])
def test_the_box_gives_nearly_the_landmarks_face(angle):
    rotated = np.asarray(Image.fromarray(PHOTO).rotate(angle, Image.Resampling.BILINEAR))
    boxed, exact = align_pixels("box", rotated), align_pixels(lambda image: LANDMARKS)
    assert np.corrcoef(boxed.ravel(), exact.ravel())[0, 1] > 0.8


def test_no_face_gives_nothing():
    assert not list(AlignedFaceInput().arrays(data.brick()[:200, :200]))
    assert not list(AlignedFaceInput(align=lambda image: None).arrays(PHOTO))


@pytest.mark.parametrize(
    "options",
    [{"size": 112}, {"channels": "rgb"}, {"std": 0}, {"align": "eyes"}, {"template": [[1, 2]]}],
    ids=str,
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AlignedFaceInput(**options)
