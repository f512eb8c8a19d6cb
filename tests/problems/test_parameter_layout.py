from collections import namedtuple

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.problems.parameter_layout import iterate_leaves, read_initialization

Pair = namedtuple("Pair", "w b")
MATRIX = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (MATRIX, [""]),
        ({"W": MATRIX, "b": 6}, ["W", "b"]),
        ([MATRIX, np.array([6])], ["[0]", "[1]"]),
        (Pair(MATRIX, 6.0), ["w", "b"]),
        ({"layer": [(MATRIX, [6])]}, ["layer[0][0]", "layer[0][1]"]),
    ],
    ids=["array", "dict", "list", "namedtuple", "nested"],
)
def test_layout_round_trip_keeps_container(value, names):
    layout, vector = read_initialization(value)
    assert vector.tolist() == list(range(len(vector)))
    assert [block.name for block in layout.blocks] == names
    doubled = layout.unflatten(2 * vector)
    assert type(doubled) is type(value)
    for (_, actual), (_, leaf) in zip(iterate_leaves(doubled), iterate_leaves(value), strict=True):
        assert np.array_equal(actual, 2 * np.array(leaf))


@pytest.mark.parametrize("value", [{"w": "one"}, {"w": [np.nan]}, [None, 1]], ids=str)
def test_layout_invalid_value_raises_input_error(value):
    with pytest.raises(gd.InputError, match="must consist of"):
        read_initialization(value)


@pytest.mark.parametrize("has_gradient", [False, True])
def test_gradient_descent_dict_start_returns_dict(has_gradient):
    def func(p):
        return np.sum((p["W"] - MATRIX) ** 2) + (p["b"] - 2) ** 2

    def gradient(p):
        return {"db": 2 * (p["b"] - 2), "dW": 2 * (p["W"] - MATRIX)}

    start = {"W": np.zeros((2, 3)), "b": 0}
    run = gd.gradient_descent(func, start, 0.25, 100, gradient=gradient if has_gradient else None)
    assert run.x["W"] == pytest.approx(MATRIX, abs=1e-6) and run.x["b"] == pytest.approx(2)
    assert run.outcome == "converged" and not start["W"].any()


def test_gradient_descent_fit_with_weights_and_bias_binds_by_role():
    x = np.random.RandomState(0).normal(size=(20, 2))
    run = gd.gradient_descent(gd.Fit(x, x @ [1, 2] + 3), {"w": np.zeros(2), "b": 0.0}, 0.2, 500)
    assert run.x["w"] == pytest.approx([1, 2]) and run.x["b"] == pytest.approx(3)


@pytest.mark.parametrize("to_output", [lambda v: v, lambda v: v.item()], ids=["autograd", "item"])
def test_gradient_descent_float32_tensor_returns_tensor(to_output):
    torch = pytest.importorskip("torch")
    target, start = torch.tensor([[1.0, 2.0]]), torch.zeros(1, 2, requires_grad=True)
    run = gd.gradient_descent(lambda w: to_output(((w - target) ** 2).sum()), start, 0.25, 100)
    assert run.x.dtype == torch.float32 and torch.allclose(run.x, target)
    assert run.outcome == "converged" and start.grad is None and not start.any()


def test_gradient_descent_module_matches_torch_sgd():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    x, y, model = torch.randn(10, 2), torch.randn(10, 1), torch.nn.Linear(2, 1)
    run = gd.gradient_descent(lambda net: ((net(x) - y) ** 2).mean(), model, 0.1, 5)
    for _ in range(5):
        model.zero_grad()
        ((model(x) - y) ** 2).mean().backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad
    assert torch.allclose(run.x.weight, model.weight, atol=1e-6)
