"""A function sampled and scaled into the 3-D plot's box. It is computed on a worker thread."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.plots.contour_data import (
    SurfaceFunction,
    compute_levels,
    compute_sample_budget,
    evaluate_in_chunks,
)
from gdexplorer.gui.plots.scales import Range, Scale, Ticks
from gdexplorer.number_text import format_number

BOX_HEIGHT = 0.46  # in box coordinates, where x and y both span [−½, ½]

_MAX_PREVIEW_RESOLUTION, _MAX_RESOLUTION = 96, 384  # samples along each axis


@dataclass(frozen=True)
class HeightScale:
    """A map from values in [`low`, `high`] to heights in [0, BOX_HEIGHT].

    With a `linear_threshold`, which is a fraction of that range, it is logarithmic above it.
    """

    low: float
    high: float
    linear_threshold: float | None = None

    def to_heights(self, values: np.ndarray) -> np.ndarray:
        """Map `values` to heights, clipping those outside the range."""
        fractions = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        if threshold := self.linear_threshold:
            fractions = np.log1p(fractions / threshold) / math.log1p(1 / threshold)
        return BOX_HEIGHT * fractions

    def compute_ticks(self) -> Ticks:
        """Return about four ticks at round values, positioned by height."""
        threshold, span = self.linear_threshold, self.high - self.low
        if not threshold:
            ticks = Scale(self.low, self.high).compute_ticks(4)
            return [(BOX_HEIGHT * position, label) for position, label in ticks]
        fractions = threshold * np.expm1(np.linspace(0, 0.95, 4) * math.log1p(1 / threshold))
        units = 10.0 ** np.floor(np.log10(np.maximum(fractions, fractions[1] / 3) * span))
        values = np.round((self.low + fractions * span) / units) * units
        values[0] += units[0] * (values[0] < self.low - 0.05 * units[0])
        values = values[values <= self.high]
        labels = [format_number(value + 0.0, 6) for value in values]
        return list(zip(self.to_heights(values).tolist(), labels, strict=True))


@dataclass(frozen=True, eq=False)
class HeightField:
    """Square grids indexed by [y, x], both increasing. Undefined samples have height 0."""

    x_range: Range
    y_range: Range
    height_scale: HeightScale
    heights: np.ndarray
    is_undefined: np.ndarray
    normals: np.ndarray
    levels: np.ndarray  # the heights of the contour lines


def interpolate_bilinear(grid: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Interpolate a square grid at box coordinates."""
    size, samples = len(grid), grid.ravel()
    x, y = (np.clip((each + 0.5) * (size - 1), 0, size - 1.001) for each in (x, y))
    column, row = np.floor(x), np.floor(y)
    x, y, index = x - column, y - row, (row * size + column).astype(np.intp)
    lower, upper = samples.take(index), samples[size:].take(index)
    lower += (samples[1:].take(index) - lower) * x
    upper += (samples[size + 1 :].take(index) - upper) * x
    return lower + (upper - lower) * y


def generate_height_fields(
    function: SurfaceFunction, cost: float, x_range: Range, y_range: Range, token: CancellationToken
) -> Iterator[HeightField]:
    """Yield a coarse and then a fine height field of `function`, which takes `cost` ns a point."""
    preview_count, final_count = compute_sample_budget(cost)
    for resolution in (
        int(min(max(preview_count**0.5, 10), _MAX_PREVIEW_RESOLUTION)),
        int(min(max(final_count**0.5, 16), _MAX_RESOLUTION)),
    ):
        grid = np.meshgrid(np.linspace(*x_range, resolution), np.linspace(*y_range, resolution))
        values = evaluate_in_chunks(function, list(grid), cost, token)
        scale = _fit_height_scale(values)
        heights = np.nan_to_num(scale.to_heights(values)).astype(np.float32)
        y_slopes, x_slopes = np.gradient(heights, 1 / (resolution - 1))
        normals = np.stack([-x_slopes, -y_slopes, np.ones_like(heights)], axis=-1)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        levels = scale.to_heights(compute_levels(values))
        levels = levels[(levels > 0) & (levels < BOX_HEIGHT)]
        yield HeightField(x_range, y_range, scale, heights, np.isnan(values), normals, levels)


def _fit_height_scale(values: np.ndarray) -> HeightScale:
    """Return a scale that clips poles, and is logarithmic if most values are near the minimum."""
    finite = values[np.abs(values) < 1e300]
    if not len(finite):
        return HeightScale(0.0, 1.0)
    minimum, low, median, high, maximum = np.quantile(finite, [0, 0.004, 0.5, 0.996, 1]).tolist()
    low = low if low - minimum > high - low > 0 else minimum
    high = high if maximum - high > high - low > 0 else maximum
    if high - low <= 1e-13 * max(-low, high, 1e-280):
        return HeightScale(low - abs(low) / 2 - 1, high + abs(high) / 2 + 1)
    median_fraction = (median - low) / (high - low)
    if not 1e-12 < median_fraction < 0.19:
        return HeightScale(low, high)
    # Select the threshold that raises the median to 45% of the box's height.
    thresholds = np.geomspace(1e-12, 1, 200)
    median_heights = np.log1p(median_fraction / thresholds) / np.log1p(1 / thresholds)
    return HeightScale(low, high, float(thresholds[np.abs(median_heights - 0.45).argmin()]))
