"""The More section for the optimizer, its schedule, and the sources of randomness."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from gdexplorer.gui.features.controls.schedule_plot import SchedulePlot
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.basic import create_button
from gdexplorer.gui.widgets.combo_box import GroupHeading, ValueComboBox
from gdexplorer.gui.widgets.fields import (
    Debouncer,
    Field,
    TextField,
    create_column_layout,
    format_optional_number,
)
from gdexplorer.gui.widgets.formula_label import FormulaLabel
from gdexplorer.number_text import parse_setting
from gdexplorer.optimizers.hyperparameters import (
    Hyperparameter,
    format_spec,
    parse_hyperparameters,
    split_spec,
)
from gdexplorer.optimizers.registry import INTRODUCTORY_OPTIMIZERS, OPTIMIZERS, PLAIN_DESCENT
from gdexplorer.optimizers.schedules import SCHEDULES, parse_schedule
from gdexplorer.optimizers.spec import CUSTOM_OPTIMIZER, OptimizerSpec, parse_optimizer
from gdexplorer.ranges import DEFAULT_TOLERANCE
from gdexplorer.scene import edits
from gdexplorer.scene.scene import Scene

_EXAMPLE_RULE = "v = 0.9v + g\nx = x - step*v"
_AUTOMATIC = "automatic"
_MAX_RULE_LINES = 12


class OptimizerSection(QWidget):
    """Edits the selected run, and displays its update rule."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.optimizer_box = ValueComboBox("Optimizer", _get_optimizer_options())
        self.optimizer_box.value_selected.connect(self._select_optimizer)
        self.optimizer = Field("Optimizer", self.optimizer_box)
        self._rule_lines = QWidget()
        self._line_labels: list[FormulaLabel] = []
        self._line_column = create_column_layout(self._rule_lines, [], spacing=3)
        self._optimizer_fields = HyperparameterFields(session, "optimizer")

        self.rule_editor = QPlainTextEdit(tabChangesFocus=True)
        self.rule_editor.setAccessibleName("Update rule")
        self.rule_editor.setFixedHeight(150)
        self.rule = Field("", self.rule_editor)
        self.rule.note.setText("Use x, the gradient g, step and the step's number t.")
        self._displayed_rule = ""
        self._debouncer = Debouncer(self)
        self.rule_editor.textChanged.connect(self._debouncer.restart)
        self._debouncer.triggered.connect(self._commit_rule)
        self.edit_button = create_button("Edit this rule", self._edit_as_custom_rule)

        self.schedule_box = ValueComboBox(
            "Schedule", {key: schedule.title for key, schedule in SCHEDULES.items()}
        )
        self.schedule_box.value_selected.connect(lambda name: self._edit_run(schedule=name))
        self.schedule = Field("Schedule", self.schedule_box)
        self._schedule_fields = HyperparameterFields(session, "schedule")
        self.schedule_plot = SchedulePlot(session)

        self.batch_size = TextField("Batch size", self._set_batch_size, "all rows")
        self.noise = TextField("Gradient noise", partial(self._set_number, "noise", 0), "0")
        self.clip_norm = TextField("Clip norm", partial(self._set_number, "clip_norm", None), "off")
        self.clip_norm.box.setToolTip("A longer gradient is rescaled to this norm.")
        self.seed = TextField("Seed", self._set_seed, "0")
        self.tolerance = TextField(
            "Tolerance", partial(self._set_number, "tolerance", DEFAULT_TOLERANCE)
        )
        self.rule_group = QWidget()  # The panel places it, since it can come before the problem.
        create_column_layout(
            self.rule_group,
            [self.optimizer, self._rule_lines, self._optimizer_fields, self.rule, self.edit_button],
        )
        create_column_layout(
            self,
            [
                *(self.schedule, self._schedule_fields, self.schedule_plot),
                *(self.batch_size, self.noise, self.clip_norm, self.seed, self.tolerance),
            ],
        )

    @property
    def fields(self) -> dict[str, Field]:
        """The field that shows the errors of each scene attribute."""
        optimizer = self.rule if self.rule.isVisible() else self._optimizer_fields.last_edited
        schedule = self._schedule_fields.last_edited
        return {
            "batch_size": self.batch_size,
            "noise": self.noise,
            "clip_norm": self.clip_norm,
            "seed": self.seed,
            "tolerance": self.tolerance,
            "optimizer": optimizer or self.optimizer,
            "schedule": schedule or self.schedule,
        }

    def show_scene(self, resolved: Scene) -> None:
        """Display the values of `resolved`, the scene of the session's current result."""
        run = resolved.selected_run
        self.setVisible(run.path is None)
        self.rule_group.setVisible(run.path is None)
        spec = _parse_run_optimizer(resolved)
        optimizer, is_typed = spec.optimizer, spec.is_typed
        self.optimizer_box.set_value(spec.name)
        self.optimizer.set_error("")
        self.optimizer.note.setText(
            "" if is_typed else f"{optimizer.description} {optimizer.citation}."
        )
        self._show_rule_lines(spec.format_latex_lines(resolved.is_fit))
        self._optimizer_fields.show_hyperparameters(
            optimizer.hyperparameters, spec.rule.hyperparameters
        )
        self.rule.setVisible(is_typed)
        self.edit_button.setVisible(not is_typed and spec.format_custom_rule() is not None)
        if (
            is_typed
            and run.optimizer
            and run.optimizer != self._displayed_rule
            and not self._debouncer.is_pending
        ):
            self._displayed_rule = run.optimizer
            self.rule.set_error("")
            if run.optimizer != self.rule_editor.toPlainText():
                self.rule_editor.setPlainText(run.optimizer)
                self._debouncer.cancel()

        bound_schedule = parse_schedule(run.schedule, resolved.iterations or 1)
        schedule = bound_schedule.schedule
        self.schedule_box.set_value(schedule.name)
        self._schedule_fields.show_hyperparameters(schedule.hyperparameters, bound_schedule.values)
        self.schedule_plot.setVisible(not bound_schedule.is_constant)
        self.batch_size.setVisible(resolved.is_fit)
        self.batch_size.set_text(format_optional_number(run.batch_size))
        self.noise.set_text(format_optional_number(resolved.noise or None))
        self.clip_norm.set_text(format_optional_number(resolved.clip_norm))
        self.seed.set_text(str(resolved.seed))
        self.tolerance.set_text(format_optional_number(resolved.tolerance))

    def _show_rule_lines(self, lines: list[str]) -> None:
        lines = lines[:_MAX_RULE_LINES]
        while len(self._line_labels) < len(lines):
            self._line_labels.append(
                FormulaLabel(self._session.tasks, "Update rule line", 16, False)
            )
            self._line_column.addWidget(self._line_labels[-1])
        for index, label in enumerate(self._line_labels):
            label.setVisible(index < len(lines))
            label.set_latex(lines[index] if index < len(lines) else "")

    def _select_optimizer(self, name: str) -> None:
        if name == CUSTOM_OPTIMIZER:
            self._edit_as_custom_rule()
        elif name == _AUTOMATIC:
            # The optimizer is chosen automatically only if these two are unset as well.
            self._session.edit(
                lambda scene: replace(scene, iterations=None).with_run(
                    scene.selected_index, optimizer=None, step_size=None
                )
            )
            self.show_scene(self._session.resolved_scene)
        else:
            self._session.edit(lambda scene: edits.set_optimizer(scene, name))

    def _edit_as_custom_rule(self) -> None:
        resolved = self._session.resolved_scene
        text = _parse_run_optimizer(resolved).format_custom_rule()
        self._session.edit(
            lambda scene: edits.keep_automatic_choices(scene, resolved).with_run(
                scene.selected_index,
                optimizer=text or _EXAMPLE_RULE,
                step_size=resolved.selected_run.step_size if text else None,
            )
        )

    def _commit_rule(self) -> None:
        text = self.rule_editor.toPlainText()
        self.rule.set_error("" if "=" in text else "A rule sets x, as in x = x - step*g.")
        if "=" in text:
            self._edit_run(optimizer=text)

    def _edit_run(self, **changes: object) -> None:
        self._session.edit(lambda scene: scene.with_run(scene.selected_index, **changes))

    def _set_batch_size(self, text: str) -> None:
        def change(scene: Scene) -> Scene:
            is_full_batch = text.casefold() in ("", "all")
            size = None if is_full_batch else parse_setting(text, "batch_size")
            return scene.with_run(scene.selected_index, batch_size=size)

        self._session.edit(change)

    def _set_seed(self, text: str) -> None:
        self._session.edit(
            lambda scene: edits.set_seed(scene, int(parse_setting(text or "0", "seed")))
        )

    def _set_number(self, field: str, default: float | None, text: str) -> None:
        self._session.edit(
            lambda scene: scene.with_options(
                **{field: parse_setting(text, field) if text else default}
            )
        )


class HyperparameterFields(QWidget):
    """A text field for each hyperparameter of the run's `field`: "optimizer" or "schedule"."""

    def __init__(self, session: Session, field: str) -> None:
        super().__init__()
        self._session, self._field = session, field
        self._column = create_column_layout(self, [])
        self._fields: dict[str, TextField] = {}
        self._hyperparameters: Sequence[Hyperparameter] = ()
        self.last_edited: TextField | None = None

    def show_hyperparameters(
        self, hyperparameters: Sequence[Hyperparameter], values: Mapping[str, float]
    ) -> None:
        """Show a field for each of `hyperparameters`, filled from `values`."""
        if hyperparameters != self._hyperparameters:
            self._hyperparameters, self.last_edited = hyperparameters, None
            for box in self._fields.values():
                box.hide()
        for hyperparameter in hyperparameters:
            if hyperparameter.name not in self._fields:
                self._fields[hyperparameter.name] = TextField(
                    hyperparameter.name, partial(self._set_value, hyperparameter.name)
                )
            box = self._fields[hyperparameter.name]
            if box.isHidden():
                self._column.addWidget(box)  # Moves it to the end, which keeps the declared order.
                box.set_error("")
                box.show()
            box.set_text(f"{values[hyperparameter.name]:.10g}")
        self.setVisible(bool(hyperparameters))

    def _set_value(self, key: str, text: str) -> None:
        def change(scene: Scene) -> Scene:
            # An automatically chosen optimizer is named only by the resolved scene.
            displayed = getattr(self._session.resolved_scene.selected_run, self._field)
            name, arguments = split_spec(getattr(scene.selected_run, self._field) or displayed)
            pairs = [pair for pair in (arguments, f"{key}={text}" * bool(text)) if pair.strip()]
            values = parse_hyperparameters(
                ";".join(pairs), self._hyperparameters, name, self._field
            )
            if not text:
                values.pop(key, None)  # Restores the default.
            spec = format_spec(name, self._hyperparameters, values)
            return scene.with_run(scene.selected_index, **{self._field: spec})

        self.last_edited = self._fields[key]
        self._session.edit(change)


def _get_optimizer_options() -> dict[str, str]:
    titles = {name: optimizer.title for name, optimizer in OPTIMIZERS.items()}
    introductory, advanced = GroupHeading("A first course"), GroupHeading("Further")
    options = {
        _AUTOMATIC: "Choose automatically",
        introductory: str(introductory),
        **{name: titles[name] for name in INTRODUCTORY_OPTIMIZERS},
        advanced: str(advanced),
    }
    return options | titles | {CUSTOM_OPTIMIZER: "Your own rule…"}


def _parse_run_optimizer(resolved: Scene) -> OptimizerSpec:
    return parse_optimizer(resolved.selected_run.optimizer or PLAIN_DESCENT)
