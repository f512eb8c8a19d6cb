import numpy as np
import pytest
import sympy as sp

from gdexplorer.errors import InputError
from gdexplorer.formula.differentiate import build_gradient, build_hessian_vector_product
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.tree import make_number, make_symbol
from gdexplorer.problems.landscapes import LANDSCAPES, find_landscape
from tests.formula.oracle import to_sympy

parametrize_landscapes = pytest.mark.parametrize("landscape", LANDSCAPES.values(), ids=LANDSCAPES)
KINKED_MINIMA = ("kink", "diamond", "ackley")  # no gradient at their minimum


def build_oracle(landscape):
    """f, its gradient and its Hessian, by SymPy."""
    formula = parse_formula(landscape.formula)
    f, symbols = to_sympy(formula.tree), sp.symbols(formula.variables)
    partials = [f.diff(symbol) for symbol in symbols]
    hessian = [[gradient.diff(symbol) for symbol in symbols] for gradient in partials]
    return [sp.lambdify([symbols], each, "numpy") for each in (f, partials, hessian)]


def run_reference_descent(key, start=None, step_size=None):
    landscape = LANDSCAPES[key]
    gradient = build_oracle(landscape)[1]
    step = (step_size or landscape.step_size) * (-1 if landscape.maximize else 1)
    path = [np.array(start or landscape.start, dtype=float)]
    for _ in range(landscape.iterations):
        path.append(path[-1] - step * np.array(gradient(path[-1])))
    return np.array(path)


def is_in_view(landscape, points):
    low, high = np.transpose(landscape.view)
    return bool(np.all((low <= points) & (points <= high)))


@parametrize_landscapes
def test_landscape_derivatives_match_sympy_and_finite_differences(landscape):
    formula = parse_formula(landscape.formula)
    f, gradient, hessian = build_oracle(landscape)
    inputs = [make_symbol(label) for label in formula.variables]
    random = np.random.default_rng(0)
    for point in random.uniform(*np.transpose(landscape.view), size=(5, len(inputs))):
        at, direction = (
            dict(zip(formula.variables, point, strict=True)),
            random.normal(size=len(point)),
        )
        actual = evaluate_nodes(build_gradient(formula.tree, inputs), at)
        differences = [(f(point + h) - f(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))]
        np.testing.assert_allclose(actual, gradient(point), rtol=1e-9)
        np.testing.assert_allclose(actual, differences, rtol=1e-5, atol=1e-6)
        product = evaluate_nodes(
            build_hessian_vector_product(formula.tree, inputs, [make_number(a) for a in direction]),
            at,
        )
        np.testing.assert_allclose(
            product, np.array(hessian(point)) @ direction, rtol=1e-9, atol=1e-12
        )


@parametrize_landscapes
def test_landscape_known_points_have_declared_kind(landscape):
    f, gradient, _ = build_oracle(landscape)
    grid = np.meshgrid(*(np.linspace(*side, 41)[1:] for side in landscape.view))
    offsets = 1e-3 * np.random.default_rng(0).normal(size=(len(landscape.view), 200))
    for point in landscape.points:
        at = np.array(point.coordinates)
        changes = f(at[:, None] + offsets) - f(at)
        kind = "minimum" if changes.min() > 0 else "maximum" if changes.max() < 0 else "saddle"
        assert kind == point.kind.removeprefix("local ")
        assert is_in_view(landscape, at)
        if kind == "minimum":
            assert (f(at) <= f(grid).min() + 1e-9) == (point.kind == "minimum")
        if not (landscape.name in KINKED_MINIMA and point.kind == "minimum"):
            np.testing.assert_allclose(gradient(at), 0, atol=1e-7)


EXPECTED_FINAL_KINDS = {
    "saddle": "saddle",
    "hill": "maximum",
    **dict.fromkeys(
        ["two-valleys", "ripples", "rastrigin", "ackley", "styblinski-tang"], "local minimum"
    ),
    # These show a run that does not end at a listed point.
    **dict.fromkeys(["parabola", "kink", "flat-bottom", "ledge", "endless-slope"]),
    **dict.fromkeys(["monkey-saddle", "diamond", "ring"]),
}


@parametrize_landscapes
def test_landscape_default_run_stays_in_view_and_ends_at_expected_kind(landscape):
    path = run_reference_descent(landscape.name)
    reached = [p.kind for p in landscape.points if np.allclose(p.coordinates, path[-1], atol=1e-8)]
    assert is_in_view(landscape, path)
    assert (reached or [None]) == [EXPECTED_FINAL_KINDS.get(landscape.name, "minimum")]


def test_landscape_runs_match_figures_in_lessons():
    assert run_reference_descent("parabola")[-1] == pytest.approx([0.060466], abs=1e-6)
    assert run_reference_descent("two-valleys")[-1] == pytest.approx([1.130901], abs=1e-6)
    assert run_reference_descent("two-valleys", [-2])[-1] == pytest.approx([-1.300840], abs=1e-6)
    assert np.argmax(run_reference_descent("saddle", [1, 1e-6])[:, 1] > 1) == 76


def test_landscape_runs_show_described_behavior():
    assert np.all(np.diff(np.sign(run_reference_descent("ravine")[:10, 1])))  # a zigzag
    assert np.all(np.diff(np.sign(run_reference_descent("kink")[-10:, 0])))
    assert run_reference_descent("plateau")[50, 0] > 2.4
    assert np.abs(run_reference_descent("mountain-pass")[45]).max() < 0.02
    assert np.linalg.norm(run_reference_descent("ring")[-1]) == pytest.approx(1)
    assert run_reference_descent("barrier", step_size=10)[1, 0] < 0


@parametrize_landscapes
def test_find_landscape_name_or_title_in_any_case_matches(landscape):
    assert find_landscape(landscape.name) is landscape
    assert find_landscape(f" {landscape.title.upper()} ") is landscape
    assert find_landscape(landscape.formula) is None


@pytest.mark.parametrize("text", ["x", "xyz", "x-y", "theta", "alpha-beta", "sinx", "rate^2", ""])
def test_find_landscape_formula_returns_none(text):
    assert find_landscape(text) is None


@pytest.mark.parametrize(
    ("text", "hint"),
    [("rosenbrok", "“rosenbrock”"), ("two valeys", "“two-valleys”"), ("qwerty", "parabola")],
)
def test_find_landscape_misspelled_name_suggests_closest(text, hint):
    with pytest.raises(InputError, match=hint) as error:
        find_landscape(text)
    assert error.value.field == "function"
