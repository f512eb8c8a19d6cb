"""The projection of a run onto the 3-D surface, with occlusion."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.drawing import HAIRLINE, draw_segments, make_pen
from gdexplorer.gui.plots.surface.height_field import interpolate_bilinear
from gdexplorer.gui.plots.surface.renderer import SurfaceImage
from gdexplorer.gui.plots.trajectory_item import make_iterate_marker, make_path_pen
from gdexplorer.gui.plots.transform import ViewTransform
from gdexplorer.gui.theme import themes

# Paths are clipped and subdivided in "floor units", in which the box's side is _FLOOR_SIZE.
_FLOOR_SIZE = 1_000.0
_CELL_SIZE, _MIN_SEGMENT_LENGTH = 4.0, 14.0
_MAX_WIDE_SEGMENTS, _MAX_SEGMENTS = 900, 6_000  # over all paths
_MAX_DOTS = 40


def project_points(
    image: SurfaceImage, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixels of data points on the surface (NaN outside it) and a visibility mask."""
    floor = _make_floor_transform(image)
    points = floor.to_pixels(x, y)
    is_inside = floor.contains(points)
    pixels, is_visible = _project_floor_points(image, np.where(is_inside[:, None], points, 0.0))
    return np.where(is_inside[:, None], pixels, np.nan), is_visible & is_inside


class SurfacePath:
    """The iterates of a run at `indices`, along two `axes`, laid on the surface.

    `path_count` paths divide the drawing budget of a frame.
    """

    def __init__(
        self,
        image: SurfaceImage,
        trajectory: StyledTrajectory,
        axes: list[int],
        indices: np.ndarray,
        path_count: int,
    ) -> None:
        self.trajectory = trajectory
        floor, (x, y) = _make_floor_transform(image), trajectory.points[indices][:, axes].T
        points = floor.to_pixels(x, y)
        has_moved = np.append(True, np.diff(np.floor(points / _CELL_SIZE), axis=0).any(axis=1))
        steps, step_starts = floor.clip_polyline(points[has_moved])
        steps = np.clip(steps, 0, _FLOOR_SIZE)

        # Subdivide each step into segments that are short enough to follow the surface.
        deltas = steps[:, 2:] - steps[:, :2]
        lengths = np.hypot(*deltas.T)
        segment_length = max(_MIN_SEGMENT_LENGTH, lengths.sum() * path_count / _MAX_SEGMENTS)
        counts = np.ceil(lengths / segment_length).astype(int)
        parents = np.repeat(np.arange(len(counts)), counts)
        ordinals = np.arange(len(parents)) - np.repeat(counts.cumsum() - counts, counts)
        strides = deltas[parents] / counts[parents, None]
        starts = steps[parents, :2] + strides * ordinals[:, None]
        start_pixels, is_start_visible = _project_floor_points(image, starts)
        end_pixels, is_end_visible = _project_floor_points(image, starts + strides)
        self._segments = np.hstack([start_pixels, end_pixels])
        self._is_visible = is_start_visible | is_end_visible
        self._end_indices = indices[has_moved][step_starts + 1][parents]
        self._is_wide = np.arange(len(parents)) < _MAX_WIDE_SEGMENTS / path_count

        dots, is_visible = project_points(image, x[:_MAX_DOTS], y[:_MAX_DOTS])
        is_visible[1:] &= np.hypot(*np.diff(dots, axis=0).T) > themes.current.px(8)
        self._dots = [(index, QPointF(*dots[index])) for index in np.flatnonzero(is_visible)]

    def paint_preview(self, painter: QPainter) -> None:
        """Paint the visible parts of the whole path as a translucent line."""
        color = themes.current.get_run_color(self.trajectory.style)
        draw_segments(painter, self._segments[self._is_visible], make_pen(color, HAIRLINE, 0.45))

    def paint_steps(self, painter: QPainter, previous_index: int, index: int) -> None:
        """Paint the steps after `previous_index` up to `index`, translucent where occluded."""
        trajectory, style = self.trajectory, self.trajectory.style
        is_new = (self._end_indices > previous_index) & (self._end_indices <= index)
        for mask, pen in (
            (~self._is_visible, make_path_pen(trajectory, style, wide=False, opacity=0.4)),
            (self._is_visible & ~self._is_wide, make_path_pen(trajectory, style, wide=False)),
            (self._is_visible & self._is_wide, make_path_pen(trajectory, style, wide=True)),
        ):
            draw_segments(painter, self._segments[is_new & mask], pen)
        for dot_index, center in self._dots:
            if previous_index < dot_index <= index:
                make_iterate_marker(trajectory, style).draw(painter, center)


def _make_floor_transform(image: SurfaceImage) -> ViewTransform:
    field = image.height_field
    return ViewTransform(field.x_range, field.y_range, _FLOOR_SIZE, _FLOOR_SIZE)


def _project_floor_points(image: SurfaceImage, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = points[:, 0] / _FLOOR_SIZE - 0.5, 0.5 - points[:, 1] / _FLOOR_SIZE
    heights = interpolate_bilinear(image.height_field.heights, x, y)
    pixels, depths = image.camera.project(np.column_stack([x, y, heights]))
    return pixels, image.is_visible(pixels, depths)
