import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QMessageBox

from gdexplorer.gui.features.files import get_files_feature

CONTROL = Qt.KeyboardModifier.ControlModifier


class FileDriver:
    """Performs file operations through the window's shortcuts, dialogs and menus."""

    def __init__(self, user, monkeypatch):
        self.user, self.window, self.session = user, user.window, user.session
        self.files, self._monkeypatch = get_files_feature(user.window), monkeypatch

    def press_shortcut(self, letter, shift=False):
        self.window.activateWindow()
        self.user.qtbot.waitUntil(self.window.isActiveWindow)
        self.user.press_key(
            letter, CONTROL | Qt.KeyboardModifier.ShiftModifier if shift else CONTROL
        )

    def stub_file_dialog(self, path):
        for function_name in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, function_name, lambda *_: (str(path or ""), ""))

    def open(self, path):
        self.stub_file_dialog(path)
        self.press_shortcut("o")

    def save_as(self, path):
        self.stub_file_dialog(path)
        self.press_shortcut("s", shift=True)

    def paste(self, text):
        QApplication.clipboard().setText(text)
        self.press_shortcut("v")

    def drop(self, content, target):
        data = QMimeData()
        data.setText(content) if isinstance(content, str) else data.setUrls(
            [QUrl.fromLocalFile(content)]
        )
        position = target.mapTo(self.window, target.rect().center())
        drag_arguments = Qt.DropAction.CopyAction | Qt.DropAction.MoveAction, data
        buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        for event in (
            QDragEnterEvent(QPointF(1, 300), *drag_arguments, *buttons),
            QDragMoveEvent(QPointF(position), *drag_arguments, *buttons),
            QDropEvent(QPointF(position), *drag_arguments, *buttons),
        ):
            QApplication.sendEvent(self.window.windowHandle(), event)
        self.user.wait_until_idle()
        return event

    @property
    def dialog(self):
        return next((d for d in self.window.findChildren(QDialog) if d.isVisible()), None)

    def read_message(self):
        box = self.dialog
        assert isinstance(box, QMessageBox)
        assert box.textFormat() == Qt.TextFormat.PlainText
        text = box.text()
        self.user.click("OK")
        return text

    def answer_questions(self, action, *answers):
        """Call `action`, click `answers` in order, and return the questions that were asked."""
        questions, remaining = [], list(answers)

        def click_answer():
            box = self.dialog
            if isinstance(box, QMessageBox) and len(box.buttons()) > 1:
                questions.append(box.text())
                label = remaining.pop(0) if remaining else "Cancel"
                next(button for button in box.buttons() if button.text() == label).click()

        timer = QTimer(interval=5)
        timer.timeout.connect(click_answer)
        timer.start()
        action()
        timer.stop()
        return questions

    def close(self, *answers):
        return self.answer_questions(self.window.close, *answers)

    def get_menu_items(self, title):
        """Return the enabled items of a submenu of File."""
        menu_action = next(
            a for a in self.window.services.commands.menus["File"].actions() if a.text() == title
        )
        menu = next(
            m
            for m in self.window.services.commands.menus["File"].children()
            if _is_menu_of(menu_action, m)
        )
        menu.aboutToShow.emit()
        return [action for action in menu.actions() if action.isEnabled() and action.text()]


def _is_menu_of(action, child):
    return hasattr(child, "menuAction") and child.menuAction() is action


@pytest.fixture
def driver(user, monkeypatch):
    return FileDriver(user, monkeypatch)


@pytest.fixture
def scene_file(tmp_path):
    path = tmp_path / "bowl.gdscene"
    path.write_text('{"format": 1, "function": "x^2 + y^2", "start": [3, 4], "step_size": 0.25}')
    return path


@pytest.fixture
def table_file(tmp_path):
    """Mass = 1 + 2·length exactly, and one row has no mass."""
    path = tmp_path / "lab.csv"
    rows = ["1;7,5;a;3", "2;1,5;b;5", "3;4,5;c;7", "4;0,5;a;9", "5;2,5;b;NA", "6;3,5;c;13"]
    path.write_text("\n".join(["length;width;kind;mass", *rows]))
    return path


@pytest.fixture
def unwritable_home(app_home, tmp_path, monkeypatch):
    """Set the home under a regular file, where not even root can create a directory."""
    (tmp_path / "regular_file").write_text("")
    monkeypatch.setenv("GDEXPLORER_HOME", str(tmp_path / "regular_file" / "home"))
