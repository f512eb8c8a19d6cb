"""One interpretation of a student's numbers, and its comparison with a simulated run."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.mutations import NO_MUTATION, Mutation
from gdexplorer.homework.result import Finding

_PREFIX_ROW_COUNTS = (2, 4)  # these rows rule out most mutations without a long run
_MAX_HANDWRITTEN_STEPS = 50
_FLOAT32_RTOL = 3e-7
_OVERFLOW_THRESHOLD = 1e100


class _Limits(NamedTuple):
    """What every comparison of one interpretation with one assignment uses."""

    magnitudes: np.ndarray  # the running maximum of each variable's magnitude, which scales errors
    tolerances: np.ndarray
    first_step_ranges: list[tuple[float, float]]  # where a matching iterate 1 lies, if known
    replayed_counts: dict[Mutation, int]  # a cache for `_count_replayed_rows`


@dataclass(frozen=True, eq=False)
class Interpretation:
    """A student's numbers, taken as particular iterates of a run.

    Attributes
    ----------
    points, steps, resolutions
        Row i of `points` is the iterate after `steps[i]` steps, rounded to `resolutions[i]`.
    rtol
        The relative difference that correct arithmetic may have from the engine's.
    is_standardized
        Whether `points` is in standardized units, and not those of the data.
    findings
        The mistakes that this interpretation implies, such as columns in the wrong order.
    literal
        The interpretation without those mistakes, if there are any.
    """

    points: np.ndarray
    steps: np.ndarray
    resolutions: np.ndarray
    rtol: float = 1e-9
    is_standardized: bool = False
    findings: tuple[Finding, ...] = ()
    literal: Interpretation | None = None
    _limits: dict[Assignment, _Limits] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def has_every_step(self) -> bool:
        """Whether the rows are consecutive steps, from the start or from step 1."""
        return bool(self.steps[0] <= 1 and self.steps[-1] - self.steps[0] == len(self.steps) - 1)

    def take_prefix(self, row_count: int) -> Interpretation:
        """Return the interpretation of the first `row_count` rows."""
        points, steps = self.points[:row_count], self.steps[:row_count]
        return replace(self, points=points, steps=steps, resolutions=self.resolutions[:row_count])

    def with_finding(self, finding: Finding) -> Interpretation:
        """Return a copy that implies `finding`, for the caller to change accordingly."""
        return replace(self, findings=(*self.findings, finding), literal=self.literal or self)

    def to_student_units(self, assignment: Assignment, points: np.ndarray) -> np.ndarray:
        """Convert the engine's `points` to the units of the student's numbers."""
        return points if self.is_standardized else assignment.problem.to_original_units(points)

    def get_standardized_points(self, assignment: Assignment) -> np.ndarray:
        """Return the student's numbers in the engine's units."""
        problem = assignment.problem
        return self.points if self.is_standardized else problem.to_standardized(self.points)

    def compute_expected(self, assignment: Assignment, mutation: Mutation) -> np.ndarray:
        """Return the rows that `mutation` gives, in the student's units."""
        return self.to_student_units(assignment, assignment.compute_points(mutation, self.steps))

    def compute_tolerances(self, assignment: Assignment) -> np.ndarray:
        """Return the absolute error that each number may have."""
        return self._get_limits(assignment).tolerances

    def count_informative_digits(self, assignment: Assignment) -> float:
        """Return the total decimal digits to which the rows give their distance from the start."""
        with np.errstate(all="ignore"):
            distances = np.abs(self.points - self.to_student_units(assignment, assignment.start))
            digits = np.log10(distances / (2 * self.compute_tolerances(assignment)))
            return float(np.nansum(digits.clip(0, 16)))

    def matches(self, assignment: Assignment, mutation: Mutation, is_lenient: bool = False) -> bool:
        """Return whether `mutation` reproduces every row."""
        if ranges := self._get_limits(assignment).first_step_ranges:  # rules out most, quickly
            point = assignment.get_first_step(mutation, self.is_standardized)
            is_far = any(x < low or x > high for x, (low, high) in zip(point, ranges, strict=True))
            if is_far and all(map(math.isfinite, point)):
                return False
        return all(
            part.count_matching_rows(assignment, mutation, is_lenient) == len(part.steps)
            for part in (*self._prefixes, self)
        )

    def match_rows(self, assignment: Assignment) -> np.ndarray:
        """Return whether each row, taken alone, is the true iterate."""
        with np.errstate(all="ignore"):
            errors = np.abs(self.points - self.compute_expected(assignment, NO_MUTATION))
            return np.asarray((errors <= self.compute_tolerances(assignment)).all(axis=1))

    def count_matching_rows(
        self, assignment: Assignment, mutation: Mutation, is_lenient: bool = False
    ) -> int:
        """Return the number of leading rows that `mutation` reproduces, under the best rounding.

        `is_lenient` also admits truncated digits, and rounding errors that cannot be replayed.
        """
        with np.errstate(all="ignore"):
            expected = self.compute_expected(assignment, mutation)
            tolerances = self.compute_tolerances(assignment)
            can_replay = assignment.is_plain_descent and self.has_every_step
            count = self._count_close_rows(self.points, expected, tolerances)
            if count == len(self.steps):
                return count
            if count and can_replay:
                cache = self._get_limits(assignment).replayed_counts
                if mutation not in cache:
                    cache[mutation] = self._count_replayed_rows(assignment, mutation, expected)
                count = max(count, cache[mutation])
            if is_lenient:
                untruncated = self.points + np.sign(np.nan_to_num(expected)) * self.resolutions / 2
                count = max(count, self._count_close_rows(untruncated, expected, tolerances))
            if is_lenient and not can_replay and self.steps[-1] <= _MAX_HANDWRITTEN_STEPS:
                tolerances = tolerances + self._bound_accumulated_rounding(assignment, expected)
                count = max(count, self._count_close_rows(self.points, expected, tolerances))
            return count

    @cached_property
    def _prefixes(self) -> list[Interpretation]:
        row_counts = [count for count in _PREFIX_ROW_COUNTS if count < len(self.steps)]
        return [self.take_prefix(count) for count in row_counts[-1:]]

    def _count_replayed_rows(
        self, assignment: Assignment, mutation: Mutation, unrounded: np.ndarray
    ) -> int:
        """Count matching rows if each step began at the rounded row before it, as by hand."""
        tolerances = self.compute_tolerances(assignment)
        float32_error = _FLOAT32_RTOL * self._get_limits(assignment).magnitudes
        # From an exact first row the replay repeats `unrounded`, which rules out most mutations.
        is_far = np.abs(self.points[1] - unrounded[1]) > 2 * tolerances[1] + float32_error[1]
        if is_far.any() and (self.points[0] == unrounded[0]).all():
            return 1
        previous = self.get_standardized_points(assignment)[:-1]
        expected = assignment.compute_next_points(mutation, previous)
        expected = self.to_student_units(assignment, expected)
        step_size = mutation.step_size or assignment.config.step_size
        gradient_error = self.resolutions / 2 * min(step_size, 1)
        longest_step = np.nan_to_num(np.abs(expected - self.points[:-1]), posinf=0).max(axis=0)
        float32_error = np.minimum(float32_error, 1e-3 * longest_step)
        tolerances = tolerances + gradient_error + float32_error
        return 1 + self._count_close_rows(self.points[1:], expected, tolerances[1:])

    def _bound_accumulated_rounding(
        self, assignment: Assignment, expected: np.ndarray
    ) -> np.ndarray:
        """Allow up to five earlier roundings, but no more than 1% of the distance travelled."""
        start = self.to_student_units(assignment, assignment.start)
        distances = np.abs(expected - start).max(axis=1, keepdims=True)
        rounding_counts = np.clip(self.steps - 1, 0, 5)[:, None]
        return np.asarray(np.minimum(self.resolutions / 2 * rounding_counts, 0.01 * distances))

    def _get_limits(self, assignment: Assignment) -> _Limits:
        if assignment not in self._limits:
            with np.errstate(all="ignore"):
                self._limits[assignment] = self._compute_limits(assignment)
        return self._limits[assignment]

    def _compute_limits(self, assignment: Assignment) -> _Limits:
        start = self.to_student_units(assignment, assignment.start)
        magnitudes = np.where(np.isfinite(self.points), np.abs(self.points), 0.0)
        magnitudes = np.maximum.accumulate(np.maximum(magnitudes, np.abs(start)))
        magnitudes = magnitudes + 1e-4 * magnitudes.max(axis=1, keepdims=True)
        is_start = self.steps[:, None] == 0  # the start may have been stored as float32
        rtol = np.maximum(self.rtol, _FLOAT32_RTOL * is_start)
        tolerances = self.resolutions / 2 + rtol * magnitudes
        # Iterate 1 inherits no rounding, unless it may have been computed from a rounded start.
        row, ranges = int(self.steps[0] == 0 and np.array_equal(self.points[0], start)), []
        if row < len(self.steps) and self.steps[row] == 1:
            point = self.points[row]
            radii = 3 * tolerances[row] + _FLOAT32_RTOL * magnitudes[row]  # above every allowance
            ranges = list(zip((point - radii).tolist(), (point + radii).tolist(), strict=True))
        return _Limits(magnitudes, tolerances, ranges, {})

    def _count_close_rows(
        self, actual: np.ndarray, expected: np.ndarray, tolerances: np.ndarray
    ) -> int:
        is_close = (np.abs(actual - expected) <= tolerances).all(axis=1)
        if is_close.all():
            return len(is_close)
        # The engine stops at an overflow or outside the domain, where a student's loop continues.
        has_stopped = ~np.isfinite(expected).all(axis=1)
        is_overflowing = ~(np.abs(actual) < _OVERFLOW_THRESHOLD).all(axis=1)
        follows_checked_step = self.has_every_step & (self.steps[-len(actual) :] > 1)
        is_close |= has_stopped & (is_overflowing | follows_checked_step)
        return len(is_close) if is_close.all() else int(is_close.argmin())
