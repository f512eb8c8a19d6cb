"""The history chart on the session's playhead, with controls for its quantity and scales."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QToolButton
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.features.history.rate_text import format_rates
from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.model.session import PINNED_STYLE, Session
from gdexplorer.gui.plots.history_chart import HistoryChart, HistoryOptions, Quantity
from gdexplorer.gui.theme import MARKERS
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView, ViewFigure

if TYPE_CHECKING:
    from gdexplorer.analysis.convergence import Convergence

_TASK_KEY = "convergence"


class HistoryView(SessionView):
    """The history of the session's runs. Its state is the chart's `HistoryOptions`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setAccessibleName("History")
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self.chart = chart = HistoryChart()
        self._quantity_box = QComboBox()
        self._quantity_box.setAccessibleName("History shows")
        self._quantity_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._quantity_box.setProperty("chip", True)
        self._quantity_box.addItems(list(Quantity))
        self._log_x_button = _create_toggle("log x", "Logarithmic iteration axis")
        self._log_y_button = _create_toggle("log y", "Logarithmic value axis")
        self._epochs_button = _create_toggle("epochs", "Count epochs")
        self._epochs_button.hide()
        controls = QHBoxLayout()
        controls.setContentsMargins(8, 8, 8, 0)
        controls.setSpacing(4)
        controls.addWidget(self._quantity_box)
        controls.addStretch()
        controls.addWidget(self._epochs_button)
        controls.addWidget(self._log_x_button)
        controls.addWidget(self._log_y_button)
        self.rate_note = MessageLabel("Convergence rate", "plain")
        self.rate_note.setContentsMargins(10, 0, 10, 4)
        column = create_column_layout(self, [chart, self.rate_note], spacing=0)
        column.setStretch(0, 1)
        column.insertLayout(0, controls)
        self._analyzed_runs: list[
            object
        ] = []  # the `run_id`s that `_convergence` was requested for
        self._convergence: dict[int, Convergence | None] | None = None  # by the run's style

        self._quantity_box.currentTextChanged.connect(self.set_quantity)
        self._log_x_button.clicked.connect(
            lambda log: self.set_state(chart.options._replace(log_x=log))
        )
        self._log_y_button.clicked.connect(
            lambda log: self.set_state(chart.options._replace(log_y=log))
        )
        self._epochs_button.clicked.connect(
            lambda is_on: self.set_state(chart.options._replace(counts_epochs=is_on))
        )
        session.loaded.connect(self._discard_errors)
        chart.index_selected.connect(session.playhead.seek)
        chart.scales_changed.connect(self._show_scales)

    def set_quantity(self, quantity: str) -> None:
        """Plot `quantity`. If it is a different one, the values select the y scale again."""
        if quantity != self.chart.options.quantity:
            self.set_state(self.chart.options._replace(quantity=Quantity(quantity), log_y=None))

    @override
    def get_state(self) -> HistoryOptions:
        return self.chart.options

    @override
    def set_state(self, state: object) -> None:
        assert isinstance(state, HistoryOptions)
        self.chart.options = state
        self._update_errors()
        self.chart.rebuild_paths()
        self._quantity_box.setCurrentText(state.quantity)

    @override
    def get_figure(self) -> ViewFigure:
        assert self.session.progress
        problem, title = self.session.progress.plan.problem, str(self.chart.options.quantity)
        if title == Quantity.LOSS:
            title = f"{'Loss' if problem.fit else 'Value of'} {problem.value_symbol}"
        return ViewFigure(self.chart, title, self.rate_note.text())

    @override
    def show_runs(self) -> None:
        from gdexplorer.scene.notation import format_variable_name  # deferred for a fast start-up

        session, progress, chart = self.session, self.session.progress, self.chart
        assert progress
        variables = progress.plan.problem.variables[: len(MARKERS)]  # the chart draws no more
        chart.parameter_names = list(map(format_variable_name, variables))
        runs = [*progress.runs, *([progress.pinned.run] if progress.pinned else [])]
        epoch_lengths = {run.steps_per_epoch for run in runs}
        has_epochs = len(epoch_lengths) == 1 and epoch_lengths != {1}
        chart.steps_per_epoch = runs[0].steps_per_epoch if has_epochs else None
        self._epochs_button.setVisible(has_epochs)
        had_extras = chart.held_out_loss or chart.options.quantity.needs_optimum
        is_stale = had_extras or chart.is_revealed != session.is_revealed
        chart.held_out_loss = (
            progress.held_out[session.selected_index] if progress.held_out else None
        )
        chart.is_revealed = session.is_revealed
        self._update_errors()
        tracks = session.get_tracks(original_units=True)
        if is_stale or chart.held_out_loss or not chart.is_showing(tracks):
            chart.set_trajectories(tracks)

    @override
    def show_index(self) -> None:
        if self.chart.is_revealed != self.session.is_revealed:
            self._update_errors()
        self.chart.set_revealed(self.session.is_revealed)
        self.chart.set_index(self.session.playhead.index)

    def _discard_errors(self) -> None:
        self.session.tasks.cancel(_TASK_KEY)
        self._analyzed_runs, self._convergence = [], None

    def _update_errors(self) -> None:
        """Give the chart the errors that its quantity needs, computing them in the background."""
        session, progress, quantity = (
            self.session,
            self.session.progress,
            self.chart.options.quantity,
        )
        self.chart.error_curves = {}
        if not (quantity.needs_optimum and progress):
            self.rate_note.setText("")
            return
        runs = dict(enumerate(progress.runs))
        runs |= {PINNED_STYLE: progress.pinned.run} if progress.pinned else {}
        run_ids = [run.run_id for run in runs.values()]

        def analyze_runs(token: CancellationToken) -> dict[int, Convergence | None]:
            from gdexplorer.analysis.convergence import compute_convergence

            return {style: compute_convergence(run, token) for style, run in runs.items()}

        def show_result(convergence: dict[int, Convergence | None]) -> None:
            self._convergence = convergence
            self.refresh()

        # The previous curves stay until the new ones arrive, so that a drag does not flicker.
        if progress.is_finished and run_ids != self._analyzed_runs:
            self._analyzed_runs = run_ids
            session.tasks.submit(_TASK_KEY, analyze_runs, show_result, keep_first=True)
        if not all(run.is_finished for run in progress.runs):
            self._convergence = None
        for style, result in (self._convergence or {}).items():
            is_gap = quantity is Quantity.VALUE_GAP
            if result and (curve := result.value_gap if is_gap else result.distance):
                self.chart.error_curves[style] = curve
        self.rate_note.setText(self._describe_rate(progress.plan.labels))

    def _describe_rate(self, labels: list[str]) -> str:
        index = self.session.selected_index
        if self._convergence is None or index not in self._convergence:
            return "Finding the optimum…"
        prefix = f"{labels[index]}: " * (len(labels) > 1)
        if not self._convergence[index]:
            return f"{prefix}No optimum could be certified for this run."
        if not (curve := self.chart.error_curves.get(index)):
            return f"{prefix}Many points are optimal, so there is no single x*."
        if not self.session.is_revealed:
            return "How fast will it shrink?"
        values = [result.optimal_value for result in self._convergence.values() if result]
        are_different = max(values) - min(values) > 1e-9 * max(*map(abs, values), 1.0)
        suffix = " Each run is measured from its own optimum." * are_different
        return prefix + format_rates(curve) + suffix

    def _show_scales(self) -> None:
        self._log_x_button.setChecked(self.chart.x_scale.log)
        self._log_y_button.setChecked(self.chart.y_scale.log)


def _create_toggle(text: str, name: str) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setCheckable(True)
    button.setAccessibleName(name)
    button.setToolTip(name)
    button.setProperty("chip", True)
    set_keyboard_focus_only(button)
    return button
