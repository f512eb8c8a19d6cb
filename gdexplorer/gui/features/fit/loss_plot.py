"""The loss plot: loss functions against one prediction's residual, with the rows on the curve."""

import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QPen
from typing_extensions import override

from gdexplorer.analysis.inspection.likelihood import Likelihood, get_log_loss
from gdexplorer.analysis.inspection.loss_summary import LossSummary, compute_row_losses
from gdexplorer.gui.features.fit.base import format_percent, get_marker_radius, make_point_marker
from gdexplorer.gui.features.fit.likelihood import (
    LogarithmInset,
    build_derivation,
    paint_derivation,
)
from gdexplorer.gui.plots.base import Z_DATA
from gdexplorer.gui.plots.captions import (
    CaptionedPlot,
    LegendEntry,
    draw_legend_row,
    make_line_icon,
)
from gdexplorer.gui.plots.drawing import make_pen
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.scales import MAX_COORDINATE
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.losses import LOSSES, Loss

_CURVE_SAMPLE_COUNT = 120  # on each side of zero
_MIN_ERROR_LIMIT = 2.0  # the regression losses differ only beyond an error of 1
_MIN_MARGIN_LIMIT = 5.0
_MAX_LIMIT = math.sqrt(MAX_COORDINATE) / 10  # its square must fit on the y axis
_SHORT_TITLES = {
    "mse": "MSE",
    "half-mse": "half MSE",
    "mae": "MAE",
    "huber": "Huber",
    "log-loss": "log loss",
    "log10-loss": "log₁₀ loss",
    "hinge": "hinge",
    "accuracy": "1 − accuracy",
}


@dataclass(frozen=True, eq=False)
class Residuals:
    """The errors h − y of the drawn training rows or, for a classifier, their log-odds."""

    fit: Fit
    style: int
    values: np.ndarray
    target_range: float  # max(y) − min(y)

    def compute_axis_limit(self) -> float:
        """Return the x axis's half-width: 1, 2 or 5 times 10ⁿ, so that it seldom changes."""
        values = self.values[np.isfinite(self.values)]
        if self.fit.loss.is_classification:
            limit = float((-values).max(initial=_MIN_MARGIN_LIMIT))
        else:
            min_limit = min(self.target_range or 1.0, _MIN_ERROR_LIMIT)
            limit = float(np.abs(values).max(initial=min_limit))
        limit = min(max(limit, 1 / _MAX_LIMIT), _MAX_LIMIT)
        power = 10.0 ** math.floor(math.log10(limit))
        return next((power * digit for digit in (1, 2, 5) if power * digit >= limit), 10 * power)


def get_compared_losses(loss: Loss) -> list[Loss]:
    """Return three losses for the same task that include `loss`, and no multiple of it."""
    if loss.is_classification:
        standard = [get_log_loss(loss), LOSSES["hinge"], LOSSES["accuracy"]]
    else:
        squared_error = loss if loss.is_squared_error else LOSSES["mse"]
        standard = [squared_error, LOSSES["mae"], LOSSES["huber"]]
    return standard if loss in standard else [loss, *standard[:2]]


class LossPlot(CaptionedPlot):
    """Draws `Residuals` on the curve of their loss, under a caption with the total loss."""

    def __init__(self) -> None:
        super().__init__("Losses plot")
        self.residuals: Residuals | None = None
        self._total: tuple[Fit | None, LossSummary | Likelihood | None] = None, None
        self._curves_key: object = None
        self.shows_other_losses = True
        self.add_group(self._draw_curves, Z_DATA)
        self._rows_group = self.add_group(self._draw_rows, Z_DATA + 1, cached=False)

    @property
    def total(self) -> LossSummary | Likelihood | None:
        """The loss over all training rows, or None until it arrives for the fit that is shown."""
        fit, total = self._total
        return total if self.residuals and fit is self.residuals.fit else None

    def set_residuals(self, residuals: Residuals) -> None:
        """Show `residuals`, and rescale the axes if they need it."""
        self.residuals, loss, limit = residuals, residuals.fit.loss, residuals.compute_axis_limit()
        key = residuals.fit.is_multiclass, loss, limit, residuals.style, self.shows_other_losses
        if key != self._curves_key:
            self._curves_key = key
            top, x_title = float(_evaluate_loss(loss, np.array([-limit]))[0]), "error  h − y"
            if loss.is_classification:  # A taller axis keeps the curves clear of the inset.
                top, x_title = max(top, 3.0), "margin   (← wrong, right →)"
            if residuals.fit.is_multiclass:
                x_title = "log-odds of the true class"
            self.set_axis_labels(x_title, "one row's loss")
            self.set_caption_row_count(3.2 if loss.is_classification else 2)
            self.set_home_range((-1.05 * limit, 1.05 * limit), (-0.05 * top, 1.06 * top))
        self._invalidate_values()

    def set_total(self, fit: Fit, total: LossSummary | Likelihood) -> None:
        """Show the loss of `fit` over all training rows, which a large table delivers late."""
        self._total = fit, total
        self._invalidate_values()

    @override
    def paint_caption(self, painter: QPainter) -> None:
        if self.residuals is None:
            return
        fit, total, first_row = self.residuals.fit, self.total, self.get_caption_rect(0)
        if isinstance(total, Likelihood):
            rect = first_row.united(self.get_caption_rect(1))
            paint_derivation(painter, rect, build_derivation(fit, total), self._run_color)
        elif total:
            draw_legend_row(painter, first_row, *_build_summary(fit, total))
        legend = [
            LegendEntry(
                _SHORT_TITLES.get(loss.name, loss.title), make_line_icon(pen), loss is fit.loss
            )
            for loss, pen in self._make_pens(fit.loss).items()
        ]
        legend_row = self.get_caption_rect(2.2 if fit.loss.is_classification else 1)
        draw_legend_row(painter, legend_row, legend)

    @property
    def _run_color(self) -> str:
        return themes.current.get_run_color(self.residuals.style if self.residuals else 0)

    def _invalidate_values(self) -> None:
        residuals, total, texts = self.residuals, self.total, []
        if residuals and isinstance(total, Likelihood):
            texts = [f"{t.title}: {t.value_text}" for t in build_derivation(residuals.fit, total)]
        elif residuals and isinstance(total, LossSummary):
            texts = [entry.text for side in _build_summary(residuals.fit, total) for entry in side]
        self.setAccessibleDescription("; ".join(texts))
        self._rows_group.invalidate()
        self.caption_item.invalidate()

    def _make_pens(self, selected: Loss) -> dict[Loss, QPen]:
        """Return a pen for each compared loss. Only the `selected` one has the run's color."""
        theme = themes.current
        neutral_pens = iter([make_pen(theme.text, 1.5, dashed=True), make_pen(theme.muted, 1.5)])
        return {
            loss: make_pen(self._run_color, 2.6) if loss is selected else next(neutral_pens)
            for loss in (get_compared_losses(selected) if self.shows_other_losses else [selected])
        }

    def _create_inset(self, loss: Loss) -> LogarithmInset | None:
        base = get_log_loss(loss).log_base if loss.is_classification else None
        inset = LogarithmInset(self.view_transform, base) if base else None
        return inset if inset and inset.is_large_enough else None

    def _draw_curves(self, group: ItemGroup) -> None:
        if self.residuals is None:
            return
        transform, selected = self.view_transform, self.residuals.fit.loss
        positive = np.linspace(0, 1, _CURVE_SAMPLE_COUNT) ** 1.5 * transform.x_range[1]
        positive[0] = 1e-9 * positive[1]  # samples on both sides of zero keep a jump there vertical
        x = np.concatenate([-positive[::-1], positive])
        for loss, pen in sorted(self._make_pens(selected).items(), key=lambda p: p[0] is selected):
            group.add_polyline(transform.to_pixels(x, _evaluate_loss(loss, x)), pen)
        if inset := self._create_inset(selected):
            inset.draw_curve(group, self._run_color)

    def _draw_rows(self, group: ItemGroup) -> None:
        residuals, transform = self.residuals, self.view_transform
        if residuals is None:
            return
        loss, values = residuals.fit.loss, residuals.values[~np.isnan(residuals.values)]
        x = np.clip(values, *transform.x_range)
        pixels = transform.to_pixels(x, np.minimum(_evaluate_loss(loss, x), transform.y_range[1]))
        radius = get_marker_radius(len(values))
        group.add_markers(pixels, make_point_marker("circle", themes.current.contour, radius))
        if loss.is_classification and (clamped_count := int((values > transform.x_range[1]).sum())):
            anchor = QPointF(transform.width, transform.to_pixels(0.0, 0.0)[0, 1])
            group.add_label(f"{clamped_count:,} more →", anchor, (-1, -1), gap=5)
        if isinstance(total := self.total, Likelihood) and (inset := self._create_inset(loss)):
            inset.draw_rows(group, _evaluate_loss(get_log_loss(loss), values), total.negative_log)


def _evaluate_loss(loss: Loss, residuals: np.ndarray) -> np.ndarray:
    # An error equals the output for the target 0, and a margin equals the output for the class 1.
    return compute_row_losses(loss, residuals, float(loss.is_classification))


def _build_summary(fit: Fit, summary: LossSummary) -> tuple[list[LegendEntry], list[LegendEntry]]:
    """Return the left and right entries: the total loss, and the worst row's fraction of it."""
    reduction, value = ("sum", summary.total) if fit.sum else ("mean", summary.mean)
    count, worst_row = summary.row_count, []
    text = f"{reduction} of {count:,} row{'s' * (count > 1)} = {format_number(value)}"
    if count > 1 and 0 < summary.total < math.inf:
        worst_row = [LegendEntry(f"worst row: {format_percent(summary.maximum / summary.total)}")]
    return [LegendEntry(text, is_emphasized=True)], worst_row
