import csv
import re

import numpy as np
from pypdf import PdfReader
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit

from gdexplorer.gui.services import Menu
from gdexplorer.scene.file import load_scene
from gdexplorer.scene.scene import Scene

LINE = Scene(data="noisy-line", start=(0.0, 0.0), iterations=6).with_every_run(step_size=0.02)
NAMES = ["<b>Zoë</b> $x$", *(f"Student {number}" for number in range(1, 30))]


def choose_command(user, title):
    menu = user.window.services.commands.menus[Menu.CLASS]
    (action,) = (each for each in menu.actions() if each.text() == title)
    menu.popup(user.window.pos())
    user.qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(action).center())
    user.wait_until_idle()


def answer_dialog(user, path):
    (dialog,) = (each for each in user.window.findChildren(QFileDialog) if each.isVisible())
    editor = dialog.findChild(QLineEdit, "fileNameEdit")
    editor.setText(str(path))
    dialog.accept()
    user.wait_until_idle()


def solve_sheet(path, factor=2):
    """Return the iterates that a student gets from the numbers on their sheet alone."""
    text = " ".join(PdfReader(path).pages[0].extract_text().split())
    start = [float(each) for each in re.search(r"θ₀ = (\S+), θ₁ = (\S+)", text).groups()]
    cells = re.search(r"Your data (?:x y )+([-\d. ]+)", text)[1].split()
    x, y = np.array(cells, float).reshape(-1, 2).T
    design, iterates = np.column_stack([np.ones_like(x), x]), [np.array(start)]
    for _ in range(6):
        iterates.append(iterates[-1] - 0.02 * factor * design.T @ (design @ iterates[-1] - y) / 40)
    return np.array(iterates)


def test_assignment_for_30_students_is_set_solved_and_graded(user, tmp_path):
    (tmp_path / "roster.csv").write_text("\n".join(["Name", *NAMES]), encoding="utf-8")
    user.load_scene(LINE)
    choose_command(user, "Set an assignment…")
    user.click("Open a roster…")
    answer_dialog(user, tmp_path / "roster.csv")
    assert user.find_widget("Number of students").text() == "30 students"
    user.click("Make the variants")
    assert "30 students" in user.find_widget("Set an assignment message").text()
    user.click("Close")

    directory, submissions = tmp_path / "assignment", tmp_path / "handed in"
    submissions.mkdir()
    sheet = PdfReader(directory / "_b_Zoë__b_ $x$.pdf").pages[0].extract_text()
    assert NAMES[0] in " ".join(sheet.split())
    for number in range(1, 30):
        iterates = solve_sheet(directory / f"Student {number}.pdf", 1 if number == 2 else 2)
        rows = iterates[:4] if number == 3 else iterates
        np.savetxt(submissions / f"student_{number}.csv", rows, "%.5f", ",")
    (submissions / "notes.txt").write_text("1,2\n")

    choose_command(user, "Grade an assignment…")
    user.type_text("Submissions folder", str(submissions))
    summary = user.find_widget("Grade an assignment message").text()
    assert summary == "27 of 30 correct, 1 missing, 1 unmatched."
    table = user.find_widget("Marks")
    assert [[table.model().index(r, c).data() for c in range(4)] for r in (0, 1, 2, 3, 30)] == [
        [NAMES[0], "", "0%", "Missing"],
        ["Student 1", "student_1.csv", "100%", "Correct"],
        ["Student 2", "student_2.csv", "0%", "factor-2, step-size"],
        ["Student 3", "student_3.csv", "50%", "incomplete"],
        ["", "notes.txt", "", "Unmatched"],
    ]
    user.click("Save the gradebook…")
    answer_dialog(user, directory / "gradebook.csv")
    with (directory / "gradebook.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["student"] for row in csv.DictReader(file)] == [*NAMES, ""]

    for _ in range(2):
        user.qtbot.keyClick(table, Qt.Key.Key_Down)
    assert "half what it should be" in user.find_widget("Feedback").text()
    user.click("Show the path")
    user.qtbot.waitUntil(lambda: bool(user.session.overlay_tracks), timeout=30_000)
    assert user.session.scene.start == load_scene(directory / "Student 2.gdscene").start
    assert "factor-2" in user.find_widget("Homework verdict").text()


def test_scene_with_hidden_results_opens_unrevealed(user):
    user.session.load(LINE.with_view(hide_results=True))
    user.wait_until_idle()
    assert not user.session.is_revealed
    user.click("Play")
    assert user.session.is_revealed


def test_assignment_dialogs_incomplete_input_shows_the_cause(user, tmp_path):
    user.load_scene(LINE)
    choose_command(user, "Set an assignment…")
    user.click("Make the variants")
    assert "no names" in user.find_widget("Set an assignment message").text()
    user.qtbot.keyClicks(user.find_widget("Students"), "Ada")
    user.click("Make the variants")
    assert "Choose a folder" in user.find_widget("Set an assignment message").text()
    user.load_scene(LINE.with_every_run(batch_size=4))
    assert "cannot reproduce" in user.find_widget("The run to assign").text()
    user.click("Close")
    choose_command(user, "Grade an assignment…")
    (tmp_path / "Ada.csv").write_text("1,2\n")
    for name in ("Assignment folder", "Submissions folder"):
        user.type_text(name, str(tmp_path))
    assert "no key.csv" in user.find_widget("Grade an assignment message").text()
