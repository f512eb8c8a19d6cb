"""Tests of the errors and rates in the history view."""

import pytest

from gdexplorer.scene.scene import Scene

RAVINE = Scene(function="x^2/2 + 50y^2", start=(3.0, 4.0), iterations=200)


def test_distance_shows_measured_and_theoretical_rate(user):
    user.load_scene(RAVINE.with_every_run(step_size=2 / 101))
    user.select_option("History shows", "‖x − x*‖")
    text = user.find_widget("Convergence rate").text()
    assert text == "Measured: ×0.9802 a step (steps 100 to 200). Theory: ×0.9802."
    chart = user.window.history.chart
    assert chart.y_scale.log
    assert chart.paths[0].columns[0][[0, 200]] == pytest.approx([5, 5 * (99 / 101) ** 200])
    user.type_text("Step size", "0.01")
    assert user.find_widget("Convergence rate").text().endswith("Theory: ×0.99.")


def test_value_gap_without_optimum_explains_empty_chart(user):
    user.load_scene(RAVINE.with_options(function="x^2 - y^2", step_size=0.01))
    user.select_option("History shows", "f − f*")
    assert "No optimum could be certified" in user.find_widget("Convergence rate").text()
    assert not user.window.history.chart.paths
