"""The main window, which creates the session and the services and installs the features."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QCloseEvent, QPaintEvent
from PySide6.QtWidgets import QMainWindow
from typing_extensions import override

from gdexplorer.gui.app.features import FEATURES, get_views
from gdexplorer.gui.features.controls.panel import ControlsPanel
from gdexplorer.gui.features.history.view import HistoryView
from gdexplorer.gui.features.landscape.view import LandscapeView
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.services import Menu, Services
from gdexplorer.gui.theme import load_app_icon
from gdexplorer.scene import edits
from gdexplorer.scene.scene import Scene


class MainWindow(QMainWindow):
    """One window on one session. Its attributes serve the self-test, tests and benchmarks."""

    def __init__(self, scene: Scene | None = None) -> None:
        super().__init__()
        self.setWindowTitle("gdexplorer")
        self.setWindowIcon(load_app_icon())
        self.session = Session(scene or edits.OPENING_SCENE, self)
        self.services = services = Services(self, self.session, get_views)
        self.menus, self.close_guards = services.commands.menus, services.close_guards
        workspace = services.workspace
        self.setCentralWidget(workspace)
        self.menus[Menu.PLAY].addActions(workspace.transport.actions())
        for feature in FEATURES:
            if feature.install:
                feature.install(services)
        self.landscape = workspace.find_view(LandscapeView)
        self.history = workspace.find_view(HistoryView)
        self.tabs = workspace.panel_tabs
        (self.controls,) = self.findChildren(ControlsPanel)
        self.resize(1280, 720)
        self.landscape.plot.setFocus()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.session.is_started:  # The first paint must not wait for the engine to load.
            QTimer.singleShot(0, self.session, self.session.start)

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        if not all(can_close() for can_close in self.close_guards):
            event.ignore()
            return
        self.services.closed.emit()
        self.session.shutdown()
        super().closeEvent(event)
