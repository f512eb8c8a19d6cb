"""The computation graph of a problem, in the operations that a class would draw.

It is the problem's expression graph, made coarser: numbers are part of the operation that uses
them, and a chain of additions, a unit's weighted sum and an activation are one vertex each.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial, reduce
from itertools import count

from gdexplorer.errors import InputError
from gdexplorer.formula.primitives import COMPARISON_OPS
from gdexplorer.formula.symbolic import derive_partials
from gdexplorer.formula.text import format_text
from gdexplorer.formula.tree import (
    ZERO,
    Node,
    apply_op,
    find_symbol_names,
    make_symbol,
    substitute_symbols,
    topological_sort,
)
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import Problem

MAX_GRAPH_PARAMETERS = 1000
_MAX_UNGROUPED_FEATURES, _MAX_UNGROUPED_NODES = 4, 24
_SUM_OPS = ("add", "sub")
_ALTERNATIVE_NAMES = {"h": "ŷ", "L": "loss"}  # for when a parameter has the usual name

Group = tuple[str, ...]  # a path from the outermost group, such as ("Layer 1", "Unit 2")


class Role(Enum):
    """Where a vertex gets its value."""

    PARAMETER = auto()
    DATA = auto()
    OPERATION = auto()


@dataclass(frozen=True)
class Vertex:
    """One number of the computation.

    Attributes
    ----------
    operands
        The indexes of earlier vertices. One that is used twice, as in x·x, is listed twice.
    formula
        The operation, in which the symbol `get_operand_label(k)` is operand k.
    title, derivative_texts
        How courses name the operation and write its local derivatives, if not by `formula`.
    """

    name: str
    role: Role
    group: Group = ()
    operands: tuple[int, ...] = ()
    formula: Node = ZERO
    title: str = ""
    derivative_texts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ComputationGraph:
    """Vertices in the order of evaluation. The last one is the objective, or a row's loss."""

    problem: Problem
    vertices: tuple[Vertex, ...]

    def format_operation(self, index: int, texts: Sequence[str] | None = None) -> str:
        """Format a vertex's operation on `texts`, or else on the names of its operands."""
        vertex = self.vertices[index]
        texts = texts or [self.vertices[operand].name for operand in vertex.operands]
        if vertex.derivative_texts:
            return f"{vertex.title}({', '.join(texts)})"
        return format_text(vertex.formula, label_operands(texts))


def get_operand_label(position: int) -> str:
    """Return the name of the symbol for an operand, which no user's variable can have."""
    return f"#{position}"


def label_operands(texts: Sequence[str]) -> dict[str, str]:
    """Return `texts` by the labels of the operands that they stand for."""
    return {get_operand_label(position): text for position, text in enumerate(texts)}


def build_computation_graph(problem: Problem) -> ComputationGraph:
    """Return the graph of a function, or of the loss of one row of a fit.

    Raises
    ------
    InputError
        If the problem is Python code, or has more than `MAX_GRAPH_PARAMETERS` parameters.
    """
    if problem.dimension > MAX_GRAPH_PARAMETERS:
        raise InputError(
            f"This model has {problem.dimension:,} parameters, and a computation graph can show "
            f"{MAX_GRAPH_PARAMETERS:,}. Use fewer units or features."
        )
    builder = _Builder(problem)
    if problem.fit:
        builder.add_fit(problem.fit)
    elif problem.tree:
        inputs = {name: builder.add_input(name, Role.PARAMETER) for name in problem.variables}
        builder.add_formula(problem.tree, inputs, problem.value_symbol)
    else:
        raise InputError("A Python function has no computation graph. Type it as a formula.")
    return ComputationGraph(problem, tuple(builder.vertices))


class _Builder:
    def __init__(self, problem: Problem) -> None:
        self.vertices: list[Vertex] = []
        self._names = set(problem.variables)
        self._intermediate_numbers = count(1)

    def add_input(self, name: str, role: Role, group: Group = ()) -> int:
        self.vertices.append(Vertex(name, role, group))
        return len(self.vertices) - 1

    def add_fit(self, fit: Fit) -> None:
        model = fit.model
        group = ("Features",) * (len(model.features) > _MAX_UNGROUPED_FEATURES)
        used = find_symbol_names(model.formula) if model.formula else model.features
        data = {
            name: self.add_input(name, Role.DATA, group) for name in model.features if name in used
        }
        if model.formula:
            inputs = {name: self.add_input(name, Role.PARAMETER) for name in model.parameters}
            outputs = [self.add_formula(model.formula, data | inputs, "h")]
        else:
            outputs = list(data.values())
            for number in range(1, len(model.layers) + 1):
                outputs = self._add_layer(fit, number, outputs)
        self._add_loss(fit, outputs, self.add_input("y", Role.DATA))

    def add_formula(self, tree: Node, inputs: Mapping[str, int], name: str) -> int:
        """Add a vertex for each operation of `tree`, and return the last one's index."""
        order = topological_sort([tree])
        use_counts = Counter(arg for node in order for arg in node.args)
        partial_sums = {node.args[0] for node in order if node.op in _SUM_OPS}
        groups = _group_terms(tree, use_counts) if len(order) > _MAX_UNGROUPED_NODES else {}
        indexes = {make_symbol(label): index for label, index in inputs.items()}
        templates: dict[Node, Node] = {}  # of the operations that have no vertex of their own
        sources: dict[str, int] = {}  # the vertex of each placeholder, with one for each use

        def make_operand(node: Node) -> Node:
            if node not in indexes:
                return templates.get(node, node)
            label = f"use {len(sources)}"
            sources[label] = indexes[node]
            return make_symbol(label)

        for node in order[:-1]:
            if any(arg in indexes or arg in templates for arg in node.args):
                template = apply_op(node.op, *map(make_operand, node.args))
                is_partial_sum = node.op in _SUM_OPS and node in partial_sums
                if node.op in COMPARISON_OPS or (is_partial_sum and use_counts[node] == 1):
                    templates[node] = template
                else:
                    label = f"q{next(self._intermediate_numbers)}"
                    group = groups.get(node, ())
                    indexes[node] = self._add_operation(label, template, sources, group)
        operands = list(map(make_operand, tree.args))
        template = apply_op(tree.op, *operands) if operands else make_operand(tree)
        return self._add_operation(name, template, sources)

    def _add_operation(
        self,
        name: str,
        formula: Node,
        sources: Mapping[str, int],
        group: Group = (),
        title: str = "",
        derivative_texts: tuple[str, ...] = (),
    ) -> int:
        labels = list(sources) if derivative_texts else find_symbol_names(formula)
        symbols = {label: make_symbol(get_operand_label(k)) for k, label in enumerate(labels)}
        operands = tuple(sources[label] for label in labels)
        while name in self._names:
            name = _ALTERNATIVE_NAMES.get(name, name + "′")
        formula = substitute_symbols(formula, symbols)
        self.vertices.append(
            Vertex(name, Role.OPERATION, group, operands, formula, title, derivative_texts)
        )
        return len(self.vertices) - 1

    def _add_layer(self, fit: Fit, number: int, inputs: list[int]) -> list[int]:
        """Add layer `number`, counted from 1, and return the indexes of its outputs."""
        model = fit.model
        layer, is_output = model.layers[number - 1], number == len(model.layers)
        outputs = []
        for unit in range(layer.unit_count):
            group: Group = ("Output" if is_output else f"Layer {number}",)
            group += (f"Unit {unit + 1}",) * (layer.unit_count > 1)
            names = model.parameters[layer.get_index(unit) :][: 1 + layer.input_count]
            sources = {name: self.add_input(name, Role.PARAMETER, group) for name in names}
            labels = [f"input {position}" for position in range(len(inputs))]
            sources |= zip(labels, inputs, strict=True)
            bias, *weights = map(make_symbol, names)
            total = sum((w * make_symbol(x) for w, x in zip(weights, labels, strict=True)), bias)
            add_operation = partial(self._add_operation, group=group)
            if model.activation and not is_output:
                suffix = f"{number}_" * (len(model.hidden) > 1) + str(unit + 1)
                z = add_operation(f"z{suffix}", total, sources, title="Σ")
                activation = model.activation
                title = "g" if activation.is_custom else activation.name
                outputs.append(add_operation(f"a{suffix}", activation.tree, {"z": z}, title=title))
            else:
                name = f"h{unit + 1}" if layer.unit_count > 1 else "h"
                outputs.append(add_operation(name, total, sources, title="Σ"))
        return outputs

    def _add_loss(self, fit: Fit, outputs: list[int], target: int) -> None:
        loss = fit.loss
        sources = {self.vertices[index].name: index for index in (*outputs, target)}
        if fit.is_multiclass:
            assert loss.log_base
            divisor = "" if loss.log_base == math.e else f"/ln({loss.log_base:g})"
            errors = (f"p{k} - y{k}" for k in range(1, len(outputs) + 1))
            texts = tuple(f"({error}){divisor}" if divisor else error for error in errors)
            formula = _build_cross_entropy(list(map(make_symbol, sources))[:-1], loss.log_base)
            self._add_operation("L", formula, sources, (), "cross-entropy", (*texts, ""))
        elif loss.is_squared_error:
            self.add_formula(loss.tree, {"h": outputs[0], "y": target}, "L")
        else:
            (derivative,) = derive_partials(loss.textbook_tree, ["h"])
            text = format_text(derivative, {"h": self.vertices[outputs[0]].name})
            sources = {"h": outputs[0], "y": target}
            self._add_operation("L", loss.tree, sources, (), "loss", (text, ""))


def _build_cross_entropy(logits: Sequence[Node], log_base: float) -> Node:
    """Return −log softmax(logits)[y], shifted by the largest logit so that it cannot overflow.

    The class y counts from 1, as the logits' names do.
    """
    largest, y = reduce(partial(apply_op, "max"), logits), make_symbol("y")
    total = sum((apply_op("exp", logit - largest) for logit in logits), ZERO)
    choices = (
        apply_op("where", apply_op("eq", y, k), logit, 0) for k, logit in enumerate(logits, 1)
    )
    return (apply_op("ln", total) + (largest - sum(choices, ZERO))) / math.log(log_base)


def _group_terms(tree: Node, use_counts: Counter[Node]) -> dict[Node, Group]:
    """If `tree` is a sum, return a group for each operation that only one of its terms uses."""
    terms = []
    while tree.op in _SUM_OPS and use_counts[tree] <= 1:
        tree, term = tree.args
        terms.append(term)
    owners: dict[Node, list[int]] = {}
    for number, term in enumerate([tree, *terms[::-1]] if terms else [], 1):
        for node in topological_sort([term]):
            owners.setdefault(node, []).append(number)
    return {node: (f"Term {owner[0]}",) for node, owner in owners.items() if len(owner) == 1}
