"""The landscape view together with the layers that the scene switches on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from typing_extensions import override

from gdexplorer.gui.features.landscape.view import LandscapeView
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.session_view import ViewFigure

if TYPE_CHECKING:
    from gdexplorer.gui.features.landscape.layers.base import LandscapeLayer


def create_layer(view: LandscapeView, name: str) -> LandscapeLayer[Any]:
    """Create the layer that a scene calls `name`, disabled."""
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.landscape.layers import (
        basins,
        critical_points,
        curvature,
        gradient_field,
        surface,
    )

    layer_classes: dict[str, type[LandscapeLayer[Any]]] = {
        "critical-points": critical_points.CriticalPointsLayer,
        "gradient-field": gradient_field.GradientFieldLayer,
        "curvature": curvature.CurvatureLayer,
        "basins": basins.BasinsLayer,
        "surface": surface.SurfaceLayer,
    }
    return layer_classes[name](view, name)


class LayeredLandscapeView(LandscapeView):
    """A landscape view whose `layers`, by name, are each created when first switched on."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.layers: dict[str, LandscapeLayer[Any]] = {}
        session.scene_changed.connect(self._update_layers)
        self._update_layers()

    @override
    def get_figure(self) -> ViewFigure:
        from gdexplorer.scene.notation import format_variable_name  # deferred for a fast start-up

        variables, title = self.problem.variables, ""
        if self.projection:
            title = f"The path's principal components. {self.projection.format_note()}"
        elif len(variables) > 2:
            x, y = (format_variable_name(variables[axis]) for axis in self.axes)
            title = f"A slice through the current point, along {x} and {y}"
        names = self.session.scene.view.layers
        # The surface's note only describes its mouse controls, and it hides the other layers.
        notes = [self.layers[name].note.text() for name in names if "surface" not in names]
        return ViewFigure(self.stack.currentWidget() or self.plot, title, " ".join(notes))

    @override
    def get_state(self) -> object:
        return {name: layer.get_state() for name, layer in self.layers.items()}

    @override
    def set_state(self, state: object) -> None:
        assert isinstance(state, dict)
        for name in self.layers.keys() & state.keys():
            self.layers[name].set_state(state[name])

    def _update_layers(self) -> None:
        names = self.session.scene.view.layers
        self.layers |= {name: create_layer(self, name) for name in names if name not in self.layers}
        for name, layer in self.layers.items():
            layer.set_enabled(name in names)
