import sys
import tracemalloc
from functools import partial

import numpy as np
import pytest

import gdexplorer as gd
from tests.homework.code.course_data import DESIGN, FEATURES, LABELS, TARGETS, sigmoid

FIT = gd.Fit(FEATURES, TARGETS)


def compute_gradient(x, y, theta):
    return 2 * x.T @ (x @ theta - y) / len(y)


def compute_cost(x, y, theta):
    return np.mean((x @ theta - y) ** 2)


def scale_gradient(x, y, theta, gain):
    return gain * compute_gradient(x, y, theta)


def test_check_unknown_argument_raises_input_error_with_advice():
    with pytest.raises(gd.InputError, match=r'as `gain`. Add arguments=\{"gain": …\}'):
        gd.check(FIT, scale_gradient)
    assert gd.check(FIT, scale_gradient, arguments={"gain": 1})
    assert gd.check(FIT, partial(scale_gradient, gain=2)).mistakes == ["factor-2"]


def test_check_guessed_data_argument_is_not_blamed():
    assert gd.check(FIT, lambda first, second, theta: compute_gradient(first, second, theta))
    with pytest.raises(gd.InputError, match="`first` and `second`"):
        gd.check(FIT, lambda first, second, theta: compute_gradient(second, first, theta))


def test_check_data_arguments_without_fit_need_values():
    with pytest.raises(gd.InputError, match=r"`x` and `y`.*gd\.Fit"):
        gd.check(compute_cost, compute_gradient, initialization=np.zeros(4))
    data = {"x": DESIGN, "y": TARGETS}
    assert gd.check(compute_cost, compute_gradient, initialization=np.zeros(4), arguments=data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gradient": compute_gradient, "arguments": {"lam": 1}}, "no function takes"),
        ({"gradient": compute_gradient, "arguments": [1]}, "arguments must be"),
        ({"gradient": compute_gradient, "optimizer": 3}, "optimizer must be"),
        ({"cost": 1.5}, "cost must be a function"),
        ({"gradient_descent": lambda x, y, theta, epochs: theta}, "Add step_size="),
        ({"gradient_descent": lambda x, y, w, lr, epochs, grad: grad(x, y, w)}, "Add gradient="),
    ],
    ids=["unused", "not-a-dict", "optimizer", "called", "no-step-size", "no-helper"],
)
def test_check_incomplete_call_raises_input_error(options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.check(FIT, **options)


def test_check_unseeded_start_raises_input_error():
    def descend(x, y, lr, epochs):
        theta = np.random.default_rng().normal(size=x.shape[1])
        for _ in range(epochs):
            theta -= lr * compute_gradient(x, y, theta)
        return theta

    with pytest.raises(gd.InputError, match="Seed its generator"):
        gd.check(FIT, gradient_descent=descend)


def test_check_destructive_code_leaves_user_state_unchanged(capsys):
    def descend(x, y, theta, lr, epochs):
        print(np.random.rand())
        x *= 0
        y += 1
        theta -= 1.5
        return theta

    x, y, start = DESIGN.copy(), TARGETS.copy(), np.zeros(4)
    state, tracer = np.random.get_state()[1:3], sys.gettrace()
    assert not gd.check(gd.Fit(x, y), None, descend, start)
    assert not gd.check(compute_cost, None, descend, start, arguments={"x": x, "y": y})
    assert np.array_equal(x, DESIGN) and np.array_equal(y, TARGETS) and not start.any()
    assert np.array_equal(np.random.get_state()[1], state[0])
    assert np.random.get_state()[2] == state[1]
    assert sys.gettrace() is tracer and not capsys.readouterr().out


def test_check_exception_reports_its_line():
    def gradient(x, y, theta):
        return x.T @ undefined_name  # noqa: F821

    result = gd.check(FIT, gradient)
    assert "NameError" in result.explanation
    assert result.line == gradient.__code__.co_firstlineno + 1


def test_check_code_without_source_still_reports_line():
    namespace = {"np": np, "x": DESIGN, "y": TARGETS}
    exec("def gradient(w):\n    r = x @ w - y\n    return (x.T @ r).mean(axis=1)", namespace)
    result = gd.check(FIT, namespace["gradient"], initialization=np.zeros((4, 1)))
    assert (result.mistakes, result.line) == (["shape"], 2)


def test_check_many_rows_never_allocates_the_broadcast():
    x = np.random.RandomState(0).normal(size=(5000, 1))  # the broadcast would take 200 MB
    fit = gd.Fit(x, 2 * x[:, 0])
    tracemalloc.start()
    assert gd.check(fit, cost=lambda x, y, w: np.mean(((x @ w).reshape(-1, 1) - y) ** 2))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10**8
    result = gd.check(fit, cost=lambda x, y, w: np.mean(((x @ w).reshape(-1, 1) - y.ravel()) ** 2))
    assert result.mistakes == ["shape"]


def test_check_naive_log_loss_is_correct_until_it_overflows():
    def cost(theta):
        h = sigmoid(DESIGN @ theta)
        return -np.mean(LABELS * np.log(h) + (1 - LABELS) * np.log(1 - h))

    def gradient(theta):
        return DESIGN.T @ (sigmoid(DESIGN @ theta) - LABELS) / len(LABELS)

    assert gd.check(cost, gradient, initialization=np.zeros(4))
    assert gd.check(cost, gradient, initialization=np.full(4, 50.0)).mistakes == ["overflow"]


@pytest.mark.parametrize("is_correct", [True, False])
def test_check_network_fit_maps_dict_to_model_order(is_correct):
    def backward(x, y, p):
        hidden = np.tanh(x @ p["W1"] + p["b1"])
        output_error = 2 * (hidden @ p["W2"] + p["b2"] - y[:, None]) / len(y)
        error = output_error @ p["W2"].T * (1 - hidden**2 * is_correct)
        gradients = (x.T @ error, error.sum(0), hidden.T @ output_error, output_error.sum(0))
        return dict(zip(p, gradients, strict=True))

    rng = np.random.RandomState(0)
    start = {"W1": rng.randn(3, 4), "b1": np.zeros(4), "W2": rng.randn(4, 1), "b2": np.zeros(1)}
    fit = gd.Fit(FEATURES, TARGETS, model="network", hidden=4, activation="tanh")
    result = gd.check(fit, backward, initialization=start)
    assert result.wrong_parameters == ([] if is_correct else ["W1", "b1"])
    assert result.mistakes == ([] if is_correct else ["activation-derivative"])
    assert result.parameter_errors["W2"] < 1e-9


def test_check_one_wrong_entry_among_thousands_is_found():
    weights = np.random.RandomState(0).rand(60, 50)

    def gradient(p):
        result = 2 * weights * p["W"]
        result[17, 23] += 1
        return {"W": result, "b": 2 * p["b"]}

    def func(p):
        return np.sum(weights * p["W"] ** 2) + p["b"] @ p["b"]

    start = {"W": np.ones((60, 50)), "b": np.ones(50)}
    assert gd.check(func, gradient, initialization=start).wrong_parameters == ["W"]


def test_check_loop_with_its_own_stopping_test_is_correct():
    def descend(x, y, theta, lr, epochs, limit=1e-6):
        for _ in range(epochs):
            previous, theta = theta, theta - lr * compute_gradient(x, y, theta)
            if compute_cost(x, y, previous) - compute_cost(x, y, theta) < limit:
                break
        return theta

    options = {"step_size": 0.05, "iterations": 2000}
    assert gd.check(FIT, gradient_descent=descend, **options)
    assert not gd.check(FIT, gradient_descent=partial(descend, limit=1), **options)


def test_check_objective_that_broadcasts_is_named_not_the_gradient():
    def gradient(theta):
        return compute_gradient(DESIGN, TARGETS[:, None], theta)

    func = partial(compute_cost, DESIGN, TARGETS)
    result = gd.check(func, gradient, initialization=np.zeros((4, 1)))
    assert result.mistakes == ["shape"] and result.explanation.startswith("func:")


@pytest.mark.parametrize(
    ("gradient", "message"),
    [
        (lambda x, y, w, b: x.T @ (sigmoid(x @ w + b) - y) / 40, "no partial derivative for b"),
        (lambda x, y, w, b: {"dw": w}, "no partial derivative for b"),
        (lambda x, y, theta: compute_gradient(x, y, theta) / 2, "sigmoid was left out"),
    ],
    ids=["only-dw", "dict-without-db", "no-sigmoid"],
)
def test_check_forgotten_part_gives_missing_term(gradient, message):
    result = gd.check(gd.Fit(FEATURES, LABELS), gradient)
    assert result.mistakes == ["missing-term"] and message in result.explanation


def test_check_derivative_missing_from_weights_alone_is_named():
    def gradient(p):
        slopes = 1 - np.tanh(FEATURES @ p["W1"] + p["b1"]) ** 2
        return {"W1": FEATURES.T @ np.ones_like(slopes), "b1": slopes.sum(axis=0)}

    start = {"W1": np.zeros((3, 2)), "b1": np.zeros(2)}
    result = gd.check(lambda p: np.tanh(FEATURES @ p["W1"] + p["b1"]).sum(), gradient, None, start)
    assert (result.mistakes, result.wrong_parameters) == (["activation-derivative"], ["W1"])
