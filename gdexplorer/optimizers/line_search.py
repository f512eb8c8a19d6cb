"""Rules that choose a direction d and a step length a, then set x ← x + a·d.

If there is no direction, or no length lowers the objective, a is 0 and the run stalls. The
algorithms follow Nocedal and Wright, Numerical Optimization (2006), chapter 3.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.jit.arguments import Count
from gdexplorer.optimizers.base import StepContext

if TYPE_CHECKING:  # the first paint loads no compiler
    from gdexplorer.jit.kernel import Array
    from gdexplorer.jit.tracer import Tracer

MAX_DENSE_DIMENSION = 200
MAX_TRIALS = 200
ROUNDING_ERROR = 2.0**-50  # relative: four units in the last place
SUFFICIENT_DECREASE = 1e-4  # the usual Armijo constant


@dataclass(frozen=True)
class Search:
    """An update whose `compute_step(context, d)` fills in the direction d and returns the length a.

    The state holds a and d, followed by two vectors and a matrix if `stores_matrix` is set.
    """

    compute_step: Callable[[StepContext, Array], Tracer]
    stores_matrix: bool = False
    is_vectorizable = False

    def get_state_length(self, dimension: Count) -> Count:
        """Return the number of values that persist between steps."""
        return 1 + dimension + int(self.stores_matrix) * (dimension + 2) * dimension

    def trace(self, context: StepContext) -> None:
        """Emit the code of one step."""
        direction = context.state.offset(1)
        length = context.state[0] = self.compute_step(context, direction)
        with context.kernel.if_then(length > 0):
            for j in context.kernel.unrolled_range(context.dimension):
                context.x[j] += length * direction[j]


class SearchRule:
    """A `Search` with values for its hyperparameters."""

    has_momentum = False

    def __init__(self, update: Search, hyperparameters: Mapping[str, float]) -> None:
        self.update, self.hyperparameters = update, dict(hyperparameters)
        self.constants = np.array(list(hyperparameters.values()), dtype=float)

    def create_initial_state(self, starts: np.ndarray) -> np.ndarray:
        """Return a row of state for each row of `starts`."""
        start_count, dimension = starts.shape
        if self.update.stores_matrix and dimension > MAX_DENSE_DIMENSION:
            raise InputError(
                f"Newton, BFGS and Levenberg–Marquardt are limited to {MAX_DENSE_DIMENSION} "
                f"parameters, and this problem has {dimension}.",
                "optimizer",
            )
        return np.zeros((start_count, self.update.get_state_length(dimension)))

    def unpack_state(self, state: np.ndarray, dimension: int) -> dict[str, np.ndarray]:
        """Return the last step length `a`, repeated for each coordinate, and the direction `d`."""
        return {"a": np.full(dimension, state[0]), "d": state[1 : 1 + dimension]}


def get_stored_matrix(state: np.ndarray, dimension: int) -> np.ndarray:
    """Return the matrix in a search's raw state, such as BFGS's inverse Hessian estimate."""
    return state[1 + 3 * dimension :].reshape(dimension, dimension)


def search_armijo(context: StepContext, direction: Array) -> Tracer:
    """Backtrack along −g until f(x + a·d) ≤ f(x) + c·a·gᵀd (Armijo, 1966)."""
    kernel, decrease_factor, c = context.kernel, context.constants[0], context.constants[1]
    set_negative_gradient(context, direction)
    slope = compute_dot(context, context.gradient, direction)
    trial, accepted = kernel.allocate_scalar(context.step_size), kernel.allocate_scalar(0.0)
    for _ in kernel.range(0, 10 * MAX_TRIALS):
        loss, _, has_moved = evaluate_trial(context, direction, trial.value)
        armijo_bound = _compute_armijo_bound(context, direction, trial.value, slope, c)
        satisfies_armijo = (loss < context.loss) & (loss <= armijo_bound)
        accepted.value = satisfies_armijo.select(trial.value, 0.0)
        kernel.break_if(satisfies_armijo | ~has_moved)
        trial.value *= decrease_factor
    return accepted.value


def search_exact(context: StepContext, direction: Array) -> Tracer:
    """Minimize the objective along −g."""
    set_negative_gradient(context, direction)
    return search_wolfe(context, direction, curvature_factor=1e-12)


def search_wolfe(
    context: StepContext, direction: Array, curvature_factor: float, is_strong: bool = True
) -> Tracer:
    """Return a length that satisfies the Wolfe conditions, or else the bracket's lower end.

    The conditions are sufficient decrease and |φ′(a)| ≤ curvature_factor·|φ′(0)|, where
    φ(a) = f(x + a·d). The weak conditions accept any positive φ′(a) too, so a step can cross a
    kink. The length doubles until it brackets a solution, then the bracket shrinks.
    """
    kernel = context.kernel
    initial_slope = compute_dot(context, context.gradient, direction)
    lower, lower_slope = kernel.allocate_scalar(0.0), kernel.allocate_scalar(initial_slope)
    upper, upper_slope = kernel.allocate_scalar(np.inf), kernel.allocate_scalar(0.0)
    trial = kernel.allocate_scalar(context.step_size)
    with kernel.if_then(initial_slope < 0):
        for trial_index in kernel.range(0, MAX_TRIALS):
            length = trial.value
            loss, gradient, _ = evaluate_trial(context, direction, length)
            slope = compute_dot(context, gradient, direction)
            armijo_bound = _compute_armijo_bound(
                context, direction, length, initial_slope, SUFFICIENT_DECREASE
            )
            satisfies_armijo = loss <= armijo_bound + ROUNDING_ERROR * abs(context.loss)
            steepness = abs(slope) if is_strong else -slope
            satisfies_wolfe = satisfies_armijo & (steepness <= -curvature_factor * initial_slope)
            is_lower_end = satisfies_wolfe | (satisfies_armijo & (slope < 0))
            for scalar, value in ((lower, length), (lower_slope, slope)):
                scalar.value = is_lower_end.select(value, scalar.value)
            for scalar, value in ((upper, length), (upper_slope, slope)):
                scalar.value = is_lower_end.select(scalar.value, value)
            width = upper.value - lower.value
            kernel.break_if(satisfies_wolfe | (width <= ROUNDING_ERROR * lower.value))
            # A secant step on φ′. Every third trial bisects, so that the bracket always shrinks.
            secant = lower_slope.value / (lower_slope.value - upper_slope.value)
            fraction = ((secant > 0) & (secant < 1) & (trial_index % 3 < 2)).select(secant, 0.5)
            trial.value = (width < np.inf).select(lower.value + fraction * width, 2 * length)
    return lower.value


def evaluate_trial(
    context: StepContext, direction: Array, length: Tracer
) -> tuple[Tracer, Array, Tracer]:
    """Return the objective and gradient at x + length·d, and whether that point differs from x.

    With bounds, the point is projected, and a coordinate that was clipped has no gradient, because
    it no longer changes with the length.
    """
    kernel, dimension = context.kernel, context.dimension
    point, result = kernel.allocate_array(dimension), kernel.allocate_array(1 + dimension)
    distance = kernel.allocate_scalar(0.0)
    for j in kernel.unrolled_range(dimension):
        point[j] = _move_coordinate(context, direction, length, j)
        distance.value += abs(point[j] - context.x[j])
    context.evaluate_value_and_gradient(point, result)
    if context.project_coordinate:
        for j in kernel.unrolled_range(dimension):
            is_free = point[j] == context.x[j] + length * direction[j]
            result[1 + j] = is_free.select(result[1 + j], 0.0)
    return result[0], result.offset(1), distance.value > 0


def _move_coordinate(
    context: StepContext, direction: Array, length: Tracer, index: Tracer | int
) -> Tracer:
    value = context.x[index] + length * direction[index]
    return context.project_coordinate(index, value) if context.project_coordinate else value


def _compute_armijo_bound(
    context: StepContext, direction: Array, length: Tracer, slope: Tracer, c: Tracer | float
) -> Tracer:
    """Return f(x) + c·gᵀ(x′ − x), where x′ is the projected trial point (Bertsekas, 1976)."""
    if not context.project_coordinate:
        return context.loss + c * length * slope
    change = context.kernel.allocate_scalar(0.0)
    for j in context.kernel.unrolled_range(context.dimension):
        displacement = _move_coordinate(context, direction, length, j) - context.x[j]
        change.value += context.gradient[j] * displacement
    return context.loss + c * change.value


def set_negative_gradient(context: StepContext, direction: Array) -> None:
    """Set `direction` to −g."""
    for j in context.kernel.unrolled_range(context.dimension):
        direction[j] = -context.gradient[j]


def compute_dot(context: StepContext, left: Array, right: Array) -> Tracer:
    """Return the dot product of two vectors of the problem's dimension."""
    total = context.kernel.allocate_scalar(0.0)
    for j in context.kernel.unrolled_range(context.dimension):
        total.value += left[j] * right[j]
    return total.value
