"""The minimum that lies downhill of each point of a view. It does not depend on the optimizer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gdexplorer.analysis.landscape.candidates import (
    classify_candidates,
    find_duplicates,
    minimize_ellipsoid,
)
from gdexplorer.analysis.landscape.normalized_objective import (
    NormalizedObjective,
    cluster_points,
    compute_norms,
    compute_value_range,
)
from gdexplorer.analysis.landscape.trust_region import MAX_DISTANCE, minimize_trust_region
from gdexplorer.analysis.point_classifier import PointKind

NO_MINIMUM = -1
"""The label of a point from which the descent finds no minimum."""

MINIMUM_RADIUS = 1e-3
"""Normalized points this close are the same minimum."""

MARGIN = 0.15
"""The grid reaches this far past each side of the view."""

_GRID_BUDGET_NS, _MAX_GRID_SIDE = 1e7, 144
_MAX_SINKS = 600
_GRADIENT_STEPS = 6
_POINTER_JUMPS = 11  # enough to follow a chain of 2,048 cells
_ELLIPSOID_RADII = (0.03, 1.5)
_MAX_ELLIPSOID_DISTANCE = 1e3
_MAX_VALLEY_DISTANCE = 2  # further out, a valley that keeps descending would pass for a level one
_FLAT_PROBE = np.array([1e-6, 6.18e-7])  # off the diagonal, which a valley is likely to follow
_GRADIENT_RTOL, _EQUAL_VALUE_RTOL, _NEAR_VALUE_RTOL = 1e-9, 1e-7, 1e-3  # of the value range


@dataclass(frozen=True, eq=False)
class Minima:
    """Normalized minima. A valley or a flat region of equal minima has one entry.

    Attributes
    ----------
    kinds
        `PointKind.MINIMUM`, `VALLEY` or `FLAT` for each row of `points`.
    """

    points: np.ndarray
    values: np.ndarray
    kinds: np.ndarray

    @property
    def is_extended(self) -> np.ndarray:
        """Whether each entry stands for many points."""
        return np.asarray(self.kinds != PointKind.MINIMUM)


@dataclass(frozen=True, eq=False)
class Watershed:
    """A grid whose `cell_labels` are indices into `minima`, or `NO_MINIMUM`."""

    objective: NormalizedObjective
    minima: Minima
    cell_labels: np.ndarray
    value_range: float
    lowest_value: float

    def label_outside_points(self, points: np.ndarray) -> tuple[np.ndarray, Minima]:
        """Return the labels of points off the grid, and `minima` with any new ones appended."""
        if not len(points):
            return np.empty(0, dtype=int), self.minima
        keys = _compute_bin_keys(points)
        unique_keys, counts = np.unique(keys, return_counts=True)
        bins = np.searchsorted(unique_keys, keys)
        representatives = np.empty(len(counts), dtype=int)
        representatives[bins] = np.arange(len(keys))
        largest = np.argsort(-counts)[:_MAX_SINKS]
        labels = np.full(len(counts), NO_MINIMUM)
        labels[largest], minima = _refine_minima(
            self.objective,
            points[representatives[largest]],
            self.minima,
            self.value_range,
            self.lowest_value,
        )
        return labels[bins], minima


@lru_cache(maxsize=2)
def compute_watershed(full_objective: NormalizedObjective) -> Watershed:
    """Label a grid over the view with the minimum that steepest descent reaches from each cell."""
    objective = full_objective.subsampled
    side, dimension = (
        objective.choose_grid_side(_GRID_BUDGET_NS, _MAX_GRID_SIDE),
        objective.dimension,
    )
    points = (objective.make_grid(side) * (1 + 2 * MARGIN) - MARGIN).reshape(-1, dimension)
    values = objective.compute_values(points)
    value_range, lowest = compute_value_range(values), float(np.fmin.reduce(values))

    # Each cell points to the cell that it descends into, and pointer jumping follows the chains.
    points, values = _take_normalized_gradient_steps(
        objective, points, values, (1 + 2 * MARGIN) / side
    )
    successors = get_cell_index(list(points.T), side).astype(int)
    successors = np.where(values[successors] < values, successors, np.arange(len(successors)))
    for _ in range(_POINTER_JUMPS):
        successors = successors[successors]
    sinks, sink_indices, counts = np.unique(successors, return_inverse=True, return_counts=True)

    labels, is_lowest = np.full(len(sinks), NO_MINIMUM), values[sinks] == lowest
    largest = np.argsort(-np.where(np.isfinite(values[sinks]), counts + is_lowest, 0))[:_MAX_SINKS]
    largest = largest[np.lexsort(points[sinks[largest]].T[::-1])]  # numbered from left to right
    empty = Minima(np.empty((0, dimension)), np.empty(0), np.empty(0, dtype=int))
    labels[largest], minima = _refine_minima(
        objective, points[sinks[largest]], empty, value_range, lowest
    )
    is_unrefined = ~np.isin(np.arange(len(sinks)), largest)
    for label in np.flatnonzero(minima.is_extended):  # these have more sinks than were refined
        is_near = np.abs(values[sinks] - minima.values[label]) <= _NEAR_VALUE_RTOL * value_range
        labels[(is_unrefined & is_near) | (is_lowest & (minima.values[label] == lowest))] = label
    cell_labels = labels[sink_indices].reshape((side,) * dimension)
    return Watershed(objective, minima, cell_labels, value_range, lowest)


def get_cell_index(coordinates: Sequence[Any], side: Any) -> Any:
    """Return the flat index of the nearest cell, as a float. NaN maps to the first cell.

    The arguments may be arrays or tracers, so that a kernel can use the same mapping.
    """
    scaled = [(coordinate + MARGIN) * (side / (1 + 2 * MARGIN)) for coordinate in coordinates]
    column, *row = [np.floor(np.fmin(np.fmax(index, 0.0), side - 1)) for index in scaled]
    return column + side * row[0] if row else column


def _compute_bin_keys(points: np.ndarray) -> np.ndarray:
    """Return a key that neighbors share. The bins grow with the distance from the view."""
    offsets = points.T - 0.5
    offsets += np.copysign(1.0, offsets)
    # A float's top 16 bits are its sign, its exponent and four bits of its mantissa.
    bins = (offsets.view(np.uint64) >> 48).astype(np.uint32)
    return np.asarray(bins[0] if len(bins) == 1 else bins[1] << 16 | bins[0])


def _take_normalized_gradient_steps(
    objective: NormalizedObjective, points: np.ndarray, values: np.ndarray, initial_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Take a few steps of steepest descent, as measured in the problem's own units."""
    lengths = np.full(len(points), initial_length)
    for _ in range(_GRADIENT_STEPS):
        directions = objective.compute_gradients(points) / objective.spans**2
        trials = points - directions * (lengths / compute_norms(directions))[:, None]
        trial_values = objective.compute_values(trials)
        is_lower = trial_values < values
        points = np.where(is_lower[:, None], trials, points)
        values = np.where(is_lower, trial_values, values)
        lengths = np.where(is_lower, lengths, lengths / 2)
    return points, values


def _refine_minima(
    objective: NormalizedObjective,
    points: np.ndarray,
    minima: Minima,
    value_range: float,
    lowest: float,
) -> tuple[np.ndarray, Minima]:
    """Descend from each of `points`. Return their labels, and `minima` with new ones appended."""
    points, last_steps = minimize_trust_region(objective, points)
    keeps_falling = objective.compute_values(2 * points) < objective.compute_values(points)
    has_escaped = (compute_norms(points) > MAX_DISTANCE) & keeps_falling
    if len(minima.kinds) and not minima.is_extended.any():
        has_escaped |= last_steps > 1  # still accelerating along a valley, where the grid has none
    labels = np.full(len(points), NO_MINIMUM)
    if has_escaped.all():
        return labels, minima
    representatives, clusters = cluster_points(points[~has_escaped], MINIMUM_RADIUS)
    points = points[~has_escaped][representatives]
    kinds = classify_candidates(objective, points, value_range)
    for radius in _ELLIPSOID_RADII:  # for the searches that a crease has stopped
        is_stuck = (kinds == PointKind.NOT_CRITICAL) & (
            compute_norms(points) < _MAX_ELLIPSOID_DISTANCE
        )
        is_stuck &= (
            compute_norms(objective.compute_gradients(points)) > _GRADIENT_RTOL * value_range
        )
        points[is_stuck] = minimize_ellipsoid(objective, points[is_stuck], radius)
        kinds[is_stuck] = classify_candidates(objective, points[is_stuck], value_range)
    values = objective.compute_values(points)
    # Of the flat regions, only the lowest holds minima. The others are plateaus.
    neighbors = points + _FLAT_PROBE[: objective.dimension]
    is_flat = ~objective.compute_gradients(np.stack([points, neighbors])).any(axis=(0, 2))
    flat_kinds = np.where(
        (values <= lowest) & (value_range > 0), PointKind.FLAT, PointKind.NOT_CRITICAL
    )
    kinds = np.where(is_flat & (kinds != PointKind.MINIMUM), flat_kinds, kinds)

    cluster_labels = np.full(len(points), NO_MINIMUM)
    for index in np.flatnonzero(
        np.isin(kinds, [PointKind.MINIMUM, PointKind.VALLEY, PointKind.FLAT])
    ):
        if kinds[index] == PointKind.MINIMUM:
            is_same = compute_norms(minima.points - points[index]) <= MINIMUM_RADIUS
            is_same |= find_duplicates(objective, minima.points, points[index], value_range)
        else:
            is_equal = np.abs(minima.values - values[index]) <= _EQUAL_VALUE_RTOL * value_range
            is_same = minima.is_extended & is_equal
            if not is_same.any() and compute_norms(points[index] - 0.5) > _MAX_VALLEY_DISTANCE:
                continue
        cluster_labels[index] = is_same.argmax() if is_same.any() else len(is_same)
        if is_same.any() and kinds[index] == PointKind.FLAT:  # its boundary resembles a valley
            minima = replace(minima, kinds=np.where(is_same, PointKind.FLAT, minima.kinds))
        elif not is_same.any():
            minima = Minima(
                np.vstack([minima.points, points[index]]),
                np.append(minima.values, values[index]),
                np.append(minima.kinds, kinds[index]),
            )
    labels[~has_escaped] = cluster_labels[clusters]
    return labels, minima
