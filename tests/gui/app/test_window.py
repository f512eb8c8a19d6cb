import re
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt, QThread
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QComboBox, QLineEdit, QWidget

from gdexplorer.gui.features.outcome.bar import OutcomeBar
from gdexplorer.scene.scene import Scene

CONTROL = Qt.KeyboardModifier.ControlModifier
LEFT = Qt.MouseButton.LeftButton


def map_to_viewport(plot, x, y):
    return (
        plot.view_box.scenePos() + QPointF(*plot.view_transform.to_pixels([x], [y])[0])
    ).toPoint()


def drag_mouse(user, widget, *points):
    user.qtbot.mousePress(widget, LEFT, pos=points[0])
    for point in points[1:]:
        user.qtbot.mouseMove(widget, point)
        user.wait_until_idle()
    user.qtbot.mouseRelease(widget, LEFT, pos=points[-1])
    user.wait_until_idle()


def test_window_opens_playing_iris_line_with_four_controls(user):
    assert user.session.playhead.is_playing
    assert user.session.run.points[0].tolist() == [0, 0]
    assert user.session.run.points[-1] == pytest.approx([-0.363076, 0.415755], abs=1e-6)
    inputs = user.window.controls.findChildren(QComboBox) + user.window.controls.findChildren(
        QLineEdit
    )
    names = {widget.accessibleName() for widget in inputs if widget.isVisible()} - {
        "Function formula"
    }
    assert names == {"Function", "Loss", "Step size", "Iterations"}
    assert "learning rate" in user.window.controls.step_size.label.text()
    assert any(thread.isRunning() for thread in user.window.findChildren(QThread))


def test_controls_all_have_accessible_names(user):
    user.click("More")
    control_types = QAbstractButton, QAbstractSlider, QComboBox, QLineEdit
    controls = [
        widget
        for widget in user.window.findChildren(QWidget)
        if isinstance(widget, control_types) and widget.isVisible()
    ]
    unnamed = [
        widget
        for widget in controls
        if not widget.accessibleName() and not widget.inherits("QScrollBar")
    ]
    assert len(controls) > 20
    assert unnamed == []


def test_step_size_on_parabola_gives_closed_form_iterates(user):
    user.select_option("Function", "Parabola")
    for step, expected in {
        "0.2": 0.060466,
        "0,05": 3.486784,
        "0.9": 1.073742,
        "1.1": 61.917364,
    }.items():
        user.type_text("Step size", step)
        assert user.session.run.points[-1] == pytest.approx([expected], abs=1e-6)
    assert user.find_widget("Outcome").text() == "Diverged"
    assert user.find_widget("Fit the path").isVisible()


def test_window_paused_at_start_hides_path_and_outcome(user):
    user.select_option("Function", "Saddle")
    user.click("Reset")
    user.type_text("Step size", "0.2")
    assert user.find_widget("Outcome").text() == "Predict"
    assert [trail.last_index for trail in user.window.landscape.contour.paths] == [0]
    user.press_key(Qt.Key.Key_Right)
    assert user.session.point == pytest.approx([0.6, 0])
    assert user.find_widget("Outcome").text() != "Predict"
    assert "saddle" in user.find_widget("Explanation").text()


def test_function_list_far_iris_example_runs_100000_steps(user):
    user.select_option("Function", "Iris line, from far away")
    assert user.session.run.points[1000] == pytest.approx([67.549495, -14.555932], abs=1e-6)
    assert user.session.run.steps == 100_000
    assert not user.window.landscape.contour.fit_button.isVisible()


def test_function_field_edited_formula_keeps_start(user):
    user.type_text("Function", "(x-1)^2 + 5y^2")
    assert user.session.run.points[-1] == pytest.approx([1, 0], abs=1e-6)
    user.click("More")
    user.type_text("Start", "(4, 3)")
    user.type_text("Function", "(x-2)^2 + 5y^2")
    assert user.session.run.points[0].tolist() == [4, 3]
    assert user.session.run.points[-1] == pytest.approx([2, 0], abs=1e-6)
    assert "5" in user.window.landscape.formula.latex


@pytest.mark.parametrize(
    ("control", "text", "pattern"),
    [
        ("Function", "sinus(x)", "sinus"),
        ("Function", "<b>x", "position|character|<"),
        ("Step size", "-1", "positive"),
        ("Step size", "nan", "number"),
        ("Iterations", "20000000", "10 million"),
        ("Start", "1, 2, 3", "each variable"),
        ("Batch size", "0", "1 or more"),
    ],
)
def test_invalid_input_shows_error_at_its_field_and_keeps_result(user, control, text, pattern):
    user.click("More")
    before, scene = user.session.progress, user.session.scene
    user.type_text(control, text)
    assert re.search(pattern, user.find_widget(f"{control} message").text())
    assert user.session.progress is before
    assert user.session.scene == scene
    box = user.find_widget(control)
    assert (box.currentText() if control == "Function" else box.text()) == text


def test_loss_selected_on_landscape_loads_iris_fit(user):
    user.select_option("Function", "Himmelblau")
    assert "data" in user.find_widget("Loss note").text()
    user.select_option("Loss", "Log loss")
    assert user.session.progress.plan.selection.class_names[1] == "virginica"
    user.select_option("Loss", "Mean absolute error")
    assert user.session.progress.plan.selection.y_name == "petal_width"


def test_start_drag_is_one_undo_step(user):
    user.load_scene(Scene(function="himmelblau"))
    plot = user.window.landscape.contour
    start = user.session.run.points[0].copy()
    drag_mouse(
        user,
        plot.viewport(),
        map_to_viewport(plot, *start),
        map_to_viewport(plot, 1, 1),
        map_to_viewport(plot, 2, -3),
    )
    assert user.session.run.points[0] == pytest.approx([2, -3], abs=0.05)
    assert user.session.run.points[-1] == pytest.approx([3.584428, -1.848126], abs=1e-4)
    assert user.session.playhead.index == user.session.run.steps
    user.press_key(Qt.Key.Key_Z, CONTROL)
    assert user.session.run.points[0].tolist() == start.tolist()
    user.press_key(Qt.Key.Key_Y, CONTROL)
    assert user.session.run.points[0] == pytest.approx([2, -3], abs=0.05)


def test_step_size_slider_drag_reruns_and_is_one_undo_step(user):
    slider, before = user.find_widget("Step size slider"), user.session.scene
    middle = slider.height() // 2
    drag_mouse(
        user, slider, QPoint(slider.width() // 2, middle), QPoint(60, middle), QPoint(30, middle)
    )
    step = user.session.run.config.step_size
    assert step < 0.002
    assert float(user.find_widget("Step size").text()) == step
    user.press_key(Qt.Key.Key_Z, CONTROL)
    assert user.session.scene == before


def test_landscape_three_variables_slices_through_current_point(user):
    user.load_scene(
        Scene(function="a^2 + 2b^2 + 3c^2", start=(1, 2, 3), iterations=5).with_every_run(
            step_size=0.1
        )
    )
    user.select_option("Up", "c")
    b = 2 * 0.6**5
    assert user.window.landscape.get_slice().compute_values(
        np.ones(1), np.ones(1)
    ) == pytest.approx([4 + 2 * b * b])


def test_standardize_iris_line_reduces_condition_number_to_one(user):
    user.click("More")
    assert user.find_widget("Standardize note").text() == "Condition number 105"
    user.qtbot.mouseClick(user.find_widget("Standardize"), LEFT, pos=QPoint(8, 8))
    user.wait_until_idle()
    assert user.find_widget("Standardize note").text() == "Condition number 1"
    assert user.session.run.path[1] == pytest.approx([-0.363076, 0.415755], abs=1e-6)


def test_optimizer_hyperparameters_carry_over_to_editable_rule(user):
    user.select_option("Function", "Ravine")
    user.click("More")
    user.select_option("Optimizer", "Momentum")
    user.type_text("momentum", "0.5")
    user.type_text("Step size", "0.6")
    built_in = user.session.run.points.copy()
    assert np.flatnonzero(user.session.run.losses > 1e-6)[-1] == 23
    user.type_text("momentum", "2")
    assert "0 to 1" in user.find_widget("momentum message").text()
    user.click("Edit this rule")
    assert "momentum = 0.5" in user.find_widget("Update rule").toPlainText()
    assert np.array_equal(user.session.run.points, built_in)
    user.find_widget("Update rule").setPlainText("x = x - step*g/2")
    user.qtbot.waitUntil(lambda: user.session.scene.selected_run.optimizer.endswith("/2"))
    user.wait_until_idle()
    assert user.session.run.points[1] == pytest.approx([-4.7, 0.4])


def test_schedule_step_decay_is_plotted(user):
    user.click("More")
    user.select_option("Schedule", "Drops in steps")
    user.type_text("every", "1000")
    plot = user.find_widget("Step size over time").parent()
    assert plot.step_sizes[[0, -1]] / user.session.scene.selected_run.step_size == pytest.approx(
        [1, 0.1]
    )


def test_pin_keeps_run_while_scene_changes(user):
    user.select_option("Function", "Parabola")
    user.click("Pin")
    user.type_text("Step size", "0.05")
    ends = {track.label: track.points[-1, 0] for track in user.window.landscape.curve.trajectories}
    assert ends == pytest.approx({"gd": 3.486784, "pinned": 0.060466}, abs=1e-6)
    user.select_option("Function", "Himmelblau")
    assert [track.label for track in user.window.landscape.contour.trajectories] == ["gd"]
    user.click("Pin")
    assert user.session.scene.pinned is None


def test_fix_button_applies_fix_as_one_undo_step(user):
    user.type_text("Step size", "0.056")
    assert user.find_widget("Outcome").text() == "Diverged"
    button = user.window.findChild(OutcomeBar).fix_buttons[0]
    user.qtbot.waitUntil(button.isVisible, timeout=20_000)
    user.click(button.accessibleName())
    assert user.session.run.losses[-1] < 0.05
    user.press_key(Qt.Key.Key_Z, CONTROL)
    assert user.find_widget("Step size").text() == "0.056"


def test_history_with_holdout_plots_held_out_loss(user):
    user.click("More")
    user.type_text("Share held out", "0.2")
    steps, losses = user.window.history.chart.held_out_loss
    held_out_targets = user.session.progress.plan.problem.held_out_y
    assert (steps[0], len(held_out_targets)) == (0, 30)
    assert losses[0] == pytest.approx(np.mean(held_out_targets**2))


def test_session_long_run_keeps_streaming_after_invalid_edit(user):
    lengths = []
    user.session.progressed.connect(lambda: lengths.append(user.session.run.steps))
    user.session.load(Scene(function="sin(x) + cos(3y)", iterations=3 * 10**6, tolerance=0))
    user.qtbot.waitUntil(lambda: bool(lengths))
    user.session.edit(lambda scene: scene.with_start(0, (1.0,)))
    user.wait_until_idle()
    assert len(set(lengths)) > 2
    assert lengths[-1] == 3 * 10**6


def test_window_paints_before_engine_loads_and_closes_during_run():
    script = """
import sys
from PySide6.QtCore import QTimer
from gdexplorer.gui.app import application
from gdexplorer.gui.model import session
from gdexplorer.scene.scene import Scene

start = session.Session.start
def start_and_close(self):
    assert not {"llvmlite", "gdexplorer.engine.kernel", "ziamath"} & set(sys.modules)
    self.progressed.connect(self.parent().close)
    start(self)
session.Session.start = start_and_close
application.show_window(Scene(loss="log-loss", iterations=10**7, tolerance=0))
print("closed")
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert (process.returncode, process.stdout) == (0, "closed\n")
    assert "Traceback" not in process.stderr
    assert "QThread" not in process.stderr


def test_function_field_focus_and_enter_keep_scene(user):
    user.type_text("Step size", "0.011")
    scene, box = user.session.scene, user.find_widget("Function")
    box.setFocus()
    user.qtbot.keyClick(box, Qt.Key.Key_Return)
    user.find_widget("Iterations").setFocus()
    user.wait_until_idle()
    assert user.session.scene == scene


def test_function_field_click_on_title_opens_list(user):
    user.click("Function formula")
    assert user.find_widget("Function").view().isVisible()
    user.find_widget("Function").hidePopup()


def test_session_invalid_load_leaves_previous_run_complete(user):
    session = user.session
    session.load(Scene(function="rosenbrock", iterations=3_000_000, tolerance=0), play=False)
    # The first result is unfinished, and the load makes the session discard the later ones.
    session.loaded.connect(
        lambda: session.load(Scene(function="sinus(x")), Qt.ConnectionType.SingleShotConnection
    )
    with user.qtbot.waitSignal(session.validation_failed, timeout=30_000):
        pass
    user.wait_until_idle()
    assert session.run.steps == 3_000_000
