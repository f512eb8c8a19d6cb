"""Tests of the network workspace in the real window."""

import json

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from gdexplorer.gui.features.network.state import Target
from gdexplorer.lessons.file import load_lesson
from gdexplorer.scene.edits import EXAMPLES
from gdexplorer.scene.file import load_scene
from gdexplorer.scene.scene import RunSetup, Scene

X, Y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
XOR = Scene(
    data="xor", model="network", hidden=(3, 2), activation="tanh", iterations=20, standardize=False
).with_every_run(optimizer="gd", step_size=0.5)
Key, SHIFT = Qt.Key, Qt.KeyboardModifier.ShiftModifier


def compute_outputs(weights, x):
    """Return the outputs of both hidden layers of `XOR`, and its logits."""
    first, second, output = weights[:9].reshape(3, 3), weights[9:17].reshape(2, 4), weights[17:]
    a1 = np.tanh(first[:, 0] + x @ first[:, 1:].T)
    a2 = np.tanh(second[:, 0] + a1 @ second[:, 1:].T)
    return a1, a2, output[0] + a2 @ output[1:]


def compute_log_loss(weights):
    return np.mean(np.logaddexp(0, (1 - 2 * Y) * compute_outputs(weights, X)[2]))


@pytest.fixture
def diagram(user):
    user.load_scene(XOR)
    user.session.playhead.seek(5)
    user.wait_until_idle()
    return user.find_widget("Network diagram")


@pytest.fixture
def press(qtbot, user, diagram):
    def press_keys(*keys, modifier=Qt.KeyboardModifier.NoModifier):
        for key in keys:
            qtbot.keyClick(diagram, key, modifier)
            user.wait_until_idle()

    return press_keys


@pytest.fixture
def click(qtbot, user, diagram):
    def click_at(position):
        qtbot.mouseClick(diagram, Qt.MouseButton.LeftButton, pos=position.toPoint())
        user.wait_until_idle()

    return click_at


def test_network_example_shows_diagram_with_data_and_loss(user):
    user.select_option("Function", "XOR network")
    assert set(user.window.services.workspace.get_visible_views()) == {"network", "data", "history"}
    user.session.playhead.seek_to_end()
    user.qtbot.keyClick(user.window.focusWidget(), Key.Key_Space)
    assert user.session.playhead.is_playing
    assert user.session.scene.hidden == EXAMPLES["XOR network"].hidden


def test_diagram_at_playhead_matches_forward_pass_and_finite_differences(user, diagram):
    weights, offsets = user.session.run.points[5], 1e-6 * np.eye(20)
    expected = [
        (compute_log_loss(weights + h) - compute_log_loss(weights - h)) / 2e-6 for h in offsets
    ]
    np.testing.assert_allclose(diagram.gradients.gradient, expected, atol=1e-8)
    top_left, bottom_right = [-0.07, 1.07], [1.07, -0.07]
    a1, a2, logits = compute_outputs(weights, np.array([top_left, bottom_right]))
    for maps, outputs in zip(
        diagram.state.maps[1:], (a1.T, a2.T, [np.tanh(logits / 2)]), strict=True
    ):
        np.testing.assert_allclose(maps[:, [0, -1], [0, -1]], outputs)


def test_plus_and_minus_change_architecture_and_keep_step_size(user, diagram):
    for name, hidden in (
        ("Add a unit to layer 2", (3, 3)),
        ("Remove a unit from layer 1", (2, 3)),
        ("Add a layer", (2, 3, 3)),
        ("Remove a layer", (2, 3)),
        ("Remove a layer", (2,)),
        ("Remove a layer", (2,)),
    ):
        user.click(name)
        assert user.session.scene == XOR.with_options(hidden=hidden)
        assert [len(column.tiles) for column in diagram.network_layout.columns[1:-1]] == [*hidden]


def test_feature_tile_clicked_twice_switches_feature_on_and_off(user, diagram, click):
    for features, input_count in ((("x1*x2",), 3), ((), 2)):
        click(diagram.network_layout.columns[0].tiles[4].center())
        assert user.session.scene.features == features
        assert diagram.state.fit.model.layers[0].input_count == input_count


def test_edge_clicked_and_typed_over_restarts_from_displayed_iterate(user, diagram, click):
    expected = user.session.run.points[5].copy()
    expected[19] = -2.5  # from the second unit of layer 2 to the output
    click(QPointF(*diagram.network_layout.segments[-1].reshape(2, 2).mean(axis=0)))
    user.type_text("Weight", "nan")
    assert user.session.scene == XOR
    click(QPointF(*diagram.network_layout.segments[-1].reshape(2, 2).mean(axis=0)))
    user.type_text("Weight", "-2.5")
    np.testing.assert_array_equal(diagram.state.point, expected)
    np.testing.assert_array_equal(user.session.run.points[0], expected)
    user.press_key(Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.scene == XOR


def test_keyboard_selects_enlarges_edits_and_resizes(user, diagram, press):
    press(Key.Key_Right, Key.Key_Right, Key.Key_Down, modifier=SHIFT)
    assert diagram.selected == Target(2, 1)
    assert diagram.state.enlarged_maps[2].shape[1] > diagram.state.maps[2].shape[1]
    press(Key.Key_Down, Key.Key_Down)
    assert "∂J/∂h · ∂h/∂a₂" in diagram.accessibleDescription()
    press(Key.Key_Return)
    user.type_text("Weight", "7")
    assert user.session.scene.start[15] == 7
    press(Key.Key_Plus)
    assert user.session.scene.hidden == (3, 3)


def test_weight_editor_escape_changes_nothing(qtbot, user, diagram, press):
    press(Key.Key_Right, modifier=SHIFT)
    press(Key.Key_Return)
    editor = user.find_widget("Weight")
    qtbot.keyClicks(editor, "3")
    qtbot.keyClick(editor, Key.Key_Escape)
    assert editor.isHidden() and diagram.hasFocus() and user.session.scene == XOR


def test_boxes_select_run_edges_and_activation(user, diagram):
    user.load_scene(XOR.with_options(runs=(RunSetup("gd", 0.5), RunSetup("adam", 0.1))))
    user.select_option("Run in the diagram", user.session.progress.plan.labels[1])
    np.testing.assert_array_equal(diagram.state.point, user.session.progress.runs[1].points[-1])
    weights_image = diagram.grab().toImage()
    user.select_option("Edges", "Edges: gradients")
    assert (
        user.session.scene.view.edges == "gradients" and diagram.grab().toImage() != weights_image
    )
    user.select_option("Network activation", "relu")
    assert diagram.state.fit.model.activation.name == "relu"


def test_diagram_after_single_step_stops_animating(qtbot, diagram):
    assert diagram.is_animating
    qtbot.waitUntil(lambda: not diagram.is_animating)


def test_digits_wide_layer_collapses_and_shows_weights_as_images(user, diagram):
    user.load_scene(XOR.with_options(data="digits", hidden=(24,), iterations=2, step_size=0.001))
    weights = user.session.point[66:130]  # of the second unit, after its bias
    np.testing.assert_allclose(diagram.state.maps[1][1].ravel(), weights / abs(weights).max())
    assert diagram.network_layout.columns[1].is_collapsed
    assert diagram.network_layout.bands == [0, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"data": "sine", "degree": 2},
        {"data": "penguins", "x": ("island", "bill_depth_mm", "body_mass_g"), "y": "species"},
        {"hidden": (1,) * 12},
        {"hidden": (200, 2)},
        {"init": "zeros", "activation": "relu"},
        {"step_size": 1e200, "activation": "linear"},
    ],
    ids=str,
)
def test_diagram_unusual_network_paints_with_every_column_selected(user, diagram, press, options):
    user.load_scene(XOR.with_options(**options))
    assert diagram.state.fit is user.session.run.problem
    press(Key.Key_Left, Key.Key_Left, modifier=SHIFT)
    for column in range(len(diagram.network_layout.columns)):
        assert diagram.selected.column == column
        diagram.grab()
        press(Key.Key_Down)
        diagram.grab()
        press(Key.Key_Right, modifier=SHIFT)


def test_format_1_files_naming_network_panel_show_workspace(user, tmp_path):
    settings = {"data": "xor", "model": "network", "hidden": 2, "iterations": 5}
    view = {"panel": "network", "axes": [2, 3]}
    (tmp_path / "a.gdscene").write_text(json.dumps({"format": 1, **settings, "view": view}))
    (tmp_path / "a.gdlesson").write_text(
        'format = 1\ntitle = "T"\n[scene]\ndata = "xor"\nmodel = "network"\n'
        '[[page]]\ntitle = "P"\nshow = ["landscape", "network"]\n'
    )
    scene = load_scene(tmp_path / "a.gdscene")
    assert scene.view.plane == "slice"
    for each in (scene, load_lesson(tmp_path / "a.gdlesson").pages[0].scene):
        user.load_scene(each)
        assert user.find_widget("Network diagram").state.fit is user.session.run.problem


@pytest.mark.parametrize("title", ["Spirals network", "Digits network"])
def test_network_example_selected_from_list_learns_held_out_rows(user, title):
    user.select_option("Function", title)
    run = user.session.run
    fit, point = run.problem, run.points[run.steps]
    assert np.mean(fit.predict_classes(point, fit.held_out_x) == fit.held_out_y) > 0.94
    assert user.find_widget("Count epochs")


def test_pinned_run_of_other_architecture_stays_in_data_and_loss_plots(user, diagram):
    expected = user.session.run.losses.copy()
    user.press_key(Key.Key_P, Qt.KeyboardModifier.ControlModifier)
    user.click("Remove a layer")
    assert set(user.find_widget("Data plot").fit_geometry.model_points) == {-1, 0}
    np.testing.assert_array_equal(user.find_widget("History plot").trajectories[1].losses, expected)


def test_layer_shortcut_in_workspace_opens_landscape(user, diagram):
    user.press_key(Key.Key_3, Qt.KeyboardModifier.ControlModifier)
    assert user.find_widget("Note on curvature").text().startswith("Curvature")
    assert not diagram.isVisible()
