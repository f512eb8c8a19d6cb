import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.names import canonicalize_name
from gdexplorer.formula.parse import parse_formula, parse_gradient, parse_model, parse_statements
from gdexplorer.formula.tree import apply_op, make_number, make_symbol

x, y = 0.7, 1.9


def parse_gradient_trees(text):
    return tuple(component.tree for component in parse_gradient(text))


def parse_tree(text):
    return parse_formula(text).tree


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f(x, y) = (x − 1)² + 5(y + 2)²", (x - 1) ** 2 + 5 * (y + 2) ** 2),
        ("-x^2", -(x**2)),
        ("y^x^2", y ** (x**2)),
        ("x**-2", x**-2),
        ("x⁻² + y¹⁰ + eˣy", x**-2 + y**10 + math.exp(x) * y),
        ("x - y - 1", x - y - 1),
        ("x/y/2*3", x / y / 2 * 3),
        ("xy^2 + 3x^2y", x * y**2 + 3 * x**2 * y),
        ("x(x-1)(y+1)", x * (x - 1) * (y + 1)),
        ("xy(x+y)", x * y * (x + y)),
        ("2·x × y ÷ 3", 2 * x * y / 3),
        ("1/(2x) + (1/2)x + ½y", 1 / (2 * x) + x / 2 + y / 2),
        ("1e-2x + .5y + 2.", 0.01 * x + 0.5 * y + 2),
        ("2e^x - 2e - x", 2 * math.exp(x) - 2 * math.e - x),
        ("e^-x^2 + e^x sin(y)", math.exp(-(x**2)) + math.exp(x) * math.sin(y)),
        ("2pix + π", 2 * math.pi * x + math.pi),
        ("||x| - y||y|", abs(x - y) * y),
        ("|x - 2*|y||", abs(x - 2 * y)),
        ("√x + √(x + y)y", math.sqrt(x) + math.sqrt(x + y) * y),
        ("Sin(x)COS(y)", math.sin(x) * math.cos(y)),
        ("sin²(x) + cos^2(y)", math.sin(x) ** 2 + math.cos(y) ** 2),
        ("sec(x) + csc(x) + cot(y)", 1 / math.cos(x) + 1 / math.sin(x) + 1 / math.tan(y)),
        ("log(x) + log10(y) + log_2(y)", math.log(x) + math.log10(y) + math.log2(y)),
        ("np.power(x, 3) + np.square(y) + np.maximum(x, y)", x**3 + y**2 + y),
        ("np.arctan(x) + math.asinh(y) * np.pi", math.atan(x) + math.asinh(y) * math.pi),
        ("max(0,5x)", 5 * x),
        ("where(x < y, 1, 2) + where(x ≥ y, 10, 20)", 21),
        ("[x + 1]^{2}", (x + 1) ** 2),
        ("z = x + y  # a plane", x + y),
        ("def func(x, y):\n    return x * y", x * y),
        ("𝑥 + 𝑦", x + y),
    ],
)
def test_parse_formula_valid_text_has_expected_value(text, expected):
    assert evaluate_nodes([parse_tree(text)], {"x": x, "y": y})[0] == pytest.approx(
        expected, rel=1e-13
    )


def test_parse_formula_identities_are_not_simplified():
    assert parse_tree("1*x + -0") is apply_op(
        "add", apply_op("mul", 1, make_symbol("x")), apply_op("neg", 0)
    )


@pytest.mark.parametrize(
    ("text", "variables", "is_declared"),
    [
        ("x10 + x2 + a", ("a", "x2", "x10"), False),
        ("f(w, b) = b + w", ("w", "b"), True),
        ("f(x, y) = x", ("x", "y"), True),
        ("f(lr, e) = lr*e", ("lr", "e"), True),
        ("J(theta_1, θ0) = θ₀ + theta[1]", ("θ1", "θ0"), True),
        ("J(θ) = θ1 + θ0", ("θ0", "θ1"), False),
        ("return x[1] + x[0]", ("x0", "x1"), False),
        ("x1x2 + x_1x_3", ("x1", "x2", "x3"), False),
        ("rate + abc + x_max", ("a", "b", "c", "rate", "x_max"), False),
        ("lambda + beta1 + µ + mu", ("β1", "λ", "μ"), False),
        ("xᵢ + xᵏ", ("k", "x", "x_i"), False),
    ],
)
def test_parse_formula_variables_are_in_declared_or_natural_order(text, variables, is_declared):
    formula = parse_formula(text)
    assert (formula.variables, formula.is_declared) == (variables, is_declared)


def test_canonicalize_name_alternative_spellings_are_equal():
    assert {
        canonicalize_name(fragment) for fragment in ("theta_0", "theta0", "θ₀", "theta[0]", "θ_{0}")
    } == {"θ0"}


def test_parse_formula_known_names_keep_spelling_and_are_not_split():
    assert parse_formula("β1 + beta_1*lr", ("beta1", "lr")).variables == ("beta1", "lr")
    assert parse_formula("f(x) = lr*x", ("lr",)).variables == ("x",)


@pytest.mark.parametrize(
    ("text", "fragments"),
    [
        ("2 + sinx", ["position 5", "sin(x)"]),
        ("cos2x", ["cos(2x)"]),
        ("sin x", ["sin(x)"]),
        ("xsin(x)", ["x*sin("]),
        ("1/2x", ["position 4", "1/(2x)", "(1/2)*x"]),
        ("x/2(y+1)", ["two things"]),
        ("e^2x", ["e^(2x)", "(e^2)*x"]),
        ("3e^-xy", ["3e^(-xy)"]),
        ("√2x", ["√(2x)"]),
        ("x³^2", ["brackets"]),
        ("sin^-1(x)", ["arcsin"]),
        ("sin⁻¹(x)", ["arcsin"]),
        ("sinus(x)", ["sinus", "“sin”"]),
        ("erf(x)", ["no function “erf”"]),
        ("sum(x)", ["gradient"]),
        ("np.linalg(x)", ["linalg"]),
        ("(x+1^2", ["position 1", "“)”"]),
        ("x)", ["never opened"]),
        ("(x]", ["never closed"]),
        ("|x - 2|y||", ["abs()"]),
        ("0,5x", ["decimal comma", "0.5"]),
        ("sin(0,5x)", ["decimal comma"]),
        ("x, y", ["comma"]),
        ("max(x)", ["2 arguments"]),
        ("x 2", ["x*2"]),
        ("x^2\ny^2", ["line 2", "operator"]),
        ("x +", ["after “+”"]),
        ("x * * y", ["before “*”"]),
        ("x[i]", ["index"]),
        ("x < 1", ["where"]),
        ("(x < 1)*x", ["where"]),
        ("where(x, 1, 2)", ["comparison"]),
        ("x^2 + y^2 = 1", ["“=”"]),
        ("f(x) = x + y", ["“y”", "f(x, y)"]),
        ("f(x, x) = x", ["twice"]),
        ("f(2) = x", ["variable"]),
        ("", ["missing"]),
        ("5", ["no variable"]),
        ("x + 9^9^9", ["9^9^9", "too large"]),
        ("1e999x", ["1e999"]),
        ("x + 1/0", ["infinite"]),
        ("x/(1-1)", ["zero"]),
        ("x + sqrt(-1)", ["undefined"]),
        ("x + csc(0)", ["infinite"]),
        ("x + np.inf", ["inf"]),
        ("open('notes.txt').read()", ["open"]),
        ("x.real", ["“.”"]),
        ("x+" * 1000 + "x", ["2,000"]),
        ("(" * 101 + "x" + ")" * 101, ["depth", "100"]),
        ("-" * 1999 + "x", ["depth"]),
        ("x^" * 999 + "x", ["depth"]),
        ("+".join(f"x{i}" for i in range(21)), ["21", "20"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_parse_formula_invalid_text_names_cause(text, fragments):
    with pytest.raises(InputError) as error:
        parse_formula(text)
    assert [fragment for fragment in fragments if fragment not in str(error.value)] == []
    assert error.value.field == ""


def test_parse_formula_at_limits_succeeds():
    assert evaluate_nodes([parse_tree("x+" * 999 + "x")], {"x": 1.0}) == [1000]
    assert parse_tree("(" * 100 + "x" + ")" * 100) is make_symbol("x")
    assert len(parse_formula("+".join(f"x{i}" for i in range(20))).variables) == 20


@pytest.mark.parametrize("header", ["", "f(x) =", "h(x) =", "y =", "y_hat =", "ŷ =", "h_θ(x) ="])
def test_parse_model_header_is_ignored(header):
    model = parse_model(f"{header} b1*x^b2", ("x",))
    assert (model.tree, model.variables) == (parse_tree("b1*x^b2"), ("b1", "b2", "x"))


@pytest.mark.parametrize(
    "text",
    [
        "2x; max(x, y)",
        "2x\nmax(x, y);",
        "2x, max(x, y)",
        "dx = 2x; ∂f/∂y = max(x, y)",
        "[2x, max(x, y)]",
        "∇f(x, y) = (2x, max(x, y))",
        "return np.array([2*x,\n  np.maximum(x, y)])",
        "def gradient(x):\n    return np.array([2*x, max(x, y)])",
    ],
)
def test_parse_gradient_each_list_form_gives_same_components(text):
    assert parse_gradient_trees(text) == (parse_tree("2x"), parse_tree("max(x, y)"))


@pytest.mark.parametrize("text", ["(x)(y)", "(x*y)", "[x*y]", "np.array([x*y])"])
def test_parse_gradient_bracketed_expression_is_one_component(text):
    assert parse_gradient_trees(text) == (parse_tree("x*y"),)


def test_parse_gradient_sum_and_mean_are_reductions():
    error = apply_op("sub", make_symbol("y"), make_symbol("y_hat"))
    assert parse_gradient_trees("-2/n * sum(y - y_hat); np.mean(y - ŷ)/(2m)") == (
        apply_op("mul", parse_tree("-2/n"), apply_op("sum", error)),
        apply_op("div", apply_op("mean", error), parse_tree("2m")),
    )


@pytest.mark.parametrize(("text", "fragment"), [(" ; ", "empty"), ("0,5x; y", "decimal comma")])
def test_parse_gradient_invalid_text_names_cause(text, fragment):
    with pytest.raises(InputError, match=fragment):
        parse_gradient(text)


def test_parse_statements_each_assignment_form_gives_target_and_tree():
    rule = "start p = 1  # before; the run\nx -= step*vm; vm ← 0.9vm + g\n\np *= β1 + 1"
    actual = [
        (s.target, s.tree, s.is_initializer) for s in parse_statements(rule, ("step", "beta1"))
    ]
    assert actual == [
        ("p", make_number(1), True),
        ("x", parse_formula("x - step*vm", ("vm",)).tree, False),
        ("vm", parse_formula("0.9vm + g", ("vm",)).tree, False),
        ("p", parse_formula("p*(beta1 + 1)", ("beta1",)).tree, False),
    ]


@pytest.mark.parametrize(
    ("text", "fragment"),
    [("", "empty"), ("v = g\nx - v", "line 2"), ("sin = 1", "function"), ("x =", "missing")],
)
def test_parse_statements_invalid_text_names_cause(text, fragment):
    with pytest.raises(InputError, match=fragment):
        parse_statements(text)


def test_parse_formula_concurrent_calls_give_correct_trees():
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(parse_tree, [f"{i}x" for i in range(200)]))
    assert actual == [apply_op("mul", i, make_symbol("x")) for i in range(200)]


FRAGMENTS = (
    "x y e pi θ _ 1 0 2.5 9e9 + - * / ^ ** ( ) ( ) [ ] { } | , ; = < ≥ ² ⁻ ⁽ ⁾ ˣ ₀ √ ½ . # ŷ "
    "sin( max( where( sum( sec np. array( f(x)= return start += ← "
    r"\frac \sqrt \sin \left \right \cdot \theta \text \\ \ & $ .^ @( lambda : (1)"
)
TEXTS = st.text(max_size=12) | st.lists(st.sampled_from([*FRAGMENTS.split(), " ", "\n"])).map(
    "".join
)


@settings(max_examples=600)
@given(TEXTS)
def test_parsers_random_text_returns_or_raises_input_error(text):
    for parse in (parse_formula, parse_model, parse_gradient, parse_statements):
        with suppress(InputError):
            assert parse(text)
