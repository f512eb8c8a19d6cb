import itertools
import time

import numpy as np
import pytest

from gdexplorer.analysis.diagnosis.diagnose import diagnose
from gdexplorer.cancellation import CancellationToken
from gdexplorer.problems.fit import Fit
from gdexplorer.scene.fixes import find_fixes
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import RunSetup, Scene

LINE = {"data": "iris", "x": ("petal_length",), "y": "petal_width"}
SETOSA = {"data": "iris", "x": ("petal_length",), "y": "species", "positive": "setosa"}
VIRGINICA = {"data": "iris", "x": ("petal_width",), "y": "species", "positive": "virginica"}


def make_scene(problem, start, step_size, iterations, options=None):
    problem = {"function": problem} if isinstance(problem, str) else problem
    run = RunSetup(step_size=step_size, **options or {})
    return Scene(**problem, start=start, iterations=iterations, runs=(run,))


def diagnose_scene(scene, index=0):
    descent = make_plan(scene).create_descent(index)
    return diagnose(descent.compute_trajectory())


def find_scene_fixes(scene, index=0, **options):
    return find_fixes(make_plan(scene), index, diagnose_scene(scene, index), **options)


TEXTBOOK_FIXES = [
    ("Use step 0.5", "x^2", (10,), 1.1, 30),
    ("Use step 0.5", "x^2", (10,), 1, 30),
    ("Use step 0.5", "x^2", (10,), 1e-18, 30),
    ("Run 100 iterations", "x^2", (10,), 0.2, 10),
    ("Use step", "x^4 - 3x^2 + x", (3,), 0.5, 1000),
    ("Use step", "x - ln(x)", (3,), 10, 100),
    ("Start from", "x - ln(x)", (-3,), 0.5, 100),
    ("Start from", "1 - exp(-x^2)", (30,), 0.4, 1000),
    ("Nudge", "x^2 + (y^2 - 1)^2", (1, 0), 0.1, 1000),
    ("Nudge", "cos(x)", (0,), 0.1, 1000),
    ("Use BFGS", "cos(x)", (0.5,), 1, 100, {"optimizer": "newton"}),
    ("Use BFGS", "(x + y)^2", (1, 2), 1, 100, {"optimizer": "newton"}),
    ("Add momentum", "rosenbrock", (-1.2, 1), 0.001, 5000),
    ("Let the step decay", "|x|", (1.03,), 0.1, 1000),
    ("Maximize instead", "3 - (x - 1)^2", (4,), 0.1, 100),
    ("Keep the step", "x^2", (10,), 0.05, 1000, {"schedule": "exponential:gamma=0.5"}),
    ("Drop the weight", "(x - 50)^2", (0,), 0.1, 50_000, {"optimizer": "adamw:weight_decay=0.1"}),
    ("Use step 0.027", LINE, (0, 0), 0.056, 2000),
    ("Standardize", LINE, (0, 0), 0.01, 100),
    ("Let the step decay", LINE, (0, 0), 0.02, 10_000, {"batch_size": 16}),
    ("Use log loss", VIRGINICA | {"loss": "accuracy"}, (0.3, 0.2), 1, 100_000),
    ("Add L2", SETOSA, (0, 0), 0.3, 20_000),
]


@pytest.mark.parametrize("case", TEXTBOOK_FIXES, ids=lambda case: f"{case[0]}-{case[1]}-{case[3]}")
def test_find_fixes_offers_textbook_fix_that_converges(case):
    fixes = find_scene_fixes(make_scene(*case[1:]))
    assert len(fixes) <= 3
    (fix,) = (fix for fix in fixes if fix.label.startswith(case[0]))
    assert diagnose_scene(fix.scene).outcome == "converged"
    assert fix.result.startswith("Converges in")


@pytest.mark.parametrize("function", ["x^2", "x", "exp(-x)"])
def test_find_fixes_converged_or_unfixable_run_gives_none(function):
    assert find_scene_fixes(make_scene(function, (1,), 0.25, 100)) == []


def test_find_fixes_cancelled_gives_none():
    token = CancellationToken()
    token.cancel()
    assert find_scene_fixes(make_scene("x^2", (10,), 1.1, 30), token=token) == []


def test_find_fixes_step_size_changes_only_its_own_run():
    runs = (RunSetup(step_size=0.1), RunSetup(step_size=1.1))
    scene = Scene("x^2", start=(10,), iterations=30, runs=runs)
    assert find_scene_fixes(scene, 1)[0].scene == scene.with_run(1, step_size=0.5)


def test_find_fixes_saturated_fit_offers_only_lower_losses():
    x = np.array([9, 14, 21, 28, 42, 57, 63, 70, 79.0])
    fit = Fit(x, 70 / (1 + np.exp(2.6 - 0.067 * x)) + np.cos(x), model="a/(1 + exp(b - c*x))")
    scene = Scene(fit, start=(38, 10.5, 12.5), iterations=1000, runs=(RunSetup(step_size=0.1),))
    diagnosis = diagnose_scene(scene)
    assert diagnosis.outcome == "stationary"
    assert diagnosis.trajectory.losses[-1] == pytest.approx(fit.y.var())
    fixes = find_scene_fixes(scene)
    assert fixes
    for fix in fixes:
        assert diagnose_scene(fix.scene).trajectory.losses[-1] < 0.99 * fit.y.var()


def test_find_fixes_slow_clock_gives_same_fixes(monkeypatch):
    scene = make_scene("rosenbrock", (-1.2, 1), 0.001, 5000)
    expected = find_scene_fixes(scene)
    monkeypatch.setattr(time, "perf_counter", itertools.count(0, 10.0).__next__)
    assert find_scene_fixes(scene) == expected


@pytest.mark.parametrize(
    "options", [{"start": (0,) * 9}, {"activation": "relu"}], ids=["zero-weights", "relu"]
)
def test_find_fixes_stuck_xor_network_gets_weights_that_solve_it(options):
    runs = (RunSetup(step_size=0.5),)
    scene = Scene(data="xor", model="network", hidden=2, iterations=2000, runs=runs, **options)
    assert diagnose_scene(scene).outcome == "stationary"
    (fix,) = find_scene_fixes(scene)
    assert diagnose_scene(fix.scene).trajectory.losses[-1] < 0.05
