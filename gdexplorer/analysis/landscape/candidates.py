"""Vectorized refinement and classification of candidate critical points, in normalized units."""

import numpy as np

from gdexplorer.analysis.curvature import QuadraticModel
from gdexplorer.analysis.landscape.normalized_objective import (
    NormalizedObjective,
    cluster_points,
    compute_norms,
)
from gdexplorer.analysis.point_classifier import (
    ISOLATED_KINDS,
    PointKind,
    classify_by_curvature,
    classify_by_sampling,
)

_MAX_NEWTON_ITERATIONS = 120
_MAX_STEP = 0.1
_CONVERGED_STEP = 1e-11
_ACCEPTED_STEP = 1e-5  # at a degenerate point, Newton's method converges only linearly
_STATIONARY_STEP = 1e-6
_EIGENVALUE_RTOL = 1e-14
_ELLIPSOID_ITERATIONS = {1: 45, 2: 220}  # by dimension: enough to reach the rounding error
_ROUNDING_UNIT = 1e-5
_MAX_SAMPLED_POINTS = 300
_SAMPLING_CLUSTER_RADIUS = 0.02
_MAX_MERGE_DISTANCE = 0.08  # how far rounding can spread one very flat minimum
_MERGE_VALUE_RTOL, _MERGE_GRADIENT_RTOL = 1e-12, 1e-7  # of the value range


def find_stationary_points(
    objective: NormalizedObjective, initial_points: np.ndarray
) -> np.ndarray:
    """Solve ∇f = 0 by Newton's method, which finds saddles and maxima too. Failures are NaN."""
    points, step_lengths = initial_points.copy(), np.full(len(initial_points), np.inf)
    active = np.arange(len(points))
    for _ in range(_MAX_NEWTON_ITERATIONS):
        if not len(active):
            break
        hessians = np.nan_to_num(objective.compute_hessians(points[active]), posinf=0.0, neginf=0.0)
        eigenvalues, eigenvectors = np.linalg.eigh(hessians)
        components = np.einsum(
            "nji,nj->ni", eigenvectors, objective.compute_gradients(points[active])
        )
        largest = np.abs(eigenvalues).max(axis=1)
        is_curved = np.abs(eigenvalues) > _EIGENVALUE_RTOL * largest[:, None]
        steps = -np.einsum(
            "nij,nj->ni", eigenvectors, np.where(is_curved, components / eigenvalues, 0.0)
        )
        step_lengths[active] = compute_norms(steps)
        points[active] += steps * np.minimum(_MAX_STEP / step_lengths[active], 1.0)[:, None]
        # A gradient component with no curvature never vanishes.
        has_slope = compute_norms(np.where(is_curved, 0.0, components)) > _STATIONARY_STEP * largest
        step_lengths[active[has_slope & (step_lengths[active] <= _CONVERGED_STEP)]] = np.nan
        is_near_view = compute_norms(points[active] - 0.5) < 1
        active = active[(step_lengths[active] > _CONVERGED_STEP) & is_near_view]
    return np.where((step_lengths < _ACCEPTED_STEP)[:, None], points, np.nan)


def minimize_ellipsoid(
    objective: NormalizedObjective, initial_points: np.ndarray, radius: float, sign: float = 1.0
) -> np.ndarray:
    """Minimize `sign` times the objective within `radius` of each point, by the ellipsoid method.

    Each gradient rules out half of an ellipse. The method needs no smoothness, so it finds kinks.
    """
    dimension, points = objective.dimension, initial_points.copy()
    transforms = np.tile(radius * np.eye(dimension), (len(points), 1, 1))  # unit disc to ellipse
    axial_factor, transverse_factor = dimension / (dimension + 1), (4 / 3) ** 0.5
    best_points, best_values = points.copy(), sign * objective.compute_values(points)
    for _ in range(len(points) and _ELLIPSOID_ITERATIONS[dimension]):
        normals = np.einsum("nji,nj->ni", transforms, sign * objective.compute_gradients(points))
        normals = normals / compute_norms(normals)[:, None]
        normals[~np.isfinite(normals)] = 0.0
        ascents = np.einsum("nij,nj->ni", transforms, normals)
        points -= ascents / (dimension + 1)
        transforms *= transverse_factor
        transforms += (axial_factor - transverse_factor) * ascents[:, :, None] * normals[:, None, :]
        values = sign * objective.compute_values(points)
        is_lower = values < best_values
        best_points[is_lower], best_values[is_lower] = points[is_lower], values[is_lower]
    return best_points


def classify_candidates(
    objective: NormalizedObjective, points: np.ndarray, value_range: float
) -> np.ndarray:
    """Return a `PointKind` for each of `points`. A flat region counts as NOT_CRITICAL."""
    problem, scales = objective.problem, objective.spans
    kinds = np.full(len(points), PointKind.NOT_CRITICAL)
    if not len(points):
        return kinds
    # A search never lands exactly on a removable singularity such as sin(x)/x's; rounding does.
    x, unit = (
        objective.denormalize_points(points),
        10.0 ** np.floor(np.log10(_ROUNDING_UNIT * scales)),
    )
    is_defined = np.isfinite(problem.compute_values([x, np.round(x / unit) * unit])).all(axis=0)

    model = QuadraticModel.from_hessian(
        x, problem.compute_gradients(x), problem.compute_hessians(x)
    )
    is_stationary = is_defined & (compute_norms(model.newton_step / scales) < _STATIONARY_STEP)
    kinds[is_stationary] = classify_by_curvature(problem, model, scales)[is_stationary]

    pending = np.flatnonzero(is_defined & (kinds == PointKind.NOT_CRITICAL))
    # So many can only lie along a line or on a flat region, where one stands for its neighbors.
    radius = _SAMPLING_CLUSTER_RADIUS if len(pending) > _MAX_SAMPLED_POINTS else 0.0
    representatives, labels = cluster_points(points[pending], radius)
    sampled = classify_by_sampling(problem, x[pending[representatives]], scales, value_range)
    sampled[sampled == PointKind.FLAT] = PointKind.NOT_CRITICAL
    kinds[pending] = np.where(np.isin(sampled, ISOLATED_KINDS), PointKind.NOT_CRITICAL, sampled)[
        labels
    ]
    kinds[pending[representatives]] = sampled
    return kinds


def find_duplicates(
    objective: NormalizedObjective, others: np.ndarray, point: np.ndarray, value_range: float
) -> np.ndarray:
    """Return which of `others` are `point` again: close to it, with a flat objective between."""
    is_duplicate = compute_norms(others - point) < _MAX_MERGE_DISTANCE
    if is_duplicate.any():
        between = 0.618 * others[is_duplicate] + 0.382 * point  # off any symmetric midpoint
        value = objective.compute_values(point)
        is_equal = np.isclose(
            objective.compute_values(between),
            value,
            rtol=1e-15,
            atol=_MERGE_VALUE_RTOL * value_range,
        )
        gradient_norms = compute_norms(objective.compute_gradients(between))
        is_duplicate[is_duplicate] = is_equal & (
            gradient_norms <= _MERGE_GRADIENT_RTOL * value_range
        )
    return is_duplicate
