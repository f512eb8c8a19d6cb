"""What a function does far from a run's last point, along the rays on which it decreases."""

import numpy as np

from gdexplorer.analysis.curvature import ROUNDING_RTOL, QuadraticModel, compute_norm
from gdexplorer.analysis.diagnosis.domain import find_domain_error
from gdexplorer.analysis.diagnosis.local_analysis import LocalAnalysis
from gdexplorer.analysis.diagnosis.outcome import Cause, Outcome
from gdexplorer.analysis.diagnosis.rays import (
    RaySamples,
    get_geometric_sequence,
    normalize_rays,
    sample_rays,
)
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics
from gdexplorer.analysis.point_classifier import PointKind, classify_by_curvature

_HORIZON = 1e24  # in length scales; near 10³² a ray's own rounding error would end any decrease
_NEAR_OVERFLOW = 1e200
_MIN_DESCENT_COSINE = 1e-12
_MIN_HEADING_COSINE = 0.9  # the run follows a ray that is this close to its recent displacement
_UNDERFLOW_RATIO = 1e-8  # a slope that fell this far before reading 0 has underflowed
_SMALL_RATIO = 0.1  # a slope or a decrease has died away below this fraction of its earlier size
_NEARBY_FACTOR = 100  # in length scales; further off, a Python function's NaN is taken for ∞ − ∞
_BISECTION_ROUNDS, _BISECTION_INTERVALS = 7, 32
_POLE_RATIO = 0.05  # beside a pole, slope × remaining distance stays above this part of its start
_POLE_SHRINKAGE = 1e-5  # and above this part of its peak, which a smooth minimum soon passes
_SOLVER_ITERATIONS = 100
_CAUSES_BY_PRIORITY = (
    Cause.NEAR_INFLECTION,
    Cause.UNBOUNDED_BELOW,
    Cause.POLE,
    Cause.INFIMUM_NOT_ATTAINED,
    Cause.DOMAIN_BOUNDARY,
)


def classify_asymptotic_behavior(local: LocalAnalysis) -> Cause | None:
    """Return what ends the decrease from the last point, or None if a minimum may.

    A fit's loss is bounded below, and rays cannot show that its infimum is unattained, so a fit
    always gets None.
    """
    run = local.run
    if local.fit:
        return None
    if run.value < -_NEAR_OVERFLOW:
        return Cause.UNBOUNDED_BELOW
    rays = _get_descent_rays(local)
    lengths = np.array(
        [run.length_scale, compute_norm(local.model.newton_step), compute_norm(run.x)]
    )
    lengths = lengths[(lengths > 0) & (lengths < np.inf)]
    horizon = _HORIZON * (lengths.max() if local.model.is_nonsingular else run.length_scale)
    distances = get_geometric_sequence(run.problem, lengths.min() / 16, horizon, 2**0.5, len(rays))
    distances = np.append(0, distances)
    samples = sample_rays(run.problem, run.x, rays, distances)
    causes = [
        _classify_ray(run, ray, distances, RaySamples(*ray_samples))
        for ray, *ray_samples in zip(rays, *samples, strict=True)
    ]
    cause = next((cause for cause in _CAUSES_BY_PRIORITY if cause in causes), None)
    if cause and cause.outcome is Outcome.NO_OPTIMUM and _leads_to_minimum(run):
        return None
    return cause


def _get_descent_rays(local: LocalAnalysis) -> np.ndarray:
    run = local.run
    flattest = np.array([local.model.directions[:, 0], run.curvature.eigenvectors[:, 0]])
    others = (run.recent_displacement, local.model.newton_step, *flattest, *-flattest)
    rays = normalize_rays(-run.gradient, *(others if len(run.x) > 1 else ()))
    slopes, terms = rays @ run.gradient, np.abs(rays) @ np.abs(run.gradient)
    return np.asarray(rays[slopes < -_MIN_DESCENT_COSINE * terms])


def _leads_to_minimum(run: TrajectoryStatistics) -> bool:
    """Return whether descent curves into a local minimum that the straight rays have missed."""
    if len(run.x) == 1 or run.is_non_finite or run.is_quadratic:
        return False
    problem = run.problem
    solution = run.solve_from(run.x[None], _SOLVER_ITERATIONS)
    point = solution.points[0]
    model = QuadraticModel.from_hessian(
        point, problem.compute_gradients(point), problem.compute_hessians(point)
    )
    kind = classify_by_curvature(problem, model, np.abs(point) + ROUNDING_RTOL * run.scales)
    return bool(solution.has_stalled[0] and kind == PointKind.MINIMUM)


def _classify_ray(
    run: TrajectoryStatistics, ray: np.ndarray, distances: np.ndarray, samples: RaySamples
) -> Cause | None:
    count = _count_decreasing(samples.values, samples.slopes)
    if not count:
        return None
    rates = -samples.slopes[:count]
    if count < len(distances) and samples.values[count] != -np.inf:
        later_slopes = samples.slopes[count:]
        if later_slopes[0] != 0:
            is_finite = np.isfinite(samples.values[count] + later_slopes[0])
            if is_finite and rates[-1] <= rates[max(count - 2, 0)]:
                return None
            cause = _classify_end_of_decrease(run, ray, *distances[count - 1 : count + 1])
            if cause is not Cause.INTERMEDIATE_OVERFLOW:
                return cause
            if rates[-1] > _SMALL_RATIO * run.gradient_norms[run.steps // 2]:
                return Cause.UNBOUNDED_BELOW
        elif (later_slopes > 0).any():
            return None
        elif (later_slopes < 0).any():
            return Cause.NEAR_INFLECTION
        elif rates[-1] > _UNDERFLOW_RATIO * rates[0] and not run.problem.is_smooth:
            return None  # a flat region

    flattest = int(np.argmin(rates))
    smallest_norm = run.gradient_norms[run.full_window.indices].min()
    steepens_again = rates[flattest:].max() > 2 * rates[flattest]
    if steepens_again and compute_norm(samples.gradients[flattest]) < _SMALL_RATIO * smallest_norm:
        return Cause.NEAR_INFLECTION
    decreases = rates * distances[:count]  # proportional to the decrease between samples
    if run.problem.lower_bound == -np.inf and decreases[-3:].max() > _SMALL_RATIO * decreases.max():
        return Cause.UNBOUNDED_BELOW
    # Many rays level off in the distance. That matters only if the run is going that way.
    heading = run.recent_displacement
    is_followed = ray @ heading > _MIN_HEADING_COSINE * compute_norm(heading)
    is_valley = compute_norm(samples.gradients[count - 1]) <= compute_norm(run.gradient)
    return Cause.INFIMUM_NOT_ATTAINED if is_followed and is_valley else None


def _count_decreasing(values: np.ndarray, slopes: np.ndarray) -> int:
    """Return the number of samples on a ray before the function first stops decreasing."""
    is_decreasing = (slopes < 0) & np.isfinite(values)
    is_decreasing[1:] &= values[1:] <= values[:-1] + 8 * ROUNDING_RTOL * np.abs(values[:-1])
    return len(values) if is_decreasing.all() else int(np.argmin(is_decreasing))


def _classify_end_of_decrease(
    run: TrajectoryStatistics, ray: np.ndarray, near: float, far: float
) -> Cause | None:
    """Bracket the end of the decrease: a pole, the domain's boundary, an overflow or a minimum."""
    threshold, is_pole = -_POLE_RATIO * (run.gradient @ ray) * far, True
    for _ in range(_BISECTION_ROUNDS):
        distances = np.linspace(near, far, _BISECTION_INTERVALS + 1)
        (values,), (slopes,), _gradients = sample_rays(run.problem, run.x, ray[None], distances)
        end = min(max(_count_decreasing(values, slopes), 1), _BISECTION_INTERVALS)
        near, far = distances[end - 1 : end + 1]
        product = -slopes[end - 1] * (far - near)
        is_pole &= product > threshold
        threshold = max(threshold, _POLE_SHRINKAGE * product)  # the start may be on a plateau
        if not is_pole and np.isfinite(values[end] + slopes[end]):
            return None
    if run.problem.tree is None:
        is_overflow = far > _NEARBY_FACTOR * run.length_scale
    else:
        is_overflow = not find_domain_error(run.problem, run.x + far * ray)
    if is_overflow and not np.isfinite(values[end] + slopes[end]):
        return Cause.INTERMEDIATE_OVERFLOW
    return Cause.POLE if is_pole else Cause.DOMAIN_BOUNDARY
