import numpy as np
from skimage import data

from skbiofuse.neural import PhotoDegrader
from tests.conformance import assert_conforms

PHOTO = data.astronaut()[:256:2, 100:356:2]


def test_conforms():
    assert_conforms(PhotoDegrader())


def test_a_copy_is_whole_in_colour_and_independent_of_its_batch():
    (alone,) = PhotoDegrader().transform([PHOTO])
    faceless, missing, blank, copy = PhotoDegrader().transform(
        [data.brick()[:150, :200], None, 0 * PHOTO, PHOTO]
    )
    assert (faceless.shape, missing, blank) == ((1, 150, 200, 3), None, None)
    np.testing.assert_array_equal(copy, alone)
    assert copy.shape == (1, *PHOTO.shape) and np.ptp(copy, axis=3).mean() > 10
    assert not np.array_equal(PhotoDegrader(random_state=1).transform([PHOTO])[0], copy)


def test_with_nothing_to_change_a_copy_is_the_photo_or_its_mirror_image():
    identity_degrader = PhotoDegrader(blur=0, skew=0, relight=0, noise=0)
    copies = {
        identity_degrader.set_params(random_state=s).transform([PHOTO])[0].tobytes()
        for s in range(8)
    }
    assert copies == {PHOTO.tobytes(), PHOTO[:, ::-1].tobytes()}
