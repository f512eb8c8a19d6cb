"""The data plot: the rows of a table, the models that fit them, and their residuals."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QPen
from typing_extensions import override

from gdexplorer.gui.features.fit.base import format_percent, get_marker_radius, make_point_marker
from gdexplorer.gui.features.fit.data_geometry import (
    FitGeometry,
    PlotKind,
    ScatterData,
    format_model,
)
from gdexplorer.gui.plots.base import Z_DATA
from gdexplorer.gui.plots.captions import (
    CaptionedPlot,
    LegendEntry,
    draw_legend_row,
    make_line_icon,
)
from gdexplorer.gui.plots.colors import to_rgba_array
from gdexplorer.gui.plots.drawing import HAIRLINE, MarkerStyle, make_pen, with_opacity
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import Ticks
from gdexplorer.gui.theme import get_run_marker, themes
from gdexplorer.number_text import format_number
from gdexplorer.problems.fit import Fit

_MAX_RESIDUALS = 250
_MAX_LABELED_ROWS = 8
_MAX_TICK_LENGTH = 10
_CLASS_SHAPES = ("circle", "triangle", "square", "diamond", "wedge", "pentagon", "plus")
_MAX_SQUARE_OVERDRAW = 5  # their total area in views; more would be slow and indistinguishable
_CLIP_MARGIN = 9  # pixels outside the view

_LegendRow = tuple[list[LegendEntry], list[LegendEntry]]  # left-aligned, right-aligned


class DataPlot(CaptionedPlot):
    """Draws a `FitGeometry`, under a caption with the model, its score and a legend."""

    def __init__(self) -> None:
        super().__init__("Data plot")
        self.fit_geometry: FitGeometry | None = None
        self._accuracies: tuple[Fit | None, list[float]] = (None, [])
        self._legend_rows: list[_LegendRow] = []
        self._underlay_group = self.add_group(self._draw_underlay, Z_DATA - 1, cached=False)
        self._static_group = self.add_group(self._draw_static_markers, Z_DATA)
        self._models_group = self.add_group(self._draw_models, Z_DATA + 1, cached=False)
        self._solution_group = self.add_group(self._draw_solution_line, Z_DATA + 2, cached=False)
        self._labels_group = self.add_group(self._draw_labels, Z_DATA + 3, cached=False)

    @property
    def data(self) -> ScatterData | None:
        """The rows that are drawn."""
        return self.fit_geometry.data if self.fit_geometry else None

    def set_fit_geometry(self, geometry: FitGeometry) -> None:
        """Show `geometry`."""
        previous, data, self.fit_geometry = self.fit_geometry, geometry.data, geometry
        if previous is None or previous.data is not data:
            self.set_caption_row_count(2 if data.is_classification or data.fit.holdout else 1)
            self.set_axis_labels(*data.axis_titles)
            self.update_ticks()
        if previous is None or (previous.data, previous.view_range) != (data, geometry.view_range):
            self._static_group.invalidate()
            self._solution_group.invalidate()
        for group in (self._underlay_group, self._models_group, self._labels_group):
            group.invalidate()
        self._update_caption()

    def set_accuracies(self, fit: Fit, accuracies: list[float]) -> None:
        """Show the training and held-out accuracies, which a large table delivers late."""
        self._accuracies = fit, accuracies
        self._update_caption()

    def compute_point_pixels(self) -> np.ndarray:
        """Return the pixel of each drawn row, clamped to the edges of the view."""
        geometry, transform = self.fit_geometry, self.view_transform
        if geometry is None:
            return np.empty((0, 2))
        x, y = geometry.data.compute_positions(geometry.outputs)
        return transform.to_pixels(np.clip(x, *transform.x_range), np.clip(y, *transform.y_range))

    @override
    def compute_ticks(self, max_x_count: float, max_y_count: float) -> tuple[Ticks, Ticks]:
        (x_ticks, y_ticks), data = super().compute_ticks(max_x_count, 1.3 * max_y_count), self.data
        if data and data.kind is PlotKind.CLASS_STRIPS:
            names = data.selection.class_names if data.fit.is_multiclass else ("0", "1")
            return x_ticks, _make_label_ticks(names, 2.6 * max_y_count + 2)
        if data and data.has_fixed_positions:
            levels = data.selection.x_levels
            x_ticks = _make_label_ticks(levels[0], max_x_count) or x_ticks
            if data.kind is PlotKind.DECISION_REGIONS:
                y_ticks = _make_label_ticks(levels[-1], 2.6 * max_y_count + 2) or y_ticks
        if data and data.is_classification and data.kind is PlotKind.CURVE:
            return x_ticks, [(0, "0"), (0.5, "0.5"), (1, "1")]
        return x_ticks, y_ticks

    @override
    def apply_theme(self) -> None:
        super().apply_theme()
        self._update_caption()

    @override
    def paint_caption(self, painter: QPainter) -> None:
        for index, row in enumerate(self._legend_rows):
            draw_legend_row(painter, self.get_caption_rect(index), *row)

    def _update_caption(self) -> None:
        self._legend_rows = self._build_legend(self.fit_geometry) if self.fit_geometry else []
        texts = (entry.text for left, right in self._legend_rows for entry in (*left, *right))
        self.setAccessibleDescription("; ".join(texts))
        self.caption_item.invalidate()

    def _build_legend(self, geometry: FitGeometry) -> list[_LegendRow]:
        theme, data, model = themes.current, geometry.data, geometry.selected_model
        has_markers = data.kind is PlotKind.PREDICTED_VS_ACTUAL
        equation, score, classes = [], [], []
        if model:
            icon = make_line_icon(make_pen(theme.get_run_color(model.style), 2.4))
            icon = _make_model_marker(model.style).draw if has_markers else icon
            equation = [LegendEntry(format_model(model, data), icon, is_emphasized=True)]
        if geometry.least_squares_points is not None:
            line_icon = make_line_icon(_make_solution_pen())
            icon = _make_solution_marker().draw if has_markers else line_icon
            score = [LegendEntry("least squares", icon)]
        scored_fit, accuracies = self._accuracies
        percentages = [format_percent(a) for a in accuracies if model and scored_fit is data.fit]
        if model and geometry.is_undecided:
            score, percentages = [LegendEntry("undecided", is_emphasized=True)], []
        elif percentages:
            score = [LegendEntry(f"accuracy {percentages[0]}", is_emphasized=True)]
        if data.is_classification and (data.has_fixed_positions or not data.fit.is_multiclass):
            titled_styles = zip(data.class_titles, _get_class_styles(data), strict=True)
            classes = [LegendEntry(t, make_point_marker(*style).draw) for t, style in titled_styles]
        hollow_marker = make_point_marker("circle", theme.muted, is_hollow=True)
        held_out = LegendEntry(" ".join(["held out", *percentages[1:]]), hollow_marker.draw)
        return [(equation, score), (classes, [held_out] if data.fit.holdout else [])]

    def _draw_underlay(self, group: ItemGroup) -> None:
        if (geometry := self.fit_geometry) is None:
            return
        if geometry.output_grid is not None:
            _draw_regions(group, geometry, geometry.output_grid)
        if (model := geometry.selected_model) and not geometry.data.is_classification:
            _draw_residuals(group, geometry, themes.current.get_run_color(model.style))

    def _draw_static_markers(self, group: ItemGroup) -> None:
        """Add the rows or, if they move with the model, what they are compared with."""
        geometry, transform, theme = self.fit_geometry, self.view_transform, themes.current
        if geometry is None:
            return
        if geometry.data.has_fixed_positions:
            self._draw_rows(group, geometry.data, ("circle", theme.contour))
            return
        if geometry.data.kind is PlotKind.CLASS_STRIPS:  # a row beyond it is classified correctly
            reference = transform.to_pixels((0.5, 0.5), transform.y_range)
        else:
            reference = transform.to_pixels(transform.x_range, transform.x_range)
        group.add_polyline(reference, make_pen(theme.muted, 1.2))
        if (points := geometry.least_squares_points) is not None:
            group.add_markers(transform.to_pixels(*_subsample(points).T), _make_solution_marker())

    def _draw_solution_line(self, group: ItemGroup) -> None:
        geometry = self.fit_geometry
        if (
            geometry
            and geometry.data.has_fixed_positions
            and (points := geometry.least_squares_points) is not None
        ):
            group.add_polyline(self.view_transform.to_pixels(*points.T), _make_solution_pen())

    def _draw_rows(self, group: ItemGroup, data: ScatterData, style: tuple[str, str]) -> None:
        """Add a marker for each row, in its class's shape and color, or else in `style`."""
        pixels, styles = self.compute_point_pixels(), [style]
        labels, radius = np.zeros(len(pixels)), get_marker_radius(len(pixels))
        if data.is_classification:
            labels, styles = data.y, _get_class_styles(data)
        for is_hollow in (False, True):
            for label, (shape, color) in enumerate(styles):
                mask = (data.is_held_out == is_hollow) & (labels == label)
                if mask.any():
                    marker = make_point_marker(shape, color, radius, is_hollow)
                    group.add_markers(pixels[mask], marker)

    def _draw_models(self, group: ItemGroup) -> None:
        geometry, transform, theme = self.fit_geometry, self.view_transform, themes.current
        if geometry is None:
            return
        if not geometry.data.has_fixed_positions:
            self._draw_predictions(group, geometry)
            return
        model = geometry.selected_model
        for style, points in geometry.model_points.items():
            width = 2.4 if model and style == model.style else 1.6
            pen = make_pen(theme.get_run_color(style), width)
            group.add_polyline(transform.to_pixels(*points.T), pen, joined=False)

    def _draw_labels(self, group: ItemGroup) -> None:
        geometry, transform = self.fit_geometry, self.view_transform
        if not (
            geometry and geometry.data.has_fixed_positions and (model := geometry.selected_model)
        ):
            return
        color = themes.current.get_run_color(model.style)
        if geometry.data.kind is PlotKind.CURVE:
            y = geometry.model_points[model.style][:, 1]
            if (y > transform.y_range[1]).all():
                group.add_label("↑ the fit is above", QPointF(), color=color)
            elif (y < transform.y_range[0]).all():
                group.add_label("↓ the fit is below", QPointF(0, transform.height), color=color)
        elif len(geometry.outputs) <= _MAX_LABELED_ROWS:
            self._draw_output_labels(group, geometry, color)

    def _draw_output_labels(self, group: ItemGroup, geometry: FitGeometry, color: str) -> None:
        loss, pixels = geometry.data.fit.loss, self.compute_point_pixels()
        symbol = "P" if loss.is_log_loss else "σ(h)" if loss.is_classification else "h"
        for (x, y), output in zip(pixels.tolist(), geometry.outputs.tolist(), strict=True):
            text = f"{output:z.2f}".replace("-", "−") if abs(output) < 10 else format_number(output)
            side = 1 if 2 * x < self.view_transform.width else -1
            group.add_label(f"{symbol} = {text}", QPointF(x, y), (side, 0), color, gap=11)

    def _draw_predictions(self, group: ItemGroup, geometry: FitGeometry) -> None:
        """Add each model's position of the rows."""
        transform, theme, model = self.view_transform, themes.current, geometry.selected_model
        for style, points in geometry.model_points.items():
            if model and style == model.style:
                shape, color = get_run_marker(style), theme.get_run_color(style)
                self._draw_rows(group, geometry.data, (shape, color))
            else:
                pixels = transform.to_pixels(*_subsample(points).T)
                group.add_markers(pixels, _make_model_marker(style, radius=2.4))


def _get_class_styles(data: ScatterData) -> list[tuple[str, str]]:
    """Return each class's shape and color."""
    return [
        (_CLASS_SHAPES[index % len(_CLASS_SHAPES)], themes.current.get_class_color(index))
        for index in range(len(data.class_titles))
    ]


def _make_model_marker(style: int, radius: float = 3.6) -> MarkerStyle:
    return make_point_marker(get_run_marker(style), themes.current.get_run_color(style), radius)


def _make_solution_marker() -> MarkerStyle:
    return make_point_marker("plus", themes.current.muted, 3)


def _make_solution_pen() -> QPen:
    return make_pen(themes.current.text, 1.3, dashed=True)


def _subsample(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // (_MAX_RESIDUALS + 1)]


def _draw_regions(group: ItemGroup, geometry: FitGeometry, probabilities: np.ndarray) -> None:
    """Shade the plane in the predicted class's color, more opaque as the confidence grows."""
    *shape, class_count = probabilities.shape
    highest = np.nan_to_num(np.clip(probabilities, 0, 1).max(axis=-1))
    confidence = np.clip((class_count * highest - 1) / (class_count - 1), 0, 1)
    colors = to_rgba_array(color for _, color in _get_class_styles(geometry.data))
    rgba = colors[probabilities.argmax(axis=-1)]
    rgba[..., 3] = 70 * confidence**0.7
    x_range, y_range = (  # The samples are the centers of the texels.
        (low - (high - low) / (count - 1) / 2, high + (high - low) / (count - 1) / 2)
        for (low, high), count in zip(geometry.view_range, shape[::-1], strict=True)
    )
    group.add_image(rgba, x_range, y_range, smooth=True)


def _draw_residuals(group: ItemGroup, geometry: FitGeometry, color: str) -> None:
    """Add a line from each training row to its prediction and, for squared error, its square."""
    data, outputs, transform = geometry.data, geometry.outputs, group.view_transform
    rows = np.column_stack([data.compute_positions(outputs)[0], data.y, outputs])
    x, y, predictions = _subsample(rows[~data.is_held_out & ~np.isnan(outputs)]).T
    if not len(x):
        return
    (bottom, top), size = transform.y_range, np.array((transform.width, transform.height) * 2)
    predictions = np.clip(predictions, bottom - 3 * (top - bottom), top + 3 * (top - bottom))
    (x, actual), predicted = transform.to_pixels(x, y).T, transform.to_pixels(x, predictions)[:, 1]
    if data.fit.loss.is_squared_error:
        # Each square lies on the side of its residual where the model's line does not cross it.
        is_rising = predicted[x.argmax()] <= predicted[x.argmin()]
        side = 1 if is_rising == (data.kind is PlotKind.CURVE) else -1
        corners = np.column_stack([x, actual, x + side * (actual - predicted), predicted])
        _draw_squares(group, np.clip(corners, 0, size), color)
    lines = np.clip(np.column_stack([x, actual, x, predicted]), -_CLIP_MARGIN, size + _CLIP_MARGIN)
    pen = make_pen(color, HAIRLINE, 0.6 if len(x) <= 60 else 0.35)
    group.add_segments(lines, pen, antialias=False)


def _draw_squares(group: ItemGroup, corners: np.ndarray, color: str) -> None:
    """Add rectangles that are fainter the more they overlap, so that the points stay legible."""
    total_area = np.abs(corners[:, 2:] - corners[:, :2]).prod(axis=1).sum()
    overdraw = total_area / (group.view_transform.width * group.view_transform.height)
    stride = 1 + int(overdraw / _MAX_SQUARE_OVERDRAW)
    corners, overdraw = corners[::stride], overdraw / stride
    pen = make_pen(color, HAIRLINE, 0.45 / (1 + overdraw / 6 + len(corners) / 55))
    fill = with_opacity(color, max(0.14 / (1 + 2.5 * overdraw + len(corners) / 100), 0.008))
    group.add_rectangles(corners, pen, fill)


def _make_label_ticks(labels: tuple[str, ...], max_count: float) -> Ticks:
    """Return a tick at the index of each label, or of every few if they would not fit."""
    stride = 1 + int(len(labels) / max(max_count, 1))
    return [(float(i), label[:_MAX_TICK_LENGTH]) for i, label in enumerate(labels)][::stride]
