"""Prediction of a table from the window: two file dialogs, then a cancellable task."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QStandardPaths, QTimer
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QWidget

from gdexplorer.analysis.run import Run
from gdexplorer.cancellation import CancellationToken
from gdexplorer.data.new_rows import read_new_table
from gdexplorer.data.options import DEFAULT_OPTIONS, ReadOptions, TableFormatError
from gdexplorer.errors import InputError
from gdexplorer.export.output_path import check_not_source_table
from gdexplorer.export.predictions import check_predictions_path, write_predictions
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.helper_process import HelperProcess

_TASK_KEY = "predict"
_PROGRESS_INTERVAL_MS = 200
_MAX_MESSAGE_LENGTH = 400


@dataclass(frozen=True)
class _Request:
    run: Run
    column_names: tuple[str, ...]
    training_table_names: tuple[str, ...]
    source: Path
    target: Path = Path()
    options: ReadOptions = DEFAULT_OPTIONS


class TablePrediction(QWidget):
    """The status of a prediction, with its buttons. It is hidden until there is one."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._token = session, CancellationToken()
        documents = QStandardPaths.StandardLocation.DocumentsLocation
        self._directory = QStandardPaths.writableLocation(documents)
        self._message = MessageLabel("Prediction status")
        self._buttons = QWidget()
        self._column = create_column_layout(self, [self._message, self._buttons], 4)
        self._timer = QTimer(self, interval=_PROGRESS_INTERVAL_MS)
        self._timer.timeout.connect(self._show_progress)
        self.hide()

    def ask_for_files(self) -> None:
        """Ask for the new rows and the output file, then predict with the selected run's result."""
        session = self._session
        scenes = (session.scene, session.scene.pinned)
        tables = (scene.data for scene in scenes if scene)
        names = tuple(table.name for table in tables if not isinstance(table, str | None))
        dialog = self._create_dialog("Choose the rows to predict")
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        create_request = partial(_Request, Run(session.run), session.resolved_scene.x, names)
        dialog.fileSelected.connect(lambda name: self._ask_for_target(create_request(Path(name))))
        dialog.open()

    def _ask_for_target(self, request: _Request) -> None:
        self._directory = str(request.source.parent)
        dialog = self._create_dialog("Save the predictions")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilter("CSV (*.csv)")
        dialog.setDefaultSuffix("csv")
        dialog.selectFile(f"{request.source.stem}-predictions.csv")
        dialog.fileSelected.connect(lambda name: self._submit(replace(request, target=Path(name))))
        dialog.open()

    def _create_dialog(self, title: str) -> QFileDialog:
        dialog = QFileDialog(self.window(), title, self._directory)
        dialog.finished.connect(dialog.deleteLater)
        return dialog

    def _submit(self, request: _Request) -> None:
        self._token = self._session.tasks.submit(
            _TASK_KEY,
            partial(_predict_file, request),
            lambda lines: self._show_status(" ".join(lines), "warning" if lines[1:] else "good"),
            partial(self._show_error, request),
        )
        self._show_status("Reading the rows…", "plain", close_title="Cancel")
        self._timer.start()

    def _show_progress(self) -> None:
        if self._token.progress:
            self._message.setText(f"Writing the predictions… {self._token.progress:.0%}")

    def _show_error(self, request: _Request, error: InputError) -> None:
        if not isinstance(error, TableFormatError):
            self._show_status(str(error), "error")
            return
        actions = {
            label: partial(self._submit, replace(request, options=options))
            for label, options in error.resolutions
        }
        self._show_status(error.problem if actions else str(error), "error", actions)

    def _show_status(
        self,
        text: str,
        tone: str,
        actions: dict[str, partial[None]] | None = None,
        close_title: str = "Close",
    ) -> None:
        self._timer.stop()
        self._message.set_tone(tone)
        self._message.setText(text[:_MAX_MESSAGE_LENGTH] + "…" * (len(text) > _MAX_MESSAGE_LENGTH))
        self._buttons.hide()
        self._buttons.deleteLater()
        self._buttons = QWidget()
        row = QHBoxLayout(self._buttons)
        row.setContentsMargins(0, 0, 0, 0)
        row.addStretch(1)
        for title, action in (actions or {}).items():
            row.addWidget(create_button(title, action, "chip"))
        row.addWidget(create_button(close_title, self._close, "chip", f"{close_title} prediction"))
        self._column.addWidget(self._buttons)
        self._buttons.show()
        self.show()

    def _close(self) -> None:
        self._timer.stop()
        self._session.tasks.cancel(_TASK_KEY)
        self.hide()


def _predict_file(request: _Request, token: CancellationToken) -> list[str]:
    check_predictions_path(request.target, [str(request.source)])
    for name in request.training_table_names:
        check_not_source_table(request.target, name)
    with closing(HelperProcess()) as helper:  # parsing would hold the GIL
        table = helper.call(
            read_new_table, request.source, request.options, request.column_names, token=token
        )
    return write_predictions(request.target, request.run, table, token)
