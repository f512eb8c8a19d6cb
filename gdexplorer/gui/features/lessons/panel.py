"""The lesson panel: the text, choices and navigation buttons of the current page."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QWidget

from gdexplorer.errors import InputError
from gdexplorer.gui.features.lessons.controller import LessonController
from gdexplorer.gui.features.lessons.text import LessonText, Passage
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, create_button
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import Field, create_column_layout
from gdexplorer.lessons.challenge import GoalResult
from gdexplorer.lessons.lesson import Challenge, Settings
from gdexplorer.scene.file import parse_scene_settings

_MAX_INLINE_OPTION_LENGTH = 13  # characters that fit in a list beside its title


class LessonPanel(QWidget):
    """Displays the current page of a `LessonController`."""

    close_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Lesson")
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self.controller: LessonController | None = None
        self._session = session
        self._is_hint_shown = False
        self._choice_fields: list[tuple[Field, ValueComboBox, Mapping[str, Settings]]] = []

        self.lesson_title = QLabel(textFormat=Qt.TextFormat.PlainText)
        self.lesson_title.setProperty("tone", "muted")
        self.lesson_title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.title = MessageLabel("Page title", tone="plain")
        self.text = LessonText(session.tasks)
        self.page_label = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.page_label.setAccessibleName("Page number")
        self.page_label.setProperty("tone", "muted")
        close_button = create_button("×", self.close_requested.emit, "chip", "Close the lesson")
        self.return_button = create_button(
            "Back to this page", self._bind_to_controller(LessonController.reset_page), "chip"
        )
        self.hint_button = create_button("Hint", self._show_hint_or_solution, "chip")
        self.back_button = create_button(
            "Back", self._bind_to_controller(LessonController.go_back), name="Previous page"
        )
        self.next_button = create_button(
            "Next", self._bind_to_controller(LessonController.go_forward), "primary", "Next page"
        )
        self.back_button.setToolTip("Back (Page Up)")
        self.next_button.setToolTip("Next (Page Down)")
        close_button.setToolTip("Close the lesson. It will open again at this page.")

        header_row, self._aid_row, navigation_row = QHBoxLayout(), QHBoxLayout(), QHBoxLayout()
        header_row.addWidget(self.lesson_title, 1)
        header_row.addWidget(close_button)
        self._aid_row.addWidget(self.hint_button)
        self._aid_row.addWidget(self.return_button)
        navigation_row.addWidget(self.back_button)
        navigation_row.addWidget(self.page_label, 1)
        navigation_row.addWidget(self.next_button)
        self._column = create_column_layout(self, [], spacing=6)
        self._column.setContentsMargins(14, 8, 12, 8)
        self._column.addLayout(header_row)
        self._column.addWidget(self.title)
        self._column.addWidget(self.text, 1)
        self._column.addLayout(self._aid_row)
        self._column.addLayout(navigation_row)
        session.scene_changed.connect(self._show_choices)
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    def set_controller(self, controller: LessonController) -> None:
        """Follow the pages of `controller`."""
        self.controller = controller
        controller.page_loaded.connect(self._show_page)
        controller.changed.connect(self._show_state)

    def _bind_to_controller(self, method: Callable[[LessonController], None]) -> Callable[[], None]:
        return lambda: method(self.controller) if self.controller else None

    def _show_page(self) -> None:
        assert self.controller
        lesson, page = self.controller.lesson, self.controller.page
        self._is_hint_shown = False
        self.lesson_title.setText(lesson.title)
        self.title.setText(page.title)
        self.page_label.setText(f"{self.controller.page_index + 1} of {len(lesson.pages)}")
        for field, _, _ in self._choice_fields:
            field.hide()
            field.deleteLater()
        self._choice_fields = []
        for title, options in page.choices.items():
            combo_box = ValueComboBox(title, {label: label for label in options})
            combo_box.value_selected.connect(partial(self._apply_choice, options))
            is_short = max(map(len, options), default=0) <= _MAX_INLINE_OPTION_LENGTH
            field = Field(title, combo_box, inline=is_short)
            self._column.insertWidget(self._column.indexOf(self._aid_row), field)
            self._choice_fields.append((field, combo_box, options))
        self._show_choices()
        self._show_state()

    def _show_state(self) -> None:
        controller = self.controller
        assert controller
        page, is_last = controller.page, controller.page_index + 1 == len(controller.lesson.pages)
        if page.challenge:
            passages = self._get_challenge_passages(controller, page.challenge)
        elif controller.is_explained and page.explanation:
            earlier_passages = [
                Passage(text, "muted", is_optional=True)
                for text in (page.introduction, page.question)
            ]
            passages = [*earlier_passages, Passage(page.explanation)]
        else:
            question = f"**Predict.** {page.question}" * bool(page.question)
            passages = [Passage(page.introduction), Passage(question, "accent")]
        self.text.set_passages(passages)
        self.next_button.setText(
            "Run it" if controller.is_awaiting_run else "Finish" if is_last else "Next"
        )
        self.return_button.setText("Start again" if page.challenge else "Back to this page")
        self.return_button.setVisible(controller.is_modified or bool(page.challenge))
        self.return_button.setEnabled(controller.is_modified)
        has_hint = page.challenge and page.challenge.hint and not self._is_hint_shown
        self.hint_button.setText("Hint" if has_hint else "Show a solution")
        self.hint_button.setAccessibleName(self.hint_button.text())
        self.hint_button.setVisible(page.challenge is not None)
        self.hint_button.setEnabled(not controller.is_passed)

    def _get_challenge_passages(
        self, controller: LessonController, challenge: Challenge
    ) -> list[Passage]:
        page, evaluation = controller.page, controller.evaluation
        if evaluation and evaluation.violation:
            return [Passage(page.introduction), Passage(evaluation.violation, "warning")]
        results = (
            evaluation.goal_results if evaluation else [GoalResult(False)] * len(challenge.goals)
        )
        goals = [
            Passage(
                f"{'✓' if result.is_met else '○'} {goal.description} {result.note}",
                "good" if result.is_met else "accent",
                is_optional=controller.is_passed,
            )
            for goal, result in zip(challenge.goals, results, strict=True)
        ]
        if controller.is_passed:
            return [*goals, Passage("**✓ Solved!**", "good"), Passage(page.explanation)]
        hint = f"**Hint.** {challenge.hint}" * self._is_hint_shown
        return [Passage(page.introduction, is_optional=self._is_hint_shown), *goals, Passage(hint)]

    def _show_hint_or_solution(self) -> None:
        assert self.controller and self.controller.page.challenge
        if self._is_hint_shown or not self.controller.page.challenge.hint:
            self.controller.show_solution()
        else:
            self._is_hint_shown = True
            self._show_state()

    def _apply_choice(self, options: Mapping[str, Settings], label: str) -> None:
        self._session.edit(partial(parse_scene_settings, options[label]))

    def _show_choices(self) -> None:
        for _, combo_box, options in self._choice_fields:
            combo_box.set_value(
                next((key for key in options if self._matches_scene(options[key])), None)
            )

    def _matches_scene(self, settings: Settings) -> bool:
        try:
            return parse_scene_settings(settings, self._session.scene) == self._session.scene
        except InputError:  # The option does not apply to the scene that the student has loaded.
            return False

    def _apply_theme(self) -> None:
        self.title.setStyleSheet(f"font-size: {themes.current.px(20)}px; font-weight: 600;")
