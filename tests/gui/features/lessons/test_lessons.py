import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from gdexplorer.gui.features.files import open_path
from gdexplorer.gui.features.lessons.actions import LessonActions
from gdexplorer.gui.features.outcome.bar import OutcomeBar
from gdexplorer.lessons.registry import get_bundled_lessons
from gdexplorer.scene.file import save_scene
from gdexplorer.scene.scene import Scene

Key = Qt.Key


def open_lesson_page(user, name, page=0):
    user.window.findChild(LessonActions).open_lesson(get_bundled_lessons()[name].path)
    user.wait_until_idle()
    controller = user.window.findChild(LessonActions).controller
    if page:
        controller.go_to_page(page % len(controller.lesson.pages))
        user.wait_until_idle()
    return controller


def get_lesson_text(user):
    return user.find_widget("Lesson text").plain_text


def get_progress_note(user, number):
    [item] = user.find_widget("List of lessons").findItems(number, Qt.MatchFlag.MatchExactly)
    return item.text(3)


def trigger_command(user, title):
    [action] = [
        candidate for candidate in user.window.menus["Class"].actions() if candidate.text() == title
    ]
    action.trigger()
    user.wait_until_idle()


def test_lesson_next_and_back_move_through_predict_run_explain(user, qtbot):
    user.click("Lessons")
    lesson_list = user.find_widget("List of lessons")
    assert lesson_list.topLevelItem(0).text(0) == "First steps"
    qtbot.keyClick(lesson_list, Key.Key_Down)
    user.click("Start")
    assert user.find_widget("Page title").text() == "Too timid"
    assert "Will it reach the bottom?" in get_lesson_text(user) and "3.49" not in get_lesson_text(
        user
    )
    assert not user.session.is_revealed and not user.window.controls.isVisible()

    user.click("Next page")
    assert user.session.playhead.is_playing and "3.49" not in get_lesson_text(user)
    user.click("Next page")
    assert user.session.point[0] == pytest.approx(3.486784) and "3.49" in get_lesson_text(user)
    user.click("Next page")
    assert user.find_widget("Page title").text() == "Just right" and not user.session.is_revealed
    user.click("Previous page")
    assert user.session.playhead.index == 10 and "3.49" in get_lesson_text(user)
    user.click("Previous page")
    assert not user.session.is_revealed and "3.49" not in get_lesson_text(user)


def test_lesson_edited_page_can_be_reset_and_progress_is_saved(user):
    controller = open_lesson_page(user, "step-size", 2)
    user.load_scene(Scene(function="rosenbrock"))
    assert "1.07" not in get_lesson_text(
        user
    )  # Another scene's run must not reveal the explanation.
    user.click("Back to this page")
    assert user.session.scene == controller.page.scene and not user.session.is_revealed

    user.click("Close the lesson")
    assert user.find_widget("Function") and user.window.tabs.isVisible()
    for _ in range(2):
        user.press_key(Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.scene.function == "parabola" and user.find_widget("Function")
    open_lesson_page(user, "gradient")
    open_lesson_page(user, "step-size")
    assert user.find_widget("Page title").text() == "Too bold"


def test_challenge_is_evaluated_after_each_edit(user):
    open_lesson_page(user, "step-size", -1)
    assert (
        "Solved" not in get_lesson_text(user) and not user.window.findChild(OutcomeBar).isVisible()
    )
    user.type_text("Step size", "0.125")  # It converges, but never overshoots.
    assert "○ The first step" in get_lesson_text(user) and "Yours takes 1." in get_lesson_text(user)
    user.click("Hint")
    assert "a little more" in get_lesson_text(user)
    user.type_text("Step size", "0.16")
    assert "Solved" in get_lesson_text(user)
    user.window.landscape.plot.start_moved.emit(0.0, 0.0)
    user.wait_until_idle()
    assert "That changes the start" in get_lesson_text(user) and "Solved" not in get_lesson_text(
        user
    )

    user.click("Next page")
    lesson_list = user.find_widget("List of lessons")
    assert get_progress_note(user, "2") == "✓ Solved"
    assert lesson_list.currentItem().text(1) == "The gradient"


def test_challenge_shown_solution_is_not_recorded_as_solved(user):
    open_lesson_page(user, "saddles", -1)
    user.select_option("Noise", "1")
    assert user.session.scene.noise == 1 and "Solved" not in get_lesson_text(user)
    user.click("Hint")
    user.click("Show a solution")
    assert "Solved" in get_lesson_text(user) and user.find_widget("Noise").currentText() == "0.01"
    user.click("Next page")
    assert get_progress_note(user, "5") == ""


def test_arrow_keys_while_presenting_move_through_steps_and_pages(user):
    controller = open_lesson_page(user, "derivative")
    user.press_key(Key.Key_F5)
    positions = []
    for key in [Key.Key_Right] * 4 + [Key.Key_Left] * 3:
        user.press_key(key)
        positions.append((controller.page_index, user.session.playhead.index))
    assert positions == [(0, 1), (1, 0), (1, 1), (1, 2), (1, 1), (1, 0), (0, 1)]
    for _ in range(3):
        user.press_key(Key.Key_PageDown)
    assert (controller.page_index, controller.is_explained) == (1, True)
    user.press_key(Key.Key_Escape)
    user.press_key(Key.Key_Right)
    assert controller.page_index == 1


def test_lesson_keyboard_alone_plays_and_moves_start(user):
    open_lesson_page(user, "backpropagation")  # This lesson hides the landscape.
    user.qtbot.keyClick(user.window.focusWidget(), Key.Key_Space)
    assert user.session.playhead.is_playing
    open_lesson_page(user, "derivative", -1)
    for _ in range(100):
        if "Solved" not in get_lesson_text(user):
            user.qtbot.keyClick(
                user.window.focusWidget(), Key.Key_Left, Qt.KeyboardModifier.ShiftModifier
            )
            user.wait_until_idle()
    assert "Solved" in get_lesson_text(user) and user.session.scene.start[0] < -7.5


def test_lesson_edited_copy_is_validated_and_markup_stays_text(user, tmp_path):
    open_lesson_page(user, "derivative")
    trigger_command(user, "Save a copy of this lesson…")
    dialog, path = user.window.findChild(QFileDialog), tmp_path / "mine.gdlesson"
    dialog.fileSelected.emit(str(path))
    dialog.close()
    user.wait_until_idle()
    markup = '<img src="a.png"><a href="b">c</a> ![d](e.png)'
    text = path.read_text("utf-8").replace("In the fog", markup + r" $\left($")
    path.write_text(text.replace("step_size = 0.2", "step_size = 0.1"), "utf-8")

    open_path(user.window, path)
    user.qtbot.waitUntil(lambda: markup in get_lesson_text(user))
    assert r"\left(" in get_lesson_text(user)  # Invalid LaTeX is shown as written.
    trigger_command(user, "Check this lesson's numbers")
    assert "Page 1: it quotes 6, but the run gives 8." in user.window.findChild(QMessageBox).text()


def test_open_lesson_invalid_file_shows_error_and_keeps_current_lesson(user, tmp_path):
    controller, path = open_lesson_page(user, "gradient"), tmp_path / "new.gdlesson"
    path.write_text("format = 9")
    user.window.findChild(LessonActions).open_lesson(path)
    user.wait_until_idle()
    assert "newer version" in user.window.findChild(QMessageBox).text()
    assert user.window.findChild(LessonActions).controller is controller


def test_open_lesson_detaches_the_open_scene_file(user, tmp_path):
    path, documents = tmp_path / "mine.gdscene", user.window.services.documents
    save_scene(Scene(function="bowl"), path)
    open_path(user.window, path)
    user.qtbot.waitUntil(lambda: documents.current.document.path == path)
    open_lesson_page(user, "gradient")
    assert documents.current.document.path is None  # Otherwise Save would overwrite the file.
