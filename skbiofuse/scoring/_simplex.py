"""The downhill simplex method, on many problems at once."""

from collections.abc import Callable

import numpy as np

type Cost = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Trial points, as multiples of the step from the worst vertex to the centre of the others:
# reflection, expansion, outside contraction and inside contraction.
_TRIALS = np.array([1, 2, 0.5, -0.5], dtype=np.float32)[:, None, None]
_MAX_EAGER_PROBLEMS = 24  # up to which one call for all four trial points is faster than two


def minimize_simplex(
    cost: Cost,
    start: np.ndarray,
    step: float,
    max_moves: int,
    tol: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise independent problems within [-1, 1], by Nelder and Mead's method (1965).

    Parameters
    ----------
    cost : callable
        ``cost(x, problems)`` gives the cost of each row of ``x`` in the problem of that number.
    start : ndarray of shape (n_problems, n_parameters)
        One vertex of each first simplex; the others lie ``step`` further along each axis.
    step : float
        Size of the first simplex.
    max_moves : int
        Maximum number of moves of a simplex.
    tol : float
        A problem is solved once the costs at its vertices differ by no more than this.

    Returns
    -------
    x : ndarray of shape (n_problems, n_parameters)
        The best vertex of each problem.
    costs : ndarray of shape (n_problems,)
        Its cost.
    """
    n_problems, n = start.shape
    active = np.arange(n_problems)
    corners = step * np.eye(n + 1, n, -1, dtype=start.dtype)
    vertices = (start + corners[:, None]).clip(-1, 1)  # (vertex, problem, parameter)
    values = _evaluate_points(cost, vertices, active)
    solutions, costs = np.empty_like(start), np.empty_like(values[0])

    for moves_left in range(max_moves, -1, -1):
        ranges = np.maximum.reduce(values) - np.minimum.reduce(values)
        converged = (ranges <= tol) | (moves_left == 0)
        if len(solved := converged.nonzero()[0]):
            best = values.argmin(axis=0)[solved], solved
            solutions[active[solved]], costs[active[solved]] = vertices[best], values[best]
            (remaining,) = (~converged).nonzero()
            active, vertices, values = (
                active[remaining],
                vertices.take(remaining, 1),
                values.take(remaining, 1),
            )
        if not len(active):
            break
        _step_simplices(cost, active, vertices, values)
    return solutions, costs


def _step_simplices(
    cost: Cost,
    problems: np.ndarray,
    vertices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Replace the worst vertex of each simplex in place, or shrink the simplex."""
    # With few problems NumPy's call overhead dominates; take and put have the lowest.
    points = vertices.reshape(-1, vertices.shape[2])
    order = values.argsort(axis=0) * len(problems) + np.arange(len(problems))  # rows of points
    ranked = values.take(order)
    lowest, next_highest, highest = ranked[0], ranked[-2], ranked[-1]
    worst = points.take(order[-1], axis=0)
    centre = (np.add.reduce(vertices) - worst) / (len(vertices) - 1)
    trials = np.minimum(np.maximum(centre + _TRIALS * (centre - worst), -1), 1)

    is_eager = len(problems) <= _MAX_EAGER_PROBLEMS
    if is_eager:
        costs = _evaluate_points(cost, trials, problems)
    value = costs[0] if is_eager else cost(trials[0], problems)
    expand, contract = value < lowest, value >= next_highest
    (retried,) = (expand | contract).nonzero()
    trial = 3 - (value < highest) - expand  # a point that expands is also below the worst
    rows = trial[retried] * len(problems) + retried
    second = trials.reshape(-1, worst.shape[1]).take(rows, axis=0)
    second_value = costs.take(rows) if is_eager else cost(second, problems[retried])
    is_better = second_value <= np.minimum(value, highest)[retried]

    points[order[-1]] = trials[0]
    values.put(order[-1], value)
    improved = order[-1].take(retried[is_better])
    points[improved] = second.compress(is_better, axis=0)
    values.put(improved, second_value[is_better])
    if len(shrink := retried[~is_better & contract[retried]]):
        points[order[-1].take(shrink)] = worst.take(shrink, axis=0)
        rows = order.take(shrink, axis=1)
        simplices = points.take(rows, axis=0)
        points[rows[1:]] = shrunk = (simplices[1:] + simplices[0]) / 2
        values.put(rows[1:], _evaluate_points(cost, shrunk, problems[shrink]))


def _evaluate_points(cost: Cost, points: np.ndarray, problems: np.ndarray) -> np.ndarray:
    """Evaluate ``points``, of shape (n_points, n_problems, n_parameters), in one call."""
    rows = points.reshape(-1, points.shape[2])
    return cost(rows, np.concatenate([problems] * len(points))).reshape(len(points), -1)
