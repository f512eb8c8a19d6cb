"""The full objective along a mini-batch run of a network, whose steps do not compute it."""

from collections.abc import Callable

import numpy as np

from gdexplorer.engine.lazy_rows import interpolate_rows
from gdexplorer.problems.problem import Problem

_Evaluator = Callable[[np.ndarray], np.ndarray]  # returns the rows of `values` for ascending steps

# In estimated operations, not measured time, so that every machine evaluates the same iterates.
_BUDGET_NS = 1e8
_SMOOTH_CURVE_BUDGET_NS = 3e9
_SMOOTH_CURVE_SAMPLES = 200
_MIN_SAMPLES = 10
_NUMBERS_PER_CHUNK = 2**20


class LossSamples:
    """Evaluates iterates on request, once each.

    Parameters
    ----------
    values
        A row for each step, for its objective and gradient norm. The kernel fills a few.
    problem
        The problem, whose size decides how many iterates are evaluated for a curve.
    point_interval
        The steps between two stored iterates. Samples are taken among those, to avoid replays.
    """

    def __init__(self, values: np.ndarray, problem: Problem, point_interval: int) -> None:
        self._values, self._point_interval = values, point_interval
        cost_ns = problem.objective.cost_ns
        self.is_known = np.zeros(len(values), dtype=bool)
        smooth_count = min(_SMOOTH_CURVE_SAMPLES, _SMOOTH_CURVE_BUDGET_NS / cost_ns)
        self._max_samples = int(max(_BUDGET_NS / cost_ns, smooth_count, _MIN_SAMPLES))
        self._steps_per_chunk = 1 + _NUMBERS_PER_CHUNK // problem.dimension
        self._curve, self._curve_interval, self._curve_end = np.empty((0, 2)), 0, 0

    def get_interval(self, step_count: int) -> int:
        """Return the steps between two samples, for a run of `step_count` steps."""
        interval, stored = max(-(-step_count // self._max_samples), 1), self._point_interval
        is_short = step_count < _MIN_SAMPLES * stored  # it ended early, so replays are cheap
        return interval if is_short else -(-interval // stored) * stored

    def compute_values(self, steps: np.ndarray, evaluate: _Evaluator) -> np.ndarray:
        """Return the exact objective and gradient norm at each of `steps`."""
        missing = np.unique(steps[~self.is_known[steps]])
        for first in range(0, len(missing), self._steps_per_chunk):
            chunk = missing[first : first + self._steps_per_chunk]
            self._values[chunk], self.is_known[chunk] = evaluate(chunk), True
        return np.asarray(self._values[steps])

    def compute_curve(self, last_step: int, interval: int, evaluate: _Evaluator) -> np.ndarray:
        """Return a row for each step: exact at `last_step` and at multiples of `interval`.

        The rows between are interpolated. Only the new part of a growing curve is computed.
        """
        if interval != self._curve_interval or last_step < self._curve_end:
            self._curve = np.empty_like(self._values)
            self._curve_interval, self._curve_end = interval, 0
        first_step = self._curve_end
        steps = np.append(np.arange(first_step, last_step, interval), last_step)
        if first_step == 0 and self._max_samples >= _SMOOTH_CURVE_SAMPLES:
            early_steps = 2 ** np.arange(min(interval, last_step).bit_length())  # for a log axis
            steps = np.union1d(steps, early_steps)
        samples = self.compute_values(steps, evaluate)
        largest = np.finfo(float).max  # only the last iterate of a trajectory may be non-finite
        samples[:-1] = np.nan_to_num(samples[:-1], nan=largest)
        new_steps = np.arange(first_step, last_step + 1)
        self._curve[first_step : last_step + 1] = interpolate_rows(new_steps, steps, samples)
        self._curve_end = last_step - last_step % interval
        return self._curve[: last_step + 1]
