import numpy as np
import pytest
from PySide6.QtCore import Qt

from gdexplorer.data.read import read_table
from gdexplorer.scene.scene import Scene

PLAIN_BUTTON = "Use plain, unscaled descent"
YEARS = np.arange(1990, 2020)


def create_scene(directory, x, y, **settings):
    path = directory / "table.csv"
    path.write_text("x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    return Scene(data=read_table(path), **settings)


@pytest.fixture
def trend(tmp_path):
    """Return a linear fit whose feature is far from zero."""
    return create_scene(tmp_path, YEARS, 3 * YEARS - 5000 + np.cos(YEARS))


@pytest.fixture
def decay(tmp_path):
    """Return a badly scaled custom model whose optimum is not at round numbers."""
    x = np.linspace(0, 2000, 25)
    return create_scene(
        tmp_path, x, 512.345 * np.exp(-0.00212345 * x) + 23.4567, model="a*exp(-k*x)+c"
    )


def is_visible(user, name):
    widgets = user.window.controls.findChildren(object)
    return any(w.isWidgetType() and w.accessibleName() == name and w.isVisible() for w in widgets)


def test_opening_scene_shows_no_notes(user):
    assert not is_visible(user, "Notes") and not is_visible(user, PLAIN_BUTTON)


def test_automatic_standardization_is_shown_and_one_click_resets_it(user, trend):
    user.load_scene(trend)
    expected = np.polyfit(YEARS, 3 * YEARS - 5000 + np.cos(YEARS), 1)[::-1]
    assert user.session.run.path[-1] == pytest.approx(expected, rel=1e-6)
    assert "standardized" in user.find_widget("Notes").text()
    user.click("More")
    assert user.find_widget("Standardize").isChecked()
    user.click(PLAIN_BUTTON)
    assert not user.find_widget("Standardize").isChecked() and not is_visible(user, PLAIN_BUTTON)
    assert user.session.run.get_config().optimizer == "gd"
    assert user.find_widget("Outcome").text() != "Converged"
    user.press_key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.find_widget("Standardize").isChecked()


def test_automatic_optimizer_and_start_are_shown_in_their_controls(user, decay):
    user.load_scene(decay)
    final = dict(zip(user.session.progress.plan.problem.variables, user.session.point, strict=True))
    assert final == pytest.approx({"a": 512.345, "k": 0.00212345, "c": 23.4567}, rel=1e-6)
    notes = user.find_widget("Notes").text()
    user.click("More")
    assert "multi-start" in notes and "Levenberg" in notes
    assert "Levenberg" in user.find_widget("Optimizer").currentText()
    start = [float(text) for text in user.find_widget("Start").text().split(",")]
    assert start == pytest.approx(user.session.run.path[0])
    user.select_option("Optimizer", "Adam")
    user.select_option("Optimizer", "Choose automatically")
    assert user.session.scene == decay
    assert "Levenberg" in user.find_widget("Optimizer").currentText()


@pytest.mark.parametrize(("control", "text"), [("Step size", "0.3"), ("Iterations", "40")])
def test_main_control_edit_keeps_displayed_choices(user, trend, control, text):
    user.load_scene(trend)
    user.type_text(control, text)
    assert user.session.resolved_scene.standardize
    assert "standardized" in user.find_widget("Notes").text()
    user.click(PLAIN_BUTTON)
    assert not user.session.resolved_scene.standardize


def test_function_selected_after_kept_least_squares_optimizer_runs_plain_descent(user, decay):
    user.load_scene(decay)
    user.type_text("Iterations", "40")
    assert "Levenberg" in user.find_widget("Notes").text()
    user.select_option("Function", "Parabola")
    assert user.session.scene.function == "parabola"
    assert user.session.run.get_config().optimizer == "gd"


def test_data_set_selected_after_plain_descent_gets_automatic_optimizer(user, trend):
    user.load_scene(trend)
    user.click(PLAIN_BUTTON)
    user.type_text("Function", "engel")
    assert user.session.scene.data == "engel"
    assert user.session.scene.selected_run.optimizer is None


def test_custom_model_selected_on_standardized_fit_reaches_least_squares_line(user, trend):
    user.load_scene(trend)
    user.type_text("Step size", "0.3")
    user.click("More")
    user.select_option("Model", "Your own formula")
    assert user.find_widget("Model formula").text() == "a*x + b"
    expected = np.polyfit(YEARS, 3 * YEARS - 5000 + np.cos(YEARS), 1)
    assert user.session.run.path[-1] == pytest.approx(expected, rel=1e-6)
