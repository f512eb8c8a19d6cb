"""The box constraints on a plot: their drawing, and the geometry of dragging them."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPen

from gdexplorer.gui.plots.drawing import MarkerStyle, make_pen, with_opacity
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.transform import ViewTransform
from gdexplorer.gui.theme import themes

_GRAB_DISTANCE = 7  # pixels
_OUTSIDE_MARGIN = 30  # pixels; a side that is open or out of view is placed this far outside


@dataclass(frozen=True)
class FeasibleBox:
    """The range (low, high) of x and of y. An open side is infinite."""

    ranges: tuple[tuple[float, float], tuple[float, float]]

    def find_sides(self, transform: ViewTransform, pixel: QPointF) -> np.ndarray:
        """Return a mask, shaped as `ranges`, of the side or the corner's two sides at `pixel`."""
        sides, position = self._to_pixels(transform), np.array(pixel.toTuple())[:, None]
        distances, limit = np.abs(sides - position), themes.current.px(_GRAB_DISTANCE)
        is_alongside = np.abs(position - np.clip(position, *np.sort(sides).T[:, :, None])) <= limit
        is_nearer = np.arange(2) == distances.argmin(axis=1)[:, None]
        return np.asarray((distances <= limit) & is_nearer & is_alongside.all())

    def is_movable_at(self, transform: ViewTransform, pixel: QPointF) -> bool:
        """Return whether `pixel` is inside a closed box that is wholly in view."""
        sides = np.sort(self._to_pixels(transform))
        is_inside = (sides[:, 0] < pixel.toTuple()) & (pixel.toTuple() < sides[:, 1])
        return bool(is_inside.all() and transform.contains(sides.T).all())

    def move_sides(self, sides: np.ndarray, offset: np.ndarray, digits: list[int]) -> np.ndarray:
        """Return `ranges` with the masked `sides` moved by `offset`, rounded to `digits`.

        A side stops at the opposite one.
        """
        ranges = np.array(self.ranges)
        moved = [np.round(ranges[axis] + offset[axis], digits[axis]) + 0.0 for axis in range(2)]
        result = np.where(sides, moved, ranges)
        fixed = np.where(sides, (-np.inf, np.inf), ranges)
        return np.asarray(np.clip(result, fixed[:, :1], fixed[:, 1:]))

    def draw(self, group: ItemGroup) -> None:
        """Dim the infeasible region, and add the outline with a handle at each corner."""
        theme, transform = themes.current, group.view_transform
        (left, right), (bottom, top) = self._to_pixels(transform).tolist()
        width, height = transform.width, transform.height
        outside = np.array(
            [
                [0, 0, left, height],
                [right, 0, width, height],
                [left, 0, right, top],
                [left, bottom, right, height],
            ]
        ).clip(0, (width, height) * 2)
        group.add_rectangles(outside, QPen(Qt.PenStyle.NoPen), with_opacity(theme.surface, 0.55))
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        group.add_polyline(np.vstack([corners, corners[:1]]), make_pen(theme.text, 2))
        group.add_markers(corners, MarkerStyle("square", 4.5, theme.surface, theme.text))

    def _to_pixels(self, transform: ViewTransform) -> np.ndarray:
        """Return the pixel coordinate of each side, shaped as `ranges`."""
        origin = np.array([[transform.x_range[0]], [transform.y_range[1]]])
        with np.errstate(over="ignore"):
            sides = (np.array(self.ranges) - origin) * transform.pixels_per_unit[:, None]
        size = np.array([[transform.width], [transform.height]])
        return np.asarray(np.clip(sides, -_OUTSIDE_MARGIN, size + _OUTSIDE_MARGIN))


def get_drag_cursor(sides: np.ndarray) -> Qt.CursorShape:
    """Return the cursor for the mask that `FeasibleBox.find_sides` returned."""
    cursors, (has_x, has_y) = Qt.CursorShape, map(any, sides)
    if has_x and has_y:
        return cursors.SizeBDiagCursor if sides[0, 0] == sides[1, 0] else cursors.SizeFDiagCursor
    if has_x or has_y:
        return cursors.SizeHorCursor if has_x else cursors.SizeVerCursor
    return cursors.ArrowCursor
