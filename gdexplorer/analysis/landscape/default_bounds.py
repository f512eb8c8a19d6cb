"""The ranges of the variables that a landscape plot shows first."""

from collections.abc import Sequence

import numpy as np

from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.engine.lazy_rows import approximate_rows
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import Problem

_MAX_PATH_GROWTH = 1e3  # times the start's magnitude; a path that goes further has diverged
_PATH_SAMPLES = 100
_MAX_ROWS = 2000
_SEPARATION_L2 = 2e-5  # keeps the optimum of separable classes finite


def compute_default_bounds(problem: Problem, trajectories: Sequence[Trajectory]) -> np.ndarray:
    """Return a row (low, high) for each variable that holds the starts and their destinations."""
    starts = np.array([trajectory.points[0] for trajectory in trajectories])
    if problem.landscape:
        view = np.array(problem.landscape.view)
        if len(view) == starts.shape[1] and ((view[:, 0] <= starts) & (starts <= view[:, 1])).all():
            return view
    paths = [_sample_improving_points(trajectory) for trajectory in trajectories]
    if problem.fit and (optimum := _estimate_optimum(problem.fit)) is not None:
        return _compute_fit_bounds(problem.fit, np.vstack([*paths, optimum]))
    points = np.vstack([_replace_if_degenerate(path) for path in paths])
    center = points[-1] if len(paths) == 1 else (points.min(axis=0) + points.max(axis=0)) / 2
    radii = np.abs(points - center).max(axis=0)
    widest = radii.max() or max(np.abs(center).max(), 2.0)
    # Variables of a similar size get similar ranges, so that the contours keep their shape.
    radii = 1.25 * np.where(radii > widest / 50, np.maximum(radii, widest / 2), radii)
    radii[radii == 0] = widest
    return np.column_stack([center - radii, center + radii])


def _sample_improving_points(trajectory: Trajectory) -> np.ndarray:
    """Return the start, and a sample of the iterates that have a lower value."""
    indices = np.unique(
        np.geomspace(1, trajectory.steps + 1, _PATH_SAMPLES).round().astype(int) - 1
    )
    values = trajectory.problem.sign * trajectory.losses[indices]
    return np.asarray(
        approximate_rows(trajectory.points)[indices[(indices == 0) | (values < values[0])]]
    )


def _replace_if_degenerate(path: np.ndarray) -> np.ndarray:
    """Return the start and the origin in place of a path that diverges or never improves."""
    if len(path) > 1 and np.abs(path).max() <= _MAX_PATH_GROWTH * max(np.abs(path[0]).max(), 1.0):
        return path
    return np.array([path[0], 0 * path[0]])


def _estimate_optimum(fit: Fit) -> np.ndarray | None:
    """Return roughly the optimum of a linear model. All losses for one task share the estimate."""
    if not fit.model.is_linear or fit.is_multiclass:
        return None
    if not fit.loss.is_classification:
        return fit.least_squares_solution
    sample = fit.subsample(_MAX_ROWS)
    logistic = Fit(sample.inputs, sample.y, "log-loss", standardize=True, l2=_SEPARATION_L2)
    newton = Descent(logistic, logistic.default_start, RunConfig(1.0, 25, "newton", tolerance=1e-3))
    return np.asarray(np.nan_to_num(newton.compute_trajectory().path[-1], posinf=0, neginf=0))


def _compute_fit_bounds(fit: Fit, points: np.ndarray) -> np.ndarray:
    """Return bounds around `points`, each wide enough to change the predictions noticeably."""
    sample = fit.subsample(_MAX_ROWS)
    input_sizes = np.sqrt(np.concatenate([[1.0], np.mean(sample.inputs**2, axis=0)]))
    low, high = points.min(axis=0), points.max(axis=0)
    output_size = 1.0 if fit.loss.is_classification else float(sample.y.std()) or 1.0
    output_size = max(output_size, 0.3 * np.max((high - low) * input_sizes))
    margins = np.maximum(
        0.3 * (high - low), 0.6 * output_size / np.where(input_sizes > 0, input_sizes, 1)
    )
    return np.column_stack([low - margins, high + margins])
