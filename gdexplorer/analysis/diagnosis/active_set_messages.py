"""The sentences that name the active bounds, and the weights that L1 holds at 0."""

from collections.abc import Sequence

import numpy as np

from gdexplorer.analysis.diagnosis.active_set import ActiveSetProblem
from gdexplorer.analysis.diagnosis.statistics import TrajectoryStatistics
from gdexplorer.number_text import format_number

_MAX_NAMES = 4


def describe_active_set(run: TrajectoryStatistics) -> str:
    """Return the sentences for the last iterate, each after a space, or "" if nothing is active."""
    problem = run.problem
    if not isinstance(problem, ActiveSetProblem):
        return ""
    return _describe_bounds(problem, run.x) + _describe_zeros(problem)


def _describe_bounds(problem: ActiveSetProblem, x: np.ndarray) -> str:
    if not problem.is_at_bound.any():
        return ""
    gradient, values = problem.original.compute_gradients(x), problem.to_original_units(x)
    bounds = [
        f"{problem.variables[j]} {'≥' if gradient[j] > 0 else '≤'} {format_number(values[j])}"
        for j in np.flatnonzero(problem.is_at_bound)
    ]
    subject = "The bound {} is" if len(bounds) == 1 else "The bounds {} are"
    shown = ", ".join(map(format_number, problem.sign * gradient + 0.0))
    is_shown = len(x) <= _MAX_NAMES and not problem.fit
    value = (
        f" is {shown if len(x) == 1 else f'({shown})'}, not zero," if is_shown else " is not zero,"
    )
    direction = "uphill" if problem.maximize else "downhill"
    return (
        f" {subject.format(_join_names(bounds))} active: the gradient{value} but {direction} "
        "leads out of the box."
    )


def _describe_zeros(problem: ActiveSetProblem) -> str:
    fit, indexes = problem.fit, np.flatnonzero(problem.is_held_at_zero)
    if fit is None or not len(indexes):
        return ""
    names = ""
    if not fit.model.is_dense:
        names = ": " + _join_names([fit.feature_names[index - 1] for index in indexes])
    total = int(fit.model.penalty_mask.sum())
    count = f"{len(indexes):,} of the {total:,} weights" if total > 1 else "the weight"
    return f" L1 holds {count} at exactly 0{names}."


def _join_names(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMES + 1:
        names = [*names[:_MAX_NAMES], f"{len(names) - _MAX_NAMES:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
