"""Properties that follow from the structure of a formula: polynomial degree and smoothness."""

import math
from collections.abc import Collection

from gdexplorer.formula.tree import Node, topological_sort

_PIECEWISE_OPS = ("where", "min", "max", "abs", "sign", "floor", "relu")


def compute_degree(root: Node, variables: Collection[str]) -> float:
    """Return an upper bound on the degree of `root` in `variables`: ∞ unless it is a polynomial."""
    return _compute_degrees(root, variables)[root]


def has_piecewise_op(root: Node, variables: Collection[str]) -> bool:
    """Return whether abs, max, where or a similar operation depends on any of `variables`."""
    degrees = _compute_degrees(root, variables)
    return any(degree and node.op in _PIECEWISE_OPS for node, degree in degrees.items())


def _compute_degrees(root: Node, variables: Collection[str]) -> dict[Node, float]:
    degrees: dict[Node, float] = {}
    variables = set(variables)
    for node in topological_sort([root]):
        operands = [degrees[arg] for arg in node.args]
        if not any(operands):
            degrees[node] = float(node.op == "name" and node.label in variables)
        elif node.op in ("add", "sub", "neg") or (node.op == "div" and not operands[1]):
            degrees[node] = max(operands)
        elif node.op == "mul":
            degrees[node] = sum(operands)
        elif node.op == "pow" and _is_positive_integer(node.args[1]):
            degrees[node] = operands[0] * node.args[1].value
        else:
            degrees[node] = math.inf
    return degrees


def _is_positive_integer(node: Node) -> bool:
    return node.op == "number" and node.value >= 1 and node.value.is_integer()
