"""Formatting of numbers for display, and parsing of numbers and points that users type."""

import math
import re

from gdexplorer.errors import InputError
from gdexplorer.ranges import RANGES

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_number(value: float, digits: int = 4, prefer_scientific: bool = False) -> str:
    """Format `value` to `digits` significant digits, as in −1,234 or 2.5×10⁻⁷.

    With `prefer_scientific`, only magnitudes from 1 up to 100 go without a power of ten.
    """
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "−∞"
    mantissa, _, exponent = f"{abs(value):.{digits - 1}e}".partition("e")
    if int(exponent) in (range(2) if prefer_scientific else range(-4, max(5, digits))):
        text = f"{float(f'{mantissa}e{exponent}'):,.{max(0, digits - 1 - int(exponent))}f}"
        text = text.rstrip("0").rstrip(".") if "." in text else text
    else:
        text = f"{mantissa.rstrip('0').rstrip('.')}×".removeprefix("1×")
        text += format_power_of_ten(int(exponent))
    return "−" + text if value < 0 else text


def format_power_of_ten(exponent: int) -> str:
    """Format 10**exponent with superscript digits."""
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def try_parse_number(text: str, is_integer: bool = False) -> float | None:
    """Parse `1e-3` or `0,05`, or return None. With `is_integer`, `100,000` has grouped digits."""
    normalized = text.strip().replace("−", "-")
    if is_integer and re.fullmatch(r"[1-9][0-9]{0,2}([,.' \u00a0\u202f][0-9]{3})+", normalized):
        normalized = re.sub(r"[^0-9]", "", normalized)
    try:
        return float(normalized.replace(",", "."))
    except ValueError:
        return None


def parse_setting(text: str, field: str) -> float:
    """Parse a number, or raise `InputError` unless it is within `RANGES[field]`."""
    limits = RANGES[field]
    value = try_parse_number(text, limits.is_integer)
    if value is None:
        raise limits.make_error(f"“{text[:40]}”", field)
    limits.check(int(value) if abs(value) < 1e15 and value.is_integer() else value, field)
    return int(value) if limits.is_integer else value


def parse_point(text: str, field: str) -> tuple[float, ...]:
    """Parse `-1.2, 1`, `(−1.2, 1)` or `[-1.2 1]`. In `1,5; 2`, the comma is a decimal comma."""
    bare = text.replace("−", "-").strip().strip("()[] ")
    parts = bare.replace(",", ".").split(";") if ";" in bare else re.split(r"\s*,\s*|\s+", bare)
    try:
        point = tuple(float(part) for part in parts)
    except ValueError:
        point = (math.nan,)
    if not all(map(math.isfinite, point)):
        raise InputError(
            f"The {field} must be finite numbers with commas between, such as -1.2, 1. "
            f"“{text[:40]}” is not.",
            field,
        )
    return point
