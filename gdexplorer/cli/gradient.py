"""`gdexplorer gradient`, which prints the gradient as formulas, and the computation graph."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any, TypedDict

import click

from gdexplorer.cli.options import add_scene_options, build_scene
from gdexplorer.errors import InputError
from gdexplorer.number_text import format_number

if TYPE_CHECKING:
    from gdexplorer.analysis.backpropagation.passes import Passes

_MAX_EXPRESSION_OPERANDS = 2000  # a longer expression refers to its operands by name


class _NodeReport(TypedDict):
    name: str
    operation: str
    expression: str
    value: float | None
    gradient: float | None


@click.command("gradient")
@add_scene_options
@click.option("--row", type=int, metavar="N", help="The training row of a fit's graph (1).")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def gradient_command(row: int | None, as_json: bool, **options: Any) -> None:
    """Print the partial derivatives, and the computation graph at the start."""
    # Imported here so that --help and the other commands start without the engine.
    from gdexplorer.analysis.backpropagation import graph as graphs
    from gdexplorer.analysis.backpropagation.passes import run_passes
    from gdexplorer.scene.defaults import DefaultsPolicy
    from gdexplorer.scene.gradient_formulas import format_partials_text, list_layer_equations
    from gdexplorer.scene.plan import make_plan

    scene = build_scene(**options)
    plan = make_plan(scene.extract_run(scene.selected_index), DefaultsPolicy.PLAIN)
    problem, fit = plan.problem, plan.problem.fit
    if row is not None and not 1 <= row <= problem.row_count:
        limits = f"from 1 to {problem.row_count:,}, not {row}" if fit else "left out for a function"
        raise InputError(f"--row must be {limits}.")
    row = row or 1
    partials = format_partials_text(problem)
    equations = (
        [each.text for each in list_layer_equations(fit)] if fit and fit.model.is_dense else []
    )
    nodes = []
    if problem.dimension <= graphs.MAX_GRAPH_PARAMETERS:
        graph = graphs.build_computation_graph(problem)
        nodes = _report_nodes(run_passes(graph, plan.starts[0], row - 1))
    if as_json:
        report = {"gradient": partials, "equations": equations, "nodes": nodes}
        click.echo(json.dumps(report, ensure_ascii=False, allow_nan=False))
        return
    lines = [f"∂{problem.value_symbol}/∂{name} = {text}" for name, text in partials.items()]
    click.echo("\n".join(equations or lines))
    if fit:
        features = "the standardized features" if fit.standardize else "the features"
        click.echo(f"Here x stands for {features}, h for the model's output, y for the target.")
    if nodes:
        click.echo(f"\nThe computation graph at the start{f', for row {row}' * bool(fit)}:")
        click.echo(_format_nodes(nodes))


def _report_nodes(passes: Passes) -> list[_NodeReport]:
    from gdexplorer.analysis.backpropagation.graph import Role, get_operand_label
    from gdexplorer.formula.text import count_operands, format_text
    from gdexplorer.formula.tree import Node, make_symbol, substitute_symbols

    graph = passes.graph
    trees: list[Node] = []
    reports = []
    for index, vertex in enumerate(graph.vertices):
        operands = {get_operand_label(k): trees[each] for k, each in enumerate(vertex.operands)}
        is_input = vertex.role is not Role.OPERATION
        tree = (
            make_symbol(vertex.name) if is_input else substitute_symbols(vertex.formula, operands)
        )
        trees.append(tree)
        operation = "" if is_input else graph.format_operation(index)
        is_softmax = bool(graph.problem.fit and graph.problem.fit.is_multiclass)
        is_short = not (is_softmax and vertex.derivative_texts) and (
            count_operands([tree]) <= _MAX_EXPRESSION_OPERANDS
        )
        value, gradient = passes.values[index], passes.gradients[index]
        reports.append(
            _NodeReport(
                name=vertex.name,
                operation=operation,
                expression=format_text(tree) if is_short else operation,
                value=value if math.isfinite(value) else None,
                gradient=gradient if math.isfinite(gradient) else None,
            )
        )
    return reports


def _format_nodes(nodes: list[_NodeReport]) -> str:
    def format_cell(number: float | None) -> str:
        return f"{'undefined' if number is None else format_number(number, 6):>14}"

    lines = [f"{'value':>14}{'gradient':>14}  node"]
    for node in nodes:
        definition = " = ".join(filter(None, (node["name"], node["operation"])))
        lines.append(f"{format_cell(node['value'])}{format_cell(node['gradient'])}  {definition}")
    return "\n".join(lines)
