import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdexplorer.analysis.inspection.step_breakdown import StepBreakdown
from gdexplorer.engine.config import RunConfig
from gdexplorer.engine.descent import Descent
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.problems.problem import FormulaProblem

CUSTOM_RULE = "g = min(g, 5); v = 0.9v + g; x = x - step*v/sqrt(t)"


def run_descent(formula, start, *config, maximize=None, **options):
    descent = Descent(
        FormulaProblem(formula, maximize), np.array(start, float), RunConfig(*config, **options)
    )
    return descent.compute_trajectory()


def recompute_from_shown_values(update):
    """Evaluate each line from the rounded numbers alone, carrying the rounded results forward."""
    bindings = dict(update.bindings)
    for line in update.lines:
        assert line.inputs == {label: bindings[label] for label in line.inputs}
        assert all(value == float(f"{value:.10g}") for value in line.inputs.values())
        (result,) = evaluate_nodes([line.tree], bindings)
        assert result == pytest.approx(line.result, rel=1e-4)
        bindings[line.target] = line.result
    return bindings["x"]


@pytest.mark.parametrize("optimizer", [*OPTIMIZERS, CUSTOM_RULE])
@pytest.mark.parametrize("extras", [{}, {"noise": 0.3, "schedule": "cosine"}], ids=str)
def test_coordinate_update_shown_values_reproduce_next_iterate(optimizer, extras):
    trajectory = run_descent("himmelblau", (1, -1), 0.004, 12, optimizer, **extras)
    assert trajectory.steps >= 2
    for index in range(trajectory.steps):
        breakdown = StepBreakdown(trajectory, index)
        for variable, (old, new) in enumerate(trajectory.points[index : index + 2].T):
            update = breakdown.compute_coordinate_update(variable)
            assert recompute_from_shown_values(update) == pytest.approx(new, rel=1e-5)
            assert (update.next_value, update.displacement) == pytest.approx(
                (new, new - old), rel=1e-5
            )


def test_coordinate_update_parabola_matches_closed_form():
    update = StepBreakdown(run_descent("x^2", [10], 0.2, 10), 1).compute_coordinate_update(0)
    assert update.lines[0].inputs == {"x": 6, "step": 0.2, "g": 12}
    assert (update.displacement, update.next_value, update.displacement_terms) == (-2.4, 3.6, {})


def test_coordinate_update_with_cancellation_shows_more_digits():
    update = StepBreakdown(run_descent("x^2", [math.pi], 0.4999, 3), 0).compute_coordinate_update(0)
    assert update.bindings["x"] == 3.141592654
    assert recompute_from_shown_values(update) == pytest.approx(0.0002 * math.pi, rel=1e-5)


def test_coordinate_update_maximized_with_noise_separates_partial():
    trajectory = run_descent("3 - (x - 1)^2", [4], 0.1, 3, maximize=True, noise=0.5)
    update = StepBreakdown(trajectory, 0).compute_coordinate_update(0)
    assert update.partial == 6
    assert update.bindings["g"] == pytest.approx(6 + update.noise, rel=1e-5)
    assert update.noise != 0


@settings(max_examples=20, deadline=None, derandomize=True)
@given(beta=st.floats(0.1, 0.95), step=st.floats(0.01, 0.3), index=st.integers(1, 7))
def test_displacement_terms_momentum_is_fraction_of_previous_step(beta, step, index):
    trajectory = run_descent("0.1x^2 + 2y^2", (-5, -2), step, 8, f"momentum:momentum={beta}")
    previous, current = trajectory.points[index - 1 : index + 1]
    terms = StepBreakdown(trajectory, index).displacement_terms
    assert terms["momentum"] == pytest.approx(beta * (current - previous))
    assert terms["gradient"] == pytest.approx(-step * np.array([0.2, 4]) * current)


@pytest.mark.parametrize("optimizer", ["gd", "rmsprop", "adagrad:eps=0", "bfgs"])
def test_displacement_terms_without_momentum_are_empty(optimizer):
    assert (
        StepBreakdown(run_descent("himmelblau", (1, -1), 0.004, 5, optimizer), 2).displacement_terms
        == {}
    )


def test_displacement_terms_weight_decay_is_drift():
    terms = (
        StepBreakdown(run_descent("x^2", [10], 0.1, 3, "adamw"), 0)
        .compute_coordinate_update(0)
        .displacement_terms
    )
    assert terms == {"drift": -0.01, "gradient": -0.1}


def test_matrices_bfgs_match_textbook_update():
    trajectory = run_descent("x^2 + x*y + 3y^2", (2, 1), 1.0, 3, "bfgs")
    assert StepBreakdown(trajectory, 0).matrices["B"].tolist() == [[1, 0], [0, 1]]
    s = trajectory.points[1] - trajectory.points[0]
    y = np.array([[2, 1], [1, 6]]) @ s
    left = np.eye(2) - np.outer(s, y) / (y @ s)
    breakdown = StepBreakdown(trajectory, 1)
    shown, step = breakdown.matrices["B"], breakdown.step
    np.testing.assert_allclose(shown, left @ left.T + np.outer(s, s) / (y @ s))
    np.testing.assert_allclose(-shown @ step.gradient, step.next_state["d"])


@pytest.mark.parametrize(("formula", "maximize"), [("x^2", None), ("-x^2", True)])
def test_trials_backtracking_list_step_sizes_and_armijo_bounds(formula, maximize):
    trajectory = run_descent(formula, [10], 3.0, 3, "backtracking:c=0.1", maximize=maximize)
    actual = [(t.step_size, t.loss, t.armijo_bound) for t in StepBreakdown(trajectory, 0).trials]
    np.testing.assert_allclose(actual, [(3, 2500, -20), (1.5, 400, 40), (0.75, 25, 70)])


def test_matrices_newton_show_hessian_direction_and_length():
    breakdown = StepBreakdown(run_descent("x^2 + x*y + 3y^2", (2, 1), 1.0, 3, "newton"), 0)
    assert breakdown.matrices["H"].tolist() == [[2, 1], [1, 6]]
    assert breakdown.compute_coordinate_update(0).lines[0].inputs == {"x": 2, "a": 1, "d": -2}


def test_coordinate_update_with_clipping_and_bounds_shows_both_lines():
    bounds = ((-0.1, None), (None, None))
    trajectory = run_descent("3x + 4y", (0, 0), 1, 1, clip_norm=0.5, bounds=bounds)
    update = StepBreakdown(trajectory, 0).compute_coordinate_update(0)
    assert [(line.target, line.result) for line in update.lines] == [
        ("g", 0.3),
        ("x", -0.3),
        ("x", -0.1),
    ]
    assert update.displacement_terms == {"gradient": -0.3, "proximal": 0.2}
    assert recompute_from_shown_values(update) == -0.1
