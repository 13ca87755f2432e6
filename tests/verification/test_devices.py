"""The rate holds for strangers on a device that the world's people did not use."""

from copy import copy

import numpy as np
import pytest

from benchmarks import corpora, world_model
from skbiofuse import Verifier, datasets
from tests.verification.simulated import WIDTH, people, verifier

WORLDS = range(4)
STRANGERS = range(1000, 1100)
POOR_CHANNELS = ["8 kHz", "telephone", "operations room", "tinny", "clipped"]
POOR_CAMERAS = ["dark", "out of focus", "shaken", "scan lines", "interlaced"]
KNOWN_MISS = "a known miss: to hold the false acceptance rate, more owners are rejected"


def draw_on_another_device(names, n_each, world, seed=0):
    X, y = people(names, n_each, seed, world)
    return X.map(lambda vector: vector + 0.9 * np.cos(np.arange(WIDTH)) * np.sqrt(2)), y


def measure_rates(fitted, names, world, source=draw_on_another_device):
    """Return the share of strangers' and of genuine claims accepted on these people."""
    scores = fitted.compare(source(STRANGERS, 1, world=world)[0])
    accepted = scores[:, np.isin(fitted.classes_, names)] > fitted.threshold_
    return accepted.mean(), fitted.verify(*source(names, 8, world=world, seed=1)).mean()


@pytest.mark.parametrize(
    "batches", [[[20, 21, 22, 23]], [[20], [21], [22], [23]], [[20], [23]]], ids=len
)
def test_newcomers_from_another_device(batches):
    figures = []
    for world in WORLDS:
        fitted = verifier().fit(*people(range(16), 4, world=world))
        fitted.enroll(*people(range(16, 20), 4, world=world))
        for names in batches:
            fitted.enroll(*draw_on_another_device(names, 4, world))
        figures.append(measure_rates(fitted.forget(23).forget(0), fitted.classes_[19:], world))
        assert measure_rates(fitted, range(1, 20), world, people)[1] > 0.95
    strangers, genuine = np.mean(figures, axis=0)
    assert strangers < 0.02
    assert genuine > 0.6


@pytest.mark.parametrize("allow_missing", [False, True])
@pytest.mark.parametrize("names", [[0], [0, 1]], ids=len)
def test_a_background_from_another_device(names, allow_missing, request):
    figures = []
    for world in WORLDS:
        others, who = people(range(50, 62), 2, world=world)
        fitted = verifier(allow_missing=allow_missing).fit(
            *draw_on_another_device(names, 4, world), background=others.assign(person=who)
        )

        def source(*arguments, **options):
            X, y = draw_on_another_device(*arguments, **options)
            return X.assign(a=None) if allow_missing else X, y

        figures.append(measure_rates(fitted, names, world, source))
    strangers, genuine = np.mean(figures, axis=0)
    assert strangers < 0.02
    if allow_missing and len(names) == 2:
        request.applymarker(pytest.mark.xfail(reason=KNOWN_MISS, raises=AssertionError))
    assert genuine > 0.6


def test_a_lone_newcomer_from_a_very_different_camera(data_dir):
    london = sorted((data_dir / "london").glob("*/"))[:12]
    fitted = Verifier().fit([{"face": f / "neutral_front.jpg"} for f in london], range(12))
    first, second = (
        [{"face": path} for path in sorted(data_dir.glob(f"pointing04/*/series{n}_tilt+0_pan+0*"))]
        for n in (1, 2)
    )
    accepted = [copy(fitted).enroll([first[n]], 99).verify(second, 99) for n in range(15)]
    assert np.mean(accepted, where=~np.eye(15, dtype=bool)) < 0.02
    assert np.trace(accepted) >= 12


def test_real_faces_from_another_camera(data_dir):
    first = datasets.load_people(data_dir / "people" / "manifest.csv")
    folders = sorted((data_dir / "london").glob("*/"))
    newcomers = [{"face": folder / "neutral_front.jpg"} for folder in folders[:4]]
    probes = [{"face": folder / "smiling_front.jpg"} for folder in folders[:34]]
    fitted = Verifier().fit(first.data[["face"]][:120:5], first.target[:120:5])
    fitted.enroll(newcomers, ["q0", "q1", "q2", "q3"])
    accepted = fitted.compare(probes)[:, -4:] > fitted.threshold_
    assert accepted[4:].mean() < 0.02
    assert accepted[:4].diagonal().sum() >= 3


@pytest.fixture(scope="module")
def measure_groups(data_dir, tmp_path_factory):
    """Return a function that gives the default recipe's rates on small groups of one corpus."""
    protocols = world_model.Protocols("default", leave_out=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpora, "OUT", tmp_path_factory.mktemp("extracts"))
        yield lambda *arguments: world_model.summarize_rates(protocols.score_groups(*arguments))


@pytest.mark.parametrize("channel", POOR_CHANNELS)
def test_strangers_among_a_few_real_voices_on_a_simulated_channel(channel, measure_groups):
    for size in (1, 2, 3):
        assert measure_groups(f"wild, {channel}", corpora.VOICE, size)["FAR"] < 2


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("channel", POOR_CHANNELS)
def test_owners_among_a_few_real_voices_on_a_simulated_channel(
    channel, size, measure_groups, request
):
    if channel != "tinny":
        request.applymarker(pytest.mark.xfail(reason=KNOWN_MISS, raises=AssertionError))
    assert measure_groups(f"wild, {channel}", corpora.VOICE, size)["clean FRR"] < 75


@pytest.mark.parametrize("camera", POOR_CAMERAS)
def test_a_few_real_faces_on_a_simulated_camera(camera, measure_groups):
    for size in (1, 2, 3):
        rates = measure_groups(f"wild, {camera}", corpora.FACE, size)
        assert rates["FAR"] < 2
        assert rates["clean FRR"] < 75


@pytest.mark.parametrize("sample_count", [1, 3])
def test_a_few_real_faces_on_one_camera(sample_count, measure_groups):
    for size in (1, 2, 3):
        rates = measure_groups("pointing04", corpora.FACE, size, sample_count)
        assert rates["FAR"] < 2
        assert rates["clean FRR"] < 40


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("devices/an4", corpora.VOICE),
        ("devices/audiomnist", corpora.VOICE),
        ("devices/cmu-faces", corpora.FACE),
        ("devices/cmu-sunglasses", corpora.FACE),
    ],
)
def test_one_person_on_a_real_device_of_the_training_data(name, columns, measure_groups):
    for sample_count in (1, 3):
        assert measure_groups(name, columns, 1, sample_count)["FAR"] < 2
