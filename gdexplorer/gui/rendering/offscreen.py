"""The application object for commands and helper processes, which draw with no display."""

import os

from PySide6.QtWidgets import QApplication

from gdexplorer.gui.theme import DARK, LIGHT, apply_theme, themes


def ensure_application(dark: bool = False) -> None:
    """Create an offscreen application unless one exists, and apply the light or dark theme."""
    app = QApplication.instance()
    if not isinstance(app, QApplication):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        os.environ["QT_LOGGING_RULES"] = "*.warning=false"  # Qt warns about the missing desktop
        app = QApplication(["gdexplorer"])
    theme = DARK if dark else LIGHT
    if theme != themes.current or not app.styleSheet():
        apply_theme(app, theme)
