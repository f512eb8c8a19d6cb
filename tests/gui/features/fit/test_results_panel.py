import csv

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QPushButton

from gdexplorer.data.read import read_text
from gdexplorer.scene.scene import Scene

# price = 10 + 2 area, plus 5 in the north and 7 in the west
TEXT = "area,region,price\n1,east,12\n2,east,14\n1,north,17\n3,north,21\n4,west,25\n"
FLATS = Scene(data=read_text(TEXT, "flats.csv"), x=("area", "region"), y="price")


def read_cells(user, name):
    model = user.find_widget(name).model()
    columns = range(model.columnCount())
    headers = [model.headerData(column, Qt.Orientation.Horizontal) for column in columns]
    rows = [[model.index(row, c).data() for c in columns] for row in range(model.rowCount())]
    return [headers, *rows]


def predict_file(user, source, target):
    user.click("Predict a table")
    for path in (source, target):
        (dialog,) = [each for each in user.window.findChildren(QFileDialog) if each.isVisible()]
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        box = dialog.findChild(QLineEdit, "fileNameEdit")
        box.setText(str(path))
        user.qtbot.keyClick(box, Qt.Key.Key_Return)
    user.wait_until_idle()
    return user.find_widget("Prediction status").text()


def test_results_panel_coefficients_and_metrics_follow_playhead(user):
    user.load_scene(FLATS.with_view(panel="fit"))
    assert [row[:2] for row in read_cells(user, "Fit details")[1:]] == [
        *(["θ₀  intercept", "10"], ["θ₁  area", "2"]),
        *(["θ₂  region=north", "5"], ["θ₃  region=west", "7"]),
    ]
    assert read_cells(user, "Metrics")[1][:3] == ["Training", "5", "1"]
    user.press_key(Qt.Key.Key_Home)
    assert read_cells(user, "Metrics")[1][3] == "18.41"  # √mean(price²), at the start 0


def test_results_panel_softmax_shows_confusion_matrix(user):
    # With these weights, class 0 wins below x = 1.5 and class 2 above it.
    table = read_text("x,y\n1,a\n1,b\n2,b\n2,c\n3,c\n")
    scene = Scene(data=table, start=(3, 0, 0, 0, 0, 2), iterations=0)
    user.load_scene(scene.with_view(panel="fit"))
    assert read_cells(user, "Fit details")[0] == ["Feature", "a", "b", "c"]
    user.select_option("Fit page", "Confusion matrix, training")
    expected = [["a", "1", "0", "0"], ["b", "1", "0", "1"], ["c", "0", "0", "2"]]
    assert read_cells(user, "Fit details")[1:] == expected
    assert read_cells(user, "Metrics") == [["", "Rows", "Accuracy"], ["Training", "5", "60%"]]


def test_results_panel_typed_row_is_predicted(user):
    user.load_scene(FLATS.with_view(panel="fit"))
    user.select_option("Fit page", "Predict a row")
    user.type_text("New area", "2,5")
    user.select_option("New region", "west")
    assert user.find_widget("Prediction").text() == "price = 22"
    user.type_text("New area", "big")
    assert user.find_widget("Prediction").text() == "Type a number for “area”."


def test_results_panel_table_is_predicted_with_final_iterate(user, tmp_path):
    user.load_scene(FLATS.with_view(panel="fit"))
    user.press_key(Qt.Key.Key_Home)
    source, target = tmp_path / "new.csv", tmp_path / "out.csv"
    source.write_text("name,area,region\nAl,1,east\nBo,2,south\nTotal,9,west\n")
    assert "could be a summary" in predict_file(user, source, target)
    user.click(next(b.text() for b in find_buttons(user) if "data" in b.text().casefold()))
    assert "Predicted 2 of 3 rows" in user.find_widget("Prediction status").text()
    rows = list(csv.DictReader(target.read_text().splitlines()))
    assert [row["prediction"] and round(float(row["prediction"])) for row in rows] == [12, "", 35]


def find_buttons(user):
    return user.find_widget("Close prediction").parent().findChildren(QPushButton)


@pytest.mark.parametrize("target_name", ["new.csv", "flats.csv"])
def test_results_panel_never_overwrites_source_table(user, tmp_path, target_name):
    user.load_scene(FLATS.with_view(panel="fit"))
    for name in ("new.csv", "flats.csv"):
        (tmp_path / name).write_text(TEXT)
    assert "would replace it" in predict_file(user, tmp_path / "new.csv", tmp_path / target_name)
    assert (tmp_path / target_name).read_text() == TEXT
