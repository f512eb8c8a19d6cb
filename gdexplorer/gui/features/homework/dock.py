"""The dock that shows the homework panel in place of the tabs, and frames the student's path."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QDropEvent
from typing_extensions import override

from gdexplorer.gui.features.homework.inputs import get_local_paths
from gdexplorer.gui.features.homework.panel import HomeworkPanel
from gdexplorer.gui.model.documents import Document
from gdexplorer.gui.services import Services
from gdexplorer.scene.scene import Scene

_MAX_EXTENSION, _MARGIN = 1.2, 0.12  # fractions of the default view's span


class HomeworkDock(QObject):
    """Owns the homework panel, and connects it to the window."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._services = services
        self._window, self._workspace = services.window, services.workspace
        self.panel = HomeworkPanel(services.session)
        self.panel.close_requested.connect(self.close)
        self.panel.overlay_shown.connect(self._widen_view)
        self._widened_range: object = None
        self._window.installEventFilter(self)

    def open(self) -> None:
        """Show the panel and focus its input."""
        self._workspace.dock_panel(self.panel)
        self.panel.focus_current_page()

    def open_class_files(self) -> None:
        """Show the panel and a dialog for the files to grade."""
        self.open()
        self.panel.files.choose_files()

    def show_submission(self, scene: Scene, file: Path) -> None:
        """Open a student's variant, and draw their file's path beside the true one."""
        self._services.scene_opening.emit()
        self._services.documents.load(scene, Document(scene))
        self.open()
        self.panel.files.open_paths([file])
        self._window.activateWindow()

    def close(self) -> None:
        """Hide the panel, and restore the tabs and the landscape's view."""
        self._workspace.landscape.plot.setFocus()
        self._workspace.undock_panel(self.panel)
        self._restore_view()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Grade files that are dropped on the panel, which the window would open as data."""
        if not (isinstance(event, QDropEvent) and event.type() == QEvent.Type.Drop):
            return False
        position = self.panel.mapFrom(self._window, event.position().toPoint())
        paths = get_local_paths(event.mimeData())
        if not (paths and self.panel.isVisible() and self.panel.rect().contains(position)):
            return False
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.panel.files.open_paths(paths)
        return True

    def _widen_view(self) -> None:
        """Extend the default view to include the student's path, up to `_MAX_EXTENSION`."""
        session, plot = self.panel.session, self._workspace.landscape.plot
        if session.is_dragging:
            return
        self._restore_view()
        overlays = [path for path in plot.paths if path.trajectory in session.overlay_tracks]
        if not (overlays and plot.is_at_home):
            return
        points, (low, high) = np.transpose(overlays[0].values), np.transpose(plot.requested_range)
        span = high - low
        is_near = (
            (low - _MAX_EXTENSION * span < points) & (points < high + _MAX_EXTENSION * span)
        ).all(axis=1)
        near = points[np.logical_and.accumulate(is_near)]
        if ((near < low) | (near > high)).any():
            low = np.minimum(low, near.min(axis=0) - _MARGIN * span)
            high = np.maximum(high, near.max(axis=0) + _MARGIN * span)
            plot.set_view_range((low[0], high[0]), (low[1], high[1]))
            self._widened_range = plot.requested_range

    def _restore_view(self) -> None:
        plot = self._workspace.landscape.plot
        if plot.requested_range == self._widened_range:
            plot.reset_view()
