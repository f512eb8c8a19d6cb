"""The row under the landscape that selects the plane for more than two variables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSizePolicy, QWidget

from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.combo_box import ValueComboBox

if TYPE_CHECKING:
    from gdexplorer.gui.features.landscape.projection import Projection
    from gdexplorer.problems.problem import Problem

_MAX_LISTED_VARIABLES = 2000
_PLANE_TITLES = {"slice": "Slice", "principal": "Principal components"}


class SliceRow(QWidget):
    """Edits `plane` and `axes` in the scene's view."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._axes = session, (0, 1)
        self._listed_variables: tuple[str, ...] = ()
        self._plane_box = ValueComboBox("Plane", _PLANE_TITLES)
        self._plane_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._plane_box.value_selected.connect(
            lambda plane: session.set_view(plane=plane, ranges=None)
        )
        self._axis_boxes = ValueComboBox("Across"), ValueComboBox("Up")
        self._note, self._conjunction = QLabel(), QLabel("and")
        self._note.setAccessibleName("Plane note")
        self._note.setMinimumWidth(1)
        self._note.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 0, 12, 4)
        layout.addStretch()
        across, up = self._axis_boxes
        for widget in (self._plane_box, self._note, across, self._conjunction, up):
            widget.setProperty("tone", "muted")
            widget.setProperty("chip", isinstance(widget, ValueComboBox))
            layout.addWidget(widget)
        layout.addStretch()
        for box in self._axis_boxes:
            box.value_selected.connect(self._select_axes)
        self.hide()

    def show_slice(self, problem: Problem, axes: tuple[int, ...]) -> None:
        """Offer the variables of `problem`, with `axes` selected."""
        from gdexplorer.scene.notation import format_variable_name  # deferred for a fast start-up

        self._axes = axes[0], axes[1]
        variables = problem.variables[: max(_MAX_LISTED_VARIABLES, max(axes) + 1)]
        for box, axis in zip(self._axis_boxes, axes, strict=True):
            if variables != self._listed_variables:
                box.set_options(dict(enumerate(map(format_variable_name, variables))))
            box.set_value(axis)
        self._listed_variables = variables
        self._show_plane("slice", "through this point, along")

    def show_principal_plane(self, projection: Projection | None) -> None:
        """Say how much of the path `projection` holds. It is None while it is being computed."""
        self._show_plane("principal", projection.format_note() if projection else "Working…")

    def _show_plane(self, plane: str, note: str) -> None:
        self._plane_box.set_value(plane)
        self._note.setText(note)
        for widget in (*self._axis_boxes, self._conjunction):
            widget.setVisible(plane == "slice")

    def _select_axes(self) -> None:
        x_axis, y_axis = (box.value for box in self._axis_boxes)
        self._session.set_view(axes=self._axes[::-1] if x_axis == y_axis else (x_axis, y_axis))
