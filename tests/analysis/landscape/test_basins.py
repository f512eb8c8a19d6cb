from concurrent.futures import CancelledError

import numpy as np
import pytest

import gdexplorer as gd
from gdexplorer.analysis.landscape.basin_labels import DIVERGED, NOT_CONVERGED, UNDEFINED
from gdexplorer.analysis.landscape.basins import compute_basins, iter_refined_basins
from gdexplorer.cancellation import CancellationToken
from gdexplorer.engine.config import RunConfig
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.problems.problem import FormulaProblem

SQUARE = ((-3.0, 3.0), (-3.0, 3.0))


def get_cell_centers(low, high, size):
    return low + (np.arange(size) + 0.5) / size * (high - low)


@pytest.mark.parametrize("step, momentum", [(0.01, 0), (0.002, 0.9)])
def test_basins_himmelblau_labels_match_numpy_descent(step, momentum):
    optimizer = "momentum" if momentum else "gd"
    basins = gd.basins("himmelblau", step, 600, 40, optimizer=optimizer)
    point = np.array(np.meshgrid(*[get_cell_centers(-5, 5, 40)] * 2))
    velocity = 0
    for _ in range(600):
        x, y = point
        first, second = x**2 + y - 11, x + y**2 - 7
        gradient = np.array([4 * x * first + 2 * second, 2 * first + 4 * y * second])
        velocity = momentum * velocity + gradient
        point = point - step * velocity
    assert basins.labels.dtype.kind == "i" and set(basins.labels.ravel()) == {0, 1, 2, 3}
    np.testing.assert_allclose(basins.minima[basins.labels], np.moveaxis(point, 0, -1), atol=1e-6)


def test_basins_one_variable_splits_at_maximum():
    basins = gd.basins("x^4 - 3x^2 + x", 0.01, 500, 100, view=(-2, 2))
    left, maximum, right = np.sort(np.roots([4, 0, -6, 1]))
    expected = np.where(get_cell_centers(-2, 2, 100) < maximum, left, right)
    np.testing.assert_allclose(basins.minima[basins.labels, 0], expected)


@pytest.mark.parametrize(
    "name", [name for name, entry in LANDSCAPES.items() if len(entry.view) <= 2]
)
def test_basins_landscape_includes_known_optima(name):
    landscape = LANDSCAPES[name]
    basins = gd.basins(name, size=12)
    assert basins.labels.shape == (12,) * len(landscape.view)
    for known in landscape.points:
        if ("maximum" if landscape.maximize else "minimum") in known.kind:
            assert np.abs(basins.minima - known.coordinates).max(axis=1).min() < 2e-3


@pytest.mark.parametrize(
    "text, step, label",
    [
        ("x^2 + y^2", 1.1, DIVERGED),
        ("x^2 + y^2", 1.0, NOT_CONVERGED),
        ("x^2 + y^2", 1e-4, 0),
        ("x^2 - y^2", 0.1, DIVERGED),
        ("0x + 0y", 0.1, NOT_CONVERGED),
        ("relu(x) + relu(y)", 0.1, 0),
        ("sqrt(-1 - x^2 - y^2)", 0.1, UNDEFINED),
    ],
)
def test_basins_uniform_behavior_gives_one_label(text, step, label):
    assert (gd.basins(text, step, 300, 16, view=SQUARE).labels == label).all()


def test_basins_minima_outside_view_stay_distinct():
    basins = gd.basins("(x^2 - 900)^2 + y^2", 1e-4, 100, 8, view=SQUARE)
    expected = np.tile(30 * np.sign(get_cell_centers(-3, 3, 8)), (8, 1))
    np.testing.assert_allclose(basins.minima[basins.labels, 0], expected)


def test_basins_start_outside_domain_is_undefined():
    labels = gd.basins("x - ln(x) + y^2", 0.01, 2000, 8, view=SQUARE).labels
    assert (labels[:, :4] == UNDEFINED).all() and (labels[:, 4:] == 0).all()


def test_basins_unbounded_valley_and_plateau_are_not_minima():
    np.testing.assert_allclose(gd.basins("beale", size=32).minima, [[3, 0.5]], atol=1e-6)
    x = np.arange(-4.0, 5)
    basins = gd.basins(gd.Fit(x, x > 0, "accuracy"), 0.1, 10, 24, view=SQUARE)
    bias, slope = np.meshgrid(*[get_cell_centers(-3, 3, 24)] * 2)
    is_perfect = ((bias[..., None] + slope[..., None] * x > 0) == (x > 0)).all(axis=-1)
    assert ((basins.labels >= 0) == is_perfect).all()


def test_basins_estimated_steps_grow_along_flat_axis():
    basins = gd.basins("x^2 + 0.1y^2", 0.2, 40, 9, view=SQUARE)
    assert (np.diff(basins.estimated_steps[5:, 6]) > 0).all()


def test_basins_noise_or_maximizing_keeps_labels():
    noisy = gd.basins("(x^2 - 1)^2", 0.01, 500, 4, view=(-2, 2), noise=1.0)
    np.testing.assert_allclose(noisy.minima[noisy.labels, 0], [-1, -1, 1, 1])
    maximized = gd.basins("-(x^2 - 1)^2", 0.01, 500, 4, view=(-2, 2), maximize=True)
    assert repr(maximized) == "Basins(4 starts, 2 maxima, 0% diverged, 0% not converged)"


def test_basins_fit_and_python_function_find_minima():
    x, y = np.arange(5.0), np.array([1, 3, 4, 8, 9.0])
    line = gd.basins(gd.Fit(x, y), size=8)
    np.testing.assert_allclose(line.minima, [np.polyfit(x, y, 1)[::-1]])
    assert not line.labels.any()
    well = gd.basins(lambda x: (x * x - 1) ** 2, 0.02, 200, 4, view=(-2, 2))
    np.testing.assert_allclose(well.minima[well.labels, 0], [-1, -1, 1, 1], atol=1e-6)


@pytest.mark.parametrize(
    "func, options, message",
    [
        ("three-variables", {}, "one or two variables"),
        ("bowl", {"size": 0}, "from 1 to the limit"),
        ("bowl", {"size": 10**6}, "2,048"),
        ("bowl", {"step_size": -1}, "step size"),
        ("bowl", {"view": [(1, 0), (0, 1)]}, "low first"),
        ("bowl", {"view": (0, 1)}, "for each variable: x, y"),
        ("bowl", {"view": "wide"}, "numbers"),
        (abs, {}, "needs a view"),
    ],
)
def test_basins_invalid_argument_raises_with_cause(func, options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.basins(func, **options)


def test_basins_refinement_increases_size():
    bowl, config = FormulaProblem("bowl"), RunConfig(0.1, 10_000)
    sizes = [len(basins.labels) for basins in iter_refined_basins(bowl, config, SQUARE)]
    assert sizes == sorted(set(sizes)) and sizes[0] < sizes[-1]


def test_basins_cancelled_raises():
    token = CancellationToken()
    token.cancel()
    with pytest.raises(CancelledError):
        compute_basins(FormulaProblem("bowl"), RunConfig(1e-9, 10**7), SQUARE, token=token)


def project_onto_axes(x, y):
    """Return the limit of the gradient flow of x²y², which conserves x² − y²."""
    return np.sign([x, y]) * np.sqrt(np.maximum([x**2 - y**2, y**2 - x**2], 0))


VALLEY_LIMITS = {
    "x^2*y^2": project_onto_axes,
    "(x - y)^2": lambda x, y: np.array([x + y, x + y]) / 2,
    "(x^2 + y^2 - 4)^2": lambda x, y: 2 * np.array([x, y]) / np.hypot(x, y),
}


@pytest.mark.parametrize("text", VALLEY_LIMITS)
def test_basins_valley_labels_each_start_near_its_own_limit(text):
    basins = gd.basins(text, 0.002, 5000, 16, view=SQUARE)
    expected = np.moveaxis(
        VALLEY_LIMITS[text](*np.meshgrid(*[get_cell_centers(-3, 3, 16)] * 2)), 0, -1
    )
    assert (basins.labels >= 0).all()
    np.testing.assert_allclose(basins.minima[basins.labels], expected, atol=1.2)  # one section
    np.testing.assert_allclose(FormulaProblem(text).compute_values(basins.minima), 0, atol=1e-9)
    assert basins.minima_summary == "sections of a valley of minima"


@pytest.mark.parametrize(
    "view", [((-3, 3), (-3.3, 3.3)), ((-1, 2), (-2, 5)), ((-5, 5), (-4, 4))], ids=str
)
def test_basins_crossing_valleys_in_asymmetric_view_end_on_both_axes(view):
    basins = gd.basins("x^2*y^2", 0.005, 1000, 16, view=view)
    assert (basins.labels >= 0).all()
    reached = np.abs(basins.minima[basins.labels.ravel()])
    assert (reached.min(axis=1) < 1e-6).all() and (reached.max(axis=0) > 1).all()


@pytest.mark.parametrize(
    ("formula", "bounds", "expected_minima"),
    [
        ("(x-3)^2 + (y-2)^2 + xy", "-1:1,-1:1", [[1, 1]]),
        ("x^2 - y^2", "-1:1,-1:2", [[0, -1], [0, 2]]),
        ("-x^2 - y^2", "-1:1,-1:1", [[-1, -1], [-1, 1], [1, -1], [1, 1]]),
        ("-x^2", "-1:2", [[-1], [2]]),
        ("(x^2 - 1)^2 + y", ":,0:", [[-1, 0], [1, 0]]),
    ],
)
def test_basins_with_bounds_find_the_minima_on_the_boundary(formula, bounds, expected_minima):
    view = [(-2, 2)] * len(expected_minima[0])
    basins = gd.basins(formula, 0.02, 3000, size=16, view=view, bounds=bounds)
    assert sorted(basins.minima.round(5).tolist()) == expected_minima
    assert (basins.labels >= 0).all()
