"""The evaluation tools on a stock Pipeline of claims, and on its wrappers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

from skbiofuse import (
    CohortGMMScorer,
    EigenfaceTransformer,
    InputError,
    LogisticFuser,
    MFCCTransformer,
    OpinionTransformer,
    SigmoidOpinionMapper,
    datasets,
    evaluation,
    metrics,
    plotting,
    recipes,
)

EXPERTS = [
    ("face", make_pipeline(EigenfaceTransformer(4), CohortGMMScorer(1)), "face"),
    ("speech", make_pipeline(MFCCTransformer(), CohortGMMScorer(2)), "audio"),
]


@pytest.fixture(scope="module")
def corpus():
    people = datasets.make_people(7, 4, random_state=0)
    X, y = people.data, np.asarray(people.target)
    split = evaluation.strangers_protocol(X, y, strangers=1)
    return (X.iloc[split.enrol], y[split.enrol]), (X.iloc[split.probe], y[split.probe])


@pytest.fixture(scope="module")
def claims(corpus):
    return evaluation.make_claim_table(*corpus[1], corpus[0][1])


@pytest.fixture(scope="module")
def chain(corpus, claims):
    experts = OpinionTransformer(EXPERTS, enrolment=corpus[0])
    return make_pipeline(experts, SigmoidOpinionMapper(), LogisticFuser()).fit(*claims)


def test_claim_table_has_every_pair_and_shares_the_captures(corpus, claims):
    trials, is_genuine = claims
    assert len(trials.drop_duplicates(["claim", "actual"])) == 6 * 7
    assert (len(trials), is_genuine.sum()) == (14 * 6, 12)
    assert_array_equal(is_genuine, trials["claim"] == trials["actual"])
    assert trials["audio"][5] is corpus[1][0]["audio"].iloc[0]


def test_claim_table_uses_one_spelling_and_one_type_of_name():
    trials, is_genuine = evaluation.make_claim_table([{"a": 1}], ["zoe\u0308"], ["zo\xeb"])
    assert is_genuine[0] and trials["claim"][0] == trials["actual"][0]
    with pytest.raises(InputError, match="both hold names or both hold numbers"):
        evaluation.make_claim_table([{"a": 1}], [1], ["1"])


def test_a_capture_has_one_noisy_copy_whatever_its_row(corpus, claims):
    noisy = evaluation.with_noise(claims[0], "white", 0)["audio"]
    assert len(set(map(id, noisy))) == 14
    reversed_probes = evaluation.with_noise(corpus[1][0][::-1], "white", 0)["audio"]
    assert_array_equal(reversed_probes.iloc[-1][0], noisy[0][0])
    noises = [noisy[row][0] - claims[0]["audio"][row] for row in range(0, 84, 6)]
    assert np.abs(np.corrcoef(noises) - np.eye(14)).max() < 0.05


@pytest.mark.parametrize("wrapper", ["none", "frozen", "calibrated", "threshold", "search"])
def test_sweep_and_scorer_count_the_errors_of_predict(corpus, claims, chain, wrapper):
    trials, is_genuine = claims
    frozen, rows = FrozenEstimator(chain), np.arange(len(trials))
    system = {
        "none": lambda: chain,
        "frozen": lambda: frozen,
        "calibrated": lambda: CalibratedClassifierCV(frozen, cv=2).fit(*claims),
        "threshold": lambda: FixedThresholdClassifier(frozen, threshold=0.01).fit(*claims),
        "search": lambda: GridSearchCV(chain, {}, cv=[(rows, rows)]).fit(*claims),
    }[wrapper]()
    accepted = system.predict(evaluation.with_noise(trials, "pink", 5))
    expected = [metrics.far(is_genuine, accepted), metrics.frr(is_genuine, accepted)]
    assert sum(expected) > 0
    sweep = evaluation.noise_sweep(system, *corpus[1], noises=["pink"], snrs=[5])
    assert sweep.loc[1, ["far", "frr", "n_stranger"]].tolist() == [*expected, 12]
    scorer = evaluation.make_noise_scorer(["pink"], [5])
    assert scorer(system, *claims) == pytest.approx(-np.mean(expected))


def test_scorer_and_sweep_agree_on_a_verifier_beside_a_pipeline(corpus, chain):
    verifier = recipes.sanderson2003("fixed").fit(*corpus[0])
    sweep = evaluation.noise_sweep({"a": chain, "b": verifier}, *corpus[1], snrs=[0])
    scorer = evaluation.make_noise_scorer(snrs=[np.inf, 0], average=False)
    scores = scorer(verifier, *corpus[1])
    assert list(scores) == ["clean", "white, 0 dB"]
    assert_allclose(list(scores.values()), -sweep["total_error"][sweep["system"] == "b"] / 2)


class NameMatcher(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def decision_function(self, X):
        return (X["claim"] == X["badge"]) - 0.5


def test_a_classifier_without_an_opinion_transformer_needs_clients(corpus):
    X, y = corpus[1]
    X = X.assign(badge=y[0])
    with pytest.raises(InputError, match="pass clients="):
        evaluation.noise_sweep(NameMatcher(), X, y)
    sweep = evaluation.noise_sweep(NameMatcher(), X, y, snrs=[0], clients=np.unique(y))
    assert_allclose(sweep[["far", "frr"]], [[1 / 7, 6 / 7]] * 2)


def test_an_unreadable_probe_is_named(corpus, chain, tmp_path):
    X, y = corpus[1]
    X = X.assign(audio=[*X["audio"][:3], tmp_path / "absent.wav", *X["audio"][4:]])
    with pytest.raises(InputError, match=r"row 3: .*absent\.wav"):
        evaluation.noise_sweep(chain, X, y, snrs=[0])
    with pytest.raises(InputError, match=r"absent\.wav"):
        evaluation.make_noise_scorer(snrs=[0])(chain, *evaluation.make_claim_table(X, y, y[:1]))


def test_displays_take_samples_or_claims(corpus, claims, chain):
    from_samples = plotting.DETDisplay.from_estimator(chain, *corpus[1])
    assert_array_equal(from_samples.far, plotting.DETDisplay.from_estimator(chain, *claims).far)
    display = plotting.DetectionIdentificationDisplay.from_estimator(chain, *corpus[1])
    assert display.rates[0] > 0.5


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_opinion_display_draws_a_pipelines_boundary(corpus, claims, chain, output):
    chain = clone(chain).set_output(transform=output).fit(*claims)
    display = plotting.OpinionDisplay.from_estimator(chain, *corpus[1])
    assert list(display.opinions) == ["face", "speech"]
    assert_array_equal(display.genuine, claims[1])
    columns, rows = (
        np.abs(np.subtract.outer(grid, display.opinions[name].to_numpy())).argmin(axis=0)
        for grid, name in zip(display.grid, display.opinions, strict=True)
    )
    assert np.mean((display.margins[0][rows, columns] > 0) == chain.predict(claims[0])) > 0.97
    from_claims = plotting.OpinionDisplay.from_estimator(chain, *claims)
    assert_array_equal(from_claims.margins, display.margins)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_score_trials_enrols_the_listed_models_in_a_pipeline(corpus, claims, chain, output):
    (X, y), (probes, actual) = corpus
    enrolment, world = (X[-2:], y[-2:]), datasets.make_people(6, 2, random_state=1)
    trials = claims[0][claims[0]["claim"] == y[-1]]
    chain = clone(chain).set_params(opiniontransformer__world=world)
    chain.set_output(transform=output).set_params(opiniontransformer__enrolment=enrolment)
    chain.fit(trials, trials["claim"] == trials["actual"])
    table = evaluation.score_trials(chain, enrolment, (probes, actual))
    assert_allclose(table["score"], chain.decision_function(trials), atol=1e-3)
    assert_array_equal(table["accepted"], chain.predict(trials))
    empty = [{"audio": np.zeros(16000), "face": None}]
    assert evaluation.score_trials(chain, enrolment, empty)["score"].tolist() == [-np.inf]
    with pytest.raises(TypeError, match="Apply a meta-estimator to the later steps only"):
        evaluation.score_trials(CalibratedClassifierCV(chain), enrolment, empty)


def test_cv_results_are_plotted_as_total_error(claims, chain):
    params = {
        "scoring": evaluation.make_noise_scorer(snrs=[np.inf, -2.5], average=False),
        "cv": evaluation.ClaimsSplit(3),
    }
    search = GridSearchCV(chain, {"logisticfuser__prior": [0.5, 0.1]}, refit=False, **params)
    sweep = plotting.NoiseSweepDisplay.from_cv_results(search.fit(*claims).cv_results_).sweep
    results = cross_validate(clone(chain), *claims, **params)
    expected = plotting.NoiseSweepDisplay.from_cv_results(results, names=["0.5"]).sweep
    assert expected["snr"].tolist() == [np.inf, -2.5]
    assert expected["total_error"][1] == pytest.approx(-2 * results["test_white, -2.5 dB"].mean())
    pd.testing.assert_frame_equal(sweep[sweep["system"] == "0.5"].reset_index(drop=True), expected)
