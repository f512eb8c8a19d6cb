"""Evaluation of a student's run against the goals and rules of a challenge."""

from dataclasses import dataclass, replace

from gdexplorer.analysis.diagnosis.diagnose import diagnose
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.lessons.lesson import Challenge, Goal
from gdexplorer.lessons.quantities import (
    evaluate_condition,
    evaluate_left_side,
    find_first_lasting_step,
)
from gdexplorer.number_text import format_number
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

# Every setting that affects a run, by its key in `may_change`, with its name in messages.
SETTING_LABELS = {
    "function": "the function",
    "data": "the data",
    "maximize": "the direction",
    "rows": "the number of rows",
    "data_noise": "the data noise",
    "degree": "the degree",
    "features": "the extra features",
    "x": "the x columns",
    "y": "the y column",
    "positive": "the positive class",
    "model": "the model",
    "hidden": "the hidden units",
    "activation": "the activation",
    "loss": "the loss",
    "sum": "the choice of sum or mean",
    "standardize": "the feature scaling",
    "l2": "the L2 penalty",
    "holdout": "the fraction held out",
    "start": "the start",
    "iterations": "the iterations",
    "optimizer": "the optimizer",
    "step_size": "the step size",
    "schedule": "the schedule",
    "batch_size": "the batch size",
    "noise": "the noise",
    "l1": "the L1 penalty",
    "bounds": "the bounds",
    "clip_norm": "the clipping norm",
    "early_stopping": "early stopping",
    "init": "the initialization",
    "seed": "the seed",
    "tolerance": "the tolerance",
}
_DEFAULT_START_INPUTS = {"model", "hidden", "activation", "init", "seed", "degree", "features"}


@dataclass(frozen=True)
class GoalResult:
    """Whether a goal was met. `note` gives the steps taken, or the value that fell short."""

    is_met: bool
    note: str = ""


@dataclass(frozen=True)
class ChallengeResult:
    """A result for each goal or, if a fixed setting was changed, a `violation` message."""

    goal_results: tuple[GoalResult, ...] = ()
    violation: str = ""

    @property
    def is_passed(self) -> bool:
        """Whether every goal was met within the rules."""
        return not self.violation and all(result.is_met for result in self.goal_results)


def evaluate_challenge(
    challenge: Challenge, original: Scene, attempt: Scene, trajectory: Trajectory
) -> ChallengeResult:
    """Evaluate `attempt`, an edit of the page's `original` scene, by its finished `trajectory`."""
    if attempt.selected_run.path:
        return ChallengeResult(violation="An imported path does not count. Select another run.")
    for key in find_changed_settings(original, attempt):
        if key not in challenge.editable_settings:
            allowed = describe_editable_settings(challenge)
            violation = f"That changes {SETTING_LABELS[key]}. Here you may change only {allowed}."
            return ChallengeResult(violation=violation)
    results: list[GoalResult] = []
    for goal in challenge.goals:
        # A later goal, such as coming to rest, means nothing while an earlier one is unmet.
        result = _evaluate_goal(goal, trajectory)
        results.append(
            result if all(each.is_met for each in results) else replace(result, is_met=False)
        )
    return ChallengeResult(tuple(results))


def run_challenge(challenge: Challenge, original: Scene, attempt: Scene) -> ChallengeResult:
    """Compute the selected run of `attempt`, and evaluate it."""
    trajectory = make_plan(attempt).create_descent(attempt.selected_index).compute_trajectory()
    return evaluate_challenge(challenge, original, attempt, trajectory)


def describe_editable_settings(challenge: Challenge) -> str:
    """Return a phrase that names the settings that the student may change."""
    return " and ".join(SETTING_LABELS[key] for key in challenge.editable_settings)


def find_changed_settings(original: Scene, attempt: Scene) -> dict[str, object]:
    """Return the value in `attempt` of each setting that differs from `original`, by key."""
    before, after = _resolve_settings(original), _resolve_settings(attempt)
    changes = {key: after[key] for key in SETTING_LABELS if before[key] != after[key]}
    if changes.keys() & _DEFAULT_START_INPUTS and original.start is attempt.start is None:
        changes.pop("start", None)  # a default start changes with these settings
    return changes


def describe_solution(challenge: Challenge, original: Scene) -> str:
    """Return a phrase that gives the settings of the solution, such as “set the seed to 3”."""
    return "set " + " and ".join(
        f"{SETTING_LABELS[key]} to {_format_setting(value)}"
        for key, value in find_changed_settings(original, challenge.solution).items()
    )


def _format_setting(value: object) -> str:
    if isinstance(value, tuple):
        text = ", ".join(map(_format_setting, value))
        return f"({text})" if len(value) > 1 else text
    if isinstance(value, bool):
        return "on" if value else "off"
    return format_number(value) if isinstance(value, float) else str(getattr(value, "name", value))


def _resolve_settings(scene: Scene) -> dict[str, object]:
    resolved = make_plan(scene).resolved
    run = replace(resolved.selected_run, start=resolved.selected_run.start or resolved.start)
    return vars(resolved) | vars(run)


def _evaluate_goal(goal: Goal, trajectory: Trajectory) -> GoalResult:
    if goal.outcome:
        return GoalResult(diagnose(trajectory).outcome == goal.outcome)
    if goal.at_step is not None:
        return GoalResult(evaluate_condition(trajectory, goal.condition, goal.at_step))
    if not evaluate_condition(trajectory, goal.condition):
        value = evaluate_left_side(trajectory, goal.condition)
        return GoalResult(False, f"Yours ends at {format_number(value, 4)}.")
    if goal.within_steps is None:
        return GoalResult(True)
    step = find_first_lasting_step(trajectory, goal.condition)
    assert step is not None
    return GoalResult(step <= goal.within_steps, f"Yours takes {step:,}.")
