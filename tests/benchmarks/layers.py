"""Benchmarks of the landscape's layers and the sweep in the window, at two input sizes."""

import tempfile
import time
from pathlib import Path

import numpy as np

from gdexplorer.data.read import read_table
from gdexplorer.scene.scene import LAYERS, Scene
from tests.benchmarks.driver import Driver
from tests.benchmarks.measure import report_scaling, report_value
from tests.benchmarks.tables import write_table

# From a step so small that most starts take all 300, to one that is near the limit or past it.
STEP_SIZE_RANGES = {
    "himmelblau": (0.002, 0.02),
    "bowl": (0.011, 1.1),
    "saddle": (0.011, 1.1),
    "rosenbrock": (0.0003, 0.003),
    "beale": (0.001, 0.05),
    "rastrigin": (0.0002, 0.006),
}


def benchmark_basin_rate(driver, landscape):
    """Report the rate of full-size basin maps while the step size changes every 16 ms."""
    step_sizes = np.geomspace(*STEP_SIZE_RANGES[landscape], 200).tolist()
    scene = Scene(function=landscape, iterations=300).with_every_run(step_size=step_sizes[100])
    driver.load(scene.with_view(layers=("basins",)))
    layer = driver.landscape.layers["basins"]
    last, maps, start_time = layer.result, 0, time.perf_counter()
    for step_size in step_sizes:
        driver.session.edit(driver.session.scene.with_every_run(step_size=step_size))
        driver.wait(0.016)
        maps += layer.result is not last and layer.result.basins.labels.shape == (256, 256)
        last = layer.result
    rate = maps / (time.perf_counter() - start_time)
    work = f"256² basins of {landscape} under the slider ({rate:.0f} a second)"
    report_value(work, 1e3 / rate, "ms a map", 50)


def main():
    driver, longest_stall = Driver(), 0
    for name in STEP_SIZE_RANGES:
        benchmark_basin_rate(driver, name)
    views = {name: {"layers": (name,)} for name in LAYERS} | {"sweep": {"panel": "sweep"}}
    with tempfile.TemporaryDirectory() as directory:

        def make_landscape_scene(steps):
            return Scene(function="beale", iterations=steps)

        def make_fit_scene(rows):
            table = read_table(write_table(Path(directory, "fit.csv"), rows, 1, True))
            return Scene(data=table, iterations=100)

        for name, view in views.items():
            for make_scene, unit, sizes in (
                (make_landscape_scene, "steps", (200, 2000)),
                (make_fit_scene, "rows", (200, 2000)),
            ):

                def time_until_idle(size, make_scene=make_scene, view=view):
                    nonlocal longest_stall
                    driver.load(make_scene(size))
                    driver.reset_stall_monitor()
                    start_time = time.perf_counter()
                    driver.session.set_view(**view)
                    driver.wait(0)
                    driver.wait_until_idle()
                    longest_stall = max(longest_stall, driver.longest_stall)
                    return time.perf_counter() - start_time

                time_until_idle(50)  # compiles it
                report_scaling(f"{name}, to its last detail, by {unit}", time_until_idle, sizes)
    report_value("Longest stall of the GUI thread meanwhile", 1e3 * longest_stall, "ms", 100)
    driver.close()
