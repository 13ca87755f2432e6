import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from skbiofuse import CohortGMMScorer, ModelMatchTransformer, UBMGMMScorer
from skbiofuse.scoring import _gmm
from skbiofuse.scoring._cohort import select_cohort


def make_speakers(n_people, n_frames, seed=0, width=5):
    rng = np.random.default_rng(seed)
    shifts = np.random.default_rng(9).normal(size=(n_people, 1, width))
    sounds = 3 * rng.integers(3, size=(n_people, n_frames, 1))
    return list(shifts + sounds + rng.normal(size=(n_people, n_frames, width)))


def fit_gaussian_mixture(mixture):
    peer = GaussianMixture(len(mixture.weights), covariance_type="diag")
    peer.weights_, peer.means_ = mixture.weights, mixture.means
    peer.precisions_cholesky_ = mixture.variances**-0.5
    return peer


@pytest.mark.parametrize(("dtype", "offset", "rtol"), [("f8", 0, 1e-10), ("f4", 1e4, 1e-5)])
def test_log_likelihoods_agree_with_gaussian_mixture(dtype, offset, rtol):
    people = [(frames + offset).astype(dtype) for frames in make_speakers(4, 500)]
    people[0] = people[0][:13]  # a smaller model among larger ones
    probes = [
        (f + offset).astype(dtype) for f in (*make_speakers(2, 9000, 1), np.full((1, 5), 300.0))
    ]
    scorer = CohortGMMScorer(n_cohort=0).fit(people, range(4))
    assert [len(mixture.weights) for mixture in scorer.mixtures_] == [2, 8, 8, 8]
    expected = [
        [fit_gaussian_mixture(m).score(p.astype(float)) for m in scorer.mixtures_] for p in probes
    ]
    np.testing.assert_allclose(scorer.transform(probes), expected, rtol=rtol)


def test_an_em_step_is_gaussian_mixtures():
    (frames,) = make_speakers(1, 40_000)
    start = _gmm.Mixture(np.full(3, 1 / 3), frames[:3], np.ones((3, 5)))
    sums = _gmm.accumulate_statistics(
        frames, _gmm.Standardiser(np.zeros(5), np.ones(5)), start.pack_parameters()
    )
    actual = _gmm.Mixture.from_statistics(sums, 1.0, 0.0)
    inits = {"weights_init": start.weights, "means_init": start.means}
    peer = GaussianMixture(
        3, covariance_type="diag", tol=1e9, max_iter=1, precisions_init=start.variances, **inits
    )
    with pytest.warns(UserWarning, match="converge"):
        peer.fit(frames)
    np.testing.assert_allclose(actual.weights, peer.weights_)
    np.testing.assert_allclose(actual.means, peer.means_)
    np.testing.assert_allclose(actual.variances, peer.covariances_, rtol=1e-5)


def test_training_fits_as_well_as_gaussian_mixture():
    people, probes = make_speakers(1, 4000), make_speakers(1, 4000, seed=1)
    actual = CohortGMMScorer(n_cohort=0).fit(people, [0]).transform(probes)[0, 0]
    peer = GaussianMixture(8, covariance_type="diag", random_state=0).fit(people[0])
    assert actual > peer.score(probes[0]) - 0.05


@pytest.mark.parametrize("n_people", [2, 5, 14])
def test_opinions_follow_equations_5_and_6(n_people):
    people, probes = make_speakers(n_people, 200), make_speakers(n_people, 30, seed=1)
    scorer = CohortGMMScorer().fit(people, range(n_people))
    plain = CohortGMMScorer(n_cohort=0).fit(people, range(n_people)).transform(probes)
    for person, cohort in enumerate(scorer.cohorts_):
        assert person not in cohort
        assert len(set(cohort)) == min(10, n_people - 1)
        expected = plain[:, person] - logsumexp(plain[:, cohort], axis=1) + np.log(len(cohort))
        np.testing.assert_allclose(scorer.transform(probes)[:, person], expected, atol=1e-9)


def test_cohorts_are_close_and_far_and_spread():
    # On a line: 1.1 is nearer than -1.2, but adds little beside 1.0.
    points = np.array([0, 1.0, 1.1, -1.2, 3, 8, 9.9, 10, -9.5])
    between = (points[:, None] - points) ** 2
    cohort = select_cohort(between[0], between, np.arange(1, 9), 4)
    assert points[cohort].tolist() == [1.0, -1.2, 10, -9.5]


@pytest.mark.parametrize("n_stills", [1, 2, 6])
def test_fit_on_few_stills_per_person(n_stills):
    rng = np.random.default_rng(0)
    faces = rng.normal(size=(20, 40))
    y = np.repeat(np.arange(20), n_stills)
    scorer = CohortGMMScorer().fit(faces[y] + rng.normal(0, 0.4, (len(y), 40)), y)
    assert scorer.score(faces + rng.normal(0, 0.4, faces.shape), np.arange(20)) == 1


@given(st.floats(-3, 3), st.floats(-1e3, 1e3))
def test_opinions_do_not_depend_on_units(log_scale, shift):
    people, probes = make_speakers(3, 60), make_speakers(3, 10, seed=1)
    moved = [[10**log_scale * (frames + shift) for frames in part] for part in (people, probes)]
    expected = CohortGMMScorer().fit(people, range(3)).transform(probes)
    opinions = CohortGMMScorer().fit(moved[0], range(3)).transform(moved[1])
    np.testing.assert_allclose(opinions, expected, atol=1e-5)


def test_linear_scoring_is_the_first_order_term_of_the_map_models_ratio():
    people, probes = make_speakers(3, 400), make_speakers(3, 100, seed=1)
    scorer = UBMGMMScorer(4, scoring="linear", n_nuisance=0, relevance=16).fit(people, range(3))
    ubm, unit = scorer.ubm_, scorer.standardiser_
    for person, frames in enumerate(people):
        frames = (frames - unit.centre) / unit.scale
        posteriors = fit_gaussian_mixture(ubm).predict_proba(frames)
        means = (posteriors.T @ frames + 16 * ubm.means) / (posteriors.sum(axis=0)[:, None] + 16)
        perturbed = _gmm.Mixture(ubm.weights, ubm.means + 1e-6 * (means - ubm.means), ubm.variances)
        scaled = [(probe - unit.centre) / unit.scale for probe in probes]
        slopes = [
            (fit_gaussian_mixture(perturbed).score(p) - fit_gaussian_mixture(ubm).score(p)) / 1e-6
            for p in scaled
        ]
        np.testing.assert_allclose(scorer.transform(probes)[:, person], slopes, atol=1e-4)


@pytest.mark.parametrize("scoring", ["cosine", "linear"])
def test_session_compensation_removes_a_channel(scoring):
    rng = np.random.default_rng(0)
    voices, channel = 0.3 * rng.normal(size=(12, 20)), rng.normal(size=20)
    y = np.repeat(np.arange(12), 6)

    def make_captures():
        return [voices[i] + rng.normal() * channel + rng.normal(size=(100, 20)) for i in y]

    enrolment, probes = make_captures(), make_captures()
    plain, compensated = (
        UBMGMMScorer(1, scoring=scoring, n_nuisance=rank).fit(enrolment, y).score(probes, y)
        for rank in (0, 3)
    )
    assert plain < 0.8 < 0.95 < compensated


def test_background_data_shapes_the_ubm_but_is_not_enrolled():
    people, others = make_speakers(2, 100), [frames + 50 for frames in make_speakers(4, 100)]
    scorer = UBMGMMScorer().fit(people, ["a", "b"], background=others)
    assert scorer.classes_.tolist() == ["a", "b"]
    assert scorer.standardiser_.centre.min() > 30


def test_model_match_falls_with_noise():
    people = make_speakers(5, 800)
    rng = np.random.default_rng(0)
    probes = [people[0] + rng.normal(0, noise, people[0].shape) for noise in (0, 1, 3)]
    gain = ModelMatchTransformer().fit(people).transform([None, *probes]).ravel()
    assert np.isnan(gain[0])
    assert gain[1] > gain[2] > gain[3]
