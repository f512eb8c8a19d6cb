"""Painting of the network diagram's nodes, each as a small heat map."""

from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from gdexplorer.gui.features.network.edges import get_sign_color
from gdexplorer.gui.features.network.layout import NetworkLayout
from gdexplorer.gui.features.network.state import (
    GradientState,
    NetworkState,
    Target,
    format_node_title,
)
from gdexplorer.gui.features.network.unit_maps import MapKind
from gdexplorer.gui.plots.captions import draw_elided_text
from gdexplorer.gui.plots.colors import to_rgba_array
from gdexplorer.gui.plots.drawing import make_pen, with_opacity
from gdexplorer.gui.theme import themes

_MAX_LEVEL = 127  # a color table has this many colors on each side of zero
_ENLARGED_SIZE = 190
_FADED_OPACITY = 0.3


def paint_tiles(
    painter: QPainter,
    layout: NetworkLayout,
    state: NetworkState,
    gradients: GradientState | None,
    has_inputs: bool,
) -> None:
    """Paint the nodes. A dead unit is crossed out, and a feature that is off is faded."""
    theme, nodes = themes.current, state.mapper.input_nodes
    veil = with_opacity(theme.surface, 1 - _FADED_OPACITY)
    is_smooth = state.mapper.kind is not MapKind.IMAGE
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for index, column in list(enumerate(layout.columns))[0 if has_inputs else 1 :]:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)  # tiles cover whole pixels
        images = _colorize(state, index, state.maps[index], range(len(column.tiles)))
        outline = QColor(theme.border if column.is_collapsed else theme.muted)
        for row, (tile, pixels) in enumerate(zip(column.tiles, images, strict=True)):
            painter.fillRect(tile.adjusted(-1, -1, 1, 1), outline)
            _draw_pixels(painter, tile, pixels)
            if index == 0 and nodes[row].is_switched_off:
                painter.fillRect(tile.adjusted(-1, -1, 1, 1), veil)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if gradients and index:
            painter.setPen(make_pen(theme.muted, 1.4))
            for row in np.flatnonzero(
                gradients.layers[index - 1].dead[: len(column.tiles)]
            ).tolist():
                painter.fillRect(column.tiles[row], veil)
                margin = 0.3 * column.tiles[row].width()
                cross = column.tiles[row].adjusted(margin, margin, -margin, -margin)
                painter.drawLine(cross.topLeft(), cross.bottomRight())
                painter.drawLine(cross.topRight(), cross.bottomLeft())
    for node, tile in zip(nodes, layout.columns[0].tiles, strict=False):
        if has_inputs and node.formula and not layout.columns[0].is_collapsed:
            _paint_switch(painter, tile.topRight(), is_on=not node.is_switched_off)


def paint_enlargement(
    painter: QPainter,
    layout: NetworkLayout,
    state: NetworkState,
    gradients: GradientState | None,
    target: Target,
) -> None:
    """Outline the target's tile, and paint it enlarged on a card that leaves its edges in view."""
    theme, px, tile = themes.current, themes.current.px, layout.get_tile(target)
    if tile is None:
        return
    painter.setPen(make_pen(theme.accent, 2.5))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(tile.adjusted(-2, -2, 2, 2), 3, 3)
    if target.source is not None:
        return
    size = min(px(_ENLARGED_SIZE), 0.6 * layout.body.height(), 0.36 * layout.rect.width())
    card = QRectF(0, 0, size + px(16), size + px(38))
    card.moveCenter(tile.center())
    column, bounds = target.column, layout.rect.adjusted(px(4), 0, -px(4), 0)
    neighbors = layout.columns[max(column - 1, 0) : column + 2]
    if bounds.right() - neighbors[-1].rect.right() > neighbors[0].rect.left() - bounds.left():
        card.moveLeft(min(neighbors[-1].rect.right() + px(8), bounds.right() - card.width()))
    else:
        card.moveRight(max(neighbors[0].rect.left() - px(8), bounds.left() + card.width()))
    card.moveTop(max(min(card.top(), layout.body.bottom() - card.height()), layout.body.top()))

    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(with_opacity("#000000", 0.14))
    painter.drawRoundedRect(card.adjusted(-2, 0, 3, 5), px(10), px(10))
    painter.setPen(make_pen(theme.accent, 1.5))
    painter.setBrush(QColor(theme.surface))
    painter.drawRoundedRect(card, px(8), px(8))
    title_rect = QRectF(card.left() + px(4), card.top() + px(4), size + px(8), px(23))
    title = format_node_title(state, gradients, target)
    draw_elided_text(painter, title_rect, title, theme.text, 13, bold=True)
    maps = (state.enlarged_maps or state.maps)[column]
    picture = QRectF(card.left() + px(8), card.top() + px(30), size, size)
    rows = range(target.row, target.row + 1)
    _draw_pixels(painter, picture, _colorize(state, column, maps, rows)[0])
    painter.setPen(make_pen(theme.border, 1))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(picture)


def _colorize(state: NetworkState, column: int, maps: np.ndarray, rows: range) -> list[np.ndarray]:
    """Return the pixels of some nodes. A classifier's outputs have the colors of their classes."""
    theme, fit = themes.current, state.fit
    levels = (maps[rows.start : rows.stop] * _MAX_LEVEL + (_MAX_LEVEL + 0.5)).astype(np.intp)

    def look_up(indexes: np.ndarray, negative: str, positive: str) -> np.ndarray:
        return _make_color_table(negative, theme.surface, positive).take(indexes, mode="clip")

    is_class_output = column == len(fit.model.layers) and state.mapper.selection.is_classification
    if not is_class_output or state.mapper.kind is MapKind.IMAGE:
        return list(look_up(levels, get_sign_color(-1), get_sign_color(1)))
    first = 0 if fit.is_multiclass else 1  # a single output is positive for class 1
    return [
        look_up(each, theme.get_class_color(0), theme.get_class_color(first + row))
        for row, each in zip(rows, levels, strict=True)
    ]


@lru_cache(maxsize=64)
def _make_color_table(negative: str, zero: str, positive: str) -> np.ndarray:
    """Return the 0xffRRGGBB words of a diverging colormap from −1 to 1."""
    values = np.linspace(-1, 1, 2 * _MAX_LEVEL + 1)[:, None]
    low, middle, high = to_rgba_array((negative, zero, positive))[:, :3].astype(float)
    channels = middle + (np.where(values < 0, low, high) - middle) * 0.88 * np.abs(values) ** 0.8
    return np.asarray(channels.round() @ [1 << 16, 1 << 8, 1] + 0xFF000000).astype(np.uint32)


def _draw_pixels(painter: QPainter, rect: QRectF, pixels: np.ndarray) -> None:
    height, width = pixels.shape
    # A copy, since a PDF may keep the image after `pixels` is freed.
    image = QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGB32).copy()
    painter.drawImage(rect, image)


def _paint_switch(painter: QPainter, center: QPointF, is_on: bool) -> None:
    """Paint the badge of an optional feature: a plus to add it, or a minus to remove it."""
    theme = themes.current
    radius, arm = theme.px(7), theme.px(3.4)
    center = center + QPointF(-radius / 3, radius / 3)
    painter.setPen(make_pen(theme.accent if is_on else theme.muted, 1))
    painter.setBrush(QColor(theme.accent if is_on else theme.surface))
    painter.drawEllipse(center, radius, radius)
    painter.setPen(make_pen(theme.on_accent if is_on else theme.text, 1.5))
    for offset in (QPointF(arm, 0), QPointF(0, arm))[: 2 - is_on]:
        painter.drawLine(center - offset, center + offset)
