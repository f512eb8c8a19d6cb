"""The landscape view, with its optional layers."""

from PySide6.QtWidgets import QVBoxLayout

from gdexplorer.gui.features.landscape.layer_menu import LayerMenu
from gdexplorer.gui.features.landscape.layered_view import LayeredLandscapeView
from gdexplorer.gui.services import Area, Feature, Menu, Services, ViewSpec


def _install(services: Services) -> None:
    view, commands = services.workspace.find_view(LayeredLandscapeView), services.commands
    commands.add(Menu.VIEW, "Fit the path", lambda: view.plot.fit_path(), "Ctrl+F")
    commands.add(Menu.VIEW, "Reset the view", lambda: view.plot.reset_view(), "Ctrl+0")
    commands.menus[Menu.VIEW].addSeparator()
    services.session.overlay_arrows_changed.connect(view.set_arrows)
    buttons = QVBoxLayout()
    buttons.setSpacing(2)
    buttons.addWidget(LayerMenu(services).button)
    buttons.addWidget(view.derivatives.button)
    view.formula_row.addLayout(buttons)


FEATURE = Feature(
    (ViewSpec("landscape", "Landscape", Area.MAIN, lambda: LayeredLandscapeView),), _install
)
