"""`basins`, the Python interface to basin maps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from gdexplorer.analysis.landscape.basin_labels import DIVERGED, NOT_CONVERGED, UNDEFINED
from gdexplorer.analysis.landscape.basins import (
    DEFAULT_GRID_SIZE,
    Basins,
    check_dimension,
    compute_basins,
)
from gdexplorer.analysis.landscape.default_bounds import compute_default_bounds
from gdexplorer.api.descent import ProblemLike, UserFunction, create_problem, read_start
from gdexplorer.api.inline import format_figure, format_table
from gdexplorer.api.progress import ProgressLine
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.engine.step_size import estimate_step_size
from gdexplorer.errors import InputError
from gdexplorer.problems.bounds import check_bounds
from gdexplorer.problems.problem import Problem, to_finite_array
from gdexplorer.ranges import DEFAULT_TOLERANCE, Range, check_types
from gdexplorer.scene.from_run import create_scene
from gdexplorer.scene.scene import Scene

_SIZE_RANGE = Range(
    "The size", "a whole number from 1 to the limit of 2,048", 1, 2048, is_integer=True
)
_MAX_DEFAULT_ITERATIONS = 1_000

_create_cached_problem = lru_cache(maxsize=8)(create_problem)  # so that its minima are found once


@dataclass(frozen=True, eq=False, repr=False)
class BasinMap(Basins):
    """A basin map with the problem and settings that gave it, which a notebook can display."""

    problem: Problem
    config: RunConfig

    def _repr_html_(self) -> str:
        fractions = {"Diverged": DIVERGED, "Not converged": NOT_CONVERGED, "Undefined": UNDEFINED}
        rows = {
            "Starts": " × ".join(map(str, self.labels.shape)),
            "Runs": f"{self.config.optimizer_spec.label}, step size {self.config.step_size:g}, "
            f"{self.iterations:,} steps",
            "They end at": self.minima_summary,
            **{name: f"{self.compute_fraction(label):.1%}" for name, label in fractions.items()},
        }
        description = "Each start, colored by the minimum that it reaches"
        figure = format_figure(self._create_scene, description, landscape_only=True)
        return figure + format_table((heading, [value]) for heading, value in rows.items())

    def _create_scene(self) -> Scene:
        start = self.problem.to_original_units(np.array(self.view) @ (0.3, 0.7))
        scene = create_scene(self.problem, self.config, start).with_run(0, shown=False)
        return scene.with_view(layers=("basins",), ranges=self.view)


def basins(
    func: ProblemLike,
    step_size: float | None = None,
    iterations: int | None = None,
    size: int = DEFAULT_GRID_SIZE,
    *,
    optimizer: str = "gd",
    view: ArrayLike | None = None,
    gradient: UserFunction | None = None,
    maximize: bool | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    schedule: str = "constant",
    batch_size: int | None = None,
    noise: float = 0.0,
    seed: int = 0,
    bounds: str | Sequence[Sequence[float | None]] | None = None,
    clip_norm: float | None = None,
) -> BasinMap:
    """Descend from a grid of starts, and label each with the minimum that it reaches.

    Parameters
    ----------
    func
        A landscape's name, a formula, a `Fit` or a Python function, with one or two variables.
    step_size, iterations
        If left out, they are chosen to suit the problem.
    size
        The number of starts along each variable, up to 2,048.
    view
        (low, high) for each variable. A Python function needs it. For a standardized fit, it and
        the minima are in standardized units.
    optimizer, gradient, maximize, tolerance, schedule, batch_size, noise, seed, bounds, clip_norm
        As in `gradient_descent`.

    Returns
    -------
    BasinMap
        The label and step count of each start, and the minima.

    Raises
    ------
    InputError
        If an argument is invalid.
    """
    box = None if bounds is None else check_bounds(bounds)
    check_types(step_size=step_size, iterations=iterations, size=size, tolerance=tolerance)
    check_types(optimizer=optimizer, schedule=schedule, batch_size=batch_size, noise=noise)
    check_types(seed=seed, maximize=maximize)
    optimizer = optimizer or "gd"
    size = int(_SIZE_RANGE.check(size, "size"))
    ranges = None if view is None else _validate_view(view)
    if callable(func) and ranges is None:
        raise InputError("A Python function needs a view, such as [(-5, 5), (-5, 5)].", "view")
    interior_point = None if ranges is None else np.squeeze(ranges @ (0.3, 0.7))
    if isinstance(func, str) and gradient is None:
        problem = _create_cached_problem(func, None, gradient, maximize)
    else:
        problem = create_problem(func, read_start(func, interior_point)[0], gradient, maximize)
    check_dimension(problem)
    if ranges is not None and len(ranges) != problem.dimension:
        names = ", ".join(problem.variables)
        raise InputError(f"The view needs (low, high) for each variable: {names}.", "view")

    if iterations is None:
        iterations = min(problem.default_iterations, _MAX_DEFAULT_ITERATIONS)
    config = RunConfig(1.0, iterations, optimizer, schedule, tolerance, batch_size, noise, seed)
    config = replace(config, bounds=box, clip_norm=clip_norm)
    if step_size is None:
        start = np.atleast_1d(problem.default_start if interior_point is None else interior_point)
        step_size = estimate_step_size(problem, start, config)
    if ranges is None:
        ranges = _compute_default_view(problem)
    view_bounds = tuple((low, high) for low, high in ranges.tolist())
    config = replace(config, step_size=step_size)
    with ProgressLine(lambda: f"Descending from {size**problem.dimension:,} starts"):
        result = compute_basins(problem, config, view_bounds, size)
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    return BasinMap(**values, problem=problem, config=config)


def _validate_view(view: ArrayLike) -> np.ndarray:
    bounds = np.atleast_2d(to_finite_array(view, "view"))
    if bounds.shape[1:] != (2,) or not (bounds[:, 0] < bounds[:, 1]).all():
        raise InputError("The view needs (low, high) for each variable, with low first.", "view")
    return bounds


def _compute_default_view(problem: Problem) -> np.ndarray:
    """Return the window's first view, which does not depend on the requested step size."""
    if problem.landscape:
        return np.array(problem.landscape.view)
    start = problem.default_start
    config = RunConfig(1.0, min(problem.default_iterations, _MAX_DEFAULT_ITERATIONS))
    config = replace(config, step_size=estimate_step_size(problem, start, config))
    return compute_default_bounds(problem, [Descent(problem, start, config).compute_trajectory()])
