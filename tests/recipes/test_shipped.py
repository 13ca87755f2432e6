"""The recipes with a shipped world model, on real recordings of another day."""

import shutil
from copy import copy
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks import corpora, world_model
from skbiofuse import (
    InputError,
    LLRSumFuser,
    OpinionTransformer,
    ScoreCalibrator,
    UnusableCaptureError,
    Verifier,
    datasets,
    evaluation,
    load,
    recipes,
    save,
)
from skbiofuse.io import load_audio
from skbiofuse.neural import relocate_weights
from skbiofuse.speech import add_noise


@pytest.fixture(scope="module")
def wild(data_dir):
    people = datasets.load_people(data_dir / "wild" / "manifest.csv")
    table = people.data.assign(person=people.target, session=people.data["session"].astype(int))
    table = table[table["person"].isin(table["person"].unique()[:24])]
    return table[table["session"] == 1], table[table["session"] == 2]


@pytest.fixture(scope="module")
def ten(wild):
    return Verifier().fit(wild[0][:30], wild[0]["person"][:30])


def test_the_models_are_small_and_hold_nobody():
    package = files("skbiofuse")
    worlds = list((package / "verification" / "worlds").iterdir())
    assert (
        sum(len(path.read_bytes()) for path in [*worlds, package / "face" / "landmarks.npz"]) < 5e6
    )
    for recipe in ("default", "pretrained"):
        for expert in load(package / "verification" / "worlds" / f"{recipe}.skbf")["experts"]:
            assert (len(expert["scorer"].templates_), expert["records"]) == (0, {})


def test_a_small_group_has_the_stated_rates_on_another_day(wild, ten):
    probes = wild[1]
    accepted = ten.compare(probes) > ten.threshold_
    genuine = probes["person"].to_numpy()[:, None] == ten.classes_
    assert accepted[~genuine.any(axis=1)].mean() < 0.02
    assert 1 - accepted[genuine].mean() == pytest.approx(ten.expected_frr_, abs=0.1)


@pytest.mark.xfail(reason="a known miss: 5 of 30 are rejected", raises=AssertionError)
def test_a_small_group_is_known_on_another_day(wild, ten):
    assert ten.verify(wild[1][:30], wild[1]["person"][:30]).mean() > 0.85


def test_joining_one_by_one_equals_fitting_and_forgetting_undoes_it(wild, ten, tmp_path):
    enrolment, probes = wild[0], wild[1][:6]
    grown = Verifier()
    for start in range(27, -1, -3):
        grown.enroll(enrolment[start : start + 3], enrolment["person"].iloc[start])
    np.testing.assert_allclose(grown.compare(probes), ten.compare(probes), atol=1e-3)
    before = grown.compare(probes)
    assert not np.allclose(grown.enroll(enrolment[30:33], "zed").compare(probes)[:, :10], before)
    save(grown.forget("zed"), tmp_path / "door.skbf")
    np.testing.assert_array_equal(load(tmp_path / "door.skbf").compare(probes), before)


@pytest.mark.parametrize("column", ["audio", "face"])
def test_a_clear_capture_of_someone_else_rejects(wild, ten, column):
    # Each client meets each of the 14 strangers, so that no one pair of people decides the rate.
    client, stranger = np.indices((10, 14)).reshape(2, -1)
    owners, others = (
        wild[1].iloc[3 * client + stranger % 3],
        wild[1].iloc[30 + 3 * stranger + client % 3],
    )
    table = ten.explain(owners.assign(**{column: others[column].to_numpy()}), owners["person"])
    assert table["accepted"].mean() <= 0.2
    assert table["rejected_by"].str.contains(column).mean() > 0.7


def test_the_column_names_do_not_matter(wild, ten):
    names = {"face": "camera", "audio": "microphone"}
    renamed = recipes.default()
    for key in ("experts", "quality", "degraders"):
        entries = [
            (f"my_{name}", step, names[column]) for name, step, column in getattr(renamed, key)
        ]
        renamed.set_params(**{key: entries})
    enrolment, probes = (table.rename(columns=names) for table in wild)
    renamed.fit(enrolment[:30], enrolment["person"][:30])
    np.testing.assert_allclose(renamed.compare(probes[:4]), ten.compare(wild[1][:4]))


def test_one_error_lists_every_unusable_capture(wild, ten):
    rows = wild[0][30:50].to_dict("records")
    rows[1]["face"], rows[18]["audio"] = np.zeros((90, 90)), np.zeros(16000)
    for verifier in (Verifier(), copy(ten)):
        with pytest.raises(
            UnusableCaptureError, match=r"(?s)2 captures.*row 1: .*face.*row 18: .*audio"
        ):
            verifier.enroll(rows, "ann")
        assert "ann" not in getattr(verifier, "classes_", [])


def test_samples_of_another_person_are_refused(wild, ten):
    name = ten.classes_[0]
    assert len(copy(ten).enroll(wild[1][:3], name).classes_) == 10
    with pytest.raises(ValueError, match="do not match"):
        copy(ten).enroll(wild[0][30:33], name)


def test_a_background_is_never_named_or_accepted(wild):
    enrolment, probes = wild
    fitted = Verifier().fit(enrolment[:3], enrolment["person"][:3], background=enrolment[30:60])
    assert fitted.classes_.tolist() == [enrolment["person"].iloc[0]]
    assert fitted.verify(probes[:3], fitted.classes_[0]).any()
    assert not fitted.verify(probes[30:45], fitted.classes_[0]).any()


@pytest.mark.usefixtures("weights_dir")
@pytest.mark.parametrize("modalities", [("audio", "face"), "face", "audio"], ids=str)
def test_the_networks_know_one_person_from_one_sample(wild, modalities):
    enrolment, probes = wild
    verifier = recipes.pretrained(modalities).enroll(enrolment[:1], "ann")
    assert verifier.verify(probes[:9], "ann").tolist() == [True] * 3 + [False] * 6
    matched = recipes.pretrained(modalities).match(pd.concat([enrolment[:1]] * 4), probes[:4])
    assert matched["accepted"].tolist() == [True] * 3 + [False]


@pytest.mark.usefixtures("weights_dir", "data_dir")
@pytest.mark.parametrize("corpus", ["studio, out of focus", "people, dark"])
def test_the_face_network_holds_the_rate_for_one_person_on_a_poor_camera(
    corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(corpora, "OUT", tmp_path)
    protocols = world_model.Protocols("pretrained", leave_out=False)
    rates = world_model.summarize_rates(protocols.score_groups(corpus, corpora.FACE, 1))
    assert rates["FAR"] < 2
    assert rates["clean FRR"] < 75


def test_enrolling_the_same_files_again_changes_nothing(wild, ten):
    again = copy(ten).enroll(wild[0][:3], ten.classes_[0])
    np.testing.assert_allclose(again.compare(wild[1][:3]), ten.compare(wild[1][:3]), atol=1e-4)


def test_a_modality_that_nothing_vouches_for_needs_force(wild):
    verifier = recipes.default(allow_missing=True).enroll(wild[0][:3].assign(audio=None), "ann")
    with pytest.raises(ValueError, match="force=True"):
        verifier.enroll(wild[0][3:6].assign(face=None), "ann")
    assert verifier.enroll(wild[0][:3], "ann").verify(wild[1][:3], "ann").any()


def test_match_does_not_drop_a_modality_that_one_side_lacks(wild):
    result = Verifier().match(wild[0][:1].assign(audio=None), wild[0][:1])
    assert result["score"].tolist() == [-np.inf]


def test_the_public_stages_give_the_verifiers_decisions(wild, ten):
    (enrolment, probes), claims = wild, np.tile(ten.classes_[:4].repeat(3), 2)
    rows = ten.opinions(probes[:24], claims)
    decisions = ten.verify(probes[:24], claims)
    assert 0 < decisions.sum() < 24
    assert [type(step) for step in ten.fusion_] == [ScoreCalibrator, LLRSumFuser]
    assert ten.fusion_.predict(rows).tolist() == decisions.tolist()
    assert list(ten.trials_[0]) == list(rows)
    llrs = ten.explain(probes[:24], claims)[["face_llr", "speech_llr"]]
    np.testing.assert_allclose(ten.fusion_[0].transform(rows)[:, :2], llrs)
    bridge = OpinionTransformer(
        enrolment=(enrolment[:30], enrolment["person"][:30]), side_information=True
    )
    np.testing.assert_allclose(
        bridge.fit_transform(probes[:24].assign(claim=claims)), rows, atol=1e-4
    )


def test_the_reason_tells_noise_from_another_person(wild, ten):
    owners, voices = wild[1][:30], wild[1]["audio"][30:60].tolist()
    noisy = [add_noise(load_audio(v), "white", -2, random_state=0) for v in voices]
    for audio, expected in [(voices, "does not match"), (noisy, "too noisy")]:
        table = ten.explain(owners.assign(audio=pd.Series(audio, owners.index)), owners["person"])
        vetoes = table["reason"][table["reason"].str.contains("audio: the capture")]
        assert table["accepted"].mean() <= 0.2
        assert vetoes.str.contains(expected).mean() > 0.8


def test_without_max_expert_far_the_face_decides_in_loud_noise(wild, ten):
    enrolment, owners = wild[0][:30], wild[1][:30]
    noisy = evaluation.with_noise(owners, "white", -2)
    lenient = Verifier(max_expert_far=None).fit(enrolment, enrolment["person"])
    strict, accepted = (v.verify(noisy, owners["person"]) for v in (ten, lenient))
    assert (accepted >= strict).all()
    assert accepted.sum() > strict.sum()


def test_two_people_under_one_new_name_need_force(wild):
    samples = wild[0].iloc[[0, 1, 3, 4]]
    with pytest.raises(InputError, match=r"rows \[0, 1\] and in rows \[2, 3\] seem to be of two"):
        Verifier().enroll(samples, "ann")
    assert Verifier().enroll(samples, "ann", force=True).classes_.tolist() == ["ann"]


def test_one_person_under_two_names_needs_force(wild, ten):
    with pytest.raises(InputError, match=f"'again' and '{ten.classes_[0]}' seem to be one person"):
        copy(ten).enroll(wild[1][:3], "again")
    with pytest.raises(InputError, match="seem to be one person"):
        Verifier().enroll(pd.concat([wild[0][:3], wild[1][:3]]), ["hall"] * 3 + ["kitchen"] * 3)
    assert len(copy(ten).enroll(wild[1][:3], "again", force=True).classes_) == 11


def test_distinct_people_pass_the_identity_checks_in_one_batch(wild):
    enrolled = Verifier().enroll(wild[0], wild[0]["person"], on_unusable="skip")
    assert len(enrolled.classes_) == 24


@pytest.mark.parametrize("recipe", [recipes.default, recipes.pretrained])
def test_a_second_face_is_refused_at_enrolment_and_mentioned_later(recipe, wild, request):
    if recipe is recipes.pretrained:
        request.getfixturevalue("weights_dir")
    photos = wild[0]["face"]
    pair = [{"face": np.hstack([Image.open(photos.iloc[row]) for row in (12, 15)])}]
    with pytest.raises(UnusableCaptureError, match="2 faces of similar size"):
        recipe("face").enroll(pair, "ann")
    verifier = recipe("face").enroll(wild[0][12:15], "ann")
    assert "2 faces were found" in verifier.explain(pair, "ann")["reason"][0]
    assert "faces" not in verifier.explain(wild[1][12:13], "ann")["reason"].iloc[0]


@pytest.mark.usefixtures("weights_dir")
def test_anti_spoofing_rejects_a_print_of_the_enrolled_face(data_dir, tmp_path):
    for path in sorted((data_dir / "attacks").glob("*.jpg")):
        sample = [{"face": path}]
        assert recipes.pretrained("face").enroll(sample, "ann").verify(sample, "ann")
        save(
            recipes.pretrained("face", anti_spoofing=True).enroll(sample, "ann"), tmp_path / "door"
        )
        result = load(tmp_path / "door").explain(sample, "ann").iloc[0]
        assert result["accepted"] == ("T1" in path.name)
        assert result["accepted"] != result["reason"].startswith("face: face_pad: ")


def test_tuning_on_a_few_people_keeps_the_calibrator_and_the_rate(wild):
    enrolment, probes = wild[0][:9], wild[1]
    tuned = Verifier().fit(enrolment, enrolment["person"]).tune(probes[:36], probes["person"][:36])
    assert (
        tuned.fusion_[0].offsets_
        is Verifier().fit(enrolment, enrolment["person"]).fusion_[0].offsets_
    )
    assert np.mean(tuned.compare(probes[36:]) > tuned.threshold_) < 0.03
    assert copy(tuned).set_target_far(0.001).threshold_ > tuned.threshold_


def test_one_modality_can_be_added_to_a_client(wild, ten):
    before = ten.compare(wild[1][1:2])[0, 0]
    photo, other = (wild[1][row : row + 1][["face"]] for row in (1, 40))
    assert copy(ten).enroll(photo, ten.classes_[0]).compare(wild[1][1:2])[0, 0] > before
    with pytest.raises(InputError, match="do not match"):
        copy(ten).enroll(other, ten.classes_[0])


def test_the_order_of_the_entries_does_not_matter(wild, ten):
    recipe = recipes.default()
    recipe.set_params(experts=recipe.experts[::-1], quality=recipe.quality[::-1])
    recipe.fit(wild[0][:30], wild[0]["person"][:30])
    np.testing.assert_allclose(recipe.compare(wild[1][:4]), ten.compare(wild[1][:4]))


def test_the_pretrained_recipe_follows_its_weights(wild, weights_dir, tmp_path):
    shutil.copytree(weights_dir, tmp_path / "old")
    save(recipes.pretrained("face", tmp_path / "old").enroll(wild[0][:3], "ann"), tmp_path / "door")
    verifier = load(tmp_path / "door")
    relocate_weights(verifier, (tmp_path / "old").rename(tmp_path / "new"))
    assert verifier.verify(wild[1][:3], "ann").all()
