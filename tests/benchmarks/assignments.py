"""Benchmarks of making a variant for each of 200 students, and of grading their submissions."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gdexplorer.scene.file import load_scene
from gdexplorer.scene.plan import make_plan
from tests.benchmarks.measure import report_value

MAIN = Path(__file__).parents[2] / "main.py"
STUDENT_COUNT = 200
PROBLEMS = {
    "a line on their own data": "--data noisy-line --start 0,0 --step-size 0.02 --iterations 20",
    "Himmelblau's function": "--function himmelblau --step-size 0.01 --iterations 100",
}


def time_command(*arguments):
    start_time = time.perf_counter()
    stdout = subprocess.run([sys.executable, MAIN, *arguments], capture_output=True).stdout
    return time.perf_counter() - start_time, stdout


def write_submissions(assignment, directory):
    """Write a file for each student: half are correct, and the others slip or stop early."""
    directory.mkdir()
    for number, scene_path in enumerate(sorted(assignment.glob("*.gdscene"))):
        path = np.array(make_plan(load_scene(scene_path)).execute()[0].path)
        if number % 4 == 1:
            path[5:] += 0.1
        rows = path[:4] if number % 4 == 3 else path
        np.savetxt(directory / f"hw1_{scene_path.stem.lower()}.csv", rows, "%.6f", ",")


def main():
    for title, options in PROBLEMS.items():
        with tempfile.TemporaryDirectory() as root:
            roster, assignment, submissions = (Path(root, name) for name in ("r.csv", "out", "in"))
            roster.write_text("".join(f"Student {number}\n" for number in range(STUDENT_COUNT)))
            assign_seconds, _ = time_command(
                "assign", *options.split(), "--roster", roster, "--to", assignment
            )
            write_submissions(assignment, submissions)
            check_seconds, stdout = time_command(
                "check", "--assignment", assignment, "--iterates", submissions, "--json"
            )
        results = json.loads(stdout)["results"]
        assert sum(result["correct"] for result in results) == STUDENT_COUNT / 2
        work = f"{STUDENT_COUNT} variants of {title}"
        report_value(work, assign_seconds + check_seconds, "s", 20)
        report_value("  `assign`, with the sheets", assign_seconds, "s")
        report_value("  `check --assignment`", check_seconds, "s")
