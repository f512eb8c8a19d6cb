"""Benchmarks of the computation graph and of the gradient's formulas."""

import time

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.symbolic import derive_partials
from gdexplorer.scene.scene import Scene
from tests.benchmarks.driver import Driver
from tests.benchmarks.measure import measure_best_seconds, measure_seconds, report_value

FRAME_MS = 16
NETWORK = Scene(data="xor", model="network", hidden=(8, 8, 6), activation="tanh", iterations=3)


def benchmark_steps(driver, work):
    """Report the GUI thread's CPU time for each step of a pass, including its painting."""
    playhead, times = driver.session.playhead, []
    playhead.reset()
    driver.wait_until_idle()
    for _ in range(playhead.substep_count):
        start_time = time.thread_time()
        playhead.step_forward()
        driver.wait_until_idle()
        times.append(1000 * (time.thread_time() - start_time))
    report_value(f"{work}, median step", np.median(times), "ms", FRAME_MS)
    report_value(f"{work}, 99th percentile", np.percentile(times, 99), "ms", FRAME_MS)


def main():
    driver = Driver()
    driver.load(NETWORK.with_run(0, step_size=0.1).with_view(main="graph"))
    plot = driver.window.services.workspace.main_tabs.get_panel("graph").plot

    def open_group(group):
        plot.group_toggled.emit(group)
        driver.wait_until_idle()

    opening_times = []
    while closed := [block for block in plot.walkthrough.diagram.blocks if block.is_closed_group]:
        opening_times.append(measure_seconds(lambda: open_group(closed[0].group)))
    size = f"{len(plot.walkthrough.diagram.blocks)} nodes"
    report_value(f"Open a group and lay out {size}", 1000 * opening_times[-1], "ms")
    benchmark_steps(driver, f"{size}, scrolling")
    for _ in range(30):
        QTest.keyClick(plot, Qt.Key.Key_Minus)
    benchmark_steps(driver, f"{size}, all in view")
    driver.close()

    terms = (f"100(x{i + 1} - x{i}^2)^2 + (1 - x{i})^2" for i in range(19))
    formula = parse_formula(" + ".join(terms))
    seconds = measure_best_seconds(lambda: derive_partials(formula.tree, formula.variables), 3)
    report_value("Simplify the gradient of Rosenbrock in 20 variables", 1000 * seconds, "ms")
