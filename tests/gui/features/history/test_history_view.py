"""Tests of the history view's controls in the real window."""

import pytest
from pyqtgraph import TextItem

from gdexplorer.gui.features.history.view import HistoryView
from gdexplorer.scene.scene import Scene

# Each step multiplies x by 0.8, so the loss after n steps is 9 × 0.64ⁿ.
PARABOLA = Scene(function="x^2", start=(3.0,), iterations=5).with_every_run(step_size=0.1)


@pytest.mark.parametrize(
    ("name", "axis"), [("Logarithmic iteration axis", 0), ("Logarithmic value axis", 1)]
)
def test_log_button_clicked_twice_toggles_scale_on_and_off(user, name, axis):
    user.load_scene(PARABOLA)
    chart = user.find_widget("History plot")
    for expected in (True, False):
        user.click(name)
        assert (chart.x_scale, chart.y_scale)[axis].log == expected


@pytest.mark.parametrize(
    ("quantity", "initial_value"), [("Loss", 9), ("Parameters", 3), ("Gradient norm", 6)]
)
def test_quantity_box_selects_plotted_values(user, quantity, initial_value):
    user.load_scene(PARABOLA)
    user.select_option("History shows", quantity)
    assert user.find_widget("History plot").y_scale.high == pytest.approx(initial_value)


def test_set_state_copies_quantity_and_scales_to_another_view(user, qtbot):
    user.load_scene(PARABOLA)
    user.select_option("History shows", "Gradient norm")
    user.click("Logarithmic value axis")
    copy = HistoryView(user.session)
    qtbot.addWidget(copy)
    copy.set_state(user.window.history.get_state())
    copy.show()
    assert copy.get_figure().title == "Gradient norm" and copy.chart.y_scale.log


def test_epochs_button_with_mini_batches_relabels_iteration_axis(user):
    scene = Scene(data="iris", iterations=60, tolerance=0.0)
    user.load_scene(scene.with_every_run(step_size=0.01, batch_size=10))
    chart = user.find_widget("History plot")
    user.click("Count epochs")
    ticks = {label: position for position, label in chart.compute_ticks(5, 5)[0]}
    assert ticks["2"] == pytest.approx(0.5)  # 150 rows make 15 batches, so 60 steps are 4 epochs
    user.load_scene(scene.with_every_run(step_size=0.01))
    assert {label: x for x, label in chart.compute_ticks(7, 5)[0]}["30"] == pytest.approx(0.5)


def test_held_out_loss_with_interior_minimum_labels_best_iterate(user):
    scene = Scene(data="sine", rows=20, degree=9, holdout=0.5, standardize=True, iterations=3000)
    user.load_scene(scene.with_every_run(optimizer="adam", step_size=0.01))
    run = user.session.run
    fit, weights = run.problem, run.path
    losses = ((weights[:, :1] + weights[:, 1:] @ fit.held_out_x.T - fit.held_out_y) ** 2).mean(
        axis=1
    )
    assert 0 < losses.argmin() < run.steps
    items = user.find_widget("History plot").scene().items()
    labels = [
        item.toPlainText() for item in items if isinstance(item, TextItem) and item.isVisible()
    ]
    assert f"best {losses.min():.3g}" in labels
