"""The configuration of a run: every setting except its problem and its start."""

from dataclasses import dataclass

from gdexplorer.errors import InputError
from gdexplorer.optimizers.registry import PLAIN_DESCENT
from gdexplorer.optimizers.schedules import CONSTANT_SCHEDULE, BoundSchedule, parse_schedule
from gdexplorer.optimizers.spec import OptimizerSpec, parse_optimizer
from gdexplorer.problems.bounds import Bounds
from gdexplorer.ranges import DEFAULT_TOLERANCE, check_fields


@dataclass(frozen=True)
class RunConfig:
    """Validated settings of one run. The fields mean what the command's options mean."""

    step_size: float
    iterations: int
    optimizer: str = PLAIN_DESCENT
    schedule: str = CONSTANT_SCHEDULE
    tolerance: float = DEFAULT_TOLERANCE
    batch_size: int | None = None
    noise: float = 0.0
    seed: int = 0
    bounds: Bounds | None = None
    clip_norm: float | None = None
    early_stopping: int | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        _ = self.optimizer_spec, self.bound_schedule  # reject invalid text before the run starts
        spec = self.optimizer_spec
        if self.bounds is not None and spec.properties.order > 1:
            raise InputError(
                f"Bounds need a first-order optimizer, and “{spec.name}” is not one: its projected "
                "step can stop short of the minimum. Use gd, momentum, adam or backtracking.",
                "optimizer",
            )
        if self.clip_norm is not None and spec.properties.uses_line_search:
            raise InputError(
                f"“{spec.name}” chooses the length of each step itself, so its gradient cannot be "
                "clipped. Use gd, momentum or adam, or turn clipping off.",
                "optimizer",
            )

    @property
    def optimizer_spec(self) -> OptimizerSpec:
        """The parsed optimizer."""
        return parse_optimizer(self.optimizer)

    @property
    def bound_schedule(self) -> BoundSchedule:
        """The parsed schedule, for this number of iterations."""
        return parse_schedule(self.schedule, self.iterations)

    @property
    def is_stochastic(self) -> bool:
        """Whether noise or mini-batches were requested."""
        return bool(self.noise) or self.batch_size is not None
