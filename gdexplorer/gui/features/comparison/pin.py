"""The Pin command, which keeps a run on screen while the scene changes."""

from dataclasses import replace

from PySide6.QtWidgets import QToolButton

from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.services import Menu, Services
from gdexplorer.scene import edits
from gdexplorer.scene.scene import Scene


def toggle_pin(scene: Scene, resolved: Scene) -> Scene:
    """Return `scene` without its pinned run, or else with its selected run pinned."""
    return replace(scene, pinned=None) if scene.pinned else edits.pin_selected_run(scene, resolved)


def add_pin_command(services: Services) -> None:
    """Add Pin to the Edit menu and to the transport row."""
    session = services.session

    def run_command() -> None:
        session.edit(lambda scene: toggle_pin(scene, session.resolved_scene))

    action = services.commands.add(Menu.EDIT, "Pin this run", run_command, "Ctrl+P")
    action.setCheckable(True)
    action.setIconText("Pin")
    action.setToolTip("Keep this run in grey, to compare with the next (Ctrl+P)")
    session.progressed.connect(lambda: action.setChecked(session.scene.pinned is not None))
    button = QToolButton()
    button.setDefaultAction(action)
    button.setAccessibleName("Pin")
    button.setProperty("chip", True)
    set_keyboard_focus_only(button)
    services.workspace.transport_row.addWidget(button)
