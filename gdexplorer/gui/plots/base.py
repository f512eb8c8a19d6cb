"""The base class of all 2-D plots: a pyqtgraph view box with themed axes and groups of items."""

import html
from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QCoreApplication, QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QPixmapCache, QTransform
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene, QGraphicsView
from typing_extensions import override

from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.painter_item import PainterItem, PaintFunction
from gdexplorer.gui.plots.scales import Range, Ticks, clamp_range, compute_linear_ticks
from gdexplorer.gui.plots.transform import ViewTransform
from gdexplorer.gui.theme import themes

Z_BACKGROUND, Z_DATA, Z_OVERLAY = -50, 10, 50

_REDRAW_EVENT = QEvent.Type(QEvent.registerEventType())
_PIXMAP_CACHE_KB = 256 * 1024  # Qt's default of 10 MB cannot hold one group on a 4K screen
_MAX_TITLE_LENGTH = 40


class Plot(pg.GraphicsView):
    """A plot whose items are positioned in pixels.

    The range of `view_box` always equals its size, and `view_transform` maps data to it. Qt's own
    transforms fail at the ranges that a diverging run reaches, and pens in pixel units scale with
    an exported figure, which cosmetic pens do not.
    """

    view_changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(200, 130)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.BoundingRectViewportUpdate)
        self.setCacheMode(QGraphicsView.CacheModeFlag.CacheNone)
        self.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        QPixmapCache.setCacheLimit(_PIXMAP_CACHE_KB)
        self.view_box = pg.ViewBox(enableMenu=False, defaultPadding=0, invertY=True)
        self.view_box.disableAutoRange()
        self._axes = [pg.AxisItem(side, linkView=self.view_box) for side in ("bottom", "left")]
        # A PlotItem would spend most of its construction time on an unused options dialog.
        self.grid_layout = pg.GraphicsLayout()
        self.grid_layout.setSpacing(0)
        for row, column, item in (
            (0, 1, self.view_box),
            (1, 1, self._axes[0]),
            (0, 0, self._axes[1]),
        ):
            self.grid_layout.layout.addItem(item, row, column)
        self.setCentralItem(self.grid_layout)
        self.view_transform = ViewTransform((0, 1), (0, 1), 1, 1)
        self.requested_range = self.home_range = ((0.0, 1.0), (0.0, 1.0))
        self._titles = ("", "")
        self._ticks: tuple[Ticks, Ticks] = ([], [])  # in pixels
        self._tick_label_width = 0.0
        self._groups: list[ItemGroup] = []
        self._painter_items: list[PainterItem] = []
        self._has_equal_scales = self._is_themed = self._is_redraw_posted = False
        self.background_item = self.add_group(self.draw_background, Z_BACKGROUND)
        self._set_exporting(False)
        self.view_box.sigResized.connect(self._apply_view_range)
        self.view_box.sigRangeChangedManually.connect(self.apply_view_box_range)
        self.scene().sigPrepareForPaint.connect(self._redraw_groups)
        themes.changed.connect(self.apply_theme)

    @property
    def is_at_home(self) -> bool:
        """Whether the view shows the range given to `set_home_range`."""
        return self.requested_range == self.home_range

    def add_group(
        self, draw: Callable[[ItemGroup], None], z_value: float, cached: bool = True
    ) -> ItemGroup:
        """Add a group of items that `draw` fills.

        The group is redrawn when the view or the theme changes; call its `invalidate` when its
        data changes. Pass `cached=False` for a group that changes in every frame.
        """
        group = ItemGroup(draw, cached, self._post_redraw)
        group.setParentItem(self.view_box.childGroup)
        group.setZValue(z_value)
        group.set_view_transform(self.view_transform)
        self._groups.append(group)
        return group

    def add_painter_item(
        self, paint: PaintFunction, z_value: float, cached: bool = True
    ) -> PainterItem:
        """Add an item that `paint` draws with a QPainter. It is invalidated as a group is."""
        item = PainterItem(paint, cached, self.view_box.childGroup)
        item.setZValue(z_value)
        item.resize(self.view_transform.width, self.view_transform.height)
        self._painter_items.append(item)
        return item

    def set_axis_labels(self, x: str, y: str) -> None:
        """Set the axis titles, as plain text."""
        if (x, y) != self._titles:
            self._titles = (x, y)
            self.apply_theme()

    def set_home_range(self, x_range: Range, y_range: Range, equal: bool = False) -> None:
        """Show these ranges, and return to them on `reset_view`.

        With `equal`, one range is widened on screen so that both axes have the same scale.
        """
        self.home_range = (clamp_range(*x_range), clamp_range(*y_range))
        self._has_equal_scales = equal
        self.reset_view()

    def reset_view(self) -> None:
        """Show the home range."""
        self._tick_label_width = 0.0
        self.set_view_range(*self.home_range)

    def set_view_range(self, x_range: Range, y_range: Range) -> None:
        """Show these ranges, which become `requested_range`."""
        self.requested_range = (clamp_range(*x_range), clamp_range(*y_range))
        self._apply_view_range()

    def apply_view_box_range(self) -> None:
        """Convert a pan or zoom of the view box from pixels to a new data range."""
        (left, right), (top, bottom) = self.view_box.viewRange()
        corners = map(self.view_transform.to_data, (QPointF(left, bottom), QPointF(right, top)))
        self.set_view_range(*zip(*corners, strict=True))

    def map_to_view_box(self, position: QPointF) -> QPointF:
        """Convert a widget position, such as a mouse event's, to a pixel of the view."""
        return position - self.view_box.scenePos()

    def finish_pending_work(self) -> None:
        """Complete any work that the screen spreads over several frames, before an export."""

    def render_to(self, painter: QPainter, target: QRectF) -> None:
        """Paint the plot into `target` without cached pixmaps, so that SVG and PDF get vectors."""
        self.finish_pending_work()
        self._set_exporting(True)
        self.scene().prepareForPaint()
        painter.fillRect(target, QColor(themes.current.surface))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.scene().render(painter, target, QRectF(self.viewport().rect()))
        self._set_exporting(False)

    def apply_theme(self) -> None:
        """Apply the current theme's colors, fonts and spacing."""
        theme = themes.current
        self._is_themed = True
        self.setBackground(theme.surface)
        self.grid_layout.layout.setContentsMargins(*map(theme.px, (4, 10, 12, 4)))
        for axis, title in zip(self._axes, self._titles, strict=True):
            axis.setZValue(0.5)
            axis.enableAutoSIPrefix(False)
            axis.setPen(theme.border)
            axis.setTextPen(theme.muted)
            axis.setStyle(tickFont=theme.font(12), tickLength=theme.px(4), tickTextOffset=3)
            axis.setStyle(hideOverlappingLabels=False, textFillLimits=[(0, 10)])
            axis.label.setFont(theme.font(13, bold=True))
            if len(title) > _MAX_TITLE_LENGTH:
                title = title[: _MAX_TITLE_LENGTH - 1] + "…"
            axis.setLabel(html.escape(title), color=theme.text)
        label, is_symbol = self._axes[1].label, len(self._titles[1]) <= 2
        label.setRotation(0 if is_symbol else -90)
        label.setTransform(
            QTransform.fromTranslate(2, -theme.px(20)) if is_symbol else QTransform()
        )
        self._axes[0].setHeight(theme.px(40 if self._titles[0] else 24))
        self._tick_label_width = 0.0
        self._apply_view_range()

    def compute_ticks(self, max_x_count: float, max_y_count: float) -> tuple[Ticks, Ticks]:
        """Return the ticks of both axes in data coordinates, given about how many fit on each."""
        x_range, y_range = self.view_transform.x_range, self.view_transform.y_range
        x_ticks = compute_linear_ticks(*x_range, max_x_count)
        max_length = max((len(label) for _, label in x_ticks), default=0)
        if max_length > 6:
            x_ticks = compute_linear_ticks(*x_range, max_x_count * 6 / max_length)
        return x_ticks, compute_linear_ticks(*y_range, max_y_count)

    def update_ticks(self) -> None:
        """Call `compute_ticks`, and update the axes and the grid."""
        theme, transform = themes.current, self.view_transform
        x, y = self.compute_ticks(transform.width / theme.px(58), transform.height / theme.px(38))
        x_scale, y_scale = transform.pixels_per_unit.tolist()
        ticks = (
            [((value - transform.x_range[0]) * x_scale, label) for value, label in x],
            [((value - transform.y_range[1]) * y_scale, label) for value, label in y],
        )
        for axis, new_ticks, old_ticks in zip(self._axes, ticks, self._ticks, strict=True):
            if new_ticks != old_ticks:
                axis.setTicks([new_ticks])
                self.background_item.invalidate()
        self._ticks = ticks
        metrics = QFontMetricsF(theme.font(12))
        width = max(metrics.horizontalAdvance(label) for _, label in [*y, (0, "−0.5")])
        if width > self._tick_label_width:  # shrinking it too would make a pan jitter
            self._tick_label_width = width
            self._axes[1].setWidth(round(width) + theme.px(30 if self._titles[1] else 12))

    def draw_background(self, group: ItemGroup) -> None:
        """Draw grid lines at the ticks."""
        width, height = self.view_transform.width, self.view_transform.height
        lines = [(x, 0.0, x, height) for x, _ in self._ticks[0]]
        lines += [(0, y, width, y) for y, _ in self._ticks[1]]
        group.add_segments(np.round(lines) + 0.5, QPen(QColor(themes.current.grid), 1))

    @override
    def event(self, event: QEvent) -> bool:
        event_type = event.type()
        if event_type == _REDRAW_EVENT:
            self._is_redraw_posted = False
            if self.isVisible():
                self._redraw_groups()
        elif event_type == QEvent.Type.Polish and not self._is_themed:
            self.apply_theme()  # not in __init__, where a subclass is only partly initialized
        return super().event(event)

    @override
    def close(self) -> bool:
        # pyqtgraph's `close` deletes the items, which a theme change or a task may still reach.
        return QGraphicsView.close(self)

    def _post_redraw(self) -> None:
        # High priority runs it before the scene's own update, so that the frame is painted once.
        if not self._is_redraw_posted:
            self._is_redraw_posted = True
            priority = Qt.EventPriority.HighEventPriority.value
            QCoreApplication.postEvent(self, QEvent(_REDRAW_EVENT), priority)

    def _redraw_groups(self) -> None:
        for group in sorted(self._groups, key=ItemGroup.zValue):
            group.redraw()

    def _set_exporting(self, is_exporting: bool) -> None:
        modes = QGraphicsItem.CacheMode
        for item in (*self._axes, *(axis.label for axis in self._axes)):
            item.setCacheMode(modes.NoCache if is_exporting else modes.DeviceCoordinateCache)
        for group in self._groups:
            group.set_exporting(is_exporting)

    def _apply_view_range(self) -> None:
        width, height = max(self.view_box.width(), 1.0), max(self.view_box.height(), 1.0)
        x, y = self.requested_range
        if self._has_equal_scales:
            half_pixel = max((x[1] - x[0]) / width, (y[1] - y[0]) / height) / 2
            x = (sum(x) / 2 - half_pixel * width, sum(x) / 2 + half_pixel * width)
            y = (sum(y) / 2 - half_pixel * height, sum(y) / 2 + half_pixel * height)
        self.view_transform = ViewTransform(x, y, width, height)
        self.view_box.setRange(xRange=(0, width), yRange=(0, height), padding=0)
        self.view_box.updateMatrix()
        for group in self._groups:
            group.set_view_transform(self.view_transform)
        for item in self._painter_items:
            item.resize(width, height)
            item.invalidate()
        self.update_ticks()
        self.view_changed.emit()
