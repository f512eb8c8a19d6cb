"""Dense layers against an independent forward pass and its finite differences."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

import gdexplorer as gd
from gdexplorer.jit import compiler
from gdexplorer.problems.objective import GAUSS_NEWTON_PRODUCT

ACTIVATIONS = {
    "tanh": np.tanh,
    "leaky-relu": lambda z: np.maximum(z, z / 100),
    "z*sigmoid(1.7z)": lambda z: z * expit(1.7 * z),
}
LOSSES = {
    "mse": lambda h, y: (h[:, 0] - y) ** 2,
    "log10-loss": lambda h, y: (logsumexp(h, axis=1) - h[np.arange(len(y)), y]) / np.log(10),
}


class GeneratedNetwork:
    """A seeded architecture with data, a point, and a reference implementation."""

    def __init__(self, seed):
        rng = np.random.RandomState(seed)
        self.activation, self.loss = list(ACTIVATIONS)[seed % 3], list(LOSSES)[seed % 2]
        hidden = rng.randint(1, 11 if seed % 4 else 4, size=rng.randint(1, 5 if seed % 4 else 13))
        output_count = 1 if self.loss == "mse" else rng.randint(3, 7)
        self.widths = [rng.randint(1, 10), *hidden, output_count]
        row_count = rng.choice([7, 8, 63, 64, 65, 150])
        self.x = rng.standard_normal((row_count, self.widths[0]))
        self.y = rng.permutation(row_count) % max(output_count, 3)
        self.l2 = rng.choice([0, 0.03])
        options = {"hidden": hidden, "activation": self.activation, "l2": self.l2}
        self.fit = gd.Fit(self.x, self.y, self.loss, "network", **options)
        self.point, self.direction = 0.6 * rng.standard_normal((2, self.fit.dimension))

    def compute_outputs(self, point):
        values, penalty = self.x, 0.0
        for number, width in enumerate(self.widths[1:]):
            count = width * (1 + values.shape[1])
            matrix, point = point[:count].reshape(width, -1), point[count:]
            values = ACTIVATIONS[self.activation](values) if number else values
            values = matrix[:, 0] + values @ matrix[:, 1:].T
            penalty += self.l2 * np.sum(matrix[:, 1:] ** 2)
        return values, penalty

    def compute_value(self, point):
        outputs, penalty = self.compute_outputs(point)
        return LOSSES[self.loss](outputs, self.y).mean() + penalty


def estimate_derivatives(function, point, directions, step=1e-7):
    differences = [function(point + step * v) - function(point - step * v) for v in directions]
    return np.array(differences) / (2 * step)


@pytest.mark.parametrize("seed", range(36))
def test_backpropagation_generated_architecture_matches_finite_differences(seed):
    network = GeneratedNetwork(seed)
    fit, point = network.fit, network.point
    expected = estimate_derivatives(network.compute_value, point, np.eye(len(point)))
    tolerance = 1e-7 * max(1, network.compute_value(point))
    assert fit.compute_values(point) == pytest.approx(network.compute_value(point), rel=1e-12)
    assert fit.compute_gradients(point) == pytest.approx(expected, abs=tolerance)

    values, deltas = fit.compute_layers(point, fit.x), fit.backpropagate(point, fit.x, fit.y)
    for layer, layer_values, delta in zip(fit.model.layers, values, deltas, strict=True):
        actual = delta.T @ layer_values.inputs / len(fit.y) + 2 * fit.l2 * layer.get_weights(point)
        assert actual == pytest.approx(layer.get_weights(expected), abs=tolerance)


@pytest.mark.parametrize("seed", [0, 3, 6, 9, 15, 18])
def test_hessian_vector_product_generated_architecture_matches_finite_differences(seed):
    network = GeneratedNetwork(seed)
    fit, point, direction = network.fit, network.point, network.direction
    (expected,) = estimate_derivatives(fit.compute_gradients, point, [direction])
    assert fit.compute_hessian_vector_products(point, direction) == pytest.approx(
        expected, abs=1e-6
    )


def test_gauss_newton_product_softmax_network_matches_jacobian_formula():
    network = GeneratedNetwork(3)
    fit, point, direction = network.fit, network.point, network.direction
    jacobian = estimate_derivatives(
        lambda each: network.compute_outputs(each)[0], point, np.eye(len(point))
    )
    p = softmax(network.compute_outputs(point)[0], axis=1)
    change = np.einsum("j,jrk->rk", direction, jacobian)
    curved = p * (change - (p * change).sum(axis=1, keepdims=True)) / np.log(10) / len(p)
    expected = np.einsum("jrk,rk->j", jacobian, curved)
    expected += 2 * fit.l2 * fit.model.penalty_mask * direction
    actual = fit.objective.compute(GAUSS_NEWTON_PRODUCT, point[None], direction[None])[0]
    assert actual == pytest.approx(expected, abs=1e-6)


def test_softmax_huge_logits_stay_finite_and_exact():
    fit = gd.Fit([1, 1, 1], [0, 1, 2], "log-loss")
    assert fit.compute_values([0, 900, 0, 0, 0, -900]) == pytest.approx((0 + 900 + 1800) / 3)
    assert fit.compute_gradients([0, 900, 0, 0, 0, -900])[::2] == pytest.approx(
        [2 / 3, -1 / 3, -1 / 3]
    )


def test_wide_linear_model_reaches_least_squares_solution():
    rng = np.random.RandomState(0)
    x, y = rng.standard_normal((900, 120)), rng.standard_normal(900)
    expected = np.linalg.lstsq(np.column_stack([np.ones(900), x]), y, rcond=None)[0]
    assert gd.gradient_descent(gd.Fit(x, y), None, 0.2, 300).x == pytest.approx(expected, abs=1e-8)


def test_descent_other_widths_and_depth_compile_nothing(monkeypatch):
    x, y = np.eye(6), [0, 1] * 3

    def train(hidden):
        fit = gd.Fit(x, y, model="network", hidden=hidden)
        return gd.gradient_descent(fit, None, 0.1, 5, optimizer="adam", batch_size=2)

    train(2)
    monkeypatch.setattr(compiler, "CompiledKernel", None)
    assert train([9, 5, 3]).iterations == 5


@pytest.mark.parametrize(
    ("init", "expected_stds"),
    [
        ("he", [(2 / 40) ** 0.5, (2 / 200) ** 0.5]),
        ("xavier", [(2 / 240) ** 0.5, (2 / 300) ** 0.5]),
        ("normal:std=0.3", [0.3, 0.3]),
        ("zeros", [0, 0]),
    ],
)
def test_initialization_scheme_draws_documented_variance(init, expected_stds):
    fit = gd.Fit(np.eye(40), [0, 1] * 20, model="network", hidden=[200, 100], init=init)
    layers, start = fit.model.layers[:2], fit.default_start
    actual = [layer.get_weights(start).std() for layer in layers]
    assert actual == pytest.approx(expected_stds, rel=0.03)
    assert not start[~fit.model.penalty_mask].any()


@pytest.mark.parametrize(
    ("options", "field", "message"),
    [
        ({"hidden": [2] * 13}, "hidden", "limit of 12"),
        ({"hidden": [4, 0]}, "hidden", "1 or more"),
        ({"hidden": []}, "hidden", "from 1 hidden layer"),
        ({"hidden": [400, 400]}, "hidden", "limit is 100,000"),
        ({"activation": "rellu"}, "activation", "“relu”"),
        ({"activation": "a*z"}, "activation", "not in “a”"),
        ({"activation": "z +"}, "activation", "In the activation"),
        ({"init": "hee"}, "init", "“he”"),
        ({"init": "normal:std=-1"}, "init", "normal:std=0.1"),
        ({"init": "he:std=1"}, "init", "no settings"),
    ],
    ids=str,
)
def test_network_invalid_option_names_cause(options, field, message):
    with pytest.raises(gd.InputError, match=message) as error:
        gd.Fit([1, 2], [0, 1], model="network", **options)
    assert error.value.field == field


def test_softmax_too_many_classes_names_limit():
    with pytest.raises(gd.InputError, match=r"limit (is|of) 100"):
        gd.Fit(np.arange(101), np.arange(101), "log-loss")
