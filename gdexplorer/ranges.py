"""The valid range of each numeric setting, shared by the window, the commands and Python."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from gdexplorer.errors import InputError

MAX_ITERATIONS = 10_000_000
MAX_RUNS = 12
DEFAULT_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Range:
    """A closed interval. Its errors read "`label` must be `description`"."""

    label: str
    description: str
    minimum: float = 0
    maximum: float = math.inf
    is_integer: bool = False

    def check(self, value: object, field: str) -> float:
        """Return `value` as a float, or raise `InputError` for `field` if it is out of range."""
        if not (
            isinstance(value, (float, int, Real))  # the abstract class alone is slow to test
            and not isinstance(value, bool)
            and self.minimum <= value <= min(self.maximum, 1e308)  # type: ignore[operator]
            and (not self.is_integer or float(value).is_integer())
        ):
            is_too_long = isinstance(value, int) and abs(value) > 10**40  # str() could raise
            raise self.make_error("so large" if is_too_long else f"{value!s:.40}", field)
        return float(value)

    def make_error(self, value_text: str, field: str) -> InputError:
        """Return the error for an invalid value, which is shown as `value_text`."""
        return InputError(f"{self.label} must be {self.description}, not {value_text}.", field)


RANGES = {
    "step_size": Range("The step size", "a positive number, such as 0.01", math.ulp(0)),
    "iterations": Range(
        "Iterations", "an integer from 0 to the limit of 10 million", 0, MAX_ITERATIONS, True
    ),
    "tolerance": Range("The tolerance", "from 0 to 1", 0, 1),
    "batch_size": Range("The batch size", "an integer, 1 or more", 1, 1e12, True),
    "noise": Range("The noise", "zero or a positive number"),
    "seed": Range("The seed", "an integer from 0 to 4,294,967,295", 0, 2**32 - 1, True),
    "rows": Range("The number of rows", "an integer from 4 to 100,000", 4, 100_000, True),
    "data_noise": Range("The data noise", "from 0 to 1,000", 0, 1000),
    "degree": Range("The degree", "an integer from 1 to the limit of 50", 1, 50, True),
    "l2": Range("L2", "zero or a positive number"),
    "l1": Range("L1", "zero or a positive number"),
    "clip_norm": Range("The clipping norm", "a positive number, such as 1", math.ulp(0)),
    "early_stopping": Range(
        "Early stopping", "a number of evaluations from 1 to 10 million", 1, MAX_ITERATIONS, True
    ),
    "holdout": Range("The fraction held out", "from 0 to 0.9", 0, 0.9),
}


_ARGUMENT_TYPES: dict[str, tuple[type, str]] = {
    **dict.fromkeys(
        ("optimizer", "schedule", "loss", "model", "activation", "init", "name"), (str, "a string")
    ),
    **dict.fromkeys(("maximize", "sum", "standardize", "block"), (int, "True or False")),
    **dict.fromkeys(("features", "feature_names"), (Iterable, "a list of strings")),
}
_OPTIONAL_ARGUMENTS = (
    *("step_size", "iterations", "optimizer", "batch_size", "clip_norm", "early_stopping"),
    *("maximize", "loss", "activation", "standardize", "feature_names", "block"),
)


def check_range(field: str, value: object) -> float:
    """Return `value` as a float, or raise `InputError` if it is outside `RANGES[field]`."""
    return RANGES[field].check(value, field)


def check_types(**arguments: object) -> None:
    """Raise `InputError` for the first argument of the Python interface that has a wrong type."""
    for name, value in arguments.items():
        types, description = _ARGUMENT_TYPES.get(name, (Real, "a number"))
        is_boolean = type(value).__name__ == "bool"  # NumPy's too, which is slow to import
        is_valid = types is int if is_boolean else isinstance(value, types)
        if not (is_valid or (value is None and name in _OPTIONAL_ARGUMENTS)):
            actual = "None" if value is None else type(value).__name__
            raise InputError(f"{name} must be {description}, not {actual}.", name)


def check_fields(settings: object) -> None:
    """Validate each field of a frozen dataclass that has a range, and cast it to int or float."""
    for field, value in vars(settings).items():
        if field in RANGES and value is not None:
            cast = int if RANGES[field].is_integer else float
            object.__setattr__(settings, field, cast(check_range(field, value)))
