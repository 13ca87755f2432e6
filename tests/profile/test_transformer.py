import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skbiofuse import ChamferScorer, InputError, ProfileTransformer, metrics
from skbiofuse.datasets._synthetic_profile import draw_profile
from skbiofuse.profile._generic import LANDMARKS, curve_through
from skbiofuse.profile._transformer import trace_capture

FACE = curve_through(np.array(list(LANDMARKS.values())), 3000)
BACK = np.array([-1.5 + 1.9j, -1.7 + 30j, -3.7 + 30j, -3.7 + 0.6j, -4.4 - 1j, -3.8 - 2.5j, -2 - 3j])
FRINGE = np.array([-0.1 - 1.35j, -0.3 - 2.4j, -2 - 3.1j, -1.5 - 1.35j])
GLASSES = np.array([-0.1 - 0.95j, -0.1 - 0.65j, -1 - 0.65j, -1 - 0.95j])


def draw_photo(
    background=(200, 205, 210),
    skin=(190, 140, 115),
    size=(300, 300),
    tip=220 + 150j,
    nose=40,
    extra=None,
):
    """Draw the generic face, whose outline is known exactly: ``tip + nose * FACE``."""
    canvas = Image.new("RGB", (4 * size[0], 4 * size[1]), background)
    shapes = [(np.concatenate([FACE[::10], BACK]), skin)]
    for shape, colour in shapes + ([] if extra is None else [(extra, (30, 25, 20))]):
        points = 4 * (tip + nose * shape) + 2 + 2j
        ImageDraw.Draw(canvas).polygon([(p.real, p.imag) for p in points], colour)
    return np.asarray(canvas.reduce(4))


def compute_distances(points, outline):
    tree = KDTree(np.c_[outline.real, outline.imag])
    return tree.query(np.c_[points.real, points.imag])[0]


@pytest.mark.parametrize(
    "scene",
    [
        {},
        {"background": (0, 0, 0)},
        {"background": (255, 255, 255), "skin": (240, 215, 200)},
        {"background": (30, 60, 170), "skin": (70, 45, 35)},
        {"background": (40, 200, 60)},
        {"background": (148, 148, 148)},  # as bright as the skin
        {"size": (130, 120), "tip": 100.3 + 60.6j, "nose": 17},
        {"size": (900, 500), "tip": 190 + 380j, "nose": 30},
        {"size": (300, 800), "tip": 200 + 110j, "nose": 25},  # a standing figure
        {"size": (700, 700), "tip": 560 + 340j, "nose": 105},
        {"nose": 40 * np.exp(0.3j)},
        {"nose": 40 * np.exp(-0.3j)},
    ],
    ids=str,
)
def test_traces_a_known_outline_to_a_fraction_of_a_pixel(scene):
    traced = trace_capture(draw_photo(**scene))[1]
    outline = scene.get("tip", 220 + 150j) + scene.get("nose", 40) * FACE
    assert np.median(compute_distances(traced.in_photo, outline)) < 0.25
    assert compute_distances(traced.profile @ [1, 1j], FACE).mean() < 0.04
    assert np.ptp(traced.profile[:, 1]) > 3


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image[:, ::-1],
        lambda image: image.mean(axis=2) / 255,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: np.pad(image, ((0, 0), (40, 40), (0, 0))),
        lambda image: image * np.linspace(0.6, 1, 300)[:, None] / 255,
        lambda image: [np.zeros_like(image), image],
    ],
    ids=["mirrored", "grey", "16-bit", "black bars", "shaded", "one good frame"],
)
def test_the_profile_does_not_depend_on_the_form_of_the_photo(change):
    (profile,) = ProfileTransformer().transform([change(draw_photo())])
    assert len(profile) > 140
    assert compute_distances(profile @ [1, 1j], FACE).mean() < 0.02


@pytest.mark.parametrize("occluder", [FRINGE, GLASSES], ids=["fringe", "glasses"])
def test_hidden_parts_are_left_out(occluder):
    points = (trace_capture(draw_photo(extra=occluder))[1].in_photo - (220 + 150j)) / 40
    assert compute_distances(points, FACE).max() < 0.03
    assert not ((points.imag > occluder.imag.min()) & (points.imag < occluder.imag.max())).any()
    assert len(points) > 100


def test_a_hand_over_the_chin_is_a_failed_capture():
    hand = np.array([0.2 + 0.85j, 0.2 + 1.5j, -0.6 + 1.5j, -0.6 + 0.85j])
    profiles = ProfileTransformer().transform([draw_photo(extra=hand)])
    assert profiles.lengths.tolist() == [0]
    assert "the lower face is hidden" in profiles.reasons[0]


def test_a_photo_without_a_profile_is_a_failed_capture_with_a_reason():
    y, x = np.indices((200, 200))
    captures = {
        "nothing stands out": np.full((200, 200), 0.5),
        "not plain": np.random.default_rng(0).random((100, 100, 3)),
        "no profile": (np.hypot(x - 100, y - 100) < 60) * 1.0,
        "too small": np.eye(5),
        "missing": None,
    }
    profiles = ProfileTransformer().transform([*captures.values(), draw_photo()])
    assert (profiles.lengths > 0).tolist() == [False] * len(captures) + [True]
    for expected, reason in zip(captures, profiles.reasons, strict=False):
        assert expected in reason


def test_random_shapes_and_odd_sizes_give_no_profile_and_no_error():
    random = np.random.default_rng(0)
    images = []
    for _ in range(40):
        size = random.integers(1, 260, 2)
        canvas = Image.new("L", size.tolist(), 200)
        corners = random.random((random.integers(3, 12), 2)) * size
        ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), 60)
        images.append(canvas)
    assert not ProfileTransformer().transform(images).lengths.any()


def test_an_unreadable_file_is_an_error_that_names_it(tmp_path):
    with pytest.raises(InputError, match=r"gone\.jpg"):
        ProfileTransformer().transform([tmp_path / "gone.jpg"])


def test_synthetic_people_are_traced_and_discriminated_across_sessions():
    people = np.arange(12)
    first, second = (
        ProfileTransformer(n_jobs=2).transform([draw_profile(p, n, n) for p in people])
        for n in (0, 1)
    )
    opinions = ChamferScorer().fit(first, people).transform(second)
    assert metrics.eer(np.eye(12, dtype=int).ravel(), opinions.ravel()) < 0.15


def test_real_people_are_recognised_when_smiling_and_frontal_photos_fail(data_dir):
    people = sorted((data_dir / "london").iterdir())[::3]
    neutral, smiling, frontal = (
        ProfileTransformer().transform([person / f"{view}.jpg" for person in people])
        for view in ("neutral_left_profile", "smiling_left_profile", "neutral_front")
    )
    opinions = ChamferScorer().fit(neutral, np.arange(len(people))).transform(smiling)
    assert metrics.eer(np.eye(len(people), dtype=int).ravel(), opinions.ravel()) <= 0.081
    assert not frontal.lengths.any()
    assert "neutral_front.jpg: no profile" in frontal.reasons[0]


def test_the_estimator_contract_holds_on_real_photos(data_dir):
    """scikit-learn's checks use tiny arrays, in which there is no profile to trace."""
    people = sorted((data_dir / "london").iterdir())[:4]
    enrolled, probes = (
        np.array([person / f"{view}_left_profile.jpg" for person in people])
        for view in ("neutral", "smiling")
    )
    names = np.array(list("abcd"))
    expert = make_pipeline(ProfileTransformer(), ChamferScorer()).fit(enrolled, names)
    opinions = expert.transform(probes)
    assert np.isfinite(opinions).all()
    assert expert.predict(probes).tolist() == names.tolist()

    refitted = clone(expert).fit(probes, names).fit(enrolled[::-1], names[::-1])
    for same in (refitted, pickle.loads(pickle.dumps(expert))):
        np.testing.assert_array_equal(same.transform(probes), opinions)
    for rows in ([3, 1, 0, 2], [2]):
        np.testing.assert_array_equal(expert.transform(probes[rows]), opinions[rows])

    pixels = np.array(Image.open(probes[0]))
    pixels.setflags(write=False)
    np.testing.assert_allclose(expert.transform([pixels]), opinions[:1], atol=1e-6)
