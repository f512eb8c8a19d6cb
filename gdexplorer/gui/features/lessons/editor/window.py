"""The editor's window: the lesson's title, its list of pages, the page form and the preview."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QKeySequence
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QListWidget,
    QMainWindow,
    QMenu,
    QVBoxLayout,
    QWidget,
)
from typing_extensions import override

from gdexplorer.errors import InputError
from gdexplorer.gui.features.lessons.controller import PageDocument
from gdexplorer.gui.features.lessons.editor.document import LessonDocument
from gdexplorer.gui.features.lessons.editor.fields import LineField, ValueField, create_row
from gdexplorer.gui.features.lessons.editor.files import LessonFiles
from gdexplorer.gui.features.lessons.editor.page_form import PageForm, PagePreview
from gdexplorer.gui.features.lessons.handout_export import prompt_for_handout
from gdexplorer.gui.features.lessons.page_views import get_visible_view_names
from gdexplorer.gui.services import Services
from gdexplorer.gui.theme import load_app_icon, themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.message_boxes import show_message
from gdexplorer.lessons import capture
from gdexplorer.lessons.draft import Draft
from gdexplorer.lessons.draft_checks import Location, decode_page_scene
from gdexplorer.lessons.file import parse_lesson
from gdexplorer.lessons.registry import SUFFIX
from gdexplorer.scene.scene import Scene

_EMPTY_TEXT = (
    "Set up the main window as the class should see it,\nthen choose “Add this screen as a page”."
)


class LessonEditor(QMainWindow):
    """Edits one lesson. It has no parent, so that the main window can come in front of it.

    Attributes
    ----------
    trial_requested : Signal(Lesson, int)
        Asks to start the draft's lesson at a page.
    """

    trial_requested = Signal(object, int)

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.setWindowIcon(load_app_icon())
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self._services, tasks, px = services, services.session.tasks, themes.current.px
        self.document = document = LessonDocument(tasks, self)
        self.files = LessonFiles(self, document)
        self._header_fields: dict[str, ValueField] = {
            "title": LineField("Lesson title"),
            "summary": LineField("Summary", "Optional"),
        }
        self._list = QListWidget()
        self._list.setAccessibleName("Pages")
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.setStyleSheet(f"QListView::item {{ padding: {px(5)}px; }}")
        self._challenge_button = create_button("Add it as the challenge", self.add_challenge)
        self._up_button = create_button("Up", partial(self._move_page, -1), "chip", "Move page up")
        self._down_button = create_button(
            "Down", partial(self._move_page, 1), "chip", "Move page down"
        )
        self._delete_button = create_button("Delete", self._delete_page, "chip", "Delete page")
        scene_commands = {
            "Show it in the main window": self._show_scene,
            "Replace it with this screen": self._replace_scene,
        }
        solution_commands = {"Use this screen as the solution": self._set_solution}
        self._form = PageForm(document, services.workspace.views, scene_commands, solution_commands)
        self._preview = PagePreview(document, tasks)
        self._empty_label = QLabel(_EMPTY_TEXT, alignment=Qt.AlignmentFlag.AlignCenter)
        self._status = MessageLabel("Lesson status", "muted")
        self._try_button = create_button("Try it", self._try_lesson)
        self._create_layout()
        self._create_menus()

        for key, field in self._header_fields.items():
            field.edited.connect(partial(self._set_header_value, key))
        for key, field in self._form.fields.items():
            field.edited.connect(partial(self._preview_key, key))
        self._list.currentRowChanged.connect(document.select_page)
        document.changed.connect(self._show_document)
        document.checked.connect(self._show_document)
        services.close_guards.insert(0, self.close)
        services.closed.connect(self._shut_down)
        self._show_document()
        self.resize(QSize(px(1120), px(660)).boundedTo(services.window.size()))

    def present(self) -> None:
        """Show the window in front."""
        self.show()
        self.raise_()
        self.activateWindow()

    def add_page(self) -> None:
        """Add the main window's screen as a page after the selected one."""
        draft, views = self.document.draft, get_visible_view_names(self._services.workspace)
        index = min(self.document.page_index + 1, len(draft.pages) - draft.has_challenge)
        self._capture(lambda draft, scene: (capture.add_page(draft, index, scene, views), index))
        self._focus_title()

    def add_challenge(self) -> None:
        """Add the main window's screen as the start of the challenge."""
        views, index = (
            get_visible_view_names(self._services.workspace),
            len(self.document.draft.pages),
        )
        self._capture(lambda draft, scene: (capture.add_challenge(draft, scene, views), index))
        self._focus_title()

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.files.confirm_discard())
        if event.isAccepted():
            self.document.close()

    def _shut_down(self) -> None:
        self.document.close()
        self.deleteLater()

    def _create_layout(self) -> None:
        move_buttons = [self._up_button, self._down_button, self._delete_button]
        add_button = create_button("Add this screen as a page", self.add_page, "primary")
        left = QWidget()
        left.setFixedWidth(themes.current.px(220))
        column = create_column_layout(left, [*self._header_fields.values(), self._list], 6)
        for widget in (
            create_row("", move_buttons, stretches=True),
            add_button,
            self._challenge_button,
        ):
            column.addWidget(widget)
        body, footer = QHBoxLayout(), QHBoxLayout()
        body.setSpacing(14)
        for widget, stretch in (
            (left, 0),
            (self._empty_label, 1),
            (self._form, 1),
            (self._preview, 0),
        ):
            body.addWidget(widget, stretch)
        footer.addWidget(self._status, 1)
        footer.addWidget(self._try_button)
        footer.addWidget(create_button("Save", self.files.save, name="Save the lesson"))
        central = QWidget()
        self._rows = QVBoxLayout(central)
        self._rows.addLayout(body, 1)
        self._rows.addLayout(footer)
        self.setCentralWidget(central)

    def _create_menus(self) -> None:
        def add_command(
            menu: QMenu, title: str, callback: Callable[[], object], *keys: str
        ) -> QAction:
            action = menu.addAction(title)
            action.setShortcuts([QKeySequence(key) for key in keys])
            action.triggered.connect(lambda: callback())
            return action

        file_menu, edit_menu = map(self.menuBar().addMenu, ("&File", "&Edit"))
        add_command(file_menu, "New lesson", self.files.create_lesson, "Ctrl+N")
        add_command(file_menu, "Open…", self.files.prompt_for_lesson, "Ctrl+O")
        add_command(file_menu, "Save", self.files.save, "Ctrl+S")
        add_command(file_menu, "Save as…", self.files.save_as, "Ctrl+Shift+S")
        file_menu.addSeparator()
        add_command(file_menu, "Export a handout…", partial(self._export_handout, False), "Ctrl+P")
        add_command(
            file_menu, "Export a handout with answers…", partial(self._export_handout, True)
        )
        file_menu.addSeparator()
        add_command(file_menu, "Close", self.close, "Ctrl+W")
        self._undo_action = add_command(edit_menu, "Undo", self.document.undo, "Ctrl+Z")
        self._redo_action = add_command(
            edit_menu, "Redo", self.document.redo, "Ctrl+Shift+Z", "Ctrl+Y"
        )
        edit_menu.addSeparator()
        add_command(edit_menu, "Add this screen as a page", self.add_page, "Ctrl+Shift+A")

    def _show_document(self) -> None:
        document, draft, errors = self.document, self.document.draft, self.document.errors
        index, page_count = document.page_index, len(draft.pages) - draft.has_challenge
        name = document.path.name.replace("[*]", "[*][*]") if document.path else "New lesson"
        self.setWindowTitle(f"{name}[*] – Lesson editor")
        self.setWindowModified(document.is_modified)
        for key, field in self._header_fields.items():
            field.show_value(draft.header.get(key))
            field.set_error(errors.get(Location(None, key), ""))
        self._show_page_list()
        self._empty_label.setVisible(not draft.pages)
        for widget in (self._form, self._preview):
            widget.setVisible(bool(draft.pages))
        self._up_button.setEnabled(0 < index < page_count)
        self._down_button.setEnabled(index + 1 < page_count)
        self._delete_button.setEnabled(bool(draft.pages))
        self._try_button.setEnabled(page_count > 0)
        self._challenge_button.setEnabled(page_count > 0 and not draft.has_challenge)
        self._undo_action.setEnabled(document.can_undo)
        self._redo_action.setEnabled(document.can_redo)
        self._status.set_tone("error" if errors and draft.pages else "muted")
        self._status.setText(self._describe_status())

    def _show_page_list(self) -> None:
        draft, invalid_pages = (
            self.document.draft,
            {each.page_index for each in self.document.errors},
        )
        titles = []
        for index, page in enumerate(draft.pages):
            label = "Challenge:" if draft.is_challenge(index) else f"{index + 1}."
            titles.append(f"{'⚠ ' * (index in invalid_pages)}{label} {page.get('title', '')}")
        with QSignalBlocker(self._list):
            if titles != [self._list.item(row).text() for row in range(self._list.count())]:
                self._list.clear()
                self._list.addItems(titles)
            self._list.setCurrentRow(self.document.page_index)

    def _describe_status(self) -> str:
        document, errors = self.document, self.document.errors
        messages = [
            message
            for location, message in errors.items()
            if location.page_index is None and location.key not in self._header_fields
        ]
        if count := len(errors) - len(messages):
            messages.append(f"{count} field{'s need' if count > 1 else ' needs'} attention.")
        if document.is_modified or document.path:
            messages.append("Not saved yet." if document.is_modified else "Saved.")
        return " ".join(messages) or " "

    def _set_header_value(self, key: str, value: object) -> None:
        self.document.set_values(None, {key: value}, is_typing=True)

    def _preview_key(self, key: str, _value: object) -> None:
        self._preview.bar.setCurrentIndex(int(key == "explain"))

    def _focus_title(self) -> None:
        title = self._form.fields["title"]
        assert isinstance(title, LineField)
        self._form.ensureVisible(0, 0)
        title.box.setFocus()
        title.box.selectAll()

    def _move_page(self, offset: int) -> None:
        index = self.document.page_index
        self.document.apply_edit(
            self.document.draft.with_pages_swapped(index, index + offset), index + offset
        )

    def _delete_page(self) -> None:
        index = self.document.page_index
        self.document.apply_edit(self.document.draft.without_page(index), index)

    def _capture(self, edit: Callable[[Draft, Scene], tuple[Draft, int]]) -> None:
        session, scene = self._services.session, self._services.session.scene
        if session.progress and session.is_current:
            scene = scene.with_view(ranges=self._services.workspace.landscape.view_ranges)
        self.document.apply_slow_edit(lambda draft: edit(draft, scene), self._show_error)

    def _replace_scene(self) -> None:
        index = self.document.page_index
        self._capture(lambda draft, scene: (capture.set_page_scene(draft, index, scene), index))

    def _set_solution(self) -> None:
        index = self.document.page_index
        self._capture(lambda draft, scene: (capture.set_solution(draft, scene), index))

    def _show_scene(self) -> None:
        services, draft, index = self._services, self.document.draft, self.document.page_index

        def load_scene(scene: Scene) -> None:
            services.scene_opening.emit()
            scene = scene.with_view(hidden_controls=())
            services.documents.load(scene, PageDocument(scene))
            self._raise_main_window()

        services.session.tasks.submit(
            "show page", lambda _: decode_page_scene(draft, index), load_scene, self._show_error
        )

    def _try_lesson(self) -> None:
        source, index = self.document.draft.source, self.document.page_index
        file_name = self._get_stem() + SUFFIX

        def start_lesson(lesson: object) -> None:
            self.trial_requested.emit(lesson, index)
            self._raise_main_window()

        self._services.session.tasks.submit(
            "lesson", lambda _: parse_lesson(source, file_name), start_lesson, self._show_error
        )

    def _export_handout(self, with_answers: bool) -> None:
        source = self.document.draft.source
        prompt_for_handout(
            self._services, self, self._rows.addWidget, source, self._get_stem(), with_answers
        )

    def _get_stem(self) -> str:
        return self.document.path.stem if self.document.path else "lesson"

    def _raise_main_window(self) -> None:
        self._services.window.raise_()
        self._services.window.activateWindow()

    def _show_error(self, error: InputError) -> None:
        show_message(self, "Lesson editor", str(error))
