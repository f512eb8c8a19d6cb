"""The declaration of views, and the tabs that choose between the views of one area."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QStackedWidget, QTabBar
from typing_extensions import override

from gdexplorer.gui.model.session import Session
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.scene.scene import Scene

ViewFactory = Callable[[Session], SessionView]


class Area(Enum):
    """A region of the window that holds views. The value is its title in the View menu."""

    MAIN = "Landscape"
    HISTORY = "History"
    PANEL = "Tabs"
    OUTCOME = "Outcome"


@dataclass(frozen=True)
class ViewSpec:
    """A view that a feature offers.

    Attributes
    ----------
    key : str
        A unique name. Scenes store the key of the selected main view and panel.
    title : str
        The text of its tab.
    area : Area
        `MAIN` and `PANEL` hold any number of views as tabs; the other areas hold one.
    load : callable
        Imports and returns the view's class. It is called, possibly on a pool thread, when the
        view is first shown, which keeps start-up fast.
    position : int
        The sort key of its tab.
    applies : callable
        Returns whether the view is offered for a resolved scene.
    is_preferred : callable
        Returns whether the view is selected for a resolved scene until the user selects another.
    width_percent : int
        The part of the width that a main view gets, beside the history and the panels. With 100
        they are hidden while it is displayed.
    """

    key: str
    title: str
    area: Area
    load: Callable[[], ViewFactory]
    position: int = 0
    applies: Callable[[Scene], bool] = lambda scene: True
    is_preferred: Callable[[Scene], bool] = lambda scene: False
    width_percent: int = 57


ViewRegistryLoader = Callable[[], Mapping[str, ViewSpec]]


def choose_view_key(specs: Iterable[ViewSpec], scene: Scene, requested_key: str | None) -> str:
    """Return `requested_key` if that view applies to `scene`, or else the preferred view's key."""
    offered = [spec for spec in specs if spec.applies(scene)]
    return max(offered, key=lambda spec: (spec.key == requested_key, spec.is_preferred(scene))).key


class ViewTabs(SessionView):
    """Displays one of several views, each built on first use. A single view gets no tab bar.

    The selection is stored in the field of `scene.view` that `view_field` names.
    """

    current_changed = Signal()

    def __init__(
        self, session: Session, name: str, specs: Sequence[ViewSpec], view_field: str
    ) -> None:
        super().__init__(session)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self._specs = {spec.key: spec for spec in specs}
        self._views: dict[str, SessionView] = {}
        self._view_field = view_field
        self._displayed: tuple[list[str], str] = ([], "")  # The offered keys and the selected one.
        self._is_bar_allowed = True
        self.bar = QTabBar(drawBase=False, expanding=False, elideMode=Qt.TextElideMode.ElideNone)
        self.bar.setAccessibleName(name)
        self.bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for spec in specs:
            self.bar.setTabVisible(self.bar.addTab(spec.title), False)
        self.bar.currentChanged.connect(lambda index: self.select(specs[index].key))
        self._stack = QStackedWidget()
        create_column_layout(self, [self.bar, self._stack], spacing=0)
        self.bar.hide()

    @property
    def current_key(self) -> str:
        """The key of the selected view."""
        return self._displayed[1] or next(iter(self._specs))

    @property
    def current_panel(self) -> SessionView | None:
        """The displayed view, which lags `current_key` while a view is loading."""
        view = self._stack.currentWidget()
        return view if isinstance(view, SessionView) else None

    def get_panel(self, key: str) -> SessionView:
        """Return the view with `key`, building it if necessary."""
        if key not in self._views:
            self._views[key] = self._specs[key].load()(self.session)
            self._stack.addWidget(self._views[key])
        return self._views[key]

    def select(self, key: str) -> None:
        """Display the view with `key` whenever it applies to the scene."""
        self.session.set_view(**{self._view_field: key})

    def set_bar_allowed(self, is_allowed: bool) -> None:
        """Hide the tab bar, or let it show when there is a choice."""
        self._is_bar_allowed = is_allowed
        self.bar.setVisible(is_allowed and len(self._displayed[0]) > 1)

    @override
    def show_runs(self) -> None:
        scene = self.session.resolved_scene
        offered = [key for key, spec in self._specs.items() if spec.applies(scene)]
        key = choose_view_key(self._specs.values(), scene, getattr(scene.view, self._view_field))
        if (offered, key) == self._displayed:
            return
        self._displayed = offered, key
        with QSignalBlocker(self.bar):
            for index, each in enumerate(self._specs):
                # A call that changes nothing makes Qt forget that the tabs need a new layout.
                if self.bar.isTabVisible(index) != (each in offered):
                    self.bar.setTabVisible(index, each in offered)
            self.bar.setCurrentIndex(list(self._specs).index(key))
        self.bar.updateGeometry()
        self.set_bar_allowed(self._is_bar_allowed)
        self.current_changed.emit()

        def display(_: object = None) -> None:
            self._stack.setCurrentWidget(self.get_panel(key))

        task_key = f"load {self.bar.accessibleName()}"
        self.session.tasks.cancel(task_key)
        if key in self._views:
            display()
        else:  # Importing its modules here would delay a frame.
            self.session.tasks.submit(task_key, lambda _: self._specs[key].load(), display)
