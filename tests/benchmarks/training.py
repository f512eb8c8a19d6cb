"""Benchmarks of the proximal step, the diagnosis for training, and the command's fixes."""

import gdexplorer as gd
from gdexplorer.analysis.diagnosis.diagnose import diagnose
from gdexplorer.scene.fixes import find_quick_fixes
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene
from tests.benchmarks.measure import measure_best_seconds, report_value

ADAM = {"optimizer": ["adam"], "step_size": 0.001}


def benchmark_projection():
    def time_descent(**options):
        return measure_best_seconds(
            lambda: gd.gradient_descent("rosenbrock", (-1, 1), 1e-5, 10**6, tolerance=0, **options)
        )

    ratio = time_descent(bounds="-2:0.5,:") / time_descent()
    report_value("A million steps with bounds, over the same without", ratio, "×", 2)


def benchmark_large_diagnosis():
    scene = Scene(data="digits", model="network", hidden=(256, 256), holdout=0.25, iterations=200)
    trajectory = make_plan(scene.with_options(**ADAM, batch_size=32)).execute()[0].trajectory
    seconds = measure_best_seconds(lambda: diagnose(trajectory), repeats=2)
    report_value("Diagnosis of 85,002 parameters, given the losses", seconds, "s", 2)


def benchmark_quick_fixes():
    scene = Scene(data="spirals", model="network", hidden=(8,) * 6, activation="sigmoid")
    plan = make_plan(scene.with_options(step_size=0.1, iterations=2000))
    diagnosis = plan.execute()[0].diagnosis
    seconds = measure_best_seconds(lambda: find_quick_fixes(plan, 0, diagnosis), repeats=2)
    report_value("The command's fixes for six sigmoid layers", seconds, "s", 1)


def main():
    benchmark_projection()
    benchmark_large_diagnosis()
    benchmark_quick_fixes()
