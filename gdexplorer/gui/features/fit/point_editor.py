"""The mouse and keyboard handling that adds, moves, retypes and deletes points in the data plot."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QLineEdit
from typing_extensions import override

from gdexplorer.data.table import Table
from gdexplorer.errors import InputError
from gdexplorer.gui.features.fit.data_geometry import PlotKind, ScatterData
from gdexplorer.gui.features.fit.data_plot import DataPlot
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.plots.base import Z_OVERLAY
from gdexplorer.gui.plots.drawing import MarkerStyle
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import Range
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number, parse_point
from gdexplorer.scene import point_edits
from gdexplorer.scene.scene import Scene

_HIT_RADIUS = 9  # pixels
_DEAD_ZONE = 5  # pixels within which a coordinate keeps its value, so an axis-aligned drag is exact
_EDGE_MARGIN = 6  # pixels between a dragged point and the edge of the view
_MAX_OVERSHOOT = 50  # pixels past the edge at which the view grows fastest
_GROWTH_RATE, _GROWTH_INTERVAL_MS = 0.035, 30

# The index in a row's values (the features, then the target) that each axis edits.
_AXIS_COLUMNS: dict[PlotKind, tuple[int | None, int | None]] = {
    PlotKind.CURVE: (0, 1),
    PlotKind.DECISION_REGIONS: (0, 1),
    PlotKind.PREDICTED_VS_ACTUAL: (-1, None),
    PlotKind.CLASS_STRIPS: (None, -1),
}


@dataclass
class _Drag:
    data: ScatterData
    row_index: int | None  # in the selection, or None for a new point
    initial_values: list[float]
    values: list[float]
    offset: QPointF  # from the pointer to the point
    pointer: QPointF
    initial_scene: Scene


class PointEditor(QObject):
    """Turns the events of a `DataPlot` into edits of the scene's table.

    Attributes
    ----------
    hovered_index : int or None
        The index among the drawn rows of the point under the pointer.
    new_class : int
        The class of a point that is added to a plot of decision regions.
    changed : Signal
        `error`, `hovered_index`, `drag` or the visibility of `line_edit` may have changed.
    """

    changed = Signal()

    def __init__(self, session: Session, plot: DataPlot) -> None:
        super().__init__(plot)
        self._session, self._plot = session, plot
        self.new_class = 1
        self.hovered_index: int | None = None
        self._selected_index: int | None = None
        self._typed_row_index: int | None = None  # in the selection, or None for a new point
        self.drag: _Drag | None = None
        self.error = ""
        self._is_edit_pending = False
        self._growth_timer = QTimer(self, interval=_GROWTH_INTERVAL_MS)
        self._growth_timer.timeout.connect(self._grow_view)
        self._highlight = plot.add_group(self._draw_highlight, Z_OVERLAY, cached=False)
        self.line_edit = QLineEdit(plot, placeholderText="A new point")
        self.line_edit.hide()
        self.line_edit.setAccessibleName("Point")
        self.line_edit.returnPressed.connect(self._commit_typed_values)
        plot.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._viewport = plot.viewport()
        for watched in (plot, self._viewport, self.line_edit):
            watched.installEventFilter(self)
        session.validation_failed.connect(self._show_validation_error)
        session.plan_changed.connect(self._clear_error)
        session.loaded.connect(self._end_drag)

    def set_new_class(self, new_class: int) -> None:
        """Set the class of the points that are added from now on."""
        self.new_class = new_class

    def clear_selection(self) -> None:
        """Deselect the point. Call this when rows are added or removed, which shifts indexes."""
        self._selected_index = self.hovered_index = None
        self.line_edit.hide()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        event_type, types, is_consumed = event.type(), QEvent.Type, False
        if isinstance(event, QMouseEvent) and watched is self._viewport:
            self._handle_mouse_event(event)
            is_consumed = True
        elif isinstance(event, QKeyEvent) and event_type in (
            types.KeyPress,
            types.ShortcutOverride,
        ):
            command = self._get_key_command(watched, event)
            if command is None:
                return False
            event.accept()
            if event_type == types.KeyPress:
                command()
            is_consumed = True
        elif event_type == types.Leave and watched is self._viewport:
            self.hovered_index = None
        elif event_type == types.FocusOut and watched == self.line_edit:
            self.line_edit.hide()
            self.error = ""
        elif event_type == types.Hide and watched is self._plot:
            self._end_drag()
        else:
            return False
        self._emit_changed()
        return is_consumed

    def _get_editable_data(self) -> ScatterData | None:
        """Return the drawn data, unless it is too large to edit or from an earlier table."""
        data, scene = self._plot.data, self._session.scene
        is_current = data and scene.is_fit and data.plan.scene.data == scene.data
        return data if data and is_current and data.is_editable else None

    def _emit_changed(self) -> None:
        self._highlight.invalidate()
        self.changed.emit()

    # Mouse

    def _handle_mouse_event(self, event: QMouseEvent) -> None:
        position, types = self._plot.map_to_view_box(event.position()), QEvent.Type
        if self.drag and event.type() == types.MouseMove:
            self.drag.pointer = position
            self._update_drag(self.drag)
        elif self.drag and event.button() == Qt.MouseButton.LeftButton:
            self._end_drag()
        elif not self.drag:
            data = self._get_editable_data()
            self.hovered_index = self._find_point(position) if data else None
            is_double = event.type() == types.MouseButtonDblClick
            if data and (is_double or event.type() == types.MouseButtonPress):
                self._handle_press(data, position, event.button(), is_double)
        cursors = Qt.CursorShape
        cursor = cursors.ArrowCursor if self.hovered_index is None else cursors.OpenHandCursor
        self._viewport.setCursor(cursors.ClosedHandCursor if self.drag else cursor)

    def _handle_press(
        self, data: ScatterData, position: QPointF, button: Qt.MouseButton, is_double: bool
    ) -> None:
        index = self._selected_index = self.hovered_index
        self.error = ""
        if button == Qt.MouseButton.RightButton:
            self._delete_selected_point(data)
        elif button != Qt.MouseButton.LeftButton:
            return
        elif index is not None and not is_double:
            offset = QPointF(*self._plot.compute_point_pixels()[index]) - position
            values = data.get_row_values(index)
            self._begin_drag(data, int(data.indexes[index]), values, position, offset)
        elif is_double and self._plot.view_transform.rect.contains(position):
            if index is not None or not data.has_fixed_positions:
                self._open_line_edit(data)
            else:  # NaN is outside every dead zone, so both coordinates come from the pointer.
                new_class = min(self.new_class, max(len(data.class_titles), 2) - 1)
                values = [math.nan, math.nan, float(new_class)][: data.x.shape[1] + 1]
                self._update_drag(self._begin_drag(data, None, values, position, QPointF()))

    def _find_point(self, position: QPointF) -> int | None:
        distances = np.hypot(*(self._plot.compute_point_pixels() - position.toTuple()).T)
        nearest = int(np.nan_to_num(distances, nan=np.inf).argmin())
        return nearest if distances[nearest] <= themes.current.px(_HIT_RADIUS) else None

    def _begin_drag(
        self,
        data: ScatterData,
        row: int | None,
        values: list[float],
        pointer: QPointF,
        offset: QPointF,
    ) -> _Drag:
        self.drag = _Drag(data, row, values, values, offset, pointer, self._session.scene)
        self._session.begin_drag()
        return self.drag

    def _update_drag(self, drag: _Drag) -> None:
        transform, data, values = self._plot.view_transform, drag.data, list(drag.initial_values)
        column_names = (*data.selection.x_names, data.selection.y_name)
        for column, value, (low, high), length in zip(
            _AXIS_COLUMNS[data.kind],
            transform.to_data(drag.pointer + drag.offset),
            (transform.x_range, transform.y_range),
            (transform.width, transform.height),
            strict=True,
        ):
            if column is None:
                continue
            pixel_size = (high - low) / length
            if labels := point_edits.get_label_values(data.plan, column_names[column]):
                values[column] = float(min(max(round(value), 0), len(labels) - 1))
            elif not abs(value - values[column]) <= themes.current.px(_DEAD_ZONE) * pixel_size:
                margin = _EDGE_MARGIN * pixel_size
                clamped = min(max(value, low + margin), high - margin)
                values[column] = _snap_to_grid(clamped, pixel_size)
        if not self._growth_timer.isActive() and not transform.rect.contains(drag.pointer):
            self._growth_timer.start()
        if values != drag.values:
            drag.values = values
            build_table = partial(point_edits.set_point, data.plan, drag.row_index, values)
            self._edit_table(data, build_table)

    def _grow_view(self) -> None:
        drag, transform = self.drag, self._plot.view_transform
        if drag is None or transform.rect.contains(drag.pointer):
            self._growth_timer.stop()
            return
        (x, y), data = drag.pointer.toTuple(), drag.data
        x_range = _grow_range(transform.x_range, -x, x - transform.width)
        y_range = _grow_range(transform.y_range, y - transform.height, -y)
        if data.kind is PlotKind.PREDICTED_VS_ACTUAL:
            y_range = x_range
        elif data.is_classification and data.kind is not PlotKind.DECISION_REGIONS:
            x_range = x_range if data.kind is PlotKind.CURVE else transform.x_range
            y_range = transform.y_range
        self._plot.set_view_range(x_range, y_range)
        self._update_drag(drag)

    def _end_drag(self) -> None:
        drag, self.drag = self.drag, None
        if drag is None:
            return
        session = self._session
        plan = drag.data.plan
        session.edit(point_edits.unfreeze_after_drag(session.scene, drag.initial_scene, plan))
        session.end_drag()

    # Keyboard

    def _get_key_command(self, watched: QObject, event: QKeyEvent) -> Callable[[], object] | None:
        key, keys, data = Qt.Key(event.key()), Qt.Key, self._get_editable_data()
        if watched is self.line_edit:
            return self._plot.setFocus if key == keys.Key_Escape else None
        if data is None or self.drag or self.line_edit.isVisible():
            return None
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            offset = {keys.Key_Left: -1, keys.Key_Right: 1}.get(key)
            return partial(self._select_adjacent_point, offset) if offset else None
        if key in (keys.Key_Return, keys.Key_Enter):
            return partial(self._open_line_edit, data)
        if self._selected_index is None:
            return None
        if key in (keys.Key_Delete, keys.Key_Backspace):
            return partial(self._delete_selected_point, data)
        return self.clear_selection if key == keys.Key_Escape else None

    def _select_adjacent_point(self, offset: int) -> None:
        order = np.lexsort(self._plot.compute_point_pixels().T[::-1]).tolist()
        index = self._selected_index
        rank = min(offset, 0) if index is None else order.index(index) + offset
        self._selected_index, self.hovered_index = order[rank % len(order)], None

    def _open_line_edit(self, data: ScatterData) -> None:
        """Let the user type the values of the selected point, or of a new one if there is none."""
        index, line_edit = self._selected_index, self.line_edit
        plot, px = self._plot, themes.current.px
        self._typed_row_index = None if index is None else int(data.indexes[index])
        values = [] if index is None else data.get_row_values(index)
        line_edit.setText(", ".join(repr(value).removesuffix(".0") for value in values))
        width = min(px(70 * (data.x.shape[1] + 1) + 40), plot.width() - px(16))
        left, top = (plot.width() - width) // 2, plot.height() // 2 - px(15)
        line_edit.setGeometry(left, top, width, px(30))
        line_edit.show()
        line_edit.setFocus()
        line_edit.selectAll()

    def _commit_typed_values(self) -> None:
        self.error, row_index, text = "", self._typed_row_index, self.line_edit.text()
        if data := self._get_editable_data():
            set_point = partial(point_edits.set_point, data.plan, row_index)
            self._edit_table(data, lambda: set_point(parse_point(text, "point")))
        if not self.error:
            self._plot.setFocus()
        self._emit_changed()

    # Edits

    def _delete_selected_point(self, data: ScatterData) -> None:
        if self._selected_index is not None:
            row_index = int(data.indexes[self._selected_index])
            self.clear_selection()
            self._edit_table(data, partial(point_edits.remove_point, data.plan, row_index))

    def _edit_table(self, data: ScatterData, build_table: Callable[[], Table]) -> None:
        try:
            scene = point_edits.replace_table(self._session.scene, data.plan, build_table())
        except InputError as error:
            self.error = str(error)
            return
        self._is_edit_pending = True
        self._session.edit(point_edits.freeze_for_drag(scene, data.plan) if self.drag else scene)

    def _show_validation_error(self, error: InputError) -> None:
        if self._is_edit_pending:
            self._is_edit_pending, self.error = False, str(error)
            self._emit_changed()

    def _clear_error(self) -> None:
        self._is_edit_pending &= not self._session.is_current
        self.error = ""

    def _draw_highlight(self, group: ItemGroup) -> None:
        """Circle the dragged, hovered or selected point, and label it with its values."""
        plot, data, drag, index = self._plot, self._plot.data, self.drag, self.hovered_index
        if index is None or self.line_edit.isVisible():
            index = self._selected_index
        if data is None or (index is None and drag is None):
            return
        values = drag.values if drag else data.get_row_values(index or 0)
        has_moved = drag and (index is None or values != drag.initial_values)
        if has_moved and data.has_fixed_positions:
            pixel = plot.view_transform.to_pixels(*values[:2])[0]  # without waiting for the rerun
        else:
            pixel = plot.compute_point_pixels()[index]
        if not plot.view_transform.contains(pixel):
            return
        texts = [format_number(value, 6) for value in values]
        if data.is_classification:
            texts[-1] = data.selection.class_names[int(values[-1])]
        center, accent = QPointF(*pixel), themes.current.accent
        group.add_markers(center, MarkerStyle("circle", 8, accent, accent, 2, fill_opacity=0.15))
        group.reserve_area(center, 8)
        group.add_label(f"({', '.join(texts)})", center, (-1, -1), gap=9)


def _snap_to_grid(value: float, pixel_size: float) -> float:
    """Round `value` to the finest step of 1, 2 or 5 times 10ⁿ that is at least `pixel_size`."""
    exponent = math.floor(math.log10(pixel_size))
    step = next(s for digit in (1, 2, 5, 10) if (s := digit * 10.0**exponent) >= pixel_size)
    return round(round(value / step) * step, -exponent) + 0.0  # adding 0.0 turns −0.0 into 0.0


def _grow_range(view_range: Range, low_overshoot: float, high_overshoot: float) -> Range:
    """Extend each end of `view_range` in proportion to the pointer's overshoot there, in pixels."""
    low, high = view_range
    fractions = np.clip(np.array([low_overshoot, high_overshoot]) / _MAX_OVERSHOOT, 0, 1)
    growth = _GROWTH_RATE * (high - low) * fractions
    return low - growth[0], high + growth[1]
