"""Labeled form fields with validation messages, and debouncing of typed input."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QBoxLayout, QCheckBox, QLabel, QLineEdit, QVBoxLayout, QWidget

from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, set_style_property

_TYPING_DEBOUNCE_MS = 450
INLINE_BOX_WIDTH = 104


class Field(QWidget):
    """A control with a label above it, or beside it if `inline`, then a `message` and a `note`."""

    def __init__(self, title: str, control: QWidget, inline: bool = False) -> None:
        super().__init__()
        self.control = control
        self.label = QLabel(title, textFormat=Qt.TextFormat.PlainText)
        self.label.setProperty("heading", not inline)
        self.message = MessageLabel(f"{control.accessibleName()} message")
        self.note = MessageLabel(f"{control.accessibleName()} note", tone="muted")
        direction = QBoxLayout.Direction
        label_layout = QBoxLayout(direction.LeftToRight if inline else direction.TopToBottom)
        label_layout.setSpacing(4)
        if title:
            label_layout.addWidget(self.label, inline)
        label_layout.addWidget(control, inline)
        self.column = create_column_layout(self, [self.message, self.note], spacing=4)
        self.column.insertLayout(0, label_layout)

    def set_error(self, message: str) -> None:
        """Show `message` and mark the control as invalid. An empty message clears both."""
        self.message.setText(message)
        set_style_property(self.control, "invalid", bool(message))


class Debouncer(QObject):
    """Emits `triggered` once `restart` has not been called for the length of a pause in typing."""

    triggered = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._timer = QTimer(self, interval=_TYPING_DEBOUNCE_MS, singleShot=True)
        self._timer.timeout.connect(self.triggered)

    @property
    def is_pending(self) -> bool:
        """Whether `triggered` is due."""
        return self._timer.isActive()

    def restart(self) -> None:
        """Start the delay again."""
        self._timer.start()

    def cancel(self) -> None:
        """Drop the pending signal."""
        self._timer.stop()

    def flush(self) -> None:
        """Emit the pending signal now, if there is one."""
        if self.is_pending:
            self.cancel()
            self.triggered.emit()


class TextField(Field):
    """A line edit that calls `on_commit(text)` on Enter and after a pause in typing."""

    def __init__(
        self,
        title: str,
        on_commit: Callable[[str], None],
        placeholder: str = "",
        inline: bool = True,
    ) -> None:
        self.box = QLineEdit(placeholderText=placeholder)
        self.box.setAccessibleName(title)
        super().__init__(title, self.box, inline)
        self._on_commit, self._model_text, self._has_committed = on_commit, "", False
        self._debouncer = Debouncer(self)
        self.box.textEdited.connect(self._debouncer.restart)
        self.box.editingFinished.connect(self._debouncer.flush)
        self._debouncer.triggered.connect(self._commit)
        if inline:
            themes.changed.connect(self._apply_theme)
            self._apply_theme()

    def set_text(self, text: str) -> None:
        """Display the model's value. Pending or rejected input stays until that value changes."""
        is_echo, self._has_committed = self._has_committed and self.box.hasFocus(), False
        if self._debouncer.is_pending or (text == self._model_text and self.message.text()):
            return
        if not is_echo and (text != self._model_text or not self.box.hasFocus()):
            self.box.setText(text)
            self.box.setCursorPosition(0)
        self._model_text = text
        self.set_error("")

    def _commit(self) -> None:
        self.set_error("")
        self._has_committed = True
        self._on_commit(self.box.text().strip())

    def _apply_theme(self) -> None:
        self.box.setFixedWidth(themes.current.px(INLINE_BOX_WIDTH))


class CheckBoxField(Field):
    """A check box that calls `on_commit(is_checked)` when it is clicked."""

    def __init__(self, title: str, on_commit: Callable[[bool], None]) -> None:
        self.box = QCheckBox(title)
        self.box.setAccessibleName(title)
        set_keyboard_focus_only(self.box)
        super().__init__("", self.box)
        self.box.clicked.connect(on_commit)


def create_column_layout(
    parent: QWidget, widgets: Iterable[QWidget], spacing: int = 8
) -> QVBoxLayout:
    """Give `parent` a vertical layout of `widgets`, with no margins."""
    column = QVBoxLayout(parent)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(spacing)
    for widget in widgets:
        column.addWidget(widget)
    return column


def format_optional_number(value: float | None) -> str:
    """Format `value` for an editable field, where None is the empty string."""
    return "" if value is None else f"{value:.12g}"
