"""The network diagram: its painting order, and its mouse and keyboard controls."""

from PySide6.QtCore import QElapsedTimer, QEvent, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QHideEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QWidget
from typing_extensions import override

from gdexplorer.gui.features.network import captions, tiles
from gdexplorer.gui.features.network.edges import MAX_EDGES_WITH_ARROWS, EdgePainter
from gdexplorer.gui.features.network.layout import NetworkLayout
from gdexplorer.gui.features.network.state import (
    GradientState,
    NetworkState,
    Target,
    format_readout,
)
from gdexplorer.gui.theme import themes

_FRAME_MS = 16
_PERIOD_MS = 900  # the time in which an arrow moves to the position of the one ahead of it
_HINT = "Point to enlarge, click to edit, or use Shift+arrows"
_UNIT_MOVES = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_WIDTH_CHANGES = {Qt.Key.Key_Plus: 1, Qt.Key.Key_Equal: 1, Qt.Key.Key_Minus: -1}


class NetworkDiagram(QWidget):
    """Draws a `NetworkState`, and lets the user select a node or a weight.

    Shift with an arrow key selects a node, ↑ and ↓ select one of its weights, Enter activates the
    selection, and + and − resize its layer. In a small network, arrows move backward along the
    edges during playback, and for one period after a step.

    Attributes
    ----------
    selected
        What the pointer or the keyboard is on.
    activated : Signal(Target)
        The user clicked the target or pressed Enter on it.
    resize_requested : Signal(int, int)
        The index of a hidden layer, and the number of units to add to it.
    """

    selection_changed = Signal()
    layout_changed = Signal()
    activated = Signal(object)
    resize_requested = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Network diagram")
        self.setMinimumSize(240, 200)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)
        self.state: NetworkState | None = None
        self.network_layout: NetworkLayout | None = None
        self.selected: Target | None = None
        self.shows_gradients = False
        self._gradients: GradientState | None = None
        self._is_looping = False
        self._phase = 0.0
        self._clock = QElapsedTimer()
        self._timer = QTimer(self, interval=_FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance_phase)
        themes.changed.connect(self._update_layout)

    @property
    def gradients(self) -> GradientState | None:
        """The gradient and the statistics, or None until those of this network have arrived."""
        gradients, state = self._gradients, self.state
        return gradients if gradients and state and gradients.fit is state.fit else None

    @property
    def draws_gradients(self) -> bool:
        """Whether the edges or their arrows depend on the gradient."""
        return self.shows_gradients or self._has_arrows

    @property
    def is_exported(self) -> bool:
        """Whether the diagram belongs to a figure, and not to a window."""
        return self.window().testAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)

    @property
    def is_animating(self) -> bool:
        """Whether the arrows are moving."""
        return self._timer.isActive()

    def set_state(self, state: NetworkState) -> None:
        """Show `state`, and animate the arrows if it is another step of the same network."""
        previous, self.state = self.state, state
        if previous is None or previous.mapper is not state.mapper:
            self._update_layout()
            self._show_selection()
        elif previous.step != state.step:
            self._start_animation()
        if self.selected or self.network_layout is None:
            self._show_selection()
        else:  # the captions and inputs are a third of a frame's cost
            self.update(self._get_body_area(self.network_layout))

    def set_gradients(self, gradients: GradientState) -> None:
        """Show `gradients`, which for a large network arrive after the state of their iterate."""
        self._gradients = gradients
        self._show_selection()

    def set_looping(self, is_looping: bool) -> None:
        """Keep the arrows moving, or let them stop at the end of the period."""
        self._is_looping = is_looping
        if is_looping:
            self._start_animation()

    def select(self, target: Target | None) -> None:
        """Select `target`, or nothing."""
        if target != self.selected:
            self.selected = target
            self._show_selection()
            self.selection_changed.emit()

    def render_to(self, painter: QPainter, target: QRectF) -> None:
        """Paint the diagram into `target` for an export, without the usage hint."""
        painter.save()
        painter.translate(target.topLeft())
        painter.scale(target.width() / self.width(), target.height() / self.height())
        self._paint_diagram(painter, hint="")
        painter.restore()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            layout = self.network_layout
            is_body = layout is not None and self._get_body_area(layout).contains(event.rect())
            self._paint_diagram(painter, _HINT, has_captions=not is_body)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self._stop_animation()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.network_layout:
            self.select(self.network_layout.find_target(event.position()))
            cursors = Qt.CursorShape
            self.setCursor(cursors.PointingHandCursor if self.selected else cursors.ArrowCursor)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self.selected and event.button() == Qt.MouseButton.LeftButton:
            self.activated.emit(self.selected)

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self.select(None)

    @override
    def focusOutEvent(self, event: QFocusEvent) -> None:
        if not self.isAncestorOf(self.window().focusWidget()):
            self.select(None)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, selected = Qt.Key(event.key()), self.selected
        if key in _UNIT_MOVES and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._move_selection(*_UNIT_MOVES[key])
        elif selected and key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self._select_next_weight(selected, _UNIT_MOVES[key][1])
        elif selected and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit(selected)
        elif selected and selected.column and key in _WIDTH_CHANGES:
            self.resize_requested.emit(selected.column - 1, _WIDTH_CHANGES[key])
        elif selected and key == Qt.Key.Key_Escape:
            self.select(None)
        else:
            super().keyPressEvent(event)

    def _move_selection(self, column_offset: int, row_offset: int) -> None:
        """Select a neighboring node, or the first hidden unit if nothing is selected."""
        target = Target(1, 0)
        if self.selected:
            target = Target(self.selected.column + column_offset, self.selected.row + row_offset)
        self.select(self._clamp(target))

    def _select_next_weight(self, selected: Target, offset: int) -> None:
        """Cycle through the selected unit's bias and the weights into it."""
        if self.state and selected.column:
            count = self.state.fit.model.layers[selected.column - 1].input_count
            source = ((count if selected.source is None else selected.source) + offset) % (
                count + 1
            )
            self.select(selected._replace(source=source if source < count else None))

    def _clamp(self, target: Target) -> Target | None:
        """Return the node that is nearest to that of `target` and has a tile."""
        if self.network_layout is None:
            return None
        columns = self.network_layout.columns
        column = max(min(target.column, len(columns) - 1), 0)
        return Target(column, max(min(target.row, len(columns[column].tiles) - 1), 0))

    def _update_layout(self) -> None:
        if self.state:
            self.network_layout = NetworkLayout(self.state.mapper, QRectF(self.rect()))
            self.selected = self.selected and self._clamp(self.selected)
            self.layout_changed.emit()
        self.update()

    def _get_body_area(self, layout: NetworkLayout) -> QRect:
        """Return the area that changes with the iterate. It has no caption and no input."""
        area = layout.body.toAlignedRect().adjusted(0, -1, 2, 2)
        area.setLeft(round(layout.columns[0].rect.right()) + themes.current.px(6))  # past a switch
        return area

    def _show_selection(self) -> None:
        if (state := self.state) and self.selected:
            self.setAccessibleDescription(format_readout(state, self.gradients, self.selected))
        elif state:
            self.setAccessibleDescription(f"Each unit shows {state.mapper.kind.value}.")
        self.update()

    @property
    def _has_arrows(self) -> bool:
        layout = self.network_layout
        return layout is not None and 0 < len(layout.targets) <= MAX_EDGES_WITH_ARROWS

    def _start_animation(self) -> None:
        if self._has_arrows and self.isVisible() and not (self.is_exported or self.is_animating):
            self._clock.start()
            self._timer.start()

    def _stop_animation(self) -> None:
        self._timer.stop()
        self._phase = 0.0

    def _advance_phase(self) -> None:
        self._phase += self._clock.restart() / _PERIOD_MS
        if self._phase >= 1 and not self._is_looping:
            self._stop_animation()
        self._phase %= 1
        self.update()

    def _paint_diagram(self, painter: QPainter, hint: str, has_captions: bool = True) -> None:
        painter.fillRect(self.rect(), QColor(themes.current.surface))
        state, layout = self.state, self.network_layout
        if state is None or layout is None:
            return
        gradients, selected = self.gradients, self.selected
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        edges = EdgePainter(layout, state, gradients, self.shows_gradients)
        edges.paint_edges(painter, selected)
        if self._has_arrows and not selected:
            edges.paint_arrows(painter, self._phase)
        edges.paint_values(painter)
        tiles.paint_tiles(painter, layout, state, gradients, has_inputs=has_captions)
        if has_captions:
            captions.paint_labels(painter, layout)
            captions.paint_statistics(painter, layout, gradients)
        if selected:
            tiles.paint_enlargement(painter, layout, state, gradients, selected)
            captions.paint_readout(painter, layout, format_readout(state, gradients, selected))
        elif has_captions:
            captions.paint_legend(painter, layout, self._has_arrows, hint)
