"""The tab that grades a class's files in the background and lists the grades as they arrive."""

import time
from collections.abc import Generator
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QProgressBar, QWidget

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.features.homework.grade_table import FILE_COLUMNS, GradeTable
from gdexplorer.gui.features.homework.task_dialog import choose_gradebook_path, create_file_dialog
from gdexplorer.gui.tasks.runner import Policy, TaskRunner
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.message_boxes import show_message
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.gradebook import write_gradebook
from gdexplorer.homework.submissions import Grade, collect_files, grade_files, summarize_grades
from gdexplorer.scene.plan import Plan

_Batch = tuple[list[Path], list[Grade]]  # every file, and the grades since the last batch

_GRADE_TASK, _SAVE_TASK = "homework files", "homework gradebook"
_BATCH_INTERVAL_SECONDS = 0.05
_EMPTY_PROMPT = "Open the files, or drop them here."


class FilesPage(QWidget):
    """Buttons to open files and save the grades, a progress bar, and the table of grades."""

    paths_changed = Signal()

    def __init__(self, tasks: TaskRunner) -> None:
        super().__init__()
        self._tasks = tasks
        self._paths: list[Path] = []  # as opened, including directories
        self._files: list[Path] = []
        self._has_started = False
        self._requested_row = 0
        self.table = GradeTable(FILE_COLUMNS)
        self._status = MessageLabel("Class summary", "muted")
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Marking progress")
        self._progress_bar.setFixedSize(themes.current.px(90), themes.current.px(10))
        self._stop_button = create_button("Stop", self._stop_grading, "chip", "Stop marking")
        self._save_button = create_button(
            "Save marks…", self._choose_output, "chip", "Save the marks"
        )
        open_button = create_button(
            "Open files…", self.choose_files, "chip", "Open a class's files"
        )
        self.setFocusProxy(open_button)
        row = QHBoxLayout()
        row.addWidget(open_button)
        row.addWidget(
            create_button("Folder…", self._choose_directory, "chip", "Open a class's folder")
        )
        row.addStretch()
        for widget in (self._progress_bar, self._stop_button, self._save_button):
            row.addWidget(widget)
        create_column_layout(self, [self._status, self.table], spacing=4).insertLayout(0, row)
        self._set_status(_EMPTY_PROMPT)

    def choose_files(self) -> None:
        """Show a dialog to open the files to grade."""
        self._choose_paths("Open tables of iterates", QFileDialog.FileMode.ExistingFiles)

    def open_paths(self, paths: list[Path]) -> None:
        """Replace the files and directories to grade."""
        self.clear_grades()
        self._paths, self._requested_row = paths, 0
        self.paths_changed.emit()

    def start_grading(self, plan: Plan, run_index: int) -> None:
        """Grade the open paths against a run, unless that has begun since `clear_grades`."""
        if self._paths and not self._has_started:
            self._has_started = True
            self._set_status("Marking…", is_busy=True)
            task = partial(_grade_in_batches, plan, run_index, self._paths)
            self._tasks.submit(_GRADE_TASK, task, self._add_batch, self._show_error)

    def clear_grades(self) -> None:
        """Empty the table. The paths stay open, and regrading selects the same row."""
        self._tasks.cancel(_GRADE_TASK)
        self._has_started, self._files = False, []
        if self.table.selected_row is not None:
            self._requested_row = self.table.selected_row
        self.table.clear_grades()
        self._set_status("Marking…" if self._paths else _EMPTY_PROMPT)

    def _add_batch(self, batch: _Batch) -> None:
        self._files, grades = batch
        self.table.add_grades(grades)
        graded_count, file_count = len(self.table.grades), len(self._files)
        if is_busy := graded_count < file_count:
            self._set_status(f"Marked {graded_count:,} of {file_count:,}…", is_busy=True)
        else:
            self._set_status(summarize_grades(self.table.grades))
        if self.table.selected_row is None and (self._requested_row < graded_count or not is_busy):
            self.table.selectRow(min(self._requested_row, graded_count - 1))

    def _stop_grading(self) -> None:
        self._tasks.cancel(_GRADE_TASK)
        self._set_status(f"Stopped early: {summarize_grades(self.table.grades)}")

    def _show_error(self, error: InputError) -> None:
        self._set_status(str(error), tone="error")

    def _set_status(self, message: str, is_busy: bool = False, tone: str = "muted") -> None:
        self._status.set_tone(tone)
        self._status.setText(message)
        self._progress_bar.setMaximum(len(self._files))
        self._progress_bar.setValue(len(self.table.grades))
        self._save_button.setVisible(not is_busy)
        self._save_button.setEnabled(bool(self.table.grades))
        self._progress_bar.setVisible(is_busy)
        self._stop_button.setVisible(is_busy)

    def _choose_directory(self) -> None:
        self._choose_paths("Open a folder of tables of iterates", QFileDialog.FileMode.Directory)

    def _choose_paths(self, title: str, mode: QFileDialog.FileMode) -> None:
        dialog = create_file_dialog(self, title, self._paths[0].parent if self._paths else None)
        dialog.setFileMode(mode)
        dialog.filesSelected.connect(lambda names: self.open_paths(list(map(Path, names))))
        dialog.open()

    def _choose_output(self) -> None:
        save = partial(self._save_grades, list(self.table.grades))
        choose_gradebook_path(self, self._paths[0].parent / "marks.csv", save)

    def _save_grades(self, grades: list[Grade], path: Path) -> None:
        self._tasks.submit(
            _SAVE_TASK,
            lambda _: write_gradebook(path, grades),
            lambda _: self._status.setText(f"Saved “{path.name}”: {summarize_grades(grades)}"),
            lambda error: show_message(self.window(), "The marks were not saved", str(error)),
            policy=Policy.FIFO,
        )


def _grade_in_batches(
    plan: Plan, run_index: int, paths: list[Path], token: CancellationToken
) -> Generator[_Batch, None, None]:
    files, assignment = collect_files(paths), Assignment.from_plan(plan, run_index, token)
    grades, deadline = [], 0.0
    for count, grade in enumerate(grade_files(assignment, files), 1):
        token.raise_if_cancelled()
        grades.append(grade)
        if count == len(files) or time.perf_counter() > deadline:
            yield files, grades
            grades, deadline = [], time.perf_counter() + _BATCH_INTERVAL_SECONDS
