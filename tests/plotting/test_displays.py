import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.naive_bayes import GaussianNB

from skbiofuse import (
    EmbeddingScorer,
    NoiseAdaptiveFuser,
    Verifier,
    WeightedSumFuser,
    metrics,
    plotting,
)

Y = np.arange(4000) % 4 == 0
X = pd.DataFrame(np.random.default_rng(0).normal(np.outer(Y, [2, 3])), columns=["face", "speech"])
SWEEP = pd.DataFrame(
    {
        "system": np.repeat(["fixed", "adaptive"], 4),
        "noise": 2 * ["clean", "white", "white", "cafe"],
        "snr": 2 * [np.inf, -8, 12, 12],
        "total_error": np.arange(8) / 100,
    }
)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_det_curves_share_axes_and_pass_through_the_eer(ax):
    first = plotting.DETDisplay.from_predictions(Y, X["face"], name="_a$\\b$", ax=ax, color="red")
    plotting.DETDisplay.from_estimator(GaussianNB().fit(X, Y), X, Y, ax=ax)
    far, frr = first.line_.get_data()
    assert np.interp(0, frr - far, frr) == pytest.approx(metrics.eer(Y, X["face"]), abs=0.002)
    assert [label.split(" (")[0] for label in get_legend_labels(ax)] == [r" _a\$\b\$", "GaussianNB"]
    one_sigma, two_sigma, middle = ax.transData.transform([[0.1587] * 2, [0.02275] * 2, [0.5] * 2])
    assert one_sigma == pytest.approx((two_sigma + middle) / 2, abs=0.1)


def test_an_outlier_is_counted_in_the_outermost_bin(ax):
    scores = np.append(X["face"][:-2], [-5000, -np.inf])
    display = plotting.ScoreDistributionDisplay.from_predictions(Y, scores, threshold=1, ax=ax)
    assert display.edges[0] > -6
    assert (display.genuine.sum(), display.impostor.sum()) == pytest.approx((1, 1))


def test_calibrated_scores_meet_the_minimum_cost(ax):
    ratios = 3 * X["speech"] - 4.5
    good, bad = (
        plotting.BayesErrorDisplay.from_predictions(Y, s, ax=ax) for s in (ratios, ratios + 4)
    )
    middle = slice(50, 90)
    assert (good.actual - good.minimum)[middle].max() < 0.03 < (bad.actual - bad.minimum).max()


def test_the_boundary_lies_where_the_fuser_meets_its_threshold(ax):
    fuser = WeightedSumFuser().fit(X, Y)
    display = plotting.OpinionDisplay.from_estimator(
        fuser, X, Y, columns=("speech", "face"), threshold=0.5, X_noisy=X - 1, ax=ax
    )
    speech, face = ax.collections[-1].get_paths()[0].vertices.T
    on_boundary = pd.DataFrame({"face": face, "speech": speech})
    assert fuser.decision_function(on_boundary) == pytest.approx(0.5)
    assert len(display.margins) == 1


def test_noise_moves_the_claims_and_an_adaptive_boundary(ax):
    clean = X.assign(q=1.0).to_numpy()
    fuser = NoiseAdaptiveFuser(quality=2).fit(clean, Y)
    plotting.OpinionDisplay.from_estimator(fuser, clean, Y, X_noisy=clean * [1, 0.1, 0], ax=ax)
    assert get_legend_labels(ax)[-2:] == ["boundary", "boundary in noise"]
    assert np.ptp(ax.collections[-1].get_paths()[0].vertices[:, 0]) < 1e-6  # the face alone decides
    assert np.subtract(ax.texts[1].xy, ax.texts[1].xyann) == pytest.approx([0, -2.7], abs=0.1)


def test_a_sweep_runs_from_clean_to_the_lowest_snr(ax):
    display = plotting.NoiseSweepDisplay.from_sweep(SWEEP, noise="white", ax=ax)
    assert display.lines_[1].get_ydata() == pytest.approx([4, 6, 5])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["-8", "12", "clean"]
    assert ax.xaxis_inverted()
    assert len(display.plot(ax).lines_) == 4
    with pytest.raises(ValueError, match="got 'pink'"):
        display.plot(ax, noise="pink")


def test_expected_performance_uses_the_development_threshold(ax):
    fuser = WeightedSumFuser().fit(X, Y)
    display = plotting.ExpectedPerformanceDisplay.from_estimator(fuser, X, Y, X + 50, Y, ax=ax)
    assert (display.hter == 0.5).all()


def test_ranks_skip_strangers_and_count_ties_and_failures_against(ax):
    scores = [[3, 2, 1], [1, 1, 0], [-np.inf] * 3, [9, 0, 0]]
    with pytest.warns(UserWarning, match="1 of 4 samples are of people who are not enrolled"):
        display = plotting.CMCDisplay.from_predictions(list("abcz"), scores, list("abc"), ax=ax)
    assert display.rates == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert "without 1 strangers' samples" in get_legend_labels(ax)[0]


def test_the_open_set_curve_starts_at_one_false_alarm(ax):
    scores = [[5, 0], [0, 2], [3, 0], [0, 1]]
    display = plotting.DetectionIdentificationDisplay.from_predictions(
        list("abyz"), scores, list("ab"), ax=ax
    )
    assert display.line_.get_xydata().tolist() == [[100, 100], [50, 100], [50, 50]]


def test_a_det_curve_and_its_axes_end_where_the_trials_do(ax):
    display = plotting.DETDisplay.from_predictions(Y, X["face"], ax=ax).mark(0, 0.1)
    assert display.line_.get_xydata().min(axis=0) == pytest.approx([1 / 3000, 1 / 1000])
    plotting.DETDisplay.from_predictions(Y[:40], X["face"][:40], ax=ax)
    assert (ax.get_xlim()[0], ax.get_ylim()[0]) == pytest.approx([1 / 6000, 1 / 2000])


def test_an_expert_is_scored_on_all_its_claims(ax):
    people = np.arange(40) % 4
    vectors = np.random.default_rng(0).normal(20 * np.eye(4)[people])
    expert = EmbeddingScorer().fit(vectors, people)
    assert plotting.CMCDisplay.from_estimator(expert, vectors, people, ax=ax).rates[0] == 1
    assert "EER 0.00%" in plotting.DETDisplay.from_estimator(expert, vectors, people, ax=ax).name


def test_the_scatter_takes_a_verifier_and_draws_its_decisions(ax):
    people, rng = np.arange(96) % 12, np.random.default_rng(0)
    vectors = rng.normal(size=(2, 12, 16))[:, people] + rng.normal(0, 0.7, (2, 96, 16))
    samples = pd.DataFrame({"a": list(vectors[0]), "b": list(vectors[1])})
    verifier = Verifier([(c, EmbeddingScorer(), c) for c in samples]).fit(samples[:48], people[:48])
    display = plotting.OpinionDisplay.from_estimator(verifier, samples[48:], people[48:], ax=ax)
    x, y = (
        grid.searchsorted(display.opinions[name]).clip(max=len(grid) - 1)
        for grid, name in zip(display.grid, "ab", strict=True)
    )
    accepted = verifier.compare(samples[48:]).ravel() > verifier.threshold_
    assert accepted.mean() > 0.05
    assert np.mean((display.margins[0][y, x] > 0) == accepted) > 0.99
