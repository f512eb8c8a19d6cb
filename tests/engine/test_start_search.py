"""Tests of the dimensional analysis and the multi-start search for a custom model."""

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.engine.dimensions import infer_unit_exponents
from gdexplorer.engine.start_search import search_start


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("a*exp(-k*x) + c", {"a": [0, 1], "c": [0, 1], "k": [-1, 0]}),
        ("a*x/(b + x)", {"a": [0, 1], "b": [1, 0]}),
        ("a/(1 + b*x + c*x^2)", {"a": [0, 1], "b": [-1, 0], "c": [-2, 0]}),
        ("a*ln(x + b)", {"a": [0, 1], "b": [1, 0]}),
        ("a/(1 + (x/c)^b)", {"a": [0, 1], "b": [0, 0], "c": [1, 0]}),
    ],
    ids=["decay", "saturation", "rational", "logarithm", "hill"],
)
def test_infer_unit_exponents_gives_powers_of_x_and_y(model, expected):
    fit = gd.Fit([1, 2, 3], [2, 3, 5], model=model)
    exponents = infer_unit_exponents(fit.model).tolist()
    assert dict(zip(fit.variables, exponents, strict=True)) == expected


CURVES = {
    "a*exp(-k*x) + c": lambda t: 80 * np.exp(-3 * t) + 20,
    "a*exp(-(x - m)^2/s^2) + c": lambda t: 5 * np.exp(-(((t - 0.7) / 0.05) ** 2)) + 1,
    "a*sin(w*x + p) + c": lambda t: 3 * np.sin(45 * t + 1) + 10,
    "a/(1 + exp(-k*(x - m)))": lambda t: 7 / (1 + np.exp(-12 * (t - 0.6))),
}


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e6, 1e-5), (1e-7, 1e8)])
@pytest.mark.parametrize("model", CURVES)
def test_default_fit_in_any_units_is_at_least_as_good_as_true_curve(model, x_unit, y_unit):
    random = np.random.RandomState(1)
    t = random.uniform(0, 1, 80)
    noise = 0.05 * random.standard_normal(len(t))
    run = gd.gradient_descent(gd.Fit(t * x_unit, (CURVES[model](t) + noise) * y_unit, model=model))
    assert run.loss <= np.mean((noise * y_unit) ** 2)
    assert run.outcome == "converged"


def test_search_start_same_seed_gives_same_start():
    t = np.linspace(0, 1, 30)
    fit = gd.Fit(t, np.sin(9 * t) + 0.1 * np.cos(200 * t), model="a*sin(w*x + p) + c")
    assert np.array_equal(search_start(fit, 3).start, search_start(fit, 3).start)


def test_default_fit_exact_data_recovers_parameters():
    x = np.arange(12.0)
    run = gd.gradient_descent(gd.Fit(x, 2.37 * np.exp(-0.31 * x) + 1e4, model="a*exp(-k*x) + c"))
    assert run.parameters == pytest.approx({"a": 2.37, "c": 1e4, "k": 0.31}, rel=1e-6)


def test_default_fit_model_undefined_everywhere_reports_undefined():
    run = gd.gradient_descent(gd.Fit([1, 2, 3], [2, 3, 5], model="sqrt(-1 - a^2 - x)"))
    assert run.outcome == "undefined"
