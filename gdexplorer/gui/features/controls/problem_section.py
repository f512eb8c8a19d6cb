"""The More section for the start, and for the settings of a function or a fit."""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from functools import partial

from PySide6.QtWidgets import QWidget

from gdexplorer.gui.features.controls.data_fields import DataFields
from gdexplorer.gui.features.controls.network_fields import NetworkFields
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import (
    CheckBoxField,
    Field,
    TextField,
    create_column_layout,
    format_optional_number,
)
from gdexplorer.number_text import format_number, parse_point, parse_setting
from gdexplorer.problems.bounds import format_bounds, parse_bounds
from gdexplorer.scene import edits
from gdexplorer.scene.scene import FIT_FIELDS, Scene

_MAX_TYPED_COORDINATES = 2_000  # A longer start would not fit in its field.
_MIN_REPORTED_GAIN = 1.05  # The ratio of condition numbers below which no gain is mentioned.


class _ModelChoice(Enum):
    LINEAR = "Linear"
    NETWORK = "Network"
    CUSTOM = "Your own formula"


_BUILTIN_MODELS = {_ModelChoice.LINEAR: "linear", _ModelChoice.NETWORK: "network"}


class ProblemSection(QWidget):
    """Shows only the fields that apply to the current problem.

    Attributes
    ----------
    fields : dict
        The field that shows the errors of each scene attribute.
    """

    def __init__(self, session: Session, choose_columns: Callable[[], object]) -> None:
        super().__init__()
        self._session = session
        # The settings of the last unstandardized fit, and its condition number.
        self._unscaled_fit: tuple[list[object], float | None] = ([], None)
        edit = session.edit
        self.start = TextField("Start", self._set_start, "automatic", inline=False)
        self.start.box.setMaxLength(100_000)
        self.maximize = CheckBoxField(
            "Maximize", lambda is_checked: edit(partial(replace, maximize=is_checked))
        )
        self.standardize = CheckBoxField(
            "Standardize",
            lambda is_checked: edit(partial(edits.change_scaling, standardize=is_checked)),
        )
        self.gain = MessageLabel("Gain from standardizing", tone="good")
        self.standardize.column.addWidget(self.gain)
        self.sum = CheckBoxField(
            "Sum, not mean", lambda is_checked: edit(partial(edits.change_scaling, sum=is_checked))
        )
        self.columns = create_button("Choose columns…", choose_columns, name="Choose columns")
        self.model_box = ValueComboBox("Model", {choice: choice.value for choice in _ModelChoice})
        self.model_box.value_selected.connect(self._select_model)
        self.model = Field("Model", self.model_box)
        self.formula = TextField("Model formula", self._set_model, "a*exp(-b*x) + c", inline=False)
        self.formula.label.hide()
        self.network = NetworkFields(session)
        self.l2 = TextField("L2", partial(self._set_number, "l2"), "0")
        self.l1 = TextField("L1", partial(self._set_number, "l1"), "0")
        self.bounds = TextField("Bounds", self._set_bounds, "none, or -1:1, 0:", inline=False)
        self.bounds.box.setMaxLength(100_000)
        self.early_stopping = TextField("Early stopping", self._set_early_stopping, "off")
        self.early_stopping.box.setToolTip(
            "Stop after this many epochs with no lower held-out loss, and keep the best iterate."
        )
        self.holdout = TextField("Share held out", partial(self._set_number, "holdout"), "0")
        self.data_fields = DataFields(session)
        self.fields: dict[str, Field] = {
            **self.data_fields.fields,
            "standardize": self.standardize,
            "start": self.start,
            "maximize": self.maximize,
            "model": self.formula,
            **self.network.fields,
            "l2": self.l2,
            "l1": self.l1,
            "bounds": self.bounds,
            "early_stopping": self.early_stopping,
            "holdout": self.holdout,
        }
        create_column_layout(
            self,
            [
                *(
                    self.standardize,
                    self.start,
                    self.bounds,
                    self.maximize,
                    self.model,
                    self.formula,
                ),
                self.data_fields,
                *(self.network, self.l2, self.l1, self.holdout),
                *(self.early_stopping, self.sum),
                self.columns,
            ],
        )
        session.progressed.connect(self._show_condition_number)

    def show_scene(self, resolved: Scene) -> None:
        """Display the values of `resolved`, the scene of the session's current result."""
        choice = self._get_model_choice()
        self.data_fields.show_scene(resolved)
        start = resolved.selected_run.start or resolved.start or ()
        self.start.setVisible(len(start) <= _MAX_TYPED_COORDINATES)
        shown = start if len(start) <= _MAX_TYPED_COORDINATES else ()
        self.start.set_text(", ".join(f"{coordinate:.10g}" for coordinate in shown))
        self.maximize.box.setChecked(bool(resolved.maximize))
        self.maximize.setVisible(isinstance(resolved.function, str))
        for widget in (self.model, self.holdout, self.sum, self.columns):
            widget.setVisible(resolved.is_fit)
        for widget in (self.standardize, self.l2, self.l1):
            widget.setVisible(choice in _BUILTIN_MODELS)
        self.network.setVisible(choice is _ModelChoice.NETWORK)
        if choice is _ModelChoice.NETWORK:
            self.network.show_scene(resolved)
        self.formula.setVisible(choice is _ModelChoice.CUSTOM)
        self.standardize.box.setChecked(bool(resolved.standardize))
        self.sum.box.setChecked(resolved.sum)
        self.model_box.set_value(choice)
        self.formula.set_text(resolved.model if choice is _ModelChoice.CUSTOM else "")
        self.l2.set_text(format_optional_number(resolved.l2 or None))
        self.l1.set_text(format_optional_number(resolved.l1 or None))
        self.bounds.set_text(format_bounds(resolved.bounds or ()))
        self.bounds.setVisible(choice is not _ModelChoice.NETWORK or bool(resolved.bounds))
        self.early_stopping.set_text(format_optional_number(resolved.early_stopping))
        self.early_stopping.setVisible(bool(resolved.holdout))
        self.holdout.set_text(format_optional_number(resolved.holdout or None))
        self._show_condition_number()

    def _get_model_choice(self) -> _ModelChoice | None:
        progress = self._session.progress
        fit = progress.plan.problem.fit if progress else None
        if fit is None:
            return None
        if fit.model.is_custom:
            return _ModelChoice.CUSTOM
        return _ModelChoice.NETWORK if fit.model.is_network else _ModelChoice.LINEAR

    def _show_condition_number(self) -> None:
        progress = self._session.progress
        if not (progress and progress.is_finished):
            return
        scene = progress.plan.resolved
        current = progress.diagnoses[self._session.selected_index].curvature.condition_number
        settings = [getattr(scene, key) for key in (*FIT_FIELDS, "seed") if key != "standardize"]
        if not scene.standardize:
            self._unscaled_fit = settings, current
        unscaled = self._unscaled_fit[1] if self._unscaled_fit[0] == settings else None
        note = gain = ""
        if current:
            note = f"Condition number {_format_condition_number(current)}"
            if unscaled and unscaled > _MIN_REPORTED_GAIN * current:
                gain = f"down from {_format_condition_number(unscaled)}"
        self.standardize.note.setText(note)
        self.gain.setText(gain)

    def _set_start(self, text: str) -> None:
        self._session.edit(
            lambda scene: scene.with_start(
                scene.selected_index, parse_point(text, "start") if text else None
            )
        )

    def _set_number(self, field: str, text: str) -> None:
        def change(scene: Scene) -> Scene:
            scene = scene.with_options(**{field: parse_setting(text or "0", field)})
            return scene if scene.holdout else replace(scene, early_stopping=None)

        self._session.edit(change)

    def _set_bounds(self, text: str) -> None:
        self._session.edit(
            lambda scene: edits.set_bounds(scene, parse_bounds(text) if text else None)
        )

    def _set_early_stopping(self, text: str) -> None:
        self._session.edit(
            lambda scene: scene.with_options(
                early_stopping=parse_setting(text, "early_stopping") if text else None
            )
        )

    def _select_model(self, choice: _ModelChoice) -> None:
        has_one_feature = len(self._session.resolved_scene.x) == 1
        example = "a*x + b" if has_one_feature else "a*x1 + b*x2 + c"
        self._set_model(_BUILTIN_MODELS.get(choice, example))

    def _set_model(self, model: str) -> None:
        def change(scene: Scene) -> Scene:
            if model not in _BUILTIN_MODELS.values():  # It can be neither scaled nor penalized.
                scene = replace(scene, standardize=None, l2=0.0, l1=0.0, degree=1, features=())
            return edits.change_model(scene, model=model, iterations=None)

        self._session.edit(change)


def _format_condition_number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else format_number(value, 3)
