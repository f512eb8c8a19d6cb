"""Painting of the network diagram's edges, as weights or as gradients."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath

from gdexplorer.gui.features.network.layout import NetworkLayout
from gdexplorer.gui.features.network.state import GradientState, NetworkState, Target
from gdexplorer.gui.plots.captions import draw_elided_text
from gdexplorer.gui.plots.drawing import draw_segments, make_pen, with_opacity
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

MAX_EDGES_WITH_ARROWS = 60
_LEVEL_COUNT = 8  # edges of one level and sign are drawn in one call
_GRADIENT_DECADES = 3  # a gradient this many powers of ten below the largest is drawn as zero
_DIMMED_OPACITY = 0.22


def get_sign_color(value: float) -> str:
    """Return the color of a negative or a positive weight, gradient or output."""
    return themes.current.run_colors[0 if value < 0 else 1]


def format_compact(value: float) -> str:
    """Format `value` with as few digits as a label on an edge has room for."""
    return format_number(value, 3 if 1 <= abs(value) < 1e5 else 2 if abs(value) >= 0.001 else 1)


def draw_arrowhead(painter: QPainter, center: QPointF, offset: QPointF) -> None:
    """Draw a notched arrowhead around `center`, with its tip at `center + offset`."""
    base, side = center - offset, QPointF(-offset.y(), offset.x()) * 0.75
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(themes.current.text))
    painter.drawPolygon([center + offset, base + side, center - offset * 0.45, base - side])


class EdgePainter:
    """Paints the edges of one frame. Their color is the sign, and their strength the magnitude."""

    def __init__(
        self,
        layout: NetworkLayout,
        state: NetworkState,
        gradients: GradientState | None,
        shows_gradients: bool,
    ) -> None:
        self._layout, self._fit = layout, state.fit
        self._gradient = gradients.gradient if gradients else np.zeros(len(state.point))
        with np.errstate(all="ignore"):
            self._values = self._gradient if shows_gradients else state.point
            strengths = _scale_gradient(self._values) if shows_gradients else _scale_weights(state)
            self._strengths = np.nan_to_num(strengths, nan=1.0)

    def paint_edges(self, painter: QPainter, selected: Target | None) -> None:
        """Paint the bands and the single edges. A selected node dims all but its own edges."""
        layout = self._layout
        painter.setOpacity(_DIMMED_OPACITY if selected and selected.source is None else 1)
        for layer in layout.bands:
            self._paint_band(painter, layer)
        max_width = float(np.clip(34 / math.sqrt(len(layout.targets) + 1), 2.4, 7))
        self._paint_segments(painter, layout.segments, layout.parameters, max_width, 0.12)
        painter.setOpacity(1)
        if selected and layout.get_tile(selected):
            edges = layout.get_edges(selected)
            parameters = np.array([edge.get_parameter(self._fit) for edge in edges], dtype=int)
            segments, opacity = layout.get_segments(edges), 0.35
            if selected.source is not None:  # an outline, since the weight itself may be faint
                opacity, theme = 0.95, themes.current
                for color, extra_width in ((theme.text, 7), (theme.surface, 4)):
                    draw_segments(painter, segments, make_pen(color, max_width + extra_width))
            self._paint_segments(painter, segments, parameters, max(max_width, 4), opacity)

    def paint_arrows(self, painter: QPainter, phase: float) -> None:
        """Paint arrowheads that point backward along each edge, larger for a larger gradient."""
        layout = self._layout
        with np.errstate(all="ignore"):
            sizes = np.nan_to_num(_scale_gradient(self._gradient)[layout.parameters])
        count = 1 if len(sizes) > 16 else 2
        for (x1, y1, x2, y2), size in zip(layout.segments.tolist(), sizes.tolist(), strict=True):
            head, span = QPointF(x2, y2), QPointF(x1 - x2, y1 - y2)
            for index in range(count if size else 0):
                fraction = (index + (phase + 0.5) % 1) / count
                taper = min(8 * min(fraction, 1 - fraction), 1)  # zero at both ends of the edge
                radius = (1.5 + 4 * size**2) * taper * themes.current.scale
                offset = span * (radius / max(math.hypot(x1 - x2, y1 - y2), 1))
                draw_arrowhead(painter, head + span * fraction, offset)

    def paint_values(self, painter: QPainter) -> None:
        """Write the value on each edge that has room for it."""
        theme, layout = themes.current, self._layout
        for edge, rect in layout.label_rects.items():
            value = float(self._values[layout.parameters[edge]])
            text = format_compact(value)
            rect = rect.adjusted(-theme.px(10), 0, theme.px(10), 0) if len(text) > 5 else rect
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(with_opacity(theme.surface, 0.92))
            painter.drawRoundedRect(rect, theme.px(4), theme.px(4))
            color = get_sign_color(value) if value else theme.muted
            draw_elided_text(painter, rect, text, color, 13, bold=True)

    def _paint_segments(
        self,
        painter: QPainter,
        segments: np.ndarray,
        parameters: np.ndarray,
        max_width: float,
        min_opacity: float,
    ) -> None:
        levels = np.ceil(self._strengths[parameters] * _LEVEL_COUNT).astype(int)
        codes = 2 * levels + (self._values[parameters] < 0)
        for code in np.unique(codes).tolist():  # the strongest edges go on top
            strength = code // 2 / _LEVEL_COUNT
            color = get_sign_color(-(code % 2)) if strength else themes.current.muted
            opacity = min(max(1.2 * strength**1.3, min_opacity if strength else 0.2), 0.95)
            pen = make_pen(color, max(max_width * strength**2, 1), opacity)
            draw_segments(painter, segments[codes == code], pen)

    def _paint_band(self, painter: QPainter, index: int) -> None:
        """Paint a layer's weights as one band, more opaque as their mean strength grows."""
        theme, layer = themes.current, self._fit.model.layers[index]
        tail, head = (column.rect for column in self._layout.columns[index : index + 2])
        left, right = tail.right() + theme.px(3), head.left() - theme.px(3)
        middle = (left + right) / 2
        band = QPainterPath(QPointF(left, tail.top()))
        band.cubicTo(middle, tail.top(), middle, head.top(), right, head.top())
        band.lineTo(right, head.bottom())
        band.cubicTo(middle, head.bottom(), middle, tail.bottom(), left, tail.bottom())
        strength = float(layer.get_weights(self._strengths).mean())
        painter.fillPath(band, with_opacity(theme.muted, 0.04 + 0.24 * strength))
        if right - left > theme.px(52):
            rect = QRectF(left, tail.center().y() - theme.px(17), right - left, theme.px(17))
            count = layer.input_count * layer.unit_count
            draw_elided_text(painter, rect, f"{count:,}", theme.text, 13, bold=True)
            draw_elided_text(painter, rect.translated(0, rect.height()), "weights", theme.muted)


def _scale_weights(state: NetworkState) -> np.ndarray:
    """Map each |weight| to [0, 1), relative to the root mean square of its layer."""
    strengths, model = np.abs(state.point), state.fit.model
    initial, current = map(model.compute_layer_norms, (state.initial_point, state.point))
    # The initial size lets growth show, and the current one keeps the contrast after it.
    for layer, norm in zip(model.layers, np.maximum(1.3 * initial, 0.7 * current), strict=True):
        magnitudes = layer.get_matrix(strengths)
        magnitudes /= magnitudes + (norm / math.sqrt(magnitudes.size) or 1.0)
    return strengths


def _scale_gradient(gradient: np.ndarray) -> np.ndarray:
    """Map each |partial derivative| to [0, 1], on one logarithmic scale for all the layers."""
    magnitudes = np.abs(gradient)
    decades = np.log10(magnitudes / (magnitudes.max() or 1.0))
    return np.asarray(np.clip(1 + decades / _GRADIENT_DECADES, 0, 1))
