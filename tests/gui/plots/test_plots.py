"""Tests of the contour, curve and history plots as widgets, without a session."""

from dataclasses import replace

import numpy as np
import pyqtgraph as pg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QBuffer, QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QWheelEvent
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from gdexplorer.gui.model.styled_trajectory import StyledTrajectory
from gdexplorer.gui.plots.base import Z_DATA, Plot
from gdexplorer.gui.plots.contour import Arrow, ContourPlot
from gdexplorer.gui.plots.curve import CurvePlot
from gdexplorer.gui.plots.drawing import MarkerStyle, make_pen
from gdexplorer.gui.plots.history_chart import HistoryChart, HistoryOptions, Quantity
from gdexplorer.gui.tasks.runner import TaskRunner
from gdexplorer.gui.theme import themes

LEFT = Qt.MouseButton.LeftButton
RED, BLUE = "#ff0000", "#0000ff"

pytestmark = pytest.mark.qt_log_ignore("This plugin does not support")  # the offscreen platform


def make_trajectory(ratio=0.8, steps=10, style=0):
    points = np.outer(ratio ** np.arange(steps + 1), [3.0, 2.0])
    return StyledTrajectory("run", style, points, (points**2).sum(axis=1), np.abs(points[:, 0]))


def to_widget_position(plot, x, y):
    return (plot.view_transform.to_visible_point(x, y) + plot.view_box.scenePos()).toPoint()


def get_color(plot, x, y):
    return plot.grab().toImage().pixelColor(to_widget_position(plot, x, y)).name()


def to_array(image):
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), dtype=np.uint8).astype(int)


def get_visible_items(group, item_type):
    return [item for item in group.childItems() if isinstance(item, item_type) and item.isVisible()]


def show_widget(qtbot, widget, before_close=None):
    qtbot.addWidget(widget, before_close_func=before_close)
    widget.resize(600, 500)
    with qtbot.waitExposed(widget):
        widget.show()
    return widget


def render_svg(plot):
    file, generator = QBuffer(), QSvgGenerator()
    generator.setOutputDevice(file)
    generator.setResolution(plot.logicalDpiX())
    with QPainter(generator) as painter:
        plot.render_to(painter, QRectF(plot.rect()))
    return bytes(file.data().data()).decode()


@pytest.fixture
def tasks(qapp):
    return TaskRunner()


@pytest.fixture
def plot(qtbot):
    return show_widget(qtbot, Plot("Plot"))


@pytest.fixture
def contour(qtbot, tasks):
    plot = show_widget(qtbot, ContourPlot(tasks), lambda plot: tasks.shutdown())
    plot.set_home_range((-4, 4), (-4, 4), equal=True)
    plot.set_surface(lambda x, y: x**2 + y**2)
    plot.set_trajectories([make_trajectory()])
    qtbot.waitUntil(lambda: tasks.is_idle)
    return plot


@pytest.fixture
def curve(qtbot, tasks):
    plot = show_widget(qtbot, CurvePlot(tasks), lambda plot: tasks.shutdown())
    plot.set_home_range((-2, 4))
    plot.set_curve(lambda x: 3 - (x - 1) ** 2, maximize=True)
    qtbot.waitUntil(lambda: tasks.is_idle)
    return plot


@pytest.fixture
def history(qtbot):
    return show_widget(qtbot, HistoryChart())


@pytest.mark.parametrize("cached", [True, False], ids=["cached", "uncached"])
@pytest.mark.parametrize("count", [1, 200], ids=["vector markers", "atlas markers"])
@pytest.mark.parametrize("unit", [1e-25, 1, 1e25], ids=lambda unit: f"unit={unit}")
def test_group_invalidated_draws_markers_at_new_data_points(plot, unit, count, cached):
    x = np.full(count, 0.25 * unit)

    def draw(group):
        pixels = group.view_transform.to_pixels(x, np.full(count, 0.75 * unit))
        group.add_markers(pixels, MarkerStyle("square", 5, RED))

    group = plot.add_group(draw, Z_DATA, cached)
    plot.set_home_range((0, unit), (0, unit))
    assert get_color(plot, 0.25 * unit, 0.75 * unit) == RED
    x *= 3
    group.invalidate()
    assert get_color(plot, 0.25 * unit, 0.75 * unit) != RED
    assert get_color(plot, 0.75 * unit, 0.75 * unit) == RED


def test_atlas_markers_after_first_point_moves_are_all_drawn(plot):
    points = np.array([(0.9, 0.9), *[(0.5, 0.5)] * 98, (0.8, 0.2)])

    def draw(group):
        group.add_markers(group.view_transform.to_pixels(*points.T), MarkerStyle("square", 5, RED))

    group = plot.add_group(draw, Z_DATA)
    plot.grab()
    points[0] = 0.1, 0.9
    group.invalidate()
    assert [get_color(plot, *point) for point in points[[0, 1, -1]]] == [RED] * 3


def test_group_with_fewer_curves_hides_surplus_items(plot):
    heights = [0.25, 0.75]

    def draw(group):
        for y in heights:
            group.add_polyline(group.view_transform.to_pixels([-9, 9], [y, y]), make_pen(RED, 5))

    group = plot.add_group(draw, Z_DATA)
    assert get_color(plot, 0.5, 0.75) == RED
    heights.pop()
    group.invalidate()
    assert get_color(plot, 0.5, 0.75) != RED and get_color(plot, 0.5, 0.25) == RED


def test_polyline_with_nan_row_is_broken_there(plot):
    def draw(group):
        pixels = group.view_transform.to_pixels([0, 0.3, np.nan, 0.7, 1], np.full(5, 0.45))
        group.add_polyline(pixels, make_pen(RED, 5))

    plot.add_group(draw, Z_DATA)
    assert [get_color(plot, x, 0.45) == RED for x in (0.15, 0.5, 0.85)] == [True, False, True]


def test_image_after_zoom_keeps_texels_at_their_data_coordinates(plot):
    indices = np.zeros((8, 8), dtype=np.uint8)
    indices[1, 5] = 1  # covers x from 5 to 6 and y from 6 to 7
    table = np.array([(0, 0, 255, 255), (255, 0, 0, 255)], dtype=np.uint8)
    plot.add_group(lambda group: group.add_image(indices, (0, 8), (0, 8), table), Z_DATA)
    plot.set_home_range((4.5, 6.2), (5.3, 7.6))
    assert [get_color(plot, *point) for point in [(5.1, 6.1), (5.9, 6.9)]] == [RED, RED]
    assert [get_color(plot, *point) for point in [(4.9, 6.5), (5.5, 7.1)]] == [BLUE, BLUE]


def test_labels_at_one_anchor_stay_plain_text_and_do_not_overlap(plot):
    def draw(group):
        for text in ("<b>first", "second"):
            group.add_label(text, QPointF(200, 200))

    group = plot.add_group(draw, Z_DATA)
    plot.grab()
    first, second = get_visible_items(group, pg.TextItem)
    assert (first.toPlainText(), second.toPlainText()) == ("<b>first", "second")
    assert not first.sceneBoundingRect().intersects(second.sceneBoundingRect())


@pytest.mark.parametrize("count", [1, 200], ids=["vector markers", "atlas markers"])
def test_render_to_at_double_size_doubles_markers(plot, count):
    pixels = np.full((count, 2), 100.0)
    plot.add_group(lambda group: group.add_markers(pixels, MarkerStyle("circle", 10, RED)), Z_DATA)
    plot.grab()
    image = QImage(plot.size() * 2, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        plot.render_to(painter, QRectF(image.rect()))
    red_area = (np.frombuffer(image.constBits(), dtype=np.uint32) == QColor(RED).rgb()).sum()
    assert red_area == pytest.approx(np.pi * 20**2, rel=0.1)
    assert "<image" not in render_svg(plot)


def test_render_to_svg_keeps_paths_and_text_as_vectors(contour):
    contour.set_labels("<b>width", "y", "f")
    contour.set_landmarks([("minimum", 0, 0, "lowest")])
    contour.grab()
    svg = render_svg(contour)
    assert svg.count("<image") == 1  # the bands
    assert "&lt;b&gt;width" in svg and "lowest" in svg


def test_set_index_draws_path_opaque_up_to_playhead(contour):
    for index, is_opaque in [(0, False), (5, True), (1, False), (10, True)]:
        contour.set_index(index)
        color = get_color(contour, 3 * 0.8**3, 2 * 0.8**3)
        assert (color == themes.current.get_run_color(0)) == is_opaque


def test_partial_repaints_during_playback_equal_full_repaint(contour, history):
    noise = np.random.default_rng(0).normal(0, 0.2, (3000, 2))
    points = make_trajectory(0.999, steps=2999).points + noise
    losses = (points**2).sum(axis=1)
    for plot in (contour, history):
        plot.set_trajectories([StyledTrajectory("run", 0, points, losses, losses)])
        plot.resize(620, 540)
        for index in [*range(12), *range(500, 3000, 293), 2999]:
            plot.set_index(index)
            contour.set_gradient(points[index], 2 * points[index])
            QApplication.processEvents()
        on_screen = plot.screen().grabWindow(plot.winId()).toImage()
        assert np.abs(to_array(on_screen) - to_array(plot.grab().toImage())).max() <= 8


def test_vertical_line_after_resize_spans_view(plot):
    plot.add_group(lambda group: group.add_vertical_line(50, make_pen(RED, 4)), Z_DATA, False)
    plot.grab()
    plot.resize(600, 700)
    x, _ = plot.view_transform.to_data(QPointF(50, 0))
    assert [get_color(plot, x, y) for y in (0.01, 0.99)] == [RED, RED]


def test_unrevealed_plot_looks_the_same_for_any_run(contour, history):
    for plot in (contour, history):
        plot.set_revealed(False)
        plot.set_trajectories([make_trajectory()])
        converging = plot.grab().toImage()
        plot.set_trajectories([make_trajectory(-3, steps=40)])
        assert plot.grab().toImage() == converging


def test_equal_scales_after_resize_stay_equal(contour):
    contour.resize(800, 300)
    transform = contour.view_transform
    diagonal = transform.to_visible_point(1, 1) - transform.to_visible_point(0, 0)
    assert diagonal.x() == pytest.approx(-diagonal.y())


def test_mouse_drag_and_click_move_start_or_pan_view(qtbot, monkeypatch, contour):
    starts, viewport = [], contour.viewport()
    contour.start_moved.connect(lambda x, y: starts.append((x, y)))
    monkeypatch.setitem(pg.CONFIG_OPTIONS, "mouseRateLimit", 0)  # or the scene drops quick moves
    for press, release in [((3, 2), (1, -1)), ((-2, 3), (-2, 3)), ((0, 0), (2, 0))]:
        assert contour.is_at_home
        qtbot.mousePress(viewport, LEFT, pos=to_widget_position(contour, *press))
        end = to_widget_position(contour, *release)
        qtbot.mouseMove(viewport, end)
        qtbot.mouseRelease(viewport, LEFT, pos=end)
    assert np.array(starts) == pytest.approx(np.array([(1, -1), (-2, 3)]), abs=0.03)
    assert sum(contour.view_transform.x_range) / 2 == pytest.approx(-2, abs=0.05)
    qtbot.waitUntil(lambda: contour.contour_data.view_transform == contour.view_transform)


def test_wheel_zooms_in_about_pointer(contour):
    position = QPointF(to_widget_position(contour, 2, -1))
    keys, buttons = Qt.KeyboardModifier.NoModifier, Qt.MouseButton.NoButton
    for _ in range(2):
        span = np.ptp(contour.view_transform.x_range)
        arguments = QPoint(), QPoint(0, 120), buttons, keys, Qt.ScrollPhase.NoScrollPhase, False
        global_position = contour.viewport().mapToGlobal(position)
        QApplication.sendEvent(
            contour.viewport(), QWheelEvent(position, global_position, *arguments)
        )
        assert np.ptp(contour.view_transform.x_range) < 0.9 * span
    pointer = contour.view_transform.to_data(contour.map_to_view_box(position))
    assert pointer == pytest.approx((2, -1), abs=0.03)


def test_fit_button_shows_whole_path_and_home_button_resets(qtbot, contour):
    assert not contour.fit_button.isVisible()
    contour.set_trajectories([make_trajectory(1.5)])
    assert contour.fit_button.text().startswith("↗")
    qtbot.mouseClick(contour.fit_button, LEFT)
    assert contour.view_transform.to_visible_point(3 * 1.5**10, 2 * 1.5**10) is not None
    assert not contour.fit_button.isVisible()
    qtbot.mouseClick(contour.home_button, LEFT)
    assert contour.view_transform.x_range[1] < 6


def test_curve_when_maximizing_fits_both_signs(curve):
    bottom, top = curve.view_transform.y_range
    assert bottom < -6 and 6 < top < 9


@pytest.mark.parametrize("log", [True, False], ids=["log", "linear"])
def test_history_y_scale_covers_zero_and_initial_loss(history, log):
    history.options = HistoryOptions(log_y=log)
    history.set_trajectories([make_trajectory(0.0)])
    assert history.y_scale.log == log
    assert history.y_scale.normalize([0, 13]) == pytest.approx([0, 1])


def test_history_with_diverging_run_fits_the_other_runs(history):
    history.set_trajectories([make_trajectory(), make_trajectory(-1.2, style=1)])
    assert history.y_scale.high == 13


@pytest.mark.parametrize(
    ("log", "x", "expected"), [(False, 1 / 3, 33), (True, 0.5, 9)], ids=["linear", "log"]
)
def test_history_click_selects_iterate(qtbot, history, log, x, expected):
    history.options = HistoryOptions(log_x=log)
    history.set_trajectories([make_trajectory(0.99, steps=99)])
    with qtbot.waitSignal(history.index_selected) as signal:
        qtbot.mouseClick(history.viewport(), LEFT, pos=to_widget_position(history, x, 0.5))
    assert signal.args == [expected]


@pytest.mark.filterwarnings("error:Ignored exception")  # how pyqtgraph reports a failed paint
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    rows=st.lists(st.tuples(st.floats(), st.floats(), st.floats()), min_size=1, max_size=4),
    log=st.sampled_from([None, True, False]),
    quantity=st.sampled_from(Quantity),
)
def test_plots_with_any_floats_paint_and_keep_finite_ranges(
    qtbot, tasks, contour, curve, history, rows, log, quantity
):
    table = np.array(rows)
    history.options = HistoryOptions(quantity, log_y=log)
    history.held_out_loss = np.arange(len(table)), table[:, 0]
    contour.set_gradient((0, 0), table[0, :2])
    contour.set_arrows("step", [Arrow((0, 0), table[0, :2], "next", dashed=True)])
    curve.set_tangent(1, 3, table[0, 0])
    for plot in (contour, curve, history):
        plot.set_trajectories([StyledTrajectory("run", 0, table[:, :2], table[:, 2], table[:, 2])])
        plot.set_index(len(rows) // 2)
        plot.grab()
    for plot in (contour, curve):
        plot.fit_path()
        qtbot.mouseMove(plot.viewport(), QPoint(200, 200 + len(rows)))
        plot.grab()
        assert np.abs([plot.view_transform.x_range, plot.view_transform.y_range]).max() < 1e31
        plot.reset_view()
    qtbot.waitUntil(lambda: tasks.is_idle)


def test_history_chart_run_longer_than_one_decimation_pass_shows_late_spike(qtbot):
    losses = np.ones(1_500_000)
    losses[1_234_567] = 9.0
    chart = HistoryChart()
    qtbot.addWidget(chart)
    chart.set_trajectories([StyledTrajectory("run", 0, losses[:, None], losses, losses)])
    qtbot.waitUntil(lambda: 1_234_567 in chart.paths[0].indices)


def test_is_showing_after_change_of_arrays_or_style_is_false(qtbot):
    chart, run = HistoryChart(), make_trajectory()
    qtbot.addWidget(chart)
    chart.set_trajectories([run])
    assert chart.is_showing([replace(run)])
    for runs in ([], [make_trajectory(0.5)], [replace(run, faded=True)], [replace(run, label="a")]):
        assert not chart.is_showing(runs)
