"""Tests of the feasible box and the projected steps on the landscape."""

import pytest
from PySide6.QtCore import Qt

from gdexplorer.scene.scene import Scene

BOXED = (
    Scene(function="(x-3)^2 + (y-2)^2 + x*y", start=(-0.5, -0.5), bounds=((-1, 1), (-1, 1)))
    .with_every_run(step_size=0.1)
    .with_view(ranges=((-2, 3), (-2, 3)))
)


def drag(user, start, end):
    plot, left = user.window.landscape.plot, Qt.MouseButton.LeftButton
    first, last = (
        (plot.view_box.scenePos() + plot.view_transform.to_visible_point(*point)).toPoint()
        for point in (start, end)
    )
    user.qtbot.mousePress(plot.viewport(), left, pos=first)
    for position in ((first + last) / 2, last):
        user.qtbot.mouseMove(plot.viewport(), position)
    user.qtbot.mouseRelease(plot.viewport(), left, pos=last)
    user.wait_until_idle()


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ((1, 0.2), (2, 0.5), [-1, 2, -1, 1]),
        ((-1, -1), (0, 0.5), [0, 1, 0.5, 1]),
        ((0.3, -1), (0.3, 2), [-1, 1, 1, 1]),
        ((0.5, -0.5), (1.5, 0), [0, 2, -0.5, 1.5]),
    ],
    ids=["side", "corner", "past the opposite side", "whole box"],
)
def test_drag_changes_bounds_in_one_undo_step(user, start, end, expected):
    user.load_scene(BOXED)
    drag(user, start, end)
    assert sum(user.session.scene.bounds, ()) == pytest.approx(expected, abs=0.03)
    assert user.session.run.points[-1, 0] == pytest.approx(expected[1], abs=0.03)
    user.press_key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.scene.bounds == BOXED.bounds


def test_start_dragged_outside_box_is_projected(user):
    user.load_scene(BOXED)
    drag(user, (-0.5, -0.5), (2, 0))
    assert user.session.scene.start == pytest.approx((1, 0), abs=0.03)


def test_last_step_shows_point_before_projection(user):
    user.load_scene(BOXED)
    landscape = user.window.landscape
    points = landscape.constraints[landscape.contour].unprojected_points
    assert points[user.session.run.steps] == pytest.approx([1.3, 1.1])  # (1, 1) − 0.1·(−3, −1)


def test_drag_on_curve_moves_bound_and_keeps_open_side(user):
    scene = Scene(function="(x-3)^2", start=(-1.0,), bounds=((None, 1),))
    user.load_scene(scene.with_view(ranges=((-2, 4), (0, 20))))
    drag(user, (1, 10), (2, 10))
    assert user.session.scene.bounds == ((None, pytest.approx(2, abs=0.03)),)
