"""The two-axis sweep: the final loss over step sizes and one more hyperparameter."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gdexplorer.analysis.landscape.multistart import (
    WORKER_COUNT,
    estimate_step_cost_ns,
    run_multistart,
)
from gdexplorer.analysis.landscape.sweep import compute_sweep_range
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.errors import InputError
from gdexplorer.optimizers.hyperparameters import Hyperparameter, format_spec
from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.problems.problem import Problem

_ROW_COUNT = 20
_MIN_COLUMNS, _MAX_COLUMNS = 16, 64
_FIRST_MAP_BUDGET_NS, _MAP_BUDGET_NS = 1e8, 6e9
_DIVERGING_MARGIN = 3  # the final map ends this far beyond the largest step size that helps
_FRACTIONS = tuple(index / _ROW_COUNT for index in range(_ROW_COUNT))
_NEAR_ONE = (0.97, 0.98, 0.99, 0.995, 0.999)
_TIED_LOSS_RTOL = 1e-12  # of the best decrease plus the best loss
_DEFINITION = re.compile(
    r"(?:^|;)[ \t]*(\w+)[ \t]*=[ \t]*(\d*\.?\d+(?:e-?\d+)?)[ \t]*(?=;|$)", re.M
)


@dataclass(frozen=True, eq=False)
class SweepAxis:
    """A setting that can be swept beside the step size.

    Attributes
    ----------
    values, current
        The values to try, in ascending order, and the run's own.
    field, encode
        The field of the run's settings that holds it, and that field's content for a value.
    """

    name: str
    values: tuple[float, ...]
    current: float
    field: str
    encode: Callable[[float], object]

    def apply_value(self, config: RunConfig, value: float) -> RunConfig:
        """Return `config` with this setting at `value`."""
        return replace(config, **{self.field: self.encode(value)})  # type: ignore[arg-type]

    def remove_from(self, config: RunConfig) -> RunConfig:
        """Return `config` with both swept settings fixed, so that equal maps compare equal."""
        is_fraction = self.values[-1] == _NEAR_ONE[-1]
        return replace(self.apply_value(config, 0.5 if is_fraction else 1), step_size=1.0)


@dataclass(frozen=True, eq=False)
class SweepMap:
    """The result for each of `values` (rows) and `step_sizes` (columns).

    Attributes
    ----------
    losses, steps
        The final loss with the user's sign, and the steps taken before the run stopped.
    ranks
        From 0 for the best run to 1 for the worst that improves on the start, or else NaN. Runs
        whose losses agree to rounding error are ranked by `steps`.
    """

    values: tuple[float, ...]
    step_sizes: np.ndarray
    losses: np.ndarray
    steps: np.ndarray
    ranks: np.ndarray
    iterations: int

    @property
    def best_cell(self) -> tuple[int, int] | None:
        """The row and column of the best run, or None if no run improves on the start."""
        if np.isnan(self.ranks).all():
            return None
        return divmod(int(np.nanargmin(self.ranks)), len(self.step_sizes))


def list_sweep_axes(problem: Problem, config: RunConfig) -> list[SweepAxis]:
    """Return an axis for each hyperparameter of the optimizer and schedule, and the batch size."""
    spec, schedule = config.optimizer_spec, config.bound_schedule
    optimizer, values = spec.optimizer, spec.rule.hyperparameters
    if spec.properties.is_plain and not spec.is_typed:  # the same as momentum 0
        optimizer, values = OPTIMIZERS["momentum"], {"momentum": 0.0}
    axes = _list_named_axes("optimizer", optimizer.name, optimizer.hyperparameters, values)
    for match in _DEFINITION.finditer(config.optimizer) if spec.is_typed else ():
        value, encode = float(match[2]), partial(_replace_number, match)
        grid = (*_FRACTIONS, *_NEAR_ONE) if 0.1 <= value < 1 else _make_log_grid(value)
        axes.append(SweepAxis(match[1], grid, value, "optimizer", encode))
    owner = schedule.schedule
    axes += _list_named_axes("schedule", owner.name, owner.hyperparameters, schedule.values)
    if (row_count := problem.row_count) > 1:
        sizes = (*(2.0**power for power in range((row_count - 1).bit_length())), row_count)
        current = min(config.batch_size or row_count, row_count)

        def encode_batch_size(size: float) -> int | None:
            return int(size) if size < row_count else None

        axes.append(SweepAxis("batch size", sizes, current, "batch_size", encode_batch_size))
    return axes


def iter_sweep_maps(
    problem: Problem,
    start: np.ndarray,
    config: RunConfig,
    axis: SweepAxis,
    token: CancellationToken = NEVER_CANCELLED,
) -> Iterator[SweepMap]:
    """Yield a quick map and then the final one, each within a budget. Long runs are truncated."""
    initial_value = float(problem.compute_values(start))
    if not math.isfinite(initial_value + math.hypot(*problem.compute_gradients(start))):
        raise InputError("The gradient is undefined at this start, whatever the settings.")
    configs = [axis.apply_value(config, value) for value in axis.values]
    low, high = compute_sweep_range(problem, start, config)
    column_cost_ns = sum(estimate_step_cost_ns(problem, each) for each in configs) / WORKER_COUNT
    within_budget = _MAP_BUDGET_NS / (column_cost_ns * max(config.iterations, 1))
    column_count = int(np.clip(within_budget, _MIN_COLUMNS, _MAX_COLUMNS))
    low = min(100 * low, config.step_size)  # the smallest sizes are slow for every row
    starts = np.tile(start, (column_count, 1))
    for budget in (_FIRST_MAP_BUDGET_NS, _MAP_BUDGET_NS):
        iterations = min(config.iterations, max(int(budget / (column_cost_ns * column_count)), 1))
        step_sizes = np.array([float(f"{s:.2g}") for s in np.geomspace(low, high, column_count)])
        rows = [run_multistart(problem, starts, c, iterations, token, step_sizes) for c in configs]
        values, steps = np.array([r.values for r in rows]), np.array([r.steps for r in rows])
        ranks = _rank_runs(values, steps, initial_value)
        yield SweepMap(axis.values, step_sizes, problem.sign * values, steps, ranks, iterations)
        if len(useful := step_sizes[np.isfinite(ranks).any(axis=0)]):
            high = min(high, _DIVERGING_MARGIN * max(useful[-1], config.step_size))


def _rank_runs(values: np.ndarray, steps: np.ndarray, initial_value: float) -> np.ndarray:
    ranks, has_improved = (
        np.full(values.shape, np.nan),
        np.isfinite(values) & (values < initial_value),
    )
    if has_improved.any():
        best = values[has_improved].min()
        with np.errstate(over="ignore"):
            gaps = values[has_improved] - best
            is_tied = gaps <= _TIED_LOSS_RTOL * (initial_value - best + abs(best))
        # Among the tied runs that used every iteration, the loss still decides.
        keys = np.column_stack([~is_tied, steps[has_improved] * is_tied, gaps])
        order = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        ranks[has_improved] = order / max(order.max(), 1)
    return ranks


def _list_named_axes(
    field: str, owner: str, entries: Sequence[Hyperparameter], values: Mapping[str, float]
) -> list[SweepAxis]:
    def encode(name: str, value: float) -> str:
        return format_spec(owner, entries, {**values, name: value})

    axes = []
    for entry in entries:
        limits, current = entry.valid_range, values[entry.name]
        grid = (*_FRACTIONS, *_NEAR_ONE) if limits.maximum <= 1 else _make_log_grid(current)
        grid = tuple(sorted({float(round(each)) if limits.is_integer else each for each in grid}))
        grid = tuple(each for each in grid if limits.minimum <= each <= limits.maximum)
        axes.append(SweepAxis(entry.name, grid, current, field, partial(encode, entry.name)))
    return axes


def _make_log_grid(center: float) -> tuple[float, ...]:
    """Return round numbers over six powers of ten around `center`."""
    power = round(math.log10(min(max(center, 1e-290), 1e290))) if center else -3
    return tuple(float(f"{m}e{p}") for p in range(power - 3, power + 3) for m in (1, 2, 5))


def _replace_number(match: re.Match[str], value: float) -> str:
    return f"{match.string[: match.start(2)]}{value!r}{match.string[match.end(2) :]}"
