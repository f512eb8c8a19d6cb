"""The parts of the loss plot for a classifier: the derivation of the log loss, and its inset."""

import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPainterPath

from gdexplorer.analysis.inspection.likelihood import Likelihood
from gdexplorer.gui.features.fit.base import make_point_marker
from gdexplorer.gui.plots.captions import draw_elided_text, fit_font_size
from gdexplorer.gui.plots.drawing import MarkerStyle, make_pen
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import compute_linear_ticks
from gdexplorer.gui.plots.transform import ViewTransform
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number
from gdexplorer.problems.fit import Fit

_INSET_DECADES = 8  # the inset's y axis ends at a probability of 10⁻⁸
_WIDE_INSET = 95  # the width in pixels from which its labels are written out


@dataclass(frozen=True)
class DerivationTerm:
    """One quantity on the way from the likelihood to the log loss."""

    title: str
    value_text: str
    is_objective: bool = False


def build_derivation(fit: Fit, likelihood: Likelihood) -> list[DerivationTerm]:
    """Return the likelihood, its negative logarithm, and the mean of that over the rows."""
    is_objective = fit.loss.is_log_loss and not fit.has_penalty
    is_sum, is_mean = is_objective and fit.sum, is_objective and not fit.sum
    sum_title = f"{_format_logarithm(likelihood.base)} L{' = J' * is_sum}"
    mean_name = "J" if is_mean else "mean" if is_sum else "log loss"
    mean_title = f"÷ {likelihood.row_count:,} = {mean_name}"
    return [
        DerivationTerm("likelihood L", likelihood.text),
        DerivationTerm(sum_title, format_number(likelihood.negative_log, 5), is_sum),
        DerivationTerm(mean_title, format_number(likelihood.mean, 5), is_mean),
    ]


def paint_derivation(
    painter: QPainter, rect: QRectF, terms: list[DerivationTerm], color: str
) -> None:
    """Paint each value under its title, with arrows between. The objective is in `color`."""
    theme = themes.current
    gap = min(theme.px(34), 0.08 * rect.width())
    width = (rect.width() - gap * (len(terms) - 1)) / len(terms)
    title_size = fit_font_size([term.title for term in terms], width, 12)
    value_size = fit_font_size([term.value_text for term in terms], width, 16, bold=True)
    for index, term in enumerate(terms):
        title = QRectF(rect.left() + index * (width + gap), rect.top(), width, 0.45 * rect.height())
        value = QRectF(title.bottomLeft(), QPointF(title.right(), rect.bottom()))
        draw_elided_text(painter, title, term.title, theme.muted, title_size)
        value_color = color if term.is_objective else theme.text
        draw_elided_text(painter, value, term.value_text, value_color, value_size, bold=True)
        if index:
            arrow = QRectF(value.left() - gap, value.top(), gap, value.height())
            draw_elided_text(painter, arrow, "→", theme.muted, min(18, 0.9 * gap / theme.scale))


class LogarithmInset:
    """A small plot of −log p against p, in the top right corner of `view`."""

    def __init__(self, view: ViewTransform, base: float) -> None:
        px, width = themes.current.px, 0.47 * view.width
        height = min(0.97 * view.height - px(38), 1.6 * width, 0.7 * view.height + px(10))
        self._rect = QRectF(view.width - width - 1, 1, width, height)
        self._axes_rect = self._rect.adjusted(px(25), px(9), -px(10), -px(19))
        self._base, self._max_loss = base, _INSET_DECADES * math.log(10, base)
        self.is_large_enough = min(self._axes_rect.width(), self._axes_rect.height()) >= px(30)

    def draw_curve(self, group: ItemGroup, color: str) -> None:
        """Add the parts that do not depend on the iterate: the frame, the axes and the curve."""
        theme, px, axes = themes.current, themes.current.px, self._axes_rect
        outline = QPainterPath()
        outline.addRoundedRect(self._rect, px(6), px(6))
        vertices = np.array([vertex.toTuple() for vertex in outline.toFillPolygon().toList()])
        group.add_polygon(vertices, make_pen(theme.border, 1), QColor(theme.surface))
        corners = axes.topLeft(), axes.bottomLeft(), axes.bottomRight()
        group.add_polyline(np.array([c.toTuple() for c in corners]), make_pen(theme.border, 1))
        for value, text in compute_linear_ticks(0, self._max_loss, axes.height() / px(30)):
            y = axes.bottom() - value / self._max_loss * axes.height()
            group.add_tick_label(text, QPointF(axes.left(), y), (-1, 0))
        for probability, text in (
            (0, "0"),
            (0.5, "probability p" if axes.width() > px(_WIDE_INSET) else "p"),
            (1, "1"),
        ):
            x = axes.left() + probability * axes.width()
            group.add_tick_label(text, QPointF(x, axes.bottom()), (0, 1))
        curve = self._to_pixels(self._max_loss * np.linspace(0, 1, 30) ** 2)
        group.add_polyline(curve, make_pen(color, 1.8))
        center = axes.center() + QPointF(0.1 * axes.width(), 0)
        group.add_label(f"{_format_logarithm(self._base)} p", center, (0, 0), color)

    def draw_rows(self, group: ItemGroup, row_losses: np.ndarray, total_loss: float) -> None:
        """Mark each row's probability on the curve, and their product, the likelihood L."""
        theme = themes.current
        row_marker = make_point_marker("circle", theme.contour, 2.3)
        group.add_markers(self._to_pixels(row_losses), row_marker)
        if not math.isnan(total_loss):
            center = QPointF(*self._to_pixels(np.array([total_loss]))[0])
            is_above = total_loss > self._max_loss
            shape, text = ("triangle", "L is far above") if is_above else ("diamond", "L")
            if self._axes_rect.width() < themes.current.px(_WIDE_INSET):
                text = "L"  # The triangle still points up.
            group.add_markers(center, MarkerStyle(shape, 4, theme.text))
            group.add_label(text, center, (1, 0), theme.text, gap=5)

    def _to_pixels(self, losses: np.ndarray) -> np.ndarray:
        axes = self._axes_rect
        x = axes.left() + self._base**-losses * axes.width()
        y = axes.bottom() - np.minimum(losses / self._max_loss, 1) * axes.height()
        return np.column_stack([x, y])


def _format_logarithm(base: float) -> str:
    return "−log₁₀" if base == 10 else "−ln"
