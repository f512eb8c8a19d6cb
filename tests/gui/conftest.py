import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from gdexplorer.gui.app.application import get_application
from gdexplorer.gui.app.window import MainWindow


class WindowDriver:
    """Operates the real window by accessible names, and waits until it is idle after each input."""

    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.session = qtbot, window, window.session

    def wait_until_idle(self):
        self.qtbot.waitUntil(lambda: self.session.is_idle, timeout=120_000)

    def load_scene(self, scene):
        """Load `scene`, paused at its last step."""
        self.session.load(scene, play=False)
        self.wait_until_idle()
        self.session.playhead.seek_to_end()
        self.wait_until_idle()

    def find_widget(self, name):
        widgets = self.window.findChildren(QWidget)
        matches = [
            widget for widget in widgets if widget.accessibleName() == name and widget.isVisible()
        ]
        assert matches, f"no visible widget has the accessible name {name!r}"
        return matches[0]

    def click(self, name):
        self.qtbot.mouseClick(self.find_widget(name), Qt.MouseButton.LeftButton)
        self.wait_until_idle()

    def press_key(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(self.window, key, modifier)
        self.wait_until_idle()

    def type_text(self, name, text):
        box = self.find_widget(name)
        box.setFocus()
        self.qtbot.keyClick(box, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
        self.qtbot.keyClick(box, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(box, text)
        self.qtbot.keyClick(box, Qt.Key.Key_Return)
        self.wait_until_idle()
        box.clearFocus()

    def select_option(self, name, title):
        box = self.find_widget(name)
        box.showPopup()
        row = box.findText(title)
        assert row >= 0, f"{name!r} has no item {title!r}"
        box.view().setCurrentIndex(box.model().index(row, 0))
        self.qtbot.keyClick(box.view(), Qt.Key.Key_Return)
        self.window.activateWindow()
        self.wait_until_idle()


@pytest.fixture
def window(qtbot):
    """Return the main window at 1280×720, once its opening run has been computed."""
    get_application()
    window = MainWindow()
    qtbot.addWidget(window, before_close_func=lambda window: window.close_guards.clear())
    with qtbot.waitActive(window):
        window.show()
    qtbot.waitUntil(lambda: window.session.is_idle, timeout=120_000)
    return window


@pytest.fixture
def user(qtbot, window):
    return WindowDriver(qtbot, window)
