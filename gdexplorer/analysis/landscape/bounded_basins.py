"""The labels of a basin map under bounds, where a minimum need not be a stationary point.

The watershed of the unconstrained landscape does not apply. Instead the runs' final points are
refined by projected descent, and each result is compared with the feasible points around it.
"""

import numpy as np

from gdexplorer.analysis.landscape.basin_labels import DIVERGED, NOT_CONVERGED, UNDEFINED
from gdexplorer.analysis.landscape.multistart import FinalStates
from gdexplorer.analysis.landscape.normalized_objective import (
    NormalizedObjective,
    cluster_points,
    compute_norms,
    compute_value_range,
)
from gdexplorer.analysis.landscape.watershed import MINIMUM_RADIUS, NO_MINIMUM, Minima
from gdexplorer.analysis.point_classifier import PointKind
from gdexplorer.engine.solver import solve_reference
from gdexplorer.problems.bounds import Bounds
from gdexplorer.problems.proximal import create_box

_BINS_PER_VIEW = 32
_MAX_BINS = 256  # the fullest ones are refined
_SOLVER_ITERATIONS = 1_000
_NEAR_DISTANCE = 0.02  # in normalized units, like the other distances
_SECTION_RADIUS = 0.1  # of a valley
_EQUAL_VALUE_RTOL = 1e-12  # of the range of the initial values
_ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)


def label_bounded_states(
    objective: NormalizedObjective, bounds: Bounds, states: FinalStates, is_stochastic: bool
) -> tuple[np.ndarray, Minima]:
    """Return each start's label, and the minima within `bounds` that the runs lead to."""
    points = objective.normalize_points(states.points)
    is_finite = np.isfinite(states.values + points.sum(axis=1))
    cells = np.floor(np.nan_to_num(points).clip(-1e6, 1e6) * _BINS_PER_VIEW)
    _, firsts, bins, counts = np.unique(
        np.where(is_finite, cells @ [1, 2**27][: objective.dimension], -np.inf),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    refined = np.sort(np.argsort(-counts)[:_MAX_BINS])
    refined = refined[is_finite[firsts[refined]]]
    bin_labels = np.full(len(counts), NO_MINIMUM)
    tolerance = _EQUAL_VALUE_RTOL * compute_value_range(states.initial_values)
    bin_labels[refined], minima = _find_minima(
        objective.subsampled, bounds, states.points[firsts[refined]], tolerance
    )

    labels = bin_labels[bins]
    targets = np.vstack([minima.points, np.full(objective.dimension, np.nan)])[labels]
    radii = np.append(np.where(minima.is_extended, _SECTION_RADIUS, _NEAR_DISTANCE), 0)[labels]
    is_approaching = (states.values < states.initial_values) & (
        (states.values < states.halfway_values) | is_stochastic
    )
    is_valid = (labels >= 0) & ((compute_norms(points - targets) <= radii) | is_approaching)
    is_moving = states.values != states.halfway_values
    is_escaping = (labels < 0) & (compute_norms(points - 0.5) > 1) & is_moving
    failures = np.where(~is_finite | is_escaping, DIVERGED, NOT_CONVERGED)
    labels = np.where(is_valid, labels, failures)
    return np.where(np.isnan(states.initial_values), UNDEFINED, labels), minima


def _find_minima(
    objective: NormalizedObjective, bounds: Bounds, starts: np.ndarray, tolerance: float
) -> tuple[np.ndarray, Minima]:
    """Descend from each of `starts`. Return the label of each one's minimum, and the minima."""
    problem, box = objective.problem, create_box(objective.problem, bounds)
    assert box
    if len(starts):
        starts = solve_reference(problem, starts, _SOLVER_ITERATIONS, bounds).points
    ring = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])[:, : objective.dimension]
    neighbors = box.project_points(starts[:, None] + MINIMUM_RADIUS * objective.spans * ring)
    is_apart = compute_norms((neighbors - starts[:, None]) / objective.spans) > MINIMUM_RADIUS / 2
    values = problem.compute_values(starts)
    rises = problem.compute_values(neighbors) - values[:, None]
    is_minimum = np.isfinite(values) & ~(rises < -tolerance).any(axis=1)
    is_minimum &= compute_norms(objective.normalize_points(starts)) < 1e6  # or else it has escaped
    is_valley = (is_apart & (rises <= tolerance)).any(axis=1)

    points, labels = objective.normalize_points(starts), np.full(len(starts), NO_MINIMUM)
    firsts: list[int] = []
    for is_member, radius in ((~is_valley, MINIMUM_RADIUS), (is_valley, _SECTION_RADIUS)):
        members = np.flatnonzero(is_minimum & is_member)
        representatives, clusters = cluster_points(points[members], radius)
        labels[members] = len(firsts) + clusters
        firsts += members[representatives].tolist()
    kinds = np.where(is_valley[firsts], PointKind.VALLEY, PointKind.MINIMUM)
    return labels, Minima(points[firsts], values[firsts], kinds)
