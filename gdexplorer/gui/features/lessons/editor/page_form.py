"""The form for the selected page or challenge, and the typeset preview of its text."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QFrame, QLabel, QScrollArea, QSizePolicy, QTabBar, QWidget

from gdexplorer.errors import InputError
from gdexplorer.gui.features.lessons.editor.document import LessonDocument
from gdexplorer.gui.features.lessons.editor.fields import (
    CaptureField,
    CheckBoxRowField,
    CheckMenuField,
    LineField,
    MarkupField,
    ValueField,
    ViewsField,
)
from gdexplorer.gui.features.lessons.editor.goals import GoalsField
from gdexplorer.gui.features.lessons.text import LessonText, Passage
from gdexplorer.gui.plots.history_chart import Quantity
from gdexplorer.gui.services import ViewSpec
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.lessons.challenge import SETTING_LABELS
from gdexplorer.lessons.draft_checks import Location
from gdexplorer.lessons.lesson import HISTORY_VIEWS
from gdexplorer.lessons.markup import check_formulas
from gdexplorer.lessons.schema import MAX_TEXT_LENGTH
from gdexplorer.scene.scene import CONTROLS, MAIN_VIEWS, PANELS

_CHALLENGE_KEYS = ("goal", "solution", "may_change", "hint")
_TEXT_WIDTH, _TEXT_HEIGHT = 284, 380  # of a presented page at 720 lines, before the theme's scale
_CONTROL_HEIGHT, _MAX_CONTROLS_HEIGHT = 75, 220  # what the controls under the text take from it
_MARKUP_HELP = (
    "**bold**   *italics*   $x^2$\n"
    "- a list item   1. a numbered item\n"
    "A blank line starts a paragraph."
)

Commands = Mapping[str, Callable[[], object]]


class PageForm(QScrollArea):
    """Has a field for each key of the selected page, and shows each mistake under its field."""

    def __init__(
        self,
        document: LessonDocument,
        views: Mapping[str, ViewSpec],
        scene_commands: Commands,
        solution_commands: Commands,
    ) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Page form")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._document = document
        view_labels = {
            "main view": {key: views[key].title for key in MAIN_VIEWS},
            "history": {key: str(Quantity[key.upper()]) for key in HISTORY_VIEWS},
            "tab": {key: views[key].title for key in PANELS},
        }
        control_labels = {name: name.replace("_", " ").capitalize() for name in CONTROLS}
        self.fields: dict[str, ValueField] = {
            "title": LineField("Page title"),
            "say": MarkupField("Introduction", "What the class reads first", 4),
            "ask": MarkupField("Question", "Optional. The run waits for a prediction.", 1),
            "goal": (goals := GoalsField()),
            "solution": CaptureField("Solution", solution_commands),
            "may_change": CheckMenuField("The student may change", SETTING_LABELS),
            "hint": MarkupField("Hint", "Optional. Shown on request.", 1),
            "explain": MarkupField("Explanation", "Shown after the run", 4),
            "scene": CaptureField("Scene", scene_commands),
            "show": ViewsField("Views", view_labels),
            "controls": CheckBoxRowField("Controls", control_labels),
        }
        self._goal_rows = goals.rows
        self._other_errors = MessageLabel("Other mistakes")
        content = QWidget()
        column = create_column_layout(content, [self._other_errors, *self.fields.values()], 8)
        column.setContentsMargins(0, 0, 8, 0)
        column.addStretch()
        self.setWidget(content)
        for key, field in self.fields.items():
            field.edited.connect(partial(self._set_value, key))
        document.changed.connect(self._show_page)
        document.checked.connect(self._show_errors)
        self._show_page()

    def _set_value(self, key: str, value: object) -> None:
        is_typing = isinstance(self.fields[key], LineField | MarkupField | GoalsField)
        self._document.set_values(self._document.page_index, {key: value}, is_typing)

    def _show_page(self) -> None:
        draft, index = self._document.draft, self._document.page_index
        if draft.pages:
            hidden_keys = ("ask",) if draft.is_challenge(index) else _CHALLENGE_KEYS
            for key, field in self.fields.items():
                field.setVisible(key not in hidden_keys)
                field.show_value(draft.pages[index].get(key))
            self._show_errors()

    def _show_errors(self) -> None:
        errors, index = self._document.errors, self._document.page_index
        for key, field in self.fields.items():
            field.set_error(errors.get(Location(index, key), ""))
        for goal_index, row in enumerate(self._goal_rows):
            row.message.setText(errors.get(Location(index, "goal", goal_index), ""))
        self._other_errors.setText(
            "\n".join(
                f"In the file, “{key}”: {message}"
                for (page_index, key, _), message in errors.items()
                if page_index == index and (key not in self.fields or self.fields[key].isHidden())
            )
        )


class PagePreview(QWidget):
    """The selected page's text, in the space that it has on a 720-line projector."""

    def __init__(self, document: LessonDocument, tasks: TaskRunner) -> None:
        super().__init__()
        self._document, px = document, themes.current.px
        self.bar = QTabBar(drawBase=False, expanding=False)
        self.bar.setAccessibleName("Preview state")
        for title in ("Before the run", "After it"):
            self.bar.addTab(title)
        self._title = MessageLabel("Preview title", "plain")
        self._title.setStyleSheet(f"font-size: {px(20)}px; font-weight: 600;")
        self.text = LessonText(tasks, "Preview")
        self.text.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        card = QWidget()
        card.setBackgroundRole(QPalette.ColorRole.Base)
        card.setAutoFillBackground(True)
        create_column_layout(card, [self._title, self.text], 6).setContentsMargins(14, 10, 12, 8)
        self._warning = MessageLabel("Preview warning", "warning")
        help_label = QLabel(_MARKUP_HELP, textFormat=Qt.TextFormat.PlainText)
        help_label.setProperty("tone", "muted")
        create_column_layout(self, [self.bar, card, self._warning, help_label], 4).addStretch()
        self.bar.currentChanged.connect(self._show_page)
        self.text.verticalScrollBar().rangeChanged.connect(self._show_warning)
        document.changed.connect(self._show_page)

    def _show_page(self) -> None:
        pages = self._document.draft.pages
        values = pages[self._document.page_index] if pages else {}
        texts = {key: str(value).strip() for key, value in values.items() if isinstance(value, str)}
        goals = values.get("goal")
        passages = [Passage(texts.get("explain", ""))]
        if self.bar.currentIndex() == 0:
            passages = [
                Passage(texts.get("say", "")),
                Passage(f"**Predict.** {texts['ask']}" if texts.get("ask") else "", "accent"),
                *(
                    Passage(f"○ {goal.get('say', '')}", "accent")
                    for goal in (goals if isinstance(goals, list) else [])
                    if isinstance(goal, dict)
                ),
                Passage(f"**Hint.** {texts['hint']}" if texts.get("hint") else ""),
            ]
        controls, px = values.get("controls"), themes.current.px
        control_count = len(controls) if isinstance(controls, list) else 0
        height = _TEXT_HEIGHT - min(_CONTROL_HEIGHT * control_count, _MAX_CONTROLS_HEIGHT)
        self.text.setFixedSize(px(_TEXT_WIDTH), px(height))
        self._title.setText(texts.get("title", "")[:80])
        self.text.set_passages([passage for passage in passages if _can_typeset(passage.text)])

    def _show_warning(self, _minimum: int, maximum: int) -> None:
        self._warning.setText(
            "This is too long for a projector. Shorten it, or show fewer controls." * (maximum > 0)
        )


def _can_typeset(text: str) -> bool:
    """Return whether typesetting `text` is sure to be quick. Its field says why if it is not."""
    try:
        check_formulas(text)
    except InputError:
        return False
    return len(text) <= 2 * MAX_TEXT_LENGTH
