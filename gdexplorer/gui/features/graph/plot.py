"""The widget that draws a walkthrough, and lets the user point at, open and move its blocks."""

from PySide6.QtCore import QEvent, QMarginsF, QPointF, QRect, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QRegion,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget
from typing_extensions import override

from gdexplorer.analysis.backpropagation.graph import Role
from gdexplorer.gui.features.graph import painting
from gdexplorer.gui.features.graph.diagram import Phase, Step
from gdexplorer.gui.features.graph.layout import MIN_COLUMN_GAP, Arrangement, arrange_blocks
from gdexplorer.gui.features.graph.walkthrough import Frame, Walkthrough
from gdexplorer.gui.theme import themes

# Zooms are relative to the theme's scale. A graph that fits only below the first one scrolls.
_MIN_FITTED_ZOOM, _SCROLLING_ZOOM, _MAX_ZOOM = 0.58, 0.9, 1.5
_ROW_PITCHES = (90.0, 70.0, 45.0, 12.0)  # the first that needs no smaller zoom is used
_MAX_COLUMN_GAP, _MARGIN, _ZOOM_FACTOR, _DRAG_DISTANCE = 100.0, 10, 1.2, 5

_Bounds = tuple[list[QRect], list[QRect]]  # the pixels that each block and each edge may cover


class GraphPlot(QWidget):
    """The diagram, above the explanation of the current step.

    Attributes
    ----------
    frame
        What is on display, or None while there is only `message`.
    pinned_vertex
        The parameter whose paths stay on display after a click or a key, until the next step.
    group_toggled : Signal(Group)
        The user asked to open or close a group.
    """

    group_toggled = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Computation graph")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setMinimumHeight(painting.EXPLANATION_HEIGHT + 60)
        self.walkthrough: Walkthrough | None = None
        self.frame: Frame | None = None
        self.message = ""
        self.pinned_vertex: int | None = None
        self._step, self._hides_answers = Step(Phase.INPUTS), False
        self._hovered_block: int | None = None
        self._arrangement = Arrangement([], [], QSizeF(1, 1))
        self._zoom, self._origin = 1.0, QPointF()
        self._bounds: _Bounds = [], []
        self._drag_position: QPointF | None = None
        self._is_dragging = False
        themes.changed.connect(self._fit_diagram)

    def show_step(self, walkthrough: Walkthrough, step: Step, hides_answers: bool) -> None:
        """Display `step`. With `hides_answers`, paths have no numbers until the pass ends."""
        previous = self.walkthrough and self.walkthrough.diagram
        if step != self._step or previous is not walkthrough.diagram:
            self.pinned_vertex = self._hovered_block = None
        self.walkthrough, self._step, self._hides_answers = walkthrough, step, hides_answers
        if previous is not walkthrough.diagram:
            self.frame = None
            self._block_painter = painting.BlockPainter(walkthrough.diagram)
            self._fit_diagram()
        self._update_frame()

    def show_message(self, message: str) -> None:
        """Display `message` in place of a graph."""
        self.walkthrough, self.frame, self.message = None, None, message
        self.setAccessibleDescription(message)
        self.update()

    def pin_vertex(self, vertex: int | None) -> None:
        """Keep the paths from `vertex` on display, or with None return to the current step."""
        self.pinned_vertex = vertex
        self._update_frame()

    def get_block_rect(self, block: int) -> QRectF:
        """Return the position of a block in the widget."""
        return self._get_transform().mapRect(self._arrangement.rects[block])

    def render_to(self, painter: QPainter, target: QRectF) -> None:
        """Paint the whole graph and the explanation into `target`, as vectors."""
        viewport = self._get_viewport()
        zoom = self._compute_fitting_zoom(self._arrangement.size)
        origin = viewport.center() - QPointF(*(self._arrangement.size * zoom / 2).toTuple())
        painter.translate(target.topLeft())
        painter.scale(target.width() / self.width(), target.height() / self.height())
        transform = QTransform(zoom, 0, 0, zoom, *origin.toTuple())
        self._paint(painter, transform, self._compute_bounds(transform), QRegion(self.rect()), True)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._paint(painter, self._get_transform(), self._bounds, event.region())
            if self.frame and self._zoom > self._compute_fitting_zoom(self._arrangement.size):
                self._paint_hint(painter, "Drag to move, scroll to zoom")

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_diagram()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_position, self._is_dragging = event.position(), False

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_position is None:
            self._hover_block(self._find_block(event.position()))
            return
        displacement = event.position() - self._drag_position
        self._is_dragging |= displacement.manhattanLength() > _DRAG_DISTANCE
        if self._is_dragging:
            self._drag_position = event.position()
            self._set_view(self._zoom, self._origin + displacement)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_position is not None and not self._is_dragging:
            self._activate_block(self._find_block(event.position()))
        self._drag_position = None

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._hover_block(None)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom_about(event.position(), _ZOOM_FACTOR ** (event.angleDelta().y() / 120))

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, keys = event.key(), Qt.Key
        if key in (keys.Key_Plus, keys.Key_Equal, keys.Key_Minus):
            factor = 1 / _ZOOM_FACTOR if key == keys.Key_Minus else _ZOOM_FACTOR
            self._zoom_about(self._get_viewport().center(), factor)
        elif key in (keys.Key_Up, keys.Key_Down):
            self._pin_neighbor(1 if key == keys.Key_Down else -1)
        elif key in (keys.Key_Return, keys.Key_Enter) and self.frame and self.frame.block >= 0:
            self._activate_block(self.frame.block)
        else:
            super().keyPressEvent(event)

    # Interaction

    def _find_block(self, position: QPointF) -> int | None:
        if self.frame is None or not self._get_viewport().contains(position):
            return None
        point, margin = self._get_transform().inverted()[0].map(position), painting.BLOCK_MARGIN
        rects = (rect.adjusted(0, -3, margin, 0) for rect in self._arrangement.rects)
        return next((index for index, rect in enumerate(rects) if rect.contains(point)), None)

    def _list_parameter_blocks(self) -> list[int]:
        assert self.walkthrough
        diagram = self.walkthrough.diagram
        roles = enumerate(map(diagram.get_role, diagram.blocks))
        return [index for index, role in roles if role is Role.PARAMETER]

    def _hover_block(self, block: int | None) -> None:
        if block == self._hovered_block or self.walkthrough is None:
            return
        self._hovered_block, diagram = block, self.walkthrough.diagram
        is_active = block is not None and (
            block in self._list_parameter_blocks()
            or diagram.get_toggled_group(diagram.blocks[block])
        )
        self.setCursor(
            Qt.CursorShape.PointingHandCursor if is_active else Qt.CursorShape.ArrowCursor
        )
        self._update_frame()

    def _activate_block(self, block: int | None) -> None:
        """Open or close a group, or pin a parameter. Anything else releases the pin."""
        if self.walkthrough is None:
            return
        diagram = self.walkthrough.diagram
        if block is not None and (group := diagram.get_toggled_group(diagram.blocks[block])):
            self.group_toggled.emit(group)
        elif block is not None and block in self._list_parameter_blocks():
            (vertex,) = diagram.blocks[block].members
            self.pin_vertex(None if vertex == self.pinned_vertex else vertex)
        else:
            self.pin_vertex(None)

    def _pin_neighbor(self, direction: int) -> None:
        if self.walkthrough:
            blocks = self.walkthrough.diagram.blocks
            cycle = [None, *(blocks[block].members[0] for block in self._list_parameter_blocks())]
            self._hovered_block = None
            self.pin_vertex(cycle[(cycle.index(self.pinned_vertex) + direction) % len(cycle)])

    def _update_frame(self) -> None:
        """Describe the step or the chosen paths, and repaint only what has changed."""
        if self.walkthrough is None:
            return
        diagram, previous = self.walkthrough.diagram, self.frame
        frame = self.walkthrough.describe_step(self._step)
        source = (
            self._hovered_block if self._hovered_block in self._list_parameter_blocks() else None
        )
        if source is None and self.pinned_vertex is not None:
            source = diagram.block_indexes[self.pinned_vertex]
        if source is not None:
            is_answer = not self._hides_answers or self._step.phase is Phase.COMPLETE
            frame = self.walkthrough.describe_paths(frame, source, is_answer)
        self.frame = frame
        self.setAccessibleDescription(str(frame.explanation))
        if frame.block >= 0 and (previous is None or previous.block != frame.block):
            self._scroll_to_block(frame.block)
        if previous is None:
            self.update()
            return
        changed_edges = previous.edges | frame.edges
        blocks = {previous.block, frame.block, *(end for edge in changed_edges for end in edge)} - {
            -1
        }
        for old, new in ((previous.values, frame.values), (previous.gradients, frame.gradients)):
            blocks.update(index for index, text in enumerate(new) if text != old[index])
        block_bounds, edge_bounds = self._bounds
        for block in blocks:
            self.update(block_bounds[block])
        for edge, bounds in zip(diagram.edges, edge_bounds, strict=True):
            if edge in changed_edges:
                self.update(bounds)
        self.update(self._get_explanation_rect().toAlignedRect())

    # Geometry

    def _get_explanation_rect(self) -> QRectF:
        height = themes.current.px(painting.EXPLANATION_HEIGHT)
        return QRectF(0, self.height() - height, self.width(), height)

    def _get_viewport(self) -> QRectF:
        return QRectF(0, 0, max(self.width(), 1), max(self._get_explanation_rect().top(), 1))

    def _get_transform(self) -> QTransform:
        return QTransform(self._zoom, 0, 0, self._zoom, *self._origin.toTuple())

    def _compute_bounds(self, transform: QTransform) -> _Bounds:
        margins = QMarginsF(*[painting.BLOCK_MARGIN] * 4)
        edge_rects = [curve.controlPointRect() for curve in self._arrangement.curves]
        blocks, edges = (
            [transform.mapRect(rect + margins).toAlignedRect() for rect in rects]
            for rects in (self._arrangement.rects, edge_rects)
        )
        return blocks, edges

    def _compute_fitting_zoom(self, size: QSizeF) -> float:
        viewport, margins = self._get_viewport(), 2 * _MARGIN
        zooms = (
            viewport.width() / (size.width() + margins),
            viewport.height() / (size.height() + margins),
        )
        return min(*zooms, _MAX_ZOOM * themes.current.scale)

    def _fit_diagram(self) -> None:
        """Choose the zoom, and then widen the gaps between the blocks to use the space."""
        if self.walkthrough is None:
            return
        diagram, scale = self.walkthrough.diagram, themes.current.scale
        sizes = list(map(self._block_painter.measure_block, range(len(diagram.blocks))))
        size = arrange_blocks(diagram.layering, sizes, MIN_COLUMN_GAP, _ROW_PITCHES[-1]).size
        zoom = self._compute_fitting_zoom(size)
        spare_width = self.width() / zoom - size.width() - 3 * _MARGIN
        gap = MIN_COLUMN_GAP + max(spare_width, 0) / max(len(diagram.layering.columns) - 1, 1)
        is_legible = zoom >= _MIN_FITTED_ZOOM * scale
        for pitch in _ROW_PITCHES if is_legible else _ROW_PITCHES[-1:]:
            arrangement = arrange_blocks(diagram.layering, sizes, min(gap, _MAX_COLUMN_GAP), pitch)
            if self._compute_fitting_zoom(arrangement.size) >= zoom:
                break
        self._arrangement = arrangement
        self._set_view(zoom if is_legible else _SCROLLING_ZOOM * scale, QPointF())
        self._scroll_to_block(max(self.frame.block if self.frame else 0, 0))

    def _set_view(self, zoom: float, origin: QPointF) -> None:
        """Center each axis on which the graph fits, and on the others keep it from leaving."""
        margin, coordinates = _MARGIN * zoom, []
        lengths = self._get_viewport().size().toTuple(), (self._arrangement.size * zoom).toTuple()
        for position, visible, length in zip(origin.toTuple(), *lengths, strict=True):
            slack = visible - length
            is_fitting = slack >= 2 * margin - 1
            coordinates.append(
                slack / 2 if is_fitting else min(max(position, slack - margin), margin)
            )
        self._zoom, self._origin = zoom, QPointF(*coordinates)
        self._bounds = self._compute_bounds(self._get_transform())
        self.update()

    def _zoom_about(self, position: QPointF, factor: float) -> None:
        min_zoom = self._compute_fitting_zoom(self._arrangement.size)
        zoom = max(min(self._zoom * factor, _MAX_ZOOM * themes.current.scale), min_zoom)
        self._set_view(zoom, position - (position - self._origin) * zoom / self._zoom)

    def _scroll_to_block(self, block: int) -> None:
        rect, viewport = self.get_block_rect(block), self._get_viewport()
        if self._hovered_block != block and not viewport.contains(rect):
            self._set_view(self._zoom, self._origin + viewport.center() - rect.center())

    # Painting

    def _paint(
        self,
        painter: QPainter,
        transform: QTransform,
        bounds: _Bounds,
        region: QRegion,
        is_figure: bool = False,
    ) -> None:
        """Paint the items that intersect `region`, which is in the widget's pixels."""
        theme, frame = themes.current, self.frame
        painter.fillRect(self.rect(), QColor(theme.surface))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if frame is None or self.walkthrough is None:
            painter.setFont(theme.font(15))
            painter.setPen(QColor(theme.muted))
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self.message)
            return
        if not (is_figure and frame.explanation.is_hint):
            painting.paint_explanation(painter, self._get_explanation_rect(), frame.explanation)
        region = region.intersected(self._get_viewport().toRect())
        painter.save()
        painter.setClipRect(self._get_viewport(), Qt.ClipOperation.IntersectClip)
        painter.setTransform(transform, combine=True)
        block_bounds, edge_bounds = bounds
        edges, curves = self.walkthrough.diagram.edges, self._arrangement.curves
        exposed = [index for index, rect in enumerate(edge_bounds) if region.intersects(rect)]
        pens = QPen(QColor(theme.muted), 0.9), QPen(painting.get_tone_color(frame.tone), 2.6)
        for index in sorted(exposed, key=lambda each: edges[each] in frame.edges):
            painter.strokePath(curves[index], pens[edges[index] in frame.edges])
        connected = {end for edge in frame.edges for end in edge}
        for index, rect in enumerate(self._arrangement.rects):
            if region.intersects(block_bounds[index]):
                self._block_painter.paint_block(painter, rect, index, frame, index in connected)
        painter.restore()

    def _paint_hint(self, painter: QPainter, text: str) -> None:
        theme, flags = themes.current, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
        painter.setFont(theme.font(12))
        rect = painter.boundingRect(self._get_viewport().adjusted(0, 0, -6, 0), flags, text)
        painter.fillRect(rect.adjusted(-6, 0, 6, 2), QColor(theme.surface))
        painter.setPen(QColor(theme.muted))
        painter.drawText(rect, flags, text)
