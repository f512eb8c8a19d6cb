"""A combo box whose items stand for values."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QStandardItemModel, QWheelEvent
from PySide6.QtWidgets import QComboBox
from typing_extensions import override

_Value = TypeVar("_Value", bound=Hashable)


class GroupHeading(str):
    """The value of an item that titles the items below it and cannot be selected."""


class ValueComboBox(QComboBox):
    """A combo box that emits `value_selected` for the user's selections only.

    Parameters
    ----------
    name : str
        The accessible name.
    options : mapping, optional
        The text of each value's item.
    """

    value_selected = Signal(object)

    def __init__(self, name: str, options: Mapping[_Value, str] | None = None) -> None:
        super().__init__(maxVisibleItems=22, minimumContentsLength=4)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # Space must still play after a click.
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._options: dict[Hashable, str] = {}
        self.set_options(options or {})
        self.currentIndexChanged.connect(self._emit_value)

    @property
    def value(self) -> Any:
        """The selected value, or None."""
        return list(self._options)[self.currentIndex()] if self.currentIndex() >= 0 else None

    def set_options(self, options: Mapping[_Value, str]) -> None:
        """Replace the items, unless `options` equals the current ones."""
        if list(options.items()) == list(self._options.items()):
            return
        self._options = dict(options.items())
        with QSignalBlocker(self):
            self.clear()
            self.addItems(list(options.values()))
            model = self.model()
            assert isinstance(model, QStandardItemModel)
            for row, value in enumerate(options):
                if isinstance(value, GroupHeading):
                    font = model.item(row).font()
                    font.setBold(True)
                    model.item(row).setFont(font)
                    model.item(row).setEnabled(False)

    def set_value(self, value: Hashable) -> None:
        """Select `value`, or nothing if it is not an option, without emitting a signal."""
        with QSignalBlocker(self):
            self.setCurrentIndex(list(self._options).index(value) if value in self._options else -1)

    @override
    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 30)
        super().showPopup()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the parent must not change the selection.

    def _emit_value(self) -> None:
        self.value_selected.emit(self.value)
