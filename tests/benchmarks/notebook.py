"""Benchmarks of interrupts, notebook figures, imported paths, rates and the two-axis sweep."""

import signal
import threading
import time
from contextlib import suppress

import numpy as np

import gdexplorer as gd
from gdexplorer.analysis.convergence import compute_convergence
from gdexplorer.analysis.landscape.sweep_map import iter_sweep_maps, list_sweep_axes
from tests.benchmarks.measure import (
    measure_best_seconds,
    measure_seconds,
    report_scaling,
    report_value,
)


def measure_interrupt_seconds(work, delay):
    """Return how long `work` goes on after a SIGINT that is sent `delay` seconds into it."""
    arguments = threading.main_thread().ident, signal.SIGINT
    start_time = time.perf_counter()
    threading.Timer(delay, signal.pthread_kill, arguments).start()
    with suppress(KeyboardInterrupt):
        work()
        time.sleep(delay)
    return time.perf_counter() - start_time - delay


def main():
    x = np.random.default_rng(0).normal(size=(200_000, 100))
    y = x[:, 0] > x[:, 1] ** 2
    fit, network = gd.Fit(x, y, "log-loss"), gd.Fit(x, y, "log-loss", "network", hidden=(64, 64))
    for name, work in {
        "Newton on 200,000 × 100": lambda: gd.gradient_descent(
            fit, None, 1, 50, optimizer="newton"
        ),
        "the defaults on the same": lambda: gd.gradient_descent(fit).outcome,
        "a network on the same": lambda: gd.gradient_descent(network, None, 0.01, 10_000),
    }.items():
        worst = max(measure_interrupt_seconds(work, delay) for delay in (0.3, 1, 2.5))
        report_value(f"Interrupt {name}", worst, "s", 0.5)

    formula = gd.gradient_descent("rosenbrock", [-1.2, 1], 0.001, 1000)
    function = gd.gradient_descent(lambda v: v @ v, [1, 2], 0.1, 100)
    report_value("The first notebook figure", measure_seconds(formula._repr_html_), "s")
    report_value("A figure of a Python function", measure_seconds(function._repr_html_), "s")

    def create_run(steps):
        return gd.gradient_descent("x^2 + 9y^2", [1, 1], 1e-6, steps, tolerance=0).trajectory

    def time_diagnosis(steps):
        path = create_run(steps).path
        return measure_best_seconds(lambda: gd.diagnose("x^2 + 9y^2", path).outcome, 3)

    def time_rates(steps):
        run = create_run(steps)
        return measure_best_seconds(lambda: compute_convergence(run), 3)

    report_scaling("Diagnose a path", time_diagnosis, (100_000, 1_000_000))
    report_scaling("Errors and rates", time_rates, (100_000, 1_000_000))
    run = formula.trajectory
    (axis,) = list_sweep_axes(run.problem, run.config)
    maps = iter_sweep_maps(run.problem, run.points[0], run.config, axis)
    report_value("Sweep 64 × 25 runs of 1,000 steps", measure_seconds(lambda: list(maps)), "s", 1)
