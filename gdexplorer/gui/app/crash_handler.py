"""The handler for uncaught exceptions: it logs them, autosaves the scene and tells the user."""

import platform
import sys
import threading
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal, qVersion
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from gdexplorer.errors import InputError
from gdexplorer.gui.features.files.feature import FilesFeature
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.paths import get_user_directory

_MAX_LOG_BYTES = 10**6
_MAX_REPORTS = 50


class CrashHandler(QObject):
    """Reports each uncaught exception once per type and source line."""

    _exception_logged = Signal(str, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._reported_keys: set[object] = set()
        self._dialog: ErrorDialog | None = None
        # Queued, because the exception may be raised on any thread or during a paint event.
        self._exception_logged.connect(self._show_report, Qt.ConnectionType.QueuedConnection)

    def install(self) -> None:
        """Replace the exception hooks of `sys` and `threading`."""
        sys.excepthook = self.handle_exception
        threading.excepthook = lambda arguments: self.handle_exception(*arguments[:3])

    def handle_exception(
        self,
        error_type: type[BaseException],
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        """Log an exception and schedule the error dialog. Any thread may call this."""
        locations = [(frame.f_code, line) for frame, line in traceback.walk_tb(trace)]
        key, reported = (error_type, *locations[-1:]), self._reported_keys
        if not issubclass(error_type, Exception) or key in reported or len(reported) > _MAX_REPORTS:
            return
        reported.add(key)
        details = _format_log_header() + "".join(
            traceback.format_exception(error_type, error, trace)
        )
        with suppress(OSError, ValueError, AttributeError):  # a windowed build has no stderr
            sys.stderr.write(details)
        self._exception_logged.emit(details, _append_to_log(details))

    def _show_report(self, details: str, log_path: Path | None) -> None:
        visible = [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()]
        window = next((widget for widget in visible if widget.findChild(FilesFeature)), None)
        if window and (files := window.findChild(FilesFeature)):
            files.autosave.write_now()
        if not (self._dialog and self._dialog.isVisible()):
            self._dialog = ErrorDialog(window, log_path)
        self._dialog.details.appendPlainText(details)
        self._dialog.open()


class ErrorDialog(QDialog):
    """Displays the tracebacks in `details`, and the location of the log if there is one."""

    def __init__(self, parent: QWidget | None, log_path: Path | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Unexpected error")
        self.setAccessibleName("Unexpected error")
        message = MessageLabel("What happened", tone="plain")
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setAccessibleName("Details")
        buttons, roles = QDialogButtonBox(), QDialogButtonBox.ButtonRole
        copy = buttons.addButton("Copy the details", roles.ActionRole)
        continue_button = buttons.addButton("Continue", roles.AcceptRole)
        for button in (copy, continue_button):
            button.setAccessibleName(button.text())
        continue_button.setProperty("primary", True)
        continue_button.setDefault(True)
        copy.clicked.connect(lambda: QApplication.clipboard().setText(self.details.toPlainText()))
        buttons.accepted.connect(self.accept)
        layout = QVBoxLayout(self)
        for widget in (message, self.details, buttons):
            layout.addWidget(widget)
        log_note = f"\n\nThe details are also in {log_path}" if log_path else ""
        message.setText(
            "gdexplorer had an internal error. Your scene is still open: you can continue, or "
            f"save it and restart the app.{log_note}"
        )
        self.resize(themes.current.px(620), themes.current.px(380))
        continue_button.setFocus()


def _format_log_header() -> str:
    from importlib.metadata import PackageNotFoundError, version  # here to keep start-up fast

    app_version = ""
    with suppress(PackageNotFoundError):
        app_version = version("gdexplorer")
    return (
        f"{datetime.now():%Y-%m-%d %H:%M:%S} gdexplorer {app_version}, "
        f"Python {platform.python_version()}, Qt {qVersion()}, {platform.platform()}\n"
    )


def _append_to_log(details: str) -> Path | None:
    """Append `details` to the error log; return its path, or None if it cannot be written."""
    try:
        path = get_user_directory(create=True) / "errors.log"
        if path.exists() and path.stat().st_size > _MAX_LOG_BYTES:
            path.replace(path.with_suffix(".old.log"))
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(details + "\n")
    except (OSError, InputError):
        return None
    return path
