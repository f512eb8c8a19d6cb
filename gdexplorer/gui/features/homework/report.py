"""The view of one submission's result."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QScrollArea, QSizePolicy, QWidget
from typing_extensions import override

from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.homework.result import CheckResult, format_point, format_step_count
from gdexplorer.scene.plan import Plan


def get_tone(result: CheckResult) -> str:
    """Return the name of the theme color for `result`."""
    return "good" if result.correct else "error" if result.is_readable else "warning"


def describe_run(plan: Plan, index: int) -> str:
    """Return the optimizer, the steps and the start of one run, as a phrase."""
    if index in plan.imported_runs:
        return "an imported path, which cannot be assigned"
    config, start = plan.configs[index], plan.problem.to_original_units(plan.starts[index])
    spec = config.optimizer_spec
    return (
        f"{spec.optimizer.title if spec.label == spec.name else spec.label}, "
        f"{format_step_count(config.iterations)} of size {config.step_size:.6g} "
        f"from {format_point(start)}{', on standardized features' * plan.problem.standardize}"
    )


class ReportView(QScrollArea):
    """The headline, the explanation, a link to the first wrong step, and the assigned run."""

    step_requested = Signal(int)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Homework report")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._headline = MessageLabel("Homework verdict", "muted")
        self._headline.setProperty("heading", True)
        self._explanation = MessageLabel("Homework explanation", "plain")
        self._step = 0
        self._step_button = create_button(
            "", self._request_step, "chip", "Show the first wrong step"
        )
        self._step_button.hide()
        self.assignment_label = MessageLabel("The run that was set", "muted")
        header = QHBoxLayout()
        header.addWidget(self._headline, 1)
        header.addWidget(self._step_button)
        content = QWidget()
        column = create_column_layout(
            content, [self._explanation, self.assignment_label], spacing=4
        )
        column.insertLayout(0, header)
        column.addStretch()
        self.setWidget(content)

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(0, themes.current.px(78))

    def set_result(self, result: CheckResult) -> None:
        """Show `result`, with a button for its first wrong step if it has one."""
        self.set_message(result.headline, result.explanation, get_tone(result))
        if result.first_wrong_step:
            self._step = result.first_wrong_step
            self._step_button.setText(f"Show step {self._step:,}")
            self._step_button.show()

    @override
    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def set_message(self, headline: str, explanation: str = "", tone: str = "muted") -> None:
        """Show a message in place of any result."""
        self._headline.set_tone(tone)
        self._headline.setText(headline)
        self._explanation.setText(explanation)
        self._step_button.hide()
        self.verticalScrollBar().setValue(0)

    def _request_step(self) -> None:
        self.step_requested.emit(self._step)
