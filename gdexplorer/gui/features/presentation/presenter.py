"""Full-screen presentation with large type, the theme menu, and the visibility menu."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QShortcut
from PySide6.QtWidgets import QApplication, QMenu, QToolButton
from typing_extensions import override

from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.model.settings import load_settings, update_settings
from gdexplorer.gui.services import Area, Menu, Services
from gdexplorer.gui.theme import DARK, LIGHT, apply_theme, themes
from gdexplorer.scene.scene import CONTROLS

_REFERENCE_SCREEN = QSize(1280, 720)
_REFERENCE_SCALE = 1.3
_THEME_TITLES = {"system": "Same as the system", "light": "Light", "dark": "Dark"}


def compute_presentation_scale(screen: QSize) -> float:
    """Return the theme scale at which `screen` shows as much as a 1280×720 projector does."""
    ratio = min(
        screen.width() / _REFERENCE_SCREEN.width(), screen.height() / _REFERENCE_SCREEN.height()
    )
    return round(_REFERENCE_SCALE * ratio, 2)


class Presenter(QObject):
    """Switches presentation mode, and applies the selected theme at the scale of that mode."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._window, self._workspace = services.window, services.workspace
        self._menus = services.commands.menus
        self._windowed_state = Qt.WindowState.WindowNoState
        saved_name = load_settings().theme
        self._theme_name = saved_name if saved_name in _THEME_TITLES else "system"
        self._menu_button: QToolButton | None = None

        self._menus[Menu.VIEW].addSeparator()
        self._action = services.commands.add(Menu.VIEW, "Present", self.toggle, "F5", "F11")
        self._action.setCheckable(True)
        self._escape = QShortcut(Qt.Key.Key_Escape, self._window, self.toggle)
        self._escape.setEnabled(False)
        theme_menu, group = self._menus[Menu.VIEW].addMenu("Theme"), QActionGroup(self)
        for name, title in _THEME_TITLES.items():
            action = QAction(title, group, checkable=True, checked=name == self._theme_name)
            action.triggered.connect(partial(self._select_theme, name))
            theme_menu.addAction(action)
        QApplication.styleHints().colorSchemeChanged.connect(self._update_theme)
        services.closed.connect(lambda: self._set_presenting(False))
        self._window.installEventFilter(self)
        self._update_theme()

    def toggle(self) -> None:
        """Enter or leave presentation mode."""
        if self._workspace.is_presenting:
            self._set_presenting(False)
            self._window.setWindowState(self._windowed_state)
        else:
            self._windowed_state = self._window.windowState()
            self._window.showFullScreen()
            self._set_presenting(True)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowStateChange and not self._window.isFullScreen():
            self._set_presenting(False)  # The window manager can also end full screen.
        elif event.type() == QEvent.Type.Resize and self._workspace.is_presenting:
            self._update_theme()  # The window has moved to another screen.
        return False

    def _set_presenting(self, is_presenting: bool) -> None:
        if is_presenting == self._workspace.is_presenting:
            return
        self._action.setChecked(is_presenting)
        self._escape.setEnabled(is_presenting)
        self._window.menuBar().setVisible(not is_presenting)
        self._menu_button = self._menu_button or self._create_menu_button()
        self._menu_button.setVisible(is_presenting)
        self._workspace.set_presenting(is_presenting)
        self._update_theme()

    def _create_menu_button(self) -> QToolButton:
        """Create the button that replaces the menu bar, to save the bar's height."""
        button = QToolButton()
        button.setText("Menu")
        button.setAccessibleName("Menu")
        button.setToolTip("The menus (F10). Esc stops presenting.")
        button.setProperty("chip", True)
        button.setShortcut("F10")
        set_keyboard_focus_only(button)
        menu = QMenu(button)
        menu.addAction("Stop presenting\tEsc", self.toggle)
        menu.addActions([submenu.menuAction() for submenu in self._menus.values()])
        button.clicked.connect(lambda: menu.popup(button.mapToGlobal(button.rect().topLeft())))
        self._workspace.transport_row.addWidget(button)
        return button

    def _select_theme(self, name: str) -> None:
        self._theme_name = name
        update_settings(theme=name)
        self._update_theme()

    def _update_theme(self) -> None:
        is_system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        is_dark = is_system_dark if self._theme_name == "system" else self._theme_name == "dark"
        theme = DARK if is_dark else LIGHT
        if self._workspace.is_presenting:
            theme = theme.with_scale(compute_presentation_scale(self._window.screen().size()))
        if theme != themes.current:
            app = QApplication.instance()
            assert isinstance(app, QApplication)
            apply_theme(app, theme)


class VisibilityMenu(QObject):
    """View > Show: a check mark for each main control and each area of the window."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._session, self._workspace = services.session, services.workspace
        self._menu = services.commands.menus[Menu.VIEW].addMenu("Show")
        self._controls = {name: self._add_item(name.replace("_", " ")) for name in CONTROLS}
        self._menu.addSeparator()
        self._areas = {area: self._add_item(area.value) for area in Area}
        self._session.scene_changed.connect(self._update_check_marks)
        self._workspace.areas_changed.connect(self._update_check_marks)

    def _add_item(self, title: str) -> QAction:
        action = QAction(title.capitalize(), self, checkable=True, checked=True)
        action.triggered.connect(self._apply_check_marks)
        self._menu.addAction(action)
        return action

    def _apply_check_marks(self) -> None:
        hidden = tuple(name for name, action in self._controls.items() if not action.isChecked())
        areas = [area for area, action in self._areas.items() if action.isChecked()]
        self._session.set_view(hidden_controls=hidden)
        self._workspace.set_visible_areas(areas)

    def _update_check_marks(self) -> None:
        for name, action in self._controls.items():
            action.setChecked(name not in self._session.scene.view.hidden_controls)
        for area, action in self._areas.items():
            action.setChecked(area in self._workspace.visible_areas)
