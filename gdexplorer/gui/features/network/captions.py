"""Painting of the network diagram's text: headings, labels, statistics and the legend."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from gdexplorer.gui.features.network.edges import draw_arrowhead, get_sign_color
from gdexplorer.gui.features.network.layout import (
    BAR_HEIGHT,
    BUTTON_ROW_HEIGHT,
    HEADING_HEIGHT,
    READOUT_HEIGHT,
    TEXT_ROW_HEIGHT,
    NetworkLayout,
)
from gdexplorer.gui.features.network.state import GradientState
from gdexplorer.gui.plots.captions import (
    LegendEntry,
    draw_elided_text,
    draw_legend_row,
    fit_font_size,
    make_line_icon,
)
from gdexplorer.gui.plots.drawing import make_pen
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

_BAR_LOG_RANGE = (-6, 1)  # fixed, so that bars can be compared between iterates and runs
_WARNING_FRACTION = 0.5  # of a layer's units that are dead or saturated
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight


def paint_labels(painter: QPainter, layout: NetworkLayout) -> None:
    """Paint each column's heading, and the names of the inputs and outputs."""
    theme, px, mapper, columns = themes.current, themes.current.px, layout.mapper, layout.columns
    cells = _get_cells(layout, layout.rect.top() + px(BUTTON_ROW_HEIGHT), px(HEADING_HEIGHT))
    is_narrow = cells[0].width() < px(58)
    for index, (column, cell) in enumerate(zip(columns, cells, strict=True)):
        count, drawn_count = column.node_count, len(column.tiles)
        text = f"{count:,}" + f" unit{'s' * (count > 1)}" * (not is_narrow)
        if drawn_count < count and not is_narrow:
            text = f"{drawn_count} of {count:,}"
        elif index in (0, len(columns) - 1):
            text = ("output" if index else "input") + "s" * (count > 1)
        size = fit_font_size([text], cell.width(), 13)
        draw_elided_text(painter, cell, text, theme.text, size)

    inputs, outputs = (
        () if each.is_collapsed else each.tiles for each in (columns[0], columns[-1])
    )
    for node, tile in zip(mapper.input_nodes, inputs, strict=False):
        rect = QRectF(layout.rect.left() + px(4), tile.top(), 0, tile.height())
        rect.setRight(tile.left() - px(7))
        color, text = theme.muted if node.is_switched_off else theme.text, node.label
        if node.column_name and tile.height() >= px(28):
            name_rect, rect = rect.translated(0, px(8)), rect.translated(0, -px(8))
            draw_elided_text(painter, name_rect, node.column_name, theme.muted, alignment=_RIGHT)
        else:
            text = node.column_name or text
        draw_elided_text(painter, rect, text, color, 13, not node.is_switched_off, _RIGHT)
    for label, tile in zip(mapper.output_labels, outputs, strict=False):
        rect = QRectF(tile.right() + px(7), tile.top(), 0, tile.height())
        rect.setRight(layout.rect.right() - px(4))
        draw_elided_text(painter, rect, label, theme.text, 13, bold=True, alignment=_LEFT)


def paint_statistics(
    painter: QPainter, layout: NetworkLayout, gradients: GradientState | None
) -> None:
    """Paint, under each layer, its gradient norm and its fraction of dead or saturated units."""
    theme, px = themes.current, themes.current.px
    baseline, height = layout.body.bottom() + px(BAR_HEIGHT + 4), px(TEXT_ROW_HEIGHT)
    left, cells = layout.rect.left() + px(10), _get_cells(layout, baseline + 1, height)[1:]
    painter.fillRect(QRectF(left, baseline, layout.rect.width() - px(20), 1), QColor(theme.border))
    title_rect = QRectF(left, baseline + 1, cells[0].left() - left, height)
    for row, title in enumerate(("gradient norm", _get_inactive_title(layout, gradients))):
        rect = title_rect.translated(0, row * height)
        draw_elided_text(painter, rect, title, theme.muted, 12.5, alignment=_LEFT)
    if gradients is None:
        return
    width = cells[0].width() - px(4)
    texts = [_format_norm(layer.gradient_norm, width < px(60)) for layer in gradients.layers]
    size = fit_font_size(texts, width, 13, bold=True)
    for layer, cell, text in zip(gradients.layers, cells, texts, strict=True):
        exponent = math.log10(layer.gradient_norm) if layer.gradient_norm > 0 else -math.inf
        bar_height = float(np.interp(exponent, _BAR_LOG_RANGE, (1, px(BAR_HEIGHT))))
        bar = QRectF(0, baseline - bar_height, min(px(34), 0.6 * width), bar_height)
        bar.moveLeft(cell.center().x() - bar.width() / 2)
        painter.fillRect(bar, QColor(theme.muted))
        draw_elided_text(painter, cell, text, theme.text, size, bold=True)
        if cell is not cells[-1]:
            fraction = layer.dead_fraction + layer.saturated_fraction
            is_high = fraction >= _WARNING_FRACTION
            color = theme.warning if is_high else theme.text if fraction else theme.muted
            rect = cell.translated(0, height)
            draw_elided_text(painter, rect, f"{fraction:.0%}", color, 13, bold=is_high)


def paint_readout(painter: QPainter, layout: NetworkLayout, text: str) -> None:
    """Paint `text` on the diagram's last line."""
    rect = _get_last_line(layout)
    size = fit_font_size([text], rect.width(), 14)
    draw_elided_text(painter, rect, text, themes.current.text, size, alignment=_LEFT)


def paint_legend(painter: QPainter, layout: NetworkLayout, has_arrows: bool, hint: str) -> None:
    """Paint the colors' meaning on the diagram's last line, with `hint` if there is room."""
    rect, offset = _get_last_line(layout), QPointF(-themes.current.px(5), 0)
    entries = [
        LegendEntry(text, make_line_icon(make_pen(get_sign_color(sign), 4)))
        for text, sign in (("positive", 1), ("negative", -1))
    ]
    if has_arrows:
        entries.append(LegendEntry("gradient", lambda p, center: draw_arrowhead(p, center, offset)))
    hint_entry, spacing = LegendEntry(hint), themes.current.px(12)
    hint_fits = sum(entry.width + spacing for entry in (*entries, hint_entry)) <= rect.width()
    draw_legend_row(painter, rect, entries, [hint_entry] * hint_fits)


def _get_cells(layout: NetworkLayout, top: float, height: float) -> list[QRectF]:
    """Return rectangles of equal width that do not overlap, one centered on each column."""
    centers = [column.rect.center().x() for column in layout.columns]
    width = min(layout.min_pitch, themes.current.px(96))
    return [QRectF(center - width / 2, top, width, height) for center in centers]


def _get_last_line(layout: NetworkLayout) -> QRectF:
    px = themes.current.px
    return layout.rect.adjusted(px(10), layout.rect.height() - px(READOUT_HEIGHT), -px(10), 0)


def _get_inactive_title(layout: NetworkLayout, gradients: GradientState | None) -> str:
    """Name what stops this network's units: ReLU units die, and bounded ones saturate."""
    activation, layers = layout.mapper.fit.model.activation, gradients.layers if gradients else ()
    can_die = activation is not None and activation.apply(np.array([-4.0]))[0] == 0
    has_dead = can_die or any(layer.dead.any() for layer in layers)
    has_saturated = not can_die or any(layer.saturated.any() for layer in layers)
    if has_dead and has_saturated:
        return "dead or saturated"
    return "dead units" if has_dead else "saturated units"


def _format_norm(norm: float, is_narrow: bool) -> str:
    return format_number(norm, 1 if is_narrow or norm < 0.001 else 2)
