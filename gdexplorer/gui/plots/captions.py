"""Caption and legend rows that are part of a plot's scene, so that exports include them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen
from typing_extensions import override

from gdexplorer.gui.plots.base import Plot
from gdexplorer.gui.plots.painter_item import PainterItem
from gdexplorer.gui.theme import Theme, themes

_ROW_HEIGHT, _ENTRY_SPACING, _ICON_WIDTH = 19, 12, 19  # pixels
_MIN_FONT_SIZE = 8
_MIN_LEGEND_SCALE = 0.82
_LINE_FLAGS = int(
    Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip | Qt.TextFlag.TextSingleLine
)

IconPainter = Callable[[QPainter, QPointF], None]  # paints an icon around the given center


@lru_cache(maxsize=256)
def _measure_text(text: str, theme: Theme, size: float, bold: bool) -> tuple[QFont, float]:
    """Return the font and the width of `text`. Most captions are the same in every frame."""
    font = theme.font(size, bold)
    return font, QFontMetricsF(font).horizontalAdvance(text)


@dataclass(frozen=True)
class LegendEntry:
    """Plain text after an optional icon. The text is muted unless `is_emphasized`."""

    text: str
    icon: IconPainter | None = None
    is_emphasized: bool = False

    @property
    def font_size(self) -> float:
        """The size of the text in pixels, before the theme's scale."""
        return 12.5 if self.is_emphasized else 12

    @property
    def icon_width(self) -> int:
        """The width in pixels that is reserved for the icon."""
        return themes.current.px(_ICON_WIDTH) if self.icon else 0

    @property
    def width(self) -> float:
        """The width in pixels of the icon and the whole text."""
        return _measure_text(self.text, themes.current, self.font_size, False)[1] + self.icon_width


def make_line_icon(pen: QPen) -> IconPainter:
    """Return a legend icon that is a short horizontal line in `pen`."""

    def paint(painter: QPainter, center: QPointF) -> None:
        half_length = QPointF(themes.current.px(7), 0)
        painter.setPen(pen)
        painter.drawLine(center - half_length, center + half_length)

    return paint


def draw_elided_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    color: str,
    size: float = 12,
    bold: bool = False,
    alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignHCenter,
) -> None:
    """Draw `text` on one line, centered vertically in `rect` and elided to its width."""
    font, width = _measure_text(text, themes.current, size, bold)
    painter.setFont(font)
    painter.setPen(QColor(color))
    if width > rect.width() + 1:
        text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, rect.width() + 1)
    painter.drawText(rect, alignment.value | _LINE_FLAGS, text)


def fit_font_size(texts: Sequence[str], width: float, max_size: float, bold: bool = False) -> float:
    """Return the largest font size, up to `max_size`, at which each of `texts` fits `width`."""
    widest = max(_measure_text(text, themes.current, max_size, bold)[1] for text in texts)
    return max_size if widest <= width else max(max_size * width / widest - 0.5, _MIN_FONT_SIZE)


def draw_legend_row(
    painter: QPainter, rect: QRectF, left: Sequence[LegendEntry], right: Sequence[LegendEntry] = ()
) -> None:
    """Draw entries from both ends of `rect`. A full row shrinks a little, then elides `left`."""
    spacing = themes.current.px(_ENTRY_SPACING)
    total_width = sum(entry.width + spacing for entry in (*left, *right)) - spacing
    scale = min(max(rect.width() / max(total_width, 1), _MIN_LEGEND_SCALE), 1.0)
    painter.save()
    painter.scale(scale, scale)
    rect = QRectF(rect.topLeft() / scale, rect.size() / scale)
    for entry in reversed(right):
        width = min(entry.width, rect.width())
        _draw_entry(painter, rect.adjusted(rect.width() - width, 0, 0, 0), entry)
        rect.setWidth(rect.width() - width - spacing)
    widths = [entry.width for entry in left]
    for index, entry in enumerate(left):
        later_widths = widths[index + 1 :]
        available = rect.width() - spacing * len(later_widths)
        equal_width = available / (len(later_widths) + 1)
        width = min(widths[index], max(available - sum(later_widths), equal_width))
        _draw_entry(painter, QRectF(rect.left(), rect.top(), width, rect.height()), entry)
        rect.setLeft(rect.left() + width + spacing)
    painter.restore()


def _draw_entry(painter: QPainter, rect: QRectF, entry: LegendEntry) -> None:
    theme = themes.current
    if rect.width() <= entry.icon_width:
        return
    if entry.icon:
        entry.icon(painter, QPointF(rect.left() + theme.px(8), rect.center().y()))
    color = theme.text if entry.is_emphasized else theme.muted
    rect, alignment = rect.adjusted(entry.icon_width, 0, 0, 0), Qt.AlignmentFlag.AlignLeft
    draw_elided_text(painter, rect, entry.text, color, entry.font_size, alignment=alignment)


class CaptionedPlot(Plot):
    """A plot without pan or zoom, whose top margin is painted by `paint_caption`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.view_box.setMouseEnabled(False, False)
        self._caption_row_count = 1.0
        self.caption_item = PainterItem(self.paint_caption, False, self.grid_layout)
        self.grid_layout.geometryChanged.connect(
            lambda: self.caption_item.resize(self.grid_layout.size())
        )

    def set_caption_row_count(self, row_count: float) -> None:
        """Reserve a top margin of `row_count` rows, which may be fractional."""
        if row_count != self._caption_row_count:
            self._caption_row_count = row_count
            self.apply_theme()

    def get_caption_rect(self, row: float) -> QRectF:
        """Return the rectangle of caption row `row`, counted from 0 at the top."""
        px = themes.current.px
        top = px(5 + row * _ROW_HEIGHT)
        return QRectF(px(10), top, self.grid_layout.width() - px(22), px(_ROW_HEIGHT))

    def paint_caption(self, painter: QPainter) -> None:
        """Paint the caption rows. Call `caption_item.invalidate` when they change."""
        raise NotImplementedError

    @override
    def apply_theme(self) -> None:
        super().apply_theme()
        px, layout = themes.current.px, self.grid_layout.layout
        layout.setContentsMargins(px(4), px(9 + self._caption_row_count * _ROW_HEIGHT), px(12), 0)
        layout.activate()
