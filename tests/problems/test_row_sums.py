"""Tests of the compiled sums over rows, at the edges of blocks and tiles."""

import numpy as np
import pytest
from scipy.special import expit

import gdexplorer as gd
from gdexplorer.problems.objective import HESSIAN_VECTOR_PRODUCT, VALUE_AND_GRADIENT


@pytest.mark.parametrize("row_count", [2, 7, 8, 9, 127, 128, 129, 256, 1001])
@pytest.mark.parametrize("scale", [1, 400])
def test_log_loss_any_row_count_matches_scipy(row_count, scale):
    random = np.random.RandomState(row_count)
    x, y = random.standard_normal((row_count, 3)), np.arange(row_count) % 2.0
    point, direction = scale * random.standard_normal((1, 4)), random.standard_normal((1, 4))
    design = np.column_stack([np.ones(row_count), x])
    logits = design @ point[0]
    objective = gd.Fit(x, y, loss="log-loss").objective

    loss = np.logaddexp(0, (1 - 2 * y) * logits).mean()
    expected = [loss, *(design.T @ (expit(logits) - y) / row_count)]
    actual = objective.compute(VALUE_AND_GRADIENT, point)[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-14)

    product = design.T @ (expit(logits) * expit(-logits) * (design @ direction[0])) / row_count
    actual = objective.compute(HESSIAN_VECTOR_PRODUCT, point, direction)[0]
    np.testing.assert_allclose(actual, product, rtol=1e-11, atol=1e-15)
