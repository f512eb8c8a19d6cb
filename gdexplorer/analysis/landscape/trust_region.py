"""A compiled trust-region Newton method, whose steps are short enough to stay in one basin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.analysis.landscape.normalized_objective import NormalizedObjective
from gdexplorer.jit.compiler import compile_kernel
from gdexplorer.problems.objective import (
    HESSIAN_VECTOR_PRODUCT,
    VALUE,
    VALUE_AND_GRADIENT,
    ObjectiveGraph,
    Quantity,
)

if TYPE_CHECKING:
    from gdexplorer.jit.kernel import Array, Kernel
    from gdexplorer.jit.tracer import Operand, Tracer

MAX_DISTANCE = 1e6
"""A search that gets this many views away is abandoned."""

_INITIAL_RADIUS = 0.004
_MIN_STEP = 1e-11
_MAX_ITERATIONS = 150
_MIN_NEGATIVE_CURVATURE = 1e-2  # of the largest eigenvalue


def minimize_trust_region(
    objective: NormalizedObjective, initial_points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the normalized point that each search ends at, and the length of its last step."""
    source = objective.problem.objective
    points, step_lengths = (
        np.array(initial_points, dtype=float, order="C"),
        np.empty(len(initial_points)),
    )
    compile_kernel(_emit_searches, source.graph)(
        points=points,
        step_lengths=step_lengths,
        count=len(points),
        corner=objective.corner,
        spans=objective.spans,
        **source.arguments,
    )
    source.raise_pending_exception()
    return points, step_lengths


def _emit_searches(kernel: Kernel, graph: ObjectiveGraph) -> None:
    variables = range(len(graph.variables))
    for index in kernel.range(0, kernel.declare_int("count")):
        point = kernel.declare_float_array("points").offset(index * len(variables))
        trial, radius = (
            kernel.allocate_array(len(variables)),
            kernel.allocate_scalar(_INITIAL_RADIUS),
        )
        for _ in kernel.range(0, _MAX_ITERATIONS):
            value, gradient, hessian = _emit_derivatives(kernel, graph, point)
            step = _emit_step(gradient, hessian, radius.value)
            for j in variables:
                trial[j] = point[j] + step[j]
            is_lower = _emit_evaluation(kernel, graph, VALUE, trial)[0] < value
            for j in variables:
                point[j] = is_lower.select(trial[j], point[j])
            length = kernel.declare_float_array("step_lengths")[index] = np.sqrt(
                emit_dot(step, step)
            )
            radius.value = is_lower.select(2 * length, length / 4)
            coordinates = [point[j] for j in variables]
            is_in_range = emit_dot(coordinates, coordinates) < MAX_DISTANCE**2
            kernel.break_if(~((length > _MIN_STEP) & is_in_range))


def _emit_step(gradient: list[Tracer], hessian: list[list[Tracer]], radius: Tracer) -> list[Tracer]:
    """Return the Newton step with absolute eigenvalues, cut to `radius` along each eigenvector."""
    eigenvalues, eigenvectors = _emit_eigenpairs(hessian)
    # Beside a valley such as x²y²'s, a tiny negative eigenvalue would drive the search along it.
    floor, lengths = _MIN_NEGATIVE_CURVATURE * eigenvalues[0].fmax(eigenvalues[-1]), []
    for eigenvalue, eigenvector in zip(eigenvalues, eigenvectors, strict=True):
        slope = emit_dot(gradient, eigenvector)
        curvature = (eigenvalue < 0).select(abs(eigenvalue).fmax(floor), eigenvalue)
        lengths.append(_zero_if_non_finite(slope / curvature.fmax(abs(slope) / radius)))
    return [-emit_dot(lengths, components) for components in zip(*eigenvectors, strict=True)]


def _emit_eigenpairs(hessian: list[list[Tracer]]) -> tuple[list[Tracer], list[list[Operand]]]:
    """Return the eigenvalues and eigenvectors. For two variables, one Jacobi rotation suffices."""
    if len(hessian) == 1:
        return hessian[0], [[1.0]]
    (a, b), (_, c) = hessian
    ratio = (c - a) / (2 * b)
    tangent = _zero_if_non_finite(
        (ratio < 0).select(-1.0, 1.0) / (abs(ratio) + np.sqrt(1 + ratio * ratio))
    )
    cosine = 1 / np.sqrt(1 + tangent * tangent)
    sine = tangent * cosine
    return [a - tangent * b, c + tangent * b], [[cosine, -sine], [sine, cosine]]


def _emit_derivatives(
    kernel: Kernel, graph: ObjectiveGraph, point: Array
) -> tuple[Tracer, list[Tracer], list[list[Tracer]]]:
    """Return the value, the gradient and the Hessian, in normalized coordinates."""
    variables, spans = range(len(graph.variables)), kernel.declare_constant_array("spans")
    outputs, hessian = _emit_evaluation(kernel, graph, VALUE_AND_GRADIENT, point), []
    for i in variables:
        direction = kernel.allocate_array(len(variables))
        for j in variables:
            direction[j] = float(i == j)
        row = _emit_evaluation(kernel, graph, HESSIAN_VECTOR_PRODUCT, point, direction)
        hessian.append([_zero_if_non_finite(row[j] * (spans[i] * spans[j])) for j in variables])
    return outputs[0], [outputs[1 + j] * spans[j] for j in variables], hessian


def _emit_evaluation(
    kernel: Kernel,
    graph: ObjectiveGraph,
    quantity: Quantity,
    point: Array,
    direction: Array | None = None,
) -> Array:
    corner, spans = kernel.declare_constant_array("corner"), kernel.declare_constant_array("spans")
    x = kernel.allocate_array(len(graph.variables))
    outputs = kernel.allocate_array(quantity.count_outputs(len(graph.variables)))
    for j in range(len(graph.variables)):
        x[j] = corner[j] + point[j] * spans[j]
    graph.trace(kernel, quantity, x, outputs, direction)
    return outputs


def emit_dot(a: Sequence[Tracer], b: Sequence[Operand]) -> Tracer:
    """Return the traced inner product of two vectors."""
    first, *others = (left * right for left, right in zip(a, b, strict=True))
    return sum(others, first)


def _zero_if_non_finite(number: Tracer) -> Tracer:
    return (abs(number) < np.inf).select(number, 0.0)
