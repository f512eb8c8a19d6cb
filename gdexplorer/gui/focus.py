"""The keyboard focus policy of controls whose keys are also shortcuts of the window."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QWidget
from typing_extensions import override

_BUTTON_KEYS = (Qt.Key.Key_Space,)
_SLIDER_KEYS = (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Home, Qt.Key.Key_End)


class _ShortcutOverrideFilter(QObject):
    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            keys = _BUTTON_KEYS if isinstance(watched, QAbstractButton) else _SLIDER_KEYS
            if event.key() in keys:
                event.accept()
                return True
        return False


def set_keyboard_focus_only(control: QWidget) -> None:
    """Let `control` take focus by Tab but not by a click.

    A focused button then receives Space, and a focused slider the arrow keys. For someone who
    uses the mouse, those keys keep controlling the playhead.
    """
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    control.installEventFilter(_ShortcutOverrideFilter(control))
