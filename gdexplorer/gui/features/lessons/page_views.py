"""The conversion between a page's `show` list and the areas of the window."""

from gdexplorer.gui.plots.history_chart import HistoryOptions, Quantity
from gdexplorer.gui.services import Area
from gdexplorer.gui.services.workspace import Workspace
from gdexplorer.lessons.lesson import HISTORY_VIEWS, Page


def get_visible_areas(page: Page) -> list[Area]:
    """Return the areas in which `page` shows a view."""
    visibility = {
        Area.MAIN: page.scene.view.main is not None,
        Area.HISTORY: any(name in HISTORY_VIEWS for name in page.views),
        Area.PANEL: page.scene.view.panel is not None,
    }
    return [area for area, is_visible in visibility.items() if is_visible]


def get_history_quantity(page: Page) -> Quantity:
    """Return what the history plots on `page`. Its key is the member's name in lowercase."""
    names = (name.upper() for name in page.views if name in HISTORY_VIEWS)
    return Quantity[next(names, Quantity.LOSS.name)]


def get_visible_view_names(workspace: Workspace) -> list[str]:
    """Return the `show` list of a page that looks as `workspace` does now."""
    options = workspace.history.get_state()
    assert isinstance(options, HistoryOptions)
    names = {
        Area.MAIN: workspace.main_tabs.current_key,
        Area.HISTORY: options.quantity.name.lower(),
        Area.PANEL: workspace.panel_tabs.current_key,
    }
    return [name for area, name in names.items() if area in workspace.visible_areas]
