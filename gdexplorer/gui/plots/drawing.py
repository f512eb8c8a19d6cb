"""Themed pens and marker styles, and the QPainter routines for content that is not a plot item."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPen

from gdexplorer.gui.theme import get_run_marker, themes

HAIRLINE = 0.0  # the width of a one-pixel pen, which Qt draws many times faster than any other

# shape: (vertex count, angle of the first vertex in degrees, cycle of relative vertex radii)
_POLYGONS = {
    "square": (4, 45, [1.25]),
    "triangle": (3, 0, [1.4]),
    "diamond": (4, 0, [1.3]),
    "wedge": (3, 180, [1.4]),
    "plus": (12, -18, [1.3, 1.3, 0.6]),
    "pentagon": (5, 0, [1.15]),
    "cross": (12, 27, [1.3, 1.3, 0.6]),
    "left": (3, 270, [1.4]),
    "right": (3, 90, [1.4]),
    "hexagon": (6, 30, [1.1]),
    "sparkle": (8, 0, [1.5, 0.65]),
    "star": (10, 0, [1.45, 0.65]),
}


def with_opacity(color: str, opacity: float) -> QColor:
    """Return `color` with its alpha channel set to `opacity`."""
    result = QColor(color)
    result.setAlphaF(opacity)
    return result


def make_pen(color: str, width: float, opacity: float = 1.0, dashed: bool = False) -> QPen:
    """Return a pen whose `width` is multiplied by the theme's scale."""
    return QPen(_make_cached_pen(color, width * themes.current.scale, opacity, dashed))


@lru_cache(maxsize=512)
def _make_cached_pen(color: str, width: float, opacity: float, dashed: bool) -> QPen:
    pen = QPen(with_opacity(color, opacity), width)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap if dashed else Qt.PenCapStyle.RoundCap)
    pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    if dashed:
        pen.setDashPattern([3, 2])
    return pen


def make_segment_pen(pen: QPen, segment_count: int) -> QPen:
    """Return a copy of `pen` with the cap style for drawing that many separate segments."""
    pen = QPen(pen)
    if pen.color().alpha() < 255:
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)  # overlapping caps would be darker than the line
    elif segment_count > 40:
        pen.setCapStyle(Qt.PenCapStyle.SquareCap)  # round caps take ten times as long
    return pen


def to_primitives(primitive_type: type, rows: np.ndarray) -> PrimitiveArray:
    """Copy `rows` into an array of QLineF or QRectF, to pass as `*result.drawargs()`.

    This is the only use of pyqtgraph's private `PrimitiveArray`. Keep a reference to the result
    until it has been drawn, because the arguments point into its memory.
    """
    primitives = PrimitiveArray(primitive_type, rows.shape[1])
    primitives.resize(len(rows))
    primitives.ndarray()[:] = rows
    return primitives


def draw_segments(painter: QPainter, segments: np.ndarray, pen: QPen) -> None:
    """Draw rows of (x1, y1, x2, y2), which Qt does much faster than one long, wide polyline."""
    if len(segments):
        lines = to_primitives(QLineF, segments)
        painter.setPen(make_segment_pen(pen, len(segments)))
        painter.drawLines(*lines.drawargs())


@cache
def make_marker_path(shape: str, radius: float) -> QPainterPath:
    """Return the outline of a marker, centered on the origin and within 1.5 × `radius` of it."""
    path = QPainterPath()
    if shape == "circle":
        path.addEllipse(QPointF(), radius, radius)
        return path
    vertex_count, first_angle, radii = _POLYGONS[shape]
    angles = math.radians(first_angle) + np.linspace(0, 2 * np.pi, vertex_count, endpoint=False)
    vertices = radius * np.resize(radii, vertex_count) * [np.sin(angles), -np.cos(angles)]
    path.addPolygon([QPointF(x, y) for x, y in vertices.T.tolist()])
    path.closeSubpath()
    return path


@dataclass(frozen=True)
class MarkerStyle:
    """The appearance of a marker. Sizes are in pixels at a theme scale of 1."""

    shape: str
    radius: float
    fill: str
    edge: str = ""
    edge_width: float = 1.5
    fill_opacity: float = 1.0

    def make_pen(self) -> QPen:
        """Return the pen for the marker's edge."""
        return make_pen(self.edge, self.edge_width) if self.edge else QPen(Qt.PenStyle.NoPen)

    def make_brush(self) -> QBrush:
        """Return the brush for the marker's interior."""
        return QBrush(with_opacity(self.fill, self.fill_opacity))

    def draw(self, painter: QPainter, center: QPointF) -> None:
        """Draw one marker with a QPainter, as a legend does."""
        path = make_marker_path(self.shape, self.radius * themes.current.scale)
        painter.setPen(self.make_pen())
        painter.setBrush(self.make_brush())
        painter.drawPath(path.translated(center))


def make_run_marker(style: int, radius: float = 6.5) -> MarkerStyle:
    """Return the marker of run number `style`, outlined in the background color."""
    theme = themes.current
    color = theme.get_run_color(style)
    return MarkerStyle(get_run_marker(style), radius + 0.3, color, theme.surface, 1.8)


def draw_run_marker(painter: QPainter, center: QPointF, style: int, radius: float = 6.5) -> None:
    """Draw the marker of run number `style`."""
    make_run_marker(style, radius).draw(painter, center)
