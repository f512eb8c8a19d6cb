"""The 3-D plot widget: a shaded surface with runs on it, which the user rotates."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget
from typing_extensions import override

from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.decimation import MinMaxDecimator
from gdexplorer.gui.plots.landscape import (
    ARROW_DIRECTIONS,
    ZOOM_FACTORS,
    Landmark,
    make_landmark_marker,
)
from gdexplorer.gui.plots.surface.background import paint_background
from gdexplorer.gui.plots.surface.height_field import HeightField
from gdexplorer.gui.plots.surface.path import SurfacePath, project_points
from gdexplorer.gui.plots.surface.renderer import Camera, SurfaceImage, generate_surface_images
from gdexplorer.gui.plots.trajectory_item import make_head_marker
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes

_DEFAULT_ANGLES = (24.0, 52.0)  # azimuth and elevation, in degrees
_TASK_KEY = "surface image"
_OCCLUDED_OPACITY = 0.45


class SurfacePlot(QWidget):
    """A surface that a drag, or Shift with an arrow key, rotates.

    The wheel, + and − emit `zoomed` with a factor for the ranges. A double click or 0 resets the
    camera and emits `view_reset`.
    """

    zoomed = Signal(float)
    view_reset = Signal()

    def __init__(self, tasks: TaskRunner) -> None:
        super().__init__()
        self.setAccessibleName("Surface plot")
        self.setMinimumSize(200, 130)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.azimuth, self.elevation = _DEFAULT_ANGLES
        self.surface_image: SurfaceImage | None = None
        self.index = 0
        self._tasks = tasks
        self._height_field: HeightField | None = None
        self._trajectories: list[StyledTrajectory] = []
        self._paths: list[SurfacePath] = []
        self._axes = [0, 1]
        self._names = ("x", "y", "f")
        self._landmarks: Sequence[Landmark] = ()
        self._pointer = QPointF()
        self._decimator = MinMaxDecimator()
        self._decimation_timer = QTimer(self, interval=16, singleShot=True)
        self._decimation_timer.timeout.connect(self._rebuild_paths)
        self._background_cache: QImage | None = None
        self._paths_cache: QImage | None = None  # the background, and paths to `_cached_index`
        self._cached_index = -1
        themes.changed.connect(self._apply_theme)

    def set_height_field(self, height_field: HeightField | None) -> None:
        """Render a new surface in the background, or clear the plot."""
        self._height_field = height_field
        if height_field is None:
            self._tasks.cancel(_TASK_KEY)
            self._set_surface_image(None)
        self._request_image()

    def set_annotations(self, names: tuple[str, str, str], landmarks: Sequence[Landmark]) -> None:
        """Set the names of the three axes, and the landmarks."""
        if (names, landmarks) != (self._names, self._landmarks):
            self._names, self._landmarks, self._background_cache = names, landmarks, None
            self.update()

    def set_trajectories(self, runs: Sequence[StyledTrajectory], axes: Sequence[int]) -> None:
        """Show the two columns `axes` of each run that has them."""
        runs = [run for run in runs if run.points.shape[1] > max(axes)]
        self._trajectories = sorted(runs, key=lambda run: (run.highlighted, not run.faded))
        self._axes = list(axes)
        self._rebuild_paths()

    def set_index(self, index: int) -> None:
        """Move the playhead to iterate `index`."""
        self.index = index
        self.update()

    def set_camera_angles(self, azimuth: float, elevation: float) -> None:
        """Rotate the camera. Both angles are in degrees, and `elevation` is clamped to [8, 88]."""
        self.azimuth, self.elevation = azimuth % 360, min(max(elevation, 8.0), 88.0)
        self._request_image()

    def reset_view(self) -> None:
        """Restore the default camera angles, and emit `view_reset`."""
        self.set_camera_angles(*_DEFAULT_ANGLES)
        self.view_reset.emit()

    def render_to(self, painter: QPainter, target: QRectF) -> None:
        """Paint the plot into `target`. In SVG and PDF, all but the surface itself is vectors."""
        while self._decimator.has_pending_rows:
            self._rebuild_paths()
        painter.save()
        painter.fillRect(target, QColor(themes.current.surface))
        if image := self.surface_image:
            width, height = image.camera.width, image.camera.height
            scale = min(target.width() / width, target.height() / height)
            painter.translate(target.center() - QPointF(width, height) * scale / 2)
            painter.scale(scale, scale)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_background(painter, image)
            self._paint_paths(painter, -1)
            self._paint_heads(painter, image)
        painter.restore()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        image = self.surface_image
        with QPainter(self) as painter:
            if image is None or (image.camera.width, image.camera.height) != self.size().toTuple():
                painter.fillRect(self.rect(), QColor(themes.current.surface))
            if image:
                painter.drawImage(0, 0, self._update_caches(image))
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self._paint_heads(painter, image)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._request_image()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        delta, self._pointer = event.position() - self._pointer, event.position()
        self.set_camera_angles(self.azimuth + 0.45 * delta.x(), self.elevation + 0.3 * delta.y())

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        self.reset_view()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoomed.emit(0.8 ** (event.angleDelta().y() / 120))

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in ARROW_DIRECTIONS:
            dx, dy = ARROW_DIRECTIONS[key]
            self.set_camera_angles(self.azimuth + 10 * dx, self.elevation + 5 * dy)
        elif key in ZOOM_FACTORS:
            self.zoomed.emit(ZOOM_FACTORS[key])
        elif key == Qt.Key.Key_0:
            self.reset_view()
        else:
            event.ignore()

    def _apply_theme(self) -> None:
        self._set_surface_image(self.surface_image)
        self._request_image()

    def _request_image(self) -> None:
        if field := self._height_field:
            margin = themes.current.px(40)
            camera = Camera(self.azimuth, self.elevation, self.width(), self.height(), margin)
            task = partial(generate_surface_images, field, camera, self.devicePixelRatioF())
            self._tasks.submit(_TASK_KEY, task, self._set_surface_image, keep_first=True)

    def _set_surface_image(self, image: SurfaceImage | None) -> None:
        self.surface_image, self._background_cache = image, None
        self._rebuild_paths()

    def _rebuild_paths(self) -> None:
        self._paths, self._paths_cache = [], None
        self._decimator.begin_pass()
        if image := self.surface_image:
            path_count = len(self._trajectories)
            for trajectory in self._trajectories:
                columns = [trajectory.points[:, axis] for axis in self._axes]
                indices = self._decimator.select_indices(columns, 64 if path_count <= 3 else 16)
                self._paths.append(SurfacePath(image, trajectory, self._axes, indices, path_count))
        if self._decimator.has_pending_rows:
            self._decimation_timer.start()
        self.update()

    def _update_caches(self, image: SurfaceImage) -> QImage:
        """Return the background with the paths up to `index`, painting only what has changed."""
        if self._background_cache is None:
            ratio, camera = self.devicePixelRatioF(), image.camera
            size = round(camera.width * ratio), round(camera.height * ratio)
            self._background_cache = QImage(*size, QImage.Format.Format_RGB32)
            self._background_cache.setDevicePixelRatio(ratio)
            self._background_cache.fill(QColor(themes.current.surface))
            self._paths_cache = None
            with QPainter(self._background_cache) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self._paint_background(painter, image)
        if self._paths_cache is None or self.index < self._cached_index:
            self._paths_cache, self._cached_index = self._background_cache.copy(), -1
        with QPainter(self._paths_cache) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_paths(painter, self._cached_index)
        self._cached_index = self.index
        return self._paths_cache

    def _paint_background(self, painter: QPainter, image: SurfaceImage) -> None:
        paint_background(painter, image, self._names)
        points = np.reshape([landmark[1:3] for landmark in self._landmarks], (-1, 2))
        projected = zip(self._landmarks, *project_points(image, *points.T), strict=True)
        for (kind, *_), pixel, is_visible in projected:
            if np.isfinite(pixel).all() and (is_visible or kind == "minimum"):
                painter.setOpacity(1.0 if is_visible else _OCCLUDED_OPACITY)
                make_landmark_marker(kind, len(points)).draw(painter, QPointF(*pixel))
        painter.setOpacity(1.0)

    def _paint_paths(self, painter: QPainter, previous_index: int) -> None:
        for path in self._paths if previous_index < 0 else []:
            path.paint_preview(painter)
        for path in self._paths:
            path.paint_steps(painter, previous_index, self.index)

    def _paint_heads(self, painter: QPainter, image: SurfaceImage) -> None:
        runs = self._trajectories
        heads = [run.points[min(self.index, len(run.points) - 1), self._axes] for run in runs]
        projected = zip(runs, *project_points(image, *np.reshape(heads, (-1, 2)).T), strict=True)
        for run, pixel, is_visible in projected:
            if np.isfinite(pixel).all():
                painter.setOpacity(1.0 if is_visible else _OCCLUDED_OPACITY)
                make_head_marker(run, run.style).draw(painter, QPointF(*pixel))
