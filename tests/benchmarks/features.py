"""Benchmarks of each feature at two input sizes, through each interface."""

import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from gdexplorer.data.read import read_table
from gdexplorer.export.output_path import SUFFIXES
from gdexplorer.gui.features.export.controller import ExportController
from gdexplorer.gui.features.files import get_files_feature, open_path
from gdexplorer.gui.rendering.progress_row import ProgressRow
from gdexplorer.lessons.capture import add_page
from gdexplorer.lessons.draft import Draft
from gdexplorer.problems.losses import LOSSES
from gdexplorer.scene.edits import OPENING_SCENE
from gdexplorer.scene.file import load_scene, save_scene
from gdexplorer.scene.scene import Scene
from tests.benchmarks.driver import Driver
from tests.benchmarks.launch import PROGRAMS, get_user_environment
from tests.benchmarks.measure import (
    measure_best_seconds,
    measure_seconds,
    report_scaling,
    report_value,
)
from tests.benchmarks.tables import write_table

ROWS, STEPS = (10_000, 100_000), (2_000, 20_000)


def benchmark_commands(work, arguments, sizes):
    """Time the command line `arguments(size)` with each program that exists."""
    for name, program in PROGRAMS.items():
        if program.exists():

            def run(size, program=program):
                command = [program, *map(str, arguments(size))]
                subprocess.run(command, check=True, capture_output=True, env=get_user_environment())

            report_scaling(
                f"{work}, {name}", lambda size: measure_best_seconds(lambda: run(size), 1), sizes
            )


def benchmark_files(driver, directory):
    tables = {rows: write_table(directory / f"{rows}.csv", rows, 3) for rows in ROWS}
    scenes = {rows: Scene(data=read_table(tables[rows]), iterations=100) for rows in ROWS}
    files = {rows: directory / f"{rows}.gdscene" for rows in ROWS}
    for work, action in (
        ("Read a table", lambda rows: read_table(tables[rows])),
        ("Save a scene", lambda rows: save_scene(scenes[rows], files[rows])),
        ("Open a scene", lambda rows: load_scene(files[rows])),
    ):
        report_scaling(
            f"{work}, Python",
            lambda rows, action=action: measure_best_seconds(lambda: action(rows), 2),
            ROWS,
        )
    benchmark_commands("Run on a table", lambda rows: ["run", tables[rows]], ROWS)
    benchmark_commands("Run a scene", lambda rows: ["run", files[rows]], ROWS)

    def time_open(rows):
        before, start_time = driver.session.progress.plan, time.perf_counter()
        open_path(driver.window, files[rows])
        driver.wait_until(lambda: driver.session.progress.plan is not before)
        return time.perf_counter() - start_time

    def time_save(rows):
        time_open(rows)
        driver.wait_until_idle()
        return measure_seconds(
            lambda: (get_files_feature(driver.window).saver.save(), driver.wait_until_idle())
        )

    driver.reset_stall_monitor()
    report_scaling("Open a scene, window", time_open, ROWS)
    report_scaling("Save a scene, window", time_save, ROWS)
    report_value(
        "  longest stall of the GUI thread meanwhile", 1e3 * driver.longest_stall, "ms", 100
    )


def benchmark_contours(driver, directory):
    contour, longest_stall = driver.landscape.contour, 0
    for loss in LOSSES.values():
        refined_seconds = {}

        def time_coarse_contours(rows, loss=loss, refined_seconds=refined_seconds):
            nonlocal longest_stall
            table = read_table(write_table(directory / "fit.csv", rows, 1, loss.is_classification))
            driver.reset_stall_monitor()
            contour_data, start_time = contour.contour_data, time.perf_counter()
            driver.session.load(Scene(data=table, loss=loss.name, iterations=100), play=False)
            driver.wait_until(
                lambda: contour.contour_data is not contour_data and driver.session.is_current
            )
            first = time.perf_counter() - start_time
            refined_seconds[rows] = first
            while not driver.session.is_idle:
                contour_data = contour.contour_data
                driver.wait_until(
                    lambda r=contour_data: contour.contour_data is not r or driver.session.is_idle
                )
                if contour.contour_data is not contour_data:
                    refined_seconds[rows] = time.perf_counter() - start_time
            longest_stall = max(longest_stall, driver.longest_stall)
            return first

        time_coarse_contours(100)  # compiles it
        report_scaling(f"Contours under {loss.name}, coarse", time_coarse_contours, (1_000, 10_000))
        report_scaling("  sharp", refined_seconds.get, (1_000, 10_000))
    report_value("  longest stall of the GUI thread meanwhile", 1e3 * longest_stall, "ms", 100)


def benchmark_exports(driver, directory):
    exporter, longest_stall = ExportController(driver.window.services, lambda: False), 0
    for suffix in SUFFIXES:
        target = directory / f"export{suffix}"

        def time_export(steps, target=target):
            nonlocal longest_stall
            driver.load(replace(OPENING_SCENE, iterations=steps, tolerance=0))
            driver.reset_stall_monitor()
            start_time = time.perf_counter()
            exporter.export_file(target, exporter.take_snapshot())
            [task] = [task for task in driver.window.findChildren(ProgressRow) if task.is_running]
            driver.wait_until(lambda: not task.is_running)
            longest_stall = max(longest_stall, driver.longest_stall)
            return time.perf_counter() - start_time

        report_scaling(f"Export {suffix}, window", time_export, STEPS)
        benchmark_commands(
            f"Export {suffix}",
            lambda steps, to=target: ["export", "--iterations", steps, "--tolerance=0", "--to", to],
            STEPS,
        )
    report_value("Longest stall of the GUI thread in any export", 1e3 * longest_stall, "ms", 100)


def benchmark_authoring(driver, directory):
    def write_lesson(page_count):
        draft = Draft()
        for index in range(page_count):
            draft = add_page(draft, index, Scene("ravine"), ["landscape", "loss"])
        return draft

    def time_keystroke(page_count):
        draft, start_time = write_lesson(page_count), time.perf_counter()
        for length in range(1, 21):
            draft = draft.with_values(0, {"say": "x" * length})
            assert draft.pages and draft.source
        return (time.perf_counter() - start_time) / 20

    def get_handout_command(page_count):
        path = directory / f"{page_count}.gdlesson"
        path.write_text(write_lesson(page_count).source, "utf-8")
        return ["export", path, "--to", directory / "handout.pdf"]

    report_scaling("A keystroke in a lesson's draft", time_keystroke, (5, 50))
    benchmark_commands("Export a handout", get_handout_command, (2, 20))


def main():
    driver = Driver()
    with tempfile.TemporaryDirectory() as directory:
        for benchmark in (
            benchmark_files,
            benchmark_contours,
            benchmark_exports,
            benchmark_authoring,
        ):
            benchmark(driver, Path(directory))
    driver.close()
