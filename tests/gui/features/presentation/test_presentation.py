import os
import subprocess
import sys

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction

from gdexplorer.gui.app.window import MainWindow
from gdexplorer.gui.features.presentation.presenter import compute_presentation_scale
from gdexplorer.gui.theme import DARK, LIGHT, themes


def trigger_action(user, title):
    [action] = [
        candidate for candidate in user.window.findChildren(QAction) if candidate.text() == title
    ]
    action.trigger()
    user.wait_until_idle()


@pytest.mark.parametrize("key", [Qt.Key.Key_F5, Qt.Key.Key_F11], ids=["F5", "F11"])
def test_presentation_key_enters_full_screen_and_escape_leaves(user, key):
    window = user.window
    user.press_key(key)
    assert window.isFullScreen() and not window.menuBar().isVisible() and user.find_widget("Menu")
    assert themes.current.scale == compute_presentation_scale(window.screen().size())
    user.press_key(Qt.Key.Key_Home)
    user.press_key(Qt.Key.Key_PageDown)
    assert user.session.playhead.index == 1
    user.press_key(Qt.Key.Key_Escape)
    assert not window.isFullScreen() and window.menuBar().isVisible()
    assert themes.current == LIGHT


def test_compute_presentation_scale_grows_with_screen():
    sizes = QSize(1280, 720), QSize(1920, 1080), QSize(1024, 768)
    assert [compute_presentation_scale(size) for size in sizes] == [1.3, 1.95, 1.04]


def test_theme_selection_applies_to_new_window(user, qtbot):
    trigger_action(user, "Dark")
    qtbot.addWidget(MainWindow())  # A new window applies the saved theme.
    assert themes.current == DARK
    trigger_action(user, "Same as the system")
    assert themes.current == LIGHT


def test_sidebar_with_no_controls_gives_up_its_width(user):
    width = user.window.services.workspace.splitter.width()
    for title in ("Function", "Loss", "Step size", "Iterations", "More"):
        trigger_action(user, title)
    user.qtbot.waitUntil(lambda: user.window.services.workspace.splitter.width() > width + 200)
    trigger_action(user, "Step size")
    assert user.find_widget("Step size") and not user.window.controls.loss.isVisible()


_CHECK_EVERY_PAGE = """
import time
from gdexplorer.gui.app.application import get_application
from gdexplorer.gui.features.lessons.actions import LessonActions
from gdexplorer.gui.features.lessons.text import LessonText
from gdexplorer.gui.features.presentation.presenter import Presenter
from gdexplorer.gui.app.window import MainWindow
from gdexplorer.lessons.registry import get_bundled_lessons

app = get_application()
window = MainWindow()
window.show()
window.findChild(Presenter).toggle()

def wait_until_idle():
    for _ in range(3):
        app.processEvents()
        while not window.session.is_idle:
            app.processEvents()
            time.sleep(0.002)

def assert_page_fits(name):
    wait_until_idle()
    screen, text = window.screen().size(), window.findChild(LessonText)
    assert window.minimumSizeHint().expandedTo(screen) == screen, name
    assert text.plain_text and not text.verticalScrollBar().maximum(), name
    assert window.controls.isHidden() or not window.controls.verticalScrollBar().maximum(), name

for name, entry in get_bundled_lessons().items():
    window.findChild(LessonActions).open_lesson(entry.path)
    wait_until_idle()
    controller = window.findChild(LessonActions).controller
    for page_index in range(len(controller.lesson.pages)):
        controller.go_to_page(page_index)
        assert_page_fits((name, page_index, "before"))
        if controller.page.challenge:
            controller.show_solution()
        else:
            window.session.playhead.seek_to_end()
        assert_page_fits((name, page_index, "after"))
window.close_guards.clear()
window.close()
"""


def test_lesson_pages_all_fit_1280x720_presentation(tmp_path):
    """Runs in a subprocess, because the screen's size is fixed when Qt starts."""
    (tmp_path / "screen.json").write_text('{"screens": [{"width": 1280, "height": 720}]}')
    variables = {
        "QT_QPA_PLATFORM": "offscreen:configfile=screen.json",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    process = subprocess.run(
        [sys.executable, "-c", _CHECK_EVERY_PAGE],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0 and "Traceback" not in process.stderr, process.stderr[-2000:]
