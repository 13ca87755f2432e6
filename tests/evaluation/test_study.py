from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from skbiofuse import InputError, LogisticFuser, PiecewiseLinearFuser, WeightedSumFuser, metrics
from skbiofuse.evaluation import System, study_scores
from skbiofuse.io import ScoreTable


def make_table(seed=0, separation=(2, 3)):
    claimed, actual, _ = np.indices((15, 15, 6)).reshape(3, -1)
    genuine = claimed == actual
    scores = np.random.default_rng(seed).normal(np.outer(genuine, separation))
    trials = pd.DataFrame({"claimed": claimed, "actual": actual})
    return ScoreTable(pd.DataFrame(scores, columns=["face", "voice"]), genuine, trials)


def test_evaluation_claims_set_neither_threshold_nor_ranking():
    dev, evaluation = make_table(), make_table(1, separation=(5, 1))
    study = study_scores(dev, evaluation, far=0.05)
    threshold = metrics.far_threshold(dev.genuine, dev.scores["voice"], 0.05)
    assert (study.best, study.basis, study.thresholds["voice"]) == (
        "voice",
        "evaluation",
        threshold,
    )
    frr = metrics.frr(evaluation.genuine, evaluation.scores["voice"], threshold)
    assert study.results.at["voice", "frr"] == frr > study.results.at["face", "frr"]


@pytest.mark.parametrize("basis", ["people", "claims"])
def test_cross_validation_exposes_a_fuser_that_memorises(basis):
    noise = make_table(separation=(0.3, 0.3))
    noise = noise if basis == "people" else replace(noise, trials=pd.DataFrame())
    study = study_scores(noise, fusers={"memory": KNeighborsClassifier(1)})
    assert study.basis == basis
    assert study.results.at["memory", "hter"] == pytest.approx(0.5, abs=0.07)
    assert study.results.at["memory", "far"] == metrics.far(noise.genuine, study.margins("memory"))


def test_claims_without_scores_are_rejected_not_dropped():
    evaluation = make_table(1, separation=(20, 20))
    evaluation.scores.iloc[0] = evaluation.scores.iloc[1:3, 0] = np.nan
    results = study_scores(make_table(), evaluation, {"fused": LogisticFuser()}).results
    assert results["n_false_rejects"].to_dict() == {"fused": 1, "voice": 1, "face": 3}
    assert (results["n_genuine"] == 90).all()


def test_distances_are_pointed_out_and_still_fused():
    with pytest.warns(UserWarning, match="voice is mostly lower for genuine claims"):
        study = study_scores(make_table(separation=(2, -3)), fusers={"face": LogisticFuser()})
    assert study.best == "face (fused)"
    assert study.results["hter"].iloc[0] < 0.07


def test_uncertainty_compares_each_system_with_the_best():
    ends = study_scores(make_table(separation=(1, 4))).uncertainty()
    assert ends.at["face", "difference_low"] > 0.1
    assert ends.at["voice", "hter_high"] < ends.at["face", "hter_low"]


def test_unusable_tables_are_refused():
    dev = make_table()
    with pytest.raises(InputError, match="no labels"):
        study_scores(replace(dev, genuine=None))
    with pytest.raises(InputError, match="lack voice"):
        study_scores(dev, replace(dev, scores=dev.scores[["face"]]))
    with pytest.raises(InputError, match="voice has no scores"):
        study_scores(
            replace(dev, scores=dev.scores.assign(voice=np.nan)), dev, {"f": LogisticFuser()}
        )
    with pytest.raises(ValueError, match="not both"):
        study_scores(dev, far=0.1, threshold=0)


def test_distances_are_ranked_and_measured_as_distances():
    dev = make_table(separation=(-1, -5))
    with pytest.warns(UserWarning, match="taken for a distance"):
        study = study_scores(dev)
    expected = study_scores(dev.recode(distances=["face", "voice"]))
    assert study.best == "voice"
    pd.testing.assert_frame_equal(study.results, expected.results)


@pytest.mark.parametrize("fuser", [LogisticFuser(), WeightedSumFuser(), PiecewiseLinearFuser()])
def test_the_weights_reproduce_the_fused_scores(fuser):
    dev = make_table(separation=(2, -3))
    system = System(["face", "voice"], fuser).fitted(dev.scores, dev.genuine)
    rows = dev.scores.clip(-1, 1)[:20]
    sums = rows.assign(offset=1) @ system.weights().T
    assert np.isclose(sums, system.score(rows)[:, None]).any(axis=1).all()
