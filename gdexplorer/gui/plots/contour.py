"""A filled contour plot of a function of two variables, with runs, a gradient and arrows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QPen
from typing_extensions import override

from gdexplorer.gui.plots.colorbar import ColorBar
from gdexplorer.gui.plots.colors import compute_band_colors, to_rgba_array
from gdexplorer.gui.plots.contour_data import ContourData, SurfaceFunction, generate_contours
from gdexplorer.gui.plots.drawing import HAIRLINE, make_pen
from gdexplorer.gui.plots.gradient_arrow import draw_gradient
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.landscape import LandscapePlot
from gdexplorer.gui.plots.scales import Range
from gdexplorer.gui.plots.trajectory_item import Series
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

Pair = Sequence[float] | np.ndarray

_MAX_READOUT_COST_NS = 200_000  # the readout interpolates a function that costs more a point


@dataclass(frozen=True)
class Arrow:
    """An arrow in data coordinates, in the color of run `style` or else in the text color."""

    tail: Pair
    tip: Pair
    label: str = ""
    style: int | None = None
    dashed: bool = False


class ContourPlot(LandscapePlot):
    """A contour plot. `contours_changed` is emitted when `contour_data` is replaced."""

    contours_changed = Signal()

    def __init__(self, tasks: TaskRunner) -> None:
        super().__init__("Contour plot", tasks)
        self.contour_data: ContourData | None = None
        self._function: SurfaceFunction | None = None
        self._cost = 1.0
        self._columns = (0, 1)
        self._gradient: np.ndarray | None = None  # rows: the point, and the gradient there
        self._labels_components = True
        self._arrows: dict[str, list[Arrow]] = {}
        self.color_bar = ColorBar()
        self.grid_layout.layout.addItem(self.color_bar, 0, 2)
        self.set_labels("x", "y", "f")

    def set_surface(self, function: SurfaceFunction | None, cost: float = 1.0) -> None:
        """Plot `function(x, y)`, which must be thread-safe and takes `cost` ns a point."""
        self._function, self._cost = function, cost
        self.resample()

    def set_labels(self, x: str, y: str, value: str) -> None:
        """Name the two variables and the function's value."""
        self._names = (x, y, value)
        self.color_bar.set_title(value)
        self.set_axis_labels(x, y)

    def set_columns(self, x_column: int, y_column: int) -> None:
        """Select the two columns of the runs' points to draw."""
        if (x_column, y_column) != self._columns:
            self._columns = (x_column, y_column)
            self.rebuild_paths()

    def set_gradient(
        self, point: Pair | None, gradient: Pair | None = None, label_components: bool = True
    ) -> None:
        """Draw `gradient` and its components at `point`, or hide them if `point` is None."""
        self._gradient = None if point is None else np.array([point, gradient], dtype=float)
        self._labels_components = label_components
        self.overlay.invalidate()

    def set_arrows(self, key: str, arrows: Sequence[Arrow]) -> None:
        """Replace the arrows that were last set with this `key`."""
        self._arrows[key] = list(arrows)
        self.overlay.invalidate()

    @override
    def set_home_range(self, x_range: Range, y_range: Range, equal: bool = False) -> None:
        """Show these ranges, and discard any contours in progress for the previous ones."""
        self._tasks.cancel(self._task_key)
        super().set_home_range(x_range, y_range, equal)

    @override
    def reset_view(self) -> None:
        self.color_bar.reset_width()
        super().reset_view()

    @override
    def apply_theme(self) -> None:
        self.color_bar.apply_theme()
        super().apply_theme()

    @override
    def get_series(self) -> list[Series]:
        return [
            Series(run, [run.points[:, column] for column in self._columns], run.style, run.label)
            for run in self.trajectories
            if run.points.shape[1] > max(self._columns)
        ]

    @override
    def resample(self) -> None:
        if self._function is None:
            self._tasks.cancel(self._task_key)
            self._set_contour_data(None)
        else:
            arguments = self._function, self._cost, self.view_transform, self.devicePixelRatioF()
            task = partial(generate_contours, *arguments)
            self._tasks.submit(self._task_key, task, self._set_contour_data, keep_first=True)

    @override
    def get_start_pixel(self) -> QPointF | None:
        """Return the start's pixel. During a drag it follows the pointer, ahead of the run."""
        if self._drag_offset is not None and self._pointer is not None:
            return self._pointer + self._drag_offset
        return super().get_start_pixel()

    @override
    def format_readout(self, x: float, y: float) -> str:
        x_name, y_name, value_name = self._names
        text = f"{x_name} = {format_number(x, 8)},  {y_name} = {format_number(y, 8)}"
        if self._function is None or self.contour_data is None:
            return text
        if self._cost > _MAX_READOUT_COST_NS:
            value = self.contour_data.interpolate_value(x, y)
            return f"{text},  {value_name} ≈ {format_number(value, 3)}"
        with np.errstate(all="ignore"):
            value = np.ravel(self._function(np.array([x]), np.array([y])))[0]
        return f"{text},  {value_name} = {format_number(value)}"

    @override
    def draw_background(self, group: ItemGroup) -> None:
        theme, data = themes.current, self.contour_data
        if data is None:
            return
        x_range, y_range = data.view_transform.x_range, data.view_transform.y_range
        if np.isnan(data.values).any():  # hatching shows through where the bands are transparent
            corners = self.view_transform.to_pixels(x_range, y_range)
            x, y = np.clip(corners, 0, self.view_transform.rect.size().toTuple()).T
            hatching = QBrush(QColor(theme.border), Qt.BrushStyle.BDiagPattern)
            outline = np.column_stack([x[[0, 1, 1, 0]], y[[0, 0, 1, 1]]])
            group.add_polygon(outline, QPen(Qt.PenStyle.NoPen), hatching)
        table = to_rgba_array(compute_band_colors(len(data.levels) + 1))
        group.add_image(data.bands, x_range, y_range, table)
        opacity = min(0.3 * theme.scale * self.devicePixelRatioF(), 0.6)
        self.draw_contour_lines(group, make_pen(theme.contour, HAIRLINE, opacity))

    def draw_contour_lines(self, group: ItemGroup, pen: QPen) -> None:
        """Add the contour lines to `group`."""
        if self.contour_data is not None:
            pixels = self.view_transform.to_pixels(*self.contour_data.lines.T)
            group.add_polyline(pixels, pen, joined=False)

    @override
    def draw_annotations(self, group: ItemGroup) -> None:
        super().draw_annotations(group)
        theme, transform = themes.current, self.view_transform
        for arrow in (arrow for arrows in self._arrows.values() for arrow in arrows):
            color = theme.text if arrow.style is None else theme.get_run_color(arrow.style)
            pixels = transform.to_pixels(*np.array([arrow.tail, arrow.tip]).T)
            for x1, y1, x2, y2 in transform.clip_polyline(pixels)[0].tolist():
                pen = make_pen(color, 2, dashed=arrow.dashed)
                group.add_arrow(QPointF(x1, y1), QPointF(x2, y2), pen)
                if arrow.label and math.hypot(x2 - x1, y2 - y1) > theme.px(12):
                    group.add_label(arrow.label, QPointF(x2, y2), color=color, avoid=self.path_mask)
        if self._gradient is not None and self.contour_data is not None:
            (point, gradient), norm = self._gradient, self.contour_data.typical_gradient_norm
            draw_gradient(
                group, point, gradient, norm, self._names, self.path_mask, self._labels_components
            )

    def _set_contour_data(self, data: ContourData | None) -> None:
        self.contour_data = data
        if data is not None:
            self.color_bar.set_levels(data.levels)
        self.background_item.invalidate()
        self.overlay.invalidate()
        self.contours_changed.emit()
