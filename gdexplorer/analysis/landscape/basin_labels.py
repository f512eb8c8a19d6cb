"""The label of each start of a basin map, decided from the final state of its run.

Both passes over the starts are compiled. In NumPy they would take some eighty passes, each of
which waits for the GIL while the window paints.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.analysis.landscape.multistart import FinalStates
from gdexplorer.analysis.landscape.normalized_objective import cluster_points
from gdexplorer.analysis.landscape.trust_region import emit_dot, minimize_trust_region
from gdexplorer.analysis.landscape.watershed import (
    MARGIN,
    MINIMUM_RADIUS,
    NO_MINIMUM,
    Minima,
    Watershed,
    get_cell_index,
)
from gdexplorer.analysis.point_classifier import PointKind
from gdexplorer.engine.config import RunConfig
from gdexplorer.jit.compiler import compile_kernel

if TYPE_CHECKING:
    from gdexplorer.jit.kernel import Kernel
    from gdexplorer.jit.tracer import Tracer

DIVERGED, NOT_CONVERGED, UNDEFINED = -1, -2, -3

_OFF_GRID = NO_MINIMUM - 1
_NEAR_DISTANCE = 0.02  # in normalized units
_EQUAL_VALUE_RTOL = 1e-6  # of the value range
_CONVERGED_DIGITS = 12  # that a run gains before it stops
_SECTIONS_PER_VIEW = 5  # odd, so that a valley along the middle of the view is not split lengthwise


def label_final_states(
    watershed: Watershed, states: FinalStates, config: RunConfig, iterations: int
) -> tuple[np.ndarray, np.ndarray, Minima]:
    """Return each start's label and estimated number of steps, and the minima.

    The last starts are probes, one beside each known minimum, which show whether the optimizer is
    stable there.
    """
    objective, count = watershed.objective, len(states.steps)
    labels, estimated_steps = np.empty(count, dtype=np.int64), np.empty(count)
    arguments = {
        "points": states.points.T,
        "gradients": states.gradients.T,
        "steps": states.steps,
        "initial_values": states.initial_values,
        "halfway_values": states.halfway_values,
        "values": states.values,
        "corner": objective.corner,
        "spans": objective.spans,
        "count": count,
        "iterations": iterations,
        "labels": labels,
    }
    compile_kernel(_emit_grid_lookup, objective.dimension)(
        **arguments,
        **_pack_minima(watershed.minima),
        cell_labels=watershed.cell_labels,
        side=len(watershed.cell_labels),
    )
    outside = np.flatnonzero(labels == _OFF_GRID)
    outside_points = objective.normalize_points(states.points.T.take(outside, axis=1).T)
    labels[outside], minima = watershed.label_outside_points(outside_points)
    compile_kernel(_emit_label_validation, objective.dimension)(
        **arguments,
        **_pack_minima(minima),
        extended_labels=np.flatnonzero(minima.is_extended).astype(np.int64),
        extended_count=np.count_nonzero(minima.is_extended),
        is_stable=np.ones(len(minima.points) + 1),
        first_probe=count - len(watershed.minima.points),
        is_stochastic=float(config.is_stochastic),
        value_range=watershed.value_range,
        estimated_steps=estimated_steps,
    )
    return labels, estimated_steps, minima


def split_valleys(
    watershed: Watershed, final_points: np.ndarray, labels: np.ndarray, minima: Minima
) -> Minima:
    """Give each section of a valley its own minimum, and update `labels` in place.

    Starts that descend into one valley end at different points of it, so no one point stands for
    them all.
    """
    objective = watershed.objective
    for label in np.flatnonzero(minima.kinds == PointKind.VALLEY):
        members = np.flatnonzero(labels == label)
        if not len(members):
            continue
        columns = objective.normalize_points(final_points.T.take(members, axis=1).T).T
        # The bins cover the view and one view's width on each side.
        indices = ((columns.clip(-1, 2) + 1) * _SECTIONS_PER_VIEW).astype(np.intp)
        bins = indices[0] * (3 * _SECTIONS_PER_VIEW + 1) + indices[-1]
        counts = np.bincount(bins)
        occupied = np.flatnonzero(counts)
        sums = np.column_stack([np.bincount(bins, column)[occupied] for column in columns])
        centers = sums / counts[occupied, None]
        centers = minimize_trust_region(objective, centers)[0]
        representatives, sections = cluster_points(centers, 0.25 / _SECTIONS_PER_VIEW)
        first, *others = centers[representatives]
        bin_labels = np.empty_like(counts)
        bin_labels[occupied] = np.where(sections > 0, len(minima.points) - 1 + sections, label)
        labels[members] = bin_labels[bins]
        minima = Minima(
            np.vstack([minima.points, *others]),
            np.append(minima.values, [minima.values[label]] * len(others)),
            np.append(minima.kinds, [PointKind.VALLEY] * len(others)).astype(int),
        )
        minima.points[label] = first
    return minima


def _pack_minima(minima: Minima) -> dict[str, np.ndarray]:
    """Return kernel arguments indexed by label + 1, so that each has an entry for `NO_MINIMUM`."""
    return {
        "minimum_points": np.append(np.full(minima.points.shape[1], np.nan), minima.points),
        "minimum_values": np.append(np.nan, minima.values),
        "is_extended": np.append(0.0, minima.is_extended),
    }


class _TracedFinalState:
    """The final state of the run from start `index`, inside a kernel."""

    def __init__(self, kernel: Kernel, dimension: int, index: Tracer) -> None:
        self._kernel = kernel
        offsets = [j * kernel.declare_int("count") + index for j in range(dimension)]
        corner, spans = map(kernel.declare_constant_array, ("corner", "spans"))
        points, gradients = map(kernel.declare_float_array, ("points", "gradients"))
        self.point = [(points[offsets[j]] - corner[j]) / spans[j] for j in range(dimension)]
        self.steps = kernel.declare_int_array("steps")[index]
        self.initial_value = kernel.declare_float_array("initial_values")[index]
        self.halfway_value = kernel.declare_float_array("halfway_values")[index]
        self.value = kernel.declare_float_array("values")[index]

        total = sum([*self.point, *(gradients[offset] for offset in offsets)], self.value)
        self.is_finite = abs(total) < np.inf
        self.has_stopped = self.steps < kernel.declare_int("iterations")
        self.has_decreased = self.value < self.initial_value
        from_center = [coordinate - 0.5 for coordinate in self.point]
        self.is_far = emit_dot(from_center, from_center) > 1
        self.is_on_grid = abs(from_center[0]).fmax(abs(from_center[-1])) < 0.5 + MARGIN

    def compute_distance(self, label: Tracer) -> Tracer:
        """Return the distance to the minimum with this label: NaN for `NO_MINIMUM`."""
        minimum = self._kernel.declare_float_array("minimum_points").offset(
            (label + 1) * len(self.point)
        )
        differences = [minimum[j] - coordinate for j, coordinate in enumerate(self.point)]
        distance: Tracer = np.sqrt(emit_dot(differences, differences))
        return distance

    def compute_value_gap(self, label: Tracer) -> Tracer:
        return abs(self.value - self._kernel.declare_float_array("minimum_values")[label + 1])

    def has_stopped_at(self, label: Tracer) -> Tracer:
        is_at_minimum = self.compute_distance(label) < MINIMUM_RADIUS
        return self.has_stopped & (self.value <= np.inf) & is_at_minimum


def _emit_grid_lookup(kernel: Kernel, dimension: int) -> None:
    """Label each final point with the minimum that lies downhill of it."""
    for index in kernel.range(0, kernel.declare_int("count")):
        state = _TracedFinalState(kernel, dimension, index)
        cell = get_cell_index(state.point, kernel.declare_int("side"))
        label = kernel.declare_int_array("cell_labels")[cell]
        is_ascending = (state.value > state.halfway_value) & ~state.has_decreased
        may_converge = state.is_finite & ~(is_ascending & state.is_far)
        candidate = may_converge.select(state.is_on_grid.select(label, _OFF_GRID), NO_MINIMUM)
        kernel.declare_int_array("labels")[index] = state.has_stopped_at(label).select(
            label, candidate
        )


def _emit_label_validation(kernel: Kernel, dimension: int) -> None:
    """Keep a label only if the run is at or approaching that minimum, and is stable there."""
    labels, is_stable = kernel.declare_int_array("labels"), kernel.declare_float_array("is_stable")
    value_range = kernel.declare_float("value_range")
    is_stochastic = kernel.declare_float("is_stochastic") > 0
    is_extended = kernel.declare_float_array("is_extended").offset(1)
    estimated_steps = kernel.declare_float_array("estimated_steps")
    for reverse_index in kernel.range(0, kernel.declare_int("count")):
        index = kernel.declare_int("count") - 1 - reverse_index  # so that the probes come first
        state = _TracedFinalState(kernel, dimension, index)
        for j in kernel.range(0, kernel.declare_int("extended_count")):
            extended = kernel.declare_int_array("extended_labels")[
                j
            ]  # the grid may miss part of it
            is_as_low = state.compute_value_gap(extended) <= _EQUAL_VALUE_RTOL * value_range
            labels[index] = ((labels[index] < 0) & is_as_low).select(extended, labels[index])
        label = labels[index]

        # An extended minimum has no one position, so the value gap stands in for the distance.
        gap_distance = np.sqrt(state.compute_value_gap(label) / value_range)
        distance = (is_extended[label] > 0).select(gap_distance, state.compute_distance(label))
        is_near, probed = distance <= _NEAR_DISTANCE, index - kernel.declare_int("first_probe")
        with kernel.if_then(probed >= 0):  # one probe says nothing about a whole valley
            has_stayed = (abs(label - probed) < 1) & (is_near | is_stochastic)
            is_stable[probed + 1] = (has_stayed | (is_extended[probed] > 0)).select(1.0, 0.0)

        is_approaching = state.has_decreased & ((state.value < state.halfway_value) | is_stochastic)
        is_valid = (label >= 0) & (is_near | is_approaching) & (is_stable[label + 1] > 0)
        has_diverged = ~state.is_finite | ((label < 0) & state.is_far)
        failure = has_diverged.select(DIVERGED, NOT_CONVERGED)
        result = (is_valid | state.has_stopped_at(label)).select(label, failure)
        labels[index] = (state.initial_value <= np.inf).select(result, UNDEFINED)

        estimated_steps[index] = state.steps
        with kernel.if_then(~state.has_stopped):
            # The distance shrinks by about the same factor at each step, so extrapolate.
            digits = np.minimum(np.maximum(-np.log10(distance / 2), 0.1), _CONVERGED_DIGITS)
            estimated_steps[index] = kernel.declare_int("iterations") * _CONVERGED_DIGITS / digits
