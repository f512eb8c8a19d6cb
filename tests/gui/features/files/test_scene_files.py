import errno
import json
import os
import threading

import pytest
from PySide6.QtCore import QTimer

from gdexplorer.gui.features.lessons.actions import LessonActions
from gdexplorer.paths import get_resource_path
from gdexplorer.scene import file as scene_files


def read_step_size(path):
    return json.loads(path.read_text())["runs"][0]["step_size"]


def test_save_after_open_writes_same_file(driver, user, scene_file):
    driver.open(scene_file)
    assert user.session.run.points[1].tolist() == [1.5, 2]
    assert driver.window.windowHandle().title().startswith("bowl.gdscene –")
    user.type_text("Step size", "0.125")
    assert driver.window.isWindowModified()
    driver.press_shortcut("s")
    assert read_step_size(scene_file) == 0.125
    assert not driver.window.isWindowModified()
    assert driver.close() == []


def test_save_includes_text_being_typed(driver, user, qtbot, scene_file):
    driver.open(scene_file)
    line_edit = user.find_widget("Step size")
    line_edit.setFocus()
    line_edit.selectAll()
    qtbot.keyClicks(line_edit, "0.375")
    driver.press_shortcut("s")
    assert read_step_size(scene_file) == 0.375


def test_open_restores_saved_view(driver, tmp_path):
    driver.window.services.workspace.landscape.plot.set_view_range((-2, 3), (-1, 4))
    driver.save_as(tmp_path / "mine")
    driver.press_shortcut("n")
    assert driver.window.services.workspace.landscape.view_ranges != ((-2, 3), (-1, 4))
    driver.open(tmp_path / "mine.gdscene")
    assert driver.window.services.workspace.landscape.view_ranges == ((-2, 3), (-1, 4))


def test_save_after_undoing_open_writes_earlier_file(driver, user, scene_file, tmp_path):
    driver.save_as(tmp_path / "first.gdscene")
    user.type_text("Step size", "0.01")
    before = scene_file.read_bytes()
    driver.open(scene_file)
    driver.press_shortcut("z")
    driver.press_shortcut("s")
    assert scene_file.read_bytes() == before
    assert read_step_size(tmp_path / "first.gdscene") == 0.01
    driver.press_shortcut("y")
    assert driver.window.windowTitle().startswith("bowl.gdscene")
    assert not driver.window.isWindowModified()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1, "function": "x^', "not JSON"),
        ('{"format": 99, "function": "x^2"}', "newer version"),
        ('{"format": 1, "function": "<b>x</b>"}', "damaged"),
        ('{"format": 1, "function": "x^2", "start": [1, 2, 3]}', "start"),
        ('{"format": 1, "function": "x^2", "pinned": {"function": "sinus(x)"}}', "sinus"),
    ],
    ids=["truncated", "newer format", "markup", "wrong dimension", "invalid pinned scene"],
)
def test_open_invalid_scene_changes_nothing(driver, tmp_path, text, message):
    path, before = tmp_path / "bad.gdscene", driver.session.history.take_snapshot()
    path.write_text(text)
    driver.open(path)
    assert message in driver.read_message()
    assert driver.session.history.take_snapshot() == before
    assert path.read_text() == text
    assert driver.get_menu_items("Open recent") == []


def test_drop_on_text_field_opens_file_as_copy(driver, user, scene_file):
    event = driver.drop(scene_file, target=user.find_widget("Function formula"))
    assert driver.session.scene.function == "x^2 + y^2"
    assert event.isAccepted()
    assert event.dropAction().name == "CopyAction"


def test_recent_files_reopen_and_report_missing_file(driver, scene_file):
    driver.open(scene_file)
    driver.press_shortcut("n")
    driver.get_menu_items("Open recent")[0].trigger()
    driver.user.wait_until_idle()
    assert driver.session.scene.function == "x^2 + y^2"
    scene_file.unlink()
    driver.get_menu_items("Open recent")[0].trigger()
    driver.user.wait_until_idle()
    assert "bowl.gdscene" in driver.read_message()


def test_open_lesson_does_not_become_document(driver, scene_file):
    driver.open(scene_file)
    before = scene_file.read_bytes()
    driver.open(min(get_resource_path("lessons").glob("*.gdlesson")))
    assert driver.window.findChild(LessonActions).controller
    assert not driver.window.isWindowModified()
    driver.stub_file_dialog(None)
    driver.press_shortcut("s")
    assert scene_file.read_bytes() == before


def test_open_scene_closes_lesson(driver, user, scene_file):
    driver.open(min(get_resource_path("lessons").glob("*.gdlesson")))
    driver.open(scene_file)
    assert driver.window.findChild(LessonActions).controller is None
    assert user.find_widget("Function")
    assert driver.get_menu_items("Recover") == []


def test_save_externally_modified_file_asks_first(driver, user, scene_file):
    driver.open(scene_file)
    user.type_text("Step size", "0.125")
    scene_file.write_text('{"format": 1, "function": "x^4"}')
    os.utime(scene_file, (1, 1))
    assert (
        "has been changed"
        in driver.answer_questions(lambda: driver.press_shortcut("s"), "Cancel")[0]
    )
    assert "x^4" in scene_file.read_text()
    driver.answer_questions(lambda: driver.press_shortcut("s"), "Replace")
    assert read_step_size(scene_file) == 0.125


@pytest.mark.parametrize(
    ("answer", "step", "stays_open"),
    [("Save", 0.125, False), ("Discard", 0.25, False), ("Cancel", 0.25, True)],
)
def test_close_modified_file_asks_to_save(driver, user, scene_file, answer, step, stays_open):
    driver.open(scene_file)
    user.type_text("Step size", "0.125")
    assert driver.close(answer) == ["Save your changes to “bowl.gdscene”?"]
    assert scene_files.load_scene(scene_file).selected_run.step_size == step
    assert driver.window.isVisible() == stays_open


def test_close_with_full_disk_keeps_window_and_file(driver, user, scene_file, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    driver.open(scene_file)
    user.type_text("Step size", "0.125")
    before = scene_file.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    driver.close("Save")
    assert driver.window.isVisible()
    assert "No space left" in driver.read_message()
    assert scene_file.read_bytes() == before
    assert os.listdir(scene_file.parent) == [scene_file.name]  # noqa: PTH208


def test_close_during_slow_save_shows_toast_and_waits(driver, qtbot, tmp_path, monkeypatch):
    save_allowed, save = threading.Event(), scene_files.save_scene
    monkeypatch.setattr(
        scene_files, "save_scene", lambda *arguments: (save_allowed.wait(20), save(*arguments))
    )
    driver.stub_file_dialog(tmp_path / "slow.gdscene")
    driver.files.saver.save()
    qtbot.waitUntil(driver.files.toast.isVisible)
    assert driver.files.toast.text() == "Saving “slow.gdscene”…"
    QTimer.singleShot(0, save_allowed.set)
    assert driver.window.close()
    assert read_step_size(tmp_path / "slow.gdscene") == 0.035
