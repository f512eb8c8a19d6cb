import numpy as np
import pytest
from hypothesis import given, settings

from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_formula, parse_gradient
from gdexplorer.formula.symbolic import derive_partials
from gdexplorer.formula.text import format_text, format_texts, to_unicode_operators
from gdexplorer.formula.tree import topological_sort
from tests.formula.oracle import NUMERIC_OPS, generate_trees, to_sympy

POINTS = [{"x": 0.37, "y": 1.21}, {"x": -0.83, "y": 0.59}, {"x": 1.43, "y": -0.27}]
ARITHMETIC_OPS = ["add", "sub", "mul", "div", "pow", "neg", "sqrt"]


def print_gradient(text):
    formula = parse_formula(text)
    return "; ".join(format_texts(derive_partials(formula.tree, formula.variables)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(x - 1)^2", "2(x - 1)"),
        ("x*x + x", "2x + 1"),
        ("x^4 - 3x^2 + x", "4x^3 - 6x + 1"),
        ("0.1x^2 + 2y^2", "0.2x; 4y"),
        ("x^2/10", "x/5"),
        ("(a*b + c)*f", "b*f; a*f; f; a*b + c"),
        ("(1 - x)^2 + 100(y - x^2)^2", "-2(1 - x) - 400x(y - x^2); 200(y - x^2)"),
        ("(x + 2y - 7)^2 + (2x + y - 5)^2", "10x + 8y - 34; 8x + 10y - 38"),
        ("x/(1 + x^2)", "(1 - x^2)/(1 + x^2)^2"),
        ("x exp(-x^2)", "(1 - 2x^2)*exp(-x^2)"),
        ("x ln(x)", "ln(x) + 1"),
        ("hypot(x, y)", "x/sqrt(x^2 + y^2); y/sqrt(x^2 + y^2)"),
        ("sqrt(x^2)", "x/sqrt(x^2)"),
        ("log10(x)", "1/(x*ln(10))"),
        ("max(0, x - 1)", "where(x - 1 > 0, 1, 0)"),
        ("f(x, y) = x - x + 0y", "0; 0"),
        ("f(e1) = e1^2", "2*e1"),
    ],
)
def test_derive_partials_gives_textbook_form(text, expected):
    assert print_gradient(text) == expected


def check_against_sympy(tree):
    if any(node.op == "floor" for node in topological_sort([tree])):
        return  # the oracle's floor holds only from 0 to 2
    nodes = topological_sort([tree])
    for point in POINTS:
        values = evaluate_nodes(nodes, point)
        if not all(1e-6 < abs(value) < 1e4 for value in map(float, values)):
            continue  # undefined, ill-conditioned, or on a kink
        try:
            printed = parse_gradient("; ".join(format_texts(derive_partials(tree, "xy"))), (*"xy",))
            expected = [complex(to_sympy(tree).diff(name).evalf(subs=point)) for name in "xy"]
        except (TypeError, InputError):
            assert any(node.op in ("asin", "acos", "acosh") for node in nodes)
            continue  # an infinite derivative at the end of a domain
        actual = evaluate_nodes([component.tree for component in printed], point)
        for value, reference in zip(actual, expected, strict=True):
            if np.isfinite(reference) and not reference.imag:
                assert value == pytest.approx(reference.real, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("ops", [NUMERIC_OPS, ARITHMETIC_OPS], ids=["all", "arithmetic"])
def test_printed_partials_of_generated_formulas_agree_with_sympy(ops):
    settings(max_examples=150, deadline=None, derandomize=True)(
        given(generate_trees(ops))(check_against_sympy)
    )()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(generate_trees(ARITHMETIC_OPS))
def test_format_text_is_read_back_with_same_value(tree):
    values = evaluate_nodes(topological_sort([tree]), POINTS[0])
    if np.isfinite(np.array(values, float)).all():
        (component,) = parse_gradient(format_text(tree), ("x", "y"))
        assert evaluate_nodes([component.tree], POINTS[0])[0] == pytest.approx(values[-1])


def test_derive_partials_with_huge_power_does_not_evaluate_coefficient():
    (component,) = parse_gradient(print_gradient("(1.5x)^1000000"))
    at_two_thirds = 1_000_000 * 1.5  # n·c·(cx)ⁿ⁻¹ with cx = 1
    assert evaluate_nodes([component.tree], {"x": 2 / 3})[0] == pytest.approx(at_two_thirds)


def test_format_text_with_substituted_values_keeps_operators():
    tree = parse_formula("2x - y^2*x").tree
    assert to_unicode_operators(format_text(tree, {"x": "3", "y": "−1"})) == "2·3 − (−1)²·3"
