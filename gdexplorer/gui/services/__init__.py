"""The interface between the application and its features.

A feature is a package in `gdexplorer.gui.features` that defines a `Feature`, and one line in
`gdexplorer.gui.app.features`. Features reach each other only through `Services`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMainWindow

from gdexplorer.gui.model.documents import DocumentTracker
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.services.commands import Commands, Menu
from gdexplorer.gui.services.views import Area, ViewRegistryLoader, ViewSpec
from gdexplorer.gui.services.workspace import Workspace

__all__ = ["Area", "Feature", "Menu", "Services", "ViewSpec"]


class Services(QObject):
    """What one window offers to its features.

    Attributes
    ----------
    window : QMainWindow
        The parent of dialogs, and the target of event filters.
    session : Session
        The scene, its results, the playhead and the task runner.
    documents : DocumentTracker
        The file that the scene belongs to.
    commands : Commands
        The menus and their shortcuts.
    workspace : Workspace
        The layout and the views in it.
    load_views : callable
        Returns every `ViewSpec` by key. It can be sent to a helper process.
    recovery_openers : dict
        Like `file_openers`, for a file in the recovery directory.
    file_openers : dict
        The function that opens each kind of file other than scenes and tables, by lowercase suffix.
    close_guards : list
        Functions that return False to keep the window open.
    closed : Signal
        The window is closing, and the session has not yet shut down.
    scene_opening : Signal
        A scene from a file or a table is about to replace the current one.
    table_requested, columns_requested : Signal
        The user asked to open a table, or to choose other columns of the current one.
    history_quantity_requested : Signal(object)
        Asks the history view to plot a quantity of `gdexplorer.gui.plots.history_chart`.
    """

    closed = Signal()
    scene_opening = Signal()
    table_requested = Signal()
    columns_requested = Signal()
    history_quantity_requested = Signal(object)

    def __init__(
        self, window: QMainWindow, session: Session, load_views: ViewRegistryLoader
    ) -> None:
        super().__init__(window)
        self.window, self.session, self.load_views = window, session, load_views
        self.workspace = Workspace(session, load_views())
        self.commands = Commands(window, session)
        self.documents = DocumentTracker(session)
        self.file_openers: dict[str, Callable[[Path], None]] = {}
        self.recovery_openers: dict[str, Callable[[Path], None]] = {}
        self.close_guards: list[Callable[[], bool]] = []


@dataclass(frozen=True)
class Feature:
    """What a feature adds to the application.

    Attributes
    ----------
    views : tuple of ViewSpec
        Its views. They need only a session, so an export can build them without a window.
    install : callable, optional
        Adds its commands and widgets to a window whose views exist.
    """

    views: tuple[ViewSpec, ...] = ()
    install: Callable[[Services], object] | None = None
