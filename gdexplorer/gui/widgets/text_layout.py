"""Line breaking and painting of text with inline mathematics, for the screen and for print.

Formulas are painted as vectors on the text's baseline. Text is never parsed as HTML, so it cannot
load or link to anything. Any thread may use this module once the application exists.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QPainter,
    QTextCharFormat,
    QTextLayout,
    QTextLine,
    QTextOption,
)
from PySide6.QtSvg import QSvgRenderer

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.formula.typeset import render_svg, split_latex
from gdexplorer.lessons.markup import Span, SpanKind

MATH_SCALE = 1.14  # The math font looks smaller than the text font at the same size.
_TYPESET_SIZE = 20
_TYPESET_COLOR = "#010203"  # Replaced when painting, so that a new color needs no typesetting.
_ASCENT, _DESCENT, _FORMULA_PADDING, _LIST_INDENT = 1.0, 0.32, 0.04, 1.5  # in font sizes
_PLACEHOLDER = "\N{NO-BREAK SPACE}"  # Its letter spacing reserves the width of a formula.
_MAX_BLOCK_LINES = 2.5  # A displayed formula that would fill more lines shrinks.

_EQUATION_END = b""  # The part after a wide space, where a line should break if it must.

Formulas = Mapping[str, Sequence[bytes]]  # The SVG of each unbreakable part, by LaTeX.


def typeset_formulas(
    formulas: Iterable[str], token: CancellationToken = NEVER_CANCELLED
) -> dict[str, list[bytes]]:
    """Typeset `formulas` for `layout_paragraph`. An invalid one has no parts.

    This blocks, so the GUI thread must not call it.
    """
    svgs = {}
    for formula in dict.fromkeys(formulas):
        token.raise_if_cancelled()
        try:
            svgs[formula] = list(_typeset_parts(formula))
        except InputError:
            svgs[formula] = []
    return svgs


def _typeset_parts(formula: str) -> Iterator[bytes]:
    for part in split_latex(formula):
        yield render_svg(_fix_operator_spacing(part), _TYPESET_SIZE, _TYPESET_COLOR)
        if part.endswith("quad"):
            yield _EQUATION_END


@dataclass(frozen=True)
class Line:
    """One line of a paragraph.

    Attributes
    ----------
    formulas
        Each formula's SVG, and its rectangle relative to the left end of the baseline.
    math_scale
        Less than 1 if a formula had to shrink to fit the width.
    marker
        The bullet or number of a list item, on its first line.
    """

    layout: QTextLayout  # Owns `text_line`.
    text_line: QTextLine
    left: float
    ascent: float
    height: float
    formulas: Sequence[tuple[bytes, QRectF]]
    math_scale: float
    marker: str

    def paint(self, painter: QPainter, top_left: QPointF, color: str) -> None:
        """Paint the line in `color`. `top_left` is at the paragraph's left edge."""
        baseline = top_left + QPointF(self.left, self.ascent)
        painter.setPen(QColor(color))
        if self.marker:
            painter.setFont(self.layout.font())
            painter.drawText(top_left + QPointF(0, self.ascent), self.marker)
        self.text_line.draw(painter, baseline - QPointF(0, self.text_line.ascent()))
        for svg, rect in self.formulas:
            _paint_svg(painter, svg, rect.translated(baseline), color)


class FormulaBlock:
    """A displayed formula in lines of at most `max_width` pixels. It shrinks only if it must.

    Attributes
    ----------
    font_size : float
        The size in pixels, which is at most `max_font_size`.
    width, height : float
        The size of the wrapped formula.
    """

    def __init__(self, parts: Sequence[bytes], max_font_size: float, max_width: float) -> None:
        self._max_width = max_width = max(max_width, 1)
        widths = [_measure_svg(svg).width() for svg in parts if svg]
        line_width = max([1, *widths, sum(widths) / _MAX_BLOCK_LINES])
        self._scale = scale = min(max_font_size / _TYPESET_SIZE, max_width / line_width)
        self._rows: list[tuple[list[bytes], QRectF]] = []
        for equation in (list(svgs) for is_part, svgs in groupby(parts, bool) if is_part):
            for index, svg in enumerate(equation):
                box = _measure_svg(svg)
                box = QRectF(QPointF(0, box.top() * scale), box.size() * scale)
                # An equation starts a new line unless all of it fits on the current one.
                following = [svg] if index else equation
                required_width = scale * sum(_measure_svg(each).width() for each in following)
                if self._rows and self._rows[-1][1].width() + required_width <= max_width:
                    svgs, bounds = self._rows.pop()
                    self._rows.append(([*svgs, svg], bounds | box.translated(bounds.width(), 0)))
                else:
                    self._rows.append(([svg], box))
        self.font_size = round(scale * _TYPESET_SIZE, 6)
        self.width = max((bounds.width() for _, bounds in self._rows), default=0.0)
        self.height = sum(bounds.height() + self._row_spacing for _, bounds in self._rows)

    @property
    def _row_spacing(self) -> float:
        return 2 * _FORMULA_PADDING * self.font_size

    def paint(self, painter: QPainter, top_left: QPointF, color: str, is_centered: bool) -> None:
        """Paint the formula in `color`, centered in `max_width` or else aligned left."""
        y = self._row_spacing / 2
        for svgs, bounds in self._rows:
            x = (self._max_width - bounds.width()) / 2 * is_centered
            for svg in svgs:
                box = _measure_svg(svg)
                origin = top_left + QPointF(x, y - bounds.top() + box.top() * self._scale)
                _paint_svg(painter, svg, QRectF(origin, box.size() * self._scale), color)
                x += box.width() * self._scale
            y += bounds.height() + self._row_spacing


def layout_paragraph(
    spans: Sequence[Span], font: QFont, width: float, formulas: Formulas
) -> list[Line]:
    """Break `spans` into lines of at most `width` pixels.

    A formula that is alone in its paragraph is centered. One that could not be typeset is shown as
    it was written.
    """
    size = font.pixelSize()
    is_centered = [span.kind for span in spans] == [SpanKind.MATH]
    marker = spans[0].text if spans and spans[0].kind is SpanKind.MARKER else ""
    indent = _LIST_INDENT * size * bool(marker)
    width = max(width - indent, 2)
    layout, inline_formulas = _create_layout(spans[bool(marker) :], font, width, formulas)
    layout.beginLayout()
    while (text_line := layout.createLine()).isValid():
        text_line.setLineWidth(width)
    layout.endLayout()

    lines: list[Line] = []
    for text_line in map(layout.lineAt, range(layout.lineCount())):
        positions = range(text_line.textStart(), text_line.textStart() + text_line.textLength())
        members = [formula for formula in inline_formulas if formula.position in positions]
        rects = [
            each.rect.translated(_get_glyph_x(text_line, each.position), 0) for each in members
        ]
        padding = _FORMULA_PADDING * size
        ascent = max([_ASCENT * size, *(padding - rect.top() for rect in rects)])
        descent = max([_DESCENT * size, *(padding + rect.bottom() for rect in rects)])
        lines.append(
            Line(
                layout,
                text_line,
                left=(width - text_line.naturalTextWidth()) / 2 if is_centered else indent,
                ascent=ascent,
                height=ascent + descent,
                formulas=[(each.svg, rect) for each, rect in zip(members, rects, strict=True)],
                math_scale=min((each.scale for each in members), default=1.0),
                marker="" if lines else marker,
            )
        )
    return lines


@dataclass(frozen=True)
class _InlineFormula:
    position: int  # in UTF-16 code units
    svg: bytes
    rect: QRectF  # relative to the left end of its baseline
    scale: float


def _create_layout(
    spans: Sequence[Span], font: QFont, width: float, formulas: Formulas
) -> tuple[QTextLayout, list[_InlineFormula]]:
    text, position, ranges, inline_formulas = "", 0, [], []
    full_scale = MATH_SCALE * font.pixelSize() / _TYPESET_SIZE
    placeholder_width = QFontMetricsF(font).horizontalAdvance(_PLACEHOLDER)
    for kind, content in _expand_formulas(spans, formulas):
        char_format = QTextCharFormat()
        if kind is SpanKind.BOLD:
            char_format.setFontWeight(QFont.Weight.DemiBold)
        char_format.setFontItalic(kind is SpanKind.ITALIC)
        if isinstance(content, bytes):
            box = _measure_svg(content)
            scale = min(full_scale, (width - 1) / max(box.width(), box.height(), 1))
            rect = QRectF(QPointF(0, box.top() * scale), box.size() * scale)
            inline_formulas.append(_InlineFormula(position, content, rect, scale / full_scale))
            char_format.setFontLetterSpacingType(QFont.SpacingType.AbsoluteSpacing)
            char_format.setFontLetterSpacing(rect.width() - placeholder_width)
            content = _PLACEHOLDER
        format_range = QTextLayout.FormatRange()
        format_range.start, format_range.format = position, char_format
        format_range.length = len(content.encode("utf-16-le", "replace")) // 2
        ranges.append(format_range)
        text, position = text + content, position + format_range.length
    layout, option = QTextLayout(text, font), QTextOption(Qt.AlignmentFlag.AlignLeft)
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    option.setUseDesignMetrics(True)
    layout.setTextOption(option)
    layout.setFormats(ranges)
    return layout, inline_formulas


def _expand_formulas(
    spans: Sequence[Span], formulas: Formulas
) -> Iterator[tuple[SpanKind, str | bytes]]:
    """Yield each span's text, or the SVG of each part of its formula with break points between."""
    for span in spans:
        parts = formulas[span.text] if span.kind is SpanKind.MATH else ()
        if not parts:
            yield span.kind, span.text
        for index, svg in enumerate(filter(None, parts)):
            if index:
                yield span.kind, "\N{ZERO WIDTH SPACE}"
            yield span.kind, svg


def _get_glyph_x(text_line: QTextLine, position: int) -> float:
    """Return the left edge of the character at `position`, in either text direction."""
    return min(run.positions()[0].x() for run in text_line.glyphRuns(position, 1))


def _paint_svg(painter: QPainter, svg: bytes, rect: QRectF, color: str) -> None:
    # With the default stroke width, Qt outlines each glyph in black in SVG and PDF output.
    svg = svg.replace(b"<svg ", b'<svg stroke-width="0" ', 1)
    QSvgRenderer(svg.replace(_TYPESET_COLOR.encode(), color.encode())).render(painter, rect)


@lru_cache(maxsize=512)
def _measure_svg(svg: bytes) -> QRectF:
    """Return the view box of `svg`, whose baseline is y = 0."""
    return QSvgRenderer(svg).viewBoxF()


def _fix_operator_spacing(formula: str) -> str:
    """Correct ziamath's spacing of a unary minus, of ∂ and of an assignment arrow."""
    formula = re.sub(r"([=(,;]\s*)(-[0-9.]+|-[a-z])", r"\1{\2}", formula)
    formula = formula.replace(r"\leftarrow", r"\;\leftarrow")
    return re.sub(r"\\partial\b", r"\\text{∂}", formula)
