import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbiofuse import metrics
from skbiofuse.fusion import PiecewiseLinearFuser, SigmoidOpinionMapper, WeightedSumFuser
from skbiofuse.fusion._piecewise import _compute_paper_objective, _convert_to_lines, _score_lines

GRID = np.random.default_rng(0).random((2000, 2))


def make_mapped_claims(seed=0, separations=(3, 4)):
    y = np.arange(3000) % 10 == 0
    X = np.random.default_rng(seed).normal(y[:, None] * np.array(separations))
    return SigmoidOpinionMapper().fit_transform(X, y), y


def simulate_noise(X, y):
    """Every speech opinion becomes an impostor's."""
    return np.column_stack([X[:, 0], np.resize(X[~y, 1], len(X))])


def compute_total_error(fuser, X, y):
    return metrics.total_error(y, fuser.decision_function(X))


def test_noise_costs_little_and_clean_speech_still_helps():
    training, (X, y) = make_mapped_claims(0), make_mapped_claims(1)
    piecewise, fixed = PiecewiseLinearFuser().fit(*training), WeightedSumFuser().fit(*training)
    face = WeightedSumFuser(weights=(1, 0)).fit(*training)
    assert compute_total_error(piecewise, X, y) < compute_total_error(face, X, y) / 2
    assert (
        compute_total_error(piecewise, simulate_noise(X, y), y)
        < compute_total_error(fixed, simulate_noise(X, y), y) / 3
    )


def test_good_speech_compensates_for_a_weak_face_expert():
    training, (X, y) = make_mapped_claims(0, (1, 5)), make_mapped_claims(1, (1, 5))
    assert compute_total_error(PiecewiseLinearFuser().fit(*training), X, y) < 0.1


def test_more_drift_is_safer_in_noise():
    X, y = make_mapped_claims()
    fusers = [PiecewiseLinearFuser(drift=drift).fit(X, y) for drift in (0, 0.5, 0.95)]
    errors = [compute_total_error(fuser, simulate_noise(X, y), y) for fuser in fusers]
    assert errors[0] > errors[1] > errors[2]


def test_the_boundary_is_stable_from_sample_to_sample():
    X, _ = make_mapped_claims(99)
    decisions = np.array(
        [PiecewiseLinearFuser().fit(*make_mapped_claims(s)).predict(X) for s in range(5)]
    )
    assert np.mean(decisions != decisions[0], axis=1).max() < 0.015


def test_the_order_of_rows_and_columns_does_not_matter():
    X, y = make_mapped_claims()
    expected = PiecewiseLinearFuser().fit(X, y).decision_function(GRID)
    swapped = PiecewiseLinearFuser(noisy=0).fit(X[::-1, ::-1], y[::-1])
    assert_allclose(swapped.decision_function(GRID[:, ::-1]), expected, atol=1e-9)


@pytest.mark.parametrize("params", [{}, {"method": "paper", "max_iter": 20}], ids=str)
def test_the_score_does_not_jump_at_the_knee(params):
    fuser = PiecewiseLinearFuser(**params).fit(*make_mapped_claims())
    above, below = (
        fuser.decision_function(GRID * [1, 0] + [0, fuser.knee_ + step]) for step in (1e-9, -1e-9)
    )
    assert_allclose(above, below, atol=1e-6)


def test_the_papers_start_lies_on_the_impostors_ellipse():
    X, y = make_mapped_claims()
    fuser = PiecewiseLinearFuser(method="paper", max_iter=0).fit(X, y)
    directions = np.array([[0, 1], [0.5**0.5, 0.5**0.5], [1, 0]])
    points = X[~y].mean(axis=0) + 2 * X[~y].std(axis=0) * directions  # eq. 31-33
    assert_allclose(fuser.decision_function(points), 0, atol=1e-12)
    assert fuser.knee_ == pytest.approx(points[1, 1])


@pytest.mark.parametrize("m1, c1, m2, c2", [(-1, 1.1, -4, 2.6), (-2, 1.5, 5, -2)])
def test_decisions_follow_equations_17_to_25(m1, c1, m2, c2):
    face, speech = GRID.T
    knee = m2 * (c1 - c2) / (m2 - m1) + c2
    g = np.where(speech >= knee, m1 * face - speech + c1, m2 * face - speech + c2)
    assert_array_equal(
        _score_lines(GRID, knee, _convert_to_lines(np.array([m1, c1, m2, c2]))) > 0, g <= 0
    )


def test_the_papers_error_follows_equations_26_to_30():
    claims = np.array([[0, 0], [1, 1.0], [1, 1]]), np.array([False, False, True]), np.ones(3)
    # The lines meet at (-0.25, 2), and half of the impostors are accepted.
    assert _compute_paper_objective(np.array([-2, 1.5, -4, 1]), *claims) == 0.25 + 2 + 0.75 + 0.5
    assert _compute_paper_objective(np.array([-2, 1.5, -2, 1]), *claims) == np.inf  # parallel


def test_the_papers_procedure_lowers_equation_26():
    X, y = make_mapped_claims()

    def compute_objective(n_iterations):
        fuser = PiecewiseLinearFuser(method="paper", max_iter=n_iterations).fit(X, y)
        scores = fuser.decision_function(X)
        return fuser.lines_[:, 1].sum() + abs(metrics.far(y, scores) - metrics.frr(y, scores))

    start, early, late = map(compute_objective, (0, 10, 200))
    assert late < early < start
    assert late < start / 4


def test_several_experts_a_side():
    X, y = make_mapped_claims(separations=(2, 2, 2, 2))
    fuser = PiecewiseLinearFuser(noisy=[0, 2]).fit(X, y)
    assert_allclose(fuser.projection_, [[0, 0.5, 0, 0.5], [0.5, 0, 0.5, 0]], atol=0.2)


@pytest.mark.parametrize("params", [{"method": "Paper"}, {"drift": 1}, {"max_iter": -1}], ids=str)
def test_invalid_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        PiecewiseLinearFuser(**params).fit(*make_mapped_claims())
