"""The widgets that edit a network: its toolbar, each layer's + and −, and the weight editor."""

import math
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QLineEdit, QPushButton, QWidget
from typing_extensions import override

from gdexplorer.gui.features.network.diagram import NetworkDiagram
from gdexplorer.gui.features.network.layout import BUTTON_ROW_HEIGHT
from gdexplorer.gui.model.session import Session
from gdexplorer.gui.theme import themes
from gdexplorer.gui.widgets.basic import create_button, set_style_property
from gdexplorer.gui.widgets.combo_box import ValueComboBox
from gdexplorer.number_text import try_parse_number
from gdexplorer.problems.activations import ACTIVATIONS
from gdexplorer.problems.architecture import MAX_HIDDEN_LAYERS
from gdexplorer.problems.models import Model
from gdexplorer.scene import network_edits
from gdexplorer.scene.scene import Scene

SceneEdit = Callable[[Scene, Scene], Scene]  # from a scene and its resolved form

_EDGE_TITLES = {"weights": "Edges: weights", "gradients": "Edges: gradients"}
_MAX_OPTION_LENGTH = 18


def _create_step_button(text: str, name: str, on_click: Callable[[], object]) -> QPushButton:
    button = create_button(text, on_click, "chip", name)
    button.setToolTip(name)
    button.setStyleSheet("QPushButton { padding: 0; font-weight: 600; }")
    return button


class Toolbar(QWidget):
    """The number of layers, the activation, the run that is drawn, and what its edges show."""

    def __init__(self, session: Session, edit: Callable[[SceneEdit], None]) -> None:
        super().__init__()
        self._session = session
        remove, add = (
            partial(edit, f) for f in (network_edits.remove_layer, network_edits.add_layer)
        )
        self._remove_button = _create_step_button("−", "Remove a layer", remove)
        self._add_button = _create_step_button("+", "Add a layer", add)
        self._depth_label = QLabel()
        self._depth_label.setProperty("heading", True)
        self._activation_box = ValueComboBox("Network activation")
        self._activation_box.value_selected.connect(
            lambda name: edit(partial(network_edits.change_network, activation=name))
        )
        self._run_box = ValueComboBox("Run in the diagram")
        self._run_box.setMinimumContentsLength(8)
        self._run_box.value_selected.connect(lambda index: session.set_view(selected=index))
        self._edge_box = ValueComboBox("Edges", _EDGE_TITLES)
        self._edge_box.value_selected.connect(lambda edges: session.set_view(edges=edges))
        for box in (self._activation_box, self._edge_box):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        for box in (self._activation_box, self._run_box, self._edge_box):
            box.setProperty("chip", True)
            box.setToolTip(box.accessibleName())
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 6, 10, 4)
        row.setSpacing(4)
        for widget in (self._remove_button, self._add_button):
            row.addWidget(widget)
        for each in (self._depth_label, self._activation_box):
            row.addSpacing(4)
            row.addWidget(each)
        row.addStretch()
        row.addWidget(self._run_box)
        row.addWidget(self._edge_box)
        self.setMinimumWidth(1)  # a narrow window squeezes the row, and does not grow to fit it
        themes.changed.connect(self._apply_theme)
        self._apply_theme()

    def show_model(self, model: Model, run_labels: list[str]) -> None:
        """Display the architecture of `model`, and offer the runs of a race."""
        assert model.activation
        depth, name = len(model.hidden), model.activation.name
        self._depth_label.setText(f"{depth} hidden layer{'s' * (depth > 1)}")
        self._remove_button.setEnabled(depth > 1)
        self._add_button.setEnabled(depth < MAX_HIDDEN_LAYERS)
        names = (*ACTIVATIONS, name)
        self._activation_box.set_options({each: each[:_MAX_OPTION_LENGTH] for each in names})
        self._activation_box.set_value(name)
        self._run_box.set_options(dict(enumerate(run_labels)))
        self._run_box.set_value(self._session.selected_index)
        self._run_box.setVisible(len(run_labels) > 1)
        self._edge_box.set_value(self._session.scene.view.edges)

    def _apply_theme(self) -> None:
        for button in (self._remove_button, self._add_button):
            button.setFixedSize(themes.current.px(26), themes.current.px(24))


class LayerButtons:
    """A − and a + above each hidden layer of `diagram`. They emit its `resize_requested`."""

    def __init__(self, diagram: NetworkDiagram) -> None:
        self._diagram = diagram
        self._pairs: list[list[QPushButton]] = []

    def position_buttons(self) -> None:
        """Follow the diagram's layout."""
        layout, px = self._diagram.network_layout, themes.current.px
        assert layout
        columns = layout.columns[1:-1]
        self._pairs += map(self._create_pair, range(len(self._pairs), len(columns)))
        width = round(min(px(24), layout.min_pitch / 2 - 3))
        for index, (minus, plus) in enumerate(self._pairs):
            minus.setVisible(index < len(columns))
            plus.setVisible(index < len(columns))
            if index < len(columns):
                center, height = round(columns[index].rect.center().x()), px(BUTTON_ROW_HEIGHT - 2)
                minus.setGeometry(center - width - 1, 1, width, height)
                plus.setGeometry(center + 1, 1, width, height)
                minus.setEnabled(columns[index].node_count > 1)

    def _create_pair(self, layer: int) -> list[QPushButton]:
        pair = []
        for text, name, change in (("−", "Remove a unit from", -1), ("+", "Add a unit to", 1)):
            request = partial(self._diagram.resize_requested.emit, layer, change)
            button = _create_step_button(text, f"{name} layer {layer + 1}", request)
            button.setParent(self._diagram)
            button.setCursor(Qt.CursorShape.ArrowCursor)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the diagram takes + and − instead
            pair.append(button)
        return pair


class WeightEditor(QLineEdit):
    """A box over the diagram. Enter emits `committed` with its number, and Esc closes it."""

    committed = Signal(float)

    def __init__(self, diagram: NetworkDiagram) -> None:
        super().__init__(diagram, alignment=Qt.AlignmentFlag.AlignCenter)
        self._diagram = diagram
        self.setAccessibleName("Weight")
        self.setToolTip("Enter trains again from here with this value. Esc cancels.")
        self.returnPressed.connect(self._commit)
        self.hide()

    def open_at(self, center: QPointF, value: float) -> None:
        """Show `value` as near to `center` as the diagram's edges allow, ready to be typed over."""
        self.resize(themes.current.px(104), self.sizeHint().height())
        left = min(center.x() - self.width() / 2, self._diagram.width() - self.width())
        self.move(round(max(left, 0)), round(center.y() - self.height() / 2))
        set_style_property(self, "invalid", False)
        self.setText(f"{value:.6g}")
        self.show()
        self.selectAll()
        self.setFocus()

    @override
    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent):
            return super().event(event)
        if event.key() == Qt.Key.Key_Escape:  # it would otherwise end presentation mode
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self._diagram.setFocus()
            return True
        super().event(event)
        if event.type() == QEvent.Type.KeyPress and event.key() != Qt.Key.Key_Tab:
            event.accept()  # the diagram must not also act on Enter
        return True

    @override
    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.hide()

    def _commit(self) -> None:
        value = try_parse_number(self.text())
        if value is None or not math.isfinite(value):
            set_style_property(self, "invalid", True)
        else:
            self._diagram.setFocus()
            if self.isModified():
                self.committed.emit(value)
