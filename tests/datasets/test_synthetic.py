import numpy as np
import pytest

from skbiofuse import FaceCropper, MFCCTransformer
from skbiofuse.datasets import make_people


def test_the_seed_alone_decides_who_is_drawn():
    few, more = make_people(1, 2), make_people(3, 2, modalities=["face", "profile", "audio"])
    other = make_people(1, 2, random_state=1)
    assert list(more.data) == ["session", "audio", "face", "profile"]
    for modality in ("audio", "face"):
        np.testing.assert_array_equal(few.data[modality][1], more.data[modality][1])
        assert not np.array_equal(few.data[modality][1], other.data[modality][1])


def test_a_session_differs_more_than_a_sample_and_less_than_a_person():
    faces = np.stack(make_people(20, 4, modalities="face").data.face).reshape(20, 4, -1) / 255
    others = faces[:, 1], faces[:, 2], np.roll(faces[:, 0], 1, axis=0)
    sample, session, person = (np.abs(faces[:, 0] - other).mean() for other in others)
    assert sample < session < person


def test_every_capture_is_usable_and_voices_have_pauses():
    X = make_people(20, 2).data
    assert FaceCropper().fit_transform(X.face).lengths.tolist() == [1] * 40
    kept = MFCCTransformer().fit_transform(X.audio).lengths
    assert 80 < kept.min() <= kept.max() < 220  # of 249 frames


@pytest.mark.parametrize(
    "options", [{"n_people": 0}, {"n_sessions": 0}, {"modalities": []}, {"modalities": ["voice"]}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_people(**options)
