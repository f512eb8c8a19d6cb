"""`Saver`, which implements Save, Save as and the confirmation before closing."""

import re
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit

from gdexplorer.errors import InputError
from gdexplorer.gui.features.files.autosave import Autosave
from gdexplorer.gui.features.files.loading import get_modification_time_ns
from gdexplorer.gui.features.files.recent_files import RecentFiles
from gdexplorer.gui.model.documents import DocumentState
from gdexplorer.gui.services import Services
from gdexplorer.gui.tasks.runner import Policy
from gdexplorer.gui.widgets.message_boxes import ask_question, show_message
from gdexplorer.gui.widgets.notifications import Toast

_TASK_KEY = "save"


class Saver:
    """Writes scenes in the background, in order.

    The private methods that save a state return whether a write was started.
    """

    def __init__(
        self, services: Services, autosave: Autosave, recent_files: RecentFiles, toast: Toast
    ) -> None:
        self._services, self._window = services, services.window
        self._documents, self._tasks = services.documents, services.session.tasks
        self._autosave, self._recent_files, self._toast = autosave, recent_files, toast
        self._has_failed = self._is_closing = False

    def save(self) -> None:
        """Save the current scene to its file, asking for one if it has none."""
        self._wait_for_writes()  # a pending Save as is about to give the document its path
        self._save_state(self._commit_pending_input())

    def save_as(self) -> None:
        """Save the current scene to a file that the user selects."""
        self._save_state_as(self._commit_pending_input())

    def confirm_close(self) -> bool:
        """Save, archive or discard every unsaved state; return False to keep the window open."""
        if self._is_closing:
            return False
        self._is_closing = True
        try:
            if not self._wait_for_writes():
                return False
            self._autosave.wait_until_idle()
            current = self._commit_pending_input()
            earlier = [s for s in self._autosave.unsaved_states if s.scene != current.scene]
            return all(self._resolve_unsaved(s) for s in (current, *earlier) if s.is_modified)
        finally:
            self._is_closing = False

    def _commit_pending_input(self) -> DocumentState:
        """Apply the text that is being typed, and return the resulting state."""
        for line_edit in self._window.findChildren(QLineEdit):
            if line_edit.hasFocus():
                line_edit.editingFinished.emit()
        return self._documents.current

    def _resolve_unsaved(self, state: DocumentState) -> bool:
        """Archive `state` or ask about it; return False if the user cancels or the save fails."""
        if not state.requires_confirmation and self._autosave.archive_and_wait(state):
            return True
        qualifier = "" if state is self._documents.current else ", which you had open earlier"
        question = f"Save your changes to “{state.title:.80}”{qualifier}?"
        answer = ask_question(self._window, "Unsaved changes", question, "Save", "Discard")
        if answer == "Save":
            return self._save_state(state) and self._wait_for_writes()
        return answer == "Discard"

    def _wait_for_writes(self) -> bool:
        """Wait for the pending writes, and return whether all of them succeeded."""
        self._has_failed = False
        self._tasks.wait_until_idle(_TASK_KEY, "Saving…")
        return not self._has_failed

    def _save_state(self, state: DocumentState) -> bool:
        path = state.document.path
        if path is None:
            return self._save_state_as(state)
        if get_modification_time_ns(path) in (None, state.document.modification_time_ns):
            return self._start_write(state, path)
        return self._confirm_overwrite(state, path, "has been changed since you opened it")

    def _save_state_as(self, state: DocumentState) -> bool:
        from gdexplorer.scene.file import SUFFIX  # imported here to keep start-up fast

        stem = Path(state.table.name).stem if state.table else state.title
        stem = stem if re.fullmatch(r"[\w ,()-]{1,60}", stem) else "scene"
        default_path = state.document.path or self._recent_files.directory / f"{stem}{SUFFIX}"
        name, _ = QFileDialog.getSaveFileName(
            self._window, "Save the scene", str(default_path), f"Scenes (*{SUFFIX})"
        )
        if not name:
            return False
        if name.casefold().endswith(SUFFIX):
            return self._start_write(state, Path(name))
        path = Path(name + SUFFIX)  # the file dialog has not confirmed overwriting this name
        if get_modification_time_ns(path) is None:
            return self._start_write(state, path)
        return self._confirm_overwrite(state, path, "already exists")

    def _confirm_overwrite(self, state: DocumentState, path: Path, reason: str) -> bool:
        question = f"“{path.name}” {reason}. Replace it?"
        answer = ask_question(self._window, "Replace the file?", question, "Save as…", "Replace")
        if answer == "Replace":
            return self._start_write(state, path)
        return answer is not None and self._save_state_as(state)

    def _start_write(self, state: DocumentState, path: Path) -> bool:
        scene, document = state.scene, state.document
        if state is self._documents.current and self._services.session.progress:
            scene = scene.with_view(ranges=self._services.workspace.landscape.view_ranges)

        def write_file(_: object) -> int | None:
            from gdexplorer.scene.file import save_scene  # imported here to keep start-up fast

            save_scene(scene, path)
            self._recent_files.add(path)
            return get_modification_time_ns(path)

        def handle_success(modification_time_ns: int | None) -> None:
            document.saved_scene, document.path = scene, path
            document.modification_time_ns = modification_time_ns
            self._documents.changed.emit()
            self._autosave.write_now()
            self._toast.show_message(f"Saved “{path.name}”.")

        self._tasks.submit(
            _TASK_KEY,
            write_file,
            handle_success,
            self._report_error,
            policy=Policy.FIFO,
            description=f"Saving “{path.name}”…",
        )
        return True

    def _report_error(self, error: InputError) -> None:
        self._has_failed = True
        show_message(self._window, "Not saved", f"The scene was not saved. {error}")
