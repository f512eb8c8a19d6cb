import threading
from xml.etree import ElementTree

import pytest
from PIL import Image
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from gdexplorer.data.read import read_table
from gdexplorer.gui.rendering.progress_row import ProgressRow
from gdexplorer.gui.services import Area
from gdexplorer.scene.scene import Scene

BOWL = Scene("bowl", iterations=6).with_options(step_size=0.1)
LONG_RUN = Scene("x + y", iterations=3_000_000).with_options(step_size=0.1)


def trigger_export_action(user, title):
    (menu,) = [
        each.menu() for each in user.window.menus["File"].actions() if "Export" in each.text()
    ]
    (action,) = [each for each in menu.actions() if title in each.text().replace("&", "")]
    action.trigger()


def start_export(user, title, path):
    trigger_export_action(user, title)
    dialog = user.window.findChildren(QFileDialog)[-1]
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    box = dialog.findChild(QLineEdit, "fileNameEdit")
    box.setText(str(path))
    user.qtbot.keyClick(box, Qt.Key.Key_Return)
    return user.window.findChildren(ProgressRow)[-1]


def wait_for_message(user):
    row = user.window.findChildren(ProgressRow)[-1]
    user.qtbot.waitUntil(lambda: not row.is_running, timeout=30_000)
    return row.message.text()


def test_figure_export_from_window_keeps_view_range_playhead_and_quantity(user, tmp_path):
    user.load_scene(BOWL)
    user.session.playhead.seek(2)
    user.window.landscape.plot.set_view_range((700, 800), (700, 800))
    user.window.history.set_quantity("Gradient norm")
    start_export(user, "Figure", tmp_path / "a.svg")
    assert "Exported" in wait_for_message(user)
    text = "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert all(each in text for each in ("step 2 of 6", "760", "Gradient norm"))


def export_svg_text(user, path):
    start_export(user, "Figure", path)
    assert "Exported" in wait_for_message(user)
    return " ".join(ElementTree.parse(path).getroot().itertext())


@pytest.mark.parametrize(
    ("panel", "expected"), [("sweep", "Good from"), ("race", "Steps"), ("step", "update")]
)
def test_figure_export_includes_the_open_tab(user, tmp_path, panel, expected):
    user.load_scene(BOWL.with_view(panel=panel))
    assert expected in export_svg_text(user, tmp_path / "a.svg")


def test_figure_export_omits_hidden_views_and_their_stale_ranges(user, tmp_path):
    user.load_scene(BOWL)
    user.window.landscape.plot.set_view_range((700, 800), (700, 800))
    user.window.services.workspace.set_visible_areas([Area.PANEL])
    user.load_scene(Scene(data="iris", iterations=5))
    text = export_svg_text(user, tmp_path / "a.svg")
    assert "petal_width" in text and "intercept" not in text and "Iteration" not in text
    trigger_export_action(user, "only the landscape")
    text = export_svg_text(user, tmp_path / "b.svg")
    assert "intercept" in text and "760" not in text


def test_file_dialog_without_suffix_appends_default(user, tmp_path):
    user.load_scene(BOWL)
    start_export(user, "Iterates", tmp_path / "run")
    wait_for_message(user)
    assert len((tmp_path / "run.csv").read_text().splitlines()) == 8


def test_copy_figure_shortcut_sets_clipboard_image(user):
    user.load_scene(BOWL)
    trigger_export_action(user, "only the landscape")
    user.press_key(
        Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
    )
    assert "clipboard" in wait_for_message(user)
    assert QApplication.clipboard().image().size().toTuple() == (1920, 1080)
    QApplication.clipboard().clear()


def test_script_export_with_several_runs_uses_selected_run(user, tmp_path):
    user.load_scene(BOWL.with_options(optimizer=["newton", "adam"]))
    trigger_export_action(user, "script")
    assert "first-order" in wait_for_message(user)
    user.session.set_view(selected=1)
    start_export(user, "script", tmp_path / "a.py")
    wait_for_message(user)
    assert "beta2" in (tmp_path / "a.py").read_text()


def test_animation_export_after_scene_change_keeps_snapshot(user, tmp_path):
    user.load_scene(BOWL)
    start_export(user, "Animation", tmp_path / "a.gif")
    user.load_scene(Scene("rosenbrock", iterations=50))
    wait_for_message(user)
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.n_frames == 7


@pytest.mark.parametrize(("title", "name"), [("Animation", "a.webp"), ("Iterates", "a.csv")])
def test_cancel_button_during_export_keeps_existing_file(user, tmp_path, title, name):
    (tmp_path / name).write_text("old")
    user.load_scene(LONG_RUN)
    row = start_export(user, title, tmp_path / name)
    user.qtbot.waitUntil(lambda: row.bar.value() > 0, timeout=30_000)
    user.click("Cancel export")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_window_close_during_export_asks_and_removes_temporary_file(user, tmp_path):
    def close_with_answer(button):
        def click():
            box = QApplication.activeModalWidget()
            box.button(button).click()

        QTimer.singleShot(0, click)
        return user.window.close()

    user.load_scene(LONG_RUN)
    user.window.close_guards.clear()  # the scene need not be saved
    row = start_export(user, "Iterates", tmp_path / "a.csv")
    user.qtbot.waitUntil(lambda: row.bar.value() > 0, timeout=30_000)
    assert not close_with_answer(QMessageBox.StandardButton.No)
    assert row.is_running
    assert close_with_answer(QMessageBox.StandardButton.Yes)
    assert not list(tmp_path.iterdir())
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("task")]


def test_export_to_source_table_is_rejected(user, tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text(content := "hours,mark\n1,2\n2,3\n4,4\n")
    user.load_scene(Scene(data=read_table(path), iterations=5))
    start_export(user, "Iterates", path)
    assert "would replace" in wait_for_message(user)
    assert path.read_text() == content


def test_script_export_with_automatic_second_order_optimizer_uses_first_order(user, tmp_path):
    user.load_scene(Scene(data="stackloss", standardize=False))
    assert user.session.resolved_scene.selected_run.optimizer != "gd"
    start_export(user, "script", tmp_path / "a.py")
    assert "needs a first-order optimizer" in wait_for_message(user)
    assert "def gradient_descent" in (tmp_path / "a.py").read_text()
