"""The layer that replaces the contour plot with a 3-D surface."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.features.landscape.layers.base import LandscapeLayer, LayerTask
from gdexplorer.gui.features.landscape.view import LandscapeView
from gdexplorer.gui.plots.surface.height_field import HeightField, generate_height_fields
from gdexplorer.gui.plots.surface.plot import SurfacePlot


class SurfaceLayer(LandscapeLayer[HeightField]):
    """A 3-D plot that follows the contour plot's ranges, runs and playhead."""

    tooltip = "From the keyboard: Shift and an arrow rotates it, + and − zoom, and 0 resets."

    def __init__(self, view: LandscapeView, name: str) -> None:
        super().__init__(view, name)
        self.plot = SurfacePlot(self.session.tasks)
        self._is_revealed = False
        view.stack.addWidget(self.plot)
        self.plot.zoomed.connect(self._zoom)
        self.plot.view_reset.connect(view.contour.reset_view)
        view.landmarks_changed.connect(self._show_annotations)
        self.session.progressed.connect(self._show_runs)
        view.projection_changed.connect(self._show_runs)
        self.session.playhead_moved.connect(self._show_index)

    @override
    def get_inputs(self) -> Hashable:
        return self.view.get_slice(), self.view.contour.requested_range

    @override
    def create_task(self) -> LayerTask[HeightField]:
        shown, ranges = self.view.get_slice(), self.view.contour.requested_range

        def generate(token: CancellationToken) -> Iterator[HeightField]:
            if len(shown.axes) == 1:
                raise InputError("A 3-D surface needs two variables, and this function has one.")
            return generate_height_fields(shown.compute_values, shown.cost_ns, *ranges, token)

        return generate

    @override
    def show_result(self) -> str:
        view = self.view
        is_shown = self.is_enabled and view.plot is view.contour
        widget = self.plot if is_shown else view.plot
        had_focus = self.plot.hasFocus() or view.plot.hasFocus()
        view.stack.setCurrentWidget(widget)
        if had_focus:
            widget.setFocus()
        if self.result is not None or not is_shown:  # else keep the old surface meanwhile
            self.plot.set_height_field(self.result)
            self._show_runs()
        return "Drag to rotate, scroll to zoom, double-click to reset." if is_shown else ""

    @override
    def get_state(self) -> tuple[float, float]:
        return self.plot.azimuth, self.plot.elevation

    @override
    def set_state(self, state: object) -> None:
        assert isinstance(state, tuple)
        self.plot.set_camera_angles(*state)

    @property
    def _is_shown(self) -> bool:
        view = self.view
        return view.stack.currentWidget() is self.plot and view.is_current and len(view.axes) == 2

    def _show_runs(self) -> None:
        self._is_revealed = self.session.is_revealed
        runs = self.view.get_tracks() if self._is_shown else []
        if not self._is_revealed:
            runs = [replace(run, points=run.points[:1]) for run in runs]
        self.plot.set_trajectories(runs, self.view.axes)
        self.plot.set_index(self.session.playhead.index)
        self._show_annotations()

    def _show_annotations(self) -> None:
        view = self.view
        if self._is_shown and self.result is not None:
            x, y = view.axis_labels
            self.plot.set_annotations((x, y, view.problem.value_symbol), view.landmarks)

    def _show_index(self) -> None:
        if not self.is_enabled:
            return
        if self.session.is_revealed != self._is_revealed:
            self._show_runs()
        self.plot.set_index(self.session.playhead.index)

    def _zoom(self, factor: float) -> None:
        """Scale the ranges about the current iterate if it is in view, or else their center."""
        point = self.view.get_slice().project(self.session.point)
        ranges = []
        for value, (low, high) in zip(point, self.view.contour.requested_range, strict=True):
            center = value if low <= value <= high else (low + high) / 2
            ranges.append((center + (low - center) * factor, center + (high - center) * factor))
        self.view.contour.set_view_range(*ranges)
