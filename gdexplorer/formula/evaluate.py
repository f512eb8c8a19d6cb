"""Evaluation of formulas on numbers, arrays or tracers, and extraction of their constants."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np

from gdexplorer.formula.primitives import PRIMITIVES, Numeric
from gdexplorer.formula.tree import ZERO, Node, apply_op, make_symbol, topological_sort

MAX_EXPANDED_EXPONENT = 8


def is_small_integer_exponent(exponent: Node) -> bool:
    """Return whether a power is computed by multiplication, which is fast and reproducible."""
    return exponent.op == "number" and exponent.value in range(1, MAX_EXPANDED_EXPONENT + 1)


def evaluate_nodes(roots: Sequence[Node], bindings: Mapping[str, Numeric]) -> list[Numeric]:
    """Return the value of each root, given a value for every symbol: NaN outside the domain."""
    values: dict[Node, Numeric] = {}
    with np.errstate(all="ignore"):
        for node, dead_nodes in _build_schedule(tuple(roots)):
            if node.op == "name":
                values[node] = bindings[node.label]
            elif not node.args:
                values[node] = node.value
            elif node.op == "pow" and is_small_integer_exponent(node.args[1]):
                values[node] = exponentiate(values[node.args[0]], int(node.args[1].value))
            else:
                values[node] = PRIMITIVES[node.op].compute(*(values[arg] for arg in node.args))
            for dead_node in dead_nodes:
                del values[dead_node]
    return [values[root] for root in roots]


def exponentiate(base: Numeric, exponent: int) -> Numeric:
    """Raise `base` to a positive integer power by repeated squaring."""
    if exponent == 1:
        return base
    half = exponentiate(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def extract_constants(
    roots: Sequence[Node], variables: Collection[str]
) -> tuple[list[Node], dict[str, float]]:
    """Replace each subexpression that reads none of `variables` by a new symbol.

    Formulas that differ only in their numbers then have the same graph, and share machine code.
    Small integer exponents stay, because they are compiled as multiplications.

    Returns
    -------
    roots
        The rewritten formulas.
    constants
        The value of each new symbol.
    """
    rewritten: dict[Node, Node] = {}
    constants: dict[str, float] = {}

    def get_or_extract(node: Node) -> Node:
        if node in rewritten:
            return rewritten[node]
        label = f"number {len(constants)}"
        constants[label] = float(evaluate_nodes([node], {})[0]) if node.args else node.value
        return make_symbol(label)

    for node in topological_sort(roots):
        if node.op == "name" and node.label in variables:
            rewritten[node] = node
        elif node.op == "pow" and node.args[0] in rewritten and _is_static_exponent(node.args[1]):
            rewritten[node] = apply_op("pow", rewritten[node.args[0]], node.args[1])
        elif any(arg in rewritten for arg in node.args):
            rewritten[node] = apply_op(node.op, *map(get_or_extract, node.args))
    return [get_or_extract(root) for root in roots], constants


def _is_static_exponent(exponent: Node) -> bool:
    return is_small_integer_exponent(exponent) or exponent is ZERO


@lru_cache(maxsize=64)
def _build_schedule(roots: tuple[Node, ...]) -> list[tuple[Node, list[Node]]]:
    """Order the nodes, each with the operands that it is the last to use, which can be freed."""
    order = topological_sort(roots)
    last_user = {arg: node for node in order for arg in node.args}
    dead_nodes: dict[Node, list[Node]] = {node: [] for node in order}
    for arg in last_user.keys() - roots:
        dead_nodes[last_user[arg]].append(arg)
    return list(dead_nodes.items())
