"""The step-size sweep: the final loss from one start, for step sizes over many powers of ten."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from gdexplorer.analysis.landscape.multistart import (
    WORKER_COUNT,
    estimate_step_cost_ns,
    run_multistart,
)
from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.step_size import estimate_step_size
from gdexplorer.errors import InputError
from gdexplorer.optimizers.registry import PLAIN_DESCENT
from gdexplorer.problems.problem import Problem

_DECADES_BELOW, _DECADES_ABOVE = 4, 2
_MIN_RUNS, _MAX_RUNS, _MAX_BOUNDARY_RUNS = 17, 257, 100
_FIRST_SWEEP_BUDGET_NS, _SWEEP_BUDGET_NS = 3e7, 3e9
_BOUNDARY_RATIO = 1.001  # the resolution to which a band's boundary is refined
_MIN_GROWTH = 1.001  # of a diverging run's rise, over its second half
_GOOD_DECREASE_RTOL = {False: 1e-5, True: 1e-2}  # of the best; by whether the run is stochastic
# Final gradient norms, as fractions of the initial one.
_CONVERGED_GRADIENT, _SMALL_GRADIENT, _UNBOUNDED_GRADIENT = 1e-4, 0.1, 1e3


class BandKind(StrEnum):
    """How the runs behave over a range of step sizes, from the smallest sizes to the largest."""

    SLOW = "slow"
    GOOD = "good"
    OSCILLATING = "oscillating"
    DIVERGING = "diverging"


@dataclass(frozen=True)
class Band:
    """The step sizes from `low` to `high`."""

    kind: BandKind
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Sweep:
    """The final loss for each step size.

    Attributes
    ----------
    losses
        With the user's own sign, and NaN where a run overflowed or left the domain.
    bands
        Empty if no step size changes the loss, or if `is_unbounded_below`.
    is_unbounded_below
        Whether some runs fall without bound, and none approaches a stationary point.
    """

    step_sizes: np.ndarray
    losses: np.ndarray
    initial_loss: float
    bands: tuple[Band, ...]
    iterations: int
    is_unbounded_below: bool


def compute_sweep_range(
    problem: Problem, start: np.ndarray, config: RunConfig
) -> tuple[float, float]:
    """Return powers of ten around the default step size, so the range holds as the step changes."""
    default = math.log10(estimate_step_size(problem, start, config))
    plain = math.log10(estimate_step_size(problem, start, replace(config, optimizer=PLAIN_DESCENT)))
    current = math.log10(config.step_size)
    low = math.floor(min(default - _DECADES_BELOW, current))
    high = math.ceil(
        max(default + _DECADES_ABOVE, plain + 1, current)
    )  # momentum is stable further
    return 10.0 ** max(low, -300), 10.0 ** min(high, 300)


def iter_refined_sweeps(
    problem: Problem,
    start: np.ndarray,
    config: RunConfig,
    step_range: tuple[float, float],
    token: CancellationToken = NEVER_CANCELLED,
) -> Iterator[Sweep]:
    """Yield sweeps of increasing resolution, within a budget. Long runs are truncated."""
    initial_value = float(problem.compute_values(start))
    initial_norm = math.hypot(*problem.compute_gradients(start))
    if not math.isfinite(initial_value + initial_norm):
        raise InputError("The gradient is undefined at this start, whatever the step size.")
    step_cost_ns = estimate_step_cost_ns(problem, config) / WORKER_COUNT
    iterations = min(
        config.iterations, max(int(_SWEEP_BUDGET_NS / (step_cost_ns * 2 * _MIN_RUNS)), 1)
    )
    run_cost_ns = step_cost_ns * max(iterations, 1)
    first_count = int(np.clip(_FIRST_SWEEP_BUDGET_NS / run_cost_ns, _MIN_RUNS, _MAX_RUNS))
    max_count = np.clip(
        _SWEEP_BUDGET_NS / run_cost_ns, 2 * _MIN_RUNS, _MAX_RUNS + _MAX_BOUNDARY_RUNS
    )

    results = np.empty((0, 4))  # step size, final value, relative gradient norm, halfway value
    pending, has_reached_minus_infinity = np.geomspace(*step_range, first_count), False
    while len(pending):
        starts = np.tile(start, (len(pending), 1))
        states = run_multistart(problem, starts, config, iterations, token, pending)
        has_reached_minus_infinity |= bool(np.isneginf(states.values).any())
        with np.errstate(all="ignore"):
            norms = np.hypot.reduce(np.abs(states.gradients), axis=1) / (initial_norm or 1)
            values = np.where(np.isfinite(states.values + 0 * norms), states.values, np.nan)
            results = np.vstack(
                [results, np.column_stack([pending, values, norms, states.halfway_values])]
            )
            results = results[np.argsort(results[:, 0])]
            sizes, values, norms, _ = results.T
            if has_reached_minus_infinity:  # an unbounded decrease would dwarf every other
                values[norms > _UNBOUNDED_GRADIENT] = np.nan
            is_unbounded = has_reached_minus_infinity and not (norms < _SMALL_GRADIENT).any()
            bands = (
                () if is_unbounded else _find_bands(results, initial_value, config.is_stochastic)
            )
        sign = problem.sign
        yield Sweep(sizes, sign * values, sign * initial_value, bands, iterations, is_unbounded)
        if 2 * len(sizes) <= min(max_count, _MAX_RUNS + 1):
            pending = _compute_geometric_midpoints(sizes)
        else:
            pending = _subdivide_boundaries(sizes, bands, 15 if max_count > _MAX_RUNS else 1)
            pending = pending[: max(int(max_count) - len(sizes), 0)]


def _find_bands(results: np.ndarray, initial_value: float, is_stochastic: bool) -> tuple[Band, ...]:
    """Divide the step sizes into bands. A good one gets nearly as low as the best, or converges."""
    sizes, values, norms, halfway_values = results.T
    is_worse = ~(values <= initial_value)
    decreases = np.where(is_worse, 0.0, initial_value - values)
    best = decreases.max()
    if not best and not is_worse.any():
        return ()
    has_converged = (norms <= _CONVERGED_GRADIENT) & (decreases > 0.01 * best)
    is_nearly_best = decreases >= best * (1 - _GOOD_DECREASE_RTOL[is_stochastic])
    is_good = (is_nearly_best | has_converged) & (decreases > 0)
    is_growing = is_worse & ~(
        values - initial_value <= _MIN_GROWTH * (halfway_values - initial_value)
    )
    first_diverging = len(sizes) - int(np.cumprod(is_growing[::-1]).sum())
    is_narrow = first_diverging < len(sizes) and sizes[-1] < 2 * sizes[first_diverging]
    if is_narrow and np.isfinite(values[-1]):
        first_diverging = len(sizes)  # the last few oscillations only happened to end high
    first_good = first_oscillating = int(np.append(is_worse, True).argmax())
    if is_good.any():
        first_good = int(is_good.argmax())
        first_oscillating = first_good + int(np.cumprod(is_good[first_good:]).sum())
        # If no run has time to converge, the sizes a little below the best count as good too.
        ratios = sizes / sizes[first_oscillating - 1]
        is_close = (ratios >= 1 / 2) | ((ratios >= 1 / 20) & (decreases >= 0.999 * best))
        first_good = min(first_good, int(is_close.argmax()))
    edges = np.concatenate([sizes[:1], _compute_geometric_midpoints(sizes), sizes[-1:]])
    bounds = edges[[0, first_good, first_oscillating, first_diverging, len(sizes)]].tolist()
    bands = map(Band, BandKind, bounds, bounds[1:])
    return tuple(band for band in bands if band.low < band.high)


def _compute_geometric_midpoints(sizes: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(sizes[:-1]) * np.sqrt(sizes[1:]))


def _subdivide_boundaries(sizes: np.ndarray, bands: tuple[Band, ...], count: int) -> np.ndarray:
    """Return `count` more step sizes across the start of each band of too large ones."""
    kinds = (BandKind.OSCILLATING, BandKind.DIVERGING)
    indices = np.searchsorted(sizes, [band.low for band in bands[1:] if band.kind in kinds])
    intervals = [(sizes[index - 1], sizes[index]) for index in indices]
    subdivisions = [
        np.geomspace(low, high, count + 2)[1:-1]
        for low, high in intervals
        if high > _BOUNDARY_RATIO * low
    ]
    return np.concatenate([np.empty(0), *subdivisions])
