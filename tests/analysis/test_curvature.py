import numpy as np
import pytest

from gdexplorer.analysis.curvature import (
    ROUNDING_RTOL,
    Curvature,
    QuadraticModel,
    compute_curvature,
)
from gdexplorer.problems.problem import FormulaProblem


@pytest.mark.parametrize(
    ("formula", "point", "stable", "optimal", "condition"),
    [
        ("0.1x^2 + 2y^2", [1, 1], 2 / 4, 2 / 4.2, 20),
        ("x^2 - y^2", [0, 0], 1, None, None),
        ("(x + y)^2", [1, 2], 0.5, None, None),
        ("-(x + 3y)^2", [1, 2], None, None, None),
        ("|x|", [1], None, None, None),
        ("sqrt(x)", [-1], None, None, None),
    ],
)
def test_compute_curvature_step_sizes_follow_from_hessian(
    formula, point, stable, optimal, condition
):
    curvature = compute_curvature(FormulaProblem(formula), point)
    actual = curvature.stable_step_size, curvature.optimal_step_size, curvature.condition_number
    assert actual == pytest.approx((stable, optimal, condition))


def test_compute_curvature_maximizing_negates_hessian():
    assert compute_curvature(FormulaProblem("-x^2", maximize=True), [1]).stable_step_size == 1


def test_gradient_error_partial_spectrum_needs_no_square_matrix():
    dimension = 1_000_000  # a square matrix would take 8 TB
    ones = np.ones(dimension)
    curvature = Curvature(np.array([3.0]), ones[:, None] / 1000)
    model = QuadraticModel.from_curvature(ones, ones, curvature)
    # Every entry of the Hessian is 3/dimension, so |H||x| is 3 in each coordinate.
    np.testing.assert_allclose(model.gradient_error, 2 * ROUNDING_RTOL * 3)
