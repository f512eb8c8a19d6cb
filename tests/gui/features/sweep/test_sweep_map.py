"""Tests of the two-axis sweep."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from gdexplorer.analysis.landscape.sweep_map import iter_sweep_maps, list_sweep_axes
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

RAVINE = Scene(function="x^2/2 + 50y^2", start=(3.0, 1.0), iterations=60, tolerance=0.0)


def test_map_losses_match_numpy_heavy_ball():
    plan = make_plan(RAVINE.with_every_run(step_size=0.01))
    (axis,) = list_sweep_axes(plan.problem, plan.configs[0])
    *_, result = iter_sweep_maps(plan.problem, plan.starts[0], plan.configs[0], axis)
    sizes, momenta = (each[..., None] for each in np.meshgrid(result.step_sizes, result.values))
    x, velocity, curvatures = np.array([3.0, 1.0]), 0, np.array([1, 100])
    with np.errstate(all="ignore"):
        for _ in range(60):
            velocity = momenta * velocity + curvatures * x
            x = x - sizes * velocity
        expected = x**2 @ curvatures / 2
    has_improved = expected < 54.5
    assert (np.isfinite(result.ranks) == has_improved).all()
    assert result.losses[has_improved] == pytest.approx(expected[has_improved])
    assert expected[result.best_cell] == np.nanmin(expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"optimizer": ["adam"]}, ["beta1", "beta2", "eps"]),
        ({"optimizer": ["b = 0.5\nv = b*v + sign(g)\nx = x - step*v"]}, ["b"]),
        ({"schedule": "step"}, ["momentum", "gamma", "every"]),
        ({"data": "iris"}, ["momentum", "batch size"]),
    ],
)
def test_every_axis_gives_a_map(options, expected):
    plan = make_plan(RAVINE.with_options(step_size=0.01, **options))
    axes = list_sweep_axes(plan.problem, plan.configs[0])
    assert [axis.name for axis in axes] == expected
    for axis in axes:
        *_, result = iter_sweep_maps(plan.problem, plan.starts[0], plan.configs[0], axis)
        assert len({row.tobytes() for row in result.losses}) > 1


def test_click_on_map_sets_both_settings_in_one_undo_step(user, qtbot):
    user.load_scene(RAVINE.with_every_run(step_size=0.01).with_view(panel="sweep"))
    user.select_option("Second axis", "Step size and momentum")
    chart = user.find_widget("Sweep map")
    result = chart.sweep_map
    pixel = chart.view_transform.to_visible_point(20, result.values.index(0.5))
    position = (chart.view_box.scenePos() + pixel).toPoint()
    qtbot.mouseClick(chart.viewport(), Qt.MouseButton.LeftButton, pos=position)
    user.wait_until_idle()
    run = user.session.scene.selected_run
    assert (run.optimizer, run.step_size) == ("momentum:momentum=0.5", result.step_sizes[20])
    assert chart.sweep_map is result
    assert user.session.run.losses[-1] == pytest.approx(result.losses[10, 20])
    qtbot.keyClick(chart, Qt.Key.Key_Up)
    user.wait_until_idle()
    assert user.session.scene.selected_run.optimizer == "momentum:momentum=0.55"
    for _ in range(2):
        user.press_key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.scene.selected_run.step_size == 0.01
