"""The controls in the sidebar, which edit the scene."""

from gdexplorer.gui.features.controls.panel import ControlsPanel
from gdexplorer.gui.services import Feature, Services


def _install(services: Services) -> None:
    sidebar = services.workspace.sidebar
    panel = ControlsPanel(services.session, sidebar.button_row)
    sidebar.set_controls(panel)
    panel.function.table_requested.connect(services.table_requested)
    panel.columns_requested.connect(services.columns_requested)


FEATURE = Feature(install=_install)
