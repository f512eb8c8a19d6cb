"""Modal messages and questions. Their text is never interpreted as markup."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from gdexplorer.gui.widgets.basic import set_style_property

_MAX_TEXT_LENGTH = 1500


def show_message(parent: QWidget, title: str, text: str) -> QMessageBox:
    """Open a message with an OK button, and return without waiting for it to close."""
    box = _create_box(parent, title, text)
    box.addButton("OK", QMessageBox.ButtonRole.AcceptRole).setAccessibleName("OK")
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()
    return box


def ask_question(
    parent: QWidget, title: str, text: str, default_answer: str, destructive_answer: str
) -> str | None:
    """Block until the user picks one of two answers; return it, or None for Cancel."""
    box, roles = _create_box(parent, title, text), QMessageBox.ButtonRole
    default = box.addButton(default_answer, roles.AcceptRole)
    destructive = box.addButton(destructive_answer, roles.DestructiveRole)
    box.setEscapeButton(box.addButton("Cancel", roles.RejectRole))
    for button in box.buttons():
        button.setAccessibleName(button.text())
    set_style_property(default, "primary", True)
    box.setDefaultButton(default)
    box.exec()
    box.deleteLater()
    clicked = box.clickedButton()
    return clicked.text() if clicked in (default, destructive) else None


def _create_box(parent: QWidget, title: str, text: str) -> QMessageBox:
    box = QMessageBox(parent)
    box.setWindowTitle(title)
    box.setAccessibleName(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text[:_MAX_TEXT_LENGTH] + "…" * (len(text) > _MAX_TEXT_LENGTH))
    return box
