"""The reference solver, shared by the defaults, the diagnosis and the fixes."""

from dataclasses import dataclass, replace

import numpy as np

from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.engine.step_size import estimate_step_size
from gdexplorer.optimizers.line_search import MAX_DENSE_DIMENSION
from gdexplorer.problems.bounds import Bounds
from gdexplorer.problems.problem import Problem

_GRADIENTS_PER_SEARCH = 10


@dataclass(frozen=True, eq=False)
class ReferenceSolution:
    """The result of `solve_reference`, with one entry per start.

    Attributes
    ----------
    points
        The last iterate with a defined objective, in working units.
    values
        The minimized objective there, or +∞ if it is undefined at the start.
    has_stalled
        Whether the solver stopped before `max_iterations` because it found nothing lower.
    """

    points: np.ndarray
    values: np.ndarray
    has_stalled: np.ndarray

    @property
    def best_index(self) -> int:
        """The index of the first start that reached the lowest value."""
        return int(np.argmin(self.values))


def solve_reference(
    problem: Problem, starts: np.ndarray, max_iterations: int = 200, bounds: Bounds | None = None
) -> ReferenceSolution:
    """Minimize `problem` locally from each row of `starts`, in working units.

    The solver is Levenberg–Marquardt, which never raises the objective beyond rounding and does not
    depend on the parameters' units. If the objective has kinks, nonsmooth BFGS continues from
    there. Above `MAX_DENSE_DIMENSION` parameters it is steepest descent with an exact line search.
    No method leaves a point where the gradient is exactly zero. With `bounds` it is projected
    steepest descent, and with L1 it is proximal Nesterov descent, for as many gradients.
    """
    optimizers = ["levenberg-marquardt"] + ["nonsmooth-bfgs"] * (not problem.is_smooth)
    if problem.dimension > MAX_DENSE_DIMENSION or bounds:
        optimizers = ["exact-search"]
    points = np.array(starts, dtype=float, ndmin=2)
    values, has_stalled = np.full(len(points), np.inf), np.zeros(len(points), dtype=bool)
    configs = [RunConfig(1.0, max_iterations, name, bounds=bounds) for name in optimizers]
    if problem.l1_weights is not None:
        config = RunConfig(1.0, _GRADIENTS_PER_SEARCH * max_iterations, "nesterov", bounds=bounds)
        configs = [replace(config, step_size=estimate_step_size(problem, points[0], config))]
    for config in configs:
        for index, point in enumerate(points):
            # A Descent, not a BatchedDescent, so that a visible run reuses the machine code.
            descent = Descent(problem, point, config)
            descent.run_to_completion()
            losses = problem.sign * descent.losses
            last = descent.steps - (not losses[-1] < np.inf)
            if last >= 0:
                points[index], values[index] = descent.points[last], losses[last]
            has_stalled[index] = descent.has_stalled[0]
    return ReferenceSolution(points, values, has_stalled)


def estimate_iteration_cost(problem: Problem) -> float:
    """Return the nanoseconds of one second-order iteration, estimated from operation counts."""
    return (problem.dimension + 2) * problem.objective.cost_ns + problem.dimension**3 / 6
