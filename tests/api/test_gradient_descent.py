"""Tests of `gradient_descent` on Python functions, and of the scene that repeats a run."""

import math
import subprocess
import sys

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.scene.from_run import create_scene_from_run
from gdexplorer.scene.plan import make_plan


def compute_loss(x):
    return (x[0] + x[1] - 1) ** 2 + (x[0] - x[1] - 2) ** 2


def compute_gradient(x):
    return np.array([4 * x[0] - 6, 4 * x[1] + 2])


@pytest.mark.parametrize(
    "user_gradient", [compute_gradient, None], ids=["exact", "finite-differences"]
)
def test_gradient_descent_callable_follows_closed_form(user_gradient):
    run = gd.gradient_descent(compute_loss, [0, 0], 0.1, 4, gradient=user_gradient)
    assert run.x == pytest.approx(np.array([1.5, -0.5]) * (1 - 0.6**4))
    assert run.path.shape == (5, 2)
    assert run.stable_step_size == pytest.approx(0.5)
    assert gd.gradient_descent(compute_loss, [0, 0], gradient=user_gradient).outcome == "converged"


def test_gradient_descent_math_domain_error_is_undefined():
    run = gd.gradient_descent(lambda x: x - math.log(x), 3, 10, 50, gradient=lambda x: 1 - 1 / x)
    assert (run.outcome, run.iterations) == ("undefined", 1)


def test_gradient_descent_callable_exception_propagates():
    with pytest.raises(IndexError):
        gd.gradient_descent(lambda x: x[5], [0, 0], 0.1, 10, gradient=compute_gradient)
    with pytest.raises(gd.InputError, match="2 numbers"):
        gd.gradient_descent(compute_loss, [0, 0], 0.1, 10, gradient=lambda x: 1.0)


def test_gradient_descent_mutated_argument_leaves_path_intact():
    def double_in_place(x):
        x *= 2
        return x

    assert gd.gradient_descent(
        lambda x: x @ x, [8.0], 0.25, 3, gradient=double_in_place
    ).x.tolist() == [1]


@pytest.mark.parametrize(
    "problem",
    [
        "himmelblau",
        compute_loss,
        gd.Fit(np.arange(9.0), np.arange(9.0) ** 2, "mae", holdout=0.3, l2=0.1),
        gd.Fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], model="a*x1 + b*x2^2"),
    ],
    ids=["landscape", "callable", "held-out-fit", "custom-model"],
)
def test_create_scene_from_run_repeats_path(problem):
    run = gd.gradient_descent(problem, [1, 2], 0.01, 30, optimizer="adam", noise=0.1)
    assert np.array_equal(make_plan(create_scene_from_run(run)).execute()[0].path, run.path)


def test_package_import_and_run_load_no_qt():
    script = (
        "import sys, gdexplorer as gd; assert 'numpy' not in sys.modules;"
        "from gdexplorer.cli.main import commands;"
        "commands.main(['run'], standalone_mode=False); gd.gradient_descent('x^2').outcome;"
        "assert not {'PySide6', 'pyqtgraph', 'ziamath'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_run_fixes_list_the_changes_that_helped():
    assert gd.gradient_descent("x^2", 10, 0.2, 200).fixes == []
    assert gd.gradient_descent("x^2", 10, 1.1, 200).fixes[0].label == "Use step 0.5"  # 1/f″
    assert gd.gradient_descent(lambda x: x**2, 10, 1.1, 200).fixes[0].label.startswith("Use step")
    x = np.linspace(-3, 3, 20)
    fit = gd.Fit(x, np.sin(x) + 0.3 * np.cos(40 * x**2), degree=9, holdout=0.5, seed=2)
    assert any("L2" in fix.label for fix in gd.gradient_descent(fit).fixes)
