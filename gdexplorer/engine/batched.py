"""Descent from any number of starts at once, without a trace."""

import math
import time
from functools import lru_cache, partial
from itertools import pairwise, starmap

import numpy as np

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken, call_interruptibly
from gdexplorer.engine import rng
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.early_stopping import EarlyStopping
from gdexplorer.engine.kernel import emit_descent
from gdexplorer.engine.kernel_spec import KernelSpec, Slot
from gdexplorer.errors import InputError
from gdexplorer.jit.compiler import compile_kernel, has_avx512
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import Problem
from gdexplorer.problems.proximal import create_box
from gdexplorer.problems.subgradients import add_l1_subgradient

MAX_START_LANES = 16
_MAX_VALUES_PER_CALL = 500_000  # of noise, permutations and schedule factors, which are precomputed
_SEARCH_TRIALS = 10  # the gradients of a line search, beside one for each column of a matrix
_CHUNK_SECONDS = 0.03  # short enough for Ctrl+C and cancellation to feel immediate


class BatchedDescent:
    """Runs that share a problem and a configuration.

    Parameters
    ----------
    starts
        One row per start, in working units. Each is projected onto the bounds, if there are any.
    step_sizes
        One step size per start, in place of the configuration's.
    """

    records_trace = False

    def __init__(
        self,
        problem: Problem,
        starts: np.ndarray,
        config: RunConfig,
        step_sizes: np.ndarray | None = None,
    ) -> None:
        self.problem, self.config, self.start_count = problem, config, len(starts)
        rule, graph = config.optimizer_spec.rule, problem.objective.graph
        self._arguments: dict[str, object] = dict(problem.objective.arguments)
        self.batch_size, self.steps_per_epoch, self._row_count = 0, 1, 0  # no mini-batches
        batch_graph = None
        if config.batch_size is not None:
            if problem.fit is None:
                raise InputError(
                    "Mini-batches need data. For a function, try noise instead.", "batch_size"
                )
            if config.batch_size < problem.row_count:
                self._set_up_batches(problem.fit, config.batch_size)
                batch_graph = problem.fit.row_objective.graph

        is_vectorizable = graph.is_vectorizable and rule.update.is_vectorizable and not batch_graph
        is_single = self.records_trace or config.early_stopping
        lanes = _get_lane_count() if is_vectorizable and not is_single else 1
        update, rule_constants = rule.update, rule.constants
        if has_l1 := problem.l1_weights is not None:
            update, rule_constants = config.optimizer_spec.l1_update
            self._arguments["l1_weights"] = problem.l1_weights
        self.box = create_box(problem, config.bounds)
        if self.box:
            starts = self.box.project_points(starts)
            self._arguments |= {"lower_bounds": self.box.lower, "upper_bounds": self.box.upper}
        self._spec = KernelSpec(
            graph,
            update,
            batch_graph,
            config.noise > 0,
            lanes,
            self.records_trace,
            has_l1=has_l1,
            has_bounds=self.box is not None,
            has_clipping=config.clip_norm is not None,
        )
        group_count = -(-self.start_count // lanes)
        self._offsets = _compute_offsets(self._spec, problem.dimension)
        self._memory = _allocate_aligned(group_count, self._offsets[Slot.IS_ACTIVE].stop, lanes)
        self._write(Slot.X, starts)
        self._write(Slot.MAX_MAGNITUDES, np.abs(starts))
        self._write(Slot.RULE_STATE, rule.create_initial_state(starts))
        if step_sizes is None:
            self._memory[:, self._offsets[Slot.STEP_SIZE]] = config.step_size
        else:
            self._write(Slot.STEP_SIZE, step_sizes[:, None])
        self._memory[:, self._offsets[Slot.IS_ACTIVE]] = 1.0
        self._next_step, is_search = 0, config.optimizer_spec.properties.uses_line_search
        self._early_stopping = None
        if config.early_stopping:
            self._early_stopping = EarlyStopping(problem, config.early_stopping, self.start_count)
            self._best_memory = self._memory.copy()
        evaluation_count = problem.dimension + _SEARCH_TRIALS if is_search else 1
        self._step_cost_ns = problem.objective.cost_ns * evaluation_count * self.start_count
        self._seconds_per_step = 4e-9 * self._step_cost_ns

        # One unchanged iterate proves nothing if momentum or another batch may still move x.
        stall_steps = 2 * self.steps_per_epoch - 1 + rule.has_momentum
        self._required_stall_steps = float(stall_steps if config.tolerance else np.inf)
        self._arguments |= {
            "group_count": group_count,
            "rule_constants": rule_constants,
            "clip_norm": config.clip_norm,
            "tolerance": config.tolerance,
            "required_stall_steps": self._required_stall_steps,
            "schedule_factors": np.ones(1),
            "schedule_stride": 0,
            "iterations": config.iterations,
            "evaluation_interval": config.iterations + 1,
        }
        if config.early_stopping and not self.records_trace:  # the best epoch needs its objective
            self._arguments["evaluation_interval"] = self.steps_per_epoch

    @property
    def is_finished(self) -> bool:
        """Whether every start has stopped or used all of its iterations."""
        return self._next_step > self.config.iterations or not self._is_any_active(self._memory)

    def advance(self, steps: int) -> None:
        """Take up to `steps` more steps."""
        last = min(max(self._next_step - 1, 0) + steps, self.config.iterations)
        if self._early_stopping is None:
            self._advance_to(last)
            return
        while self._next_step <= last and not self.is_finished:
            self._advance_with_early_stopping(self._early_stopping, last)

    def advance_for(self, seconds: float) -> None:
        """Take as many steps as fit in about `seconds`, and at least one."""
        compile_kernel(emit_descent, self._spec)  # keep the compile time out of the estimate
        steps = max(1, min(int(seconds / self._seconds_per_step), self.config.iterations))
        start_time = time.perf_counter()
        self.advance(steps)
        self._seconds_per_step = max((time.perf_counter() - start_time) / steps, 1e-9)

    def run_to_completion(self, token: CancellationToken = NEVER_CANCELLED) -> None:
        """Run until every start has finished, or raise CancelledError if `token` is cancelled."""
        while not self.is_finished:
            token.raise_if_cancelled()
            self.advance_for(_CHUNK_SECONDS)

    @property
    def final_points(self) -> np.ndarray:
        """The latest iterate of each start."""
        return self._read(Slot.X)

    @property
    def final_values(self) -> np.ndarray:
        """The minimized objective at each of `final_points`."""
        index = self._offsets[Slot.VALUE_AND_GRADIENT].start
        return self._memory[:, index].ravel()[: self.start_count]

    @property
    def final_gradients(self) -> np.ndarray:
        """The gradient at each of `final_points`: with L1 or bounds, the least subgradient."""
        gradients = self._read(Slot.VALUE_AND_GRADIENT)[:, 1:]
        if not self._spec.has_proximal_step:
            return gradients
        return self._compute_subgradients(gradients, self.final_points)

    @property
    def max_magnitudes(self) -> np.ndarray:
        """The largest absolute value that each coordinate of each start has had."""
        return self._read(Slot.MAX_MAGNITUDES)

    @property
    def step_counts(self) -> np.ndarray:
        """The number of steps that each start has taken."""
        return self._read(Slot.STEP_COUNT)[:, 0].astype(np.int64)

    @property
    def is_non_finite(self) -> np.ndarray:
        """Whether each start stopped at an overflow or a NaN."""
        is_finite: np.ndarray = np.isfinite(self.final_gradients).all(axis=1)
        is_finite &= np.isfinite(self.final_values) & np.isfinite(self.final_points).all(axis=1)
        return ~is_finite

    @property
    def has_stalled(self) -> np.ndarray:
        """Whether each start stopped because x no longer changed."""
        is_constant: np.ndarray = self._read(Slot.STALL_COUNT)[:, 0] >= self._required_stall_steps
        return is_constant & ~self.is_non_finite if is_constant.any() else is_constant

    def _compute_subgradients(self, gradients: np.ndarray, points: np.ndarray) -> np.ndarray:
        if self.problem.l1_weights is not None:
            gradients = add_l1_subgradient(gradients, points, self.problem.l1_weights)
        return self.box.project_gradients(gradients, points) if self.box else gradients

    def _advance_to(self, last: int) -> None:
        self._run_kernel(self._memory, self._next_step, last)
        self._next_step = last + 1

    def _advance_with_early_stopping(self, stopping: EarlyStopping, last: int) -> None:
        """Advance to the end of the epoch, or to step `last`. A finished start keeps its best."""
        epoch_end = -(-self._next_step // self.steps_per_epoch) * self.steps_per_epoch
        self._advance_to(step := min(epoch_end, last))
        if step < epoch_end and not self.is_finished:
            return
        stopping.evaluate_iterates(np.array([step]), self.final_points[None])
        is_active = self._read(Slot.IS_ACTIVE)[:, 0] > 0
        is_best = stopping.best_steps == step
        is_stopped = ~is_active & ~self.is_non_finite | (step == self.config.iterations)
        is_stopped |= stopping.stop_steps >= 0
        # There is one lane, so the first axis of the memory runs over the starts.
        self._best_memory[is_best] = self._memory[is_best]
        self._memory[is_stopped] = self._best_memory[is_stopped]
        self._memory[is_stopped, self._offsets[Slot.IS_ACTIVE]] = 0.0

    def _set_up_batches(self, fit: Fit, batch_size: int) -> None:
        self.batch_size, self._row_count = batch_size, fit.row_count
        self.steps_per_epoch = -(-self._row_count // batch_size)
        self._arguments |= {
            "batch_constants": fit.row_objective.constants,
            "batch_table": fit.row_objective.table,
            "batch_rows": self._row_count,
            "batch_size": batch_size,
            "batch_sums": fit.sum,
        }

    def _is_any_active(self, memory: np.ndarray) -> bool:
        return bool(memory[:, self._offsets[Slot.IS_ACTIVE]].any())

    def _run_kernel(self, memory: np.ndarray, first: int, last: int, **overrides: object) -> None:
        """Advance `memory` through steps `first` to `last`, inclusive."""
        kernel = compile_kernel(emit_descent, self._spec)
        values_per_step = self._spec.has_noise * self.problem.dimension + self.batch_size
        values_per_step += not self.config.bound_schedule.is_constant
        stride = max(1, _MAX_VALUES_PER_CALL // values_per_step) if values_per_step else last + 1
        interrupted = np.zeros(1, dtype=np.int64)
        if not self.problem.is_thread_safe:  # a replay on another thread needs its own callback
            overrides = {**self.problem.objective.arguments, **overrides}
        for begin in range(first, last + 1, stride):
            end = min(begin + stride - 1, last)
            step_inputs = self._draw_step_inputs(max(begin - 1, 0), end) if values_per_step else {}
            arguments = {**self._arguments, **step_inputs, **overrides, "interrupted": interrupted}
            call = partial(kernel, **arguments, memory=memory, first=begin, last=end)
            # A Python objective sees an interrupt itself, and must stay on the caller's thread.
            cost_ns = (end - begin + 1) * self._step_cost_ns * self.problem.is_thread_safe
            call_interruptibly(call, cost_ns, partial(interrupted.fill, 1))
            self.problem.objective.raise_pending_exception()
            if end == last or not self._is_any_active(memory):
                break

    def _draw_step_inputs(self, first: int, stop: int) -> dict[str, object]:
        """Return the kernel's schedule, noise and batch arguments for the 0-based steps."""
        inputs: dict[str, object] = {}
        if not self.config.bound_schedule.is_constant:
            factors = self.config.bound_schedule.compute_factors(np.arange(first, stop, 1.0))
            inputs |= {"schedule_factors": factors, "schedule_stride": 1}
        if self.config.noise:
            inputs["noise"] = self._draw_noise(first, stop)
        if self.batch_size:
            inputs["permutations"] = self._draw_permutations(first, stop)
            inputs["first_epoch"] = first // self.steps_per_epoch
        return inputs

    def _draw_noise(self, first: int, stop: int) -> np.ndarray:
        noise = rng.draw_standard_normal(self.config.seed, self.problem.dimension, first, stop)
        with np.errstate(over="ignore"):
            return np.asarray(self.config.noise * noise)

    def _draw_permutations(self, first: int, stop: int) -> np.ndarray:
        """Return the row order of each epoch that the 0-based steps overlap."""
        epochs = first // self.steps_per_epoch, max(stop - 1, first) // self.steps_per_epoch + 1
        return rng.draw_permutations(self.config.seed, self._row_count, *epochs)

    def _read(self, slot: Slot, memory: np.ndarray | None = None) -> np.ndarray:
        """Return the slot's values, one row per start."""
        groups = (self._memory if memory is None else memory)[:, self._offsets[slot]]
        columns = groups.transpose(1, 0, 2).reshape(groups.shape[1], len(groups) * self._spec.lanes)
        return columns.T[: self.start_count]  # NumPy is many times faster along long columns

    def _write(self, slot: Slot, rows: np.ndarray) -> None:
        """Set the slot's values from one row per start. Unused lanes repeat the last start."""
        groups, lanes = self._memory[:, self._offsets[slot]], self._spec.lanes
        full_count, remainder = divmod(len(rows), lanes)
        full_groups = rows[: full_count * lanes].reshape(full_count, lanes, rows.shape[1])
        groups[:full_count] = full_groups.transpose(0, 2, 1)
        if remainder:
            indexes = np.minimum(full_count * lanes + np.arange(lanes), len(rows) - 1)
            groups[full_count] = rows[indexes].T


@lru_cache(maxsize=128)
def _compute_offsets(spec: KernelSpec, dimension: int) -> dict[Slot, slice]:
    spans = starmap(slice, pairwise(spec.compute_slot_bounds(dimension)))
    return dict(zip(Slot, spans, strict=True))


def _get_lane_count() -> int:
    """Return the lanes of two vector registers: one is latency-bound, and more would spill."""
    return MAX_START_LANES if has_avx512() else MAX_START_LANES // 2


def _allocate_aligned(*shape: int) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector load straddles two lines."""
    count = math.prod(shape)
    buffer = np.zeros(count + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:count].reshape(shape)
