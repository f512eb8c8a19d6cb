"""Tests of the gradient's arrow, its labels, the gradient field and the order of noisy paths."""

import numpy as np
import pyqtgraph as pg
import pytest
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGraphicsPathItem

from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.item_types import LabelItem
from gdexplorer.gui.theme import themes
from gdexplorer.scene.scene import Scene

BOWL = Scene(function="x^2 + y^2", start=(2.0, 1.0), iterations=40, tolerance=0.0)


def get_overlay_items(plot, item_type):
    plot.overlay.redraw()
    items = plot.overlay.childItems()
    return [item for item in items if isinstance(item, item_type) and item.isVisible()]


def test_gradient_arrow_shrinks_with_gradient_and_vanishes(user):
    user.load_scene(BOWL.with_every_run(step_size=0.25))  # each step halves the gradient
    lengths = []
    for index in (2, 4, 22):
        user.session.playhead.seek(index)
        user.wait_until_idle()
        arrows = get_overlay_items(user.window.landscape.contour, pg.ArrowItem)
        lengths.append(
            max(
                (QGraphicsPathItem.path(arrow).boundingRect().width() for arrow in arrows),
                default=0,
            )
        )
    assert lengths[0] > 20
    assert lengths[1] == pytest.approx(lengths[0] / 2, rel=0.02)
    assert lengths[2] == 0


@pytest.mark.parametrize("index", [1, 3, 8, 25])
def test_gradient_labels_are_shown_and_cover_no_path(user, index):
    scene = Scene(function="0.1x^2 + 2y^2", start=(-5.0, -2.0), iterations=40)
    user.load_scene(scene.with_every_run(step_size=0.46))
    user.session.playhead.seek(index)
    user.wait_until_idle()
    plot, points = user.window.landscape.contour, user.session.run.points
    pixels = plot.view_transform.to_pixels(*points.T)
    samples = np.linspace(pixels[:-1], pixels[1:], 200).reshape(-1, 2)
    labels = get_overlay_items(plot, LabelItem)
    text = " ".join(label.toPlainText() for label in labels)
    assert "∂f/∂x" in text
    assert "∂f/∂y" in text
    for label in labels:
        rect = QRectF(label.pos(), label.textItem.boundingRect().size()).adjusted(2, 2, -8, -8)
        assert not any(rect.contains(QPointF(*sample)) for sample in samples.tolist())


def test_gradient_field_where_function_is_undefined_has_no_arrows(user):
    scene = Scene(function="x - ln(x) + y^2", start=(2.0, 1.0))
    user.load_scene(scene.with_view(layers=("gradient-field",), ranges=((-3, 3), (-3, 3))))
    field = user.window.landscape.layers["gradient-field"].result
    assert len(field.arrows)
    assert np.nanmin(field.arrows[:, 0]) > -0.2  # half an arrow's length
    assert np.nanmin(field.streamlines[:, 0]) > -0.2


def test_noisy_path_played_after_smooth_path_stays_under_it(user):
    user.load_scene(BOWL.with_view(ranges=((-3, 3), (-3, 3))))
    plot, zeros = user.window.landscape.contour, np.zeros(300)
    noisy = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    smooth = np.array([[-2.0, 0.0], [2.0, 0.0]])
    plot.set_gradient(None)
    plot.set_landmarks([])
    plot.set_trajectories(
        [
            StyledTrajectory("smooth", 0, smooth, zeros[:2], zeros[:2]),
            StyledTrajectory("noisy", 1, noisy, zeros, zeros, highlighted=True),
        ]
    )
    for index in (1, 299):
        plot.set_index(index)
        image = plot.grab().toImage()
    center = plot.view_box.scenePos() + plot.view_transform.to_visible_point(0, 0)
    colors = [image.pixelColor(round(center.x()), int(center.y()) + dy) for dy in (-1, 0, 1)]
    assert QColor(themes.current.get_run_color(0)) in colors
