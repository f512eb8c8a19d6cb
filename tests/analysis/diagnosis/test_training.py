import re

import numpy as np
import pytest

from gdexplorer.analysis.diagnosis.fit_quality import FitQuality
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import Problem
from gdexplorer.scene.fixes import find_fixes
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

XOR = {"data": "xor", "model": "network", "step_size": 0.5, "iterations": 2000}
SPIRALS = {"data": "spirals", "rows": 200, "model": "network", "iterations": 1000}
ADAM = {"optimizer": ["adam"], "step_size": 0.01}
DEEP_SIGMOID = SPIRALS | {"hidden": (8,) * 6, "activation": "sigmoid", "step_size": 0.1}
SINE_NETWORK = {"data": "sine", "model": "network", "activation": "relu", "iterations": 500}
POLYNOMIAL = {"data": "sine", "rows": 20, "degree": 9, "holdout": 0.5}


def run_scene(**options):
    plan = make_plan(Scene().with_options(**options))
    return plan, plan.execute()[0]


@pytest.mark.parametrize(
    ("options", "expected_finding", "expected_fix"),
    [
        (XOR | {"hidden": 4, "init": "zeros"}, "symmetric-initialization", "Xavier"),
        (XOR | {"hidden": 2, "init": "constant:value=0.5"}, "symmetric-initialization", "weights"),
        (DEEP_SIGMOID, "vanishing-gradients", "ReLU"),
        (SINE_NETWORK | {"step_size": 1}, "exploding-gradients", "Clip"),
        (
            SPIRALS | ADAM | {"hidden": (8, 8), "activation": "relu", "step_size": 3},
            "dead-units",
            "step",
        ),
        (
            SPIRALS | {"hidden": (8, 8), "init": "normal:std=50", "step_size": 0.01},
            "saturated-units",
            "Xavier|ReLU",
        ),
        (SPIRALS | ADAM | {"hidden": (16, 16), "l2": 0.1}, "underfitting", "Lower L2"),
        (SINE_NETWORK | ADAM | {"rows": 100, "activation": "linear"}, "underfitting", "tanh"),
        ({"data": "sine", "rows": 100, "holdout": 0.3}, "underfitting", "degree 3"),
        (POLYNOMIAL, "overfitting", "L2"),
        (
            POLYNOMIAL | ADAM | {"degree": 1, "model": "network", "hidden": (32, 32)},
            "overfitting",
            "Stop early",
        ),
    ],
)
def test_finding_known_failure_is_named_with_a_fix_that_works(
    options, expected_finding, expected_fix
):
    plan, run = run_scene(**options)
    assert run.finding == expected_finding
    fix = next(f for f in find_fixes(plan, 0, run.diagnosis) if re.search(expected_fix, f.label))
    fixed = make_plan(fix.scene).execute()[0]
    if expected_finding == "overfitting":
        assert fixed.held_out_loss < 0.8 * run.held_out_loss
    else:
        assert fixed.loss < 0.8 * np.fmin(run.loss, run.losses[0])


def test_finding_separated_network_leads_with_learning():
    _, run = run_scene(**XOR, hidden=4)
    assert (run.diagnosis.title, run.outcome) == ("Learned", "no-optimum")
    assert run.explanation.startswith("The network has learned its data: 100% accuracy")


def test_finding_vanishing_factor_matches_finite_differences():
    plan, run = run_scene(**DEEP_SIGMOID)
    fit, point = plan.problem, run.trajectory.points[-1]

    def compute_bias_slopes(layer):  # a bias's derivative is that of its pre-activation
        indexes = [layer.get_index(unit) for unit in range(layer.unit_count)]
        return [
            fit.compute_row_losses(point + offset, fit.x, fit.y)
            - fit.compute_row_losses(point - offset, fit.x, fit.y)
            for offset in 1e-4 * np.eye(len(point))[indexes]
        ]

    first, last = (np.linalg.norm(compute_bias_slopes(fit.model.layers[i])) for i in (0, -1))
    quoted = re.search(r"factor of ([\d,]+)", run.explanation)[1]
    assert float(quoted.replace(",", "")) == pytest.approx(last / first, rel=0.05)


@pytest.mark.parametrize(
    "options",
    [
        SPIRALS | {"hidden": (8, 8), "step_size": 1e-7},  # it has barely moved
        POLYNOMIAL | {"degree": 3},
        {"data": "iris", "holdout": 0.2},
    ],
)
def test_finding_without_evidence_is_none(options):
    assert run_scene(**options)[1].finding is None


@pytest.mark.parametrize("seed", range(10))
def test_residual_pattern_is_found_in_a_curve_and_not_in_noise(seed):
    rng = np.random.RandomState(seed)
    x, noise = rng.uniform(-3, 3, (150, 1 + seed % 2)), rng.standard_normal(150)
    for y, expected in ((noise, False), (np.sin(x[:, 0]) + 0.2 * noise, True)):
        fit = Fit(x, y)
        quality = FitQuality.from_training_rows(fit, np.zeros(fit.dimension))
        assert quality.has_residual_pattern == expected


def test_diagnosis_large_network_builds_no_hessian(monkeypatch):
    options = {"data": "digits", "model": "network", "hidden": 32, "batch_size": 32}
    _, run = run_scene(**options, **ADAM, iterations=500, holdout=0.25)
    monkeypatch.setattr(Problem, "compute_hessians", None)
    assert run.finding == "learned"
    assert f"{100 * run.metrics['held_out']['accuracy']:.3g}% accuracy" in run.explanation


def test_diagnosis_early_stopping_names_the_kept_step():
    _, run = run_scene(**POLYNOMIAL, early_stopping=50)
    assert run.diagnosis.title == "Stopped early"
    assert f"kept step {run.iterations}," in run.explanation


def test_finding_finite_blowup_is_an_explosion():
    x = np.linspace(20, 60, 200)
    fit = Fit(x, 300 * x, model="network", activation="relu", standardize=False)
    run = make_plan(Scene(fit, iterations=500).with_every_run(step_size=0.01)).execute()[0]
    assert run.loss > 1e6 * run.losses[0]
    assert run.finding == "exploding-gradients"


def test_diagnosis_iterations_ending_before_early_stopping_is_unfinished():
    options = POLYNOMIAL | {"standardize": True, "step_size": 0.05, "iterations": 2000}
    _, run = run_scene(**options, early_stopping=5000)
    assert run.diagnosis.title == "Not there yet"
    assert run.explanation.endswith(f"Early stopping kept step {run.iterations:,}.")
