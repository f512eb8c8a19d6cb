"""The map from data coordinates to pixels, which keeps huge and non-finite values from Qt."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF

from gdexplorer.gui.plots.scales import Range

_MAX_DISTANCE = 1e6  # from the center of the view, in multiples of its size
_CLIP_MARGIN = 8.0  # pixels, so that the cap of a clipped line is outside the view


@dataclass(frozen=True)
class ViewTransform:
    """The visible data ranges, and the size of the view in pixels. Pixel y increases downward."""

    x_range: Range
    y_range: Range
    width: float
    height: float

    @property
    def rect(self) -> QRectF:
        """The view's rectangle in pixels."""
        return QRectF(0, 0, self.width, self.height)

    @property
    def pixels_per_unit(self) -> np.ndarray:
        """The signed pixel displacement for one data unit along x and along y."""
        (left, right), (bottom, top) = self.x_range, self.y_range
        return np.array([self.width / (right - left), self.height / (bottom - top)])

    def to_pixels(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Return the pixels of data points as an (n, 2) array.

        A distant point is moved toward the center, keeping its direction. A non-finite point
        becomes NaN.
        """
        (left, right), (bottom, top) = self.x_range, self.y_range
        x_span, y_span = right - left, top - bottom
        with np.errstate(all="ignore"):
            dx, dy = np.atleast_1d(x) - (left + right) / 2, np.atleast_1d(y) - (bottom + top) / 2
            factor = np.minimum(_MAX_DISTANCE * x_span / abs(dx), _MAX_DISTANCE * y_span / abs(dy))
            factor = np.minimum(factor, 1.0)
            pixels = np.empty((len(dx), 2))
            pixels[:, 0] = (0.5 + dx * factor / x_span) * self.width
            pixels[:, 1] = (0.5 - dy * factor / y_span) * self.height
        pixels[~(np.isfinite(dx) & np.isfinite(dy))] = np.nan
        return pixels

    def to_visible_point(self, x: float, y: float) -> QPointF | None:
        """Return the pixel of one data point, or None if it is outside the view."""
        (left, right), (bottom, top) = self.x_range, self.y_range
        x = (float(x) - left) / (right - left) * self.width
        y = (top - float(y)) / (top - bottom) * self.height
        return QPointF(x, y) if -1 <= x <= self.width + 1 and -1 <= y <= self.height + 1 else None

    def to_data(self, pixel: QPointF) -> tuple[float, float]:
        """Return the data coordinates of a pixel."""
        (left, right), (bottom, top) = self.x_range, self.y_range
        return (
            left + pixel.x() / self.width * (right - left),
            top - pixel.y() / self.height * (top - bottom),
        )

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        """Return a mask of the rows of `pixels` that are inside the view."""
        x, y = pixels.T
        return (x >= -1) & (x <= self.width + 1) & (y >= -1) & (y <= self.height + 1)

    def compute_bounds(self, pixels: np.ndarray, margin: float) -> QRectF:
        """Return a rectangle around `pixels` with a `margin`, or the whole view for many."""
        if len(pixels) > 64 or not math.isfinite(pixels.sum()):
            return self.rect
        x, y = pixels.T.tolist()
        corners = (
            QPointF(min(x) - margin, min(y) - margin),
            QPointF(max(x) + margin, max(y) + margin),
        )
        return QRectF(*corners) & self.rect

    def clip_polyline(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Clip a polyline to the view with the Liang–Barsky algorithm (1984).

        Returns
        -------
        segments
            The visible parts, as rows of (x1, y1, x2, y2). A row of NaN breaks the polyline.
        indices
            For each segment, the row of `pixels` at which it starts.
        """
        start, end = pixels[:-1], pixels[1:]
        if self.contains(pixels).all():
            return np.concatenate([start, end], axis=1), np.arange(len(start))
        delta = end - start
        with np.errstate(all="ignore"):
            t_low = (-_CLIP_MARGIN - start) / delta
            t_high = (np.array([self.width, self.height]) + _CLIP_MARGIN - start) / delta
            t_enter = np.maximum(np.maximum(*np.minimum(t_low, t_high).T), 0)
            t_exit = np.minimum(np.minimum(*np.maximum(t_low, t_high).T), 1)
        indices = np.flatnonzero(t_enter < t_exit)
        start, delta = start[indices], delta[indices]
        return np.hstack([start + delta * t[indices, None] for t in (t_enter, t_exit)]), indices
