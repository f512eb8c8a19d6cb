"""One-click fixes for a failed run. Each has been run, and has improved what was diagnosed.

The trials are limited by a count of gradient evaluations and never by time, so the same fixes are
offered on every machine and under any load.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gdexplorer.analysis.diagnosis.diagnose import Diagnosis, find_cause
from gdexplorer.analysis.diagnosis.fit_quality import FitQuality
from gdexplorer.analysis.diagnosis.message_fields import format_count
from gdexplorer.analysis.diagnosis.outcome import Cause, Outcome
from gdexplorer.analysis.diagnosis.training import Finding
from gdexplorer.analysis.diagnosis.training_messages import format_score
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.number_text import format_number
from gdexplorer.problems.problem import Problem
from gdexplorer.scene.candidate_fixes import CandidateFix, generate_candidate_fixes
from gdexplorer.scene.plan import Plan, make_plan
from gdexplorer.scene.scene import Scene
from gdexplorer.scene.training_fixes import generate_training_fixes

MAX_FIXES = 3

# Budgets are in the nominal nanoseconds of `Objective.cost_ns`, which counts operations.
_TRIAL_BUDGET_NS, _TOTAL_BUDGET_NS = 5e8, 2e9
_QUICK_BUDGET_NS = 2e8  # for the command, which prints nothing until the trials end
_CHUNK_BUDGET_NS = 1e7  # between checks for cancellation
_UPDATE_COST_NS = 10  # per variable and step
_MAX_TAIL_LENGTH = 1000
_MIN_EXCESS_FRACTION = 0.1  # an unfinished trial must remove this much of the loss that was left,
_MIN_DECREASE_FRACTION = 0.05  # or add this much to the decrease,
_MIN_GRADIENT_RATIO = 0.2  # or shrink the gradient to this
_MIN_ESCAPE_RTOL = 1e-3  # a smaller gain over a stationary point is the same point again
_ROUNDING_RTOL = 1e-12
_MAX_LOSS_RATIO = 0.8  # a fix for a finding must cut its loss to this fraction


@dataclass(frozen=True)
class Fix:
    """A change to a scene: `label` is its button's text, and `result` is what its trial showed."""

    label: str
    result: str
    scene: Scene = field(repr=False)

    def __str__(self) -> str:
        return f"{self.label}. {self.result}"


@dataclass(frozen=True)
class _Trial:
    trajectory: Trajectory
    known_cause: Cause | None = None

    @cached_property
    def cause(self) -> Cause:
        return self.known_cause or find_cause(self.trajectory)

    @cached_property
    def qualities(self) -> list[FitQuality]:
        """A fit's quality on the training rows, and then on any held-out rows."""
        fit, point = self.trajectory.problem.fit, self.trajectory.points[-1]
        assert fit
        held_out = FitQuality.from_held_out_rows(fit, point)
        return [FitQuality.from_training_rows(fit, point), *([held_out] if held_out else [])]

    @property
    def has_converged(self) -> bool:
        return self.cause.outcome is Outcome.CONVERGED

    @property
    def initial_value(self) -> float:
        return float(self.trajectory.problem.sign * self.trajectory.losses[0])

    @property
    def final_value(self) -> float:
        """The minimized function at the end or, while it oscillates, its mean near the end."""
        losses = self.trajectory.losses
        oscillates = (
            self.cause.outcome is Outcome.OSCILLATING or self.cause is Cause.MOMENTUM_OVERSHOOT
        )
        count = min(max(len(losses) // 10, 2), _MAX_TAIL_LENGTH) if oscillates else 1
        return float(self.trajectory.problem.sign * losses[-count:].mean())

    @property
    def accuracy(self) -> float | None:
        return self.trajectory.problem.compute_accuracy(self.trajectory.points[-1])


class _TrialRunner:
    """Runs candidate scenes within one shared budget."""

    def __init__(self, index: int, budget_ns: float, token: CancellationToken) -> None:
        self._index, self._token, self._remaining_ns = index, token, budget_ns

    @property
    def is_exhausted(self) -> bool:
        return self._remaining_ns <= 0 or self._token.is_cancelled

    def run_trial(self, scene: Scene, may_truncate: bool = False) -> _Trial | None:
        """Return the run of `scene`, or None if it is invalid or exceeds the budget.

        With `may_truncate`, a run that exceeds the budget is returned as far as it got.
        """
        budget_ns = min(_TRIAL_BUDGET_NS, self._remaining_ns)
        if self.is_exhausted:
            return None
        try:
            descent = make_plan(scene.extract_run(self._index)).create_descent(0)
        except InputError:
            return None
        problem = descent.problem
        step_cost_ns = _estimate_step_cost_ns(problem, descent.steps_per_epoch)
        max_chunk, chunk, spent_ns = max(int(_CHUNK_BUDGET_NS / step_cost_ns), 1), 1, 0.0
        while not descent.is_finished and spent_ns < budget_ns and not self._token.is_cancelled:
            descent.advance(chunk)
            spent_ns = descent.gradient_evaluations * step_cost_ns
            # A line search or a Hessian takes many gradient evaluations for each step.
            evaluations_per_step = max(descent.gradient_evaluations // max(descent.steps, 1), 1)
            chunk = max(max_chunk // evaluations_per_step, 1)
        self._remaining_ns -= spent_ns
        return _Trial(descent.get_trajectory()) if descent.is_finished or may_truncate else None


def _estimate_step_cost_ns(problem: Problem, steps_per_epoch: int) -> float:
    """Return the cost of one step. Only a dense model's mini-batch step skips the other rows."""
    is_dense = problem.fit and problem.fit.model.is_dense
    evaluation_ns = problem.objective.cost_ns / (steps_per_epoch if is_dense else 1)
    return evaluation_ns + _UPDATE_COST_NS * problem.dimension


def find_fixes(
    plan: Plan,
    index: int,
    diagnosis: Diagnosis,
    token: CancellationToken = NEVER_CANCELLED,
    budget_ns: float = _TOTAL_BUDGET_NS,
) -> list[Fix]:
    """Return up to `MAX_FIXES` fixes for run `index` of `plan`, the most successful first."""
    if index in plan.imported_runs:  # there is no setting to change
        return []
    original = _Trial(diagnosis.trajectory, diagnosis.cause)
    runner = _TrialRunner(index, budget_ns, token)
    with np.errstate(all="ignore"):
        if diagnosis.finding:
            candidates = generate_training_fixes(plan, index, diagnosis)
            fixes = _try_training_fixes(candidates, runner, original, diagnosis.finding)
        else:
            fixes = _try_fixes(generate_candidate_fixes(plan, index, diagnosis), runner, original)
    return [] if token.is_cancelled else fixes[:MAX_FIXES]


def find_quick_fixes(plan: Plan, index: int, diagnosis: Diagnosis) -> list[Fix]:
    """Return the fixes that a smaller budget finds, for a command that has yet to print."""
    return find_fixes(plan, index, diagnosis, budget_ns=_QUICK_BUDGET_NS)


def _try_training_fixes(
    candidates: Iterable[Iterable[CandidateFix]],
    runner: _TrialRunner,
    original: _Trial,
    finding: Finding,
) -> list[Fix]:
    """Return the best variant of each kind that lowers the loss that `finding` is about."""
    is_overfitted = finding is Finding.OVERFITTING
    rows = -1 if is_overfitted else 0
    quality = original.qualities[rows]
    bound = _MAX_LOSS_RATIO * np.fmin(
        quality.loss, np.inf if is_overfitted else quality.baseline_loss
    )

    def is_better(trial: _Trial) -> bool:
        if trial.trajectory.is_non_finite or not trial.qualities[rows].loss < bound:
            return False
        accuracies = quality.accuracy, trial.qualities[rows].accuracy
        return is_overfitted or accuracies[0] is None or (accuracies[1] or 0) > accuracies[0]

    def is_solved(trial: _Trial) -> bool:
        return not is_overfitted and trial.qualities[0].is_learned

    accepted: list[tuple[CandidateFix, _Trial]] = []
    for variants in candidates:
        improving = []
        for candidate in variants:
            trial = runner.run_trial(candidate.scene, may_truncate=not is_overfitted)
            if trial and is_better(trial):
                improving.append((candidate, trial))
            if runner.is_exhausted or (improving and is_solved(improving[-1][1])):
                break
        if improving:
            accepted.append(min(improving, key=lambda pair: pair[1].qualities[rows].loss))
        if runner.is_exhausted or sum(is_solved(trial) for _, trial in accepted) == MAX_FIXES:
            break
    accepted.sort(key=lambda pair: 0 if is_solved(pair[1]) else pair[1].qualities[rows].loss)
    return [Fix(fix.label, _describe_training(trial), fix.scene) for fix, trial in accepted]


def _describe_training(trial: _Trial) -> str:
    training, *held_out = (
        f"{format_number(each.loss, 3)} ({format_score(each)})" for each in trial.qualities
    )
    text = f"In {format_count(trial.trajectory.steps, 'step')}, reaches a loss of {training}"
    return text + "".join(f" and a held-out loss of {each}" for each in held_out) + "."


def _try_fixes(
    candidates: Iterable[Iterable[CandidateFix]], runner: _TrialRunner, original: _Trial
) -> list[Fix]:
    """Return the best variant of each kind that improves on `original`, the converged first."""
    accepted: list[tuple[CandidateFix, _Trial]] = []
    for variants in candidates:
        improving = []
        for candidate in variants:
            trial = runner.run_trial(candidate.scene)
            if trial and _is_improvement(trial, original):
                improving.append((candidate, trial))
            if runner.is_exhausted or (improving and improving[-1][1].has_converged):
                break
        if improving:
            accepted.append(
                min(improving, key=lambda pair: (not pair[1].has_converged, pair[1].final_value))
            )
        if runner.is_exhausted or sum(trial.has_converged for _, trial in accepted) == MAX_FIXES:
            break
    # The stable sort keeps the candidates in the order that a teacher would try them.
    accepted.sort(key=lambda pair: not pair[1].has_converged)
    return [Fix(fix.label, _describe_trial(trial), fix.scene) for fix, trial in accepted]


def _is_improvement(trial: _Trial, original: _Trial) -> bool:
    """Return whether `trial` improves on what was diagnosed in `original`: usually, its value."""
    outcome, diagnosed = trial.cause.outcome, original.cause.outcome
    if outcome in (Outcome.DIVERGED, Outcome.UNDEFINED, Outcome.STATIONARY):
        return False
    if diagnosed is Outcome.NO_OPTIMUM:  # the fix changes the objective, so that it has a minimum
        is_reversed = trial.trajectory.problem.sign != original.trajectory.problem.sign
        is_promising = outcome is Outcome.UNFINISHED and trial.final_value < trial.initial_value
        return trial.has_converged or (is_reversed and is_promising)
    if trial.trajectory.is_non_finite and not trial.has_converged:
        # Descending from a saddle without bound is still an escape from it.
        return diagnosed is Outcome.STATIONARY or original.cause is Cause.NEAR_INFLECTION
    if diagnosed in (Outcome.DIVERGED, Outcome.UNDEFINED):
        is_lower = trial.final_value < trial.initial_value
        return is_lower or (trial.has_converged and original.cause is Cause.UNDEFINED_START)
    if original.cause is Cause.PIECEWISE_CONSTANT:
        return (trial.accuracy or 0) > (original.accuracy or 0)

    gain = original.final_value - trial.final_value
    excess = original.final_value - trial.trajectory.problem.lower_bound
    if diagnosed is Outcome.STATIONARY:
        rounding = _ROUNDING_RTOL * abs(original.final_value)
        return gain > (_MIN_ESCAPE_RTOL * excess if excess < np.inf else rounding)
    decrease = abs(original.initial_value - original.final_value)
    is_large = gain > min(_MIN_EXCESS_FRACTION * excess, _MIN_DECREASE_FRACTION * decrease)
    return gain > 0 and (trial.has_converged or is_large or _has_smaller_gradient(trial, original))


def _has_smaller_gradient(trial: _Trial, original: _Trial) -> bool:
    """Near a minimum the value has little left to lose, so the gradient is the better measure."""
    if trial.trajectory.problem is not original.trajectory.problem:
        return False
    after, before = (run.trajectory.gradient_norms[-10:].mean() for run in (trial, original))
    return bool(after < _MIN_GRADIENT_RATIO * before)


def _describe_trial(trial: _Trial) -> str:
    trajectory = trial.trajectory
    if trajectory.is_non_finite and not trial.has_converged:
        return "Escapes, and then improves without bound: there is no optimum."
    value = (
        f"{'a loss of' if trajectory.problem.fit else 'f ='} {format_number(trajectory.losses[-1])}"
    )
    if (accuracy := trial.accuracy) is not None:
        value += f" and {format_number(100 * accuracy, 4)}% accuracy"
    steps = format_count(trajectory.steps, "step")
    return (
        f"Converges in {steps}, to {value}."
        if trial.has_converged
        else f"Reaches {value} in {steps}."
    )
