"""Step size schedules: a factor for each step k = 0, 1, … of a run of N iterations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from gdexplorer.errors import make_unknown_name_error
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_model
from gdexplorer.formula.tree import Node
from gdexplorer.optimizers.hyperparameters import (
    NON_NEGATIVE,
    POSITIVE_INTEGER,
    UNIT_INTERVAL,
    Hyperparameter,
    parse_hyperparameters,
    split_spec,
)


@dataclass(frozen=True, eq=False)
class Schedule:
    """A formula for the factor. `get_defaults(N)` gives the defaults that depend on N."""

    name: str
    title: str
    factor: str
    hyperparameters: tuple[Hyperparameter, ...] = ()
    get_defaults: Callable[[int], dict[str, float]] = field(default=lambda n: {})


CONSTANT_SCHEDULE = "constant"
_ALL = (
    Schedule(CONSTANT_SCHEDULE, "Constant", "1"),
    Schedule(
        "step",
        "Drops in steps",
        "gamma^floor(k/every)",
        (
            Hyperparameter("gamma", 0.1, UNIT_INTERVAL, r"\gamma"),
            Hyperparameter("every", None, POSITIVE_INTEGER, "s"),
        ),
        lambda n: {"every": -(-n // 3)},
    ),
    Schedule(
        "exponential",
        "Exponential decay",
        "gamma^k",
        (Hyperparameter("gamma", None, UNIT_INTERVAL, r"\gamma"),),
        lambda n: {"gamma": 0.01 ** (1 / n)},
    ),
    Schedule(
        "1/t",
        "1/t decay",
        "1/(1 + decay*k)",
        (Hyperparameter("decay", None, NON_NEGATIVE, "d"),),
        lambda n: {"decay": min(1.0, 50 / n)},
    ),
    Schedule("cosine", "Cosine decay", "(1 + cos(pi*k/N))/2"),
    Schedule(
        "warm-up",
        "Warm-up",
        "min(1, (k + 1)/steps)",
        (Hyperparameter("steps", None, POSITIVE_INTEGER, "s"),),
        lambda n: {"steps": -(-n // 10)},
    ),
)
SCHEDULES = {schedule.name: schedule for schedule in _ALL}
_ALIASES = {"warmup": "warm-up", "inverse": "1/t"}


@dataclass(frozen=True, eq=False)
class BoundSchedule:
    """A schedule with a value for each hyperparameter and for N."""

    schedule: Schedule
    values: Mapping[str, float]

    @property
    def is_constant(self) -> bool:
        """Whether the factor is always 1."""
        return self.schedule.name == CONSTANT_SCHEDULE

    @property
    def formula(self) -> Node:
        """The factor as an expression in k and the names in `values`."""
        return parse_model(self.schedule.factor, ("k", *self.values)).tree

    def compute_factors(self, k: np.ndarray) -> np.ndarray:
        """Return the factor of the step size at each 0-based step in `k`."""
        if self.is_constant:
            return np.ones_like(k)
        return np.asarray(evaluate_nodes([self.formula], {**self.values, "k": k})[0])


@lru_cache(maxsize=64)
def parse_schedule(text: str, iterations: int) -> BoundSchedule:
    """Parse `NAME[:KEY=VALUE,…]` for a run of `iterations` steps. Raises InputError."""
    name, assignments = split_spec(text)
    schedule = SCHEDULES.get(_ALIASES.get(name, name))
    if schedule is None:
        raise make_unknown_name_error("schedule", name, SCHEDULES, "schedule")
    count = max(iterations, 1)
    values = parse_hyperparameters(assignments, schedule.hyperparameters, schedule.name, "schedule")
    return BoundSchedule(schedule, {"N": count, **schedule.get_defaults(count), **values})
