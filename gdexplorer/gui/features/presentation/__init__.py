"""Presentation mode, the choice of theme, and the View > Show menu."""

from gdexplorer.gui.features.presentation.presenter import Presenter, VisibilityMenu
from gdexplorer.gui.services import Feature, Services


def _install(services: Services) -> None:
    Presenter(services)
    VisibilityMenu(services)


FEATURE = Feature(install=_install)
