"""Tests of the line searches and the second-order methods."""

import numpy as np
import pytest

import gdexplorer as gd

SEARCHES = [
    "backtracking",
    "exact-search",
    "newton",
    "bfgs",
    "nonsmooth-bfgs",
    "levenberg-marquardt",
]


@pytest.mark.parametrize("dimension", [1, 2, 5, 12])
def test_newton_indefinite_quadratic_takes_one_step(dimension):
    random = np.random.RandomState(dimension)
    a, b = random.standard_normal((dimension, dimension)), random.standard_normal(dimension)
    a = a + a.T  # indefinite, so that rows must be swapped
    run = gd.gradient_descent(
        lambda x: x @ a @ x / 2 - b @ x,
        np.ones(dimension),
        1,
        1,
        gradient=lambda x: a @ x - b,
        optimizer="newton",
    )
    assert run.x == pytest.approx(np.linalg.solve(a, b), rel=1e-7)


def test_newton_zero_diagonal_or_extreme_scales_takes_one_step():
    assert gd.gradient_descent("(x-1)(y-2)", [5, 7], 1, 1, optimizer="newton").x == pytest.approx(
        [1, 2]
    )
    run = gd.gradient_descent("1e20(x-1)^2 + 1e-20(y-2)^2", [5, 7], 1, 1, optimizer="newton")
    assert run.x == pytest.approx([1, 2])


@pytest.mark.parametrize("formula", ["(0.1x + 0.7y - 1)^2", "x + y", "|x| + |y|"])
def test_newton_singular_hessian_stops_at_start(formula):
    run = gd.gradient_descent(formula, [3, 4], 1, 50, optimizer="newton")
    assert run.x.tolist() == [3, 4]
    assert run.iterations == 1
    assert run.outcome != "converged"


def test_exact_search_quadratic_follows_closed_form():
    # Boyd and Vandenberghe's example: from (γ, 1), each step shrinks x by (γ − 1)/(γ + 1).
    run = gd.gradient_descent("(x^2 + 4y^2)/2", [4, 1], 1, 8, optimizer="exact-search")
    expected = [[4 * 0.6**k, (-0.6) ** k] for k in range(9)]
    np.testing.assert_allclose(run.path, expected, rtol=1e-9)


def test_backtracking_halves_until_armijo_condition_holds():
    def f(x):
        return x**4

    x = 3.0
    for _ in range(6):
        a, g = 2.0, 4 * x**3
        while f(x - a * g) > f(x) - 1e-4 * a * g * g:
            a /= 2
        x -= a * g
    assert gd.gradient_descent("x^4", 3, 2, 6, optimizer="backtracking").x == pytest.approx([x])


def test_bfgs_rosenbrock_converges_within_60_steps():
    run = gd.gradient_descent("rosenbrock", [-1.2, 1], 1, 60, optimizer="bfgs")
    assert run.x == pytest.approx([1, 1], abs=1e-8)


@pytest.mark.parametrize("optimizer", [name for name in SEARCHES if name != "newton"])
@pytest.mark.parametrize("formula", ["|x - 1| + 3|y|", "x - ln(x) + y^2", "sin(3x) + x^2 + y^4"])
def test_line_search_is_monotone_and_stays_in_domain(optimizer, formula):
    run = gd.gradient_descent(formula, [3.3, 1.7], 50, 300, optimizer=optimizer)
    assert np.isfinite(run.losses).all()
    assert (np.diff(run.losses) <= 1e-14).all()
    assert run.loss < run.losses[0]


@pytest.mark.parametrize("optimizer", SEARCHES)
def test_search_logistic_fit_reaches_zero_gradient(optimizer):
    x, y = [-2, -1, -1, 1, 1, 1, -1, 2], [0, 0, 1, 0, 1, 1, 0, 1]
    fit = gd.Fit(x, y)
    b, w = gd.gradient_descent(fit, optimizer=optimizer, iterations=500).x
    errors = 1 / (1 + np.exp(-(b + w * np.array(x)))) - y
    assert [errors.sum(), errors @ x] == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize("optimizer", ["newton", "bfgs", "levenberg-marquardt"])
@pytest.mark.parametrize("seed", range(12))
def test_second_order_method_any_units_reaches_minimum(optimizer, seed):
    random = np.random.RandomState(seed)
    units = 10 ** random.uniform(-8, 8, 3)
    u, v, w = (f"({name}/{unit:.17g} - 1)" for name, unit in zip("xyz", units, strict=True))
    formula = f"({u} + {v}/2)^2 + ({v} - {w}/3)^2 + ({w} + {u}/4)^2 + {u}^4 + 1"
    run = gd.gradient_descent(formula, units * [3, -1, 2], 1, 500, optimizer=optimizer)
    assert run.x / units == pytest.approx([1, 1, 1], rel=1e-6)


def test_levenberg_marquardt_first_step_solves_damped_normal_equations():
    x, y, (a, k) = np.arange(5.0), np.array([5.1, 2.9, 1.9, 1.1, 0.6]), (4.0, 0.4)
    jacobian = np.column_stack([np.exp(-k * x), -a * x * np.exp(-k * x)])
    normal = jacobian.T @ jacobian
    damped = normal + 0.5 * np.diag(np.diag(normal))
    expected = np.array([a, k]) + np.linalg.solve(damped, jacobian.T @ (y - a * np.exp(-k * x)))
    fit = gd.Fit(x, y, model="a*exp(-k*x)")
    run = gd.gradient_descent(fit, [a, k], 1, 1, optimizer="levenberg-marquardt:damping=0.5")
    assert run.x == pytest.approx(expected, rel=1e-12)
