"""Progressive sampling of a function into contour bands and lines. It runs on a worker thread."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.plots.grid_refinement import refine_grid
from gdexplorer.gui.plots.transform import ViewTransform

SurfaceFunction = Callable[..., np.ndarray]  # takes one flat array for each plotted axis

_UNDEFINED_BAND = 255  # where the function is NaN
_LEVEL_COUNT = 17
_MAX_VALUE = 1e300
_PREVIEW_BUDGET_NS, _CHUNK_BUDGET_NS, _FINAL_BUDGET_NS = 15e6, 20e6, 4e9
_MAX_PREVIEW_RESOLUTION, _MAX_RESOLUTION = 96, 400  # samples along each axis
_EXHAUSTIVE_BUDGET_NS = 2e8  # a final image that would take longer is sampled adaptively
_MIN_BASE_RESOLUTION = 20  # of adaptive sampling, which could miss a feature between fewer samples
_MAX_IMAGE_PIXELS = 2_500_000
_REFINEMENT_DELAY = 0.03  # seconds; during a drag, the next request cancels this one meanwhile


@dataclass(frozen=True)
class ContourData:
    """A function sampled over `view_transform`. Rows of `values` and `bands` run from the top."""

    view_transform: ViewTransform
    values: np.ndarray
    levels: np.ndarray
    bands: np.ndarray  # for each pixel, the number of levels below its value
    lines: np.ndarray  # rows of (x, y), with a row of NaN after each line
    typical_gradient_norm: float  # 0 if the function is constant or undefined

    def interpolate_value(self, x: float, y: float) -> float:
        """Return the bilinear interpolation of `values` at a data point."""
        row_count, column_count = self.values.shape
        columns = np.interp([x], self.view_transform.x_range, (0, column_count - 1))
        rows = np.interp([y], self.view_transform.y_range, (row_count - 1, 0))
        return float(_interpolate_rows(_interpolate_rows(self.values, rows).T, columns)[0, 0])


def evaluate_in_chunks(
    function: SurfaceFunction, coordinates: list[np.ndarray], cost: float, token: CancellationToken
) -> np.ndarray:
    """Evaluate `function`, which takes `cost` ns a point, checking for cancellation regularly."""
    columns = [array.ravel() for array in coordinates]
    values = np.full(columns[0].size, np.nan)
    chunk_size = int(min(max(_CHUNK_BUDGET_NS / max(cost, 1), 1), 32_768))
    with np.errstate(all="ignore"):
        for start in range(0, len(values), chunk_size):
            token.raise_if_cancelled()
            chunk = slice(start, start + chunk_size)
            values[chunk] = function(*(column[chunk] for column in columns))
    return np.clip(values, -_MAX_VALUE, _MAX_VALUE).reshape(coordinates[0].shape)


def compute_sample_budget(cost: float) -> tuple[float, float]:
    """Return the sample counts of a preview and of a final image, at `cost` ns a sample."""
    return _PREVIEW_BUDGET_NS / max(cost, 1), _FINAL_BUDGET_NS / max(cost, 1)


def generate_contours(
    function: SurfaceFunction,
    cost: float,
    transform: ViewTransform,
    pixel_ratio: float,
    token: CancellationToken,
) -> Iterator[ContourData]:
    """Yield the contours of `function` over a view, at increasing resolutions."""
    preview_count, final_count = compute_sample_budget(cost)
    final_resolution = int(min(max(math.sqrt(final_count), 16), _MAX_RESOLUTION))
    resolution = int(min(max(math.sqrt(preview_count), 8), _MAX_PREVIEW_RESOLUTION))
    zoom = min(pixel_ratio, math.sqrt(_MAX_IMAGE_PIXELS / (transform.width * transform.height)))

    def make_axes(count: int) -> tuple[np.ndarray, np.ndarray]:
        return np.linspace(*transform.x_range, count), np.linspace(*transform.y_range, count)[::-1]

    def evaluate(mask: np.ndarray) -> np.ndarray:
        coordinates = [grid[mask] for grid in np.meshgrid(*make_axes(len(mask)))]
        return evaluate_in_chunks(function, coordinates, cost, token)

    def sample_grid(count: int) -> np.ndarray:
        return evaluate_in_chunks(function, list(np.meshgrid(*make_axes(count))), cost, token)

    yield _compute_contours(
        transform, *make_axes(resolution), sample_grid(resolution), min(zoom, 0.6)
    )
    token.wait(_REFINEMENT_DELAY)
    level_count = 0
    if final_resolution**2 * cost > _EXHAUSTIVE_BUDGET_NS:
        ratio = final_resolution / max(resolution / 2, _MIN_BASE_RESOLUTION)
        level_count = max(int(math.log2(ratio)), 0)
    values = sample_grid(math.ceil((final_resolution - 1) / 2**level_count) + 1)
    for grid in chain([values], refine_grid(values, evaluate, level_count)):
        if len(grid) > 1.5 * resolution or len(grid) >= final_resolution:
            yield _compute_contours(transform, *make_axes(len(grid)), grid, zoom)


def compute_levels(samples: np.ndarray) -> np.ndarray:
    """Return round contour levels, at quantiles of `samples` that are denser near the minimum."""
    values = np.sort(samples[np.abs(samples) < _MAX_VALUE])
    if not len(values) or values[-1] - values[0] <= 1e-13 * np.abs(values[[0, -1]]).max():
        return np.empty(0)
    distinct = values[np.diff(values, prepend=-np.inf) > 0]
    if len(distinct) <= _LEVEL_COUNT:  # piecewise constant: one line at each jump
        return (distinct[:-1] + distinct[1:]) / 2
    quantiles = (np.arange(1, _LEVEL_COUNT + 1) / (_LEVEL_COUNT + 0.6)) ** 1.9
    levels = np.unique(values[(quantiles * len(values)).astype(int)])
    if len(levels) < _LEVEL_COUNT * 0.7:  # much of the view is constant
        levels = np.unique(distinct[(quantiles * len(distinct)).astype(int)])
    # Quantiles put nearly all levels on a plateau, and none around a narrow minimum in it.
    depth = levels[len(levels) // 2] - values[0]
    is_plateau = levels[0] - values[0] > 0.3 * depth or levels[-1] - values[0] < 1.15 * depth
    has_pole = distinct[8] - values[0] > 0.5 * depth  # the lowest samples do not level off
    if is_plateau and not has_pole:
        levels = 0.75 * np.linspace(values[0], levels[-1], len(levels) + 1)[1:] + 0.25 * levels
    levels = levels[levels > values[0]]
    gaps = np.diff(levels, prepend=values[0])
    gaps = np.maximum(np.minimum(gaps, np.append(gaps[1:], np.inf)), 1e-300)
    units = 10.0 ** np.floor(np.log10(gaps / 2))
    return np.unique(np.round(levels / units) * units)


def _interpolate_rows(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate linearly between `rows` at fractional indices."""
    lower = np.minimum(positions.astype(int), len(rows) - 2)
    result = np.diff(rows, axis=0)[lower]
    result *= (positions - lower)[:, None]
    result += rows[lower]
    return result


def _compute_contours(
    transform: ViewTransform, x: np.ndarray, y: np.ndarray, values: np.ndarray, zoom: float
) -> ContourData:
    """Contour a grid of `values`, with `zoom` pixels of `bands` for each pixel of the view."""
    import contourpy  # deferred to keep start-up fast

    levels = compute_levels(values)
    image = values
    for length in (transform.width, transform.height):
        count = max(round(length * zoom), 2)
        positions = (np.arange(count) + 0.5) / count * (image.shape[1] - 1)
        image = _interpolate_rows(np.ascontiguousarray(image.T), positions)
    bands = np.zeros(image.shape, dtype=np.uint8)
    for level in levels:
        bands += image > level
    bands[np.isnan(image)] = _UNDEFINED_BAND
    generator = contourpy.contour_generator(x, y, values, line_type="ChunkCombinedNan")
    lines = [np.empty((0, 2))]
    for level in levels:
        points = generator.lines(level)[0][0]
        if points is not None:
            lines += [np.asarray(points), np.full((1, 2), np.nan)]
    norm = _compute_typical_gradient_norm(x, y, values)
    return ContourData(transform, values, levels, bands, np.concatenate(lines), norm)


def _compute_typical_gradient_norm(x: np.ndarray, y: np.ndarray, values: np.ndarray) -> float:
    """Return the median slope between the samples, or the mean where most of the view is flat."""
    stride = max(len(x) // 32, 1)
    with np.errstate(all="ignore"):
        spacings = stride * (y[1] - y[0]), stride * (x[1] - x[0])
        norms = np.hypot(*np.gradient(values[::stride, ::stride], *spacings))
        norms = norms[np.isfinite(norms)]
        if not len(norms):
            return 0.0
        # The largest tenth is left out of the mean, because it would follow a pole.
        return float(max(np.median(norms), np.minimum(norms, np.quantile(norms, 0.9)).mean() / 2))
