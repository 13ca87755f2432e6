import numpy as np
import pytest
from scipy.optimize import minimize

from skbiofuse.scoring._simplex import minimize_simplex

CENTRES = np.random.default_rng(0).uniform(-1.3, 1.3, (20, 3))


def compute_quadratic_cost(x, problems):
    return np.square(x - CENTRES[problems]) @ [1, 2, 3]


def compute_multimodal_cost(x, problems):
    return compute_quadratic_cost(x, problems) + np.abs(np.sin(40 * x + CENTRES[problems])).sum(
        axis=-1
    )


@pytest.mark.parametrize(
    "max_eager_problems", [0, 20], ids=["a trial at a time", "all trials at once"]
)
@pytest.mark.parametrize("cost", [compute_quadratic_cost, compute_multimodal_cost])
def test_takes_the_same_steps_as_scipy(cost, max_eager_problems, monkeypatch):
    monkeypatch.setattr("skbiofuse.scoring._simplex._MAX_EAGER_PROBLEMS", max_eager_problems)
    solutions, costs = minimize_simplex(cost, np.zeros((20, 3)), 0.3, max_moves=25, tol=0)
    simplex = 0.3 * np.eye(4, 3, -1)
    options = {"initial_simplex": simplex, "maxiter": 26, "fatol": 0, "xatol": 0}  # counts from 1
    for n in range(20):
        reference_result = minimize(
            cost, simplex[0], n, "Nelder-Mead", bounds=[(-1, 1)] * 3, options=options
        )
        np.testing.assert_allclose(solutions[n], reference_result.x, atol=1e-9)
        assert costs[n] == pytest.approx(reference_result.fun)


def test_finds_each_minimum_and_stays_within_the_limits():
    solutions, _ = minimize_simplex(
        compute_quadratic_cost, np.zeros((20, 3)), 0.3, max_moves=500, tol=1e-12
    )
    inside = np.abs(CENTRES).max(axis=1) < 0.8
    np.testing.assert_allclose(solutions[inside], CENTRES[inside], atol=1e-4)
    assert np.abs(solutions).max() == 1
