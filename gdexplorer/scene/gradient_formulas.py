"""A problem's gradient and a run's update rule as formulas, in plain text and in LaTeX."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from gdexplorer.engine.config import RunConfig
from gdexplorer.errors import InputError
from gdexplorer.formula.latex import format_latex, format_name_latex, format_number_latex
from gdexplorer.formula.names import WORD
from gdexplorer.formula.symbolic import derive_partials
from gdexplorer.formula.text import count_operands, format_text, format_texts
from gdexplorer.formula.tree import (
    ONE,
    ZERO,
    Node,
    apply_op,
    make_number,
    make_symbol,
    substitute_symbols,
)
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import Problem

_MAX_PRINTED_OPERANDS = 200_000  # symbols and numbers, in all the partial derivatives together
_MAX_SCALAR_NETWORK_PARAMETERS = 100
_MAX_LISTED_FEATURES = 3
_PARTIAL = r"\text{∂}"  # the typesetter spaces \partial as an operator


class Equation(NamedTuple):
    """One equation in both notations."""

    text: str
    latex: str


class _RowSum(NamedTuple):
    """coefficient × (the mean or sum over rows of error × slope) + penalty."""

    coefficient: Node
    error: Node  # ∂loss/∂h, without its coefficient
    slope: Node  # ∂h/∂parameter
    penalty: Node

    @property
    def term(self) -> Node:
        return self.error * self.slope


def format_partials_text(problem: Problem) -> dict[str, str]:
    """Return each partial derivative of f or J as text that the homework check reads.

    The result is empty for a network that is too large to write out weight by weight.

    Raises
    ------
    InputError
        If the problem has no formula, or its derivatives are too long to print.
    """
    fit = problem.fit
    if fit and fit.model.is_dense and fit.dimension > _MAX_SCALAR_NETWORK_PARAMETERS:
        return {}
    trees = _build_fit_partials(fit) if fit else _derive_function_partials(problem)
    if count_operands(trees) > _MAX_PRINTED_OPERANDS:
        if fit and fit.model.is_dense:
            return {}
        raise InputError("The partial derivatives of this formula are too long to print.")
    columns = zip(fit.model.features, fit.model.column_names, strict=False) if fit else ()
    symbols = {feature: name for feature, name in columns if re.fullmatch(WORD, name)}
    return dict(zip(problem.variables, format_texts(trees, symbols), strict=True))


def format_gradient_latex(problem: Problem) -> list[str]:
    """Return the gradient as equations: one per variable, or a dense model's in matrix form."""
    fit = problem.fit
    if fit is None:
        partials = map(format_latex, _derive_function_partials(problem))
        pairs = zip(problem.variables, partials, strict=True)
        return [f"{_format_derivative(problem, name)} = {latex}" for name, latex in pairs]
    if fit.model.is_dense:
        return [equation.latex for equation in list_layer_equations(fit)]
    model = fit.model
    symbols = dict(zip(model.features, map(format_name_latex, model.column_names), strict=False))
    names = fit.variables
    if model.is_linear and len(model.features) > _MAX_LISTED_FEATURES:
        names = names[:2]
        symbols = {names[1]: r"\theta_j", model.features[0]: "x_j"}
    return [
        f"{_format_derivative(fit, name, symbols.get(name))} = "
        + _format_row_sum(fit, row_sum, symbols)
        for name, row_sum in zip(names, _derive_row_sums(fit, names), strict=True)
    ]


def list_layer_equations(fit: Fit) -> list[Equation]:
    """Return the equations of a dense model's forward and backward passes, in matrix form."""
    model, depth = fit.model, len(fit.model.layers)
    if fit.is_multiclass:
        base = "" if fit.loss.log_base == math.e else f"{fit.loss.log_base:g}"
        error = Equation(
            f"(softmax(h) - onehot(y))/ln({base})" if base else "softmax(h) - onehot(y)",
            r"\mathrm{softmax}(h) - \mathrm{onehot}(y)",
        )
        if base:
            error = error._replace(latex=rf"\frac{{{error.latex}}}{{\ln {base}}}")
    else:
        (tree,) = derive_partials(fit.loss.textbook_tree, ["h"])
        error = Equation(format_text(tree), _format_latex(tree))

    # Layer l computes z[l] from a[l − 1]. A model with one layer needs no index.
    if model.activation:
        activation = model.activation.tree
        (slope,) = derive_partials(activation, ["z"])
        equations = [
            Equation(
                f"z[l] = W[l] a[l-1] + b[l], with a[0] = x and h = z[{depth}]",
                rf"z_l = W_l a_{{l-1}} + b_l, \;\; a_0 = x, \;\; h = z_{{{depth}}}",
            ),
            Equation(
                f"a[l] = φ(z[l]), with φ(z) = {format_text(activation)}",
                f"a_l = {_format_latex(activation, {'z': 'z_l'})}",
            ),
            Equation(f"δ[{depth}] = {error.text}", rf"\delta_{{{depth}}} = {error.latex}"),
            Equation(
                f"δ[l] = (W[l+1]ᵀ δ[l+1]) ⊙ φ′(z[l]), with φ′(z) = {format_text(slope)}",
                r"\delta_l = W_{l+1}^{\top} \delta_{l+1} \odot "
                + rf"\left({_format_latex(slope, {'z': 'z_l'})}\right)",
            ),
        ]
        weights, biases = Equation("W[l]", "W_l"), Equation("b[l]", "b_l")
        delta, inputs = Equation("δ[l]", r"\delta_l"), Equation("a[l-1]", "a_{l-1}")
    else:
        equations = [Equation(f"δ = {error.text}", rf"\delta = {error.latex}")]
        weights, biases = Equation("Θ", r"\Theta"), Equation("θ0", r"\theta_0")
        delta, inputs = Equation("δ", r"\delta"), Equation("x", "x")

    total = Equation("sum", r"\sum") if fit.sum else Equation("mean", r"\frac{1}{m}\sum")
    tree = _differentiate_penalty(fit, make_symbol("w"))
    penalty = Equation(
        f" + {format_text(tree, {'w': weights.text})}" * (tree is not ZERO),
        f" + {format_latex(tree, {'w': weights.latex})}" * (tree is not ZERO),
    )
    return [
        *equations,
        Equation(
            f"∂J/∂{weights.text} = {total.text}({delta.text} {inputs.text}ᵀ){penalty.text}",
            f"{_format_derivative(fit, '', weights.latex)} = "
            rf"{total.latex} {delta.latex} {inputs.latex}^{{\top}}{penalty.latex}",
        ),
        Equation(
            f"∂J/∂{biases.text} = {total.text}({delta.text})",
            f"{_format_derivative(fit, '', biases.latex)} = {total.latex} {delta.latex}",
        ),
    ]


def format_update_latex(problem: Problem, config: RunConfig) -> list[str]:
    """Return the update rule, one statement per item, after the definition of its input g."""
    spec, fit = config.optimizer_spec, problem.fit
    symbols, l1 = spec.get_symbols(fit is not None), fit.l1 if fit else 0.0
    x, step, strength = symbols["x"], symbols["step"], format_number_latex(l1)
    objective = problem.value_symbol + r"_{\text{batch}}" * bool(config.batch_size)
    gradient = rf"\nabla ({objective} - {strength}\,\|w\|_1)" if l1 else rf"\nabla {objective}"
    if spec.properties.is_plain and not (spec.is_typed or config.noise or config.clip_norm):
        lines = [rf"{x} \leftarrow {x} {'+' if problem.maximize else '-'} {step} {gradient}"]
    else:
        lines = [
            f"g = {'-' * problem.maximize}{gradient}" + r" + \text{noise}" * bool(config.noise)
        ]
        if config.clip_norm:
            lines.append(
                rf"g \leftarrow g \min(1, {format_number_latex(config.clip_norm)} / \|g\|)"
            )
        lines += spec.format_latex_lines(fit is not None)
    if l1:  # another rule's threshold depends on its own step in each coordinate
        threshold = f"{strength} {step}" if spec.properties.is_plain else r"\text{threshold}"
        lines.append(rf"w \leftarrow \mathrm{{sign}}(w) \max(|w| - {threshold}, 0)")
    if config.bounds:
        lines.append(rf"{x} \leftarrow \min(\max({x}, \text{{low}}), \text{{high}})")
    return lines


def _derive_function_partials(problem: Problem) -> list[Node]:
    if problem.tree is None:
        raise InputError("A Python function has no formula for its gradient. Type it as one.")
    return derive_partials(problem.tree, problem.variables)


def _derive_row_sums(fit: Fit, names: Sequence[str]) -> list[_RowSum]:
    """Apply the chain rule through the prediction, which is written h unless a parameter is."""
    model = fit.model
    (error,) = derive_partials(fit.loss.textbook_tree, ["h"])
    coefficient = ONE
    if error.op == "mul" and error.args[0].op == "number":
        coefficient, error = error.args
    if "h" in (*fit.variables, *model.column_names):
        error = substitute_symbols(error, {"h": model.prediction})
    row_sums = []
    for name, slope in zip(names, derive_partials(model.prediction, names), strict=True):
        is_negative = slope.op == "neg"
        signed = (-coefficient, error, -slope) if is_negative else (coefficient, error, slope)
        row_sums.append(_RowSum(*signed, _build_penalty_derivative(fit, name)))
    return row_sums


def _build_penalty_derivative(fit: Fit, name: str) -> Node:
    is_penalized = fit.model.penalty_mask[fit.variables.index(name)]
    return _differentiate_penalty(fit, make_symbol(name)) if is_penalized else ZERO


def _differentiate_penalty(fit: Fit, weight: Node) -> Node:
    return make_number(2 * fit.l2) * weight + make_number(fit.l1) * apply_op("sign", weight)


def _build_fit_partials(fit: Fit) -> list[Node]:
    if fit.is_multiclass:
        row_sums = _derive_softmax_row_sums(fit)
    else:
        row_sums = _derive_row_sums(fit, fit.variables)
    reduction = "sum" if fit.sum else "mean"
    partials = []
    for each in row_sums:
        total = ZERO if each.term is ZERO else apply_op(reduction, each.term)
        is_negative = each.coefficient.op == "neg"
        total = -(-each.coefficient * total) if is_negative else each.coefficient * total
        partials.append(total + each.penalty)
    return partials


def _derive_softmax_row_sums(fit: Fit) -> list[_RowSum]:
    """Return Σₖ (pₖ − yₖ) ∂hₖ/∂θ for each parameter θ, where y is one-hot."""
    assert fit.loss.log_base
    terms = [ZERO] * fit.dimension
    for k, logit in enumerate(fit.model.outputs, 1):
        error = make_symbol(f"p{k}") - make_symbol(f"y{k}")
        slopes = derive_partials(logit, fit.variables)
        terms = [term + error * slope for term, slope in zip(terms, slopes, strict=True)]
    base = fit.loss.log_base
    divisor = ONE if base == math.e else apply_op("ln", base)
    return [
        _RowSum(ONE, term / divisor, ONE, _build_penalty_derivative(fit, name))
        for name, term in zip(fit.variables, terms, strict=True)
    ]


def _format_row_sum(fit: Fit, row_sum: _RowSum, symbols: dict[str, str]) -> str:
    if row_sum.term is ZERO:
        return _format_latex(row_sum.penalty, symbols)
    is_negative = row_sum.coefficient.op == "neg"
    magnitude = -row_sum.coefficient if is_negative else row_sum.coefficient
    factor = format_latex(magnitude)
    factor = factor * (magnitude is not ONE) if fit.sum else rf"\frac{{{factor}}}{{m}}"
    term = _format_latex(row_sum.term, symbols)
    if row_sum.term.op in ("add", "sub"):
        term = rf"\left({term}\right)"
    penalty = f" + {_format_latex(row_sum.penalty, symbols)}" * (row_sum.penalty is not ZERO)
    return rf"{'-' * is_negative}{factor}\sum {term}{penalty}"


def _format_derivative(problem: Problem, name: str, latex: str | None = None) -> str:
    d = _PARTIAL if problem.dimension > 1 else "d"
    return rf"\frac{{{d} {problem.value_symbol}}}{{{d} {latex or format_name_latex(name)}}}"


def _format_latex(tree: Node, symbols: dict[str, str] | None = None) -> str:
    """Write the logistic function as σ, as the objective of a fit does."""
    return re.sub(r"\\[a-z]+\{sigmoid\}", r"\\sigma", format_latex(tree, symbols or {}))
