from types import SimpleNamespace
from unicodedata import normalize

import numpy as np
import pytest
import soundfile

from skbiofuse import datasets, recipes
from skbiofuse.evaluation import sweep_scores, sweep_table
from skbiofuse.io._media import _audio


@pytest.mark.parametrize(("enrolled", "probed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_errors_are_counted_by_person_in_either_unicode_form(enrolled, probed):
    verifier = SimpleNamespace(classes_=np.array(["ann", normalize(enrolled, "zoë")]), threshold_=0)
    y = ["ann", normalize(probed, "zoë"), "stranger"]
    scores = np.array([[-np.inf, -np.inf], [0.0, 2.0], [1.0, -1.0]])
    row = sweep_table({"door": verifier}, {("door", "clean", np.inf): scores}, y).iloc[0]
    assert row[["far", "frr", "stranger_far"]].tolist() == [1 / 4, 1 / 2, 1 / 2]
    assert row[["n_genuine", "n_impostor", "n_stranger"]].tolist() == [2, 4, 2]
    assert row["failure_to_acquire"] == 1 / 3


def test_a_sweep_decodes_each_probe_once(tmp_path, monkeypatch):
    people = datasets.make_people(3, 3, random_state=0)
    verifier = recipes.sanderson2003("fixed").fit(people.data, people.target)
    soundfile.write(tmp_path / "clip.wav", people.data["audio"][0], 16000)
    probes = [{"audio": tmp_path / "clip.wav", "face": people.data["face"][0]}]
    expected = verifier.compare(probes)
    opened, decode = [], _audio._decode_audio
    monkeypatch.setattr(_audio, "_decode_audio", lambda *a: opened.append(a) or decode(*a))
    scores = sweep_scores({"door": verifier}, probes, snrs=[10, 0])
    assert len(opened) == 1
    np.testing.assert_array_equal(scores["door", "clean", np.inf], expected)
