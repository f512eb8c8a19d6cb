"""A map of the result over step sizes and a second hyperparameter."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QKeyEvent, QMouseEvent, QPen
from typing_extensions import override

from gdexplorer.analysis.landscape.sweep_map import SweepMap
from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.plots.base import Z_OVERLAY, Plot
from gdexplorer.gui.plots.colors import compute_band_colors, to_rgba_array
from gdexplorer.gui.plots.drawing import make_run_marker
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.landscape import ARROW_DIRECTIONS, make_landmark_marker
from gdexplorer.gui.plots.scales import Scale, Ticks
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

_BAND_COUNT = 12


class SweepMapChart(Plot):
    """A map in which a click, a drag or an arrow key emits `cell_selected(step_size, value)`.

    Its data coordinates are the column and the row of a cell.
    """

    cell_selected = Signal(float, float)
    drag_started = Signal()
    drag_finished = Signal()

    def __init__(self) -> None:
        super().__init__("Sweep map")
        self.sweep_map: SweepMap | None = None
        self._settings, self._style = (1.0, 0.0), 0
        self._hovered_cell: tuple[int, int] | None = None
        self._is_dragging = False
        self._marker_group = self.add_group(self._draw_markers, Z_OVERLAY, cached=False)
        self.view_box.setMouseEnabled(False, False)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        set_keyboard_focus_only(self)

    def set_map(self, sweep_map: SweepMap | None) -> None:
        """Show `sweep_map`, or nothing."""
        self.sweep_map, self._hovered_cell = sweep_map, None
        row_count, column_count = sweep_map.ranks.shape if sweep_map else (1, 1)
        self.set_home_range((-0.5, column_count - 0.5), (-0.5, row_count - 0.5))

    def set_settings(self, step_size: float, value: float, style: int) -> None:
        """Mark the settings of run number `style`."""
        self._settings, self._style = (step_size, value), style
        self._marker_group.invalidate()

    @override
    def compute_ticks(self, max_x_count: float, max_y_count: float) -> tuple[Ticks, Ticks]:
        if self.sweep_map is None:
            return [], []
        sizes, values = self.sweep_map.step_sizes, self.sweep_map.values
        x_ticks = Scale(sizes[0], sizes[-1], log=True).compute_ticks(max_x_count * 1.3)
        rows = range(0, len(values), int(len(values) / max(1.5 * max_y_count, 2)) + 1)
        return (
            [(position * (len(sizes) - 1), label) for position, label in x_ticks],
            [(row, format_number(values[row])) for row in rows],
        )

    @override
    def draw_background(self, group: ItemGroup) -> None:
        if self.sweep_map is None:
            return
        transform, ranks = self.view_transform, self.sweep_map.ranks
        outline = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (transform.width, transform.height)
        hatching = QBrush(QColor(themes.current.muted), Qt.BrushStyle.BDiagPattern)
        group.add_polygon(outline, QPen(Qt.PenStyle.NoPen), hatching)
        bands = np.nan_to_num(np.sqrt(ranks) * (_BAND_COUNT - 1e-6), nan=_BAND_COUNT)
        table = to_rgba_array(compute_band_colors(_BAND_COUNT))
        group.add_image(bands[::-1].astype(np.uint8), transform.x_range, transform.y_range, table)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_inside = self.view_transform.rect.contains(self.map_to_view_box(event.position()))
        if event.button() == Qt.MouseButton.LeftButton and self.sweep_map and is_inside:
            self._is_dragging = True
            self.drag_started.emit()
            self.mouseMoveEvent(event)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel = self.map_to_view_box(event.position())
        cell = self._find_cell(*self.view_transform.to_data(pixel))
        self._hovered_cell = cell if self.view_transform.rect.contains(pixel) else None
        self._marker_group.invalidate()
        if self._is_dragging:
            self._select_cell(cell)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            self._is_dragging = False
            self.drag_finished.emit()

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._hovered_cell = None
        self._marker_group.invalidate()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ARROW_DIRECTIONS or self.sweep_map is None:
            event.ignore()
            return
        (x, y), (dx, dy) = self._get_position(self.sweep_map), ARROW_DIRECTIONS[Qt.Key(event.key())]
        self._select_cell(self._find_cell(x + dx, y - dy))

    def _find_cell(self, x: float, y: float) -> tuple[int, int]:
        """Return the row and column of the cell that is nearest to a data point."""
        row_count, column_count = self.sweep_map.ranks.shape if self.sweep_map else (1, 1)
        return min(max(round(y), 0), row_count - 1), min(max(round(x), 0), column_count - 1)

    def _select_cell(self, cell: tuple[int, int]) -> None:
        if result := self.sweep_map:
            self.cell_selected.emit(result.step_sizes[cell[1]], result.values[cell[0]])

    def _get_position(self, result: SweepMap) -> tuple[float, float]:
        """Return the data point of the run's own settings."""
        (step_size, value), sizes = self._settings, result.step_sizes
        x = np.interp(np.log(step_size), np.log(sizes), range(len(sizes)))
        return float(x), float(np.interp(value, result.values, range(len(result.values))))

    def _draw_markers(self, group: ItemGroup) -> None:
        result, transform = self.sweep_map, self.view_transform
        if result is None:
            return
        if best := result.best_cell:
            group.add_markers(transform.to_pixels(*best[::-1]), make_landmark_marker("minimum", 1))
        position = transform.to_pixels(*self._get_position(result))
        group.add_markers(position, make_run_marker(self._style, 6))
        if cell := self._hovered_cell:
            (row, column), loss = cell, format_number(result.losses[cell], 3)
            settings = ", ".join(
                map(format_number, (result.step_sizes[column], result.values[row]))
            )
            text = f"({settings}): {loss} at step {result.steps[cell]:,}"
            is_high = row > len(result.values) / 2
            group.add_label(text, QPointF(0, transform.height * is_high), gap=3)
