import numpy as np
import pytest

from gdexplorer.gui.features.fit.data_plot import DataPlot
from gdexplorer.scene.point_edits import remove_point, replace_table
from gdexplorer.scene.scene import Scene


def test_data_fields_polynomial_is_drawn_over_original_column(user):
    user.load_scene(Scene(data="sine"))
    user.click("More")
    for name, text in {"Rows": "30", "Degree": "2", "Extra features": "sin(x); "}.items():
        user.type_text(name, text)
    user.session.playhead.seek_to_end()
    user.wait_until_idle()
    geometry = user.window.findChild(DataPlot).fit_geometry
    x, (curve_x, curve_y) = geometry.data.x[:, 0], geometry.model_points[0].T
    weights = np.linalg.lstsq(np.c_[x**0, x, x**2, np.sin(x)], geometry.data.y)[0]
    expected = np.c_[curve_x**0, curve_x, curve_x**2, np.sin(curve_x)] @ weights
    assert (len(x), len(curve_x) > 100) == (30, True)
    assert curve_y == pytest.approx(expected, abs=1e-5)


def test_data_fields_invalid_feature_is_reported_at_field(user):
    user.load_scene(Scene(data="sine"))
    user.click("More")
    user.type_text("Extra features", "ln(x)")
    assert "undefined in the row" in user.find_widget("Extra features message").text()
    assert user.session.scene.features == ()


def test_data_fields_sampling_is_hidden_once_points_are_edited(user):
    user.load_scene(Scene(data="noisy-line"))
    user.click("More")
    user.type_text("Data noise", "0")
    plan, rows_box = user.session.progress.plan, user.find_widget("Rows")
    assert plan.selection.y == pytest.approx(1 + 2 * plan.selection.x[:, 0])
    user.session.edit(replace_table(plan.scene, plan, remove_point(plan, 0)))
    user.wait_until_idle()
    assert (user.session.progress.plan.table.row_count, rows_box.isVisible()) == (39, False)


def test_data_plot_text_column_is_labeled_with_levels(user):
    user.load_scene(Scene(data="penguins", x=("species",), y="body_mass_g"))
    x_ticks, _ = user.window.findChild(DataPlot).compute_ticks(6, 6)
    assert x_ticks == [(0, "Adelie"), (1, "Chinstrap"), (2, "Gentoo")]
