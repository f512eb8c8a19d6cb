"""The table of per-sample gradients. Rows are computed in blocks as they scroll into view."""

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QTableView
from typing_extensions import override

from gdexplorer.analysis.inspection.per_sample_gradients import PerSampleGradients
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.table_style import (
    ALIGN_RIGHT,
    FONT_SIZE,
    TableStyle,
    measure_column_width,
)
from gdexplorer.number_text import format_number
from gdexplorer.scene.notation import format_variable_name

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole

_BLOCK_SIZE = 32  # rows
_MAX_CACHED_BLOCKS = 5
_DIGITS = 5
_MAX_FEATURE_COLUMNS = 2  # a model with more features gets no feature columns


class SampleCells:
    """The formatted cells of the table. It can be constructed on any thread.

    The totals come first, because the end of a long table is hard to scroll to.
    """

    def __init__(self, gradients: PerSampleGradients) -> None:
        self._gradients, fit = gradients, gradients.fit
        features = fit.model.features
        self._features = features if len(features) <= _MAX_FEATURE_COLUMNS else ()
        output_header = "Score" if fit.loss.is_classification else "Predicted"
        probability_header = "P(y)" if fit.is_multiclass else "P(y = 1)"
        self.headers = [
            *("Row", *map(format_variable_name, self._features), "y"),
            *(probability_header if gradients.predicts_probabilities else output_header, "Error"),
            *(f"∂J/∂{format_variable_name(fit.variables[index])}" for index in gradients.variables),
        ]
        blanks = [""] * (len(self.headers) - len(gradients.variables) - 1)
        self._total_rows = [
            [title, *blanks, *(format_number(value, _DIGITS) for value in values.tolist())]
            for title, values in {"Sum": gradients.total, **gradients.extra_terms}.items()
        ]
        self.row_count = len(self._total_rows) + gradients.row_count
        self._blocks = {0: self._format_block(0)}

    def get_row(self, index: int) -> list[str]:
        """Return the cells of row `index`, computing its block if that is not cached."""
        if index < len(self._total_rows):
            return self._total_rows[index]
        block, offset = divmod(index - len(self._total_rows), _BLOCK_SIZE)
        if block not in self._blocks:
            self._blocks[block] = self._format_block(block)
            self._blocks = dict(list(self._blocks.items())[-_MAX_CACHED_BLOCKS:])
        return self._blocks[block][offset]

    def _format_block(self, block: int) -> list[list[str]]:
        rows = self._gradients.compute_rows(block * _BLOCK_SIZE, (block + 1) * _BLOCK_SIZE)
        inputs = rows.inputs.T[: len(self._features)]
        columns = (*inputs, rows.targets, rows.predictions, rows.errors, *rows.contributions.T)
        return [
            [f"{row_number:,}", *(format_number(float(value), _DIGITS) for value in values)]
            for row_number, *values in zip(rows.row_numbers, *columns, strict=True)
        ]


class _SampleModel(QAbstractTableModel):
    cells: SampleCells | None = None

    @override
    def rowCount(self, parent: _Index | None = None) -> int:
        return self.cells.row_count if self.cells else 0

    @override
    def columnCount(self, parent: _Index | None = None) -> int:
        return len(self.cells.headers) if self.cells else 0

    @override
    def data(self, index: _Index, role: int = _Role.DisplayRole) -> object:
        if role == _Role.DisplayRole and self.cells:
            return self.cells.get_row(index.row())[index.column()]
        if role == _Role.FontRole and index.row() == 0:
            return themes.current.font(FONT_SIZE, bold=True)
        return ALIGN_RIGHT if role == _Role.TextAlignmentRole else None

    @override
    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> str | None:
        is_column_title = role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.cells.headers[section] if is_column_title and self.cells else None


class SampleTable(QTableView):
    """Lists each training row's prediction, error and contribution to the gradient."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Per-row gradients")
        self._model = _SampleModel(self)
        self.setModel(self._model)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setAlternatingRowColors(True)
        self.verticalScrollBar().valueChanged.connect(self._widen_columns)
        TableStyle(self)

    def set_cells(self, cells: SampleCells) -> None:
        """Show `cells`, keeping the scroll position if the table's shape is unchanged."""
        model, previous = self._model, self._model.cells
        if previous and (previous.row_count, previous.headers) == (cells.row_count, cells.headers):
            model.cells = cells
            self.viewport().update()
        else:
            model.beginResetModel()
            model.cells = cells
            model.endResetModel()
            for column, header in enumerate(cells.headers):
                self.setColumnWidth(column, measure_column_width(header))
        self._widen_columns()

    def _widen_columns(self) -> None:
        """Fit the visible rows. Columns never narrow, which would make them jitter in playback."""
        if cells := self._model.cells:
            first = max(self.rowAt(0), 0)
            rows = map(cells.get_row, range(first, min(cells.row_count, first + _BLOCK_SIZE)))
            for column, texts in enumerate(zip(*rows, strict=True)):
                width = measure_column_width(max(texts, key=len), bold=True)
                self.setColumnWidth(column, max(width, self.columnWidth(column)))
