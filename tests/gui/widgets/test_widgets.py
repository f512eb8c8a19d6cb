import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from gdexplorer.errors import InputError
from gdexplorer.gui.model.playhead import Playhead
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.widgets.formula_label import FormulaLabel
from gdexplorer.gui.widgets.slider_field import SliderField
from gdexplorer.gui.widgets.transport import TransportBar
from gdexplorer.number_text import parse_setting, try_parse_number

LEFT = Qt.MouseButton.LeftButton

pytestmark = pytest.mark.qt_log_ignore("This plugin does not support")  # The offscreen plugin.


@pytest.fixture
def panel(qtbot):
    panel = QWidget()
    panel.playhead = Playhead(panel)
    panel.playhead.set_length(10, is_final=True)
    panel.bar = TransportBar(panel.playhead)
    panel.field = SliderField("Step size", 1e-4, 10)
    panel.field.set_value(0.01)
    panel.values = []
    panel.field.value_changed.connect(panel.values.append)
    layout = QVBoxLayout(panel)
    layout.addWidget(panel.bar)
    layout.addWidget(panel.field)
    qtbot.addWidget(panel)
    with qtbot.waitActive(panel):
        panel.show()
        panel.activateWindow()
    return panel


@pytest.mark.parametrize(
    ("text", "is_integer", "expected"),
    [
        ("1e-3", False, 0.001),
        ("0,050", False, 0.05),
        ("−2", False, -2),
        ("100,000", True, 100_000),
        ("100 000", True, 100_000),
        ("1.000.000", True, 1_000_000),
        ("1e5", True, 100_000),
    ],
)
def test_try_parse_number_common_notations_are_accepted(text, is_integer, expected):
    assert try_parse_number(text, is_integer) == expected


@pytest.mark.parametrize("text", ["", "nan", "1e999", "ten", "2.5", "0,500"])
def test_parse_setting_non_integer_iterations_are_rejected(text):
    with pytest.raises(InputError, match="must be an integer"):
        parse_setting(text, "iterations")


def test_slider_field_typing_emits_after_debounce_and_keeps_text(qtbot, panel):
    field = panel.field
    field.value_changed.connect(field.set_value)
    field.box.setFocus()
    field.box.selectAll()
    qtbot.keyClicks(field.box, "5e3")
    assert panel.values == []
    qtbot.waitUntil(lambda: panel.values == [5000])
    assert field.box.text() == "5e3"
    assert 0.3 < field.slider.fraction < 0.7
    qtbot.keyClicks(field.box, "x\r")
    assert field.message.isVisible()
    assert panel.values == [5000]


def test_slider_field_drag_emits_rounded_values_between_drag_signals(qtbot, panel):
    slider = panel.field.slider
    panel.field.drag_started.connect(lambda: panel.values.append("start"))
    panel.field.drag_finished.connect(lambda: panel.values.append("finish"))
    qtbot.mousePress(slider, LEFT, pos=QPoint(1, 5))
    qtbot.mouseMove(slider, QPoint(slider.width() - 1, 5))
    qtbot.mouseRelease(slider, LEFT)
    assert panel.values == ["start", 1e-4, 10, "finish"]


def test_transport_shortcuts_apply_unless_a_field_has_focus(qtbot, panel):
    for control in (panel.field.box, panel.field.slider):
        control.setFocus()
        qtbot.keyClick(control, Qt.Key.Key_Right)
    panel.field.box.setFocus()
    qtbot.keyClicks(panel.field.box, " ]")
    assert (panel.playhead.index, panel.playhead.is_playing, panel.playhead.speed) == (0, False, 1)
    assert panel.values[0] > 0.01
    panel.bar.scrubber.setFocus()
    for key in (Qt.Key.Key_End, Qt.Key.Key_Left, Qt.Key.Key_BracketRight):
        qtbot.keyClick(panel.bar.scrubber, key)
    assert (panel.bar.counter.text(), panel.bar.speed.currentText()) == ("9 / 10", "2×")


def test_transport_buttons_and_scrubber_move_playhead(qtbot, panel):
    bar = panel.bar
    qtbot.mouseClick(bar.scrubber, LEFT)
    assert panel.playhead.index == 5
    for name, index in [("Step", 6), ("Back", 5), ("Reset", 0)]:
        qtbot.mouseClick(bar.buttons[name], LEFT)
        assert panel.playhead.index == index
    qtbot.mouseClick(bar.buttons["Play"], LEFT)
    qtbot.waitUntil(lambda: panel.playhead.index > 0)


def test_formula_label_new_latex_keeps_old_size_until_typeset(qtbot):
    tasks = TaskRunner()
    label = FormulaLabel(tasks)
    qtbot.addWidget(label)
    label.set_latex("x^2")
    qtbot.waitUntil(lambda: tasks.is_idle)
    initial_width = label.sizeHint().width()
    label.set_latex("x^2 + y^2 + z^2")
    assert label.sizeHint().width() == initial_width > 0
    qtbot.waitUntil(lambda: tasks.is_idle)
    assert label.sizeHint().width() > 3 * initial_width
    tasks.shutdown()
