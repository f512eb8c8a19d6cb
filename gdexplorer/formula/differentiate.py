"""Exact derivatives of formulas, by reverse-mode automatic differentiation (backpropagation).

One backward pass gives every partial derivative as a formula, and together they are never more than
a few times the size of the original.
"""

from collections.abc import Sequence

from gdexplorer.formula.primitives import PRIMITIVES
from gdexplorer.formula.tree import ONE, ZERO, Node, apply_op, topological_sort

BRANCHING_OPS = ("where", "min", "max", "relu")


def build_gradient(f: Node, inputs: Sequence[Node]) -> tuple[Node, ...]:
    """Return ∂f/∂input for each of `inputs`, which are symbols or any other nodes of `f`."""
    order = topological_sort([f])
    depends_on_inputs = set(inputs)
    for node in order:
        if not depends_on_inputs.isdisjoint(node.args):
            depends_on_inputs.add(node)

    adjoints = {f: ONE}
    inside_branch: set[Node] = set()
    for node in reversed(order):
        adjoint = adjoints.get(node, ZERO)
        if adjoint is ZERO or not node.args:
            continue
        cotangents = PRIMITIVES[node.op].vjp(adjoint, node, *node.args)
        if node in inside_branch or node.op in BRANCHING_OPS:
            inside_branch.update(node.args)
        for arg, cotangent in zip(node.args, cotangents, strict=True):
            if arg not in depends_on_inputs:
                continue
            if node in inside_branch and cotangent not in (adjoint, ZERO):
                # A branch that is not taken must contribute 0, even where it is NaN. A cotangent
                # that evaluates to 0 stays in the graph, because its own derivative may not be 0.
                if_defined = apply_op("where", apply_op("eq", cotangent, 0), cotangent, 0)
                cotangent = apply_op("where", apply_op("eq", adjoint, 0), if_defined, cotangent)
            adjoints[arg] = adjoints.get(arg, ZERO) + cotangent
    return tuple(adjoints.get(node, ZERO) for node in inputs)


def build_hessian_vector_product(
    f: Node, inputs: Sequence[Node], direction: Sequence[Node]
) -> tuple[Node, ...]:
    """Return H·direction, as the gradient of the directional derivative (Pearlmutter, 1994)."""
    return build_gradient(_build_dot_product(build_gradient(f, inputs), direction), inputs)


def build_gauss_newton_product(
    loss: Node, prediction: Node, inputs: Sequence[Node], direction: Sequence[Node]
) -> tuple[Node, ...]:
    """Return (∂²loss/∂h²)(∇h·direction)∇h, where h is `prediction`, a node of `loss`.

    This is the generalized Gauss–Newton matrix times `direction` (Schraudolph, 2002).
    """
    (curvature,) = build_hessian_vector_product(loss, [prediction], [ONE])
    jacobian = build_gradient(prediction, inputs)
    factor = curvature * _build_dot_product(jacobian, direction)
    return tuple(factor * partial for partial in jacobian)


def _build_dot_product(left: Sequence[Node], right: Sequence[Node]) -> Node:
    return sum((a * b for a, b in zip(left, right, strict=True)), ZERO)
