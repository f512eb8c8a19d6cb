"""Default step sizes and iteration counts, for runs that leave them out."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent, get_max_iterations
from gdexplorer.optimizers.schedules import CONSTANT_SCHEDULE
from gdexplorer.optimizers.spec import OptimizerSpec
from gdexplorer.problems.problem import Problem

_TRIAL_ITERATIONS = 100
_TRIAL_BUDGET_NS = 4e6  # budgets are in estimated operations, not measured time
_VERIFICATION_BUDGET_NS = 3e7
_DECADE_COUNT = 25
_MAX_REDUCTIONS = 15
_MIN_STATEFUL_ITERATIONS = 1_000  # momentum of 0.9 needs about 500, however easy the problem


def get_default_iterations(problem: Problem, spec: OptimizerSpec) -> int:
    """Return the problem's default count, raised on a formula for rules that converge slowly."""
    is_quick = spec.properties.is_plain or spec.properties.uses_line_search
    if problem.tree is not None and not is_quick:
        return max(problem.default_iterations, _MIN_STATEFUL_ITERATIONS)
    return problem.default_iterations


def estimate_step_size(problem: Problem, start: np.ndarray, config: RunConfig) -> float:
    """Return a stable step size for descending from `start`, in working units.

    The step size and schedule of `config` are ignored. The result is the optimizer's or
    the landscape's own default, 1/L where the gradient's Lipschitz constant L is known, or else the
    best of short trial runs, reduced if a long run shows it to be unstable.
    """
    spec, config = config.optimizer_spec, replace(config, early_stopping=None)
    if spec.optimizer.default_step_size:
        return spec.optimizer.default_step_size
    landscape = problem.landscape
    if spec.properties.is_plain and landscape:
        is_same_sense = problem.maximize == landscape.maximize
        if is_same_sense and np.array_equal(start, landscape.start):
            return landscape.step_size
    if _must_descend(config) and problem.curvature_bound:
        return next(iterate_round_step_sizes(1 / problem.curvature_bound))

    iterations = min(_TRIAL_ITERATIONS, problem.default_iterations)
    trial = replace(config, iterations=iterations, schedule=CONSTANT_SCHEDULE)
    row_fraction = _TRIAL_BUDGET_NS / (problem.objective.cost_ns * _TRIAL_ITERATIONS)
    subsample = problem.subsample(max(200, int(row_fraction * problem.row_count)))
    step_size = _select_by_trials(subsample, start, trial)
    if subsample is not problem:  # the rows that the trials left out may have more curvature
        for candidate in islice(iterate_round_step_sizes(step_size), _MAX_REDUCTIONS):
            descent = _run_trial(problem, start, replace(trial, iterations=6), candidate)
            if _score_trial(descent) < math.inf:
                step_size = candidate
                break
    iterations = min(
        # A Python function may be slow, so it is not run for longer than the user asked.
        get_default_iterations(problem, spec) if problem.tree or problem.fit else config.iterations,
        int(_VERIFICATION_BUDGET_NS / problem.objective.cost_ns),
        get_max_iterations(problem) // 100,
    )
    if iterations <= trial.iterations:
        return step_size
    return _reduce_until_stable(problem, start, replace(trial, iterations=iterations), step_size)


def iterate_round_step_sizes(maximum: float) -> Iterator[float]:
    """Yield the values …, 0.5, 0.2, 0.1, 0.05, … that do not exceed `maximum`, largest first."""
    maximum = min(max(maximum, 1e-270), 1e300) * (1 + 1e-9)
    exponent = math.floor(math.log10(maximum))
    values = (float(f"{digit}e{exponent - k}") for k in range(_DECADE_COUNT) for digit in (5, 2, 1))
    return (value for value in values if value <= maximum)


def _must_descend(config: RunConfig) -> bool:
    """Return whether a stable step size lowers the objective at every step."""
    return config.optimizer_spec.properties.is_plain and not config.is_stochastic


def _select_by_trials(problem: Problem, start: np.ndarray, trial: RunConfig) -> float:
    """Return the step size that gets lowest in a short run, or the next if it is near the limit."""
    value, gradient = float(problem.compute_values(start)), problem.compute_gradients(start)
    gradient_norm = math.hypot(*gradient)
    if not (0 < gradient_norm < math.inf and math.isfinite(value)):
        return 0.1
    # The likely distance to a minimum. A first step far beyond it could do well only by chance.
    distance = math.hypot(*start) or 1.0
    if math.isfinite(problem.lower_bound):
        distance = max(distance, (value - problem.lower_bound) / gradient_norm)
    else:
        distance = _extend_distance(problem, start, -gradient / gradient_norm, distance)
    properties = trial.optimizer_spec.properties
    maximum = 3 * distance * max(1 / gradient_norm, 0 if properties.is_plain else 100)
    if properties.grows_steps and problem.default_iterations > 100 * _TRIAL_ITERATIONS:
        maximum = min(maximum, 1.0)

    best, best_score, worse_count, largest_stable = None, math.inf, 0, 0.0
    for step_size in iterate_round_step_sizes(maximum):
        descent = _run_trial(problem, start, trial, step_size)
        score = _score_trial(descent)
        first_step_length = math.hypot(*(descent.points[min(1, descent.steps)] - start))
        if score == math.inf or first_step_length > 3 * distance:
            continue
        largest_stable = max(largest_stable, step_size)
        if score < best_score:
            best, best_score, worse_count = step_size, score, 0
        elif (worse_count := worse_count + 1) == 3:
            break
    if best is None:
        return next(iterate_round_step_sizes(0.01 * distance / gradient_norm))
    return best if largest_stable > 30 * best else next(iterate_round_step_sizes(0.99 * best))


def _extend_distance(
    problem: Problem, start: np.ndarray, direction: np.ndarray, distance: float
) -> float:
    """Return how far the objective falls along `direction`, if finite and well over `distance`."""
    previous = float(problem.compute_values(start))
    # Eight lengths at a time, so that a Python function is not evaluated needlessly far away.
    for lengths in distance * 2.0 ** np.arange(96).reshape(-1, 8):
        with np.errstate(all="ignore"):
            values = problem.compute_values(start + np.outer(lengths, direction)).tolist()
        for length, value in zip(lengths.tolist(), values, strict=True):
            if not math.isfinite(value):
                return distance
            if value > previous + 1e-12 * abs(previous):
                return length / 2 if length > 8 * distance else distance
            previous = value
    return distance


def _reduce_until_stable(
    problem: Problem, start: np.ndarray, trial: RunConfig, step_size: float
) -> float:
    """Lower `step_size` if a long run meets more curvature than the short trials did."""
    best, best_loss = step_size, math.inf
    for candidate in islice(iterate_round_step_sizes(step_size), _MAX_REDUCTIONS):
        descent = _run_trial(problem, start, trial, candidate)
        losses = problem.sign * descent.losses
        last_loss = float(losses[max(descent.steps - int(descent.is_non_finite[0]), 0)])
        # Overflow on the way down is the objective's doing: it is unbounded below.
        is_stable = _score_trial(descent) < math.inf or last_loss < min(losses[0], -1e100)
        if not (problem.is_smooth or descent.is_non_finite[0]):
            is_stable = last_loss <= losses[0]  # at a kink, no step size descends monotonically
        has_improved = last_loss < best_loss - 1e-12 * abs(last_loss)
        if has_improved:
            best, best_loss = candidate, last_loss
        # Exactly at the stability limit the loss still falls, but the next size down does better.
        is_marginal = has_improved and problem.is_smooth and _is_zigzagging(descent)
        if is_stable and not is_marginal:
            break
    return best


def _is_zigzagging(descent: Descent) -> bool:
    """Return whether plain descent ran out of iterations while reversing its direction."""
    if not _must_descend(descent.config) or descent.steps < descent.config.iterations:
        return False
    with np.errstate(all="ignore"):
        earlier, latest = np.diff(descent.points[-3:], axis=0)
        return bool(earlier @ latest < 0)


def _run_trial(problem: Problem, start: np.ndarray, trial: RunConfig, step_size: float) -> Descent:
    descent = Descent(problem, start, replace(trial, step_size=step_size))
    descent.run_to_completion()
    return descent


def _score_trial(descent: Descent) -> float:
    """Return the highest loss in the last quarter of the run, or ∞ if the run was unstable.

    Plain descent is unstable if its loss ever rises. Any other run is unstable if its loss exceeds
    the initial loss in the second half.
    """
    if descent.is_non_finite[0]:
        return math.inf
    losses = descent.problem.sign * descent.losses
    tolerance = 1e-12 * max(abs(losses[0]), abs(losses[-1]))
    if _must_descend(descent.config):
        has_risen = losses[1:] > losses[:-1] + tolerance
    else:
        has_risen = losses[1 + descent.steps // 2 :] > losses[0] + tolerance
    if has_risen.any():
        return math.inf
    return float(losses[-1] if descent.has_stalled[0] else losses[len(losses) * 3 // 4 :].max())
