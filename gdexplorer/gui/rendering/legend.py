"""The footer of a figure: the legend of the runs, and the step counter."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter

from gdexplorer.gui.model.session import Session
from gdexplorer.gui.plots.drawing import draw_run_marker, make_pen
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

_FONT_SIZE, _ROW_HEIGHT, _ICON_WIDTH, _ENTRY_SPACING = 14, 22, 32, 20  # pixels


class Legend:
    """One entry for each visible run, wrapped to `width`. Read `height` for the resulting size."""

    def __init__(self, session: Session, width: float) -> None:
        self._session, px = session, themes.current.px
        metrics = QFontMetricsF(themes.current.font(_FONT_SIZE))
        width -= metrics.horizontalAdvance(self._format_counter(session.playhead.last_index) + "00")
        self._entries: list[tuple[QPointF, int, str]] = []
        x = y = 0.0
        for style, label in self._get_labels():
            text = metrics.elidedText(label, Qt.TextElideMode.ElideRight, width - px(_ICON_WIDTH))
            entry_width = px(_ICON_WIDTH) + metrics.horizontalAdvance(text)
            if x and x + entry_width > width:
                x, y = 0.0, y + px(_ROW_HEIGHT)
            self._entries.append((QPointF(x, y + px(_ROW_HEIGHT) / 2), style, text))
            x += entry_width + px(_ENTRY_SPACING)
        self.height = y + px(_ROW_HEIGHT)

    def paint(self, painter: QPainter, rect: QRectF) -> None:
        """Paint the entries from the top left of `rect`, and the counter at its top right."""
        theme, font = themes.current, themes.current.font(_FONT_SIZE)
        painter.setFont(font)
        for offset, style, text in self._entries:
            origin = rect.topLeft() + offset
            painter.setPen(make_pen(theme.get_run_color(style), 2.4))
            painter.drawLine(origin, origin + QPointF(theme.px(24), 0))
            draw_run_marker(painter, origin + QPointF(theme.px(12), 0), style, 6)
            painter.setPen(QColor(theme.text))
            painter.drawText(origin + QPointF(theme.px(_ICON_WIDTH), theme.px(5)), text)
        counter = self._format_counter(self._session.playhead.index)
        left = rect.right() - QFontMetricsF(font).horizontalAdvance(counter)
        painter.setPen(QColor(theme.muted))
        painter.drawText(QPointF(left, rect.top() + theme.px(_ROW_HEIGHT / 2 + 5)), counter)

    def _format_counter(self, index: int) -> str:
        if not self._session.get_tracks():
            return ""
        if not self._session.is_revealed:
            return "the start"
        return f"step {index:,} of {self._session.playhead.last_index:,}"

    def _get_labels(self) -> list[tuple[int, str]]:
        """Return each run's style and its label, with the step size added if the label lacks it."""
        assert self._session.progress
        plan = self._session.progress.plan
        symbol = "α" if plan.scene.is_fit else "μ"
        suffixes = {
            label: f", {symbol} = {format_number(config.step_size)}"
            for label, run in zip(plan.labels, self._session.progress.runs, strict=True)
            if (config := run.config) and ", step " not in label
        }
        return [(t.style, t.label + suffixes.get(t.label, "")) for t in self._session.get_tracks()]
