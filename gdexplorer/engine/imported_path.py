"""Iterates that another program computed, and their evaluation as a `Trajectory`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.problems.proximal import Box
from gdexplorer.problems.subgradients import add_l1_subgradient

if TYPE_CHECKING:
    from gdexplorer.problems.problem import Problem

MAX_PATH_VALUES = 20_000_000
_MAX_NAME_LENGTH = 60
_CHUNK_BUDGET_NS, _MAX_CHUNK_VALUES = 2e7, 1e6


@dataclass(frozen=True)
class ImportedPath:
    """Named iterates in the user's units. They are held as bytes, so that a scene is hashable."""

    name: str
    dimension: int
    data: bytes = field(repr=False)

    @classmethod
    def from_points(cls, name: str, points: np.ndarray) -> ImportedPath:
        """Return the rows of `points`, up to the first that is not finite, or raise InputError."""
        if points.size > MAX_PATH_VALUES:
            raise InputError("A path can hold at most 20 million numbers.", "path")
        is_finite = np.isfinite(points).all(axis=1)
        if not (points.size and is_finite[0]):
            raise InputError("The path must begin with a point of finite numbers.", "path")
        row_count = len(points) if is_finite.all() else int(is_finite.argmin()) + 1
        name = " ".join(name.split())[:_MAX_NAME_LENGTH] or "path"
        return cls(name, points.shape[1], points[:row_count].astype(float).tobytes())

    @property
    def points(self) -> np.ndarray:
        """A read-only array with a row for each iterate."""
        return np.frombuffer(self.data).reshape(-1, self.dimension)

    def evaluate(self, problem: Problem, token: CancellationToken = NEVER_CANCELLED) -> Trajectory:
        """Return the path as a run on `problem`, or raise InputError if their dimensions differ."""
        if self.dimension != problem.dimension:
            names = ", ".join(problem.variables[:12]) + ", …" * (problem.dimension > 12)
            raise InputError(
                f"Each iterate of the path “{self.name}” needs one number for each variable "
                f"({names}): {problem.dimension}, not {self.dimension}.",
                "path",
            )
        with np.errstate(all="ignore"):
            points = problem.to_standardized(self.points.copy())
        return evaluate_points(problem, points, self.points, token=token)


def evaluate_points(
    problem: Problem,
    points: np.ndarray,
    path: np.ndarray,
    box: Box | None = None,
    token: CancellationToken = NEVER_CANCELLED,
) -> Trajectory:
    """Return a trajectory with no config, which ends at the first undefined or infinite value.

    `points` are in working units, and `path` has the same iterates in the user's units.
    """
    within_budget = _CHUNK_BUDGET_NS / problem.objective.cost_ns
    chunk_size = max(int(min(within_budget, _MAX_CHUNK_VALUES / problem.dimension)), 1)
    losses, norms = np.full((2, len(points)), np.nan)
    with np.errstate(all="ignore"):
        for first in range(0, len(points), chunk_size):
            token.report_progress(first / len(points))
            rows = slice(first, first + chunk_size)
            values, gradients = problem.compute_values_and_gradients(points[rows])
            losses[rows] = problem.sign * values + 0.0
            if problem.l1_weights is not None:
                gradients = add_l1_subgradient(gradients, points[rows], problem.l1_weights)
            if box:
                gradients = box.project_gradients(gradients, points[rows])
            norms[rows] = np.hypot.reduce(np.abs(gradients), axis=1)
    is_finite = np.isfinite(losses)
    kept = slice(None if is_finite.all() else int(is_finite.argmin()) + 1)
    return Trajectory(problem, points[kept], path[kept], losses[kept], norms[kept], box=box)
