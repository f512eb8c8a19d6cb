import numpy as np
import pytest
from scipy.special import softmax

from gdexplorer.scene.scene import Scene, View

# Class k has the logit bₖ + wₖ·(petal length), so the boundaries are at the lengths 2.5 and 5.
START = (2.5, -1.0, 0.0, 0.0, 0.0, 0.0, -5.0, 1.0, 0.0)
PETALS = Scene(
    data="iris",
    x=("petal_length", "petal_width"),
    y="species",
    start=START,
    iterations=1,
    view=View(panel="data"),
).with_every_run(step_size=0.01)


def test_regions_three_classes_match_softmax_of_weights(user):
    user.load_scene(PETALS)
    user.session.playhead.reset()
    user.wait_until_idle()
    plot = user.find_widget("Data plot")
    geometry = plot.fit_geometry
    lengths = geometry.model_points[0][:, 0]
    assert set(lengths[~np.isnan(lengths)].round(6)) == {2.5, 5.0}
    left = geometry.view_range[0][0]
    assert geometry.output_grid[0, 0] == pytest.approx(softmax([2.5 - left, 0, left - 5]))
    assert all(name in plot.accessibleDescription() for name in ("setosa", "virginica"))


def test_strips_one_feature_show_probability_of_true_class(user):
    start = (2.5, -1.0, 0.0, 0.0, -5.0, 1.0)
    user.load_scene(PETALS.with_options(x=("petal_length",), start=start))
    user.session.playhead.reset()
    user.wait_until_idle()
    geometry = user.find_widget("Data plot").fit_geometry
    assert geometry.outputs[0] == pytest.approx(softmax([1.1, 0, -3.6])[0])  # a setosa of 1.4 cm
