import numpy as np
import pytest
from PySide6.QtCore import Qt
from sklearn.decomposition import PCA

from gdexplorer.scene.scene import Scene, View

NETWORK = Scene(
    data="xor", model="network", hidden=(3,), iterations=200, view=View(main="landscape")
)
BOWL = Scene(function="x^2 + 4y^2 + 9z^2", start=(3.0, 2.0, 1.0), iterations=40).with_every_run(
    step_size=0.05
)


def test_network_landscape_defaults_to_principal_plane(user):
    user.load_scene(NETWORK)
    view, points = user.window.landscape, np.asarray(user.session.run.points)
    expected = PCA(2).fit(points)
    note = user.find_widget("Plane note").text()
    assert f"{expected.explained_variance_ratio_.sum():.1%}" in note
    drawn = view.contour.trajectories[0].points
    np.testing.assert_allclose(
        abs(drawn), abs((points - points[-1]) @ expected.components_.T), atol=1e-8
    )
    assert view.contour.view_transform.contains(view.contour.paths[0].pixels).all()
    (value,) = view.get_slice().compute_values(np.zeros(1), np.zeros(1))
    assert value == pytest.approx(user.session.run.losses[-1])


@pytest.mark.parametrize("layer", ["surface", "curvature", "gradient-field"])
def test_plane_box_switches_function_between_slice_and_plane(user, layer):
    user.load_scene(BOWL.with_view(layers=(layer,)))
    view = user.window.landscape
    assert view.projection is None
    user.select_option("Plane", "Principal components")
    assert view.axis_labels == ("PC1", "PC2") and view.layers[layer].result is not None
    x, y, z = view.projection.plane.embed(np.array([1.0, 2.0]))
    value = view.get_slice().compute_values(np.ones(1), np.full(1, 2.0))
    assert value == pytest.approx([x**2 + 4 * y**2 + 9 * z**2])
    user.select_option("Plane", "Slice")
    assert view.axis_labels == ("x", "y") and user.find_widget("Across")


def test_principal_plane_shift_arrow_moves_start_within_plane(qtbot, user):
    user.load_scene(BOWL.with_view(plane="principal"))
    view = user.window.landscape
    direction = view.projection.plane.directions[0]
    qtbot.keyClick(view.contour, Qt.Key.Key_Right, Qt.KeyboardModifier.ShiftModifier)
    user.wait_until_idle()
    displacement = np.subtract(user.session.scene.start, BOWL.start)
    assert displacement @ direction / np.linalg.norm(displacement) > 0.99
