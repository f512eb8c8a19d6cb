import math

import numpy as np
import pytest

import gdexplorer as gd


def func(v):
    return (v[0] - 1) ** 2 + 5 * v[1] ** 2 + v[0] * v[1]


def gradient(v):
    return np.array([2 * (v[0] - 1) + v[1], 10 * v[1] + v[0]])


def make_loop(compute_gradient=gradient, sign=-1, extra=0, returns=lambda path: path[-1]):
    def gradient_descent(initialization, step_size, iterations):
        path = [initialization]
        for _ in range(iterations + extra):
            path.append(path[-1] + sign * step_size * compute_gradient(path[-1]))
        return returns(path)

    return gradient_descent


def update_sequentially(x, step_size, iterations):
    for _ in range(iterations):
        for j in (0, 1):
            x[j] -= step_size * gradient(x)[j]
    return x


def append_without_copy(x, step_size, iterations):
    path = [x]
    for _ in range(iterations):
        x -= step_size * gradient(x)
        path.append(x)
    return path


@pytest.mark.parametrize(
    "returns",
    [lambda path: path[-1], list, np.array, lambda path: (path[-1], path, list(map(func, path)))],
    ids=["final", "list", "array", "tuple"],
)
@pytest.mark.parametrize(
    ("options", "mistakes"),
    [({}, []), ({"sign": 1}, ["sign"]), ({"extra": -1}, ["off-by-one"])],
    ids=str,
)
def test_check_loop_any_return_form_is_graded(returns, options, mistakes):
    result = gd.check(func, gradient, make_loop(returns=returns, **options), initialization=[3, 2])
    assert result.mistakes == mistakes
    assert bool(result) == result.correct == (not mistakes)


def test_check_sequential_update_is_found_at_step_1():
    result = gd.check(func, gradient, update_sequentially, initialization=[3.0, 2.0])
    assert (result.mistakes, result.first_wrong_step) == (["sequential-update"], 1)


@pytest.mark.parametrize(
    ("wrong_gradient", "mistake"),
    [
        (lambda v: -gradient(v), "sign"),
        (lambda v: gradient(v) / 2, "factor-2"),
        (lambda v: gradient(v)[::-1], "swapped"),
        (lambda v: gradient(v) * 12, "sum-not-mean"),
        (lambda v: gradient(v) + 1, "other"),
    ],
    ids=["negated", "halved", "reversed", "times-12", "plus-1"],
)
def test_check_wrong_gradient_is_not_blamed_on_loop(wrong_gradient, mistake):
    result = gd.check(func, wrong_gradient, make_loop(wrong_gradient), initialization=[3, 2])
    assert result.mistakes == [mistake]
    assert "Given that gradient, it is right" in result.explanation


def test_check_scalar_function_with_domain_is_graded():
    def entropy(x):
        return x * math.log(x)

    def derivative(x):
        return math.log(x) + 1

    assert gd.check(entropy, derivative, make_loop(derivative), initialization=2.0)
    assert gd.check(entropy, lambda x: derivative(x) / math.log(10), None, 2.0).mistakes == [
        "log-base"
    ]


def test_check_formula_or_fit_replaces_func():
    assert gd.check("(x-1)^2 + 5y^2 + xy", gradient, make_loop(), [3, 2], 0.05, 7)
    fit = gd.Fit([1, 2, 4], [2, 3, 4])
    assert gd.check(fit, "mean(h - y); mean((h - y) x)").mistakes == ["factor-2"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ({"gradient": lambda v: v[2]}, "IndexError"),
        ({"gradient": lambda v: 1.0}, "must return 2 numbers"),
        ({"gradient_descent": lambda *_: None}, "returned None"),
        ({"gradient_descent": append_without_copy}, "x.copy()"),
    ],
    ids=["raises", "scalar-gradient", "returns-none", "aliased-iterates"],
)
def test_check_failing_code_is_reported_not_raised(code, message):
    result = gd.check(func, initialization=[3, 2], **code)
    assert not result and message in result.explanation


@pytest.mark.parametrize(
    "arguments",
    [(), (np.zeros(2),), (gradient, [0, 0])],
    ids=["nothing", "called", "start-as-make_loop"],
)
def test_check_invalid_arguments_raise_input_error(arguments):
    with pytest.raises(gd.InputError):
        gd.check(func, *arguments, initialization=[3, 2])


RNG = np.random.RandomState(0)
X = np.column_stack([np.ones(30), RNG.normal(2, 1, (30, 2))])
Y = X @ [1, 2, -1] + RNG.normal(0, 0.3, 30)
RETURN_FORMS = {
    "theta-costs": lambda path, costs: (path[-1], costs),
    "theta-costs-list": lambda path, costs: [path[-1], np.array(costs)],
    "costs-theta": lambda path, costs: (costs, path[-1]),
    "theta-cost": lambda path, costs: (path[-1], costs[-1]),
    "costs-path": lambda path, costs: (costs, path),
    "theta-steps": lambda path, costs: (path[-1], np.diff(path, axis=0)),
}


@pytest.mark.parametrize("form", RETURN_FORMS)
@pytest.mark.parametrize(("dimension", "iterations"), [(1, 20), (2, 2), (2, 20), (3, 3), (3, 50)])
def test_check_theta_with_cost_history_is_read_as_such(form, dimension, iterations):
    x = X[:, :dimension]

    def compute_cost(theta):
        return np.mean((x @ theta - Y) ** 2) / 2

    def check_with_sign(sign):
        def gradient_descent(theta, alpha, step_count):
            path = [theta]
            for _ in range(step_count):
                path.append(path[-1] + sign * alpha * x.T @ (x @ path[-1] - Y) / len(Y))
            return RETURN_FORMS[form](path, list(map(compute_cost, path[1:])))

        return gd.check(compute_cost, None, gradient_descent, np.zeros(dimension), 0.01, iterations)

    assert check_with_sign(-1).mistakes == []
    assert check_with_sign(1).mistakes == ["sign"]


@pytest.mark.parametrize("shape", [(3, 1), (3, 2)], ids=str)
@pytest.mark.parametrize("returns", [lambda path: path[-1], list], ids=["final", "list"])
def test_start_shape_reaches_functions_and_run(shape, returns):
    targets = np.column_stack([Y, -Y])[:, : shape[1]]

    def compute_cost(theta):
        assert theta.shape == shape
        return np.sum((X @ theta - targets) ** 2) / 60

    def compute_gradient(theta):
        return X.T @ (X @ theta - targets) / 30

    loop = make_loop(compute_gradient, returns=returns)
    assert gd.check(compute_cost, compute_gradient, loop, np.zeros(shape))
    run = gd.gradient_descent(compute_cost, np.zeros(shape), 0.1, 3000, gradient=compute_gradient)
    assert run.x.shape == shape and len(run.parameters) == run.x.size
    assert run.x == pytest.approx(np.linalg.lstsq(X, targets)[0], rel=1e-4)


def assign_elements(x, step_size, iterations):
    for _ in range(iterations):
        x[:] = x - step_size * gradient(x)
    return x


def subtract_in_place(x, step_size, iterations):
    for _ in range(iterations):
        x -= step_size * gradient(x)
    return x


@pytest.mark.parametrize("loop", [assign_elements, subtract_in_place], ids=lambda f: f.__name__)
def test_check_integer_start_exposes_integer_dtype(loop):
    start = np.array([3, 2])
    assert gd.check(func, gradient, loop, start).mistakes == ["integer-dtype"]
    assert start.tolist() == [3, 2]
    assert gd.check(func, gradient, loop, [3.0, 2.0]).correct


def test_check_loop_that_fails_on_short_runs_is_correct():
    def gradient_descent(x, step_size, iterations):
        for index in range(iterations):
            x = x - step_size * gradient(x)
            if index % (iterations // 10) == 0:
                print(func(x))
        return x

    assert gd.check(func, gradient, gradient_descent, [3, 2])


@pytest.mark.parametrize("l2", [1, 1e-2, 1e-4, 1e-5])
@pytest.mark.parametrize("penalized", [slice(None), slice(1, None)], ids=["all", "no-bias"])
def test_check_omitted_l2_term_gives_missing_term(l2, penalized):
    mask = np.zeros(3)
    mask[penalized] = 1

    def compute_cost(theta):
        return np.mean((X @ theta - Y) ** 2) + l2 * mask @ theta**2

    def check_with_penalty(strength):
        def compute_gradient(theta):
            return 2 * X.T @ (X @ theta - Y) / 30 + 2 * strength * mask * theta

        return gd.check(compute_cost, compute_gradient, initialization=np.zeros(3))

    assert check_with_penalty(0).mistakes == ["missing-term"]
    assert check_with_penalty(l2).correct


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", ["mse", "log-loss"])
@pytest.mark.parametrize(
    "theta_dtype", [np.float32, np.float64], ids=["all-float32", "data-float32"]
)
def test_check_float32_gradient_is_correct(seed, loss, theta_dtype):
    rng = np.random.RandomState(seed)
    x = np.column_stack([np.ones(200), rng.normal(seed, 2, (200, 3))])
    y = x @ rng.normal(size=4) + rng.normal(size=200)
    y = y if loss == "mse" else 1.0 * (y > np.median(y))
    x32, y32 = x.astype(np.float32), y.astype(np.float32)

    def compute_cost(theta):
        h = x @ theta
        return np.mean((h - y) ** 2 if loss == "mse" else np.logaddexp(0, h) - y * h)

    def compute_gradient(theta):
        h = x32 @ theta.astype(theta_dtype)
        return x32.T @ (2 * (h - y32) if loss == "mse" else 1 / (1 + np.exp(-h)) - y32) / 200

    for objective in (gd.Fit(x[:, 1:], y, loss), compute_cost):
        result = gd.check(objective, compute_gradient, make_loop(compute_gradient), np.zeros(4))
        assert result, result
        assert not gd.check(objective, lambda v: 1.01 * compute_gradient(v), None, np.zeros(4))
