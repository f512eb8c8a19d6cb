import numpy as np
import pytest

from gdexplorer.analysis.inspection.layer_statistics import compute_layer_statistics
from gdexplorer.problems.fit import Fit

X = np.linspace(-1, 1, 40)
# A bias and a weight for each of four hidden units, then the output's bias and weights.
POINT = np.array([0, 1, -5, 1, 5, 1, -0.97, 1, 0, 1, 1, 1, 1.0])


@pytest.mark.parametrize(
    ("activation", "dead", "saturated"),
    [
        ("relu", [0, 1, 0, 0], [0, 0, 0, 0]),  # the last unit is active on one row
        ("tanh", [0, 0, 0, 0], [0, 1, 1, 0]),
        ("min(relu(z), 2)", [0, 1, 0, 0], [0, 0, 1, 0]),
        ("linear", [0, 0, 0, 0], [0, 0, 0, 0]),
    ],
)
def test_statistics_large_biases_mark_dead_and_saturated_units(activation, dead, saturated):
    fit = Fit(X, X**2, "mse", "network", hidden=4, activation=activation)
    hidden, output = compute_layer_statistics(fit, POINT)
    assert (hidden.dead.tolist(), hidden.saturated.tolist()) == (dead, saturated)
    assert (hidden.dead_fraction, hidden.saturated_fraction) == (np.mean(dead), np.mean(saturated))
    assert output.dead_fraction == output.saturated_fraction == 0


def test_statistics_gradient_norms_match_finite_differences():
    def compute_loss(point):
        units = point[:8].reshape(4, 2)
        outputs = point[8] + np.tanh(units[:, 0] + np.outer(X, units[:, 1])) @ point[9:]
        return np.mean((outputs - X**2) ** 2)

    offsets = 1e-6 * np.eye(len(POINT))
    gradient = [(compute_loss(POINT + h) - compute_loss(POINT - h)) / 2e-6 for h in offsets]
    statistics = compute_layer_statistics(Fit(X, X**2, "mse", "network", hidden=4), POINT)
    expected = [np.linalg.norm(gradient[:8]), np.linalg.norm(gradient[8:])]
    assert [layer.gradient_norm for layer in statistics] == pytest.approx(expected)
