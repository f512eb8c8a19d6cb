"""The manual dialog, which displays the bundled Markdown pages and the keyboard shortcuts."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QKeySequence, QTextCursor, QTextFormat, QTextTable
from PySide6.QtWidgets import QDialog, QHBoxLayout, QListWidget, QMenu, QTextBrowser
from typing_extensions import override

from gdexplorer.gui.services import Services
from gdexplorer.gui.theme import themes
from gdexplorer.paths import get_resource_path

TEACHERS_GUIDE, STUDENTS_GUIDE, SHORTCUTS_PAGE = "teachers-guide.md", "students-guide.md", "keys"

# Shortcuts that belong to no menu command.
_OTHER_SHORTCUTS = (
    ("Stop presenting", "Esc"),
    ("The menus, while presenting", "F10"),
    ("The next control, and the one before", "Tab, Shift+Tab"),
    ("Move the start, on the landscape", "Shift+arrows"),
    ("Zoom the landscape in, out and back", "+, −, 0"),
)


def show_page(services: Services, page: str) -> None:
    """Raise the window's manual dialog at `page`, a file name or `SHORTCUTS_PAGE`."""
    manual = services.window.findChild(ManualDialog) or ManualDialog(services)
    manual.go_to_page(page)
    manual.show()
    manual.raise_()
    manual.activateWindow()


def get_docs_directory() -> Path:
    """Return the manual's directory, which is beside `resources` in every kind of install."""
    return get_resource_path().parent / "docs"


class ManualDialog(QDialog):
    """A list of the manual's pages, and the selected page."""

    def __init__(self, services: Services) -> None:
        super().__init__(services.window)
        self.setWindowTitle("gdexplorer help")
        self._menus = services.commands.menus
        files = {
            path.name: path.read_text(encoding="utf-8")
            for path in get_docs_directory().glob("*.md")
        }
        how_to_pages = sorted(name for name in files if name.startswith("how-to-"))
        first_pages = "tutorial.md", TEACHERS_GUIDE, STUDENTS_GUIDE, *how_to_pages, SHORTCUTS_PAGE
        self._pages = dict.fromkeys(first_pages, "") | dict(sorted(files.items()))
        self._pages[SHORTCUTS_PAGE] = self._format_shortcuts_page()
        self.contents, self.page = QListWidget(), _MarkdownBrowser()
        self.contents.setAccessibleName("Help pages")
        self.contents.setWordWrap(True)
        self.contents.setSpacing(3)
        self.contents.addItems([text.split("\n")[0].lstrip("# ") for text in self._pages.values()])
        row = QHBoxLayout(self)
        row.addWidget(self.contents, 1)
        row.addWidget(self.page, 3)
        self.contents.currentRowChanged.connect(self._show_page)
        self.page.anchorClicked.connect(self._follow_link)
        themes.changed.connect(self._show_page)
        self.resize(services.window.size() * 0.85)

    def go_to_page(self, name: str) -> None:
        """Select the page with the file name `name`."""
        self.contents.setCurrentRow(list(self._pages).index(name))

    def _show_page(self) -> None:
        self.page.show_markdown(list(self._pages.values())[self.contents.currentRow()])

    def _follow_link(self, link: QUrl) -> None:
        """Follow `link` only if it points into the manual."""
        if link.isRelative() and link.path() in self._pages:
            self.go_to_page(link.path())
        if link.isRelative() and link.fragment():
            self.page.scroll_to_heading(link.fragment())

    def _format_shortcuts_page(self) -> str:
        groups = {name: list(_iterate_shortcuts(menu)) for name, menu in self._menus.items()}
        lines = ["# Keyboard shortcuts", "", "| Menu | To do this | Press |", "|---|---|---|"]
        for name, keys in (groups | {"": _OTHER_SHORTCUTS}).items():
            lines += [f"| {name} | {title} | `{key}` |" for title, key in keys]
        return "\n".join(lines)


def _iterate_shortcuts(menu: QMenu) -> Iterator[tuple[str, str]]:
    for submenu in (menu, *menu.findChildren(QMenu)):
        for action in submenu.actions():
            keys = [
                key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts()
            ]
            if any(keys):
                yield action.text().replace("&", "").rstrip("…"), ", ".join(keys)


class _MarkdownBrowser(QTextBrowser):
    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("Help text")

    def show_markdown(self, text: str) -> None:
        """Display `text`, with more spacing than Qt's default."""
        px, document = themes.current.px, self.document()
        document.setDefaultFont(themes.current.font(15))
        document.setMarkdown(text)
        document.setDocumentMargin(px(20))
        for frame in document.rootFrame().childFrames():
            if isinstance(frame, QTextTable):
                table_format = frame.format()
                table_format.setCellPadding(px(5))
                table_format.setBorder(0)
                table_format.setBottomMargin(px(10))
                frame.setFormat(table_format)
        for cursor in self._iterate_blocks():
            block = cursor.blockFormat()
            if block.headingLevel():
                block.setTopMargin(px(18))
                block.setBottomMargin(px(8))
            elif not cursor.currentTable() and not block.hasProperty(
                QTextFormat.Property.BlockCodeLanguage
            ):
                block.setBottomMargin(px(8))
            cursor.setBlockFormat(block)
        self.moveCursor(QTextCursor.MoveOperation.Start)

    def scroll_to_heading(self, anchor: str) -> None:
        for cursor in self._iterate_blocks():
            heading = "".join(
                c for c in cursor.block().text().casefold() if c.isalnum() or c in " -"
            )
            if cursor.blockFormat().headingLevel() and heading.replace(" ", "-") == anchor:
                rect = self.document().documentLayout().blockBoundingRect(cursor.block())
                self.verticalScrollBar().setValue(round(rect.top()))

    @override
    def loadResource(self, resource_type: int, name: QUrl | str) -> QImage:
        """Load an image from the manual's directory, scaled down to the page's width."""
        image = QImage(str(get_docs_directory() / QUrl(name).path()))
        width = self.viewport().width() - themes.current.px(60)
        if image.width() > width > 0:
            return image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        return image

    def _iterate_blocks(self) -> Iterator[QTextCursor]:
        block = self.document().begin()
        while block.isValid():
            yield QTextCursor(block)
            block = block.next()
