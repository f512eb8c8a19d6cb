"""A coarse raster of the lines on a plot, with which labels find a position that covers none."""

import numpy as np
from PySide6.QtCore import QRectF

from gdexplorer.gui.plots.transform import ViewTransform

_CELL_SIZE = 5.0  # pixels
_MAX_SAMPLES = 20_000  # longer lines are sampled more sparsely, since they fill their area anyway


class PathMask:
    """The cells of a view that `segments`, rows of (x1, y1, x2, y2), pass through."""

    def __init__(self, transform: ViewTransform, segments: np.ndarray) -> None:
        size = np.array([transform.width, transform.height]) // _CELL_SIZE + 1
        self._cells = np.zeros(size.astype(int), dtype=bool)
        segments = segments[np.isfinite(segments).all(axis=1)] / _CELL_SIZE
        starts, deltas = segments[:, :2], segments[:, 2:] - segments[:, :2]
        lengths = np.hypot(*deltas.T)
        counts = (lengths / max(lengths.sum() / _MAX_SAMPLES, 1.0)).astype(int) + 2
        rows = np.repeat(np.arange(len(counts)), counts)
        fractions = (np.arange(len(rows)) - (counts.cumsum() - counts)[rows]) / (counts[rows] - 1)
        cells = np.clip(starts[rows] + deltas[rows] * fractions[:, None], 0, size - 1)
        self._cells[tuple(cells.astype(int).T)] = True

    def intersects(self, rect: QRectF) -> bool:
        """Return whether a line passes through `rect`."""
        edges = rect.left(), rect.top(), rect.right(), rect.bottom()
        left, top, right, bottom = (max(int(edge / _CELL_SIZE), 0) for edge in edges)
        return bool(self._cells[left : right + 1, top : bottom + 1].any())
