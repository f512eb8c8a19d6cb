"""The compact, read-only style that the tables in the window share."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QFrame, QHeaderView, QTableView

from gdexplorer.gui.theme import themes
from gdexplorer.paths import get_resource_path

FONT_SIZE = 13
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class TableStyle(QObject):
    """Styles a table, and applies each theme change to it. The table owns this object."""

    def __init__(self, table: QTableView) -> None:
        super().__init__(table)
        self._table = table
        table.setFrameShape(QFrame.Shape.NoFrame)
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.setTabKeyNavigation(False)
        table.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # Space must still play after a click
        table.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
        table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        table.verticalHeader().hide()
        table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        table.verticalHeader().setMinimumSectionSize(1)
        table.horizontalHeader().setHighlightSections(False)
        table.horizontalHeader().setDefaultAlignment(ALIGN_RIGHT)
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    def _apply_theme(self) -> None:
        theme, check_icon = themes.current, get_resource_path("icons", "check.svg").as_posix()
        self._table.verticalHeader().setDefaultSectionSize(theme.px(22))
        self._table.setStyleSheet(f"""
            QTableView, QHeaderView {{ font-size: {theme.px(FONT_SIZE)}px; }}
            QTableView {{
                selection-background-color: {theme.grid}; selection-color: {theme.text}; }}
            QTableView::indicator {{ width: {theme.px(12)}px; height: {theme.px(12)}px;
                border: 1px solid {theme.muted}; border-radius: {theme.px(3)}px; }}
            QTableView::indicator:checked {{ background: {theme.accent};
                border-color: {theme.accent}; image: url("{check_icon}"); }}
            QHeaderView {{ background: {theme.surface}; }}
            QHeaderView::section {{ background: {theme.surface}; color: {theme.muted}; border: none;
                border-bottom: 1px solid {theme.border}; padding: {theme.px(2)}px 3px; }}
        """)


def measure_column_width(text: str, bold: bool = False) -> int:
    """Return the width in pixels of a cell that shows `text`, padding included."""
    theme = themes.current
    return QFontMetrics(theme.font(FONT_SIZE, bold)).horizontalAdvance(text) + theme.px(10)
