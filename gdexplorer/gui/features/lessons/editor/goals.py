"""The form for the goals of a challenge."""

from functools import partial

from PySide6.QtCore import QRegularExpression, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QGridLayout, QWidget
from typing_extensions import override

from gdexplorer.analysis.diagnosis.outcome import OUTCOME_TITLES
from gdexplorer.gui.features.lessons.editor.fields import (
    ValueField,
    create_line_edit,
    create_row,
    show_line,
)
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.lessons.schema import MAX_GOALS

_STEP_KEYS = {"at": "True at step", "within": "True from step"}
_KINDS = {"end": "True at the end", **_STEP_KEYS}
_KINDS |= {str(outcome): f"Outcome: {title}" for outcome, title in OUTCOME_TITLES.items()}


class GoalRow(QWidget):
    """One goal: its description, and either a comparison or an outcome."""

    edited = Signal()

    def __init__(self, number: int) -> None:
        super().__init__()
        name = f"Goal {number}"
        self._description = create_line_edit(name, "What the student reads")
        self._kind = ValueComboBox(f"{name} kind", _KINDS)
        self._step = create_line_edit(f"{name} step", "10")
        self._step.setValidator(QRegularExpressionValidator(QRegularExpression("[0-9]{0,9}"), self))
        self._step.setFixedWidth(themes.current.px(70))
        self._test = create_line_edit(f"{name} test", "such as loss < 0.01")
        self.remove_button = create_button("×", style="chip", name=f"Remove goal {number}")
        self.message = MessageLabel(f"{name} message")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 4)
        grid.setSpacing(4)
        grid.addWidget(self._description, 0, 0, 1, 3)
        grid.addWidget(self.remove_button, 0, 3)
        for column, widget in enumerate((self._kind, self._step, self._test)):
            grid.addWidget(widget, 1, column)
        grid.addWidget(self.message, 2, 0, 1, 4)
        grid.setColumnMinimumWidth(0, themes.current.px(200))
        grid.setColumnStretch(2, 1)
        for box in (self._description, self._step, self._test):
            box.textEdited.connect(self.edited)
        self._kind.value_selected.connect(self.edited)

    def show_goal(self, goal: dict[str, object]) -> None:
        """Display the stored keys of a goal."""
        step_key = next((key for key in _STEP_KEYS if key in goal), "")
        kind = str(goal.get("outcome") or step_key or "end")
        self._kind.set_value(kind)
        show_line(self._description, goal.get("say"))
        self._test.setVisible(kind not in OUTCOME_TITLES)
        self._step.setVisible(bool(step_key))
        if kind not in OUTCOME_TITLES:
            show_line(self._test, goal.get("test"))
        if step_key and goal[step_key] != self._get_step():
            show_line(self._step, goal[step_key])

    def get_goal(self) -> dict[str, object]:
        """Return the stored keys of the goal in the form."""
        goal: dict[str, object] = {"say": self._description.text().strip()}
        if self._kind.value in OUTCOME_TITLES:
            return goal | {"outcome": self._kind.value}
        goal["test"] = self._test.text().strip()
        return goal | (
            {self._kind.value: self._get_step()} if self._kind.value in _STEP_KEYS else {}
        )

    def _get_step(self) -> int:
        text = self._step.text()
        return int(text if text.isdecimal() else self._step.placeholderText())


class GoalsField(ValueField):
    """The list of goals."""

    def __init__(self) -> None:
        container = QWidget()
        container.setAccessibleName("Goals")
        self.rows = [GoalRow(number) for number in range(1, MAX_GOALS + 1)]
        self._add_button = create_button("Add a goal", self._add_goal, "chip")
        create_column_layout(container, [*self.rows, create_row("", [self._add_button])], 4)
        super().__init__("Goals, in the order that they are ticked", container)
        self._goals: list[dict[str, object]] = []
        for index, row in enumerate(self.rows):
            row.edited.connect(partial(self._replace_goal, index, row))
            row.remove_button.clicked.connect(partial(self._remove_goal, index))

    @override
    def show_value(self, value: object) -> None:
        goals = value if isinstance(value, list) else []
        self._goals = [goal for goal in goals if isinstance(goal, dict)]
        for index, row in enumerate(self.rows):
            row.setVisible(index < len(self._goals))
        for row, goal in zip(self.rows, self._goals, strict=False):
            row.show_goal(goal)
        self._add_button.setEnabled(len(self._goals) < MAX_GOALS)

    def _add_goal(self) -> None:
        self.edited.emit([*self._goals, {"say": "", "test": ""}])

    def _replace_goal(self, index: int, row: GoalRow) -> None:
        self.edited.emit([*self._goals[:index], row.get_goal(), *self._goals[index + 1 :]])

    def _remove_goal(self, index: int) -> None:
        self.edited.emit([*self._goals[:index], *self._goals[index + 1 :]])
