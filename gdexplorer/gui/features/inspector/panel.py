"""The step inspector, which shows the arithmetic of the step that leaves the current iterate."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QToolButton, QVBoxLayout
from typing_extensions import override

from gdexplorer.analysis.inspection.per_sample_gradients import PerSampleGradients
from gdexplorer.analysis.inspection.step_breakdown import StepBreakdown
from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.formula.typeset import render_svg
from gdexplorer.gui.features.inspector.math_view import TYPESET_SIZE, MathSpan, MathView, Paragraph
from gdexplorer.gui.features.inspector.sample_table import SampleCells, SampleTable
from gdexplorer.gui.features.inspector.step_document import Detail, build_step_document
from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.plots.contour import Arrow
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.number_text import format_number
from gdexplorer.optimizers.formula_rule import FormulaRule
from gdexplorer.scene.notation import format_variable_name

_DEBOUNCE_MS = 150  # changes closer together than this come from a drag or from fast playback
_THROTTLE_MS = 100  # the minimum interval between updates during such changes
_MAX_GRADIENT_COLUMNS = 3
_TASK_KEY = "step inspector"


@dataclass(frozen=True)
class _Request:
    """Everything that the panel's contents depend on."""

    trajectory: Trajectory = field(compare=False)
    run_id: object
    index: int
    is_last: bool
    style: int
    title_prefix: str
    variable_indexes: tuple[int, ...]
    detail: Detail
    shows_samples: bool
    text_color: str


@dataclass(frozen=True)
class _Result:
    """The contents for `request`: either a document with its SVGs, or the per-sample cells."""

    request: _Request
    breakdown: StepBreakdown
    document: list[Paragraph] = field(default_factory=list)
    svgs: dict[str, bytes] = field(default_factory=dict)
    cells: SampleCells | None = None


class InspectorPanel(SessionView):
    """Shows one step. The heading and the body change together, so they always match."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.heading = MessageLabel("Step heading", "plain")
        self.heading.setProperty("heading", True)
        self.note = MessageLabel("Step note", "muted")
        self._variable_box = ValueComboBox("Variable")
        self._variable_box.setProperty("chip", True)
        self._variable_box.value_selected.connect(self._submit_request)
        self._rows_button = QToolButton()
        self._rows_button.setText("Rows")
        self._rows_button.setCheckable(True)
        self._rows_button.setAccessibleName("Rows")
        self._rows_button.setToolTip("Each row's prediction, error and term of the gradient")
        self._rows_button.setProperty("chip", True)
        set_keyboard_focus_only(self._rows_button)
        self._rows_button.toggled.connect(self._submit_request)
        self.math_view, self._sample_table = MathView("The step's arithmetic"), SampleTable()
        self._pages = QStackedWidget()
        self._create_layout()

        self.arrows: list[Arrow] = []
        self._request: _Request | None = None
        self._result: _Result | None = None
        self._position: object = None  # the run and the iterate at the playhead
        self.is_throttled = False
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._stop_throttling)
        self._throttle_timer = QTimer(self, singleShot=True, interval=_THROTTLE_MS)
        themes.changed.connect(self._submit_request)

    @override
    def show_plan(self) -> None:
        problem = self.session.run.problem
        names = map(format_variable_name, problem.variables)
        self._variable_box.set_options(dict(enumerate(names)))
        self._rows_button.setVisible(problem.fit is not None)

    @override
    def show_runs(self) -> None:
        self._update_arrows()

    @override
    def show_index(self) -> None:
        position = self.session.run.run_id, self.session.index
        if position != self._position:
            is_stale = self._result is not None and self._result.request != self._request
            self._position = position
            self.is_throttled = self._debounce_timer.isActive() or is_stale
            self._debounce_timer.start()
            if self.is_throttled:
                self._update_arrows()
        if not (self.is_throttled and self._throttle_timer.isActive() and self.session.is_revealed):
            self._throttle_timer.start()
            self._submit_request()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self.session.tasks.cancel(_TASK_KEY)
        self._request = self._result = self._position = None
        self._update_arrows()
        super().hideEvent(event)

    def _stop_throttling(self) -> None:
        self.is_throttled = False
        self._submit_request()
        self._update_arrows()

    def _submit_request(self) -> None:
        if not (self.session.progress and self.isVisible()):
            return
        if self.session.run.config is None:
            self.session.tasks.cancel(_TASK_KEY)
            self._request = None
            self._variable_box.hide()
            self._pages.setCurrentWidget(self.math_view)
            self._show_error(InputError("An imported path does not record how it was computed."))
            return
        request, previous = self._build_request(), self._request
        if request == previous:
            return
        self._request = request
        # During a drag a cheap request must be allowed to finish, or no result would ever arrive.
        keep_first = self.is_throttled and not (previous and previous.detail is Detail.FULL)
        compute = partial(_compute_result, request)
        self.session.tasks.submit(
            _TASK_KEY, compute, self._show_result, self._show_error, keep_first=keep_first
        )

    def _build_request(self) -> _Request:
        session, run = self.session, self.session.run
        assert session.progress
        labels = session.progress.plan.labels
        rule, dimension = run.get_config().optimizer_spec.rule, len(run.problem.variables)
        shows_samples = self._rows_button.isChecked() and run.problem.fit is not None
        is_one_line = isinstance(rule, FormulaRule) and len(rule.statements) == 1
        max_variables = _MAX_GRADIENT_COLUMNS if shows_samples else 2 if is_one_line else 1
        shows_all = dimension <= max_variables
        self._variable_box.setVisible(not shows_all)
        detail = Detail.RESULTS if self.is_throttled else Detail.FULL
        return _Request(
            run,
            run.run_id,
            session.index,
            is_last=session.index == run.steps and run.is_finished,
            style=session.selected_index,
            title_prefix=f"{labels[session.selected_index]}: " * (len(labels) > 1),
            variable_indexes=tuple(range(dimension)) if shows_all else (self._variable_box.value,),
            detail=detail if session.is_revealed else Detail.QUESTION,
            shows_samples=shows_samples,
            text_color=themes.current.text,
        )

    def _show_result(self, result: _Result) -> None:
        self._result = result
        self.heading.setText(result.request.title_prefix + _format_title(result))
        self.note.setText(_format_note(result))
        if result.cells:
            self._sample_table.set_cells(result.cells)
        else:
            color = themes.current.get_run_color(result.request.style)
            self.math_view.set_document(result.document, result.svgs, color)
        self._pages.setCurrentWidget(self._sample_table if result.cells else self.math_view)
        self._update_arrows()

    def _show_error(self, error: InputError) -> None:
        self._result = None
        self.note.setText(str(error))
        self.heading.clear()
        self.math_view.set_document([], {}, "")
        self._update_arrows()

    def _update_arrows(self) -> None:
        session, result, arrows = self.session, self._result, []
        is_path_shown = session.is_revealed and session.scene.selected_run.shown
        if result and is_path_shown and not self.is_throttled:
            request = result.request
            if (request.run_id, request.index) == self._position and not request.is_last:
                arrows = _build_arrows(result.breakdown, session.scene.view.axes, request.style)
        if arrows != self.arrows:
            self.arrows = arrows
            session.overlay_arrows_changed.emit("step", arrows)

    def _create_layout(self) -> None:
        title_row = QHBoxLayout()
        title_row.setSpacing(6)
        title_row.addWidget(self.heading, 1)
        title_row.addWidget(self._variable_box)
        title_row.addWidget(self._rows_button)
        header = QVBoxLayout()
        header.setContentsMargins(12, 6, 10, 0)
        header.setSpacing(0)
        header.addLayout(title_row)
        header.addWidget(self.note)
        self._pages.addWidget(self.math_view)
        self._pages.addWidget(self._sample_table)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addLayout(header)
        column.addWidget(self._pages, 1)


def _compute_result(request: _Request, token: CancellationToken) -> _Result:
    breakdown = StepBreakdown(request.trajectory, request.index)
    if request.shows_samples and (fit := breakdown.problem.fit):
        gradients = PerSampleGradients(fit, breakdown.step, request.variable_indexes)
        return _Result(request, breakdown, cells=SampleCells(gradients))
    document, svgs = build_step_document(breakdown, request.variable_indexes, request.detail), {}
    for span in (span for paragraph in document for phrase in paragraph for span in phrase):
        if isinstance(span, MathSpan):
            token.raise_if_cancelled()
            svgs[span.latex] = render_svg(span.latex, TYPESET_SIZE, request.text_color)
    return _Result(request, breakdown, document, svgs)


def _format_title(result: _Result) -> str:
    request, breakdown = result.request, result.breakdown
    if request.detail is Detail.QUESTION:
        return "Where will step 1 land?"
    title = f"Step {request.index + 1:,}"
    if request.is_last:
        return f"The run ends here. {title} would be:"
    if len(breakdown.lines) <= 2 or result.cells:
        return title
    # A long rule's last statement is scrolled out of view, so the title gives its result.
    (index,) = request.variable_indexes
    name = format_variable_name(breakdown.problem.variables[index])
    return f"{title} takes {name} to {format_number(breakdown.step.next_x[index], 6)}"


def _format_note(result: _Result) -> str:
    breakdown, step = result.breakdown, result.breakdown.step
    problem, config, notes = breakdown.problem, breakdown.config, []
    if problem.maximize:
        notes.append("To maximize f, it descends −f.")
    if problem.standardize:
        notes.append("These are standardized units.")
    if step.batch is not None:
        notes.append(f"The gradient is from a batch of {len(step.batch):,}.")
    if not config.bound_schedule.is_constant and not result.cells:
        factor = step.step_size / config.step_size
        notes.append(f"The schedule makes the step size {factor:.4g} × {config.step_size:g}.")
    shows_results = result.request.detail is not Detail.QUESTION
    if shows_results and breakdown.uses_line_search and not step.next_state["a"][0]:
        notes.append("The line search accepts no step, so a is 0.")
    return " ".join(notes)


def _build_arrows(breakdown: StepBreakdown, axes: tuple[int, int], style: int) -> list[Arrow]:
    """Return a dashed arrow for the step, then one for each of its terms, joined tip to tail."""
    step, dimension = breakdown.step, len(breakdown.step.x)
    if dimension == 1 or not np.isfinite(breakdown.displacement).all():
        return []
    columns = list(axes) if max(axes) < dimension and axes[0] != axes[1] else [0, 1]
    tail = step.x[columns]
    arrows = [Arrow(tuple(tail), tuple(step.next_x[columns]), "", style, dashed=True)]
    for name, term in breakdown.displacement_terms.items():
        arrows.append(Arrow(tuple(tail), tuple(tail + term[columns]), f"{name} term", style))
        tail = tail + term[columns]
    return arrows
