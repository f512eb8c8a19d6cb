"""The dialog that makes a variant of the run on screen for each student of a roster."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit

from gdexplorer.data.datasets import get_sampling
from gdexplorer.errors import InputError
from gdexplorer.gui.features.homework.report import describe_run
from gdexplorer.gui.features.homework.sheet import render_sheet
from gdexplorer.gui.features.homework.task_dialog import (
    DirectoryInput,
    TaskDialog,
    create_dialog_button,
    create_file_dialog,
)
from gdexplorer.gui.services import Services
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.fields import Field
from gdexplorer.homework.assignments.directory import describe_assignment, write_assignment
from gdexplorer.homework.assignments.roster import parse_roster, read_roster
from gdexplorer.homework.assignments.variants import Variant, extract_assigned_scene
from gdexplorer.scene.scene import Scene


class AssignDialog(TaskDialog):
    """A summary of the selected run, the names of the class, and the output directory."""

    assigned = Signal(object)  # The directory's Path.

    def __init__(self, services: Services) -> None:
        super().__init__(services, "Set an assignment")
        self._summary = MessageLabel("The run to assign", "plain")
        self._names = QPlainTextEdit(placeholderText="One name on each line")
        self._names.setAccessibleName("Students")
        self._names.setTabChangesFocus(True)
        self._count = MessageLabel("Number of students", "muted")
        self._directory = DirectoryInput("Output folder", "A new or empty folder")
        roster_row = QHBoxLayout()
        roster_row.addWidget(self._count, 1)
        roster_row.addStretch()
        roster_row.addWidget(create_dialog_button("Open a roster…", self._choose_roster))
        roster_field = Field("Students", self._names)
        roster_field.column.addLayout(roster_row)
        self.column.addWidget(Field("The run on screen", self._summary))
        self.column.addWidget(roster_field, 1)
        self.column.addWidget(Field("Save in", self._directory))
        self.buttons.addWidget(
            create_dialog_button("Make the variants", self._write, style="primary")
        )
        self._names.textChanged.connect(self._count_names)
        self._directory.editor.returnPressed.connect(self._write)
        services.session.progressed.connect(self._update_summary)
        self._update_summary()
        self._names.setFocus()
        self.resize(themes.current.px(600), themes.current.px(500))

    def _get_scene(self) -> Scene:
        session = self.services.session
        if session.progress is None or not session.is_current:
            raise InputError("The run on screen is still being prepared. Try again in a moment.")
        return extract_assigned_scene(session.progress.plan, session.selected_index)

    def _update_summary(self) -> None:
        session = self.services.session
        if session.progress is None:
            return
        try:
            scene = extract_assigned_scene(session.progress.plan, session.selected_index)
        except InputError as error:
            self._summary.set_tone("error")
            self._summary.setText(str(error))
            return
        run = describe_run(session.progress.plan, session.selected_index)
        own = "start and their own data" if get_sampling(scene.data) else "start"
        self._summary.set_tone("plain")
        self._summary.setText(f"{run}. Each student gets their own {own}, checked to behave alike.")

    def _count_names(self) -> None:
        try:
            count = len(parse_roster(self._names.toPlainText()))
        except InputError:
            count = 0
        self._count.setText(f"{count:,} student{'s' * (count > 1)}" if count else "")

    def _choose_roster(self) -> None:
        dialog = create_file_dialog(self, "Open a roster", None)
        dialog.fileSelected.connect(lambda name: self._read_roster(Path(name)))
        dialog.open()

    def _read_roster(self, path: Path) -> None:
        def show_names(names: list[str]) -> None:
            self._names.setPlainText("\n".join(names))
            self.set_message("")
            if self._directory.path is None:
                self._directory.editor.setText(str(path.with_name("assignment")))

        self.run_task("Reading the roster…", lambda _: read_roster(path), show_names)

    def _write(self) -> None:
        try:
            scene, names = self._get_scene(), parse_roster(self._names.toPlainText())
            if (directory := self._directory.path) is None:
                raise InputError("Choose a folder to save the assignment in.")
        except InputError as error:
            self.show_error(error)
            return

        def show_result(variants: list[Variant]) -> None:
            self.set_message(describe_assignment(directory, variants), "good")
            self.assigned.emit(directory)

        task = partial(write_assignment, directory, scene, names, render_sheet)
        self.run_task("Making and checking the variants…", task, show_result)
