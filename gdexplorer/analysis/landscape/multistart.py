"""Descents from many starts, run in parallel on every core."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.batched import MAX_START_LANES, BatchedDescent
from gdexplorer.engine.config import RunConfig
from gdexplorer.problems.problem import Problem

WORKER_COUNT = min(os.cpu_count() or 1, 8)
_BATCH_SIZE = 32_768  # starts; each batch costs dozens of NumPy calls, which wait for the GIL
_CHUNK_BUDGET_NS = 2e7  # between checks for cancellation


@dataclass(frozen=True, eq=False)
class FinalStates:
    """The end of each run, one row per start. Values are those of the minimized function."""

    points: np.ndarray
    gradients: np.ndarray
    steps: np.ndarray
    initial_values: np.ndarray
    halfway_values: np.ndarray
    values: np.ndarray


def estimate_step_cost_ns(problem: Problem, config: RunConfig) -> float:
    """Return roughly how long one core takes for one step of one start among many."""
    objective, spec = problem.objective, config.optimizer_spec
    cost_ns = objective.cost_ns + (4 if spec.properties.is_plain else 25) * problem.dimension
    if not spec.rule.update.is_vectorizable:
        return 10 * cost_ns
    return (
        cost_ns / 20 if objective.graph.is_vectorizable and not config.batch_size else 1.5 * cost_ns
    )


def run_multistart(
    problem: Problem,
    starts: np.ndarray,
    config: RunConfig,
    iterations: int,
    token: CancellationToken,
    step_sizes: np.ndarray | None = None,
) -> FinalStates:
    """Take the first `iterations` steps of `config` from each row of `starts`.

    `step_sizes`, if given, has a step size for each start.
    """
    count, dimension = starts.shape
    lanes = MAX_START_LANES if problem.objective.graph.is_vectorizable else 1
    batch_count = WORKER_COUNT * max(round(count / (WORKER_COUNT * _BATCH_SIZE)), 1)
    batch_size = lanes * -(-count // (batch_count * lanes))
    chunk = max(int(_CHUNK_BUDGET_NS / (estimate_step_cost_ns(problem, config) * batch_size)), 1)

    points, gradients = np.empty((dimension, count)).T, np.empty((dimension, count)).T
    steps, values = np.empty(count, dtype=np.int64), np.empty((3, count))
    interrupted = Event()

    def is_active() -> bool:
        return not (token.is_cancelled or interrupted.is_set())

    def run_batch(first: int) -> None:
        if not is_active():
            return
        rows = slice(first, first + batch_size)
        sizes = None if step_sizes is None else step_sizes[rows]
        descent, taken = BatchedDescent(problem, starts[rows], config, sizes), 0
        descent.advance(0)
        for stop, checkpoint in zip((0, iterations // 2, iterations), values, strict=True):
            while taken < stop and is_active() and not descent.is_finished:
                descent.advance(min(chunk, stop - taken))
                taken = min(taken + chunk, stop)
            checkpoint[rows] = descent.final_values
        points[rows], gradients[rows] = descent.final_points, descent.final_gradients
        steps[rows] = descent.step_counts

    offsets = range(0, count, batch_size)
    if problem.is_thread_safe:
        with ThreadPoolExecutor(WORKER_COUNT, thread_name_prefix="multistart") as pool:
            try:
                list(pool.map(run_batch, offsets))
            finally:
                interrupted.set()  # after Ctrl+C, the threads must not run on
    else:
        list(map(run_batch, offsets))
    token.raise_if_cancelled()
    return FinalStates(points, gradients, steps, *values)
