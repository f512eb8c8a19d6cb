"""The Compare panel and the pinned run, which set runs side by side."""

from gdexplorer.gui.features.comparison.path_import import IMPORT_TITLE, prompt_for_path
from gdexplorer.gui.features.comparison.pin import add_pin_command
from gdexplorer.gui.services import Area, Feature, Menu, Services, ViewSpec
from gdexplorer.gui.services.views import ViewFactory


def _load_runs_panel() -> ViewFactory:
    # Deferred to keep start-up fast.
    from gdexplorer.gui.features.comparison.runs_panel import RunsPanel

    return RunsPanel


def _install(services: Services) -> None:
    add_pin_command(services)
    commands, window = services.commands, services.window
    commands.add(
        commands.menus[Menu.EDIT], IMPORT_TITLE, lambda: prompt_for_path(window, services.session)
    )


FEATURE = Feature(
    views=(
        ViewSpec(
            "race",
            "Compare",
            Area.PANEL,
            _load_runs_panel,
            30,
            is_preferred=lambda scene: len(scene.runs) > 1,
        ),
    ),
    install=_install,
)
