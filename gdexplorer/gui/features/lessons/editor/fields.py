"""The editor's fields. Each shows one stored value, and reports the user's edits of it."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLineEdit, QMenu, QPlainTextEdit, QWidget
from typing_extensions import override

from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import create_button
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.gui.widgets.fields import Field


class ValueField(Field):
    """A field for one key of a lesson. `edited` has the new value, or None to delete the key."""

    edited = Signal(object)

    def show_value(self, value: object) -> None:
        """Display `value`, which comes from a file and so may have any type."""
        raise NotImplementedError


class UndoKeyFilter(QObject):
    """Leaves the Undo and Redo keys to the window, whose history covers all fields."""

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        keys = QKeySequence.StandardKey
        return (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and (event.matches(keys.Undo) or event.matches(keys.Redo))
        )


def create_line_edit(name: str, placeholder: str = "") -> QLineEdit:
    """Create a line edit that takes part in the window's undo history."""
    box = QLineEdit(placeholderText=placeholder)
    box.setAccessibleName(name)
    box.installEventFilter(UndoKeyFilter(box))
    return box


def show_line(box: QLineEdit, value: object) -> None:
    """Display `value`, unless `box` already holds it apart from the spaces around it."""
    text = "" if value is None else str(value).strip()
    if box.text().strip() != text:
        box.setText(text)
        box.setCursorPosition(0)


class LineField(ValueField):
    """One line of plain text."""

    def __init__(self, title: str, placeholder: str = "") -> None:
        self.box = create_line_edit(title, placeholder)
        super().__init__(title, self.box)
        self.box.textEdited.connect(lambda text: self.edited.emit(text.strip()))

    @override
    def show_value(self, value: object) -> None:
        show_line(self.box, value)


class MarkupField(ValueField):
    """Paragraphs with a lesson's markup."""

    def __init__(self, title: str, placeholder: str, line_count: int) -> None:
        self.box = QPlainTextEdit(
            tabChangesFocus=True, undoRedoEnabled=False, placeholderText=placeholder
        )
        self.box.setAccessibleName(title)
        self.box.installEventFilter(UndoKeyFilter(self.box))
        self.box.setFixedHeight(themes.current.px(22 + 17 * line_count))
        super().__init__(title, self.box)
        self.box.textChanged.connect(
            lambda: self.edited.emit(self.box.toPlainText().strip() or None)
        )

    @override
    def show_value(self, value: object) -> None:
        text = "" if value is None else str(value).strip()
        if self.box.toPlainText().strip() != text:
            with QSignalBlocker(self.box):
                self.box.setPlainText(text)
            self.box.moveCursor(self.box.textCursor().MoveOperation.End)


class CheckBoxRowField(ValueField):
    """A list of names, with a check box for each."""

    def __init__(self, title: str, labels: Mapping[str, str]) -> None:
        self._boxes = {name: QCheckBox(label) for name, label in labels.items()}
        super().__init__(title, create_row(title, list(self._boxes.values())))
        for box in self._boxes.values():
            box.setAccessibleName(f"{title}: {box.text()}")
            box.clicked.connect(self._emit_names)

    @override
    def show_value(self, value: object) -> None:
        for name, box in self._boxes.items():
            box.setChecked(isinstance(value, list) and name in value)

    def _emit_names(self) -> None:
        self.edited.emit([name for name, box in self._boxes.items() if box.isChecked()])


class CheckMenuField(ValueField):
    """A list of names, chosen from a menu that is too long for a row of check boxes."""

    def __init__(self, title: str, labels: Mapping[str, str]) -> None:
        self._button = create_button("Choose…", name=title)
        super().__init__(title, create_row(f"{title} row", [self._button]))
        menu = QMenu(self._button)
        self._actions = {
            name: QAction(label, menu, checkable=True) for name, label in labels.items()
        }
        menu.addActions(list(self._actions.values()))
        menu.triggered.connect(self._emit_names)
        self._button.setMenu(menu)

    @override
    def show_value(self, value: object) -> None:
        for name, action in self._actions.items():
            action.setChecked(isinstance(value, list) and name in value)
        self.note.setText(
            ", ".join(each.text() for each in self._actions.values() if each.isChecked())
        )

    def _emit_names(self) -> None:
        self.edited.emit([name for name, action in self._actions.items() if action.isChecked()])


class ViewsField(ValueField):
    """A page's `show` list, with a drop-down list for each area of the window."""

    def __init__(self, title: str, labels_by_area: Mapping[str, Mapping[str, str]]) -> None:
        self._labels = list(labels_by_area.values())
        self._boxes = [
            ValueComboBox(f"Page's {area}", {"": f"No {area}", **labels})
            for area, labels in labels_by_area.items()
        ]
        super().__init__(title, create_row(title, self._boxes, stretches=True))
        for box in self._boxes:
            box.value_selected.connect(self._emit_names)

    @override
    def show_value(self, value: object) -> None:
        names = value if isinstance(value, list) and value else ["landscape"]
        for box, labels in zip(self._boxes, self._labels, strict=True):
            box.set_value(next((name for name in labels if name in names), ""))

    def _emit_names(self) -> None:
        self.edited.emit([box.value for box in self._boxes if box.value] or ["landscape"])


class CaptureField(ValueField):
    """Scene settings, which its buttons exchange with the main window."""

    def __init__(self, title: str, commands: Mapping[str, Callable[[], object]]) -> None:
        buttons = [create_button(text, command, "chip") for text, command in commands.items()]
        super().__init__(title, create_row(title, buttons))

    @override
    def show_value(self, value: object) -> None:
        settings = value.items() if isinstance(value, dict) else ()
        parts = [f"{key} = {item}" for key, item in settings if isinstance(item, str | int | float)]
        self.note.setText(", ".join(parts)[:200])


def create_row(name: str, widgets: Sequence[QWidget], stretches: bool = False) -> QWidget:
    """Create a row of `widgets`, which share its width if `stretches`."""
    row = QWidget()
    row.setAccessibleName(name)
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget, stretches, Qt.AlignmentFlag.AlignTop)
    layout.addStretch(not stretches)
    return row
