"""The dialog that lists the bundled lessons."""

from itertools import groupby
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHeaderView,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from gdexplorer.gui.features.lessons.bookmarks import load_bookmark
from gdexplorer.gui.theme import themes
from gdexplorer.lessons.registry import get_bundled_lessons


class LessonChooser(QDialog):
    """Lists the lessons by chapter with the student's progress, starting at `selected_path`."""

    lesson_selected = Signal(object)  # The lesson's Path.

    def __init__(self, parent: QWidget, selected_path: Path | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Lessons")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        theme = themes.current
        entries = list(get_bundled_lessons().values())
        self.list = QTreeWidget(columnCount=4)
        self.list.setHeaderHidden(True)
        self.list.setRootIsDecorated(False)
        self.list.setAccessibleName("List of lessons")
        self.list.setAllColumnsShowFocus(True)
        self.list.setStyleSheet(
            f"QTreeView::item {{ padding: {theme.px(3)}px {theme.px(6)}px; }}"
            f"QTreeView::item:selected {{ background: {theme.accent}; color: {theme.on_accent}; }}"
        )
        for chapter, members in groupby(entries, lambda entry: entry.chapter):
            heading = QTreeWidgetItem(self.list, [chapter])
            heading.setFirstColumnSpanned(True)
            heading.setFlags(Qt.ItemFlag.NoItemFlags)  # The arrow keys skip it.
            heading.setFont(0, theme.font(bold=True))
            heading.setForeground(0, QColor(theme.accent))
            heading.setBackground(0, QColor(theme.window))
            for entry in members:
                note = load_bookmark(entry.path).note
                item = QTreeWidgetItem(
                    self.list, [str(entry.number), entry.title, entry.summary, note]
                )
                item.setData(0, Qt.ItemDataRole.UserRole, entry.path)
                item.setFont(1, theme.font(bold=True))
                if entry.path == selected_path or entry is entries[0]:
                    self.list.setCurrentItem(item)
        header = self.list.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)

        buttons = QDialogButtonBox()
        start_button = buttons.addButton("Start", QDialogButtonBox.ButtonRole.AcceptRole)
        start_button.setProperty("primary", True)
        start_button.setDefault(True)
        cancel_button = buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        for button in (start_button, cancel_button):
            button.setAccessibleName(button.text())
        column = QVBoxLayout(self)
        column.addWidget(self.list)
        column.addWidget(buttons)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.list.itemDoubleClicked.connect(self.accept)
        self.accepted.connect(self._emit_selection)
        height = self.list.sizeHintForRow(0) * self.list.topLevelItemCount() + theme.px(80)
        self.resize(min(theme.px(860), parent.width()), min(height, parent.height()))

    def _emit_selection(self) -> None:
        self.lesson_selected.emit(
            self.list.currentIndex().siblingAtColumn(0).data(Qt.ItemDataRole.UserRole)
        )
