"""Estimates of how a student rounded. A number's resolution is the value of its last digit."""

import re
from decimal import Decimal

import numpy as np

NUMBER_PATTERN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_MAX_ROUNDED_DIGITS = 12  # a number with more digits was not rounded
_MAX_HANDWRITTEN_DIGITS = 6


def parse_resolutions(text: str) -> np.ndarray:
    """Return the resolution of each number in `text`, which keeps the zeros that a float drops."""
    normalized = text.replace("−", "-").replace(",", "." if ";" in text else " ")
    numbers = re.findall(NUMBER_PATTERN, normalized)
    exponents = np.array([Decimal(number).as_tuple().exponent for number in numbers], dtype=float)
    return np.asarray(10.0 ** np.clip(exponents, -300, 300))


def estimate_resolutions(points: np.ndarray) -> np.ndarray:
    """Return the resolution of each cell of a table of floats.

    A column is rounded to a fixed number of decimals or of significant digits. Its longest cells
    show how many, since 1.5 may be 1.500 without its trailing zeros.
    """
    leading, digit_counts = _get_leading_exponents(points), _count_significant_digits(points)
    last = np.where(digit_counts > 0, leading - digit_counts + 1, np.inf)
    # The start is often copied in full, however the other rows are rounded.
    body = slice(min(1, len(points) - 1), None)
    finest, longest = last[body].min(axis=0), digit_counts[body].max(axis=0)
    has_few_values = [len(np.unique(column)) < 3 for column in points[body].T]
    finest = np.where(has_few_values, finest.min(), finest)
    longest = np.where(has_few_values, longest.max(), longest)
    by_column = np.where(digit_counts > 0, np.maximum(finest, leading - longest + 1), finest)

    # Precision varies from row to row in handwritten tables and in NumPy's output, so a cell with
    # enough digits gives its own resolution.
    is_handwritten = (longest <= _MAX_HANDWRITTEN_DIGITS) & ((digit_counts >= 3) | (last <= -2))
    exponents = np.where(is_handwritten | (digit_counts >= 5), last, by_column)
    return np.asarray(10.0 ** np.minimum(exponents, np.minimum(last, 300)))


def limit_resolutions(resolutions: np.ndarray, points: np.ndarray, scale: float) -> np.ndarray:
    """Exclude implausible rounding: 1.4 to 1, or 0.003 to 0 if the run's `scale` is 0.01."""
    leading = _get_leading_exponents(points)
    max_by_value = np.where(leading < 1, -1, np.maximum(leading - 2, 0))
    max_by_scale = _get_leading_exponents(np.fmax(np.abs(points), scale)) - 1
    return np.asarray(np.minimum(resolutions, 10.0 ** np.minimum(max_by_value, max_by_scale)))


def _get_leading_exponents(points: np.ndarray) -> np.ndarray:
    """Return the power of ten of each number's first digit; 0 for zero, ∞ and NaN."""
    magnitudes = np.abs(np.where(np.isfinite(points) & (points != 0), points, 1.0))
    return np.asarray(np.floor(np.log10(magnitudes) + 1e-14).clip(-290, 308))


def _count_significant_digits(points: np.ndarray) -> np.ndarray:
    """Return the number of digits that each number needs; 0 for zero, ∞ and NaN."""
    has_digits = np.isfinite(points) & (points != 0)
    mantissas = np.where(has_digits, points, 0.0) / 10.0 ** _get_leading_exponents(points)
    counts = np.full(points.shape, 17)
    for count in range(_MAX_ROUNDED_DIGITS, 0, -1):
        counts[np.abs(mantissas.round(count - 1) - mantissas) <= 1e-15 * np.abs(mantissas)] = count
    return np.where(has_digits, counts, 0)
