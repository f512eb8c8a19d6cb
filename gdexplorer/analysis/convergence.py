"""The errors f − f* and ‖x − x*‖ of a run, and the rate at which they shrink."""

from dataclasses import dataclass, replace

import numpy as np

from gdexplorer.analysis.curvature import compute_curvature, compute_norm
from gdexplorer.analysis.diagnosis.diagnose import find_cause
from gdexplorer.analysis.diagnosis.outcome import Cause, Outcome
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.imported_path import evaluate_points
from gdexplorer.engine.solver import estimate_iteration_cost, solve_reference
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.optimizers.formula_rule import FormulaRule

_SOLVER_BUDGET_NS = 2e9
_MIN_SOLVER_ITERATIONS, _MAX_SOLVER_ITERATIONS = 20, 500
_VALUES_PER_CHUNK = 1_000_000
# A rate is measured above these errors, which are relative to the sizes of x* and f*. The reference
# solver is less accurate at a kink or a bound.
_SMOOTH_RTOL, _NONSMOOTH_RTOL = 1e-11, 1e-6
_NULL_EIGENVALUE_RTOL = 1e-13
_MAX_FITTED_STEPS = 2_000


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """One kind of error, at each iterate of a run.

    Attributes
    ----------
    measured_steps
        The first and last step of the later half of the run, before rounding error dominates.
    measured_rate
        The factor for each step, fitted over `measured_steps`. None with fewer than two steps.
    theoretical_rate
        The asymptotic factor on a convex quadratic, for the slowest eigenvector of the Hessian.
    reaches_rounding_error
        Whether the step after `measured_steps` is at the optimum, as far as can be computed.
    """

    errors: np.ndarray
    measured_steps: tuple[int, int]
    measured_rate: float | None
    theoretical_rate: float | None
    reaches_rounding_error: bool


@dataclass(frozen=True, eq=False)
class Convergence:
    """A run's errors from the optimum that it approaches.

    Attributes
    ----------
    optimal_value
        f*, with the user's own sign.
    value_gap
        |f − f*|.
    distance
        ‖x − x*‖ in the user's units, or None if the optimum is not an isolated point.
    """

    optimal_value: float
    value_gap: ErrorCurve
    distance: ErrorCurve | None


def compute_convergence(
    run: Trajectory, token: CancellationToken = NEVER_CANCELLED
) -> Convergence | None:
    """Return the errors of a finished `run`, or None if no optimum can be certified.

    The reference solver continues from the run's end, or from its start if that is lower. Its
    result counts as the optimum only if the diagnosis calls it converged.
    """
    problem, last = run.problem, run.clamp_to_finite(run.steps)
    iterations = int(_SOLVER_BUDGET_NS / estimate_iteration_cost(problem))
    if iterations < _MIN_SOLVER_ITERATIONS or not np.isfinite(run.losses[0]):
        return None
    has_improved = problem.sign * run.losses[last] <= problem.sign * run.losses[0]
    start, bounds = run.points[[last * has_improved]], run.config.bounds if run.config else None
    solution = solve_reference(problem, start, min(iterations, _MAX_SOLVER_ITERATIONS), bounds)
    token.raise_if_cancelled()
    # The solution is repeated, because a run has converged only once it stays where it is.
    points = np.vstack([run.points[0], *[solution.points] * 3])
    reference = evaluate_points(problem, points, problem.to_original_units(points), run.box)
    cause = find_cause(replace(reference, config=RunConfig(1.0, 3, bounds=bounds)))
    if cause.outcome is not Outcome.CONVERGED:
        return None

    optimum, value = reference.path[-1], float(reference.losses[-1])
    is_smooth = problem.is_smooth and run.box is None and problem.l1_weights is None
    curvature = compute_curvature(problem, points[-1]) if problem.is_quadratic else None
    hessian = curvature.hessian if curvature and is_smooth else None
    rate = None if hessian is None else _compute_theoretical_rate(run, np.linalg.eigvalsh(hessian))
    distances, chunk_size = np.empty(run.steps + 1), _VALUES_PER_CHUNK // len(optimum) + 1
    with np.errstate(all="ignore"):
        gaps = np.abs(run.losses - value)
        for first in range(0, len(distances), chunk_size):
            token.raise_if_cancelled()
            rows = slice(first, first + chunk_size)
            distances[rows] = np.hypot.reduce(np.abs(run.path[rows] - optimum), axis=1)
            if hessian is not None:  # ½dᵀHd keeps the digits that the subtraction cancels
                offsets = run.points[rows] - points[-1]
                gaps[rows] = np.abs(np.sum(offsets @ hessian * offsets, axis=1)) / 2

    rtol = _SMOOTH_RTOL if is_smooth else _NONSMOOTH_RTOL
    min_gap = rtol**2 * gaps[0] + (_SMOOTH_RTOL * abs(value) if hessian is None else 0)
    value_gap = _measure_rate(gaps, min_gap, None if rate is None else rate**2)
    if cause in (Cause.VALLEY, Cause.FLAT_MINIMUM) and not (
        curvature and curvature.is_positive_definite
    ):
        return Convergence(value, value_gap, None)
    min_distance = rtol * max(compute_norm(optimum), distances[0])
    return Convergence(value, value_gap, _measure_rate(distances, min_distance, rate))


def _measure_rate(errors: np.ndarray, min_error: float, theory: float | None) -> ErrorCurve:
    """Fit a line to the logarithms of the errors, which averages over any oscillation."""
    is_resolved = (errors > min_error) & np.isfinite(errors)
    last = len(errors) - 1 - int(is_resolved[::-1].argmax()) if is_resolved.any() else -1
    steps = np.unique(np.linspace(max(last, 0) // 2, max(last, 0), _MAX_FITTED_STEPS).astype(int))
    steps, rate = steps[is_resolved[steps]], None
    if len(steps) > 1:
        with np.errstate(over="ignore"):
            rate = float(np.exp(np.polyfit(steps - steps[0], np.log(errors[steps]), 1)[0]))
    reaches_rounding_error = bool(errors[-1] <= min_error)
    return ErrorCurve(errors, (last // 2, last), rate, theory, reaches_rounding_error)


def _compute_theoretical_rate(run: Trajectory, eigenvalues: np.ndarray) -> float | None:
    """Return the spectral radius of the iteration, if it is linear and the same at every step."""
    config = run.config
    if not config or run.batch_size or config.noise or config.clip_norm:
        return None
    spec = config.optimizer_spec
    eigenvalues = eigenvalues[eigenvalues > _NULL_EIGENVALUE_RTOL * eigenvalues[-1]]
    if not (config.bound_schedule.is_constant and len(eigenvalues)):
        return None
    if spec.properties.needs_nonsingular_hessian:
        return abs(1 - config.step_size)
    if spec.stability_factor is None or not isinstance(spec.rule, FormulaRule):
        return None
    # Along an eigenvector g = λx, so one step from each basis vector of (x, state) is a column of
    # the iteration's matrix.
    rule, names = spec.rule, ("x", *spec.rule.state_names)
    basis = np.eye(len(names))[:, None, :] * np.ones((len(eigenvalues), 1))
    values = dict(zip(names, basis, strict=True)) | {"g": eigenvalues[:, None] * basis[0]}
    constants = {**rule.hyperparameters, "step": config.step_size, "t": 1.0}
    for statement in rule.statements:
        (result,) = evaluate_nodes([statement.tree], {**constants, **values})
        values[statement.target] = np.broadcast_to(result, basis[0].shape)
    matrices = np.stack([values[name] for name in names], axis=1)
    if not np.isfinite(matrices).all():
        return None
    return float(np.abs(np.linalg.eigvals(matrices)).max())
