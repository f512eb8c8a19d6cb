"""Location of the operation that makes a formula undefined at a point."""

from dataclasses import dataclass

import numpy as np

from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import topological_sort
from gdexplorer.problems.problem import Problem

_MAX_ROWS = 2_000
_PARTIAL_OPERATIONS = {
    "ln",
    "log10",
    "log2",
    "sqrt",
    "asin",
    "acos",
    "acosh",
    "atanh",
    "div",
    "pow",
}


@dataclass(frozen=True)
class DomainViolation:
    """An operation, and an argument of it that lies outside its domain."""

    operation: str
    argument: float


def find_domain_error(problem: Problem, point: np.ndarray) -> DomainViolation | None:
    """Return the formula's first undefined operation at `point`. An overflow is not one."""
    fit = problem.fit
    tree, bindings = problem.tree, dict(zip(problem.variables, point, strict=True))
    if fit and fit.model.is_dense:  # of its operations, only a typed activation can be undefined
        if not (fit.model.activation and fit.model.activation.is_custom):
            return None
        layers = fit.compute_layers(point, fit.x[:_MAX_ROWS])[:-1]
        tree, bindings = (
            fit.model.activation.tree,
            {"z": np.hstack([each.pre_activations for each in layers])},
        )
        fit = None
    elif fit:
        tree = fit.row_loss
    for node in topological_sort([tree] if tree else []):
        if node.op not in _PARTIAL_OPERATIONS:
            continue
        nodes = [node, *node.args]
        if fit:
            values = fit.evaluate_per_row(nodes, point, fit.x, fit.y)
        else:
            values = evaluate_nodes(nodes, bindings)
        result, *arguments = np.broadcast_arrays(*map(np.atleast_1d, values))
        argument = arguments[-1 if node.op == "div" else 0]
        is_undefined = ~np.isfinite(result) & np.isfinite(arguments).all(axis=0)
        if node.op in ("div", "pow"):
            is_undefined &= np.isnan(result) | (argument == 0)
        if is_undefined.any():
            return DomainViolation(node.op, float(argument[is_undefined][0]))
    return None
