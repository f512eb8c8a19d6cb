import numpy as np
import pytest
from sklearn.decomposition import PCA

from gdexplorer.analysis.landscape.principal_plane import (
    fit_principal_plane,
    project_samples,
    sample_path,
)


@pytest.mark.parametrize(("count", "dimension"), [(50, 3), (30, 200), (400, 12)])
def test_plane_random_walk_matches_scikit_learn(count, dimension):
    points = np.random.default_rng(count).normal(size=(count, dimension)).cumsum(axis=0)
    plane, expected = fit_principal_plane(points), PCA(2, svd_solver="full").fit(points)
    assert plane.variance_fraction == pytest.approx(expected.explained_variance_ratio_.sum())
    np.testing.assert_allclose(abs(plane.directions @ expected.components_.T), np.eye(2), atol=1e-8)
    np.testing.assert_array_equal(plane.embed(np.zeros(2)), points[-1])
    assert plane.project(points[0])[0] < 0


@pytest.mark.parametrize(
    ("points", "fraction"),
    [
        (np.ones((1, 4)), None),
        (np.ones((5, 4)), None),
        (np.outer(range(5), [1, 0, 0]), 1),
        (np.outer(range(5), [1, 1, 0]), 1),
        (np.outer([1e-300, -1e308, 1.7e308], [1, 0.5, 0.25]), 1),
    ],
)
def test_plane_degenerate_path_has_orthonormal_directions(points, fraction):
    plane = fit_principal_plane(points)
    np.testing.assert_allclose(plane.directions @ plane.directions.T, np.eye(2), atol=1e-12)
    assert plane.variance_fraction == pytest.approx(fraction)


def test_projection_large_path_interpolates_skipped_iterates():
    path = np.broadcast_to(np.arange(1001.0)[:, None] * 0.01, (1001, 10_000))  # unit steps
    indexes, samples = sample_path(path, len(path))
    assert len(indexes) < len(path)
    coordinates = project_samples(fit_principal_plane(samples), indexes, samples)
    np.testing.assert_allclose(coordinates[:, 0], np.arange(-1000, 1), atol=1e-8)
