"""Tests of whether a run that is still moving diverges, oscillates or makes progress."""

import numpy as np

from gdexplorer.analysis.curvature import (
    ROUNDING_RTOL,
    QuadraticModel,
    compute_curvature,
    compute_norm,
)
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics, compute_block_means

LIMIT_RTOL = 1e-9
"""A step size this close to the stability limit is exactly at it."""

_MAX_RECENT_STEPS = 256
_MIN_GROWTH_RATE = 1e-6  # per step, of an oscillation's amplitude
_SUSTAINED_RATIO = 0.8  # a rate that keeps this fraction of its earlier value is not tailing off
_STEADY_RATIO = 0.9  # the same, for the gradient norm and the rise of a loss that climbs
_MIN_ACCELERATION = 1.01  # of successive rises in the loss
_MIN_STEPS_TO_GROW = {False: 3, True: 12}  # by whether momentum or noise can raise the loss
_STOCHASTIC_GROWTH_FACTOR = 10  # chance alone can give three small rises
_MIN_STEPS_TO_OSCILLATE = 8
_MIN_RELATIVE_AMPLITUDE = 1e-10  # less is rounding error in the iterates
_DECAYING_AMPLITUDE_RATIO = {False: 0.75, True: 0.4}  # by whether the run is stochastic
_FAST_PROGRESS, _SLOW_PROGRESS = 0.3, 0.1  # the window's decrease, as a fraction of what is left
_CONSTANT_RATE_RATIO = 0.7
_MIN_STEPS_TO_SPIKE = 100
_SPIKE_FACTOR = 100  # times the median excess over the lowest value


def is_unstable(run: TrajectoryStatistics) -> bool:
    """Return whether the oscillation along the top eigenvector grows, even if the loss does not."""
    limit = run.stability_limit
    if not run.steps or run.has_stopped or not limit or run.step_size <= limit * (1 + LIMIT_RTOL):
        return False
    eigenvalues, top_eigenvector = run.curvature.eigenvalues, run.curvature.eigenvectors[:, -1]
    recent = run.points[-min(max(run.steps // 2, 4), _MAX_RECENT_STEPS) - 1 :]
    components = np.diff(recent, axis=0) @ top_eigenvector
    rounding = 8 * ROUNDING_RTOL * (np.abs(top_eigenvector) @ np.abs(recent[-2:]).max(axis=0))
    if abs(components[-1]) <= rounding:
        return False
    if run.is_quadratic:  # on a saddle, the decrease may outrun the oscillation
        return bool(eigenvalues[0] > -LIMIT_RTOL * eigenvalues[-1]) or run.value > run.initial_value
    if run.is_stochastic or run.period:
        return False
    rates = -components[1:] / components[:-1] - 1
    # Growth that tails off is the approach to a limit cycle.
    is_sustained = rates[-2:].sum() > _SUSTAINED_RATIO * rates[:2].sum()
    if len(rates) >= 3 and rates.min() > _MIN_GROWTH_RATE and is_sustained:
        return True
    rises = np.diff(run.get_values(slice(-4, None)))
    is_accelerating = rises[0] > 0 and (rises[1:] > _MIN_ACCELERATION * rises[:-1]).all()
    return bool(is_accelerating and run.value >= run.full_window.values.max())


def is_value_growing(run: TrajectoryStatistics) -> bool:
    """Return whether the value has risen in each quarter of the run, without leveling off."""
    min_steps = _MIN_STEPS_TO_GROW[run.is_stochastic or run.has_momentum]
    if (np.diff(run.full_window.values) > 0).all():  # neither explains a rise at every step
        min_steps = min(min_steps, _MIN_STEPS_TO_OSCILLATE)
    if run.steps < min_steps or run.value <= run.initial_value:
        return False
    norms = run.gradient_norms
    if not run.is_stochastic and norms[-1] < _STEADY_RATIO * norms[run.steps // 2]:
        return False  # it approaches a maximum, or has landed on a plateau
    values = run.full_window.values
    if run.has_stopped and run.steps <= len(values):  # leave out the steps that did not move
        values = values[: np.argmax(values) + 1]
    if len(values) < 4:
        return False
    quarters = np.array_split(values, 4)
    rises = np.diff([quarter.max() for quarter in quarters])
    if not (rises > 0).all():
        return False
    if run.is_stochastic:
        late_excess, early_excess = (
            np.array([np.median(quarters[3]), quarters[1].max()]) - values.min()
        )
        return bool(late_excess > _STOCHASTIC_GROWTH_FACTOR * early_excess)
    if run.optimizer.needs_nonsingular_hessian and run.curvature.eigenvalues[-1] < 0:
        return False  # Newton's method is converging to a maximum
    rates = rises / [len(quarter) for quarter in quarters[1:]]
    return bool(rates[2] > _STEADY_RATIO * rates[1] and quarters[3].min() > quarters[1].max())


def is_oscillating(run: TrajectoryStatistics) -> bool:
    """Return whether the iterates move back and forth without approaching a minimum."""
    if run.has_stopped or run.has_decayed or run.optimizer.is_monotone:
        return False
    window = run.late_window
    is_damped = run.hyperparameters.get("momentum") != 1 and not run.is_stochastic
    if run.stability_limit and is_damped and run.is_quadratic:
        # Exactly at the limit, the top eigenvector's component alternates, unless it started at 0.
        component = abs(run.last_step @ run.curvature.eigenvectors[:, -1])
        is_at_limit = abs(run.step_size / run.stability_limit - 1) <= LIMIT_RTOL
        return is_at_limit and bool(component > compute_norm(run.last_step) / 2)
    if not (window.amplitudes > _MIN_RELATIVE_AMPLITUDE * np.abs(window.center)).any():
        return False
    if run.period:
        return True
    if run.steps < _MIN_STEPS_TO_OSCILLATE or not (window.has_reversals or _has_loss_spike(run)):
        return False

    levels = compute_block_means(window.values - run.value)
    earlier, later = np.array_split(levels, 2)
    decrease = earlier.mean() - later.mean()
    if decrease > 0 and window.has_drift:
        return False
    lowest = np.fmin(float(run.problem.compute_values(window.center)), window.values.min())
    excess = later.mean() + run.value - lowest
    is_decaying = window.amplitude_ratio < _DECAYING_AMPLITUDE_RATIO[run.is_stochastic]
    if decrease > _FAST_PROGRESS * excess and is_decaying:
        second_quarter = np.array_split(run.full_window.values, 4)[1] - run.value
        if second_quarter.mean() > earlier.mean():
            return False
    decreases = -np.diff(levels)
    is_monotone = later.max() < earlier.min() if run.is_stochastic else (decreases > 0).all()
    if is_monotone and decrease > _SLOW_PROGRESS * excess:
        return False

    curvature = compute_curvature(run.problem, window.center)
    if run.is_stochastic:  # it is not only noise while the minimum lies outside the point cloud
        gradient = run.problem.compute_gradients(window.center)
        model = QuadraticModel.from_curvature(window.center, gradient, curvature)
        is_outside = compute_norm(model.newton_step) > 2 * window.amplitudes.max()
        return not (model.is_positive_definite and is_outside)
    # Just under the limit the oscillation decays slowly, but at a constant rate.
    limit = run.compute_stability_limit(curvature)
    has_constant_rate = is_monotone and decreases[-1] > _CONSTANT_RATE_RATIO * decreases[0]
    return not (has_constant_rate and is_damped and limit and run.step_size < limit)


def is_zigzagging(run: TrajectoryStatistics) -> bool:
    """Return whether each of the last few steps reversed the one before."""
    steps = np.diff(run.points[-4:], axis=0) / (compute_norm(run.last_step) or 1.0)
    return len(steps) > 1 and bool(((steps[1:] * steps[:-1]).sum(axis=1) < 0).all())


def is_ascending(run: TrajectoryStatistics) -> bool:
    """Return whether the last step followed the gradient upward, as opposed to overshooting."""
    if not run.steps or not run.optimizer.can_ascend or is_zigzagging(run):
        return False
    direction = run.last_step / compute_norm(run.last_step)
    return bool(direction @ run.problem.compute_gradients(run.points[-2]) > 0)


def _has_loss_spike(run: TrajectoryStatistics) -> bool:
    """Adaptive rules such as Adam can stay at a minimum for many steps and then leave it."""
    values = run.full_window.values
    earlier, later = np.array_split(values, [len(values) * 9 // 10])
    lowest = earlier.min()
    typical_excess = max(np.median(run.late_window.values) - lowest, ROUNDING_RTOL * abs(lowest))
    is_spike = later.max() - lowest > _SPIKE_FACTOR * typical_excess
    return run.steps >= _MIN_STEPS_TO_SPIKE and bool(is_spike)
