"""A plot of a function of one variable, with runs on the curve and a tangent."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.plots.contour_data import (
    SurfaceFunction,
    compute_sample_budget,
    evaluate_in_chunks,
)
from gdexplorer.gui.plots.drawing import MarkerStyle, make_pen
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.landscape import LandscapePlot
from gdexplorer.gui.plots.scales import Range
from gdexplorer.gui.plots.trajectory_item import Series
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

Samples = tuple[np.ndarray, np.ndarray]  # (x, y)

_MAX_SAMPLES = 801
_TANGENT_HALF_LENGTH = 110  # pixels


def sample_curve(
    function: SurfaceFunction, cost: float, x_range: Range, token: CancellationToken
) -> Iterator[Samples]:
    """Yield increasingly fine samples of `function`, with a NaN at each pole and each jump."""
    for count in sorted({int(min(max(n, 17), _MAX_SAMPLES)) for n in compute_sample_budget(cost)}):
        x = np.linspace(*x_range, count)
        y = evaluate_in_chunks(function, [x], cost, token)
        changes = np.nan_to_num(np.abs(np.diff(y)))
        steepest = np.argsort(changes)[::-1][: count // 16]
        # Bisect each interval toward its steeper half. Only a discontinuity keeps its change in y.
        left, right = (np.array([x[ends], y[ends]]) for ends in (steepest, steepest + 1))
        for _ in range(8):
            middle_x = (left[0] + right[0]) / 2
            middle = np.array([middle_x, evaluate_in_chunks(function, [middle_x], cost, token)])
            is_left_steeper = np.abs(middle[1] - left[1]) > np.abs(right[1] - middle[1])
            left, right = np.where(is_left_steeper, (left, middle), (middle, right))
        breaks = steepest[~(np.abs(right[1] - left[1]) <= 0.5 * changes[steepest])] + 1
        yield np.insert(x, breaks, x[breaks]), np.insert(y, breaks, np.nan)


def compute_y_range(values: np.ndarray) -> Range:
    """Return a range that covers `values`, apart from outliers such as those near a pole."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return -1.0, 1.0
    minimum, low, high, maximum = np.quantile(finite, [0, 0.05, 0.95, 1])
    span = high - low or maximum - minimum
    low = minimum if low - minimum <= 3 * span else low - span / 2
    high = maximum if maximum - high <= 3 * span else high + span / 2
    return low - 0.14 * (high - low), high + 0.06 * (high - low)


class CurvePlot(LandscapePlot):
    """A curve, with each iterate drawn at its run's loss. Only x of `start_moved` is meaningful."""

    def __init__(self, tasks: TaskRunner) -> None:
        super().__init__("Curve plot", tasks)
        self.samples: Samples | None = None
        self._function: SurfaceFunction | None = None
        self._cost = 1.0
        self._sampled_range: Range | None = None
        self._shows_negation = self._fits_y_range = False
        self._tangent: tuple[float, float, float] | None = None
        self.set_labels("x", "f")

    def set_curve(
        self, function: SurfaceFunction | None, cost: float = 1.0, maximize: bool = False
    ) -> None:
        """Plot `function(x)`, which takes `cost` ns a point. With `maximize`, plot −f too."""
        self._function, self._cost, self._shows_negation = function, cost, maximize
        self._sampled_range = None
        self.resample()

    def set_labels(self, x: str, value: str) -> None:
        """Name the variable and the function's value."""
        self._names = (x, value)
        self.set_axis_labels(x, value)

    @override
    def set_home_range(
        self, x_range: Range, y_range: Range | None = None, equal: bool = False
    ) -> None:
        """Show these ranges. Without `y_range`, it is fitted to the curve once that is sampled."""
        self._tasks.cancel(self._task_key)
        self._fits_y_range, self._sampled_range = y_range is None, None
        super().set_home_range(x_range, y_range or self.home_range[1], equal)

    def set_tangent(self, x: float | None, value: float = 0.0, slope: float = 0.0) -> None:
        """Draw the tangent through (`x`, `value`), or hide it if `x` is None."""
        self._tangent = None if x is None else (x, value, slope)
        self.overlay.invalidate()

    @override
    def get_series(self) -> list[Series]:
        return [
            Series(run, [run.points[:, 0], run.losses], run.style, run.label)
            for run in self.trajectories
        ]

    @override
    def resample(self) -> None:
        if self._function is None:
            self._tasks.cancel(self._task_key)
            self.samples = None
            self.background_item.invalidate()
        elif self._sampled_range != self.view_transform.x_range:
            self._sampled_range = self.view_transform.x_range
            task = partial(sample_curve, self._function, self._cost, self._sampled_range)
            self._tasks.submit(self._task_key, task, self._set_samples, keep_first=True)

    @override
    def format_readout(self, x: float, y: float) -> str:
        text = f"{self._names[0]} = {format_number(x, 8)}"
        if self.samples is None:
            return text
        return f"{text},  {self._names[1]} ≈ {format_number(float(np.interp(x, *self.samples)), 3)}"

    @override
    def draw_background(self, group: ItemGroup) -> None:
        super().draw_background(group)
        if self.samples is None:
            return
        theme, transform, (x, y) = themes.current, self.view_transform, self.samples
        bottom, top = transform.y_range
        margin = 1e3 * (top - bottom)
        # The curve is gray, since any hue could be taken for a run.
        curves = [(y, theme.muted, self._names[1]), (-y, theme.muted, f"−{self._names[1]}")]
        for values, color, name in curves[: 1 + self._shows_negation]:
            pixels = transform.to_pixels(x, np.clip(values, bottom - margin, top + margin))
            group.add_polyline(pixels, make_pen(color, 2.4, dashed=values is not y))
            visible = pixels[transform.contains(pixels)]
            if self._shows_negation and len(visible):
                group.add_label(name, QPointF(*visible[len(visible) * 9 // 10]), color=color)

    @override
    def draw_annotations(self, group: ItemGroup) -> None:
        super().draw_annotations(group)
        if self._tangent is None:
            return
        theme, transform, (x, value, slope) = themes.current, self.view_transform, self._tangent
        if self._shows_negation:
            marker = MarkerStyle("circle", 5, theme.surface, theme.muted)
            group.add_markers(transform.to_pixels(x, -value), marker)
        point = transform.to_visible_point(x, value)
        if point is None or not math.isfinite(slope):
            return
        x_scale, y_scale = transform.pixels_per_unit.tolist()
        angle = math.atan(float(slope) * (y_scale / x_scale))
        half = QPointF(math.cos(angle), math.sin(angle)) * theme.px(_TANGENT_HALF_LENGTH)
        segment = [*(point - half).toTuple(), *(point + half).toTuple()]
        group.add_segments(np.array([segment]), make_pen(theme.text, 1.8))
        side = (-math.copysign(1, slope), -1)
        group.add_label(f"slope = {format_number(slope, 3)}", point, side, theme.text, gap=12)

    def _set_samples(self, samples: Samples) -> None:
        self.samples = _, y = samples
        self.background_item.invalidate()
        if self._fits_y_range and self.is_at_home:
            y_range = compute_y_range(np.append(y, -y) if self._shows_negation else y)
            super().set_home_range(self.home_range[0], y_range)
