"""An objective of one or two variables, in coordinates that run from 0 to 1 across a view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdexplorer.problems.problem import Problem

ViewBounds = tuple[tuple[float, float], ...]
"""(low, high) for each variable, in the units that the optimizer works in."""

_MAX_ROWS = 2_000
_MIN_GRID_SIDE = 24
_OUTLIER_QUANTILE = 0.02


@dataclass(frozen=True)
class NormalizedObjective:
    """The minimized function at normalized points, where a distance of 0.01 is 1% of the view.

    The searches that use it therefore do not depend on the variables' units.
    """

    problem: Problem
    view: ViewBounds

    @property
    def dimension(self) -> int:
        """The number of variables."""
        return len(self.view)

    @cached_property
    def spans(self) -> np.ndarray:
        """The width of the view along each variable."""
        return np.diff(np.array(self.view, dtype=float))[:, 0]

    @cached_property
    def corner(self) -> np.ndarray:
        """The lower bound of each variable."""
        return np.array([low for low, _ in self.view], dtype=float)

    @cached_property
    def subsampled(self) -> "NormalizedObjective":
        """The same objective on a sample of a large table's rows, or else itself."""
        problem = subsample_problem(self.problem)
        return self if problem is self.problem else NormalizedObjective(problem, self.view)

    def denormalize_points(self, points: np.ndarray) -> np.ndarray:
        """Convert normalized points to the problem's units."""
        return np.asarray(self.corner + points * self.spans)

    def normalize_points(self, points: np.ndarray) -> np.ndarray:
        """Convert points in the problem's units to normalized ones."""
        return np.asarray((points - self.corner) / self.spans)

    def compute_values(self, points: np.ndarray) -> np.ndarray:
        """Return the value at each normalized point."""
        return self.problem.compute_values(self.denormalize_points(points))

    def compute_gradients(self, points: np.ndarray) -> np.ndarray:
        """Return the gradient with respect to the normalized coordinates at each point."""
        with np.errstate(over="ignore"):
            gradients = self.problem.compute_gradients(self.denormalize_points(points))
            return np.asarray(gradients * self.spans)

    def compute_hessians(self, points: np.ndarray) -> np.ndarray:
        """Return the Hessian with respect to the normalized coordinates at each point."""
        hessians = self.problem.compute_hessians(self.denormalize_points(points))
        return np.asarray(hessians * np.outer(self.spans, self.spans))

    def make_grid(self, side: int) -> np.ndarray:
        """Return the centers of equal cells as [row, column, variable], with y rising by row."""
        centers = (np.arange(side) + 0.5) / side
        return np.moveaxis(np.array(np.meshgrid(*[centers] * self.dimension, copy=False)), 0, -1)

    def choose_grid_side(self, budget_ns: float, max_side: int) -> int:
        """Return the side of a grid of at most `max_side`² cells that fits in `budget_ns`."""
        cells = np.clip(budget_ns / self.problem.objective.cost_ns, _MIN_GRID_SIDE**2, max_side**2)
        return int(cells**0.5) if self.dimension == 2 else int(min(cells, 16 * max_side))


def subsample_problem(problem: Problem) -> Problem:
    """Return `problem`, on a sample of the rows if each evaluation reads a large table."""
    return problem.subsample(_MAX_ROWS) if problem.objective.row_count > _MAX_ROWS else problem


def compute_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean norms along a last axis of length 1 or 2, without overflow."""
    if vectors.shape[-1] == 1:
        return np.asarray(np.abs(vectors[..., 0]))
    return np.asarray(np.hypot(vectors[..., 0], vectors[..., 1]))


def compute_value_range(values: np.ndarray) -> float:
    """Return how much the finite `values` vary, without the few that may lie beside a pole."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return 0.0
    quantiles = np.quantile(finite, [_OUTLIER_QUANTILE, 1 - _OUTLIER_QUANTILE])
    return float(np.ptp(quantiles) or np.ptp(finite))


def cluster_points(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Cluster greedily. Return the index of each cluster's first point, and each point's label."""
    representatives: list[int] = []
    labels = np.full(len(points), -1)
    for index, point in enumerate(points):
        if labels[index] < 0:
            labels[(labels < 0) & (compute_norms(points - point) <= radius)] = len(representatives)
            representatives.append(index)
    return np.array(representatives, dtype=int), labels


def subsample_rows(rows: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced rows."""
    return rows[:: max(-(-len(rows) // max_count), 1)]
