"""NIST SRE's trial lists, with ``side`` and ``imageid``. The recordings are synthetic."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.pipeline import make_pipeline

from skbiofuse import CohortGMMScorer, InputError, MFCCTransformer, Verifier
from skbiofuse.datasets import make_people
from skbiofuse.evaluation import score_trials
from tests.verification import simulated

TRIALS = pd.DataFrame({"enrol": ["ann", "ann", "bo", "bo"], "test": "call", "side": list("abAB")})


@pytest.fixture(scope="module")
def call():
    """Return a verifier, the enrolment of two speakers, and a probe of each as two channels."""
    people = make_people(8, 3, modalities=["audio"])
    expert = make_pipeline(MFCCTransformer(), CohortGMMScorer(2))
    verifier = Verifier([("speech", expert, "audio")])
    verifier.fit_world(people.data[:18], people.target[:18])
    enrolment = people.data.iloc[[18, 21]].assign(person=["ann", "bo"])
    first, second = people.data["audio"].iloc[[19, 22]]
    length = min(len(first), len(second))
    return verifier, enrolment, np.column_stack([first[:length], second[:length]])


@pytest.mark.parametrize("form", ["path", "bytes", "array", "pair", "mono rows"])
def test_side_selects_the_channel(call, form, tmp_path):
    verifier, enrolment, channels = call
    soundfile.write(path := tmp_path / "call.wav", channels, 16000, "FLOAT")
    mono_rows = [{"audio": channel} for channel in channels.T]
    pairs = [("ann", 0), ("ann", 1), ("bo", 0), ("bo", 1)]
    expected = score_trials(verifier, enrolment, mono_rows, pairs)["score"]
    captures = {"path": path, "bytes": path.read_bytes(), "array": channels}
    probes = [{"id": "call", "audio": captures.get(form, (channels.T, 16000)), "person": "ann"}]
    if form == "mono rows":
        probes = [row | {"id": "call", "side": s} for row, s in zip(mono_rows, "ab", strict=True)]
        assert score_trials(verifier, enrolment, probes)["side"].tolist() == list("aabb")
    table = score_trials(verifier, enrolment, probes, TRIALS)
    np.testing.assert_allclose(table["score"], expected, atol=1e-3)
    assert expected[0] > expected[1] and expected[3] > expected[2]
    assert "label" not in table


def test_absent_side_is_reported(call):
    verifier, enrolment, channels = call
    probe = {"id": "call", "audio": channels[:, 0]}
    table = score_trials(verifier, enrolment, [probe], TRIALS)
    assert np.isneginf(table["score"]).tolist() == [False, True, False, True]
    assert table["failure"].str.contains("has no side 'b'").tolist() == [False, True, False, True]
    with pytest.raises(InputError, match="'call side b', but no probe has that side"):
        score_trials(verifier, enrolment, [probe | {"side": "a"}], TRIALS)


def test_imageid_adds_its_samples_to_the_model():
    verifier = simulated.verifier().fit_world(*simulated.people(range(30), 4))
    X, _ = simulated.people(range(100, 102), 2)
    voices, images = X[:1].assign(b=None, id="model"), X[1:3].assign(a=None, id=["i1", "i2"])
    trials = pd.DataFrame({"enrol": "model", "imageid": ["i1", "i2"], "test": 3})
    table = score_trials(verifier, pd.concat([voices, images]), X, trials)
    joined = X[1:3].assign(a=[X["a"][0]] * 2)
    expected = score_trials(verifier, joined, X, [(1, 3), (2, 3)])
    np.testing.assert_allclose(table[["first", "second"]], expected[["first", "second"]], atol=1e-5)
