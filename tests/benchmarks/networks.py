"""Benchmarks of training networks: against JAX, with the defaults, and on a large table."""

import subprocess
import sys
import time
from itertools import pairwise

import numpy as np

import gdexplorer as gd
from gdexplorer.data.table import Column, Table
from gdexplorer.engine.rng import draw_permutations
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene
from tests.benchmarks.measure import (
    measure_seconds,
    read_memory_megabytes,
    report_speedup,
    report_value,
)

STEP_SIZE = 0.01


def compile_jax_training(x, y, widths, is_batched):
    """Return a function from parameters and each step's rows to the trained parameters."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    x, y = jnp.asarray(x), jnp.asarray(y, dtype=int)

    def compute_loss(layers, rows):
        a, targets = (x[rows], y[rows]) if is_batched else (x, y)
        for biases, weights in layers[:-1]:
            a = jax.nn.relu(a @ weights + biases)
        h = a @ layers[-1][1] + layers[-1][0]
        if widths[-1] == 1:
            return jax.nn.softplus((1 - 2 * targets) * h[:, 0]).mean()
        return -jnp.take_along_axis(jax.nn.log_softmax(h), targets[:, None], 1).mean()

    def take_step(layers, rows):
        gradients = jax.grad(compute_loss)(layers, rows)
        return jax.tree.map(lambda p, g: p - STEP_SIZE * g, layers, gradients), None

    scan = jax.jit(lambda layers, batches: jax.lax.scan(take_step, layers, batches)[0])

    def train(point, batches):
        ends = np.cumsum([(1 + inputs) * units for inputs, units in pairwise(widths)])
        parts = zip(np.split(point, ends[:-1]), widths[1:], strict=True)
        matrices = [part.reshape(units, -1) for part, units in parts]
        layers = scan([(matrix[:, 0], matrix[:, 1:].T) for matrix in matrices], batches)
        return np.concatenate([np.vstack(layer).T.ravel() for layer in layers])

    return train


def compare_with_jax(data, row_count, hidden, batch_size, steps, target):
    """Time both in turns. `row_count` is a multiple of the batch size, as `lax.scan` needs."""
    table = make_plan(Scene(data=data, iterations=0).with_every_run(step_size=1)).problem
    rows = np.random.RandomState(0).permutation(table.row_count)[:row_count]
    x, y = table.x[rows] / np.abs(table.x).max(), table.y[rows]
    fit = gd.Fit(x, y, "log-loss", "network", hidden=hidden, activation="relu", init="he")
    widths, start = (x.shape[1], *hidden, fit.model.output_count), fit.default_start
    train = compile_jax_training(x, y, widths, batch_size is not None)
    size = batch_size or 1
    batches = draw_permutations(0, row_count, 0, steps * size // row_count + 1)
    batches = batches.reshape(-1, size)[:steps]

    def run_gdexplorer(count=steps):
        return gd.gradient_descent(fit, start, STEP_SIZE, count, batch_size=batch_size).x

    np.testing.assert_allclose(run_gdexplorer(200), train(start, batches[:200]), atol=1e-8)
    contestants = run_gdexplorer, lambda: train(start, batches)
    ours, theirs = np.min([list(map(measure_seconds, contestants)) for _ in range(7)], axis=0)
    work = f"{data} {'-'.join(map(str, widths))}, batch {batch_size or row_count}, {steps:,} steps"
    report_speedup(work, ours, "JAX", theirs, target)


def benchmark_defaults():
    for data in ("spirals", "digits"):
        arguments = ["run", "--data", data, "--model", "network", "--holdout", "0.25", "--json"]
        command = [sys.executable, "-c", "from gdexplorer.cli.main import main; main()", *arguments]
        seconds = measure_seconds(
            lambda command=command: subprocess.run(command, check=True, capture_output=True)
        )
        report_value(f"The command that trains the default network on {data}", seconds, "s", 5)


def benchmark_large_table():
    """Train in the window, in a process of its own so that the peak memory is this work's."""
    from tests.benchmarks.driver import Driver

    rng, row_count = np.random.RandomState(0), 60_000
    y = rng.randint(10, size=row_count).astype(float)
    pixels = (Column(f"p{i}", rng.rand(row_count) + 0.2 * (y == i % 10)) for i in range(784))
    scene = Scene(
        data=Table("images", (*pixels, Column("y", y))),
        loss="log-loss",
        model="network",
        hidden=(32,),
        activation="relu",
        standardize=True,
        iterations=5 * row_count // 32,
    ).with_every_run(step_size=STEP_SIZE, batch_size=32)
    driver = Driver()
    driver.reset_stall_monitor()
    start_time = time.perf_counter()
    driver.session.load(scene, play=False)
    driver.wait_until(lambda: driver.session.is_current and driver.session.run.is_finished)
    report_value("784-32-10, 60,000 rows, 5 epochs", time.perf_counter() - start_time, "s")
    driver.wait_until(lambda: driver.session.progress.is_finished)
    report_value("  the longest stall of the window", 1e3 * driver.longest_stall, "ms", 250)
    driver.session.edit(scene.with_options(iterations=20_000))
    driver.wait_until(lambda: driver.session.is_current and driver.session.run.steps > 0)
    start_time = time.perf_counter()
    driver.session.cancel_run()
    driver.wait_until(lambda: driver.session.progress.is_cancelled)
    report_value("  from Cancel to the end of the run", time.perf_counter() - start_time, "s", 1)
    report_value("  the peak memory", read_memory_megabytes("VmHWM"), "MB", 2000)
    driver.close()


def main():
    compare_with_jax("spirals", 250, (8,) * 6, 10, 20_000, 5)
    compare_with_jax("spirals", 250, (8,) * 6, None, 3_000, 2)
    compare_with_jax("digits", 1792, (32,), 32, 5_000, 2)
    compare_with_jax("digits", 1792, (128, 64), 32, 1_500, 1)
    benchmark_defaults()
    subprocess.run([sys.executable, "-m", __name__], check=True)


if __name__ == "__main__":
    benchmark_large_table()
