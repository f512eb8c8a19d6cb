"""`TablePreviewModel`, the item model for the first rows of a table."""

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor
from typing_extensions import override

from gdexplorer.data.table import Table
from gdexplorer.gui.features.files.column_choice import ColumnChoice
from gdexplorer.gui.theme import themes

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole

_MAX_ROWS = 100
_ROOT_INDEX = QModelIndex()


class TablePreviewModel(QAbstractTableModel):
    """Highlights the x and y columns, and numbers the rows as their file does.

    Cells are formatted on demand, so the cost does not depend on the table's width.
    """

    def __init__(self) -> None:
        super().__init__()
        self._table, self._choice = Table("", ()), ColumnChoice()

    def set_table(self, table: Table, choice: ColumnChoice) -> None:
        """Display `table` with the columns of `choice` highlighted."""
        if table is not self._table:
            self.beginResetModel()
            self._table = table
            self.endResetModel()
        self._choice = choice
        if (last_column := self.columnCount() - 1) >= 0:
            self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, last_column)
            self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, last_column))

    @override
    def rowCount(self, parent: _Index = _ROOT_INDEX) -> int:
        return min(self._table.row_count, _MAX_ROWS)

    @override
    def columnCount(self, parent: _Index = _ROOT_INDEX) -> int:
        return len(self._table.columns)

    @override
    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> object:
        if role != _Role.DisplayRole:
            return None
        if orientation == Qt.Orientation.Vertical:
            row_numbers = self._table.row_numbers
            return section + 1 if row_numbers is None else int(row_numbers[section])
        column = self._table.columns[section]
        usage = "unreadable" if column.error else self._get_usage(column.name) or "not used"
        return f"{' '.join(column.name.split())[:30]}\n{usage}"

    @override
    def data(self, index: _Index, role: int = _Role.DisplayRole) -> object:
        column, theme = self._table.columns[index.column()], themes.current
        usage = self._get_usage(column.name)
        if role == _Role.DisplayRole:
            cell = column.get_cells(index.row() + 1)[-1]
            return "–" if cell is None else cell[:40] if isinstance(cell, str) else f"{cell:.10g}"
        if role == _Role.TextAlignmentRole:
            side = Qt.AlignmentFlag.AlignLeft if column.labels else Qt.AlignmentFlag.AlignRight
            return side | Qt.AlignmentFlag.AlignVCenter
        if role == _Role.ForegroundRole:
            return QColor(theme.text if usage else theme.muted)
        if role == _Role.BackgroundRole and usage:
            color = QColor(theme.accent if usage == "x" else theme.run_colors[0])
            color.setAlpha(34)
            return color
        return None

    def _get_usage(self, name: str) -> str:
        return "y" if name == self._choice.y else "x" if name in self._choice.x else ""
