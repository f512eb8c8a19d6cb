import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from gdexplorer.cli.main import main
from gdexplorer.gui.features.lessons.actions import LessonActions
from gdexplorer.lessons.registry import get_bundled_lessons
from gdexplorer.scene.scene import Scene

Key = Qt.Key
CHAIN = Scene(function="(a*b + c)*f", start=(2, -3, 10, -2), iterations=2).with_run(
    0, step_size=0.01
)
REUSE = Scene(function="x*x + x", start=(3,), iterations=2).with_run(0, step_size=0.1)
NETWORK = Scene(data="xor", model="network", hidden=(8, 8, 8), activation="tanh", iterations=2)


def open_graph(user, scene):
    user.load_scene(scene)
    user.press_key(Key.Key_G, Qt.KeyboardModifier.ControlModifier)
    user.press_key(Key.Key_Home)
    return user.find_widget("Computation graph")


def step_forward(user, count):
    for _ in range(count):
        user.click("Step")


def get_texts(plot):
    """Return each block's value and gradient, by the first word of its title."""
    names = [title.split(" = ")[0] for title in plot.walkthrough.diagram.titles]
    pairs = zip(plot.frame.values, plot.frame.gradients, strict=True)
    return dict(zip(names, pairs, strict=True))


def get_center(plot, name):
    return plot.get_block_rect(list(get_texts(plot)).index(name)).center()


def point_at(plot, position):
    buttons = Qt.MouseButton.NoButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    event = QMouseEvent(QEvent.Type.MouseMove, position, plot.mapToGlobal(position), *buttons)
    QApplication.sendEvent(plot, event)


def click_block(user, plot, name):
    user.qtbot.mouseClick(plot, Qt.MouseButton.LeftButton, pos=get_center(plot, name).toPoint())
    user.wait_until_idle()


def test_step_fills_values_then_gradients_and_then_applies_update(user):
    plot = open_graph(user, CHAIN)
    assert (get_texts(plot)["a"], get_texts(plot)["q₁"]) == (("2", ""), ("", ""))
    step_forward(user, 1)
    assert "q₁ = a·b = 2·(−3) = −6" in plot.accessibleDescription()
    assert get_texts(plot)["q₂"] == ("", "")
    step_forward(user, 6)
    assert "∂L/∂a: −2 × ∂q₁/∂a = b = −3 = 6" in plot.accessibleDescription()
    assert [get_texts(plot)[name][1] for name in "abcf"] == ["6", "−4", "−2", "4"]
    step_forward(user, 1)
    assert user.session.playhead.index == 0
    step_forward(user, 1)
    assert user.session.playhead.index == 1
    assert "a ← 2 − 0.01 × 6 = 1.94" in plot.accessibleDescription()
    assert get_texts(plot)["a"] == ("1.94", "")
    user.click("Back")
    assert (user.session.playhead.index, get_texts(plot)["a"]) == (0, ("2", "6"))


def test_play_goes_through_nodes_and_landscape_steps_whole_iterates(user):
    plot, playhead = open_graph(user, CHAIN), user.session.playhead
    user.press_key(Key.Key_Space)
    user.qtbot.waitUntil(lambda: get_texts(plot)["q₁"][0] == "−6")
    assert playhead.index == 0
    while playhead.is_playing:
        playhead.advance(10)
    assert (playhead.index, playhead.is_at_last_substep) == (2, True)
    user.press_key(Key.Key_Home)
    user.press_key(Key.Key_G, Qt.KeyboardModifier.ControlModifier)
    step_forward(user, 1)
    assert playhead.index == 1
    assert user.window.history.isVisible()


def test_reused_value_shows_contributions_adding_and_every_path(user):
    plot = open_graph(user, REUSE)
    step_forward(user, 4)
    assert get_texts(plot)["x"] == ("3", "1")
    step_forward(user, 1)
    assert plot.accessibleDescription().endswith("1 + 3 + 3 = 7")
    point_at(plot, get_center(plot, "x"))
    assert plot.frame.edges == {(0, 1), (0, 2), (1, 2)}
    assert plot.accessibleDescription().splitlines() == [
        "The chain rule for ∂f/∂x: 3 paths",
        *["∂f/∂q₁ · ∂q₁/∂x = 1 × 3 = 3"] * 2,
        "∂f/∂x = 1",
        "sum of the paths = 3 + 3 + 1 = 7",
    ]
    point_at(plot, QPointF(1, 1))
    assert plot.accessibleDescription().startswith("Backward")


def test_arrow_key_pins_parameter_and_lights_only_its_path(user):
    plot = open_graph(user, CHAIN)
    for _ in range(3):
        user.qtbot.keyClick(plot, Key.Key_Down)
    assert "∂L/∂q₂ · ∂q₂/∂c = (−2) × 1 = −2" in plot.accessibleDescription()
    assert plot.frame.edges == {(2, 5), (5, 6)}


def test_predict_asks_for_each_number_and_paths_do_not_reveal_it(user):
    plot = open_graph(user, CHAIN)
    user.click("Predict")
    step_forward(user, 1)
    assert get_texts(plot)["q₁"] == ("?", "")
    assert "6" not in plot.accessibleDescription()
    click_block(user, plot, "a")
    assert plot.accessibleDescription().endswith("∂q₁/∂a = ?")
    step_forward(user, 1)
    assert get_texts(plot)["q₁"] == ("−6", "")
    step_forward(user, 6)
    assert get_texts(plot)["f"] == ("−2", "?")
    step_forward(user, 1)
    assert get_texts(plot)["f"] == ("−2", "4")


def test_maximized_function_update_adds_gradient(user):
    plot = open_graph(user, REUSE.with_options(maximize=True))
    step_forward(user, 7)
    assert "x ← 3 + 0.1 × 7 = 3.7" in plot.accessibleDescription()


def test_row_button_sends_another_row_through_fit(user):
    plot = open_graph(
        user, Scene(data="iris", start=(1, 2), iterations=1).with_run(0, step_size=0.01)
    )
    user.click("Previous row")  # the last flower has x = 5.1 and y = 1.8
    step_forward(user, 7)
    texts = get_texts(plot)
    assert (texts["h"], texts["θ₁"]) == (("11.2", "18.8"), ("2", "95.88"))
    assert user.session.scene.view.row == 149


def test_click_opens_layer_then_unit_and_keeps_step(user):
    plot = open_graph(user, NETWORK)
    step_forward(user, 1)
    assert get_texts(plot)["Layer 1"][0].endswith("…")
    click_block(user, plot, "Layer 1")
    assert get_texts(plot)["Unit 8: a₁,₈"][0]
    assert get_texts(plot)["Layer 2"] == ("", "")
    click_block(user, plot, "Unit 8: a₁,₈")
    assert {"b₁,₈", "w₁,₈,₂", "z₁,₈"} <= get_texts(plot).keys()
    user.click("Close groups")
    assert "Layer 1" in get_texts(plot)


def test_drag_moves_graph_that_does_not_fit(user):
    plot = open_graph(user, Scene(function="sin(" * 30 + "x" + ")" * 30, iterations=1))
    left, button = get_center(plot, "x").x(), Qt.MouseButton.LeftButton
    user.qtbot.mousePress(plot, button, pos=QPoint(400, 20))
    point_at(plot, QPointF(300, 20))
    user.qtbot.mouseRelease(plot, button, pos=QPoint(300, 20))
    assert get_center(plot, "x").x() == pytest.approx(left - 100)
    step_forward(user, 20)
    assert plot.rect().contains(get_center(plot, "q₂₀").toPoint())


def test_partial_repaint_equals_full_repaint(user):
    plot = open_graph(user, CHAIN)
    for _ in range(9):
        step_forward(user, 1)
        QApplication.processEvents()
        displayed = plot.screen().grabWindow(user.window.winId()).toImage()
        plot.repaint()
        assert displayed == plot.screen().grabWindow(user.window.winId()).toImage()


@pytest.mark.parametrize(
    "scene",
    [
        Scene(function="f(x, y) = x", iterations=1),
        Scene(function="f(x) = 3", iterations=1),
        Scene(function="where(x < 0, -x, sqrt(x)) + max(x, y)", start=(-1, -1), iterations=1),
        Scene(function="exp(x^2)", start=(5,), iterations=5).with_run(0, step_size=10),
        Scene(data="iris", loss="hinge", iterations=1).with_run(0, optimizer="adam", batch_size=4),
        Scene(data="iris", y="species", iterations=1).with_run(0, optimizer="bfgs"),
    ],
    ids=["unused variable", "constant", "branches", "overflow", "mini-batch", "softmax"],
)
def test_every_step_and_path_of_unusual_problem_is_explained(user, scene):
    plot = open_graph(user, scene)
    for _ in range(user.session.playhead.substep_count + 1):
        user.qtbot.keyClick(plot, Key.Key_Down)
        plot.grab()
        step_forward(user, 1)
        plot.grab()
        assert "nan" not in plot.accessibleDescription()
        assert plot.frame.explanation.rows


def test_large_network_shows_message_and_steps_whole_iterates(user):
    plot = open_graph(user, NETWORK.with_options(hidden=(40, 40)))
    assert "1,801 parameters" in plot.accessibleDescription()
    step_forward(user, 1)
    assert user.session.playhead.index == 1


def test_gradient_button_shows_sums_over_rows_and_update_rule(user):
    assert not user.window.landscape.derivatives.isVisible()
    user.click("Gradient")
    *_, slope, update = user.find_widget("Gradient formulas").equations
    assert slope.endswith(r"= \frac{2}{m}\sum \left(h - y\right) x")
    assert update == r"\theta \leftarrow \theta - \alpha \nabla J"
    user.load_scene(NETWORK.with_run(0, optimizer="momentum").with_view(derivatives=True))
    equations = " ".join(user.find_widget("Gradient formulas").equations)
    assert all(part in equations for part in (r"\delta_{4} = ", r"\odot", r"g = \nabla J"))


def test_lesson_page_is_explained_after_one_pass_and_back_returns_to_it(user):
    actions = user.window.findChild(LessonActions)
    actions.open_lesson(get_bundled_lessons()["chain-rule"].path)
    user.wait_until_idle()
    controller, plot = actions.controller, user.find_widget("Computation graph")
    step_forward(user, 7)
    assert not controller.is_explained
    step_forward(user, 1)
    assert controller.is_explained
    user.press_key(Key.Key_PageDown)
    assert (controller.page_index, controller.is_explained) == (1, False)
    user.press_key(Key.Key_End)
    assert (controller.is_explained, get_texts(plot)["a"]) == (True, ("3", "8"))
    for _ in range(2):  # to the question, and then to the previous page
        user.press_key(Key.Key_PageUp)
    assert get_texts(plot)["a"] == ("2", "6")


def test_export_of_graph_scene_is_vector_figure_with_its_numbers(qtbot, tmp_path):
    path = tmp_path / "graph.svg"
    with pytest.raises(SystemExit, match="0"):
        main(["export", "chain-rule", "--to", str(path)])
    svg = path.read_text("utf-8")
    assert all(text in svg for text in ("q₁ = a·b", ">1.94<"))
    assert "<image" not in svg
