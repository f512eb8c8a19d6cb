"""Tests of the landscape's layers in the real window."""

import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

import gdexplorer as gd
from gdexplorer.gui.app.window import MainWindow
from gdexplorer.gui.features.landscape.layers import basins
from gdexplorer.gui.features.landscape.layers.base import LandscapeLayer
from gdexplorer.scene.scene import LAYERS, Scene

HIMMELBLAU = Scene(function="himmelblau", iterations=300).with_every_run(step_size=0.01)
LAYERS_2D = tuple(name for name in LAYERS if name != "surface")


def toggle_layer(user, name):
    user.press_key(Qt.Key(Qt.Key.Key_1 + LAYERS.index(name)), Qt.KeyboardModifier.ControlModifier)
    return user.window.landscape.layers[name]


def get_note(user, name):
    return user.find_widget(f"Note on {name}").text()


def get_color(plot, x, y):
    position = plot.view_box.scenePos() + plot.view_transform.to_visible_point(x, y)
    return plot.grab().toImage().pixelColor(position.toPoint())


def get_hue(plot, x, y):
    return get_color(plot, x, y).hue()


@pytest.mark.parametrize("name", LAYERS)
def test_layer_toggled_on_and_off_restores_plot(user, name):
    user.load_scene(HIMMELBLAU)
    view = user.window.landscape
    assert not view.layers
    before = view.stack.grab().toImage()
    layer = toggle_layer(user, name)
    assert user.session.scene.view.layers == (name,) and layer.result is not None
    toggle_layer(user, name)
    user.qtbot.waitUntil(lambda: view.stack.grab().toImage() == before)
    assert not layer.note.isVisible()


@pytest.mark.parametrize("name", LAYERS)
def test_layer_enabled_before_first_run_computes_only_for_its_problems_range(
    qtbot, monkeypatch, name
):
    requests, update = [], LandscapeLayer.update

    def record_request(layer):
        inputs = layer._inputs
        update(layer)
        if layer._inputs is not None and layer._inputs != inputs:
            requests.append((layer.view.problem.dimension, *np.mean(layer.bounds, axis=1)))

    monkeypatch.setattr(LandscapeLayer, "update", record_request)
    scene = Scene(function="(x - 50)^2 + (y - 70)^2", start=(49.0, 69.0), iterations=5)
    window = MainWindow(scene.with_view(layers=(name,), ranges=((45, 55), (65, 75))))
    qtbot.addWidget(window, before_close_func=lambda each: each.services.close_guards.clear())
    window.show()
    qtbot.waitUntil(lambda: bool(requests) and window.session.is_idle, timeout=30_000)
    # The curve plot has not been shown yet, so it too still has its placeholder range.
    scene = Scene(function="(x - 30)^2", start=(29.0,), iterations=5)
    window.session.load(scene.with_view(layers=(name,), ranges=((25, 35),)), play=False)
    qtbot.waitUntil(lambda: window.session.is_idle, timeout=30_000)
    assert {tuple(np.round(request, 6)) for request in requests} == {(2, 50, 70), (1, 30)}


def test_critical_points_typed_formula_are_marked_and_follow_view(user):
    user.load_scene(Scene(function="(x^2 + y - 11)^2 + (x + y^2 - 7)^2"))
    view = user.window.landscape
    view.contour.set_home_range((-5, 5), (-5, 5))
    toggle_layer(user, "critical-points")
    assert Counter(kind for kind, *_ in view.landmarks) == {"minimum": 4, "saddle": 4, "maximum": 1}
    view.contour.set_view_range((2.8, 3.2), (1.8, 2.2))
    user.wait_until_idle()
    expected = "Found in view: 1 lowest minimum. It looks convex here."
    assert get_note(user, "critical-points") == expected
    assert view.landmarks[0][1:3] == pytest.approx((3, 2))


@pytest.mark.parametrize("sign", [1, -1], ids=["minimize", "maximize"])
def test_gradient_field_points_along_first_step(user, sign):
    user.load_scene(Scene(function="x^2 + 3y^2", maximize=sign < 0, iterations=3))
    field = toggle_layer(user, "gradient-field").result
    tails, tips = field.arrows[0::7], field.arrows[1::7]
    expected = -sign * (tails + tips) * (1, 3)
    np.testing.assert_allclose(np.arctan2(*(tips - tails).T), np.arctan2(*expected.T), atol=1e-6)
    lines = field.streamlines
    steps, midpoints = np.diff(lines, axis=0), (lines[1:] + lines[:-1]) / 2
    angle_errors = np.angle((steps @ (1, 1j)) * np.conj(-sign * midpoints @ (1, 3j)))
    assert np.nanquantile(np.abs(angle_errors), 0.9) < 0.02


def test_curvature_note_follows_playhead(user):
    scene = Scene(function="x^4 + y^2", start=(1.0, 1.0), iterations=1)
    user.load_scene(scene.with_every_run(step_size=0.125).with_view(layers=("curvature",)))
    assert get_note(user, "curvature") == "Curvature 2 to 3, condition number 1.5."  # 12x² at ½
    user.session.playhead.seek(0)
    user.wait_until_idle()
    assert get_note(user, "curvature") == "Curvature 2 to 12, condition number 6."


def test_basin_map_equals_python_interface_and_follows_step_size(user):
    user.load_scene(HIMMELBLAU)
    actual, contour = toggle_layer(user, "basins").result.basins, user.window.landscape.contour
    expected = gd.basins("himmelblau", 0.01, 300, view=actual.view)
    assert actual.labels.shape == (256, 256) and (actual.labels == expected.labels).all()
    points = [(-3.2, -2.5), (-3.5, 1.5), (2.2, 3.3), (2.2, -3.3)]
    assert len({get_hue(contour, *point) // 30 for point in points}) == 4
    user.type_text("Step size", "0.2")
    assert get_note(user, "basins") == "No minimum reached. Grey: 100% diverge."
    assert all(get_color(contour, *point).saturationF() < 0.2 for point in points)


def test_basin_map_with_swapped_axes_is_transposed(user):
    scene = Scene(function="(x^2 - 1)^2 + y^2", iterations=200).with_view(layers=("basins",))
    user.load_scene(scene.with_view(axes=(1, 0), ranges=((-2, 2), (-2, 2))))
    contour = user.window.landscape.contour
    left, right, above = (get_hue(contour, *point) for point in ((-1, -1), (1, -1), (-1, 1)))
    assert abs(left - right) < 10 < abs(left - above)


def test_layer_task_runs_on_worker_thread_and_newer_request_cancels_it(user, qtbot, monkeypatch):
    generate_maps, threads = basins.generate_shaded_maps, []

    def generate_and_block(problem, config, bounds, token):
        threads.append(threading.current_thread())
        yield from generate_maps(problem, config, bounds, token)
        if config.step_size == 0.01:
            token.wait(120)  # longer than the driver's timeout, so only cancellation passes

    monkeypatch.setattr(basins, "generate_shaded_maps", generate_and_block)
    user.load_scene(HIMMELBLAU)
    user.session.set_view(layers=("basins",))
    qtbot.waitUntil(lambda: "4 minima" in get_note(user, "basins"), timeout=30_000)
    user.type_text("Step size", "0.2")
    assert "100% diverge" in get_note(user, "basins")
    assert threading.main_thread() not in threads


@pytest.mark.parametrize(
    ("scene", "name", "expected"),
    [
        (Scene(function="three-variables"), "critical-points", "variables, and this has 3"),
        (Scene(data="xor", model="network", iterations=50), "basins", "this has 33"),
        (Scene(function="parabola"), "surface", "needs two variables"),
        (Scene(data="iris", loss="accuracy"), "gradient-field", "gradient is zero"),
        (Scene(data="iris", loss="accuracy"), "basins", "gradient is zero"),
        (Scene(function="kink"), "curvature", "No curvature"),
    ],
    ids=[
        "critical points, 3 variables",
        "basins, network",
        "surface, 1 variable",
        "gradient field, accuracy",
        "basins, accuracy",
        "curvature, kink",
    ],
)
def test_layer_inapplicable_problem_explains_why(user, scene, name, expected):
    user.load_scene(scene.with_view(main="landscape", layers=(name,)))
    assert expected in get_note(user, name)


def test_2d_layer_pauses_under_surface_and_resumes(user):
    user.load_scene(HIMMELBLAU.with_view(layers=("basins", "surface")))
    assert get_note(user, "basins") == "Switch off the 3-D surface to see the basins."
    toggle_layer(user, "surface")
    assert get_note(user, "basins").startswith("4 minima reached")


@pytest.mark.filterwarnings("error:Ignored exception")  # how pyqtgraph reports a failed paint
@pytest.mark.parametrize("layers", [LAYERS_2D, ("critical-points", "surface")], ids=["2-D", "3-D"])
def test_layers_across_problem_kinds_finish_and_repaint(user, layers):
    previous_image = None
    for scene in (
        Scene(function="two-valleys"),
        replace(HIMMELBLAU, noise=5.0).with_options(optimizer=["adam", "gd"]),
        Scene(function="hill"),
        Scene(function="three-variables").with_view(axes=(2, 0)),
        Scene(function="ln(x) + 1/y", iterations=30),
        Scene(function="1/x", iterations=30),
        Scene(data="iris", standardize=True, iterations=50),
        Scene(data="xor", model="network", iterations=50),
    ):
        user.load_scene(scene.with_view(main="landscape", layers=layers))
        image = user.window.landscape.stack.grab().toImage()
        assert image != previous_image
        assert not any("Working" in get_note(user, name) for name in layers)
        previous_image = image


def test_surface_follows_playhead_mouse_and_keys(user, qtbot):
    user.load_scene(HIMMELBLAU.with_view(layers=("surface",)))
    plot, playhead = user.find_widget("Surface plot"), user.session.playhead
    playhead.seek(1)
    first_step_image = plot.grab().toImage()
    playhead.seek_to_end()
    assert plot.grab().toImage() != first_step_image
    playhead.seek(1)
    assert plot.grab().toImage() == first_step_image

    initial_camera = plot.surface_image.camera
    qtbot.mousePress(plot, Qt.MouseButton.LeftButton, pos=QPoint(100, 100))
    qtbot.mouseMove(plot, QPoint(160, 100))
    qtbot.mouseRelease(plot, Qt.MouseButton.LeftButton, pos=QPoint(160, 100))
    qtbot.keyClick(plot, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    qtbot.keyClick(plot, Qt.Key.Key_Plus)
    user.wait_until_idle()
    camera = plot.surface_image.camera
    assert camera.azimuth > initial_camera.azimuth and camera.elevation > initial_camera.elevation
    assert np.ptp(plot.surface_image.height_field.x_range) == pytest.approx(8)
    qtbot.keyClick(plot, Qt.Key.Key_0)
    user.wait_until_idle()
    assert plot.surface_image.camera == initial_camera and user.window.landscape.contour.is_at_home


@pytest.mark.parametrize("name", LAYERS)
def test_layer_problem_changed_while_hidden_updates_when_shown(user, name):
    view = user.window.landscape
    user.load_scene(HIMMELBLAU.with_view(layers=(name,)))
    view.hide()
    user.load_scene(Scene(function="x^4 - x").with_view(layers=(name,)))
    view.show()
    user.wait_until_idle()
    assert view.axes == (0,) and "Working" not in get_note(user, name)


def test_layer_toggled_while_hidden_after_dimension_change_raises_no_error(user):
    user.load_scene(HIMMELBLAU)
    user.session.set_view(main="graph")
    user.wait_until_idle()
    user.load_scene(Scene(function="parabola").with_view(main="graph"))
    for layers in (LAYERS, ()):
        user.session.set_view(layers=layers)
        user.wait_until_idle()
    user.session.set_view(main="landscape")
    user.wait_until_idle()
    assert [landmark[:3] for landmark in user.window.landscape.landmarks] == [("minimum", 0, 0)]
