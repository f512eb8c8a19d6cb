"""Benchmarks of grading a directory of submissions, by the command and in the window."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gdexplorer.data.datasets import load_data_set
from gdexplorer.gui.features.homework.dock import HomeworkDock
from gdexplorer.scene.file import save_scene
from gdexplorer.scene.scene import Scene
from tests.benchmarks.driver import Driver
from tests.benchmarks.measure import report_value

MAIN = Path(__file__).parents[2] / "main.py"
STEP_SIZE = 0.005
SHORT, LONG = 20, 2000  # steps


def compute_iterates(steps, factor):
    """Return the iris line's iterates from (0, 0), with the gradient scaled by `factor`."""
    columns = {column.name: column.values for column in load_data_set("iris", 0).columns}
    y = columns["petal_width"]
    design = np.column_stack([np.ones(len(y)), columns["petal_length"]])
    path = np.zeros((steps + 1, 2))
    with np.errstate(all="ignore"):
        for step in range(steps):
            gradient = 2 * design.T @ (design @ path[step] - y) / len(y)
            path[step + 1] = path[step] - STEP_SIZE * factor * gradient
    return path


def write_submissions(directory, file_count, steps):
    """Write submissions: 40% correct, 40% with a known mistake and 20% with an unknown one."""
    directory.mkdir()
    random = np.random.RandomState(0)
    correct = compute_iterates(steps, 1)
    known_mistakes = [
        compute_iterates(steps, -1),
        compute_iterates(steps, 0.5),
        compute_iterates(steps, 0.2),
        correct[:-1],
    ]
    for number in range(file_count):
        perturbed = (
            correct + random.normal(0, 0.1, correct.shape) * (np.arange(steps + 1) > 4)[:, None]
        )
        path = [correct, correct, correct, correct, *known_mistakes, perturbed, perturbed][
            number % 10
        ]
        number_format = ("%.18e", "%.6f", "%.5g")[number % 3]
        np.savetxt(directory / f"{number:04}.csv", path, number_format, ",")
    return directory


def time_command(scene, directory, file_count):
    save_scene(scene, directory.with_suffix(".gdscene"))
    command = [sys.executable, MAIN, "check", directory.with_suffix(".gdscene"), "--json"]
    start_time = time.perf_counter()
    stdout = subprocess.run([*command, "--iterates", directory], capture_output=True).stdout
    elapsed = time.perf_counter() - start_time
    assert sum(result["correct"] for result in json.loads(stdout)["results"]) == file_count * 0.4
    return elapsed


def time_window(driver, scene, directory, file_count):
    driver.load(scene)
    dock = HomeworkDock(driver.window.services)
    dock.open()
    driver.wait(0.2)
    driver.reset_stall_monitor()
    start_time = time.perf_counter()
    dock.panel.files.open_paths([directory])
    driver.wait_until(lambda: len(dock.panel.files.table.grades) == file_count)
    elapsed = time.perf_counter() - start_time
    dock.close()
    return elapsed


def main():
    driver = Driver()
    with tempfile.TemporaryDirectory() as root:
        for file_count in (100, 1000):
            for steps in (SHORT, LONG):
                scene = Scene(data="iris", start=(0.0, 0.0), iterations=steps)
                scene = scene.with_every_run(step_size=STEP_SIZE)
                directory = write_submissions(
                    Path(root, f"{file_count}-{steps}"), file_count, steps
                )
                work, maximum = (
                    f"{file_count:,} files of {steps:,} steps",
                    10 if file_count == 100 else 3 if steps == SHORT else None,
                )
                report_value(
                    f"`check` on {work}", time_command(scene, directory, file_count), "s", maximum
                )
                report_value(
                    "  in the window",
                    time_window(driver, scene, directory, file_count),
                    "s",
                    maximum,
                )
                report_value(
                    "  longest stall of the GUI thread", 1e3 * driver.longest_stall, "ms", 100
                )
    driver.close()
