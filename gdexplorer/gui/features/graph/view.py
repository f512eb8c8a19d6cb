"""The main view of the computation graph, which makes Play and Step go one node at a time."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QHideEvent, QPalette
from PySide6.QtWidgets import QHBoxLayout, QSpinBox, QVBoxLayout
from typing_extensions import override

from gdexplorer.analysis.backpropagation.blocks import choose_open_groups
from gdexplorer.analysis.backpropagation.graph import (
    ComputationGraph,
    Group,
    build_computation_graph,
)
from gdexplorer.analysis.backpropagation.passes import run_passes
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.errors import InputError
from gdexplorer.gui.features.graph.diagram import Diagram, Phase, Step
from gdexplorer.gui.features.graph.plot import GraphPlot
from gdexplorer.gui.features.graph.walkthrough import Walkthrough
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import create_button
from gdexplorer.gui.widgets.derivatives import DerivativesPanel
from gdexplorer.gui.widgets.formula_label import FormulaLabel
from gdexplorer.gui.widgets.session_view import SessionView, ViewFigure
from gdexplorer.scene.notation import format_problem_latex

_TASK_KEY = "computation graph"


@dataclass(frozen=True)
class _Request:
    """Everything that a walkthrough depends on. `open_groups` is None for the default ones."""

    run_id: object
    index: int
    row: int
    open_groups: frozenset[Group] | None


@dataclass(frozen=True)
class _State:
    """What an exported figure copies. `step` applies only at iterate `index`."""

    open_groups: frozenset[Group] | None
    index: int
    step: Step
    pinned_vertex: int | None


class GraphView(SessionView):
    """The objective, the controls of the graph, and the graph at the playhead."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self.formula, self.plot = FormulaLabel(session.tasks), GraphPlot()
        self.derivatives = DerivativesPanel(session)
        self._open_groups: frozenset[Group] | None = None
        self._variables: tuple[str, ...] = ()
        self._request: _Request | None = None
        self._result: tuple[_Request, Walkthrough] | None = None
        self._steps: list[Step] = []
        self._steps_key: object = None
        self._fixed_state: _State | None = None

        self._row_box = QSpinBox(prefix="Row ", minimum=1)
        self._row_box.setKeyboardTracking(False)
        self._row_box.setWrapping(True)
        self._row_box.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self._row_box.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._row_box.setAccessibleName("Row")
        self._row_box.setToolTip("The training row that goes through the graph")
        self._row_box.setProperty("chip", True)
        self._row_box.valueChanged.connect(lambda number: session.set_view(row=number - 1))
        self._row_box.editingFinished.connect(self.plot.setFocus)
        self._row_widgets = [
            create_button("‹", self._row_box.stepDown, "chip", "Previous row"),
            self._row_box,
            create_button("›", self._row_box.stepUp, "chip", "Next row"),
        ]
        self._close_button = create_button("Close groups", self._close_groups, "chip")
        self._predict_button = create_button("Predict", self._toggle_prediction, "chip")
        self._predict_button.setCheckable(True)
        self._predict_button.setToolTip("Ask for each number before the next step shows it")
        self._create_layout()
        self.plot.group_toggled.connect(self._toggle_group)
        session.loaded.connect(self._reset_groups)
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    @override
    def get_figure(self) -> ViewFigure:
        title = f"Row {self._get_row() + 1:,}" if self.session.run.problem.fit else ""
        return ViewFigure(self.plot, title)

    @override
    def get_state(self) -> _State:
        step = self._steps[self.session.playhead.substep] if self._steps else Step(Phase.COMPLETE)
        return _State(self._open_groups, self.session.index, step, self.plot.pinned_vertex)

    @override
    def set_state(self, state: object) -> None:
        assert isinstance(state, _State)
        self._open_groups, self._fixed_state = state.open_groups, state
        self.refresh()

    @override
    def show_plan(self) -> None:
        problem = self.session.run.problem
        self.formula.set_latex(format_problem_latex(problem))
        if problem.variables != self._variables:
            self._variables, self._open_groups = problem.variables, None
        for widget in self._row_widgets:
            widget.setVisible(problem.fit is not None)

    @override
    def show_runs(self) -> None:
        self._predict_button.setChecked(self.session.scene.view.predict)
        with QSignalBlocker(self._row_box):
            self._row_box.setMaximum(max(self.session.run.problem.row_count, 1))
            self._row_box.setValue(self._get_row() + 1)

    @override
    def show_index(self) -> None:
        session, run = self.session, self.session.run
        request = _Request(run.run_id, session.index, self._get_row(), self._open_groups)
        if request != self._request:
            self._request = request
            session.tasks.submit(
                _TASK_KEY,
                lambda _: _build_walkthrough(run, request),
                partial(self._set_result, request),
                self._show_error,
                keep_first=True,
            )
        elif self._result and self._result[0] == request:
            self._show_step()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # a minimized window keeps its position in the pass
            self.session.tasks.cancel(_TASK_KEY)
            self._request = None
            self._clear_steps()

    def _get_row(self) -> int:
        return min(self.session.scene.view.row, max(self.session.run.problem.row_count - 1, 0))

    def _set_result(self, request: _Request, walkthrough: Walkthrough) -> None:
        self._result = request, walkthrough
        self._close_button.setVisible(bool(self._open_groups))
        self._show_step()

    def _show_step(self) -> None:
        assert self._result
        (request, walkthrough), playhead = self._result, self.session.playhead
        has_questions = self.session.scene.view.predict
        if (walkthrough.diagram, has_questions) != self._steps_key:
            self._steps_key = walkthrough.diagram, has_questions
            self._set_steps(walkthrough.diagram.list_steps(has_questions))
        step, state = self._steps[playhead.substep], self._fixed_state
        if state and state.index == request.index and state.step in self._steps:
            self.plot.show_step(walkthrough, state.step, has_questions)
            self.plot.pin_vertex(state.pinned_vertex)
        else:
            self.plot.show_step(walkthrough, step, has_questions)

    def _set_steps(self, steps: list[Step]) -> None:
        """Replace the steps, and stay at the last one that does not go beyond the current one."""
        playhead, previous = self.session.playhead, self._steps
        current = previous[playhead.substep] if previous else None
        self._steps = steps
        keys = [step[:3] for step in steps]
        playhead.set_substep_count(len(steps), current and bisect_right(keys, current[:3]) - 1)

    def _clear_steps(self) -> None:
        self._steps, self._steps_key, self._result = [], None, None
        self.session.playhead.set_substep_count(0)

    def _show_error(self, error: InputError) -> None:
        self._clear_steps()
        self.plot.show_message(str(error))

    def _toggle_group(self, group: Group) -> None:
        assert self.plot.walkthrough
        self._open_groups = self.plot.walkthrough.diagram.open_groups ^ {group}
        self.refresh()

    def _close_groups(self) -> None:
        self._open_groups = frozenset()
        self.refresh()

    def _reset_groups(self) -> None:
        self._open_groups = None

    def _toggle_prediction(self) -> None:
        self.session.set_view(predict=not self.session.scene.view.predict)

    def _create_layout(self) -> None:
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.plot, 1)  # added first, so that it gets the focus and Space plays
        controls = QVBoxLayout()
        controls.setSpacing(2)
        buttons = [self._close_button, self._predict_button, self.derivatives.button]
        for widgets in (buttons, self._row_widgets):
            row = QHBoxLayout()
            row.addStretch()
            for widget in widgets:
                row.addWidget(widget)
            controls.addLayout(row)
        header = QHBoxLayout()
        header.setContentsMargins(12, 0, 12, 0)
        header.addWidget(self.formula, 1)
        header.addLayout(controls)
        layout.insertLayout(0, header)
        layout.insertWidget(1, self.derivatives)
        self._close_button.hide()

    def _apply_theme(self) -> None:
        self.formula.setMinimumHeight(themes.current.px(54))


def _build_walkthrough(run: Trajectory, request: _Request) -> Walkthrough:
    diagram = _build_diagram(_build_graph(run.problem), request.open_groups)
    passes = run_passes(diagram.graph, run.points[request.index], request.row)
    walkthrough = Walkthrough.from_passes(diagram, passes)
    if request.index and run.replay_step:
        walkthrough = replace(walkthrough, last_update=run.replay_step(request.index))
    return walkthrough


_build_graph = lru_cache(maxsize=1)(build_computation_graph)


@lru_cache(maxsize=4)
def _build_diagram(graph: ComputationGraph, open_groups: frozenset[Group] | None) -> Diagram:
    return Diagram(graph, choose_open_groups(graph) if open_groups is None else open_groups)
