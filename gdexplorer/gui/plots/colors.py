"""The contour colormap, and conversions between Qt's colors and images and NumPy arrays."""

from collections.abc import Iterable

import numpy as np
from PySide6.QtGui import QColor

from gdexplorer.gui.theme import themes


def to_rgba_array(colors: Iterable[QColor | str]) -> np.ndarray:
    """Return a row of red, green, blue and alpha, from 0 to 255, for each color."""
    return np.array([QColor(color).getRgb() for color in colors], dtype=np.uint8)


def compute_band_colors(count: int) -> list[QColor]:
    """Return `count` evenly spaced colors of the theme's colormap, from low values to high."""
    stops = np.array([QColor(color).getRgbF() for color in themes.current.colormap])
    positions = np.linspace(0, len(stops) - 1, count) if count > 1 else [len(stops) / 2]
    channels = [np.interp(positions, range(len(stops)), channel) for channel in stops.T]
    return [QColor.fromRgbF(*color) for color in zip(*channels, strict=True)]


def lookup_colors(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the RGBA image `table[indices]`. An index past the end selects the last color."""
    words = np.ascontiguousarray(np.clip(table, 0, 255), dtype=np.uint8).view(np.uint32)
    return words.take(indices, mode="clip").view(np.uint8).reshape(*indices.shape, 4)
