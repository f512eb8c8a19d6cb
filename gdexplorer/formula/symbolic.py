"""Partial derivatives as a person would write them.

They apply the chain rule to the graph that runs, with the derivatives that `PRIMITIVES` defines.
Unlike `build_gradient`, they have no guards against NaN, and are one-sided where max(0, u) ties.
"""

from collections.abc import Sequence

from gdexplorer.formula.primitives import PRIMITIVES
from gdexplorer.formula.simplify import simplify_formulas
from gdexplorer.formula.tree import ONE, ZERO, Node, apply_op, make_symbol, topological_sort

_LOGARITHM_BASES = {"log10": 10, "log2": 2}


def derive_partials(f: Node, variables: Sequence[str]) -> list[Node]:
    """Return the simplified ∂f/∂variable for each of `variables`."""
    order = topological_sort([f])
    partials = []
    for variable in variables:
        derivatives = {make_symbol(variable): ONE}
        for node in order:
            operands = [derivatives.get(arg, ZERO) for arg in node.args]
            if any(operand is not ZERO for operand in operands):
                derivatives[node] = _apply_chain_rule(node, operands)
        partials.append(derivatives.get(f, ZERO))
    has_decimals = any(node.op == "number" and not node.value.is_integer() for node in order)
    return simplify_formulas(partials, prefers_decimals=has_decimals)


def _apply_chain_rule(node: Node, derivatives: list[Node]) -> Node:
    """Return the derivative of `node`, given the derivative of each of its operands."""
    if node.op == "where":
        return apply_op("where", node.args[0], *derivatives[1:])
    if node.op == "relu":
        return apply_op("where", apply_op("gt", node.args[0], 0), derivatives[0], 0)
    if node.op in ("min", "max"):
        direction = -1 if node.args[0].op == "number" else 1  # max(0, u) tests u > 0, not 0 > u
        (u, v), (du, dv) = node.args[::direction], derivatives[::direction]
        selects_u, selects_v = ("lt", "gt") if node.op == "min" else ("gt", "lt")
        if v.op != "number":  # a symmetric run stays on the tie, so its derivative matters
            dv = apply_op("where", apply_op(selects_v, u, v), dv, (du + dv) / 2)
        return apply_op("where", apply_op(selects_u, u, v), du, dv)
    pairs = zip(_build_local_derivatives(node), derivatives, strict=True)
    return sum((local * derivative for local, derivative in pairs), ZERO)


def _build_local_derivatives(node: Node) -> tuple[Node, ...]:
    """Use the textbook form where a primitive's own is arranged for numerical accuracy."""
    u, v = node.args[0], node.args[-1]
    if node.op == "pow":
        return v * u ** (v - 1), node * apply_op("ln", u)
    if node.op == "sigmoid":
        return (node * (ONE - node),)
    if node.op == "sqrt":
        return (ONE / (node * 2),)
    if node.op in _LOGARITHM_BASES:
        return (ONE / (u * apply_op("ln", _LOGARITHM_BASES[node.op])),)
    return PRIMITIVES[node.op].vjp(ONE, node, *node.args)
