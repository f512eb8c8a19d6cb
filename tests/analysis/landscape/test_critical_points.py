from collections import Counter
from concurrent.futures import CancelledError

import numpy as np
import pytest

from gdexplorer.analysis.landscape.critical_points import find_critical_points
from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.landscapes import LANDSCAPES
from gdexplorer.problems.problem import FormulaProblem


def search_formula(text, radius=3.0, maximize=None):
    problem = FormulaProblem(text, maximize)
    return find_critical_points(problem, ((-radius, radius),) * len(problem.variables))


def count_kinds(report):
    return dict(Counter(point.kind for point in report.points))


def test_find_critical_points_himmelblau_gives_nine_points():
    report = search_formula("himmelblau", 5)
    assert count_kinds(report) == {"minimum": 4, "saddle": 4, "maximum": 1}
    x, y = np.array([point.position for point in report.points]).T
    first, second = x**2 + y - 11, x + y**2 - 7
    np.testing.assert_allclose([2 * x * first + second, first + 2 * y * second], 0, atol=1e-8)
    assert report.summary == (
        "Found in view: 4 lowest minima, 4 saddles, 1 maximum. It is not convex here."
    )


@pytest.mark.parametrize(
    "name", [name for name, entry in LANDSCAPES.items() if len(entry.view) <= 2]
)
def test_find_critical_points_landscape_includes_known_points(name):
    landscape = LANDSCAPES[name]
    points = find_critical_points(FormulaProblem(name), landscape.view).points
    for known in landscape.points:
        kinds = [p.kind for p in points if np.allclose(p.position, known.coordinates, atol=2e-3)]
        assert kinds == [known.kind]


def test_find_critical_points_quartic_gives_roots_of_derivative():
    points = sorted(search_formula("x^4 - 3x^2 + x").points, key=lambda point: point.position)
    np.testing.assert_allclose([p.position[0] for p in points], np.sort(np.roots([4, 0, -6, 1])))
    assert [p.kind for p in points] == ["minimum", "maximum", "local minimum"]


def test_find_critical_points_saddles_with_equal_values_stay_distinct():
    # Saddles lie at multiples of π both ways, and minima and maxima in the squares between them.
    assert count_kinds(search_formula("sin(x)sin(y)", 6.25 * np.pi)) == {
        "saddle": 13**2,
        "minimum": 12**2 / 2,
        "maximum": 12**2 / 2,
    }


@pytest.mark.parametrize(
    "text",
    [
        *("1/x", "1/x^2", "tan(x)", "ln(x)", "sqrt(x)", "sin(x)/x", "sigmoid(50x)", "x + |x|/2"),
        *("|x| + sign(x)", "1/(xy)", "ln(x^2 + y^2)", "tan(x) + y^2", "atan(y/x)", "|x| + y"),
    ],
)
def test_find_critical_points_pole_jump_or_crease_gives_none(text):
    assert search_formula(text).summary.startswith("No critical point found in view.")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("relu(x)", "a flat region of minima"),
        ("exp(-1/x^2)", "a flat region of minima"),
        ("relu(x) + relu(y)", "a flat region of minima"),
        ("0x + 3", "a plateau"),
        ("sign(x) + sign(y)", "a plateau"),
        ("(x - y)^2", "a whole valley of minima"),
    ],
)
def test_find_critical_points_flat_region_or_valley_gives_set_not_points(text, expected):
    report = search_formula(text)
    assert (report.points, report.critical_sets) == ((), (expected,))


@pytest.mark.parametrize(
    "text, is_kink",
    [
        *((text, True) for text in ("|x|", "|x| + 1e9", "max(|x|, |y|)", "|x - y| + 0.1|x + y|")),
        *((text, False) for text in ("x^10", "x^2 + 1e12", "x^4 + y^4", "1e-20(x^2 + y^2)")),
    ],
)
def test_find_critical_points_kink_or_degenerate_minimum_gives_one_point(text, is_kink):
    (point,) = search_formula(text).points
    assert (point.kind, point.is_kink) == ("minimum", is_kink)
    np.testing.assert_allclose(point.position, 0, atol=1e-3)


def test_find_critical_points_summary_describes_only_the_view():
    assert count_kinds(search_formula("x^3 - 3x")) == {
        "local minimum": 1,
        "maximum": 1,
    }  # the edge is lower
    narrow_report = find_critical_points(FormulaProblem("x^3 - 3x"), ((0.2, 2.0),))
    assert narrow_report.summary == "Found in view: 1 lowest minimum. It looks convex here."
    assert "where it is defined" in search_formula("x ln(x)").summary
    assert (
        search_formula("sqrt(-1 - x^2)").summary == "The function is not defined anywhere in view."
    )


def test_find_critical_points_maximizing_keeps_original_sign():
    report = search_formula("3 - (x - 1)^2", maximize=True)
    assert report.summary == "Found in view: 1 maximum. It looks concave here."
    assert report.points[0].value == pytest.approx(3)


@pytest.mark.parametrize("row_count", [40, 30_000])
def test_find_critical_points_fit_minimum_has_zero_gradient(row_count):
    random = np.random.RandomState(0)
    x = random.standard_normal(row_count)
    y = (x + random.standard_normal(row_count) > 0) * 1.0
    report = find_critical_points(Fit(x, y, "log-loss"), ((-4, 4), (-4, 6)))
    ((bias, slope),) = [point.position for point in report.points]
    errors = 1 / (1 + np.exp(-bias - slope * x)) - y
    np.testing.assert_allclose([errors.mean(), (errors * x).mean()], 0, atol=1e-9)
    assert report.is_convex and report.is_subsampled == (row_count > 40)


def test_find_critical_points_three_variables_raises():
    with pytest.raises(InputError, match="one or two variables, and this has 3"):
        search_formula("x^2 + y^2 + z^2")


def test_find_critical_points_cancelled_raises():
    token = CancellationToken()
    token.cancel()
    with pytest.raises(CancelledError):
        find_critical_points(FormulaProblem("bowl"), ((-1, 1), (-1, 1)), token)
