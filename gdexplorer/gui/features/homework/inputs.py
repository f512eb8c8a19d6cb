"""The inputs in which a student types a gradient or a final point, or pastes a table."""

from pathlib import Path

from PySide6.QtCore import QMimeData, Signal
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QPlainTextEdit, QWidget
from typing_extensions import override

from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.fields import Debouncer, create_column_layout
from gdexplorer.homework.submissions import AnswerKind
from gdexplorer.problems.problem import Problem
from gdexplorer.scene.notation import format_variable_name

_MAX_PLACEHOLDER_VARIABLES = 4
_MAX_DISPLAYED_LENGTH = 30_000  # laying out a longer text would block the GUI thread


def get_local_paths(data: QMimeData) -> list[Path]:
    """Return the local files and directories among pasted or dropped URLs."""
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def _format_placeholder(problem: Problem, prefix: str = "", separator: str = ", ") -> str:
    names = problem.variables[:_MAX_PLACEHOLDER_VARIABLES]
    items = [prefix + format_variable_name(name) for name in names]
    return separator.join(items + ["…"] * (problem.dimension > len(names)))


class AnswerInput(QWidget):
    """A prompt and an editor. `changed` is emitted after a pause in typing, Enter or a paste."""

    changed = Signal()

    def __init__(self, kind: AnswerKind) -> None:
        super().__init__()
        self.kind = kind
        self._prompt = MessageLabel("What to give", "muted")
        self._debouncer = Debouncer(self)
        self._debouncer.triggered.connect(self.changed)

    @property
    def text(self) -> str:
        """The student's answer."""
        raise NotImplementedError

    def set_problem(self, problem: Problem) -> None:
        """Word the prompt and the placeholder for the variables of `problem`."""
        raise NotImplementedError


class LineInput(AnswerInput):
    """The input for a gradient or a final point."""

    def __init__(self, kind: AnswerKind, accessible_name: str) -> None:
        super().__init__(kind)
        self._editor = QLineEdit()
        self._editor.setAccessibleName(accessible_name)
        self._editor.setAcceptDrops(False)
        self._editor.textEdited.connect(self._debouncer.restart)
        self._editor.editingFinished.connect(self._debouncer.flush)
        self.setFocusProxy(self._editor)
        create_column_layout(self, [self._prompt, self._editor], spacing=4)

    @property
    @override
    def text(self) -> str:
        return self._editor.text()

    @override
    def set_problem(self, problem: Problem) -> None:
        if self.kind is AnswerKind.FINAL_POINT:
            self._prompt.setText("Type the point that your last step reached.")
            self._editor.setPlaceholderText(_format_placeholder(problem))
            return
        prompt = "Type each partial derivative, with semicolons between."
        if problem.dimension == 1:
            prompt = "Type the derivative."
        if problem.fit:
            prompt += " You may use sum(), mean(), x, y, h and m."
        self._prompt.setText(prompt)
        prefix = f"∂{problem.value_symbol}/∂"
        self._editor.setPlaceholderText(_format_placeholder(problem, prefix, "; "))


class TableInput(AnswerInput):
    """The input for a table of iterates."""

    file_requested = Signal()
    files_pasted = Signal(list)

    def __init__(self) -> None:
        super().__init__(AnswerKind.ITERATES)
        self._editor = _TableEditor()
        self._editor.textChanged.connect(self._debouncer.restart)
        self._editor.pasted.connect(self._debouncer.flush)
        self._editor.files_pasted.connect(self.files_pasted)
        self.setFocusProxy(self._editor)
        row = QHBoxLayout()
        row.addWidget(self._prompt, 1)
        row.addWidget(
            create_button("Open…", self.file_requested.emit, "chip", "Open your iterates")
        )
        create_column_layout(self, [self._editor], spacing=4).insertLayout(0, row)

    @property
    @override
    def text(self) -> str:
        return self._editor.full_text

    @override
    def set_problem(self, problem: Problem) -> None:
        self._prompt.setText("Paste a row for each iterate, the start first.")
        self._editor.setPlaceholderText(_format_placeholder(problem))


class _TableEditor(QPlainTextEdit):
    """A text editor that stores a very long paste and displays a one-line summary instead."""

    pasted = Signal()
    files_pasted = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Your iterates")
        self.setTabChangesFocus(True)
        self.setAcceptDrops(False)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._stored_text = self._summary = ""

    @property
    def full_text(self) -> str:
        displayed = self.toPlainText()
        return self._stored_text if displayed.strip() == self._summary else displayed

    @override
    def insertFromMimeData(self, source: QMimeData) -> None:
        if paths := get_local_paths(source):
            self.files_pasted.emit(paths)
            return
        text = source.text()
        if len(text) > _MAX_DISPLAYED_LENGTH:
            line_count = text.strip().count("\n") + 1
            self._stored_text, self._summary = text, f"(a pasted table, up to line {line_count:,})"
            self.selectAll()
            text = self._summary
        self.insertPlainText(text)
        self.pasted.emit()
