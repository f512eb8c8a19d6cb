"""The subclasses of pyqtgraph's items that an ItemGroup holds."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter
from typing_extensions import override

from gdexplorer.gui.plots.drawing import (
    MarkerStyle,
    make_marker_path,
    with_opacity,
)
from gdexplorer.gui.theme import Theme, themes


class _StoredBounds(pg.GraphicsObject):
    """A mixin that stores an item's bounds. Qt asks for them often, and pyqtgraph's are slow."""

    _stored_bounds = QRectF()

    def set_bounds(self, bounds: QRectF) -> None:
        if bounds != self._stored_bounds:
            self.prepareGeometryChange()
            self._stored_bounds = bounds

    @override
    def boundingRect(self) -> QRectF:
        return self._stored_bounds


class CurveItem(_StoredBounds, pg.PlotCurveItem):
    """A curve with stored bounds."""


class MarkerItem(_StoredBounds, pg.ScatterPlotItem):
    """A scatter plot that moves its points in place, because `setData` restyles every point."""

    def __init__(self) -> None:
        super().__init__(antialias=True)
        self.symbol_size = 0.0
        self._appearance: object = None

    def set_markers(
        self, pixels: np.ndarray, style: MarkerStyle | Sequence[MarkerStyle], use_atlas: bool
    ) -> None:
        """Show markers at `pixels`, as vectors or as copies from the symbol atlas."""
        appearance = (len(pixels), style, use_atlas, themes.current)
        # A single marker moves with the whole item, which reuses its recorded picture.
        origin = pixels[0].tolist() if len(pixels) == 1 else [0.0, 0.0]
        self.setPos(*origin)
        pixels = pixels - origin
        if appearance == self._appearance:
            if len(pixels) > 1:
                x, y = self.getData()
                x[:], y[:] = pixels.T
                self.invalidate()
            return
        self._appearance = appearance
        styles = [style] if isinstance(style, MarkerStyle) else style
        symbols = [_make_symbol(each, themes.current) for each in styles]
        options = symbols[0]
        if len(symbols) > 1:
            options = {key: [symbol[key] for symbol in symbols] for key in symbols[0]}
        self.symbol_size = max(symbol["size"] for symbol in symbols)
        # Without pxMode the symbols are vectors that scale with an exported figure.
        self.setData(pos=pixels, pxMode=use_atlas, **options)

    # `paint` calls these two to cull its points, which are in pixels and already in view.

    @override
    def viewRect(self) -> QRectF:
        return self.boundingRect()

    @override
    def pixelVectors(self, direction: object = None) -> tuple[pg.Point, pg.Point]:
        return pg.Point(1, 0), pg.Point(0, 1)


class RectanglesItem(_StoredBounds, pg.BarGraphItem):
    """Rectangles without antialiasing, which would blur their edges and slow their painting."""

    @override
    def paint(self, painter: QPainter, *arguments: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        super().paint(painter, *arguments)


class ImageItem(pg.ImageItem):
    """An image with optional bilinear filtering."""

    is_smooth = False

    @override
    def paint(self, painter: QPainter, *arguments: object) -> None:
        if self.is_smooth:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        super().paint(painter, *arguments)


class LabelItem(_StoredBounds, pg.TextItem):
    """Plain text on a translucent rounded rectangle."""

    def __init__(self) -> None:
        self.appearance: object = None
        super().__init__()
        self.textItem.document().setDocumentMargin(0)

    @override
    def paint(self, painter: QPainter, *arguments: object) -> None:
        theme = themes.current
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(with_opacity(theme.surface, 0.82))
        painter.drawRoundedRect(self.boundingRect(), theme.px(4), theme.px(4))


@lru_cache(maxsize=256)
def _make_symbol(style: MarkerStyle, theme: Theme) -> dict[str, Any]:
    """Return ScatterPlotItem options. They are cached because its atlas keys on their identity."""
    radius, pen = style.radius * theme.scale, style.make_pen()
    size = 2 * math.ceil(1.5 * radius + pen.widthF()) + 1
    pen.setWidthF(pen.widthF() / size)  # pyqtgraph scales both the path and the pen by `size`
    path = make_marker_path(style.shape, radius / size)
    return {"symbol": path, "size": size, "pen": pen, "brush": style.make_brush()}
