"""A capture gives the same result, to the last bit, whatever else is in the call."""

import tracemalloc

import numpy as np
import pytest
from skimage import data

import skbiofuse
from skbiofuse.datasets import make_people
from skbiofuse.io import load_audio, load_images


@pytest.fixture(scope="module")
def people():
    return make_people(n_people=5, n_samples=1, n_sessions=1, random_state=0).data


def assert_independent(stage, captures):
    together = stage.transform(captures)
    for row, capture in enumerate(captures):
        alone = stage.transform([capture])
        np.testing.assert_array_equal(together[row], alone[0], err_msg=f"row {row}")
        if hasattr(alone, "reasons"):
            assert together.reasons[row] == alone.reasons[0]
    failed = np.isnan(np.asarray(together).reshape(len(captures), -1)).all(axis=1)
    assert 0 < failed.sum() < len(captures) / 2


@pytest.mark.parametrize(
    "stage",
    [
        skbiofuse.MFCCTransformer(pitch=True),
        skbiofuse.MFCCTransformer(13, deltas=False, n_macv=0, vad=False),
        skbiofuse.LPCCTransformer(),
        skbiofuse.SpeechQualityTransformer(),
        skbiofuse.SpeechBandwidthTransformer(),
    ],
    ids=repr,
)
def test_recordings(stage, people):
    voices, rng = [load_audio(cell) for cell in people["audio"]], np.random.default_rng(0)
    short = [voice[5000 : 5000 + rng.integers(6000, 17000)] for voice in voices]
    gated = voices[0] * (np.arange(len(voices[0])) % 8000 < 6000)
    others = [None, rng.normal(size=20000), np.zeros(9000), gated, np.tile(voices[1], 8)]
    assert_independent(stage, [*short[:3], *others, *voices, *short[3:]])


@pytest.mark.parametrize(
    "stage",
    [
        skbiofuse.FaceAligner(),
        skbiofuse.FaceCropper(),
        skbiofuse.FaceDegrader(),
        skbiofuse.FaceHOGTransformer(),
    ],
    ids=repr,
)
def test_images(stage, people):
    faces = [load_images(cell)[0] for cell in people["face"]]
    blank, photo = np.zeros_like(faces[0]), data.astronaut()[:300:2, 100:400:2]
    clips = [[blank, *faces[:2]], [blank, faces[3], *[blank] * 12], [photo, photo[:, ::-1]]]
    assert_independent(stage, [faces[0], None, photo, blank, *clips, *faces[1:]])


def test_the_memory_layout_of_a_stack_changes_nothing(people):
    crops, hog = (
        skbiofuse.FaceAligner().transform(people["face"]).frames,
        skbiofuse.FaceHOGTransformer(),
    )
    together = hog.transform([np.asfortranarray(crops), np.asfortranarray(crops), crops[0]])
    np.testing.assert_array_equal(together[0], hog.transform([crops])[0])
    np.testing.assert_array_equal(together[2], hog.transform([crops[0]])[0])


def test_large_crops_are_not_all_warped_at_once(people):
    aligner, faces = skbiofuse.FaceAligner(size=(448, 368)), [people["face"][0]] * 16
    aligner.transform(faces[:1])
    tracemalloc.start()
    crops = aligner.transform(faces)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * crops.frames.nbytes
