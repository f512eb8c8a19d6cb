"""A scrolling view that lays out typeset formulas and plain text in wrapped lines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractScrollArea, QFrame
from typing_extensions import override

from gdexplorer.gui.theme import themes

TYPESET_SIZE = 20
_MIN_FONT_SIZE, _MAX_FONT_SIZE = 16, 30  # pixels, before the theme's scale
_MIN_PHRASE_SCALE = 0.75  # a phrase that is too wide even at this scale scrolls horizontally
_SPAN_SPACING = 0.25  # in font sizes


class TextRole(Enum):
    """The purpose of a text span. The value is its font size relative to the formulas'.

    The values are below 1 because Inter looks larger than the math font at the same size.
    """

    NUMBER = 0.86
    RESULT = 0.92
    NOTE = 0.78


@dataclass(frozen=True)
class MathSpan:
    """A formula that is typeset from LaTeX."""

    latex: str


@dataclass(frozen=True)
class TextSpan:
    """Plain text, which needs no typesetting and so can change on every frame."""

    text: str
    role: TextRole = TextRole.NUMBER


EQUALS = MathSpan("=")

Phrase = tuple[MathSpan | TextSpan, ...]  # never broken across lines
Paragraph = list[Phrase]  # an empty paragraph is a horizontal rule


@dataclass(frozen=True)
class _Box:
    """A measured span. `bounds` is relative to the left end of its baseline."""

    content: QSvgRenderer | TextSpan
    bounds: QRectF
    font_size: float


class MathView(QAbstractScrollArea):
    """Shows paragraphs in the largest font that fits, and scrolls if the smallest does not."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.paragraphs: list[Paragraph] = []
        self._svgs: Mapping[str, bytes] = {}
        self._result_color = ""
        self._font_size = _MIN_FONT_SIZE
        self._layout_key: object = None
        self._boxes: list[tuple[QPointF, _Box]] = []
        self._rule_ys: list[float] = []

    def set_document(
        self, paragraphs: list[Paragraph], svgs: Mapping[str, bytes], result_color: str
    ) -> None:
        """Replace the contents.

        Parameters
        ----------
        paragraphs
            The document, from the top down.
        svgs
            The SVG for the LaTeX of every `MathSpan`, typeset at `TYPESET_SIZE`.
        result_color
            The color of spans whose role is `TextRole.RESULT`.
        """
        self.paragraphs, self._svgs, self._result_color = paragraphs, svgs, result_color
        self._update_layout()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        theme = themes.current
        colors = {TextRole.NOTE: theme.muted, TextRole.RESULT: self._result_color}
        offset = QPointF(self.horizontalScrollBar().value(), self.verticalScrollBar().value())
        exposed_rect = QRectF(event.rect()).translated(offset)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(-offset)
            for y in self._rule_ys:
                rule = QRectF(theme.px(12), round(y), self.width() - theme.px(24), 1)
                painter.fillRect(rule, QColor(theme.grid))
            for origin, box in self._boxes:
                bounds = box.bounds.translated(origin)
                if not bounds.intersects(exposed_rect):
                    continue
                if isinstance(box.content, TextSpan):
                    painter.setFont(_make_font(box.content.role, box.font_size))
                    painter.setPen(QColor(colors.get(box.content.role, theme.text)))
                    painter.drawText(origin, box.content.text)
                else:
                    box.content.render(painter, bounds)

    def _update_layout(self) -> None:
        theme, viewport = themes.current, self.viewport()
        min_size = theme.px(_MIN_FONT_SIZE)
        # While the key is unchanged the font only shrinks, so its size cannot oscillate in play.
        layout_key = self.size(), len(self.paragraphs), theme.scale
        if layout_key != self._layout_key:
            self._layout_key = layout_key
            self._font_size = max(min_size, min(self.width() // 15, theme.px(_MAX_FONT_SIZE)))
        width, height = self._position_boxes()
        while self._font_size > min_size and (height > self.height() or width > self.width()):
            self._font_size = max(min_size, int(self._font_size * 0.93))
            width, height = self._position_boxes()
        for scroll_bar, length, visible_length in (
            (self.verticalScrollBar(), height, viewport.height()),
            (self.horizontalScrollBar(), width, viewport.width()),
        ):
            scroll_bar.setRange(0, max(0, round(length - visible_length)))
            scroll_bar.setPageStep(visible_length)
            scroll_bar.setSingleStep(self._font_size)
        viewport.update()

    def _position_boxes(self) -> tuple[float, float]:
        """Lay out the document at the current font size, and return its width and height."""
        size, margin = self._font_size, themes.current.px(12)
        # The scroll bar's width is always reserved, so its appearance does not rewrap the lines.
        available_width = self.width() - margin - themes.current.px(14)
        self._boxes, self._rule_ys = [], []
        y, right = 0.15 * size, 0.0
        for paragraph in self.paragraphs:
            if not paragraph:
                self._rule_ys.append(y - 0.1 * size)
            for line in self._wrap_lines(paragraph, size, available_width):
                y += max(0.8 * size, *(-box.bounds.top() for _, box in line))
                self._boxes += [(QPointF(margin + x, y), box) for x, box in line]
                y += max(0.3 * size, *(box.bounds.bottom() for _, box in line)) + 0.1 * size
                right = max(right, margin + line[-1][0] + line[-1][1].bounds.right())
            y += 0.25 * size
        return right, y - 0.25 * size

    def _wrap_lines(
        self, paragraph: Paragraph, size: float, available_width: float
    ) -> Iterator[list[tuple[float, _Box]]]:
        """Yield each line of `paragraph` as (x offset, box) pairs."""
        line: list[tuple[float, _Box]] = []
        x, spacing = 0.0, _SPAN_SPACING * size
        for phrase in paragraph:
            boxes = [self._measure_span(span, size) for span in phrase]
            width = sum(box.bounds.width() + spacing for box in boxes) - spacing
            is_continuation = phrase[0] == EQUALS
            if line and not is_continuation:
                x += 0.7 * size
            if line and x + width > available_width:
                yield line
                line, x = [], size if is_continuation else 0.0
            scale = max(min(1.0, (available_width - x) / max(width, 1)), _MIN_PHRASE_SCALE)
            if scale < 1:
                boxes = [self._measure_span(span, size * scale) for span in phrase]
            for box in boxes:
                line.append((x - box.bounds.left(), box))
                x += box.bounds.width() + spacing * scale
        if line:
            yield line

    def _measure_span(self, span: MathSpan | TextSpan, size: float) -> _Box:
        if isinstance(span, TextSpan):
            width = QFontMetricsF(_make_font(span.role, size)).horizontalAdvance(span.text)
            return _Box(span, QRectF(0, -0.8 * size, width, size), size)
        renderer = _load_svg(self._svgs[span.latex])
        view_box, scale = renderer.viewBoxF(), size / TYPESET_SIZE
        return _Box(renderer, QRectF(view_box.topLeft() * scale, view_box.size() * scale), size)


@lru_cache(maxsize=256)
def _load_svg(svg: bytes) -> QSvgRenderer:
    return QSvgRenderer(svg)


def _make_font(role: TextRole, size: float) -> QFont:
    font = themes.current.font(bold=role is TextRole.RESULT)
    font.setPixelSize(int(size * role.value))
    return font
