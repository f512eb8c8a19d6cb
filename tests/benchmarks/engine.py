"""Benchmarks of the engine through the Python interface, against NumPy and JAX."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import gdexplorer as gd
from gdexplorer.data.datasets import load_data_set
from tests.benchmarks.measure import measure_best_seconds, measure_seconds, report_speedup

jax.config.update("jax_enable_x64", True)

STEPS = 100_000
FORMULA = "(1 - x)^2 + 40(y - x^2)^2"


def evaluate_formula(x, y):
    return (1 - x) ** 2 + 40 * (y - x**2) ** 2


def time_jax_descent(loss, update, state, steps, keep_iterates=True):
    """Return the shortest time over four unroll factors, and the final state."""
    size = len(state) if update is apply_gradient_descent else len(state[0])

    def take_step(state, t):
        parameters = state if update is apply_gradient_descent else state[0]
        value, gradients = jax.value_and_grad(lambda p: loss(*p))(parameters[:size])
        return update(state, gradients, t), (parameters, value) if keep_iterates else None

    times = []
    for unroll in (1, 2, 4, 8):
        run = jax.jit(
            lambda s, u=unroll: jax.lax.scan(take_step, s, jnp.arange(1.0, steps + 1), unroll=u)
        )
        times.append(measure_best_seconds(lambda run=run: jax.block_until_ready(run(state)), 7))
    return min(times), run(state)[0]


def apply_gradient_descent(state, gradients, t):
    return tuple(x - apply_gradient_descent.step * g for x, g in zip(state, gradients, strict=True))


def apply_adam(state, gradients, t):
    xs, ms, vs, p1, p2 = state
    p1, p2 = (jnp.where(p < 1e-290, 0, p) for p in (0.9 * p1, 0.999 * p2))
    ms = tuple(0.9 * m + 0.1 * g for m, g in zip(ms, gradients, strict=True))
    vs = tuple(0.999 * v + 0.001 * g * g for v, g in zip(vs, gradients, strict=True))
    updates = (m / (1 - p1) / (jnp.sqrt(v / (1 - p2)) + 1e-8) for m, v in zip(ms, vs, strict=True))
    return tuple(x - 1e-5 * update for x, update in zip(xs, updates, strict=True)), ms, vs, p1, p2


def compare_with_jax(work, run_gdexplorer, loss, start, step, steps, target):
    apply_gradient_descent.step = step
    jax_seconds, end = time_jax_descent(loss, apply_gradient_descent, start, steps)
    np.testing.assert_allclose(
        np.sort(np.hstack([np.ravel(part) for part in end])),
        np.sort(run_gdexplorer().x),
        rtol=1e-6,
        atol=1e-9,
    )
    report_speedup(work, measure_best_seconds(run_gdexplorer), "JAX", jax_seconds, target)


def benchmark_iris_line():
    iris = load_data_set("iris")
    x, y = iris.get_column("petal_length").values, iris.get_column("petal_width").values

    def run_gdexplorer():
        return gd.gradient_descent(
            gd.Fit(x, y, loss="mse"), [100, 0.4158], 0.001, STEPS, tolerance=0
        )

    def run_textbook_loop():
        theta, path = np.array([100, 0.4158]), []
        for _ in range(STEPS):
            errors = theta[0] + theta[1] * x - y
            theta = theta - 0.001 * np.array([sum(errors), sum(errors * x)]) * (2 / len(x))
            path.append(theta)

    work = "Iris line, 100,000 steps, all kept"
    report_speedup(
        work,
        measure_best_seconds(run_gdexplorer),
        "textbook",
        measure_seconds(run_textbook_loop),
        1000,
    )
    compare_with_jax(
        work,
        run_gdexplorer,
        lambda a, b: jnp.mean((a + b * x - y) ** 2),
        (100.0, 0.4158),
        0.001,
        STEPS,
        40,
    )


def benchmark_typed_formula():
    def run_gdexplorer(step=1e-4, optimizer="gd"):
        return gd.gradient_descent(
            FORMULA, [-1.2, 1], step, STEPS, tolerance=0, optimizer=optimizer
        )

    def run_numpy_loop():
        p, path = np.array([-1.2, 1]), []
        for _ in range(STEPS):
            x, y = p
            p = p - 1e-4 * np.array([-2 * (1 - x) - 160 * x * (y - x**2), 80 * (y - x**2)])
            path.append((p, evaluate_formula(x, y)))

    work = "Typed formula, 100,000 steps, all kept"
    report_speedup(
        work,
        measure_best_seconds(run_gdexplorer),
        "NumPy",
        measure_best_seconds(run_numpy_loop, 3),
        150,
    )
    compare_with_jax(work, run_gdexplorer, evaluate_formula, (-1.2, 1.0), 1e-4, STEPS, 1.2)
    jax_seconds, end = time_jax_descent(
        evaluate_formula, apply_adam, ((-1.2, 1.0), (0.0, 0.0), (0.0, 0.0), 1.0, 1.0), STEPS
    )
    np.testing.assert_allclose(end[0], run_gdexplorer(1e-5, "adam").x, rtol=1e-6)
    report_speedup(
        "The same with Adam",
        measure_best_seconds(lambda: run_gdexplorer(1e-5, "adam")),
        "JAX",
        jax_seconds,
        1.2,
    )
    typed, built_in = (
        measure_best_seconds(lambda o=o: run_gdexplorer(1e-5, o))
        for o in ("v = 0.9v + g; x = x - step*v", "momentum")
    )
    report_speedup("The same with momentum typed as a rule", typed, "built in", built_in, 0.9)


def benchmark_basin_map():
    def himmelblau(x, y):
        return jnp.sum((x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2)

    grid = tuple(jnp.array(axis).ravel() for axis in np.meshgrid(*[np.linspace(-5, 5, 256)] * 2))
    apply_gradient_descent.step = step_size = 0.005
    jax_seconds, _ = time_jax_descent(
        himmelblau, apply_gradient_descent, grid, 300, keep_iterates=False
    )
    map_basins = partial(gd.basins, "himmelblau", step_size=step_size, iterations=300, size=256)
    for work, run in (
        ("Basin map, 256² starts × 300 steps, labelled", map_basins),
        ("The same with tolerance 0, so that no start stops", partial(map_basins, tolerance=0)),
    ):
        report_speedup(work, measure_best_seconds(run), "JAX", jax_seconds, 3)


def benchmark_logistic_fit():
    random = np.random.RandomState(0)
    x = random.standard_normal((100_000, 10))
    y = (x @ random.standard_normal(10) + random.standard_normal(len(x)) > 0) * 1.0
    fit, columns, signs = gd.Fit(x, y), jnp.array(x.T), jnp.array(1 - 2 * y)
    compare_with_jax(
        "Logistic fit, 100,000 rows × 10 features, 100 steps",
        lambda: gd.gradient_descent(fit, np.zeros(11), 0.5, 100, tolerance=0),
        lambda b, w: jnp.mean(jax.nn.softplus(signs * (b + w @ columns))),
        (0.0, jnp.zeros(10)),
        0.5,
        100,
        2,
    )


def benchmark_xor_network():
    x, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.array([0, 1, 1, 0.0])
    start = gd.Fit(x, y, model="network").default_start
    units = start[:24].reshape(8, 3)
    compare_with_jax(
        "XOR network, 8 hidden units, 10,000 steps, all kept",
        lambda: gd.gradient_descent(gd.Fit(x, y, model="network"), start, 0.5, 10_000, tolerance=0),
        lambda b, w, c, v: jnp.mean(jax.nn.softplus((1 - 2 * y) * (c + jnp.tanh(b + x @ w) @ v))),
        (units[:, 0], units[:, 1:].T, start[24], start[25:]),
        0.5,
        10_000,
        2,
    )


def main():
    for benchmark in (
        benchmark_iris_line,
        benchmark_typed_formula,
        benchmark_logistic_fit,
        benchmark_xor_network,
        benchmark_basin_map,
    ):
        benchmark()
