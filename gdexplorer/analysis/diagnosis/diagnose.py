"""The decision of a run's outcome and cause, for every optimizer and every problem.

Each outcome needs its own evidence. A run for which there is none is `unfinished`.
"""

from dataclasses import dataclass

import numpy as np

from gdexplorer.analysis.curvature import Curvature, compute_curvature, compute_norm
from gdexplorer.analysis.diagnosis import trend
from gdexplorer.analysis.diagnosis.active_set_messages import describe_active_set
from gdexplorer.analysis.diagnosis.asymptotics import classify_asymptotic_behavior
from gdexplorer.analysis.diagnosis.domain import find_domain_error
from gdexplorer.analysis.diagnosis.gradient_check import find_gradient_mismatch
from gdexplorer.analysis.diagnosis.local_analysis import LocalAnalysis
from gdexplorer.analysis.diagnosis.messages import explain_cause
from gdexplorer.analysis.diagnosis.model_analysis import (
    classify_network_plateau,
    has_constant_predictions,
    has_identical_units,
)
from gdexplorer.analysis.diagnosis.outcome import OUTCOME_TITLES, Cause, Outcome
from gdexplorer.analysis.diagnosis.separation import classifies_every_row, find_separation
from gdexplorer.analysis.diagnosis.stationary import (
    classify_stationary_point,
    is_exact_fit,
    is_minimum_by_values,
    is_on_plateau,
)
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics
from gdexplorer.analysis.diagnosis.training import Finding, TrainingAnalysis
from gdexplorer.analysis.diagnosis.training_messages import explain_finding
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.optimizers.line_search import MAX_DENSE_DIMENSION
from gdexplorer.problems.fit import Fit
from gdexplorer.ranges import DEFAULT_TOLERANCE

_BLOWUP_FACTOR = 1e6  # of a fit's loss, or of a function's gradient norm
_RECOVERY_FACTOR = 2  # a loss that fell by more over the second half is on its way back
_EXPLOSION_FACTOR = 1e20  # of the gradient norm, after which a Python function's NaN is ∞ − ∞
_EXPLODED_NORM = 1e100
_CONFIDENT_LOSS = 1e-3  # per row; a custom model that reaches it can scale its logits freely
_DECAY_BALANCE = 0.01  # a step this small beside the weight decay's pull means that they cancel
_MAX_CERTIFIED_DIMENSION = 2_000
_ZERO_GRADIENT_RATIO = 1e-8  # to the initial gradient norm, for a run that has stopped
_MIN_LEVEL_SAMPLES = 8
_LOOSE_TOLERANCE = 1e3 * DEFAULT_TOLERANCE
_PLAIN_STEP_FACTOR = 1e3  # a plain step would have exceeded the tolerance by this much


@dataclass(frozen=True)
class Diagnosis:
    """How a run ended, and why.

    Attributes
    ----------
    cause
        The specific reason, which determines `outcome`.
    explanation
        One or two sentences for the user, with the run's own numbers.
    curvature
        The Hessian's spectrum at the last finite iterate.
    trajectory
        The run that was diagnosed.
    finding
        What training did to a fit's model, if anything stands out. The explanation is then its.
    """

    cause: Cause
    explanation: str
    curvature: Curvature
    trajectory: Trajectory
    finding: Finding | None = None

    @property
    def title(self) -> str:
        """The heading of the explanation."""
        if self.finding:
            return self.finding.heading
        is_stopped = self.cause is Cause.EARLY_STOPPED
        return "Stopped early" if is_stopped else OUTCOME_TITLES[self.outcome]

    @property
    def is_success(self) -> bool:
        """Whether the run did what it was for: it converged, learned its data or stopped early."""
        if self.finding:
            return self.finding is Finding.LEARNED
        is_done = self.cause in (Cause.SEPARATED, Cause.EARLY_STOPPED)
        return is_done or self.outcome is Outcome.CONVERGED

    @property
    def outcome(self) -> Outcome:
        """The outcome that `cause` belongs to."""
        return self.cause.outcome


def diagnose(trajectory: Trajectory) -> Diagnosis:
    """Return the outcome, cause and explanation of a finished `trajectory`."""
    with np.errstate(all="ignore"):
        local = LocalAnalysis(TrajectoryStatistics(trajectory))
        cause = _find_cause(local)
        run = local.run
        training = TrainingAnalysis(local.fit, run) if local.fit else None
        if training and (finding := training.find_finding(cause)):
            explanation = explain_finding(finding, training, cause)
        else:
            explanation, finding = explain_cause(cause, local), None
        is_mentioned = cause is Cause.EARLY_STOPPED and finding in (None, Finding.LEARNED)
        if trajectory.discarded_steps and not is_mentioned:
            explanation += f" Early stopping kept step {trajectory.steps:,}."
        explanation += describe_active_set(run)
        is_original = run.problem is trajectory.problem
        curvature = run.curvature if is_original else compute_curvature(trajectory.problem, run.x)
        return Diagnosis(cause, explanation, curvature, trajectory, finding)


def find_cause(trajectory: Trajectory) -> Cause:
    """Return the cause that `diagnose` gives, without building the explanation."""
    with np.errstate(all="ignore"):
        return _find_cause(LocalAnalysis(TrajectoryStatistics(trajectory)))


def has_converged(trajectory: Trajectory) -> bool:
    """Return whether `diagnose` gives the outcome `converged`."""
    return find_cause(trajectory).outcome is Outcome.CONVERGED


def _find_cause(local: LocalAnalysis) -> Cause:
    run = local.run
    if not find_gradient_mismatch(run):
        return _classify_non_finite(local) if run.is_non_finite else _classify_finite(local)
    # The gradient and the Hessian are then unreliable, so only the values are evidence.
    if run.value > run.initial_value and (run.is_non_finite or trend.is_value_growing(run)):
        return Cause.DIVERGED_WITH_WRONG_GRADIENT
    if not run.is_non_finite and local.stationary_point and is_minimum_by_values(local):
        return Cause.MINIMUM_DESPITE_WRONG_GRADIENT
    return Cause.WRONG_GRADIENT


def _classify_non_finite(local: LocalAnalysis) -> Cause:
    """Return the cause of a run whose last point, value or gradient is ∞ or NaN."""
    run, problem, trajectory = local.run, local.problem, local.run.trajectory
    point, value = trajectory.points[-1], problem.sign * float(trajectory.losses[-1])
    if np.isnan(point).any() and run.value <= run.initial_value:
        return Cause.UNDEFINED_UPDATE
    is_finite_point = bool(np.isfinite(point).all())
    # Sampling can miss a fit's narrow valley, so a fit must be at its lower bound.
    may_be_cusp = value <= problem.lower_bound if local.fit else np.isfinite(value)
    if is_finite_point and may_be_cusp and is_minimum_by_values(local, point):
        return Cause.KINK
    if not trajectory.steps:
        return Cause.UNDEFINED_START
    has_exploded = (
        run.gradient_norms[-1] > _EXPLOSION_FACTOR * run.gradient_norms[0]
        or not compute_norm(point) < _EXPLODED_NORM
    )
    if is_finite_point and find_domain_error(problem, point):
        return Cause.LEFT_DOMAIN
    is_opaque = not (problem.fit or problem.tree)  # a Python function shows only its results
    if is_opaque and not (np.isinf(value) or has_exploded):
        return Cause.LEFT_DOMAIN

    was_decreasing = run.value <= run.get_values([0, max(run.steps - 1, 0)]).min()
    if was_decreasing and not local.fit:
        if value == -np.inf or (
            has_exploded and run.value < run.initial_value and not value > run.value
        ):
            return Cause.UNBOUNDED_BELOW
        cause = classify_asymptotic_behavior(local)
        if cause and cause.outcome is Outcome.NO_OPTIMUM and run.last_step @ run.gradient <= 0:
            return cause
    peak = np.fmax(value, run.value)
    has_grown = peak > run.initial_value and (
        has_exploded or _is_blown_up(local, peak) or value == np.inf
    )
    if has_grown or not is_finite_point:
        return _classify_divergence(run)
    return Cause.INTERMEDIATE_OVERFLOW


def _classify_finite(local: LocalAnalysis) -> Cause:
    run, fit = local.run, local.fit
    if run.has_stopped_early:
        cause = None if _is_too_large_for_hessian(run) else classify_stationary_point(local)
        return cause if cause and cause.outcome is Outcome.CONVERGED else Cause.EARLY_STOPPED
    if cause := _classify_by_classes(local):
        return cause
    if fit and _is_too_large_for_hessian(run):
        return _classify_by_losses(local, fit)
    if trend.is_unstable(run):
        return Cause.OVERSHOOT
    is_recovering = run.late_window.values[0] > _RECOVERY_FACTOR * run.value and not run.has_stopped
    cannot_return = not is_recovering if fit else run.has_stopped
    if trend.is_value_growing(run) or (cannot_return and _is_blown_up(local, run.value)):
        return _classify_divergence(run)
    if cause := classify_stationary_point(local):
        return cause
    if not run.steps:
        return Cause.NO_STEPS
    if _is_held_by_weight_decay(run):
        return Cause.WEIGHT_DECAY
    if local.has_noise_decayed_at_minimum:
        return Cause.NOISE_DECAYED
    if _has_rule_stopped(run):
        return Cause.RULE_STOPPED
    if fit and fit.model.is_network and (cause := classify_network_plateau(fit, local)):
        return cause
    is_oscillating = trend.is_oscillating(run)
    if is_oscillating and not run.is_stochastic:
        return Cause.CYCLE if run.period else Cause.APERIODIC_OSCILLATION

    asymptote = classify_asymptotic_behavior(local)
    is_decreasing = run.has_improved or run.value < run.late_window.values[0]
    if is_decreasing and asymptote and asymptote.outcome is Outcome.NO_OPTIMUM:
        return asymptote
    if is_oscillating:
        return Cause.NOISE
    if run.has_decayed:
        return Cause.SCHEDULE_DECAYED
    if run.has_stopped:
        return _classify_early_stop(local, asymptote)
    if asymptote and run.has_improved:
        return asymptote
    if not run.is_stochastic and trend.is_zigzagging(run):
        return Cause.ZIGZAG
    if run.value > run.initial_value:
        return Cause.WORSE_THAN_START
    has_risen = not run.is_stochastic and (np.diff(run.late_window.values) > 0).any()
    return (
        Cause.MOMENTUM_OVERSHOOT
        if run.optimizer.has_momentum and has_risen
        else Cause.ITERATION_LIMIT
    )


def _is_too_large_for_hessian(run: TrajectoryStatistics) -> bool:
    """Return whether a fit is judged without its curvature. One that has stopped is worth more."""
    fit = run.problem.fit
    if fit is None or fit.dimension <= MAX_DENSE_DIMENSION:
        return False
    return fit.dimension > _MAX_CERTIFIED_DIMENSION or not (fit.is_convex or run.has_stopped)


def _classify_by_losses(local: LocalAnalysis, fit: Fit) -> Cause:
    """Return the cause of a large fit's run, from its losses and its last gradient alone."""
    run = local.run
    if not run.steps:
        return Cause.NO_STEPS
    if is_exact_fit(local):
        return Cause.FLAT_MINIMUM
    if _is_blown_up(local, run.value) and run.get_values([run.steps // 2])[0] < 2 * run.value:
        return Cause.OVERSHOOT
    if run.has_stopped:
        if run.gradient_norms[-1] > _ZERO_GRADIENT_RATIO * run.gradient_norms[0]:
            return Cause.STALLED if run.has_moved else Cause.STEP_TOO_SMALL
        if fit.is_convex:
            return Cause.MINIMUM
        if has_constant_predictions(fit, run.x):
            return Cause.SYMMETRY if has_identical_units(fit, run.x) else Cause.DEAD_UNITS
        return Cause.STALLED
    if run.value > run.initial_value:
        return Cause.WORSE_THAN_START
    if run.has_decayed:
        return Cause.SCHEDULE_DECAYED
    earlier, later = np.array_split(values := run.late_window.values, 2)
    is_level = len(values) >= _MIN_LEVEL_SAMPLES and later.mean() >= earlier.mean()
    if is_level and np.ptp(later) > _ZERO_GRADIENT_RATIO * run.value:
        return Cause.NOISE if run.is_stochastic else Cause.APERIODIC_OSCILLATION
    return Cause.ITERATION_LIMIT


def _classify_by_classes(local: LocalAnalysis) -> Cause | None:
    """Return a cause that follows from a classification loss and the data alone."""
    run, fit = local.run, local.fit
    if fit is None or fit.has_penalty:
        return None
    if fit.loss.is_piecewise_constant:
        return Cause.PIECEWISE_CONSTANT if run.value > fit.lower_bound else Cause.FLAT_MINIMUM
    if not fit.loss.is_log_loss or run.trajectory.box:  # bounds can stop the weights from growing
        return None
    # Scaling the output layer scales every logit. A custom model may have no such parameter.
    can_scale_logits = not fit.model.is_custom or fit.model.is_linear_in_parameters
    is_confident = run.value < _CONFIDENT_LOSS * fit.row_weight * fit.row_count
    if (can_scale_logits or is_confident) and classifies_every_row(fit, run.x):
        return Cause.SEPARATED
    # If the run makes no progress, its step size is the first thing to explain.
    is_searchable = fit.model.is_linear and fit.dimension <= _MAX_CERTIFIED_DIMENSION
    if is_searchable and (run.has_improved or local.stationary_point):
        return find_separation(fit)
    return None


def _is_blown_up(local: LocalAnalysis, value: float) -> bool:
    """Return whether `value` shows growth by many orders of magnitude."""
    run = local.run
    if not value > run.initial_value:
        return False
    if local.fit:
        return value > _BLOWUP_FACTOR * max(run.initial_value, local.baseline_loss)
    return bool(run.gradient_norms[-1] > _BLOWUP_FACTOR * run.gradient_norms[0])


def _classify_divergence(run: TrajectoryStatistics) -> Cause:
    return Cause.ASCENT if trend.is_ascending(run) else Cause.OVERSHOOT


def _is_held_by_weight_decay(run: TrajectoryStatistics) -> bool:
    pull = run.step_size * run.hyperparameters.get("weight_decay", 0.0) * compute_norm(run.x)
    is_balanced = compute_norm(run.last_step) < _DECAY_BALANCE * pull
    return bool(is_balanced and run.gradient @ run.x < 0 and not run.is_stochastic)


def _has_rule_stopped(run: TrajectoryStatistics) -> bool:
    """Return whether a custom rule has stopped where a plain gradient step would move on."""
    if not (run.optimizer.is_custom and run.has_stopped):
        return False
    threshold = _PLAIN_STEP_FACTOR * max(run.tolerance, DEFAULT_TOLERANCE) * run.magnitudes
    return not (run.step_size * np.abs(run.gradient) <= threshold).all()


def _classify_early_stop(local: LocalAnalysis, asymptote: Cause | None) -> Cause:
    """Return the cause of a run that stopped moving short of a stationary point."""
    run, optimizer = local.run, local.run.optimizer
    if is_on_plateau(local):
        return Cause.PLATEAU
    if asymptote is Cause.DOMAIN_BOUNDARY and run.has_improved:
        return asymptote
    if optimizer.only_shrinks_step and not run.has_improved and not local.is_near_kink:
        return Cause.STEP_TOO_SMALL
    if optimizer.uses_line_search and (not run.last_step.any() or local.is_near_kink):
        is_newton = optimizer.needs_nonsingular_hessian
        return Cause.SINGULAR_HESSIAN if is_newton else Cause.LINE_SEARCH_FAILED
    if run.tolerance > _LOOSE_TOLERANCE and run.last_step.any():
        return Cause.LOOSE_TOLERANCE
    return Cause.STALLED if run.has_moved else Cause.STEP_TOO_SMALL
