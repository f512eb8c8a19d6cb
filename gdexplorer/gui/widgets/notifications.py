"""Non-modal notifications: a transient `Toast`, and a `Banner` with one action."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QLabel, QWidget
from typing_extensions import override

from gdexplorer.gui.widgets.basic import MessageLabel, create_button

_ACTIVITY_DELAY_MS = 250
_MESSAGE_DURATION_MS = 4000


class Toast(QLabel):
    """A label that overlays the top of its parent, so that showing it changes no layout."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText)
        self.setAccessibleName("File status")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet(
            "background: palette(highlight); color: palette(highlighted-text);"
            "border-radius: 6px; padding: 5px 14px;"
        )
        self.hide()
        self._parent = parent
        self._activities: dict[str, str] = {}
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._show_activity)
        parent.installEventFilter(self)

    def set_activity(self, key: str, description: str) -> None:
        """Show `description` if the activity `key` turns out slow. An empty one ends it."""
        was_displayed = self._activities.pop(key, None) == self.text()
        if description:
            self._activities[key] = description
        if was_displayed:
            self._show_activity()
        elif description:
            self._timer.start(_ACTIVITY_DELAY_MS)

    def show_message(self, text: str) -> None:
        """Show `text` for a few seconds."""
        self._display_text(text)
        self._timer.start(_MESSAGE_DURATION_MS)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._center_in_parent()
        return False

    def _show_activity(self) -> None:
        self._display_text(next(iter(self._activities.values()), ""))

    def _display_text(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))
        self.adjustSize()
        self._center_in_parent()
        self.raise_()

    def _center_in_parent(self) -> None:
        self.move(max(0, self._parent.width() - self.width()) // 2, 2)


class Banner(QWidget):
    """A row of text with an action button and a Dismiss button. Either one hides it."""

    def __init__(self, text: str, action_title: str, on_action: Callable[[], object]) -> None:
        super().__init__()
        label = MessageLabel("Recovery offer", tone="warning")
        action_button = create_button(action_title, self.hide, "chip")
        action_button.setProperty("primary", True)
        action_button.clicked.connect(lambda: on_action())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 2, 12, 2)
        layout.addWidget(label, 1)
        layout.addWidget(action_button)
        layout.addWidget(create_button("Dismiss", self.hide, "chip"))
        label.setText(text)
