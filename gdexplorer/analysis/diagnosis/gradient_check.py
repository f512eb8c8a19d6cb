"""Comparison of a user's gradient function with finite differences of their objective."""

from dataclasses import dataclass

import numpy as np

from gdexplorer.analysis.curvature import ROUNDING_RTOL
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics
from gdexplorer.problems.problem import Problem

_RELATIVE_STEPS = np.array([1e-4, 1e-5, 1e-6])
_MIN_SCALE = 1e-2  # a variable near 0 may be added to larger terms, which would absorb the steps
_MISMATCH_RTOL = 1e-3  # of the derivative; it admits a gradient computed in float32
_NORM_RTOL = 1e-5  # of the largest scaled derivative, for the same reason
_UNCERTAINTY_FACTOR = 4
_MAX_VARIABLES = 64  # of more, an even sample is checked


@dataclass(frozen=True)
class GradientMismatch:
    """A partial derivative of the minimized function that finite differences contradict."""

    point: np.ndarray
    index: int
    reported: float
    estimated: float


def find_gradient_mismatch(run: TrajectoryStatistics) -> GradientMismatch | None:
    """Check a user's gradient at the start, the first iterate and the last one."""
    problem = run.trajectory.problem
    if not problem.has_user_gradient:
        return None
    for point in run.points[sorted({0, min(run.steps, 1), run.steps})]:
        scales = np.maximum(np.abs(point), np.abs(run.start))
        mismatch = _compare_gradient(problem, point, np.maximum(scales, _MIN_SCALE))
        if mismatch and _compare_gradient(problem, point, np.where(scales > 0, scales, 1.0)):
            return mismatch
    return None


def _compare_gradient(
    problem: Problem, point: np.ndarray, scales: np.ndarray
) -> GradientMismatch | None:
    """Return the worst partial derivative at `point` that no difference step can explain.

    A derivative passes if it lies between the one-sided differences for some step, with room for
    their rounding and truncation error, so a subgradient at a kink passes. So does a gradient that
    differs between two calls, since it is stochastic on purpose.
    """
    gradient, repeated = problem.compute_gradients([point, point])
    if not (np.isfinite(gradient).all() and np.array_equal(gradient, repeated)):
        return None
    indices = np.arange(0, len(point), -(-len(point) // _MAX_VARIABLES))
    steps = _RELATIVE_STEPS[:, None] * scales[indices]
    offsets = steps[..., None] * (indices[:, None] == np.arange(len(point)))
    value = float(problem.compute_values(point))
    above, below = problem.compute_values(point + offsets), problem.compute_values(point - offsets)
    estimates = (above - below) / (2 * steps)

    is_float32 = np.array_equal(above, above.astype(np.float32))
    rounding = (float(np.finfo(np.float32).eps) if is_float32 else ROUNDING_RTOL) * abs(value)
    uncertainties = (np.abs(above + below - 2 * value) / 2 + rounding) / steps
    uncertainties += np.abs(estimates - estimates[[1, 2, 1]])
    tolerances = _UNCERTAINTY_FACTOR * uncertainties + _MISMATCH_RTOL * np.abs(estimates)
    tolerances += _NORM_RTOL * np.abs(gradient * scales).max() / scales[indices]
    errors = np.abs(gradient[indices] - estimates)
    is_mismatch = (errors > tolerances).all(axis=0)
    if not is_mismatch.any():
        return None
    worst = int(np.argmax(np.where(is_mismatch, errors[1] * scales[indices], 0.0)))
    index = int(indices[worst])
    return GradientMismatch(point, index, float(gradient[index]), float(estimates[1, worst]))
