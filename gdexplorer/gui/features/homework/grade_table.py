"""The table of a class's grades, with a row for each file."""

from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView
from typing_extensions import override

from gdexplorer.gui.features.homework.report import get_tone
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.table_style import TableStyle
from gdexplorer.homework.result import Mistake
from gdexplorer.homework.submissions import Grade, Status

Index = QModelIndex | QPersistentModelIndex

_ROOT = QModelIndex()


class GradeColumn(NamedTuple):
    """A heading and the text of its cells. A grade is colored unless it is correct."""

    heading: str
    format_cell: Callable[[Grade], str]
    is_grade: bool = False


def _format_mark(grade: Grade) -> str:
    if grade.absence:
        return grade.absence.capitalize()
    if (
        grade.result.mistakes == [Mistake.OTHER]
        and (step := grade.result.first_wrong_step) is not None
    ):
        return f"wrong at step {step:,}" if step else "wrong start"
    return (
        ", ".join(grade.result.mistakes) if grade.status is Status.WRONG else grade.result.headline
    )


def _format_score(grade: Grade) -> str:
    """Round down, so that only correct work shows 100%."""
    return f"{int(100 * grade.result.score + 1e-9)}%" if grade.student else ""


_FILE, _MARK = (
    GradeColumn("File", lambda grade: grade.name),
    GradeColumn("Mark", _format_mark, True),
)
FILE_COLUMNS = (_FILE, _MARK)
ASSIGNMENT_COLUMNS = (
    *(GradeColumn("Student", lambda grade: grade.student), _FILE),
    *(GradeColumn("Score", _format_score), _MARK),
)


class GradeTable(QTableView):
    """File names and their grades. One row at a time can be selected."""

    selection_changed = Signal()

    def __init__(self, columns: Sequence[GradeColumn]) -> None:
        super().__init__()
        self.setAccessibleName("Marks")
        self._model = _GradeModel(self, columns)
        self.setModel(self._model)
        TableStyle(self)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # so that the arrow keys work after a click
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.selectionModel().selectionChanged.connect(lambda: self.selection_changed.emit())

    @property
    def grades(self) -> list[Grade]:
        """The grade of each row."""
        return self._model.grades

    @property
    def selected_grade(self) -> Grade | None:
        """The grade of the selected row, if any."""
        return None if self.selected_row is None else self.grades[self.selected_row]

    @property
    def selected_row(self) -> int | None:
        """The index of the selected row, if any."""
        return next((index.row() for index in self.selectedIndexes()), None)

    def add_grades(self, grades: Sequence[Grade]) -> None:
        """Append a row for each grade."""
        self._model.beginInsertRows(_ROOT, len(self.grades), len(self.grades) + len(grades) - 1)
        self.grades.extend(grades)
        self._model.endInsertRows()

    def clear_grades(self) -> None:
        """Remove every row."""
        self._model.beginResetModel()
        self.grades.clear()
        self._model.endResetModel()


class _GradeModel(QAbstractTableModel):
    def __init__(self, table: GradeTable, columns: Sequence[GradeColumn]) -> None:
        super().__init__(table)
        self._columns = columns
        self.grades: list[Grade] = []

    @override
    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.grades)

    @override
    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self._columns)

    @override
    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> object:
        is_heading = (
            orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        )
        return self._columns[section].heading if is_heading else None

    @override
    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        grade, column = self.grades[index.row()], self._columns[index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return column.format_cell(grade)
        if role == Qt.ItemDataRole.ToolTipRole:
            text = grade.result.explanation if column.is_grade else column.format_cell(grade)
            return f"<p>{escape(text)}</p>"
        if role == Qt.ItemDataRole.ForegroundRole and column.is_grade and not grade.result:
            return QColor(getattr(themes.current, get_tone(grade.result)))
        return None
