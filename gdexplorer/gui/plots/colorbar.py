"""The color bar that gives the values of a contour plot's bands."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter

from gdexplorer.gui.plots.colors import compute_band_colors
from gdexplorer.gui.plots.painter_item import PainterItem
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number


class ColorBar(PainterItem):
    """A bar with one equally tall cell per band. pyqtgraph's ColorBarItem is a linear gradient."""

    def __init__(self) -> None:
        super().__init__(self._paint_bar, cached=True)
        self._title = ""
        self._labels: list[str] = []
        self._label_width = 0.0

    def set_title(self, title: str) -> None:
        """Set the name of the plotted value."""
        if title != self._title:
            self._title = title
            self.apply_theme()

    def set_levels(self, levels: np.ndarray) -> None:
        """Label the band boundaries, with just enough digits to distinguish them."""
        for digits in range(3, 17):
            self._labels = [format_number(level, digits) for level in levels]
            if len(set(self._labels)) == len(levels):
                break
        self._update_width()

    def apply_theme(self) -> None:
        """Apply the current theme."""
        self.reset_width()
        self._update_width()

    def reset_width(self) -> None:
        """Let the next `set_levels` make the bar narrower."""
        self._label_width = 0.0

    def _update_width(self) -> None:
        theme = themes.current
        metrics = QFontMetricsF(theme.font(12))
        width = max(metrics.horizontalAdvance(label) for label in [*self._labels, "−0.00"])
        # A new width resizes the plot, which changes the levels, so shrinking could oscillate.
        if width > self._label_width:
            self._label_width = width
            self.setFixedWidth(math.ceil(width) + theme.px(26))
        self.invalidate()

    def _paint_bar(self, painter: QPainter) -> None:
        theme = themes.current
        left, top, width = theme.px(10), theme.px(22), theme.px(11)
        bottom = self.rect().height() - 1
        painter.setFont(theme.font(13, bold=True))
        painter.setPen(QColor(theme.text))
        max_width = int(self.rect().width() - left)
        title = painter.fontMetrics().elidedText(
            self._title, Qt.TextElideMode.ElideRight, max_width
        )
        painter.drawText(QPointF(left, theme.px(13)), title)
        colors = compute_band_colors(len(self._labels) + 1)
        cell_height = max(bottom - top, 1) / len(colors)
        for index, color in enumerate(colors):
            painter.fillRect(QRectF(left, top, width, (len(colors) - index) * cell_height), color)
        painter.setPen(QColor(theme.border))
        painter.drawRect(QRectF(left + 0.5, top + 0.5, width, bottom - top))
        painter.setFont(theme.font(12))
        painter.setPen(QColor(theme.muted))
        for index in range(0, len(self._labels), math.ceil(theme.px(34) / cell_height)):
            y = round(bottom - (index + 1) * cell_height) + 0.5
            painter.drawLine(QPointF(left + 1, y), QPointF(left + width, y))
            baseline = QPointF(left + width + theme.px(5), y + theme.px(4))
            painter.drawText(baseline, self._labels[index])
