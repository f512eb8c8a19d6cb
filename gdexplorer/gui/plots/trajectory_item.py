"""The decimated, projected polyline of one run on one plot."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QPen

from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.drawing import (
    HAIRLINE,
    MarkerStyle,
    draw_segments,
    make_pen,
    make_run_marker,
)
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.transform import ViewTransform
from gdexplorer.gui.theme import get_run_marker, themes

_CELL_SIZE = 2.0  # pixels; consecutive points in one cell are merged
_WIDE_LENGTH_BUDGET = 30_000  # pixels of line, over all paths, that a wide pen draws in a frame
_MAX_DOTS = 72  # over all paths
_DIVERGENCE_FACTOR = 1e4
_NOISY_LENGTH_RATIO = 5  # of a path's length to the diagonal of its bounding box
_NOISY_OPACITY, _NOISY_WIDTH = 0.6, 1.6


class Series(NamedTuple):
    """A line to draw: the one or two columns of a run that give its position."""

    trajectory: StyledTrajectory
    columns: list[np.ndarray]
    style: int
    label: str


def has_diverged(values: np.ndarray) -> bool:
    """Return whether `values` end so far from their start that an axis should not follow them."""
    return not abs(values[-1]) / _DIVERGENCE_FACTOR <= max(abs(values[0]), 1.0)


def make_path_pen(trajectory: StyledTrajectory, style: int, wide: bool, opacity: float = 1) -> QPen:
    """Return the pen for the steps of a run up to the playhead."""
    width = 3.4 if trajectory.highlighted else 1.6 if trajectory.faded else 2.3
    opacity *= 0.45 if trajectory.faded else 1.0
    return make_pen(themes.current.get_run_color(style), width if wide else HAIRLINE, opacity)


def make_iterate_marker(trajectory: StyledTrajectory, style: int) -> MarkerStyle:
    """Return the small marker of an earlier iterate."""
    color = themes.current.get_run_color(style)
    return MarkerStyle(get_run_marker(style), 2.6 if trajectory.faded else 3.6, color)


def make_head_marker(trajectory: StyledTrajectory, style: int) -> MarkerStyle:
    """Return the marker of the iterate at the playhead."""
    return make_run_marker(style, 4.5 if trajectory.faded else 6.5)


def _select_dots(transform: ViewTransform, pixels: np.ndarray) -> list[tuple[int, QPointF]]:
    """Return the visible iterates that are clear of the previous iterate and of each other."""
    min_distance = themes.current.px(8)
    points = [complex(x, y) for x, y in pixels.tolist()]
    dots: dict[complex, int] = {}
    for index in np.flatnonzero(transform.contains(pixels)).tolist():
        neighbors = [points[index - 1], *dots] if index else []
        if not any(abs(points[index] - other) <= min_distance for other in neighbors):
            dots[points[index]] = index
    return [(index, QPointF(point.real, point.imag)) for point, index in dots.items()]


class TrajectoryPath:
    """The iterates of a series that are at `indices`. Call `project` before drawing it.

    Attributes
    ----------
    values
        Each column of the series at `indices`.
    last_index
        The index of the last finite iterate.
    pixels
        The projected vertices.
    segments, length
        The visible segments, as rows of (x1, y1, x2, y2), and their total length in pixels.
    is_noisy
        Whether the path crosses its area so often that it would hide the other paths.
    """

    def __init__(self, series: Series, indices: np.ndarray) -> None:
        self.trajectory, self.columns, self.style, self.label = series
        self.indices = indices
        self.values = [column[indices] for column in self.columns]
        finite_rows = np.flatnonzero(np.isfinite(self.values).all(axis=0))
        self.last_index = int(indices[finite_rows[-1]]) if len(finite_rows) else 0

    def project(self, transform: ViewTransform, pixels: np.ndarray, path_count: int) -> None:
        """Set the vertices to `pixels`. `path_count` paths divide the drawing budget of a frame."""
        self._transform = transform
        cells = np.floor(pixels / _CELL_SIZE)
        has_moved = np.ones(len(pixels), dtype=bool)
        has_moved[1:] = (cells[1:, 0] != cells[:-1, 0]) | (cells[1:, 1] != cells[:-1, 1])
        self.pixels, self._vertex_indices = pixels[has_moved], self.indices[has_moved]
        self.segments, starts = transform.clip_polyline(self.pixels)
        self._end_indices = self._vertex_indices[starts + 1]
        lengths = np.hypot(*(self.segments[:, 2:] - self.segments[:, :2]).T)
        self.length = float(lengths.sum())
        diagonal = np.hypot(*np.ptp(self.segments.reshape(-1, 2), axis=0)) if len(starts) else 0
        self.is_noisy = path_count > 1 and self.length > _NOISY_LENGTH_RATIO * diagonal
        # A wide pen is slow, and a dense path is easier to read when thin, so only its start is
        # wide. Each segment has a fixed cost of about 12 pixels.
        budget = _WIDE_LENGTH_BUDGET / path_count
        self._wide_count = int(np.searchsorted(np.cumsum(lengths + 12), budget))
        self._is_all_wide = self._wide_count == len(lengths)
        self._dots = _select_dots(transform, pixels[: min(_MAX_DOTS // path_count, 50) + 1])
        opacity = _NOISY_OPACITY if self.is_noisy else 1
        self._pens = [
            make_path_pen(self.trajectory, self.style, wide, opacity) for wide in (False, True)
        ]
        if self.is_noisy:
            self._pens[1].setWidthF(themes.current.scale * _NOISY_WIDTH)

    def draw_preview(self, group: ItemGroup) -> None:
        """Add the whole path as a translucent curve."""
        width, opacity = (1.5, 0.36) if self._is_all_wide else (HAIRLINE, 0.2)
        opacity *= 0.6 if self.trajectory.faded else 1
        color = themes.current.get_run_color(self.style)
        group.add_segments(self.segments, make_pen(color, width, opacity))

    def get_vertices(self, previous_index: int, index: int) -> np.ndarray:
        """Return the pixels of the vertices that enclose the steps between two iterates."""
        first, stop = self._vertex_indices.searchsorted((previous_index, index), side="right")
        return self.pixels[first - 1 : stop]

    def paint_steps(self, painter: QPainter, previous_index: int, index: int) -> None:
        """Paint the steps that end after `previous_index`, up to and including `index`."""
        first, stop = self._end_indices.searchsorted((previous_index, index), side="right").tolist()
        draw_segments(painter, self.segments[first : min(stop, self._wide_count)], self._pens[1])
        draw_segments(painter, self.segments[max(first, self._wide_count) : stop], self._pens[0])
        for dot_index, center in self._dots:
            if previous_index < dot_index <= index:
                make_iterate_marker(self.trajectory, self.style).draw(painter, center)

    def paint_head_segment(self, painter: QPainter, index: int, head: np.ndarray) -> None:
        """Join the path to `head`, the pixel of iterate `index`, which decimation may drop."""
        vertex = self.pixels[self._vertex_indices.searchsorted(index, side="right") - 1]
        if max(map(abs, (vertex - head).tolist())) > _CELL_SIZE:
            segments, _ = self._transform.clip_polyline(np.array([vertex, head]))
            draw_segments(painter, segments, self._pens[self._is_all_wide])
