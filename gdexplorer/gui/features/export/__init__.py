"""The Export menu: figures, animations, iterates and scripts."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

from gdexplorer.gui.services import Feature, Menu, Services

if TYPE_CHECKING:
    from gdexplorer.gui.features.export.controller import ExportController


def add_export_menu(services: Services) -> None:
    """Add the Export submenu to the File menu."""
    menu = services.commands.menus[Menu.FILE].addMenu("&Export")

    @cache
    def get_controller() -> ExportController:
        # Imported on first use, to keep start-up fast.
        from gdexplorer.gui.features.export.controller import ExportController

        return ExportController(services, landscape_only.isChecked)

    add_command = partial(services.commands.add, menu)
    add_command("&Figure…", lambda: get_controller().export_figure(), "Ctrl+E")
    add_command("&Animation…", lambda: get_controller().export_animation())
    add_command("&Copy the figure", lambda: get_controller().copy_figure(), "Ctrl+Shift+C")
    landscape_only = menu.addAction("Show only the &landscape")
    landscape_only.setCheckable(True)
    menu.addSeparator()
    add_command("&Iterates as CSV…", lambda: get_controller().export_iterates())
    add_command("NumPy &script…", lambda: get_controller().export_script())


FEATURE = Feature(install=add_export_menu)
