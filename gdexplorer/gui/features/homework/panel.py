"""The homework panel, which grades an answer against the selected run whenever either changes."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QTabBar, QVBoxLayout
from typing_extensions import override

from gdexplorer.gui.features.homework.files_page import FilesPage
from gdexplorer.gui.features.homework.inputs import AnswerInput, LineInput, TableInput
from gdexplorer.gui.features.homework.overlay import Legend, build_overlay
from gdexplorer.gui.features.homework.report import ReportView, describe_run
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.widgets.basic import create_button
from gdexplorer.gui.widgets.fields import Debouncer, create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.result import (
    CheckResult,
    make_unreadable_result,
)
from gdexplorer.homework.submissions import AnswerKind, grade_text
from gdexplorer.scene.plan import Plan

_CHECK_TASK, _OVERLAY_TASK = "homework", "homework overlay"


class HomeworkPanel(SessionView):
    """A tab for each kind of answer and one for a class's files, above the result."""

    close_requested = Signal()
    overlay_shown = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setAccessibleName("Homework check")
        self._assigned_run: tuple[Plan, int] | None = None
        self.files, self._report, self._legend = FilesPage(session.tasks), ReportView(), Legend()
        table_input = TableInput()
        self._inputs: list[AnswerInput] = [
            LineInput(AnswerKind.GRADIENT, "Your gradient"),
            LineInput(AnswerKind.FINAL_POINT, "Your final point"),
            table_input,
        ]
        self._pages = [*self._inputs, self.files]
        self._tabs = QTabBar(drawBase=False, expanding=False, elideMode=Qt.TextElideMode.ElideNone)
        self._tabs.setAccessibleName("What to check")
        self._tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for title in ("Gradient", "Final point", "Iterates", "Files"):
            self._tabs.addTab(title)
        self._build_layout()

        self._drag_debouncer = Debouncer(self)
        self._drag_debouncer.triggered.connect(self._start_check)
        for answer_input in self._inputs:
            answer_input.changed.connect(self._start_check)
        table_input.file_requested.connect(self.files.choose_files)
        table_input.files_pasted.connect(self.files.open_paths)
        self.files.paths_changed.connect(self._show_files_page)
        self.files.table.selection_changed.connect(self._show_selected_grade)
        self._tabs.currentChanged.connect(self._show_current_page)
        self._report.step_requested.connect(session.playhead.seek)
        self._show_current_page()

    def focus_current_page(self) -> None:
        """Give the keyboard focus to the open tab's input."""
        self._pages[self._tabs.currentIndex()].setFocus()

    @override
    def show_runs(self) -> None:
        assert self.session.progress
        plan, index = assigned_run = self.session.progress.plan, self.session.selected_index
        if assigned_run == self._assigned_run:
            return
        self._assigned_run = assigned_run
        for answer_input in self._inputs:
            answer_input.set_problem(plan.problem)
        self._report.assignment_label.setText(f"The run that was set: {describe_run(plan, index)}.")
        self.files.clear_grades()
        if self.session.is_dragging:
            self._clear_result()
            self._drag_debouncer.restart()
        else:
            self._start_check()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # a spontaneous event means that the window was minimized
            self._assigned_run = None
            self.files.clear_grades()
            self._clear_result()
        super().hideEvent(event)

    def _build_layout(self) -> None:
        title = QLabel("Homework check")
        title.setProperty("heading", True)
        close_button = create_button(
            "×", self.close_requested.emit, "chip", "Close the homework check"
        )
        header = QHBoxLayout()
        header.setContentsMargins(10, 6, 8, 0)
        header.setSpacing(12)
        header.addWidget(title)
        header.addWidget(self._legend, 1)
        header.addWidget(close_button)
        body = QVBoxLayout()
        body.setContentsMargins(10, 6, 8, 4)
        body.setSpacing(6)
        for page, stretch in zip(self._pages, (0, 0, 3, 5), strict=True):
            if stretch:
                page.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
            body.addWidget(page, stretch)
        body.addWidget(self._report, 3)
        column = create_column_layout(self, [self._tabs], spacing=0)
        column.insertLayout(0, header)
        column.addLayout(body, 1)

    def _show_current_page(self) -> None:
        for index, page in enumerate(self._pages):
            page.setVisible(index == self._tabs.currentIndex())
        if not self._tabs.hasFocus():
            self.focus_current_page()
        self._start_check()

    def _show_files_page(self) -> None:
        self._tabs.setCurrentIndex(self._pages.index(self.files))
        self.files.table.setFocus()
        self._start_check()

    def _start_check(self) -> None:
        self._clear_result()
        if self._assigned_run is None:
            return
        (plan, index), page = self._assigned_run, self._pages[self._tabs.currentIndex()]
        if not isinstance(page, AnswerInput):
            self.files.start_grading(plan, index)
            self._show_selected_grade()
        elif (text := page.text).strip():
            kind = page.kind
            self._report.set_message("Checking…")
            self.session.tasks.submit(
                _CHECK_TASK,
                lambda token: grade_text(Assignment.from_plan(plan, index, token), kind, text),
                partial(self._show_result, "your path"),
                lambda error: self._report.set_result(make_unreadable_result(str(error))),
            )

    def _show_selected_grade(self) -> None:
        if self._pages[self._tabs.currentIndex()] is self.files:
            self._clear_result()
            if grade := self.files.table.selected_grade:
                self._show_result(grade.name, grade.result)

    def _show_result(self, label: str, result: CheckResult) -> None:
        assert self._assigned_run
        plan, _ = self._assigned_run
        self._report.set_result(result)
        task = partial(build_overlay, result, plan.problem, label, len(plan.configs))
        self.session.tasks.submit(_OVERLAY_TASK, task, self._set_overlay)

    def _set_overlay(self, trajectories: list[StyledTrajectory]) -> None:
        session = self.session
        entries = [(trajectory.style, trajectory.label) for trajectory in trajectories]
        self._legend.set_entries([(session.selected_index, "true"), *entries] if entries else [])
        if trajectories or session.overlay_tracks:
            session.set_overlay_tracks(trajectories)
        if trajectories and not session.is_revealed:
            session.playhead.seek_to_end()
        if trajectories:
            self.overlay_shown.emit()

    def _clear_result(self) -> None:
        self._drag_debouncer.cancel()
        for key in (_CHECK_TASK, _OVERLAY_TASK):
            self.session.tasks.cancel(key)
        self._report.set_message("")
        self._set_overlay([])
