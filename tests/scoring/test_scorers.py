"""What all scorers share, and the scorers of vectors."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from skbiofuse import (
    CohortGMMScorer,
    EmbeddingScorer,
    FrameSets,
    FrameWise,
    InputError,
    ScoreNormalizer,
    UBMGMMScorer,
    metrics,
)

SCORERS = [
    CohortGMMScorer(2, n_cohort=4),
    UBMGMMScorer(2),
    UBMGMMScorer(1, scoring="linear"),
    EmbeddingScorer(),
    EmbeddingScorer("plda"),
    ScoreNormalizer(UBMGMMScorer(2), "s"),
    ScoreNormalizer(CohortGMMScorer(2), "as", n_top=3),
]


def make_people(n_people=8, n_each=3, seed=0):
    voices = np.random.default_rng(9).normal(size=(n_people, 16))
    y = np.repeat(np.arange(n_people), n_each)
    noise = np.random.default_rng(seed).normal(size=(len(y), 40, 16))
    return FrameSets.from_list(list(voices[y][:, None] + noise)), np.array([f"p{i:03}" for i in y])


@pytest.mark.parametrize("scorer", SCORERS, ids=repr)
def test_life_cycle(scorer):
    (X, y), (probes, _) = make_people(), make_people(seed=1)
    later = y == "p002"
    scorer = clone(scorer).fit(X[~later], y[~later]).enroll(X[later][:1], y[later][:1])
    scorer.enroll(X[later][1:], y[later][1:])
    assert scorer.predict(probes).tolist() == y.tolist()
    claims = np.roll(y, 2)
    expected = scorer.transform(probes)[np.arange(len(y)), scorer.classes_.searchsorted(claims)]
    np.testing.assert_allclose(scorer.score_claims(probes, claims), expected, atol=1e-9)
    scorer.forget("p000")
    assert scorer.classes_.tolist() == sorted(set(y[3:]))
    assert scorer.predict(probes[3:]).tolist() == y[3:].tolist()
    with pytest.raises(InputError, match="'p000' is not enrolled"):
        scorer.score_claims(probes[:1], ["p000"])


@pytest.mark.parametrize("scorer", SCORERS, ids=repr)
def test_unusable_captures(scorer):
    X, y = make_people()
    scorer = clone(scorer).fit(X, y)
    mixed = FrameSets.from_list([X[0], X[0][:0]], ["", "quiet.wav: silent"])
    opinions = scorer.transform(mixed)
    assert np.isfinite(opinions[0]).all()
    assert np.isnan(opinions[1]).all()
    for call in (lambda: scorer.enroll(mixed, ["x", "y"]), lambda: scorer.predict(mixed)):
        with pytest.raises(InputError, match=r"row 1: quiet\.wav: silent"):
            call()
    np.testing.assert_array_equal(scorer.transform(mixed), opinions)


@pytest.mark.parametrize("scorer", SCORERS[:2], ids=repr)
def test_scores_do_not_depend_on_n_jobs(scorer):
    X, y = make_people(30)
    one, two = (clone(scorer).set_params(n_jobs=n).fit(X, y).transform(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_forget_removes_the_person_from_every_cohort():
    X, y = make_people(130, 1)
    scorer = CohortGMMScorer(1).fit(X, y)
    removed = scorer.cohorts_[5][0]
    scorer.forget(removed)
    assert scorer.reference_.sum() == 100
    assert all(len(cohort) == 10 and removed not in cohort for cohort in scorer.cohorts_)
    forgotten = ScoreNormalizer(method="s").fit(X[:20], y[:20]).forget(y[0])
    without_person = ScoreNormalizer(method="s").fit(X[1:20], y[1:20])
    np.testing.assert_allclose(forgotten.transform(X), without_person.transform(X))


@pytest.mark.parametrize("method", ["t", "z", "s", "as"])
@pytest.mark.parametrize("n_people", [9, 110])
def test_normalisation_matches_the_formula(method, n_people):
    (X, y), (probes, _) = make_people(n_people, 2), make_people(3, 1, seed=1)
    plain = EmbeddingScorer().fit(X, y)
    normalizer = ScoreNormalizer(method=method, n_top=5).fit(X, y)
    raw, enrolled = plain.transform(probes), plain.transform(X)
    cohort = plain.classes_[normalizer.reference_]

    def standardize_score(score, others):
        others = np.sort(others)[-5:] if method == "as" else others
        return (score - others.mean()) / others.std(ddof=1)

    expected = np.empty_like(raw)
    for (probe, person), score in np.ndenumerate(raw):
        others = np.setdiff1d(cohort, plain.classes_[person])
        t = standardize_score(score, raw[probe, np.isin(plain.classes_, others)])
        z = standardize_score(score, enrolled[np.isin(y, others), person])
        expected[probe, person] = {"t": t, "z": z}.get(method, (t + z) / 2)
    np.testing.assert_allclose(normalizer.transform(probes), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("method", ["t", "z", "s", "as"])
@pytest.mark.parametrize("labelled", [False, True])
def test_an_external_cohort_is_used_whole(method, labelled):
    rng = np.random.default_rng(0)
    models, probes, cohort = (normalize(rng.normal(size=(n, 8))) for n in (5, 7, 1200))
    owners = np.arange(1200) // (1 + labelled)
    normalizer = ScoreNormalizer(method=method, n_top=300)
    normalizer.fit(models[:1], [0], background=(cohort, owners) if labelled else cohort)
    normalizer.enroll(models[1:], [1, 2, 3, 4])
    cohort_models = normalize(cohort[::2] + cohort[1::2]) if labelled else cohort

    def standardize(scores, cohort_scores):
        top = np.sort(cohort_scores)[:, -300:] if method == "as" else cohort_scores
        return (scores - top.mean(axis=1, keepdims=True)) / top.std(axis=1, ddof=1, keepdims=True)

    t = standardize(probes @ models.T, probes @ cohort_models.T)
    z = standardize(models @ probes.T, models @ cohort.T).T
    expected = {"t": t, "z": z}.get(method, (t + z) / 2)
    np.testing.assert_allclose(normalizer.transform(probes), expected, atol=1e-7)
    rows, claims = rng.integers([[7], [5]], size=(2, 50))
    for scores in (
        normalizer.score_claims(probes, claims, rows=rows),
        normalizer.score_claims(probes[rows], claims),
    ):
        np.testing.assert_allclose(scores, expected[rows, claims], atol=1e-7)
    np.testing.assert_allclose(normalizer.forget(0).transform(probes), expected[:, 1:], atol=1e-7)
    assert normalizer.set_params(n_top=2).fit(models, range(5)).cohort_scorer_ is None


def test_n_top_is_never_silently_the_whole_cohort():
    X = np.random.default_rng(0).normal(size=(400, 8))
    normalizer = ScoreNormalizer(method="as", n_top=300)
    assert normalizer.fit(X, range(400)).reference_.all()
    with pytest.warns(UserWarning, match="n_top=300 covers the whole cohort of 200 models"):
        normalizer.fit(X, range(400), background=X[:200])


@pytest.mark.parametrize("scorer", SCORERS, ids=repr)
def test_a_labelled_background_makes_scores_independent_of_the_other_clients(scorer):
    (X, y), (probes, _) = make_people(12), make_people(12, seed=1)
    if isinstance(getattr(scorer, "scorer", scorer), CohortGMMScorer):  # its cohort is the clients
        scorer = ScoreNormalizer(CohortGMMScorer(2, n_cohort=0))
    alone, together = (
        clone(scorer).fit(X[:n], y[:n], background=(X[12:], y[12:])).transform(probes)[:, 0]
        for n in (3, 12)
    )
    np.testing.assert_allclose(alone, together, atol=1e-8)


@pytest.mark.parametrize("n_enrolled", [1, 3])
@pytest.mark.parametrize("use_sample_count", [True, False])
def test_plda_gives_the_two_covariance_likelihood_ratio(n_enrolled, use_sample_count):
    X, y = make_people(20, 4)
    scorer = EmbeddingScorer("plda", use_sample_count=use_sample_count)
    scorer.fit(X[:n_enrolled], y[:n_enrolled], background=(X[8:], y[8:]))
    *enrolled, probe = normalize(X.means())[[*range(n_enrolled), 7]] - scorer.mean_
    enrolled = enrolled if use_sample_count else [np.mean(enrolled, axis=0)]
    loadings = np.linalg.inv(scorer.axes_)
    within, between = loadings.T @ loadings, loadings.T * scorer.between_variances_ @ loadings

    def compute_log_likelihood(*vectors):
        n = len(vectors)
        covariance = np.kron(np.ones((n, n)), between) + np.kron(np.eye(n), within)
        return multivariate_normal(cov=covariance).logpdf(np.concatenate(vectors))

    joint = compute_log_likelihood(*enrolled, probe)
    expected = joint - compute_log_likelihood(*enrolled) - compute_log_likelihood(probe)
    assert scorer.transform(X[[7]])[0, 0] == pytest.approx(expected)


def test_plda_recovers_the_covariances_of_its_world():
    rng = np.random.default_rng(0)
    y, between = np.arange(12_000) // 3, np.array([9, 4, 1, 0.25])
    vectors = (np.sqrt(between) * rng.normal(size=(4000, 4)))[y] + rng.normal(size=(len(y), 4))
    vectors = np.column_stack([vectors, np.full(len(y), 1000)])  # nearly equal lengths
    scorer = EmbeddingScorer("plda").fit(vectors[:1], [0], background=(vectors, y))
    loadings = np.linalg.inv(scorer.axes_)[:, :4] * 1000
    np.testing.assert_allclose(np.square(loadings).sum(axis=0), 1, rtol=0.05)
    np.testing.assert_allclose(scorer.between_variances_ @ loadings**2, between, rtol=0.1)


@pytest.mark.parametrize("scorer", SCORERS[::2][:3], ids=repr)
def test_group_k_fold_validates_on_unseen_people(scorer):
    X, y = make_people(12, 4)
    pipeline = make_pipeline(FrameWise(StandardScaler()), scorer)
    scoring = {"accuracy": lambda fitted, X, y: fitted.score(X, y), "eer": metrics.neg_eer_scorer}
    params = {"groups": y, "cv": GroupKFold(2), "scoring": scoring, "error_score": "raise"}
    results = cross_validate(pipeline, X, y, return_estimator=True, **params)
    assert results["test_accuracy"].min() == 1 and results["test_eer"].min() > -0.02
    assert len(results["estimator"][0].classes_) == 6
    shuffled = cross_validate(pipeline, X[np.random.default_rng(0).permutation(48)], y, **params)
    assert shuffled["test_eer"].max() < -0.3
    with pytest.raises(InputError, match="split with StratifiedKFold or"):
        results["estimator"][0].score(X[:2], ["new", "other"])


@pytest.mark.parametrize("scorer", [EmbeddingScorer("plda"), EmbeddingScorer(n_nuisance=4)])
def test_learnt_metrics_beat_cosine_where_sessions_vary_in_few_directions(scorer):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(60), 4)
    voices = rng.normal(size=(60, 24))[y]
    deviations = np.where(np.arange(24) < 3, 5, 0.5)
    X, probes = (voices + deviations * rng.normal(size=voices.shape) for _ in range(2))
    genuine = (y[:, None] == np.arange(60)).ravel()
    learnt, plain = (
        metrics.eer(genuine, s.fit(X, y).transform(probes).ravel())
        for s in (scorer, EmbeddingScorer())
    )
    assert learnt < plain / 4


def test_invalid_input_raises():
    with pytest.raises(InputError, match=r"row 0: a\.wav: .* takes features, not files"):
        CohortGMMScorer().fit(["a.wav", "b.wav"], [0, 1])
    with pytest.raises(InputError, match="row 1: the features contain NaN"):
        CohortGMMScorer().fit([np.ones((2, 2)), np.full((2, 2), np.nan)], [0, 1])
    with pytest.raises(InputError, match="row 1: the person's name is missing"):
        EmbeddingScorer().fit(np.eye(2), ["ann", None])
    with pytest.raises(ValueError, match="method must be one of"):
        ScoreNormalizer(method="T").fit(np.eye(2), [0, 1])
