import numpy as np
import pyqtgraph as pg
import pytest
from PySide6.QtCore import QPointF, Qt

from gdexplorer.data.read import read_table
from gdexplorer.scene.edits import EXAMPLES, OPENING_SCENE
from gdexplorer.scene.scene import Scene

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
LINE = "x,y\n0,0\n1,2\n2,4\n4,8\n"


@pytest.fixture
def table_path(tmp_path):
    path = tmp_path / "line.csv"
    path.write_text(LINE)
    return path


@pytest.fixture
def plot(user, table_path):
    user.load_scene(Scene(data=read_table(table_path)))
    return user.find_widget("Data plot")


def to_widget_position(plot, x, y):
    return (
        plot.view_box.scenePos() + QPointF(plot.view_transform.to_visible_point(x, y))
    ).toPoint()


def get_points(user):
    selection = user.session.progress.plan.selection
    return np.column_stack([selection.x, selection.y]).tolist()


def test_point_drag_refits_model_as_one_undo_step(user, qtbot, plot, table_path):
    qtbot.mousePress(plot.viewport(), LEFT, pos=to_widget_position(plot, 4, 8))
    for y in (7, 5, 3):
        qtbot.mouseMove(plot.viewport(), to_widget_position(plot, 4, y))
        user.wait_until_idle()
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=to_widget_position(plot, 4, 3))
    user.wait_until_idle()
    x, y = np.transpose(get_points(user))
    assert (x[3], y[3]) == (4, pytest.approx(3, abs=0.1))
    np.testing.assert_allclose(user.session.run.path[-1], np.polyfit(x, y, 1)[::-1], rtol=1e-5)
    user.press_key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert get_points(user)[3] == [4, 8] and table_path.read_text() == LINE


def test_double_click_adds_point_and_right_click_deletes_one(user, qtbot, plot):
    qtbot.mouseDClick(plot.viewport(), LEFT, pos=to_widget_position(plot, 3, 1))
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=to_widget_position(plot, 3, 1))
    user.wait_until_idle()
    assert get_points(user)[4] == pytest.approx([3, 1], abs=0.1)
    qtbot.mouseClick(plot.viewport(), RIGHT, pos=to_widget_position(plot, 1, 2))
    user.wait_until_idle()
    assert [x for x, _ in get_points(user)[:3]] == [0, 2, 4]


def test_keyboard_selection_retypes_and_deletes_point(user, qtbot, plot):
    plot.setFocus()
    qtbot.keyClick(plot, Qt.Key.Key_Right, Qt.KeyboardModifier.ShiftModifier)
    qtbot.keyClick(plot, Qt.Key.Key_Return)
    user.type_text("Point", "0.5, -1")
    assert get_points(user)[0] == [0.5, -1]
    plot.setFocus()
    qtbot.keyClick(plot, Qt.Key.Key_Delete)
    user.wait_until_idle()
    assert get_points(user) == [[1, 2], [2, 4], [4, 8]]


def test_typed_point_with_wrong_length_shows_error(user, qtbot, plot):
    plot.setFocus()
    qtbot.keyClick(plot, Qt.Key.Key_Return)
    qtbot.keyClicks(user.find_widget("Point"), "1, 2, 3")
    qtbot.keyClick(user.find_widget("Point"), Qt.Key.Key_Return)
    assert "needs 2 numbers" in user.find_widget("Data message").text()
    assert len(get_points(user)) == 4


@pytest.mark.parametrize(("loss", "slope"), [("mse", 0.5558), ("mae", 0.4194)])
def test_typed_outlier_moves_mse_slope_but_not_mae_slope(user, qtbot, loss, slope):
    options = {"loss": loss, "iterations": 100_000, "schedule": "cosine", "step_size": 0.02}
    user.load_scene(OPENING_SCENE.with_options(**options))
    plot = user.find_widget("Data plot")
    qtbot.mouseDClick(plot.viewport(), LEFT, pos=to_widget_position(plot, 6.9, 2.3))
    user.type_text("Point", "6.9, 23")
    assert user.session.run.path[-1][1] == pytest.approx(slope, abs=1e-3)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        (EXAMPLES["Iris classifier"], "accuracy 96%"),
        (EXAMPLES["XOR network"], "accuracy 100%"),
        (Scene(data="xor", loss="mse"), "undecided"),
        (Scene(data="stackloss", standardize=True), "least squares"),
    ],
    ids=["iris-log-loss", "xor-network", "xor-linear", "stackloss-mse"],
)
def test_caption_for_each_task_shows_score(user, scene, expected):
    user.load_scene(scene)
    assert expected in user.find_widget("Data plot").accessibleDescription()


def test_note_with_missing_and_held_out_rows_counts_them(user):
    user.load_scene(Scene(data="penguins", x=("flipper_length_mm",), y="body_mass_g", holdout=0.5))
    assert user.find_widget("Data note").text().startswith("342 rows · 2 dropped · 171 held out")


def get_marker_pixels(plot):
    """Return the pixels of the plot's visible markers, sorted by x."""
    items = [item for item in plot.scene().items() if isinstance(item, pg.ScatterPlotItem)]
    pixels = np.vstack(
        [np.transpose(item.getData()) + item.pos().toTuple() for item in items if item.isVisible()]
    )
    return pixels[np.argsort(pixels[:, 0])]


def test_markers_after_deleting_point_match_remaining_rows(user, qtbot, plot):
    qtbot.mouseClick(plot.viewport(), RIGHT, pos=to_widget_position(plot, 1, 2))
    user.wait_until_idle()
    plot.viewport().repaint()
    actual = [plot.view_transform.to_data(QPointF(*pixel)) for pixel in get_marker_pixels(plot)]
    np.testing.assert_allclose(actual, [(0, 0), (2, 4), (4, 8)], atol=1e-9)


@pytest.mark.parametrize("panel", ["data", "losses"])
def test_markers_of_diverged_run_stay_in_view(user, panel):
    scene = Scene(data="stackloss", iterations=400).with_options(step_size=1.0)
    user.load_scene(scene.with_view(panel=panel))
    plot = user.find_widget(f"{panel.title()} plot")
    plot.viewport().repaint()
    pixels = get_marker_pixels(plot)
    assert user.session.run.is_non_finite
    assert len(pixels) >= 21  # the rows of the table
    assert plot.view_transform.contains(pixels).all()
