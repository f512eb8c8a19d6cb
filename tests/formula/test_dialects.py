"""Formulas pasted from LaTeX, MATLAB and Python. Expected values are written with `math`."""

from math import atan, cos, e, exp, floor, log, log2, log10, pi, sin, sqrt, tan, tanh

import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given, settings

from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.latex import format_latex
from gdexplorer.formula.parse import parse_formula, parse_gradient, parse_statements
from tests.formula.oracle import NUMERIC_OPS, generate_trees, to_sympy

x, y = 0.7, 1.9

LATEX = {
    r"$f(x, y) = \frac{1}{2}x^{2} + 3 \cdot \left(y - \sin x\right)^2$": (
        x**2 / 2 + 3 * (y - sin(x)) ** 2
    ),
    r"$$x^2 + y^2$$": x**2 + y**2,
    r"\( x \times y \div 2 \)": x * y / 2,
    r"\[ f\left(x,y\right) = x\,y\;+\!\quad 1. \]": x * y + 1,
    "\\begin{equation}\n  f(x,y) = x^2 - y^2, \\label{eq:f}\n\\end{equation}": x**2 - y**2,
    r"\begin{align*} f(x,y) &= x^2 \\ &+ 2y \end{align*}": x**2 + 2 * y,
    r"\min_{x,y} \; (x-1)^2 + y^2": (x - 1) ** 2 + y**2,
    r"\frac12 x + \frac1x + \dfrac{x}2 + \tfrac xy": x / 2 + 1 / x + x / 2 + x / y,
    r"\frac\pi2 x": pi / 2 * x,
    r"\frac{\frac{x}{2} + 1}{1 + \frac{1}{y}}": (x / 2 + 1) / (1 + 1 / y),
    r"y\frac{x}{2}y + \frac{x}{y}^2 + x^\frac{1}{2}": y * x / 2 * y + (x / y) ** 2 + sqrt(x),
    r"\frac{x}{2}\frac{y}{3}(x+1)": x / 2 * y / 3 * (x + 1),
    r"\sqrt{x^2+y^2} + \sqrt2 x + \sqrt xy": sqrt(x * x + y * y) + sqrt(2) * x + sqrt(x) * y,
    r"\sqrt[3]{x - y} + \sqrt[4]{y}x": -((y - x) ** (1 / 3)) + y**0.25 * x,
    r"\sin x \cos y + \tan x / \cos y": sin(x) * cos(y) + tan(x) / cos(y),
    r"\sin 2\pi x + \cos2y - \ln x^2": sin(2 * pi * x) + cos(2 * y) - log(x**2),
    r"\sin^2 x + \cos^{2}\left(y\right) + \sin^2 3\pi y": (
        sin(x) ** 2 + cos(y) ** 2 + sin(3 * pi * y) ** 2
    ),
    r"\sin x \cdot y + x\sin y + \sin xy": sin(x) * y + x * sin(y) + sin(x * y),
    r"\sin\frac{x}{2} + \cos\sqrt{y} + \ln\ln y": sin(x / 2) + cos(sqrt(y)) + log(log(y)),
    r"\ln|x - y| + \ln\left|x\right| + \log e^{-x}": log(y - x) + log(x) - x,
    r"\log_2 x + \log_{10}y + \log_{2}(xy)": log2(x) + log10(y) + log2(x * y),
    r"\left|x - \left|y\right|\right| + \lvert -x \rvert y": y - x + x * y,
    r"\left\lfloor y \right\rfloor + \bigl(x + 1\bigr)\Big[y\Big]": floor(y) + (x + 1) * y,
    r"\max\{0, x\} + \min\left(x, y\right) + \arctan x": x + x + atan(x),
    r"\mathrm{e}^{-x} + {\mathrm e}^{y} + \exp\{x\}": exp(-x) + exp(y) + exp(x),
    r"\operatorname{tanh}(x) + \text{ReLU}(y) + \operatorname{sgn} x": tanh(x) + y + 1,
    r"2.5 \times 10^{-3} x": 2.5e-3 * x,
    r"\begin{cases} x^2, & \text{if } x \leq 0 \\ xy, & \text{otherwise} \end{cases}": x * y,
    (
        r"{\displaystyle f(x,y)=-20\exp \left[-0.2{\sqrt {0.5\left(x^{2}+y^{2}\right)}}\right]"
        r"-\exp \left[0.5\left(\cos 2\pi x+\cos 2\pi y\right)\right]+e+20}"
    ): (
        -20 * exp(-0.2 * sqrt(0.5 * (x * x + y * y)))
        - exp(0.5 * (cos(2 * pi * x) + cos(2 * pi * y)))
        + e
        + 20
    ),
    r"-\left|\sin x\cos y\exp \left(\left|1-{\frac {\sqrt {x^{2}+y^{2}}}{\pi }}\right|\right)\right|": (  # noqa: E501
        -abs(sin(x) * cos(y) * exp(abs(1 - sqrt(x * x + y * y) / pi)))
    ),
}
PROGRAMS = {
    "x.^2 + 3.*y.^2": x**2 + 3 * y**2,
    "1./x + 2.^-y + x.**2": 1 / x + 2**-y + x**2,
    "f = @(x,y) (x.^2).^3 ./ y; % a comment": x**6 / y,
    "@(x, y) x.^2 + ...\n  nthroot(-y, 3)": x**2 - y ** (1 / 3),
    "function z = f(x, y)\n  z = x.*y;\nend": x * y,
    "lambda x, y: x**2 + np.sin(y)": x**2 + sin(y),
    "f = lambda x,y : np.cbrt(x) * \\\n y  # a comment": x ** (1 / 3) * y,
    "def f(x: float, y: float) -> float:\n    return x / y": x / y,
    "`Math.sqrt(x) * Math.PI`": sqrt(x) * pi,
    "x(y) + x(1 - x) + pi(2) + sin(1) + x(2.5)": x * y + x * (1 - x) + 2 * pi + sin(1) + 2.5 * x,
}


def evaluate_at_xy(tree):
    return evaluate_nodes([tree], {"x": np.float64(x), "y": np.float64(y)})[0]


@pytest.mark.parametrize("text", LATEX | PROGRAMS)
def test_parse_formula_pasted_text_has_expected_value(text):
    expected = (LATEX | PROGRAMS)[text]
    assert evaluate_at_xy(parse_formula(text).tree) == pytest.approx(expected, rel=1e-13)


EQUIVALENT_FORMS = {
    r"\theta_1x_{1} - \theta_0": "θ1*x1 - θ0",
    r"J(\theta_1, \theta_0) = \theta_1^2 + \theta_{0}": "f(θ1, θ0) = θ1^2 + θ0",
    r"f(\mathbf{x}) = x_1x_2 + {x}_{1}^2 + x^2_2": "x1*x2 + x1^2 + x2^2",
    r"\mathcal{L}(w, b) = wb": "f(w, b) = w*b",
    r"\alpha\beta + \varepsilon x_{i}y": "α*β + ε*x_i*y",
    r"\hat{y} - \hat y + v_{\text{max}} + \text{rate}": "y_hat - y_hat + v_max + rate",
    r"\sigma\sqrt{2\pi} + \lambda x": "σ*sqrt(2*pi) + λ*x",
    "(x(1)-1)^2 + (x( 2 )-2)^2": "(x1-1)^2 + (x2-2)^2",
    "@(x) 100*(x(2)-x(1)^2)^2": "100*(x2-x1^2)^2",
    "fun = @(par) par(1)*par(2)": "f(par1, par2) = par1*par2",
    "theta(1) + 2theta(2)": "θ1 + 2θ2",
    "lambda v: v[1]**2 + 2*v[0]": "v1^2 + 2*v0",
    "lambda w, b: w[0]*w[1] + b": "f(w0, w1, b) = w0*w1 + b",
    "lambda b, a: a - b": "f(b, a) = a - b",
    "$w_ix_i + a~b$": "w_i*x_i + a*b",
    "lambda * x": "λ*x",
}


@pytest.mark.parametrize("text", EQUIVALENT_FORMS)
def test_parse_formula_pasted_names_match_plain_form(text):
    actual, expected = parse_formula(text), parse_formula(EQUIVALENT_FORMS[text])
    assert (actual.tree, actual.variables) == (expected.tree, expected.variables)


ERRORS = {
    r"\frac{1}{2} + \int x": ["position 15", r"“\int”"],
    r"\sum_{i=1}^n x_i^2": [r"\sum", "terms"],
    r"\|x\|^2": ["norm"],
    r"\max_x x^2": [r"\max_"],
    r"\begin{cases} x & x < 0 \\ 1 & x \ge 0 \end{cases}": ["where("],
    r"\cdot \left( x": ["never closed", "position 12"],
    r"\frac{x}": ["missing"],
    r"\frac{x}{0}": ["zero"],
    r"y + \sin x/2": ["position 5", "ambiguous"],
    r"\sin x (1 + y)": ["ambiguous"],
    r"\cos y e^{-x}": ["ambiguous"],
    r"\cos y \, x": ["ambiguous"],
    r"\sin x \sqrt{y}": ["ambiguous"],
    r"x + \sin": ["ambiguous"],
    r"\sin^{-1} x": ["arcsin"],
    r"\sigma(wx + b)": ["sigmoid"],
    r"x_{i+1}": ["index"],
    r"\mathcal{L}(w, b) = \alpha w": ["“α”"],
    "x^2 + x(1)": ["position 7", "x[1]", "x*1"],
    "3m(4)": ["m[4]", "m*4"],
    "x(1) + x(3)": ["x[1]"],
    "x1(2)": ["product"],
    "ax(1)": ["product"],
    "x(end)": ["index"],
    "x.^2.^3": ["MATLAB", "brackets"],
    r"\frac{d}{dx} x^2": ["derivative"],
    "lambda x: x if x > 0 else 0": ["where("],
    "x % 2": ["“%”"],
    "x'*x": ["“'”"],
    "lambda x: x + y": ["“y”"],
    "lambda x, a=1: a*x": ["a=1"],
    "@(x,y)\n  x.^2 +\n  y.^2 ? 1": ["line 3, position 8"],
}


@pytest.mark.parametrize("text", ERRORS)
def test_parse_formula_unsupported_or_ambiguous_text_names_cause(text):
    with pytest.raises(InputError) as error:
        parse_formula(text)
    assert [part for part in ERRORS[text] if part not in str(error.value)] == []


GRADIENT_LABELS = {
    "2x1; 4x2": ["", ""],
    "dx1 = 2x1\ndx2 = 4x2": ["dx1", "dx2"],
    "g = [a = 2x1, b = 4x2]": ["a", "b"],
    "g(1) = 2*x(1); g(2) = 4*x(2);": ["g(1)", "g(2)"],
    "@(x) [2*x(1); 4.*x(2)]": ["", ""],
    "grad = lambda x: np.array([2*x[1], 4*x[2]])": ["", ""],
    r"\nabla f = \begin{pmatrix} 2x_1 \\ 4x_2 \end{pmatrix}": ["", ""],
    r"$\nabla f(x) = \left(2x_1,\, 4x_2\right)$": ["", ""],
    r"\frac{\partial f}{\partial x_1} = 2x_1, \quad \frac{df}{dx_{2}} = 4x_2": [
        "∂f/∂x_1",
        "df/dx_{2}",
    ],
}


@pytest.mark.parametrize("text", GRADIENT_LABELS)
def test_parse_gradient_pasted_text_gives_components_and_labels(text):
    components = parse_gradient(text)
    assert [each.tree for each in components] == [parse_formula(f).tree for f in ("2x1", "4x2")]
    assert [each.label for each in components] == GRADIENT_LABELS[text]


@pytest.mark.parametrize(
    "text",
    [
        r"v \leftarrow v + g^2 \\ x \gets x - \frac{\eta g}{\sqrt{v}}",
        "v = v + g.^2; x = x - eta.*g./sqrt(v);",
    ],
)
def test_parse_statements_pasted_rule_matches_plain_form(text):
    assert parse_statements(text) == parse_statements("v = v + g^2; x = x - η*g/sqrt(v)")


@settings(max_examples=150, derandomize=True)
@given(generate_trees())
def test_parse_formula_own_latex_round_trips(tree):
    text, expected = format_latex(tree), evaluate_at_xy(tree)
    assume(r"\cdots" not in text and abs(expected) < 1e9)
    try:
        formula = parse_formula(f"f(x, y) = {text}")
    except InputError as error:  # a constant such as asin(2) in a branch that min or max drops
        assume("undefined" not in str(error) and "zero" not in str(error))
        raise
    assert evaluate_at_xy(formula.tree) == pytest.approx(expected, rel=1e-9, abs=1e-12)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(generate_trees(sorted({*NUMERIC_OPS} - {"min", "max", "abs", "sign", "floor", "relu"})))
def test_parse_formula_sympy_latex_has_sympy_value(tree):
    assume(abs(evaluate_at_xy(tree)) < 1e6)
    expression = to_sympy(tree)
    assume(not expression.has(sp.I, sp.zoo, sp.oo, sp.nan))
    expected = complex(expression.subs({"x": x, "y": y})).real
    actual = evaluate_at_xy(parse_formula(f"f(x, y) = {sp.latex(expression)}").tree)
    assert actual == pytest.approx(expected, rel=1e-7, abs=1e-9)
