"""The sentence that reports a run's rate of convergence."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from gdexplorer.number_text import format_number

if TYPE_CHECKING:
    from gdexplorer.analysis.convergence import ErrorCurve

_MIN_FITTED_STEPS = 8  # a faster run is described by its step count


def format_rates(curve: ErrorCurve) -> str:
    """Return the measured rate, and the theoretical one if there is one."""
    (first, last), rate = curve.measured_steps, curve.measured_rate
    if curve.reaches_rounding_error and last < 0:
        return "It starts at the optimum."
    if curve.reaches_rounding_error and last < _MIN_FITTED_STEPS:
        text = f"Only rounding error is left after {last + 1} step{'s' * (last > 0)}."
    elif rate is None:
        text = "There are too few steps to measure a rate."
    else:
        text = f"Measured: ×{_format_rate(rate)} a step (steps {first:,} to {last:,})."
    if curve.theoretical_rate is None:
        return text
    return f"{text} Theory: ×{_format_rate(curve.theoretical_rate)}."


def _format_rate(rate: float) -> str:
    """Format `rate` with enough digits to show three of its difference from 1."""
    difference = abs(1 - rate)
    zero_count = math.floor(-math.log10(difference)) if 1e-12 < difference < 1 else 0
    return format_number(round(rate, 12), 3 + zero_count + (1 < rate < 2))
