"""A chart of the loss, the parameters, the gradient norm or an error against the iteration."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from typing_extensions import override

from gdexplorer.gui.plots.base import Z_DATA
from gdexplorer.gui.plots.drawing import MarkerStyle, make_pen
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import Scale, Ticks, fit_scale, prefers_log_scale
from gdexplorer.gui.plots.trajectory_item import Series, has_diverged
from gdexplorer.gui.plots.trajectory_plot import TrajectoryPlot
from gdexplorer.gui.theme import MARKERS, themes
from gdexplorer.number_text import format_number

if TYPE_CHECKING:
    from gdexplorer.analysis.convergence import ErrorCurve

_MAX_HELD_OUT_POINTS = 600
_MAX_VALUE_LABELS = 6


def _is_bounded(values: np.ndarray) -> bool:
    """Return whether a quantity that should decrease has neither diverged nor grown fourfold."""
    return not has_diverged(values) and values[-1] / 4 <= abs(values[0])


def _decreases_early(losses: np.ndarray) -> bool:
    """Return whether a long run makes 90% of its progress in its first 2% of iterations."""
    first, early, last = (float(losses[index]) for index in (0, len(losses) // 50, -1))
    return len(losses) > 1000 and abs(early - last) < abs(first - last) / 10


class Quantity(StrEnum):
    """What a history chart can plot. The value is its title."""

    LOSS = "Loss"
    PARAMETERS = "Parameters"
    GRADIENT_NORM = "Gradient norm"
    VALUE_GAP = "f − f*"
    DISTANCE = "‖x − x*‖"

    @property
    def needs_optimum(self) -> bool:
        """Whether the quantity is an error from the optimum."""
        return self in (Quantity.VALUE_GAP, Quantity.DISTANCE)


class HistoryOptions(NamedTuple):
    """What a history chart plots, and which axes are logarithmic. None lets the values decide."""

    quantity: Quantity = Quantity.LOSS
    log_x: bool | None = None
    log_y: bool | None = None
    counts_epochs: bool = False


class HistoryChart(TrajectoryPlot):
    """A chart of one quantity of each run. A click or a drag emits `index_selected`.

    The view range is fixed, and `x_scale` and `y_scale` normalize the values to [0, 1]. Call
    `rebuild_paths` after assigning to any of the attributes below.

    Attributes
    ----------
    options
        The quantity and the kinds of scale.
    parameter_names
        The labels of the parameters' lines.
    held_out_loss
        The iterations and values of a dashed line beside the loss. Its lowest point is marked.
    error_curves
        The error of each run that has one, by its style, for a quantity that needs the optimum.
    steps_per_epoch
        The iterations in one epoch of every run, or None if they have no epochs axis in common.
    """

    index_selected = Signal(int)
    scales_changed = Signal()

    def __init__(self) -> None:
        super().__init__("History plot")
        self.options = HistoryOptions()
        self.parameter_names: list[str] = []
        self.held_out_loss: tuple[np.ndarray, np.ndarray] | None = None
        self.error_curves: dict[int, ErrorCurve] = {}
        self.steps_per_epoch: int | None = None
        self.x_scale = self.y_scale = Scale(0, 1)
        self._steps_per_tick_unit = 1
        self._last_index = 0
        self._held_out_group = self.add_group(self._draw_held_out_loss, Z_DATA + 3)
        self._theory_group = self.add_group(self._draw_theoretical_rate, Z_DATA + 3)
        self.view_box.setMouseEnabled(False, False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.set_axis_labels("Iteration", "")
        self.set_home_range((-0.025, 1.025), (-0.06, 1.06))

    @override
    def get_series(self) -> list[Series]:
        runs = self.trajectories
        if self.options.quantity == Quantity.LOSS:
            return [Series(run, [run.losses], run.style, run.label) for run in runs]
        if self.options.quantity == Quantity.GRADIENT_NORM:
            return [Series(run, [run.gradient_norms], run.style, run.label) for run in runs]
        if self.options.quantity.needs_optimum:
            return [
                Series(run, [curve.errors], run.style, run.label)
                for run in runs
                if (curve := self.error_curves.get(run.style))
            ]
        primary = self.primary_trajectory
        if primary is None:
            return []
        columns, names = primary.points[:, : len(MARKERS)].T, self.parameter_names
        names = names + [f"x{index + 1}" for index in range(len(names), len(columns))]
        return [Series(primary, [column], i, names[i]) for i, column in enumerate(columns)]

    @override
    def to_pixels(self, indices: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
        x, y = self.x_scale.normalize(indices), self.y_scale.normalize(values[0])
        return self.view_transform.to_pixels(x, y)

    @override
    def project_paths(self) -> None:
        self._update_scales()
        self._held_out_group.invalidate()
        self._theory_group.invalidate()
        super().project_paths()

    @override
    def compute_ticks(self, max_x_count: float, max_y_count: float) -> tuple[Ticks, Ticks]:
        scale, unit = self.x_scale, self._steps_per_tick_unit
        scale = Scale(scale.low, scale.high / unit, scale.log, scale.linear_threshold / unit)
        x_ticks = scale.compute_ticks(max_x_count, integers_only=unit == 1)
        return x_ticks, self.y_scale.compute_ticks(max_y_count * 1.2)

    @override
    def draw_annotations(self, group: ItemGroup) -> None:
        if not self.paths:
            return
        theme, transform, primary = themes.current, self.view_transform, self.primary_trajectory
        group.occupied_rects += self._held_out_group.occupied_rects
        group.occupied_rects += self._theory_group.occupied_rects
        playhead = transform.to_visible_point(
            float(self.x_scale.normalize(min(self.index, self._last_index))), 0.5
        )
        if playhead is not None:
            group.add_vertical_line(playhead.x(), make_pen(theme.muted, 1, 0.8))
        heads = np.fmin(np.fmax(self.head_pixels, 0), (transform.width, transform.height)).tolist()
        labeled = [
            pair for pair in zip(self.paths, heads, strict=True) if pair[0].trajectory is primary
        ]
        for path, (x, y) in labeled[::-1][:_MAX_VALUE_LABELS]:
            column = path.columns[0]
            value, interval = (
                column[min(self.index, len(column) - 1)],
                path.trajectory.exact_interval,
            )
            is_exact = self.index % interval == 0 or self.index >= len(column) - 1
            text = format_number(value) if is_exact else f"≈{format_number(value, 2)}"
            text = (
                f"{path.label} = {text}" if self.options.quantity == Quantity.PARAMETERS else text
            )
            side = (1 if x < 0.7 * transform.width else -1, -1)
            group.add_label(text, QPointF(x, y), side, theme.get_run_color(path.style))

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and self.paths:
            x, _ = self.view_transform.to_data(self.map_to_view_box(event.position()))
            index = round(self.x_scale.denormalize(min(max(x, 0), 1)))
            last_index = max(len(trajectory.points) for trajectory in self.trajectories) - 1
            self.index_selected.emit(min(index, last_index))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def _get_visible_held_out_loss(self) -> tuple[np.ndarray, np.ndarray] | None:
        loss, is_shown = (
            self.held_out_loss,
            self.is_revealed and self.options.quantity == Quantity.LOSS,
        )
        return loss if is_shown and loss and len(loss[0]) else None

    def _draw_held_out_loss(self, group: ItemGroup) -> None:
        if held_out := self._get_visible_held_out_loss():
            indices, values = held_out
            rows = np.unique(np.linspace(0, len(indices) - 1, _MAX_HELD_OUT_POINTS).astype(int))
            pixels = self.to_pixels(indices[rows], [values[rows]])
            group.add_polyline(pixels, make_pen(themes.current.text, 1.8, dashed=True))
            best = int(np.nan_to_num(values, nan=np.inf).argmin())
            (pixel,) = self.to_pixels(indices[[best]], [values[[best]]])
            if self.view_transform.contains(pixel[None])[0]:
                theme = themes.current
                group.add_markers(pixel[None], MarkerStyle("star", 6.5, theme.text, theme.surface))
                text = f"best {format_number(values[best], 3)}"
                group.add_label(text, QPointF(*pixel), (0, -1), theme.text, gap=10)
            # Not at the end of the line, where the training loss has its label.
            segments = self.view_transform.clip_polyline(pixels)[0]
            if len(segments):
                middle = np.abs(segments[:, 2] - 0.55 * self.view_transform.width).argmin()
                group.add_label("held out", QPointF(*segments[middle, 2:]), (0, -1))

    def _draw_theoretical_rate(self, group: ItemGroup) -> None:
        """Add the primary run's initial error, shrinking at the theoretical rate."""
        primary = self.primary_trajectory
        is_shown = self.options.quantity.needs_optimum and self.is_revealed
        curve = self.error_curves.get(primary.style) if primary and is_shown else None
        if not (curve and curve.theoretical_rate):
            return
        last_position = float(self.x_scale.normalize(len(curve.errors) - 1))
        steps = np.array([self.x_scale.denormalize(x) for x in np.linspace(0, last_position, 100)])
        with np.errstate(all="ignore"):
            pixels = self.to_pixels(steps, [curve.errors[0] * curve.theoretical_rate**steps])
        group.add_polyline(pixels, make_pen(themes.current.text, 1.6, dashed=True))
        if len(visible := pixels[self.view_transform.contains(pixels)]):
            anchor = QPointF(*visible[len(visible) // 2])
            group.add_label("theory", anchor, (-1, 1), avoid=self.path_mask)

    def _update_scales(self) -> None:
        """Fit the scales to all starts and to the bounded series, or to all if none is bounded."""
        self._last_index = max((int(path.indices[-1]) for path in self.paths), default=0)
        all_series = [path.values[0] for path in self.paths]
        starts = np.array([values[0] for values in all_series])
        bounded = [
            each
            for each in all_series
            if self.options.quantity == Quantity.PARAMETERS or _is_bounded(each)
        ]
        if held_out := self._get_visible_held_out_loss():
            all_series.append(held_out[1])
            bounded += [held_out[1]] if bounded and _is_bounded(held_out[1]) else []
        values = np.concatenate([starts, *(bounded or all_series)])
        values = values[np.isfinite(values)]
        values = values if len(values) else np.array([0.0, 1.0])
        log_x, log_y, primary = self.options.log_x, self.options.log_y, self.primary_trajectory
        if log_y is None and self.options.quantity.needs_optimum:
            log_y = True  # on which a constant rate is a straight line
        if log_x is None and self.options.quantity.needs_optimum:
            log_x = False
        if log_y is None:
            # A parameter near zero has not become negligible, so judge parameters as signed.
            is_signed = self.options.quantity == Quantity.PARAMETERS
            log_y = prefers_log_scale(np.append(values, [-1.0] * is_signed), self._last_index)
        if log_x is None:
            log_x = self.is_revealed and primary is not None and _decreases_early(primary.losses)
        initial_magnitude = float(np.abs(starts[np.isfinite(starts)]).max(initial=0)) or 1.0
        x_scale = Scale(0, self._last_index or 10, log_x, linear_threshold=1.0)
        y_scale = fit_scale(values, log_y, initial_magnitude)
        unit = (self.options.counts_epochs and self.steps_per_epoch) or 1
        if (x_scale, y_scale, unit) != (self.x_scale, self.y_scale, self._steps_per_tick_unit):
            self.x_scale, self.y_scale, self._steps_per_tick_unit = x_scale, y_scale, unit
            self.set_axis_labels("Epoch" if unit > 1 else "Iteration", "")
            self.update_ticks()
            self.scales_changed.emit()
