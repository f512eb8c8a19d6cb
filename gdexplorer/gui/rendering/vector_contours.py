"""Filled contours as painter paths. The window's contour image would be blurred in a figure."""

from dataclasses import dataclass

import contourpy
import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath

from gdexplorer.gui.plots.colors import compute_band_colors
from gdexplorer.gui.plots.contour_data import ContourData
from gdexplorer.gui.plots.drawing import make_pen
from gdexplorer.gui.theme import themes

_SIMPLIFY_TOLERANCE = 0.07  # pixels
_SIMPLIFY_PASSES = 4
_LINES_PER_PATH = 8  # Qt strokes several short paths faster than one long one


@dataclass(frozen=True)
class VectorContours:
    """The bands and lines of `data`, in the pixels of its view transform."""

    data: ContourData
    bands: list[QPainterPath]  # the whole domain, then the superlevel set of each level
    lines: list[QPainterPath]

    def paint(self, painter: QPainter) -> None:
        """Paint the bands and lines, over hatching where the function is undefined."""
        theme = themes.current
        if np.isnan(self.data.values).any():
            hatching = QBrush(QColor(theme.border), Qt.BrushStyle.BDiagPattern)
            painter.fillRect(self.data.view_transform.rect, hatching)
        for band, color in zip(self.bands, compute_band_colors(len(self.bands)), strict=True):
            painter.fillPath(band, color)
        for path in self.lines:
            painter.strokePath(path, make_pen(theme.contour, 0.6, 0.45))

    def rasterize(self, zoom: float) -> QImage:
        """Return an image at `zoom` times the view's resolution. Any thread may call this."""
        transform = self.data.view_transform
        size = (transform.rect.size() * zoom).toSize()
        image = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(0)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(size.width() / transform.width, size.height() / transform.height)
            self.paint(painter)
        return image


def trace_contours(data: ContourData) -> VectorContours:
    """Trace the outline of each band of `data`. Any thread may call this."""
    transform, (row_count, column_count) = data.view_transform, data.values.shape
    x = np.linspace(0, transform.width, column_count)
    y = np.linspace(0, transform.height, row_count)
    generator = contourpy.contour_generator(x, y, data.values, fill_type="ChunkCombinedOffset")
    bands = []
    for level in (-np.inf, *data.levels):
        points, offsets = (chunks[0] for chunks in generator.filled(level, np.inf))
        if points is None:
            bands.append(QPainterPath())
        else:
            bands.append(_build_path(np.insert(points, np.asarray(offsets, int)[1:], np.nan, 0)))
    pixels = transform.to_pixels(*data.lines.T)
    breaks = np.flatnonzero(np.isnan(pixels[:, 0]))[_LINES_PER_PATH::_LINES_PER_PATH]
    return VectorContours(data, bands, [_build_path(part) for part in np.split(pixels, breaks)])


def _build_path(points: np.ndarray) -> QPainterPath:
    """Join rows of (x, y) into a path. A row of NaN starts a new subpath."""
    for _ in range(_SIMPLIFY_PASSES):
        points = _drop_collinear_points(points)
    is_finite = np.isfinite(points).all(axis=1)
    connects_to_next = np.append(is_finite[1:], False)[: len(points)][is_finite]
    return pg.arrayToQPath(*points[is_finite].round(2).T, connect=connects_to_next)


def _drop_collinear_points(points: np.ndarray) -> np.ndarray:
    """Remove each odd-indexed point that is within the tolerance of its neighbors' chord."""
    odd = np.arange(1, len(points) - 1, 2)
    chord, offset = points[odd + 1] - points[odd - 1], points[odd] - points[odd - 1]
    cross_product = np.abs(chord[:, 0] * offset[:, 1] - chord[:, 1] * offset[:, 0])
    return np.delete(points, odd[cross_product < _SIMPLIFY_TOLERANCE * np.hypot(*chord.T)], axis=0)
