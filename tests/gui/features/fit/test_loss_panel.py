import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF

from gdexplorer.gui.features.fit.loss_plot import get_compared_losses
from gdexplorer.gui.theme import themes
from gdexplorer.problems.losses import LOSSES, Loss
from gdexplorer.scene.edits import EXAMPLES, OPENING_SCENE


def test_residuals_at_playhead_equal_prediction_errors(user):
    user.load_scene(OPENING_SCENE.with_view(panel="losses"))
    user.session.playhead.seek(2)
    user.wait_until_idle()
    selection, (intercept, slope) = user.session.progress.plan.selection, user.session.point
    errors = intercept + slope * selection.x[:, 0] - selection.y
    np.testing.assert_allclose(user.find_widget("Losses plot").residuals.values, errors, atol=1e-12)


def test_loss_plot_for_classifier_shows_likelihood(user):
    user.load_scene(EXAMPLES["Iris classifier"].with_view(panel="losses"))
    plot = user.find_widget("Losses plot")
    assert plot.total.text == "5.53×10⁻⁸"
    assert np.count_nonzero(plot.residuals.values < 0) == 6  # an accuracy of 0.96


def test_loss_plot_with_new_registry_entry_draws_its_curve(user, monkeypatch):
    monkeypatch.setitem(LOSSES, "quartic", Loss("quartic", "Quartic", "(h - y)^4", "Steep."))
    user.load_scene(
        OPENING_SCENE.with_options(loss="quartic", step_size=1e-3).with_view(panel="losses")
    )
    plot = user.find_widget("Losses plot")
    (curve,) = [
        item
        for item in plot.scene().items()
        if isinstance(item, pg.PlotCurveItem)
        and item.isVisible()
        and item.opts["pen"].color().name() == themes.current.get_run_color(0)
    ]
    pixels = np.column_stack(curve.getData())
    x, y = np.transpose([plot.view_transform.to_data(QPointF(*pixel)) for pixel in pixels[1:-1]])
    assert len(x) > 100
    np.testing.assert_allclose(y, x**4, atol=1e-9)
    assert [loss.name for loss in get_compared_losses(LOSSES["quartic"])] == [
        "quartic",
        "mse",
        "mae",
    ]
