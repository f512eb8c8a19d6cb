import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.problems.losses import LOSSES
from gdexplorer.problems.objective import GAUSS_NEWTON_PRODUCT
from gdexplorer.problems.problem import FormulaProblem

X = np.linspace(0.5, 3, 11)
Y = (np.sin(5 * X) > 0) * 1.0


def list_properties(problem):
    flags = {"convex": problem.is_convex, "quadratic": problem.is_quadratic}
    return " ".join(name for name, flag in (flags | {"smooth": problem.is_smooth}).items() if flag)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(x + y - 1)^2/3 + |-2|", "convex quadratic smooth"),
        ("x", "convex quadratic smooth"),
        ("x*y", "quadratic smooth"),
        ("x^2 - 1e-20y^2", "quadratic smooth"),
        ("x^2 + 3xy + y^2", "quadratic smooth"),
        ("x^2/y", "smooth"),
        ("x^3", "smooth"),
        ("x^2 + |y|", ""),
    ],
)
def test_formula_problem_declares_expected_properties(text, expected):
    assert list_properties(FormulaProblem(text)) == expected


def test_formula_problem_maximized_is_convex_if_concave():
    assert FormulaProblem("-x^2", maximize=True).is_convex
    assert not FormulaProblem("x^2", maximize=True).is_convex


@pytest.mark.parametrize(
    ("model", "loss", "expected"),
    [
        ("linear", "mse", "convex quadratic smooth"),
        ("a + b*|x| + c*x^2", "mse", "convex quadratic smooth"),
        ("linear", "huber", "convex smooth"),
        ("linear", "hinge", "convex"),
        ("linear", "accuracy", ""),
        ("a*b*x", "mse", "smooth"),
        ("max(a*x, b)", "mse", ""),
        ("network", "log-loss", "smooth"),
    ],
)
def test_fit_declares_expected_properties(model, loss, expected):
    assert list_properties(gd.Fit(X, Y, loss, model)) == expected


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_loss_declared_properties_match_sampled_values(loss):
    h = np.arange(-40, 40, 1 / 64)
    (values,) = evaluate_nodes([loss.tree], {"h": h, "y": np.array([[0.0], [1.0]])})
    curvatures = np.diff(values, 2) * 64**2
    assert values.min() == pytest.approx(loss.lower_bound, abs=1e-12)
    assert (curvatures.min() > -1e-8) == loss.is_convex
    assert (len(np.unique(values)) < 5) == loss.is_piecewise_constant
    if loss.is_smooth:
        assert curvatures.max() == pytest.approx(loss.max_curvature, rel=1e-3)
    else:
        assert curvatures.max() >= 64
    if loss.is_log_loss:
        assert (loss.log_base**-values).sum(axis=0) == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, True),
        ({"model": "network"}, True),
        ({"standardize": False}, False),
        ({"standardize": True}, False),
        ({"l2": 0.1}, False),
        ({"model": "a*x"}, False),
    ],
    ids=str,
)
def test_fit_allows_auto_standardization_only_if_unset_and_equivalent(options, expected):
    assert gd.Fit(X, Y, **options).allows_auto_standardization == expected


def test_fit_standardized_copy_has_own_objective_and_leaves_original():
    fit = gd.Fit(X, Y, "mse")
    expected = np.mean((X - Y) ** 2), np.mean(((X - X.mean()) / X.std() - Y) ** 2)
    assert fit.compute_values([0, 1]) == pytest.approx(expected[0])
    assert fit.standardized.compute_values([0, 1]) == pytest.approx(expected[1])
    assert (fit.standardize, fit.standardized.standardize) == (False, True)


def test_gauss_newton_product_nonlinear_model_equals_jacobian_product():
    a, b, direction = 1.5, -0.4, np.array([0.3, 2.0])
    jacobian = np.column_stack([np.exp(b * X), a * X * np.exp(b * X)])
    objective = gd.Fit(X, Y, "mse", "a*exp(b*x)").objective
    actual = objective.compute(GAUSS_NEWTON_PRODUCT, np.array([[a, b]]), direction[None])
    assert actual[0] == pytest.approx(2 / len(X) * jacobian.T @ jacobian @ direction)
