"""Newton's method, BFGS and Levenberg–Marquardt, as `Search` steps.

Each function fills in the direction and returns the step length. In the state, two vectors and a
row-major matrix follow the direction. No method stops early because of the parameters' units.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.optimizers.base import StepContext
from gdexplorer.optimizers.line_search import (
    MAX_TRIALS,
    ROUNDING_ERROR,
    SUFFICIENT_DECREASE,
    compute_dot,
    evaluate_trial,
    search_wolfe,
    set_negative_gradient,
)

if TYPE_CHECKING:  # the first paint loads no compiler
    from gdexplorer.jit.kernel import Array
    from gdexplorer.jit.tracer import Tracer

_PIVOT_THRESHOLD = 1e3  # how much worse than the best equilibrated pivot a pivot may be
_DIFFERENCE_STEP = 1e-7  # relative; near the square root of the machine epsilon
_MIN_DAMPING = 1e-17  # smaller damping vanishes when it is added to the diagonal
_DAMPING_INCREASE = 4.0


def compute_newton_step(context: StepContext, direction: Array) -> Tracer:
    """Solve H·d = −g by Gauss–Jordan elimination. The length is 0 if H is singular."""
    kernel, n = context.kernel, context.dimension
    row_scales, column_scales, hessian = (direction.offset(k * n) for k in (1, 2, 3))
    _fill_matrix(context, context.compute_hessian_vector_product, hessian)
    for i in kernel.range(0, n):
        row_scales[i] = column_scales[i] = np.sqrt(abs(hessian[i * n + i]))
    set_negative_gradient(context, direction)

    length = kernel.allocate_scalar(context.step_size)
    for i in kernel.range(0, n):
        # Threshold pivoting: take the larger entry, unless only its row's unit makes it larger.
        for row in kernel.range(i + 1, n):
            candidate, current = abs(hessian[row * n + i]), abs(hessian[i * n + i])
            margin = _PIVOT_THRESHOLD * candidate * row_scales[i] - current * row_scales[row]
            is_far_better = candidate * row_scales[i] > _PIVOT_THRESHOLD * current * row_scales[row]
            with kernel.if_then(((candidate > current) & (margin >= 0)) | is_far_better):
                for j in kernel.range(0, n):
                    _swap_elements(hessian, i * n + j, row * n + j)
                _swap_elements(direction, i, row)
                _swap_elements(row_scales, i, row)
        pivot = hessian[i * n + i]
        is_nonsingular = abs(pivot) > 4 * ROUNDING_ERROR * row_scales[i] * column_scales[i]
        length.value = is_nonsingular.select(length.value, 0.0)
        for row in kernel.range(0, n):
            factor = (row == i).select(0.0, hessian[row * n + i] / pivot)
            for j in kernel.range(i, n):
                hessian[row * n + j] -= factor * hessian[i * n + j]
            direction[row] -= factor * direction[i]
    for i in kernel.range(0, n):
        direction[i] = (length.value > 0).select(direction[i] / hessian[i * n + i], 0.0)
    return length.value


def compute_bfgs_step(context: StepContext, direction: Array, is_strong: bool = True) -> Tracer:
    """Update the inverse Hessian estimate B, then search along −B·g.

    B starts as the identity (Nocedal and Wright, 2006, algorithm 6.1). With badly scaled parameters
    that can give a step too short to count, far from any minimum. So a step that would end the run
    is retried once, with B restarted from the Hessian's diagonal. `is_strong` selects the strong or
    the weak Wolfe conditions.
    """
    kernel, n = context.kernel, context.dimension
    gradient_change, product, inverse = (direction.offset(k * n) for k in (1, 2, 3))
    previous_length = context.state[0]

    def multiply_by_inverse(vector: Array, out: Array, factor: float) -> None:
        for i in kernel.range(0, n):
            out[i] = factor * compute_dot(context, inverse.offset(i * n), vector)

    for j in kernel.unrolled_range(n):
        gradient_change[j] = context.gradient[j] - gradient_change[j]
    curvature = previous_length * compute_dot(context, direction, gradient_change)
    with kernel.if_then(curvature > 0):  # otherwise the update would make B indefinite
        multiply_by_inverse(gradient_change, product, 1.0)
        weight = 1 + compute_dot(context, gradient_change, product) / curvature
        for i in kernel.range(0, n):
            for j in kernel.range(0, n):
                s_i, s_j = previous_length * direction[i], previous_length * direction[j]
                change = weight * s_i * s_j - product[i] * s_j - s_i * product[j]
                inverse[i * n + j] += change / curvature
    for j in kernel.unrolled_range(n):
        gradient_change[j] = context.gradient[j]

    multiply_by_inverse(context.gradient, direction, -1.0)
    # B is zero before the first step, and rounding can make it indefinite later.
    with kernel.if_then(~(compute_dot(context, context.gradient, direction) < 0)):
        for i in kernel.range(0, n * n):
            inverse[i] = (i % (n + 1) == 0).select(1.0, 0.0)
        set_negative_gradient(context, direction)

    length, diagonal, restart = kernel.allocate_scalar(0.0), product, kernel.allocate_array(n)
    for attempt in kernel.range(0, 2):
        length.value = search_wolfe(context, direction, 0.9, is_strong)
        kernel.break_if((attempt > 0) | ~_would_stall(context, direction, length.value))
        _estimate_inverse_diagonal(context, diagonal)
        for j in kernel.unrolled_range(n):
            restart[j] = -diagonal[j] * context.gradient[j]
        decrease = -compute_dot(context, context.gradient, restart)
        is_resolvable = decrease > ROUNDING_ERROR * abs(context.loss)
        kernel.break_if(~is_resolvable | _would_stall(context, restart, context.step_size))
        for i in kernel.range(0, n * n):
            inverse[i] = (i % (n + 1) == 0).select(diagonal[i // n], 0.0)
        for j in kernel.unrolled_range(n):
            direction[j] = restart[j]
    return length.value


def compute_levenberg_marquardt_step(context: StepContext, direction: Array) -> Tracer:
    """Solve (G + λ·D)·d = −g, raising the damping λ until the step lowers the objective.

    G is the Gauss–Newton matrix of a fit, or else the Hessian. D is the running maximum of G's
    diagonal (Moré, 1978), which makes the path independent of the parameters' units. After a step,
    λ follows the gain ratio (Nielsen, 1999). A step that would end the run is retried once, from no
    damping and the current diagonal, because a stale λ or D can be its only cause.
    """
    kernel, n, length = context.kernel, context.dimension, context.step_size
    scales, stored_damping, matrix = (direction.offset(k * n) for k in (1, 2, 3))
    initial_damping = context.constants[0]

    def update_scales(retained_fraction: float) -> None:
        for j in kernel.range(0, n):
            scale = abs(matrix[j * n + j]).fmax(retained_fraction * scales[j])
            # With no curvature, an undamped step changes the coordinate by its own magnitude.
            fallback = abs(context.gradient[j] / context.x[j])
            fallback = ((fallback > 0) & (fallback < np.inf)).select(fallback, 1.0)
            scales[j] = (scale > 0).select(scale, fallback)

    def compute_scaled_square_norm(gradient: Array) -> Tracer:
        total = kernel.allocate_scalar(0.0)
        for j in kernel.range(0, n):
            total.value += gradient[j] / scales[j] * gradient[j]
        return total.value

    _fill_matrix(context, context.compute_gauss_newton_product, matrix)
    for i in kernel.range(0, n * n):  # an undefined curvature must not block a defined gradient
        matrix[i] = (abs(matrix[i]) < np.inf).select(matrix[i], 0.0)
    update_scales(1.0)
    damping = kernel.allocate_scalar(
        (stored_damping[0] > 0).select(stored_damping[0], initial_damping)
    )
    accepted, gain_ratio, retry_count = (kernel.allocate_scalar(0.0) for _ in range(3))
    for _ in kernel.range(0, MAX_TRIALS):
        accepted.value = 0.0
        is_solved = _solve_damped_system(context, matrix, scales, damping.value, direction)
        with kernel.if_then(is_solved):
            loss, gradient, _ = evaluate_trial(context, direction, length)
            slope = compute_dot(context, context.gradient, direction)
            curvature = kernel.allocate_scalar(-slope)  # dᵀ·G·d, from the system just solved
            for j in kernel.range(0, n):
                curvature.value -= damping.value * scales[j] * direction[j] * direction[j]
            predicted_decrease = -length * (slope + length * curvature.value / 2)
            gain_ratio.value = (context.loss - loss) / abs(predicted_decrease)
            # Close to a minimum, rounding hides the objective's decrease but not the gradient's.
            square_norm = compute_scaled_square_norm(gradient)
            is_level = abs(loss - context.loss) <= ROUNDING_ERROR * abs(context.loss)
            is_closer = square_norm < 0.8 * compute_scaled_square_norm(context.gradient)
            gain_ratio.value = is_level.select(is_closer.select(1.0, 0.0), gain_ratio.value)
            is_defined = (square_norm >= 0) & (abs(loss) < np.inf)
            is_accepted = (gain_ratio.value > SUFFICIENT_DECREASE) & is_defined
            accepted.value = is_accepted.select(length, 0.0)
        would_stall = is_solved & _would_stall(context, direction, length)
        has_progressed = (accepted.value > 0) & ~would_stall
        kernel.break_if(has_progressed | (would_stall & (retry_count.value > 0)))
        damping.value *= _DAMPING_INCREASE
        with kernel.if_then(would_stall):
            retry_count.value, damping.value = 1.0, _MIN_DAMPING
            update_scales(0.0)

    excess = 2 * gain_ratio.value - 1
    next_damping = damping.value * (1 - excess * excess * excess).fmax(1 / 3)
    stored_damping[0] = (accepted.value > 0).select(next_damping.fmax(_MIN_DAMPING), 0.0)
    return accepted.value


def _solve_damped_system(
    context: StepContext, matrix: Array, scales: Array, damping: Tracer, out: Array
) -> Tracer:
    """Solve (matrix + damping·diag(scales))·out = −g, and return whether it is positive definite.

    The Cholesky factor overwrites the strict lower triangle; the upper triangle is preserved.
    """
    kernel, n = context.kernel, context.dimension
    pivots, total = kernel.allocate_array(n), kernel.allocate_scalar(0.0)
    for i in kernel.range(0, n):
        for j in kernel.range(0, i):
            total.value = matrix[j * n + i]
            for k in kernel.range(0, j):
                total.value -= matrix[i * n + k] * matrix[j * n + k]
            matrix[i * n + j] = total.value / pivots[j]
        total.value = matrix[i * n + i] + damping * scales[i]
        out[i] = -context.gradient[i]
        for k in kernel.range(0, i):
            total.value -= matrix[i * n + k] * matrix[i * n + k]
            out[i] -= matrix[i * n + k] * out[k]
        pivots[i] = np.sqrt(total.value)  # NaN if the matrix is indefinite
        out[i] /= pivots[i]
    total.value = 0.0
    for reversed_index in kernel.range(0, n):
        i = n - 1 - reversed_index
        for k in kernel.range(i + 1, n):
            out[i] -= matrix[k * n + i] * out[k]
        out[i] /= pivots[i]
        total.value += abs(out[i])
    is_solved = total.value < np.inf
    for i in kernel.range(0, n):
        out[i] = is_solved.select(out[i], 0.0)
    return is_solved


def _fill_matrix(
    context: StepContext, multiply: Callable[[Array, Array], None], matrix: Array
) -> None:
    """Fill a symmetric matrix, row by row, from its products with the basis vectors."""
    kernel, n = context.kernel, context.dimension
    basis_vector = kernel.allocate_array(n)
    for i in kernel.range(0, n):
        for j in kernel.range(0, n):
            basis_vector[j] = (j == i).select(1.0, 0.0)
        multiply(basis_vector, matrix.offset(i * n))


def _estimate_inverse_diagonal(context: StepContext, out: Array) -> None:
    """Write 1/|∂²f/∂xⱼ²| for each coordinate, from forward differences of the gradient."""
    kernel, n = context.kernel, context.dimension
    point, result = kernel.allocate_array(n), kernel.allocate_array(1 + n)
    for i in kernel.range(0, n):
        partial = context.gradient[i]
        magnitude = (abs(context.x[i]) > 0).select(context.x[i], context.loss / partial)
        difference = _DIFFERENCE_STEP * abs(magnitude)
        for j in kernel.range(0, n):
            point[j] = context.x[j] + (j == i).select(difference, 0.0)
        context.evaluate_value_and_gradient(point, result)
        change = abs(result[1 + i] - partial).fmax(ROUNDING_ERROR * abs(partial))
        out[i] = (difference / change < np.inf).select(difference / change, 1.0)


def _would_stall(context: StepContext, direction: Array, length: Tracer) -> Tracer:
    """Return whether the stopping rule would treat the step length·d as no change."""
    moved_count = context.kernel.allocate_scalar(0.0)
    for j in context.kernel.range(0, context.dimension):
        change = abs(context.x[j] + length * direction[j] - context.x[j])
        moved_count.value += (change > context.get_stall_threshold(j)).select(1.0, 0.0)
    return moved_count.value < 1


def _swap_elements(array: Array, i: Tracer, j: Tracer) -> None:
    array[i], array[j] = array[j], array[i]
