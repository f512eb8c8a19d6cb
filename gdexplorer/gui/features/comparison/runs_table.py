"""The table that lists and ranks the runs of a scene, and serves as their legend."""

import math
import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from html import escape

from PySide6.QtCore import (
    QEvent,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPointF,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QIcon, QMouseEvent, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QTableWidget, QTableWidgetItem
from typing_extensions import override

from gdexplorer.analysis.diagnosis.diagnose import Diagnosis
from gdexplorer.analysis.diagnosis.outcome import OUTCOME_TITLES, Outcome
from gdexplorer.gui.plots.drawing import draw_run_marker
from gdexplorer.gui.theme import Theme, themes
from gdexplorer.gui.widgets.table_style import ALIGN_RIGHT, TableStyle, measure_column_width
from gdexplorer.number_text import format_number

_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_HEADER_TOOLTIPS = {
    "Run": "Click to list the runs in the order they were added",
    "Loss": "The loss at the playhead. Click to rank by it",
    "Steps": "Steps in the whole run. Click to rank by them, converged runs first",
    "Grads": "Gradient evaluations in the whole run. Click to rank by them, converged runs first",
    "Outcome": "How the run ends",
}


class Column(IntEnum):
    """The columns of the table, from left to right."""

    NAME, LOSS, STEPS, EVALUATIONS, OUTCOME = range(5)


_OPTIONAL_COLUMNS = (Column.EVALUATIONS, Column.OUTCOME, Column.STEPS)  # in the order of hiding
_MAX_NAME_WIDTH = 130  # pixels; a longer name is elided rather than hide more columns


@dataclass(frozen=True)
class RunRow:
    """The contents of one row of the table."""

    style: int  # the run's index, or negative for the pinned run
    label: str
    tooltip: str
    is_shown: bool
    diagnosis: Diagnosis | None  # None until the run is diagnosed
    loss: float = math.nan  # at the playhead
    is_loss_exact: bool = True
    step_count: int = 0
    evaluation_count: int | None = 0  # None for an imported path

    @property
    def outcome(self) -> Outcome | None:
        """How the run ended, once it is diagnosed."""
        return self.diagnosis.outcome if self.diagnosis else None

    @property
    def outcome_title(self) -> str:
        """The outcome, or the finding where the outcome alone would mislead. It must be short."""
        if self.diagnosis is None:
            return "…"
        is_complete = self.outcome in (Outcome.CONVERGED, Outcome.NO_OPTIMUM)
        if is_complete or self.diagnosis.is_success:
            return self.diagnosis.title
        return OUTCOME_TITLES[self.diagnosis.outcome]

    @property
    def appearance(self) -> tuple[object, ...]:
        """The fields that decide the row's icon, tooltip, check box and colors."""
        return self.style, self.tooltip, self.is_shown, self.outcome_title


class RunsTable(QTableWidget):
    """Ranks the runs by the clicked column. Only changed cells are rewritten during playback."""

    run_selected = Signal(int)
    visibility_changed = Signal(int, bool)  # the run's index, and whether it is shown
    sort_column_changed = Signal()

    def __init__(self) -> None:
        super().__init__(0, len(Column))
        self.setAccessibleName("Runs")
        self.rows: list[RunRow] = []  # in display order
        self._sort_column, self._selected_index = Column.LOSS, 0
        self._layout_key: object = None
        self._widths = [0] * len(Column)
        TableStyle(self)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setAutoScroll(False)  # the view must not follow a selected run down the ranking
        self._headers = [_create_item(column) for column in Column]
        for column, tooltip in enumerate(_HEADER_TOOLTIPS.values()):
            self._headers[column].setToolTip(tooltip)
            self.setHorizontalHeaderItem(column, self._headers[column])
        self.horizontalHeader().sectionClicked.connect(self._set_sort_column)
        self.itemSelectionChanged.connect(self._emit_selection)
        self.itemChanged.connect(self._emit_visibility)

    def set_rows(
        self,
        rows: list[RunRow],
        selected_index: int,
        *,
        sign: float,
        is_revealed: bool,
        keep_order: bool,
    ) -> None:
        """Rank and show `rows`.

        Parameters
        ----------
        rows
            One row for each run, in the scene's order.
        selected_index
            The index of the selected run.
        sign
            1 if the lowest loss ranks first, or -1 if the highest does.
        is_revealed
            If false, the rows are not ranked and their results read "?".
        keep_order
            Whether the rows stay in their current order, so that one can be clicked in playback.
        """
        positions = {row.style: position for position, row in enumerate(self.rows)}
        if keep_order and positions.keys() == {row.style for row in rows}:
            rows = sorted(rows, key=lambda row: positions[row.style])
        elif is_revealed:
            rows = sorted(rows, key=lambda row: self._get_sort_key(row, sign))
        layout_key = themes.current, is_revealed, self._sort_column, len(rows)
        previous_rows = self.rows if layout_key == self._layout_key else [None] * len(rows)
        self.rows = rows
        self.blockSignals(True)
        if layout_key != self._layout_key:
            self._layout_key = layout_key
            self._reset_cells(is_revealed)
        for position, (row, previous) in enumerate(zip(rows, previous_rows, strict=True)):
            if row != previous:
                self._update_row(position, row, previous, is_revealed)
        position = [row.style for row in rows].index(selected_index)
        is_current = self.currentRow() == position and self._get_cell(position, 0).isSelected()
        if len(rows) > 1 and not is_current:
            self.setCurrentCell(position, Column.NAME)
        if selected_index != self._selected_index:
            self._selected_index = selected_index
            self.scrollTo(self.model().index(position, Column.NAME))
        self.blockSignals(False)
        self._resize_columns()

    @override
    def selectionCommand(
        self, index: QModelIndex | QPersistentModelIndex, event: QEvent | None = None
    ) -> QItemSelectionModel.SelectionFlag:
        # A click on a run's check box hides the run without selecting it.
        check_box_right = self.columnViewportPosition(Column.NAME) + themes.current.px(20)
        if isinstance(event, QMouseEvent) and event.position().x() < check_box_right:
            return QItemSelectionModel.SelectionFlag.NoUpdate
        return super().selectionCommand(index, event)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._resize_columns()

    def _get_sort_key(self, row: RunRow, sign: float) -> tuple[float, ...]:
        loss = sign * row.loss if math.isfinite(row.loss) else math.inf
        evaluations = math.inf if row.evaluation_count is None else row.evaluation_count
        counts = {Column.STEPS: row.step_count, Column.EVALUATIONS: evaluations}
        if self._sort_column not in counts:
            return row.style < 0, loss if self._sort_column is Column.LOSS else 0
        # A run that failed early has few steps, but must rank below the others.
        outcome_rank = {Outcome.CONVERGED: 0, Outcome.UNFINISHED: 1, None: 1}.get(row.outcome, 2)
        return row.style < 0, outcome_rank, counts[self._sort_column], loss

    def _reset_cells(self, is_revealed: bool) -> None:
        self.clearContents()
        self.setRowCount(len(self.rows))
        is_ranked = is_revealed and self._sort_column is not Column.NAME and len(self.rows) > 1
        for column, title in enumerate(_HEADER_TOOLTIPS):
            arrow = "↓ " if is_ranked and column == self._sort_column else ""
            self._headers[column].setText(arrow + title)
            self._widths[column] = measure_column_width(self._headers[column].text())
            for position in range(len(self.rows)):
                self.setItem(position, column, _create_item(column))

    def _update_row(
        self, position: int, row: RunRow, previous: RunRow | None, is_revealed: bool
    ) -> None:
        theme, cells = themes.current, [self._get_cell(position, column) for column in Column]
        for column, text in enumerate(_format_cells(row, is_revealed)):
            if text != cells[column].text():
                cells[column].setText(text)
                self._widths[column] = max(self._widths[column], measure_column_width(text))
        if previous and previous.appearance == row.appearance:
            return
        name_cell, is_pinned = cells[Column.NAME], row.style < 0
        name_cell.setIcon(_render_marker_icon(row.style, theme))
        name_cell.setToolTip(f"<p>{escape(row.tooltip)}</p>")
        if not is_pinned:
            states = Qt.CheckState
            name_cell.setCheckState(states.Checked if row.is_shown else states.Unchecked)
        is_active = row.is_shown and not is_pinned
        for cell in cells:
            cell.setForeground(QColor(theme.text if is_active else theme.muted))
            if is_pinned:
                cell.setFlags(Qt.ItemFlag.ItemIsEnabled)
        if is_active and is_revealed and row.diagnosis:
            colors = dict.fromkeys((Outcome.DIVERGED, Outcome.UNDEFINED), theme.error)
            color = colors.get(row.diagnosis.outcome, theme.warning)
            color = theme.good if row.diagnosis.is_success else color
            cells[Column.OUTCOME].setForeground(QColor(color))

    def _resize_columns(self) -> None:
        """Give the name column the remaining width, and hide columns until no name is elided."""
        px, widths = themes.current.px, dict(zip(Column, self._widths, strict=True))
        min_width = min(widths.pop(Column.NAME), px(_MAX_NAME_WIDTH)) + px(44)  # with its icons
        for column in _OPTIONAL_COLUMNS:
            is_hidden = min_width + sum(widths.values()) > self.viewport().width()
            self.setColumnHidden(column, is_hidden)
            if is_hidden:
                del widths[column]
        widths[Column.NAME] = max(min_width, self.viewport().width() - sum(widths.values()))
        for column, width in widths.items():
            self.setColumnWidth(column, width)

    def _get_cell(self, position: int, column: int) -> QTableWidgetItem:
        item = self.item(position, column)
        assert item
        return item

    def _set_sort_column(self, column: int) -> None:
        self._sort_column = Column.STEPS if column == Column.OUTCOME else Column(column)
        self.sort_column_changed.emit()

    def _emit_selection(self) -> None:
        for item in self.selectedItems()[:1]:
            self.run_selected.emit(self.rows[item.row()].style)

    def _emit_visibility(self, item: QTableWidgetItem) -> None:
        is_checked = item.checkState() == Qt.CheckState.Checked
        self.visibility_changed.emit(self.rows[item.row()].style, is_checked)


def _create_item(column: int) -> QTableWidgetItem:
    item = QTableWidgetItem()
    item.setTextAlignment(_ALIGN_LEFT if column == Column.NAME else ALIGN_RIGHT)
    return item


def _format_cells(row: RunRow, is_revealed: bool) -> list[str]:
    evaluations = "–" if row.evaluation_count is None else f"{row.evaluation_count:,}"
    results = [f"{row.step_count:,}", evaluations, row.outcome_title]
    digits = 5 if 0.01 <= abs(row.loss) < 1e5 else 3  # an exponent takes the width of two digits
    label = re.sub(r"^(\w+):\1=", r"\1 ", row.label)  # momentum:momentum=0.5
    loss = (
        format_number(row.loss, digits) if row.is_loss_exact else f"≈{format_number(row.loss, 2)}"
    )
    return [label, loss, *(results if is_revealed else ["?"] * 3)]


@cache
def _render_marker_icon(style: int, theme: Theme) -> QIcon:
    side, pixel_ratio = theme.px(18), 3
    pixmap = QPixmap(side * pixel_ratio, side * pixel_ratio)
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        draw_run_marker(painter, QPointF(side / 2, side / 2), style, radius=6)
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # otherwise Qt tints the selected row's icon
    return icon
