"""Early stopping: the search for the iterate with the lowest held-out loss (Prechelt, 1998)."""

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.problems.problem import Problem


class EarlyStopping:
    """The best held-out loss so far of each of `run_count` runs.

    Attributes
    ----------
    best_steps
        The step of each run's lowest held-out loss.
    stop_steps
        The step at which each run reached `max_failures` evaluations with no improvement, or −1.
    """

    def __init__(self, problem: Problem, max_failures: int, run_count: int) -> None:
        if problem.fit is None or not problem.has_held_out_rows:
            raise InputError(
                "Early stopping watches the held-out loss, so it needs a fit with a fraction of "
                "its rows held out, such as 0.2.",
                "early_stopping",
            )
        self._fit, self._max_failures = problem.fit, max_failures
        self._best_losses = np.full(run_count, np.inf)
        self._failure_counts = np.zeros(run_count, dtype=np.int64)
        self.best_steps = np.zeros(run_count, dtype=np.int64)
        self.stop_steps = np.full(run_count, -1)

    def evaluate_iterates(self, steps: np.ndarray, points: np.ndarray) -> None:
        """Take account of `points[i, k]`, the iterate of run `k` at step `steps[i]`."""
        losses = self._fit.compute_held_out_losses(points.reshape(-1, points.shape[-1]))
        losses = np.nan_to_num(losses.reshape(points.shape[:2]), nan=np.inf, posinf=np.inf)
        lowest = np.minimum.accumulate(np.vstack([self._best_losses, losses]))
        # The row of the latest improvement. It is negative if that was in an earlier call.
        rows = np.arange(len(steps))[:, None]
        best_rows = np.maximum.accumulate(
            np.where(losses < lowest[:-1], rows, -1 - self._failure_counts)
        )
        is_exhausted = rows - best_rows >= self._max_failures
        has_stopped, is_running = is_exhausted.any(axis=0), self.stop_steps < 0
        last_rows = np.where(has_stopped, is_exhausted.argmax(axis=0), len(steps) - 1)
        best_row = best_rows[last_rows, np.arange(len(last_rows))]

        has_improved = is_running & (best_row >= 0)
        self.best_steps[has_improved] = steps[best_row[has_improved]]
        self.stop_steps[is_running & has_stopped] = steps[last_rows[is_running & has_stopped]]
        self._best_losses, self._failure_counts = lowest[-1], last_rows - best_row
