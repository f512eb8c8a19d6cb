"""The button and menu commands that switch the scene's layers on and off."""

from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from gdexplorer.gui.services import Menu, Services
from gdexplorer.gui.widgets.basic import create_button
from gdexplorer.scene.scene import LAYERS

_TITLES = {
    "critical-points": "Critical points",
    "gradient-field": "Gradient field",
    "curvature": "Curvature",
    "basins": "Basin map",
    "surface": "3-D surface",
}


class LayerMenu(QMenu):
    """A checkable command for each layer, in the View menu and in the menu of `button`."""

    def __init__(self, services: Services) -> None:
        super().__init__(services.window)
        self._session, commands = services.session, services.commands
        self._main_tabs = services.workspace.main_tabs
        self._actions: dict[str, QAction] = {}
        self.button = create_button("Layers", style="chip")
        self.button.setStyleSheet("QPushButton::menu-indicator { width: 0; }")
        self.button.setMenu(self)
        for number, name in enumerate(LAYERS, 1):
            toggle = partial(self._toggle_layer, name)
            self._actions[name] = commands.add(Menu.VIEW, _TITLES[name], toggle, f"Ctrl+{number}")
            self._actions[name].setCheckable(True)
            self.addAction(self._actions[name])
        commands.menus[Menu.VIEW].addSeparator()
        self._session.scene_changed.connect(self._update_actions)
        self._update_actions()

    def _toggle_layer(self, name: str) -> None:
        enabled = set(self._session.scene.view.layers) ^ {name}
        self._session.set_view(layers=tuple(each for each in LAYERS if each in enabled))
        if name in enabled and self._main_tabs.current_key != "landscape":
            self._main_tabs.select("landscape")  # or the command would seem to do nothing

    def _update_actions(self) -> None:
        enabled = self._session.scene.view.layers
        self.button.setText(f"Layers ({len(enabled)})" if enabled else "Layers")
        if self.button.parentWidget():  # A lesson page gives its width to the formula.
            self.button.setVisible("more" not in self._session.scene.view.hidden_controls)
        for name, action in self._actions.items():
            action.setChecked(name in enabled)
