"""The layout of the window: the areas that hold views, and the slots that features fill.

::

    | banners                                 |
    | sidebar | main view      | history      |
    |         |                | panel tabs   |
    | transport row                           |
    | outcome, then status rows               |
"""

from collections.abc import Collection, Mapping
from typing import Protocol, TypeVar, runtime_checkable

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QScrollArea, QSplitter, QVBoxLayout, QWidget
from typing_extensions import override

from gdexplorer.gui.model.session import Session
from gdexplorer.gui.plots.landscape import LandscapePlot
from gdexplorer.gui.services.views import Area, ViewSpec, ViewTabs
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.fields import create_column_layout
from gdexplorer.gui.widgets.session_view import SessionView
from gdexplorer.gui.widgets.transport import TransportBar

_View = TypeVar("_View")

_SIDEBAR_WIDTH, _SIDEBAR_WIDTH_WITH_PANEL = 256, 310
_MAX_CONTROLS_FRACTION = 0.45  # Of the sidebar's height, under a panel. Taller controls scroll.
_MAX_WIDGET_SIZE = 2**24 - 1  # QWIDGETSIZE_MAX
_DOCKED_SIZES = [3200, 6800]  # The relative heights of the history and a docked panel.


@runtime_checkable
class LandscapeHost(Protocol):
    """What other features may use of the landscape view."""

    @property
    def plot(self) -> LandscapePlot:
        """The contour plot, or the curve of a function of one variable."""

    @property
    def view_ranges(self) -> tuple[tuple[float, float], ...] | None:
        """The visible range of each axis, as a scene stores it."""


class Workspace(QWidget):
    """The window's central widget.

    Attributes
    ----------
    views : mapping
        Every feature's `ViewSpec`, by key.
    sidebar : Sidebar
        The left column.
    transport_row : QHBoxLayout
        Features may append buttons after the transport bar.
    areas_changed, presenting_changed : Signal
        `visible_areas` or `is_presenting` has changed.
    """

    areas_changed = Signal()
    presenting_changed = Signal()

    def __init__(self, session: Session, views: Mapping[str, ViewSpec]) -> None:
        super().__init__()
        self.views = views
        self.visible_areas = frozenset(Area)
        self.is_presenting = False
        ordered = sorted(views.values(), key=lambda spec: spec.position)
        specs = {area: [spec for spec in ordered if spec.area is area] for area in Area}
        self.main_tabs = ViewTabs(session, "Main views", specs[Area.MAIN], "main")
        self.main_tabs.get_panel(self.main_tabs.current_key)
        self.history = specs[Area.HISTORY][0].load()(session)
        self.panel_tabs = ViewTabs(session, "Panels", specs[Area.PANEL], "panel")
        self.transport = TransportBar(session.playhead)
        outcome = specs[Area.OUTCOME][0].load()(session)
        panel_area = QWidget()
        self._panel_layout = create_column_layout(panel_area, [self.panel_tabs])
        self._area_widgets = dict(
            zip(Area, (self.main_tabs, self.history, panel_area, outcome), strict=True)
        )
        self._undocked_sizes: list[int] = []

        self.side = _create_splitter(Qt.Orientation.Vertical, {self.history: 44, panel_area: 56})
        self._main_percent = percent = views[self.main_tabs.current_key].width_percent
        self.splitter = _create_splitter(
            Qt.Orientation.Horizontal, {self.main_tabs: percent, self.side: 100 - percent}
        )
        self.main_tabs.current_changed.connect(self._resize_main_area)
        self.sidebar = Sidebar(self.splitter)
        views_row = QHBoxLayout()
        views_row.setContentsMargins(0, 4, 8, 0)
        views_row.addLayout(self.sidebar)
        views_row.addWidget(self.splitter, 1)
        self.transport_row = QHBoxLayout()
        self.transport_row.setContentsMargins(8, 6, 12, 4)
        self.transport_row.setSpacing(8)
        self.transport_row.addWidget(self.transport, 1)
        self._rows = create_column_layout(self, [], spacing=0)
        self._rows.addLayout(views_row, 1)
        self._rows.addLayout(self.transport_row)
        self._rows.addWidget(outcome)
        for signal in (session.progressed, session.playhead_moved):
            signal.connect(lambda: self.transport.set_revealed(session.is_revealed))

    @property
    def landscape(self) -> LandscapeHost:
        """The landscape view, whether or not it is the displayed main view."""
        view = self.main_tabs.get_panel("landscape")
        assert isinstance(view, LandscapeHost)
        return view

    def find_view(self, view_class: type[_View]) -> _View:
        """Return the view of class `view_class`, which must have been built."""
        return next(view for view in self.findChildren(SessionView) if isinstance(view, view_class))

    def get_visible_views(self) -> dict[str, SessionView]:
        """Return the view that each visible area displays, by key."""
        views = {tabs.current_key: tabs.current_panel for tabs in (self.main_tabs, self.panel_tabs)}
        views |= {key: self.history for key in self.views if self.views[key].area is Area.HISTORY}
        return {key: view for key, view in views.items() if view and view.isVisible()}

    def set_visible_areas(self, areas: Collection[Area]) -> None:
        """Show exactly `areas`. The others give up their space."""
        self.visible_areas = frozenset(areas)
        for area, widget in self._area_widgets.items():
            widget.setVisible(area in areas)
        self._resize_main_area()
        self.areas_changed.emit()

    def set_presenting(self, is_presenting: bool) -> None:
        """Record whether the window is in presentation mode."""
        self.is_presenting = is_presenting
        self.presenting_changed.emit()

    def add_banner(self, banner: QWidget) -> None:
        """Add a full-width row at the top of the window."""
        self._rows.insertWidget(0, banner)

    def add_status_row(self, row: QWidget) -> None:
        """Add a full-width row at the bottom of the window."""
        self._rows.addWidget(row)

    def dock_panel(self, panel: QWidget) -> None:
        """Show `panel`, which scenes do not store, in place of the panel tabs."""
        self.set_visible_areas(self.visible_areas | {Area.MAIN, Area.PANEL})
        if not self.panel_tabs.isHidden():
            self._undocked_sizes = self.side.sizes()
            self.panel_tabs.hide()
            self._panel_layout.addWidget(panel)
            panel.show()
            self._resize_main_area()
            self.side.setSizes(_DOCKED_SIZES)

    def undock_panel(self, panel: QWidget) -> None:
        """Hide `panel` and restore the panel tabs."""
        panel.hide()
        self.panel_tabs.show()
        self._resize_main_area()
        if all(self._undocked_sizes):
            self.side.setSizes(self._undocked_sizes)

    def _resize_main_area(self) -> None:
        """Give the main view its width. Between views of equal widths, the user's setting stays."""
        percent = self.views[self.main_tabs.current_key].width_percent
        areas, has_docked_panel = self.visible_areas, self.panel_tabs.isHidden()
        is_covered = percent == 100 and Area.MAIN in areas and not has_docked_panel
        self.side.setVisible(bool(areas & {Area.HISTORY, Area.PANEL}) and not is_covered)
        if percent not in (self._main_percent, 100):
            self._main_percent = percent
            _set_weights(self.splitter, [percent, 100 - percent])


class Sidebar(QVBoxLayout):
    """The left column: the controls, and optionally a panel above them.

    Attributes
    ----------
    button_row : QHBoxLayout
        The row of buttons under the main controls, to which features may append.
    """

    def __init__(self, neighbor: QWidget) -> None:
        super().__init__()
        self.setContentsMargins(0, 0, 0, 0)
        self.button_row = QHBoxLayout()
        self._neighbor = neighbor  # Has the height that is available to the sidebar.
        self._controls: QScrollArea | None = None
        self._panel: QWidget | None = None

    def set_controls(self, controls: QScrollArea) -> None:
        """Add the controls, whose size the sidebar then manages."""
        self._controls = controls
        self.addWidget(controls)
        for watched in filter(None, (controls.widget(), self._neighbor)):
            watched.installEventFilter(self)
        themes.changed.connect(self._resize_widgets)
        self._resize_widgets()

    def set_panel(self, panel: QWidget | None) -> None:
        """Show `panel` above the controls, in place of any other panel."""
        if self._panel:
            self._panel.hide()
            self.removeWidget(self._panel)
        self._panel = panel
        if panel:
            self.insertWidget(0, panel, 1)
            panel.show()
        self._resize_widgets()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize) and self._panel:
            self._resize_widgets()
        return False

    def _resize_widgets(self) -> None:
        controls = self._controls
        content = controls.widget() if controls else None
        assert controls and content
        width = themes.current.px(_SIDEBAR_WIDTH_WITH_PANEL if self._panel else _SIDEBAR_WIDTH)
        controls.setFixedWidth(width)
        if self._panel:
            self._panel.setFixedWidth(width)
            height = max(content.heightForWidth(width), content.sizeHint().height())
            max_height = round(_MAX_CONTROLS_FRACTION * self._neighbor.height())
            controls.setFixedHeight(min(height, max_height))
        else:
            controls.setMinimumHeight(0)
            controls.setMaximumHeight(_MAX_WIDGET_SIZE)


def _create_splitter(orientation: Qt.Orientation, weights: Mapping[QWidget, int]) -> QSplitter:
    splitter = QSplitter(orientation, handleWidth=6)
    for widget in weights:
        splitter.addWidget(widget)
    _set_weights(splitter, list(weights.values()))
    return splitter


def _set_weights(splitter: QSplitter, weights: list[int]) -> None:
    for index, weight in enumerate(weights):
        splitter.setStretchFactor(index, weight)
    splitter.setSizes([100 * weight for weight in weights])
