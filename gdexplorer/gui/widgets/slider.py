"""A slider over the unit interval, and labeled tick marks for it."""

from PySide6.QtCore import QEvent, QPointF, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSlider, QStyle, QStyleOptionSlider, QWidget
from typing_extensions import override

from gdexplorer.gui.theme import themes

_RESOLUTION = 2000


class FractionSlider(QSlider):
    """A horizontal slider from 0 to 1 whose handle jumps to a click."""

    def __init__(self, name: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setAccessibleName(name)
        self.setRange(0, _RESOLUTION)
        self.setSingleStep(_RESOLUTION // 100)
        self.setPageStep(_RESOLUTION // 10)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    @property
    def fraction(self) -> float:
        """The position of the handle."""
        return self.value() / _RESOLUTION

    def set_fraction(self, fraction: float) -> None:
        """Move the handle without emitting a signal, unless the user is dragging it."""
        if not self.isSliderDown():
            with QSignalBlocker(self):
                self.setValue(round(fraction * _RESOLUTION))

    def fraction_to_x(self, fraction: float) -> float:
        """Return the x coordinate of the handle's center at `fraction`."""
        handle_width = self._get_handle_rect().width()
        return handle_width / 2 + fraction * (self.width() - handle_width)

    def _get_handle_rect(self) -> QRectF:
        option = QStyleOptionSlider()
        self.initStyleOption(option)
        control, part = QStyle.ComplexControl.CC_Slider, QStyle.SubControl.SC_SliderHandle
        return QRectF(self.style().subControlRect(control, option, part, self))

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            if not self._get_handle_rect().contains(event.position()):
                self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            left, right = self.fraction_to_x(0), self.fraction_to_x(1)
            self.setValue(round((event.position().x() - left) / max(right - left, 1) * _RESOLUTION))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)

    @override
    def wheelEvent(self, event: QEvent) -> None:
        event.ignore()  # Scrolling the parent must not change the value.


class SliderMarks(QWidget):
    """A strip of labeled ticks under a slider."""

    def __init__(self, slider: FractionSlider) -> None:
        super().__init__()
        self._slider = slider
        self._marks: list[tuple[float, str]] = []
        themes.changed.connect(self._apply_theme)
        self._apply_theme()
        self.hide()

    def set_marks(self, marks: list[tuple[float, str]]) -> None:
        """Show `(fraction, label)` pairs. Those outside the slider's range are omitted."""
        self._marks = sorted(mark for mark in marks if 0 <= mark[0] <= 1)
        self.setVisible(bool(marks))
        self.update()

    def _apply_theme(self) -> None:
        self.setFixedHeight(themes.current.px(20))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        theme = themes.current
        tick_length, gap = theme.px(5), theme.px(6)
        metrics = QFontMetricsF(theme.font(11))
        widths = [metrics.horizontalAdvance(label) + gap for _, label in self._marks]
        min_left = 0.0
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.font(11))
            painter.setPen(QPen(QColor(theme.muted), 1.5 * theme.scale))
            for index, (fraction, label) in enumerate(self._marks):
                x = self._slider.fraction_to_x(fraction)
                painter.drawLine(QPointF(x, 0), QPointF(x, tick_length))
                left = x - (widths[index] - gap) / 2
                if index + 1 < len(widths):  # Shift left to leave space for a close neighbor.
                    midpoint = (x + self._slider.fraction_to_x(self._marks[index + 1][0])) / 2
                    left = min(left, midpoint - widths[index] + gap / 2)
                left = max(min_left, min(left, self.width() - sum(widths[index:]) + gap))
                painter.drawText(QPointF(left, tick_length + metrics.ascent()), label)
                min_left = left + widths[index]
