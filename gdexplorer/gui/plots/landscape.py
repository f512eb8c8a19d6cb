"""The base class of the contour and curve plots: landmarks, start handle and view buttons."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QPushButton
from typing_extensions import override

from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.plots.base import Z_DATA
from gdexplorer.gui.plots.drawing import MarkerStyle
from gdexplorer.gui.plots.feasible_box import FeasibleBox, get_drag_cursor
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import MAX_COORDINATE, Range
from gdexplorer.gui.plots.trajectory_item import has_diverged
from gdexplorer.gui.plots.trajectory_plot import TrajectoryPlot
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes

Landmark = tuple[str, float, float, str]  # (kind, x, y, label); the label may be empty

ZOOM_FACTORS = {Qt.Key.Key_Plus: 0.8, Qt.Key.Key_Equal: 0.8, Qt.Key.Key_Minus: 1.25}
ARROW_DIRECTIONS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}

_LANDMARK_SHAPES = {
    "minimum": "star",
    "local minimum": "wedge",
    "maximum": "triangle",
    "saddle": "cross",
    "reference": "diamond",
}
_HANDLE_RADIUS = 11
_MAX_LANDMARK_LABELS = 12


def make_landmark_marker(kind: str, landmark_count: int) -> MarkerStyle:
    """Return a landmark's marker. Among many landmarks, only the lowest minima stay large."""
    radius = 8.5 if kind == "minimum" else 6 if landmark_count <= 40 else 4
    return MarkerStyle(_LANDMARK_SHAPES[kind], radius, themes.current.surface, themes.current.text)


def _extend_range(view_range: Range, values: np.ndarray) -> Range:
    low, high = min(values.min(), view_range[0]), max(values.max(), view_range[1])
    padding = 0.07 * (high - low)
    return low - padding, high + padding


class LandscapePlot(TrajectoryPlot):
    """A plot of runs on their objective, where a click or a drag moves the start.

    Shift with an arrow key moves the start too, + and − zoom, and 0 resets the view. Dragging the
    feasible box, or a side or corner of it, emits `box_moved` with its new ranges as an array.
    """

    start_moved = Signal(float, float)
    box_moved = Signal(object)
    drag_started = Signal()
    drag_finished = Signal()

    def __init__(self, name: str, tasks: TaskRunner) -> None:
        super().__init__(name)
        self._tasks = tasks
        self._task_key = task_key = f"landscape {id(self)}"
        self._landmarks: list[Landmark] = []
        self._landmark_group = self.add_group(self._draw_landmarks, Z_DATA - 1)
        self.annotation_groups = [self._landmark_group]  # whose labels the overlay keeps clear of
        self.box: FeasibleBox | None = None
        self._box_group = self.add_group(self._draw_box, Z_DATA - 2)
        self._box_drag: tuple[FeasibleBox, np.ndarray, QPointF] | None = None  # and sides, origin
        self._pointer: QPointF | None = None
        self._click_position: QPointF | None = None
        self._drag_offset: QPointF | None = None  # from the pointer to the start, during a drag
        self.fit_button = self._create_button("Fit the path", self.fit_path)
        self.home_button = self._create_button("Reset view", self.reset_view)
        self.view_changed.connect(self.resample)
        self.destroyed.connect(lambda: tasks.cancel(task_key))

    def set_landmarks(self, landmarks: Sequence[Landmark]) -> None:
        """Mark points whose kind is minimum, local minimum, maximum, saddle or reference."""
        if list(landmarks) != self._landmarks:
            self._landmarks = list(landmarks)
            self._landmark_group.invalidate()
            self.overlay.invalidate()

    def set_box(self, box: FeasibleBox | None) -> None:
        """Show the feasible region, or None if every point is feasible."""
        if box != self.box:
            self.box = box
            self._box_group.invalidate()

    def fit_path(self) -> None:
        """Widen the view to contain the paths, including diverged ones only if the rest fit."""
        paths = [path for path in self.paths if not any(map(has_diverged, path.values))]
        if all(self.view_transform.contains(path.pixels).all() for path in paths):
            paths = self.paths
        points = np.hstack([np.empty((2, 0)), *(np.array(path.values) for path in paths)])
        points = points[:, (np.abs(points) < MAX_COORDINATE / 2).all(axis=0)]
        if points.size:
            self.set_view_range(*map(_extend_range, self.home_range, points))

    def resample(self) -> None:
        """Sample the function over the current view, in the background."""
        raise NotImplementedError

    def format_readout(self, x: float, y: float) -> str:
        """Return the text that describes the data point under the pointer."""
        raise NotImplementedError

    def get_start_pixel(self) -> QPointF | None:
        """Return the pixel of the primary run's start, or None if it is out of view."""
        primary = self.primary_trajectory
        for path in self.paths:
            if path.trajectory is primary:
                return self.view_transform.to_visible_point(*(column[0] for column in path.values))
        return None

    @override
    def project_paths(self) -> None:
        """Project the paths, and show the fit button where one leaves the view."""
        super().project_paths()
        self._position_buttons()

    @override
    def draw_annotations(self, group: ItemGroup) -> None:
        """Add the start handle and the pointer's readout."""
        theme = themes.current
        for other in self.annotation_groups:
            group.occupied_rects += other.occupied_rects
        if (start := self.get_start_pixel()) is not None:
            handle = MarkerStyle("circle", _HANDLE_RADIUS, theme.surface, theme.text, 1.6, 0.25)
            group.add_markers(start, handle)
        if self._pointer is not None:
            text = self.format_readout(*self._to_rounded_data(self._pointer))
            group.add_label(text, QPointF(0, self.view_transform.height), gap=5)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        pixel = self.map_to_view_box(event.position())
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag_offset = self._get_handle_offset(pixel)
            if self._drag_offset is not None:
                self.drag_started.emit()
                return
            if self.box and (sides := self.box.find_sides(self.view_transform, pixel)).any():
                self._begin_box_drag(self.box, sides, pixel)
                return
            self._click_position = pixel
        super().mousePressEvent(event)
        event.accept()

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)  # the first click places the start, and the second drags it

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel, click = self.map_to_view_box(event.position()), self._click_position
        self._pointer = pixel if self.view_transform.rect.contains(pixel) else None
        self.overlay.invalidate()
        if self._drag_offset is not None:
            self.start_moved.emit(*self._to_rounded_data(pixel + self._drag_offset))
            return
        if click is not None and (pixel - click).manhattanLength() > 4:
            self._click_position = None  # it has become a pan, or a move of the whole box
            if self.box and self.box.is_movable_at(self.view_transform, click):
                self._begin_box_drag(self.box, np.ones((2, 2), dtype=bool), click)
        if self._box_drag:
            box, sides, origin = self._box_drag
            offset = (pixel - origin).toTuple() / self.view_transform.pixels_per_unit
            self.box_moved.emit(box.move_sides(sides, offset, self._get_pixel_digits()))
            return
        cursor = Qt.CursorShape.ArrowCursor
        if self._get_handle_offset(pixel) is not None:
            cursor = Qt.CursorShape.OpenHandCursor
        elif self.box:
            cursor = get_drag_cursor(self.box.find_sides(self.view_transform, pixel))
        self.viewport().setCursor(cursor)
        super().mouseMoveEvent(event)
        event.accept()

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_offset is not None:
            self._drag_offset = None
            self.drag_finished.emit()
            return
        super().mouseReleaseEvent(event)
        event.accept()
        if self._box_drag:
            self._box_drag = None
            self.drag_finished.emit()
        click, self._click_position = self._click_position, None
        if click is not None and self.view_transform.rect.contains(click):
            self._move_start(click)

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.overlay.invalidate()
        super().leaveEvent(event)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, start = Qt.Key(event.key()), self.get_start_pixel()
        has_shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if key in ARROW_DIRECTIONS and has_shift and start is not None:
            self._move_start(start + QPointF(*ARROW_DIRECTIONS[key]) * 10)
        elif key in ZOOM_FACTORS:
            self.view_box.scaleBy((ZOOM_FACTORS[key], ZOOM_FACTORS[key]))
            self.apply_view_box_range()
        elif key == Qt.Key.Key_0:
            self.reset_view()
        else:
            event.ignore()

    def _begin_box_drag(self, box: FeasibleBox, sides: np.ndarray, origin: QPointF) -> None:
        self._box_drag = box, sides, origin
        self.drag_started.emit()

    def _draw_box(self, group: ItemGroup) -> None:
        if self.box:
            self.box.draw(group)

    def _draw_landmarks(self, group: ItemGroup) -> None:
        visible = [
            (kind, pixel, label)
            for kind, x, y, label in self._landmarks
            if (pixel := self.view_transform.to_visible_point(x, y)) is not None
        ]
        pixels = np.reshape([pixel.toTuple() for _, pixel, _ in visible], (-1, 2))
        group.add_markers(
            pixels, [make_landmark_marker(kind, len(visible)) for kind, *_ in visible]
        )
        for _, pixel, _ in visible:
            group.reserve_area(pixel, 8)
        for _, pixel, label in visible[:_MAX_LANDMARK_LABELS]:
            if label:
                group.add_label(label, pixel, (0, 1), gap=13)
        if len(visible) > _MAX_LANDMARK_LABELS:  # or the overlay's labels would find no free space
            group.occupied_rects.clear()

    def _get_handle_offset(self, pixel: QPointF) -> QPointF | None:
        """Return the vector from `pixel` to the start, or None if it misses the start handle."""
        start, radius = self.get_start_pixel(), themes.current.px(_HANDLE_RADIUS + 4)
        if start is None or math.dist(start.toTuple(), pixel.toTuple()) > radius:
            return None
        return start - pixel

    def _to_rounded_data(self, pixel: QPointF) -> tuple[float, float]:
        """Return the data point nearest to `pixel` in the view, rounded to a pixel's precision."""
        transform = self.view_transform
        clamped = np.clip(pixel.toTuple(), 0, (transform.width, transform.height))
        x, y = transform.to_data(QPointF(*clamped))
        x_digits, y_digits = self._get_pixel_digits()
        return round(x, x_digits) + 0.0, round(y, y_digits) + 0.0  # adding 0.0 turns −0.0 into 0.0

    def _get_pixel_digits(self) -> list[int]:
        """Return the decimal places that resolve one pixel, along x and along y."""
        return np.ceil(np.log10(abs(self.view_transform.pixels_per_unit))).astype(int).tolist()

    def _move_start(self, pixel: QPointF) -> None:
        """Emit the signals of a complete drag that ends at `pixel`."""
        self.drag_started.emit()
        self.start_moved.emit(*self._to_rounded_data(pixel))
        self.drag_finished.emit()

    def _create_button(self, name: str, on_click: Callable[[], None]) -> QPushButton:
        button = QPushButton(name, self)
        button.setAccessibleName(name)
        button.setProperty("chip", True)
        button.clicked.connect(on_click)
        set_keyboard_focus_only(button)
        button.hide()
        return button

    def _position_buttons(self) -> None:
        transform = self.view_transform
        self.home_button.setVisible(not self.is_at_home)
        if not self.is_at_home:
            self._move_button(self.home_button, transform.width, transform.height)
        outside_pixels = (
            path.pixels[~transform.contains(path.pixels) & ~np.isnan(path.pixels[:, 0])]
            for path in self.paths[::-1]
        )
        first_outside = next((pixels[0] for pixels in outside_pixels if len(pixels)), None)
        self.fit_button.setVisible(first_outside is not None)
        if first_outside is not None:
            center = np.array([transform.width, transform.height]) / 2
            direction = first_outside - center
            arrow = "→↘↓↙←↖↑↗"[round(math.atan2(direction[1], direction[0]) / (math.pi / 4)) % 8]
            self.fit_button.setText(f"{arrow} Fit the path")
            self._move_button(self.fit_button, *center + direction / abs(direction / center).max())
            overlaps = self.fit_button.geometry().intersects(self.home_button.geometry())
            if overlaps and not self.is_at_home:
                self._move_button(self.home_button, transform.width, 0)

    def _move_button(self, button: QPushButton, x: float, y: float) -> None:
        """Center `button` as near to a pixel as the view's edges allow."""
        button.adjustSize()
        left = max(6, min(x - button.width() / 2, self.view_transform.width - button.width() - 6))
        top = max(6, min(y - button.height() / 2, self.view_transform.height - button.height() - 6))
        button.move((self.view_box.scenePos() + QPointF(left, top)).toPoint())
