"""The transport bar: the buttons, scrubber and shortcuts that control the playhead."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QKeySequence, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QHBoxLayout, QLabel, QToolButton, QWidget

from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.model.playhead import Playhead
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.slider import FractionSlider

SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)

# Polygons on a 24 × 24 grid.
_ICONS = {
    "Reset": [[(4, 6), (4, 18)], [(13, 7), (7, 12), (13, 17)], [(21, 7), (15, 12), (21, 17)]],
    "Back": [[(18, 6), (18, 18)], [(14, 6), (6, 12), (14, 18)]],
    "Play": [[(8, 5), (19, 12), (8, 19)]],
    "Pause": [[(7, 6), (9, 6), (9, 18), (7, 18)], [(15, 6), (17, 6), (17, 18), (15, 18)]],
    "Step": [[(6, 6), (6, 18)], [(10, 6), (18, 12), (10, 18)]],
}


def _draw_icon(name: str, color: str) -> QIcon:
    pixmap = QPixmap(96, 96)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(4, 4)
        painter.setPen(QPen(QColor(color), 2, j=Qt.PenJoinStyle.RoundJoin))
        painter.setBrush(QColor(color))
        for polygon in _ICONS[name]:
            painter.drawPolygon([QPointF(*corner) for corner in polygon])
    return QIcon(pixmap)


class TransportBar(QWidget):
    """Controls a playhead. `actions()` lists its commands, for a menu."""

    def __init__(self, playhead: Playhead) -> None:
        super().__init__()
        self._playhead = playhead
        self._is_length_visible = True
        self.play_action = self._add_action("Play", "Space", playhead.toggle)
        self.step_action = self._add_action("Step", "Right", playhead.step_forward)
        self.back_action = self._add_action("Back", "Left", playhead.step_back)
        self.reset_action = self._add_action("Reset", "Home", playhead.reset)
        self._add_action("Go to End", "End", playhead.seek_to_end)
        self._add_action("Slower", "[", lambda: self._shift_speed(-1))
        self._add_action("Faster", "]", lambda: self._shift_speed(1))
        self.play_action.setAutoRepeat(False)

        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(4)
        self.buttons: dict[str, QToolButton] = {}
        for action in (self.reset_action, self.back_action, self.play_action, self.step_action):
            button = self.buttons[action.text()] = QToolButton()
            button.setAccessibleName(action.text())
            button.setToolTip(f"{action.text()} ({action.shortcut().toString()})")
            button.setProperty("primary", action is self.play_action)
            button.setAutoRepeat(action in (self.back_action, self.step_action))
            button.clicked.connect(action.trigger)
            set_keyboard_focus_only(button)
            row.addWidget(button)

        self.scrubber = FractionSlider("Scrubber")
        self.counter = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.counter.setTextFormat(Qt.TextFormat.PlainText)
        self.counter.setAccessibleName("Current step")
        self.speed = ValueComboBox("Speed", {speed: f"{speed:g}×" for speed in SPEEDS})
        self.speed.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToContents)
        self.speed.setToolTip("Speed ([ and ])")
        row.addSpacing(6)
        row.addWidget(self.scrubber, 1)
        row.addWidget(self.counter)
        row.addWidget(self.speed)
        self._show_speed()

        self.scrubber.sliderPressed.connect(playhead.pause)
        self.scrubber.valueChanged.connect(self._seek_to_scrubber)
        self.speed.value_selected.connect(playhead.set_speed)
        playhead.index_changed.connect(self._show_index)
        playhead.length_changed.connect(self._show_length)
        playhead.playing_changed.connect(self._show_playing)
        playhead.speed_changed.connect(self._show_speed)
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    def set_revealed(self, is_revealed: bool) -> None:
        """Show or hide the run's length, which would help a class to predict the outcome."""
        self._is_length_visible = is_revealed
        self._show_index()

    def _add_action(self, text: str, key: str, callback: Callable[[], None]) -> QAction:
        action = QAction(text, self)
        action.setShortcut(QKeySequence(key))
        action.triggered.connect(callback)
        self.addAction(action)
        return action

    def _apply_theme(self) -> None:
        theme = themes.current
        for name, button in self.buttons.items():
            button.setIcon(_draw_icon(name, theme.text))
            button.setIconSize(QSize(theme.px(20), theme.px(20)))
            button.setFixedSize(theme.px(46 if name == "Play" else 32), theme.px(32))
        self._show_playing()
        self._show_length()

    def _show_playing(self) -> None:
        name = "Pause" if self._playhead.is_playing else "Play"
        self.play_action.setText(name)
        self.buttons["Play"].setIcon(_draw_icon(name, themes.current.on_accent))
        self.buttons["Play"].setToolTip(f"{name} (Space)")

    def _show_length(self) -> None:
        # A fixed size keeps the scrubber from moving, and avoids a layout pass per frame.
        theme = themes.current
        character_count = 2 * len(f"{max(self._playhead.last_index, 100):,}") + 3
        self.counter.setFixedSize(theme.px(8.4 * character_count), theme.px(24))
        self._show_index()

    def _show_index(self) -> None:
        playhead = self._playhead
        length = f"{playhead.last_index:,}" if self._is_length_visible else "?"
        self.counter.setText(f"{playhead.index:,} / {length}")
        self.scrubber.set_fraction(playhead.timeline.to_fraction(playhead.index))

    def _seek_to_scrubber(self) -> None:
        fraction = self.scrubber.fraction
        self._playhead.seek(round(self._playhead.timeline.to_position(fraction)))
        self.scrubber.set_fraction(fraction)

    def _show_speed(self) -> None:
        self.speed.set_value(min(SPEEDS, key=lambda speed: abs(speed - self._playhead.speed)))

    def _shift_speed(self, offset: int) -> None:
        index = self.speed.currentIndex() + offset
        self._playhead.set_speed(SPEEDS[max(0, min(index, len(SPEEDS) - 1))])
