"""Tests of the resolver, and of the edits that keep or undo its choices."""

from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.cancellation import CancellationToken
from gdexplorer.data.table import Column, Table
from gdexplorer.scene import edits, point_edits
from gdexplorer.scene.defaults import DefaultsPolicy
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

RANDOM = np.random.RandomState(0)
X = RANDOM.normal([2000, 0.002], [500, 0.001], (60, 2))
Y = X @ [0.1, 3e4] + RANDOM.normal(50, 5, 60)
TIMES = np.linspace(0, 900, 25)
SIGNAL = 83 * np.exp(-TIMES / 270) + 21 + RANDOM.normal(0, 0.5, 25)
LINEAR = Scene(data=Table("t", tuple(map(Column, "aby", (*X.T, Y)))), x=("a", "b"), y="y")
CURVE = Scene(
    data=Table("t", (Column("t", TIMES), Column("y", SIGNAL))), y="y", model="a*exp(-k*x) + c"
)


def get_chosen_fields(plan):
    return [choice.field for choice in plan.automatic_choices]


def test_defaults_badly_scaled_table_is_standardized_and_solved_by_plain_descent():
    run = gd.gradient_descent(gd.Fit(X, Y))
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), Y, rcond=None)[0]
    assert run.x == pytest.approx(expected, rel=1e-8)
    assert (run.optimizer, run.outcome) == ("gd", "converged")
    assert "standardized" in run.notes[0]


def test_defaults_python_and_scene_give_same_run():
    (expected,) = make_plan(CURVE).execute()
    run = gd.gradient_descent(gd.Fit(TIMES, SIGNAL, model=CURVE.model))
    assert np.array_equal(run.path, expected.path)
    assert run.optimizer == "levenberg-marquardt"
    assert run.notes == expected.notes[-2:]


def test_defaults_standard_features_stay_unscaled():
    fit = gd.Fit((X - X.mean(axis=0)) / X.std(axis=0), Y)
    assert not gd.gradient_descent(fit).trajectory.problem.standardize


def test_defaults_l2_penalty_is_not_rescaled_and_reaches_ridge_solution():
    design = np.column_stack([np.ones(len(X)), X])
    expected = np.linalg.solve(design.T @ design / 60 + np.diag([0, 0.1, 0.1]), design.T @ Y / 60)
    plan = make_plan(replace(LINEAR, l2=0.1))
    assert not plan.resolved.standardize
    assert plan.execute()[0].x == pytest.approx(expected, rel=1e-6)


def test_defaults_absolute_error_reaches_best_line_through_two_points():
    x, y = X[:25, 0], Y[:25]
    i, j = np.triu_indices(len(x), 1)
    lines = y[i, None] + ((y[j] - y[i]) / (x[j] - x[i]))[:, None] * (x - x[i, None])
    expected = np.abs(lines - y).mean(axis=1).min()
    assert gd.gradient_descent(gd.Fit(x, y, "mae")).loss == pytest.approx(expected, rel=1e-9)


def test_defaults_equal_losses_prefer_plain_descent():
    assert make_plan(Scene(data="iris", loss="accuracy")).resolved.runs[0].optimizer == "gd"


@pytest.mark.parametrize("scene", [LINEAR, CURVE], ids=["linear", "curve"])
def test_defaults_given_step_size_chooses_nothing(scene):
    plan = make_plan(scene.with_every_run(step_size=1e-9))
    assert (plan.resolved.standardize, plan.resolved.runs[0].optimizer) == (False, "gd")
    assert plan.automatic_choices == ()


@pytest.mark.parametrize("scene", [LINEAR, CURVE], ids=["linear", "curve"])
def test_defaults_plain_policy_chooses_nothing(scene):
    plan = make_plan(scene, DefaultsPolicy.PLAIN)
    assert (plan.resolved.standardize, plan.resolved.runs[0].optimizer) == (False, "gd")
    assert plan.automatic_choices == ()


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        (CURVE, ["start", "optimizer"]),
        (replace(CURVE, iterations=50), ["start"]),
        (CURVE.with_every_run(optimizer="gd"), ["start"]),
        (replace(CURVE, start=(80, 20, 0.01)), ["optimizer"]),
        (replace(LINEAR, standardize=False), ["optimizer"]),
        (Scene(function="rosenbrock"), []),
    ],
    ids=["nothing", "iterations", "optimizer", "start", "no-standardize", "function"],
)
def test_defaults_given_setting_is_not_chosen(scene, expected):
    assert get_chosen_fields(make_plan(scene)) == expected


@pytest.mark.parametrize(
    ("options", "policy"),
    [
        ({}, DefaultsPolicy.FIRST_ORDER),
        ({"batch_size": 8}, DefaultsPolicy.AUTOMATIC),
        ({"noise": 0.1}, DefaultsPolicy.AUTOMATIC),
        ({"schedule": "cosine"}, DefaultsPolicy.AUTOMATIC),
    ],
    ids=["script", "mini-batches", "noise", "schedule"],
)
def test_defaults_first_order_context_chooses_first_order_method(options, policy):
    plan = make_plan(replace(LINEAR, standardize=False).with_options(**options), policy)
    assert plan.configs[0].optimizer_spec.properties.order == 1


@pytest.mark.parametrize("scene", [LINEAR, CURVE], ids=["linear", "curve"])
def test_freeze_step_sizes_keeps_path(scene):
    plan = make_plan(scene)
    frozen = make_plan(edits.freeze_step_sizes(scene, plan.resolved))
    assert frozen.automatic_choices == ()
    assert np.array_equal(frozen.execute()[0].path, plan.execute()[0].path)


@pytest.mark.parametrize("scene", [LINEAR, CURVE], ids=["linear", "curve"])
def test_use_plain_descent_undoes_automatic_choices(scene):
    assert make_plan(scene).departs_from_plain_descent
    plan = make_plan(edits.use_plain_descent(scene))
    assert (plan.resolved.standardize, plan.resolved.runs[0].optimizer) == (False, "gd")
    assert not plan.departs_from_plain_descent


@pytest.mark.parametrize("scene", [LINEAR, CURVE], ids=["linear", "curve"])
def test_unfreeze_after_drag_restores_automatic_settings(scene):
    plan = make_plan(scene)
    frozen = point_edits.freeze_for_drag(scene, plan)
    assert make_plan(frozen).automatic_choices == ()
    assert point_edits.unfreeze_after_drag(frozen, scene, plan) == scene


def test_change_model_from_opening_scene_leaves_optimizer_to_resolver():
    scene = edits.change_model(edits.OPENING_SCENE, model="a*x^b")
    assert get_chosen_fields(make_plan(scene)) == ["start", "optimizer"]


def test_make_plan_cancelled_token_raises():
    token = CancellationToken()
    token.cancel()
    with pytest.raises(CancelledError):
        make_plan(replace(CURVE, seed=99), token=token)
