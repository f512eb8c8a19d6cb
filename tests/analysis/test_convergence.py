"""Tests of the errors from the optimum, and of their measured and theoretical rates."""

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.analysis.convergence import compute_convergence

RAVINE = "(x - 1)^2/2 + 50(y + 2)^2 + 7"  # its Hessian's eigenvalues are 1 and 100


def analyze_run(*arguments, **options):
    return compute_convergence(gd.gradient_descent(*arguments, **options).trajectory)


@pytest.mark.parametrize(
    ("optimizer", "step_size", "expected"),
    [
        ("gd", 2 / 101, 99 / 101),
        ("gd", 0.0201, 1.01),
        (f"momentum:momentum={(9 / 11) ** 2}", 4 / 121, 9 / 11),  # Polyak (1964)
        (f"nesterov:momentum={9 / 11}", 0.01, 0.9),  # 1 − 1/√κ
        ("x = x - g*step", 0.005, 0.995),
        ("newton", 0.25, 0.75),
    ],
)
def test_rates_on_quadratic_match_closed_form(optimizer, step_size, expected):
    result = analyze_run(RAVINE, [3, 1], step_size, 400, optimizer=optimizer, tolerance=0)
    assert result.optimal_value == pytest.approx(7)
    assert result.distance.theoretical_rate == pytest.approx(expected, rel=1e-6)
    assert result.value_gap.theoretical_rate == pytest.approx(expected**2, rel=1e-6)
    assert result.distance.measured_rate == pytest.approx(expected, rel=0.012)
    assert result.value_gap.measured_rate == pytest.approx(expected**2, rel=0.024)


def test_errors_on_least_squares_match_numpy():
    x, y = np.random.default_rng(0).normal(3, 2, (2, 40))
    design = np.column_stack([np.ones(40), x])
    optimum, (residual,), *_ = np.linalg.lstsq(design, y)
    run = gd.gradient_descent(gd.Fit(x, y, standardize=True), [1, 1], 0.05, 30)
    result = compute_convergence(run.trajectory)
    assert result.distance.errors == pytest.approx(np.linalg.norm(run.path - optimum, axis=1))
    assert result.value_gap.errors == pytest.approx(run.losses - residual / 40)


def test_convergence_on_nonconvex_function_uses_local_minimum_without_theory():
    result = analyze_run("x^4 - 3x^2 + x", 2, 0.01, 100)
    assert result.optimal_value == pytest.approx(-1.070230, abs=1e-6)
    assert result.distance.theoretical_rate is None
    assert result.distance.measured_rate == pytest.approx(1 - 0.01 * (12 * 1.130901**2 - 6), 1e-3)


def test_convergence_with_bounds_uses_constrained_optimum():
    result = analyze_run("(x-3)^2 + (y-2)^2 + x*y", [-1, -1], 0.01, 5, bounds="-1:1,-1:1")
    assert result.optimal_value == pytest.approx(6)
    assert result.distance.errors[0] == pytest.approx(8**0.5)


@pytest.mark.parametrize("function", ["x^2 - y^2", "exp(-x) + y^2", "x + y"])
def test_convergence_without_optimum_is_none(function):
    assert analyze_run(function, [1, 1], 0.1, 20) is None


def test_convergence_on_valley_has_no_distance():
    result = analyze_run("(x + y)^2", [1, 2], 0.1, 20)
    assert result.distance is None
    assert result.value_gap.measured_rate == pytest.approx(0.6**2)
