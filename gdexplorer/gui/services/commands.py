"""The menu bar and the commands in it."""

from collections.abc import Callable
from enum import StrEnum

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from gdexplorer.gui.model.session import Session


class Menu(StrEnum):
    """The menus, in the order of the menu bar."""

    FILE = "File"
    EDIT = "Edit"
    VIEW = "View"
    PLAY = "Play"
    CLASS = "Class"
    HELP = "Help"


class Commands:
    """The registry of menu commands, which starts with Undo and Redo."""

    def __init__(self, window: QMainWindow, session: Session) -> None:
        self._window, self._session = window, session
        self.menus = {menu: window.menuBar().addMenu(f"&{menu}") for menu in Menu}
        self.undo_action = self.add(Menu.EDIT, "Undo", session.undo, "Ctrl+Z")
        self.redo_action = self.add(Menu.EDIT, "Redo", session.redo, "Ctrl+Shift+Z", "Ctrl+Y")
        self.menus[Menu.EDIT].addSeparator()
        session.progressed.connect(self._update_undo_actions)

    def add(
        self, menu: Menu | QMenu, title: str, callback: Callable[[], object], *shortcuts: str
    ) -> QAction:
        """Append a command to a menu or a submenu, and return its action."""
        action = (menu if isinstance(menu, QMenu) else self.menus[menu]).addAction(title)
        action.setShortcuts([QKeySequence(shortcut) for shortcut in shortcuts])
        action.triggered.connect(lambda: callback())
        self._window.addAction(action)  # Keeps the shortcuts active while the menu bar is hidden.
        return action

    def _update_undo_actions(self) -> None:
        self.undo_action.setEnabled(self._session.history.can_undo)
        self.redo_action.setEnabled(self._session.history.can_redo)
