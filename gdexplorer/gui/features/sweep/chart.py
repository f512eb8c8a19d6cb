"""A chart of the final loss against the step size, with a colored band for each behavior."""

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from typing_extensions import override

from gdexplorer.analysis.landscape.sweep import BandKind, Sweep
from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.plots.base import Z_OVERLAY, Plot
from gdexplorer.gui.plots.drawing import make_pen, make_run_marker, with_opacity
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import Scale, Ticks, fit_scale, prefers_log_scale
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

_KEY_FACTORS = {Qt.Key.Key_Left: 1 / 1.26, Qt.Key.Key_Right: 1.26}  # ten presses per decade
_CURVE_LIMITS = (-0.06, 1.1)  # on the normalized y axis, below the names of the bands


class SweepChart(Plot):
    """A sweep's chart, in which a click, a drag or an arrow key emits `step_size_selected`.

    The view range is fixed, and `x_scale` and `y_scale` normalize the values to [0, 1].
    """

    step_size_selected = Signal(float)
    drag_started = Signal()
    drag_finished = Signal()

    def __init__(self) -> None:
        super().__init__("Sweep plot")
        self.sweep: Sweep | None = None
        self.x_scale, self.y_scale = Scale(1e-4, 1, log=True), Scale(0, 1)
        self._step_size, self._style, self._sign = 1.0, 0, 1.0
        self._is_dragging = False
        self._marker_group = self.add_group(self._draw_marker, Z_OVERLAY, cached=False)
        self.view_box.setMouseEnabled(False, False)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        set_keyboard_focus_only(self)
        self.set_axis_labels("Step size", "Final loss")
        self.set_home_range((-0.02, 1.04), (-0.07, 1.3))

    def set_sweep(self, sweep: Sweep | None, sign: float = 1.0) -> None:
        """Show `sweep`, with `sign` −1 if it maximizes. The y axis covers the runs that improve."""
        self.sweep, self._sign = sweep, sign
        if sweep:
            losses = np.append(sweep.initial_loss, sweep.losses)
            losses = losses[sign * losses <= sign * sweep.initial_loss]
            is_log = prefers_log_scale(losses, 100)
            self.x_scale = Scale(sweep.step_sizes[0], sweep.step_sizes[-1], log=True)
            self.y_scale = fit_scale(losses, is_log, abs(sweep.initial_loss) or 1.0)
        self.update_ticks()
        self.background_item.invalidate()
        self._marker_group.invalidate()

    def set_step_size(self, step_size: float, style: int) -> None:
        """Mark the step size of run number `style`."""
        self._step_size, self._style = step_size, style
        self._marker_group.invalidate()

    @override
    def compute_ticks(self, max_x_count: float, max_y_count: float) -> tuple[Ticks, Ticks]:
        if self.sweep is None:
            return [], []
        return self.x_scale.compute_ticks(max_x_count * 1.3), self.y_scale.compute_ticks(
            max_y_count
        )

    @override
    def draw_background(self, group: ItemGroup) -> None:
        super().draw_background(group)
        if self.sweep is None:
            return
        theme, transform = themes.current, self.view_transform
        colors = {
            BandKind.SLOW: theme.muted,
            BandKind.GOOD: theme.good,
            BandKind.OSCILLATING: theme.warning,
            BandKind.DIVERGING: theme.error,
        }
        for band in self.sweep.bands:
            left, right = self._to_pixel_x(band.low), self._to_pixel_x(band.high)
            color = colors[band.kind]
            group.add_region(
                left, right, with_opacity(color, 0.2 if band.kind == BandKind.GOOD else 0.1)
            )
            if group.measure_label(band.kind, bold=True) < right - left + theme.px(2):
                group.occupied_rects.clear()  # only the padding of adjacent names can overlap
                anchor = QPointF((left + right) / 2, 0)
                group.add_label(band.kind, anchor, (0, 1), color, gap=0, background=False)
        losses = np.where(np.isnan(self.sweep.losses), self._sign * 1e308, self.sweep.losses)
        y = np.clip(self.y_scale.normalize(losses), *_CURVE_LIMITS)
        is_clipped = np.isin(y, _CURVE_LIMITS)
        pixels = transform.to_pixels(self.x_scale.normalize(self.sweep.step_sizes), y)
        segments, starts = transform.clip_polyline(pixels)
        is_drawn = ~(is_clipped[starts] & is_clipped[starts + 1])
        group.add_segments(segments[is_drawn], make_pen(theme.accent, 2))

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.sweep:
            self._is_dragging = True
            self.drag_started.emit()
            self.mouseMoveEvent(event)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            x, _ = self.view_transform.to_data(self.map_to_view_box(event.position()))
            self._select_step_size(self.x_scale.denormalize(min(max(x, 0), 1)))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            self._is_dragging = False
            self.drag_finished.emit()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _KEY_FACTORS:
            self._select_step_size(self._step_size * _KEY_FACTORS[Qt.Key(event.key())])
        else:
            event.ignore()

    def _select_step_size(self, step_size: float) -> None:
        self.step_size_selected.emit(float(f"{step_size:.2g}"))

    def _to_pixel_x(self, step_size: float) -> float:
        return float(self.view_transform.to_pixels(self.x_scale.normalize(step_size), 0.0)[0, 0])

    def _draw_marker(self, group: ItemGroup) -> None:
        if self.sweep is None:
            return
        theme, transform, sweep = themes.current, self.view_transform, self.sweep
        pixel_x, color = self._to_pixel_x(self._step_size), theme.get_run_color(self._style)
        group.add_vertical_line(pixel_x, make_pen(color, 2), top=theme.px(20))
        x = self.x_scale.normalize(self._step_size)
        y = np.interp(
            x, self.x_scale.normalize(sweep.step_sizes), self.y_scale.normalize(sweep.losses)
        )
        group.add_markers(transform.to_pixels(x, y), make_run_marker(self._style, 5.5))
        side = (1 if pixel_x < 0.25 * transform.width else -1, 0)
        anchor = QPointF(pixel_x, transform.height / 2)
        group.add_label(format_number(self._step_size, 3), anchor, side, color, gap=4)
