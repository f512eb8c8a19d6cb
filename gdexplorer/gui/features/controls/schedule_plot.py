"""A chart of the selected run's step size against the iteration."""

import numpy as np
from typing_extensions import override

from gdexplorer.gui.model.session import Session
from gdexplorer.gui.plots.base import Z_DATA, Z_OVERLAY, Plot
from gdexplorer.gui.plots.drawing import make_pen, make_run_marker
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView


class SchedulePlot(SessionView):
    """The step-size schedule, with a marker at the playhead."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot = Plot("Step size over time")
        self.plot.setMinimumSize(150, 140)
        self.plot.setMaximumHeight(170)
        self.plot.view_box.setMouseEnabled(False, False)
        self.plot.set_axis_labels("Iteration", "")
        self._config: object = None
        self.steps, self.step_sizes = np.zeros((2, 1))
        self._curve_group = self.plot.add_group(self._draw_curve, Z_DATA)
        self._marker_group = self.plot.add_group(self._draw_marker, Z_OVERLAY, cached=False)
        create_column_layout(self, [self.plot])

    @override
    def show_runs(self) -> None:
        config = self.session.run.config
        if config and config != self._config:
            self._config = config
            self.steps = np.unique(np.linspace(0, max(config.iterations - 1, 1), 400).round())
            self.step_sizes = config.step_size * config.bound_schedule.compute_factors(self.steps)
            self.plot.set_home_range((0, self.steps[-1]), (0, 1.1 * config.step_size))
        self._curve_group.invalidate()

    @override
    def show_index(self) -> None:
        self._marker_group.invalidate()

    def _draw_curve(self, group: ItemGroup) -> None:
        pixels = group.view_transform.to_pixels(self.steps, self.step_sizes)
        color = themes.current.get_run_color(self.session.selected_index)
        group.add_polyline(pixels, make_pen(color, 2), joined=False)

    def _draw_marker(self, group: ItemGroup) -> None:
        step = min(self.session.playhead.index, self.steps[-1])
        pixels = group.view_transform.to_pixels(step, np.interp(step, self.steps, self.step_sizes))
        group.add_markers(pixels, make_run_marker(self.session.selected_index, 5))
