"""Formats one step as a document: its inputs, each statement of the rule, and the displacement."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from enum import Enum, auto

import numpy as np

from gdexplorer.analysis.inspection.step_breakdown import (
    CONSTANT_SYMBOLS,
    CoordinateUpdate,
    EvaluatedStatement,
    LineSearchTrial,
    StepBreakdown,
)
from gdexplorer.formula.latex import format_latex, format_name_latex, format_number_latex
from gdexplorer.formula.tree import find_symbol_names
from gdexplorer.gui.features.inspector.math_view import (
    EQUALS,
    MathSpan,
    Paragraph,
    Phrase,
    TextRole,
    TextSpan,
)
from gdexplorer.number_text import format_number

_MAX_DIGITS = 12  # StepBreakdown has already rounded every value to fewer digits

Symbols = dict[str, str]  # the LaTeX for each name in the update rule


class Detail(Enum):
    """How much of a step the document shows."""

    QUESTION = auto()  # the rule and its inputs, without results, for a class to predict
    RESULTS = auto()  # results too, but no LaTeX that changes with the step: cheap during playback
    FULL = auto()  # also the rule with its values substituted, matrices and line search trials


def build_step_document(
    breakdown: StepBreakdown, variable_indexes: Sequence[int], detail: Detail
) -> list[Paragraph]:
    """Return a header of hyperparameters, then one section for each of `variable_indexes`."""
    spec, is_fit = breakdown.config.optimizer_spec, breakdown.problem.fit is not None
    updates = [breakdown.compute_coordinate_update(index) for index in variable_indexes]
    symbols, bindings = spec.get_symbols(is_fit) | CONSTANT_SYMBOLS, updates[0].bindings
    uses_time = "t" in find_symbol_names(*(line.tree for line in breakdown.lines))
    header_names = ["step", *breakdown.rule.hyperparameters, *["t"] * uses_time]
    document = [[_format_binding(name, bindings[name], symbols) for name in header_names]]
    if breakdown.uses_line_search:
        document += [[(MathSpan(line),)] for line in spec.format_latex_lines(is_fit)[:-1]]
    if detail is Detail.FULL:
        for name, matrix in breakdown.matrices.items():
            document[1].append((MathSpan(f"{name} = {_format_matrix(matrix)}"),))
        trials = breakdown.trials
        document += [_format_trial(trial, trial is trials[-1]) for trial in trials]

    rule_names = {*bindings, *(line.target for line in breakdown.lines)} - {"x"}
    for index, update in zip(variable_indexes, updates, strict=True):
        name = breakdown.problem.variables[index]
        # A variable named like one of the rule's own (v, say) keeps the rule's symbol for x.
        renamed = symbols if name in rule_names else symbols | {"x": format_name_latex(name)}
        document += [[], _format_inputs(breakdown, update, name, renamed, detail)]
        document += [_format_statement(line, renamed, detail) for line in update.lines]
        if detail is not Detail.QUESTION:
            document.append(_format_displacement(update, renamed))
    return document


def _format_value(value: float) -> str:
    return format_number(value, _MAX_DIGITS, prefer_scientific=abs(value) >= 1e6)


def _format_matrix(matrix: np.ndarray) -> str:
    rows = (r" & \; ".join(f"{{{format_number_latex(cell)}}}" for cell in row) for row in matrix)
    return r"\begin{pmatrix}" + r" \\ ".join(rows) + r"\end{pmatrix}"


def _format_trial(trial: LineSearchTrial, is_accepted: bool) -> Paragraph:
    step_size, loss, armijo_bound = (format_number(value, 6) for value in astuple(trial))
    comparison = f"{loss} {'≤' if is_accepted else '>'} {armijo_bound}"
    return [
        (MathSpan("a"), EQUALS, TextSpan(step_size)),
        (TextSpan("undefined" if math.isnan(trial.loss) else comparison),),
        (TextSpan("accepted" if is_accepted else "too long", TextRole.NOTE),),
    ]


def _get_symbol(name: str, symbols: Symbols) -> str:
    return symbols.get(name) or format_name_latex(name)


def _format_binding(name: str, value: float, symbols: Symbols) -> Phrase:
    return MathSpan(_get_symbol(name, symbols)), EQUALS, TextSpan(_format_value(value))


def _format_inputs(
    breakdown: StepBreakdown, update: CoordinateUpdate, name: str, symbols: Symbols, detail: Detail
) -> Paragraph:
    """Format the value, the partial derivative and the optimizer state of variable `name`."""
    problem = breakdown.problem
    d = r"\text{∂}" if len(problem.variables) > 1 else "d"
    derivative = f"{d}{problem.value_symbol}/{d}{format_name_latex(name)}"
    if problem.l1_weights is not None:  # the penalty has a line of its own
        derivative = derivative.replace(problem.value_symbol, r"J_{\text{smooth}}", 1)
    derivative = "-" * problem.maximize + derivative
    paragraph = [_format_binding("x", update.bindings["x"], symbols)]
    gradient = TextSpan(_format_value(update.bindings["g"]))
    if update.noise is None:
        paragraph.append((MathSpan(f"g = {derivative}"), EQUALS, gradient))
    else:
        sign = "−" if update.noise < 0 else "+"
        terms = f"{_format_value(update.partial)} {sign} {_format_value(abs(update.noise))}"
        paragraph.append((MathSpan(rf"g = {derivative} + \text{{noise}}"),))
        paragraph += [(EQUALS, TextSpan(terms)), (EQUALS, gradient)]
    if not (breakdown.uses_line_search and detail is Detail.QUESTION):
        state_names = breakdown.step.state
        paragraph += [_format_binding(key, update.bindings[key], symbols) for key in state_names]
    constant_names = [key for key in CONSTANT_SYMBOLS if key in update.bindings]
    paragraph += [_format_binding(key, update.bindings[key], symbols) for key in constant_names]
    return paragraph


def _format_statement(line: EvaluatedStatement, symbols: Symbols, detail: Detail) -> Paragraph:
    rule = rf"{_get_symbol(line.target, symbols)} \leftarrow {format_latex(line.tree, symbols)}"
    paragraph: Paragraph = [(MathSpan(rule),)]
    if line.tree.op == "number":
        return paragraph
    if detail is Detail.FULL and line.inputs and line.tree.args:
        values = {key: format_number_latex(v, _MAX_DIGITS) for key, v in line.inputs.items()}
        paragraph.append((EQUALS, MathSpan(format_latex(line.tree, values))))
    result = "?" if detail is Detail.QUESTION else _format_value(line.result)
    role = TextRole.RESULT if line.target == "x" else TextRole.NUMBER
    return [*paragraph, (EQUALS, TextSpan(result, role))]


def _format_displacement(update: CoordinateUpdate, symbols: Symbols) -> Paragraph:
    delta, value = MathSpan(rf"\Delta {symbols['x']}"), TextSpan(_format_value(update.displacement))
    paragraph: Paragraph = [(TextSpan("update", TextRole.NOTE), delta, EQUALS, value)]
    return paragraph + [
        (TextSpan(f"{name} term", TextRole.NOTE), TextSpan(_format_value(term)))
        for name, term in update.displacement_terms.items()
    ]
