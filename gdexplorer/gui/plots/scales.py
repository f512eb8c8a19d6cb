"""Axis ranges, linear and logarithmic scales, and tick selection."""

import math
from dataclasses import dataclass
from functools import cached_property
from sys import float_info

import numpy as np
from numpy.typing import ArrayLike

from gdexplorer.number_text import format_number

Range = tuple[float, float]
Ticks = list[tuple[float, str]]  # (position, label)

MAX_COORDINATE = 1e30
_MIN_LOG_RATIO = 1e-32  # a log axis stops at about ε² times the initial value


def clamp_range(low: float, high: float) -> Range:
    """Return the nearest range within ±MAX_COORDINATE that is wide enough to hold ticks."""
    limits = np.clip(np.nan_to_num([low, high]), -MAX_COORDINATE, MAX_COORDINATE)
    low, high = sorted(limits.tolist())
    min_span = max(1e-11 * max(-low, high), 1 / MAX_COORDINATE)
    padding = 0.0 if high - low >= min_span else min_span if high > low else abs(low) / 2 + 1
    return low - padding, high + padding


def compute_linear_ticks(
    low: float, high: float, max_count: float, integers_only: bool = False
) -> Ticks:
    """Return up to about `max_count` ticks at multiples of 1, 2 or 5 times a power of ten."""
    min_step = max((high / 2 - low / 2) / max(max_count, 3) * 2, 1.0 if integers_only else 1e-300)
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step * 0.85)
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    digits = len(str(max(abs(multiples.start), abs(multiples.stop)))) + 1
    return [(multiple * step, format_number(multiple * step, digits)) for multiple in multiples]


@dataclass(frozen=True)
class Scale:
    """A monotonic map from [`low`, `high`] to [0, 1].

    A log scale with a `linear_threshold` is a symmetric log scale: it is linear for magnitudes
    below the threshold, so it can show zero and negative values.
    """

    low: float
    high: float
    log: bool = False
    linear_threshold: float = 0.0

    def normalize(self, values: ArrayLike) -> np.ndarray:
        """Map `values` to axis positions, clipped to ±1000."""
        with np.errstate(all="ignore"):
            low, high = self._transformed_range
            return np.minimum(np.maximum((self._transform(values) - low) / (high - low), -1e3), 1e3)

    def denormalize(self, position: float) -> float:
        """Return the value at an axis position."""
        low, high = self._transformed_range
        transformed, threshold = float(low + position * (high - low)), self.linear_threshold
        if not self.log:
            return 2 * transformed
        if not threshold:
            return 10**transformed
        magnitude = 10 ** (abs(transformed) + math.log10(threshold)) - threshold
        return math.copysign(magnitude, transformed)

    def compute_ticks(self, max_count: float, integers_only: bool = False) -> Ticks:
        """Return up to about `max_count` ticks, with positions in [0, 1]."""
        candidates = self._compute_decade_ticks(max_count) if self.log else []
        if len(candidates) < 2:
            candidates = compute_linear_ticks(self.low, self.high, max_count, integers_only)
        ticks: Ticks = []
        positions = self.normalize([value for value, _ in candidates])
        for position, (_, label) in zip(positions.tolist(), candidates, strict=True):
            if not ticks or position - ticks[-1][0] > 0.5 / max(max_count, 3):
                ticks.append((position, label))
        return ticks

    def _compute_decade_ticks(self, max_count: float) -> Ticks:
        low, high = self._transformed_range
        min_stride = (high - low) / max(max_count, 3) * 0.85
        stride = next((n for n in (1, 2, 3, 5, 10, 20, 50, 100) if n >= min_stride), 200)
        first = math.ceil(math.log10(self.linear_threshold or self.low) / stride)
        last = math.floor(math.log10(max(-self.low, self.high)) / stride)
        powers = [10.0 ** (stride * multiple) for multiple in range(first, last + 1)]
        values = [*(-power for power in reversed(powers)), 0.0, *powers]
        values = [value for value in values if self.low <= value <= self.high]
        is_decimal = all(1e-3 <= abs(value) <= 1e4 for value in values if value)
        return [(value, format_number(value, prefer_scientific=not is_decimal)) for value in values]

    @cached_property
    def _transformed_range(self) -> list[float]:
        return self._transform([self.low, self.high]).tolist()

    def _transform(self, values: ArrayLike) -> np.ndarray:
        array = np.asarray(values, dtype=float)
        if not self.log:
            return array / 2  # the difference of two halves cannot overflow
        if not self.linear_threshold:
            return np.log10(np.maximum(array, 0))
        offset = self.linear_threshold / 2
        return np.sign(array) * (np.log10(np.abs(array) / 2 + offset) - math.log10(offset))


def prefers_log_scale(values: np.ndarray, step_count: int) -> bool:
    """Return whether a linear axis would draw most of `values` at zero."""
    magnitudes = np.abs(values[values != 0])
    if not len(magnitudes):
        return False
    if values.min() < 0:
        return bool(magnitudes.max() / 1e6 > max(magnitudes[0], 1.0))
    return bool(magnitudes.max() / (30 if step_count > 20 else 1e6) > magnitudes.min())


def fit_scale(values: np.ndarray, log: bool, initial_magnitude: float) -> Scale:
    """Return a scale that covers the finite `values`.

    A log scale leaves out values that are negligible relative to `initial_magnitude`.
    """
    low, high = float(values.min()), float(values.max())
    magnitude = max(-low, high)
    if high - low <= max(1e-12 * magnitude, 1e-300):
        padding = magnitude / 2 if magnitude > 1e-290 else 1.0
        low, high = max(low - padding, -float_info.max), min(high + padding, float_info.max)
    if not log:
        return Scale(0.0 if 0 < low < high / 4 else low, high)
    cutoff = max(min(initial_magnitude, magnitude) * (1e-3 if low < 0 else _MIN_LOG_RATIO), 1e-300)
    if low > 0:
        return Scale(max(low, min(cutoff, high / 10)), high, log=True)
    smallest = max(float(np.abs(values[values != 0]).min()) if magnitude else 1.0, cutoff)
    return Scale(low, high, log=True, linear_threshold=10.0 ** math.floor(math.log10(smallest)))
