import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbiofuse import FaceDegrader, FrameSets

NO_DEGRADATION = dict.fromkeys(("blur", "shift", "scale", "rotation", "relight", "noise"), 0)


def make_copies(capture, count=1, **options):
    degraders = (FaceDegrader(random_state=seed, **options) for seed in range(count))
    return np.concatenate([degrader.transform([capture])[0] for degrader in degraders])


def test_no_degradation_gives_the_crop_of_a_photo(portrait, crop):
    assert_allclose(make_copies(portrait, **NO_DEGRADATION)[0], crop, atol=1e-5)


@pytest.mark.parametrize("name", NO_DEGRADATION)
def test_each_kind_acts_alone(name, crop):
    changed = make_copies(crop, 5, **NO_DEGRADATION | {name: getattr(FaceDegrader(), name)})
    assert np.abs(changed - crop).mean() > 0.002
    assert changed.dtype == np.float32
    assert 0 <= changed.min() < changed.max() <= 1


def test_shifts_fill_their_stated_range():
    spot = np.outer(np.hanning(112), np.hanning(92)) ** 20
    crops = FrameSets.from_rows(spot[None])  # as an earlier stage's crop, it is not searched
    degraders = (
        FaceDegrader(random_state=seed, **NO_DEGRADATION | {"shift": 0.1}) for seed in range(60)
    )
    profiles = np.array([degrader.transform(crops).frames[0].sum(axis=0) for degrader in degraders])
    shifts = np.abs(profiles @ np.arange(92) / profiles.sum(axis=1) - 45.5)
    assert shifts.min() < 0.5 < 6 < shifts.max() <= 9.2


def test_the_draw_depends_on_seed_and_capture_but_not_on_the_batch(crop):
    batch = FaceDegrader().transform([crop[:, ::-1], None, np.zeros((20, 20)), [crop] * 30, crop])
    assert batch.lengths.tolist() == [1, 0, 0, 1, 1]
    first, second = make_copies(crop, 2)
    assert_array_equal(batch[4][0], first)
    assert np.abs(first - second).mean() > 0.02


def test_a_negative_amount_fails_at_fit(crop):
    with pytest.raises(ValueError, match="blur"):
        FaceDegrader(blur=-1).fit([crop])
