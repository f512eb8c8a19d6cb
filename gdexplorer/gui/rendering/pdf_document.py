"""Writes a printable PDF from a list of blocks: text with mathematics, pictures and tables.

`render_pdf` needs the application object and no window. It waits for the typesetter, so call it
from a task. Formulas are cached, so many similar documents take little longer than their text.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QBuffer, QLocale, QMarginsF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QImage,
    QPageSize,
    QPainter,
    QPdfWriter,
    QPen,
)

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.gui.theme import LIGHT
from gdexplorer.gui.widgets.text_layout import layout_paragraph, typeset_formulas
from gdexplorer.lessons.markup import Span, SpanKind, parse_paragraphs

# Lengths are in points.
_MARGIN, _FOOTER_HEIGHT, _BODY_SIZE, _BLOCK_SPACING, _RULE_SPACING = 52, 16, 11, 6, 24
_HEADING_SIZES = {1: 20, 2: 14}
_CELL_PADDING = 4


@dataclass(frozen=True)
class Heading:
    """A title (`level` 1) or a section's heading (2), in plain text."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    """Paragraphs in the theme color that `tone` names.

    With `is_markup`, `text` has a lesson's markup. Without it, every character is literal.
    """

    text: str
    tone: str = "text"
    is_markup: bool = True


@dataclass(frozen=True)
class Formula:
    """A centered formula in LaTeX."""

    latex: str


@dataclass(frozen=True)
class Picture:
    """A centered image, or a function that paints into the given rectangle.

    `aspect_ratio` is the width over the height, and `width_fraction` is of the text's width.
    """

    content: QImage | Callable[[QPainter, QRectF], object]
    aspect_ratio: float
    width_fraction: float = 1.0


@dataclass(frozen=True)
class Grid:
    """A ruled table of plain text with equal columns. The first row is its header."""

    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class AnswerLines:
    """Ruled lines to write on."""

    count: int = 3


@dataclass(frozen=True)
class Section:
    """Blocks that stay on one page if they fit on one."""

    blocks: "Sequence[Block]"


Block = Heading | Text | Formula | Picture | Grid | AnswerLines | Section


@dataclass(frozen=True)
class _Row:
    """A strip of a page that is never split. `paint` receives its top left corner."""

    height: float
    paint: Callable[[QPainter, QPointF], object]
    space_before: float = 0.0
    keeps_with_next: bool = False


def render_pdf(
    title: str, blocks: Sequence[Block], token: CancellationToken = NEVER_CANCELLED
) -> bytes:
    """Return a PDF of `blocks` on the locale's paper size, with `title` in each page's footer."""
    file, sizes = QBuffer(), QPageSize.PageSizeId
    file.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(file)
    is_letter = QLocale().measurementSystem() == QLocale.MeasurementSystem.ImperialUSSystem
    writer.setPageSize(QPageSize(sizes.Letter if is_letter else sizes.A4))
    writer.setResolution(72)
    writer.setPageMargins(QMarginsF())
    writer.setTitle(title)
    writer.setCreator("gdexplorer")
    body = QRectF(_MARGIN, _MARGIN, writer.width() - 2 * _MARGIN, writer.height() - 2 * _MARGIN)
    layout = _BlockLayout(body.width(), body.height(), token)
    pages = list(_paginate([row for block in blocks for row in layout.get_rows(block)], body))
    with QPainter(writer) as painter:
        hints = QPainter.RenderHint
        painter.setRenderHints(hints.Antialiasing | hints.LosslessImageRendering)
        for number, page in enumerate(pages, start=1):
            token.raise_if_cancelled()
            if number > 1:
                writer.newPage()
            for y, row in page:
                painter.save()
                row.paint(painter, QPointF(body.left(), y))
                painter.restore()
            _paint_footer(painter, body, title, f"{number} of {len(pages)}")
    return bytes(file.data().data())


class _BlockLayout:
    """Converts blocks to rows of one width."""

    def __init__(self, width: float, page_height: float, token: CancellationToken) -> None:
        self._width, self._page_height, self._token = width, page_height, token

    def get_rows(self, block: Block) -> list[_Row]:
        match block:
            case Heading(text, level):
                size = _HEADING_SIZES[level]
                rows = self._layout_text([Span(SpanKind.BOLD, text)], "text", size, size)
                return [replace(row, keeps_with_next=True) for row in rows]
            case Text(text, tone, is_markup):
                literal = [[Span(SpanKind.PLAIN, line)] for line in text.splitlines()]
                paragraphs = parse_paragraphs(text) if is_markup else literal
                return [row for spans in paragraphs for row in self._layout_text(spans, tone)]
            case Formula(latex):
                return self._layout_text([Span(SpanKind.MATH, latex)], "text")
            case Picture():
                return [self._layout_picture(block)]
            case Grid(cells):
                return [self._layout_grid_row(row, not index) for index, row in enumerate(cells)]
            case AnswerLines(count):
                return [_Row(_RULE_SPACING, self._paint_rule)] * count
            case Section(blocks):
                rows = [row for each in blocks for row in self.get_rows(each)]
                if sum(row.height + row.space_before for row in rows) > self._page_height:
                    return rows
                return [replace(row, keeps_with_next=True) for row in rows[:-1]] + rows[-1:]

    def _layout_text(
        self, spans: list[Span], tone: str, size: int = _BODY_SIZE, spacing: int = _BLOCK_SPACING
    ) -> list[_Row]:
        latex = [span.text for span in spans if span.kind is SpanKind.MATH]
        formulas, color = typeset_formulas(latex, self._token), getattr(LIGHT, tone)
        lines = layout_paragraph(spans, _create_font(size), self._width, formulas)
        return [
            _Row(line.height, partial(line.paint, color=color), 0 if index else spacing)
            for index, line in enumerate(lines)
        ]

    def _layout_picture(self, picture: Picture) -> _Row:
        height = min(picture.width_fraction * self._width / picture.aspect_ratio, self._page_height)
        width = height * picture.aspect_ratio

        def paint(painter: QPainter, origin: QPointF) -> None:
            rect = QRectF((self._width - width) / 2, 0, width, height).translated(origin)
            if isinstance(picture.content, QImage):
                painter.drawImage(rect, picture.content)
            else:
                picture.content(painter, rect)

        return _Row(height, paint, _BLOCK_SPACING)

    def _layout_grid_row(self, texts: Sequence[str], is_header: bool) -> _Row:
        width, font = self._width / len(texts), _create_font(_BODY_SIZE - 1)
        kind = SpanKind.BOLD if is_header else SpanKind.PLAIN
        cells = [
            layout_paragraph([Span(kind, text)], font, width - 2 * _CELL_PADDING, {})
            for text in texts
        ]
        height = max(sum(line.height for line in lines) for lines in cells) + 2 * _CELL_PADDING

        def paint(painter: QPainter, origin: QPointF) -> None:
            for column, lines in enumerate(cells):
                rect = QRectF(column * width, 0, width, height).translated(origin)
                if is_header:
                    painter.fillRect(rect, QColor(LIGHT.window))
                painter.setPen(QPen(QColor(LIGHT.muted), 0.4))
                painter.drawRect(rect)
                position = rect.topLeft() + QPointF(_CELL_PADDING, _CELL_PADDING)
                for line in lines:
                    line.paint(painter, position, LIGHT.text)
                    position += QPointF(0, line.height)

        return _Row(height, paint, 2 * _BLOCK_SPACING * is_header, is_header)

    def _paint_rule(self, painter: QPainter, origin: QPointF) -> None:
        painter.setPen(QPen(QColor(LIGHT.muted), 0.3))
        start = origin + QPointF(0, _RULE_SPACING - 2)
        painter.drawLine(start, start + QPointF(self._width, 0))


def _create_font(size: int) -> QFont:
    """Return the font without contextual alternates, which are copied out of a PDF as garbage."""
    font = QFont(LIGHT.font(size))
    font.setFeature(QFont.Tag("calt"), 0)
    return font


def _paginate(rows: Sequence[_Row], body: QRectF) -> Iterator[list[tuple[float, _Row]]]:
    """Yield the rows of each page with their y coordinates."""
    page: list[tuple[float, _Row]] = []
    y = body.top()
    for index, row in enumerate(rows):
        end = index
        if not (index and rows[index - 1].keeps_with_next):
            while rows[end].keeps_with_next and end + 1 < len(rows):
                end += 1
        required = sum(each.space_before + each.height for each in rows[index : end + 1])
        if page and y + required > body.bottom():
            yield page
            page, y = [], body.top()
        y += row.space_before if page else 0
        page.append((y, row))
        y += row.height
    yield page


def _paint_footer(painter: QPainter, body: QRectF, title: str, page_number: str) -> None:
    rect = QRectF(body.left(), body.bottom() + _FOOTER_HEIGHT, body.width(), _FOOTER_HEIGHT)
    font = _create_font(8)
    title = QFontMetricsF(font).elidedText(title, Qt.TextElideMode.ElideRight, 0.8 * rect.width())
    painter.setFont(font)
    painter.setPen(QColor(LIGHT.muted))
    painter.drawText(rect, Qt.TextFlag.TextSingleLine, title)
    painter.drawText(rect, Qt.AlignmentFlag.AlignRight, page_number)
