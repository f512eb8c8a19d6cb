import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gdexplorer as gd
from gdexplorer.data.datasets import load_data_set
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_formula
from gdexplorer.problems.activations import ACTIVATIONS
from gdexplorer.problems.losses import LOSSES
from gdexplorer.problems.objective import VALUE_AND_GRADIENT

REFERENCE_LOSSES = {
    "mse": lambda h, y: (h - y) ** 2,
    "half-mse": lambda h, y: (h - y) ** 2 / 2,
    "mae": lambda h, y: abs(h - y),
    "huber": lambda h, y: np.where(abs(h - y) < 1, (h - y) ** 2 / 2, abs(h - y) - 0.5),
    "log-loss": lambda h, y: np.logaddexp(0, h) - y * h,
    "log10-loss": lambda h, y: (np.logaddexp(0, h) - y * h) / np.log(10),
    "hinge": lambda h, y: np.maximum(0, 1 - np.where(y, h, -h)),
    "accuracy": lambda h, y: (h > 0) != y,
}
XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def make_samples(row_count=21, feature_count=2, seed=0):
    random = np.random.RandomState(seed)
    return random.normal(1, 2, (row_count, feature_count)), (
        random.random_sample(row_count) > 0.5
    ) * 1.0


def estimate_derivatives(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.array([(function(point + step) - function(point - step)) / 2e-6 for step in steps])


def load_iris_column(column):
    return load_data_set("iris").get_column(column).values


@pytest.mark.parametrize("loss", LOSSES)
def test_fit_each_loss_matches_reference_value_and_derivatives(loss):
    x, y = make_samples()
    point = np.array([0.3, -0.7, 0.45])

    def compute_reference(p):
        return REFERENCE_LOSSES[loss](p[0] + x @ p[1:], y).mean() + 0.1 * p[1:] @ p[1:]

    fit = gd.Fit(x, y, loss, l2=0.1)
    assert fit.compute_values(point) == pytest.approx(compute_reference(point), rel=1e-13)
    assert fit.compute_gradients(point) == pytest.approx(
        estimate_derivatives(compute_reference, point), abs=1e-7
    )
    assert fit.compute_hessians(point) == pytest.approx(
        estimate_derivatives(fit.compute_gradients, point), abs=1e-7
    )


@pytest.mark.parametrize("loss", [name for name, entry in LOSSES.items() if entry.textbook_formula])
def test_loss_textbook_formula_matches_reference(loss):
    h, y = np.linspace(-5, 5, 21), np.array([[0.0], [1.0]])
    (shown,) = evaluate_nodes(
        [parse_formula(LOSSES[loss].textbook_formula, ("h", "y")).tree], {"h": h, "y": y}
    )
    np.testing.assert_allclose(shown, REFERENCE_LOSSES[loss](h, y), atol=1e-12)


def test_log_loss_at_huge_and_zero_logits_is_exact():
    fit = gd.Fit([1, -1], [0, 1], "log-loss")
    assert fit.compute_values([0, 800]) == 800
    assert fit.compute_gradients([0, 800]).tolist() == [0, 1]
    assert fit.compute_hessians([0, 0]).tolist() == [[0.25, 0], [0, 0.25]]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_network_gradient_matches_finite_differences(activation):
    x, y = make_samples()
    activate = {
        "tanh": np.tanh,
        "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
        "relu": lambda z: np.maximum(z, 0),
        "softplus": lambda z: np.logaddexp(0, z),
        "leaky-relu": lambda z: np.maximum(z, z / 100),
        "silu": lambda z: z / (1 + np.exp(-z)),
        "linear": lambda z: z,
    }[activation]

    def compute_reference(p):
        units, output = p[:9].reshape(3, 3), p[9:]
        h = output[0] + activate(units[:, 0] + x @ units[:, 1:].T) @ output[1:]
        return REFERENCE_LOSSES["log-loss"](h, y).sum()

    fit = gd.Fit(x, y, model="network", hidden=3, activation=activation, sum=True)
    point = np.random.RandomState(1).standard_normal(13)
    assert fit.compute_values(point) == pytest.approx(compute_reference(point), rel=1e-13)
    assert fit.compute_gradients(point) == pytest.approx(
        estimate_derivatives(compute_reference, point), abs=1e-6
    )


@pytest.mark.parametrize("loss", ["log-loss", "mse"])
def test_xor_default_network_succeeds_and_linear_model_fails(loss):
    runs = [gd.gradient_descent(gd.Fit(*XOR, loss, "network", seed=seed)) for seed in range(20)]
    assert sum(run.accuracy == 1 for run in runs) >= 19
    assert gd.gradient_descent(gd.Fit(*XOR, "mse")).loss == pytest.approx(0.25)


@given(st.integers(1, 40), st.sampled_from([1, 3, 9]), st.integers(0, 1000))
def test_least_squares_compressed_objective_matches_row_objective(row_count, feature_count, seed):
    x, _ = make_samples(row_count, feature_count, seed)
    fit = gd.Fit(x, x[:, 0] ** 2, "half-mse", l2=0.3)
    points = np.random.RandomState(seed).standard_normal((1, feature_count + 1))
    compressed, uncompressed = (
        each.compute(VALUE_AND_GRADIENT, points) for each in (fit.objective, fit.row_objective)
    )
    np.testing.assert_allclose(compressed, uncompressed, rtol=1e-10, atol=1e-11)


def test_least_squares_far_from_origin_keeps_precision():
    x = 1e8 + np.arange(20_000.0)
    fit = gd.Fit(x, 2 * x + np.resize([1, -1, -1, 1], len(x)))
    assert fit.compute_values([0, 2]) == pytest.approx(1, rel=1e-6)


def test_standardized_fit_reports_original_units():
    x, y = load_iris_column("petal_length"), load_iris_column("petal_width")
    run = gd.gradient_descent(gd.Fit(x, y, standardize=True), [3, -2], 0.5, 1)
    assert run.path[0] == pytest.approx([3, -2])
    assert run.x == pytest.approx(np.polyfit(x, y, 1)[::-1])
    assert run.stable_step_size == pytest.approx(1)


def test_standardized_network_has_same_loss():
    x, y = make_samples()
    plain, scaled = (gd.Fit(x, y, model="network", standardize=flag) for flag in (False, True))
    point = np.random.RandomState(2).standard_normal(len(plain.variables))
    assert scaled.compute_values(scaled.to_standardized(point)) == pytest.approx(
        plain.compute_values(point)
    )


def test_custom_model_recovers_true_parameters():
    x = np.linspace(0, 4, 30)
    fit = gd.Fit(x, 3 * np.exp(-1.5 * x) + 0.5, model="a*exp(-b*x) + c")
    assert gd.gradient_descent(fit).parameters == pytest.approx({"a": 3, "b": 1.5, "c": 0.5})


def test_holdout_rows_are_excluded_from_training():
    x, y = make_samples(50, 1)
    fit = gd.Fit(x, y, "mse", holdout=0.2, seed=4)
    is_held_out = fit.is_held_out
    run = gd.gradient_descent(fit)
    line = np.polyfit(x[~is_held_out, 0], y[~is_held_out], 1)
    assert is_held_out.sum() == 10
    assert run.x == pytest.approx(line[::-1])
    assert run.held_out_loss == pytest.approx(
        np.mean((np.polyval(line, x[is_held_out, 0]) - y[is_held_out]) ** 2)
    )


@pytest.mark.parametrize("model", ["linear", "network"])
@pytest.mark.parametrize("loss", [name for name in LOSSES if name != "accuracy"])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e5])
def test_default_run_in_any_units_reduces_loss(model, loss, scale):
    x, _ = make_samples(60, 2)
    y = x @ [1, -2] + 3 + np.random.RandomState(5).standard_normal(60)
    y = (y > 0) if LOSSES[loss].is_classification else scale * y
    run = gd.gradient_descent(gd.Fit(scale * x, y, loss, model, hidden=2), iterations=100)
    assert run.loss < run.losses[0]


def test_hessian_eigenpairs_large_problem_match_extreme_eigenvalues():
    x, y = make_samples(300, 30)
    fit = gd.Fit(x, y, model="network", hidden=5)
    eigenvalues, _ = fit.compute_hessian_eigenpairs(fit.default_start)
    expected = np.linalg.eigvalsh(estimate_derivatives(fit.compute_gradients, fit.default_start))
    assert len(eigenvalues) < len(expected)
    assert eigenvalues[[0, -1]] == pytest.approx(expected[[0, -1]], rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2], [1, 2, 3]), {}, "a row for each"),
        (([1, np.nan], [1, 2]), {}, "finite"),
        (([1, 2, 3], [1, 2, 3], "hinge"), {}, "two classes"),
        (([1, 2, 3], [1, 2, 3.5], "log-loss"), {}, "whole numbers"),
        (([1, 2], [1, 2], "msee"), {}, "mse"),
        (([1, 2], [1, 2]), {"model": "netwrok"}, "network"),
        (([1, 2], [1, 2]), {"model": "a*x2"}, "one x column"),
        (([1, 2], [1, 2]), {"model": "2x"}, "no parameter"),
        (([1, 2], [1, 2]), {"model": "a*x", "standardize": True}, "not to a formula"),
        (([1, 2], [1, 2]), {"model": "network", "hidden": 10**6}, "limit is 100,000"),
        (([1, 2], [1, 2]), {"l2": -1}, "L2"),
        (([1, 2], [1, 2]), {"feature_names": ["a", "b"]}, "feature_names"),
    ],
    ids=str,
)
def test_fit_invalid_argument_names_cause(arguments, options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.Fit(*arguments, **options)


def test_standardization_underflowing_deviation_has_unit_scale():
    assert gd.Fit([0, 1e-200, 2e-200], [1, 2, 4]).standardization.scales.tolist() == [1]
