"""`Opener`, which opens scenes, tables and lessons from dialogs, drops and the clipboard."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QEvent, QMimeData, QObject, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QWidget
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.data.options import DEFAULT_OPTIONS
from gdexplorer.data.table import Table
from gdexplorer.gui.features.files.loading import (
    LESSON_SUFFIX,
    LoadedFile,
    TableImport,
    import_table,
    load_file,
)
from gdexplorer.gui.features.files.recent_files import RecentFiles
from gdexplorer.gui.model.documents import Document
from gdexplorer.gui.services import Services
from gdexplorer.gui.tasks.runner import Policy
from gdexplorer.gui.widgets.message_boxes import show_message
from gdexplorer.gui.widgets.notifications import Toast
from gdexplorer.scene.edits import OPENING_SCENE
from gdexplorer.scene.scene import Scene

_Result = TypeVar("_Result")

_TASK_KEY = "open"
_TABLE_PATTERNS = "*.csv *.tsv *.tab *.txt *.dat *.data *.xlsx *.xlsm *.xls *.ods"


class Opener(QObject):
    """Reads files in the background and displays them. A new request cancels the previous one."""

    def __init__(self, services: Services, recent_files: RecentFiles, toast: Toast) -> None:
        super().__init__(services)
        self._services, self._window, self._session = services, services.window, services.session
        self._recent_files, self._toast = recent_files, toast
        self._table_dialog: QDialog | None = None
        self._window.setAcceptDrops(True)
        self._window.installEventFilter(self)

    def create_scene(self) -> None:
        """Replace the current scene with the opening scene."""
        self._session.tasks.cancel(_TASK_KEY)
        self._load_scene(OPENING_SCENE, Document(OPENING_SCENE))

    def prompt_for_file(self) -> None:
        """Open a scene, a table or a lesson that the user selects."""
        name_filter = f"Scenes, tables and lessons (*.gdscene *{LESSON_SUFFIX} {_TABLE_PATTERNS})"
        self._prompt_for_path("Open a scene, a table or a lesson", name_filter)

    def prompt_for_table(self) -> None:
        """Open a table that the user selects."""
        self._prompt_for_path("Open a table", f"Tables ({_TABLE_PATTERNS})")

    def open_path(self, path: Path) -> None:
        """Start to open `path`. A failure is reported in a message box."""
        self._start_reading(path.name, partial(load_file, path, DEFAULT_OPTIONS), self.show_file)

    def open_recovery_file(self, path: Path) -> None:
        """Open an archived scene as an untitled document. The file stays in the archive."""

        def read_file(_: CancellationToken) -> LoadedFile:
            with suppress(OSError):
                os.utime(path)  # so that archiving the current scene cannot evict it
            return load_file(path)

        def show_scene(file: LoadedFile) -> None:
            assert isinstance(file.content, Scene)
            self._load_scene(file.content, Document(recovery_scene=file.content))

        self._start_reading("the recovered scene", read_file, show_scene)

    def open_clipboard(self) -> None:
        """Open the file or the table that is on the clipboard."""
        self._open_mime_data(QApplication.clipboard().mimeData())

    def show_file(self, file: LoadedFile) -> None:
        """Display a loaded file, and add it to the recent files."""
        path, content = file.path, file.content
        tasks = self._session.tasks
        tasks.submit("recent", lambda _: self._recent_files.add(path), policy=Policy.FIFO)
        if isinstance(content, Scene):
            self._load_scene(content, Document(content, path, file.modification_time_ns))
        elif isinstance(content, TableImport):
            self._show_table_dialog(content)
        else:
            self._services.file_openers[path.suffix.casefold()](path)

    def edit_columns(self) -> None:
        """Open the table dialog on the current scene's data."""
        progress = self._session.progress
        # Unless the session is current, `progress` describes the previous scene.
        if self._session.is_current and progress and progress.plan.table:
            self._show_table_dialog(progress.plan.table)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Accept files and text that are dragged onto the window from another application."""
        if not isinstance(event, QDropEvent):
            return False
        data = event.mimeData()
        if event.source() or not (data.hasUrls() or data.hasText()):
            return False
        event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the source deletes its file
        event.accept()
        if event.type() == QEvent.Type.DragEnter:
            for child in self._window.findChildren(QWidget):
                child.setAcceptDrops(False)  # a text field would insert the file's URL
        elif event.type() == QEvent.Type.Drop:
            self._open_mime_data(data)
        return True

    def _open_mime_data(self, data: QMimeData | None) -> None:
        urls, text = (data.urls(), data.text()) if data else ([], "")
        paths = [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
        if paths:
            self.open_path(paths[0])
            if len(paths) > 1:
                self._toast.show_message(f"Only the first file is opened: “{paths[0].name}”.")
        elif text.strip() and not (urls and len(text.split()) == 1):
            read = partial(import_table, text, DEFAULT_OPTIONS)
            self._start_reading("the table", read, self._show_table_dialog)
        else:
            advice = "Copy some cells of a spreadsheet, or save the table as a file and open it."
            show_message(self._window, "No table", f"There is no table in that. {advice}")

    def _load_scene(self, scene: Scene, document: Document) -> None:
        self._services.scene_opening.emit()
        self._services.documents.load(scene, document)

    def _prompt_for_path(self, title: str, name_filter: str) -> None:
        directory, filters = str(self._recent_files.directory), f"{name_filter};;All files (*)"
        if name := QFileDialog.getOpenFileName(self._window, title, directory, filters)[0]:
            self.open_path(Path(name))

    def _start_reading(
        self,
        name: str,
        read: Callable[[CancellationToken], _Result],
        show: Callable[[_Result], None],
    ) -> None:
        def handle_result(result: _Result) -> None:
            if self._table_dialog:
                self._table_dialog.reject()
            show(result)

        self._session.playhead.pause()  # playback would compete with the reader for the CPU
        self._session.tasks.submit(
            _TASK_KEY,
            read,
            handle_result,
            lambda error: show_message(self._window, "Not opened", str(error)),
            description=f"Reading {name}…",
        )

    def _show_table_dialog(self, subject: TableImport | Table) -> None:
        # Imported here to keep start-up fast.
        from gdexplorer.gui.features.files.table_dialog import TableDialog

        def handle_finished(is_accepted: int) -> None:
            self._table_dialog, document = None, None
            if is_accepted and isinstance(subject, TableImport):
                self._services.scene_opening.emit()
                has_file = isinstance(subject.source, Path)
                document = Document(self._session.scene if has_file else None)
            self._services.documents.resume(document)

        self._services.documents.pause()
        self._table_dialog = dialog = TableDialog(self._services, subject)
        dialog.finished.connect(handle_finished)
        dialog.open()
