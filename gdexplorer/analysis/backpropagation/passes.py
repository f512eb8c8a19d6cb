"""The forward and backward passes through a computation graph, in numbers."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gdexplorer.analysis.backpropagation.graph import ComputationGraph, Role, get_operand_label
from gdexplorer.formula.differentiate import BRANCHING_OPS, build_gradient
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import Node, make_symbol


@dataclass(frozen=True, eq=False)
class Passes:
    """The numbers of every vertex of `graph`, by the vertex's index.

    Attributes
    ----------
    local_derivatives
        The partial derivative of each vertex with respect to each of its operands.
    gradients
        The derivative of the last vertex with respect to each vertex.
    needs_gradient
        Whether a vertex is a parameter, or depends on one.
    is_in_branch
        Whether a vertex is read by a piecewise operation, directly or not.
    """

    graph: ComputationGraph
    values: list[float]
    local_derivatives: list[list[float]]
    gradients: list[float]
    needs_gradient: list[bool]
    is_in_branch: list[bool]

    def compute_contribution(self, index: int, upstream: float, local: float) -> float:
        """Return upstream × local at a vertex. A branch that is not taken gives 0, never NaN."""
        if local == 0 and self.graph.vertices[index].formula.op in BRANCHING_OPS:
            return 0.0
        return 0.0 if upstream == 0 and self.is_in_branch[index] else upstream * local


def run_passes(graph: ComputationGraph, point: np.ndarray, row: int = 0) -> Passes:
    """Evaluate `graph` at `point`, in working units, and for a fit on training row `row`."""
    problem, vertex_count = graph.problem, len(graph.vertices)
    inputs = dict(zip(problem.variables, point, strict=True))
    if fit := problem.fit:
        inputs.update(zip(fit.model.features, fit.inputs[row], strict=True))
        inputs["y"] = fit.y[row] + fit.is_multiclass  # a softmax's classes count from 1
    passes = Passes(graph, [], [], [0.0] * vertex_count, [], [False] * vertex_count)
    for vertex in graph.vertices:
        if vertex.role is Role.OPERATION:
            bindings = {
                get_operand_label(position): passes.values[operand]
                for position, operand in enumerate(vertex.operands)
            }
            formulas = _append_derivatives(vertex.formula, len(vertex.operands))
            value, *derivatives = map(float, evaluate_nodes(formulas, bindings))
        else:
            value, derivatives = float(inputs[vertex.name]), []
        passes.values.append(value)
        passes.local_derivatives.append(derivatives)
        has_dependent_operand = any(passes.needs_gradient[each] for each in vertex.operands)
        passes.needs_gradient.append(vertex.role is Role.PARAMETER or has_dependent_operand)

    passes.gradients[-1] = 1.0
    for index, vertex in reversed(list(enumerate(graph.vertices))):
        upstream = passes.gradients[index]
        for operand, local in zip(vertex.operands, passes.local_derivatives[index], strict=True):
            passes.gradients[operand] += passes.compute_contribution(index, upstream, local)
            if passes.is_in_branch[index] or vertex.formula.op in BRANCHING_OPS:
                passes.is_in_branch[operand] = True
    return passes


@lru_cache(maxsize=512)
def _append_derivatives(formula: Node, operand_count: int) -> tuple[Node, ...]:
    operands = [make_symbol(get_operand_label(position)) for position in range(operand_count)]
    return formula, *build_gradient(formula, operands)
