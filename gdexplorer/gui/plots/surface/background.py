"""The static part of the 3-D plot: the shaded surface and the axes of its box."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from gdexplorer.gui.plots.colors import compute_band_colors, lookup_colors, to_rgba_array
from gdexplorer.gui.plots.drawing import HAIRLINE, draw_segments, make_pen
from gdexplorer.gui.plots.scales import Range, Scale, Ticks
from gdexplorer.gui.plots.surface.height_field import BOX_HEIGHT
from gdexplorer.gui.plots.surface.renderer import SHADE_COUNT, Camera, SurfaceImage
from gdexplorer.gui.theme import themes

_CORNERS = np.array([(-0.5, -0.5, 0), (0.5, -0.5, 0), (0.5, 0.5, 0), (-0.5, 0.5, 0)])
_Z_AXIS = np.array([0, 0, 1.0])


def paint_background(painter: QPainter, image: SurfaceImage, names: tuple[str, str, str]) -> None:
    """Paint the surface and its box, with the x, y and z axes labeled by `names`."""
    camera, field = image.camera, image.height_field
    corner_pixels, corner_depths = camera.project(_CORNERS)
    nearest, z_ticks = int(corner_depths.argmin()), field.height_scale.compute_ticks()
    left, far, right = (_CORNERS[(nearest - offset) % 4] for offset in (1, 2, 3))
    grid = [(end + z * _Z_AXIS, far + z * _Z_AXIS) for end in (left, right) for z, _ in z_ticks]
    grid += [(corner, corner + BOX_HEIGHT * _Z_AXIS) for corner in (left, far, right)]
    _draw_lines(painter, camera, grid, themes.current.border)

    rgba = lookup_colors(_make_color_table(len(field.levels) + 1), image.color_indices)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    qimage = pg.functions.ndarray_to_qimage(rgba, QImage.Format.Format_RGBA8888_Premultiplied)
    qimage = qimage.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    painter.drawImage(QRectF(0, 0, camera.width, camera.height), qimage)

    for axis, data_range in enumerate((field.x_range, field.y_range)):
        direction = np.eye(3)[axis]
        midpoint = _CORNERS[nearest] * (1 - direction)
        _paint_floor_axis(painter, camera, midpoint, direction, data_range, names[axis])
    if camera.elevation < 75:
        name = names[2] + " (log)" * bool(field.height_scale.linear_threshold)
        _paint_z_axis(painter, camera, _CORNERS[corner_pixels[:, 0].argmin()], z_ticks, name)


def _make_color_table(band_count: int) -> np.ndarray:
    """Return the RGBA color of each material and shade of a SurfaceImage."""
    theme = themes.current
    materials = to_rgba_array([*compute_band_colors(band_count), theme.window, theme.grid])
    rgb, light = materials[:, None, :3], np.linspace(0, 1, SHADE_COUNT)[:, None]
    table = np.zeros((len(materials) + 1, SHADE_COUNT, 4))  # the last material is transparent
    table[:-1, :, 3] = 255
    if QColor(theme.surface).lightness() > 128:
        table[:-1, :, :3] = rgb * (np.array([0.36, 0.42, 0.52]) + light * (0.66, 0.60, 0.50))
    else:  # dark colors need more light to show the shape
        table[:-1, :, :3] = rgb * (0.35 + 1.1 * light)
        table[:band_count, :, :3] += light**2 * (20, 32, 44)
    return table


def _paint_floor_axis(
    painter: QPainter,
    camera: Camera,
    midpoint: np.ndarray,
    direction: np.ndarray,
    data_range: Range,
    name: str,
) -> None:
    theme = themes.current
    _draw_lines(
        painter, camera, [(midpoint - direction / 2, midpoint + direction / 2)], theme.muted
    )
    center, outside, end = camera.project(np.array([midpoint, 2 * midpoint, midpoint + direction]))[
        0
    ]
    outward, length = (outside - center) / np.hypot(*(outside - center)), np.hypot(*(end - center))
    ticks = Scale(*data_range).compute_ticks(length / theme.px(40)) if length > theme.px(90) else []
    label_extent = 0.0
    painter.setFont(theme.font(12))
    for position, label in ticks:
        pixel = center + (position - 0.5) * (end - center)
        tick = np.array([[*pixel, *(pixel + theme.px(4) * outward)]])
        draw_segments(painter, tick, make_pen(theme.muted, HAIRLINE))
        if abs(position - 0.5) < 0.47:  # at a corner it would overlap the other axis's labels
            extent = _draw_text(painter, label, pixel, outward, 6, theme.muted)
            label_extent = max(label_extent, extent)
    painter.setFont(theme.font(13, bold=True))
    _draw_text(painter, name, center + outward * label_extent, outward, 12, theme.text)


def _paint_z_axis(
    painter: QPainter, camera: Camera, corner: np.ndarray, ticks: Ticks, name: str
) -> None:
    theme, ends = themes.current, (corner, corner + BOX_HEIGHT * _Z_AXIS)
    _draw_lines(painter, camera, [ends], theme.muted)
    bottom, top = camera.project(np.array(ends))[0]
    painter.setFont(theme.font(12))
    for z, label in ticks:
        pixel = bottom + (top - bottom) * z / BOX_HEIGHT
        _draw_text(painter, label, pixel, np.array([-1, 0]), 5, theme.muted)
    painter.setFont(theme.font(13, bold=True))
    _draw_text(painter, name, top, np.array([-0.4, -1]), 8, theme.text)


def _draw_text(
    painter: QPainter, text: str, anchor: np.ndarray, direction: np.ndarray, gap: float, color: str
) -> float:
    """Draw `text` beside `anchor` in `direction`, and return its extent in that direction."""
    size = np.array(painter.fontMetrics().size(Qt.TextFlag.TextSingleLine, text).toTuple())
    x, y = anchor + direction * (themes.current.px(gap) + size / 2) - size / 2
    painter.setPen(QColor(color))
    painter.drawText(QPointF(max(x, 1), y + painter.fontMetrics().ascent()), text)
    return float(np.hypot(*(direction * size)))


def _draw_lines(
    painter: QPainter, camera: Camera, lines: list[tuple[np.ndarray, np.ndarray]], color: str
) -> None:
    pixels = camera.project(np.reshape(lines, (-1, 3)))[0]
    draw_segments(painter, pixels.reshape(-1, 4), make_pen(color, HAIRLINE))
