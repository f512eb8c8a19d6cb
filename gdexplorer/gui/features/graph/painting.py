"""Painting of the graph's blocks, in the diagram's units, and of the explanation under it."""

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from gdexplorer.analysis.backpropagation.graph import Role
from gdexplorer.gui.features.graph.diagram import Diagram
from gdexplorer.gui.features.graph.walkthrough import MAX_ROWS, Explanation, Frame, Tone
from gdexplorer.gui.theme import themes

BLOCK_MARGIN = 8  # how far a block's border and button reach beyond its rectangle
EXPLANATION_HEIGHT = 132  # pixels, before the theme's scale
_BLOCK_FONT_SIZE, _SMALL_FONT_SIZE = 14, 11
_LINE_HEIGHT, _PADDING, _NUMBER_WIDTH, _BUTTON_RADIUS = 17, 3, 58, 6.5
_ROW_FONT_SIZES = (20, 19, 18, 17, 16, 15, 14, 13)
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


def get_tone_color(tone: Tone) -> QColor:
    """Return blue for a value and orange for a gradient."""
    theme = themes.current
    if tone is Tone.PLAIN:
        return QColor(theme.text)
    return QColor(theme.accent if tone is Tone.VALUE else theme.run_colors[0])


class BlockPainter:
    """Measures and paints the blocks of `diagram`: a title, a value and a gradient."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        self._label_font = _make_font(_BLOCK_FONT_SIZE)
        self._number_font = _make_font(_BLOCK_FONT_SIZE, is_bold=True)
        self._small_font = _make_font(_SMALL_FONT_SIZE)
        self._roles = list(map(diagram.get_role, diagram.blocks))
        # A layer's closed units share a column, so each puts its value and gradient side by side.
        self._is_flat = [block.is_closed_group and len(block.group) > 1 for block in diagram.blocks]
        self._has_buttons = [bool(diagram.get_toggled_group(block)) for block in diagram.blocks]

    def measure_block(self, index: int) -> QSizeF:
        """Return a size that fits block `index` at any iterate."""
        width = _measure_text(self._diagram.titles[index], self._label_font)
        if self._is_flat[index]:
            width, line_count = max(width, 2 * _NUMBER_WIDTH + 48), 2
        elif self._roles[index] is Role.OPERATION:
            width, line_count = max(width + 8 * self._has_buttons[index], _NUMBER_WIDTH + 24), 3
        else:
            width, line_count = (
                width + _NUMBER_WIDTH + 18,
                1 + (self._roles[index] is Role.PARAMETER),
            )
        return QSizeF(width + 4 * _PADDING, line_count * _LINE_HEIGHT + 2 * _PADDING)

    def paint_block(
        self, painter: QPainter, rect: QRectF, index: int, frame: Frame, is_connected: bool
    ) -> None:
        """Paint block `index`. `is_connected` is whether a highlighted edge touches it."""
        theme, role = themes.current, self._roles[index]
        value, gradient = frame.values[index], frame.gradients[index]
        pen = QPen(QColor(theme.muted if value else theme.border), 1)
        if index == frame.block or is_connected:
            pen = QPen(get_tone_color(frame.tone), 3 if index == frame.block else 1.6)
        painter.setPen(pen)
        painter.setBrush(QColor(theme.surface if role is Role.OPERATION else theme.grid))
        radius = 5 if role is Role.OPERATION else 11
        painter.drawRoundedRect(rect, radius, radius)

        line = QRectF(rect.x() + _PADDING, rect.y() + _PADDING, rect.width() - 6, _LINE_HEIGHT)
        title = self._diagram.titles[index]
        if role is Role.OPERATION:
            lines = [(title, "", Tone.PLAIN), ("", value, Tone.VALUE)]
        else:
            lines = [(f"{title} = ", value, Tone.VALUE)]
        lines.append(("grad " * bool(gradient), gradient, Tone.GRADIENT))
        rects = [line.translated(0, number * _LINE_HEIGHT) for number in range(len(lines))]
        if self._is_flat[index]:
            split = 0.42 * line.width()
            rects[1:] = (
                rects[1].adjusted(0, 0, split - line.width(), 0),
                rects[1].adjusted(split, 0, 0, 0),
            )
        for line_rect, (label, number, tone) in zip(rects, lines, strict=True):
            self._paint_line(painter, line_rect, label, number, tone)
        if self._has_buttons[index]:
            _paint_button(painter, rect.topRight(), self._diagram.blocks[index].is_closed_group)

    def _paint_line(
        self, painter: QPainter, line: QRectF, label: str, number: str, tone: Tone
    ) -> None:
        """Center a label and a number in `line`. A number that is too wide gets a smaller font."""
        is_gradient = tone is Tone.GRADIENT
        label_font = self._small_font if is_gradient else self._label_font
        label_width, font = _measure_text(label, label_font), self._number_font
        width = _measure_text(number, font)
        if number and label_width + width > line.width():
            font = _make_font(int(_BLOCK_FONT_SIZE * (line.width() - label_width) / width), True)
            width = _measure_text(number, font)
        origin = QPointF(line.center().x() - (label_width + width) / 2, line.bottom() - 3.5)
        for text, text_font, text_tone, offset in (
            (label, label_font, tone if is_gradient else Tone.PLAIN, 0),
            (number, font, tone, label_width),
        ):
            if text:
                painter.setFont(text_font)
                painter.setPen(get_tone_color(text_tone))
                painter.drawText(origin + QPointF(offset, 0), text)


def paint_explanation(painter: QPainter, rect: QRectF, explanation: Explanation) -> None:
    """Paint the heading and the table, in the largest font that fits `rect`."""
    theme, px = themes.current, themes.current.px
    painter.fillRect(QRectF(rect.x(), rect.y(), rect.width(), 1), QColor(theme.border))
    rect = rect.adjusted(px(14), px(4), -px(14), -px(2))
    _paint_heading(painter, QRectF(rect.x(), rect.y(), rect.width(), px(24)), explanation)
    rect.setTop(rect.top() + px(24))

    columns, rows = explanation.columns, explanation.rows[:MAX_ROWS]
    caption_font = theme.font(12)
    caption_height = px(16) * any(column.caption for column in columns)
    caption_widths = [_measure_text(c.caption, caption_font) for c in columns]
    for size in _ROW_FONT_SIZES:
        fonts = [theme.font(size, bold=column.tone is not Tone.PLAIN) for column in columns]
        widths = [
            max(width, *(_measure_text(text, font) for text in texts))
            for width, font, *texts in zip(caption_widths, fonts, *rows, strict=True)
        ]
        gap, row_height = px(0.6 * size), px(1.3 * size)
        excess = sum(width + gap for width in widths if width) - gap - rect.width()
        if excess <= 0 and caption_height + len(rows) * row_height <= rect.height():
            break
    for _ in range(int(max(excess, 0)) + (excess > 0)):  # elide the widest columns
        widths[widths.index(max(widths))] -= 1

    x = rect.x()
    for position, (column, font, width) in enumerate(zip(columns, fonts, widths, strict=True)):
        painter.setFont(caption_font)
        painter.setPen(QColor(theme.muted))
        painter.drawText(QRectF(x, rect.y(), width + gap, caption_height), _LEFT, column.caption)
        painter.setFont(font)
        painter.setPen(get_tone_color(column.tone))
        for number, row in enumerate(rows):
            text = QFontMetricsF(font).elidedText(
                row[position], Qt.TextElideMode.ElideMiddle, width + 1
            )
            top = rect.y() + caption_height + number * row_height
            painter.drawText(QRectF(x, top, width + gap, row_height), _LEFT, text)
        x += width + gap * bool(width)


def _paint_heading(painter: QPainter, rect: QRectF, explanation: Explanation) -> None:
    theme, heading = themes.current, explanation.heading
    if explanation.row_count > MAX_ROWS:
        heading += f" (the first {MAX_ROWS} of {explanation.row_count:,})"
    font = theme.font(15, bold=True)
    heading = QFontMetricsF(font).elidedText(heading, Qt.TextElideMode.ElideRight, rect.width())
    painter.setFont(font)
    painter.setPen(QColor(theme.text))
    painter.drawText(rect, _LEFT, heading)


def _paint_button(painter: QPainter, corner: QPointF, is_closed: bool) -> None:
    """Paint + on a group that a click opens, and − on one that it closes."""
    theme, center, arm = themes.current, corner + QPointF(-1, 4), _BUTTON_RADIUS / 2
    painter.setPen(QPen(QColor(theme.muted), 1.1))
    painter.setBrush(QColor(theme.surface))
    painter.drawEllipse(center, _BUTTON_RADIUS, _BUTTON_RADIUS)
    for offset in (QPointF(arm, 0), QPointF(0, arm))[: 1 + is_closed]:
        painter.drawLine(center - offset, center + offset)


def _measure_text(text: str, font: QFont) -> float:
    return QFontMetricsF(font).horizontalAdvance(text) if text else 0.0


def _make_font(size: int, is_bold: bool = False) -> QFont:
    """Return an unhinted font, whose widths scale with the zoom."""
    font = themes.current.font(bold=is_bold)
    font.setPixelSize(max(size, 1))
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return font
