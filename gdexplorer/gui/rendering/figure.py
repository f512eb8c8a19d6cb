"""A figure, which lays out hidden copies of the window's views on a page."""

import math
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, runtime_checkable

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QRegion
from PySide6.QtWidgets import QAbstractButton, QStackedWidget, QVBoxLayout, QWidget

from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.trajectory import Trajectory
from gdexplorer.gui.plots.base import Z_BACKGROUND, Plot
from gdexplorer.gui.plots.contour import ContourPlot
from gdexplorer.gui.rendering.legend import Legend
from gdexplorer.gui.rendering.replay import ReplaySession, Snapshot
from gdexplorer.gui.rendering.steps import Steps, await_task
from gdexplorer.gui.rendering.vector_contours import trace_contours
from gdexplorer.gui.services import Area
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.session_view import SessionView, ViewFigure
from gdexplorer.gui.widgets.text_layout import FormulaBlock, typeset_formulas
from gdexplorer.scene.gradient_formulas import format_gradient_latex, format_update_latex
from gdexplorer.scene.notation import format_problem_latex

PAGE_SIZE = QSize(960, 540)  # in points, so that 12-pixel text is 12-point text on a slide

_MARGIN, _FORMULA_HEIGHT, _TITLE_HEIGHT, _NOTE_HEIGHT = 16, 56, 20, 44  # pixels
_MAIN_WIDTH_FRACTION = 0.58
_HISTORY_WEIGHT, _PANEL_WEIGHT = 2, 3  # their relative heights
_CONTOUR_TIMEOUT_SECONDS = 0.15  # after this, a frame accepts contours that are still being refined
_IDLE_ITERATIONS = 4  # of the event loop: new contours can resize a plot, which restarts them


@runtime_checkable
class _Renderable(Protocol):
    def render_to(self, painter: QPainter, target: QRectF) -> None: ...


@dataclass
class _Cell:
    """A view and its part of the page. `plot_rect` excludes the title and the note."""

    view: SessionView
    rect: QRect
    plot_rect: QRect = field(default_factory=QRect)

    def get_figure(self) -> ViewFigure:
        return self.view.get_figure() or ViewFigure(self.view)

    def resize_plot(self) -> None:
        figure, px = self.get_figure(), themes.current.px
        top, bottom = px(_TITLE_HEIGHT) * bool(figure.title), px(_NOTE_HEIGHT) * bool(figure.note)
        self.plot_rect = self.rect.adjusted(0, top, 0, -bottom)
        for button in figure.plot.findChildren(QAbstractButton):
            button.setMaximumHeight(0)  # A view may show a hidden button again.
        # The plots in a stack share a size, because one can be derived from another's view.
        parent = figure.plot.parentWidget()
        widget = parent if isinstance(parent, QStackedWidget) else figure.plot
        widget.setFixedSize(self.plot_rect.size())


class Figure:
    """The formula, the views of a `Snapshot` and a legend.

    Run `prepare` first, and call `close` at the end. Only the GUI thread may use it.
    """

    def __init__(self, snapshot: Snapshot, size: QSize = PAGE_SIZE) -> None:
        self._snapshot, self.session = snapshot, ReplaySession(snapshot)
        self._page_size, self._size = size, size * themes.current.scale
        self._host = QWidget()
        self._host.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        self._host.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self._host.setUpdatesEnabled(False)
        self.session.setParent(self._host)
        self.dpi = self._host.logicalDpiX()
        self._cells: list[_Cell] = []

    def prepare(self) -> Steps[None]:
        """Run the scene if necessary, build the views, and wait until they are complete."""
        session, px = self.session, themes.current.px
        yield from session.load_snapshot()
        typeset = partial(_typeset_heading, session.run, session.scene.view.derivatives)
        margin, parts = px(_MARGIN), (yield from await_task(session.tasks, typeset))
        self._formula = FormulaBlock(parts, px(20), self._size.width() - 2 * margin)
        self._formula_height = max(px(_FORMULA_HEIGHT), math.ceil(self._formula.height))
        self._legend = Legend(session, self._size.width() - 3 * margin)
        body = QRect(0, 0, *self._size.toTuple()).adjusted(margin, margin // 2, -margin, -margin)
        body.adjust(0, self._formula_height, 0, -round(self._legend.height))
        self._legend_rect = QRectF(body).translated(0, body.height() + margin / 4)
        self._legend_rect.adjust(margin / 2, 0, -margin / 2, 0)

        layout = QVBoxLayout(self._host)
        self._host.show()
        for spec, rect in zip(self._snapshot.views, self._split_body(body), strict=True):
            view = spec.load()(session)
            yield 0.0
            layout.addWidget(view)
            view.show()
            if spec.key in self._snapshot.view_states:
                view.set_state(self._snapshot.view_states[spec.key])
            self._cells.append(_Cell(view, rect))
            self._cells[-1].resize_plot()
            if self._snapshot.has_exact_ranges and (plot := self._get_contour_plot()):
                plot.set_home_range(*plot.home_range, equal=False)
            yield 0.0
        yield from self._wait_until_idle()
        for cell in self._cells:  # a title or a note can arrive with a background result
            cell.resize_plot()
        yield from self._wait_until_idle()

    def show_frame(self, index: int) -> Steps[None]:
        """Seek to iterate `index` as playback would, and wait for the views to follow."""
        deadline, plot = time.monotonic() + _CONTOUR_TIMEOUT_SECONDS, self._get_contour_plot()
        previous = plot.contour_data if plot else None
        self.session.seek(index, simulate_playback=index < self.session.playhead.last_index)
        yield 0.0
        while not self.session.is_idle:
            if plot and plot.contour_data is not previous and time.monotonic() > deadline:
                break
            yield 0.0

    def refine_contours(self, image_width: int | None = None) -> Steps[None]:
        """Replace the screen's contour image with paths, or with an image for a wider page."""
        plot = self._get_contour_plot()
        if plot is None or (data := plot.contour_data) is None:
            return
        contours = yield from await_task(self.session.tasks, lambda _: trace_contours(data))
        plot.background_item.hide()
        add_item = partial(plot.add_painter_item, z_value=Z_BACKGROUND - 1, cached=False)
        if image_width is None:
            add_item(contours.paint)
        else:
            zoom = image_width / self._size.width()
            image = yield from await_task(self.session.tasks, lambda _: contours.rasterize(zoom))
            add_item(lambda painter: painter.drawImage(data.view_transform.rect, image))

    def paint(self, painter: QPainter, width: int, use_caches: bool = False) -> Steps[None]:
        """Paint the page at the painter's origin, scaled to `width`, one view in each step.

        With `use_caches`, plots are bitmaps in which only what changed is repainted, as on screen.
        """
        hints, zoom = QPainter.RenderHint, width / self._size.width()
        painter.setRenderHints(hints.Antialiasing | hints.SmoothPixmapTransform)
        painter.scale(zoom, zoom)
        painter.fillRect(QRect(0, 0, *self._size.toTuple()), QColor(themes.current.surface))
        self._paint_formula(painter)
        self._legend.paint(painter, self._legend_rect)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for cell in self._cells:
            yield 0.0
            figure = cell.get_figure()
            if isinstance(figure.plot, ContourPlot) and not self._snapshot.shows_gradient:
                figure.plot.set_gradient(None)
            painter.save()
            _paint_captions(painter, figure, cell)
            self._paint_widget(painter, figure.plot, cell.plot_rect.topLeft(), use_caches)
            painter.restore()

    def render_image(self, zoom: int, use_caches: bool = False) -> Steps[QImage]:
        """Return the page as an RGB image with `zoom` pixels for each point."""
        # An alpha channel turns off subpixel antialiasing, whose color fringes suit only a screen.
        image = QImage(self._page_size * zoom, QImage.Format.Format_ARGB32_Premultiplied)
        with QPainter(image) as painter:
            yield from self.paint(painter, image.width(), use_caches)
        return image.convertToFormat(QImage.Format.Format_RGB888)

    def close(self) -> None:
        """Cancel the figure's tasks, wait for them, and delete its views."""
        self.session.shutdown()
        self._host.hide()
        self._host.deleteLater()

    def _split_body(self, body: QRect) -> list[QRect]:
        """Return the rectangle of each view: the first on the left, the rest stacked beside it."""
        side_views = self._snapshot.views[1:]
        if not side_views:
            return [body]
        main_width = round(_MAIN_WIDTH_FRACTION * body.width())
        rects = [body.adjusted(0, 0, main_width - body.width(), 0)]
        side = body.adjusted(main_width + themes.current.px(_MARGIN) // 2, 0, 0, 0)
        if self._snapshot.views[0].area is not Area.MAIN and body.width() < 2 * body.height():
            side_views, rects, side = self._snapshot.views, [], QRect(body)  # as in the window
        weights = [_HISTORY_WEIGHT if v.area is Area.HISTORY else _PANEL_WEIGHT for v in side_views]
        for index, weight in enumerate(weights):
            height = round(side.height() * weight / sum(weights[index:]))
            rects.append(QRect(side.left(), side.top(), side.width(), height))
            side.setTop(side.top() + height)
        return rects

    def _get_contour_plot(self) -> ContourPlot | None:
        plots = (cell.get_figure().plot for cell in self._cells)
        return next((plot for plot in plots if isinstance(plot, ContourPlot)), None)

    def _wait_until_idle(self) -> Steps[None]:
        idle_count = 0
        while idle_count < _IDLE_ITERATIONS:
            idle_count = idle_count + 1 if self.session.is_idle else 0
            yield 0.0

    def _paint_formula(self, painter: QPainter) -> None:
        theme, margin = themes.current, themes.current.px(_MARGIN)
        top = (margin + self._formula_height - self._formula.height) / 2
        self._formula.paint(painter, QPointF(margin, top), theme.text, is_centered=True)

    def _paint_widget(
        self, painter: QPainter, widget: QWidget, origin: QPoint, use_caches: bool
    ) -> None:
        """Paint any widget. The plots in it paint themselves, since their caches are bitmaps."""
        region = QRegion(widget.rect())
        plots = [widget] if isinstance(widget, _Renderable) else widget.findChildren(QWidget)
        for plot in plots:
            if isinstance(plot, _Renderable) and (plot is widget or plot.isVisible()):
                rect = QRect(plot.mapTo(widget, QPoint()), plot.size())
                target = QRectF(rect.translated(origin))
                if use_caches and isinstance(plot, Plot):
                    painter.drawImage(target, self._capture_plot(plot))
                else:
                    plot.render_to(painter, target)
                region -= QRegion(rect)
        if not region.isEmpty():
            self._host.setUpdatesEnabled(True)  # Otherwise Qt skips the children.
            offset = origin + region.boundingRect().topLeft()
            widget.render(painter, offset, region, QWidget.RenderFlag.DrawChildren)
            self._host.setUpdatesEnabled(False)

    def _capture_plot(self, plot: Plot) -> QImage:
        ratio = plot.devicePixelRatioF()
        image = QImage(plot.size() * ratio, QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(ratio)
        image.fill(QColor(themes.current.surface))
        plot.finish_pending_work()
        self._host.setUpdatesEnabled(True)
        plot.viewport().render(image)
        self._host.setUpdatesEnabled(False)
        return image


def _typeset_heading(
    run: Trajectory, has_derivatives: bool, token: CancellationToken
) -> list[bytes]:
    """Typeset the objective and, if `has_derivatives`, its gradient and the update rule."""
    equations = [format_problem_latex(run.problem)]
    if has_derivatives and (run.problem.fit or run.problem.tree):
        equations += format_gradient_latex(run.problem)
        equations += format_update_latex(run.problem, run.config) if run.config else []
    latex = r", \qquad ".join(equations)
    return typeset_formulas([latex], token)[latex]


def _paint_captions(painter: QPainter, figure: ViewFigure, cell: _Cell) -> None:
    """Paint the title above the plot, and the note below it in the largest font that fits."""
    theme, word_wrap = themes.current, Qt.TextFlag.TextWordWrap
    rect = cell.rect.adjusted(theme.px(8), 0, 0, 0)
    if figure.title:
        painter.setFont(theme.font(13, bold=True))
        painter.setPen(QColor(theme.text))
        painter.drawText(QPointF(rect.x(), rect.y() + theme.px(17)), figure.title)
    if figure.note:
        rect.setTop(cell.plot_rect.bottom() + 1)
        for size in range(12, 6, -1):
            painter.setFont(theme.font(size))
            if painter.boundingRect(rect, word_wrap, figure.note).height() <= rect.height():
                break
        painter.setPen(QColor(theme.muted))
        painter.drawText(rect, word_wrap, figure.note)
