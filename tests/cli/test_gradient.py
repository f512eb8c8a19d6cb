import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import pytest
from hypothesis import assume, given, settings

from gdexplorer.cli.main import main
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.text import format_text
from gdexplorer.formula.tree import find_symbol_names, topological_sort
from gdexplorer.problems.losses import LOSSES
from tests.formula.oracle import generate_trees

CHAIN = "--function '(a*b + c)*f' --start 2,-3,10,-2"


@pytest.fixture(scope="module")
def run_command():
    """Return a function that runs a command line: (exit status, output)."""

    def run(command_line):
        output = StringIO()
        with redirect_stdout(output), redirect_stderr(output), pytest.raises(SystemExit) as status:
            main(shlex.split(command_line))
        return status.value.code, output.getvalue()

    return run


def check_printed_gradient(run_command, options):
    gradient = json.loads(run_command(f"gradient {options} --json")[1])["gradient"]
    text = shlex.quote("; ".join(gradient.values()))
    status, output = run_command(f"check {options} --gradient {text}")
    assert status == 0, (gradient, output)


def test_gradient_json_has_partials_and_nodes(run_command):
    report = json.loads(run_command("gradient --function '(x-1)^2' --start 4 --json")[1])
    assert report["gradient"] == {"x": "2(x - 1)"}
    nodes = [(node["expression"], node["value"], node["gradient"]) for node in report["nodes"]]
    assert nodes == [("x", 4, 6), ("x - 1", 3, 6), ("(x - 1)^2", 9, 1)]


def test_gradient_text_names_objective_apart_from_variable_f(run_command):
    lines = [" ".join(line.split()) for line in run_command(f"gradient {CHAIN}")[1].splitlines()]
    assert lines[:4] == ["∂L/∂a = b*f", "∂L/∂b = a*f", "∂L/∂c = f", "∂L/∂f = a*b + c"]
    assert lines[-3:] == ["−6 −2 q1 = a*b", "4 −2 q2 = q1 + c", "−8 1 L = q2*f"]


def test_gradient_of_line_is_sum_over_rows(run_command):
    report = json.loads(run_command("gradient --data iris --l2 0.25 --row 150 --json")[1])
    assert report["gradient"] == {"θ0": "2mean(h - y)", "θ1": "2mean((h - y)*x) + 0.5θ1"}
    values = {node["name"]: node["value"] for node in report["nodes"]}
    assert (values["x"], values["y"], values["L"]) == (5.1, 1.8, pytest.approx(1.8**2))


def test_gradient_of_large_network_prints_only_layer_equations(run_command):
    status, output = run_command("gradient --data xor --model network --hidden 40,40 --loss mse")
    assert status == 0
    assert "δ[3] = 2(h - y)" in output
    assert "φ′(z) = 1 - tanh(z)^2" in output
    assert "∂J/∂W[l] = mean(δ[l] a[l-1]ᵀ)" in output
    assert "computation graph" not in output


def test_gradient_json_gives_null_for_undefined_number(run_command):
    report = json.loads(run_command("gradient --function 'sqrt(x)' --start 0 --json")[1])
    assert report["nodes"][0]["gradient"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--data iris --row 151", "from 1 to 150"),
        ("--function x^2 --row 1", "left out for a function"),
        (f"--function {'cbrt(' * 30}x{')' * 30}".replace("(", r"\(").replace(")", r"\)"), "long"),
    ],
)
def test_gradient_with_invalid_input_exits_with_message(run_command, options, message):
    status, output = run_command(f"gradient {options}")
    assert status == 2
    assert message in output


@pytest.mark.parametrize(
    "options",
    [
        CHAIN,
        "--function ackley",
        "--function '3 - (x - 1)^2' --maximize",
        "--function 'max(x, y)^2 + relu(x - y)' --start 1,1",
        "--function 'f(e, rate) = e*rate^2 + exp(e)'",
        *(f"--data iris --loss {name}" for name in LOSSES),
        "--data iris --sum --l2 0.5 --standardize",
        "--data iris --model 'm*x + b'",
        "--data iris --model 'L/(1 + exp(-k*(x - h)))' --start 2,1,2",
        "--data iris --x sepal_length --x petal_length --model 'a*petal_length^b + sepal_length'",
        "--data xor --model network --hidden 8",
        "--data xor --model network --hidden 2,2 --activation relu --loss mse",
        "--data iris --y species --x petal_length --x petal_width",
        "--data iris --y species --x petal_length --model network --hidden 2 --l2 0.1",
    ],
)
def test_printed_gradient_passes_check(run_command, options):
    check_printed_gradient(run_command, options)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(generate_trees())
def test_printed_gradient_of_generated_formula_passes_check(run_command, tree):
    values = evaluate_nodes(topological_sort([tree]), {"x": 0.37, "y": 0.81})
    assume(find_symbol_names(tree) and all(1e-6 < abs(value) < 1e6 for value in values))
    options = f"--function 'f(x, y) = {format_text(tree)}' --start 0.37,0.81"
    check_printed_gradient(run_command, options)
