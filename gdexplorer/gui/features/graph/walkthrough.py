"""`Walkthrough`: the numbers that each step reveals on a diagram, with their arithmetic."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from gdexplorer.analysis.backpropagation.blocks import Link, Paths, find_links
from gdexplorer.analysis.backpropagation.graph import Role, get_operand_label, label_operands
from gdexplorer.analysis.backpropagation.passes import Passes
from gdexplorer.engine.trajectory import StepRecord
from gdexplorer.formula.symbolic import derive_partials
from gdexplorer.formula.text import count_operands, format_text, to_unicode_operators
from gdexplorer.formula.tree import Node
from gdexplorer.gui.features.graph.diagram import Diagram, Phase, Step
from gdexplorer.gui.features.graph.layout import Edge
from gdexplorer.number_text import format_number
from gdexplorer.scene.notation import format_variable_name

MAX_ROWS = 4
UNKNOWN = "?"
_MAX_LISTED_TERMS = 3
_MAX_LOCAL_OPERANDS = 6  # a local derivative with a longer formula is shown only as a number


class Tone(Enum):
    """What a text stands for, which decides its color."""

    PLAIN = auto()
    VALUE = auto()
    GRADIENT = auto()


class Column(NamedTuple):
    """A column of an explanation."""

    caption: str = ""
    tone: Tone = Tone.PLAIN


@dataclass(frozen=True)
class Explanation:
    """The arithmetic of one step as a table. It shows at most `MAX_ROWS` of `row_count` rows."""

    heading: str
    columns: tuple[Column, ...]
    rows: Sequence[tuple[str, ...]]
    row_count: int = 0
    is_hint: bool = False  # whether it only says how to use the view, which a figure omits

    def __str__(self) -> str:
        return "\n".join([self.heading, *(" ".join(filter(None, row)) for row in self.rows)])


@dataclass(frozen=True)
class Frame:
    """Everything that one step shows. `values` and `gradients` have a text for each block.

    `block` is the one that the step is about. It is highlighted in `tone`, with `edges`.
    """

    values: list[str]
    gradients: list[str]
    explanation: Explanation
    block: int = -1
    edges: frozenset[Edge] = frozenset()
    tone: Tone = Tone.PLAIN


@dataclass(frozen=True, eq=False)
class Walkthrough:
    """The passes at one iterate.

    Attributes
    ----------
    links
        The result of `find_links` for each block.
    last_update
        The step of descent that led to the iterate, or None at the start.
    """

    diagram: Diagram
    passes: Passes
    links: list[list[Link]]
    last_update: StepRecord | None = None

    @classmethod
    def from_passes(cls, diagram: Diagram, passes: Passes) -> "Walkthrough":
        """Find the links of every block."""
        return cls(diagram, passes, [find_links(passes, block) for block in diagram.blocks])

    def describe_step(self, step: Step) -> Frame:
        """Return what is known after `step`, and how the step computed it."""
        diagram, blocks = self.diagram, self.diagram.blocks
        terms = self._collect_contributions(step)
        values, gradients = list(self._value_texts), [""] * len(blocks)
        for index in {diagram.block_indexes[vertex] for vertex in terms}:
            received = (sum(terms[vertex]) for vertex in blocks[index].outputs if vertex in terms)
            gradients[index] = _format_vector(received)
        if step.phase <= Phase.FORWARD:
            for index in range(step.block + 1, len(blocks)):
                values[index] *= diagram.get_role(blocks[index]) is not Role.OPERATION
        if step.phase is Phase.FORWARD:
            values[step.block] = values[step.block] if step.is_answer else UNKNOWN
            edges = frozenset(edge for edge in diagram.edges if edge[1] == step.block)
            explanation = self._explain_forward_step(step)
            return Frame(values, gradients, explanation, step.block, edges, Tone.VALUE)
        if step.phase is Phase.BACKWARD:
            edges = self._get_edges(self.links[step.block])
            for source, _ in () if step.is_answer else edges:
                gradients[source] = UNKNOWN
            explanation = self._explain_backward_step(step, terms)
            return Frame(values, gradients, explanation, step.block, edges, Tone.GRADIENT)
        if step.phase is Phase.SEED:
            row = self._format_derivative(-1, -1), "= 1"
            heading = "The backward pass starts at the output"
            explanation = Explanation(heading, (Column(), Column(tone=Tone.GRADIENT)), [row])
            return Frame(values, gradients, explanation, len(blocks) - 1, tone=Tone.GRADIENT)
        is_complete = step.phase is Phase.COMPLETE
        return Frame(
            values, gradients, self._list_gradient() if is_complete else self._explain_update()
        )

    def describe_paths(self, frame: Frame, block: int, is_answer: bool) -> Frame:
        """Return `frame` with every path from `block` to the output, and its chain rule."""
        source, sink = self.diagram.blocks[block].outputs[-1], len(self.passes.values) - 1
        paths = Paths([link for links in self.links for link in links], source, sink)
        total = _format_value(self.passes.gradients[source]) if is_answer else UNKNOWN
        has_sum = paths.count != 1
        rows, products = [], []
        for path in islice(paths, MAX_ROWS - has_sum):
            names = " · ".join(self._format_derivative(k.target, k.source) for k in path[::-1])
            numbers = " × ".join(_format_factor(link.local) for link in path[::-1])
            products.append(self._multiply_along(path))
            result = f"= {_format_value(products[-1]) if is_answer else UNKNOWN}"
            rows.append((names, f"= {numbers}" * (is_answer and len(path) > 1), result))
        derivative = self._format_derivative(sink, source)
        if has_sum:
            addends = _format_sum(products) + " + …" * (paths.count > len(products))
            rows.append(
                ("sum of the paths", f"= {addends}" * (is_answer and paths.count > 0), f"= {total}")
            )
        elif len(paths.links) > 2:  # on two lines, a long product keeps a large font
            rows = [(rows[0][0], "", ""), (rows[0][1], "", rows[0][2])] if is_answer else rows
        count = f"{format_number(min(paths.count, 1e300))} paths" if has_sum else "one path"
        heading = f"The chain rule for {derivative}: {count}"
        columns = Column(), Column(), Column(tone=Tone.GRADIENT)
        explanation, edges = Explanation(heading, columns, rows), self._get_edges(paths.links)
        return replace(frame, explanation=explanation, block=block, edges=edges, tone=Tone.GRADIENT)

    @cached_property
    def _value_texts(self) -> list[str]:
        values = self.passes.values
        return [_format_vector(values[i] for i in block.outputs) for block in self.diagram.blocks]

    def _multiply_along(self, path: Sequence[Link]) -> float:
        product = 1.0
        for link in reversed(path):
            product = self.passes.compute_contribution(link.target, product, link.local)
        return product

    def _get_edges(self, links: Iterable[Link]) -> frozenset[Edge]:
        indexes = self.diagram.block_indexes
        pairs = ((indexes[link.source], indexes[link.target]) for link in links)
        return frozenset((source, target) for source, target in pairs if source != target)

    def _compute_contribution(self, link: Link) -> float:
        upstream = self.passes.gradients[link.target]
        return self.passes.compute_contribution(link.target, upstream, link.local)

    def _collect_contributions(self, step: Step) -> dict[int, list[float]]:
        """Return the contributions that each vertex has received up to and including `step`."""
        if step.phase < Phase.SEED:
            return {}
        terms = {len(self.passes.values) - 1: [1.0]}
        first = {Phase.SEED: len(self.links), Phase.COMPLETE: 0}.get(step.phase, step.block)
        for links in reversed(self.links[first:]):
            for link in links:
                terms.setdefault(link.source, []).append(self._compute_contribution(link))
        return terms

    def _explain_forward_step(self, step: Step) -> Explanation:
        diagram, values = self.diagram, self.passes.values
        block = diagram.blocks[step.block]
        vertices = diagram.list_operations(block)[::-1]
        vertices = sorted(vertices[:MAX_ROWS] if len(block.outputs) == 1 else block.outputs)
        rows = []
        for vertex in vertices[:MAX_ROWS]:
            operands = diagram.graph.vertices[vertex].operands
            numbers = diagram.format_operation(vertex, [_format_value(values[i]) for i in operands])
            is_visible = step.is_answer or not set(operands) & set(diagram.list_operations(block))
            result = _format_value(values[vertex]) if step.is_answer else UNKNOWN
            definition = f"{diagram.names[vertex]} = {diagram.format_operation(vertex)}"
            rows.append((definition, f"= {numbers}" * is_visible, f"= {result}"))
        title = block.group[-1] if block.is_closed_group else diagram.names[vertices[0]]
        columns = Column(), Column(), Column(tone=Tone.VALUE)
        return Explanation(f"Forward: compute {title}", columns, rows, len(vertices))

    def _explain_backward_step(self, step: Step, terms: dict[int, list[float]]) -> Explanation:
        diagram, links = self.diagram, self.links[step.block]
        remaining = [link.source for link in links]
        rows = []
        for link in links[:MAX_ROWS]:
            remaining.pop(0)
            received = terms[link.source][: len(terms[link.source]) - remaining.count(link.source)]
            upstream = _format_value(self.passes.gradients[link.target])
            local = [self._format_derivative(link.target, link.source), UNKNOWN]
            contribution, total = UNKNOWN, ""
            if step.is_answer:
                local[1:] = dict.fromkeys([self._format_local(link), _format_value(link.local)])
                contribution = _format_value(received[-1])
                total = f"{_format_sum(received)} = {_format_value(sum(received))}"
            rows.append(
                (
                    f"{self._format_derivative(-1, link.source)}:",
                    upstream,
                    "×",
                    " = ".join(filter(None, local)),
                    "=",
                    contribution,
                    total * (len(received) > 1),
                )
            )
        columns = (
            Column(),
            Column("upstream", Tone.GRADIENT),
            Column("×"),
            Column("local derivative"),
            Column("="),
            Column("contribution", Tone.GRADIENT),
            Column("sum" * any(row[-1] for row in rows), Tone.GRADIENT),
        )
        block = diagram.blocks[step.block]
        title = block.group[-1] if block.is_closed_group else diagram.titles[step.block]
        return Explanation(f"Backward through {title}", columns, rows, len(links))

    def _list_gradient(self) -> Explanation:
        graph, gradients = self.diagram.graph, self.passes.gradients
        parameters = [i for i, vertex in enumerate(graph.vertices) if vertex.role is Role.PARAMETER]
        shown, column_count = parameters[: 3 * MAX_ROWS], min(len(parameters), 3)
        column_count = len(shown) if len(shown) <= 4 else column_count
        cells = [
            (self._format_derivative(-1, i), f"= {_format_value(gradients[i])}\N{EM SPACE}")
            for i in shown
        ]
        cells += [("", "")] * (-len(cells) % column_count)
        starts = range(0, len(cells), column_count)
        rows = [sum(cells[start : start + column_count], ()) for start in starts]
        columns = (Column(), Column(tone=Tone.GRADIENT)) * column_count
        heading = "The gradient of this row's loss" if graph.problem.fit else "The gradient"
        heading += f": {len(shown)} of {len(parameters)} components" * (shown != parameters)
        return Explanation(heading, columns, rows)

    def _explain_update(self) -> Explanation:
        record, problem = self.last_update, self.diagram.graph.problem
        if record is None:
            hints = "Step computes one node at a time.", "Point at a parameter to see its paths."
            return Explanation("The inputs", (Column(),), [(hint,) for hint in hints], is_hint=True)
        with np.errstate(all="ignore"):
            changes, scaled = record.next_x - record.x, record.step_size * record.gradient
            is_plain = np.allclose(record.next_x, record.x - scaled, rtol=1e-12, atol=0)
        rows = []
        for index, variable in enumerate(problem.variables[:MAX_ROWS]):
            old, new = (format_number(point[index], 6) for point in (record.x, record.next_x))
            change = f"{'−' if changes[index] < 0 else '+'} {_format_value(abs(changes[index]))}"
            if is_plain:
                gradient = _format_factor(problem.sign * record.gradient[index])
                change = f"{'+' if problem.maximize else '−'} {record.step_size:g} × {gradient}"
            rows.append((f"{format_variable_name(variable)} ← {old} {change}", f"= {new}"))
        heading = f"Update {record.t:,}"
        if problem.fit:
            row_count = problem.row_count if record.batch is None else len(record.batch)
            heading += f", from the gradient of J over {row_count:,} row{'s' * (row_count != 1)}"
        return Explanation(heading, (Column(), Column(tone=Tone.VALUE)), rows, problem.dimension)

    def _format_derivative(self, numerator: int, denominator: int) -> str:
        return f"∂{self.diagram.names[numerator]}/∂{self.diagram.names[denominator]}"

    def _format_local(self, link: Link) -> str:
        """Return the formula of a local derivative, or "" if it has no short one."""
        if link.position is None:
            return ""
        vertex = self.diagram.graph.vertices[link.target]
        if vertex.derivative_texts:
            words = vertex.derivative_texts[link.position].split(" ")
            return to_unicode_operators(" ".join(map(format_variable_name, words)))
        tree = _derive_local(vertex.formula, link.position)
        names = label_operands([self.diagram.names[operand] for operand in vertex.operands])
        is_short = count_operands([tree]) <= _MAX_LOCAL_OPERANDS and vertex.formula.op not in (
            "min",
            "max",
        )
        return to_unicode_operators(format_text(tree, names)) if is_short else ""


def _format_vector(numbers: Iterable[float]) -> str:
    """Format one number, or the first of several."""
    texts = list(map(_format_value, islice(numbers, 2)))
    return f"{texts[0]}, …" if len(texts) > 1 else "".join(texts)


@lru_cache(maxsize=512)
def _derive_local(formula: Node, position: int) -> Node:
    return derive_partials(formula, [get_operand_label(position)])[0]


@lru_cache(maxsize=4096)
def _format_value(value: float) -> str:
    return format_number(value, prefer_scientific=0 < abs(value) < 1e-3)


def _format_factor(value: float) -> str:
    text = _format_value(value)
    return f"({text})" if value < 0 or "10⁻" in text else text


def _format_sum(terms: Sequence[float]) -> str:
    """Format a sum. The earlier terms of a long one are added up."""
    if len(terms) > _MAX_LISTED_TERMS:
        terms = [sum(terms[:-1]), terms[-1]]
    return " + ".join(map(_format_value, terms)).replace("+ −", "− ")
