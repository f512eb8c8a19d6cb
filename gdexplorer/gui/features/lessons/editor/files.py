"""The editor's file commands: New, Open, Save and the question before work is discarded."""

import re
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from gdexplorer.errors import InputError
from gdexplorer.gui.features.lessons.editor.document import LessonDocument
from gdexplorer.gui.widgets.message_boxes import ask_question, show_message
from gdexplorer.lessons.draft import Draft
from gdexplorer.lessons.file import read_lesson_source
from gdexplorer.lessons.registry import SUFFIX, is_bundled

_FILTER = f"Lessons (*{SUFFIX})"


class LessonFiles:
    """Reads and writes the files of a `LessonDocument`. A method returns whether it succeeded."""

    def __init__(self, window: QWidget, document: LessonDocument) -> None:
        self._window, self._document = window, document

    def create_lesson(self) -> None:
        """Start an empty lesson."""
        if self.confirm_discard():
            self._document.load(Draft().source, None)

    def prompt_for_lesson(self) -> None:
        """Ask for a lesson, and open it."""
        directory = str(self._document.path.parent) if self._document.path else ""
        name, _ = QFileDialog.getOpenFileName(self._window, "Edit a lesson", directory, _FILTER)
        if name:
            self.open_lesson(Path(name))

    def open_lesson(self, path: Path, is_recovered: bool = False) -> bool:
        """Open `path`. A bundled or recovered lesson opens as a copy that has no file yet."""
        try:
            Draft.from_source(read_lesson_source(path), path.name)
            if not self.confirm_discard():  # It may save to `path`, which is therefore read again.
                return False
            own_path = None if is_recovered or is_bundled(path) else path
            self._document.load(read_lesson_source(path), own_path, is_recovered)
        except InputError as error:
            show_message(self._window, "Not opened", str(error))
            return False
        return True

    def save(self) -> bool:
        """Save to the lesson's file, asking for one if it has none."""
        path = self._document.path
        if path is None:
            return self.save_as()
        if self._document.has_external_changes():
            return self._confirm_overwrite(path, "has been changed since you opened it")
        return self._write(path)

    def save_as(self) -> bool:
        """Save to a file that the user selects."""
        words = re.findall(r"\w+", str(self._document.draft.header.get("title", "")).casefold())
        default_path = self._document.path or f"{'-'.join(words)[:60] or 'lesson'}{SUFFIX}"
        name, _ = QFileDialog.getSaveFileName(
            self._window, "Save the lesson", str(default_path), _FILTER
        )
        if not name or name.casefold().endswith(SUFFIX):
            return bool(name) and self._write(Path(name))
        path = Path(name + SUFFIX)  # The dialog has not confirmed overwriting this name.
        return (
            self._confirm_overwrite(path, "already exists") if path.exists() else self._write(path)
        )

    def confirm_discard(self) -> bool:
        """Offer to save any changes, and return whether the draft may now be replaced."""
        if not self._document.is_modified:
            return True
        question = f"Save your changes to “{self._document.draft.header.get('title', '')!s:.80}”?"
        answer = ask_question(self._window, "Unsaved lesson", question, "Save", "Discard")
        return self.save() if answer == "Save" else answer == "Discard"

    def _confirm_overwrite(self, path: Path, reason: str) -> bool:
        question = f"“{path.name}” {reason}. Replace it?"
        answer = ask_question(self._window, "Replace the file?", question, "Save as…", "Replace")
        return self._write(path) if answer == "Replace" else answer is not None and self.save_as()

    def _write(self, path: Path) -> bool:
        try:
            self._document.save(path)
        except InputError as error:
            show_message(self._window, "Not saved", f"The lesson was not saved. {error}")
            return False
        return True
