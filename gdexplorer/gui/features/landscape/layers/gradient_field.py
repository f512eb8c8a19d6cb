"""The layer that shows the descent direction as arrows, and the gradient flow as streamlines."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from typing_extensions import override

from gdexplorer.analysis.landscape.normalized_objective import subsample_problem
from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.features.landscape.layers.base import LandscapeLayer, LayerTask
from gdexplorer.gui.plots.base import Z_BACKGROUND
from gdexplorer.gui.plots.drawing import make_pen
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.vector_field import VectorField, generate_field_1d, generate_field_2d
from gdexplorer.gui.theme import themes

_ARROW_SPACING = 34  # pixels


class GradientFieldLayer(LandscapeLayer[VectorField]):
    """The negative gradient over the view."""

    z_value = Z_BACKGROUND + 20
    tooltip = "Gradient descent with a very small step size would follow the lines."

    @override
    def get_inputs(self) -> Hashable:
        return self.view.get_slice(), self.view.plot.view_transform, themes.current.scale

    @override
    def create_task(self) -> LayerTask[VectorField]:
        exact, transform = self.view.get_slice(), self.view.plot.view_transform
        generate_field = generate_field_2d if len(exact.axes) == 2 else generate_field_1d
        spacing = themes.current.px(_ARROW_SPACING)

        def generate(token: CancellationToken) -> Iterator[VectorField]:
            subsampled = replace(exact, problem=subsample_problem(exact.problem))
            return generate_field(subsampled.compute_descent_directions, transform, spacing, token)

        return generate

    @override
    def show_result(self) -> str:
        if self.result is None:
            return ""
        if not len(self.result.arrows):
            return "The gradient is zero or undefined everywhere in view, so there are no arrows."
        direction = "uphill" if self.view.problem.maximize else "downhill"
        return f"Arrows point {direction}; longer is steeper."

    @override
    def draw(self, group: ItemGroup, result: VectorField) -> None:
        for points, pen in (
            (result.streamlines, make_pen(themes.current.accent, 1.2, 0.45)),
            (result.arrows, make_pen(themes.current.muted, 1.3)),
        ):
            group.add_polyline(group.view_transform.to_pixels(*points.T), pen, joined=False)
