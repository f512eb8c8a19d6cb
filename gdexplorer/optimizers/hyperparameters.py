"""The hyperparameters of an optimizer or a schedule, and their syntax: `NAME:KEY=VALUE,…`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.ranges import Range

UNIT_INTERVAL = Range("", "from 0 to 1", 0, 1)
HALF_OPEN_UNIT_INTERVAL = Range("", "at least 0 and below 1", 0, math.nextafter(1, 0))
OPEN_UNIT_INTERVAL = Range("", "above 0 and below 1", math.ulp(0), math.nextafter(1, 0))
NON_NEGATIVE = Range("", "zero or a positive number")
POSITIVE = Range("", "a positive number", math.ulp(0))
POSITIVE_INTEGER = Range("", "a whole number, 1 or more", 1, 1e12, is_integer=True)


@dataclass(frozen=True)
class Hyperparameter:
    """A named number with a LaTeX `symbol`. A `default` of None depends on the iteration count."""

    name: str
    default: float | None
    valid_range: Range
    symbol: str


def split_spec(text: str) -> tuple[str, str]:
    """Split text such as `adam:beta1=0.5` into the normalized name and the assignments."""
    name, _, assignments = text.partition(":")
    return name.strip().casefold().replace("_", "-"), assignments


def parse_hyperparameters(
    text: str, hyperparameters: Sequence[Hyperparameter], owner: str, field: str
) -> dict[str, float]:
    """Return the values that `text` assigns, and the defaults of the other hyperparameters.

    Raises
    ------
    InputError
        For an unknown key or an invalid value. It names `owner` and refers to `field`.
    """
    by_name = {entry.name: entry for entry in hyperparameters}
    values = {entry.name: entry.default for entry in hyperparameters if entry.default is not None}
    # A comma before a digit is a decimal separator.
    for assignment in re.split(r"[,;](?!\s*[0-9])", text) if text.strip() else ():
        key, _, value_text = (part.strip() for part in assignment.partition("="))
        key = key.casefold().replace("-", "_")
        if not by_name:
            raise InputError(
                f"“{owner}” has no settings, so leave out “{assignment.strip()}”.", field
            )
        if key not in by_name:
            raise make_unknown_name_error(f"{owner} setting", key, by_name, field)
        try:
            value = float(value_text.replace(",", "."))
        except ValueError:
            raise InputError(f"“{key}” needs a number, as in {key}=0.5.", field) from None
        try:
            values[key] = by_name[key].valid_range.check(value, field)
        except InputError as error:
            raise InputError(f"“{key}”{error}", field) from None
    return values


def format_spec(
    name: str, hyperparameters: Sequence[Hyperparameter], values: Mapping[str, float]
) -> str:
    """Return `name`, followed by the `values` that differ from their defaults."""
    assignments = [
        f"{entry.name}={values[entry.name]!r}".removesuffix(".0")
        for entry in hyperparameters
        if values.get(entry.name, entry.default) != entry.default
    ]
    return f"{name}:{','.join(assignments)}" if assignments else name
