"""The lesson editor, used with the mouse and keys."""

import tomllib

import pytest
from pypdf import PdfReader
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from gdexplorer.gui.features.files import open_path
from gdexplorer.gui.features.files.feature import FilesFeature
from gdexplorer.gui.features.lessons.actions import LessonActions
from gdexplorer.gui.model import recovery
from gdexplorer.gui.rendering.progress_row import ProgressRow
from gdexplorer.gui.services import Area
from gdexplorer.lessons.registry import get_bundled_lessons
from tests.gui.conftest import WindowDriver

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
CONTROL_SHIFT = CONTROL | Qt.KeyboardModifier.ShiftModifier


class EditorDriver(WindowDriver):
    def __init__(self, user):
        self.qtbot, self.session, self.user = user.qtbot, user.session, user
        self.window = user.window.findChild(LessonActions).open_editor()
        self.document = self.window.document
        self.activate()

    def activate(self):
        self.window.present()
        self.qtbot.waitUntil(self.window.isActiveWindow)

    def wait_until_checked(self):
        self.qtbot.waitUntil(lambda: self.document.is_checked, timeout=30_000)
        self.wait_until_idle()

    def write(self, name, text):
        box = self.find_widget(name)
        box.setFocus()
        self.qtbot.keyClick(box, Key.Key_A, CONTROL)
        for index, line in enumerate(text.split("\n")):
            if index:
                self.qtbot.keyClick(box, Key.Key_Return)
            self.qtbot.keyClicks(box, line)

    def get_titles(self):
        pages = self.find_widget("Pages")
        return [pages.item(row).text() for row in range(pages.count())]


@pytest.fixture
def author(user):
    return EditorDriver(user)


def use_main_window(user):
    user.window.activateWindow()
    user.qtbot.waitUntil(user.window.isActiveWindow)


def stub_save_dialog(monkeypatch, path):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))


def answer_question(text):
    def click_button():
        box = QApplication.activeModalWidget()
        next(button for button in box.buttons() if button.text() == text).click()

    QTimer.singleShot(0, click_button)


def write_three_pages_and_challenge(user, author):
    author.write("Lesson title", "Three step sizes")
    use_main_window(user)
    user.select_option("Function", "Parabola")
    user.type_text("Iterations", "10")
    user.window.services.workspace.set_visible_areas([Area.MAIN, Area.HISTORY])
    for title, step_size in [("Slow", "0.05"), ("Bold", "0.9"), ("Too far", "1.1")]:
        use_main_window(user)
        user.type_text("Step size", step_size)
        user.press_key(Key.Key_A, CONTROL_SHIFT)
        author.activate()
        author.qtbot.keyClicks(author.window.focusWidget(), title)
        author.write("Introduction", f"With $\\mu = {step_size}$, *watch*:\n- the path\n- the loss")
        author.write("Question", "Where will it end?")
        author.write("Explanation", f"That's the {title} answer.")
    author.click("Add it as the challenge")
    author.write("Goal 1", "Get near 0 in 2 steps.")
    author.select_option("Goal 1 kind", "True from step")
    author.write("Goal 1 step", "2")
    author.write("Goal 1 test", "|x| < 0.1")
    author.write("Hint", "Halve it.")
    use_main_window(user)
    user.type_text("Step size", "0.5")
    author.activate()
    author.click("Use this screen as the solution")
    author.wait_until_checked()


def test_editor_written_lesson_reopens_plays_and_prints(user, author, tmp_path, monkeypatch):
    write_three_pages_and_challenge(user, author)
    assert author.get_titles() == ["1. Slow", "2. Bold", "3. Too far", "Challenge: Your turn"]
    stub_save_dialog(monkeypatch, tmp_path / "mine")
    author.press_key(Key.Key_S, CONTROL)
    assert author.find_widget("Lesson status").text() == "Saved."
    document = tomllib.loads((tmp_path / "mine.gdlesson").read_text("utf-8"))
    assert [page["scene"]["step_size"] for page in document["page"]] == [0.05, 0.9, 1.1]
    assert document["page"][0]["show"] == ["landscape", "loss"]
    assert document["challenge"]["solution"] == {"step_size": 0.5}
    author.press_key(Key.Key_W, CONTROL)

    use_main_window(user)
    open_path(user.window, tmp_path / "mine.gdlesson")
    user.qtbot.waitUntil(lambda: user.window.findChild(LessonActions).controller is not None)
    user.wait_until_idle()
    assert "• the path" in user.find_widget("Lesson text").plain_text
    for _ in range(9):
        user.press_key(Key.Key_PageDown)
    user.type_text("Step size", "0.48")
    assert "Solved" in user.find_widget("Lesson text").plain_text

    actions = {action.text(): action for action in user.window.menus["Class"].actions()}
    actions["Export a handout…"].trigger()
    box = user.window.findChildren(QFileDialog)[-1].findChild(QLineEdit, "fileNameEdit")
    box.setText(str(tmp_path / "mine.pdf"))
    user.qtbot.keyClick(box, Key.Key_Return)
    row = user.window.findChild(ProgressRow)
    user.qtbot.waitUntil(lambda: not row.is_running, timeout=60_000)
    text = " ".join(
        " ".join(page.extract_text() for page in PdfReader(tmp_path / "mine.pdf").pages).split()
    )
    assert "3. Too far" in text and "Get near 0" in text and "answer" not in text
    actions["Edit this lesson…"].trigger()
    assert author.find_widget("Goal 1 test").text() == "|x| < 0.1"


def test_editor_undo_reverts_typing_moves_and_deletions(user, author):
    for title in ("A", "B"):
        author.click("Add this screen as a page")
        author.write("Page title", title * 3)
    author.click("Move page up")
    author.click("Delete page")
    history = [author.get_titles()]
    for _ in range(3):
        author.qtbot.keyClick(author.find_widget("Page title"), Key.Key_Z, CONTROL)
        history.append(author.get_titles())
    assert history == [
        ["1. AAA"],
        ["1. BBB", "2. AAA"],
        ["1. AAA", "2. BBB"],
        ["1. AAA", "2. A new page"],
    ]
    author.press_key(Key.Key_Z, CONTROL_SHIFT)
    assert author.find_widget("Page title").text() == "BBB"


def test_editor_mistakes_appear_at_their_fields_and_preview_follows(user, author):
    author.click("Add this screen as a page")
    author.write("Introduction", "See $x^2$ <b>now</b>")
    author.write("Question", r"Is $\left( x$ valid?")
    author.wait_until_checked()
    preview = author.find_widget("Preview")
    assert "<b>now</b>" in preview.plain_text and preview.lines[0][1].formulas
    assert "cannot be typeset" in author.find_widget("Question message").text()
    author.click("Add it as the challenge")
    author.select_option("Goal 1 kind", "True at the end")
    author.write("Goal 1 test", "loss")
    author.wait_until_checked()
    assert "one comparison" in author.find_widget("Goal 1 message").text()
    assert "main window" in author.find_widget("Solution message").text()
    assert all(title.startswith("⚠") for title in author.get_titles())


def test_editor_bundled_lesson_is_saved_as_a_copy_with_its_comments(author, tmp_path, monkeypatch):
    source_path, path = get_bundled_lessons()["local-minima"].path, tmp_path / "a.gdlesson"
    author.window.files.open_lesson(source_path)
    author.write("Page title", "Renamed")
    stub_save_dialog(monkeypatch, path)
    author.click("Save the lesson")
    assert path.read_text("utf-8") == source_path.read_text("utf-8").replace(
        "Two valleys", "Renamed"
    )

    path.write_text("# edited elsewhere")
    author.write("Page title", "Again")
    answer_question("Cancel")
    author.click("Save the lesson")
    assert path.read_text() == "# edited elsewhere"


def test_editor_failed_save_keeps_draft_and_window_open(user, author, tmp_path, monkeypatch):
    author.click("Add this screen as a page")
    stub_save_dialog(monkeypatch, tmp_path / "missing" / "a.gdlesson")
    answer_question("Save")
    assert not user.window.close()
    assert "not saved" in author.window.findChildren(QMessageBox)[-1].text()
    assert author.document.is_modified and author.window.isVisible()


def test_editor_unsaved_draft_is_recovered_after_crash(user, author):
    author.write("Lesson title", "Week 3")
    author.click("Add this screen as a page")
    directory = recovery.AUTOSAVE_DIRECTORY
    user.qtbot.waitUntil(
        lambda: any(
            "[[page]]" in each.path.read_text() for each in recovery.list_recovery_files(directory)
        )
    )
    [file] = recovery.list_recovery_files(directory)
    # An autosave whose owner holds no lock is what a crash leaves.
    file.path.with_name(file.path.name.replace(file.owner_id, "0" * 12)).write_bytes(
        file.path.read_bytes()
    )
    answer_question("Discard")
    author.press_key(Key.Key_W, CONTROL)
    user.window.findChild(FilesFeature)._check_for_orphaned_files()
    user.wait_until_idle()
    assert "unsaved lesson: Week 3" in user.find_widget("Recovery offer").text()
    user.click("Recover")
    assert author.get_titles() == ["1. A new page"] and author.document.is_modified
