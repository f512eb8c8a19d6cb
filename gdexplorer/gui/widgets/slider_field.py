"""A numeric field with a logarithmic slider."""

import math

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QWidget

from gdexplorer.gui.focus import set_keyboard_focus_only
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import MessageLabel, set_style_property
from gdexplorer.gui.widgets.fields import INLINE_BOX_WIDTH, Debouncer, create_column_layout
from gdexplorer.gui.widgets.slider import FractionSlider, SliderMarks
from gdexplorer.number_text import try_parse_number


class SliderField(QWidget):
    """A positive number that can be typed or dragged.

    Any typed number is emitted. The receiver validates it and calls `set_error`.

    Parameters
    ----------
    name : str
        The label and accessible name.
    low, high : float
        The slider's default range, which shifts to include a value outside it.
    is_integer : bool
        Whether only whole numbers are accepted.
    maximum : float
        The limit of that shift.
    """

    value_changed = Signal(object)  # An int if `is_integer`, otherwise a float.
    drag_started = Signal()
    drag_finished = Signal()

    def __init__(
        self, name: str, low: float, high: float, is_integer: bool = False, maximum: float = 1e300
    ) -> None:
        super().__init__()
        self.value = low
        self._is_integer = is_integer
        self._exponent_limits = (0.0 if is_integer else -300.0, math.log10(maximum))
        self._default_exponents = self._exponents = (math.log10(low), math.log10(high))
        self._marks: list[tuple[float, str]] = []

        self.box = QLineEdit(alignment=Qt.AlignmentFlag.AlignRight, maxLength=40)
        self.box.setAccessibleName(name)
        self.label = QLabel(name, textFormat=Qt.TextFormat.PlainText)
        self.label.setProperty("heading", True)
        self.slider = FractionSlider(f"{name} slider")
        set_keyboard_focus_only(self.slider)
        self.message = MessageLabel(f"{name} message")
        self._mark_strip = SliderMarks(self.slider)
        self._debouncer = Debouncer(self)

        row = QHBoxLayout()
        row.addWidget(self.label, 1)
        row.addWidget(self.box)
        create_column_layout(self, [self.slider, self._mark_strip, self.message], 2).insertLayout(
            0, row
        )

        self.box.textEdited.connect(self._debouncer.restart)
        self.box.editingFinished.connect(self._finish_typing)
        self._debouncer.triggered.connect(self._commit_text)
        self.slider.valueChanged.connect(self._commit_slider)
        self.slider.sliderPressed.connect(self.drag_started)
        self.slider.sliderReleased.connect(self.drag_finished)
        themes.changed.connect(self._apply_theme)
        self._apply_theme()
        self.set_value(low)

    def set_value(self, value: float) -> None:
        """Display `value` without emitting it. Text that is still being typed is kept."""
        if value != self.value or not (self.box.hasFocus() and self.box.isModified()):
            self._debouncer.cancel()
            self.box.setText(f"{int(value):,}" if self._is_integer else f"{value:.12g}")
            self.box.setCursorPosition(0)
            self.set_error("")
        self.value = value
        self._update_slider()

    def set_error(self, message: str) -> None:
        """Show `message` and mark the text as invalid. An empty message clears both."""
        self.message.setText(message)
        set_style_property(self.box, "invalid", bool(message))

    def set_marks(self, marks: list[tuple[float, str]]) -> None:
        """Show a tick under the slider for each `(value, label)` pair."""
        self._marks = [(value, label) for value, label in marks if value > 0]
        self._mark_strip.set_marks(
            [(self._to_fraction(value), label) for value, label in self._marks]
        )

    def _apply_theme(self) -> None:
        self.box.setFixedWidth(themes.current.px(INLINE_BOX_WIDTH))

    def _to_fraction(self, value: float) -> float:
        low, high = self._exponents
        return (math.log10(value) - low) / (high - low)

    def _update_slider(self) -> None:
        if not 0 < self.value < math.inf:
            return
        if not -1e-9 <= self._to_fraction(self.value) <= 1 + 1e-9:
            exponent = math.log10(self.value)
            low, high = self._default_exponents
            span = high - low
            if not low <= exponent <= high:
                low = max(
                    self._exponent_limits[0],
                    min(round(exponent - span / 2), self._exponent_limits[1] - span),
                )
            self._exponents = (low, low + span)
            self.set_marks(self._marks)
        self.slider.set_fraction(self._to_fraction(self.value))

    def _commit_slider(self) -> None:
        low, high = self._exponents
        exact = 10 ** (low + self.slider.fraction * (high - low))
        # Keep a third digit only where two would change in increments of more than 5%.
        value = float(f"{exact:.3g}" if f"{exact:e}"[0] == "1" else f"{exact:.2g}")
        value = round(value) if self._is_integer else value
        if value != self.value:
            fraction = self.slider.fraction
            self.set_value(value)
            self.value_changed.emit(value)
            self.slider.set_fraction(fraction)  # Otherwise rounding would undo an arrow key.

    def _finish_typing(self) -> None:
        self._debouncer.flush()
        self.box.setModified(False)

    def _commit_text(self) -> None:
        value = try_parse_number(self.box.text(), self._is_integer)
        if (
            value is None
            or not math.isfinite(value)
            or (self._is_integer and not value.is_integer())
        ):
            self.set_error(
                "Type a whole number, such as 500."
                if self._is_integer
                else "Type a number, such as 0.05 or 1e-3."
            )
            return
        self.value = int(value) if self._is_integer else value
        self.set_error("")
        self._update_slider()
        self.value_changed.emit(self.value)
