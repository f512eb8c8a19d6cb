"""Generates a script's `func` and `gradient`, for a formula or a fit."""

import math
from dataclasses import dataclass

from gdexplorer.export.python_code import Definitions, format_function, format_legend, format_list
from gdexplorer.formula.differentiate import build_gradient
from gdexplorer.formula.evaluate import exponentiate, is_small_integer_exponent
from gdexplorer.formula.source import format_python_expression, format_python_statements
from gdexplorer.formula.tree import Node, apply_op, make_symbol, replace_nodes, topological_sort
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.models import Model
from gdexplorer.problems.problem import Problem

_LOG_SOFTMAX = format_function(
    "log_softmax(h)",
    "The logarithm of each class's probability. Subtracting the maximum prevents overflow.",
    [
        "shifted = h - h.max(axis=1, keepdims=True)",
        "return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))",
    ],
)


def generate_function_definitions(problem: Problem) -> Definitions:
    """Generate `func` and `gradient` for a problem that has a formula."""
    assert problem.tree is not None
    symbols = _map_to_elements(problem.variables, "x")
    partials = build_gradient(problem.tree, [make_symbol(name) for name in problem.variables])
    temporaries, (value,) = format_python_statements([problem.tree], symbols)
    func = format_function(
        "func(x)",
        f"The function to {'maximize' if problem.maximize else 'minimize'}.",
        [*format_legend(symbols), *temporaries, f"return {value}"],
    )
    temporaries, items = format_python_statements(list(map(_expand_powers, partials)), symbols)
    gradient = format_function(
        "gradient(x)",
        "The partial derivatives of func.",
        [*temporaries, *format_list("return np.array(", items, ")")],
    )
    return Definitions([func, gradient], [problem.tree, *partials])


def generate_fit_definitions(fit: Fit, is_batched: bool) -> Definitions:
    """Generate `func` and `gradient` on the globals X and y. A batched `gradient` takes `rows`."""
    generate = _generate_dense if fit.model.is_dense else _generate_linear
    generate = _generate_custom if fit.model.is_custom else generate
    full, batch = generate(fit.model, ""), generate(fit.model, "[rows]" * is_batched)
    loss, loss_derivative = fit.loss.tree, _differentiate_loss(fit.loss.tree)
    value = f"np.{'sum' if fit.sum else 'mean'}({format_python_expression(loss)})"
    d_h = format_python_expression(loss_derivative, {"y": "y" + "[rows]" * is_batched})
    formulas, helpers = [loss, loss_derivative], list(full.helpers)
    if fit.is_multiclass:
        divisor = f" / np.log({fit.loss.log_base:g})" * (fit.loss.log_base != math.e)
        one_hot = f"np.eye({fit.class_count})[y{'[rows]' * is_batched}.astype(int)]"
        value = f"-{value[: value.index('(')]}(log_softmax(h)[np.arange(len(y)), y.astype(int)])"
        value, d_h = value + divisor, f"(np.exp(log_softmax(h)) - {one_hot}){divisor}"
        formulas, helpers = [], [*helpers, _LOG_SOFTMAX]
    return_value = [f"return {value}"]
    return_gradient = [f"return {batch.summed_gradient}{'' if fit.sum else ' / len(h)'}"]
    if fit.l2:
        penalty = f"{fit.l2!r} * np.sum(weights**2)"
        return_value = [f"loss = {value}", *full.weights, f"return loss + {penalty}"]
        return_gradient = [*full.weights, f"{return_gradient[0]} + 2 * {fit.l2!r} * weights"]
    if fit.l1:  # the loop applies its gradient, by a proximal step
        total = f"{return_value[-1]} + {fit.l1!r} * np.sum(np.abs(weights))"
        return_value = [*(return_value[:-1] or full.weights), total]
    output = "logit" if fit.loss.is_classification else "prediction"
    output += " of each class" * fit.is_multiclass
    func = format_function(
        "func(theta)",
        f"{fit.loss.title}, where h is the model's {output} for each row.",
        [*full.legend, *full.forward, *return_value],
    )
    backward = ["# The derivative of each row's loss in h:", f"d_h = {d_h}", *batch.backward]
    gradient = format_function(
        "gradient(theta, rows=slice(None))" if is_batched else "gradient(theta)",
        f"The partial derivatives of func{' without L1' * bool(fit.l1)}, by the chain rule.",
        [*batch.forward, *backward, *return_gradient],
    )
    rescaling = [_generate_rescaling(fit.model)] if fit.standardize else []
    blocks = [*helpers, func, gradient, *rescaling]
    return Definitions(blocks, [*formulas, *full.formulas])


@dataclass(frozen=True)
class _ModelCode:
    forward: list[str]  # assigns h
    backward: list[str]  # continues from d_h
    summed_gradient: str
    weights: tuple[str, ...] = ()  # assigns `weights`: theta, with 0 in place of each bias
    legend: tuple[str, ...] = ()
    helpers: tuple[str, ...] = ()
    formulas: tuple[Node, ...] = ()


def _generate_linear(model: Model, subscript: str) -> _ModelCode:
    weights = ("weights = np.append(0, theta[1:])  # not the intercept",)
    return _ModelCode([f"h = X{subscript} @ theta"], [], f"X{subscript}.T @ d_h", weights)


def _generate_dense(model: Model, subscript: str) -> _ModelCode:
    unpack = format_function(
        "unpack_layers(theta)",
        "A matrix for each layer, with a row for each unit: its bias, then its weights.",
        [
            f"widths = {[len(model.features), *model.hidden, model.output_count]}",
            "layers, start = [], 0",
            "for input_count, unit_count in zip(widths, widths[1:]):",
            "    stop = start + unit_count * (1 + input_count)",
            "    layers.append(np.asarray(theta)[start:stop].reshape(unit_count, -1))",
            "    start = stop",
            "return layers",
        ],
    )
    weights = (
        "weights = np.array(theta, dtype=float)",
        "for W in unpack_layers(weights):",
        "    W[:, 0] = 0  # not the biases",
    )
    if not model.activation:
        forward = [f"h = X{subscript} @ unpack_layers(theta)[0].T"]
        return _ModelCode(forward, [], f"(d_h.T @ X{subscript}).ravel()", weights, (), (unpack,))
    activation, derivative = model.activation.tree, model.activation.derivative
    if activation.args:
        derivative = replace_nodes(derivative, {activation: make_symbol("a")})
    output_weights = "output_layer.T" if model.output_count > 1 else "output_layer[0]"
    forward_pass = format_function(
        "forward(theta, X)",
        "Each layer's inputs after a column of ones, each hidden layer's z, and the output.",
        [
            "*hidden_layers, output_layer = unpack_layers(theta)",
            "inputs, zs = [X], []",
            "for W in hidden_layers:",
            "    z = inputs[-1] @ W.T",
            f"    a = {format_python_expression(activation)}",
            "    zs.append(z)",
            "    inputs.append(np.column_stack([np.ones(len(a)), a]))",
            f"return inputs, zs, inputs[-1] @ {output_weights}",
        ],
    )
    return _ModelCode(
        forward=[f"inputs, zs, h = forward(theta, X{subscript})"],
        backward=[
            "layers, d_z = unpack_layers(theta), d_h.reshape(len(h), -1)",
            "partials = [d_z.T @ inputs[-1]]",
            "for index in reversed(range(len(zs))):  # backpropagation",
            "    z, a = zs[index], inputs[index + 1][:, 1:]",
            "    d_a = d_z @ layers[index + 1][:, 1:]",
            f"    d_z = d_a * ({format_python_expression(derivative)})",
            "    partials.insert(0, d_z.T @ inputs[index])",
        ],
        summed_gradient="np.hstack([partial.ravel() for partial in partials])",
        weights=weights,
        helpers=(unpack, forward_pass),
        formulas=(activation, derivative),
    )


def _generate_custom(model: Model, subscript: str) -> _ModelCode:
    parameters, rows = _map_to_elements(model.parameters, "theta"), "rows" if subscript else ":"
    symbols = parameters | {name: f"X[{rows}, {i}]" for i, name in enumerate(model.features)}
    partials = build_gradient(model.prediction, [make_symbol(name) for name in model.parameters])
    forward, (h,) = format_python_statements([model.prediction], symbols)
    backward, items = format_python_statements(partials, symbols)
    return _ModelCode(
        forward=[*forward, f"h = {h}"],
        backward=[*backward, *format_list("jacobian = ", items)],
        summed_gradient="np.array([np.sum(d_h * partial) for partial in jacobian])",
        legend=tuple(format_legend(parameters)),
        formulas=(model.prediction, *partials),
    )


def _generate_rescaling(model: Model) -> str:
    if model.is_dense:
        body = ["W = unpack_layers(theta)[0]", "W[:, 0] += W[:, 1:] @ shifts", "W[:, 1:] *= scales"]
    else:
        body = ["theta[0] += theta[1:] @ shifts", "theta[1:] *= scales"]
    return format_function(
        "rescale_parameters(theta, shifts, scales)",
        "The parameters that give the same predictions from the features (x - shifts) / scales.",
        ["theta = np.array(theta, dtype=float)", *body, "return theta"],
    )


def _differentiate_loss(loss: Node) -> Node:
    """Return ∂loss/∂h as it is written by hand: piece by piece, with no guards against NaN."""
    if loss.op == "where":
        return apply_op("where", loss.args[0], *map(_differentiate_loss, loss.args[1:]))
    return _remove_branch_guards(build_gradient(loss, [make_symbol("h")])[0])


def _remove_branch_guards(root: Node) -> Node:
    """Undo the `where(adjoint == 0, …)` of `build_gradient`. No loss has an undefined branch."""
    by_condition = {node.args[0]: node for node in topological_sort([root]) if node.op == "where"}
    guard = next((node for test, node in reversed(by_condition.items()) if test.op == "eq"), None)
    return _remove_branch_guards(replace_nodes(root, {guard: guard.args[2]})) if guard else root


def _expand_powers(root: Node) -> Node:
    """Write small integer powers as the products that the engine computes: ** rounds otherwise."""
    rebuilt: dict[Node, Node] = {}
    for node in topological_sort([root]):
        args = [rebuilt[arg] for arg in node.args]
        if node.op == "pow" and is_small_integer_exponent(args[1]):
            rebuilt[node] = exponentiate(args[0], int(args[1].value))
        else:
            rebuilt[node] = apply_op(node.op, *args) if args else node
    return rebuilt[root]


def _map_to_elements(names: tuple[str, ...], array: str) -> dict[str, str]:
    return {name: f"{array}[{index}]" for index, name in enumerate(names)}
