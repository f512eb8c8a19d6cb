"""The cause of a run that ends at a stationary point: which kind of point it is.

A point that the second-derivative test does not decide is a minimum only if a bounded search
around it finds nothing lower.
"""

import numpy as np

from gdexplorer.analysis.curvature import (
    ROUNDING_RTOL,
    QuadraticModel,
    compute_curvature,
    compute_norm,
)
from gdexplorer.analysis.diagnosis import model_analysis
from gdexplorer.analysis.diagnosis.local_analysis import (
    CONVERGENCE_RTOL,
    LocalAnalysis,
    StationaryPoint,
)
from gdexplorer.analysis.diagnosis.outcome import Cause
from gdexplorer.analysis.diagnosis.rays import get_geometric_sequence, normalize_rays, sample_rays
from gdexplorer.analysis.point_classifier import (
    PointKind,
    classify_by_sampling,
    get_directions,
    is_kink,
)
from gdexplorer.problems.fit import Fit

_PERTURBATIONS = (1e-3, 3e-2)  # in scales; each is tried in two opposite directions
_MAX_PERTURBED_RESIDUAL = 5  # times the perturbation, so that a narrow peak stays on its data
_SOLVER_ITERATIONS = 60
_SOLVER_BUDGET_NS = 2e8  # per start
_MIN_SOLVER_ITERATIONS = 5
_LOWER_RTOL = 1e-10  # a value must be lower by this fraction to count
_SATURATION_RTOL = 1e-7  # of the loss; with more left to gain, the run is not yet on the plateau
_INDEFINITE_RTOL = 1e-9  # of the largest equilibrated eigenvalue
_EXACT_RTOL = 1e-20  # a predicted decrease below this fraction of the loss is a zero gradient
_FIRST_DISTANCE, _LAST_DISTANCE = 1e-4, 1e30  # in scales
_UNDERFLOW_RATIO = 1e-100  # a gradient that passed through this fraction faded, and did not jump
_PLATEAU_FACTOR = 1e3  # times the largest change that the local quadratic model allows


def classify_stationary_point(local: LocalAnalysis) -> Cause | None:
    """Return the cause if the last iterate is stationary within tolerance, or else None."""
    run, fit = local.run, local.fit
    if local.is_passing_through:
        return None
    is_network = fit is not None and fit.model.is_network
    # A network has so many redundant weights that only its loss can show that it has arrived.
    if is_network and is_exact_fit(local):
        return Cause.FLAT_MINIMUM
    point = local.stationary_point
    if point and point.kind == PointKind.MINIMUM:
        return Cause.MINIMUM
    if run.value <= run.problem.lower_bound and fit:
        return Cause.FLAT_MINIMUM
    if point is None:
        return None
    if point.kind == PointKind.MAXIMUM:
        return Cause.MAXIMUM
    if fit:
        return _classify_fit(local, fit, point)
    return Cause.SADDLE if point.kind else _classify_degenerate(local, point)


def is_on_plateau(local: LocalAnalysis) -> bool:
    """Return whether a function is far lower nearby than its local quadratic model allows."""
    run, model = local.run, local.model
    if local.fit or not run.x.any():
        return False
    rays = normalize_rays(run.gradient, run.x)
    size = compute_norm(run.x)
    distances = get_geometric_sequence(run.problem, size / 16, size, 1.1, 4)
    rays = np.vstack([rays, -rays])
    values = sample_rays(run.problem, run.x, rays, distances).values
    bounds = _bound_change(model, rays[:, None] * distances[:, None])
    return bool(
        (run.value - values > _PLATEAU_FACTOR * bounds + ROUNDING_RTOL * abs(run.value)).any()
    )


def is_minimum_by_values(local: LocalAnalysis, point: np.ndarray | None = None) -> bool:
    """Return whether sampling shows a minimum at `point`, or within tolerance of the last iterate.

    This is for a point whose gradient is undefined, such as a cone's tip, or cannot be trusted.
    """
    center, error = (local.run.x, local.rtol) if point is None else (point, 0.0)
    kind = classify_by_sampling(local.problem, center[None], local.run.scales, 0.0, error)[0]
    return bool(kind == PointKind.MINIMUM)


def is_exact_fit(local: LocalAnalysis) -> bool:
    """Return whether a fit's loss is negligible beside a constant prediction's."""
    scale = min(local.baseline_loss, local.run.initial_value)
    return local.run.value <= CONVERGENCE_RTOL**2 * scale


def _classify_fit(local: LocalAnalysis, fit: Fit, point: StationaryPoint) -> Cause | None:
    run = local.run
    if fit.is_convex:
        return Cause.KINK if point.is_kink else _classify_convex_fit(local, fit)
    is_symmetric = model_analysis.has_identical_units(fit, run.x)
    saddle = Cause.SYMMETRY if is_symmetric else Cause.SADDLE
    if point.kind == PointKind.SADDLE:
        return saddle
    if not fit.has_penalty and model_analysis.has_constant_predictions(fit, run.x):
        return Cause.SYMMETRY if is_symmetric else Cause.DEAD_UNITS
    jacobian = model_analysis.analyze_jacobian(fit, run) if fit.model.is_custom else None
    if jacobian and jacobian.is_saturated:
        if is_exact_fit(local):
            return Cause.FLAT_MINIMUM
        is_flat = local.model.predicted_decrease <= _SATURATION_RTOL * run.value
        return Cause.SATURATION if is_flat else None
    is_indefinite = point.model.eigenvalues[0] < -_INDEFINITE_RTOL * point.model.spectral_radius
    if jacobian and is_indefinite and not (jacobian.is_redundant or point.is_kink):
        return None  # it is no minimum, and the curvature is too weak to prove a saddle
    has_lower_point = _search_for_lower_point(local, point)
    if has_lower_point is None:
        return None
    if has_lower_point:
        is_exact = local.model.predicted_decrease <= _EXACT_RTOL * run.value and not point.is_kink
        return saddle if is_symmetric or (is_exact and not run.has_moved) else None
    if point.is_kink:
        return Cause.KINK
    return Cause.VALLEY if jacobian and jacobian.is_redundant else Cause.MINIMUM


def _classify_convex_fit(local: LocalAnalysis, fit: Fit) -> Cause | None:
    """Classify a stationary point of a linear model whose Hessian is singular."""
    model, problem = local.model, local.problem
    if fit.model.is_linear and problem is fit and not (fit.standardize or fit.l2):
        # A feature with a huge mean, such as a timestamp, is collinear only to rounding error.
        problem = fit.standardized
        point = problem.to_standardized(model.point)
        model = QuadraticModel.from_curvature(
            point,
            problem.compute_gradients(point),
            compute_curvature(problem, point),
            model.residual_norm,
        )
        if model.predicted_decrease > local.loss_tolerance:
            return None
    flattest = model.directions[:, 0] / np.abs(model.directions[:, 0]).max()
    offsets = np.outer([1, -1], _PERTURBATIONS[0] * (np.abs(model.point).max() or 1.0) * flattest)
    value, *neighbors = problem.compute_values([model.point, *model.point + offsets])
    is_flat = min(neighbors) <= value * (1 + 8 * ROUNDING_RTOL) + _EXACT_RTOL * local.baseline_loss
    return Cause.VALLEY if is_flat and not model.is_nonsingular else Cause.MINIMUM


def _search_for_lower_point(local: LocalAnalysis, point: StationaryPoint) -> bool | None:
    """Return whether solves from perturbed points get lower, or None if they cost too much."""
    run, problem, model = local.run, local.problem, point.model
    iteration_cost_ns = problem.objective.cost_ns * len(run.x)
    iterations = min(_SOLVER_ITERATIONS, int(_SOLVER_BUDGET_NS / iteration_cost_ns))
    if iterations < _MIN_SOLVER_ITERATIONS:
        return None
    scales = run.scales
    if local.fit:
        scales = np.where(run.x != 0, np.abs(run.x), run.scales)
        scales = np.fmin(scales, _MAX_PERTURBED_RESIDUAL * model.residual_norm / model.weights)
    patterns = np.sign(get_directions(len(run.x))[-2:]) * (
        1 + np.abs(get_directions(len(run.x))[-1])
    )
    starts = model.point + np.vstack([size * scales * patterns for size in _PERTURBATIONS])
    value = float(problem.compute_values(model.point))
    if local.fit:
        noise = _LOWER_RTOL * value + _EXACT_RTOL * local.baseline_loss
    else:
        noise = _LOWER_RTOL * np.fmin.reduce(np.abs(problem.compute_values(starts) - value))
    noise += _bound_rounding(model, value, np.zeros(len(run.x))) + 2 * model.predicted_decrease
    noise += 2 * point.position_error * np.abs(model.gradient) @ run.scales * point.is_kink
    return bool(run.solve_from(starts, iterations).values.min() < value - noise)


def _classify_degenerate(local: LocalAnalysis, point: StationaryPoint) -> Cause | None:
    """Classify a function's stationary point where the second-derivative test did not decide."""
    run, center = local.run, point.model.point[None]
    kind = classify_by_sampling(run.problem, center, run.scales, 0.0, point.position_error)[0]
    saddle = Cause.SADDLE if len(run.x) > 1 else Cause.INFLECTION
    if kind == PointKind.NOT_CRITICAL:
        return None
    if kind in (PointKind.SADDLE, PointKind.DEGENERATE_SADDLE):
        return saddle
    if kind == PointKind.MAXIMUM:
        return Cause.MAXIMUM
    cause = Cause.MINIMUM if kind == PointKind.MINIMUM else _classify_flat(local, point, kind)
    if cause not in (Cause.MINIMUM, Cause.VALLEY):
        return cause
    if len(run.x) > 2 and (has_lower_point := _search_for_lower_point(local, point)) is not False:
        return saddle if has_lower_point and not point.is_kink else None
    is_sharp = point.is_kink or is_kink(run.problem, center, run.scales)[0]
    return Cause.KINK if is_sharp and cause is Cause.MINIMUM else cause


def _classify_flat(local: LocalAnalysis, point: StationaryPoint, kind: PointKind) -> Cause:
    """Follow rays from a point with a flat direction until the value first changes."""
    run, model = local.run, point.model
    by_curvature = np.argsort(np.abs(model.eigenvalues))[:4]
    vectors = (*model.directions.T[by_curvature], run.x, run.displacement)
    rays = normalize_rays(
        *(vector / run.scales for vector in vectors), *get_directions(len(run.x))[1::2]
    )
    rays = np.vstack([rays, -rays]) * run.scales
    distances = get_geometric_sequence(run.problem, _FIRST_DISTANCE, _LAST_DISTANCE, 2, len(rays))
    # The origin and the start are where a narrow well beyond a plateau most often lies.
    special = [compute_norm(vector / run.scales) for vector in (run.x, run.displacement)]
    distances = np.sort(
        [*distances, *(distance for distance in special if distance > _FIRST_DISTANCE)]
    )
    samples = sample_rays(run.problem, model.point, rays, distances)
    offsets = rays[:, None] * distances[:, None]

    value = float(run.problem.compute_values(model.point))
    noise = _bound_rounding(model, value, offsets) + 2 * model.predicted_decrease
    noise += 2 * point.position_error * np.abs(model.gradient) @ run.scales
    changes = np.sign(samples.values - value) * (np.abs(samples.values - value) > noise)
    changes = np.nan_to_num(changes)
    first_changes = changes[np.arange(len(rays)), np.argmax(changes != 0, axis=1)]
    is_constant = (samples.slopes[:, 0] == 0) & (changes[:, 0] == 0)

    if (changes[is_constant] < 0).any() or not first_changes.any():
        return Cause.PLATEAU
    if (first_changes < 0).any():
        causes = {PointKind.RIDGE: Cause.MAXIMUM, PointKind.VALLEY: Cause.SADDLE}
        return causes.get(kind, Cause.PLATEAU) if not run.gradient.any() else Cause.PLATEAU
    never_changes = (first_changes == 0) & ~np.isnan(samples.values[:, : len(distances) // 3]).any(
        axis=1
    )
    is_one_sided = (never_changes & (np.roll(first_changes, len(rays) // 2) > 0)).any()
    if not is_one_sided and not is_constant.all():
        return Cause.VALLEY if kind == PointKind.VALLEY or never_changes.any() else Cause.MINIMUM
    # A formula with no kinks has no flat region: a zero gradient there has underflowed.
    norms = run.gradient_norms[run.full_window.indices]
    has_faded = ((norms > 0) & (norms < _UNDERFLOW_RATIO * norms.max())).any()
    if is_one_sided and (run.problem.is_smooth or (has_faded and not model.weights.any())):
        return Cause.INFIMUM_NOT_ATTAINED if run.has_improved else Cause.PLATEAU
    return Cause.FLAT_MINIMUM


def _bound_change(model: QuadraticModel, offsets: np.ndarray) -> np.ndarray:
    """Return a bound on how much `model` changes over each of `offsets`."""
    sizes = np.abs(offsets)
    return np.asarray(
        sizes @ np.abs(model.gradient) + model.spectral_radius * (sizes @ model.weights) ** 2
    )


def _bound_rounding(model: QuadraticModel, value: float, offsets: np.ndarray) -> np.ndarray:
    """Return a bound on the rounding error of the value at each of `offsets` from `model.point`."""
    terms = np.nan_to_num(_bound_change(model, np.abs(model.point) + np.abs(offsets)))
    return np.asarray(8 * ROUNDING_RTOL * (abs(value) + terms))
