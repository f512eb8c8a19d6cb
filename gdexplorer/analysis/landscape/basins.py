"""Basin maps: where the descent from each start in a view ends, and how many steps it takes."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gdexplorer.analysis.landscape.basin_labels import (
    DIVERGED,
    NOT_CONVERGED,
    UNDEFINED,
    label_final_states,
    split_valleys,
)
from gdexplorer.analysis.landscape.bounded_basins import label_bounded_states
from gdexplorer.analysis.landscape.multistart import (
    WORKER_COUNT,
    estimate_step_cost_ns,
    run_multistart,
)
from gdexplorer.analysis.landscape.normalized_objective import NormalizedObjective, ViewBounds
from gdexplorer.analysis.landscape.watershed import compute_watershed
from gdexplorer.analysis.point_classifier import PointKind
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.errors import InputError
from gdexplorer.problems.problem import Problem

DEFAULT_GRID_SIZE = 256

_PROBE_OFFSET = 1e-3  # from a minimum, in normalized units
_FIRST_MAP_BUDGET_NS, _MAP_BUDGET_NS = 4e7, 6e9
_MIN_GRID_SIZE = 8
_MIN_FINAL_GRID_SIZE = 32  # runs are truncated so that a map of this size fits the budget
_MIN_ITERATIONS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Basins:
    """A basin map. The starts are the centers of equal cells over `view`, with y rising by row.

    Attributes
    ----------
    labels
        For each start, a row of `minima`; or DIVERGED (−1) if the run overflowed, left the domain
        or moved away, NOT_CONVERGED (−2) if it oscillates or is stuck short of a minimum, or
        UNDEFINED (−3) if the function is undefined at the start.
    steps
        The steps that each run took before it stopped changing.
    estimated_steps
        The same, but extrapolated for a run that had not stopped.
    minima
        The minima in and around the view, whether or not a run ends there. A valley of equal
        minima has a row for each section of it that runs end in. When maximizing, these are maxima.
    kinds
        `PointKind.MINIMUM`, `VALLEY` or `FLAT` for each row of `minima`.
    """

    labels: np.ndarray
    steps: np.ndarray
    estimated_steps: np.ndarray
    minima: np.ndarray
    kinds: np.ndarray
    view: ViewBounds
    iterations: int
    maximize: bool

    @property
    def minima_summary(self) -> str:
        """The minima that some run ends at, as a phrase such as "4 minima"."""
        kinds = self.kinds[np.flatnonzero(self._label_counts[-UNDEFINED:])].tolist()
        one, many, line = (
            ("maximum", "maxima", "ridge") if self.maximize else ("minimum", "minima", "valley")
        )
        count = kinds.count(PointKind.MINIMUM)
        phrases = [
            *[f"{count:,} {many if count > 1 else one}"] * bool(count),
            *[f"sections of a {line} of {many}"] * (PointKind.VALLEY in kinds),
            *[f"a flat region of {many}"] * (PointKind.FLAT in kinds),
        ]
        return " and ".join(phrases) or f"no {one}"

    def compute_fraction(self, label: int) -> float:
        """Return the fraction of the starts that have `label`, which must be a negative one."""
        return float(self._label_counts[label - UNDEFINED] / self.labels.size)

    @cached_property
    def _label_counts(self) -> np.ndarray:
        return np.bincount(self.labels.ravel() - UNDEFINED, minlength=-UNDEFINED)

    def __repr__(self) -> str:
        return (
            f"Basins({'×'.join(map(str, self.labels.shape))} starts, {self.minima_summary}, "
            f"{self.compute_fraction(DIVERGED):.0%} diverged, "
            f"{self.compute_fraction(NOT_CONVERGED):.0%} not converged)"
        )


def compute_basins(
    problem: Problem,
    config: RunConfig,
    view: ViewBounds,
    size: int = DEFAULT_GRID_SIZE,
    iterations: int | None = None,
    token: CancellationToken = NEVER_CANCELLED,
) -> Basins:
    """Return the basin map with `size` starts along each variable.

    `iterations` truncates every run, without changing the schedule in `config`. A start outside the
    bounds is projected onto them. Early stopping is left out, since it ends at no minimum.
    """
    check_dimension(problem)
    config = replace(config, early_stopping=None)
    iterations = config.iterations if iterations is None else iterations
    objective, shape = NormalizedObjective(problem, view), (size,) * len(view)
    count = size ** len(view)  # the probes follow these starts
    with np.errstate(all="ignore"):
        states = run_multistart(problem, _make_starts(objective, size), config, iterations, token)
        if config.bounds:
            estimated_steps = states.steps.astype(float)
            is_noisy = config.is_stochastic
            labels, minima = label_bounded_states(objective, config.bounds, states, is_noisy)
        else:
            watershed = compute_watershed(objective)
            labels, estimated_steps, minima = label_final_states(
                watershed, states, config, iterations
            )
            minima = split_valleys(watershed, states.points, labels[:count], minima)
    return Basins(
        labels[:count].reshape(shape),
        states.steps[:count].reshape(shape),
        estimated_steps[:count].reshape(shape),
        objective.denormalize_points(minima.points),
        minima.kinds,
        view,
        iterations,
        problem.maximize,
    )


def iter_refined_basins(
    problem: Problem,
    config: RunConfig,
    view: ViewBounds,
    token: CancellationToken = NEVER_CANCELLED,
) -> Iterator[Basins]:
    """Yield maps of increasing size, while each takes a few seconds. Long runs are truncated."""
    check_dimension(problem)
    if not (config.noise or _has_nonzero_gradient(NormalizedObjective(problem, view))):
        raise InputError("The gradient is zero throughout the view, so no start moves.")
    dimension, step_cost_ns = len(view), estimate_step_cost_ns(problem, config) / WORKER_COUNT
    max_iterations = int(_MAP_BUDGET_NS / (step_cost_ns * _MIN_FINAL_GRID_SIZE**dimension))
    iterations = min(config.iterations, max_iterations)
    if iterations < min(config.iterations, _MIN_ITERATIONS):
        raise InputError("A basin map would take too long with this many rows.")
    max_within_budget = (_FIRST_MAP_BUDGET_NS / (step_cost_ns * max(iterations, 1))) ** (
        1 / dimension
    )
    size = first_size = int(
        np.clip(2 ** np.floor(np.log2(max_within_budget)), _MIN_GRID_SIZE, DEFAULT_GRID_SIZE)
    )
    while True:
        start_time = time.perf_counter()
        basins = compute_basins(problem, config, view, size, iterations, token)
        elapsed_ns = 1e9 * (time.perf_counter() - start_time)
        yield basins
        # The first map's time includes compilation, so it says little about the next.
        is_over_budget = elapsed_ns * 2**dimension > _MAP_BUDGET_NS and size != first_size
        if size == DEFAULT_GRID_SIZE or is_over_budget:
            return
        factor = 4 if elapsed_ns * 4**dimension < _MAP_BUDGET_NS / 4 else 2
        size = min(size * factor, DEFAULT_GRID_SIZE)


def check_dimension(problem: Problem) -> None:
    """Raise `InputError` unless `problem` has one or two variables."""
    if problem.dimension > 2:
        raise InputError(
            f"A basin map needs one or two variables, and this has {problem.dimension}."
        )


@lru_cache(maxsize=1)  # this and the starts stay the same while the step size is dragged
def _has_nonzero_gradient(full_objective: NormalizedObjective) -> bool:
    objective = full_objective.subsampled
    return bool(
        objective.compute_gradients(objective.make_grid(objective.choose_grid_side(1e6, 64))).any()
    )


@lru_cache(maxsize=1)
def _make_starts(objective: NormalizedObjective, size: int) -> np.ndarray:
    """Return the grid, followed by a probe beside each minimum."""
    grid = objective.make_grid(size).reshape(-1, objective.dimension)
    probes = compute_watershed(objective).minima.points + _PROBE_OFFSET
    return objective.denormalize_points(np.hstack([grid.T, probes.T]).T)
