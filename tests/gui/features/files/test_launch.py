import signal
import sys
import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication, QDialog

from gdexplorer.cli.main import main
from gdexplorer.gui.app.application import get_application
from gdexplorer.gui.app.window import MainWindow
from gdexplorer.scene.file import save_scene
from gdexplorer.scene.scene import Scene


@pytest.fixture
def launch_app(qtbot, monkeypatch):
    """Run `gdexplorer FILE` until it is idle, and return `inspect_window(window)`."""
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def launch(path, inspect_window):
        results = []

        def poll():
            for window in QApplication.topLevelWidgets():
                if isinstance(window, MainWindow) and window.isVisible():
                    if window.session.is_idle:
                        timer.stop()
                        try:
                            results.append(inspect_window(window))
                        finally:
                            window.close()
                    return

        timer = QTimer(get_application(), interval=10)
        timer.timeout.connect(poll)
        timer.start()
        with pytest.raises(SystemExit, match="0"):
            main([str(path)])
        return results[0]

    return launch


def test_main_scene_file_opens_as_document(launch_app, scene_file):
    results = launch_app(
        scene_file, lambda window: (window.windowTitle(), window.session.scene.start)
    )
    assert results == ("bowl.gdscene[*] – gdexplorer", (3, 4))


def test_main_table_file_opens_table_dialog(launch_app, table_file):
    def inspect_window(window):
        window.findChild(QDialog).accept()
        return window.windowTitle(), window.session.resolved_scene.y

    assert launch_app(table_file, inspect_window) == ("lab.csv[*] – gdexplorer", "mass")


def test_main_corrupt_scene_exits_without_window(scene_file, capsys):
    scene_file.write_text("{")
    with pytest.raises(SystemExit, match="2"):
        main([str(scene_file)])
    assert "damaged" in capsys.readouterr().err


def test_file_open_event_opens_scene(launch_app, qtbot, scene_file, tmp_path):
    other_file = tmp_path / "other.gdscene"
    save_scene(Scene(function="x^4"), other_file)

    def double_click_other_file(window):
        QApplication.sendEvent(QApplication.instance(), QFileOpenEvent(str(other_file)))
        qtbot.waitUntil(lambda: window.session.scene.function == "x^4", timeout=30_000)
        return window.windowTitle()

    assert "other" in launch_app(scene_file, double_click_other_file)
