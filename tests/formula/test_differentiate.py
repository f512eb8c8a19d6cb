import numpy as np
import pytest
import sympy as sp

from gdexplorer.formula.differentiate import build_gradient, build_hessian_vector_product
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.primitives import PRIMITIVES
from gdexplorer.formula.tree import apply_op, make_number, make_symbol, topological_sort
from tests.formula.oracle import COMPARISONS, NUMERIC_OPS, to_sympy

X, Y = INPUTS = make_symbol("x"), make_symbol("y")
DIRECTION = make_number(0.6), make_number(-1.7)


def build_formula_with(op):
    u, v = X * Y + 0.1, X**2 + Y / 3
    if op in COMPARISONS:
        return apply_op("where", apply_op(op, u, v), u**3, apply_op("sin", v))
    if op == "acosh":
        u = u + 2
    return apply_op(op, *(u, v)[: PRIMITIVES[op].arity]) * (X + Y * 2)


@pytest.mark.parametrize("op", [*NUMERIC_OPS, *COMPARISONS])
@pytest.mark.parametrize(
    "bindings", [{"x": 0.4, "y": 0.7}, {"x": 0.9, "y": 0.2}, {"x": 0.1, "y": 0.2}], ids=str
)
def test_derivatives_each_primitive_match_sympy(op, bindings):
    f = build_formula_with(op)
    expected, symbols = to_sympy(f), sp.symbols("x y")
    partials = [expected.diff(symbol) for symbol in symbols]
    hessian_product = [(0.6 * partials[0] - 1.7 * partials[1]).diff(symbol) for symbol in symbols]
    point = {sp.Symbol(label): sp.Float(value, 30) for label, value in bindings.items()}
    actual = evaluate_nodes(
        [f, *build_gradient(f, INPUTS), *build_hessian_vector_product(f, INPUTS, DIRECTION)],
        bindings,
    )
    reference = [float(each.xreplace(point)) for each in (expected, *partials, *hessian_product)]
    np.testing.assert_allclose(actual, reference, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("op", [*NUMERIC_OPS, *COMPARISONS])
def test_build_gradient_each_primitive_matches_finite_differences(op):
    f, h = build_formula_with(op), 1e-6
    offsets = {"x": 0.4 + h * np.array([1, -1, 0, 0]), "y": 0.7 + h * np.array([0, 0, 1, -1])}
    (values,) = evaluate_nodes([f], offsets)
    actual = evaluate_nodes(build_gradient(f, INPUTS), {"x": 0.4, "y": 0.7})
    np.testing.assert_allclose(actual, (values[::2] - values[1::2]) / (2 * h), atol=1e-7)


@pytest.mark.parametrize(
    ("text", "x", "derivative"),
    [
        ("|x|", 0, 0),
        ("relu(x)", 0, 0),
        ("x^2", -3, -6),
        ("x^-2", -1, 2),
        ("0^x", 2, 0),
        ("where(x > 0, sqrt(x), -x)", -4, -1),
        ("where(x > 0, x ln(x), 0)", 0, 0),
        ("sigmoid(x)", -1000, 0),
        ("softplus(x)", 1000, 1),
    ],
)
def test_build_gradient_at_kink_or_domain_boundary_has_expected_value(text, x, derivative):
    assert evaluate_nodes(build_gradient(parse_formula(text).tree, [X]), {"x": float(x)}) == [
        derivative
    ]


@pytest.mark.parametrize(
    ("text", "x", "curvature"),
    [
        ("max((2x)^2, -1)", 0, 8),
        ("where(|x| < 1, sin(x)^2, 1)", 0, 2),
        ("where(x > 0, sqrt(x), x^2)", -4, 2),
        ("where(x > 0, x ln(x), x^2)", 0, 2),
    ],
)
def test_hessian_vector_product_inside_branch_has_expected_value(text, x, curvature):
    assert evaluate_nodes(
        build_hessian_vector_product(parse_formula(text).tree, [X], [make_number(1)]),
        {"x": float(x)},
    ) == [curvature]


def test_build_gradient_deep_formula_has_linear_size():
    f = parse_formula("sin(y + x*" * 90 + "x" + ")" * 90).tree
    assert len(topological_sort(build_gradient(f, INPUTS))) < 5 * len(topological_sort([f]))
