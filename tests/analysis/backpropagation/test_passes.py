import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given, settings
from scipy.special import expit, log_softmax, softmax

from gdexplorer.analysis.backpropagation.blocks import (
    Paths,
    choose_open_groups,
    find_links,
    split_into_blocks,
)
from gdexplorer.analysis.backpropagation.graph import Role, build_computation_graph
from gdexplorer.analysis.backpropagation.passes import run_passes
from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.text import format_text
from gdexplorer.formula.tree import topological_sort
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem
from tests.formula.oracle import NUMERIC_OPS, generate_trees, to_sympy

RANDOM = np.random.RandomState(0)
FEATURES = RANDOM.normal(size=(6, 2))
SMOOTH_OPS = [op for op in NUMERIC_OPS if op not in ("floor", "sign", "min", "max")]


def run_formula(text, point):
    return run_passes(build_computation_graph(FormulaProblem(text)), np.array(point, float))


def get_by_name(passes, numbers):
    return {vertex.name: x for vertex, x in zip(passes.graph.vertices, numbers, strict=True)}


def list_links(passes, open_groups=()):
    blocks = split_into_blocks(passes.graph, open_groups)
    return [link for block in blocks for link in find_links(passes, block)]


def test_run_passes_on_product_of_sum_gives_textbook_numbers():
    passes = run_formula("(a*b + c)*f", [2, -3, 10, -2])
    assert passes.values == [2, -3, 10, -2, -6, 4, -8]
    assert passes.gradients == [6, -4, -2, 4, -2, -2, 1]


def test_paths_of_reused_variable_add_up():
    passes = run_formula("x*x + x", [3])
    paths = Paths(list_links(passes), 0, 2)
    assert sorted(math.prod(link.local for link in path) for path in paths) == [1, 3, 3]
    assert (paths.count, passes.gradients[0]) == (3, 7)


@pytest.mark.parametrize(
    ("text", "point", "expected"),
    [
        ("where(x < 0, -x, sqrt(x))", [-4], [-1]),  # the branch that is not taken is undefined
        ("sqrt(relu(x))", [-1], [0]),  # the upstream gradient is infinite
        ("max(x, y)", [1, 1], [0.5, 0.5]),
        ("f(x, y) = x", [5, 1], [1, 0]),
        ("f(x) = 3", [5], [0]),
        ("(x + y) + (x + y)^2 + sin(x + y)", [1, -1], [2, 2]),
    ],
)
def test_run_passes_in_special_case_gives_engine_convention(text, point, expected):
    assert run_formula(text, point).gradients[: len(point)] == expected


@settings(max_examples=100, deadline=None, derandomize=True)
@given(generate_trees(SMOOTH_OPS))
def test_run_passes_on_generated_formula_agrees_with_sympy_at_every_vertex(tree):
    point = {"x": 0.37, "y": 0.81}
    assume(all(1e-4 < abs(v) < 1e4 for v in evaluate_nodes(topological_sort([tree]), point)))
    passes = run_formula(f"f(x, y) = {format_text(tree)}", list(point.values()))
    assume(np.isfinite(passes.gradients).all())
    # Adding a symbol to each vertex makes its gradient an ordinary partial derivative.
    offsets, expressions = sp.symbols(f"e:{len(passes.values)}"), []
    for vertex, offset in zip(passes.graph.vertices, offsets, strict=True):
        operands = {sp.Symbol(f"#{k}"): expressions[i] for k, i in enumerate(vertex.operands)}
        formula = (
            sp.Symbol(vertex.name) if vertex.role is Role.PARAMETER else to_sympy(vertex.formula)
        )
        expressions.append(formula.xreplace(operands) + offset)
    bindings = {sp.Symbol(name): x for name, x in point.items()} | dict.fromkeys(offsets, 0)
    assert passes.values[-1] == pytest.approx(float(to_sympy(tree).subs(bindings)))
    assert passes.values == pytest.approx([float(each.subs(bindings)) for each in expressions])
    expected = [float(expressions[-1].diff(offset).subs(bindings)) for offset in offsets]
    assert passes.gradients == pytest.approx(expected, abs=1e-9)


def test_run_passes_on_logistic_row_gives_probability_error():
    y = np.array([0, 1, 1, 0, 1, 0])
    passes = run_passes(build_computation_graph(Fit(FEATURES, y)), np.array([0.5, -1, 2]), 2)
    p, gradients = expit(0.5 + FEATURES[2] @ [-1, 2]), get_by_name(passes, passes.gradients)
    assert passes.values[-1] == pytest.approx(-np.log(p))
    assert [gradients[f"θ{j}"] for j in range(3)] == pytest.approx((p - 1) * np.r_[1, FEATURES[2]])


@pytest.fixture
def network_passes():
    fit = Fit(FEATURES, [0, 1, 2, 0, 1, 2], "log-loss", "network", hidden=(4, 3), activation="tanh")
    point = np.random.RandomState(1).normal(size=fit.dimension)
    return run_passes(build_computation_graph(fit), point, 4), point


def test_run_passes_on_softmax_network_agrees_with_matrix_backpropagation(network_passes):
    passes, point = network_passes
    w1, w2, w3 = point[:12].reshape(4, 3), point[12:27].reshape(3, 5), point[27:].reshape(3, 4)
    a1 = np.tanh(w1 @ np.r_[1, FEATURES[4]])
    a2 = np.tanh(w2 @ np.r_[1, a1])
    h = w3 @ np.r_[1, a2]
    delta3 = softmax(h) - [0, 1, 0]
    delta2 = w3[:, 1:].T @ delta3 * (1 - a2**2)
    delta1 = w2[:, 1:].T @ delta2 * (1 - a1**2)
    pairs = (delta1, FEATURES[4]), (delta2, a1), (delta3, a2)
    expected = np.concatenate([np.outer(delta, np.r_[1, a]).ravel() for delta, a in pairs])
    values, gradients = get_by_name(passes, passes.values), get_by_name(passes, passes.gradients)
    assert values["L"] == pytest.approx(-log_softmax(h)[1])
    assert [values[f"a2_{j}"] for j in (1, 2, 3)] == pytest.approx(a2)
    assert [gradients[f"z1_{j}"] for j in (1, 2, 3, 4)] == pytest.approx(delta1)
    assert [gradients[name] for name in passes.graph.problem.variables] == pytest.approx(expected)


@pytest.mark.parametrize(
    "open_groups", [(), [("Layer 1",), ("Output",)], [("Layer 2",), ("Layer 2", "Unit 3")]]
)
def test_paths_through_closed_groups_add_up_to_gradient(network_passes, open_groups):
    passes, _ = network_passes
    links = list_links(passes, open_groups)
    for index, vertex in enumerate(passes.graph.vertices):
        if vertex.role is Role.PARAMETER:
            paths = list(Paths(links, index, len(passes.values) - 1))
            total = sum(math.prod(link.local for link in path) for path in paths)
            assert total == pytest.approx(passes.gradients[index])


def test_choose_open_groups_closes_units_of_larger_network(network_passes):
    graph = network_passes[0].graph
    blocks = split_into_blocks(graph, choose_open_groups(graph))
    assert sum(block.is_closed_group for block in blocks) == 4 + 3 + 3


def test_build_computation_graph_of_large_network_raises():
    with pytest.raises(InputError, match="1,000"):
        build_computation_graph(Fit(FEATURES, np.arange(6) / 2, model="network", hidden=(40, 40)))
