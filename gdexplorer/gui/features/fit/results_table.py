"""The read-only tables of the Fit panel: metrics, coefficients and the confusion matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QTableView
from typing_extensions import override

from gdexplorer.analysis.results.coefficients import tabulate_coefficients
from gdexplorer.analysis.results.metrics import Metrics, RowMetrics
from gdexplorer.gui.features.fit.base import format_percent
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.table_style import ALIGN_RIGHT, TableStyle, measure_column_width
from gdexplorer.number_text import format_number
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.notation import format_variable_name

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole

_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_MEASURED_ROWS = 12  # column widths fit this many rows from the first visible one
_MAX_COLUMN_WIDTH = 190
_MAX_WIDE_CLASSES = 6  # more leave no width for the corner's words
_ROW_HEIGHTS = (16, 22)  # a confusion matrix shrinks within these, so that ten classes fit
_MAX_SHADE_OPACITY = 0.45  # text stays legible on it in both themes


@dataclass(frozen=True, eq=False)
class Cells:
    """The contents of a table whose first column holds `labels`. Cells are formatted on demand.

    Attributes
    ----------
    format_cell
        Returns the text at a row index and a column index, which does not count the labels.
    shades
        The intensity of each of those cells' background, from 0 to 1.
    """

    headers: Sequence[str]
    labels: Sequence[str]
    format_cell: Callable[[int, int], str]
    shades: np.ndarray | None = None

    def get_text(self, row: int, column: int) -> str:
        """Return the text of a cell, where column 0 is the labels."""
        return self.format_cell(row, column - 1) if column else self.labels[row]


def tabulate_metrics(metrics: Metrics) -> Cells:
    """Return a row for the training rows, and one for the held-out rows if there are any."""
    subsets = {"Training": metrics["training"], "Held out": metrics["held_out"]}
    rows = {label: _format_metrics(subset) for label, subset in subsets.items() if subset}
    texts = [list(row.values()) for row in rows.values()]
    return Cells(["", *rows["Training"]], list(rows), lambda row, column: texts[row][column])


def tabulate_parameters(fit: Fit, point: np.ndarray) -> Cells:
    """Return the coefficients of a linear model by feature, or the parameters of a formula."""
    if fit.model.is_custom:
        headers, columns = ["Parameter", "Value"], point[None]
        labels: Sequence[str] = list(map(format_variable_name, fit.variables))
    else:
        labels, columns = tabulate_coefficients(fit, point)
        if fit.is_multiclass:
            headers = ["Feature", *fit.class_names]
        else:
            headers = ["Feature", "Coefficient", *["Standardized"] * fit.standardize]
            columns = np.vstack([columns, point])
            symbols = map(format_variable_name, fit.variables)
            labels = [f"{symbol}  {name}" for symbol, name in zip(symbols, labels, strict=True)]
    return Cells(headers, labels, lambda row, column: format_number(float(columns[column, row]), 5))


def tabulate_confusion(class_names: Sequence[str], matrix: list[list[int]] | None) -> Cells:
    """Return the counts, each shaded by its fraction of the rows of its actual class."""
    corner = "Actual \\ predicted" if len(class_names) <= _MAX_WIDE_CLASSES else "y \\ ŷ"
    headers = [corner, *class_names]
    if matrix is None:
        return Cells(headers, class_names, lambda row, column: "–")
    counts = np.array(matrix)
    shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    return Cells(headers, class_names, lambda row, column: f"{counts[row, column]:,}", shades)


def _format_metrics(metrics: RowMetrics) -> dict[str, str]:
    texts = {"Rows": f"{metrics['row_count']:,}"}
    if "r2" in metrics:
        for title, value in (("R²", metrics["r2"]), ("RMSE", metrics["rmse"])):
            texts[title] = "undefined" if value is None else format_number(value)
    if "accuracy" in metrics:
        accuracy = metrics["accuracy"]
        texts["Accuracy"] = "undefined" if accuracy is None else format_percent(accuracy)
    return texts


class _CellsModel(QAbstractTableModel):
    cells = Cells((), (), lambda row, column: "")

    @override
    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self.cells.labels)

    @override
    def columnCount(self, parent: _Index | None = None) -> int:
        return len(self.cells.headers)

    @override
    def data(self, index: _Index, role: int = _Role.DisplayRole) -> object:
        row, column = index.row(), index.column()
        if role == _Role.DisplayRole:
            return self.cells.get_text(row, column)
        if role == _Role.ToolTipRole and not column:
            return f"<p>{escape(self.cells.labels[row])}</p>"
        if role == _Role.BackgroundRole and column and self.cells.shades is not None:
            color = QColor(themes.current.accent)
            color.setAlphaF(_MAX_SHADE_OPACITY * float(self.cells.shades[row, column - 1]))
            return color
        return (ALIGN_RIGHT if column else _ALIGN_LEFT) if role == _Role.TextAlignmentRole else None

    @override
    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> object:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == _Role.TextAlignmentRole:
            return ALIGN_RIGHT if section else _ALIGN_LEFT
        return self.cells.headers[section] if role == _Role.DisplayRole else None


class ResultsTable(QTableView):
    """Displays `Cells`. Its columns share any width that their text leaves free."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self._model = _CellsModel(self)
        self._text_widths: list[int] = []
        self.setModel(self._model)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.horizontalHeader().setMinimumSectionSize(1)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.verticalScrollBar().valueChanged.connect(self._fit_columns)
        TableStyle(self)
        themes.changed.connect(self._reset_columns)

    @property
    def content_height(self) -> int:
        """The height at which every row is visible."""
        return self.horizontalHeader().sizeHint().height() + self.verticalHeader().length()

    def set_cells(self, cells: Cells) -> None:
        """Show `cells`, keeping the scroll position if only the numbers have changed."""
        model, previous = self._model, self._model.cells
        if (previous.headers, previous.labels) == (cells.headers, cells.labels):
            model.cells = cells
            self.viewport().update()
            self._fit_columns()
        else:
            model.beginResetModel()
            model.cells = cells
            model.endResetModel()
            self._reset_columns()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _reset_columns(self) -> None:
        self._text_widths = list(map(measure_column_width, self._model.cells.headers))
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Fit the visible rows. Columns never narrow, which would make them jitter in playback."""
        cells, widths, first = self._model.cells, self._text_widths, max(self.rowAt(0), 0)
        rows = range(first, min(len(cells.labels), first + _MEASURED_ROWS))
        for column, width in enumerate(widths):
            longest = max((cells.get_text(row, column) for row in rows), key=len, default="")
            width = max(width, measure_column_width(longest))
            widths[column] = min(width, themes.current.px(_MAX_COLUMN_WIDTH))
        low, high = map(themes.current.px, _ROW_HEIGHTS)
        height = high if cells.shades is None else self.viewport().height() // len(cells.labels)
        self.verticalHeader().setDefaultSectionSize(min(max(height, low), high))
        spare_width = max(self.viewport().width() - sum(widths), 0)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width + spare_width // len(widths))
