"""The Data panel, which shows the models at the playhead on their data, and edits its points."""

from functools import partial

from PySide6.QtCore import QElapsedTimer, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy
from typing_extensions import override

from gdexplorer.gui.features.fit.base import FitView
from gdexplorer.gui.features.fit.data_geometry import (
    FitGeometry,
    ModelSnapshot,
    PlotKind,
    ScatterData,
    compute_geometry,
)
from gdexplorer.gui.features.fit.data_plot import DataPlot
from gdexplorer.gui.features.fit.point_editor import PointEditor
from gdexplorer.gui.model.session import PINNED_STYLE, Session
from gdexplorer.gui.plots.captions import draw_elided_text
from gdexplorer.gui.plots.scales import Range, clamp_range
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import ViewFigure
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.plan import Plan

_DENSE_SPEEDUP = 8  # of a matrix product over a formula, for each parameter
_ACCURACY_INTERVAL_MS = 120  # during playback, when a faster number could not be read
_EDITING_HELP = """Drag a point to move it. Push past the edge to go further.
Double-click empty space to add a point, or a point to type its values.
Right-click a point to delete it.
Keys: Shift+← and Shift+→ choose a point, Enter types it or a new one, Delete deletes it.
Your file is never changed, and Ctrl+Z undoes."""


class _ElidedLabel(QLabel):
    """A label that elides its text. Wrapping would resize the plot above it."""

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            rect, left = self.rect().toRectF(), Qt.AlignmentFlag.AlignLeft
            draw_elided_text(painter, rect, self.text(), themes.current.muted, 11.5, alignment=left)


class DataPanel(FitView):
    """A `DataPlot` with its `PointEditor`, above a line of row counts or editing hints."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot = DataPlot()
        self._editor = PointEditor(session, self.plot)
        self._data: ScatterData | None = None
        self._framed_source_key: object = None
        self._accuracy_clock = QElapsedTimer()

        self._note = _ElidedLabel(textFormat=Qt.TextFormat.PlainText)
        self._note.setToolTip(_EDITING_HELP)
        self._note.setAccessibleName("Data note")
        self._note.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._error_label = MessageLabel("Data message")
        self._error_label.setContentsMargins(10, 0, 10, 4)
        self._class_box = ValueComboBox("Class of new points")
        self._class_box.setProperty("chip", True)
        self._class_box.setToolTip("The class of the points that a double-click adds")
        self._class_box.setMinimumContentsLength(9)
        self._class_box.hide()
        footer = QHBoxLayout()
        footer.setContentsMargins(10, 0, 10, 3)
        footer.addWidget(self._note, 1)
        footer.addWidget(self._class_box)
        column = create_column_layout(self, [self.plot, self._error_label], spacing=0)
        column.setStretch(0, 1)
        column.addLayout(footer)

        self._class_box.value_selected.connect(self._editor.set_new_class)
        self._editor.changed.connect(self._update_footer)
        self.plot.view_changed.connect(self._resample_during_drag)
        session.loaded.connect(self._reset_framing)

    @override
    def get_figure(self) -> ViewFigure:
        return ViewFigure(self.plot, "Data")

    @override
    def show_fit(self, plan: Plan, fit: Fit) -> None:
        if self._data is None or self._data.plan is not plan:
            self._data = ScatterData(plan, fit)
            self._update_view_range(self._data)
        data, (selected, visible) = self._data, self._get_models(fit)
        view_range, previous = self.plot.requested_range, self.plot.fit_geometry
        compute = partial(compute_geometry, data, view_range, selected, visible, previous)
        parameter_count = max(
            model.fit.dimension // (_DENSE_SPEEDUP if model.fit.model.is_dense else 1)
            for model in (selected, *visible)
        )
        row_count = len(data.y) + data.evaluations_per_model * len(visible)
        if previous is None or previous.data.fit is not fit:
            row_count += len(fit.y)  # the least-squares solution may not be cached yet
        self.run_or_submit("geometry", compute, self._show_geometry, parameter_count, row_count)
        is_recent = previous is not None and previous.data is data
        is_recent = is_recent and not self._accuracy_clock.hasExpired(_ACCURACY_INTERVAL_MS)
        is_exported = self.window().testAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        can_wait = is_recent and self.session.playhead.is_playing and not is_exported
        if data.is_classification and not can_wait:
            self._accuracy_clock.start()
            score, show = selected.compute_accuracies, partial(self.plot.set_accuracies, fit)
            self.run_or_submit("accuracy", score, show, parameter_count, len(data.selection.y))

    def _get_models(self, fit: Fit) -> tuple[ModelSnapshot, list[ModelSnapshot]]:
        """Return the selected model, and the visible ones with a pinned one of the same columns."""
        session, progress, index = self.session, self.session.progress, self.session.playhead.index
        assert progress
        models = [
            ModelSnapshot(style, fit, run.points, run.clamp_to_finite(index))
            for style, run in enumerate(progress.runs)
        ]
        setups = session.scene.runs
        visible = [model for model, setup in zip(models, setups, strict=False) if setup.shown]
        if (pinned := progress.pinned) and (pinned_fit := pinned.plan.problem.fit):
            pinned_columns, columns = (
                (selection.x_names, selection.y_name, selection.class_names) if selection else None
                for selection in (pinned.plan.selection, progress.plan.selection)
            )
            if pinned_columns == columns:
                iterate = pinned.run.points, pinned.run.clamp_to_finite(index)
                visible.insert(0, ModelSnapshot(PINNED_STYLE, pinned_fit, *iterate))
        return models[session.selected_index], visible

    def _show_geometry(self, geometry: FitGeometry) -> None:
        data, previous = geometry.data, self.plot.data
        self.plot.set_fit_geometry(geometry)
        if data is previous:
            return
        rows_key = data.source_key, len(data.selection.y)
        if previous and (previous.source_key, len(previous.selection.y)) != rows_key:
            self._editor.clear_selection()
        self._class_box.setVisible(data.kind is PlotKind.DECISION_REGIONS and data.is_editable)
        if data.is_classification:
            self._class_box.set_options({i: f"Add {t}" for i, t in enumerate(data.class_titles)})
            self._class_box.set_value(self._editor.new_class)
        self._update_footer()

    def _update_view_range(self, data: ScatterData) -> None:
        """Frame `data`, unless the current range still fits it, so that edits are visible."""
        bounds, padding = data.bounds, 0.16 if len(data.y) < 12 else 0.07
        x, y = (
            (low - padding * (high - low), high + padding * (high - low))
            for low, high in (clamp_range(*each) for each in bounds)
        )
        still_fits = all(map(_is_range_usable, self.plot.requested_range, bounds, (x, y)))
        if data.source_key != self._framed_source_key or not (still_fits or self._editor.drag):
            self._framed_source_key = data.source_key
            self.plot.set_home_range(x, y)

    def _resample_during_drag(self) -> None:
        geometry = self.plot.fit_geometry
        if self._editor.drag and geometry and geometry.view_range != self.plot.requested_range:
            self.show_index()

    def _reset_framing(self) -> None:
        self._framed_source_key = None

    def _update_footer(self) -> None:
        editor, data = self._editor, self.plot.data
        self._error_label.setText(editor.error)
        if data is None:
            return
        selection = data.selection
        if editor.line_edit.isVisible():
            coding = f" (1 is {selection.class_names[1]})" if data.is_classification else ""
            column_names = ", ".join((*selection.x_names, selection.y_name))
            parts = [f"Type {column_names}{coding}, then Enter"]
        elif editor.drag:
            parts = ["Push past the edge to go further"]
        elif editor.hovered_index is not None:
            parts = ["Drag it", "double-click to type it", "right-click to delete it"]
        else:
            hint = "drag to edit" if data.is_editable else "too many to edit"
            # The class box says that points can be edited, and leaves no room for the hint.
            parts = _format_row_counts(data) + [hint] * self._class_box.isHidden()
        self._note.setText(" · ".join(parts))


def _is_range_usable(current: Range, bounds: Range, padded: Range) -> bool:
    """Return whether `current` contains `bounds` and is less than twice as wide as `padded`."""
    contains_data = current[0] < bounds[0] and bounds[1] < current[1]
    return contains_data and current[1] - current[0] < 2 * (padded[1] - padded[0])


def _format_row_counts(data: ScatterData) -> list[str]:
    row_count = len(data.selection.y)
    parts = [f"{row_count:,} row{'s' * (row_count > 1)}"]
    if data.selection.dropped_row_count:
        parts.append(f"{data.selection.dropped_row_count:,} dropped")
    if data.fit.holdout:
        parts.append(f"{len(data.fit.held_out_y):,} held out")
    if len(data.y) < row_count:
        parts.append(f"{len(data.y):,} drawn")
    return parts
