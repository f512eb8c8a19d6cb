"""What the two assignment dialogs share: a directory field, and a row that runs one task."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)
from typing_extensions import override

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.services import Services
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button

_Result = TypeVar("_Result")
_PROGRESS_INTERVAL_MS = 100


class DirectoryInput(QWidget):
    """A path that is typed or chosen. `changed` is emitted when it is complete."""

    changed = Signal()

    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__()
        self.setAccessibleName(f"{name} field")
        self.editor = QLineEdit(placeholderText=placeholder)
        self.editor.setAccessibleName(name)
        self.editor.returnPressed.connect(self.changed)
        self.setFocusProxy(self.editor)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.editor, 1)
        row.addWidget(create_dialog_button("Choose…", self._choose, f"Choose the {name.lower()}"))

    @property
    def path(self) -> Path | None:
        """The directory, or None if the field is empty."""
        text = self.editor.text().strip()
        return Path(text).expanduser() if text.startswith("~/") else Path(text) if text else None

    def _choose(self) -> None:
        dialog = create_file_dialog(self, self.editor.accessibleName(), self.path)
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.fileSelected.connect(self._set_path)
        dialog.open()

    def _set_path(self, name: str) -> None:
        self.editor.setText(name)
        self.changed.emit()


class TaskDialog(QDialog):
    """A form above a message, a progress bar and buttons. Closing it cancels its task.

    Attributes
    ----------
    column, buttons
        The layouts to which a subclass adds its fields, and its buttons before Close.
    """

    def __init__(self, services: Services, title: str) -> None:
        super().__init__(services.window)
        self.setWindowTitle(title)
        self.setAccessibleName(title)
        self.services, self._token = services, NEVER_CANCELLED
        self._message = MessageLabel(f"{title} message", "muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName(f"{title} progress")
        self._bar.setFixedHeight(themes.current.px(10))
        self._stop_button = create_dialog_button("Stop", self._stop)
        self._timer = QTimer(self, interval=_PROGRESS_INTERVAL_MS)
        self._timer.timeout.connect(lambda: self._bar.setValue(round(100 * self._token.progress)))
        self.column, self.buttons, footer = QVBoxLayout(), QHBoxLayout(), QHBoxLayout()
        self.column.setSpacing(themes.current.px(10))
        footer.addWidget(self._bar, 100)
        footer.addWidget(self._stop_button)
        footer.addStretch(1)
        footer.addLayout(self.buttons)
        footer.addWidget(create_dialog_button("Close", self.reject))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(16, 14, 16, 14)
        layout.setSpacing(themes.current.px(10))
        layout.addLayout(self.column, 1)
        layout.addWidget(self._message)
        layout.addLayout(footer)
        self._set_busy(False)

    def present(self) -> None:
        """Show the dialog in front of the window, which stays usable."""
        self.show()
        self.raise_()
        self.activateWindow()

    def set_message(self, text: str, tone: str = "muted") -> None:
        """Show a status, a result or an error."""
        self._message.set_tone(tone)
        self._message.setText(text)

    def show_error(self, error: InputError) -> None:
        """End the task's progress display with `error`."""
        self._set_busy(False)
        self.set_message(str(error), "error")

    def run_task(
        self,
        status: str,
        function: Callable[[CancellationToken], _Result],
        on_result: Callable[[_Result], object],
    ) -> None:
        """Run `function` on a worker thread in place of any earlier task, and show its progress."""

        def finish(result: _Result) -> None:
            self._set_busy(False)
            on_result(result)

        self.set_message(status)
        self._set_busy(True)
        tasks = self.services.session.tasks
        self._token = tasks.submit(self.windowTitle(), function, finish, self.show_error)

    @override
    def reject(self) -> None:
        if self._timer.isActive():
            self._stop()
        super().reject()

    def _stop(self) -> None:
        self.services.session.tasks.cancel(self.windowTitle())
        self._set_busy(False)
        self.set_message("Stopped before the end.", "warning")

    def _set_busy(self, is_busy: bool) -> None:
        self._bar.setValue(0)
        self._bar.setVisible(is_busy)
        self._stop_button.setVisible(is_busy)
        if is_busy:
            self._timer.start()
        else:
            self._timer.stop()


def create_dialog_button(
    text: str, on_click: Callable[[], object], name: str = "", style: str = ""
) -> QPushButton:
    """Create a button that Enter in a text field does not press."""
    button = create_button(text, on_click, style, name)
    button.setAutoDefault(False)
    return button


def create_file_dialog(parent: QWidget, title: str, directory: Path | None) -> QFileDialog:
    """Create a file dialog that deletes itself when it closes."""
    dialog = QFileDialog(parent.window(), title, str(directory or ""))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog


def choose_gradebook_path(
    parent: QWidget, default_path: Path, on_chosen: Callable[[Path], object]
) -> None:
    """Ask where to save a CSV file of grades."""
    dialog = create_file_dialog(parent, "Save the marks", default_path.parent)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilter("CSV (*.csv)")
    dialog.setDefaultSuffix("csv")
    dialog.selectFile(default_path.name)
    dialog.fileSelected.connect(lambda name: on_chosen(Path(name)))
    dialog.open()
