"""The Help menu: the manual, the keyboard shortcuts and the About dialog."""

from functools import partial

from PySide6.QtGui import QAction

from gdexplorer.gui.features.help import manual
from gdexplorer.gui.features.help.about import AboutDialog
from gdexplorer.gui.services import Feature, Menu, Services


def _install(services: Services) -> None:
    commands, show_page = services.commands, partial(manual.show_page, services)
    commands.add(Menu.HELP, "Teacher's guide", partial(show_page, manual.TEACHERS_GUIDE))
    commands.add(Menu.HELP, "Student's guide", partial(show_page, manual.STUDENTS_GUIDE), "F1")
    commands.add(
        Menu.HELP, "Keyboard shortcuts", partial(show_page, manual.SHORTCUTS_PAGE), "Ctrl+/"
    )
    commands.menus[Menu.HELP].addSeparator()
    about = commands.add(Menu.HELP, "About gdexplorer", lambda: AboutDialog(services.window).open())
    about.setMenuRole(QAction.MenuRole.AboutRole)


FEATURE = Feature(install=_install)
