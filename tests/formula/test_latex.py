import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from gdexplorer.errors import InputError
from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.latex import (
    format_latex,
    format_name_latex,
    format_number_latex,
    format_text_latex,
)
from gdexplorer.formula.parse import parse_formula
from gdexplorer.formula.tree import apply_op, make_symbol
from gdexplorer.formula.typeset import render_svg
from tests.formula.oracle import NUMERIC_OPS, generate_trees


def strip_sizing(text):
    return text.replace(r"\left", "").replace(r"\right", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("((x)) + (2*y)", "x + 2 y"),
        ("x - (y + 1)", "x - (y + 1)"),
        ("-x^2 + (-x)^2", "-x^{2} + ({-x})^{2}"),
        ("(x^2)^3 + x^2^3", "(x^{2})^{3} + x^{2^{3}}"),
        ("(x + 1)/(2y)", r"\frac{x + 1}{2 y}"),
        ("(x/y)^2", r"(\frac{x}{y})^{2}"),
        ("2*3*x*(1/2)", r"2 \cdot 3 x \cdot \frac{1}{2}"),
        ("x*-y", r"x \cdot ({-y})"),
        ("xy^2 + rate*x", r"x y^{2} + \text{rate} \cdot x"),
        ("e^x + log(pi x)", r"e^{x} + \ln(\pi x)"),
        ("f(e) = exp(e)", r"\exp(e)"),
        ("1.23456789x", "1.23456789 x"),
        ("1e-8^x", "(10^{-8})^{x}"),
    ],
)
def test_format_latex_uses_only_needed_brackets(text, expected):
    assert strip_sizing(format_latex(parse_formula(text).tree)) == expected


def test_format_latex_substituted_numbers_get_brackets_and_dots():
    actual = format_latex(parse_formula("x^2 - 2xy").tree, {"x": "-3", "y": "0.5"})
    assert strip_sizing(actual) == r"({-3})^{2} - 2 \cdot ({-3}) \cdot 0.5"


@settings(max_examples=200)
@given(generate_trees(["add", "sub", "mul", "neg", "pow"]), st.sampled_from(["x", "-1.5", "4"]))
def test_format_latex_random_formula_parses_to_same_value(tree, x_latex):
    bindings = {"x": 0.7 if x_latex == "x" else float(x_latex), "y": 1.3}
    (expected,) = evaluate_nodes([tree], bindings)
    text = strip_sizing(format_latex(tree, {"x": x_latex})).replace(r"\cdot ", "*")
    if abs(expected) < 1e9 and r"\cdots" not in text:
        assert evaluate_nodes([parse_formula(f"f(x, y) = {text}").tree], bindings)[
            0
        ] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("θ0", r"\theta_0"),
        ("beta1", r"\beta_1"),
        ("x12", "x_{12}"),
        ("m_hat", r"\hat{m}"),
        ("v_max", r"v_{\text{max}}"),
        ("step", r"\text{step}"),
        ("petal length", r"\text{petal length}"),
    ],
)
def test_format_name_latex_gives_subscripts_hats_and_text(label, expected):
    assert format_name_latex(label) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (-0.0, "0"),
        (math.pi, "3.14159"),
        (-2.5e-7, r"-2.5 \times 10^{-7}"),
        (1e9, "10^{9}"),
        (-math.inf, r"-\infty"),
        (math.nan, r"\text{undefined}"),
    ],
)
def test_format_number_latex_gives_expected_notation(value, expected):
    assert format_number_latex(value) == expected


@pytest.mark.parametrize(
    "text", ["x+" * 999 + "x", "sin(" * 99 + "x" + ")" * 99, "x*" * 999 + "x"], ids=len
)
def test_format_latex_huge_formula_is_truncated(text):
    tree = parse_formula(text).tree
    assert r"\cdots" in format_latex(tree)
    assert (
        len(format_latex(tree)) + len(format_latex(build_gradient(tree, [make_symbol("x")])[0]))
        < 6000
    )


def test_render_svg_draws_in_requested_color(qapp):
    renderer = QSvgRenderer(
        render_svg(format_latex(parse_formula("where(x < 0, x/2, √x)").tree), 30, "#ff0000")
    )
    image = QImage(renderer.defaultSize(), QImage.Format.Format_RGB32)
    image.fill(0xFFFFFF)
    with QPainter(image) as painter:
        renderer.render(painter)
    pixels = [image.pixel(i, j) for i in range(image.width()) for j in range(image.height())]
    assert pixels.count(0xFFFF0000) > 100
    assert 0xFF000000 not in pixels


def test_render_svg_every_operation_has_paths():
    for op in NUMERIC_OPS:
        assert b"<path" in render_svg(
            format_latex(apply_op(op, make_symbol("θ0"), make_symbol("y_hat")))
        )


@given(st.text(r"\{}$%#^~&<>_|:=;ab", min_size=1, max_size=8))
def test_render_svg_special_characters_give_one_glyph_each(text):
    assert render_svg(format_text_latex(text)).count(b"<path") == len(text)


@given(st.text(max_size=6))
def test_render_svg_any_name_succeeds(label):
    assert render_svg("1 + " + format_name_latex(label)).startswith(b"<svg")


def test_render_svg_malformed_latex_raises_input_error():
    with pytest.raises(InputError):
        render_svg(r"\left( x^")
