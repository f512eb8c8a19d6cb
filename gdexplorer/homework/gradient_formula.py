"""Parsing of a typed gradient into a function for each possible meaning of its notation."""

import re
from collections.abc import Sequence
from functools import partial, reduce
from itertools import product

import numpy as np

from gdexplorer.errors import InputError
from gdexplorer.formula.evaluate import evaluate_nodes
from gdexplorer.formula.parse import parse_gradient
from gdexplorer.formula.primitives import REDUCTIONS
from gdexplorer.formula.tree import (
    ONE,
    ZERO,
    Node,
    apply_op,
    find_symbol_names,
    make_number,
    make_symbol,
    replace_nodes,
    substitute_symbols,
    topological_sort,
)
from gdexplorer.homework.gradient import GradientFunction
from gdexplorer.homework.labels import bind_labels
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import Problem

_Definitions = dict[str, tuple[Node, ...]]  # the possible meanings of each name
_H_OF_X = re.compile(r"(?<![^\W\d])h(_?(θ|theta))? ?\(x(_i)?\)")  # the hypothesis, not a product
_PREDICTION_NAMES = ("h", "y_hat", "yhat", "y_pred", "ypred", "y_predicted")


def parse_gradient_candidates(text: str, problem: Problem) -> list[GradientFunction]:
    """Return every function that `text` may denote, or raise InputError if it is no gradient."""
    variables, fit = problem.variables, problem.fit
    definitions = _define_fit_names(fit) if fit else {}
    definitions |= {variable: (make_symbol(variable),) for variable in variables}
    if fit and "h" not in variables:
        text = _H_OF_X.sub(lambda match: "h".ljust(len(match[0])), text)  # keeps error positions
    components = parse_gradient(text, tuple(definitions))
    if len(components) != len(variables):
        raise InputError(
            f"The gradient needs one component for each variable ({', '.join(variables[:12])}): "
            f"{len(variables)}, not {len(components)}. Put semicolons between them.",
            "gradient",
        )
    trees = [component.tree for component in components]
    names = find_symbol_names(*trees)
    if not fit:
        if any(node.op in REDUCTIONS for node in topological_sort(trees)):
            raise InputError("sum() and mean() are for fits. A function has no rows.", "gradient")
        definitions = _define_indexed_names(variables, names) | definitions
    if undefined := [name for name in names if name not in definitions]:
        outputs = "p1, y1, p2, y2, …" if fit and fit.is_multiclass else "y, h or y_hat"
        inputs = "x" if "x" in definitions else "x1, x2, …"
        fit_names = f", and {inputs}, {outputs}, and m or n" if fit else ""
        raise InputError(
            f"The gradient uses “{undefined[0]}”, which has no value here. "
            f"It may use {', '.join(variables[:12])}{fit_names}.",
            "gradient",
        )
    candidates: list[GradientFunction] = []
    for order in bind_labels(problem, [component.label for component in components], "gradient"):
        for meanings in product(*(definitions[name] for name in names)):
            substitutions = dict(zip(names, meanings, strict=True))
            ordered = [substitute_symbols(trees[position], substitutions) for position in order]
            candidates.append(partial(_evaluate_gradient, problem, ordered))
    return candidates


def _define_indexed_names(variables: tuple[str, ...], used_names: list[str]) -> _Definitions:
    """Define x[0], x[1], … as the variables, counting from 1 if the last index shows that."""
    first = 1 if f"x{len(variables)}" in used_names else 0
    return {f"x{index}": (make_symbol(name),) for index, name in enumerate(variables, first)}


def _define_fit_names(fit: Fit) -> _Definitions:
    y, features = make_symbol("y"), fit.model.features
    names: _Definitions = {"x0": (ONE,), "x1": (make_symbol(features[0]),)}
    names |= {feature: (make_symbol(feature),) for feature in features}
    if len(fit.expansion.input_symbols) == 1 and not fit.standardize:  # as in θ1·x + θ2·x^2
        names["x"] = names["x1"]
    names |= dict.fromkeys(("m", "n", "N"), (make_number(fit.row_count),))
    names |= {"λ": (make_number(fit.l2),)}
    if fit.is_multiclass:
        return names | _define_class_names(fit)
    output = fit.model.prediction
    # Courses write h for the probability as well as for the logit, and hinge's classes as ±1.
    probability, is_classification = apply_op("sigmoid", output), fit.loss.is_classification
    predictions = (probability, output) if is_classification else (output,)
    names |= dict.fromkeys(_PREDICTION_NAMES, predictions)
    names |= {"y": (y, y * 2 - 1) if is_classification else (y,)}
    names |= {f"{name}_i": names[name] for name in ("x", "y", "h") if name in names}
    if is_classification:
        names |= {"z": (output,), "p": (probability,)}
    if fit.model.is_linear and len(features) == 1:
        names |= {"b": (make_symbol(fit.variables[0]),), "w": (make_symbol(fit.variables[1]),)}
    columns = zip(fit.model.column_names, features, strict=False)  # as in a*TV^b
    return names | {column: (make_symbol(feature),) for column, feature in columns}


def _define_class_names(fit: Fit) -> _Definitions:
    """Define each class's logit h1, h2, …, probability p1, p2, … and indicator y1, y2, …."""
    logits = fit.model.outputs
    largest = reduce(partial(apply_op, "max"), logits)
    exponentials = [apply_op("exp", logit - largest) for logit in logits]
    names: _Definitions = {}
    for k, (logit, exponential) in enumerate(zip(logits, exponentials, strict=True)):
        names[f"h{k + 1}"] = (logit,)
        names[f"p{k + 1}"] = (exponential / sum(exponentials, ZERO),)
        names[f"y{k + 1}"] = (apply_op("where", apply_op("eq", make_symbol("y"), k), 1, 0),)
    return names


def _evaluate_gradient(problem: Problem, trees: Sequence[Node], point: np.ndarray) -> np.ndarray:
    bindings: dict[str, float | np.ndarray] = dict(zip(problem.variables, point, strict=True))
    if fit := problem.fit:
        bindings.update(zip(fit.model.features, fit.inputs.T, strict=True), y=fit.y)
        trees = _evaluate_reductions(trees, bindings, fit.row_count)
    components = evaluate_nodes(trees, bindings)
    if any(np.size(component) > 1 for component in components):
        raise InputError(
            "That gives a number for each row of data. Add the rows up with sum() or mean(), "
            "as in 2 mean(h - y).",
            "gradient",
        )
    return np.hstack(components).astype(float)


def _evaluate_reductions(
    trees: Sequence[Node], bindings: dict[str, float | np.ndarray], row_count: int
) -> list[Node]:
    """Replace each sum() and mean(), innermost first, by a symbol that is added to `bindings`."""
    symbols: dict[Node, Node] = {}
    for node in topological_sort(trees):
        if node.op in REDUCTIONS:
            (terms,) = evaluate_nodes([replace_nodes(node.args[0], symbols)], bindings)
            name = f"reduction {len(symbols)}"
            with np.errstate(all="ignore"):
                bindings[name] = np.mean(terms) * (row_count if node.op == "sum" else 1)
            symbols[node] = make_symbol(name)
    return [replace_nodes(tree, symbols) for tree in trees]
