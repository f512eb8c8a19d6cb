"""Buttons, message labels and style properties in the application's style."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QPushButton, QSizePolicy, QWidget
from typing_extensions import override

from gdexplorer.gui.focus import set_keyboard_focus_only


def create_button(
    text: str, on_click: Callable[[], object] | None = None, style: str = "", name: str = ""
) -> QPushButton:
    """Create a push button that takes focus only from the keyboard.

    Parameters
    ----------
    text : str
        The label.
    on_click : callable, optional
        Called with no arguments.
    style : {"", "chip", "primary"}
        A variant in the style sheet.
    name : str
        The accessible name, if it differs from `text`.
    """
    button = QPushButton(text)
    button.setAccessibleName(name or text)
    if style:
        button.setProperty(style, True)
    if on_click:
        button.clicked.connect(lambda: on_click())
    set_keyboard_focus_only(button)
    return button


def set_style_property(widget: QWidget, name: str, value: object) -> None:
    """Set a property that the style sheet selects on, and restyle `widget`."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


class MessageLabel(QLabel):
    """Word-wrapped plain text that is hidden while it is empty.

    Parameters
    ----------
    name : str
        The accessible name.
    tone : {"error", "warning", "good", "muted", "plain"}
        Selects the text color.
    """

    def __init__(self, name: str = "Message", tone: str = "error") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setAccessibleName(name)
        # A long word must not widen the parent.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setProperty("tone", tone)
        self.hide()

    @override
    def setText(self, text: str) -> None:
        super().setText(text)
        self.setAccessibleDescription(text)
        self.setVisible(bool(text))

    @override
    def clear(self) -> None:
        self.setText("")

    def set_tone(self, tone: str) -> None:
        """Change the text color to that of `tone`."""
        set_style_property(self, "tone", tone)
