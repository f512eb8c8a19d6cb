"""`FilesFeature`, which builds the File menu and keeps the window title up to date."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QMenu

from gdexplorer.gui.features.files.autosave import Autosave
from gdexplorer.gui.features.files.opener import Opener
from gdexplorer.gui.features.files.recent_files import RecentFiles
from gdexplorer.gui.features.files.saver import Saver
from gdexplorer.gui.model.recovery import (
    RecoveryFile,
    list_recovery_files,
    recover_orphaned_files,
)
from gdexplorer.gui.services import Menu, Services
from gdexplorer.gui.tasks.runner import Policy
from gdexplorer.gui.widgets.notifications import Banner, Toast


class FilesFeature(QObject):
    """Creates the `opener`, the `saver` and the `autosave`, and connects them to a window."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._services, session = services, services.session
        self.toast, self._recent_files = Toast(services.window), RecentFiles()
        self.autosave = Autosave(services, self.toast)
        self.opener = Opener(services, self._recent_files, self.toast)
        self.saver = Saver(services, self.autosave, self._recent_files, self.toast)
        self._add_commands()

        single_shot = Qt.ConnectionType.SingleShotConnection
        services.table_requested.connect(self.opener.prompt_for_table)
        services.columns_requested.connect(self.opener.edit_columns)
        services.close_guards.append(self.saver.confirm_close)
        services.closed.connect(self._shut_down, single_shot)
        services.documents.changed.connect(self._update_title)
        session.tasks.status_changed.connect(self.toast.set_activity)
        session.loaded.connect(self._check_for_orphaned_files, single_shot)

    def _add_commands(self) -> None:
        commands = self._services.commands
        menu = commands.menus[Menu.FILE]
        commands.add(menu, "New", self.opener.create_scene, "Ctrl+N")
        commands.add(menu, "Open…", self.opener.prompt_for_file, "Ctrl+O")
        self._recent_menu = menu.addMenu("Open recent")
        self._recent_menu.aboutToShow.connect(self._populate_recent_menu)
        self._recover_menu = menu.addMenu("Recover")
        self._recover_menu.aboutToShow.connect(self._populate_recover_menu)
        paste_action = commands.add(menu, "Paste table", self.opener.open_clipboard, "Ctrl+V")
        commands.menus[Menu.EDIT].addSeparator()
        commands.menus[Menu.EDIT].addAction(paste_action)
        menu.addSeparator()
        commands.add(menu, "Save", self.saver.save, "Ctrl+S")
        commands.add(menu, "Save as…", self.saver.save_as, "Ctrl+Shift+S")
        last_actions = [
            menu.addSeparator(),
            commands.add(menu, "Quit", self._services.window.close, "Ctrl+Q"),
        ]
        # Adding them again moves them below the commands of features installed later.
        menu.aboutToShow.connect(partial(menu.addActions, last_actions))

    def _shut_down(self) -> None:
        self._services.close_guards.clear()  # a second close event must not ask again
        self.autosave.close()

    def _populate_recent_menu(self) -> None:
        menu, paths = self._recent_menu, self._recent_files.paths
        menu.clear()
        for path in paths:
            text = f"{path.name}  ({str(path.parent)[-50:]})"
            _add_menu_item(menu, text, partial(self.opener.open_path, path))
        menu.addSeparator()
        _add_menu_item(menu, "Clear this list", self._recent_files.clear)
        menu.actions()[-1].setEnabled(bool(paths))

    def _populate_recover_menu(self) -> None:
        menu = self._recover_menu
        menu.clear()
        for file in list_recovery_files():
            open_file = partial(self._open_recovery_file, file)
            prefix = "Lesson: " * (file.kind == "lesson")
            _add_menu_item(menu, prefix + _describe_recovery_file(file), open_file)
        if menu.isEmpty():
            menu.addAction("No unsaved scenes to recover").setEnabled(False)

    def _update_title(self) -> None:
        window, state = self._services.window, self._services.documents.current
        name = state.title.replace("[*]", "[*][*]")  # escapes Qt's placeholder for the asterisk
        is_named = state.document.path or state.table
        window.setWindowTitle(f"{name}[*] – gdexplorer" if is_named else "gdexplorer[*]")
        if state.is_modified != window.isWindowModified():  # setting it notifies every widget
            window.setWindowModified(state.is_modified)

    def _check_for_orphaned_files(self) -> None:
        self._services.session.tasks.submit(
            "recover", lambda _: recover_orphaned_files(), self._offer_recovery, policy=Policy.FIFO
        )

    def _offer_recovery(self, files: list[RecoveryFile]) -> None:
        newest = {"lesson" if file.kind == "lesson" else "scene": file for file in reversed(files)}
        for kind, file in newest.items():
            text = f"The app stopped with an unsaved {kind}: {_describe_recovery_file(file)}."
            banner = Banner(text, "Recover", partial(self._open_recovery_file, file))
            self._services.workspace.add_banner(banner)

    def _open_recovery_file(self, file: RecoveryFile) -> None:
        openers = self._services.recovery_openers
        openers.get(file.path.suffix, self.opener.open_recovery_file)(file.path)


def _add_menu_item(menu: QMenu, text: str, callback: Callable[[], object]) -> None:
    """Add an item with literal `text`: Qt reads & as a mnemonic and a tab as a shortcut."""
    menu.addAction(text.replace("&", "&&").replace("\t", " ")).triggered.connect(lambda: callback())


def _describe_recovery_file(file: RecoveryFile) -> str:
    return f"{file.title}, {datetime.fromtimestamp(file.modification_time):%d %b %H:%M}"
