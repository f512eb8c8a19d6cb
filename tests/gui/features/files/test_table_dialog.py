from dataclasses import replace

import openpyxl
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from gdexplorer.data import read
from gdexplorer.gui.features.files import loading
from gdexplorer.scene.scene import Scene


def toggle_feature(user, name):
    columns = user.find_widget("x columns")
    [item] = columns.findItems(name, Qt.MatchFlag.MatchExactly)
    position = columns.visualItemRect(item).center()
    user.qtbot.mouseClick(columns.viewport(), Qt.MouseButton.LeftButton, pos=position)
    user.wait_until_idle()


def enter_option(user, name, text):
    line_edit = user.find_widget(name)
    line_edit.selectAll()
    user.qtbot.keyClicks(line_edit, text)
    line_edit.editingFinished.emit()  # Enter would also press OK
    user.wait_until_idle()


def test_table_dialog_opens_with_preview_and_runs_fit(driver, user, table_file):
    driver.open(table_file)
    assert "decimal comma" in user.find_widget("How it was read").text()
    assert user.find_widget("Rows used").text() == "5 rows used; 1 dropped for a missing value."
    cells = user.find_widget("Preview").model()
    assert [cells.index(4, column).data() for column in range(4)] == ["5", "2.5", "b", "–"]
    assert (driver.session.resolved_scene.x, driver.session.resolved_scene.y) == (
        ("length", "width"),
        "mass",
    )
    toggle_feature(user, "width")
    user.click("Standardize the x columns")
    assert driver.session.run.path[-1] == pytest.approx([1, 2])


def test_table_dialog_all_choices_are_one_undo_step(driver, user, table_file):
    before, text = driver.session.scene, table_file.read_bytes()
    driver.open(table_file)
    toggle_feature(user, "width")
    user.select_option("y column", "kind")
    user.select_option("Positive class", "a")
    user.click("OK")
    assert (driver.session.resolved_scene.loss, driver.session.resolved_scene.positive) == (
        "log-loss",
        "a",
    )
    driver.press_shortcut("z")
    assert driver.session.scene == before
    assert driver.close() == []
    assert table_file.read_bytes() == text


def test_table_dialog_cancel_restores_scene_history_and_view(driver, user, table_file):
    user.type_text("Step size", "0.02")
    user.type_text("Step size", "0.03")
    driver.press_shortcut("z")
    driver.window.services.workspace.landscape.plot.set_view_range((-2, 3), (-1, 4))
    driver.session.playhead.seek(7)
    driver.open(table_file)
    toggle_feature(user, "width")
    user.qtbot.keyClick(driver.dialog, Qt.Key.Key_Escape)
    user.wait_until_idle()
    assert (driver.session.scene.data, driver.session.scene.selected_run.step_size) == (
        "iris",
        0.02,
    )
    assert driver.window.services.workspace.landscape.view_ranges == ((-2, 3), (-1, 4))
    assert driver.session.playhead.index == 7
    assert driver.get_menu_items("Recover") == []
    driver.press_shortcut("y")
    assert driver.session.scene.selected_run.step_size == 0.03


def test_table_dialog_invalid_choice_shows_error_until_corrected(driver, user, table_file):
    driver.open(table_file)
    toggle_feature(user, "kind")
    assert "kind" in driver.session.resolved_scene.x  # text becomes indicator features
    for name in ("kind", "width", "length"):
        toggle_feature(user, name)
    assert "at least one" in user.find_widget("Rows used").text()
    assert not user.find_widget("OK").isEnabled()
    user.qtbot.keyClick(user.find_widget("x columns"), Qt.Key.Key_Space)
    user.wait_until_idle()
    assert user.find_widget("OK").isEnabled()
    assert driver.session.resolved_scene.x == ("length",)


def test_table_dialog_unreadable_column_is_left_out_until_row_is_skipped(driver, user):
    driver.paste("t,v,w\n1,2,3.5\n2,3,4\n3,1x,5\n4,5,7\n5,6,7\n6,8,9\n7,9,9\n")
    assert "line 4, “1x”" in user.find_widget("Unreadable columns").text()
    assert driver.session.resolved_scene.x == ("t",)
    toggle_feature(user, "v")
    assert "line 4" in user.find_widget("Rows used").text()
    assert not user.find_widget("OK").isEnabled()
    user.click("Reading options")
    enter_option(user, "Skip rows", "4")
    assert driver.session.resolved_scene.x == ("t", "v")
    assert "Skipped line 4" in user.find_widget("How it was read").text()


def test_table_dialog_sheet_selection_rereads_workbook(driver, user, tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, names in ((workbook.active, "ab"), (workbook.create_sheet("Second"), "cd")):
        for row in (list(names), [1, 2.5], [2, 4], [3, 7]):
            sheet.append(row)
    workbook.create_sheet("Empty")
    workbook.save(tmp_path / "book.xlsx")
    driver.open(tmp_path / "book.xlsx")
    user.select_option("Sheet", "Empty")
    assert "empty" in user.find_widget("Rows used").text()
    user.select_option("Sheet", "Second")
    assert (driver.session.resolved_scene.x, driver.session.resolved_scene.y) == (("c",), "d")


def test_drop_text_opens_table_and_close_asks(driver, user):
    driver.drop("a\tb\n1\t2.5\n2\t4\n3\t7\n", target=driver.window.services.workspace.landscape)
    user.click("OK")
    assert driver.close() == ["Save your changes to “Pasted table”?"]


def test_paste_in_text_field_inserts_text(driver, user):
    box = user.find_widget("Step size")
    box.setFocus()
    box.selectAll()
    QApplication.clipboard().setText("0.01")
    user.qtbot.keyClick(box, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    user.wait_until_idle()
    assert box.text() == "0.01"
    assert driver.dialog is None


def test_paste_blank_text_shows_message(driver):
    driver.paste(" ")
    assert "no table" in driver.read_message()


def test_close_asks_only_after_table_is_edited(driver, user, table_file):
    driver.stub_file_dialog(table_file)
    user.select_option("Function", "Open your own table…")
    user.click("OK")
    assert not driver.window.isWindowModified()
    driver.session.edit(lambda scene: replace(scene, data=scene.data.without_row(0)))
    user.wait_until_idle()
    assert driver.close() == ["Save your changes to “lab.csv”?"]


def test_choose_columns_keeps_applicable_model_and_loss(driver, user):
    user.load_scene(Scene(data="iris", model="a*x + b", loss="mae", iterations=20))
    user.click("More")
    user.click("Choose columns")
    user.select_option("y column", "sepal_length")
    scene = driver.session.scene
    assert (scene.data, scene.model, scene.loss) == ("iris", "a*x + b", "mae")
    toggle_feature(user, "sepal_width")
    assert (driver.session.scene.model, driver.session.scene.loss) == ("linear", "mae")
    assert "now linear" in user.find_widget("Rows used").text()
    user.select_option("y column", "species")
    resolved = driver.session.resolved_scene
    assert (resolved.loss, resolved.positive) == ("log-loss", None)
    assert driver.session.progress.plan.problem.fit.class_count == 3
    user.select_option("Positive class", "virginica")
    assert driver.session.progress.plan.problem.fit.class_count == 2


def test_choose_columns_without_edit_keeps_history(driver, user):
    before = driver.session.history.take_snapshot()
    user.click("More")
    user.click("Choose columns")
    user.click("OK")
    assert driver.session.history.take_snapshot() == before


def test_choose_columns_after_scene_change_opens_nothing(user):
    user.click("More")
    user.session.load(Scene(function="bowl"))
    user.click("Choose columns")  # the button is visible until the new scene has run
    assert QApplication.activeModalWidget() is None


AMBIGUOUS_TOTAL = "name,x,y\na,1,3\nb,2,5\nc,4,6\nTotal,5,2"
AMBIGUOUS_HEADER = "A,1950,2010\nB,1200,3000\nC,2500,900\nD,1400,1100"


@pytest.mark.parametrize(
    ("text", "button", "row_count"),
    [
        (AMBIGUOUS_TOTAL, "Skip", 3),
        (AMBIGUOUS_TOTAL, "Keep as data", 4),
        (AMBIGUOUS_HEADER, "Use line 1 as names", 3),
        (AMBIGUOUS_HEADER, "Use line 1 as data", 4),
        ("x,y\n1,2\n3,4,5\n6,7.5\n8,8", "Skip line 3", 3),
    ],
    ids=["skip total", "keep total", "header", "no header", "extra cell"],
)
def test_table_dialog_ambiguity_is_resolved_by_button(driver, user, text, button, row_count):
    driver.paste(text)
    assert "--" not in user.find_widget("Rows used").text()
    assert not user.find_widget("OK").isEnabled()
    user.click(button)
    user.click("OK")
    assert driver.session.scene.data.row_count == row_count


def test_table_dialog_encoding_and_decimal_options_reread_file(driver, user, tmp_path):
    path = tmp_path / "flats.tsv"
    path.write_text("Площадь\tЦена\n1.200\t250\n2.400\t490\n950\t200", encoding="cp1251")
    driver.open(path)
    assert "thousands" in user.find_widget("Rows used").text()
    user.click("Reading options")
    user.select_option("Encoding", "Cyrillic (1251)")
    user.select_option("Decimal separator", "Comma: 1.234,5")
    assert driver.session.scene.data.get_column("Площадь").get_cells() == [1200, 2400, 950]


def test_table_dialog_malformed_option_shows_error(driver, user, table_file):
    driver.open(table_file)
    user.click("Reading options")
    enter_option(user, "Header row", "first")
    assert "“first”" in user.find_widget("Rows used").text()
    assert not user.find_widget("OK").isEnabled()


def test_table_dialog_accept_during_preview_waits_for_it(driver, user, table_file):
    driver.open(table_file)
    user.find_widget("y column").setCurrentText("width")
    driver.dialog.accept()
    user.wait_until_idle()
    assert (driver.dialog, driver.session.scene.y) == (None, "width")


def test_open_large_table_is_parsed_in_helper_process(driver, user, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MIN_HELPER_PROCESS_BYTES", 0)
    monkeypatch.setattr(read, "split_text", None)  # parsing in this process would raise
    (tmp_path / "large.csv").write_text(AMBIGUOUS_TOTAL)
    driver.open(tmp_path / "large.csv")
    user.click("Skip")
    assert driver.session.scene.data.get_column("y").get_cells() == [3, 5, 6]


def test_table_dialog_badly_scaled_table_converges_by_default(driver, user):
    driver.paste("year,price\n2012,6000\n2014,8000\n2015,9000\n2019,13000\n2020,14000")
    assert user.find_widget("Standardize the x columns").isChecked()
    user.click("OK")
    assert driver.session.scene.standardize is None
    assert driver.session.run.path[-1] == pytest.approx([-2_006_000, 1000])
