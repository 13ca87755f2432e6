"""What a service relies on: checks of samples, renewal, countermeasures, and forms of input."""

import threading
from copy import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbiofuse import (
    InputError,
    LLRSumFuser,
    LogisticFuser,
    ScoreCalibrator,
    UnusableCaptureError,
    Verifier,
    datasets,
    evaluation,
)
from skbiofuse.verification import explain_identification
from tests.media import write_video
from tests.verification.simulated import people, verifier

X, y = people(range(10), 4)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """Two synthetic people with four samples each, as files."""
    directory = tmp_path_factory.mktemp("people")
    datasets.write_people(datasets.make_people(2, 4, random_state=0), directory)
    loaded = datasets.load_people(directory)
    return loaded.data[["audio", "face"]].map(str), loaded.target


@pytest.fixture
def damaged(samples, tmp_path):
    (tmp_path / "cut.wav").write_bytes(b"RIFF")
    table = samples[0].astype(object).set_axis(list("abcdefgh"))
    table.at["a", "face"], table.at["f", "audio"] = np.zeros((90, 90)), tmp_path / "cut.wav"
    table.at["g", "audio"] = None
    return table


def test_check_samples_gives_each_cause_without_fitting(damaged):
    unfitted = Verifier()
    report = unfitted.check_samples(damaged)
    assert list(report) == ["usable", "face_reason", "audio_reason"]
    assert report.index[~report["usable"]].tolist() == ["a", "f", "g"]
    assert "cut.wav" in report.at["f", "audio_reason"]
    assert (report.at["a", "audio_reason"], report.at["g", "audio_reason"]) == ("", "missing")
    assert Verifier(allow_missing=True).check_samples(damaged).at["g", "usable"]
    assert not hasattr(unfitted, "classes_")


def test_skipping_equals_enrolling_the_usable_rows(damaged, samples):
    table, names = samples
    enrolled = Verifier().enroll(damaged, names, on_unusable="skip")
    assert enrolled.skipped_samples_.index.tolist() == ["a", "f", "g"]
    usable = [1, 2, 3, 4, 7]
    expected = Verifier().enroll(table.iloc[usable], names[usable])
    np.testing.assert_array_equal(enrolled.compare(table), expected.compare(table))
    assert expected.skipped_samples_.empty
    with pytest.raises(UnusableCaptureError):
        enrolled.enroll(damaged[:1], "new", on_unusable="skip")


def test_replace_renews_one_template_or_changes_nothing(samples, damaged):
    table, names = samples
    enrolled = Verifier().enroll(table.iloc[[0, 1, 4, 5]], names[[0, 1, 4, 5]])
    before = enrolled.compare(table)
    with pytest.raises(UnusableCaptureError):
        enrolled.enroll(damaged[:2], names[0], replace=True)
    np.testing.assert_array_equal(enrolled.compare(table), before)
    expected = Verifier().enroll(table[2:6], names[2:6]).compare(table)
    renewed = enrolled.enroll(table[2:4], names[0], replace=True).compare(table)
    np.testing.assert_allclose(renewed, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(audio=None), "'audio' holds no capture"),
        (lambda table: table.assign(face=""), "'face' holds no capture"),
        (lambda table: table.rename(columns={"audio": "voice"}), "rename it to 'audio'"),
        (lambda table: table.rename(columns={"face": "Selfie"}), "rename it to 'face'"),
        (lambda table: table[["face"]].assign(mic=[np.ones(9)] * 8), "rename it to 'audio'"),
    ],
)
def test_the_default_never_drops_a_modality_silently(samples, change, message):
    with pytest.raises(InputError, match=message):
        Verifier().enroll(change(samples[0]), samples[1])


def test_metadata_is_not_taken_for_a_modality(samples):
    table = samples[0][["face"]].assign(audio_length=3.5, room="kitchen", day=pd.Timestamp(0))
    assert Verifier().enroll(table, samples[1]).columns_ == ["face"]


def test_a_polars_table_gives_the_same_scores(samples):
    table, names = samples
    frame = pl.DataFrame(table.to_dict("list"))
    expected = Verifier().fit(table, names).compare(table)
    np.testing.assert_array_equal(Verifier().fit(frame, pl.Series(names)).compare(frame), expected)


def test_a_video_supplies_both_modalities(tmp_path):
    person = datasets.make_people(1, 1, random_state=0).data.iloc[0]
    write_video(clip := tmp_path / "clip.mp4", [person["face"]] * 3, person["audio"])
    explicit = [{"audio": clip, "face": clip}]
    enrolled = Verifier().enroll([{"video": clip}], "ann")
    assert enrolled.columns_ == ["face", "audio"]
    for cell in (clip, clip.read_bytes()):
        assert enrolled.compare([{"video": cell}]) == enrolled.compare(explicit)
    assert enrolled.verify([{"video": clip}], "ann")
    with pytest.raises(InputError, match=r"row 1: .*absent\.mp4"):
        enrolled.verify([{"video": clip}, {"video": tmp_path / "absent.mp4"}], "ann")


class SignDetector(BaseEstimator):
    def decision_function(self, X):
        return X[:, 0]


def test_a_countermeasure_rejects_through_every_interface_even_with_allow_missing():
    countermeasures = [("pad", SignDetector(), "liveness")]
    fitted = verifier(allow_missing=True, countermeasures=countermeasures).fit(X, y)
    probes = X[:3].assign(liveness=[1.0, -1.0, None])
    assert fitted.verify(probes, 0).tolist() == [True, False, False]
    assert fitted.identify(probes).tolist() == [0, None, None]
    assert fitted.match(X[1:4], probes)["score"].gt(-np.inf).tolist() == [True, False, False]
    reasons = ["liveness: pad: the score -1.00 suggests an attack", "liveness: pad: missing"]
    assert fitted.explain(probes, 0)["reason"][1:].tolist() == reasons
    assert explain_identification(fitted, probes)["reason"][1:].tolist() == reasons
    trials = evaluation.score_trials(fitted, (X[3:4], [0]), (probes, [0, 0, 0]))
    assert trials["failure"].str.contains("pad").tolist() == [False, True, True]
    assert copy(fitted).set_params(countermeasures=None).verify(probes, 0).all()


def test_tune_does_not_lose_a_concurrent_enrolment():
    threads = []

    def enrol_during_tuning(vectors):
        if len(vectors) == 20 and not threads:
            threads.append(threading.Thread(target=fitted.enroll, args=people([11], 3)))
            threads[0].start()
            threads[0].join(timeout=0.5)
        return vectors[:, :1]

    fitted = verifier(quality=[("hook", FunctionTransformer(enrol_during_tuning), "a")]).fit(X, y)
    fitted.tune(*people(range(10), 2, seed=1))
    threads[0].join()
    assert 11 in fitted.classes_


def test_a_thread_for_each_column_changes_nothing(samples):
    table, names = samples
    one, two = (Verifier(n_jobs=n).fit(table, names).explain(table[:2], names[0]) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_a_clone_keeps_a_fitted_countermeasure():
    detector = SignDetector()
    detector.threshold_ = 3.0
    assert (
        clone(verifier(countermeasures=[("pad", detector, "a")])).countermeasures[0][1].threshold_
        == 3
    )


def test_any_fuser_can_follow_the_calibrator():
    quality = [("level", FunctionTransformer(np.std, kw_args={"axis": 1}), "a")]
    fusion = make_pipeline(ScoreCalibrator(), LogisticFuser())
    assert (
        verifier(quality=quality, fusion=fusion).fit(X, y).score(*people(range(12), 2, seed=1))
        > 0.97
    )


def test_a_rate_on_the_fuser_is_not_overridden_silently():
    fusion = make_pipeline(ScoreCalibrator(), LLRSumFuser(max_expert_far=0.01))
    with pytest.raises(ValueError, match="set max_expert_far on the Verifier"):
        verifier(fusion=fusion).fit(X, y)


@pytest.mark.filterwarnings("error")
def test_pandas_output_changes_nothing():
    fitted = verifier().fit(X, y)
    with config_context(transform_output="pandas"):
        expected, other = fitted.explain(X[:2], 0), verifier().fit(X, y)
    pd.testing.assert_frame_equal(other.explain(X[:2], 0), expected)
