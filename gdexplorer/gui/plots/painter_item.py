"""A graphics item that a function paints with QPainter, for content that no plot item suits."""

import sys
from collections.abc import Callable

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget
from typing_extensions import override

PaintFunction = Callable[[QPainter], None]


class PainterItem(pg.GraphicsWidget):
    """An item that calls `paint` in pixel coordinates.

    A `cached` item keeps its image until `invalidate` is called. Exports bypass the cache.
    """

    def __init__(
        self, paint: PaintFunction, cached: bool, parent: QGraphicsItem | None = None
    ) -> None:
        super().__init__(parent)
        self._paint, self._is_cached = paint, cached
        self._image = QImage()
        self._is_valid = False
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    @override
    def boundingRect(self) -> QRectF:
        return self.rect()

    def invalidate(self) -> None:
        """Discard the cached image and schedule a repaint."""
        self._is_valid = False
        self.update()

    def paint_incrementally(self, paint: PaintFunction, area: QRectF) -> None:
        """Paint within `area` of the cached image. The result must equal a full repaint's."""
        if self._is_valid:
            self._paint_on_image(paint)
        if not area.isEmpty():  # to Qt, an empty rectangle means the whole item
            self.update(area)

    @override
    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        if self.rect().isEmpty():
            return
        painter.save()
        try:
            if self._is_cached and widget is not None:
                self._update_image(widget.devicePixelRatioF())
                painter.drawImage(0, 0, self._image)
            else:
                painter.setClipRect(self.rect(), Qt.ClipOperation.IntersectClip)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self._paint(painter)
        except Exception as error:  # propagating into Qt's paint code could crash the process
            sys.excepthook(type(error), error, error.__traceback__)
        painter.restore()

    def _update_image(self, pixel_ratio: float) -> None:
        size = (self.size() * pixel_ratio).toSize()
        if self._image.size() != size:
            self._image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
            self._image.setDevicePixelRatio(pixel_ratio)
            self._is_valid = False
        if not self._is_valid:
            self._image.fill(0)
            self._paint_on_image(self._paint)
            self._is_valid = True

    def _paint_on_image(self, paint: PaintFunction) -> None:
        with QPainter(self._image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            paint(painter)
