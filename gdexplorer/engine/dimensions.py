"""Dimensional analysis of a custom model, which tells the likely scale of each parameter.

In `a*exp(-k*x) + c`, the exponent is dimensionless and the sum has the unit of y. So k has the unit
1/x, and a and c have the unit y.
"""

import numpy as np

from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.tree import Node, find_symbol_names, topological_sort
from gdexplorer.problems.models import Model

_SAME_UNIT_OPS = ("add", "sub", "neg", "abs", "min", "max", "relu", "lt", "le", "gt", "ge", "eq")


def infer_unit_exponents(model: Model) -> np.ndarray:
    """Return, for each parameter, the exponent of each feature's unit and then of y's unit.

    Each operation adds linear equations in the exponents. An equation that contradicts earlier
    ones is ignored, so `log(x + c)` still gives c the unit of x. Exponents that the equations leave
    open are as near to zero as possible.
    """
    symbols = (*model.parameters, *model.features)
    parameter_count, basis = len(model.parameters), np.eye(len(symbols) + 1)
    dimensionless = np.zeros(len(basis))
    units: dict[Node, np.ndarray] = {}  # as exponents of the parameters, the features and y
    equations: list[np.ndarray] = []
    for node in topological_sort([model.prediction]):
        operands = [units[argument] for argument in node.args]
        if node.op == "name":
            units[node] = basis[symbols.index(node.label)]
        elif node.op in ("mul", "div"):
            units[node] = operands[0] + operands[1] * (1 if node.op == "mul" else -1)
        elif node.op == "sqrt":
            units[node] = operands[0] / 2
        elif node.op == "pow":
            # A fitted exponent is taken to be 1, which keeps the c of (x/c)^b in the unit of x.
            is_constant = not find_symbol_names(node.args[1])
            power = float(evaluate_nodes(node.args[1:], {})[0]) if is_constant else 1.0
            units[node] = operands[0] * (power if abs(power) < np.inf else 1.0)
            equations.append(operands[1])
        elif node.op in (*_SAME_UNIT_OPS, "where"):
            units[node], *others = operands[node.op == "where" :]
            equations += [other - units[node] for other in others]
        else:  # a number, or a transcendental function of dimensionless arguments
            units[node] = dimensionless
            equations += operands
    equations.append(units[model.prediction] - basis[-1])

    # Gram–Schmidt on the parameters' part keeps the equations that are independent.
    rows = np.zeros((0, len(basis)))
    for equation in equations:
        residual = equation - equation[:parameter_count] @ rows[:, :parameter_count].T @ rows
        if (norm := np.linalg.norm(residual[:parameter_count])) > 1e-9:
            rows = np.vstack([rows, residual / norm])
    return np.round(-rows[:, :parameter_count].T @ rows[:, parameter_count:], 9)
