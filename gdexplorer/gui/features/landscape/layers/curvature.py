"""The layer that shows the Hessian at the current iterate."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from gdexplorer.analysis.curvature import Curvature, compute_curvature
from gdexplorer.gui.features.landscape.layers.base import LandscapeLayer, LayerTask
from gdexplorer.gui.features.landscape.slices import Slice
from gdexplorer.gui.features.landscape.view import LandscapeView
from gdexplorer.gui.plots.base import Z_OVERLAY
from gdexplorer.gui.plots.drawing import make_pen, with_opacity
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

_RADIUS = 64  # pixels
_ZERO_EIGENVALUE = 1e-12  # relative to the largest


@dataclass(frozen=True)
class QuadraticModel:
    """The minimized function's second-order Taylor model along the plotted axes.

    `curvature` describes the Hessian in all of the variables.
    """

    curvature: Curvature
    center: np.ndarray
    value: float
    gradient: np.ndarray
    hessian: np.ndarray


def _compute_quadratic_model(shown: Slice, point: np.ndarray) -> QuadraticModel:
    problem = shown.problem
    return QuadraticModel(
        compute_curvature(problem, point),
        shown.project(point),
        float(problem.compute_values(point)),
        shown.project_gradients(problem.compute_gradients(point)),
        shown.project_gradients(problem.compute_hessian_vector_products(point, shown.directions)),
    )


def _format_curvature(curvature: Curvature) -> str:
    smallest, largest = curvature.eigenvalues[[0, -1]]
    if not np.isfinite([smallest, largest]).all():
        return "The curvature is not defined here"
    if smallest == largest == 0:
        return "No curvature here"
    if len(curvature.eigenvalues) == 1:
        return f"Curvature {format_number(largest, 3)}"
    text = f"Curvature {format_number(smallest, 3)} to {format_number(largest, 3)}"
    if curvature.condition_number:
        return f"{text}, condition number {format_number(curvature.condition_number, 3)}"
    if abs(smallest) < _ZERO_EIGENVALUE * largest:
        return f"{text}: zero in one direction"
    return f"{text}: it curves {'both up and down' if largest > 0 else 'downward'}"


class CurvatureLayer(LandscapeLayer[QuadraticModel]):
    """The principal curvatures as an ellipse, or as a parabola for one variable."""

    z_value = Z_OVERLAY - 1
    is_cached = False
    tooltip = (
        "The ellipse is narrowest where the curvature is largest. Dashes mean negative curvature.\n"
        "With one variable, the dashed parabola has the function's slope and curvature."
    )

    def __init__(self, view: LandscapeView, name: str) -> None:
        super().__init__(view, name)
        self.note.set_tone("good")
        self.session.playhead_moved.connect(self.update)

    @override
    def get_inputs(self) -> Hashable:
        return self.session.point.tobytes(), self.view.get_slice().plane

    @override
    def create_task(self) -> LayerTask[QuadraticModel]:
        arguments = self.view.get_slice(), self.session.point.copy()
        return lambda token: _compute_quadratic_model(*arguments)

    @override
    def show_result(self) -> str:
        if self.result is None:
            return ""
        suffix = " (for −f)." if self.view.problem.maximize else "."
        return _format_curvature(self.result.curvature) + suffix

    @override
    def draw(self, group: ItemGroup, result: QuadraticModel) -> None:
        if np.isfinite(result.hessian).all() and result.hessian.any():
            with np.errstate(all="ignore"):
                (self._draw_ellipse if len(result.center) == 2 else self._draw_parabola)(
                    group, result
                )

    def _draw_parabola(self, group: ItemGroup, model: QuadraticModel) -> None:
        transform, theme = group.view_transform, themes.current
        dx = np.linspace(-2, 2, 41) * theme.px(_RADIUS) / transform.pixels_per_unit[0]
        values = model.value + model.gradient[0] * dx + model.hessian[0, 0] / 2 * dx**2
        pixels = transform.to_pixels(model.center[0] + dx, self.view.problem.sign * values)
        group.add_polyline(pixels, make_pen(theme.good, 2, dashed=True))

    def _draw_ellipse(self, group: ItemGroup, model: QuadraticModel) -> None:
        """Draw a contour of the model, whose semi-axes are proportional to 1/√λ."""
        transform, theme = group.view_transform, themes.current
        (center,) = pixels = transform.to_pixels(*model.center)
        if not transform.contains(pixels)[0]:
            return
        eigenvalues, eigenvectors = np.linalg.eigh(model.hessian / np.abs(model.hessian).max())
        is_definite = eigenvalues.prod() > _ZERO_EIGENVALUE
        semi_axes = eigenvectors.T * transform.pixels_per_unit
        # Without a closed contour, only the directions are shown.
        semi_axes /= (np.sqrt(abs(eigenvalues)) if is_definite else np.hypot(*semi_axes.T))[:, None]
        radius = min(theme.px(_RADIUS), transform.width / 6, transform.height / 6)
        semi_axes *= radius / np.hypot(*semi_axes.T).max()
        if is_definite:
            angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
            outline = center + np.column_stack([np.cos(angles), np.sin(angles)]) @ semi_axes
            pen = make_pen(theme.good, 2, dashed=eigenvalues[0] < 0)
            group.add_polygon(outline, pen, with_opacity(theme.good, 0.14))
        for semi_axis, eigenvalue in zip(semi_axes, eigenvalues, strict=True):
            pen = make_pen(theme.good, 1.6, dashed=eigenvalue < -_ZERO_EIGENVALUE)
            group.add_segments(np.array([[*(center - semi_axis), *(center + semi_axis)]]), pen)
