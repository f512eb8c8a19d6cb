import keyword

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.source import (
    format_python_expression,
    format_python_statements,
    get_helper_definitions,
    make_identifier,
)
from gdexplorer.formula.tree import make_symbol
from tests.formula.oracle import generate_trees

BINDINGS = {"x": np.float64(0.7), "y": np.float64(1.3)}


def execute_generated_code(roots, bindings=BINDINGS):
    assignments, expressions = format_python_statements(roots)
    script = "\n".join(
        [get_helper_definitions(roots), *assignments, f"result = [{', '.join(expressions)}]"]
    )
    scope = {"np": np, **bindings}
    with np.errstate(all="ignore"):
        exec(script, scope)
    return scope["result"], script


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(1-x)^2 + 100(y-x^2)^2", "(1 - x)**2 + 100 * (y - x**2)**2"),
        ("-x^2 + (-x)^-2", "-x**2 + (-x)**-2"),
        ("x - (y - 1)/(2x)", "x - (y - 1) / (2 * x)"),
        ("ln(pi θ0) + max(λ, 0)", "np.log(np.pi * theta0) + np.maximum(lambda_, 0.0)"),
    ],
)
def test_format_python_expression_gives_readable_code(text, expected):
    assert format_python_expression(parse_formula(text).tree) == expected


def test_format_python_expression_symbols_replace_names():
    assert (
        format_python_expression(parse_formula("ab").tree, {"a": "x[0]", "b": "x[1]"})
        == "x[0] * x[1]"
    )


@settings(max_examples=200)
@given(generate_trees() | generate_trees(["add", "sub", "mul", "div", "neg", "pow"]))
def test_generated_code_random_formula_matches_value_and_gradient(tree):
    roots = [tree, *build_gradient(tree, [make_symbol("x"), make_symbol("y")])]
    expected = evaluate_nodes(roots, BINDINGS)
    if np.isfinite(expected).all():
        np.testing.assert_allclose(
            execute_generated_code(roots)[0], expected, rtol=1e-9, atol=1e-12
        )


def test_generated_code_integer_literals_use_float_arithmetic():
    tree = parse_formula("where(x < 1, 2, 3)^-1 + sqrt(10^30)x").tree
    assert execute_generated_code([tree])[0] == [0.5 + 1e15 * 0.7]


@pytest.mark.parametrize(
    "text", ["x+" * 999 + "x", "x*" * 999 + "x", "sin(y + x*" * 99 + "x" + ")" * 99], ids=len
)
def test_generated_code_huge_gradient_has_linear_size_and_runs(text):
    tree = parse_formula(text).tree
    roots = [tree, *build_gradient(tree, [make_symbol("x")])]
    actual, script = execute_generated_code(roots)
    np.testing.assert_allclose(actual, evaluate_nodes(roots, BINDINGS), rtol=1e-9)
    assert len(script) < 30 * len(text)


def test_generated_code_temporaries_do_not_shadow_variables():
    tree = parse_formula("sin(part1 + part1^2 + part1^3)/(part1 + part1^2 + part1^3) + part1").tree
    assert execute_generated_code([tree], {"part1": 1.0})[0] == [pytest.approx(np.sin(3) / 3 + 1)]


def test_get_helper_definitions_returns_only_used_helpers():
    assert get_helper_definitions([parse_formula("sin(x)").tree]) == ""
    assert get_helper_definitions([parse_formula("softplus(x)").tree]).count("def ") == 1


@given(st.text() | st.sampled_from(["np", "if", "None", "sigmoid", "__import__"]))
def test_make_identifier_any_name_gives_safe_identifier(label):
    word = make_identifier(label)
    assert word.isidentifier() and word.isascii() and not keyword.iskeyword(word)
    assert word not in ("np", "sigmoid") and not word.startswith("_")
