"""The commands that open, navigate, write and print a lesson.

The rest of the feature is imported on first use, to keep start-up fast.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog

from gdexplorer.errors import InputError
from gdexplorer.gui.features.lessons.bookmarks import Bookmark, load_bookmark, save_bookmark
from gdexplorer.gui.features.lessons.controller import LessonController, PageDocument
from gdexplorer.gui.services import Menu, Services
from gdexplorer.gui.tasks.runner import Policy
from gdexplorer.gui.widgets.basic import create_button
from gdexplorer.gui.widgets.message_boxes import show_message
from gdexplorer.lessons.registry import SUFFIX, find_next_lesson

if TYPE_CHECKING:
    from gdexplorer.gui.features.lessons.editor.window import LessonEditor
    from gdexplorer.gui.features.lessons.sidebar import LessonSidebar
    from gdexplorer.lessons.lesson import Lesson

_MAX_PROBLEMS_LISTED = 12


class LessonActions(QObject):
    """Owns the lesson button, the Class menu's lesson commands, and the open lesson.

    Attributes
    ----------
    controller : LessonController or None
        The controller of the open lesson.
    editor : LessonEditor or None
        The editor's window, once it has been opened.
    """

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        window, commands, workspace = services.window, services.commands, services.workspace
        self._services, self._window, self._session = services, window, services.session
        self.controller: LessonController | None = None
        self._sidebar: LessonSidebar | None = None
        self.editor: LessonEditor | None = None
        self._path: Path | None = None  # None while a draft is being tried.
        self._suggested_path: Path | None = None

        self._button = create_button("Lessons", self.choose_lesson, "primary")
        self._button.setToolTip("Guided lessons, from the first step to backpropagation (Ctrl+L)")
        workspace.sidebar.button_row.addWidget(self._button)
        add_command = partial(commands.add, Menu.CLASS)
        add_command("Lessons…", self.choose_lesson, "Ctrl+L")
        self._page_actions = [
            add_command("Next page", self._go_forward, "PgDown"),
            add_command("Previous page", self._go_back, "PgUp"),
        ]
        self._lesson_actions = [
            add_command("Back to this page", lambda: self._get_controller().reset_page(), "Ctrl+B"),
            add_command("Edit this lesson…", self._edit_open_lesson),
            add_command("Export a handout…", partial(self._export_handout, False)),
            add_command("Export a handout with answers…", partial(self._export_handout, True)),
            add_command("Save a copy of this lesson…", self._save_copy),
            add_command("Check this lesson's numbers", self._validate_lesson),
            add_command("Close the lesson", self.close_lesson),
        ]
        commands.menus[Menu.CLASS].addSeparator()
        add_command("Write a lesson…", self.open_editor)
        add_command(
            "Add this screen as a page", lambda: self.open_editor().add_page(), "Ctrl+Shift+A"
        )
        commands.menus[Menu.CLASS].addSeparator()
        self._arrow_shortcuts = {
            workspace.transport.step_action: QShortcut(
                Qt.Key.Key_Right, window, lambda: self._get_controller().step_forward()
            ),
            workspace.transport.back_action: QShortcut(
                Qt.Key.Key_Left, window, lambda: self._get_controller().step_back()
            ),
        }
        for action in (commands.undo_action, commands.redo_action):
            action.triggered.connect(self._restore_controls)
        workspace.presenting_changed.connect(self._update_actions)
        services.file_openers[SUFFIX] = self.open_lesson
        services.recovery_openers[SUFFIX] = self._recover_draft
        services.scene_opening.connect(self.close_lesson)
        self._update_actions()

    def choose_lesson(self) -> None:
        """Show the list of bundled lessons."""
        from gdexplorer.gui.features.lessons.chooser import LessonChooser

        chooser = LessonChooser(self._window, self._suggested_path)
        chooser.lesson_selected.connect(self.open_lesson)
        chooser.open()

    def open_lesson(self, path: Path) -> None:
        """Read the lesson at `path` in the background, then start it or say why it is invalid."""

        def read_lesson(_: object) -> Lesson:
            from gdexplorer.lessons.file import load_lesson

            return load_lesson(path)

        start_lesson = partial(self._start_lesson, path)
        self._session.tasks.submit("lesson", read_lesson, start_lesson, self._show_error)

    def open_editor(self) -> LessonEditor:
        """Show the lesson editor, with the draft that it already holds."""
        from gdexplorer.gui.features.lessons.editor.window import LessonEditor

        if self.editor is None:
            self.editor = LessonEditor(self._services)
            self.editor.trial_requested.connect(partial(self._start_lesson, None))
        self.editor.present()
        return self.editor

    def close_lesson(self) -> None:
        """Close the open lesson, if any. Its scene stays, with every control visible."""
        if self.controller and self._sidebar:
            self._discard_controller()
            self._sidebar.close()
            self._session.set_view(hidden_controls=())
            self._update_actions()

    def _get_controller(self) -> LessonController:
        assert self.controller, "The command is enabled only while a lesson is open."
        return self.controller

    def _start_lesson(self, path: Path | None, lesson: Lesson, page_index: int = 0) -> None:
        from gdexplorer.gui.features.lessons.sidebar import LessonSidebar

        if self._sidebar is None:
            self._sidebar = LessonSidebar(self._services)
            self._sidebar.panel.close_requested.connect(self.close_lesson)
        self._discard_controller()
        self._path = self._suggested_path = path
        self.controller = LessonController(self._session, self._services.documents, lesson)
        self.controller.page_loaded.connect(self._save_progress)
        self.controller.changed.connect(self._save_progress)
        self.controller.finished.connect(self._finish_lesson)
        self._update_actions()
        self._sidebar.open(self.controller)
        page_index = load_bookmark(path).page if path else page_index
        self.controller.go_to_page(min(page_index, len(lesson.pages) - 1))

    def _finish_lesson(self) -> None:
        self.close_lesson()
        if self._path is None:
            self.open_editor()
            return
        save_bookmark(self._path, replace(load_bookmark(self._path), page=0))
        self._suggested_path = find_next_lesson(self._path)
        if self._suggested_path:
            self.choose_lesson()

    def _discard_controller(self) -> None:
        if self.controller:
            self.controller.blockSignals(True)
            self.controller.deleteLater()
            self.controller = None

    def _restore_controls(self) -> None:
        """Show every control if Undo or Redo has returned to a page of a closed lesson."""
        document = self._services.documents.current.document
        if self.controller is None and isinstance(document, PageDocument):
            self._session.set_view(hidden_controls=())

    def _save_progress(self) -> None:
        if self._path is None:
            return
        controller = self._get_controller()
        is_solved = controller.is_passed and not controller.showed_solution
        is_solved |= load_bookmark(self._path).is_solved
        save_bookmark(self._path, Bookmark(controller.page_index, is_solved))

    def _update_actions(self) -> None:
        """Enable the commands. In a presented lesson, the arrow keys also turn pages."""
        is_open, is_presenting = self.controller is not None, self._services.workspace.is_presenting
        self._button.setVisible(not is_open)
        for action in self._lesson_actions:
            action.setEnabled(is_open)
        for action in self._page_actions:
            action.setEnabled(is_open or is_presenting)
        for action, shortcut in self._arrow_shortcuts.items():
            shortcut.setEnabled(is_open and is_presenting)
            action.setShortcut(QKeySequence() if shortcut.isEnabled() else shortcut.key())

    def _go_forward(self) -> None:
        (self.controller.go_forward if self.controller else self._session.playhead.step_forward)()

    def _go_back(self) -> None:
        (self.controller.go_back if self.controller else self._session.playhead.step_back)()

    def _edit_open_lesson(self) -> None:
        editor, page_index = self.open_editor(), self._get_controller().page_index
        is_loaded = self._path in (None, editor.document.path)
        if is_loaded or (self._path and editor.files.open_lesson(self._path)):
            editor.document.select_page(
                max(min(page_index, len(editor.document.draft.pages) - 1), 0)
            )

    def _recover_draft(self, path: Path) -> None:
        self.open_editor().files.open_lesson(path, is_recovered=True)

    def _export_handout(self, with_answers: bool) -> None:
        from gdexplorer.gui.features.lessons.handout_export import prompt_for_handout

        lesson, add_row = self._get_controller().lesson, self._services.workspace.add_status_row
        prompt_for_handout(
            self._services, self._window, add_row, lesson.source, lesson.name, with_answers
        )

    def _save_copy(self) -> None:
        from gdexplorer.lessons.file import save_lesson_source

        lesson = self._get_controller().lesson
        dialog = QFileDialog(self._window, "Save a copy of this lesson", "", f"Lessons (*{SUFFIX})")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(SUFFIX)
        dialog.selectFile(f"my-{lesson.name}{SUFFIX}")
        dialog.fileSelected.connect(
            lambda path: self._session.tasks.submit(
                "save lesson",
                lambda _: save_lesson_source(lesson.source, path),
                on_error=self._show_error,
                policy=Policy.FIFO,
            )
        )
        dialog.open()

    def _validate_lesson(self) -> None:
        from gdexplorer.lessons.validation import validate_lesson

        lesson = self._get_controller().lesson

        def show_problems(problems: list[str]) -> None:
            lines = problems[:_MAX_PROBLEMS_LISTED]
            if len(problems) > len(lines):
                lines.append(f"And {len(problems) - len(lines)} more.")
            text = "\n".join(lines) or f"Everything in “{lesson.title}” agrees with its runs."
            show_message(self._window, "Lessons", text)

        validate = partial(validate_lesson, lesson)
        self._session.tasks.submit("validate lesson", validate, show_problems, self._show_error)

    def _show_error(self, error: InputError) -> None:
        show_message(self._window, "Lessons", str(error))
