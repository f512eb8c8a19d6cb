"""The status row that drives one export, and shows its progress and then its result."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from gdexplorer.errors import InputError
from gdexplorer.gui.rendering.steps import Steps
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button

_STEP_INTERVAL_MS = 1
_SUCCESS_TIMEOUT_MS = 6000
_PROGRESS_RESOLUTION = 1000


class ProgressRow(QWidget):
    """Resumes `steps` from the event loop until it ends or the user cancels it.

    If `steps` returns a note, it is shown after `success_message` until the user closes the row.
    """

    def __init__(
        self, steps: Steps[str | None], progress_message: str, success_message: str
    ) -> None:
        super().__init__()
        self._steps, self._success_message = steps, success_message
        self.message = MessageLabel("Export", "plain")
        self.bar = QProgressBar(maximum=0, textVisible=False)
        self.bar.setAccessibleName("Export progress")
        self.bar.setFixedSize(themes.current.px(220), themes.current.px(10))
        self._button = create_button("Cancel", self.dismiss, "chip", "Cancel export")
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 4, 12, 4)
        row.addWidget(self.message, 1)
        row.addWidget(self.bar)
        row.addWidget(self._button)
        self.message.setText(progress_message)
        self._timer = QTimer(self, interval=_STEP_INTERVAL_MS)
        self._timer.timeout.connect(self._resume_export)
        self._timer.start()

    @property
    def is_running(self) -> bool:
        """Whether the export has yet to succeed, fail or be cancelled."""
        return self._timer.isActive()

    def dismiss(self) -> None:
        """Remove the row, and cancel the export if it is running."""
        self._timer.stop()
        self._steps.close()
        self.hide()
        self.deleteLater()

    def _resume_export(self) -> None:
        try:
            fraction = next(self._steps)
        except StopIteration as stop:
            self._show_result(" ".join(filter(None, (self._success_message, stop.value))), "good")
            if not stop.value:
                QTimer.singleShot(_SUCCESS_TIMEOUT_MS, self, self.dismiss)
        except InputError as error:
            self._show_result(str(error), "error")
        except Exception:
            self._show_result("The export failed, and no file was changed.", "error")
            raise
        else:
            if fraction:
                self.bar.setMaximum(_PROGRESS_RESOLUTION)
                self.bar.setValue(round(_PROGRESS_RESOLUTION * fraction))

    def _show_result(self, text: str, tone: str) -> None:
        self._timer.stop()
        self.bar.hide()
        self.message.set_tone(tone)
        self.message.setText(text)
        self._button.setText("Close")
        self._button.setAccessibleName("Close export message")
