"""Box constraints: a range (low, high) for each variable, in which None is an open side."""

import math
from collections.abc import Iterable
from numbers import Real

from gdexplorer.errors import InputError
from gdexplorer.number_text import try_parse_number

Bounds = tuple[tuple[float | None, float | None], ...]

_FORMAT_HINT = "Give LOW:HIGH for each variable, such as -1:1,0: (an empty side is open)."


def parse_bounds(text: str) -> Bounds:
    """Parse `-1:1,0:`. In `0,5:1; 2:`, the comma is a decimal comma."""
    ranges = []
    for part in text.split(";" if ";" in text else ","):
        sides = [side.strip().replace("∞", "inf") for side in part.split(":")]
        numbers = [try_parse_number(side) for side in sides]
        if len(sides) != 2 or any(s and n is None for s, n in zip(sides, numbers, strict=True)):
            raise InputError(f"“{part.strip()[:40]}” is not a range. {_FORMAT_HINT}", "bounds")
        ranges.append(numbers)
    return check_bounds(ranges)


def format_bounds(bounds: Bounds) -> str:
    """Return the text that `parse_bounds` reads."""
    return ", ".join(
        ":".join("" if side is None else f"{side:.15g}" for side in sides) for sides in bounds
    )


def check_bounds(value: object) -> Bounds:
    """Return `value`, which is text or a pair for each variable, as validated `Bounds`."""
    if isinstance(value, str):
        return parse_bounds(value)
    return tuple(map(_check_range, value if isinstance(value, Iterable) else [value]))


def project_point(point: tuple[float, ...], bounds: Bounds) -> tuple[float, ...]:
    """Return the nearest point within `bounds`. Variables that have no range are left out."""
    return tuple(
        min(max(value, -math.inf if low is None else low), math.inf if high is None else high)
        for value, (low, high) in zip(point, bounds, strict=False)
    )


def _check_range(pair: object) -> tuple[float | None, float | None]:
    sides = list(pair) if isinstance(pair, Iterable) else []
    if len(sides) != 2 or not all(side is None or isinstance(side, Real) for side in sides):
        raise InputError(
            "The bounds need a pair (low, high) for each variable, with None for an open side.",
            "bounds",
        )
    try:
        low = -math.inf if sides[0] is None else float(sides[0])
        high = math.inf if sides[1] is None else float(sides[1])
    except OverflowError:
        raise InputError("A bound is too large to represent.", "bounds") from None
    if not (low <= high and low < math.inf and high > -math.inf):
        raise InputError(
            f"No number is within the bounds {low:g}:{high:g}. Put the lower bound first.", "bounds"
        )
    return None if math.isinf(low) else low, None if math.isinf(high) else high
