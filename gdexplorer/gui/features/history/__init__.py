"""The history view, which plots a quantity against the iteration."""

from gdexplorer.gui.features.history.view import HistoryView
from gdexplorer.gui.services import Area, Feature, Services, ViewSpec


def _install(services: Services) -> None:
    view = services.workspace.find_view(HistoryView)
    services.history_quantity_requested.connect(view.set_quantity)


FEATURE = Feature((ViewSpec("history", "History", Area.HISTORY, lambda: HistoryView),), _install)
