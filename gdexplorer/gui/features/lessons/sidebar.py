"""The layout of the window during a lesson: its panel in the sidebar, and each page's views."""

from PySide6.QtCore import QObject

from gdexplorer.gui.features.lessons.controller import LessonController
from gdexplorer.gui.features.lessons.page_views import get_history_quantity, get_visible_areas
from gdexplorer.gui.features.lessons.panel import LessonPanel
from gdexplorer.gui.plots.history_chart import Quantity
from gdexplorer.gui.services import Area, Services


class LessonSidebar(QObject):
    """Shows the lesson panel, and only the areas of the window that the current page needs."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._services, self._workspace = services, services.workspace
        self._previous_areas = self._workspace.visible_areas
        self.panel = LessonPanel(services.session)
        self._workspace.presenting_changed.connect(self._show_page_views)

    def open(self, controller: LessonController) -> None:
        """Show the panel, and follow the pages of `controller`."""
        if self.panel.controller is None:
            self._previous_areas = self._workspace.visible_areas
        self.panel.set_controller(controller)
        self._workspace.sidebar.set_panel(self.panel)
        controller.page_loaded.connect(self._show_page_views)
        controller.page_loaded.connect(self._move_focus)

    def close(self) -> None:
        """Hide the panel, and restore the layout from before the lesson."""
        workspace, self.panel.controller = self._workspace, None
        workspace.sidebar.set_panel(None)
        workspace.set_visible_areas(self._previous_areas)
        workspace.main_tabs.set_bar_allowed(True)
        workspace.panel_tabs.set_bar_allowed(True)
        self._services.history_quantity_requested.emit(Quantity.LOSS)
        workspace.landscape.plot.setFocus()

    def _show_page_views(self) -> None:
        if self.panel.controller is None:
            return
        page, workspace = self.panel.controller.page, self._workspace
        # The outcome would distract from a teacher, and its fixes would solve a challenge.
        shows_outcome = not (workspace.is_presenting or page.challenge)
        workspace.set_visible_areas([*get_visible_areas(page), *[Area.OUTCOME] * shows_outcome])
        workspace.main_tabs.set_bar_allowed(not workspace.is_presenting)
        workspace.panel_tabs.set_bar_allowed(not workspace.is_presenting)
        self._services.history_quantity_requested.emit(get_history_quantity(page))

    def _move_focus(self) -> None:
        """Focus the landscape, where keys move the start, unless a panel control has focus."""
        panel, plot = self.panel, self._workspace.landscape.plot
        focused = self._services.window.focusWidget()
        if not (
            focused and focused is not panel and focused.isVisible() and panel.isAncestorOf(focused)
        ):
            (plot if plot.isVisible() else panel).setFocus()
