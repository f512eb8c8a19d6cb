"""Benchmarks of the network workspace: its response to +, its frame rate, and a large network."""

import time
from itertools import count

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from gdexplorer.data.table import Column, Table
from gdexplorer.gui.features.network.diagram import NetworkDiagram
from gdexplorer.scene.edits import EXAMPLES
from gdexplorer.scene.scene import Scene
from tests.benchmarks.driver import Driver
from tests.benchmarks.measure import measure_seconds, read_memory_megabytes, report_value

DEEP_NETWORK = EXAMPLES["Spirals network, six layers"]
ROW_COUNT, PIXEL_COUNT, BATCH_SIZE = 60_000, 784, 32


def find_widget(driver, name):
    return next(
        each for each in driver.window.findChildren(QWidget) if each.accessibleName() == name
    )


def benchmark_add_unit(driver):
    """Time each click until the new network is painted. The clicks are 0.3 s apart."""
    for name, scene in (
        ("six layers", DEEP_NETWORK),
        ("automatic settings", Scene(data="spirals", model="network")),
    ):
        driver.load(scene)
        diagram, seconds, cpu_seconds = driver.window.findChild(NetworkDiagram), [], []
        for _ in range(8):
            fit, start_time = diagram.state.fit, time.perf_counter()
            start_cpu_time = time.process_time()
            QTest.mouseClick(
                find_widget(driver, "Add a unit to layer 1"), Qt.MouseButton.LeftButton
            )
            driver.wait_until(lambda diagram=diagram, fit=fit: diagram.state.fit is not fit)
            seconds.append(time.perf_counter() - start_time)
            cpu_seconds.append(time.process_time() - start_cpu_time)
            driver.wait(0.3)
        report_value(f"From + to the new picture, {name}", 1e3 * np.median(seconds), "ms", 100)
        report_value("  the slowest of 8", 1e3 * max(seconds), "ms")
        report_value("  CPU time of all threads", 1e3 * np.median(cpu_seconds), "ms")


def benchmark_playback(driver):
    driver.load(DEEP_NETWORK)
    driver.wait(0.5)  # the search for fixes starts after a delay
    driver.wait_until_idle()
    playhead, ticks = driver.session.playhead, count()
    playhead.play()
    driver.wait(3.5)  # past the first steps, which are slow on purpose
    counting = playhead.index_changed.connect(lambda _: next(ticks))
    start_cpu_time = time.process_time()
    elapsed = measure_seconds(lambda: driver.wait(3))
    cpu_seconds = time.process_time() - start_cpu_time
    playhead.index_changed.disconnect(counting)
    rate = next(ticks) / elapsed
    report_value(
        f"Playing 48 heat maps ({rate:.0f} frames a second)", 1e3 / rate, "ms a frame", 16.7
    )
    report_value("  CPU time of all threads", 1e3 * cpu_seconds / (rate * elapsed), "ms a frame")


def make_image_scene():
    """Return 784-32-10 for 5 epochs, on noisy copies of ten random images."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=ROW_COUNT)
    columns = [
        Column(f"pixel_{index}", rng.random(10)[labels] + 3 * rng.random(ROW_COUNT))
        for index in range(PIXEL_COUNT)
    ]
    return Scene(
        data=Table("images", (*columns, Column("digit", labels.astype(float)))),
        x=tuple(column.name for column in columns),
        y="digit",
        loss="log-loss",
        model="network",
        hidden=(32,),
        activation="relu",
        standardize=False,
        iterations=5 * ROW_COUNT // BATCH_SIZE,
    ).with_every_run(optimizer="adam", step_size=0.001, batch_size=BATCH_SIZE)


def benchmark_large_network(driver):
    session, scene = driver.session, make_image_scene()
    driver.reset_stall_monitor()
    start_time = time.perf_counter()
    session.load(scene)
    driver.wait_until(lambda: session.is_current and session.run.is_finished)
    report_value("784-32-10 on 60,000 rows, 5 epochs", time.perf_counter() - start_time, "s")
    driver.wait_until(lambda: session.progress.is_finished)
    report_value("  with its diagnosis", time.perf_counter() - start_time, "s")
    report_value("  longest stall of the GUI thread", 1e3 * driver.longest_stall, "ms", 100)
    session.edit(scene.with_options(iterations=100 * scene.iterations))
    button = find_widget(driver, "Cancel the run")
    driver.wait_until(lambda: session.is_current and button.isVisible())
    start_time = time.perf_counter()
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)
    driver.wait_until(lambda: session.progress.is_cancelled)
    report_value(
        "  from Cancel until it stops", 1e3 * (time.perf_counter() - start_time), "ms", 1000
    )
    report_value("  peak memory", read_memory_megabytes("VmHWM"), "MB", 2000)


def main():
    driver = Driver()
    for benchmark in (benchmark_add_unit, benchmark_playback, benchmark_large_network):
        benchmark(driver)
    driver.close()
