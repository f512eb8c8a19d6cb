"""The dialog that grades an assignment's submissions, and exports the gradebook."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.features.homework.grade_table import ASSIGNMENT_COLUMNS, GradeTable
from gdexplorer.gui.features.homework.task_dialog import (
    DirectoryInput,
    TaskDialog,
    choose_gradebook_path,
    create_dialog_button,
)
from gdexplorer.gui.services import Services
from gdexplorer.gui.tasks.runner import Policy
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.fields import Field
from gdexplorer.homework.assignments.grading import grade_assignment
from gdexplorer.homework.gradebook import write_gradebook
from gdexplorer.homework.submissions import Grade, collect_files, summarize_grades
from gdexplorer.scene.file import load_scene
from gdexplorer.scene.scene import Scene

_PROMPT = "Each file is graded against the variant of the student whose name it has."
_SAVE_TASK = "assignment gradebook"


class GradeDialog(TaskDialog):
    """The two directories, and a row for each submission and each missing student."""

    submission_requested = Signal(object, object)  # The variant's Scene, and the file's Path.

    def __init__(self, services: Services) -> None:
        super().__init__(services, "Grade an assignment")
        self.assignment = DirectoryInput("Assignment folder", "The folder with key.csv")
        self._submissions = DirectoryInput("Submissions folder", "The students' tables")
        self._table = GradeTable(ASSIGNMENT_COLUMNS)
        self._feedback = MessageLabel("Feedback", "plain")
        self._feedback.setMinimumHeight(3 * self._feedback.fontMetrics().lineSpacing())
        inputs = QHBoxLayout()
        inputs.setSpacing(themes.current.px(16))
        for title, directory in (
            ("Assignment", self.assignment),
            ("Submissions", self._submissions),
        ):
            inputs.addWidget(Field(title, directory))
            directory.changed.connect(self._grade_if_complete)
        self.column.addLayout(inputs)
        self.column.addWidget(self._table, 1)
        self.column.addWidget(self._feedback)
        self._show_button = create_dialog_button("Show the path", self._show_submission)
        self._save_button = create_dialog_button("Save the gradebook…", self._choose_output)
        for button in (self._show_button, self._save_button):
            self.buttons.addWidget(button)
        self.buttons.addWidget(create_dialog_button("Grade", self._grade, style="primary"))
        self._table.selection_changed.connect(self._show_selection)
        self._table.activated.connect(self._show_submission)
        self._show_grades([])
        self.resize(themes.current.px(860), themes.current.px(580))

    def set_assignment(self, directory: Path) -> None:
        """Fill in the assignment's directory."""
        self.assignment.editor.setText(str(directory))
        self._submissions.setFocus()

    def _grade_if_complete(self) -> None:
        if self.assignment.path and self._submissions.path:
            self._grade()

    def _grade(self) -> None:
        directory, submissions = self.assignment.path, self._submissions.path
        if directory is None or submissions is None:
            self.show_error(
                InputError("Choose the assignment's folder and the submissions' folder.")
            )
            return

        def grade(token: CancellationToken) -> list[Grade]:
            if not submissions.exists():
                raise InputError(f"There is no folder “{submissions}”.")
            return list(grade_assignment(directory, collect_files([submissions]), token))

        self._show_grades([])
        self.run_task("Grading…", grade, self._show_grades)

    def _show_grades(self, grades: list[Grade]) -> None:
        self._table.clear_grades()
        self._save_button.setEnabled(bool(grades))
        self.set_message(f"{summarize_grades(grades)}." if grades else "", "plain")
        if grades:
            self._table.add_grades(grades)
            self._table.selectRow(0)
            self._table.setFocus()
        self._show_selection()

    def _show_selection(self) -> None:
        grade = self._table.selected_grade
        self._feedback.setText(grade.result.explanation if grade else _PROMPT)
        self._show_button.setEnabled(bool(grade and grade.file and grade.scene_path))

    def _show_submission(self) -> None:
        grade, grades = self._table.selected_grade, self._table.grades
        if not (grade and grade.file and (scene_path := grade.scene_path)):
            return

        def show(scene: Scene) -> None:
            self.set_message(f"{summarize_grades(grades)}.", "plain")
            self.submission_requested.emit(scene, grade.file)

        self.run_task("Opening the variant…", lambda _: load_scene(scene_path), show)

    def _choose_output(self) -> None:
        directory = self.assignment.path or Path()
        choose_gradebook_path(self, directory / "gradebook.csv", self._save)

    def _save(self, path: Path) -> None:
        grades = list(self._table.grades)
        self.services.session.tasks.submit(
            _SAVE_TASK,
            lambda _: write_gradebook(path, grades),
            lambda _: self.set_message(f"Saved “{path.name}”: {summarize_grades(grades)}.", "good"),
            self.show_error,
            policy=Policy.FIFO,
        )
