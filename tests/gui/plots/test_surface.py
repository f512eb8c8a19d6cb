"""Tests of the 3-D plot's height fields, rendering and occlusion."""

import numpy as np
import pytest

from gdexplorer.cancellation import NEVER_CANCELLED
from gdexplorer.gui.plots.surface.height_field import BOX_HEIGHT, generate_height_fields
from gdexplorer.gui.plots.surface.path import project_points
from gdexplorer.gui.plots.surface.renderer import Camera, render_surface

DEGENERATE_FUNCTIONS = {
    "constant": lambda x, y: 0 * x,
    "undefined": lambda x, y: np.nan * x,
    "half undefined": lambda x, y: np.log(x) + y,
    "poles": lambda x, y: 1 / (x * y),
    "overflow": lambda x, y: np.exp(900 * x),
}


def render_function(function, azimuth, elevation):
    *_, field = generate_height_fields(function, 1e6, (-1, 1), (-1, 1), NEVER_CANCELLED)
    return render_surface(field, Camera(azimuth, elevation, 300, 240, 20), 1.0, NEVER_CANCELLED)


@pytest.mark.parametrize(
    ("azimuth", "expected"), [(0, [True, False]), (180, [False, True])], ids=["front", "back"]
)
def test_project_points_behind_ridge_are_occluded(azimuth, expected):
    image = render_function(lambda x, y: np.exp(-20 * y**2), azimuth, 20)
    assert project_points(image, np.zeros(2), np.array([-0.6, 0.6]))[1].tolist() == expected


@pytest.mark.parametrize("azimuth", [0, 24, 90, 200], ids=lambda azimuth: f"azimuth={azimuth}")
def test_render_surface_plane_has_depths_of_its_projected_points(azimuth):
    image = render_function(lambda x, y: x, azimuth, 60)
    x, y = np.random.RandomState(0).uniform(-0.45, 0.45, (2, 50))
    pixels, depths = image.camera.project(np.column_stack([x, y, BOX_HEIGHT * (x + 0.5)]))
    columns, rows = pixels.astype(int).T
    np.testing.assert_allclose(image.depths[rows, columns], depths, atol=0.015)


@pytest.mark.parametrize("name", DEGENERATE_FUNCTIONS)
def test_height_field_degenerate_function_stays_in_box(name):
    field = render_function(DEGENERATE_FUNCTIONS[name], 24, 52).height_field
    assert ((field.heights >= 0) & (field.heights <= BOX_HEIGHT + 1e-6)).all()
    assert all(np.isfinite(height) for height, _ in field.height_scale.compute_ticks())


def test_project_points_outside_floor_have_no_pixel():
    image = render_function(lambda x, y: x, 24, 52)
    pixels, is_visible = project_points(image, np.array([5, np.inf, np.nan]), np.zeros(3))
    assert np.isnan(pixels).all() and not is_visible.any()
