from PySide6.QtWidgets import QMessageBox

from gdexplorer.data.read import read_table
from gdexplorer.gui.features.controls.notes import NotesBox
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.scene.scene import Scene


def test_optimizer_with_any_landscape_at_720_lines_needs_no_scrolling(user):
    user.click("More")
    box = user.find_widget("Optimizer")
    longest = max(LANDSCAPES, key=lambda name: len(LANDSCAPES[name].teaches))
    race = Scene(longest, iterations=5).with_options(optimizer=["gd", "adam"])
    for scene in (Scene("parabola"), Scene("x^2 + y^2 + z^2"), race):
        user.load_scene(scene)
        user.qtbot.waitUntil(lambda: box.visibleRegion().boundingRect() == box.rect())
        assert user.window.height() == 720 and user.window.controls.verticalScrollBar().value() == 0


def test_controls_with_table_notes_at_720_lines_do_not_scroll(user, tmp_path):
    names = [f"a rather long name for text column {index}" for index in range(6)]
    rows = [
        [str(2000 + row), *("abc"[(row // (k + 1)) % 3] for k in range(6)), str(row**2)]
        for row in range(60)
    ]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(map(",".join, [["year", *names, "y"], *rows])))
    user.load_scene(Scene(data=read_table(path), x=("year", *names), y="y"))
    user.qtbot.waitUntil(lambda: user.window.controls.verticalScrollBar().maximum() == 0)
    assert user.find_widget("Notes").text()


def test_notes_box_notes_that_do_not_fit_move_behind_a_button(user):
    box = user.window.findChild(NotesBox)
    box.set_notes([f"Note {index} has a few words." for index in range(20)], 230, 100)
    text = user.find_widget("Notes").text()
    assert "Note 0" in text and "Note 19" not in text
    user.click("All notes")
    assert "Note 19" in user.window.findChild(QMessageBox).text()
