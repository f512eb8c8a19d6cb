import subprocess
import sys

import pytest

from gdexplorer.data.read import read_text
from gdexplorer.gui.model import recovery
from gdexplorer.gui.model.documents import Document, DocumentState
from gdexplorer.gui.widgets.notifications import Banner
from gdexplorer.scene.file import load_scene
from gdexplorer.scene.scene import Scene

TABLE = "a,b\n1,2.5\n2,4\n3,7\n"
OTHER_INSTANCE_SCRIPT = """
from gdexplorer.gui.model.documents import Document, DocumentState
from gdexplorer.gui.model.recovery import RecoveryStore
from gdexplorer.scene.scene import Scene
store = RecoveryStore()
store.write_autosave(DocumentState(Document(), Scene(function="x^4 - 3x")))
print(flush=True)
input()
"""


def load_archived_scenes():
    return [load_scene(file.path) for file in recovery.list_recovery_files()]


@pytest.fixture
def other_instance():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OTHER_INSTANCE_SCRIPT], **pipes) as process:
        process.stdout.readline()
        yield process
        process.kill()


@pytest.fixture
def crashed_instance(other_instance):
    assert recovery.recover_orphaned_files() == []  # its autosave is locked while it runs
    other_instance.kill()
    other_instance.wait()


def test_close_minor_edit_is_archived_without_question(driver, user):
    user.type_text("Step size", "0.02")
    assert driver.close() == []
    assert [scene.selected_run.step_size for scene in load_archived_scenes()] == [0.02]
    assert recovery.recover_orphaned_files() == []


def test_close_unmodified_window_writes_nothing(driver, user, app_home):
    assert driver.close() == []
    assert not app_home.exists()


def test_autosave_successive_edits_use_one_file(driver, user, qtbot):
    user.type_text("Step size", "0.02")
    qtbot.waitUntil(lambda: bool(recovery.list_recovery_files("running")))
    user.type_text("Function formula", "x^2")
    qtbot.waitUntil(lambda: [k.title for k in recovery.list_recovery_files("running")] == ["x^2"])


def test_open_other_file_archives_unsaved_scene(driver, user, scene_file):
    driver.paste(TABLE)
    user.click("OK")
    driver.open(scene_file)
    [item] = driver.get_menu_items("Recover")
    assert item.text().startswith("Pasted table")
    item.trigger()
    user.wait_until_idle()
    assert driver.session.scene.data.get_column("b").get_cells() == [2.5, 4, 7]


def test_function_list_archives_only_edited_scenes(driver, user):
    user.type_text("Step size", "0.02")
    for title in ("Iris classifier", "XOR network", "Iris line"):
        user.select_option("Function", title)
    assert [scene.selected_run.step_size for scene in load_archived_scenes()] == [0.02]


def test_function_list_archives_only_final_typed_formula(driver, user):
    for text in ("x^2", "x^2 + 7y^2"):
        user.type_text("Function formula", text)
    user.select_option("Function", "XOR network")
    assert [scene.function for scene in load_archived_scenes()] == ["x^2 + 7y^2"]


def test_startup_after_crash_offers_recovery(crashed_instance, driver, user):
    user.qtbot.waitUntil(lambda: any(b.isVisible() for b in driver.window.findChildren(Banner)))
    offer = user.find_widget("Recovery offer")
    assert "x^4 - 3x" in offer.text()
    user.click("Recover")
    assert driver.session.scene.function == "x^4 - 3x"
    assert not offer.isVisible()
    assert recovery.recover_orphaned_files() == []


def test_recover_corrupt_file_shows_message(driver, user):
    recovery.RecoveryStore().archive(DocumentState(Document(), Scene(function="x^2")))
    recovery.list_recovery_files()[0].path.write_bytes(b"\0" * 50)
    driver.get_menu_items("Recover")[0].trigger()
    user.wait_until_idle()
    assert "damaged" in driver.read_message()


def test_archive_past_limit_evicts_scenes_but_not_tables():
    store = recovery.RecoveryStore()
    store.archive(DocumentState(Document(), Scene(data=read_text(TABLE))))
    for count in range(recovery.MAX_ARCHIVED_FILES + 3):
        store.archive(DocumentState(Document(), Scene(function="x^2", iterations=count)))
    kinds = [file.kind for file in recovery.list_recovery_files()]
    assert (kinds.count("scene"), kinds.count("table")) == (recovery.MAX_ARCHIVED_FILES, 1)


def test_close_with_unwritable_home_asks_to_save(unwritable_home, driver, user, scene_file):
    driver.open(scene_file)
    driver.press_shortcut("n")
    assert driver.get_menu_items("Open recent")[0].text().startswith("bowl.gdscene")
    user.type_text("Step size", "0.02")
    driver.files.autosave.write_now()
    user.wait_until_idle()
    assert driver.dialog is None
    assert len(driver.close("Discard")) == 1
    assert not driver.window.isVisible()


def test_close_with_unwritable_home_asks_about_earlier_table(
    unwritable_home, driver, user, tmp_path
):
    driver.paste(TABLE)
    user.click("OK")
    driver.press_shortcut("n")
    driver.stub_file_dialog(tmp_path / "late.gdscene")
    assert "open earlier" in driver.close("Save")[0]
    assert load_scene(tmp_path / "late.gdscene").data.row_count == 3
