"""Tests of the Sweep panel in the real window."""

import pytest
from PySide6.QtCore import Qt

from gdexplorer.scene.scene import Scene

PARABOLA = Scene(function="x^2", start=(3.0,), iterations=50).with_every_run(step_size=0.01)


@pytest.fixture
def chart(user):
    user.load_scene(PARABOLA.with_view(panel="sweep"))
    return user.find_widget("Sweep plot")


def test_click_sets_step_size_and_can_be_undone(user, qtbot, chart):
    assert user.find_widget("Sweep summary").text().endswith("diverges past 1.")
    sweep = chart.sweep
    position = chart.view_box.scenePos() + chart.view_transform.to_visible_point(
        chart.x_scale.normalize(0.3), 0.5
    )
    qtbot.mouseClick(chart.viewport(), Qt.MouseButton.LeftButton, pos=position.toPoint())
    user.wait_until_idle()
    assert user.session.scene.selected_run.step_size == pytest.approx(0.3, rel=0.08)
    assert chart.sweep is sweep  # the step size is not an input of the sweep
    user.press_key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.scene.selected_run.step_size == 0.01


def test_right_arrow_key_increases_step_size(user, qtbot, chart):
    chart.setFocus()
    qtbot.keyClick(chart, Qt.Key.Key_Right)
    user.wait_until_idle()
    assert user.session.scene.selected_run.step_size == 0.013


def test_sweep_step_size_out_of_range_extends_range(user, chart):
    user.type_text("Step size", "1e-9")
    assert chart.sweep.step_sizes[0] <= 1e-9


def test_sweep_with_several_runs_uses_selected_run(user, chart):
    comparison = PARABOLA.with_options(optimizer=["gd", "momentum"], iterations=3000)
    user.load_scene(comparison.with_view(panel="sweep", selected=1))
    # Heavy-ball momentum is stable up to 2(1 + β)/λ.
    assert user.find_widget("Sweep summary").text().endswith("diverges past 1.9.")


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        (Scene(data="iris", loss="accuracy"), "No step size changes the loss"),
        (Scene(function="x^2 - y^2", start=(1.0, 1.0)), "improves without bound"),
        (Scene(data="xor", model="network", iterations=300), "Good from"),
    ],
    ids=["piecewise constant", "unbounded below", "network"],
)
def test_summary_describes_sweep(user, scene, expected):
    user.load_scene(scene.with_view(panel="sweep"))
    assert expected in user.find_widget("Sweep summary").text()
