"""A student's path as a trajectory to draw over the landscape, and the legend that names it."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget
from typing_extensions import override

from gdexplorer.cancellation import CancellationToken
from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.drawing import draw_run_marker
from gdexplorer.gui.theme import themes
from gdexplorer.homework.assignment import CHUNK_BUDGET_NS
from gdexplorer.homework.result import CheckResult
from gdexplorer.problems.problem import Problem

_FONT_SIZE, _MARKER_WIDTH, _ENTRY_SPACING = 13, 18, 10  # pixels


def build_overlay(
    result: CheckResult, problem: Problem, label: str, style: int, token: CancellationToken
) -> list[StyledTrajectory]:
    """Return the student's path up to its first non-finite point, or [] if it is empty."""
    if result.make_path is None:
        return []
    points = result.make_path(token)
    points = points[np.logical_and.accumulate(np.isfinite(points).all(axis=1))]
    losses, gradient_norms = np.full((2, len(points)), np.nan)
    # The history plots row i at step i, so it shows only the start of a path that skips steps.
    row_count = min(1, len(points)) if result.path_skips_steps else len(points)
    chunk_size = max(1, int(CHUNK_BUDGET_NS / problem.objective.cost_ns))
    for offset in range(0, row_count, chunk_size):
        token.raise_if_cancelled()
        rows = slice(offset, min(offset + chunk_size, row_count))
        losses[rows] = problem.sign * problem.compute_values(points[rows])
        with np.errstate(all="ignore"):
            gradient_norms[rows] = np.linalg.norm(problem.compute_gradients(points[rows]), axis=1)
    return [StyledTrajectory(label, style, points, losses, gradient_norms)] if len(points) else []


class Legend(QWidget):
    """Each path's marker and label, in a row. The last label is elided to fit."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Key to the paths")
        self._entries: list[tuple[int, str]] = []

    def set_entries(self, entries: list[tuple[int, str]]) -> None:
        """Set each path's style index and label."""
        self._entries = entries
        self.setAccessibleDescription(", ".join(label for _, label in entries))
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        theme, x, y = themes.current, 0, self.height() / 2
        metrics = QFontMetrics(theme.font(_FONT_SIZE))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.font(_FONT_SIZE))
            for style, label in self._entries:
                draw_run_marker(painter, QPointF(x + theme.px(7), y), style, 5.5)
                x += theme.px(_MARKER_WIDTH)
                text = metrics.elidedText(label, Qt.TextElideMode.ElideRight, self.width() - x)
                painter.setPen(QColor(theme.text))
                painter.drawText(QPointF(x, y + metrics.capHeight() / 2), text)
                x += metrics.horizontalAdvance(text) + theme.px(_ENTRY_SPACING)
