"""The iterates of one run as an immutable value, whichever optimizer produced them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from gdexplorer.engine.config import RunConfig
from gdexplorer.problems.problem import Problem
from gdexplorer.problems.proximal import Box


@dataclass(frozen=True)
class StepRecord:
    """The inputs and results of step `t` (from 1), which leads from iterate t − 1 to iterate t."""

    t: int
    step_size: float  # after the schedule
    x: np.ndarray
    gradient: np.ndarray  # the rule's input: of the minimized function, on the batch, with noise
    noise: np.ndarray | None
    batch: np.ndarray | None  # row indices
    state: dict[str, np.ndarray]
    next_state: dict[str, np.ndarray]
    next_x: np.ndarray
    next_raw_state: np.ndarray  # the whole next state, in the rule's own layout
    unprojected_x: np.ndarray  # the rule's result, which L1 and the bounds turn into `next_x`
    clip_factor: float  # by which clipping scaled `gradient` before the rule used it
    thresholds: np.ndarray | None  # how far L1 may shrink each coordinate of `unprojected_x`


class _DeferredArray:
    """A field that is given either an array, or a function that computes it on first use."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: np.ndarray | Callable[[], np.ndarray]) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type) -> np.ndarray:
        if instance is None:
            raise AttributeError(self._name)  # tells `dataclass` that the field has no default
        fields = vars(instance)
        if callable(value := fields[self._name]):
            value = fields[self._name] = value()
        return cast(np.ndarray, value)


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The iterates of a run so far. Only the last iterate can hold ∞ or NaN.

    Attributes
    ----------
    problem
        The problem whose objective was minimized.
    points
        The start, then one row per step, in the units that the optimizer works in.
    path
        `points` in the original units. The two differ only for a standardized fit.
    losses
        The full objective at each iterate. When maximizing it is f, not −f.
    gradient_norms
        The Euclidean norm of the full gradient at each iterate. With L1 or bounds it is that of
        the least subgradient, which is 0 at a minimum.
    config
        The settings of the run, or None if the engine did not produce the iterates.
    is_finished
        False while more iterates are to come.
    has_stalled
        Whether the run ended because its steps fell below the tolerance.
    batch_size, steps_per_epoch
        The rows in a mini-batch (0 if each step uses every row) and the batches in an epoch.
    gradient_evaluations
        The number of gradients that the optimizer evaluated, if known.
    replay_step
        Recomputes step `t` (from 1). None if there is no `config`.
    run_id
        The same object in every snapshot of one run.
    box
        The feasible region, in the units of `points`, if the run has bounds.
    discarded_steps
        The steps that early stopping took beyond the last of `points`, which is its best iterate.
    point_interval
        If above 1, only every so many iterates are stored, and `points` and `path` are `LazyRows`.
    loss_interval
        If above 1, `losses` and `gradient_norms` are exact only at its multiples and at the last
        iterate, and are interpolated between. `compute_exact_values` gives any of the others.
    evaluate_steps
        Computes those exact values, if the steps of the run did not.
    """

    problem: Problem
    points: np.ndarray
    path: np.ndarray
    losses: _DeferredArray = _DeferredArray()
    gradient_norms: _DeferredArray = _DeferredArray()
    config: RunConfig | None = None
    is_finished: bool = True
    has_stalled: bool = False
    batch_size: int = 0
    steps_per_epoch: int = 1
    gradient_evaluations: int | None = None
    replay_step: Callable[[int], StepRecord] | None = None
    run_id: object = field(default_factory=object)
    box: Box | None = None
    discarded_steps: int = 0
    point_interval: int = 1
    loss_interval: int = 1
    evaluate_steps: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return len(self.points) - 1

    @property
    def is_non_finite(self) -> bool:
        """Whether the last point, its loss or its gradient is ∞ or NaN."""
        return not (self._is_finite_at(self.steps) and np.isfinite(self.gradient_norms[-1]))

    def compute_exact_values(self, steps: np.ndarray | list[int]) -> np.ndarray:
        """Return a row with the objective and the gradient norm for each of `steps`."""
        if self.evaluate_steps:
            return self.evaluate_steps(np.asarray(steps))
        return np.column_stack([self.losses[steps], self.gradient_norms[steps]])

    def is_loss_exact(self, index: int) -> bool:
        """Return whether `losses[index]` was evaluated, and not interpolated."""
        return index % self.loss_interval == 0 or index >= self.steps

    def get_config(self) -> RunConfig:
        """Return `config`, for callers that handle only the engine's own runs."""
        if self.config is None:
            raise ValueError("The trajectory has no config: the engine did not produce it.")
        return self.config

    def clamp_to_finite(self, index: int) -> int:
        """Return the last index, up to `index`, whose point and loss are finite (0 if none is)."""
        index = min(index, self.steps)
        return index if index < self.steps or self._is_finite_at(index) else max(index - 1, 0)

    def _is_finite_at(self, index: int) -> bool:
        return bool(np.isfinite(self.losses[index]) and np.isfinite(self.points[index]).all())
