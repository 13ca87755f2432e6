import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from skbiofuse import ChamferScorer, ProfileTransformer, UnusableCaptureError
from skbiofuse.datasets._synthetic_profile import draw_profile
from skbiofuse.plotting import ProfileDisplay


@pytest.fixture(scope="module")
def expert():
    photos = [draw_profile(person, 0, 0) for person in range(2)]
    return make_pipeline(ProfileTransformer(), ChamferScorer()).fit(photos, ["ann", "$b^$"])


def test_shows_the_best_match_with_the_expert_s_opinion(expert):
    photo, figure = draw_profile(1, 1, 1), Figure()
    display = ProfileDisplay.from_estimator(expert, photo, axes=figure.subplots(1, 4))
    assert display.figure_ is figure
    assert display.name == "$b^$"
    assert display.axes_[3].get_title() == f"Alignment: {expert.transform([photo]).max():.4f}"
    figure.draw_without_rendering()  # fails if the name is read as mathematics


def test_a_photo_without_a_profile_raises_with_the_reason(expert):
    with pytest.raises(UnusableCaptureError, match="nothing stands out"):
        ProfileDisplay.from_estimator(expert, np.ones((99, 99)))
