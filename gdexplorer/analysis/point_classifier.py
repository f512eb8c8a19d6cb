"""Classification of critical points, shared by outcomes, critical points and basin maps.

The second-derivative test decides where the equilibrated Hessian is nonsingular and stable.
Elsewhere, as at a kink or for x⁴, the value is compared with the values on surrounding spheres.
All distances are fractions of `scales`, a length for each variable, so units do not matter.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache

import numpy as np

from gdexplorer.analysis.curvature import QuadraticModel
from gdexplorer.problems.problem import Problem

RESOLUTION = 1e-7
"""Closer points are not told apart: near a minimum, values resolve only √ε of the distance."""

_MAX_HESSIAN_CHANGE = 0.2  # over a Newton step, x³ changes it by 0.5, x⁴ by 0.56 and exp by 0.63
_MAX_GRADIENT_MISFIT = 0.5  # as a fraction of the predicted change; more means a kink
_MIN_SADDLE_CURVATURE = 1e-6  # a weaker negative eigenvalue may be finite-difference error

_RADII = (2e-3, 2e-2, 1e-1)  # the next is used only if the values are too close to compare
_MIN_RADIUS_RATIO = 30  # of a sphere to the resolution
_VALUE_RTOL = 1e-14  # rounding error of a value
_VARIATION_RTOL = 1e-11  # error of the lowest value on a circle, from the angle's last refinement
_MIN_VARIATION = 1e-9  # of `value_range`; less is a flat region and not a valley or a ridge
_CONTINUITY_RATIO = 0.1  # if the variation shrinks by less with the radius, f has a pole or a jump
_SLOPE_RTOL = 1e-3  # on the smallest sphere, a fall by this fraction of the rise is a slope
_STATIONARY_RTOL = 1e-4  # of the largest gradient on the sphere
_ISOLATION_RTOL = 1e-9  # a smaller gradient on the sphere is another critical point
_KINK_RADII = (1e-6, 1e-3)
_KINK_GRADIENT_RATIO = 0.2  # between those radii, a smooth function's gradient shrinks by more
_ANGLE_REFINEMENTS = 18  # each divides the interval by 4, down to 10⁻¹¹
_MAX_AXIS_COUNT = 32

_Measure = Callable[[np.ndarray], np.ndarray]


class PointKind(IntEnum):
    """The type of a point of the minimized function."""

    NOT_CRITICAL = 0  # or, from `classify_by_curvature`, undecided
    MINIMUM = 1
    MAXIMUM = 2
    SADDLE = 3  # with one variable, a stationary point of inflection
    VALLEY = 4  # one of a line of minima
    RIDGE = 5  # one of a line of maxima
    DEGENERATE_SADDLE = 6  # one of a line of saddles
    FLAT = 7


ISOLATED_KINDS = (PointKind.MINIMUM, PointKind.MAXIMUM, PointKind.SADDLE)


def classify_by_curvature(
    problem: Problem, model: QuadraticModel, scales: np.ndarray
) -> np.ndarray:
    """Apply the second-derivative test to the stationary point that `model` predicts.

    The test holds only if the Hessian barely changes over the Newton step, which is Kantorovich's
    condition for a stationary point to exist there. The step is extended by `RESOLUTION` each way,
    to expose a kink and a curvature that is only rounding error. The caller judges its length.

    Returns
    -------
    np.ndarray
        For each point of `model`: MINIMUM, MAXIMUM, SADDLE, or NOT_CRITICAL if undecided.
    """
    if not model.is_nonsingular.any():
        return np.full(model.is_nonsingular.shape, PointKind.NOT_CRITICAL)
    # One inverse iteration turns an arbitrary vector towards the direction of least curvature.
    probe = model.solve(get_directions(len(scales))[-1] / scales)
    probe *= RESOLUTION / np.abs(probe / scales).max(axis=-1, keepdims=True)
    offsets = np.nan_to_num(
        [model.newton_step + probe, model.newton_step - probe], posinf=0, neginf=0
    )
    points = model.point + offsets

    basis = model.directions / np.sqrt(np.abs(model.eigenvalues))[..., None, :]
    signs = np.sign(model.eigenvalues)[..., None] * np.eye(len(scales))
    hessians = problem.compute_hessians(points)
    hessian_change = np.swapaxes(basis, -1, -2) @ hessians @ basis - signs
    is_stable = np.linalg.norm(hessian_change, axis=(-2, -1)) <= _MAX_HESSIAN_CHANGE

    gradient_change = problem.compute_gradients(points) - problem.compute_gradients(model.point)
    misfit = np.abs(gradient_change - (hessians @ offsets[..., None])[..., 0]) / model.weights
    predicted = model.spectral_radius * np.abs(model.weights * offsets).max(axis=-1)
    tolerance = _MAX_GRADIENT_MISFIT * predicted[..., None] + model.gradient_error
    is_smooth = (misfit <= tolerance).all(axis=-1)

    smallest, largest = model.eigenvalues[..., 0], model.eigenvalues[..., -1]
    is_indefinite = np.minimum(-smallest, largest) > _MIN_SADDLE_CURVATURE * model.spectral_radius
    kinds = np.select([smallest > 0, largest < 0, is_indefinite], ISOLATED_KINDS)
    is_certified = model.is_nonsingular & (is_stable & is_smooth).all(axis=0)
    return np.where(is_certified, kinds, PointKind.NOT_CRITICAL)


def classify_by_sampling(
    problem: Problem,
    points: np.ndarray,
    scales: np.ndarray,
    value_range: float = 0.0,
    position_error: float = 0.0,
) -> np.ndarray:
    """Classify each of `points` by the lowest and highest values on spheres around it.

    The search of a sphere is exhaustive with one or two variables, and a sample with more.

    Parameters
    ----------
    value_range
        How much the function varies over the region of interest.
    position_error
        How far each point may be from the critical point that it stands for.

    Returns
    -------
    np.ndarray
        A `PointKind` for each row of `points`.
    """
    kinds = np.full(len(points), PointKind.NOT_CRITICAL)
    if not len(points):
        return kinds
    resolution = max(RESOLUTION, 2 * position_error)
    values = problem.compute_values(points)
    inner_low, inner_high = _find_extremes(problem, points, resolution * scales) - values
    inner_variation = np.maximum(np.abs(inner_low), np.abs(inner_high))
    rounding = _VALUE_RTOL * np.abs(values)
    position_noise = inner_variation * (0.6 if position_error else 0.1)

    radii = [radius for radius in _RADII[:-1] if radius >= _MIN_RADIUS_RATIO * resolution]
    radii.append(_RADII[-1])
    gradient_norms = _compute_gradient_norms(problem, points, scales)
    largest_norms = _compute_largest_gradient_norms(problem, points, scales, radii[0])
    is_stationary = gradient_norms <= _STATIONARY_RTOL * largest_norms
    slope_noise = rounding + _SLOPE_RTOL * inner_variation + position_noise * bool(position_error)
    is_on_slope = (inner_low < -slope_noise) & (inner_high > slope_noise)
    is_on_slope |= _has_constant_gradient(problem, points, scales, max(1e-5, 2 * resolution))

    pending = np.flatnonzero(is_stationary | ~is_on_slope)
    kinds[pending] = PointKind.FLAT
    for radius in radii:
        if not len(pending):
            break
        low, high = _find_extremes(problem, points[pending], radius * scales) - values[pending]
        variation = np.maximum(np.abs(low), np.abs(high))
        noise = rounding[pending] + position_noise[pending] + _VARIATION_RTOL * variation
        continuity_bound = _CONTINUITY_RATIO * variation + rounding[pending]
        falls, rises = low < -noise, high > noise
        is_significant = variation > _MIN_VARIATION * value_range
        conclusive = {
            PointKind.NOT_CRITICAL: ~(inner_variation[pending] <= continuity_bound)
            | (falls & rises & ~is_stationary[pending]),
            PointKind.MINIMUM: low > noise,
            PointKind.MAXIMUM: high < -noise,
            PointKind.SADDLE: falls & rises,
        }
        cases = conclusive | {
            PointKind.VALLEY: rises & is_significant,
            PointKind.RIDGE: falls & is_significant,
        }
        found = np.select(list(cases.values()), list(cases), PointKind.FLAT)
        is_saddle = found == PointKind.SADDLE
        if is_saddle.any():
            is_isolated = _is_isolated(problem, points[pending[is_saddle]], scales, radius)
            line_kinds = np.where(is_significant, PointKind.DEGENERATE_SADDLE, PointKind.FLAT)
            found[is_saddle] = np.where(is_isolated, PointKind.SADDLE, line_kinds[is_saddle])
        is_conclusive = np.any(list(conclusive.values()), axis=0)
        is_updated = is_conclusive | (kinds[pending] == PointKind.FLAT)
        kinds[pending[is_updated]] = found[is_updated]
        pending = pending[~is_conclusive]
    return kinds


def is_kink(problem: Problem, points: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return whether the gradient fails to vanish towards each of the critical `points`."""
    inner, outer = (
        _compute_largest_gradient_norms(problem, points, scales, radius) for radius in _KINK_RADII
    )
    return np.asarray(~(inner <= _KINK_GRADIENT_RATIO * outer))


@lru_cache(maxsize=8)
def get_directions(dimension: int) -> np.ndarray:
    """Return fixed unit vectors, as rows: the axes, then scattered ones, each with its opposite."""
    if dimension == 1:
        return np.array([[-1.0], [1.0]])
    scattered = np.cos(np.outer(np.arange(1, 9), np.arange(1, dimension + 1) ** 1.5) ** 2)
    scattered /= np.linalg.norm(scattered, axis=1, keepdims=True)
    directions = np.vstack([np.eye(min(dimension, _MAX_AXIS_COUNT), dimension), scattered])
    return np.stack([-directions, directions], axis=1).reshape(-1, dimension)


def _find_extremes(problem: Problem, points: np.ndarray, semi_axes: np.ndarray) -> np.ndarray:
    """Return two rows: the lowest and the highest value on the sphere around each point."""
    signs = np.repeat([1.0, -1.0], len(points))
    minima = _minimize_on_spheres(
        lambda samples: signs[:, None] * problem.compute_values(samples),
        np.vstack([points, points]),
        semi_axes,
    )
    return np.asarray(signs * minima).reshape(2, len(points))


def _minimize_on_spheres(
    measure: _Measure, centers: np.ndarray, semi_axes: np.ndarray
) -> np.ndarray:
    """Return the least of `measure` on the sphere around each of `centers`.

    On a circle the best angle in each quadrant is refined, since only a thin crease may descend.
    """
    if len(semi_axes) != 2:
        return np.asarray(measure(_sample_spheres(centers, semi_axes)).min(axis=1))
    angles = np.tile(np.arange(4) * np.pi / 2, (len(centers), 1))
    offsets = np.linspace(-np.pi / 4, np.pi / 4, 9)
    for _ in range(_ANGLE_REFINEMENTS):
        candidates = (angles[..., None] + offsets).reshape(len(centers), -1)
        directions = np.stack([np.cos(candidates), np.sin(candidates)], axis=-1)
        results = measure(centers[:, None] + semi_axes * directions).reshape(*angles.shape, -1)
        angles = angles + offsets[results.argmin(axis=2)]
        offsets = offsets / 4
    return np.asarray(results.min(axis=(1, 2)))


def _sample_spheres(centers: np.ndarray, semi_axes: np.ndarray) -> np.ndarray:
    return np.asarray(centers[:, None] + semi_axes * get_directions(len(semi_axes)))


def _compute_gradient_norms(problem: Problem, points: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(problem.compute_gradients(points) * scales).max(axis=-1))


def _compute_largest_gradient_norms(
    problem: Problem, points: np.ndarray, scales: np.ndarray, radius: float
) -> np.ndarray:
    samples = _sample_spheres(points, radius * scales)
    return np.asarray(_compute_gradient_norms(problem, samples, scales).max(axis=1))


def _has_constant_gradient(
    problem: Problem, points: np.ndarray, scales: np.ndarray, radius: float
) -> np.ndarray:
    """Detect a slope from gradients, which a large constant in the values cannot hide."""
    gradients = problem.compute_gradients(points)[:, None] * scales
    changes = (
        problem.compute_gradients(_sample_spheres(points, radius * scales)) * scales - gradients
    )
    return np.asarray(np.abs(changes).max(axis=(1, 2)) < 0.1 * np.abs(gradients).max(axis=(1, 2)))


def _is_isolated(
    problem: Problem, points: np.ndarray, scales: np.ndarray, radius: float
) -> np.ndarray:
    """Return whether the sphere around each of `points` holds no other stationary point."""
    smallest = _minimize_on_spheres(
        lambda samples: _compute_gradient_norms(problem, samples, scales), points, radius * scales
    )
    largest = _compute_largest_gradient_norms(problem, points, scales, radius)
    return np.asarray(smallest > _ISOLATION_RTOL * largest)
