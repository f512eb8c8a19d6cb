"""Tests of `gd.diagnose`, of races of runs, and of the types of arguments."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize, rosen, rosen_der

import gdexplorer as gd
from gdexplorer.scene.from_run import create_scene_from_run
from gdexplorer.scene.plan import make_plan


def descend(gradient, start, step_size, count):
    path = [np.array(start, dtype=float)]
    with np.errstate(all="ignore"):
        for _ in range(count):
            path.append(path[-1] - step_size * gradient(path[-1]))
    return path


@pytest.mark.parametrize(
    ("function", "path", "expected"),
    [
        ("x^2", descend(lambda x: 2 * x, 3, 0.2, 80), "converged"),
        ("x^2", descend(lambda x: 2 * x, 3, 0.001, 80), "unfinished"),
        ("x^2", descend(lambda x: 2 * x, 3, 0.99, 80), "unfinished"),
        ("x^2", descend(lambda x: 2 * x, 3, 1, 80), "oscillating"),
        ("x^2", descend(lambda x: 2 * x, 3, 1.1, 80), "diverged"),
        ("x^2", descend(lambda x: 2 * x, 3, 50, 400), "diverged"),
        ("x^2", descend(lambda x: -2 * x, 3, 0.1, 80), "diverged"),
        ("x^2", [3.0] * 9, "unfinished"),
        ("x^2", [3, 2, 1, 1, 1, 1], "unfinished"),
        ("x^2", [3, 2, np.nan, np.nan], "undefined"),
        ("x^2", [3], "unfinished"),
        ("x^2 - y^2", descend(lambda v: v * (2, -2), (1, 0), 0.2, 80), "stationary"),
        ("x - ln(x)", [3, 1.5, -1, -2], "undefined"),
        ("x", descend(lambda x: 1, 3, 1, 80), "no-optimum"),
    ],
)
def test_diagnose_gives_outcome_without_claims_about_settings(function, path, expected):
    run = gd.diagnose(function, path)
    assert run.outcome == expected
    assert (run.step_size, run.optimizer) == (None, "path")
    assert not re.search("None|nan|step size|rule|omentum|tolerance|limit", run.explanation)


@pytest.mark.parametrize("method", ["BFGS", "CG", "Newton-CG", "L-BFGS-B"])
def test_diagnose_scipy_callback_results_converge(method):
    path = [np.array([-1.2, 1.0])]

    def record(intermediate_result):
        path.append(type(intermediate_result)(intermediate_result, x=intermediate_result.x.copy()))

    result = minimize(rosen, path[0], jac=rosen_der, method=method, callback=record, tol=1e-12)
    run = gd.diagnose(rosen, path)
    assert (run.outcome, run.loss) == ("converged", result.fun)


def test_diagnose_torch_parameters_keep_their_container():
    torch = pytest.importorskip("torch")

    def compute_loss(parameters):
        return ((parameters["w"] - 2) ** 2).sum()

    weights, path = torch.zeros(3, requires_grad=True), []
    optimizer = torch.optim.SGD([weights], lr=0.2)
    for _ in range(80):
        path.append({"w": weights.detach().clone()})
        optimizer.zero_grad()
        compute_loss({"w": weights}).backward()
        optimizer.step()
    run = gd.diagnose(compute_loss, path)
    assert run.outcome == "converged"
    assert torch.equal(run.x["w"], path[-1]["w"])
    with pytest.raises(gd.InputError, match="clone"):
        gd.diagnose(lambda w: w @ w, [weights.detach() for _ in range(5)])


def test_race_of_runs_with_different_settings_repeats_each_path():
    runs = [
        gd.diagnose(rosen, [[0, 0], [0.5, 0.2], [1, 1]], name="mine"),
        gd.gradient_descent("rosenbrock", [-1.2, 1], 0.001, 50),
        gd.gradient_descent("rosenbrock", [0, 1], 0.01, 50, optimizer="adam"),
        gd.gradient_descent(rosen, [-1.2, 1], 0.0005, 20, noise=1),
    ]
    plan = make_plan(create_scene_from_run(*runs))
    assert list(plan.imported_runs) == [0, 3]
    for repeated, run in zip(plan.execute(), runs, strict=True):
        assert np.array_equal(repeated.path, run.path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gd.diagnose("x^2", 3), "path must be"),
        (lambda: gd.diagnose("x^2", []), "path must have"),
        (lambda: gd.diagnose("x^2", ["a"]), "path must begin"),
        (lambda: gd.diagnose("x^2", [[1, 2], [3, 4]]), "1, not 2"),
        (lambda: gd.diagnose("x^2", [1, [3, 4]]), r"path\[1\]"),
        (lambda: gd.diagnose("x^2", [np.ones(1)] * 4), "copy"),
        (lambda: gd.diagnose(rosen, minimize(rosen, [0, 0])), "return_all"),
        (lambda: gd.show("x^2"), "Each run must be"),
        (lambda: gd.show(gd.diagnose("x^2", [2]), gd.diagnose("x^4", [2])), "different objectives"),
    ],
)
def test_invalid_path_or_race_is_rejected(call, message):
    with pytest.raises(gd.InputError, match=message):
        call()


OPTIONS = (
    "step_size iterations tolerance optimizer schedule batch_size noise seed maximize gradient"
)
CALLS = {
    f"func initialization bounds clip_norm early_stopping {OPTIONS}": (
        gd.gradient_descent,
        {"func": rosen, "initialization": [1, 2]},
    ),
    f"func size view {OPTIONS}": (gd.basins, {"func": "x^2"}),
    "loss model degree features activation init sum standardize l2 l1 holdout seed feature_names": (
        gd.Fit,
        {"x": [1, 2, 3], "y": [2, 4, 7]},
    ),
    "func path gradient maximize name": (gd.diagnose, {"func": rosen, "path": [[1, 2]]}),
    "func gradient initialization step_size iterations optimizer maximize": (
        gd.check,
        {"func": "x^2", "gradient": "2x"},
    ),
}


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [(*call, name) for names, call in CALLS.items() for name in names.split()],
)
def test_argument_of_wrong_type_is_named(function, arguments, name):
    with pytest.raises(gd.InputError, match=name):
        function(**arguments | {name: object()})


def test_version_matches_project_file():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert gd.__version__ == project["project"]["version"]


@pytest.mark.parametrize("step_size", [1.01, 1.05])
def test_diagnose_short_growing_zigzag_is_diverged(step_size):
    path = [[10 * (1 - 2 * step_size) ** step] for step in range(11)]
    assert gd.diagnose("x^2", path).outcome == "diverged"
