import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, QRect, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from gdexplorer.scene.scene import Scene
from tests.homework.students import format_table

CONTROL = Qt.KeyboardModifier.ControlModifier
BOWL = Scene("(x-1)^2 + 5y^2", start=(4.0, 3.0), iterations=10).with_every_run(step_size=0.05)


def compute_path(step_size, steps=10):
    """Return the iterates on BOWL in closed form. A negative step size ascends."""
    return [1, 0] + 3 * (1 - step_size * np.array([2, 10])) ** np.arange(steps + 1)[:, None]


class HomeworkDriver:
    def __init__(self, user):
        self.user, self.qtbot, self.session = user, user.qtbot, user.session
        user.load_scene(BOWL)
        user.press_key(Qt.Key.Key_K, CONTROL)

    @property
    def headline(self):
        return self.user.find_widget("Homework verdict").text()

    @property
    def overlay(self):
        (trajectory,) = self.session.overlay_tracks
        assert trajectory in self.user.window.landscape.plot.trajectories
        return trajectory

    @property
    def rows(self):
        model = self.user.find_widget("Marks").model()
        return [[model.index(r, c).data() for c in (0, 1)] for r in range(model.rowCount())]

    def select_tab(self, title):
        bar = self.user.find_widget("What to check")
        index = [bar.tabText(each) for each in range(bar.count())].index(title)
        self.qtbot.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(index).center())
        self.user.wait_until_idle()

    def paste(self, text):
        self.select_tab("Iterates")
        QApplication.clipboard().setText(text)
        self.qtbot.keyClick(self.user.find_widget("Your iterates"), Qt.Key.Key_V, CONTROL)
        self.user.wait_until_idle()

    def answer_dialog(self, text):
        (dialog,) = (d for d in self.user.window.findChildren(QFileDialog) if d.isVisible())
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(text))
        dialog.accept()
        self.user.window.activateWindow()
        self.user.wait_until_idle()

    def open_directory(self, directory):
        self.select_tab("Files")
        self.user.click("Open a class's folder")
        self.answer_dialog(directory)


@pytest.fixture
def homework(user):
    return HomeworkDriver(user)


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "class"
    directory.mkdir()
    (directory / "=1+1.csv").write_text(format_table(compute_path(0.05), "%.4f"))
    (directory / "ben.csv").write_text("")
    (directory / "zoë.csv").write_text(format_table(compute_path(-0.05)))
    return directory


def test_window_import_loads_no_homework_code():
    code = (
        "import sys, gdexplorer.gui.app.window; print(*(m for m in sys.modules if 'homework' in m))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.split() == ["gdexplorer.gui.features.homework"]


def test_gradient_wrong_sign_draws_ascending_path(user, homework):
    user.session.playhead.reset()
    assert user.window.focusWidget() is user.find_widget("Your gradient")
    user.type_text("Your gradient", "2(1 - x); -10y")
    assert homework.headline == "Mistake: sign"
    x, y = compute_path(-0.05).T
    assert homework.overlay.points == pytest.approx(compute_path(-0.05))
    assert homework.overlay.losses == pytest.approx((x - 1) ** 2 + 5 * y**2)
    assert user.session.is_revealed and user.window.landscape.plot.view_transform.y_range[1] > y[2]

    user.type_text("Your gradient", "2x - 2; 10y")
    assert homework.headline == "Correct" and user.window.landscape.plot.is_at_home
    user.type_text("Your gradient", "2x - 2; <b>y")
    assert homework.headline == "Could not be checked" and not user.session.overlay_tracks


def test_final_point_scene_change_regrades(user, homework):
    homework.select_tab("Final point")
    user.type_text("Your final point", format_table(compute_path(0.02)[-1:], "%.5f"))
    assert homework.headline == "Mistake: step-size"
    user.type_text("Step size", "0.02")
    assert homework.headline == "Correct" and homework.overlay.points == pytest.approx(
        compute_path(0.02)
    )
    user.load_scene(Scene("x^2"))
    assert "1, not 2" in user.find_widget("Homework explanation").text()
    assert not user.session.overlay_tracks


def test_pasted_table_button_seeks_first_wrong_step(user, homework):
    rows = compute_path(0.05)
    rows[3:, 0] += 0.25
    homework.paste(format_table(rows, "%.4f", "\t"))
    assert homework.headline == "Mistake: other"
    assert homework.overlay.points == pytest.approx(rows, abs=1e-4)
    user.click("Show the first wrong step")
    assert user.session.playhead.index == 3


def test_long_paste_is_graded_whole_and_drawn_until_overflow(user, homework):
    user.load_scene(replace(BOWL, iterations=3000))
    with np.errstate(over="ignore"):
        rows = compute_path(-0.05, 3000)
    homework.paste(format_table(rows))
    assert "3,001" in user.find_widget("Your iterates").toPlainText()
    assert homework.headline == "Mistake: sign"
    assert len(homework.overlay.points) == np.isfinite(rows).all(axis=1).sum()


def test_files_page_selected_row_draws_its_path(user, homework, directory):
    homework.open_directory(directory)
    assert homework.rows == [
        ["=1+1.csv", "Correct"],
        ["ben.csv", "Could not be checked"],
        ["zoë.csv", "sign"],
    ]
    assert user.find_widget("Class summary").text() == "1 of 3 correct, 1 not checked"
    assert homework.overlay.label == "=1+1.csv"
    for message, paths in (("is empty", 0), ("wrong sign", 1)):
        user.qtbot.keyClick(user.find_widget("Marks"), Qt.Key.Key_Down)
        user.wait_until_idle()
        assert message in user.find_widget("Homework explanation").text()
        assert len(user.session.overlay_tracks) == paths
    assert homework.overlay.points == pytest.approx(compute_path(-0.05))

    user.type_text("Step size", "0.02")
    assert homework.rows[0][1] == "step-size" and homework.overlay.label == "zoë.csv"


def test_save_marks_escapes_text_and_keeps_submissions(user, homework, directory):
    homework.open_directory(directory)
    user.click("Save the marks")
    homework.answer_dialog(directory.parent / "results")
    with (directory.parent / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row[:4] for row in csv.reader(file)] == [
            ["file", "result", "mistakes", "first_wrong_step"],
            ["'=1+1.csv", "correct", "", ""],
            ["ben.csv", "not checked", "", ""],
            ["zoë.csv", "wrong", "sign", "1"],
        ]
    user.click("Save the marks")
    homework.answer_dialog(directory / "zoë.csv")
    assert "one of the class's files" in user.window.findChild(QMessageBox).text()
    assert (directory / "zoë.csv").read_text() == format_table(compute_path(-0.05))


def test_files_page_stop_keeps_partial_grades(user, homework, tmp_path):
    for number in range(400):
        (tmp_path / f"{number}.csv").write_text(format_table(compute_path(0.013)))
    homework.select_tab("Files")
    table, progress = user.find_widget("Marks"), []

    def stop():
        progress.append((user.find_widget("Marking progress").maximum(), len(homework.rows)))
        user.qtbot.mouseClick(user.find_widget("Stop marking"), Qt.MouseButton.LeftButton)

    table.selection_changed.connect(stop, Qt.ConnectionType.SingleShotConnection)
    homework.open_directory(tmp_path)
    assert progress == [(400, 1)] and len(homework.rows) == 1
    assert user.find_widget("Class summary").text() == "Stopped early: 0 of 1 correct"
    assert homework.overlay.points == pytest.approx(compute_path(0.013))


def test_class_menu_opens_several_files(user, homework, directory):
    user.click("Close the homework check")
    next(a for a in user.window.menus["Class"].actions() if "files" in a.text()).trigger()
    homework.answer_dialog(f'"{directory / "ben.csv"}" "{directory / "zoë.csv"}"')
    assert [name for name, _ in homework.rows] == ["ben.csv", "zoë.csv"]


def test_drop_on_panel_grades_files_and_keeps_scene(user, homework, directory):
    window, panel, data = user.window, user.find_widget("Homework check"), QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(directory / "zoë.csv"))])
    at = panel.mapTo(window, panel.rect().center())
    event_arguments = (
        Qt.DropAction.CopyAction,
        data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.NoModifier,
    )
    for event in (
        QDragEnterEvent(QPointF(at), *event_arguments),
        QDropEvent(QPointF(at), *event_arguments),
    ):
        QApplication.sendEvent(window.windowHandle(), event)
    user.wait_until_idle()
    assert homework.rows == [["zoë.csv", "sign"]] and user.session.scene == BOWL


def test_dock_close_restores_layout_and_view(user):
    user.load_scene(BOWL)
    window = user.window
    before = (
        window.landscape.geometry(),
        window.services.workspace.side.sizes(),
        window.landscape.view_ranges,
    )
    homework = HomeworkDriver(user)
    user.type_text("Your gradient", "2(1 - x); -10y")
    for title in ("Final point", "Iterates", "Files", "Gradient"):
        homework.select_tab(title)
        report = user.find_widget("Homework report")
        assert QRect(0, 0, 1280, 720).contains(QRect(report.mapTo(window, QPoint()), report.size()))
        assert window.landscape.geometry() == before[0]
    user.click("Close the homework check")
    assert (
        window.landscape.geometry(),
        window.services.workspace.side.sizes(),
        window.landscape.view_ranges,
    ) == before
    assert not user.session.overlay_tracks and user.find_widget("Panels")
    user.press_key(Qt.Key.Key_K, CONTROL)
    assert homework.headline == "Mistake: sign"
