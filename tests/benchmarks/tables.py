"""Benchmarks of large tables: opening time, step cost, and memory at the row limit."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gdexplorer as gd
from gdexplorer.data.read import read_table
from gdexplorer.gui.features.files import open_path
from tests.benchmarks.driver import Driver
from tests.benchmarks.measure import measure_best_seconds, measure_seconds, report_value

PEAK_MEMORY_SCRIPT = """
import sys
from gdexplorer.cli.main import commands
from tests.benchmarks.measure import read_memory_megabytes
commands.main(["run", *sys.argv[1:]], standalone_mode=False)
print(read_memory_megabytes("VmHWM"))
"""


def write_table(path, rows, features=10, classes=False):
    random = np.random.RandomState(0)
    x = random.standard_normal((min(rows, 100_000), features))
    y = x @ random.standard_normal(features) + random.standard_normal(len(x))
    np.savetxt(path, np.column_stack([x, y > 0 if classes else y]), "%.5f", ",")
    path.write_bytes(path.read_bytes() * (rows // len(x)))
    return path


def benchmark_opening(directory):
    driver = Driver()
    for name, classes in (("regression", False), ("classes", True)):
        table, before = (
            write_table(directory / f"{name}.csv", 100_000, classes=classes),
            driver.session.progress.plan,
        )
        contour_data, start_time = driver.landscape.contour.contour_data, time.perf_counter()
        driver.reset_stall_monitor()
        open_path(driver.window, table)
        driver.wait_until(lambda b=before: driver.session.progress.plan is not b)
        report_value(
            f"100,000 × 11 ({name}) open and descending", time.perf_counter() - start_time, "s", 2
        )
        driver.wait_until(lambda r=contour_data: driver.landscape.contour.contour_data is not r)
        report_value("  with its first, coarse contours", time.perf_counter() - start_time, "s")
        driver.wait(3)
        report_value(
            "  longest stall of the GUI thread meanwhile", 1e3 * driver.longest_stall, "ms", 100
        )
        if dialog := driver.app.activeModalWidget():
            dialog.accept()
    driver.close()


def benchmark_least_squares_step():
    def time_steps(rows):
        x = np.random.RandomState(0).standard_normal((rows, 3))
        fit = gd.Fit(x, x[:, 0] ** 2)
        return measure_best_seconds(
            lambda: gd.gradient_descent(fit, [0] * 4, 1e-5, 100_000, tolerance=0)
        )

    report_value(
        "A least-squares step on a million rows, to one on 100",
        time_steps(10**6) / time_steps(100),
        "×",
        1.2,
    )


def benchmark_row_limit(directory):
    table = write_table(directory / "limit.csv", 2_000_000)
    start_time = time.perf_counter()
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, table, "--loss", "huber", "--standardize"]
    peak = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1]
    report_value(
        f"Peak memory, `run` on 2 million × 11 ({time.perf_counter() - start_time:.0f} s)",
        float(peak),
        "MB",
        2000,
    )

    def read_oversized_table():
        try:
            read_table(table)
        except gd.InputError:
            return
        raise AssertionError("a table past the limit was read")

    write_table(table, 2_100_000)
    report_value(
        "Rejecting 2.1 million rows", 1e3 * measure_seconds(read_oversized_table), "ms", 500
    )


def main():
    with tempfile.TemporaryDirectory() as directory:
        benchmark_opening(Path(directory))
        benchmark_least_squares_step()
        benchmark_row_limit(Path(directory))
