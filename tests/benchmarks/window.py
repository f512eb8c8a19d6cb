"""Benchmarks of frame times, drag latency and stalls in the real window at 1280×720."""

import time
from dataclasses import replace
from itertools import count

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.scene.edits import EXAMPLES, OPENING_SCENE
from gdexplorer.scene.scene import Scene
from tests.benchmarks.driver import Driver
from tests.benchmarks.measure import (
    measure_best_seconds,
    measure_seconds,
    report_speedup,
    report_value,
)

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
RACE = Scene(function="himmelblau", noise=5.0, iterations=10_000).with_options(
    optimizer=list(OPTIMIZERS)[:12], step_size=0.002
)


def time_frame(driver):
    """Return the median time to advance the playhead by one frame and repaint."""
    playhead, times = driver.session.playhead, []
    for fraction in np.linspace(0, 1, 200)[1:]:
        index = max(
            playhead.index + 1 if times else 1, round(playhead.timeline.to_position(fraction))
        )
        times.append(
            measure_seconds(lambda i=index: (playhead.seek(i), driver.app.processEvents()))
        )
        driver.wait_until_idle()
    return np.median(times)


def time_matplotlib_redraw(driver):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    run, fit = driver.session.run, driver.session.progress.plan.problem
    figure = Figure(figsize=(10.2, 6.1), dpi=100)
    axes = figure.subplot_mosaic("ab;ac")
    grid = np.meshgrid(*(np.linspace(*side, 100) for side in driver.landscape.view_ranges))
    bands = axes["a"].contourf(
        *grid, np.log(driver.landscape.get_slice().compute_values(*grid)), 20
    )
    axes["a"].contour(bands, linewidths=0.5)
    figure.colorbar(bands)
    axes["a"].plot(*run.points.T)
    axes["b"].semilogy(run.losses)
    axes["c"].plot(fit.x, fit.y, ".", fit.x, fit.predict(run.points[-1], fit.x))
    return measure_best_seconds(FigureCanvasAgg(figure).draw)


def benchmark_frames(driver):
    driver.load(replace(OPENING_SCENE, iterations=1000, tolerance=0))
    short = time_frame(driver)
    report_speedup(
        "A frame of the whole window", short, "matplotlib", time_matplotlib_redraw(driver), 4
    )
    report_value("The same", short * 1e3, "ms", 16)
    driver.load(replace(OPENING_SCENE, iterations=10**6, tolerance=0))
    report_value(
        "A frame after a million steps, to one after a thousand",
        time_frame(driver) / short,
        "×",
        1.2,
    )
    for name, scene in (
        ("12 runs of 10,000 noisy steps", RACE),
        (
            "the XOR network on a slice",
            EXAMPLES["XOR network"].with_view(main="landscape", plane="slice"),
        ),
        ("the 3-D surface", Scene(function="rosenbrock").with_view(layers=("surface",))),
    ):
        driver.load(scene)
        driver.session.playhead.play()
        driver.wait(2.5)  # past the first steps, which are slow on purpose
        ticks = count()
        counting = driver.session.playhead.index_changed.connect(lambda _, ticks=ticks: next(ticks))
        elapsed = measure_seconds(lambda: driver.wait(3))
        driver.session.playhead.index_changed.disconnect(counting)
        rate = next(ticks) / elapsed
        report_value(f"Playing {name} ({rate:.0f} frames a second)", 1e3 / rate, "ms a frame", 16.7)


def measure_drag_latency(driver, widget, press_position, path, get_picture=None):
    """Return the 95th percentile, in ms, from a mouse move until its run is painted."""
    session, times = driver.session, []
    QTest.mousePress(widget, LEFT, NONE, press_position)
    for dx, dy in path:
        before, start_time = session.scene, time.perf_counter()
        picture = get_picture and get_picture()
        QTest.mouseMove(widget, press_position + QPoint(round(dx), round(dy)))
        if session.scene is not before:
            driver.wait_until(
                lambda p=picture: (
                    session.is_current
                    and all(r.is_finished for r in session.progress.runs)
                    and not (get_picture and get_picture() is p)
                )
            )
            times.append(time.perf_counter() - start_time)
        driver.wait(0.008)
    QTest.mouseRelease(widget, LEFT, NONE, press_position)
    assert len(times) > 30
    return 1e3 * np.percentile(times, 95)


def benchmark_drags(driver):
    angles = np.linspace(0.3, 12, 120)
    circle = 30 * np.column_stack([np.sin(angles), np.cos(angles) - 1])
    contour, slider = driver.landscape.contour, driver.window.controls.step_size.slider

    def drag_slider(get_picture=None):
        press_position = QPoint(
            round(9 + slider.fraction * (slider.width() - 18)), slider.height() // 2
        )
        return measure_drag_latency(
            driver, slider, press_position, circle[:, ::-1] * [0.5, 0], get_picture
        )

    for name, scene in (("", OPENING_SCENE), (", in the race of 12", RACE)):
        driver.load(scene)
        press_position = (contour.view_box.scenePos() + contour.get_start_pixel()).toPoint()
        report_value(
            f"Dragging the start{name}",
            measure_drag_latency(driver, contour.viewport(), press_position, circle),
            "ms",
            33,
        )
    driver.load(OPENING_SCENE)
    report_value("Dragging the step size", drag_slider(), "ms", 33)
    driver.load(OPENING_SCENE)
    plot = driver.window.tabs.get_panel("data").plot
    press_position = (
        plot.view_box.scenePos() + QPointF(plot.view_transform.to_visible_point(6.9, 2.3))
    ).toPoint()
    latency = measure_drag_latency(
        driver, plot.viewport(), press_position, circle * [0.3, -1], lambda: contour.contour_data
    )
    report_value("Dragging a data point, with the contours", latency, "ms", 33)


def benchmark_new_formulas(driver):
    def time_typed_formula(text):
        box, contour_data = (
            driver.window.controls.function.box,
            driver.landscape.contour.contour_data,
        )
        box.lineEdit().selectAll()
        QTest.keyClicks(box.lineEdit(), text)
        start_time = time.perf_counter()
        QTest.keyClick(box.lineEdit(), Qt.Key.Key_Return)
        driver.wait_until(
            lambda: (
                driver.session.is_current
                and driver.landscape.contour.contour_data is not contour_data
            )
        )
        elapsed = time.perf_counter() - start_time
        assert driver.session.progress.plan.scene.function == text
        driver.wait_until_idle()
        driver.wait(0.3)
        return 1e3 * elapsed

    new = [
        time_typed_formula(f"(x - 1)^2 + 3y^{2 * n} + {function_name}(x*y)")
        for n in (1, 2, 3)
        for function_name in ("sin", "cos", "atan")
    ]
    report_value("From a new formula to its first picture (median)", np.median(new), "ms", 200)
    changed = [time_typed_formula(f"(x - 1)^2 + {n}y^6 + atan(x*y)") for n in range(4, 13)]
    report_value("The same after a changed constant", np.median(changed), "ms", 33)


def main():
    driver = Driver()
    report_value(
        "Longest stall of the GUI thread while the engine loads",
        1e3 * driver.longest_stall,
        "ms",
        100,
    )
    benchmark_frames(driver)
    benchmark_drags(driver)
    benchmark_new_formulas(driver)
    driver.reset_stall_monitor()
    driver.session.load(Scene(function="rosenbrock", iterations=10**7, tolerance=0, noise=1.0))
    driver.wait_until_idle()
    driver.wait(3)
    report_value(
        "Longest stall in a run of 10 million noisy steps", 1e3 * driver.longest_stall, "ms", 100
    )
    driver.load(OPENING_SCENE)
    driver.stall_timer.stop()
    driver.wait(3)
    before = time.process_time()
    driver.wait(3)
    report_value("CPU used by an idle window", 100 * (time.process_time() - before) / 3, "%", 0.5)
    driver.close()
