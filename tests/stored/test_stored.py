"""Verifiers saved and pickled by every release open whole, with the same decisions."""

import json
import warnings
import zipfile
from copy import copy
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import skbiofuse
from skbiofuse.verification import FORMAT_VERSION
from tests.verification.simulated import people, stranger_rate

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("format*/*.skbf"), *HERE.glob("format*/*.joblib")])


def test_every_format_has_fixtures():
    assert {path.parent.name for path in FILES} == {f"format{n + 1}" for n in range(FORMAT_VERSION)}


def open_file(path):
    """Our own format opens quietly; a pickle gets scikit-learn's warning about versions."""
    action = "error" if path.suffix == ".skbf" else "ignore"
    with warnings.catch_warnings(action=action, category=InconsistentVersionWarning):
        return (skbiofuse.load if path.suffix == ".skbf" else joblib.load)(path)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_opens_whole_and_can_still_change(path):
    verifier = open_file(path)
    with (
        np.load(path.with_name("probe.npz")) as probe,
        np.load(path.with_name("scores.npz")) as old,
    ):
        probes, expected = [dict(probe)], old[path.stem]
    scores = np.append(verifier.compare(probes), verifier.threshold_)
    assert np.isfinite(expected).all() and np.isfinite(scores).all()
    # The fourth client was enrolled after fit, and so gets today's normalisation.
    assert (scores[:3] > scores[-1]).tolist() == (expected[:3] > expected[-1]).tolist()
    if verifier.target_far == "eer":  # a paper's recipe
        np.testing.assert_allclose(
            np.delete(scores, 3), np.delete(expected, 3), rtol=1e-2, atol=1e-2
        )
    assert verifier.forget("p02").enroll(probes, ["new"], force=True).classes_.tolist() == [
        "new",
        "p01",
        "p03",
        "p04",
    ]


# Written by format 1's release, from the simulated people, after what each file's name says.
CHANGED = sorted([*HERE.glob("format1/changed/*.skbf"), *HERE.glob("format1/changed/*.joblib")])


@pytest.mark.parametrize("path", CHANGED, ids=lambda path: path.name)
def test_format_1_keeps_its_decisions_through_changes_and_another_save(path, tmp_path):
    with np.load(path.with_name("expected.npz")) as stored:
        probes = pd.DataFrame({column: list(stored[column]) for column in "ab"})
        expected = stored[path.stem] > 0

    def decide_claims(verifier):
        return verifier.compare(pd.concat([probes, probes.assign(a=None)])) > verifier.threshold_

    verifier = open_file(path)
    np.testing.assert_array_equal(decide_claims(verifier), expected)
    verifier.enroll(*people([40], 4))
    X, y = people([40], 8, seed=1)
    assert verifier.predict(X).tolist() == y.tolist()
    assert verifier.verify(X, y).any()
    assert stranger_rate(verifier, among=-1) < 0.02
    skbiofuse.save(verifier.forget(40), tmp_path / "again.skbf")
    verifier = skbiofuse.load(tmp_path / "again.skbf")
    np.testing.assert_array_equal(decide_claims(verifier), expected)
    assert verifier.format_version_ == FORMAT_VERSION
    loose, strict = (verifier.set_target_far(rate).threshold_ for rate in (0.05, 0.001))
    assert loose < strict < np.inf
    assert len(verifier.match(probes, probes)) == len(probes)


def test_an_unfitted_pickle_of_format_1_can_be_fitted():
    verifier = open_file(HERE / "format1" / "changed" / "unfitted.pickle")
    assert verifier.fit(*people(range(8), 3)).verify(*people(range(8), 1, seed=1)).all()


@pytest.mark.parametrize("name", ["shipped.skbf", "shipped.joblib"])
def test_a_ready_recipe_of_format_2_gets_todays_calibration(name):
    fusion = open_file(HERE / "format2" / name).fusion_
    person = skbiofuse.datasets.make_people(1, 2, modalities=["face"])
    current = skbiofuse.recipes.default("face").fit(person.data, person.target).fusion_
    np.testing.assert_array_equal(fusion[0].offsets_, current[0].offsets_)
    assert fusion[1].get_params() == current[1].get_params()


def test_a_pipeline_of_format_2_keeps_its_scores():
    pipeline, claims, expected = open_file(HERE / "format2" / "other" / "pipeline.skbf")
    np.testing.assert_allclose(pipeline.decision_function(claims), expected)


def test_format_1_that_format_2_saved_again_keeps_its_decisions():
    verifier, probes, expected = open_file(HERE / "format2" / "other" / "resaved.skbf")
    np.testing.assert_array_equal(verifier.compare(probes) > verifier.threshold_, expected)


def test_a_manual_threshold_on_the_former_scale_keeps_its_strictness():
    strict = open_file(HERE / "format2" / "other" / "manual.skbf")
    assert strict.target_far_ < 1e-4
    assert strict.threshold_ > copy(strict).set_target_far(0.01).threshold_


@pytest.mark.parametrize("path", sorted(HERE.glob("format*/*.skbf")), ids=lambda path: path.stem)
def test_a_new_file_names_only_public_classes(path, tmp_path):
    skbiofuse.save(open_file(path), tmp_path / "again")
    with zipfile.ZipFile(tmp_path / "again") as archive:
        names = [node[1] for node in json.loads(archive.read("nodes.json")) if node[0] == "name"]
    assert "skbiofuse.verification.Verifier" in names
    assert not [name for name in names if name.startswith("skbiofuse") and "._" in name]


def test_a_clone_of_a_stored_ready_recipe_gets_the_shipped_calibration():
    person = skbiofuse.datasets.make_people(1, 2, modalities=["face"])
    refitted = clone(open_file(HERE / "format2" / "shipped.skbf")).fit(person.data, person.target)
    expected = skbiofuse.recipes.default("face").fit(person.data, person.target)
    assert refitted.compare(person.data).tolist() == expected.compare(person.data).tolist()


@pytest.mark.usefixtures("weights_dir")
def test_an_unfitted_pretrained_recipe_of_format_2_gets_todays_measures():
    verifier = open_file(HERE / "format2" / "other" / "unfitted.skbf")
    assert repr(verifier.quality) == repr(skbiofuse.recipes.pretrained().quality)
    assert verifier.max_expert_far == 0.05
