"""Notation for a problem: functions are written with f and x, and fits with J and θ."""

import math
import re
from itertools import groupby

from gdexplorer.data.expansion import FeatureExpansion
from gdexplorer.formula.latex import format_latex, format_name_latex, format_number_latex
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.models import Model
from gdexplorer.problems.problem import Problem

_SUBSCRIPTS = str.maketrans("0123456789_", "₀₁₂₃₄₅₆₇₈₉,")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_MAX_LISTED_VARIABLES = 6
_MAX_LISTED_FEATURES = 3


def format_variable_name(variable: str) -> str:
    """Write a trailing index with Unicode subscripts, as in θ₀, for text that is not typeset."""
    return re.sub(r"[0-9][0-9_]*$", lambda match: match[0].translate(_SUBSCRIPTS), variable)


def list_feature_symbols(fit: Fit) -> list[str]:
    """Return a short form of each feature, such as x₁, x₁²x₂ or the text of a typed one."""
    monomials = [
        "".join(
            format_variable_name(symbol) + str(power).translate(_SUPERSCRIPTS) * (power > 1)
            for symbol, power in _list_powers(fit.expansion, term)
        )
        for term in fit.expansion.terms
    ]
    typed = (f"({text})" if re.search("[-−+]", text) else text for text in fit.expansion.formulas)
    return [*monomials, *typed]


def format_axis_label(problem: Problem, index: int) -> str:
    """Return the name of variable `index`, with its role in a linear model and its scaling."""
    name = format_variable_name(problem.variables[index])
    details = ["standardized"] * problem.standardize
    is_line = problem.fit and problem.fit.model.is_linear and not problem.fit.is_multiclass
    if is_line and (index == 0 or problem.dimension == 2):
        details.insert(0, "slope" if index else "intercept")
    return f"{name} ({', '.join(details)})" if details else name


def format_problem_latex(problem: Problem) -> str:
    """Return the definition of the objective as LaTeX."""
    if fit := problem.fit:
        model = _format_model_latex(fit.model)
        if not (fit.model.is_dense or fit.expansion.is_identity):
            model = _format_expanded_model_latex(fit.expansion)
        return rf"{_format_loss_latex(fit)}, \quad h = {model}"
    names = problem.variables
    if len(names) > _MAX_LISTED_VARIABLES:
        names = names[0], "…", names[-1]
    signature = f"{problem.value_symbol}({', '.join(map(format_name_latex, names))})"
    return f"{signature} = {format_latex(problem.tree)}" if problem.tree else signature


def _format_loss_latex(fit: Fit) -> str:
    tree = fit.loss.textbook_tree
    sign, divisor = "", "" if fit.sum else "m"
    # A leading minus and a constant divisor go in front of the sum, as courses write them.
    if tree.op == "neg":
        sign, tree = "-", tree.args[0]
    if tree.op == "div" and tree.args[1].op == "number":
        divisor, tree = format_latex(tree.args[1]) + divisor, tree.args[0]
    term = re.sub(r"\\[a-z]+\{sigmoid\}", r"\\sigma", format_latex(tree))
    if fit.is_multiclass:
        logarithm = r"\ln" if fit.loss.log_base == math.e else rf"\log_{{{fit.loss.log_base:g}}}"
        term = rf"{logarithm}\,\mathrm{{softmax}}(h)_y"
    elif tree.op in ("add", "sub"):
        term = rf"\left[{term}\right]"
    factor = rf"\frac{{1}}{{{divisor}}}" if divisor else ""
    penalty = rf" + {format_number_latex(fit.l2)}\,\|w\|^2" if fit.l2 else ""
    penalty += rf" + {format_number_latex(fit.l1)}\,\|w\|_1" if fit.l1 else ""
    return rf"J(\theta) = {sign}{factor}\sum {term}{penalty}"


def _format_model_latex(model: Model) -> str:
    if activation := model.activation:
        name = "g" if activation.is_custom else rf"\mathrm{{{activation.name.replace('-', ' ')}}}"
        name = name.replace(" ", r"\,")
        definition = rf", \quad g(z) = {format_latex(activation.tree)}" * activation.is_custom
        if len(model.hidden) == 1 and model.output_count == 1:
            return rf"c + \sum_j v_j \,{name}(b_j + w_j \cdot x){definition}"
        if len(model.hidden) == 1:
            return rf"c + V \,{name}(b + W x){definition}"
        last = len(model.hidden)
        return rf"c + V a_{{{last}}}, \quad a_l = {name}(b_l + W_l a_{{l-1}}){definition}"
    if model.is_dense:
        return r"\theta_0 + \Theta x"
    count = len(model.features)
    if model.is_linear and count > _MAX_LISTED_FEATURES:
        return rf"\theta_0 + \theta_1 x_1 + \cdots + \theta_{{{count}}} x_{{{count}}}"
    column_symbols = map(format_name_latex, model.column_names)
    return format_latex(model.prediction, dict(zip(model.features, column_symbols, strict=False)))


def _format_expanded_model_latex(expansion: FeatureExpansion) -> str:
    """Write a linear model in the columns. A long one keeps its first term and its last."""

    def format_term(index: int) -> str:
        if index < len(expansion.terms):
            powers = _list_powers(expansion, expansion.terms[index])
            feature = " ".join(format_name_latex(x) + f"^{{{n}}}" * (n > 1) for x, n in powers)
        else:
            tree = expansion.trees[index - len(expansion.terms)]
            feature = format_latex(tree)
            feature = rf"\left({feature}\right)" if tree.op in ("add", "sub", "neg") else feature
        return rf"\theta_{{{index + 1}}} {feature}"

    count = len(expansion.feature_names)
    if count > _MAX_LISTED_FEATURES:
        return rf"\theta_0 + {format_term(0)} + \cdots + {format_term(count - 1)}"
    return " + ".join([r"\theta_0", *map(format_term, range(count))])


def _list_powers(expansion: FeatureExpansion, term: tuple[int, ...]) -> list[tuple[str, int]]:
    return [(expansion.input_symbols[i], len(list(repeats))) for i, repeats in groupby(term)]
