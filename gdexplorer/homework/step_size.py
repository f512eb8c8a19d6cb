"""Estimation of the step size that a student used, by least squares on their iterates."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.interpretation import Interpretation
from gdexplorer.homework.mutations import Mutation

_SEARCH_DECADES = 3  # on either side of the assigned step size
_DIFFERENCE_STEP = 1e-6  # relative to the step size
_MAX_RESIDUAL = 100  # in tolerances: with a larger one, no nearby step size can match
_MAX_GAUSS_NEWTON_STEPS = 8


def find_step_size_mutation(
    assignment: Assignment, interpretation: Interpretation, mutation: Mutation
) -> Mutation | None:
    """Return `mutation` with the shortest decimal step size that reproduces the rows, if any."""
    # Some step size matches almost any few digits, so each of its digits must explain two.
    informative_digits = interpretation.count_informative_digits(assignment)
    max_digits = min(int(informative_digits / 2), 3 if len(interpretation.steps) == 1 else 12)
    assigned = assignment.config.step_size
    for estimate in (
        _estimate_step_sizes(assignment, interpretation, mutation) if max_digits else ()
    ):
        rounded = (float(f"{estimate:.{digits}g}") for digits in range(1, max_digits + 1))
        for step_size in dict.fromkeys(rounded):
            fitted = mutation.with_step_size(step_size, assigned)
            if step_size != assigned and interpretation.matches(
                assignment, fitted, is_lenient=True
            ):
                return fitted
    return None


def _estimate_step_sizes(
    assignment: Assignment, interpretation: Interpretation, mutation: Mutation
) -> Iterator[float]:
    """Yield fits to ever longer prefixes. Each starts from the last, which avoids local minima."""
    prefix = interpretation.take_prefix(1 + int(interpretation.steps[0] == 0))
    assigned = assignment.config.step_size
    guesses = [assigned]
    if prefix.steps[-1] > 1:  # only the first iterate is linear in the step size
        exponent = round(math.log10(assigned))
        exponents = range(exponent - _SEARCH_DECADES, exponent + _SEARCH_DECADES + 1)
        grid = [float(f"{digit}e{each}") for each in exponents for digit in (1, 2, 5)]
        grid.sort(key=lambda step_size: abs(math.log(step_size / assigned)))
        grid.sort(
            key=lambda s: _compute_max_norm(_compute_residuals(assignment, prefix, mutation, s))
        )
        guesses = grid[:2]
    for estimate in guesses:
        row_count = len(prefix.steps)
        while True:
            rows = interpretation.take_prefix(row_count)
            estimate, residual = _refine_step_size(assignment, rows, mutation, estimate)
            if residual <= _MAX_RESIDUAL:
                yield estimate
            if residual > _MAX_RESIDUAL or row_count >= len(interpretation.steps):
                break
            row_count *= 4


def _refine_step_size(
    assignment: Assignment, rows: Interpretation, mutation: Mutation, step_size: float
) -> tuple[float, float]:
    """Return the Gauss–Newton estimate from `step_size`, and its largest residual."""
    residuals = _compute_residuals(assignment, rows, mutation, step_size)
    for _ in range(_MAX_GAUSS_NEWTON_STEPS):
        perturbed = _compute_residuals(
            assignment, rows, mutation, step_size * (1 + _DIFFERENCE_STEP)
        )
        with np.errstate(all="ignore"):
            jacobian = (perturbed - residuals) / _DIFFERENCE_STEP
            change = -(jacobian @ residuals) / (jacobian @ jacobian)
        if not (-1 < change < 1e12 and 1e-300 < step_size * (1 + change) < 1e300):
            break
        step_size *= 1 + float(change)
        previous, residuals = residuals, _compute_residuals(assignment, rows, mutation, step_size)
        if _compute_max_norm(residuals - previous) < 0.01 * max(_compute_max_norm(residuals), 1):
            break
    return step_size, _compute_max_norm(residuals)


def _compute_residuals(
    assignment: Assignment, rows: Interpretation, mutation: Mutation, step_size: float
) -> np.ndarray:
    """Return the error of each number under `step_size`, in units of its tolerance."""
    with np.errstate(all="ignore"):
        expected = rows.compute_expected(assignment, replace(mutation, step_size=step_size))
        return np.ravel((expected - rows.points) / (rows.compute_tolerances(assignment) + 1e-300))


def _compute_max_norm(residuals: np.ndarray) -> float:
    return float(np.nan_to_num(np.abs(residuals).max(), nan=math.inf, posinf=math.inf))
