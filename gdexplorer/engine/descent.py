"""Descent from one start, with every iterate recorded or recoverable."""

from bisect import bisect_right
from functools import cache

import numpy as np
from typing_extensions import override

from gdexplorer.engine.batched import BatchedDescent
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.early_stopping import EarlyStopping
from gdexplorer.engine.kernel_spec import Slot
from gdexplorer.engine.lazy_rows import LazyRows
from gdexplorer.engine.loss_samples import LossSamples
from gdexplorer.engine.trajectory import StepRecord, Trajectory
from gdexplorer.errors import InputError
from gdexplorer.problems.objective import VALUE_AND_GRADIENT
from gdexplorer.problems.problem import Problem

MAX_TRACE_BYTES = 10**9
_MAX_DENSE_TRACE_BYTES = 2**25  # above this, a network stores only some of its iterates
_THINNED_TRACE_BYTES = 2**23
_MIN_THINNED_ROWS = 100
_MAX_CHECKPOINTS = 256
_MAX_CHECKPOINT_BYTES = 10**8
_MAX_FAILURE_DELAY = 16  # the steps by which a batch's loss may overflow after the full loss
_MAX_EPOCHS_PER_CHUNK = 256  # between the checks of early stopping


class Descent(BatchedDescent):
    """A single run. `start` is in working units.

    One thread may advance the run while others read the iterates so far, which never change. Only
    the last iterate can hold ∞ or NaN. With early stopping, the iterates end at the best so far.

    A long run of a network stores every so many iterates, and replays the others from checkpoints
    when they are read. With mini-batches, it also evaluates the full objective only on request.
    """

    records_trace = True

    def __init__(self, problem: Problem, start: np.ndarray, config: RunConfig) -> None:
        check_trace_size(problem, config.iterations)
        super().__init__(problem, start[None], config)
        self.steps = self._steps_taken = -1  # until the start has been evaluated
        dimension, row_count = len(start), config.iterations + 1
        self._interval = _get_point_interval(problem, row_count)
        trace = np.empty((config.iterations // self._interval + 1, dimension + 2))
        self._stored_points, self._values = trace[:, :-2], trace[:, -2:]
        if self._spec.graph.is_dense:
            self._values = np.empty((row_count, 2))
        self._arguments |= {
            **{"trace": trace, "trace_stride": dimension + 2, "sign": problem.sign},
            **{"trace_first": 0, "trace_interval": self._interval},
            **{"values": self._values, "values_stride": 2},
        }
        # Each is the number of the next step, and the memory before that step.
        self._checkpoints = [(0, self._memory.copy())]
        self._last_replayed = self._checkpoints[0]
        self._stored_path = np.empty((len(trace), dimension * problem.standardize))
        self._converted_count = 0
        self._run_id = object()
        self._samples = None
        if self._spec.defers_evaluation:
            self._samples = LossSamples(self._values, problem, self._interval)

    @override
    def advance(self, steps: int) -> None:
        super().advance(steps)
        self.steps = self._steps_taken = int(self._read(Slot.STEP_COUNT)[0, 0])
        self._add_checkpoint()
        if self._samples:
            self._samples.is_known[0] = True
            self._samples.is_known[self.steps] |= self.steps == self.config.iterations
            if self.is_non_finite[0]:
                recent = np.arange(max(self.steps - _MAX_FAILURE_DELAY, 0), self.steps)
                for step in reversed(recent):
                    values = self._compute_exact_values(step[None])
                    if np.isfinite(values).all() and np.isfinite(self.points[step]).all():
                        break
                    self.steps = self._steps_taken = int(step)
        if stopping := self._early_stopping:
            stop_step = int(stopping.stop_steps[0])
            if stop_step >= 0:
                self._steps_taken = stop_step
            if stop_step >= 0 or not self.is_non_finite[0]:  # a failure is shown, not hidden
                self.steps = int(stopping.best_steps[0])

    @override
    def _advance_with_early_stopping(self, stopping: EarlyStopping, last: int) -> None:
        """Evaluate the recorded iterates, many at a time if every step is an epoch."""
        first, epoch = self._next_step, self.steps_per_epoch
        is_chunked = epoch == 1 and self._interval == 1
        end = (
            first + min(first, _MAX_EPOCHS_PER_CHUNK) if is_chunked else -(-first // epoch) * epoch
        )
        self._advance_to(min(end, last))
        step = int(self._read(Slot.STEP_COUNT)[0, 0])
        if is_chunked:
            points = self._stored_points[first : step + 1, None]
            stopping.evaluate_iterates(np.arange(first, step + 1), points)
        elif step == end or self.is_finished:
            stopping.evaluate_iterates(np.array([step]), self.final_points[None])
        if stopping.stop_steps[0] >= 0:
            self._memory[:, self._offsets[Slot.IS_ACTIVE]] = 0.0

    @property
    def points(self) -> np.ndarray:
        """The start, then a row for each step, in working units."""
        return self._get_points(self.steps)

    @property
    def path(self) -> np.ndarray:
        """The same iterates as `points`, in the data's original units."""
        return self._get_path(self.steps)

    @property
    def losses(self) -> np.ndarray:
        """The full objective at each iterate. When maximizing it is f, not −f."""
        return self._get_values(self.steps)[:, 0]

    @property
    def gradient_norms(self) -> np.ndarray:
        """The norm of the full gradient at each iterate."""
        return self._get_values(self.steps)[:, 1]

    @property
    def gradient_evaluations(self) -> int:
        """One for each step, one for each trial of a line search, and n for each n×n matrix."""
        return self._steps_taken + int(self._read(Slot.EXTRA_GRADIENT_COUNT)[0, 0])

    def get_trajectory(self, is_lazy: bool = False) -> Trajectory:
        """Return the iterates so far, as views of the trace. Call it on the advancing thread.

        With `is_lazy`, objective values that the steps did not compute wait until they are read.
        """
        last_step, loss_interval = self.steps, self._loss_interval
        if last_step > 0 and not self.is_finished:  # end at a sample, so that no row ever changes
            last_step -= last_step % max(loss_interval, self._interval)
        get_values = cache(lambda: self._get_values(last_step))
        is_deferred = is_lazy and self._samples is not None
        return Trajectory(
            self.problem,
            self._get_points(last_step),
            self._get_path(last_step),
            (lambda: get_values()[:, 0]) if is_deferred else get_values()[:, 0],
            (lambda: get_values()[:, 1]) if is_deferred else get_values()[:, 1],
            self.config,
            is_finished=self.is_finished,
            has_stalled=bool(self.has_stalled[0]) and self.steps == self._steps_taken,
            batch_size=self.batch_size,
            steps_per_epoch=self.steps_per_epoch,
            gradient_evaluations=self.gradient_evaluations,
            replay_step=self.replay_step,
            run_id=self._run_id,
            box=self.box,
            discarded_steps=self._steps_taken - self.steps,
            point_interval=self._interval,
            loss_interval=loss_interval,
            evaluate_steps=self._compute_exact_values if self._samples else None,
        )

    def compute_trajectory(self) -> Trajectory:
        """Run to completion and return the iterates."""
        self.run_to_completion()
        return self.get_trajectory(is_lazy=True)

    def replay_step(self, t: int) -> StepRecord:
        """Replay step `t`, from 1 to one past the last, from the nearest checkpoint."""
        memory, dimension = self._restore_memory(t - 1), self.problem.dimension
        before = {slot: self._read(slot, memory)[0].copy() for slot in Slot}
        self._replay_steps(memory, t, t)
        after = {slot: self._read(slot, memory)[0] for slot in Slot}
        batch = None
        if self.batch_size:
            first_row = (t - 1) % self.steps_per_epoch * self.batch_size
            batch = self._draw_permutations(t - 1, t)[0, first_row : first_row + self.batch_size]
        rule, rule_input = self.config.optimizer_spec.rule, self._spec.rule_input
        (factor,) = self.config.bound_schedule.compute_factors(np.array([t - 1.0]))
        clip_factor = float(after[Slot.CLIP_FACTOR][0]) if self._spec.has_clipping else 1.0
        thresholds = None
        if (weights := self.problem.l1_weights) is not None:
            steps = np.where(weights > 0, after[Slot.COORDINATE_STEPS], 0.0)
            thresholds = weights * clip_factor * steps
        return StepRecord(
            t=t,
            step_size=self.config.step_size * float(factor),
            x=before[Slot.X],
            # The exact gradient is evaluated after a step, and a stochastic one during the next.
            gradient=(before if rule_input is Slot.VALUE_AND_GRADIENT else after)[rule_input][1:],
            noise=self._draw_noise(t - 1, t)[0] if self.config.noise else None,
            batch=batch,
            state=rule.unpack_state(before[Slot.RULE_STATE], dimension),
            next_state=rule.unpack_state(after[Slot.RULE_STATE], dimension),
            next_x=after[Slot.X],
            next_raw_state=after[Slot.RULE_STATE],
            unprojected_x=after[Slot.UNPROJECTED_X if self._spec.has_proximal_step else Slot.X],
            clip_factor=clip_factor,
            thresholds=thresholds,
        )

    @property
    def _loss_interval(self) -> int:
        step_count = self.steps if self.is_finished else self.config.iterations
        return self._samples.get_interval(step_count) if self._samples else 1

    def _get_points(self, last_step: int) -> np.ndarray:
        stored = self._stored_points[: last_step // self._interval + 1]
        if self._interval == 1:
            return stored
        rows = LazyRows(range(last_step + 1), stored, self._interval, self._compute_points)
        return rows.to_array_type()

    def _get_path(self, last_step: int) -> np.ndarray:
        if not self.problem.standardize:
            return self._get_points(last_step)
        convert, count = self.problem.to_original_units, last_step // self._interval + 1
        new_rows = slice(self._converted_count, count)
        self._stored_path[new_rows] = convert(self._stored_points[new_rows])
        self._converted_count = max(self._converted_count, count)
        if self._interval == 1:
            return self._stored_path[:count]
        return LazyRows(
            range(last_step + 1),
            self._stored_path[:count],
            self._interval,
            lambda steps: convert(self._compute_points(steps)),
        ).to_array_type()

    def _get_values(self, last_step: int) -> np.ndarray:
        if self._samples is None or last_step < 0:
            return self._values[: last_step + 1]
        return self._samples.compute_curve(last_step, self._loss_interval, self._evaluate_steps)

    def _compute_exact_values(self, steps: np.ndarray) -> np.ndarray:
        assert self._samples
        return self._samples.compute_values(steps, self._evaluate_steps)

    def _evaluate_steps(self, steps: np.ndarray) -> np.ndarray:
        """Return the objective and the gradient norm at each step, as the kernel records them."""
        points = self._compute_points(steps)
        outputs = self.problem.objective.compute(VALUE_AND_GRADIENT, points)
        with np.errstate(all="ignore"):
            if self.problem.l1_weights is not None:
                outputs[:, 0] += np.abs(points) @ self.problem.l1_weights
            gradients = self._compute_subgradients(outputs[:, 1:], points)
            scales = np.abs(gradients).max(axis=1, keepdims=True, initial=1e-300)
            norms = scales[:, 0] * np.linalg.norm(gradients / scales, axis=1)
        return np.column_stack([outputs[:, 0], norms])

    def _compute_points(self, steps: np.ndarray) -> np.ndarray:
        """Return the iterates of the ascending `steps`, replaying those that are not stored."""
        points = self._stored_points[steps // self._interval]
        missing = np.flatnonzero(steps % self._interval)
        for indexes in np.split(missing, 1 + np.flatnonzero(np.diff(steps[missing]) > 2)):
            if not len(indexes):
                continue
            first, last = steps[indexes[[0, -1]]].tolist()
            memory, rows = (
                self._restore_memory(first),
                np.empty((last - first + 1, points.shape[1])),
            )
            rows[0] = self._read(Slot.X, memory)[0]
            self._replay_steps(memory, first + 1, last, rows[1:])
            points[indexes], self._last_replayed = rows[steps[indexes] - first], (last + 1, memory)
        return np.asarray(points)

    def _restore_memory(self, step: int) -> np.ndarray:
        """Return a copy of the memory after `step`, replayed from the nearest checkpoint."""
        checkpoints, last_replayed = self._checkpoints, self._last_replayed
        nearest = checkpoints[bisect_right(checkpoints, step + 1, key=lambda each: each[0]) - 1]
        first, memory = last_replayed if nearest[0] < last_replayed[0] <= step + 1 else nearest
        memory = memory.copy()
        self._replay_steps(memory, first, step)
        return memory

    def _replay_steps(
        self, memory: np.ndarray, first: int, last: int, rows: np.ndarray | None = None
    ) -> None:
        """Advance `memory` without touching the trace, and write the iterates to `rows`."""
        memory[:, self._offsets[Slot.IS_ACTIVE]] = 1
        scratch = np.empty(self.problem.dimension + 2)
        arguments: dict[str, object] = {"trace": scratch, "trace_stride": 0}
        if rows is not None:
            arguments = {"trace": rows, "trace_stride": rows.shape[1], "trace_interval": 1}
        arguments |= {"trace_first": first, "values": scratch, "values_stride": 0}
        self._run_kernel(memory, first, last, **arguments)

    def _add_checkpoint(self) -> None:
        """Keep the memory. When there are too many checkpoints, thin them out evenly."""
        checkpoints = self._checkpoints
        max_count = min(_MAX_CHECKPOINTS, 8 + _MAX_CHECKPOINT_BYTES // self._memory.nbytes)
        if len(checkpoints) >= max_count:
            spacing = 2 * self.steps // max_count + 1
            first_in_span = {each[0] // spacing: each for each in reversed(checkpoints)}
            checkpoints = list(first_in_span.values())[::-1]
        self._checkpoints = [*checkpoints, (self.steps + 1, self._memory.copy())]


def _get_point_interval(problem: Problem, row_count: int) -> int:
    """Return the steps between stored iterates. It is odd, so that a zigzag stays visible."""
    row_bytes = 8 * problem.dimension
    if not problem.objective.graph.is_dense or row_count * row_bytes <= _MAX_DENSE_TRACE_BYTES:
        return 1
    return row_count // max(_THINNED_TRACE_BYTES // row_bytes, _MIN_THINNED_ROWS) | 1


def get_max_iterations(problem: Problem, run_count: int = 1) -> int:
    """Return the largest iteration count whose traces fit in `MAX_TRACE_BYTES`."""
    row_length = 4 if problem.objective.graph.is_dense else problem.dimension + 2
    return MAX_TRACE_BYTES // (8 * row_length * run_count) - 1


def check_trace_size(problem: Problem, iterations: int, run_count: int = 1) -> None:
    """Raise InputError if the traces would not fit in `MAX_TRACE_BYTES`."""
    max_iterations = get_max_iterations(problem, run_count)
    if iterations > max_iterations:
        raise InputError(
            f"Recording {iterations:,} iterations would exceed the limit of 1 GB. "
            f"This problem allows at most {max_iterations:,}.",
            "iterations",
        )
