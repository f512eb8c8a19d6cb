import sys
import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from gdexplorer.gui.app.crash_handler import CrashHandler
from gdexplorer.gui.model import recovery


@pytest.fixture
def handler(window, monkeypatch):
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    return CrashHandler(window)


def raise_error():
    raise RuntimeError("<b>injected error</b>")


def raise_in_event_loop(qtbot, count):
    calls = []
    for _ in range(count):
        QTimer.singleShot(0, lambda: (calls.append(1), raise_error()))
    qtbot.waitUntil(lambda: len(calls) == count)
    QApplication.processEvents()


@pytest.mark.qt_no_exception_capture
def test_crash_handler_repeated_error_is_shown_once_logged_and_autosaved(
    driver, user, handler, app_home
):
    handler.install()
    user.type_text("Step size", "0.02")
    raise_in_event_loop(user.qtbot, 30)
    user.click("Copy the details")
    assert QApplication.clipboard().text().count("RuntimeError: <b>injected error</b>") == 1
    assert "injected error" in (app_home / "errors.log").read_text()
    assert len(recovery.list_recovery_files("running")) == 1
    user.click("Continue")
    raise_in_event_loop(user.qtbot, 3)
    assert driver.dialog is None


def test_crash_handler_thread_error_with_unwritable_home_is_shown(
    unwritable_home, driver, user, handler
):
    handler.install()
    thread = threading.Thread(target=raise_error)
    thread.start()
    thread.join()
    user.qtbot.waitUntil(lambda: driver.dialog is not None)
    assert "injected error" in user.find_widget("Details").toPlainText()
    assert "also in" not in user.find_widget("What happened").text()


@pytest.mark.qt_no_exception_capture
@pytest.mark.parametrize("cached", [False, True])
def test_crash_handler_error_during_paint_is_shown(driver, user, handler, cached):
    handler.install()
    driver.window.services.workspace.landscape.contour.add_painter_item(
        lambda painter: next(iter(())), 1, cached
    ).invalidate()
    user.qtbot.waitUntil(lambda: driver.dialog is not None)
    assert "StopIteration" in user.find_widget("Details").toPlainText()
