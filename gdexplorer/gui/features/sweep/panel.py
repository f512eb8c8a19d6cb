"""The panel that sweeps the selected run's step size, alone or with a second setting."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget
from typing_extensions import override

from gdexplorer.analysis.landscape.sweep import (
    BandKind,
    Sweep,
    compute_sweep_range,
    iter_refined_sweeps,
)
from gdexplorer.analysis.landscape.sweep_map import (
    SweepAxis,
    SweepMap,
    iter_sweep_maps,
    list_sweep_axes,
)
from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.features.sweep.chart import SweepChart
from gdexplorer.gui.features.sweep.map_chart import SweepMapChart
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView, ViewFigure
from gdexplorer.number_text import format_number
from gdexplorer.scene import edits
from gdexplorer.scene.scene import Scene

_TASK_KEY = "sweep"


class SweepPanel(SessionView):
    """The sweep's chart or map, above a sentence that summarizes it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.chart, self.note = SweepChart(), MessageLabel("Sweep summary", "muted")
        self.note.setContentsMargins(10, 0, 10, 4)
        self._inputs: tuple[object, ...] = ()  # of the last sweep, with the problem first
        self._swept_settings: tuple[float, ...] = ()
        self.map_chart, self._stack = SweepMapChart(), QStackedWidget()
        self._axis: SweepAxis | None = None
        self._axis_box = ValueComboBox("Second axis")
        self._axis_box.setProperty("chip", True)
        self._axis_box.setToolTip("Sweep a second setting together with the step size")
        header = QHBoxLayout()
        header.setContentsMargins(8, 4, 8, 0)
        header.addWidget(self._axis_box, 1)
        column = create_column_layout(self, [self._stack, self.note], spacing=0)
        column.setStretch(0, 1)
        column.insertLayout(0, header)
        self._axis_box.value_selected.connect(
            lambda name: session.set_view(sweep_axis=name or None)
        )
        self.map_chart.cell_selected.connect(self._set_cell)
        self.chart.step_size_selected.connect(self._set_step_size)
        for chart in (self.chart, self.map_chart):
            self._stack.addWidget(chart)
            chart.drag_started.connect(session.begin_drag)
            chart.drag_finished.connect(session.end_drag)

    @override
    def get_figure(self) -> ViewFigure:
        return ViewFigure(self.map_chart if self._axis else self.chart, "Sweep", self.note.text())

    @override
    def show_runs(self) -> None:
        run, view = self.session.run, self.session.scene.view
        axes = {a.name: a for a in list_sweep_axes(run.problem, run.config)} if run.config else {}
        self._axis = axes.get(view.sweep_axis or "")
        options = {"": "Step size alone"} | {name: f"Step size and {name}" for name in axes}
        self._axis_box.set_options(options)
        self._axis_box.set_value(self._axis.name if self._axis else "")
        self._axis_box.setVisible(bool(axes) and "more" not in view.hidden_controls)
        self._stack.setCurrentWidget(self.map_chart if self._axis else self.chart)
        if run.config is None:
            self.session.tasks.cancel(_TASK_KEY)
            self._inputs = ()
            self._show_message("An imported path has no step size to sweep.")
        elif self._axis:
            self._request_map(self._axis)
        else:
            self._request_sweep()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self.session.tasks.cancel(_TASK_KEY)
        self._inputs = ()

    def _request_map(self, axis: SweepAxis) -> None:
        assert self.session.progress
        plan, index = self.session.progress.plan, self.session.selected_index
        problem, start, config = plan.problem, plan.starts[index], plan.configs[index]
        self.map_chart.set_settings(config.step_size, axis.current, index)
        shown = self.map_chart.sweep_map
        is_covered = not shown or (
            0.9 * shown.step_sizes[0] <= config.step_size <= 1.1 * shown.step_sizes[-1]
            and shown.values[0] <= axis.current <= shown.values[-1]
        )
        # Neither swept setting is an input, so a click leaves the map as it is.
        inputs = problem, axis.name, start.tobytes(), axis.remove_from(config)
        settings = config.step_size, axis.current
        if inputs == self._inputs and (is_covered or settings == self._swept_settings):
            return
        if inputs[:2] != self._inputs[:2]:
            self.session.tasks.cancel(_TASK_KEY)
            self._show_message("Trying settings…")
        self._inputs, self._swept_settings = inputs, settings

        def show_map(result: SweepMap) -> None:
            self.map_chart.set_axis_labels("Step size", axis.name)
            self.map_chart.set_map(result)
            self.note.setText(_format_map_summary(result, axis.name, config.iterations))

        task, tasks = partial(iter_sweep_maps, problem, start, config, axis), self.session.tasks
        tasks.submit(_TASK_KEY, task, show_map, self._show_message, keep_first=True)

    def _request_sweep(self) -> None:
        assert self.session.progress
        plan, index = self.session.progress.plan, self.session.selected_index
        problem, start, config = plan.problem, plan.starts[index], plan.configs[index]
        step_size, shown = config.step_size, self.chart.sweep
        self.chart.set_step_size(step_size, index)
        # A new step size needs a new sweep only if it is outside the swept range.
        is_covered = (
            not shown or 0.999 * shown.step_sizes[0] <= step_size <= 1.001 * shown.step_sizes[-1]
        )
        inputs = problem, start.tobytes(), replace(config, step_size=1.0)
        if inputs == self._inputs and (is_covered or (step_size,) == self._swept_settings):
            return
        if problem not in self._inputs[:1]:
            self.session.tasks.cancel(_TASK_KEY)
            self._show_message("Trying step sizes…")
        self._inputs, self._swept_settings = inputs, (step_size,)

        def generate_sweeps(token: CancellationToken) -> Iterator[Sweep]:
            step_range = compute_sweep_range(problem, start, config)
            return iter_refined_sweeps(problem, start, config, step_range, token)

        def show_sweep(sweep: Sweep) -> None:
            self.chart.set_axis_labels("Step size", "Final f" if problem.maximize else "Final loss")
            self.chart.set_sweep(sweep, problem.sign)
            self.note.setText(_format_summary(sweep, config.iterations))

        tasks = self.session.tasks
        tasks.submit(_TASK_KEY, generate_sweeps, show_sweep, self._show_message, keep_first=True)

    def _show_message(self, message: str | InputError) -> None:
        self.map_chart.set_map(None)
        self.chart.set_sweep(None)
        self.note.setText(str(message))

    def _set_step_size(self, step_size: float) -> None:
        self.session.edit(lambda scene: scene.with_run(scene.selected_index, step_size=step_size))

    def _set_cell(self, step_size: float, value: float) -> None:
        axis, resolved = self._axis, self.session.resolved_scene

        def apply_settings(scene: Scene) -> Scene:
            assert axis
            changes = {"step_size": step_size, axis.field: axis.encode(value)}
            scene = replace(
                edits.freeze_step_sizes(scene, resolved), iterations=resolved.iterations
            )
            return scene.with_run(scene.selected_index, **changes)

        if axis:
            self.session.edit(apply_settings)


def _format_map_summary(result: SweepMap, name: str, iterations: int) -> str:
    suffix = f" (in the first {result.iterations:,} steps)" * (result.iterations < iterations)
    if result.best_cell is None:
        return f"No setting improves on the start{suffix}."
    row, column = result.best_cell
    step_size, value = format_number(result.step_sizes[column]), format_number(result.values[row])
    return (
        f"Best{suffix}: step {step_size}, {name} {value}. Darker is better, and hatched does not "
        "improve on the start."
    )


def _format_summary(sweep: Sweep, iterations: int) -> str:
    if sweep.is_unbounded_below:
        return "From this start the objective improves without bound, so no step size is best."
    if not sweep.bands:
        return "No step size changes the loss from this start."
    bands = {band.kind: band for band in sweep.bands}
    text = "No step size helps"
    if good := bands.get(BandKind.GOOD):
        text = f"Good from {format_number(good.low, 2)} to {format_number(good.high, 3)}"
    if diverging := bands.get(BandKind.DIVERGING):
        text += f"; diverges past {format_number(diverging.low, 3)}"
    if sweep.iterations < iterations:
        text += f" (in the first {sweep.iterations:,} steps)"
    return text + "."
