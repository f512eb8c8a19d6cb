"""Groups of pyqtgraph items, which a plot refills whenever its data, view or theme changes."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPainter, QPen, QTransform
from PySide6.QtWidgets import QGraphicsEffect, QGraphicsItem, QGraphicsRectItem
from typing_extensions import override

from gdexplorer.gui.plots.colors import lookup_colors
from gdexplorer.gui.plots.drawing import (
    MarkerStyle,
    make_segment_pen,
)
from gdexplorer.gui.plots.item_types import (
    CurveItem,
    ImageItem,
    LabelItem,
    MarkerItem,
    RectanglesItem,
)
from gdexplorer.gui.plots.path_mask import PathMask
from gdexplorer.gui.plots.scales import Range
from gdexplorer.gui.plots.transform import ViewTransform
from gdexplorer.gui.theme import Theme, themes

Item = TypeVar("Item", bound=QGraphicsItem)

_MAX_VECTOR_MARKERS = 12  # on screen, more than this are copied from pyqtgraph's symbol atlas
_MAX_TEXEL_SIZE = 2_000  # pixels; an image that is magnified more belongs to an unrelated view


class _PixmapCacheEffect(QGraphicsEffect):
    """Cache an item together with its children. `QGraphicsItem.setCacheMode` omits children."""

    @override
    def draw(self, painter: QPainter) -> None:
        offset = QPoint()
        pixmap = self.sourcePixmap(
            Qt.CoordinateSystem.DeviceCoordinates, offset, QGraphicsEffect.PixmapPadMode.NoPad
        )
        painter.save()
        painter.setWorldTransform(QTransform())
        painter.drawPixmap(offset, pixmap)
        painter.restore()


@lru_cache(maxsize=16)
def _get_label_font(theme: Theme, bold: bool) -> tuple[QFont, QFontMetricsF]:
    font = theme.font(12.5, bold)
    return font, QFontMetricsF(font)


class ItemGroup(QGraphicsRectItem):
    """A z-layer of pyqtgraph items, created by `Plot.add_group`.

    After `invalidate`, the plot calls the group's draw function once before it next paints. That
    function describes the whole content with the `add_*` methods, in pixels and from bottom to
    top. Items are reused from one call to the next, and those left over are hidden.

    Attributes
    ----------
    view_transform
        The plot's current map from data to pixels.
    occupied_rects
        The areas that new labels avoid.
    """

    def __init__(
        self, draw: Callable[["ItemGroup"], None], cached: bool, request_redraw: Callable[[], None]
    ) -> None:
        super().__init__()
        self.view_transform = ViewTransform((0, 1), (0, 1), 1, 1)
        self.occupied_rects: list[QRectF] = []
        self._draw, self._request_redraw = draw, request_redraw
        self._pools: defaultdict[object, list[Any]] = defaultdict(list)
        self._used_counts: defaultdict[object, int] = defaultdict(int)
        self._is_valid = self._is_exporting = False
        self._cache = _PixmapCacheEffect() if cached else None
        self.setPen(Qt.PenStyle.NoPen)
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemHasNoContents)
        if self._cache:
            self.setGraphicsEffect(self._cache)

    def invalidate(self) -> None:
        """Schedule a call of the draw function."""
        self._is_valid = False
        self._request_redraw()

    def set_view_transform(self, view_transform: ViewTransform) -> None:
        """Follow a change of the view or the theme."""
        self.view_transform = view_transform
        self.invalidate()

    def set_exporting(self, is_exporting: bool) -> None:
        """Switch the pixmap caches off, so that an export receives vectors, or back on."""
        self._is_exporting = is_exporting
        if self._cache:
            self._cache.setEnabled(not is_exporting)
        if any(len(item.data) > _MAX_VECTOR_MARKERS for item in self._pools.get(MarkerItem, ())):
            self.invalidate()

    def redraw(self) -> None:
        """Call the draw function, if the group has been invalidated."""
        if self._is_valid:
            return
        self._is_valid, self.occupied_rects = True, []
        self._used_counts.clear()
        self._draw(self)
        for item_type, pool in self._pools.items():
            for item in pool[self._used_counts[item_type] :]:
                item.hide()

    def add_segments(self, segments: np.ndarray, pen: QPen, antialias: bool = True) -> None:
        """Add separate line segments: rows of (x1, y1, x2, y2) in or near the view."""
        if len(segments):
            pen = make_segment_pen(pen, len(segments))
            self._add_curve(segments.reshape(-1, 2), pen, connect="pairs", antialias=antialias)

    def add_polyline(self, pixels: np.ndarray, pen: QPen, joined: bool = True) -> None:
        """Add a polyline, clipped to the view. A row of NaN breaks it.

        With `joined=False` each segment is stroked separately, which is much faster for a long
        or jagged line but restarts a dash pattern at each vertex.
        """
        segments, _ = self.view_transform.clip_polyline(pixels)
        if not joined:
            self.add_segments(segments, pen)
        elif len(segments):
            # Emit (NaN, start, end) after a gap, and only the end point otherwise.
            vertices = np.insert(segments.reshape(-1, 2, 2), 0, np.nan, axis=1)
            is_emitted = np.ones((len(segments), 3), dtype=bool)
            gaps = np.abs(segments[1:, :2] - segments[:-1, 2:]).sum(axis=1, keepdims=True)
            is_emitted[1:, :2], is_emitted[0, 0] = gaps > 0.01, False
            self._add_curve(vertices[is_emitted], pen, connect="finite")

    def add_polygon(self, pixels: np.ndarray, pen: QPen, fill: QBrush | QColor) -> None:
        """Add a filled polygon whose vertices are in or near the view."""
        self._add_curve(np.vstack([pixels, pixels[:1]]), pen, connect="all", fill=fill)

    def add_rectangles(self, corners: np.ndarray, pen: QPen, fill: QColor) -> None:
        """Add axis-aligned rectangles: rows of opposite corners (x1, y1, x2, y2) in the view."""
        options = dict(zip(("x0", "y0", "x1", "y1"), corners.T, strict=True))
        item = self._acquire(RectanglesItem, **options)
        item.setOpts(**options, pen=pen, brush=fill)
        item.set_bounds(self.view_transform.compute_bounds(corners.reshape(-1, 2), 2))

    def add_markers(
        self, pixels: np.ndarray | QPointF, style: MarkerStyle | Sequence[MarkerStyle]
    ) -> None:
        """Add markers at those `pixels` that are in view, with one style or a style for each."""
        pixels = np.array([pixels.toTuple()]) if isinstance(pixels, QPointF) else pixels
        is_visible = self.view_transform.contains(pixels)
        if not isinstance(style, MarkerStyle):
            style = [each for each, visible in zip(style, is_visible, strict=True) if visible]
        pixels = pixels[is_visible]
        if len(pixels):
            use_atlas = len(pixels) > _MAX_VECTOR_MARKERS and not self._is_exporting
            item = self._acquire(MarkerItem)
            item.set_markers(pixels, style, use_atlas)
            bounds = self.view_transform.compute_bounds(pixels, item.symbol_size / 2)
            item.set_bounds(bounds.translated(-item.pos()))

    def add_image(
        self,
        image: np.ndarray,
        x_range: Range,
        y_range: Range,
        lookup_table: np.ndarray | None = None,
        smooth: bool = False,
    ) -> None:
        """Add an image that covers the given data ranges.

        Parameters
        ----------
        image
            uint8 rows from top to bottom: RGBA values, or indices into `lookup_table`.
        x_range, y_range
            The outer edges of the image, in data coordinates.
        lookup_table
            Up to 256 rows of uint8 RGBA values. An index past its end is transparent.
        smooth
            Whether to interpolate between texels.
        """
        transform, counts = self.view_transform, np.array(image.shape[1::-1])
        origin, corner = transform.to_pixels(x_range, y_range[::-1])
        texel_size = (corner - origin) / counts
        if not 1e-6 < texel_size.min() <= texel_size.max() < _MAX_TEXEL_SIZE:
            return
        # Crop to the view, because the group's cached pixmap covers all of its items.
        first = np.clip(-origin / texel_size, 0, counts).astype(int)
        far_edge = np.ceil(((transform.width, transform.height) - origin) / texel_size)
        stop = np.clip(far_edge, 0, counts).astype(int)
        if (first < stop).all():
            item = self._acquire(ImageItem, axisOrder="row-major")
            item.is_smooth = smooth
            cropped = image[first[1] : stop[1], first[0] : stop[0]]
            if lookup_table is not None:  # ImageItem's own table takes 1 ms to convert each time
                cropped = lookup_colors(np.vstack([lookup_table, (0, 0, 0, 0)]), cropped)
            item.setImage(cropped, autoLevels=False)
            item.setRect(*(origin + first * texel_size), *((stop - first) * texel_size))

    def add_vertical_line(self, x: float, pen: QPen, top: float = 0.0) -> None:
        """Add a vertical line at pixel `x`, from pixel `top` to the bottom of the view."""
        line = self._acquire(pg.InfiniteLine)
        span = (top / self.view_transform.height, 1)
        pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)  # as the line does to its copy when it paints
        if (line.pen, line.span) != (pen, span):
            line.setPen(pen)
            line.setSpan(*span)
            line.viewTransformChanged()
        line.setX(x)  # `setPos` would recompute the line's bounds, which x does not affect

    def add_region(self, left: float, right: float, brush: QColor) -> None:
        """Fill the full height of the view between two pixel columns."""
        region = self._acquire(pg.LinearRegionItem, movable=False, pen=QPen(Qt.PenStyle.NoPen))
        region.setBrush(brush)
        region.setRegion((float(left), float(right)))
        region.update()

    def add_arrow(self, tail: QPointF, tip: QPointF, pen: QPen) -> None:
        """Add an arrow between two pixels in or near the view."""
        dx, dy = (tail - tip).toTuple()
        length = math.hypot(dx, dy)
        if length < 2:
            return
        head_length = min(3 * pen.widthF() + 4, 0.6 * length)
        is_solid = pen.style() == Qt.PenStyle.SolidLine
        if not is_solid:  # an ArrowItem is a filled outline, so its tail cannot be dashed
            neck = tip + QPointF(dx, dy) * (head_length / length)
            self.add_segments(np.array([[*tail.toTuple(), *neck.toTuple()]]), pen)
        arrow = self._acquire(pg.ArrowItem, pxMode=False, pen=None)
        tail_length = length - head_length if is_solid else None
        # These three calls take a fraction of the time of `setStyle`.
        arrow.setPath(pg.makeArrowPath(head_length, None, 46, tail_length, pen.widthF()))
        arrow.setRotation(math.degrees(math.atan2(dy, dx)))
        arrow.setBrush(pen.brush())
        arrow.setPos(tip)

    def reserve_area(self, center: QPointF, radius: float) -> None:
        """Keep later labels out of a square around `center`."""
        radius *= themes.current.scale
        corner = QPointF(radius, radius)
        self.occupied_rects.append(QRectF(center - corner, center + corner))

    def measure_label(self, text: str, bold: bool = False) -> float:
        """Return the width of a label's text in pixels."""
        return _get_label_font(themes.current, bold)[1].horizontalAdvance(text)

    def add_label(
        self,
        text: str,
        anchor: QPointF,
        side: tuple[float, float] = (1, -1),
        color: str = "",
        gap: float = 7,
        background: bool = True,
        avoid: PathMask | None = None,
    ) -> bool:
        """Add plain text beside `anchor`, clear of `occupied_rects`, and return whether it fit.

        Parameters
        ----------
        text
            The text, which is elided if it is wider than the view.
        anchor
            The pixel that the label refers to.
        side
            The preferred direction from `anchor`, as the signs of x and y. The other directions
            are tried next, and the label is omitted if none is free.
        color
            The color of bold text. By default the text is regular, in the theme's text color.
        gap
            The distance from `anchor` in pixels.
        background
            Whether to draw a translucent rectangle behind the text.
        avoid
            Lines that the label must not cover.
        """
        theme = themes.current
        font, metrics = _get_label_font(theme, bool(color))
        max_width = self.view_transform.width - 4 - theme.px(9)
        if (width := metrics.horizontalAdvance(text)) > max_width:
            text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, max_width)
            width = metrics.horizontalAdvance(text)
        size = width + theme.px(8), metrics.height() + 2
        rect = self._find_free_rect(*size, anchor, side, gap * theme.scale, avoid)
        if rect is None:
            return False
        self.occupied_rects.append(rect)
        label, position = self._acquire(LabelItem), rect.topLeft() + QPointF(theme.px(4), 1)
        if label.appearance != (appearance := (color or theme.text, font)):
            label.appearance = appearance
            label.setColor(color or theme.text)
            label.setFont(font)
        label.set_bounds(rect.translated(-position) if background else QRectF())
        if text != label.toPlainText():
            label.textItem.setPlainText(text)
        label.setPos(position)
        return True

    def add_tick_label(self, text: str, anchor: QPointF, side: tuple[float, float]) -> None:
        """Add small, muted text on `side` of `anchor`, for the axes of an inset."""
        theme, (x, y) = themes.current, side
        label = self._acquire(pg.TextItem)
        label.setFont(theme.font(11))
        label.setText(text, theme.muted)
        label.setAnchor(((1 - x) / 2, (1 - y) / 2))
        label.setPos(anchor + QPointF(x, -y) * theme.px(1))

    def _find_free_rect(
        self,
        width: float,
        height: float,
        anchor: QPointF,
        side: tuple[float, float],
        gap: float,
        avoid: PathMask | None,
    ) -> QRectF | None:
        x, y = side
        for dx, dy in (side, (x, -y), (-x, y), (-x, -y), (1, 0), (-1, 0), (0, -1), (0, 1)):
            left = anchor.x() + dx * (width / 2 + gap) - width / 2
            top = anchor.y() + dy * (height / 2 + gap) - height / 2
            left = max(2, min(left, self.view_transform.width - 2 - width))
            top = max(2, min(top, self.view_transform.height - 2 - height))
            rect = QRectF(round(left), round(top), width, height)
            is_occupied = any(map(rect.intersects, self.occupied_rects))
            if not (is_occupied or (avoid and avoid.intersects(rect))):
                return rect
        return None

    def _add_curve(
        self,
        vertices: np.ndarray,
        pen: QPen,
        connect: str,
        fill: QBrush | QColor | None = None,
        antialias: bool = True,
    ) -> None:
        curve = self._acquire(CurveItem, skipFiniteCheck=True)
        curve.set_bounds(self.view_transform.compute_bounds(vertices, pen.widthF() + 2))
        curve.setSegmentedLineMode("on" if connect == "pairs" else "off")
        fill_level = None if fill is None else "enclosed"
        curve.setData(
            *vertices.T,
            pen=pen,
            connect=connect,
            antialias=antialias,
            brush=fill,
            fillLevel=fill_level,
        )

    def _acquire(self, item_type: Callable[..., Item], **options: object) -> Item:
        """Return the next unused item of a type, above those already added."""
        pool, index = self._pools[item_type], self._used_counts[item_type]
        if index == len(pool):
            pool.append(item_type(**options))
            pool[index].setParentItem(self)
            # pyqtgraph tracks moves only for automatic ranges, which are off.
            pool[index].setFlag(QGraphicsItem.GraphicsItemFlag.ItemSendsGeometryChanges, False)
        self._used_counts[item_type] += 1
        item = pool[index]
        if item.zValue() != (z_value := sum(self._used_counts.values())):
            item.setZValue(z_value)
        if not item.isVisibleTo(self):
            item.show()
        return item
