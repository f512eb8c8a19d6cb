"""Tests of the default step size."""

import numpy as np
import pytest

import gdexplorer as gd


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "adam"])
@pytest.mark.parametrize(
    ("formula", "minimum"),
    [
        ("(x - 10000)^2", [1e4]),
        ("1e-6(x - 1e9)^2 + 5", [1e9]),
        ("(x - 10000)^2 + 3(y + 3000)^2", [1e4, -3e3]),
    ],
    ids=["distant", "distant-and-flat", "two-variables"],
)
def test_default_step_size_distant_minimum_is_reached(formula, minimum, optimizer):
    assert gd.gradient_descent(formula, optimizer=optimizer).x == pytest.approx(minimum, rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "minimum"),
    [("sqrt(1 + (x - 1000)^2)", 1000), ("ln(cosh(x - 300))", 300), ("-exp(-(x - 5)^2)", 5)],
    ids=["hyperbola", "log-cosh", "gaussian"],
)
def test_default_step_size_curvature_met_late_still_converges(formula, minimum):
    run = gd.gradient_descent(formula)
    assert run.x == pytest.approx([minimum])
    assert (np.diff(run.losses) <= 1e-12).all()


def test_default_step_size_undefined_start_reports_undefined():
    assert gd.gradient_descent("ln(x)", -1).outcome == "undefined"
