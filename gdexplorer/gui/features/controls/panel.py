"""The controls panel: four main controls, notes on automatic choices, and the More sections."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QScrollArea, QWidget
from typing_extensions import override

from gdexplorer.errors import InputError
from gdexplorer.gui.features.controls.function_field import FunctionField
from gdexplorer.gui.features.controls.notes import NotesBox
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.combo_box import GroupHeading, ValueComboBox
from gdexplorer.gui.widgets.fields import Field, create_column_layout
from gdexplorer.gui.widgets.slider_field import SliderField
from gdexplorer.optimizers.registry import PLAIN_DESCENT
from gdexplorer.problems.losses import LOSSES
from gdexplorer.ranges import MAX_ITERATIONS
from gdexplorer.scene import edits
from gdexplorer.scene.scene import CONTROLS, Scene

if TYPE_CHECKING:
    from gdexplorer.gui.features.controls.optimizer_section import OptimizerSection
    from gdexplorer.gui.features.controls.problem_section import ProblemSection
    from gdexplorer.scene.plan import Plan

_IMPORTED_NOTE = "The selected run is an imported path, which has no settings."
_NO_LOSS_NOTE = "A loss scores a model on data. Choose one to fit the iris flowers."


class ControlsPanel(QScrollArea):
    """Edits the session's scene, and shows each validation error at the field that caused it.

    Parameters
    ----------
    session : Session
        The session to edit.
    button_row : QHBoxLayout
        The row that the panel places under the main controls, with the More button in it.
    """

    columns_requested = Signal()

    def __init__(self, session: Session, button_row: QHBoxLayout) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Controls")
        self._session = session
        self._displayed_run: object = None
        self.function = FunctionField(session)
        self.loss_box = ValueComboBox("Loss", _get_loss_options())
        self.loss_box.setPlaceholderText("None: f is given")
        self.loss = Field("Loss", self.loss_box)
        self.step_size = SliderField("Step size", 1e-4, 10)
        self.iterations = SliderField("Iterations", 1, 1e5, is_integer=True, maximum=MAX_ITERATIONS)
        self._run_label = MessageLabel("Run being edited", tone="muted")
        self.more_button = create_button("More")
        self.more_button.setCheckable(True)
        button_row.addWidget(self.more_button)
        self._plain_descent_button = create_button(
            "Use plain, unscaled descent", lambda: session.edit(_use_plain_descent), "chip"
        )
        self._plain_descent_button.hide()
        self._notes = NotesBox()
        self._more = QWidget()
        self._more.hide()
        self._more_column = create_column_layout(self._more, [], spacing=14)
        self._rule_group: QWidget | None = None
        self._sections: list[ProblemSection | OptimizerSection] = []
        self._controls: dict[str, QWidget] = {
            "function": self.function,
            "loss": self.loss,
            "step_size": self.step_size,
            "iterations": self.iterations,
            "more": self.more_button,
        }

        content = QWidget()
        main = [self.function, self.loss, self._run_label, self.step_size, self.iterations]
        self._notes_key: object = None
        self._column = column = create_column_layout(content, main, spacing=12)
        column.setContentsMargins(12, 10, 12, 10)
        column.addLayout(button_row)
        # The notes come last, so that no control moves when they change.
        for widget in (self._more, self._plain_descent_button, self._notes):
            column.addWidget(widget)
        column.addStretch()
        self.setWidget(content)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

        self.loss_box.value_selected.connect(self._set_loss)
        self.step_size.value_changed.connect(self._set_step_size)
        self.iterations.value_changed.connect(self._set_iterations)
        for slider in (self.step_size, self.iterations):
            slider.drag_started.connect(session.begin_drag)
            slider.drag_finished.connect(session.end_drag)
        self.more_button.toggled.connect(self._set_more_visible)
        session.scene_changed.connect(self._update_visibility)
        session.progressed.connect(self._show_progress)
        session.validation_failed.connect(self._show_error)
        self._show_scene(session.scene)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._show_notes()

    def _show_scene(self, scene: Scene) -> None:
        self.function.show_scene(scene)
        self.loss_box.set_value(scene.loss)
        self.loss.set_error("")
        self._show_loss_note(scene)
        self.loss_box.setToolTip(LOSSES[scene.loss].description if scene.loss else _NO_LOSS_NOTE)
        self.step_size.label.setText(f"Step size {'α' if scene.is_fit else 'μ'}\n(learning rate)")
        if scene.selected_run.step_size is not None:
            self.step_size.set_value(scene.selected_run.step_size)
        if scene.iterations is not None:
            self.iterations.set_value(scene.iterations)
        self._show_sections(scene)
        self.step_size.setEnabled(scene.selected_run.path is None)
        self.iterations.setEnabled(not all(run.path for run in scene.runs))

    def _show_sections(self, scene: Scene) -> None:
        """Update More. For a function the optimizer comes first, so that it needs no scrolling."""
        column, index = self._more_column, int(scene.is_fit)
        if self._rule_group and column.indexOf(self._rule_group) != index:
            column.removeWidget(self._rule_group)
            column.insertWidget(index, self._rule_group)
        for section in self._sections:
            section.show_scene(scene)

    def _show_loss_note(self, scene: Scene) -> None:
        """Explain an unused Loss control, unless More needs the room for the optimizer."""
        self.loss.note.setText(_NO_LOSS_NOTE if self._more.isHidden() and not scene.is_fit else "")

    def _show_progress(self) -> None:
        session, progress = self._session, self._session.progress
        if not session.is_current or progress is None:
            return  # A stale result must not move a slider that is being dragged.
        plan, index = progress.plan, session.selected_index
        if (plan, index) != self._displayed_run:
            self._displayed_run = plan, index
            self._show_scene(session.resolved_scene)
            text = f"Editing {plan.labels[index]}" if len(plan.labels) > 1 else ""
            self._run_label.setText(_IMPORTED_NOTE if index in plan.imported_runs else text)
        self._show_notes()
        if progress.is_finished:
            curvature = progress.diagnoses[index].curvature
            marks = (curvature.optimal_step_size, "best"), (curvature.stable_step_size, "limit")
            # Both step sizes are derived for plain descent only.
            is_plain = session.run.config and session.run.config.optimizer_spec.properties.is_plain
            self.step_size.set_marks([(size, label) for size, label in marks if size and is_plain])

    def _show_notes(self) -> None:
        """Show the plan's notes, unless a lesson page or the teacher has hidden More."""
        if self._session.progress is None:
            return
        plan = self._session.progress.plan
        is_shown = "more" not in self._session.scene.view.hidden_controls
        explicit = _describe_explicit_choices(plan)
        can_reset = bool(explicit) or plan.departs_from_plain_descent
        self._plain_descent_button.setVisible(is_shown and can_reset)
        notes = [*explicit, *plan.notes] if is_shown else []
        key = notes, self.size(), self._more.isHidden(), can_reset
        if key != self._notes_key:
            self._notes_key = key
            self._notes.hide()
            column, margins = self._column, self._column.contentsMargins()
            used_height = max(column.heightForWidth(self.width()), column.sizeHint().height())
            # With More open, the panel scrolls anyway.
            height = self.height() - used_height - column.spacing()
            width = self.width() - margins.left() - margins.right()
            self._notes.set_notes(notes, width, height if self._more.isHidden() else math.inf)

    def _update_visibility(self) -> None:
        hidden = self._session.scene.view.hidden_controls
        for name, control in self._controls.items():
            control.setVisible(name not in hidden)
        self.setVisible(not set(hidden) >= set(CONTROLS))
        if "more" in hidden:
            self.more_button.setChecked(False)

    def _show_error(self, error: InputError) -> None:
        fields: dict[str, Field | SliderField] = {
            "step_size": self.step_size,
            "iterations": self.iterations,
            "loss": self.loss,
        }
        resolved = self._session.resolved_scene
        self.loss_box.set_value(resolved.loss)
        for section in self._sections:
            fields |= {name: field for name, field in section.fields.items() if field.isVisible()}
            section.show_scene(resolved)
        field = fields.get(error.field, self.function)
        self.show()
        field.show()
        field.set_error(str(error))
        self.ensureWidgetVisible(field)

    def _set_more_visible(self, is_visible: bool) -> None:
        if is_visible and not self._sections:
            # Imported on first use, to keep start-up fast.
            from gdexplorer.gui.features.controls.optimizer_section import OptimizerSection
            from gdexplorer.gui.features.controls.problem_section import ProblemSection

            problem_section = ProblemSection(self._session, self.columns_requested.emit)
            optimizer_section = OptimizerSection(self._session)
            self._sections = [problem_section, optimizer_section]
            self._rule_group = optimizer_section.rule_group
            for widget in (problem_section, self._rule_group, optimizer_section):
                self._more_column.addWidget(widget)
            self._show_sections(self._session.resolved_scene)
        self._more.setVisible(is_visible)
        self._show_loss_note(self._session.scene)
        self._show_notes()

    def _set_loss(self, loss: str) -> None:
        session = self._session
        scene = edits.set_loss(session.scene, session.resolved_scene, loss)
        (session.edit if scene.is_fit == session.scene.is_fit else session.load)(scene)

    def _keep_automatic_choices(self, scene: Scene) -> Scene:
        """Return `scene` with the displayed automatic choices fixed, so an edit keeps them."""
        if not self._session.is_current:  # The displayed choices may be another problem's.
            return scene
        return edits.keep_automatic_choices(scene, self._session.resolved_scene)

    def _set_step_size(self, step_size: float) -> None:
        self._session.edit(
            lambda scene: self._keep_automatic_choices(scene).with_run(
                scene.selected_index, step_size=step_size
            )
        )

    def _set_iterations(self, iterations: int) -> None:
        self._session.edit(
            lambda scene: replace(self._keep_automatic_choices(scene), iterations=iterations)
        )


def _describe_explicit_choices(plan: Plan) -> list[str]:
    """Name a single fit's explicit departures from plain descent, which only More would show.

    An automatic choice becomes explicit when the user sets the step size or the iterations.
    """
    scene, spec = plan.scene, plan.configs[0].optimizer_spec
    if not scene.is_fit or len(scene.runs) > 1:
        return []
    notes = ["The features are standardized."] if scene.standardize else []
    if scene.runs[0].optimizer and not spec.properties.is_plain:
        notes.append(f"Optimizer: {spec.optimizer.title}.")
    return notes


def _use_plain_descent(scene: Scene) -> Scene:
    """Reset the automatic choices and, for a single run, the explicit ones."""
    if len(scene.runs) == 1:
        scene = edits.set_optimizer(edits.change_scaling(scene, standardize=False), PLAIN_DESCENT)
    return edits.use_plain_descent(scene)


def _get_loss_options() -> dict[str, str]:
    options: dict[str, str] = {}
    for name, loss in LOSSES.items():
        heading = GroupHeading("For classes" if loss.is_classification else "For measurements")
        options |= {heading: heading, name: loss.title}
    return options
