import pickle

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from skbiofuse import MiniFASNetDetector
from skbiofuse.neural._minifasnet_graph import build_minifasnet
from tests.conformance import assert_conforms

pytestmark = pytest.mark.usefixtures("weights_dir")


@pytest.fixture(scope="module")
def samples(data_dir):
    """The makers' three photos: bona fide, and two attacks."""
    paths = [data_dir / "attacks" / f"image_{name}.jpg" for name in ("T1", "F1", "F2")]
    return [ImageOps.exif_transpose(Image.open(path)) for path in paths]


@pytest.mark.filterwarnings("ignore:no usable capture")
def test_conforms():
    assert_conforms(MiniFASNetDetector())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("2.7_80x80_MiniFASNetV2.pth", [-3.3784, 2.9312, 0.4450]),
        ("4_0_0_80x80_MiniFASNetV1SE.pth", [-6.9100, 5.1488, 1.7591]),
    ],
)
def test_the_logits_are_those_of_the_makers_networks(weights_dir, name, expected):
    ramp = np.tensordot([7, 3, 5], np.indices((3, 80, 80)), 1) % 256
    logits = build_minifasnet(weights_dir / name)(ramp[None].astype(np.float32))
    np.testing.assert_allclose(logits, [expected], atol=1e-3)


def test_the_makers_samples_are_classified_without_fitting(samples):
    detector = MiniFASNetDetector()
    assert detector.predict(samples).tolist() == [True, False, False]
    table = detector.explain(samples)
    np.testing.assert_array_equal(table["score"], detector.decision_function(samples))
    assert table["reason"].tolist() == ["", *["the face looks like a print or a screen"] * 2]


def test_captures_that_cannot_be_checked_are_rejected_with_a_reason(samples):
    captures = {
        "needs a colour image": samples[0].convert("L").convert("RGB"),
        "needs the whole camera frame": samples[0].crop((80, 90, 330, 390)),
        "no face found": data.coffee(),
        "blank image": np.zeros((100, 100, 3)),
        "missing": None,
    }
    table = MiniFASNetDetector().explain(list(captures.values()))
    assert (table["score"] == -np.inf).all()
    for expected, reason in zip(captures, table["reason"], strict=True):
        assert expected in reason


def test_more_than_half_of_a_videos_frames_must_pass(samples):
    live, attack, _ = samples
    videos = [[live, live, live, attack], [live, live, attack, attack], [live, live.convert("L")]]
    assert MiniFASNetDetector().predict(videos).tolist() == [True, False, False]


def test_fitting_sets_the_bpcer_and_survives_pickling(data_dir):
    paths = sorted(data_dir.glob("devices/caltech-1999/*/*.jpg"))[:80]
    detector = MiniFASNetDetector(target_bpcer=0.25).fit([*paths[::2], None])
    assert detector.threshold_ > 0
    assert np.count_nonzero(~detector.predict(paths[::2])) == 9  # those below the tenth of 40
    scores = pickle.loads(pickle.dumps(detector)).decision_function(paths[1::2])
    assert 0.1 < np.mean(scores <= 0) < 0.45
    np.testing.assert_array_equal(detector.decision_function(paths[5:0:-2]), scores[2::-1])


def test_few_captures_only_lower_the_threshold(samples):
    assert MiniFASNetDetector().fit(samples[:1]).threshold_ == 0
    assert MiniFASNetDetector().fit(samples[:2]).predict(samples[:2]).all()
    with pytest.warns(UserWarning, match="makers' threshold is kept: no face found"):
        assert MiniFASNetDetector().fit([data.coffee()]).threshold_ == 0
