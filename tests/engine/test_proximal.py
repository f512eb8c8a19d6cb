import numpy as np
import pytest
from scipy.optimize import minimize, nnls
from sklearn.linear_model import Lasso

import gdexplorer as gd
from gdexplorer.engine.batched import BatchedDescent
from gdexplorer.engine.config import RunConfig
from gdexplorer.errors import InputError
from gdexplorer.problems.problem import FormulaProblem

BOWL = "(x-3)^2 + (y-2)^2 + xy"


def make_regression(seed, row_count=60):
    rng = np.random.RandomState(seed)
    x = rng.standard_normal((row_count, 5))
    return x, 1 + x @ [2, 0, -1, 0.05, 0] + 0.3 * rng.standard_normal(row_count)


@pytest.mark.parametrize(
    "optimizer", ["gd", "momentum", "nesterov", "adagrad", "adam", "backtracking", "exact-search"]
)
def test_bounds_optimum_on_an_edge_is_reached(optimizer):
    run = gd.gradient_descent(BOWL, (-1, -1), 0.1, 5000, optimizer=optimizer, bounds="-1:1, -1:")
    np.testing.assert_allclose(run.x, [1, 1.5], rtol=1e-6)  # 2(y − 2) + 1 = 0
    assert run.outcome == "converged"
    assert "The bound x ≤ 1 is active" in run.explanation
    assert (np.abs(run.path[:, 0]) <= 1).all()


def test_bounds_step_record_has_the_point_before_projection():
    run = gd.gradient_descent(BOWL, (0.5, 0.5), 0.2, 1, bounds=[(-1, 1), (None, None)])
    step = run.trajectory.replay_step(1)
    np.testing.assert_allclose([step.unprojected_x, step.next_x], [[1.4, 1.0], [1.0, 1.0]])


def test_bounds_momentum_against_a_bound_does_not_stop_there():
    run = gd.gradient_descent("(x-0.9)^2", -9, 0.05, 2000, optimizer="momentum", bounds=":1")
    assert (run.path == 1).sum() > 3
    assert run.x == pytest.approx([0.9])


@pytest.mark.parametrize(
    ("formula", "start", "step_size", "bounds", "outcome"),
    [
        ("x + y", (0.5, 0.5), 0.1, "0:1,0:1", "converged"),
        ("-x^2", 0.1, 0.1, "-1:2", "converged"),
        ("x^3", 0, 0.1, "0:1", "converged"),
        ("sqrt(x) + y^2", (1, 1), 0.2, "0:,:", "converged"),
        ("x - y^2", (1, 0), 0.1, "0:,-1:1", "stationary"),
        ("x + y", (1, 0), 0.1, "0:,:", "no-optimum"),
        ("x", 0, 0.001, "-100:", "unfinished"),
        ("x^2", 0.5, 2, "-1:1", "oscillating"),
        ("x^2", 0.5, 0.1, "-1:1", "converged"),
    ],
)
def test_bounds_outcome_is_that_of_the_constrained_problem(
    formula, start, step_size, bounds, outcome
):
    assert gd.gradient_descent(formula, start, step_size, 300, bounds=bounds).outcome == outcome


@pytest.mark.parametrize("seed", range(5))
def test_bounds_random_quadratic_matches_scipy(seed):
    rng = np.random.RandomState(seed)
    root, center = rng.standard_normal((5, 3)), 2 * rng.standard_normal(3)
    bounds = [(-1, 1), (0, None), (None, 0.5)]

    def compute_value(x):
        return float(np.sum((root @ (x - center)) ** 2))

    expected = minimize(compute_value, np.zeros(3), bounds=bounds, method="SLSQP", tol=1e-15).x
    run = gd.gradient_descent(compute_value, np.zeros(3), 0.02, 5000, bounds=bounds)
    np.testing.assert_allclose(run.x, expected, atol=1e-5)
    assert run.outcome == "converged"


@pytest.mark.parametrize("standardize", [None, True])
def test_bounds_default_fit_matches_nonnegative_least_squares(standardize):
    x, y = make_regression(0)
    weights = nnls(x - x.mean(axis=0), y - y.mean())[0]
    run = gd.gradient_descent(gd.Fit(x, y, standardize=standardize), bounds=":" + ",0:" * 5)
    np.testing.assert_allclose(run.x[1:], weights, atol=1e-8)
    assert run.outcome == "converged"


def test_bounds_default_start_is_projected():
    assert gd.gradient_descent("x^2", bounds="5:6").path[0] == [5]


def test_bounds_many_starts_are_each_projected():
    config = RunConfig(0.1, 500, bounds=((-1, 1), (-1, 1)))
    descent = BatchedDescent(FormulaProblem(BOWL), np.linspace([-5, 5], [5, -5], 21), config)
    descent.run_to_completion()
    assert (descent.final_points == 1).all()
    assert not descent.final_gradients.any()


@pytest.mark.parametrize(
    "optimizer",
    [None, "momentum", "nesterov", "qhm", "adagrad", "amsgrad", "v = 0.5v + g; x = x - step*v"],
)
@pytest.mark.parametrize("clip_norm", [None, 0.2])
def test_l1_solution_matches_lasso_with_exact_zeros(optimizer, clip_norm):
    x, y = make_regression(1)
    lasso = Lasso(alpha=0.4 / 2, tol=1e-14).fit(x, y)  # its squared error is halved
    fit = gd.Fit(x, y, l1=0.4)
    run = gd.gradient_descent(fit, None, 0.05, 50_000, optimizer=optimizer, clip_norm=clip_norm)
    np.testing.assert_allclose(run.x, [lasso.intercept_, *lasso.coef_], rtol=1e-6)
    expected_loss = np.mean((lasso.predict(x) - y) ** 2) + 0.4 * np.abs(lasso.coef_).sum()
    assert run.loss == pytest.approx(expected_loss)
    assert run.outcome == "converged"
    assert "L1 holds 3 of the 5 weights at exactly 0" in run.explanation


def test_l1_adam_threshold_uses_the_coordinate_step():
    x, y = make_regression(2)
    run = gd.gradient_descent(gd.Fit(x, y, l1=0.4), None, 0.1, 1, optimizer="adam")
    gradient = -2 * y @ x / len(y)  # Adam's first step is step·g/|g|
    expected = -0.1 * np.sign(gradient) * np.maximum(1 - 0.4 / np.abs(gradient), 0)
    np.testing.assert_allclose(run.x[1:], expected, rtol=1e-6)


def test_clipping_long_gradient_is_rescaled():
    run = gd.gradient_descent("3x + 4y", (0, 0), 1, 1, clip_norm=0.5)
    np.testing.assert_allclose(run.x, [-0.3, -0.4])
    np.testing.assert_allclose(
        gd.gradient_descent("3x + 4y", (0, 0), 1, 1, clip_norm=9).x, [-3, -4]
    )
    assert gd.gradient_descent("exp(x)", 400, 1, 1, clip_norm=2).x == pytest.approx([398])


@pytest.mark.parametrize("batch_size", [None, 5])
def test_early_stopping_ends_at_the_best_iterate(batch_size):
    rng = np.random.RandomState(3)
    x = rng.standard_normal((40, 15))
    fit = gd.Fit(x, x[:, 0] + rng.standard_normal(40), holdout=0.5)
    full = gd.gradient_descent(fit, None, 0.01, 2000, batch_size=batch_size)
    epoch = 4 if batch_size else 1
    points = full.path[::epoch]
    predictions = points[:, :1] + points[:, 1:] @ fit.held_out_x.T
    losses, best = ((predictions - fit.held_out_y) ** 2).mean(axis=1), 0
    for index, loss in enumerate(losses):
        best = index if loss < losses[best] else best
        if index - best == 10:
            break
    run = gd.gradient_descent(fit, None, 0.01, 2000, batch_size=batch_size, early_stopping=10)
    assert 0 < run.iterations == best * epoch
    assert run.trajectory.discarded_steps == 10 * epoch
    assert run.held_out_loss == pytest.approx(losses[best])

    batched = BatchedDescent(fit, np.zeros((2, 16)), run.trajectory.config)
    batched.run_to_completion()
    np.testing.assert_array_equal(batched.final_points, [run.x, run.x])


@pytest.mark.parametrize(
    ("fit_options", "options", "message"),
    [
        ({"l1": 1}, {"optimizer": "lion"}, "no proximal form"),
        ({"l1": 1}, {"optimizer": "newton"}, "no proximal form"),
        ({"l1": 1}, {"optimizer": "x = x - step*g^3"}, "no proximal form"),
        ({}, {"optimizer": "bfgs", "bounds": ":,:"}, "first-order"),
        ({}, {"optimizer": "bfgs", "clip_norm": 1}, "cannot be clipped"),
        ({}, {"early_stopping": 5}, "held out"),
        ({}, {"bounds": "0:1"}, "one range for each variable"),
        ({}, {"bounds": "1:0,:"}, "lower bound first"),
        ({}, {"bounds": "a:1,:"}, "not a range"),
        ({}, {"bounds": "nan:1,:"}, "No number"),
        ({}, {"bounds": [0, 1]}, "a pair"),
        ({}, {"bounds": "0:1,:", "initialization": (2, 0)}, "start is outside"),
        ({"standardize": True}, {"bounds": "0:1,:"}, "bounded intercept"),
    ],
)
def test_settings_invalid_combination_is_rejected(fit_options, options, message):
    with pytest.raises(InputError, match=message):
        gd.gradient_descent(gd.Fit([1, 2, 3], [2, 4, 7], **fit_options), **options)
